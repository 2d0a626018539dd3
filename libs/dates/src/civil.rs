//! The proleptic Gregorian calendar over every instant that a date field can hold. jiff's own ends at year 9999.

pub(crate) const SECOND: i64 = 1000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;
pub(crate) const NANOS_PER_MILLI: i64 = 1_000_000;
pub(crate) const MAX_YEAR: i64 = 999_999_999;

const DAYS_PER_400_YEARS: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. Years that start in March have their leap day last.
const DAYS_BEFORE_EPOCH: i64 = 719_468;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Date {
    #[inline]
    pub fn new(year: i64, month: i64, day: i64) -> Option<Self> {
        let exists = (-MAX_YEAR..=MAX_YEAR).contains(&year)
            && (1..=12).contains(&month)
            && (1..=days_in_month(year, month)).contains(&day);
        exists.then_some(Self { year, month, day })
    }

    pub fn from_epoch_day(epoch_day: i64) -> Self {
        let days = epoch_day + DAYS_BEFORE_EPOCH;
        let (cycle, in_cycle) = (days.div_euclid(DAYS_PER_400_YEARS), days.rem_euclid(DAYS_PER_400_YEARS));
        let century = (4 * in_cycle + 3) / DAYS_PER_400_YEARS;
        let in_century = in_cycle - century * 36_524;
        let years = (4 * in_century + 3) / 1461;
        let since_march = in_century - 1461 * years / 4;
        let months = (5 * since_march + 2) / 153;
        Self {
            year: cycle * 400 + century * 100 + years + i64::from(months >= 10),
            month: (months + 2) % 12 + 1,
            day: since_march - (153 * months + 2) / 5 + 1,
        }
    }

    #[inline]
    pub fn epoch_day(self) -> i64 {
        let (year, months) = if self.month > 2 { (self.year, self.month - 3) } else { (self.year - 1, self.month + 9) };
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        year * 365 + leap_days + (153 * months + 2) / 5 + self.day - 1 - DAYS_BEFORE_EPOCH
    }

    /// The same day of another month, or that month's last if it is shorter.
    pub fn plus_months(self, months: i64) -> Option<Self> {
        let total = (self.year * 12 + self.month - 1).checked_add(months)?;
        let (year, month) = (total.div_euclid(12), total.rem_euclid(12) + 1);
        Self::new(year, month, self.day.min(days_in_month(year, month)))
    }
}

#[inline]
pub fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

pub fn new_years_day(year: i64) -> i64 {
    Date { year, month: 1, day: 1 }.epoch_day()
}

/// Monday is 1 and Sunday is 7.
pub fn weekday(epoch_day: i64) -> i64 {
    (epoch_day + 3).rem_euclid(7) + 1
}

pub(crate) fn monday_of(epoch_day: i64) -> i64 {
    epoch_day + 1 - weekday(epoch_day)
}

/// The ISO week-based year and the week in it. A week belongs to the year of its Thursday.
pub fn iso_week(epoch_day: i64) -> (i64, i64) {
    let thursday = monday_of(epoch_day) + 3;
    let year = Date::from_epoch_day(thursday).year;
    (year, (thursday - new_years_day(year)) / 7 + 1)
}

pub(crate) fn iso_week_day(year: i64, week: i64, weekday: i64) -> i64 {
    monday_of(new_years_day(year) + 3) + (week - 1) * 7 + weekday - 1
}

/// An instant to the nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instant {
    pub millis: i64,
    pub nano_of_milli: u32,
}

impl Instant {
    pub fn nanos(self) -> i128 {
        i128::from(self.millis) * i128::from(NANOS_PER_MILLI) + i128::from(self.nano_of_milli)
    }
}

/// What the parts of the time of day that a text leaves out are taken to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fill {
    Earliest,
    Latest,
}
