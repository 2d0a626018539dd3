//! Values that are checked when read, and shown again as they were written.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_model::units::{parse_bytes, parse_time};
use shoal_model::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(String, Duration);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Size(String, pub u64);

/// People write it in quotes too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Count(pub u64);

impl Span {
    pub fn millis(&self) -> i64 {
        self.1.as_millis() as i64
    }
}

impl TryFrom<String> for Span {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let span = parse_time(&text, "a policy's time")?.ok_or_else(|| negative(&text))?;
        Ok(Self(text, span))
    }
}

impl TryFrom<String> for Size {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let bytes = parse_bytes(&text, "a policy's size")?.ok_or_else(|| negative(&text))?;
        Ok(Self(text, bytes))
    }
}

impl TryFrom<Value> for Count {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        let count = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        count.map(Self).ok_or_else(|| Error::illegal_argument(format!("[{value}] is not a whole number of 0 or more")))
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.0
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        size.0
    }
}

fn negative(text: &str) -> Error {
    Error::illegal_argument(format!("[{text}] must not be negative"))
}
