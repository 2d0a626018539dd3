//! `date` and `date_index_name`.

use std::sync::Arc;

use shoal_dates::civil::Date;
use shoal_dates::{DateFormat, Locale, Zone};
use shoal_model::{Error, Result, chance, java};

use super::Processor;
use crate::Document;
use crate::config::{Compiler, Config};
use crate::template::Text;

const ISO_OUTPUT: &str = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX";
const DAY_MILLIS: i64 = 86_400_000;
/// About 30 million years, within which no arithmetic on a date overflows.
const MAX_MILLIS: i64 = 1 << 60;

/// Milliseconds since the epoch, and the nanoseconds past that.
type Instant = (i64, u32);

enum Reader {
    Seconds,
    Millis,
    Tai64n,
    /// A count since the epoch is the same in every zone.
    Epoch(DateFormat),
    Pattern(DateFormat),
    /// As syslog's dates are. The format reads a year in front of the text.
    Yearless(DateFormat),
}

impl Reader {
    fn new(spec: &str, locale: Option<&'static Locale>) -> Result<Self> {
        let is_named = spec.contains("||") || spec.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        let has_year = spec.split('\'').step_by(2).any(|letters| letters.contains(['y', 'Y', 'u']));
        Ok(match spec {
            "UNIX" => Self::Seconds,
            "UNIX_MS" => Self::Millis,
            "TAI64N" => Self::Tai64n,
            "ISO8601" => Self::Pattern(DateFormat::parse("iso8601")?),
            _ if spec.starts_with("epoch_") => Self::Epoch(DateFormat::parse(spec)?),
            _ if is_named || has_year => Self::Pattern(DateFormat::parse_in(spec, locale)?),
            _ => Self::Yearless(DateFormat::parse_in(&format!("yyyy {}", spec.trim_start_matches('8')), locale)?),
        })
    }

    fn read(&self, text: &str, zone: &Zone) -> Result<Instant> {
        let counted = |millis: Option<i64>| {
            let millis = millis.filter(|millis| (-MAX_MILLIS..MAX_MILLIS).contains(millis));
            millis.map(|millis| (millis, 0)).ok_or_else(|| shoal_model::units::not_a_number(text))
        };
        match self {
            Self::Seconds => {
                counted(java::try_parse_float::<f64>(text).filter(|it| it.is_finite()).map(|it| (it * 1e3) as i64))
            }
            Self::Millis => counted(text.parse().ok()),
            Self::Tai64n => counted(tai64n(text.strip_prefix('@').unwrap_or(text))),
            Self::Epoch(format) => format.parse_precise(text),
            Self::Pattern(format) => format.parse_in_zone(text, zone),
            Self::Yearless(format) => {
                let today = Date::from_epoch_day(chance::wall_clock_millis().div_euclid(DAY_MILLIS));
                format.parse_in_zone(&format!("{} {text}", today.year), zone)
            }
        }
    }
}

/// Seconds and nanoseconds in hexadecimal. TAI was 10 seconds ahead of UTC in 1970.
fn tai64n(text: &str) -> Option<i64> {
    let hex = |digits: Option<&str>| i64::from_str_radix(digits?, 16).ok();
    hex(text.get(1..16))?.checked_mul(1000)?.checked_add(hex(text.get(16..24))? / 1_000_000 - 10_000)
}

/// The options `field`, `timezone` and `locale`, and the formats to try.
struct Parser {
    field: String,
    zone: Text,
    locale: Text,
    specs: Vec<String>,
    /// Unless the locale depends on the document. As in OpenSearch, a bad format fails only what reaches it.
    readers: Option<Arc<[Result<Reader>]>>,
}

impl Parser {
    fn read(config: &Config, specs: Vec<String>) -> Result<Self> {
        let (zone, locale) = (config.template_or("timezone", "UTC")?, config.template_or("locale", "")?);
        let readers = if let Text::Plain(tag) = &locale { Some(readers(&specs, tag)?) } else { None };
        Ok(Self { field: config.string("field")?, zone, locale, specs, readers })
    }

    fn parse(&self, document: &Document) -> Result<(Instant, Zone)> {
        let text = document.get(&self.field)?.to_text()?;
        let unable = || Error::illegal_argument(format!("unable to parse date [{text}]"));
        let zone = Zone::parse(&self.zone.render(document)?).map_err(|cause| unable().caused_by(cause))?;
        let readers = self.readers.clone().map_or_else(|| readers(&self.specs, &self.locale.render(document)?), Ok)?;
        let mut last_cause = None;
        for reader in readers.iter() {
            document.allowance.check(0)?;
            match reader.as_ref().map_err(Error::clone).and_then(|reader| reader.read(&text, &zone)) {
                Ok(instant) => return Ok((instant, zone)),
                Err(cause) => last_cause = Some(cause),
            }
        }
        Err(last_cause.into_iter().fold(unable(), Error::caused_by))
    }
}

fn readers(specs: &[String], tag: &str) -> Result<Arc<[Result<Reader>]>> {
    let locale = Locale::find(if tag.eq_ignore_ascii_case("english") { "en" } else { tag })?;
    Ok(specs.iter().map(|spec| Reader::new(spec, locale)).collect())
}

fn print((millis, nano_of_milli): Instant, format: &DateFormat, zone: &Zone) -> String {
    match millis.checked_mul(1_000_000).and_then(|nanos| nanos.checked_add(nano_of_milli.into())) {
        Some(nanos) => format.format_nanos(nanos, zone),
        None => format.format(millis, zone),
    }
}

pub(super) fn date(config: &Config, _: &Compiler) -> Result<Processor> {
    let parser = Parser::read(config, config.strings("formats")?)?;
    let (target, spec) =
        (config.string_or("target_field", "@timestamp")?, config.string_or("output_format", ISO_OUTPUT)?);
    let output = DateFormat::parse(&spec).map_err(|cause| {
        config.refuse("output_format", format_args!("invalid output format [{spec}]")).caused_by(cause)
    })?;
    Ok(Box::new(move |document| {
        let (instant, zone) = parser.parse(document)?;
        document.set(&target, print(instant, &output, &zone).into())
    }))
}

/// Writes a date-math name, which is resolved like any other when the document is routed.
pub(super) fn index_name(config: &Config, _: &Compiler) -> Result<Processor> {
    let specs = config.optional_strings("date_formats")?.unwrap_or_else(|| vec!["yyyy-MM-dd'T'HH:mm:ss.SSSXX".into()]);
    let (parser, prefix) = (Parser::read(config, specs)?, config.template_or("index_name_prefix", "")?);
    let (rounding, spec) = (config.template("date_rounding")?, config.template_or("index_name_format", "yyyy-MM-dd")?);
    let fixed = if let Text::Plain(spec) = &spec { Some(DateFormat::parse(spec)) } else { None };
    Ok(Box::new(move |document| {
        let ((instant, zone), spec) = (parser.parse(document)?, spec.render(document)?);
        let date = print(instant, &fixed.clone().unwrap_or_else(|| DateFormat::parse(&spec))?, &zone);
        let (prefix, rounding, zone) =
            (prefix.render(document)?, rounding.render(document)?, parser.zone.render(document)?);
        document.set("_index", format!("<{prefix}{{{date}||/{rounding}{{{spec}|{zone}}}}}>").into())
    }))
}
