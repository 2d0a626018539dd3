//! Reads request JSON as OpenSearch does: `"10"` is a number, `10` is text, and `"true"` is a boolean.
//!
//! `name` is the key that holds the value. It appears in errors only.

use std::borrow::Cow;

use serde_json::{Map, Value};
use shoal_model::java::parse_boolean;
use shoal_model::units::not_a_number;
use shoal_model::{Error, ErrorKind, Result};
pub use shoal_source::{token_name as token, unknown_key};

pub type Object = Map<String, Value>;

/// A string, number or boolean.
pub fn is_scalar(value: &Value) -> bool {
    matches!(value, Value::Bool(_) | Value::Number(_) | Value::String(_))
}

/// About how many bytes a value takes as text.
pub fn weight(value: &Value) -> usize {
    4 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members.iter().map(|(key, value)| key.len() + weight(value)).sum(),
        _ => 0,
    }
}

pub(crate) fn has_key(object: &Object, is_sought: &dyn Fn(&str) -> bool) -> bool {
    fn within(value: &Value, is_sought: &dyn Fn(&str) -> bool) -> bool {
        match value {
            Value::Object(object) => has_key(object, is_sought),
            Value::Array(items) => items.iter().any(|item| within(item, is_sought)),
            _ => false,
        }
    }
    object.iter().any(|(key, value)| is_sought(key) || within(value, is_sought))
}

/// `[owner] unknown field [key]`
pub fn unknown_field(owner: &str, key: &str) -> Error {
    Error::new(ErrorKind::XContentParse, format!("[{owner}] unknown field [{key}]"))
}

/// The end of an error about `given`: ` did you mean [x]?` if one of `known` is close to it, or else nothing.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // Over half the characters of a close name match, so a longer text has none.
    let candidates = known.into_iter().filter(|name| given.len() < 2 * name.len());
    let mut close: Vec<_> = candidates.map(|name| (strsim::normalized_levenshtein(given, name), name)).collect();
    close.retain(|(likeness, _)| *likeness > 0.5);
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    match close.iter().map(|(_, name)| *name).collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        [name] => format!(" did you mean [{name}]?"),
        names => format!(" did you mean any of [{}]?", names.join(", ")),
    }
}

/// `[owner] failed to parse field [key]`, with its cause.
pub fn failed_field(owner: &str, key: &str, cause: Error) -> Error {
    Error::new(ErrorKind::XContentParse, format!("[{owner}] failed to parse field [{key}]")).caused_by(cause)
}

/// `[owner] key doesn't support values of type: START_ARRAY`
pub fn wrong_type(owner: &str, key: &str, value: &Value) -> Error {
    Error::new(ErrorKind::XContentParse, format!("[{owner}] {key} doesn't support values of type: {}", token(value)))
}

fn expected(what: &str, name: &str, value: &Value) -> Error {
    Error::parsing(format!("[{name}] must be {what}, but found [{}]", token(value)))
}

pub fn object<'a>(name: &str, value: &'a Value) -> Result<&'a Object> {
    value.as_object().ok_or_else(|| expected("an object", name, value))
}

/// The items of an array, or else the value alone.
pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The text of a string, number or boolean.
pub fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string().into()),
        _ => None,
    }
}

pub fn string(name: &str, value: &Value) -> Result<String> {
    scalar_text(value).map(Cow::into_owned).ok_or_else(|| expected("a string", name, value))
}

/// One string, or an array of them.
pub fn strings(name: &str, value: &Value) -> Result<Vec<String>> {
    one_or_many(value).iter().map(|item| string(name, item)).collect()
}

pub fn boolean(name: &str, value: &Value) -> Result<bool> {
    match value {
        Value::Bool(flag) => Ok(*flag),
        Value::String(text) => parse_boolean(text),
        _ => Err(expected("a boolean", name, value)),
    }
}

pub fn double(name: &str, value: &Value) -> Result<f64> {
    match value {
        Value::String(text) => parse_double(text),
        _ => value.as_f64().ok_or_else(|| expected("a number", name, value)),
    }
}

pub fn float(name: &str, value: &Value) -> Result<f32> {
    double(name, value).map(|number| number as f32)
}

/// A fraction is dropped.
pub fn long(name: &str, value: &Value) -> Result<i64> {
    if let Some(exact) = value.as_i64().or_else(|| value.as_str()?.parse().ok()) {
        return Ok(exact);
    }
    let number = double(name, value)?;
    if (i64::MIN as f64..i64::MAX as f64).contains(&number) {
        Ok(number as i64)
    } else {
        Err(out_of_range(value, "a long"))
    }
}

/// A fraction is dropped.
pub fn integer(name: &str, value: &Value) -> Result<i32> {
    i32::try_from(long(name, value)?).map_err(|_| out_of_range(value, "an integer"))
}

fn out_of_range(value: &Value, kind: &str) -> Error {
    Error::illegal_argument(format!("Value [{}] is out of range for {kind}", scalar_text(value).unwrap_or_default()))
}

/// Rust also reads `inf` and `nan`, which Java does not.
pub fn parse_double(text: &str) -> Result<f64> {
    let trimmed = text.trim();
    let unsigned = trimmed.trim_start_matches(['+', '-']);
    let is_word = unsigned.starts_with(char::is_alphabetic) && !matches!(unsigned, "Infinity" | "NaN");
    trimmed.parse().ok().filter(|_| !is_word).ok_or_else(|| not_a_number(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_are_coerced() {
        assert_eq!(integer("size", &json!("10")), Ok(10));
        assert_eq!(integer("size", &json!("10.9")), Ok(10));
        assert_eq!(long("after", &json!("9007199254740993")), Ok(9_007_199_254_740_993));
        assert_eq!(double("boost", &json!("-Infinity")), Ok(f64::NEG_INFINITY));
        assert_eq!(boolean("lenient", &json!("true")), Ok(true));
        assert_eq!(strings("fields", &json!([1, "a", false])), Ok(vec!["1".into(), "a".into(), "false".into()]));
    }

    #[test]
    fn what_cannot_be_coerced_is_refused() {
        assert_eq!(double("boost", &json!("inf")).unwrap_err().reason(), "For input string: \"inf\"");
        let too_large = integer("size", &json!("3000000000")).unwrap_err();
        assert_eq!(too_large.reason(), "Value [3000000000] is out of range for an integer");
        assert!(long("size", &json!(1e19)).is_err());
        assert!(boolean("lenient", &json!(1)).is_err());
        assert!(string("field", &json!(null)).is_err());
    }
}
