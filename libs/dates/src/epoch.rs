//! Instants written as a count of some unit since the epoch, with an optional fraction.

use std::fmt::Write;

use crate::civil::{Fill, Instant, NANOS_PER_MILLI};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Epoch {
    /// How many decimal places of the unit make a nanosecond.
    places: u32,
}

impl Epoch {
    pub const SECOND: Self = Self { places: 9 };
    pub const MILLIS: Self = Self { places: 6 };
    pub const MICROS: Self = Self { places: 3 };

    pub fn parse(self, text: &str, fill: Fill) -> Option<Instant> {
        if self == Self::MILLIS
            && fill == Fill::Earliest
            && !text.starts_with('+')
            && let Ok(millis) = text.parse()
        {
            return Some(Instant { millis, nano_of_milli: 0 });
        }
        let (negative, unsigned) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let spare_places = self.places.checked_sub(u32::try_from(fraction.len()).ok()?)?;
        let fraction_nanos = if fraction.is_empty() { 0 } else { digits(fraction)? * 10i128.pow(spare_places) };
        let size = digits(whole)? * self.nanos() + fraction_nanos;
        let filling = if fill == Fill::Latest && fraction.is_empty() { self.nanos() - 1 } else { 0 };
        let nanos = if negative { -size } else { size } + filling;
        let per_milli = i128::from(NANOS_PER_MILLI);
        Some(Instant {
            millis: nanos.div_euclid(per_milli).try_into().ok()?,
            nano_of_milli: nanos.rem_euclid(per_milli).try_into().ok()?,
        })
    }

    pub fn print(self, at: Instant, out: &mut String) {
        let nanos = at.nanos().abs();
        let sign = if at.millis < 0 { "-" } else { "" };
        let _ = write!(out, "{sign}{}", nanos / self.nanos());
        let fraction = nanos % self.nanos();
        if fraction != 0 {
            let _ = write!(out, ".{fraction:0width$}", width = self.places as usize);
            out.truncate(out.trim_end_matches('0').len());
        }
    }

    fn nanos(self) -> i128 {
        10i128.pow(self.places)
    }
}

fn digits(text: &str) -> Option<i128> {
    text.parse::<u64>().ok().filter(|_| !text.starts_with('+')).map(i128::from)
}
