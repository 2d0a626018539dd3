//! `kv`

use std::borrow::Cow;

use foldhash::HashSet;
use shoal_jregex::{Pattern, Replacement};
use shoal_model::{Error, Result};

use super::{Input, Processor, as_text};
use crate::config::{Compiler, Config};
use crate::template::Text;
use crate::{Document, regex};

/// Takes the characters of a class off both ends of a text.
struct Trimmer(Option<(Pattern, Replacement)>);

impl Trimmer {
    fn read(config: &Config, name: &'static str, compiler: &Compiler) -> Result<Self> {
        let Some(class) = config.optional_string(name)? else { return Ok(Self(None)) };
        let pattern = config.compile_pattern(name, &format!("^[{class}]+|[{class}]+$"), compiler)?;
        let nothing = Replacement::parse(&pattern, "")?;
        Ok(Self(Some((pattern, nothing))))
    }

    fn trim<'t>(&self, text: &'t str, document: &Document) -> Result<Cow<'t, str>> {
        let Some((pattern, nothing)) = &self.0 else { return Ok(text.into()) };
        regex::replace(pattern, text, nothing, &document.allowance).map(Cow::Owned)
    }
}

fn without_brackets(text: &str) -> &str {
    let text = text.strip_prefix(['(', '[', '<', '"', '\'']).unwrap_or(text);
    text.strip_suffix([')', ']', '>', '"', '\'']).unwrap_or(text)
}

pub(super) fn key_value(config: &Config, compiler: &Compiler) -> Result<Processor> {
    let (field, ignores_missing) = (config.template("field")?, config.flag("ignore_missing", false)?);
    let target = Text::parse(&config.string_or("target_field", "")?)?;
    let (between_pairs, within_pair) =
        (config.pattern("field_split", compiler)?, config.pattern("value_split", compiler)?);
    let value_split = config.string("value_split")?;
    let keys = |name| config.optional_strings(name).map(|keys| keys.map(HashSet::from_iter));
    let (included, excluded) = (keys("include_keys")?, keys("exclude_keys")?.unwrap_or_default());
    let (key_trimmer, value_trimmer) =
        (Trimmer::read(config, "trim_key", compiler)?, Trimmer::read(config, "trim_value", compiler)?);
    let (prefix, strips_brackets) = (config.string_or("prefix", "")?, config.flag("strip_brackets", false)?);
    Ok(Box::new(move |document| {
        let input = Input { field: field.render(document)?.into_owned(), ignores_missing };
        if input.field.is_empty() && !ignores_missing {
            return Err(Error::illegal_argument("field path cannot be null nor empty"));
        }
        let Some(text) = input.value(document, "cannot extract key-value pairs. ")? else { return Ok(()) };
        let target = target.render(document)?;
        let dot = if target.is_empty() { "" } else { "." };
        let no_pair =
            || Error::illegal_argument(format!("field [{}] does not contain value_split [{value_split}]", input.field));
        for pair in regex::split(&between_pairs, as_text(&input.field, &text)?, false, &document.allowance)? {
            document.allowance.check(0)?;
            let (key, value) = regex::split_once(&within_pair, pair, &document.allowance)?.ok_or_else(no_pair)?;
            let key = key_trimmer.trim(key, document)?;
            if included.as_ref().is_none_or(|included| included.contains(&*key)) && !excluded.contains(&*key) {
                let value =
                    value_trimmer.trim(if strips_brackets { without_brackets(value) } else { value }, document)?;
                document.set_or_append(&format!("{target}{dot}{prefix}{key}"), (*value).into())?;
            }
        }
        Ok(())
    }))
}
