//! Time zones, and the moves between instants and wall-clock time. "Local" values count milliseconds on the wall
//! clock since its 1970-01-01T00:00.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use shoal_model::{Error, Result};

use crate::civil::{DAY, HOUR, MINUTE, SECOND};

const MAX_OFFSET: i64 = 18 * HOUR;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone(Rules);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Rules {
    Fixed(i64),
    Region(TimeZone),
}

/// The instants at which a wall clock shows some time.
enum Readings {
    Once(i64),
    Twice { first: i64, second: i64 },
    Skipped { by_old_offset: i64 },
}

impl Default for Zone {
    fn default() -> Self {
        Self::UTC
    }
}

impl Zone {
    pub const UTC: Self = Self(Rules::Fixed(0));

    /// Reads a region (`Europe/Paris`), an offset (`Z`, `+2`, `-0530`, `+01:00`) or a prefixed offset (`UTC+1`).
    pub fn parse(id: &str) -> Result<Self> {
        Self::find(id).ok_or_else(|| {
            Error::illegal_argument(if id.starts_with(['+', '-']) {
                format!("Invalid ID for ZoneOffset, invalid format: {id}")
            } else {
                format!("Unknown time-zone ID: {id}")
            })
        })
    }

    pub(crate) fn find(id: &str) -> Option<Self> {
        let unprefixed = ["UTC", "GMT", "UT"].iter().find_map(|prefix| id.strip_prefix(prefix)).unwrap_or(id);
        if id == "Z" || (unprefixed.is_empty() && !id.is_empty()) {
            Some(Self::UTC)
        } else if unprefixed.starts_with(['+', '-']) {
            offset_id(unprefixed).and_then(Self::at_offset)
        } else {
            // jiff ignores case, which OpenSearch does not.
            TimeZone::get(id).ok().filter(|zone| zone.iana_name() == Some(id)).map(|zone| Self(Rules::Region(zone)))
        }
    }

    pub fn at_offset(millis: i64) -> Option<Self> {
        (millis.abs() <= MAX_OFFSET).then_some(Self(Rules::Fixed(millis)))
    }

    /// The offset from UTC in milliseconds, if it has never changed.
    pub(crate) fn fixed_offset(&self) -> Option<i64> {
        match &self.0 {
            Rules::Fixed(offset) => Some(*offset),
            Rules::Region(zone) => zone.following(Timestamp::MIN).next().is_none().then(|| self.offset_at(0)),
        }
    }

    /// The offset from UTC in milliseconds.
    pub fn offset_at(&self, instant: i64) -> i64 {
        match &self.0 {
            Rules::Fixed(offset) => *offset,
            Rules::Region(zone) => millis_of(zone.to_offset(timestamp(instant))),
        }
    }

    pub(crate) fn region_name(&self) -> Option<&str> {
        match &self.0 {
            Rules::Fixed(_) => None,
            Rules::Region(zone) => zone.iana_name(),
        }
    }

    pub(crate) fn local(&self, instant: i64) -> i64 {
        instant.saturating_add(self.offset_at(instant))
    }

    /// A time that the clocks skipped moves later by the length of the gap. One that came twice is the first.
    pub fn instant(&self, local: i64) -> i64 {
        match self.readings(local) {
            Readings::Once(at) | Readings::Twice { first: at, .. } | Readings::Skipped { by_old_offset: at } => at,
        }
    }

    /// As `instant`, but a time that came twice keeps the offset that was in force at `origin` if it can.
    pub fn instant_like(&self, local: i64, origin: i64) -> i64 {
        match self.readings(local) {
            Readings::Twice { second, .. } if self.offset_at(second) == self.offset_at(origin) => second,
            _ => self.instant(local),
        }
    }

    /// When the clocks first reached or passed `local`.
    pub(crate) fn first_instant_from(&self, local: i64) -> i64 {
        match self.readings(local) {
            Readings::Once(at) | Readings::Twice { first: at, .. } => at,
            Readings::Skipped { by_old_offset } => self.last_change(by_old_offset).unwrap_or(by_old_offset),
        }
    }

    /// The latest change of the clocks at or before `instant`.
    pub(crate) fn last_change(&self, instant: i64) -> Option<i64> {
        let Rules::Region(zone) = &self.0 else { return None };
        // Changes fall on whole seconds.
        let just_after = timestamp(instant.saturating_add(SECOND));
        let mut changes = zone.preceding(just_after).map(|change| change.timestamp().as_millisecond());
        changes.find(|&at| at <= instant)
    }

    fn readings(&self, local: i64) -> Readings {
        let zone = match &self.0 {
            Rules::Fixed(offset) => return Readings::Once(local.saturating_sub(*offset)),
            Rules::Region(zone) => zone,
        };
        let at = |offset| local.saturating_sub(millis_of(offset));
        match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(local))).offset() {
            AmbiguousOffset::Unambiguous { offset } => Readings::Once(at(offset)),
            AmbiguousOffset::Fold { before, after } => Readings::Twice { first: at(before), second: at(after) },
            AmbiguousOffset::Gap { before, .. } => Readings::Skipped { by_old_offset: at(before) },
        }
    }
}

/// Beyond jiff's range, a zone keeps the offset that it has at the edge.
fn timestamp(millis: i64) -> Timestamp {
    let margin = 2 * DAY / SECOND;
    let second =
        millis.div_euclid(SECOND).clamp(Timestamp::MIN.as_second() + margin, Timestamp::MAX.as_second() - margin);
    Timestamp::from_second(second).unwrap_or_default()
}

fn millis_of(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND
}

/// `+h`, `+hh`, `+hhmm`, `+hh:mm`, `+hhmmss` or `+hh:mm:ss`.
fn offset_id(id: &str) -> Option<i64> {
    let (sign, digits) = id.as_bytes().split_first()?;
    let (hours, minutes, seconds) = match *digits {
        [h] => ([b'0', h], *b"00", *b"00"),
        [h, i] => ([h, i], *b"00", *b"00"),
        [h, i, m, n] | [h, i, b':', m, n] => ([h, i], [m, n], *b"00"),
        [h, i, m, n, s, t] | [h, i, b':', m, n, b':', s, t] => ([h, i], [m, n], [s, t]),
        _ => return None,
    };
    let size = below_sixty(hours)? * HOUR + below_sixty(minutes)? * MINUTE + below_sixty(seconds)? * SECOND;
    Some(if *sign == b'-' { -size } else { size })
}

#[inline]
pub(crate) fn below_sixty(digits: [u8; 2]) -> Option<i64> {
    let [tens @ b'0'..=b'5', ones @ b'0'..=b'9'] = digits else { return None };
    Some(i64::from((tens - b'0') * 10 + (ones - b'0')))
}
