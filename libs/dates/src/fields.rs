//! The fields that a pattern reads and prints, and how those that were read make an instant.

use std::ops::RangeInclusive;

use crate::Zone;
use crate::civil::{self, DAY, Date, Fill, HOUR, Instant, MAX_YEAR, MINUTE, NANOS_PER_MILLI, SECOND};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Era,
    Year,
    YearOfEra,
    WeekYear,
    Quarter,
    Month,
    Week,
    DayOfYear,
    Day,
    Weekday,
    HalfDay,
    Hour,
    HourFromOne,
    HalfDayHour,
    HalfDayHourFromOne,
    Minute,
    Second,
    MilliOfDay,
    Nano,
}

const FIELD_COUNT: usize = Field::Nano as usize + 1;
const DATE_FIELDS: [Field; 10] = [
    Field::Era,
    Field::Year,
    Field::YearOfEra,
    Field::WeekYear,
    Field::Quarter,
    Field::Month,
    Field::Week,
    Field::DayOfYear,
    Field::Day,
    Field::Weekday,
];

impl Field {
    pub fn range(self) -> RangeInclusive<i64> {
        match self {
            Self::Era | Self::HalfDay => 0..=1,
            Self::Year | Self::WeekYear => -MAX_YEAR..=MAX_YEAR,
            Self::YearOfEra => 1..=MAX_YEAR,
            Self::Quarter => 1..=4,
            Self::Month | Self::HalfDayHourFromOne => 1..=12,
            Self::Week => 1..=53,
            Self::DayOfYear => 1..=366,
            Self::Day => 1..=31,
            Self::Weekday => 1..=7,
            Self::Hour => 0..=23,
            Self::HourFromOne => 1..=24,
            Self::HalfDayHour => 0..=11,
            Self::Minute | Self::Second => 0..=59,
            Self::MilliOfDay => 0..=DAY - 1,
            Self::Nano => 0..=999_999_999,
        }
    }

    pub fn value_at(self, epoch_day: i64, milli_of_day: i64) -> i64 {
        let date = || Date::from_epoch_day(epoch_day);
        let hour = milli_of_day / HOUR;
        match self {
            Self::Era => i64::from(date().year > 0),
            Self::Year => date().year,
            Self::YearOfEra => date().year.max(1 - date().year),
            Self::WeekYear => civil::iso_week(epoch_day).0,
            Self::Quarter => (date().month + 2) / 3,
            Self::Month => date().month,
            Self::Week => civil::iso_week(epoch_day).1,
            Self::DayOfYear => epoch_day - civil::new_years_day(date().year) + 1,
            Self::Day => date().day,
            Self::Weekday => civil::weekday(epoch_day),
            Self::HalfDay => hour / 12,
            Self::Hour => hour,
            Self::HourFromOne => (hour + 23) % 24 + 1,
            Self::HalfDayHour => hour % 12,
            Self::HalfDayHourFromOne => (hour + 11) % 12 + 1,
            Self::Minute => milli_of_day / MINUTE % 60,
            Self::Second => milli_of_day / SECOND % 60,
            Self::MilliOfDay => milli_of_day,
            Self::Nano => milli_of_day % SECOND * NANOS_PER_MILLI,
        }
    }
}

/// What has been read from a text so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    values: [Option<i32>; FIELD_COUNT],
    pub zone: Option<Zone>,
}

impl Fields {
    /// Fails if the value is out of range or contradicts an earlier one.
    pub fn set(&mut self, field: Field, value: i64) -> Option<()> {
        let value = i32::try_from(value).ok().filter(|_| field.range().contains(&value))?;
        (*self.values[field as usize].get_or_insert(value) == value).then_some(())
    }

    fn get(&self, field: Field) -> Option<i64> {
        self.values[field as usize].map(i64::from)
    }

    pub fn resolve(&self, fill: Fill, default_zone: &Zone) -> Option<Instant> {
        let (milli_of_day, nano_of_milli) = self.time(fill);
        let local = self.epoch_day()?.checked_mul(DAY)?.checked_add(milli_of_day)?;
        Some(Instant { millis: self.zone.as_ref().unwrap_or(default_zone).instant(local), nano_of_milli })
    }

    /// Missing parts of a date are always the earliest, whatever fills the time.
    fn epoch_day(&self) -> Option<i64> {
        let year_of_era = self.get(Field::YearOfEra);
        let year =
            self.get(Field::Year).or(year_of_era.map(|y| if self.get(Field::Era) == Some(0) { 1 - y } else { y }));
        let or_first = |field| self.get(field).unwrap_or(1);
        let (epoch_day, is_exact) = match (year, self.get(Field::WeekYear), self.get(Field::DayOfYear)) {
            (None, Some(week_year), _) => {
                let day = civil::iso_week_day(week_year, or_first(Field::Week), or_first(Field::Weekday));
                (day, self.get(Field::Week).is_some() && self.get(Field::Weekday).is_some())
            }
            (_, _, Some(day_of_year)) => (civil::new_years_day(year.unwrap_or(1970)) + day_of_year - 1, year.is_some()),
            _ => {
                let date = Date::new(year.unwrap_or(1970), or_first(Field::Month), or_first(Field::Day))?;
                (date.epoch_day(), self.get(Field::Year).is_some() && self.get(Field::Day).is_some())
            }
        };
        let agrees = |field: &Field| self.get(*field).is_none_or(|value| value == field.value_at(epoch_day, 0));
        (!is_exact || DATE_FIELDS.iter().all(agrees)).then_some(epoch_day)
    }

    fn time(&self, fill: Fill) -> (i64, u32) {
        let filler = |field: Field| if fill == Fill::Latest { *field.range().end() } else { 0 };
        let or_fill = |field| self.get(field).unwrap_or_else(|| filler(field));
        if let Some(milli_of_day) = self.get(Field::MilliOfDay) {
            return (milli_of_day, 0);
        }
        let in_half_day = self.get(Field::HalfDayHour).or(self.get(Field::HalfDayHourFromOne)).map(|hour| hour % 12);
        let hour = (self.get(Field::Hour))
            .or(self.get(Field::HourFromOne).map(|hour| hour % 24))
            .or(in_half_day.zip(self.get(Field::HalfDay)).map(|(hour, half)| hour + 12 * half));
        // Without an hour there is no time of day: `hh:mm` with no AM or PM is midnight, as in OpenSearch.
        if hour.is_none() && fill == Fill::Earliest {
            return (0, 0);
        }
        let nano = or_fill(Field::Nano);
        let millis = hour.unwrap_or(23) * HOUR + or_fill(Field::Minute) * MINUTE + or_fill(Field::Second) * SECOND;
        (millis + nano / NANOS_PER_MILLI, (nano % NANOS_PER_MILLI) as u32)
    }
}
