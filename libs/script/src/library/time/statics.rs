//! The static methods and constants of the classes of time.

use shoal_model::chance;

use super::formatter::{Formatter, ISO_NAMES};
use super::moment::{DAY, Form, HOUR, MILLI, MINUTE, Moment, SECOND, Unit, ZoneId, invalid, midnight};
use super::{duration, member, members, zone_value};
use crate::Value;
use crate::fault::Flow;
use crate::value::Kind;

const UNITS: &[&str] = &[
    "NANOS",
    "MICROS",
    "MILLIS",
    "SECONDS",
    "MINUTES",
    "HOURS",
    "DAYS",
    "WEEKS",
    "MONTHS",
    "YEARS",
    "DECADES",
    "CENTURIES",
];
const FIELDS: &[&str] = &[
    "NANO_OF_SECOND",
    "NANO_OF_DAY",
    "MICRO_OF_SECOND",
    "MILLI_OF_SECOND",
    "MILLI_OF_DAY",
    "SECOND_OF_MINUTE",
    "SECOND_OF_DAY",
    "MINUTE_OF_HOUR",
    "MINUTE_OF_DAY",
    "HOUR_OF_DAY",
    "DAY_OF_WEEK",
    "DAY_OF_MONTH",
    "DAY_OF_YEAR",
    "EPOCH_DAY",
    "MONTH_OF_YEAR",
    "YEAR",
    "YEAR_OF_ERA",
    "INSTANT_SECONDS",
    "OFFSET_SECONDS",
];

pub(crate) fn constant(class: &'static str, name: &str) -> Option<Value> {
    let names = match (class, name) {
        ("ZoneOffset", "UTC") => return Some(zone_value(ZoneId::default())),
        ("Instant", "EPOCH") => return Some(Moment::utc(Form::Instant, 0).into()),
        ("LocalTime", "MIDNIGHT" | "MIN") => return Some(Moment::utc(Form::LocalTime, 0).into()),
        ("Duration", "ZERO") => return duration(0).ok(),
        ("DateTimeFormatter", _) => {
            return ISO_NAMES.iter().find(|known| **known == name).map(|name| Formatter::iso(name).into());
        }
        ("ChronoUnit", _) => UNITS,
        ("ChronoField", _) => FIELDS,
        ("IsoFields", _) => &["QUARTER_OF_YEAR", "WEEK_BASED_YEAR", "WEEK_OF_WEEK_BASED_YEAR"],
        ("TextStyle", _) => &["FULL", "FULL_STANDALONE", "SHORT", "SHORT_STANDALONE", "NARROW"],
        ("Locale", _) => &["ROOT", "ENGLISH", "US"],
        _ => members(class),
    };
    names.iter().find(|known| **known == name).map(|name| Value::object(Kind::Constant { class, name }, []))
}

fn now() -> i128 {
    i128::from(chance::wall_clock_millis()) * MILLI
}

pub(crate) fn call_static(class: &'static str, name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    let form = match class {
        "ZonedDateTime" => Form::Zoned,
        "OffsetDateTime" => Form::Offset,
        "Instant" => Form::Instant,
        "Date" => Form::Legacy,
        "LocalDateTime" => Form::LocalDateTime,
        "LocalDate" => Form::LocalDate,
        "LocalTime" => Form::LocalTime,
        _ => return other(class, name, arguments),
    };
    let utc = &ZoneId::default();
    let scaled = |count: &Value, unit: i128| count.long().map(|count| i128::from(count) * unit);
    let moment = match (name, arguments) {
        ("now" | "new", []) => Moment::new(form, now(), utc),
        ("now", [zone]) => Moment::new(form, now(), zone.zone()?),
        ("ofEpochMilli" | "new", [millis]) => Moment::new(form, scaled(millis, MILLI)?, utc),
        ("ofEpochSecond", [seconds]) => Moment::new(form, scaled(seconds, SECOND)?, utc),
        ("ofEpochSecond", [seconds, nanos, zone @ ..]) if zone.len() < 2 => {
            Moment::new(form, scaled(seconds, SECOND)? + scaled(nanos, 1)?, zone.first().map_or(Ok(utc), Value::zone)?)
        }
        ("ofEpochDay", [days]) => Moment::new(form, scaled(days, DAY)?, utc),
        ("ofInstant", [instant, zone]) => Moment::new(form, instant.moment()?.nanos, zone.zone()?),
        ("from", [other]) => Moment::new(form, other.moment()?.nanos, &other.moment()?.zone),
        ("parse", [text]) => Formatter::iso("ISO_DATE_TIME").parse(text.string()?, form),
        ("parse", [text, formatter]) => formatter.formatter()?.parse(text.string()?, form),
        ("of", [parts @ .., zone]) if matches!(form, Form::Zoned | Form::Offset) => {
            Moment::from_local(form, local(parts)?, zone.zone()?)
        }
        ("of", _) if form == Form::LocalTime => Moment::new(form, time_of_day(arguments)?, utc),
        ("of", _) => Moment::new(form, local(arguments)?, utc),
        _ => return Ok(None),
    };
    moment.map(|moment| Some(moment.into()))
}

/// From a local date or from a year, a month and a day, then a time of day.
fn local(parts: &[Value]) -> Flow<i128> {
    match parts {
        [Value::Date(date), time @ ..] => Ok(date.local() + time_of_day(time)?),
        [year, month, day, time @ ..] => {
            let month = super::ordinal(month).map_or_else(|| month.long(), |place| Ok(place as i64 + 1))?;
            Ok(midnight(year.long()?, month, day.long()?)? + time_of_day(time)?)
        }
        _ => Err(invalid("a date needs a year, a month and a day")),
    }
}

/// From a local time, or from as many as are given of hour, minute, second and nanosecond.
pub(super) fn time_of_day(parts: &[Value]) -> Flow<i128> {
    if let [Value::Date(time)] = parts {
        return Ok(time.local().rem_euclid(DAY));
    }
    let units = [(HOUR, DAY), (MINUTE, HOUR), (SECOND, MINUTE), (1, SECOND)];
    let nanos = |(part, (unit, span)): (&Value, (i128, i128))| {
        Some(i128::from(part.long()?) * unit)
            .filter(|nanos| (0..span).contains(nanos))
            .ok_or_else(|| invalid("Invalid time of day"))
    };
    parts.iter().zip(units).map(nanos).sum()
}

fn other(class: &'static str, name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    let offset = |seconds: i64| ZoneId::offset(seconds * 1000).map(zone_value);
    Ok(Some(match (class, name, arguments) {
        ("System", "currentTimeMillis", []) => Value::Long((now() / MILLI) as i64),
        ("System", "nanoTime", []) => Value::Long(now() as i64),
        ("ZoneId" | "ZoneOffset", "of", [id]) | ("TimeZone", "getTimeZone", [id]) => {
            zone_value(ZoneId::parse(id.string()?)?)
        }
        ("ZoneId", "systemDefault", []) => zone_value(ZoneId::parse("UTC")?),
        ("ZoneOffset", "ofHours", [hours]) => offset(3600 * i64::from(hours.int()?))?,
        ("ZoneOffset", "ofHoursMinutes", [hours, minutes]) => {
            offset(3600 * i64::from(hours.int()?) + 60 * i64::from(minutes.int()?))?
        }
        ("ZoneOffset", "ofTotalSeconds", [seconds]) => offset(seconds.int()?.into())?,
        ("DateTimeFormatter", "ofPattern", [pattern] | [pattern, _])
        | ("SimpleDateFormat", "new", [pattern] | [pattern, _]) => {
            Formatter::of_pattern(pattern.string()?, name == "new")?.into()
        }
        ("DayOfWeek" | "Month", "of", [number]) => member(class, number.long()?)?,
        ("DayOfWeek" | "Month", "valueOf", [name]) => crate::library::constant(class, name.string()?)?,
        ("Duration", "between", [start, end]) => duration(end.moment()?.nanos - start.moment()?.nanos)?,
        ("Duration", "of", [count, unit]) => duration(i128::from(count.long()?) * unit.unit()?.length()?)?,
        ("Duration", _, [count]) if let Some(unit) = name.strip_prefix("of").and_then(Unit::named) => {
            duration(i128::from(count.long()?) * unit.length()?)?
        }
        _ => return Ok(None),
    }))
}
