//! `String` and `StringBuilder`.

use std::cell::RefCell;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::common;
use crate::fault::{Fault, Flow};
use crate::run::Machine;
use crate::types::Type;
use crate::value::{Buffer, Items, ListKind, Text};
use crate::{Value, meter};

pub(super) fn call(machine: &mut Machine, this: &Value, text: &Text, name: &str, arguments: &[Value]) -> Flow<Value> {
    Ok(match (name, arguments) {
        ("length", []) => Value::count(text.length()?),
        ("isEmpty", []) => text.is_empty().into(),
        ("charAt", [index]) => Value::Char(text.unit(index.long()?)?),
        ("codePointAt", [index]) => {
            let unit = text.unit(index.long()?)?;
            let character = text.byte_of(index.long()?)?.and_then(|byte| text[byte..].chars().next());
            Value::Int(character.filter(|_| (0xD800..0xDC00).contains(&unit)).map_or(unit.into(), |c| c as i32))
        }
        ("substring" | "subSequence", [start, end @ ..]) if end.len() < 2 => {
            let piece = &text[range(text, start.long()?, end.first().map(Value::long).transpose()?)?];
            meter::scan(piece.len()).map(|()| piece)?.into()
        }
        ("startsWith", [prefix]) => text.starts_with(&*scanned(prefix)?).into(),
        ("startsWith", [prefix, from]) => {
            let prefix = scanned(prefix)?;
            text.byte_of(from.long()?)?.is_some_and(|byte| text[byte..].starts_with(&*prefix)).into()
        }
        ("endsWith", [suffix]) => text.ends_with(&*scanned(suffix)?).into(),
        ("indexOf", [part, from @ ..]) if from.len() < 2 => {
            let from = from.first().map_or(Ok(0), Value::long)?.max(0);
            let (from, part) = (text.byte_of(from)?.unwrap_or(text.len()), scanned(part)?);
            let found = text[from..].find(&*part);
            meter::scan(found.unwrap_or(text.len() - from))?;
            found.map_or(Ok(Value::Int(-1)), |byte| text.index_of(from + byte).map(Value::count))?
        }
        ("equals" | "hashCode" | "toString", _) => return common(this, name, arguments),
        _ => return meter::scan(4 * text.len()).and_then(|()| call_on_whole(machine, this, text, name, arguments)),
    })
}

/// The methods that read all of the text.
fn call_on_whole(machine: &mut Machine, this: &Value, text: &Text, name: &str, arguments: &[Value]) -> Flow<Value> {
    let units = |make: fn(u16) -> Value| Items::try_collect(text.encode_utf16().map(|unit| Ok(make(unit))));
    Ok(match (name, arguments) {
        ("contains", [part]) => text.contains(&*scanned(part)?).into(),
        ("contentEquals", [other]) => (**text == *scanned(other)?).into(),
        ("lastIndexOf", [part, from @ ..]) if from.len() < 2 => {
            let (part, from) = (scanned(part)?, from.first().map_or(Ok(i64::MAX), Value::long)?);
            let end = text.byte_of(from)?.map_or(text.len(), |byte| text.floor_char_boundary(byte + part.len()));
            let found = text[..end].rfind(&*part).filter(|_| from >= 0);
            found.map_or(Ok(Value::Int(-1)), |byte| text.index_of(byte).map(Value::count))?
        }
        ("toLowerCase", [] | [_]) => text.to_lowercase().into(),
        ("toUpperCase", [] | [_]) => text.to_uppercase().into(),
        ("trim", []) => text.trim_matches(|c| c <= ' ').into(),
        ("equalsIgnoreCase", [Value::Null]) => false.into(),
        ("equalsIgnoreCase", [other]) => (text.to_lowercase() == scanned(other)?.to_lowercase()).into(),
        ("compareTo", [other]) => Text::difference(text, other.string()?)?.into(),
        ("compareToIgnoreCase", [other]) => {
            Text::difference(&text.to_lowercase(), &scanned(other)?.to_lowercase())?.into()
        }
        ("concat", [other]) => format!("{}{}", &**text, scanned(other)?).into(),
        ("replace", [old, new]) => {
            let (old, new, mut out, mut done) = (scanned(old)?, scanned(new)?, Buffer::default(), 0);
            for (at, _) in text.match_indices(&*old) {
                out.push(&text[done..at])?;
                out.push(&new)?;
                done = at + old.len();
            }
            out.push(&text[done..]).map(|()| out.finish())?
        }
        ("replaceAll" | "replaceFirst", [pattern, function]) => {
            super::patterns::replace_by(machine, pattern, this, function, name == "replaceAll")?
        }
        ("splitOnToken", [token, limit @ ..]) if limit.len() < 2 => {
            let token = scanned(token)?;
            let limit = usize::try_from(limit.first().map_or(Ok(0), Value::long)?).ok().filter(|&limit| limit > 0);
            array_of(text.splitn(if token.is_empty() { 1 } else { limit.unwrap_or(usize::MAX) }, &*token))?
        }
        ("toCharArray", []) => units(Value::Char)?.into_list(ListKind::Array(Type::Char)),
        ("chars", []) => units(|unit| Value::Int(unit.into()))?.into_list(ListKind::Stream(Type::Int)),
        ("sha1", []) => hex(&Sha1::digest(text.as_bytes())),
        ("sha256", []) => hex(&Sha256::digest(text.as_bytes())),
        ("encodeBase64", []) => BASE64_STANDARD.encode(text.as_bytes()).into(),
        ("decodeBase64", []) => {
            let bytes = BASE64_STANDARD.decode(text.as_bytes()).map_err(|error| Fault::argument(error.to_string()))?;
            String::from_utf8_lossy(&bytes).as_ref().into()
        }
        _ => return common(this, name, arguments),
    })
}

fn hex(bytes: &[u8]) -> Value {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}

pub(super) fn array_of<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Flow<Value> {
    let items = Items::try_collect(pieces.into_iter().map(|piece| Ok(piece.into())))?;
    Ok(items.into_list(ListKind::Array(Type::Class("String"))))
}

/// An argument that is text, with the steps of reading it.
fn scanned(value: &Value) -> Flow<std::borrow::Cow<'_, str>> {
    match value {
        Value::Str(text) => meter::scan(text.len()).map(|()| (***text).into()),
        _ if matches!(value.class(), "Character" | "StringBuilder") => value.text().map(Into::into),
        _ => Err(value.mismatch("a String")),
    }
}

fn range(text: &Text, start: i64, end: Option<i64>) -> Flow<std::ops::Range<usize>> {
    match (text.byte_of(start)?, end.map_or(Ok(Some(text.len())), |end| text.byte_of(end))?) {
        (Some(from), Some(to)) if from <= to => Ok(from..to),
        _ => Err(text.out_of_bounds(format_args!("Range [{start}, {})", end.unwrap_or(text.length()? as i64)))),
    }
}

pub(super) fn call_builder(
    machine: &mut Machine,
    this: &Value,
    buffer: &RefCell<Buffer>,
    name: &str,
    arguments: &[Value],
) -> Flow<Value> {
    match (name, arguments) {
        ("append", [value]) => {
            let text = value.text()?;
            return buffer.borrow_mut().push(&text).map(|()| this.clone());
        }
        ("length", []) => return Ok(Value::count(buffer.borrow().units())),
        ("equals" | "hashCode" | "toString", _) => return common(this, name, arguments),
        _ => {}
    }
    let current = Value::from(this.text()?);
    let text = current.string()?;
    let up_to = |end: &Value| Flow::Ok(Some(end.long()?.min(text.length()? as i64)));
    let (replaced, new) = match (name, arguments) {
        ("insert", [at, value]) => (range(text, at.long()?, Some(at.long()?))?, value.text()?),
        ("delete", [start, end]) => (range(text, start.long()?, up_to(end)?)?, String::new()),
        ("replace", [start, end, new]) => (range(text, start.long()?, up_to(end)?)?, new.text()?),
        ("deleteCharAt", [at]) => (range(text, at.long()?, Some(at.long()?.saturating_add(1)))?, String::new()),
        ("setCharAt", [at, new]) => (range(text, at.long()?, Some(at.long()?.saturating_add(1)))?, new.text()?),
        ("setLength", [length]) => (range(text, length.long()?, None)?, String::new()),
        ("reverse", []) => (0..text.len(), text.chars().rev().collect()),
        _ => return call(machine, &current, text, name, arguments),
    };
    let mut changed = Buffer::default();
    [&text[..replaced.start], &new, &text[replaced.end..]].into_iter().try_for_each(|piece| changed.push(piece))?;
    buffer.replace(changed);
    Ok(this.clone())
}
