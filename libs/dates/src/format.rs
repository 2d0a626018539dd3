//! A date field's `format`: one or more alternatives, of which the first prints.

use std::sync::{Arc, LazyLock};

use shoal_model::{Error, ErrorKind, Result};

use crate::civil::{Fill, Instant, NANOS_PER_MILLI};
use crate::epoch::Epoch;
use crate::parse::{self, Mismatch};
use crate::pattern::{self, Dialect, Item};
use crate::wire::Spelling;
use crate::{Locale, Zone, iso, math, named, print};

const DEFAULT_SPEC: &str = "strict_date_optional_time||epoch_millis";
const MAX_SPEC_BYTES: usize = 4096;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct DateFormat(Arc<Compiled>);

#[derive(Clone, Debug)]
struct Compiled {
    spec: String,
    alternatives: Vec<Alternative>,
    starts_with_iso: bool,
    locale: Option<&'static Locale>,
    /// In place of the first alternative.
    printer: Option<DateFormat>,
}

#[derive(Clone, Debug)]
enum Alternative {
    Epoch(Epoch),
    Pattern { reads: Vec<Item>, prints: Vec<Item> },
}

impl Default for DateFormat {
    fn default() -> Self {
        static DEFAULT: LazyLock<DateFormat> = LazyLock::new(|| {
            DateFormat::compile(DEFAULT_SPEC, None).expect("the default format is made of named formats")
        });
        DEFAULT.clone()
    }
}

impl PartialEq for DateFormat {
    fn eq(&self, other: &Self) -> bool {
        self.spelling() == other.spelling()
    }
}

impl Eq for DateFormat {}

impl DateFormat {
    /// Compiles named formats and Java patterns, joined by `||`.
    pub fn parse(spec: &str) -> Result<Self> {
        Self::parse_in(spec, None)
    }

    pub fn parse_in(spec: &str, locale: Option<&'static Locale>) -> Result<Self> {
        if spec == DEFAULT_SPEC && locale.is_none() { Ok(Self::default()) } else { Self::compile(spec, locale) }
    }

    /// Compiles another format in this one's locale.
    pub fn sibling(&self, spec: &str) -> Result<Self> {
        Self::parse_in(spec, self.0.locale)
    }

    pub(crate) fn spelling(&self) -> Spelling {
        let printer = self.0.printer.as_ref().map(|printer| printer.spec().to_owned());
        Spelling { spec: self.spec().to_owned(), locale: self.0.locale.map_or("", Locale::tag).to_owned(), printer }
    }

    pub fn has_locale(&self) -> bool {
        self.0.locale.is_some()
    }

    fn compile(spec: &str, locale: Option<&'static Locale>) -> Result<Self> {
        if spec.is_empty() {
            return Err(Error::illegal_argument("No date pattern provided"));
        }
        if spec.len() > MAX_SPEC_BYTES {
            return Err(Error::illegal_argument(format!("a date format may be at most {MAX_SPEC_BYTES} bytes long")));
        }
        // A leading 8 once chose Java's patterns over Joda's, and old mappings still have it.
        let names = || spec.strip_prefix('8').unwrap_or(spec).split("||");
        let alternatives = names().map(|name| Alternative::compile(name, locale)).collect::<Result<_>>()?;
        let starts_with_iso = names().next().is_some_and(named::covers_common_iso);
        Ok(Self(Arc::new(Compiled { spec: spec.to_owned(), alternatives, starts_with_iso, locale, printer: None })))
    }

    /// Reads as this format does, and prints as `printer` does.
    pub fn printing_as(&self, printer: Self) -> Self {
        Self(Arc::new(Compiled { printer: Some(printer), ..Compiled::clone(&self.0) }))
    }

    pub fn spec(&self) -> &str {
        &self.0.spec
    }

    /// Reads a document's value. Missing parts are the earliest, and a missing zone is UTC.
    #[inline]
    pub fn parse_millis(&self, text: &str) -> Result<i64> {
        self.try_parse_millis(text).ok_or_else(|| self.mismatch(text))
    }

    /// As `parse_millis`, without the cost of building an error.
    #[inline]
    pub fn try_parse_millis(&self, text: &str) -> Option<i64> {
        let common = if self.0.starts_with_iso { iso::parse(text.as_bytes()) } else { None };
        common.or_else(|| Some(self.read(text, Fill::Earliest, &Zone::UTC)?.millis))
    }

    /// As `parse_millis`, with the nanoseconds past that millisecond.
    pub fn parse_precise(&self, text: &str) -> Result<(i64, u32)> {
        self.parse_in_zone(text, &Zone::UTC)
    }

    /// As `parse_precise`, where a missing zone is `zone`.
    pub fn parse_in_zone(&self, text: &str, zone: &Zone) -> Result<(i64, u32)> {
        let instant = self.read(text, Fill::Earliest, zone).ok_or_else(|| self.mismatch(text))?;
        Ok((instant.millis, instant.nano_of_milli))
    }

    /// Reads a query's value: a date, `date||math` or `now` with math such as `-1d/d`. With `round_up`, roundings and
    /// missing parts of the time of day give the last millisecond that they cover.
    pub fn parse_math(&self, text: &str, now_millis: i64, round_up: bool, zone: &Zone) -> Result<i64> {
        let fill = if round_up { Fill::Latest } else { Fill::Earliest };
        if let Some(steps) = text.strip_prefix("now") {
            return math::apply(now_millis, steps, fill, zone);
        }
        match text.split_once("||") {
            Some((anchor, steps)) => math::apply(self.anchor(anchor, Fill::Earliest, zone)?, steps, fill, zone),
            None => self.anchor(text, fill, zone),
        }
    }

    /// Reads a value of a `date_nanos` field, which holds the years 1970 to 2262.
    pub fn parse_nanos(&self, text: &str) -> Result<i64> {
        let (millis, nano_of_milli) = self.parse_precise(text)?;
        let (side, limit) = match i64::try_from(Instant { millis, nano_of_milli }.nanos()) {
            Ok(nanos @ 0..) => return Ok(nanos),
            _ if millis < 0 => ("before the epoch in", "1970"),
            _ => ("after", "2262-04-11T23:47:16.854775807"),
        };
        let shown = Self::default().format(millis, &Zone::UTC).replace(".000Z", "Z");
        Err(Error::illegal_argument(format!(
            "date[{shown}] is {side} {limit} and cannot be stored in nanosecond resolution"
        )))
    }

    /// As `parse_math`, in nanoseconds. An instant beyond their range gives its nearest end.
    pub fn parse_math_nanos(&self, text: &str, now_millis: i64, round_up: bool, zone: &Zone) -> Result<i64> {
        let millis = self.parse_math(text, now_millis, round_up, zone)?;
        let written = match text.split_once("||") {
            None => self.read(text, if round_up { Fill::Latest } else { Fill::Earliest }, zone),
            Some((anchor, steps)) => self.read(anchor, Fill::Earliest, zone).filter(|_| !steps.contains('/')),
        };
        let rounded = if round_up && text.contains('/') { NANOS_PER_MILLI - 1 } else { 0 };
        let nano_of_milli = written.map_or(rounded as u32, |instant| instant.nano_of_milli);
        Ok(Instant { millis, nano_of_milli }.nanos().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    pub fn format(&self, millis: i64, zone: &Zone) -> String {
        self.print(Instant { millis, nano_of_milli: 0 }, zone)
    }

    pub fn format_nanos(&self, nanos: i64, zone: &Zone) -> String {
        let (millis, nano_of_milli) = (nanos.div_euclid(NANOS_PER_MILLI), nanos.rem_euclid(NANOS_PER_MILLI) as u32);
        self.print(Instant { millis, nano_of_milli }, zone)
    }

    fn print(&self, instant: Instant, zone: &Zone) -> String {
        let mut out = String::with_capacity(32);
        match self.0.printer.as_ref().unwrap_or(self).0.alternatives.first() {
            Some(Alternative::Epoch(epoch)) => epoch.print(instant, &mut out),
            Some(Alternative::Pattern { prints, .. }) => print::print(prints, instant, zone, &mut out),
            None => {}
        }
        out
    }

    pub(crate) fn read(&self, text: &str, fill: Fill, zone: &Zone) -> Option<Instant> {
        if text.is_empty() {
            return None;
        }
        self.0.alternatives.iter().find_map(|alternative| match alternative {
            // OpenSearch takes even a count since the epoch as a reading of the zone's clock.
            Alternative::Epoch(epoch) => {
                epoch.parse(text, fill).map(|at| Instant { millis: zone.instant(at.millis), ..at })
            }
            Alternative::Pattern { reads, .. } => parse::parse(reads, text).ok()?.resolve(fill, zone),
        })
    }

    fn anchor(&self, text: &str, fill: Fill, zone: &Zone) -> Result<i64> {
        if text.is_empty() {
            return Err(Error::new(ErrorKind::Parse, "cannot parse empty date"));
        }
        self.read(text, fill, zone).map(|instant| instant.millis).ok_or_else(|| {
            let cause = self.mismatch(text);
            Error::new(ErrorKind::Parse, format!("{0}: [{0}]", cause.reason())).caused_by(cause)
        })
    }

    #[cold]
    fn mismatch(&self, text: &str) -> Error {
        if text.is_empty() {
            return Error::illegal_argument("cannot parse empty date");
        }
        let detail = match self.0.alternatives.as_slice() {
            [Alternative::Pattern { reads, .. }] => match parse::parse(reads, text) {
                Err(Mismatch::At(index)) => format!("Text '{text}' could not be parsed at index {index}"),
                Err(Mismatch::UnparsedFrom(index)) => {
                    format!("Text '{text}' could not be parsed, unparsed text found at index {index}")
                }
                Ok(_) => format!("Text '{text}' could not be parsed: there is no such date"),
            },
            _ => "Failed to parse with all enclosed parsers".to_owned(),
        };
        Error::illegal_argument(format!("failed to parse date field [{text}] with format [{}]", self.spec()))
            .caused_by(Error::new(ErrorKind::DateTimeParse, detail))
    }
}

impl Alternative {
    fn compile(name: &str, locale: Option<&'static Locale>) -> Result<Self> {
        Ok(match (name, named::find(name)) {
            ("epoch_second", _) => Self::Epoch(Epoch::SECOND),
            ("epoch_millis", _) => Self::Epoch(Epoch::MILLIS),
            ("epoch_micros", _) => Self::Epoch(Epoch::MICROS),
            (_, Some(named)) => Self::Pattern {
                reads: pattern::compile(named.reads, named.dialect)?,
                prints: pattern::compile(named.prints, Dialect::Strict)?,
            },
            _ if name.trim().is_empty() => {
                return Err(Error::illegal_argument("Cannot have empty element in multi date format pattern"));
            }
            _ => {
                let items = pattern::compile(name, Dialect::Java(locale)).map_err(|cause| {
                    Error::illegal_argument(format!("Invalid format: [{name}]: {}", cause.reason())).caused_by(cause)
                })?;
                Self::Pattern { reads: items.clone(), prints: items }
            }
        })
    }
}
