//! One representation for Java's instants, zoned dates and local dates, and the calendar on it.

use std::rc::Rc;

use shoal_dates::Zone;
use shoal_dates::civil::{self, Date};

use crate::Value;
use crate::fault::{Fault, Flow};

pub(super) const MILLI: i128 = 1_000_000;
pub(super) const SECOND: i128 = 1000 * MILLI;
pub(super) const MINUTE: i128 = 60 * SECOND;
pub(super) const HOUR: i128 = 60 * MINUTE;
pub(super) const DAY: i128 = 24 * HOUR;

/// Each field that is a part of the time of day: its unit, and the span after which it starts again.
const CLOCK_FIELDS: [(&str, i128, i128); 10] = [
    ("NANO_OF_SECOND", 1, SECOND),
    ("NANO_OF_DAY", 1, DAY),
    ("MICRO_OF_SECOND", 1000, SECOND),
    ("MILLI_OF_SECOND", MILLI, SECOND),
    ("MILLI_OF_DAY", MILLI, DAY),
    ("SECOND_OF_MINUTE", SECOND, MINUTE),
    ("SECOND_OF_DAY", SECOND, DAY),
    ("MINUTE_OF_HOUR", MINUTE, HOUR),
    ("MINUTE_OF_DAY", MINUTE, DAY),
    ("HOUR_OF_DAY", HOUR, DAY),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Zoned,
    Offset,
    Instant,
    /// `java.util.Date`
    Legacy,
    LocalDateTime,
    LocalDate,
    LocalTime,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct ZoneId {
    pub rules: Zone,
    /// None for a bare offset.
    pub name: Option<Rc<str>>,
}

/// A local form is held as if it were in UTC.
#[derive(Clone, PartialEq)]
pub struct Moment {
    pub(crate) form: Form,
    /// Since the epoch. Its milliseconds fit a `long`.
    pub(crate) nanos: i128,
    pub(crate) zone: ZoneId,
}

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Nanos(i128),
    Days(i128),
    Months(i128),
}

impl From<Moment> for Value {
    fn from(moment: Moment) -> Self {
        Self::Date(Rc::new(moment))
    }
}

pub(super) fn invalid(reason: impl Into<String>) -> Fault {
    Fault::new("DateTimeException", reason)
}

fn out_of_range() -> Fault {
    invalid("the date is out of range")
}

fn millis_of(nanos: i128) -> Flow<i64> {
    nanos.div_euclid(MILLI).try_into().map_err(|_| out_of_range())
}

pub(super) fn midnight(year: i64, month: i64, day: i64) -> Flow<i128> {
    let date = Date::new(year, month, day).ok_or_else(|| invalid(format!("Invalid date [{year}-{month}-{day}]")))?;
    Ok(i128::from(date.epoch_day()) * DAY)
}

impl Unit {
    /// By the name of a `ChronoUnit`, in any case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "nanos" => Self::Nanos(1),
            "micros" => Self::Nanos(1000),
            "millis" => Self::Nanos(MILLI),
            "seconds" => Self::Nanos(SECOND),
            "minutes" => Self::Nanos(MINUTE),
            "hours" => Self::Nanos(HOUR),
            "days" => Self::Days(1),
            "weeks" => Self::Days(7),
            "months" => Self::Months(1),
            "years" => Self::Months(12),
            "decades" => Self::Months(120),
            "centuries" => Self::Months(1200),
            _ => return None,
        })
    }

    pub fn length(self) -> Flow<i128> {
        match self {
            Self::Nanos(nanos) => Ok(nanos),
            Self::Days(1) => Ok(DAY),
            _ => Err(invalid("the unit must be a day or less")),
        }
    }
}

impl ZoneId {
    pub fn parse(id: &str) -> Flow<Self> {
        let rules = Zone::parse(id).map_err(|error| invalid(error.reason()))?;
        Ok(Self { rules, name: (id != "Z" && !id.starts_with(['+', '-'])).then(|| id.into()) })
    }

    pub fn offset(millis: i64) -> Flow<Self> {
        Ok(Self {
            rules: Zone::at_offset(millis).ok_or_else(|| invalid("an offset must be within 18 hours"))?,
            name: None,
        })
    }

    pub fn class(&self) -> &'static str {
        if self.name.is_some() { "ZoneId" } else { "ZoneOffset" }
    }

    pub fn id(&self) -> String {
        self.name.as_deref().map_or_else(|| offset_text(self.rules.offset_at(0)), str::to_owned)
    }
}

fn offset_text(millis: i64) -> String {
    let (sign, seconds) = (if millis < 0 { '-' } else { '+' }, millis.abs() / 1000);
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0) => "Z".to_owned(),
        (hours, minutes, 0) => format!("{sign}{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{sign}{hours:02}:{minutes:02}:{seconds:02}"),
    }
}

impl Moment {
    pub(crate) fn utc(form: Form, nanos: i128) -> Self {
        Self { form, nanos, zone: ZoneId::default() }
    }

    /// An instant, seen in a zone as a form.
    pub(super) fn new(form: Form, nanos: i128, zone: &ZoneId) -> Flow<Self> {
        let offset = zone.rules.offset_at(millis_of(nanos)?);
        let local = nanos + i128::from(offset) * MILLI;
        millis_of(local)?;
        Ok(match form {
            Form::Zoned => Self { form, nanos, zone: zone.clone() },
            Form::Offset => Self { form, nanos, zone: ZoneId::offset(offset)? },
            Form::Instant | Form::Legacy => Self::utc(form, nanos),
            Form::LocalDateTime => Self::utc(form, local),
            Form::LocalDate => Self::utc(form, local - local.rem_euclid(DAY)),
            Form::LocalTime => Self::utc(form, local.rem_euclid(DAY)),
        })
    }

    /// The instant at which a zone's clocks show `local`.
    pub(super) fn from_local(form: Form, local: i128, zone: &ZoneId) -> Flow<Self> {
        Self::new(form, i128::from(zone.rules.instant(millis_of(local)?)) * MILLI + local.rem_euclid(MILLI), zone)
    }

    pub(super) fn with_local(&self, local: i128) -> Flow<Self> {
        let millis = self.zone.rules.instant_like(millis_of(local)?, self.millis());
        Self::new(self.form, i128::from(millis) * MILLI + local.rem_euclid(MILLI), &self.zone)
    }

    pub(crate) fn class(&self) -> &'static str {
        match self.form {
            Form::Zoned => "ZonedDateTime",
            Form::Offset => "OffsetDateTime",
            Form::Instant => "Instant",
            Form::Legacy => "Date",
            Form::LocalDateTime => "LocalDateTime",
            Form::LocalDate => "LocalDate",
            Form::LocalTime => "LocalTime",
        }
    }

    pub(crate) fn millis(&self) -> i64 {
        self.nanos.div_euclid(MILLI) as i64
    }

    pub(super) fn offset(&self) -> i64 {
        self.zone.rules.offset_at(self.millis())
    }

    pub(super) fn local(&self) -> i128 {
        self.nanos + i128::from(self.offset()) * MILLI
    }

    fn date(&self) -> Date {
        Date::from_epoch_day(self.local().div_euclid(DAY) as i64)
    }

    /// By the name of a `ChronoField` or of one of `IsoFields`.
    pub(crate) fn field(&self, name: &str) -> Flow<i64> {
        if let Some((_, unit, span)) = CLOCK_FIELDS.iter().find(|(known, ..)| *known == name) {
            return Ok((self.local().rem_euclid(*span) / unit) as i64);
        }
        let (date, day) = (self.date(), self.local().div_euclid(DAY) as i64);
        Ok(match name {
            "YEAR" => date.year,
            "YEAR_OF_ERA" => date.year.max(1 - date.year),
            "QUARTER_OF_YEAR" => (date.month + 2) / 3,
            "MONTH_OF_YEAR" => date.month,
            "DAY_OF_MONTH" => date.day,
            "DAY_OF_WEEK" => civil::weekday(day),
            "DAY_OF_YEAR" => day - civil::new_years_day(date.year) + 1,
            "WEEK_BASED_YEAR" => civil::iso_week(day).0,
            "WEEK_OF_WEEK_BASED_YEAR" => civil::iso_week(day).1,
            "EPOCH_DAY" => day,
            "INSTANT_SECONDS" => self.nanos.div_euclid(SECOND) as i64,
            "OFFSET_SECONDS" => self.offset() / 1000,
            _ => return Err(invalid(format!("Unsupported field: {name}"))),
        })
    }

    pub(super) fn with_field(&self, name: &str, value: i64) -> Flow<Self> {
        let change = i128::from(value) - i128::from(self.field(name)?);
        let changed = match (name, CLOCK_FIELDS.iter().find(|(known, ..)| *known == name)) {
            (_, Some((_, unit, _))) => self.with_local(self.local() + change * unit),
            ("YEAR", _) => self.plus(change, Unit::Months(12)),
            ("MONTH_OF_YEAR", _) => self.plus(change, Unit::Months(1)),
            _ => self.plus(change, Unit::Days(1)),
        };
        let is_set =
            |changed: &Self| changed.field(name).is_ok_and(|now| now == value) || changed.offset() != self.offset();
        changed.ok().filter(is_set).ok_or_else(|| invalid(format!("Invalid value for {name}: {value}")))
    }

    /// Days and months move the wall clock, and shorter units the instant. `count` fits a `long`.
    pub(super) fn plus(&self, count: i128, unit: Unit) -> Flow<Self> {
        match unit {
            Unit::Nanos(length) => Self::new(self.form, self.nanos + count * length, &self.zone),
            Unit::Days(days) => self.with_local(self.local() + count * days * DAY),
            Unit::Months(months) => {
                let date = (count * months).try_into().ok().and_then(|months| self.date().plus_months(months));
                self.with_local(
                    i128::from(date.ok_or_else(out_of_range)?.epoch_day()) * DAY + self.local().rem_euclid(DAY),
                )
            }
        }
    }

    /// How many whole units there are up to `end`.
    pub(super) fn until(&self, end: &Self, unit: Unit) -> Flow<i64> {
        let is_local = matches!(self.form, Form::LocalDateTime | Form::LocalDate | Form::LocalTime);
        let end = Self::new(self.form, end.nanos, if is_local { &end.zone } else { &self.zone })?;
        let count = match unit {
            Unit::Nanos(length) => (end.nanos - self.nanos) / length,
            Unit::Days(days) => (end.local() - self.local()) / (days * DAY),
            Unit::Months(months) => {
                let packed = |moment: &Self| {
                    let date = moment.date();
                    i128::from((date.year * 12 + date.month) * 32 + date.day) * DAY + moment.local().rem_euclid(DAY)
                };
                (packed(&end) - packed(self)) / (32 * DAY * months)
            }
        };
        count.try_into().map_err(|_| Fault::new("ArithmeticException", "long overflow"))
    }

    pub(super) fn length_of_month(&self) -> i64 {
        let date = self.date();
        civil::days_in_month(date.year, date.month)
    }

    /// The date and the time of day in ISO 8601, with the decimals of the second that `decimals` keeps of nine.
    pub(super) fn iso(&self, decimals: impl Fn(&str) -> Option<usize>) -> (String, String) {
        let (Date { year, month, day }, time) = (self.date(), self.local().rem_euclid(DAY));
        let sign = if year < 0 {
            "-"
        } else if year > 9999 {
            "+"
        } else {
            ""
        };
        let digits = format!("{:02}.{:09}", time % MINUTE / SECOND, time % SECOND);
        let seconds =
            decimals(&digits).map_or(String::new(), |kept| format!(":{}", digits[..3 + kept].trim_end_matches('.')));
        (
            format!("{sign}{:04}-{month:02}-{day:02}", year.abs()),
            format!("{:02}:{:02}{seconds}", time / HOUR, time % HOUR / MINUTE),
        )
    }

    pub(super) fn offset_text(&self) -> String {
        offset_text(self.offset())
    }

    pub(super) fn zone_suffix(&self) -> String {
        self.zone.name.as_ref().map_or(String::new(), |name| format!("[{name}]"))
    }

    pub(crate) fn text(&self) -> String {
        let has_seconds = matches!(self.form, Form::Instant | Form::Legacy);
        let (date, time) =
            self.iso(|digits| (has_seconds || digits != "00.000000000").then(|| needed(digits).next_multiple_of(3)));
        match self.form {
            Form::LocalDate => date,
            Form::LocalTime => time,
            Form::LocalDateTime => format!("{date}T{time}"),
            _ => format!("{date}T{time}{}{}", self.offset_text(), self.zone_suffix()),
        }
    }

    /// As OpenSearch writes it in a response.
    pub(crate) fn json_text(&self) -> String {
        let (date, time) = self.iso(|digits| Some(needed(digits).max(3)));
        match self.form {
            Form::LocalDate => date,
            Form::LocalTime => time,
            _ => format!("{date}T{time}{}", self.offset_text()),
        }
    }
}

/// How many decimals of `ss.nnnnnnnnn` are not trailing zeros.
pub(super) fn needed(digits: &str) -> usize {
    digits[3..].trim_end_matches('0').len()
}
