//! Java's `DecimalFormat` patterns, such as `#,##0.00`, `0.0%`, `0.00E0` and `$#;(#)`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shoal_model::{Error, Result};

const MAX_PATTERN_BYTES: usize = 256;
const NUMBER_CHARACTERS: [char; 4] = ['#', '0', ',', '.'];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DecimalFormat(Arc<[Pattern; 2]>);

/// For positive or for negative numbers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Pattern {
    prefix: String,
    suffix: String,
    /// The power of ten that `%` or `‰` multiplies by.
    scale: u32,
    min_whole: usize,
    /// Zero for no grouping.
    group: usize,
    min_fraction: usize,
    max_fraction: usize,
    always_point: bool,
    /// Zero for no exponent.
    exponent_digits: usize,
}

impl DecimalFormat {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(Error::illegal_argument(format!("a number format may be at most [{MAX_PATTERN_BYTES}] bytes")));
        }
        let (positive, rest) = Pattern::parse(text, text)?;
        let (prefix, suffix) = match rest.strip_prefix(';').filter(|rest| !rest.is_empty()) {
            Some(rest) => Pattern::parse(rest, text).map(|(negative, _)| (negative.prefix, negative.suffix))?,
            None => (format!("-{}", positive.prefix), positive.suffix.clone()),
        };
        let negative = Pattern { prefix, suffix, ..positive.clone() };
        Ok(Self(Arc::new([positive, negative])))
    }

    pub fn double(&self, value: f64) -> String {
        let pattern = &self.0[usize::from(value.is_sign_negative())];
        let magnitude = value.abs() * 10f64.powi(pattern.scale as i32);
        let number = match magnitude {
            _ if value.is_nan() => return "NaN".to_owned(),
            f64::INFINITY => "∞".to_owned(),
            _ if pattern.exponent_digits > 0 => pattern.scientific(magnitude),
            _ => pattern.plain(magnitude),
        };
        format!("{}{number}{}", pattern.prefix, pattern.suffix)
    }

    pub fn whole(&self, value: i128) -> String {
        let pattern = &self.0[usize::from(value < 0)];
        if pattern.exponent_digits > 0 {
            return self.double(value as f64);
        }
        let digits = (value.abs() * 10i128.pow(pattern.scale)).to_string();
        format!("{}{}{}", pattern.prefix, pattern.lay_out(&digits, ""), pattern.suffix)
    }
}

impl Pattern {
    /// Returns what is left of `text` too, from a `;` on.
    fn parse<'a>(text: &'a str, whole_pattern: &str) -> Result<(Self, &'a str)> {
        let fault = |what: &str| Error::illegal_argument(format!("{what} \"{whole_pattern}\""));
        let mut pattern = Self::default();
        let (prefix, rest) = pattern.affix(text);
        let (number, mut rest) = rest.split_at(rest.find(|c| !NUMBER_CHARACTERS.contains(&c)).unwrap_or(rest.len()));
        if let Some(exponent) = rest.strip_prefix('E') {
            rest = exponent.trim_start_matches('0');
            pattern.exponent_digits = exponent.len() - rest.len();
            if pattern.exponent_digits == 0 {
                return Err(fault("Malformed exponential pattern"));
            }
        }
        let (suffix, rest) = pattern.affix(rest);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') {
            return Err(fault("Multiple decimal separators in pattern"));
        }
        let digits = whole.replace(',', "");
        let misplaced = digits.contains("0#") || fraction.contains("#0") || fraction.contains(',');
        if misplaced || whole.ends_with(',') || rest.starts_with(NUMBER_CHARACTERS) {
            return Err(fault("Malformed pattern"));
        }
        if pattern.exponent_digits > 0 && digits.len() > 1 && digits.contains('#') {
            return Err(Error::unsupported(format_args!("engineering notation in the format [{whole_pattern}]")));
        }
        let has_point = number.contains('.');
        pattern.min_whole = digits.matches('0').count();
        pattern.group = whole.rsplit_once(',').map_or(0, |(_, last)| last.len());
        (pattern.min_fraction, pattern.max_fraction) = (fraction.matches('0').count(), fraction.len());
        pattern.always_point = has_point && (fraction.is_empty() || digits.is_empty());
        // With a point and no zero, Java takes the digit next to the point for one.
        if has_point && !number.contains('0') {
            *if digits.is_empty() { &mut pattern.min_fraction } else { &mut pattern.min_whole } = 1;
        }
        Ok((Self { prefix, suffix, ..pattern }, rest))
    }

    /// Reads literal text up to a number or a `;`.
    fn affix<'a>(&mut self, text: &'a str) -> (String, &'a str) {
        let (mut affix, mut quoted) = (String::new(), false);
        let mut characters = text.char_indices().peekable();
        while let Some((at, character)) = characters.next() {
            match character {
                '\'' if characters.next_if(|next| next.1 == '\'').is_none() => {
                    quoted = !quoted;
                    continue;
                }
                _ if quoted => {}
                '#' | '0' | ',' | '.' | ';' => return (affix, &text[at..]),
                '%' => self.scale = 2,
                '‰' => self.scale = 3,
                _ => {}
            }
            affix.push(character);
        }
        (affix, "")
    }

    /// The shortest digits that give the double, rounded half to even only if they are too many.
    fn plain(&self, magnitude: f64) -> String {
        let mut text = magnitude.to_string();
        if text.split_once('.').is_some_and(|(_, fraction)| fraction.len() > self.max_fraction) {
            text = format!("{magnitude:.*}", self.max_fraction);
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        self.lay_out(whole, fraction)
    }

    fn scientific(&self, magnitude: f64) -> String {
        let whole_digits = self.min_whole.max(1);
        let text = format!("{magnitude:.*e}", whole_digits + self.max_fraction - 1).replace('.', "");
        let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let exponent = if magnitude == 0.0 { 0 } else { exponent.parse().unwrap_or(0) + 1 - whole_digits as i32 };
        let (whole, fraction) = digits.split_at(whole_digits);
        let sign = if exponent < 0 { "-" } else { "" };
        format!("{}E{sign}{:02$}", self.lay_out(whole, fraction), exponent.abs(), self.exponent_digits)
    }

    fn lay_out(&self, whole: &str, fraction: &str) -> String {
        let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), self.min_fraction);
        let width = self.min_whole.max(usize::from(fraction.is_empty()));
        let whole = format!("{:0>width$}", whole.trim_start_matches('0'));
        let mut text = String::new();
        for (at, digit) in whole.char_indices() {
            if at > 0 && (whole.len() - at).checked_rem(self.group) == Some(0) {
                text.push(',');
            }
            text.push(digit);
        }
        if self.always_point || !fraction.is_empty() {
            text.push('.');
        }
        text + &fraction
    }
}
