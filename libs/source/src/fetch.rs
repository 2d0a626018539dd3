//! What a request asks to see of each document's source.

use serde_json::Value;
use shoal_model::{Error, Result};

use crate::{SourceFilter, unknown_key};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum FetchSource {
    Off,
    #[default]
    All,
    Filtered(SourceFilter),
}

impl FetchSource {
    /// Reads the value of a `_source` key: a boolean, patterns, or an object of includes and excludes.
    pub fn from_json(value: &Value) -> Result<Self> {
        let (mut includes, mut excludes) = (Vec::new(), Vec::new());
        match value {
            Value::Bool(false) => return Ok(Self::Off),
            Value::Bool(true) => {}
            Value::String(_) | Value::Array(_) => includes = patterns("_source", value)?,
            Value::Object(members) => {
                for (key, value) in members {
                    match key.as_str() {
                        "includes" | "include" => includes = patterns(key, value)?,
                        "excludes" | "exclude" => excludes = patterns(key, value)?,
                        _ => return Err(unknown_key(key, value)),
                    }
                }
            }
            Value::Null => return Err(unknown_key("_source", value)),
            Value::Number(_) => {
                return Err(Error::parsing("Expected one of [VALUE_BOOLEAN, START_OBJECT] but found [VALUE_NUMBER]"));
            }
        }
        Ok(SourceFilter::new(includes, excludes).into())
    }
}

impl From<SourceFilter> for FetchSource {
    fn from(filter: SourceFilter) -> Self {
        if filter.keeps_everything() { Self::All } else { Self::Filtered(filter) }
    }
}

fn patterns<'a>(key: &str, value: &'a Value) -> Result<Vec<&'a str>> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().map(|value| value.as_str().ok_or_else(|| unknown_key(key, value))).collect()
}
