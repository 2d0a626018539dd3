//! Values straight from and to the bytes of JSON, with no tree between.

use jiter::{Jiter, JiterError, Peek};
use shoal_model::{Error, ErrorKind, Result};
use shoal_source::{MAX_DOCUMENT_DEPTH, duplicate_key, syntax_error, too_deep, write_string};

use super::{ListKind, Map, Order, Value};
use crate::fault::{Fault, Flow};
use crate::meter;

struct Reader<'a> {
    bytes: &'a [u8],
    json: Jiter<'a>,
}

impl Reader<'_> {
    fn value(&mut self, peek: Peek, depth: usize) -> Result<Value> {
        let bytes = self.bytes;
        let syntax = |error: JiterError| syntax_error(&error, bytes);
        meter::fits(0).map_err(Fault::into_cause)?;
        Ok(match peek {
            Peek::Array | Peek::Object if depth >= MAX_DOCUMENT_DEPTH => return Err(too_deep(MAX_DOCUMENT_DEPTH)),
            Peek::Null => self.json.known_null().map(|()| Value::Null).map_err(syntax)?,
            Peek::True | Peek::False => self.json.known_bool(peek).map_err(syntax)?.into(),
            Peek::String => self.json.known_str().map_err(syntax)?.into(),
            Peek::Array => {
                let (mut items, mut next) = (Vec::new(), self.json.known_array().map_err(syntax)?);
                while let Some(peek) = next {
                    items.push(self.value(peek, depth + 1)?);
                    meter::fits(size_of_val(&items[..])).map_err(Fault::into_cause)?;
                    next = self.json.array_step().map_err(syntax)?;
                }
                Value::list(items)
            }
            Peek::Object => {
                let map = Map::new(Order::Insertion, false);
                let mut next = self.json.known_object().map_err(syntax)?.map(Box::<str>::from);
                while let Some(key) = next {
                    if map.get_named(&key).is_some() {
                        return Err(duplicate_key(&key));
                    }
                    let peek = self.json.peek().map_err(syntax)?;
                    map.put_fresh(key, self.value(peek, depth + 1)?);
                    next = self.json.next_key().map_err(syntax)?.map(Box::from);
                }
                Value::Map(map)
            }
            _ => {
                let start = self.json.current_index();
                self.json.known_skip(peek).map_err(syntax)?;
                number(&String::from_utf8_lossy(self.json.slice_to_current(start)))?
            }
        })
    }
}

/// A whole number that no type holds is refused, since a `double` would change it.
fn number(text: &str) -> Result<Value> {
    let value = match text.parse::<i64>() {
        Ok(whole) => Some(i32::try_from(whole).map_or(Value::Long(whole), Value::Int)),
        Err(_) if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Value::Double),
        Err(_) => text.parse().ok().map(Value::Unsigned),
    };
    value.ok_or_else(|| Error::new(ErrorKind::InputCoercion, format!("Numeric value ({text}) does not fit in 64 bits")))
}

impl Value {
    pub fn parse_json(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader { bytes, json: Jiter::new(bytes) };
        let peek = reader.json.peek().map_err(|error| syntax_error(&error, bytes))?;
        let value = reader.value(peek, 0)?;
        reader.json.finish().map(|()| value).map_err(|error| syntax_error(&error, bytes))
    }

    pub fn write_json(&self, out: &mut Vec<u8>) -> Result<()> {
        meter::restart();
        self.write_at(out, 0).map_err(Fault::into_cause)
    }

    fn write_at(&self, out: &mut Vec<u8>, depth: usize) -> Flow<()> {
        let below = meter::descend(depth)?;
        meter::fits(out.len() + self.as_str().map_or(0, str::len))?;
        let close = |out: &mut Vec<u8>, bracket| {
            out.pop_if(|last| *last == b',');
            out.push(bracket);
        };
        match self {
            Self::Str(text) => write_string(out, text),
            Self::List(list) if list.kind == ListKind::List => {
                out.push(b'[');
                for item in list.borrow().iter() {
                    item.write_at(out, below)?;
                    out.push(b',');
                }
                close(out, b']');
            }
            Self::Map(map) if !map.is_set => {
                let (keys, values) = map.entries()?;
                out.push(b'{');
                for (key, value) in keys.iter().zip(values.iter()) {
                    match key.as_str() {
                        Some(key) => write_string(out, key),
                        None => write_string(out, &key.text()?),
                    }
                    out.push(b':');
                    value.write_at(out, below)?;
                    out.push(b',');
                }
                close(out, b'}');
            }
            _ => serde_json::to_writer(out, &self.json(depth, &meter::Charge::default())?)
                .map_err(|error| Fault::argument(error.to_string()))?,
        }
        Ok(())
    }
}
