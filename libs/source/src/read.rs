//! Reading JSON as slices of its own text.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, LinePosition, Peek};
use memchr::memchr;
use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

use crate::write::{separate, write_key};

/// How deep the objects and arrays of a document may nest.
pub const MAX_DOCUMENT_DEPTH: usize = 100;

/// A response nests documents inside hits and aggregations.
const MAX_READ_DEPTH: usize = 2 * MAX_DOCUMENT_DEPTH;

#[cold]
pub fn syntax_error(error: &JiterError, json: &[u8]) -> Error {
    use JsonErrorType::{EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue};
    let kind = match error.error_type {
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue,
        ) => ErrorKind::JsonEof,
        _ => ErrorKind::JsonParse,
    };
    let LinePosition { line, column } = LinePosition::find(json, error.index);
    Error::new(kind, format!("Invalid JSON: {}\n at [line: {line}, column: {column}]", error.error_type))
}

#[cold]
pub fn duplicate_key(name: &str) -> Error {
    Error::new(ErrorKind::JsonParse, format!("Duplicate field '{name}'"))
}

#[cold]
pub fn too_deep(limit: usize) -> Error {
    Error::new(ErrorKind::JsonParse, format!("Document nesting depth exceeds the maximum allowed ({limit})"))
}

/// What OpenSearch's errors call the token that starts a value.
pub fn token_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "VALUE_NULL",
        Value::Bool(_) => "VALUE_BOOLEAN",
        Value::Number(_) => "VALUE_NUMBER",
        Value::String(_) => "VALUE_STRING",
        Value::Array(_) => "START_ARRAY",
        Value::Object(_) => "START_OBJECT",
    }
}

/// `Unknown key for a VALUE_STRING in [key].`
pub fn unknown_key(key: &str, value: &Value) -> Error {
    Error::parsing(format!("Unknown key for a {} in [{key}].", token_name(value)))
}

pub(crate) struct Key<'a> {
    /// As written, quotes included.
    pub quoted: &'a [u8],
    /// With its escapes decoded.
    pub name: Cow<'a, [u8]>,
}

pub(crate) struct Reader<'a> {
    json: Jiter<'a>,
    bytes: &'a [u8],
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::nested(bytes, 0)
    }

    /// Reads a value that lies `depth` levels down in another.
    pub fn nested(bytes: &'a [u8], depth: usize) -> Self {
        Self { json: Jiter::new(bytes), bytes, depth }
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    fn check<T>(&self, result: Result<T, JiterError>) -> Result<T> {
        result.map_err(|error| syntax_error(&error, self.bytes))
    }

    pub fn peek(&mut self) -> Result<Peek> {
        let peek = self.json.peek();
        self.check(peek)
    }

    /// Passes over the next value, and returns its text.
    pub fn skip(&mut self) -> Result<&'a [u8]> {
        let peek = self.peek()?;
        let start = self.json.current_index();
        let skipped = self.json.known_skip(peek);
        self.check(skipped).map(|()| self.json.slice_to_current(start))
    }

    pub fn finish(&mut self) -> Result<()> {
        let finished = self.json.finish();
        self.check(finished)
    }

    /// Reads an object. `member` must read one value each time that it is called.
    pub fn members(&mut self, mut member: impl FnMut(&mut Self, Key<'a>) -> Result<()>) -> Result<()> {
        self.descend()?;
        let mut from = self.json.current_index();
        let mut next = self.json.next_object_bytes().map(|key| key.map(<[u8]>::len));
        while let Some(length) = self.check(next)? {
            let key = self.key(from, length)?;
            member(self, key)?;
            from = self.json.current_index();
            next = self.json.next_key_bytes().map(|key| key.map(<[u8]>::len));
        }
        self.depth -= 1;
        Ok(())
    }

    /// Reads an array. `element` must read one value each time that it is called.
    pub fn elements(&mut self, mut element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.descend()?;
        let mut first = true;
        while self.next_element(std::mem::take(&mut first))? {
            element(self)?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Moves to an array's next element, if it has one.
    pub fn next_element(&mut self, first: bool) -> Result<bool> {
        let next = if first { self.json.next_array() } else { self.json.array_step() };
        Ok(self.check(next)?.is_some())
    }

    /// Copies an object with the members for which `keep` writes a value and says so. Returns whether any were kept.
    pub fn copy_members(
        &mut self,
        out: &mut Vec<u8>,
        mut keep: impl FnMut(&mut Self, &[u8], &mut Vec<u8>) -> Result<bool>,
    ) -> Result<bool> {
        out.push(b'{');
        let empty = out.len();
        self.members(|reader, key| {
            let before = out.len();
            write_key(out, key.quoted);
            if !keep(reader, &key.name, out)? {
                out.truncate(before);
            }
            Ok(())
        })?;
        out.push(b'}');
        Ok(out.len() > empty + 1)
    }

    /// As [`Self::copy_members`], for an array.
    pub fn copy_elements(
        &mut self,
        out: &mut Vec<u8>,
        mut keep: impl FnMut(&mut Self, &mut Vec<u8>) -> Result<bool>,
    ) -> Result<bool> {
        out.push(b'[');
        let empty = out.len();
        self.elements(|reader| {
            let before = out.len();
            separate(out);
            if !keep(reader, out)? {
                out.truncate(before);
            }
            Ok(())
        })?;
        out.push(b']');
        Ok(out.len() > empty + 1)
    }

    /// Copies the next value whole, or passes over it. Returns `wanted`.
    pub fn copy_if(&mut self, wanted: bool, out: &mut Vec<u8>) -> Result<bool> {
        let value = self.skip()?;
        if wanted {
            out.extend_from_slice(value);
        }
        Ok(wanted)
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_READ_DEPTH { Err(too_deep(MAX_READ_DEPTH)) } else { Ok(()) }
    }

    /// The key of `length` bytes that was just read, from its first quote after `from`.
    fn key(&self, from: usize, length: usize) -> Result<Key<'a>> {
        let read = self.json.slice_to_current(from);
        let start = read.iter().take_while(|&&byte| byte != b'"').count();
        let quoted = &read[start..start + length + 2];
        Ok(Key { quoted, name: unquote(quoted)? })
    }
}

/// The text of a JSON string that has been read whole.
pub(crate) fn unquote(quoted: &[u8]) -> Result<Cow<'_, [u8]>> {
    match quoted {
        [b'"', plain @ .., b'"'] if memchr(b'\\', plain).is_none() => Ok(plain.into()),
        _ => match Jiter::new(quoted).next_str() {
            Ok(text) => Ok(text.as_bytes().to_vec().into()),
            Err(error) => Err(syntax_error(&error, quoted)),
        },
    }
}
