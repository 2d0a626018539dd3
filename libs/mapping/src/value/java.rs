//! Values as Java reads and prints them. It decides what OpenSearch accepts, and which term a number in a query is.

use std::borrow::Cow;
use std::str::FromStr;

use serde_json::Value;
pub use shoal_model::java::float_text;
pub(crate) use shoal_model::java::{parse_boolean, try_parse_float};
pub(crate) use shoal_model::units::not_a_number;
use shoal_model::{Error, ErrorKind, Result};

/// A JSON value's `toString`.
pub fn text(value: &Value) -> Cow<'_, str> {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::String(text) => return text.into(),
        Value::Number(number) if number.is_f64() => number.as_f64().map(float_text).unwrap_or_default(),
        Value::Array(items) => format!("[{}]", list(items.iter().map(|item| text(item).into()).collect())),
        Value::Object(members) => {
            format!("{{{}}}", list(members.iter().map(|(key, value)| format!("{key}={}", text(value))).collect()))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
    .into()
}

/// [`try_parse_float`], with Java's errors.
pub fn parse_float<T: FromStr>(text: &str) -> Result<T> {
    try_parse_float(text).ok_or_else(|| match text.trim() {
        "" => Error::new(ErrorKind::NumberFormat, "empty String"),
        text => not_a_number(text),
    })
}

/// `Math.round`: halves go up, and the result saturates.
pub fn round(value: f64) -> i64 {
    let floor = value.floor();
    (if value - floor >= 0.5 { floor + 1.0 } else { floor }) as i64
}

/// Whether `String.length`, which counts UTF-16 units, exceeds `limit`.
#[inline]
pub(crate) fn is_longer_than(text: &str, limit: usize) -> bool {
    text.len() > limit && text.encode_utf16().nth(limit).is_some()
}

/// The simple name of the class that holds a JSON value.
pub(crate) fn class_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "Boolean",
        Value::Number(number) if number.is_f64() => "Double",
        Value::Number(_) => "Integer",
        Value::String(_) => "String",
        Value::Array(_) => "ArrayList",
        Value::Object(_) => "HashMap",
    }
}
