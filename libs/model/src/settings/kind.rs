//! The types of settings, and their ranges.

use std::fmt::{self, Debug};
use std::str::FromStr;
use std::time::Duration;

use serde_json::Value;

use super::ActiveShards;
use crate::java::parse_boolean;
use crate::units::{format_bytes, format_time, not_a_number, parse_bytes, parse_time};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Flag,
    /// From the first to the second, inclusive.
    Integer(i64, i64),
    Decimal(f64, f64),
    /// At least this many milliseconds.
    Time(u64),
    /// Any time, or `-1`.
    TimeOrOff,
    /// At least this many bytes.
    Bytes(u64),
    /// In any case.
    OneOf(&'static [&'static str]),
    ActiveCopies,
    /// Whatever this accepts.
    Parsed(fn(&str) -> Result<()>),
    Any,
}

impl Kind {
    pub(super) fn check(self, name: &str, value: &Value) -> Result<()> {
        let text = &text_of(value);
        let at_least = |least: String| {
            Error::illegal_argument(format!(
                "failed to parse value [{text}] for setting [{name}], must be >= [{least}]"
            ))
        };
        match self {
            Self::Flag => parse_boolean(text).map(drop),
            Self::Integer(min, max) => check_range(name, text, min, max),
            Self::Decimal(min, max) => check_range(name, text, min, max),
            Self::Time(millis) => {
                let least = Duration::from_millis(millis);
                if parse_time(text, name)? >= Some(least) { Ok(()) } else { Err(at_least(format_time(least))) }
            }
            Self::TimeOrOff => parse_time(text, name).map(drop),
            Self::Bytes(least) => match parse_bytes(text, name) {
                Ok(bytes) if bytes >= Some(least) => Ok(()),
                Ok(_) => Err(at_least(format_bytes(least))),
                Err(error) => Err(Error::illegal_argument(error.reason()).caused_by(error)),
            },
            Self::OneOf(choices) if choices.iter().any(|choice| choice.eq_ignore_ascii_case(text)) => Ok(()),
            Self::OneOf(choices) => Err(Error::illegal_argument(format!(
                "unknown value for [{name}] must be one of [{}] but was: {text}",
                choices.join(", ")
            ))),
            Self::ActiveCopies => text.parse::<ActiveShards>().map(drop),
            Self::Parsed(parse) => parse(text),
            Self::Any => Ok(()),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NO_LIMIT: i64 = i32::MAX as i64;
        match *self {
            Self::Flag => f.write_str("`true`, `false`"),
            Self::Integer(min, NO_LIMIT..) => write!(f, "{min} or more"),
            Self::Integer(min, max) => write!(f, "{min} to {max}"),
            Self::Decimal(min, max) if max >= NO_LIMIT as f64 => write!(f, "{min:.1} or more"),
            Self::Decimal(min, max) => write!(f, "{min:.1} to {max:.1}"),
            Self::Time(0) => f.write_str("a time"),
            Self::Time(millis) => write!(f, "{} or more", format_time(Duration::from_millis(millis))),
            Self::TimeOrOff => f.write_str("a time, or `-1`"),
            Self::Bytes(0) => f.write_str("a size"),
            Self::Bytes(least) => write!(f, "{} or more", format_bytes(least)),
            Self::OneOf(choices) => write!(f, "`{}`", choices.join("`, `")),
            Self::ActiveCopies => f.write_str("a number, or `all`"),
            Self::Parsed(_) | Self::Any => f.write_str("text"),
        }
    }
}

/// A list reads as Java prints one.
pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

pub(super) fn parse_number<T: FromStr>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|_| unparsable(name, text, "").caused_by(not_a_number(text)))
}

fn check_range<T: FromStr + PartialOrd + Debug>(name: &str, text: &str, min: T, max: T) -> Result<()> {
    match parse_number::<T>(name, text)? {
        value if value > max => Err(unparsable(name, text, &format!(" must be <= {max:?}"))),
        value if value >= min => Ok(()),
        _ => Err(unparsable(name, text, &format!(" must be >= {min:?}"))),
    }
}

fn unparsable(name: &str, text: &str, why: &str) -> Error {
    Error::illegal_argument(format!("Failed to parse value [{text}] for setting [{name}]{why}"))
}
