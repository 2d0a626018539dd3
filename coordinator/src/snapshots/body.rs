//! Reading a request's object key by key, as leniently as OpenSearch does, and refusing what is left.

use serde_json::{Map, Value};
use shoal_model::java::parse_boolean;
use shoal_model::{Error, Result};

use crate::http::Params;
use crate::resolve::IndexOptions;

/// Each is held against every index or setting.
const MOST_PATTERNS: usize = 1024;

pub(super) struct Body(Map<String, Value>);

impl Body {
    pub fn new(json: Option<Value>) -> Result<Self> {
        match json {
            None => Ok(Self(Map::new())),
            Some(Value::Object(fields)) => Ok(Self(fields)),
            Some(_) => Err(Error::illegal_argument("the request body must be an object")),
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.0.shift_remove(key).filter(|value| !value.is_null())
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.take(key).map(|value| scalar(key, value)).transpose()
    }

    pub fn flag(&mut self, key: &str, default: bool) -> Result<bool> {
        let refuse = |cause| Error::illegal_argument(format!("Could not convert [{key}] to boolean")).caused_by(cause);
        self.text(key)?.map_or(Ok(default), |text| parse_boolean(&text).map_err(refuse))
    }

    /// An array, or a string with commas.
    pub fn list(&mut self, key: &str) -> Result<Vec<String>> {
        let items = match self.take(key) {
            Some(Value::Array(items)) => items,
            other => other.into_iter().collect(),
        };
        let texts = items.into_iter().map(|item| scalar(key, item)).collect::<Result<Vec<_>>>()?;
        let names = texts.iter().flat_map(|text| text.split(',')).map(str::trim).filter(|name| !name.is_empty());
        if names.clone().filter(|name| name.contains('*')).count() > MOST_PATTERNS {
            return Err(Error::illegal_argument(format!("[{key}] may have at most [{MOST_PATTERNS}] wildcards")));
        }
        Ok(names.map(str::to_owned).collect())
    }

    pub fn object(&mut self, key: &str) -> Result<Option<Map<String, Value>>> {
        match self.take(key) {
            None => Ok(None),
            Some(Value::Object(fields)) => Ok(Some(fields)),
            Some(_) => Err(Error::illegal_argument(format!("malformed {key}, should be an object"))),
        }
    }

    /// Wildcards take hidden indices too.
    pub fn index_options(&mut self) -> Result<IndexOptions> {
        let mut params = Params::default();
        for name in IndexOptions::PARAMS {
            let values = self.list(name)?;
            if !values.is_empty() {
                params.set(name, values.join(","));
            }
        }
        IndexOptions { expand_hidden: true, ..IndexOptions::STRICT }.with_params(&params)
    }

    pub fn rest(self) -> Map<String, Value> {
        self.0
    }

    pub fn finish(self) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |key| Err(Error::illegal_argument(format!("Unknown parameter {key}"))))
    }
}

pub(super) fn scalar(key: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(Error::illegal_argument(format!("malformed {key}, should be a string"))),
    }
}
