//! The usual spellings of ISO 8601, read without the pattern interpreter: nearly every ingested date is one of them.

use crate::civil::{DAY, Date, HOUR, MINUTE, SECOND};
use crate::zone::below_sixty;

/// `yyyy-MM-dd`, alone or with `THH:mm:ss`, a fraction and `Z` or `±HH:mm`. `None` leaves the text to the interpreter.
#[inline]
pub(crate) fn parse(text: &[u8]) -> Option<i64> {
    let (&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest) = text.split_first_chunk()? else { return None };
    let year = two_digits(y0, y1)? * 100 + two_digits(y2, y3)?;
    let midnight = Date::new(year, two_digits(m0, m1)?, two_digits(d0, d1)?)?.epoch_day() * DAY;
    if rest.is_empty() {
        return Some(midnight);
    }
    let (&[b'T', h0, h1, b':', m0, m1, b':', s0, s1], rest) = rest.split_first_chunk()? else { return None };
    let hour = two_digits(h0, h1).filter(|&hour| hour < 24)?;
    let (millis, rest) = fraction(rest)?;
    let time = hour * HOUR + below_sixty([m0, m1])? * MINUTE + below_sixty([s0, s1])? * SECOND + millis;
    Some(midnight + time - offset(rest)?)
}

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
}

#[inline]
fn fraction(text: &[u8]) -> Option<(i64, &[u8])> {
    let [b'.', text @ ..] = text else { return Some((0, text)) };
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let millis = digits.iter().zip([100, 10, 1]).map(|(digit, weight)| i64::from(digit - b'0') * weight).sum();
    (1..=9).contains(&digits.len()).then_some((millis, rest))
}

#[inline]
fn offset(text: &[u8]) -> Option<i64> {
    match *text {
        [] | [b'Z'] => Some(0),
        [sign @ (b'+' | b'-'), h0, h1, b':', m0, m1] => {
            let size = two_digits(h0, h1).filter(|&hours| hours < 18)? * HOUR + below_sixty([m0, m1])? * MINUTE;
            Some(if sign == b'-' { -size } else { size })
        }
        _ => None,
    }
}
