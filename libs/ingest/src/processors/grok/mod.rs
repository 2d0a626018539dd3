//! `grok`: regular expressions made of named parts, as in `%{IP:client} %{INT:bytes:long}`.

mod expand;
mod library;

use std::collections::BTreeMap;

use shoal_jregex::{Captures, Pattern};
use shoal_model::{Error, Result};
use shoal_script::Value;

use self::expand::{Capture, expand};
pub use self::library::grok_patterns;
use super::{CANNOT_PROCESS, Input, Processor};
use crate::Document;
use crate::config::{Compiler, Config};

struct Grok {
    pattern: Pattern,
    /// In the order of their first groups. One field may be captured in several places.
    fields: Vec<Vec<Capture>>,
}

impl Grok {
    fn compile(written: &str, definitions: &BTreeMap<&str, &str>, compiler: &Compiler) -> Result<Self> {
        let (expanded, captures) = expand(written, definitions)?;
        compiler.count_pattern(&expanded)?;
        let mut by_field = BTreeMap::<_, Vec<Capture>>::new();
        captures.into_iter().for_each(|capture| by_field.entry(capture.field.clone()).or_default().push(capture));
        let mut fields: Vec<_> = by_field.into_values().collect();
        fields.sort_by_key(|captures| captures[0].number);
        Ok(Self { pattern: Pattern::oniguruma(&expanded)?, fields })
    }

    fn store(&self, found: &Captures<str>, takes_all: bool, document: &Document) -> Result<()> {
        let mut results = Vec::with_capacity(self.fields.len());
        for captures in &self.fields {
            let texts = captures.iter().filter_map(|capture| Some((capture, found.name(&capture.group)?.as_str())));
            let values = texts.take(if takes_all { usize::MAX } else { 1 }).map(|(capture, text)| {
                document.allowance.check(text.len())?;
                (capture.read)(text).ok_or_else(|| shoal_model::units::not_a_number(text))
            });
            let mut values = values.collect::<Result<Vec<Value>>>()?;
            let value = if values.len() > 1 { Some(Value::list(values)) } else { values.pop() };
            results.extend(value.map(|value| (&captures[0].field, value)));
        }
        results.into_iter().try_for_each(|(field, value)| document.set(field, value))
    }
}

pub(super) fn grok(config: &Config, compiler: &Compiler) -> Result<Processor> {
    let (input, written) = (Input::read(config)?, config.strings("patterns")?);
    let (traces, takes_all) = (config.flag("trace_match", false)?, config.flag("capture_all_matches", false)?);
    if written.is_empty() {
        return Err(config.refuse("patterns", "List of patterns must not be empty"));
    }
    let mut definitions = BTreeMap::new();
    for (name, definition) in config.optional_map("pattern_definitions")?.into_iter().flatten() {
        let wrong = || config.refuse("pattern_definitions", format_args!("the pattern [{name}] isn't a string"));
        definitions.insert(name.as_str(), definition.as_str().ok_or_else(wrong)?);
    }
    let groks = written.iter().map(|pattern| Grok::compile(pattern, &definitions, compiler));
    let groks = groks.collect::<Result<Vec<_>>>().map_err(|error| {
        config.refuse("patterns", format_args!("Invalid regex pattern found in: [{}]. {error}", written.join(", ")))
    })?;
    input.with_text(CANNOT_PROCESS, move |document, text| {
        // The patterns are alternatives: the match that starts first wins, and among those the first pattern's.
        let mut best: Option<(usize, usize, Captures<str>)> = None;
        for (place, grok) in groks.iter().enumerate() {
            document.allowance.check(0)?;
            let Some(found) = grok.pattern.captures_from(text, 0, || document.allowance.check(0))? else { continue };
            let start = found.get(0).map_or(0, |whole| whole.start());
            if best.as_ref().is_none_or(|(earliest, ..)| start < *earliest) {
                best = Some((start, place, found));
            }
            if start == 0 {
                break;
            }
        }
        let no_match =
            || Error::illegal_argument(format!("Provided Grok expressions do not match field value: [{text}]"));
        let (_, place, found) = best.ok_or_else(no_match)?;
        if traces {
            document.ingest.put("_grok_match_index", place.to_string().into());
        }
        groks[place].store(&found, takes_all, document)
    })
}
