//! Names such as `<logs-{now/d}>`.

use std::borrow::Cow;

use shoal_dates::{DateFormat, Zone};
use shoal_model::{Error, ErrorKind, Result};

const DEFAULT_FORMAT: &str = "uuuu.MM.dd";
/// Leaves room for the formats around a name of the greatest length.
const MAX_BYTES: usize = 1024;

pub(crate) fn is_date_math(expression: &str) -> bool {
    expression.starts_with('<') && expression.ends_with('>')
}

/// The name that an expression stands for now. Any other name stands for itself.
pub(crate) fn date_math(expression: &str) -> Result<Cow<'_, str>> {
    if is_date_math(expression) {
        at(expression, crate::admin::now_millis()).map(Cow::Owned)
    } else {
        Ok(expression.into())
    }
}

fn at(expression: &str, now_millis: i64) -> Result<String> {
    let invalid = |why: &str| {
        let shown = &expression[..expression.floor_char_boundary(MAX_BYTES)];
        Error::new(ErrorKind::Parse, format!("invalid dynamic name expression [{shown}]. {why}"))
    };
    if expression.len() > MAX_BYTES {
        return Err(invalid(&format!("it is longer than [{MAX_BYTES}] bytes")));
    }
    let (mut name, mut placeholder, mut depth) = (String::new(), String::new(), 0);
    let mut characters = expression[1..expression.len() - 1].chars();
    while let Some(character) = characters.next() {
        match (character, depth) {
            ('\\', 0) => name.extend(characters.next()),
            ('\\', _) => placeholder.extend(characters.next()),
            ('{', 0) => depth = 1,
            ('}', 1) => {
                depth = 0;
                name += &evaluate(&std::mem::take(&mut placeholder), now_millis, invalid)?;
            }
            ('{', 1) | ('}', 2) => {
                depth = 3 - depth;
                placeholder.push(character);
            }
            ('{' | '}', _) => {
                return Err(invalid("`{` and `}` are reserved characters and should be escaped using `\\`"));
            }
            (_, 0) => name.push(character),
            _ => placeholder.push(character),
        }
    }
    match (depth, name.is_empty()) {
        (0, false) if is_date_math(&name) => Err(invalid("it gives another expression")),
        (0, false) => Ok(name),
        (0, true) => Err(invalid("it gives an empty name")),
        _ => Err(invalid("date math placeholder is open ended")),
    }
}

/// `MATH`, `MATH{FORMAT}` or `MATH{FORMAT|ZONE}`
fn evaluate(placeholder: &str, now_millis: i64, invalid: impl Fn(&str) -> Error) -> Result<String> {
    let (math, options) = match placeholder.split_once('{') {
        None => (placeholder, DEFAULT_FORMAT),
        Some((_, "}")) => return Err(invalid("missing date format")),
        Some((math, rest)) => {
            (math, rest.strip_suffix('}').ok_or_else(|| invalid("missing closing `}` for date math format"))?)
        }
    };
    let (format, zone) = options.split_once('|').unwrap_or((options, "UTC"));
    let (format, zone) = (DateFormat::parse(format)?, Zone::parse(zone)?);
    Ok(format.format(format.parse_math(math, now_millis, false, &zone)?, &zone))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2024-03-31T13:00:00Z
    const NOW: i64 = 1_711_890_000_000;

    #[test]
    fn placeholders_take_math_a_format_and_a_zone() {
        for (expression, name) in [
            ("<logs-{now/d}>", "logs-2024.03.31"),
            ("<logs-{now/M-1M{yyyy.MM}}-1>", "logs-2024.02-1"),
            ("<logs-{now/d{yyyy.MM.dd|+12:00}}>", "logs-2024.04.01"),
            (r"<a\{b\}-{now/y{yy}}-{now{HH}}>", "a{b}-24-13"),
            ("<plain>", "plain"),
            ("<logs-{2016-04-25||/M{yyyy-MM-dd|UTC}}>", "logs-2016-04-01"),
        ] {
            assert_eq!(at(expression, NOW).unwrap(), name);
        }
    }

    #[test]
    fn a_broken_expression_says_why() {
        for (expression, why) in [
            ("<a-{now>", "open ended"),
            ("<a-}>", "reserved"),
            ("<a-{now{}}>", "missing date format"),
            ("<a-{now{yy}x}>", "missing closing"),
            ("<a-{soon}>", "[soon]"),
            ("<>", "empty"),
            (r"<<a-\{now\}>>", "another expression"),
        ] {
            let error = at(expression, NOW).unwrap_err();
            assert!(error.reason().contains(why), "{expression}: {error}");
        }
    }
}
