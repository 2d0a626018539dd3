//! Reading the options that only the top of a mapping has.

use serde_json::Value;
use shoal_dates::DateFormat;
use shoal_model::{Error, Result};
use shoal_source::MAX_DOCUMENT_DEPTH;

use super::read::{flag, is_empty_array, nests_within};
use super::{METADATA_NAMES, Root, SourceOptions, Template, invalid, texts};
use crate::timestamp::DEFAULT_TIMESTAMP;
use crate::value::java;

/// Each new string in a document is tried against every one.
const MAX_DYNAMIC_DATE_FORMATS: usize = 100;

impl Root {
    /// Returns whether the key is known.
    pub(super) fn read_option(&mut self, key: &str, value: &Value) -> Result<bool> {
        match key {
            "_meta" if value.is_object() && nests_within(value, MAX_DOCUMENT_DEPTH) => self.meta = Some(value.clone()),
            "_meta" => return Err(invalid(format!("[_meta] must be an object, at most [{MAX_DOCUMENT_DEPTH}] deep"))),
            "_source" => self.source = Some(source(value)?),
            "_routing" => self.routing_required = Some(metadata_flag(key, value, &["required"])?.unwrap_or(false)),
            "_field_names" => self.field_names = metadata_flag(key, value, &["enabled"])?,
            "date_detection" => self.date_detection = Some(flag(key, value)?),
            "numeric_detection" => self.numeric_detection = Some(flag(key, value)?),
            "dynamic_date_formats" | "date_formats" => self.date_formats = Some(dynamic_date_formats(value)?),
            "dynamic_templates" => self.templates = Some(Template::read_all(value)?),
            "_data_stream_timestamp" => {
                let is_enabled = metadata_flag(key, value, &["enabled", "timestamp_field"])? == Some(true);
                let name = value["timestamp_field"]["name"].as_str().unwrap_or(DEFAULT_TIMESTAMP);
                self.timestamp_field = is_enabled.then(|| name.to_owned());
            }
            "derived" | "composite" | "context_aware_grouping" => {
                return Err(Error::unsupported(format_args!("[{key}] in a mapping")));
            }
            _ if METADATA_NAMES.contains(&key) => return Err(invalid(format!("{key} is not configurable"))),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn source(json: &Value) -> Result<SourceOptions> {
    if let Some((key, _)) = json.as_object().into_iter().flatten().find(|(key, _)| key.starts_with("recovery_source_"))
    {
        return Err(Error::unsupported(format_args!("[_source.{key}] in a mapping")));
    }
    let patterns = |key: &str| json.get(key).filter(|value| !is_empty_array(value)).map(texts).unwrap_or_default();
    Ok(SourceOptions {
        disabled: metadata_flag("_source", json, &["enabled", "includes", "excludes"])? == Some(false),
        includes: patterns("includes"),
        excludes: patterns("excludes"),
    })
}

/// The first of a metadata field's `options`.
fn metadata_flag(field: &str, json: &Value, options: &[&str]) -> Result<Option<bool>> {
    let members = json.as_object().ok_or_else(|| invalid(format!("[{field}] must be an object")))?;
    if let Some(key) = members.keys().find(|key| !options.contains(&key.as_str())) {
        return Err(invalid(format!("unknown parameter [{key}] on mapper [{field}] of type [null]")));
    }
    members.get(options[0]).map(|value| java::parse_boolean(&java::text(value))).transpose()
}

fn dynamic_date_formats(value: &Value) -> Result<Vec<String>> {
    let specs = if value == "none" { Vec::new() } else { texts(value) };
    if specs.len() > MAX_DYNAMIC_DATE_FORMATS {
        return Err(invalid(format!("[dynamic_date_formats] may list at most [{MAX_DYNAMIC_DATE_FORMATS}] formats")));
    }
    for spec in &specs {
        if spec.starts_with("epoch_") {
            return Err(invalid(format!("Epoch [{spec}] is not supported as dynamic date format")));
        }
        DateFormat::parse(spec)?;
    }
    Ok(specs)
}
