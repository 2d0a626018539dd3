//! One step along a path such as `user.tags.0`, in a map or a list.

use shoal_model::{Error, Result};
use shoal_script::Value;

pub(crate) fn child(parent: &Value, key: &str) -> Option<Value> {
    parent.get(key).or_else(|| parent.item(key.parse().ok()?))
}

pub(crate) fn require_child(parent: &Value, key: &str, path: &str) -> Result<Value> {
    child(parent, key).ok_or_else(|| match parent.list_length() {
        Some(length) => no_item(key, length, path),
        None if parent.is_map() => fault(format!("field [{key}] not present"), path),
        None if parent.is_null() => fault(format!("cannot resolve [{key}] from null"), path),
        None => fault(format!("cannot resolve [{key}] from object of type [{}]", parent.java_class()), path),
    })
}

pub(crate) fn set_child(parent: &Value, key: &str, value: Value, path: &str) -> Result<()> {
    match parent.list_length() {
        Some(length) => parent.set_item(index(key, length, path)?, value),
        None if parent.is_map() => parent.set_member(key, value),
        None if parent.is_null() => Err(fault(format!("cannot set [{key}] with null parent"), path)),
        None => Err(fault(format!("cannot set [{key}] with parent object of type [{}]", parent.java_class()), path)),
    }
}

pub(crate) fn remove_child(parent: &Value, key: &str, path: &str) -> Result<Value> {
    match parent.list_length() {
        Some(length) => parent.remove_item(index(key, length, path)?),
        None => parent.remove_member(key).map_or_else(|| require_child(parent, key, path), Ok),
    }
}

fn index(key: &str, length: usize, path: &str) -> Result<usize> {
    key.parse().ok().filter(|index| *index < length).ok_or_else(|| no_item(key, length, path))
}

fn no_item(key: &str, length: usize, path: &str) -> Error {
    match key.parse::<i32>() {
        Ok(_) => fault(format!("[{key}] is out of bounds for array with length [{length}]"), path),
        Err(_) => fault(format!("[{key}] is not an integer, cannot be used as an index"), path),
    }
}

fn fault(what: String, path: &str) -> Error {
    Error::illegal_argument(format!("{what} as part of path [{path}]"))
}
