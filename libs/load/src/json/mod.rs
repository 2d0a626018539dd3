//! The three formats that are made of JSON.

mod action;
mod lines;
mod values;

use serde::de::IgnoredAny;

use self::action::Action;
pub(crate) use self::lines::{read_bulk, read_lines};
pub(crate) use self::values::read_values;
use crate::args::Format;
use crate::input::{NOT_UTF8, is_fence};
use crate::{MAX_DOCUMENT_BYTES, Result};

/// Whether a trimmed line between documents is a comment or a Markdown fence.
fn is_remark(line: &[u8]) -> bool {
    line.starts_with(b"//") || line.starts_with(b"#") || is_fence(line)
}

/// The text from its first line that is neither blank nor a remark.
pub(crate) fn skip_remarks(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        match memchr::memchr(b'\n', text) {
            Some(end) if is_remark(text[..end].trim_ascii()) => text = &text[end..],
            _ => return text,
        }
    }
}

/// Tells the format from the start of a text.
pub(crate) fn format_of(head: &[u8]) -> Format {
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let first_line = lines.next().unwrap_or_default();
    let mut values = serde_json::Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    let spans_lines = matches!(values.next(), Some(Ok(_))) && values.byte_offset() > first_line.len();
    if first_line.starts_with(b"[") || first_line == b"{" || spans_lines {
        Format::Json
    } else if Action::parse(first_line).is_some_and(|action| action.is_unmistakable) {
        Format::Bulk
    } else {
        Format::Jsonl
    }
}

fn check_document(json: &[u8]) -> Result<()> {
    if json.len() > MAX_DOCUMENT_BYTES {
        return Err(format!("the document is larger than {} MB", MAX_DOCUMENT_BYTES >> 20));
    }
    let text = str::from_utf8(json).map_err(|_| NOT_UTF8)?;
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| {
        // serde_json counts lines from the start of the document, not of the file.
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        let cause = common_fault(text, &error).unwrap_or(cause);
        match error.line() {
            ..=1 => format!("invalid JSON: {cause} at column {}", error.column()),
            line => format!("invalid JSON: {cause} on line {line} of this document"),
        }
    })?;
    if text.starts_with('{') { Ok(()) } else { Err("a document must be a JSON object".into()) }
}

/// Names what other languages allow and JSON does not.
fn common_fault(text: &str, error: &serde_json::Error) -> Option<&'static str> {
    let line_start: usize = text.split_inclusive('\n').take(error.line().checked_sub(1)?).map(str::len).sum();
    let (before, rest) = text.split_at_checked(line_start + error.column().checked_sub(1)?)?;
    let starts_with = |words: &[&str]| words.iter().any(|word| rest.starts_with(word));
    if starts_with(&["NaN", "Infinity", "inf"]) {
        Some("NaN and Infinity are not JSON numbers (write null)")
    } else if starts_with(&["}", "]"]) && before.trim_end().ends_with(',') {
        Some("a comma before the closing bracket")
    } else if starts_with(&["'", "“"]) {
        Some("a string that is not in straight double quotes")
    } else {
        starts_with(&["//", "/*"]).then_some("a comment inside a document")
    }
}
