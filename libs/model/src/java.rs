//! Numbers and booleans, as Java reads and prints them. Clients see this text in keys, terms and errors.

use std::fmt::{Debug, UpperExp};
use std::str::FromStr;

use crate::{Error, Result};

/// Whether Java writes this number with no exponent, as Rust does.
#[inline]
pub fn is_plain(value: f64) -> bool {
    value == 0.0 || (1e-3..1e7).contains(&value.abs())
}

/// `Double.toString` or `Float.toString`.
pub fn float_text<T: Copy + Debug + UpperExp + Into<f64>>(value: T) -> String {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        return if wide > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if is_plain(wide) || wide.is_nan() {
        return format!("{value:?}");
    }
    let text = format!("{value:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

/// `Double.parseDouble` or `Float.parseFloat`, without their hexadecimal form.
pub fn try_parse_float<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim_matches(|c| c <= ' ');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    match unsigned.as_bytes() {
        b"NaN" | b"Infinity" => text.parse().ok(),
        [b'0'..=b'9' | b'.', ..] => text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text).parse().ok(),
        _ => None,
    }
}

#[inline]
pub fn parse_boolean(text: &str) -> Result<bool> {
    text.parse().map_err(|_| {
        Error::illegal_argument(format!("Failed to parse value [{text}] as only [true] or [false] are allowed."))
    })
}
