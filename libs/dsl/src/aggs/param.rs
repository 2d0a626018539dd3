//! The parameters in the body of an aggregation.

use serde_json::Value;
use shoal_dates::Zone;
use shoal_model::{Error, ErrorKind, Result, Script};

use super::MAX_SOURCES;
use crate::json::{self, Object};

/// The body of one aggregation, and what surrounds it.
pub(super) struct Body<'a> {
    pub type_name: &'static str,
    pub name: &'a str,
    pub object: &'a Object,
    pub children: &'a [super::Aggregation],
}

impl<'a> Body<'a> {
    pub fn params(&self) -> impl Iterator<Item = Param<'a>> {
        params(self.type_name, self.object)
    }

    /// For parameters that are each well formed, and together wrong.
    pub fn unbuilt(&self, reason: impl Into<String>) -> Error {
        let summary = format!("Failed to build [{}] after last required field arrived", self.type_name);
        Error::new(ErrorKind::XContentParse, summary).caused_by(Error::illegal_argument(reason))
    }
}

pub(super) fn params<'a>(owner: &'a str, object: &'a Object) -> impl Iterator<Item = Param<'a>> {
    object.iter().map(move |(key, value)| Param { owner, key, value })
}

#[derive(Clone, Copy)]
pub(super) struct Param<'a> {
    pub owner: &'a str,
    pub key: &'a str,
    pub value: &'a Value,
}

impl<'a> Param<'a> {
    pub fn unknown(self) -> Error {
        json::unknown_field(self.owner, self.key)
    }

    /// As `unknown`, with a hint if the key is close to one of `known`.
    pub fn unknown_among(self, known: impl IntoIterator<Item = &'static str>) -> Error {
        Error::new(ErrorKind::XContentParse, format!("{}{}", self.unknown(), json::did_you_mean(self.key, known)))
    }

    /// As `unknown`, in the aggregations where OpenSearch calls it a `parsing_exception`.
    pub fn unexpected(self, aggregation: &str) -> Error {
        Error::parsing(format!("Unknown key for a {} in [{aggregation}]: [{}].", json::token(self.value), self.key))
    }

    pub fn wrong_type(self) -> Error {
        json::wrong_type(self.owner, self.key, self.value)
    }

    pub fn failed(self, cause: Error) -> Error {
        let reason = format!("[{}] failed to parse field [{}]", self.owner, self.key);
        Error::new(ErrorKind::XContentParse, reason).caused_by(cause)
    }

    pub fn illegal(self, reason: impl Into<String>) -> Error {
        self.failed(Error::illegal_argument(reason))
    }

    /// The items of an array, or else the value alone.
    pub fn items(self) -> impl Iterator<Item = Self> {
        json::one_or_many(self.value).iter().map(move |value| Self { value, ..self })
    }

    /// The items, where each is a source of values.
    pub fn sources(self) -> Result<impl Iterator<Item = Self>> {
        if json::one_or_many(self.value).len() > MAX_SOURCES {
            return Err(self.illegal(format!("[{}] may have at most [{MAX_SOURCES}] items", self.key)));
        }
        Ok(self.items())
    }

    /// Hands over each parameter of an object.
    pub fn each(self, visit: impl FnMut(Param<'a>) -> Result<()>) -> Result<()> {
        params(self.key, self.object()?).try_for_each(visit).map_err(|cause| self.failed(cause))
    }

    pub fn read<T>(self, parse: impl FnOnce(&Value) -> Result<T>) -> Result<T> {
        parse(self.value).map_err(|cause| self.failed(cause))
    }

    pub fn script(self) -> Result<Script> {
        self.read(Script::parse)
    }

    /// One of some words, in any case.
    pub fn choice<T: Copy>(self, known: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        known.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|found| found.1).ok_or_else(|| {
            let words: Vec<_> = known.iter().map(|(word, _)| *word).collect();
            self.illegal(format!("{} must be one of [{}], but was [{text}]", self.key, words.join(", ")))
        })
    }

    pub fn doubles(self) -> Result<Vec<f64>> {
        self.items().map(Self::double).collect()
    }

    /// A whole number from 1. `label` is what OpenSearch's error calls it.
    pub fn size(self, label: &str, aggregation: &str) -> Result<usize> {
        match self.integer()? {
            found @ 1.. => Ok(found as usize),
            found => Err(self.illegal(format!("[{label}] must be greater than 0. Found [{found}] in [{aggregation}]"))),
        }
    }

    pub fn object(self) -> Result<&'a Object> {
        self.value.as_object().ok_or_else(|| self.wrong_type())
    }

    pub fn text(self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.wrong_type())
    }

    pub fn boolean(self) -> Result<bool> {
        self.coerce(self.value.is_boolean(), json::boolean)
    }

    pub fn double(self) -> Result<f64> {
        self.coerce(self.value.is_number(), json::double)
    }

    pub fn long(self) -> Result<i64> {
        self.coerce(self.value.is_number(), json::long)
    }

    pub fn integer(self) -> Result<i32> {
        self.coerce(self.value.is_number(), json::integer)
    }

    fn coerce<T>(self, is_native: bool, read: fn(&str, &Value) -> Result<T>) -> Result<T> {
        if !is_native && !self.value.is_string() {
            return Err(self.wrong_type());
        }
        read(self.key, self.value).map_err(|cause| self.failed(cause))
    }

    /// A whole number from 0. `label` is what OpenSearch's error calls it.
    pub fn count(self, label: &str, aggregation: &str) -> Result<u64> {
        let found = self.long()?;
        u64::try_from(found).map_err(|_| self.negative(label, found, aggregation))
    }

    pub fn negative(self, label: &str, found: impl std::fmt::Debug, aggregation: &str) -> Error {
        self.illegal(format!("[{label}] must be greater than or equal to 0. Found [{found:?}] in [{aggregation}]"))
    }

    /// A number or a string whose meaning depends on the field's type. Null is none.
    pub fn bound(self) -> Result<Option<Value>> {
        match self.value {
            Value::Null => Ok(None),
            Value::Number(_) | Value::String(_) => Ok(Some(self.value.clone())),
            _ => Err(self.wrong_type()),
        }
    }

    /// An id, an offset, or a number of hours.
    pub fn zone(self) -> Result<Zone> {
        let zone = match self.value {
            Value::Number(_) => Zone::parse(&format!("{:+03}:00", self.integer()?)),
            _ => Zone::parse(self.text()?),
        };
        zone.map_err(|cause| self.failed(cause))
    }

    /// Checks a hint about how OpenSearch should compute an answer. It does not change the answer.
    pub fn hint(self, known: &[&str]) -> Result<()> {
        let hint = self.text()?;
        if known.contains(&hint) {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "Unknown `{}`: [{hint}], expected any of [{}]",
            self.key,
            known.join(", ")
        )))
    }
}
