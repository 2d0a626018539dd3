//! The four kinds of histogram.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_dates::{CalendarUnit, Rounding, Zone};
use shoal_model::{Error, Result, units};

use super::param::{Body, Param, params};
use super::{Kind, Order, OrderBy, Source, source};

#[derive(Clone, Debug)]
pub struct Histogram {
    pub source: Source,
    /// Positive and finite.
    pub interval: f64,
    pub offset: f64,
    pub extended_bounds: Bounds<f64>,
    pub hard_bounds: Bounds<f64>,
    pub layout: Layout,
}

#[derive(Clone, Debug)]
pub struct DateHistogram {
    pub source: Source,
    /// Includes the source's zone, and `offset`.
    pub rounding: Rounding,
    pub offset: i64,
    /// Milliseconds, or date math in the field's format.
    pub extended_bounds: Bounds<Value>,
    pub hard_bounds: Bounds<Value>,
    pub layout: Layout,
}

#[derive(Clone, Debug)]
pub struct AutoDateHistogram {
    pub source: Source,
    pub buckets: usize,
    /// The `minimum_interval`, as a place in [`AUTO_UNITS`].
    pub finest: usize,
}

/// Each unit of an `auto_date_histogram`, with its letter and the numbers of it that a bucket may span.
pub const AUTO_UNITS: [(CalendarUnit, char, &[usize]); 6] = [
    (CalendarUnit::Second, 's', &[1, 5, 10, 30]),
    (CalendarUnit::Minute, 'm', &[1, 5, 10, 30]),
    (CalendarUnit::Hour, 'h', &[1, 3, 12]),
    (CalendarUnit::Day, 'd', &[1, 7]),
    (CalendarUnit::Month, 'M', &[1, 3]),
    (CalendarUnit::Year, 'y', &[1, 5, 10, 20, 50, 100]),
];

impl AutoDateHistogram {
    pub fn rounding(&self, level: usize) -> Rounding {
        Rounding::calendar(AUTO_UNITS[level].0, self.source.zone.clone(), 0)
    }

    /// How many of a unit the data may span before the next unit takes over.
    pub fn most_units(&self, level: usize) -> usize {
        self.buckets * AUTO_UNITS[level].2.last().unwrap_or(&1)
    }
}

#[derive(Clone, Debug)]
pub struct VariableWidth {
    pub source: Source,
    pub buckets: usize,
    /// The most clusters on a shard: at least 2.
    pub shard_size: usize,
    /// How many values a shard sees before it forms its first clusters.
    pub initial_buffer: usize,
}

/// Which of a histogram's buckets are shown, and how.
#[derive(Clone, Debug)]
pub struct Layout {
    pub min_doc_count: u64,
    pub order: Order,
    pub keyed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds<T> {
    pub min: Option<T>,
    pub max: Option<T>,
}

impl<T> Default for Bounds<T> {
    fn default() -> Self {
        Self { min: None, max: None }
    }
}

impl<T> Bounds<T> {
    pub fn try_map<U>(&self, convert: impl Fn(&T) -> Result<U>) -> Result<Bounds<U>> {
        let (min, max) = (self.min.as_ref().map(&convert), self.max.as_ref().map(&convert));
        Ok(Bounds { min: min.transpose()?, max: max.transpose()? })
    }
}

impl<T: Copy + PartialOrd + std::fmt::Debug> Bounds<T> {
    /// Checks that these extended bounds ascend, that the `hard` ones do, and that the former lie inside the latter.
    pub fn check_inside(&self, hard: &Self) -> Result<()> {
        let descend = |low: Option<T>, high: Option<T>| low.zip(high).filter(|(low, high)| low > high);
        for (name, bounds) in [("extended_bounds", self), ("hard_bounds", hard)] {
            if let Some((min, max)) = descend(bounds.min, bounds.max) {
                let reason = format!("[{name}.min][{min:?}] cannot be greater than [{name}.max][{max:?}]");
                return Err(Error::illegal_argument(reason));
            }
        }
        if descend(hard.min, self.min).or(descend(self.max, hard.max)).is_some() {
            return Err(Error::illegal_argument(format!(
                "Extended bounds have to be inside hard bounds, hard bounds: [{hard}], extended bounds: [{self}]"
            )));
        }
        Ok(())
    }
}

impl<T: std::fmt::Debug> std::fmt::Display for Bounds<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.min.iter().try_for_each(|min| write!(f, "{min:?}"))?;
        f.write_str("--")?;
        self.max.iter().try_for_each(|max| write!(f, "{max:?}"))
    }
}

impl Histogram {
    /// The key of the bucket that is `steps` intervals from the offset.
    pub fn key(&self, steps: f64) -> f64 {
        steps * self.interval + self.offset
    }

    /// How many whole intervals lie between the offset and `value`.
    #[inline]
    pub fn steps(&self, value: f64) -> f64 {
        // Adding zero turns -0 into 0.
        ((value - self.offset) / self.interval).floor() + 0.0
    }
}

impl Layout {
    fn new() -> Self {
        Self { min_doc_count: 0, order: Order::by(OrderBy::Key, true), keyed: false }
    }

    fn set(&mut self, param: Param, body: &Body) -> Result<()> {
        match param.key {
            "min_doc_count" => self.min_doc_count = param.count("minDocCount", body.name)?,
            "order" => self.order = Order::parse(param, body.children)?,
            "keyed" => self.keyed = param.boolean()?,
            _ => return Err(param.unknown()),
        }
        Ok(())
    }
}

pub(super) fn numbers(body: &Body) -> Result<Kind> {
    let (mut interval, mut offset, mut layout) = (0.0, 0.0, Layout::new());
    let (mut extended_bounds, mut hard_bounds) = (Bounds::default(), Bounds::default());
    let number = |param: Param| (!param.value.is_null()).then(|| finite(param)).transpose();
    let source = source::with(body, |param| {
        match param.key {
            "interval" => interval = positive_interval(param, body.name)?,
            "offset" => offset = finite(param)?,
            "extended_bounds" => extended_bounds = bounds(param, number)?,
            "hard_bounds" => hard_bounds = bounds(param, number)?,
            _ => layout.set(param, body)?,
        }
        Ok(())
    })?;
    if interval == 0.0 {
        return Err(Error::illegal_argument("interval must be positive, got: 0.0"));
    }
    extended_bounds.check_inside(&hard_bounds)?;
    Ok(Kind::Histogram(Histogram { source, interval, offset, extended_bounds, hard_bounds, layout }))
}

pub(super) fn positive_interval(param: Param, name: &str) -> Result<f64> {
    let fault = || param.illegal(format!("[interval] must be >0 for histogram aggregation [{name}]"));
    Some(finite(param)?).filter(|&interval| interval > 0.0).ok_or_else(fault)
}

fn finite(param: Param) -> Result<f64> {
    let number = param.double()?;
    if number.is_finite() { Ok(number) } else { Err(param.illegal(format!("[{}] must be finite", param.key))) }
}

fn bounds<T>(param: Param, read: impl Fn(Param) -> Result<Option<T>>) -> Result<Bounds<T>> {
    let mut bounds = Bounds::default();
    for inner in params("bounds", param.object()?) {
        let end = match inner.key {
            "min" => &mut bounds.min,
            "max" => &mut bounds.max,
            _ => return Err(param.failed(inner.unknown())),
        };
        *end = read(inner).map_err(|cause| param.failed(cause))?;
    }
    Ok(bounds)
}

enum Interval {
    Calendar(CalendarUnit),
    Fixed(i64),
}

/// The parameters that say where the buckets of dates start.
#[derive(Default)]
pub(super) struct DateSteps {
    /// With the key that gave it.
    interval: Option<(String, Interval)>,
    pub zone: Zone,
    offset: i64,
}

impl DateSteps {
    /// Returns whether the parameter is one of these.
    pub fn set(&mut self, param: Param) -> Result<bool> {
        match param.key {
            "interval" | "calendar_interval" | "fixed_interval" => {
                if let Some((first, _)) = self.interval.replace((param.key.to_owned(), read_interval(param)?)) {
                    return Err(
                        param.illegal(format!("Cannot use [{}] with [{first}] configuration option.", param.key))
                    );
                }
            }
            "time_zone" => self.zone = param.zone()?,
            "offset" => self.offset = read_offset(param)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn rounding(&self) -> Result<Rounding> {
        match self.interval {
            None => Err(Error::illegal_argument("Invalid interval specified, must be non-null and non-empty")),
            Some((_, Interval::Fixed(..1))) => {
                Err(Error::illegal_argument("Zero or negative time interval not supported"))
            }
            Some((_, Interval::Fixed(millis))) => Ok(Rounding::fixed(millis, self.zone.clone(), self.offset)),
            Some((_, Interval::Calendar(unit))) => Ok(Rounding::calendar(unit, self.zone.clone(), self.offset)),
        }
    }
}

pub(super) fn dates(body: &Body) -> Result<Kind> {
    let (mut steps, mut layout) = (DateSteps::default(), Layout::new());
    let (mut extended_bounds, mut hard_bounds) = (Bounds::default(), Bounds::default());
    let source = source::with(body, |param| {
        match param.key {
            "extended_bounds" => extended_bounds = bounds(param, |end| end.bound())?,
            "hard_bounds" => hard_bounds = bounds(param, |end| end.bound())?,
            _ if steps.set(param)? => {}
            _ => layout.set(param, body)?,
        }
        Ok(())
    })?;
    let (rounding, offset, source) = (steps.rounding()?, steps.offset, Source { zone: steps.zone, ..source });
    Ok(Kind::DateHistogram(DateHistogram { source, rounding, offset, extended_bounds, hard_bounds, layout }.into()))
}

pub(super) fn auto_dates(body: &Body) -> Result<Kind> {
    const LEVELS: [(&str, usize); 6] =
        [("second", 0), ("minute", 1), ("hour", 2), ("day", 3), ("month", 4), ("year", 5)];
    let (mut buckets, mut finest, mut zone) = (10, 0, Zone::UTC);
    let source = source::with(body, |param| {
        match param.key {
            "buckets" => buckets = param.size("buckets", body.name)?,
            "minimum_interval" if param.value.is_null() => {}
            "minimum_interval" => finest = param.choice(&LEVELS)?,
            "time_zone" => zone = param.zone()?,
            _ => return Err(param.unknown()),
        }
        Ok(())
    })?;
    Ok(Kind::AutoDateHistogram(AutoDateHistogram { source: Source { zone, ..source }, buckets, finest }))
}

pub(super) fn variable_width(body: &Body) -> Result<Kind> {
    let (mut buckets, mut shard_size, mut initial_buffer) = (10, None, None);
    let source = source::with(body, |param| {
        match param.key {
            "buckets" => buckets = param.size("buckets", body.name)?,
            "shard_size" => shard_size = Some(param.size("shard_size", body.name)?),
            "initial_buffer" => initial_buffer = Some(param.size("initial_buffer", body.name)?),
            _ => return Err(param.unknown()),
        }
        Ok(())
    })?;
    let shard_size = shard_size.unwrap_or(buckets * 50);
    let initial_buffer = initial_buffer.unwrap_or((10 * shard_size).min(50_000));
    let (name, first) = (body.name, shard_size * 3 / 4);
    if initial_buffer < buckets {
        return Err(Error::illegal_argument(format!(
            "initial_buffer must be at least buckets but was [{initial_buffer}<{buckets}] for [{name}]"
        )));
    }
    if first < buckets {
        return Err(Error::illegal_argument(format!(
            "3/4 of shard_size must be at least buckets but was [{first}<{buckets}] for [{name}]"
        )));
    }
    Ok(Kind::VariableWidth(VariableWidth { source, buckets, shard_size, initial_buffer }))
}

fn read_interval(param: Param) -> Result<Interval> {
    if param.key == "interval" && param.value.is_number() {
        return param.long().map(Interval::Fixed);
    }
    let text = param.text()?;
    match (param.key, CalendarUnit::parse(text)) {
        ("calendar_interval" | "interval", Some(unit)) => Ok(Interval::Calendar(unit)),
        ("calendar_interval", None) => {
            Err(param.illegal(format!("The supplied interval [{text}] could not be parsed as a calendar interval.")))
        }
        _ => millis(param, text, "date_histogram.fixedInterval").map(Interval::Fixed),
    }
}

fn read_offset(param: Param) -> Result<i64> {
    if param.value.is_number() {
        return param.long();
    }
    let text = param.text()?;
    let magnitude = text.strip_prefix(['+', '-']).unwrap_or(text);
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Ok(sign * millis(param, magnitude, "DateHistogramAggregationBuilder.parseOffset")?)
}

fn millis(param: Param, text: &str, setting: &str) -> Result<i64> {
    let time = units::parse_time(text, setting).map_err(|cause| param.failed(cause))?;
    Ok(time.map_or(-1, |time| time.as_millis() as i64))
}
