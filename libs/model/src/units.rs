//! Time values and byte sizes, spelled as OpenSearch spells them.
//!
//! The parsers take the name of the setting or parameter for their errors, and give `None` for `-1`, which stands for
//! "never" or "no limit".

use std::time::Duration;

use crate::{Error, ErrorKind, Result};

/// Suffixes and their nanoseconds, rising. `ms` comes before `s`, which it ends with.
const TIME_UNITS: [(&str, u64); 7] = [
    ("nanos", 1),
    ("micros", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
    ("d", 86_400_000_000_000),
];

const BYTE_UNITS: [(&str, u64); 6] =
    [("b", 1), ("kb", 1 << 10), ("mb", 1 << 20), ("gb", 1 << 30), ("tb", 1 << 40), ("pb", 1 << 50)];

/// Parses `30s`, `5m`, `0` and the like. Anything longer than 292 years is cut to that, so that adding the result to
/// an instant cannot overflow.
pub fn parse_time(text: &str, name: &str) -> Result<Option<Duration>> {
    let refuse = |why: &str| {
        Error::illegal_argument(format!("failed to parse setting [{name}] with value [{text}] as a time value: {why}"))
    };
    let lower = text.trim().to_ascii_lowercase();
    // A capital M would be months.
    let mut units = TIME_UNITS.iter().filter(|(suffix, _)| *suffix != "m" || text.ends_with('m'));
    let Some((digits, unit)) = units.find_map(|(suffix, unit)| Some((lower.strip_suffix(suffix)?.trim(), *unit)))
    else {
        return match lower.parse::<i64>() {
            Ok(0) => Ok(Some(Duration::ZERO)),
            Ok(-1) => Ok(None),
            _ => Err(refuse("unit is missing or unrecognized")),
        };
    };
    match digits.parse::<i64>() {
        Ok(-1) => Ok(None),
        Ok(..0) => Err(refuse("negative durations are not supported")),
        Ok(count) => Ok(Some(Duration::from_nanos(count.saturating_mul(unit as i64) as u64))),
        Err(_) => {
            let hint = if digits.parse::<f64>().is_ok() { ", fractional time values are not supported" } else { "" };
            Err(Error::illegal_argument(format!("failed to parse [{text}]{hint}")).caused_by(not_a_number(digits)))
        }
    }
}

/// Parses `512mb`, `1g`, `0` and the like.
pub fn parse_bytes(text: &str, name: &str) -> Result<Option<u64>> {
    let refuse = |why: &str| {
        let reason = format!("failed to parse setting [{name}] with value [{text}] as a size in bytes{why}");
        Error::new(ErrorKind::Parse, reason)
    };
    let out_of_range = |side: &str| {
        refuse("").caused_by(Error::illegal_argument(format!("Values {side} bytes are not supported: {text}")))
    };
    let lower = text.trim().to_ascii_lowercase();
    let (digits, suffix) = lower.split_at(lower.len() - byte_suffix_len(&lower));
    let digits = digits.trim();
    let unit = match byte_unit(suffix) {
        Some(unit) => unit,
        None if matches!(digits, "0" | "-1") => 1,
        None => return Err(refuse(": unit is missing or unrecognized")),
    };
    match digits.parse::<i64>() {
        Ok(-1) if unit == 1 => Ok(None),
        Ok(..0) => Err(out_of_range("less than -1")),
        Ok(count) => match count.checked_mul(unit as i64) {
            Some(bytes) => Ok(Some(bytes as u64)),
            None => Err(out_of_range(&format!("greater than {}", i64::MAX))),
        },
        Err(_) => {
            let reason = match digits.parse::<f64>() {
                Ok(_) => format!(
                    "Failed to parse bytes value [{text}]. Fractional bytes values have been deprecated since Legacy \
                     6.2. Use non-fractional bytes values instead: found for setting [{name}]"
                ),
                Err(_) => format!("failed to parse [{text}]"),
            };
            Err(Error::new(ErrorKind::Parse, reason).caused_by(not_a_number(digits)))
        }
    }
}

fn byte_suffix_len(text: &str) -> usize {
    let is_unit = |len: &usize| text.len().checked_sub(*len).and_then(|at| byte_unit(text.get(at..)?)).is_some();
    [2, 1].into_iter().find(is_unit).unwrap_or(0)
}

/// How many bytes `b`, `k`, `kb`, `m`, `mb` and so on stand for.
pub fn byte_unit(suffix: &str) -> Option<u64> {
    BYTE_UNITS.iter().find(|(name, _)| *name == suffix || name[..1] == *suffix).map(|(_, unit)| *unit)
}

/// How long `nanos`, `ms`, `s` and so on are.
pub fn time_unit(suffix: &str) -> Option<Duration> {
    TIME_UNITS.iter().find(|(name, _)| *name == suffix).map(|(_, unit)| Duration::from_nanos(*unit))
}

/// For people: the largest unit that fits, cut to one decimal, as in `1.5s`.
pub fn format_time(time: Duration) -> String {
    match u64::try_from(time.as_nanos()).unwrap_or(u64::MAX) {
        0 => "0s".to_owned(),
        nanos => in_largest_unit(nanos, &TIME_UNITS),
    }
}

/// Milliseconds since 1970, as in `2024-01-31T12:00:00.000Z`.
pub fn format_instant(millis: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(millis).unwrap_or_default())
}

/// For people: the largest unit that fits, cut to one decimal, as in `4.2kb`.
pub fn format_bytes(bytes: u64) -> String {
    in_largest_unit(bytes, &BYTE_UNITS)
}

fn in_largest_unit(value: u64, units: &[(&str, u64)]) -> String {
    let (suffix, unit) = units.iter().rfind(|(_, unit)| *unit <= value).unwrap_or(&units[0]);
    match (value / unit, value % unit * 10 / unit) {
        (whole, 0) => format!("{whole}{suffix}"),
        (whole, tenths) => format!("{whole}.{tenths}{suffix}"),
    }
}

/// The cause that Java gives for text that is no number.
pub fn not_a_number(text: &str) -> Error {
    Error::new(ErrorKind::NumberFormat, format!("For input string: \"{text}\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_values_parse() {
        let millis = |text| parse_time(text, "t").unwrap().map(|time| time.as_millis());
        for (text, expected) in [("0", 0), ("00", 0), ("7ms", 7), ("1 S", 1000), ("2m", 120_000), ("3000micros", 3)] {
            assert_eq!(millis(text), Some(expected), "{text}");
        }
        assert_eq!(millis("-1"), None);
        assert_eq!(millis("9999999999999d"), Some(i64::MAX as u128 / 1_000_000));
    }

    #[test]
    fn bad_time_values_say_why() {
        for (text, ending) in [
            ("1", "[t] with value [1] as a time value: unit is missing or unrecognized"),
            ("1M", "unit is missing or unrecognized"),
            ("", "unit is missing or unrecognized"),
            ("-2s", "negative durations are not supported"),
            ("1.5s", "failed to parse [1.5s], fractional time values are not supported"),
            ("és", "failed to parse [és]"),
        ] {
            assert!(parse_time(text, "t").unwrap_err().reason().ends_with(ending), "{text}");
        }
    }

    #[test]
    fn byte_sizes_parse() {
        for (text, expected) in [("0", Some(0)), ("9b", Some(9)), ("1k", Some(1024)), ("10 MB", Some(10 << 20))] {
            assert_eq!(parse_bytes(text, "s").unwrap(), expected, "{text}");
        }
        assert_eq!(parse_bytes("-1", "s").unwrap(), None);
        for text in ["1", "", "é", "éb", "-2kb", "1.5kb", "99999999pb"] {
            assert_eq!(parse_bytes(text, "s").unwrap_err().kind(), ErrorKind::Parse, "{text}");
        }
    }

    #[test]
    fn printing_cuts_to_one_decimal() {
        assert_eq!([0, 208, 1024, 2047, 5 << 30].map(format_bytes), ["0b", "208b", "1kb", "1.9kb", "5gb"]);
        let times = [0, 12, 1599, 90_000].map(|millis| format_time(Duration::from_millis(millis)));
        assert_eq!(times, ["0s", "12ms", "1.5s", "1.5m"]);
    }
}
