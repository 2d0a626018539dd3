//! YAML, which exists only at the edge: requests become JSON, and answers are made from it.

use std::io::Write;

use jiter::{Jiter, JiterError, Peek};
use shoal_model::{Error, ErrorKind, Result};

use super::body::Charge;
use super::json;

/// How much dearer a byte of YAML is to read than a byte of JSON.
pub(super) const COST_FACTOR: usize = 16;
/// The parser's time grows with the length of the input times the number of brackets that are open.
const MAX_BYTES: usize = 1 << 20;
const MAX_BRACKETS: usize = 2_000;
/// Aliases repeat text for free.
const MAX_JSON_BYTES: usize = 16 * MAX_BYTES;
const MAX_DEPTH: usize = 400;

pub(super) fn to_json(yaml: &[u8], charge: &Charge) -> Result<Vec<u8>> {
    let refuse = |reason: &dyn std::fmt::Display| Error::new(ErrorKind::Parse, format!("cannot read YAML: {reason}"));
    if yaml.len() > MAX_BYTES || memchr::memchr2_iter(b'[', b'{', yaml).count() > MAX_BRACKETS {
        return Err(refuse(&format_args!("the limits are {MAX_BYTES} bytes and {MAX_BRACKETS} brackets; send JSON")));
    }
    let tree = json::build(serde_yaml_ng::Deserializer::from_slice(yaml), charge)?.map_err(|error| refuse(&error))?;
    let mut out = Bounded(Vec::new());
    serde_json::to_writer(&mut out, &tree).map_err(|error| refuse(&error))?;
    Ok(out.0)
}

struct Bounded(Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_JSON_BYTES {
            return Err(std::io::Error::other(format!("its aliases expand to more than {MAX_JSON_BYTES} bytes")));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Block style with every string quoted, as OpenSearch writes it. Numbers stay as they were written.
pub(super) fn from_json(json: &[u8], out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(b"---");
    let mut writer = Writer { json: Jiter::new(json), out };
    let written = writer.json.peek().map_err(Fault::from).and_then(|peek| writer.value(peek, Place::Root, 0));
    written.map_err(|Fault(reason)| Error::new(ErrorKind::IllegalState, format!("cannot write YAML: {reason}")))?;
    out.push(b'\n');
    Ok(())
}

struct Fault(String);

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self(error.to_string())
    }
}

/// What was written just before a value, and at which indentation.
#[derive(Clone, Copy)]
enum Place {
    Root,
    AfterKey(usize),
    AfterDash(usize),
}

struct Writer<'a> {
    json: Jiter<'a>,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    fn value(&mut self, peek: Peek, place: Place, depth: usize) -> Result<(), Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault(format!("the answer is nested more than {MAX_DEPTH} levels deep")));
        }
        match peek {
            Peek::Object => return self.object(place, depth),
            Peek::Array => return self.array(place, depth),
            _ => self.out.push(b' '),
        }
        if peek == Peek::String {
            quote(self.out, self.json.known_str()?);
        } else {
            let start = self.json.current_index();
            self.json.known_skip(peek)?;
            self.out.extend_from_slice(self.json.slice_to_current(start));
        }
        Ok(())
    }

    fn object(&mut self, place: Place, depth: usize) -> Result<(), Fault> {
        let indent = match place {
            Place::Root => 0,
            Place::AfterKey(indent) | Place::AfterDash(indent) => indent + 2,
        };
        let mut same_line = matches!(place, Place::AfterDash(_));
        let mut next = self.json.known_object()?;
        if next.is_none() {
            self.out.extend_from_slice(b" {}");
        }
        while let Some(key) = next {
            start_entry(self.out, std::mem::take(&mut same_line), indent);
            write_key(self.out, key, indent);
            let peek = self.json.peek()?;
            self.value(peek, Place::AfterKey(indent), depth + 1)?;
            next = self.json.next_key()?;
        }
        Ok(())
    }

    fn array(&mut self, place: Place, depth: usize) -> Result<(), Fault> {
        let (indent, mut same_line) = match place {
            Place::Root => (0, false),
            Place::AfterKey(indent) => (indent, false),
            Place::AfterDash(indent) => (indent + 2, true),
        };
        let mut next = self.json.known_array()?;
        if next.is_none() {
            self.out.extend_from_slice(b" []");
        }
        while let Some(peek) = next {
            start_entry(self.out, std::mem::take(&mut same_line), indent);
            self.out.push(b'-');
            self.value(peek, Place::AfterDash(indent), depth + 1)?;
            next = self.json.array_step()?;
        }
        Ok(())
    }
}

fn start_entry(out: &mut Vec<u8>, same_line: bool, indent: usize) {
    if same_line {
        out.push(b' ');
    } else {
        out.push(b'\n');
        out.resize(out.len() + indent, b' ');
    }
}

fn write_key(out: &mut Vec<u8>, key: &str, indent: usize) {
    /// Readers look only so far for the colon after a key that `?` does not announce.
    const LONGEST_IMPLICIT_KEY: usize = 128;
    const NOT_TEXT: &[&str] = &["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let plain = key.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        && !NOT_TEXT.iter().any(|word| key.eq_ignore_ascii_case(word));
    if key.len() > LONGEST_IMPLICIT_KEY {
        out.extend_from_slice(b"? ");
        quote(out, key);
        start_entry(out, false, indent);
    } else if plain {
        out.extend_from_slice(key.as_bytes());
    } else {
        quote(out, key);
    }
    out.push(b':');
}

fn quote(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend_from_slice(&[b'\\', character as u8]),
            '\n' => out.extend_from_slice(b"\\n"),
            '\t' => out.extend_from_slice(b"\\t"),
            '\0'..' ' | '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                out.extend_from_slice(format!("\\u{:04X}", u32::from(character)).as_bytes());
            }
            _ => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    out.push(b'"');
}
