//! Finds the methods of each kind of object, and has those of the small kinds.

use std::cell::Cell;

use super::{collections, common, format, functions, maps, no_such_element, patterns, strings, time};
use crate::fault::{Fault, Flow};
use crate::run::Machine;
use crate::value::{Kind, Object};
use crate::{Value, meter};

pub(super) fn call(
    machine: &mut Machine,
    this: &Value,
    object: &Object,
    name: &str,
    arguments: &[Value],
) -> Flow<Value> {
    let parts = &object.parts[..];
    match (&object.kind, name, arguments) {
        (Kind::Doc | Kind::StoredFields, "get", [field]) => machine.element(this, field),
        (Kind::Doc, "containsKey", [field]) => Ok(machine.fields.document.has_field(field.string()?).into()),
        (Kind::Point { lat, .. }, "getLat", []) => Ok((*lat).into()),
        (Kind::Point { lon, .. }, "getLon", []) => Ok((*lon).into()),
        (Kind::Bytes(bytes), "utf8ToString", []) => {
            meter::scan(bytes.len()).map(|()| String::from_utf8_lossy(bytes).as_ref().into())
        }
        (Kind::Bytes(bytes), "getLength", []) => Ok(Value::count(bytes.len())),
        (Kind::Entry, "getKey", []) | (Kind::Exception(_), "getMessage" | "getLocalizedMessage", []) => {
            Ok(parts[0].clone())
        }
        (Kind::Entry, "getValue", []) => match parts {
            [key, value, Value::Map(map)] => Ok(map.get(key)?.unwrap_or_else(|| value.clone())),
            _ => Ok(parts[1].clone()),
        },
        (Kind::Entry, "setValue", [value]) => match parts {
            [key, _, Value::Map(map)] => Ok(map.put(key.clone(), value.clone())?.unwrap_or_default()),
            _ => Err(collections::read_only()),
        },
        (Kind::Record, _, []) if let Some(value) = property(&parts[0], name)? => Ok(value),
        (Kind::Joiner, "add", [_]) => super::call(machine, &parts[3], name, arguments).map(|_| this.clone()),
        (Kind::Joiner, "length", []) => Ok(Value::count(this.text()?.encode_utf16().count())),
        (Kind::Iterator { next, removed, can_remove }, ..) if let [collection, Value::List(items)] = parts => {
            match name {
                "hasNext" | "hasMoreTokens" => Ok((next.get() < items.len()).into()),
                "countTokens" => Ok(Value::count(items.len() - next.get())),
                "next" | "nextToken" if next.get() >= items.len() => Err(no_such_element()),
                "next" | "nextToken" => {
                    can_remove.set(true);
                    items.get(next.replace(next.get() + 1) as i64)
                }
                "remove" if !can_remove.replace(false) => Err(Fault::thrown("IllegalStateException", None)),
                "remove" => {
                    let index = next.get() - 1;
                    let now_at = index - removed.replace(removed.get() + 1);
                    collections::remove_item(collection, now_at, &items.get(index as i64)?).map(|()| Value::Null)
                }
                _ => common(this, name, arguments),
            }
        }
        (Kind::View(_), ..) if let Some(view) = maps::behind(this) => {
            maps::call_view(machine, this, view, name, arguments)
        }
        (Kind::Optional, ..) => functions::call_optional(machine, this, parts.first(), name, arguments),
        (Kind::Function(_), ..) => functions::call(machine, this, name, arguments),
        (Kind::Builder(buffer), ..) => strings::call_builder(machine, this, buffer, name, arguments),
        (Kind::Pattern(pattern), ..) => patterns::call(this, pattern, name, arguments),
        (Kind::Matcher(matcher), ..) => matcher.call(this, parts, name, arguments),
        (Kind::DecimalFormat, "format", [number]) => format::decimal(parts[0].string()?, number),
        (Kind::Random(state), ..) => random(state, name, arguments)?.map_or_else(|| common(this, name, arguments), Ok),
        (kind, ..) => time::call_object(this, kind, name, arguments),
    }
}

fn property(record: &Value, getter: &str) -> Flow<Option<Value>> {
    let name = getter.strip_prefix("get").or_else(|| getter.strip_prefix("is"));
    match (record.as_map(), name.and_then(|name| name.split_at_checked(1))) {
        (Some(map), Some((first, rest))) => map.get(&format!("{}{rest}", first.to_lowercase()).into()),
        _ => Ok(None),
    }
}

const MULTIPLIER: i64 = 0x5_DEEC_E66D;

pub(super) fn new_random(seed: i64) -> Value {
    Value::object(Kind::Random(Cell::new(seed ^ MULTIPLIER)), [])
}

/// The generator that `java.util.Random` is specified to be, so that a seed gives the same numbers.
fn random(state: &Cell<i64>, name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    let next = |bits: u32| {
        state.set(state.get().wrapping_mul(MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1));
        i64::from((state.get() >> (48 - bits)) as i32)
    };
    Ok(Some(match (name, arguments) {
        ("nextInt", []) => Value::Int(next(32) as i32),
        ("nextLong", []) => (next(32) << 32).wrapping_add(next(32)).into(),
        ("nextBoolean", []) => (next(1) != 0).into(),
        ("nextFloat", []) => (next(24) as f32 / (1 << 24) as f32).into(),
        ("nextDouble", []) => (((next(26) << 27) + next(27)) as f64 / (1_i64 << 53) as f64).into(),
        ("nextInt", [bound]) => match i64::from(bound.int()?) {
            ..=0 => return Err(Fault::argument("bound must be positive")),
            bound if bound.count_ones() == 1 => Value::Int(((bound * next(31)) >> 31) as i32),
            bound => loop {
                let bits = next(31);
                if bits - bits % bound + bound - 1 <= i32::MAX.into() {
                    break Value::Int((bits % bound) as i32);
                }
            },
        },
        _ => return Ok(None),
    }))
}
