//! The methods of `java.time`, and of `Date`.

mod formatter;
mod moment;
mod statics;

pub(crate) use formatter::Formatter;
pub(crate) use moment::{Form, Moment, ZoneId};
use moment::{HOUR, MILLI, MINUTE, SECOND, Unit, invalid};
pub(super) use statics::{call_static, constant};

use super::common;
use crate::Value;
use crate::fault::{Fault, Flow};
use crate::value::Kind;

const WEEKDAYS: &[&str] = &["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"];
const MONTHS: &[&str] = &[
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];

fn members(class: &str) -> &'static [&'static str] {
    match class {
        "DayOfWeek" => WEEKDAYS,
        "Month" => MONTHS,
        _ => &[],
    }
}

/// A weekday or a month by its number, from 1.
fn member(class: &'static str, number: i64) -> Flow<Value> {
    let name = usize::try_from(number).ok().and_then(|number| members(class).get(number.checked_sub(1)?));
    let name = name.ok_or_else(|| invalid(format!("Invalid value for {class}: {number}")))?;
    Ok(Value::object(Kind::Constant { class, name }, []))
}

/// The place of a weekday or a month, from 0.
pub(crate) fn ordinal(value: &Value) -> Option<usize> {
    let Some(Kind::Constant { class, name }) = value.kind() else { return None };
    members(class).iter().position(|member| member == name)
}

/// The field that `getX` and `withX` are about.
fn field_of(property: &str) -> Option<&'static str> {
    Some(match property {
        "Year" => "YEAR",
        "Month" | "MonthValue" | "MonthOfYear" => "MONTH_OF_YEAR",
        "DayOfMonth" => "DAY_OF_MONTH",
        "DayOfYear" => "DAY_OF_YEAR",
        "Hour" | "HourOfDay" => "HOUR_OF_DAY",
        "Minute" | "MinuteOfHour" => "MINUTE_OF_HOUR",
        "Second" | "SecondOfMinute" => "SECOND_OF_MINUTE",
        "Nano" => "NANO_OF_SECOND",
        _ => return None,
    })
}

impl Value {
    fn moment(&self) -> Flow<&Moment> {
        if let Self::Date(moment) = self { Ok(moment) } else { Err(self.mismatch("a date")) }
    }

    fn zone(&self) -> Flow<&ZoneId> {
        if let Some(Kind::Zone(zone)) = self.kind() { Ok(zone) } else { Err(self.mismatch("a ZoneId")) }
    }

    fn duration(&self) -> Flow<i128> {
        if let Some(Kind::Duration(nanos)) = self.kind() { Ok(*nanos) } else { Err(self.mismatch("a Duration")) }
    }

    fn formatter(&self) -> Flow<Formatter> {
        if let Some(Kind::Formatter(formatter)) = self.kind() {
            Ok(formatter.borrow().clone())
        } else {
            Err(self.mismatch("a DateTimeFormatter"))
        }
    }

    fn constant_name(&self) -> Flow<&'static str> {
        if let Some(Kind::Constant { name, .. }) = self.kind() {
            Ok(name)
        } else {
            Err(self.mismatch("a field or a unit"))
        }
    }

    fn unit(&self) -> Flow<Unit> {
        Unit::named(self.constant_name()?).ok_or_else(|| self.mismatch("a ChronoUnit"))
    }
}

fn zone_value(zone: ZoneId) -> Value {
    Value::object(Kind::Zone(zone), [])
}

fn duration(nanos: i128) -> Flow<Value> {
    i64::try_from(nanos / SECOND).map_err(|_| Fault::new("ArithmeticException", "long overflow"))?;
    Ok(Value::object(Kind::Duration(nanos), []))
}

/// How much a call of `plus`, `minus`, `plusDays` or the like adds.
fn amount(name: &str, arguments: &[Value]) -> Flow<Option<(i128, Unit)>> {
    let Some((sign, unit)) =
        name.strip_prefix("plus").map(|unit| (1, unit)).or_else(|| Some((-1, name.strip_prefix("minus")?)))
    else {
        return Ok(None);
    };
    Ok(match (unit, arguments) {
        ("", [length]) => Some((sign, Unit::Nanos(length.duration()?))),
        ("", [count, unit]) => Some((sign * i128::from(count.long()?), unit.unit()?)),
        (_, [count]) => Some(sign * i128::from(count.long()?)).zip(Unit::named(unit)),
        _ => None,
    })
}

pub(super) fn call(this: &Value, moment: &Moment, name: &str, arguments: &[Value]) -> Flow<Value> {
    let seen_as = |form, zone| Moment::new(form, moment.nanos, zone).map(Value::from);
    let int = |field| moment.field(field).map(|value| Value::Int(value as i32));
    let order = |other: &Value| other.moment().map(|other| moment.nanos.cmp(&other.nanos));
    let is_instant = moment.form == Form::Instant;
    Ok(match (name, arguments) {
        ("toEpochMilli" | "getMillis" | "getTime", []) => moment.millis().into(),
        ("toInstant", []) => seen_as(Form::Instant, &moment.zone)?,
        ("toEpochSecond" | "getEpochSecond", []) => moment.field("INSTANT_SECONDS")?.into(),
        ("toEpochSecond", [zone]) => {
            Moment::from_local(Form::Instant, moment.local(), zone.zone()?)?.field("INSTANT_SECONDS")?.into()
        }
        ("toEpochDay", []) => moment.field("EPOCH_DAY")?.into(),
        ("getDayOfWeek" | "getDayOfWeekEnum", []) => member("DayOfWeek", moment.field("DAY_OF_WEEK")?)?,
        ("getMonth", []) => member("Month", moment.field("MONTH_OF_YEAR")?)?,
        (_, []) if let Some(field) = name.strip_prefix("get").and_then(field_of) => int(field)?,
        (_, [value]) if let Some(field) = name.strip_prefix("with").and_then(field_of) => {
            moment.with_field(field, value.long()?)?.into()
        }
        ("get", [field]) => int(field.constant_name()?)?,
        ("getLong", [field]) => moment.field(field.constant_name()?)?.into(),
        ("with", [field, value]) => moment.with_field(field.constant_name()?, value.long()?)?.into(),
        ("with", [day]) if day.class() == "DayOfWeek" => {
            moment.with_field("DAY_OF_WEEK", ordinal(day).unwrap_or(0) as i64 + 1)?.into()
        }
        ("isBefore" | "before", [other]) => order(other)?.is_lt().into(),
        ("isAfter" | "after", [other]) => order(other)?.is_gt().into(),
        ("isEqual", [other]) => order(other)?.is_eq().into(),
        ("until", [end, unit]) => moment.until(end.moment()?, unit.unit()?)?.into(),
        ("truncatedTo", [unit]) => {
            moment.with_local(moment.local() - moment.local().rem_euclid(unit.unit()?.length()?))?.into()
        }
        ("format", [formatter]) => formatter.formatter()?.print(moment)?,
        ("getZone", []) => zone_value(moment.zone.clone()),
        ("getOffset", []) => zone_value(ZoneId::offset(moment.offset())?),
        ("toLocalDate", []) => seen_as(Form::LocalDate, &moment.zone)?,
        ("toLocalTime", []) => seen_as(Form::LocalTime, &moment.zone)?,
        ("toLocalDateTime", []) => seen_as(Form::LocalDateTime, &moment.zone)?,
        ("toOffsetDateTime", []) => seen_as(Form::Offset, &moment.zone)?,
        ("toZonedDateTime", []) => seen_as(Form::Zoned, &moment.zone)?,
        ("withZoneSameInstant" | "atZoneSameInstant", [zone]) => seen_as(Form::Zoned, zone.zone()?)?,
        ("withOffsetSameInstant", [zone]) => seen_as(Form::Offset, zone.zone()?)?,
        ("atZone", [zone]) if is_instant => seen_as(Form::Zoned, zone.zone()?)?,
        ("atOffset", [zone]) if is_instant => seen_as(Form::Offset, zone.zone()?)?,
        ("atZone" | "withZoneSameLocal" | "atStartOfDay", [zone]) => {
            Moment::from_local(Form::Zoned, moment.local(), zone.zone()?)?.into()
        }
        ("atOffset", [zone]) => Moment::from_local(Form::Offset, moment.local(), zone.zone()?)?.into(),
        ("toInstant", [zone]) => Moment::from_local(Form::Instant, moment.local(), zone.zone()?)?.into(),
        ("atStartOfDay", []) => seen_as(Form::LocalDateTime, &moment.zone)?,
        ("atTime", _) => {
            Moment::new(Form::LocalDateTime, moment.nanos + statics::time_of_day(arguments)?, &moment.zone)?.into()
        }
        ("lengthOfMonth", []) => Value::Int(moment.length_of_month() as i32),
        ("isLeapYear", []) => (moment.with_field("MONTH_OF_YEAR", 2)?.length_of_month() == 29).into(),
        _ if let Some((count, unit)) = amount(name, arguments)? => moment.plus(count, unit)?.into(),
        _ => return common(this, name, arguments),
    })
}

/// The methods of zones, formatters, durations and named constants.
pub(super) fn call_object(this: &Value, kind: &Kind, name: &str, arguments: &[Value]) -> Flow<Value> {
    Ok(match (kind, name, arguments) {
        (Kind::Zone(zone), "getId" | "getID", []) => zone.id().into(),
        (Kind::Zone(_), "toZoneId", []) => this.clone(),
        (Kind::Zone(zone), "getTotalSeconds", []) if zone.name.is_none() => {
            Value::Int((zone.rules.offset_at(0) / 1000) as i32)
        }
        (Kind::Formatter(_), "format", [millis @ Value::Long(_)]) => {
            this.formatter()?.print(&Moment::utc(Form::Instant, i128::from(millis.long()?) * MILLI))?
        }
        (Kind::Formatter(_), "format", [moment]) => this.formatter()?.print(moment.moment()?)?,
        (Kind::Formatter(formatter), "parse", [text]) => {
            let form = if formatter.borrow().is_legacy { Form::Legacy } else { Form::Zoned };
            formatter.borrow().parse(text.string()?, form)?.into()
        }
        (Kind::Formatter(_), "withLocale", [locale]) if locale.class() == "Locale" => this.clone(),
        (Kind::Formatter(_), "withZone", [zone]) => {
            let mut formatter = this.formatter()?;
            formatter.zone = Some(zone.zone()?.clone());
            formatter.into()
        }
        (Kind::Formatter(formatter), "setTimeZone", [zone]) if formatter.borrow().is_legacy => {
            formatter.borrow_mut().zone = Some(zone.zone()?.clone());
            Value::Null
        }
        (Kind::Duration(nanos), ..) => return call_duration(this, *nanos, name, arguments),
        (Kind::Constant { class: "ChronoUnit", .. }, "between", [start, end]) => {
            start.moment()?.until(end.moment()?, this.unit()?)?.into()
        }
        (Kind::Constant { name, .. }, "name", []) => (*name).into(),
        (Kind::Constant { class, name: constant }, ..) if let Some(place) = ordinal(this) => match (name, arguments) {
            ("getValue", []) => Value::count(place + 1),
            ("ordinal", []) => Value::count(place),
            ("plus" | "minus", [count]) => {
                let (length, sign) = (members(class).len() as i64, if name == "plus" { 1 } else { -1 });
                member(class, (place as i64 + sign * (count.long()? % length)).rem_euclid(length) + 1)?
            }
            ("getDisplayName", [style, locale]) => {
                // The root locale has only the short names.
                let is_full = style.constant_name()?.starts_with("FULL") && locale.constant_name()? != "ROOT";
                let length = if style.constant_name()? == "NARROW" {
                    1
                } else if is_full {
                    constant.len()
                } else {
                    3
                };
                format!("{}{}", &constant[..1], constant[1..length].to_lowercase()).into()
            }
            _ => return common(this, name, arguments),
        },
        _ => return common(this, name, arguments),
    })
}

fn call_duration(this: &Value, nanos: i128, name: &str, arguments: &[Value]) -> Flow<Value> {
    let overflow = || Fault::new("ArithmeticException", "long overflow");
    match (name, arguments) {
        ("getSeconds", []) => Ok(Value::Long(nanos.div_euclid(SECOND) as i64)),
        ("getNano", []) => Ok(Value::Int(nanos.rem_euclid(SECOND) as i32)),
        (_, []) if let Some(unit) = name.strip_prefix("to").and_then(Unit::named) => {
            (nanos / unit.length()?).try_into().map(Value::Long).map_err(|_| overflow())
        }
        ("isNegative", []) => Ok((nanos < 0).into()),
        ("isZero", []) => Ok((nanos == 0).into()),
        ("abs", []) => duration(nanos.abs()),
        ("negated", []) => duration(-nanos),
        ("multipliedBy", [factor]) => duration(nanos.checked_mul(factor.long()?.into()).ok_or_else(overflow)?),
        ("dividedBy", [divisor]) => duration(nanos.checked_div(divisor.long()?.into()).ok_or_else(overflow)?),
        _ if let Some((count, unit)) = amount(name, arguments)? => duration(nanos + count * unit.length()?),
        _ => common(this, name, arguments),
    }
}

/// In ISO 8601, as `PT1H30M`.
pub(crate) fn duration_text(nanos: i128) -> String {
    let (sign, size) = (if nanos < 0 { "-" } else { "" }, nanos.abs());
    let part = |count: i128, letter| if count == 0 { String::new() } else { format!("{sign}{count}{letter}") };
    let seconds = format!("{sign}{}.{:09}", size % MINUTE / SECOND, size % SECOND);
    let seconds = if size % MINUTE == 0 && size > 0 {
        String::new()
    } else {
        format!("{}S", seconds.trim_end_matches('0').trim_end_matches('.'))
    };
    format!("PT{}{}{seconds}", part(size / HOUR, 'H'), part(size % HOUR / MINUTE, 'M'))
}
