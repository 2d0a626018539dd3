//! Reading the small JSON around a document without building a tree, so that what is kept is a slice of the body.

use std::borrow::Cow;

use bytes::Bytes;
use bytestring::ByteString;
use jiter::{Jiter, JiterError, Peek};
use shoal_model::{Error, Result};
use shoal_source::{duplicate_key, syntax_error};

pub(super) struct Tokens<'a> {
    body: &'a Bytes,
    text: &'a [u8],
    json: Jiter<'a>,
}

impl<'a> Tokens<'a> {
    /// `text` is a part of `body`.
    pub fn new(body: &'a Bytes, text: &'a [u8]) -> Self {
        Self { body, text, json: Jiter::new(text) }
    }

    pub fn peek(&mut self) -> Result<Peek> {
        self.json.peek().map_err(|error| syntax(self.body, self.text, error))
    }

    /// Steps into the object that was peeked at, or else past the comma after a value. `None` at the closing brace.
    pub fn key(&mut self, first: bool) -> Result<Option<Cow<'a, [u8]>>> {
        let (body, text) = (self.body, self.text);
        let key = if first { self.json.next_object() } else { self.json.next_key() };
        Ok(key.map_err(|error| syntax(body, text, error))?.map(|key| within(text, key)))
    }

    /// The text of the string, number or boolean that was peeked at.
    pub fn scalar(&mut self, peek: Peek) -> Result<Cow<'a, str>> {
        let (body, text) = (self.body, self.text);
        let bytes = match peek {
            Peek::String => within(text, self.json.known_str().map_err(|error| syntax(body, text, error))?),
            _ => self.raw(peek)?.into(),
        };
        // The parser has checked the encoding, so nothing is ever replaced.
        Ok(match bytes {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        })
    }

    /// Like [`Self::scalar`], for text that outlives the parse.
    pub fn shared_scalar(&mut self, peek: Peek) -> Result<ByteString> {
        Ok(match self.scalar(peek)? {
            Cow::Borrowed(text) => ByteString::try_from(self.body.slice_ref(text.as_bytes())).unwrap_or_default(),
            Cow::Owned(text) => text.into(),
        })
    }

    /// The JSON of the value that was peeked at.
    pub fn raw(&mut self, peek: Peek) -> Result<&'a [u8]> {
        let start = self.json.current_index();
        self.json.known_skip(peek).map_err(|error| syntax(self.body, self.text, error))?;
        Ok(self.json.slice_to_current(start))
    }

    pub fn shared_raw(&mut self, peek: Peek) -> Result<Bytes> {
        Ok(self.body.slice_ref(self.raw(peek)?))
    }

    /// Refuses anything but white space after the value that was read.
    pub fn finish(&mut self) -> Result<()> {
        self.json.finish().map_err(|error| syntax(self.body, self.text, error))
    }
}

/// `part` as a slice of `text`, which it is unless it had escapes and was decoded elsewhere.
fn within<'a>(text: &'a [u8], part: &str) -> Cow<'a, [u8]> {
    let part = part.as_bytes();
    match text.get(offset(text, part)..).and_then(|rest| rest.get(..part.len())) {
        Some(same) => same.into(),
        None => part.to_vec().into(),
    }
}

#[cold]
fn syntax(body: &[u8], text: &[u8], mut error: JiterError) -> Error {
    error.index += offset(body, text);
    syntax_error(&error, body)
}

/// Where `part` starts in `whole`; past its end if it is no part of it.
fn offset(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr())
}

/// What OpenSearch's errors call the first token of a value.
pub(super) fn token_name(peek: Peek) -> &'static str {
    match peek {
        Peek::Null => "VALUE_NULL",
        Peek::True | Peek::False => "VALUE_BOOLEAN",
        Peek::String => "VALUE_STRING",
        Peek::Array => "START_ARRAY",
        Peek::Object => "START_OBJECT",
        _ => "VALUE_NUMBER",
    }
}

/// Which of a fixed list of keys an object has had.
pub(super) struct Keys<const N: usize> {
    known: &'static [&'static str; N],
    seen: [bool; N],
}

impl<const N: usize> Keys<N> {
    pub fn new(known: &'static [&'static str; N]) -> Self {
        Self { known, seen: [false; N] }
    }

    /// `None` for a key that is not in the list, and an error for one that came before.
    pub fn note(&mut self, key: &[u8]) -> Result<Option<&'static str>> {
        let Some(place) = self.known.iter().position(|known| known.as_bytes() == key) else { return Ok(None) };
        if std::mem::replace(&mut self.seen[place], true) {
            return Err(duplicate_key(self.known[place]));
        }
        Ok(Some(self.known[place]))
    }
}

/// A whole number, which may be written as a string or with a fraction.
pub(super) fn parse_long(text: &str) -> Result<i64> {
    text.parse().or_else(|_| {
        let number = text.parse::<f64>().ok().filter(|number| (i64::MIN as f64..i64::MAX as f64).contains(number));
        number
            .map(|number| number as i64)
            .ok_or_else(|| Error::illegal_argument(format!("For input string: \"{text}\"")))
    })
}
