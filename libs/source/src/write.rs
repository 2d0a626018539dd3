//! Writing JSON text.

use memchr::memchr2;

/// Appends `text` as a JSON string, quotes included.
#[inline]
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    out.reserve(text.len() + 2);
    out.push(b'"');
    // Without an early exit, the scan compiles to vector instructions.
    if text.bytes().fold(false, |found, byte| found | needs_escape(byte)) {
        write_escaped(out, text.as_bytes());
    } else {
        out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
}

#[inline]
fn needs_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

fn write_escaped(out: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(at) = text.iter().position(|&byte| needs_escape(byte)) {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            b'\n' => out.extend_from_slice(br"\n"),
            b'\r' => out.extend_from_slice(br"\r"),
            b'\t' => out.extend_from_slice(br"\t"),
            0x08 => out.extend_from_slice(br"\b"),
            0x0c => out.extend_from_slice(br"\f"),
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            byte => {
                let low = b"0123456789ABCDEF"[usize::from(byte & 15)];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), low]);
            }
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

/// Appends valid JSON laid out as OpenSearch's `?pretty` does, with its final line break.
pub fn pretty(json: &[u8], out: &mut Vec<u8>) {
    let mut depth = 0_usize;
    let mut rest = json;
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'"' => {
                let (string, after) = rest.split_at(string_length(rest));
                out.push(b'"');
                out.extend_from_slice(string);
                rest = after;
            }
            b'{' | b'[' => match rest.trim_ascii_start().split_first() {
                Some((&close @ (b'}' | b']'), after)) => {
                    out.extend_from_slice(&[byte, b' ', close]);
                    rest = after;
                }
                _ => {
                    out.push(byte);
                    depth += 1;
                    break_line(out, depth);
                }
            },
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                break_line(out, depth);
                out.push(byte);
            }
            b',' => {
                out.push(byte);
                break_line(out, depth);
            }
            b':' => out.extend_from_slice(b" : "),
            _ if byte.is_ascii_whitespace() => {}
            _ => out.push(byte),
        }
    }
    out.push(b'\n');
}

/// The length of a string whose opening quote has been read, through its closing quote.
fn string_length(rest: &[u8]) -> usize {
    let mut from = 0;
    while let Some(offset) = rest.get(from..).and_then(|unread| memchr2(b'"', b'\\', unread)) {
        if rest[from + offset] == b'"' {
            return from + offset + 1;
        }
        from += offset + 2;
    }
    rest.len()
}

fn break_line(out: &mut Vec<u8>, depth: usize) {
    out.push(b'\n');
    out.resize(out.len() + 2 * depth, b' ');
}

/// Starts an item of the object or array that `out` ends in. No value ends in an opening bracket.
#[inline]
pub(crate) fn separate(out: &mut Vec<u8>) {
    if !matches!(out.last(), Some(b'{' | b'[')) {
        out.push(b',');
    }
}

/// Starts a member of the object that `out` ends in.
#[inline]
pub(crate) fn write_key(out: &mut Vec<u8>, quoted: &[u8]) {
    separate(out);
    out.extend_from_slice(quoted);
    out.push(b':');
}
