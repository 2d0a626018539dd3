//! Comparing what was asked for with what a server has.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::api::Quantity;

/// The path of a part of `wanted` that `live` lacks. Servers add defaults, drop empty values and respell amounts.
pub fn first_difference(wanted: &Value, live: &Value) -> Option<String> {
    difference(wanted, live, false)
}

fn difference(wanted: &Value, live: &Value, is_amount: bool) -> Option<String> {
    match (wanted, live) {
        (Value::Null, _) => None,
        (Value::Object(entries), Value::Object(_) | Value::Null) => entries.iter().find_map(|(key, value)| {
            let is_amount = is_amount || matches!(key.as_str(), "resources" | "sizeLimit");
            difference(value, &live[key], is_amount).map(|rest| format!(".{key}{rest}"))
        }),
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            let mut pairs = items.iter().zip(others).enumerate();
            pairs.find_map(|(at, (a, b))| difference(a, b, is_amount).map(|rest| format!("[{at}]{rest}")))
        }
        (_, Value::Null) if is_empty(wanted) => None,
        _ => {
            let (a, b) = (text_of(wanted), text_of(live));
            let is_same_amount = is_amount && Quantity::parse(&a).is_some_and(|it| Quantity::parse(&b) == Some(it));
            (a != b && !is_same_amount).then(String::new)
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Nested settings under their dotted names.
pub fn flatten(settings: &Map<String, Value>) -> BTreeMap<String, Value> {
    let flat = settings.iter().flat_map(|(name, value)| match value {
        Value::Object(inner) => flatten(inner).into_iter().map(|(key, it)| (format!("{name}.{key}"), it)).collect(),
        _ => vec![(name.clone(), value.clone())],
    });
    flat.collect()
}

/// The same whatever the order of keys. Revisions of pods are made of it, so it must never change.
pub fn hash(mut value: Value) -> String {
    value.sort_all_objects();
    format!("{:010x}", xxhash_rust::xxh3::xxh3_64(value.to_string().as_bytes()) >> 24)
}

/// Without the keys that are null, so that a field which a release adds changes no hash until it is set.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(entries) => {
            entries.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_server_adds_drops_or_respells_is_no_difference() {
        let wanted = json!({"a": [{"b": 1, "c": ""}], "d": {}, "e": [], "resources": {"cpu": "0.5"}, "f": true});
        let live = json!({"a": [{"b": 1, "more": 2}], "resources": {"cpu": "500m"}, "f": "true", "g": 0});
        assert_eq!(first_difference(&wanted, &live), None);
    }

    #[test]
    fn a_difference_is_named_by_its_path() {
        let wanted = json!({"a": [{"b": "1k"}]});
        assert_eq!(first_difference(&wanted, &json!({"a": [{"b": "1000"}]})).unwrap(), ".a[0].b");
        assert_eq!(first_difference(&wanted, &json!({"a": [{"b": "1k"}, {}]})).unwrap(), ".a");
        assert_eq!(first_difference(&json!({"a": {"b": false}}), &json!({})).unwrap(), ".a.b");
    }
}
