//! `DateTimeFormatter` and `SimpleDateFormat`.

use std::cell::RefCell;

use shoal_dates::{DateFormat, Zone};

use super::moment::{Form, MILLI, Moment, ZoneId, needed};
use crate::fault::{Fault, Flow};
use crate::value::Kind;
use crate::{Value, meter};

pub(super) const ISO_NAMES: &[&str] = &[
    "ISO_DATE",
    "ISO_DATE_TIME",
    "ISO_INSTANT",
    "ISO_LOCAL_DATE",
    "ISO_LOCAL_DATE_TIME",
    "ISO_LOCAL_TIME",
    "ISO_OFFSET_DATE_TIME",
    "ISO_ZONED_DATE_TIME",
];

#[derive(Clone)]
pub(crate) struct Formatter {
    layout: Layout,
    pub(super) zone: Option<ZoneId>,
    /// A `SimpleDateFormat`.
    pub(super) is_legacy: bool,
}

#[derive(Clone)]
enum Layout {
    Iso(&'static str),
    Pattern(DateFormat),
}

impl From<Formatter> for Value {
    fn from(formatter: Formatter) -> Self {
        Self::object(Kind::Formatter(RefCell::new(formatter)), [])
    }
}

impl Formatter {
    pub(super) fn iso(name: &'static str) -> Self {
        Self { layout: Layout::Iso(name), zone: None, is_legacy: false }
    }

    pub(super) fn of_pattern(pattern: &str, is_legacy: bool) -> Flow<Self> {
        meter::steps(20 + 4 * pattern.len())?;
        Ok(Self { layout: Layout::Pattern(DateFormat::parse(pattern)?), zone: None, is_legacy })
    }

    pub fn class(&self) -> &'static str {
        if self.is_legacy { "SimpleDateFormat" } else { "DateTimeFormatter" }
    }

    pub fn bytes(&self) -> usize {
        if let Layout::Pattern(format) = &self.layout { 128 * format.spec().len() } else { 0 }
    }

    pub(super) fn print(&self, moment: &Moment) -> Flow<Value> {
        meter::scan(320 + self.bytes())?;
        let is_local = matches!(moment.form, Form::LocalDateTime | Form::LocalDate | Form::LocalTime);
        let moment = match self.zone.as_ref().filter(|_| !is_local) {
            Some(zone) => &Moment::new(Form::Zoned, moment.nanos, zone)?,
            None => moment,
        };
        let name = match &self.layout {
            Layout::Iso(name) => *name,
            Layout::Pattern(format) => {
                let precise = i64::try_from(moment.nanos).map(|nanos| format.format_nanos(nanos, &moment.zone.rules));
                return Ok(precise.unwrap_or_else(|_| format.format(moment.millis(), &moment.zone.rules)).into());
            }
        };
        let (date, time) = moment.iso(|digits| Some(needed(digits)));
        let offset = if is_local { String::new() } else { moment.offset_text() };
        Ok(match name {
            "ISO_INSTANT" => Moment::utc(Form::Instant, moment.nanos).text(),
            "ISO_DATE" => date + &offset,
            "ISO_LOCAL_DATE" => date,
            "ISO_LOCAL_TIME" => time,
            "ISO_LOCAL_DATE_TIME" => format!("{date}T{time}"),
            "ISO_OFFSET_DATE_TIME" => format!("{date}T{time}{offset}"),
            _ => format!("{date}T{time}{offset}{}", moment.zone_suffix()),
        }
        .into())
    }

    pub(super) fn parse(&self, text: &str, form: Form) -> Flow<Moment> {
        meter::scan(320 + self.bytes() + 16 * text.len())?;
        let fault = || Fault::new("DateTimeParseException", format!("Text '{text}' could not be parsed"));
        let (format, region, body) = match &self.layout {
            Layout::Pattern(format) => (format.clone(), None, text.to_owned()),
            Layout::Iso(_) => {
                let (body, region) = text.strip_suffix(']').and_then(|text| text.split_once('[')).unzip();
                let body =
                    format!("{}{}", if form == Form::LocalTime { "1970-01-01T" } else { "" }, body.unwrap_or(text));
                let has_zone = matches!(form, Form::Zoned | Form::Offset | Form::Instant) && self.zone.is_none();
                let is_whole = body.len() >= 10
                    && body.contains('T') != (form == Form::LocalDate)
                    && !body.starts_with(char::is_alphabetic);
                if !is_whole || !body.contains('-') || (has_zone && written_offset(&body).is_none()) {
                    return Err(fault());
                }
                (DateFormat::default(), region, body)
            }
        };
        let (millis, nanos) = format.parse_precise(&body).map_err(|_| fault())?;
        let nanos = i128::from(millis) * MILLI + i128::from(nanos);
        // A text names its own zone if it means the same instant in another.
        let in_another = Zone::at_offset(3_600_000).and_then(|zone| format.parse_math(&body, 0, false, &zone).ok());
        if in_another != Some(millis) {
            return Moment::from_local(form, nanos, &self.zone.clone().unwrap_or_default());
        }
        let zone =
            region.map(ZoneId::parse).transpose()?.or_else(|| self.zone.clone()).or_else(|| written_offset(&body));
        Moment::new(form, nanos, &zone.unwrap_or_default())
    }
}

/// The offset that ends a text with a time of day.
fn written_offset(text: &str) -> Option<ZoneId> {
    let (before, offset) = text.split_at(text.rfind(['Z', '+', '-'])?);
    ZoneId::parse(offset).ok().filter(|_| before.contains([':', 'T']))
}
