//! Maps and sets.

use std::rc::Rc;

use super::{collections, common, no_such_element};
use crate::Value;
use crate::fault::Flow;
use crate::run::Machine;
use crate::value::{Items, Kind, ListKind, Map, Order, View};

/// The map of a set or of a view, and which part of it the collection is.
pub(super) fn behind(collection: &Value) -> Option<(&Rc<Map>, View)> {
    match collection {
        Value::Map(set) if set.is_set => Some((set, View::Keys)),
        Value::Object(object) if let (Kind::View(view), [Value::Map(map)]) = (&object.kind, &object.parts[..]) => {
            Some((map, *view))
        }
        _ => None,
    }
}

fn entries_of(map: &Value) -> Flow<(Items, Items)> {
    map.as_map().ok_or_else(|| map.mismatch("a Map"))?.entries()
}

pub(super) fn put_all(map: &Map, from: &Value) -> Flow<()> {
    let (keys, values) = entries_of(from)?;
    keys.iter().zip(values.iter()).try_for_each(|(key, value)| map.put(key.clone(), value.clone()).map(drop))
}

/// A null removes the key.
fn settle(map: &Map, key: &Value, value: Value) -> Flow<Value> {
    if value.is_null() { map.remove(key) } else { map.put(key.clone(), value.clone()) }.map(|_| value)
}

pub(super) fn merge(machine: &mut Machine, map: &Map, key: &Value, value: &Value, function: &Value) -> Flow<Value> {
    match map.get(key)?.unwrap_or_default() {
        Value::Null => settle(map, key, value.clone()),
        old => settle(map, key, machine.apply(function, &[old, value.clone()])?),
    }
}

fn end_key(map: &Rc<Map>, name: &str) -> Flow<Value> {
    let keys = map.view(View::Keys)?;
    if name.starts_with("first") { keys.first() } else { keys.last() }.cloned().ok_or_else(no_such_element)
}

pub(super) fn call(machine: &mut Machine, this: &Value, map: &Rc<Map>, name: &str, arguments: &[Value]) -> Flow<Value> {
    let view = |view| Value::object(Kind::View(view), [this.clone()]);
    let old = |key| map.get(key).map(Option::unwrap_or_default);
    Ok(match (name, arguments) {
        ("get", [key]) => machine.element(this, key)?,
        ("getOrDefault", [key, default]) => map.get(key)?.unwrap_or_else(|| default.clone()),
        ("containsKey", [key]) => map.get(key)?.is_some().into(),
        ("containsValue", [value]) => collections::position(map.view(View::Values)?.iter(), value)?.is_some().into(),
        ("put", [key, value]) => map.put(key.clone(), value.clone())?.unwrap_or_default(),
        ("putAll", [other]) => put_all(map, other).map(|()| Value::Null)?,
        ("remove", [key]) => map.remove(key)?.unwrap_or_default(),
        ("remove", [key, value]) => (value.equals(&old(key)?)? && map.remove(key)?.is_some()).into(),
        ("size", []) => Value::count(map.len()),
        ("isEmpty", []) => (map.len() == 0).into(),
        ("keySet", []) => view(View::Keys),
        ("values", []) => view(View::Values),
        ("entrySet", []) => view(View::Entries),
        ("putIfAbsent" | "computeIfAbsent", [key, _]) if !old(key)?.is_null() => old(key)?,
        ("replace", [key, _]) if map.get(key)?.is_none() => Value::Null,
        ("computeIfPresent", [key, _]) if old(key)?.is_null() => Value::Null,
        ("putIfAbsent" | "replace", [key, value]) => map.put(key.clone(), value.clone())?.unwrap_or_default(),
        ("computeIfAbsent", [key, function]) => settle(map, key, machine.apply_to(function, key)?)?,
        ("compute" | "computeIfPresent", [key, function]) => {
            settle(map, key, machine.apply(function, &[key.clone(), old(key)?])?)?
        }
        ("merge", [key, value, function]) => merge(machine, map, key, value, function)?,
        ("firstKey" | "lastKey", []) => end_key(map, name)?,
        ("firstEntry" | "lastEntry", []) if map.len() == 0 => Value::Null,
        ("firstEntry" | "lastEntry", []) => {
            let key = end_key(map, name)?;
            Value::object(Kind::Entry, [key.clone(), map.get(&key)?.unwrap_or_default()])
        }
        ("clear", []) => {
            map.clear();
            Value::Null
        }
        ("clone", []) => {
            let copy = Map::new(map.order, false);
            put_all(&copy, this).map(|()| Value::Map(copy))?
        }
        ("forEach" | "each" | "replaceAll" | "collect" | "findAll" | "any" | "every" | "count", [function]) => {
            return call_with_each(machine, map, name, function);
        }
        _ => return common(this, name, arguments),
    })
}

/// The methods that call a function with each key and value.
fn call_with_each(machine: &mut Machine, map: &Map, name: &str, function: &Value) -> Flow<Value> {
    let (keys, values) = map.entries()?;
    let entries = || keys.iter().zip(values.iter());
    let results =
        Items::try_collect(entries().map(|(key, value)| machine.apply(function, &[key.clone(), value.clone()])))?;
    let count = || results.iter().map(|result| result.boolean().map(usize::from)).sum::<Flow<usize>>();
    Ok(match name {
        "any" => (count()? > 0).into(),
        "every" => (count()? == results.len()).into(),
        "count" => Value::count(count()?),
        "collect" => results.into_list(ListKind::List),
        "replaceAll" => {
            keys.iter().zip(results.iter()).try_for_each(|(key, new)| map.put(key.clone(), new.clone()).map(drop))?;
            Value::Null
        }
        "findAll" => {
            let found = Map::new(if map.order == Order::Sorted { Order::Sorted } else { Order::Insertion }, false);
            for ((key, value), result) in entries().zip(results.iter()) {
                if result.boolean()? {
                    found.put(key.clone(), value.clone())?;
                }
            }
            Value::Map(found)
        }
        _ => Value::Null,
    })
}

pub(super) fn call_set(
    machine: &mut Machine,
    this: &Value,
    set: &Rc<Map>,
    name: &str,
    arguments: &[Value],
) -> Flow<Value> {
    let add = |item: &Value| set.put(item.clone(), Value::Null).map(|old| old.is_none());
    match (name, arguments) {
        ("add", [item]) => add(item).map(Value::Bool),
        ("addAll", [items]) => {
            items.elements()?.iter().try_fold(false, |any, item| Ok(add(item)? | any)).map(Value::Bool)
        }
        ("first" | "last", []) => end_key(set, name),
        _ => call_view(machine, this, (set, View::Keys), name, arguments),
    }
}

pub(super) fn call_view(
    machine: &mut Machine,
    this: &Value,
    (map, view): (&Rc<Map>, View),
    name: &str,
    arguments: &[Value],
) -> Flow<Value> {
    Ok(match (name, arguments, view) {
        ("size" | "getLength", [], _) => Value::count(map.len()),
        ("isEmpty", [], _) => (map.len() == 0).into(),
        ("contains", [key], View::Keys) => map.get(key)?.is_some().into(),
        ("remove", [key], View::Keys) => map.remove(key)?.is_some().into(),
        _ => return collections::call(machine, this, name, arguments),
    })
}
