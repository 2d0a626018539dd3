//! Request bodies as trees: no key twice, at most 127 levels deep, and paid for from the memory budget.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Value};
use shoal_model::{Error, ErrorKind, Result};

use super::body::Charge;
use crate::coordinator::INLINE_BYTES;

/// A value's own size, and its share of the slack in the array or object around it.
const VALUE_BYTES: usize = 2 * size_of::<Value>();
const CHARGE_STEP: usize = 256 << 10;

pub(crate) fn parse(json: &[u8], charge: &Charge) -> Result<Value> {
    let work = || {
        parse_strictly(json, charge).or_else(|error| match without_comments(json) {
            Some(json) => parse_strictly(&json, charge),
            None => Err(error),
        })
    };
    if json.len() < INLINE_BYTES { work() } else { tokio::task::block_in_place(work) }
}

fn parse_strictly(json: &[u8], charge: &Charge) -> Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let tree = build(&mut deserializer, charge)?;
    tree.and_then(|tree| deserializer.end().map(|()| tree)).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let message = error.to_string();
        let message = message.strip_suffix(&format!(" at line {line} column {column}")).unwrap_or(&message);
        let (kind, message) = match message {
            _ if error.is_eof() => (ErrorKind::JsonEof, "Unexpected end-of-input"),
            "recursion limit exceeded" => (ErrorKind::JsonParse, "Nesting depth exceeds the maximum allowed (127)"),
            _ => (ErrorKind::JsonParse, message),
        };
        Error::new(kind, format!("{message}\n at [line: {line}, column: {column}]"))
    })
}

/// The outer error is the budget's, the inner one the format's.
pub(super) fn build<'de, D: Deserializer<'de>>(from: D, charge: &Charge) -> Result<Result<Value, D::Error>> {
    let mut builder = Builder { charge, unpaid: 0, refusal: None };
    let tree = DeserializeSeed::deserialize(&mut builder, from);
    builder.refusal.map_or(Ok(tree), Err)
}

/// OpenSearch reads `//` and `/* */` comments. This blanks them, so that positions stay; `None` if there are none.
fn without_comments(json: &[u8]) -> Option<Vec<u8>> {
    let mut blanked: Option<Vec<u8>> = None;
    let (mut at, mut in_string) = (0, false);
    while let Some(rest) = json.get(at..).filter(|rest| !rest.is_empty()) {
        let comment = match rest {
            [b'/', b'/', ..] if !in_string => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            [b'/', b'*', inside @ ..] if !in_string => memchr::memmem::find(inside, b"*/")? + 4,
            _ => {
                in_string ^= rest[0] == b'"';
                at += if rest[0] == b'\\' { 2 } else { 1 };
                continue;
            }
        };
        let text = &mut blanked.get_or_insert_with(|| json.to_vec())[at..at + comment];
        text.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        at += comment;
    }
    blanked
}

struct Builder<'a> {
    charge: &'a Charge,
    unpaid: usize,
    refusal: Option<Error>,
}

impl Builder<'_> {
    fn pay<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.unpaid += bytes;
        if self.unpaid >= CHARGE_STEP {
            self.refusal = self.charge.add(std::mem::take(&mut self.unpaid)).err();
        }
        self.refusal.as_ref().map_or(Ok(()), |refusal| Err(E::custom(refusal)))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.pay(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if value.is_finite() { Ok(value.into()) } else { Err(E::invalid_value(de::Unexpected::Float(value), &self)) }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.pay(value.len())?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(item) = items.next_element_seed(&mut *self)? {
            if array.is_empty() {
                self.pay(VALUE_BYTES)?;
            }
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            self.pay(VALUE_BYTES + key.len())?;
            match object.entry(key) {
                Entry::Vacant(slot) => drop(slot.insert(entries.next_value_seed(&mut *self)?)),
                Entry::Occupied(slot) => {
                    return Err(de::Error::custom(format_args!("Duplicate field '{}'", slot.key())));
                }
            }
        }
        Ok(object.into())
    }
}
