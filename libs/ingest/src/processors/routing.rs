//! Processors that route a document by a field. The search processors of the same names find it again.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use shoal_dates::{DateFormat, Zone};
use shoal_model::{Error, Result};

use super::Processor;
use crate::config::{Compiler, Config};

fn murmur(text: &str) -> [u64; 2] {
    let hash = murmur3::murmur3_x64_128_of_slice(text.as_bytes(), 0);
    [hash as u64, (hash >> 64) as u64]
}

fn as_number(text: &str) -> String {
    (murmur(text)[0] as i64).checked_abs().unwrap_or(0).to_string()
}

pub(crate) fn acl_routing(group: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(murmur(group).map(u64::to_be_bytes).concat())
}

/// The first segments of a path.
pub(crate) struct Anchor {
    depth: usize,
    separator: String,
}

impl Anchor {
    pub fn read(config: &Config) -> Result<Self> {
        let depth = usize::try_from(config.integer("anchor_depth")?.unwrap_or(2)).ok().filter(|depth| *depth > 0);
        let depth = depth.ok_or_else(|| config.refuse("anchor_depth", "must be greater than 0"))?;
        match config.string_or("path_separator", "/")? {
            separator if separator.is_empty() => Err(config.refuse("path_separator", "cannot be null or empty")),
            separator => Ok(Self { depth, separator }),
        }
    }

    fn segments<'t>(&self, path: &'t str) -> Vec<&'t str> {
        path.split(&self.separator).filter(|segment| !segment.is_empty()).take(self.depth).collect()
    }

    pub fn routing(&self, path: &str) -> String {
        let anchor = self.segments(path.trim_matches(|c| c <= ' ')).join(&self.separator);
        as_number(if anchor.is_empty() { "_root" } else { &anchor })
    }

    /// The routing of every path that starts so, if they all have the same.
    pub fn routing_of_prefix(&self, prefix: &str) -> Option<String> {
        let (whole_segments, _) = prefix.trim_start_matches(|c| c <= ' ').rsplit_once(&self.separator)?;
        (self.segments(whole_segments).len() == self.depth).then(|| self.routing(prefix))
    }
}

/// Hours, days, weeks or months.
pub(crate) struct Periods {
    pub format: DateFormat,
    name: DateFormat,
    is_hashed: bool,
}

impl Periods {
    pub fn read(config: &Config) -> Result<Self> {
        let granularity = config.string("granularity")?;
        let name = match granularity.to_ascii_lowercase().as_str() {
            "hour" => "yyyy-MM-dd'T'HH",
            "day" => "yyyy-MM-dd",
            "week" => "strict_weekyear_week",
            "month" => "yyyy-MM",
            _ => {
                let known = "Supported values are: hour, day, week, month";
                return Err(config.refuse("granularity", format_args!("Invalid granularity: {granularity}. {known}")));
            }
        };
        Ok(Self {
            format: DateFormat::parse(&config.string_or("format", "strict_date_optional_time")?)?,
            name: DateFormat::parse(name)?,
            is_hashed: config.flag("hash_bucket", false)?,
        })
    }

    pub fn routing(&self, millis: i64, zone: &Zone) -> String {
        let name = self.name.format(millis, zone);
        if self.is_hashed { as_number(&name) } else { name }
    }
}

/// The offset that ends a date with a time. A document's period is that of its own clock.
fn written_zone(date: &str) -> Option<Zone> {
    let (_, time) = date.split_once(':')?;
    Zone::parse(&time[time.rfind(['+', '-'])?..]).ok()
}

fn routing_by(
    config: &Config,
    field_option: &'static str,
    target: String,
    routing: impl Fn(&str, &str) -> Result<String> + Send + Sync + 'static,
) -> Result<Processor> {
    let field = config.string(field_option)?;
    let (ignores_missing, overrides) = (config.flag("ignore_missing", false)?, config.flag("override_existing", true)?);
    Ok(Box::new(move |document| match document.find_non_null(&field) {
        _ if !overrides && document.find_non_null(&target).is_some() => Ok(()),
        Some(value) => document.set(&target, routing(&field, &value.to_text()?)?.into()),
        None if ignores_missing => Ok(()),
        None => Err(Error::illegal_argument(format!("field [{field}] not present as part of path [{field}]"))),
    }))
}

pub(super) fn acl(config: &Config, _: &Compiler) -> Result<Processor> {
    routing_by(config, "acl_field", config.string_or("target_field", "_routing")?, |_, group| Ok(acl_routing(group)))
}

pub(super) fn hierarchical(config: &Config, _: &Compiler) -> Result<Processor> {
    let anchor = Anchor::read(config)?;
    routing_by(config, "path_field", "_routing".into(), move |field, path| match path {
        "" => Err(Error::illegal_argument(format!("field [{field}] is null or empty"))),
        path => Ok(anchor.routing(path)),
    })
}

pub(super) fn temporal(config: &Config, _: &Compiler) -> Result<Processor> {
    let periods = Periods::read(config)?;
    routing_by(config, "timestamp_field", "_routing".into(), move |_, date| {
        Ok(periods.routing(periods.format.parse_millis(date)?, &written_zone(date).unwrap_or(Zone::UTC)))
    })
}
