//! Settings as clients write them, nested or dotted, and as they are kept: flat.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{Error, ErrorKind, Result};

/// By full dotted name. A value is a string, an array of strings, or null where a setting is being reset.
pub type FlatSettings = BTreeMap<String, Value>;

/// Every value repeats the names of the objects around it, and every dot nests the answer one deeper.
const MAX_NAME_BYTES: usize = 512;
const MAX_NAME_PARTS: usize = 32;
const MAX_SETTINGS: usize = 4096;

/// Gives each name `prefix` if it lacks it.
pub(super) fn flatten(json: &Value, prefix: &str) -> Result<FlatSettings> {
    let object = json.as_object().ok_or_else(|| Error::new(ErrorKind::Parse, "key [settings] must be an object"))?;
    let mut flat = FlatSettings::new();
    collect("", object, &mut flat)?;
    let prefixed = |name: String| if name.starts_with(prefix) { name } else { format!("{prefix}{name}") };
    Ok(flat.into_iter().map(|(name, value)| (prefixed(name), value)).collect())
}

fn collect(prefix: &str, object: &Map<String, Value>, flat: &mut FlatSettings) -> Result<()> {
    for (key, value) in object {
        if flat.len() == MAX_SETTINGS {
            return Err(Error::new(ErrorKind::Settings, format!("a request may hold at most {MAX_SETTINGS} settings")));
        }
        let name = format!("{prefix}{key}");
        if name.len() > MAX_NAME_BYTES || name.split('.').count() > MAX_NAME_PARTS {
            let start = &name[..name.floor_char_boundary(64)];
            let reason = format!("setting [{start}...] has over {MAX_NAME_BYTES} bytes or {MAX_NAME_PARTS} parts");
            return Err(Error::new(ErrorKind::Settings, reason));
        }
        let value = match value {
            Value::Object(inner) => {
                collect(&format!("{name}."), inner, flat)?;
                continue;
            }
            Value::Array(items) => items.iter().map(|item| as_text(&name, item)).collect::<Result<_>>()?,
            Value::Null => Value::Null,
            scalar => as_text(&name, scalar)?,
        };
        flat.insert(name, value);
    }
    Ok(())
}

fn as_text(name: &str, value: &Value) -> Result<Value> {
    match value {
        Value::String(_) => Ok(value.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string().into()),
        _ => Err(Error::new(ErrorKind::Settings, format!("only value lists are allowed in setting [{name}]"))),
    }
}

/// Turns dots into objects. Below a name that has a value of its own, names stay dotted.
pub fn nest(flat: FlatSettings) -> Map<String, Value> {
    let mut root = Map::new();
    for (name, value) in flat {
        insert(&mut root, &name, value);
    }
    root
}

fn insert(object: &mut Map<String, Value>, name: &str, value: Value) {
    if let Some((first, rest)) = name.split_once('.')
        && let Value::Object(inner) = object.entry(first).or_insert_with(|| Map::new().into())
    {
        return insert(inner, rest, value);
    }
    object.insert(name.to_owned(), value);
}
