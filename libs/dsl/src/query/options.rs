//! What the parsers of all queries share.

use serde_json::Value;
use shoal_model::{Error, Result};

use super::reader::Reader;
use super::{Query, QueryKind};
use crate::json::{self, Object};

/// The body of one query, while it is read.
pub(super) struct Options<'a> {
    pub name: &'a str,
    pub body: &'a Object,
    pub boost: f32,
    /// The `_name`.
    pub label: Option<String>,
    pub depth: usize,
}

impl<'a> Options<'a> {
    pub fn new(name: &'a str, body: &'a Object, depth: usize) -> Self {
        Self { name, body, boost: 1.0, label: None, depth }
    }

    pub fn reader(&self) -> Reader<'a> {
        Reader::new(self.name, self.body)
    }

    /// Reads the options that every query has from what is left of a body, and refuses the rest.
    pub fn finish(&mut self, body: Reader<'_>, kind: QueryKind) -> Result<QueryKind> {
        body.left.into_iter().try_for_each(|(key, value)| self.common(key, value)).map(|()| kind)
    }

    pub fn inner_query(&self, json: &Value) -> Result<Query> {
        Query::parse_at(json, self.depth + 1)
    }

    /// The one entry of a body such as `{"title": ...}`.
    pub fn field(&self) -> Result<Option<(&'a str, &'a Value)>> {
        let mut entries = self.body.iter();
        match (entries.next(), entries.next()) {
            (Some((first, _)), Some((second, _))) => Err(Error::parsing(format!(
                "[{}] query doesn't support multiple fields, found [{first}] and [{second}]",
                self.name
            ))),
            (entry, _) => Ok(entry.map(|(field, value)| (field.as_str(), value))),
        }
    }

    /// Reads an option that every query has, and refuses any other key.
    pub fn common(&mut self, key: &str, value: &Value) -> Result<()> {
        match key {
            "boost" => self.boost = self.checked_boost(json::float(key, value)?)?,
            "_name" => self.label = Some(json::string(key, value)?),
            _ => return Err(self.unknown(key)),
        }
        Ok(())
    }

    /// As [`Self::common`], in the words of the queries that OpenSearch declares as a list of `known` fields.
    pub fn common_declared(&mut self, key: &str, value: &Value, known: &[&str]) -> Result<()> {
        match key {
            "boost" => self.common(key, value).map_err(|cause| json::failed_field(self.name, key, cause)),
            "_name" => self.common(key, value),
            _ => {
                let error = json::unknown_field(self.name, key);
                let hint = json::did_you_mean(key, known.iter().copied().chain(["boost", "_name"]));
                Err(Error::new(error.kind(), format!("{}{hint}", error.reason())))
            }
        }
    }

    pub fn checked_boost(&self, boost: f32) -> Result<f32> {
        let name = self.name;
        match boost {
            0.0..=f32::MAX => Ok(boost.abs()),
            ..0.0 => Err(Error::illegal_argument(format!(
                "negative [boost] are not allowed in [{name}], use a value between 0 and 1 to deboost"
            ))),
            _ => Err(Error::illegal_argument(format!("boost must be a positive float, got {boost}"))),
        }
    }

    pub fn scalar<'v>(&self, key: &str, value: &'v Value) -> Result<&'v Value> {
        if json::is_scalar(value) {
            return Ok(value);
        }
        Err(Error::parsing(format!("[{}] unknown token [{}] after [{key}]", self.name, json::token(value))))
    }

    pub fn unknown(&self, key: &str) -> Error {
        Error::parsing(format!("[{}] query does not support [{key}]", self.name))
    }

    pub fn unsupported(&self, key: &str) -> Error {
        Error::unsupported(format_args!("[{key}] in a [{}] query", self.name))
    }
}
