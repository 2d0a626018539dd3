//! The settings of one analyzer, normalizer, tokenizer or filter.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde_json::{Map, Value};
use shoal_jregex::Pattern;
use shoal_model::{Error, Result};

use crate::files::{self, Stamp};
use crate::stop_words;
use crate::tokenizer::DEFAULT_MAX_TOKEN_LENGTH;
use crate::word_set::WordSet;

pub(crate) const INT_MAX: usize = i32::MAX as usize;

/// The index settings that bound a definition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub ngram_diff: usize,
    pub shingle_diff: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { ngram_diff: 1, shingle_diff: 3 }
    }
}

/// Each option is taken out as it is read, so that `finish` can refuse what nothing read.
pub(crate) struct Definition {
    /// Such as `tokenizer [mine]`.
    pub what: String,
    pub limits: Limits,
    /// A built-in part that is used by its name has a few defaults of its own.
    pub is_bare: bool,
    pub files: Vec<Stamp>,
    options: BTreeMap<String, Value>,
}

impl Definition {
    pub fn bare(category: &str, name: &str) -> Self {
        let what = format!("{category} [{name}]");
        Self { what, limits: Limits::default(), is_bare: true, files: Vec::new(), options: BTreeMap::new() }
    }

    pub fn new(category: &str, name: &str, options: &Map<String, Value>, limits: Limits) -> Self {
        let options = options.clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
        Self { options, limits, is_bare: false, ..Self::bare(category, name) }
    }

    pub fn fault(&self, why: impl std::fmt::Display) -> Error {
        Error::illegal_argument(format!("{} {why}", self.what))
    }

    pub fn missing(&self, key: &str) -> Error {
        self.fault(format_args!("requires [{key}]"))
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        self.options.remove(key).map(into_text)
    }

    /// An array, or one string with commas.
    pub fn list(&mut self, key: &str) -> Option<Vec<String>> {
        Some(match self.options.remove(key)? {
            Value::Array(values) => values.into_iter().map(into_text).collect(),
            value => {
                into_text(value).split(',').map(str::trim).filter(|part| !part.is_empty()).map(Into::into).collect()
            }
        })
    }

    /// The lines of the file that `KEY_path` names, or else the list under `key`.
    pub fn list_or_file(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        let (listed, option) = (self.list(key), format!("{key}_path"));
        let Some(name) = self.text(&option) else { return Ok(listed) };
        let (lines, stamp) = files::read_lines(&option, &name)?;
        self.files.push(stamp);
        Ok(Some(lines))
    }

    /// As `list_or_file`, for entries that have commas of their own.
    pub fn rules(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        if let Some(one @ Value::String(_)) = self.options.get_mut(key) {
            *one = Value::Array(vec![one.take()]);
        }
        self.list_or_file(key)
    }

    /// Index settings have an object as one option for each of its leaves.
    pub fn object(&mut self, key: &str) -> Option<Value> {
        let (prefix, mut object) = (format!("{key}."), Value::Null);
        for (path, leaf) in self.options.extract_if(.., |name, _| name.starts_with(&prefix) && name.len() < 256) {
            *path[prefix.len()..].split('.').fold(&mut object, |parent, name| {
                if !parent.is_object() {
                    *parent = Map::new().into();
                }
                &mut parent[name]
            }) = leaf;
        }
        self.options.remove(key).or(Some(object).filter(Value::is_object))
    }

    pub fn parsed<T: FromStr>(&mut self, key: &str) -> Result<Option<T>> {
        let fault = |text| Error::illegal_argument(format!("Failed to parse value [{text}] for setting [{key}]"));
        self.text(key).map(|text| text.parse().map_err(|_| fault(text))).transpose()
    }

    pub fn flag(&mut self, key: &str, default: bool) -> Result<bool> {
        Ok(self.parsed(key)?.unwrap_or(default))
    }

    pub fn number(&mut self, key: &str, default: usize, allowed: RangeInclusive<usize>) -> Result<usize> {
        let number = self.parsed::<i64>(key)?.unwrap_or(default as i64);
        usize::try_from(number).ok().filter(|number| allowed.contains(number)).ok_or_else(|| {
            let (least, most) = allowed.into_inner();
            self.fault(format_args!("needs [{key}] to be from {least} to {most}, but it is [{number}]"))
        })
    }

    pub fn character(&mut self, key: &str, default: char) -> Result<char> {
        let fault = |_| self.fault(format_args!("needs [{key}] to be one character"));
        let character =
            self.options.get(key).map_or(Ok(default), |text| into_text(text.clone()).parse().map_err(fault));
        self.options.remove(key);
        character
    }

    /// One of some words, of which the first is the default.
    pub fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(given) = self.text(key) else { return Ok(choices[0].1) };
        choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given)).map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.fault(format_args!("needs [{key}] to be one of [{}], but it is [{given}]", names.join(", ")))
        })
    }

    /// From `pattern` and `flags`.
    pub fn pattern(&mut self, default: Option<&str>) -> Result<Pattern> {
        let pattern = self.text("pattern").or(default.map(Into::into)).ok_or_else(|| self.missing("pattern"))?;
        Pattern::java(&pattern, &self.text("flags").unwrap_or_default())
    }

    pub fn max_token_length(&mut self) -> Result<usize> {
        self.number("max_token_length", DEFAULT_MAX_TOKEN_LENGTH, 1..=1024 * 1024)
    }

    /// `min_gram` and `max_gram`. `unbounded` names the kind of part whose difference the index limits.
    pub fn gram_sizes(&mut self, default_max: usize, unbounded: Option<&str>) -> Result<(usize, usize)> {
        let min = self.number("min_gram", 1, 1..=INT_MAX)?;
        let max = self.number("max_gram", default_max, min..=INT_MAX)?;
        match unbounded {
            Some(part) if max - min > self.limits.ngram_diff => Err(Error::illegal_argument(format!(
                "The difference between max_gram and min_gram in {part} must be less than or equal to: [{}] but was \
                 [{}]. This limit can be set by changing the [index.max_ngram_diff] index level setting.",
                self.limits.ngram_diff,
                max - min
            ))),
            _ => Ok((min, max)),
        }
    }

    /// A list of words, where `_english_` and the like stand for a language's stop words.
    pub fn words(&mut self, key: &str, ignore_case: bool) -> Result<Option<WordSet>> {
        let ignore_case = self.flag(&format!("{key}_case"), ignore_case)?;
        let Some(entries) = self.list_or_file(key)? else { return Ok(None) };
        let mut words = Vec::new();
        for entry in &entries {
            match entry.strip_prefix('_').and_then(|name| name.strip_suffix('_')).and_then(stop_words::of) {
                Some(list) => words.extend(list),
                None => words.push(entry.as_str()),
            }
        }
        Ok(Some(WordSet::new(words, ignore_case)))
    }

    /// Takes options that OpenSearch takes too, and that change no token there.
    pub fn without_effect(&mut self, keys: &[&str]) {
        self.options.retain(|key, _| !keys.contains(&key.as_str()));
    }

    pub fn finish(&mut self) -> Result<()> {
        self.without_effect(&["version"]);
        let unread = self.options.keys().next();
        unread.map_or(Ok(()), |key| Err(Error::unsupported(format_args!("the option [{key}] of the {}", self.what))))
    }

    /// Builds the part of the type that the definition names.
    pub fn build<T>(&mut self, of_type: OfType<T>) -> Result<T> {
        let kind = self.text("type").ok_or_else(|| self.fault("must specify a type"))?;
        let built = of_type(&kind, self)?.ok_or_else(|| self.unsupported_type(&kind))?;
        self.finish().map(|()| built)
    }

    pub fn unsupported_type(&self, kind: &str) -> Error {
        Error::unsupported(format_args!("the type [{kind}] of the {}", self.what))
    }
}

/// Gives `None` for a type that it does not know.
pub(crate) type OfType<T> = fn(&str, &mut Definition) -> Result<Option<T>>;

fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Reads `\n`, `\u0020` and the like. `None` if an escape is cut short.
pub(crate) fn unescape(text: &str) -> Option<String> {
    let (mut units, mut chars) = (Vec::new(), text.chars());
    while let Some(c) = chars.next() {
        let plain = match if c == '\\' { Some(chars.next()?) } else { None } {
            None => c,
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            Some('b') => '\u{8}',
            Some('f') => '\u{C}',
            Some('u') => {
                let (digits, rest) = chars.as_str().split_at_checked(4)?;
                units.push(u16::from_str_radix(digits, 16).ok()?);
                chars = rest.chars();
                continue;
            }
            Some(other) => other,
        };
        units.extend_from_slice(plain.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

/// The two sides of `from => to`, trimmed and unescaped.
pub(crate) fn arrow_rule(rule: &str) -> Result<(String, String)> {
    let side = |text: &str| unescape(text.trim_matches(|c| c <= ' '));
    let sides = rule.rsplit_once("=>").and_then(|(from, to)| side(from).zip(side(to)));
    sides
        .filter(|(from, _)| !from.is_empty())
        .ok_or_else(|| Error::illegal_argument(format!("Invalid mapping rule: [{rule}]")))
}
