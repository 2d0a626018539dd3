//! Processors that turn a text into one other value.

use shoal_analysis::Analyzers;
use shoal_jregex::Replacement;
use shoal_model::{Error, IndexSettings, Result};
use shoal_script::{Value, byte_size, embedded_json};

use super::{CANNOT_PROCESS, Input, Processor, as_text, each};
use crate::config::{Compiler, Config};
use crate::{Document, regex};

/// Changes the field's text, or each text in its list.
fn changing<T: Into<Value>>(
    config: &Config,
    change: impl Fn(&Document, &str) -> Result<T> + Send + Sync + 'static,
) -> Result<Processor> {
    let input = Input::read(config)?;
    let target = input.target(config)?;
    Ok(Box::new(move |document| {
        let Some(value) = input.value(document, CANNOT_PROCESS)? else { return Ok(()) };
        let change = |item: &Value| {
            if item.as_str().is_none() && value.list_length().is_some() {
                let (text, class, field) = (item.to_text()?, item.java_class(), &input.field);
                return Err(Error::illegal_argument(format!(
                    "value [{text}] of type [{class}] in list field [{field}] cannot be cast to [java.lang.String]"
                )));
            }
            change(document, as_text(&input.field, item)?).map(Into::into)
        };
        document.set(&target, each(document, &value, change)?)
    }))
}

pub(super) fn lowercase(config: &Config, _: &Compiler) -> Result<Processor> {
    changing(config, |_, text| Ok(text.to_lowercase()))
}

pub(super) fn uppercase(config: &Config, _: &Compiler) -> Result<Processor> {
    changing(config, |_, text| Ok(text.to_uppercase()))
}

pub(super) fn trim(config: &Config, _: &Compiler) -> Result<Processor> {
    changing(config, |_, text| Ok(Value::from(text.trim_matches(|c| c <= ' '))))
}

pub(super) fn bytes(config: &Config, _: &Compiler) -> Result<Processor> {
    changing(config, |_, text| byte_size(text))
}

pub(super) fn url_decode(config: &Config, _: &Compiler) -> Result<Processor> {
    changing(config, |_, text| shoal_script::url_decode(text))
}

pub(super) fn strip_html(config: &Config, _: &Compiler) -> Result<Processor> {
    let stripper =
        Analyzers::new(&IndexSettings::default())?.custom(Some(&"keyword".into()), &[], &["html_strip".into()])?;
    changing(config, move |_, text| {
        let has_markup = text.contains('<') && text.contains('>');
        Ok(if has_markup { stripper.filtered_text(1, text)?.into_owned() } else { text.to_owned() })
    })
}

pub(super) fn substitute(config: &Config, compiler: &Compiler) -> Result<Processor> {
    let pattern = config.pattern("pattern", compiler)?;
    // As in OpenSearch, a bad replacement fails the documents and not the pipeline.
    let new = Replacement::parse(&pattern, &config.string("replacement")?);
    changing(config, move |document, text| {
        regex::replace(&pattern, text, new.as_ref().map_err(Error::clone)?, &document.allowance)
    })
}

pub(super) fn json(config: &Config, _: &Compiler) -> Result<Processor> {
    let (field, target) = (config.string("field")?, config.optional_string("target_field")?);
    let adds_to_root = config.flag("add_to_root", false)?;
    if adds_to_root && target.is_some() {
        return Err(config.refuse("target_field", "Cannot set a target field while also setting `add_to_root` to true"));
    }
    Ok(Box::new(move |document| {
        let value = embedded_json(&document.get(&field)?.to_text()?)?;
        match adds_to_root {
            false => document.set(target.as_ref().unwrap_or(&field), value),
            true if value.is_map() => {
                value.members()?.into_iter().try_for_each(|(key, value)| document.root.set_member(&key, value))
            }
            true => Err(Error::illegal_argument("cannot add non-map fields to root of document")),
        }
    }))
}
