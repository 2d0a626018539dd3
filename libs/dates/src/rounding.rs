//! The bucket that an instant falls in, for date histograms.

use crate::Zone;
use crate::civil::{self, DAY, Date, HOUR, MINUTE, SECOND};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalendarUnit {
    Second,
    Minute,
    Hour,
    Day,
    /// Starts on Monday.
    Week,
    Month,
    Quarter,
    Year,
}

impl CalendarUnit {
    /// Reads a `calendar_interval`, such as `month` or `1M`.
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "second" | "1s" => Self::Second,
            "minute" | "1m" => Self::Minute,
            "hour" | "1h" => Self::Hour,
            "day" | "1d" => Self::Day,
            "week" | "1w" => Self::Week,
            "month" | "1M" => Self::Month,
            "quarter" | "1q" => Self::Quarter,
            "year" | "1y" => Self::Year,
            _ => return None,
        })
    }

    pub(crate) fn months(self) -> Option<i64> {
        match self {
            Self::Month => Some(1),
            Self::Quarter => Some(3),
            Self::Year => Some(12),
            _ => None,
        }
    }

    /// In milliseconds on the wall clock.
    pub(crate) fn longest(self) -> i64 {
        match self {
            Self::Second => SECOND,
            Self::Minute => MINUTE,
            Self::Hour => HOUR,
            Self::Day => DAY,
            Self::Week => 7 * DAY,
            Self::Month => 31 * DAY,
            Self::Quarter => 92 * DAY,
            Self::Year => 366 * DAY,
        }
    }

    pub(crate) fn starts_at_midnight(self) -> bool {
        self.longest() >= DAY
    }

    pub(crate) fn floor(self, local: i64) -> i64 {
        match self.months() {
            Some(months) => {
                let date = Date::from_epoch_day(local.div_euclid(DAY));
                Date { month: date.month - (date.month - 1) % months, day: 1, ..date }.epoch_day().saturating_mul(DAY)
            }
            None if self == Self::Week => civil::monday_of(local.div_euclid(DAY)).saturating_mul(DAY),
            None => floor(local, self.longest()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rounding {
    step: Step,
    zone: Zone,
    offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Calendar(CalendarUnit),
    Fixed(i64),
}

impl Rounding {
    /// Every bucket starts `offset` milliseconds after its unit does.
    pub fn calendar(unit: CalendarUnit, zone: Zone, offset: i64) -> Self {
        Self::new(Step::Calendar(unit), zone, offset)
    }

    /// Buckets start at multiples of `millis` (at least 1) on the zone's wall clock, plus `offset`.
    pub fn fixed(millis: i64, zone: Zone, offset: i64) -> Self {
        Self::new(Step::Fixed(millis.max(1)), zone, offset)
    }

    fn new(step: Step, zone: Zone, offset: i64) -> Self {
        Self { step, zone: zone.fixed_offset().and_then(Zone::at_offset).unwrap_or(zone), offset }
    }

    /// The start of the bucket that holds `millis`.
    pub fn round(&self, millis: i64) -> i64 {
        let instant = millis.saturating_sub(self.offset);
        let start = match self.step {
            Step::Calendar(unit) if unit.starts_at_midnight() => {
                self.zone.first_instant_from(unit.floor(self.zone.local(instant)))
            }
            _ => self.round_on_clock(instant),
        };
        start.saturating_add(self.offset)
    }

    /// The start of the bucket after the one that starts at `key`, or `i64::MAX` if there is none.
    pub fn next(&self, key: i64) -> i64 {
        let length = self.length();
        // A change of the clocks can stretch a bucket, or put a short one before the one that a whole step lands in.
        let mut probe = key.saturating_add(length);
        let mut next = self.round(probe);
        while next <= key {
            if probe == i64::MAX {
                return i64::MAX;
            }
            probe = probe.saturating_add((length / 2).max(1));
            next = self.round(probe);
        }
        loop {
            let earlier = self.round(next - 1);
            if earlier <= key || earlier >= next {
                return next;
            }
            next = earlier;
        }
    }

    /// `(interval, shift)` where `round(t)` is `(t - shift).div_euclid(interval) * interval + shift` for every `t`.
    /// The shift is in `0..interval`.
    pub fn as_fixed(&self) -> Option<(i64, i64)> {
        let origin = match self.step {
            Step::Calendar(unit) if unit.months().is_some() => return None,
            Step::Calendar(unit) => unit.floor(0),
            Step::Fixed(_) => 0,
        };
        let shift = (origin - self.zone.fixed_offset()?).checked_add(self.offset)?;
        Some((self.length(), shift.rem_euclid(self.length())))
    }

    fn length(&self) -> i64 {
        match self.step {
            Step::Calendar(unit) => unit.longest(),
            Step::Fixed(millis) => millis,
        }
    }

    /// The last time that the wall clock showed a multiple of the length. A fixed interval whose start the clocks
    /// skipped starts when they changed.
    fn round_on_clock(&self, mut instant: i64) -> i64 {
        loop {
            let offset = self.zone.offset_at(instant);
            let local = floor(instant.saturating_add(offset), self.length());
            let start = local.saturating_sub(offset);
            if self.zone.offset_at(start) == offset {
                return start;
            }
            let Some(change) = self.zone.last_change(instant) else { return start };
            let was_skipped = (change + self.zone.offset_at(change - 1)..change + offset).contains(&local);
            if was_skipped && matches!(self.step, Step::Fixed(_)) {
                return change;
            }
            instant = change - 1;
        }
    }
}

fn floor(value: i64, step: i64) -> i64 {
    value.saturating_sub(value.rem_euclid(step))
}
