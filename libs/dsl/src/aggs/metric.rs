//! Aggregations that compute numbers and have no buckets.

use shoal_model::Result;

use super::param::{Body, Param};
use super::{Kind, source};

pub(super) const DEFAULT_PERCENTS: [f64; 7] = [1.0, 5.0, 25.0, 50.0, 75.0, 95.0, 99.0];

#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    /// `min`, `max`, `sum`, `avg` and `value_count`.
    Single(Stat),
    Stats,
    ExtendedStats {
        sigma: f64,
    },
    Cardinality {
        precision_threshold: u64,
    },
    /// `percentiles` and `percentile_ranks`.
    Percentiles(Percentiles),
    MedianDeviation {
        compression: f64,
    },
    GeoBounds {
        wrap_longitude: bool,
    },
    GeoCentroid,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Percentiles {
    /// Ascending: percents whose values are wanted, or with `ranks`, values whose percents are.
    pub points: Vec<f64>,
    pub ranks: bool,
    pub keyed: bool,
    pub method: Method,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Digest { compression: f64 },
    Hdr { digits: u32 },
}

/// A number that follows from the count, the extremes and the sums of some values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stat {
    Count,
    Min,
    Max,
    Avg,
    Sum,
    SumOfSquares,
    Variance { sampling: bool },
    Deviation { sampling: bool },
    Upper { sampling: bool },
    Lower { sampling: bool },
}

impl Stat {
    /// What `stats` shows after the count.
    pub const BASIC: [(&str, Self); 4] =
        [("min", Self::Min), ("max", Self::Max), ("avg", Self::Avg), ("sum", Self::Sum)];
    /// What `extended_stats` adds.
    pub const EXTENDED: [(&str, Self); 7] = [
        ("sum_of_squares", Self::SumOfSquares),
        ("variance", Self::Variance { sampling: false }),
        ("variance_population", Self::Variance { sampling: false }),
        ("variance_sampling", Self::Variance { sampling: true }),
        ("std_deviation", Self::Deviation { sampling: false }),
        ("std_deviation_population", Self::Deviation { sampling: false }),
        ("std_deviation_sampling", Self::Deviation { sampling: true }),
    ];
    /// The keys of `std_deviation_bounds`.
    pub const BOUNDS: [(&str, Self); 6] = [
        ("upper", Self::Upper { sampling: false }),
        ("lower", Self::Lower { sampling: false }),
        ("upper_population", Self::Upper { sampling: false }),
        ("lower_population", Self::Lower { sampling: false }),
        ("upper_sampling", Self::Upper { sampling: true }),
        ("lower_sampling", Self::Lower { sampling: true }),
    ];

    /// The stat that a path names, in `stats` or else in `extended_stats`.
    pub fn named(name: &str, extended: bool) -> Option<Self> {
        let find = |table: &[(&str, Self)], name| table.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
        let basic = if name == "count" { Some(Self::Count) } else { find(&Self::BASIC, name) };
        let more = || find(&Self::EXTENDED, name).or_else(|| find(&Self::BOUNDS, name.strip_prefix("std_")?));
        basic.or_else(|| more().filter(|_| extended))
    }
}

pub(super) fn single(body: &Body, stat: Stat) -> Result<Kind> {
    Ok(Kind::Metric(source::alone(body)?, Metric::Single(stat)))
}

pub(super) fn stats(body: &Body) -> Result<Kind> {
    Ok(Kind::Metric(source::alone(body)?, Metric::Stats))
}

pub(super) fn extended_stats(body: &Body) -> Result<Kind> {
    let mut sigma = 2.0;
    let source = source::with(body, |param| {
        if param.key != "sigma" {
            return Err(param.unknown());
        }
        read_sigma(param, body.name).map(|given| sigma = given)
    })?;
    Ok(Kind::Metric(source, Metric::ExtendedStats { sigma }))
}

pub(super) fn cardinality(body: &Body) -> Result<Kind> {
    if let Some(format) = body.params().find(|param| param.key == "format") {
        return Err(format.unknown());
    }
    let mut precision_threshold = 3_000;
    let source = source::with(body, |param| {
        match param.key {
            "precision_threshold" => precision_threshold = param.count("precisionThreshold", body.name)?,
            "execution_hint" => param.hint(&["direct", "ordinals"])?,
            _ => return Err(param.unknown()),
        }
        Ok(())
    })?;
    Ok(Kind::Metric(source, Metric::Cardinality { precision_threshold }))
}

pub(super) fn read_sigma(param: Param, name: &str) -> Result<f64> {
    let sigma = param.double()?;
    if sigma < 0.0 { Err(param.negative("sigma", sigma, name)) } else { Ok(sigma) }
}

pub(super) fn percentiles(body: &Body, ranks: bool) -> Result<Kind> {
    let (mut points, mut keyed, mut method) = (None, true, None);
    let source = source::with(body, |param| {
        match (param.key, ranks) {
            ("percents", false) | ("values", true) => points = Some(param.doubles()?),
            ("keyed", _) => keyed = param.boolean()?,
            ("tdigest" | "hdr", _) if method.is_some() => {
                return Err(body.unbuilt("Only one percentiles method should be declared."));
            }
            ("tdigest" | "hdr", _) => method = Some(read_method(param)?),
            _ => return Err(param.unknown()),
        }
        Ok(())
    })?;
    let mut points = points.unwrap_or_else(|| if ranks { Vec::new() } else { DEFAULT_PERCENTS.to_vec() });
    if !ranks {
        check_percents(&points, body)?;
    } else if points.is_empty() {
        return Err(body.unbuilt(format!("[values] must not be null or empty: [{}]", body.name)));
    }
    points.sort_by(f64::total_cmp);
    let method = method.unwrap_or(Method::Digest { compression: 100.0 });
    Ok(Kind::Metric(source, Metric::Percentiles(Percentiles { points, ranks, keyed, method })))
}

pub(super) fn check_percents(percents: &[f64], body: &Body) -> Result<()> {
    match percents.iter().find(|percent| !(0.0..=100.0).contains(*percent)) {
        Some(percent) => Err(body.unbuilt(format!("percent must be in [0,100], got [{percent:?}]: [{}]", body.name))),
        None if percents.is_empty() => Err(body.unbuilt(format!("[percents] must not be empty: [{}]", body.name))),
        None => Ok(()),
    }
}

fn read_method(param: Param) -> Result<Method> {
    let (mut compression, mut digits) = (100.0, 3);
    param.each(|inner| {
        match (param.key, inner.key) {
            ("tdigest", "compression") => compression = inner.double()?,
            ("hdr", "number_of_significant_value_digits") => digits = inner.integer()?,
            _ => return Err(inner.unknown()),
        }
        Ok(())
    })?;
    match (param.key, digits) {
        ("hdr", 0..=5) => Ok(Method::Hdr { digits: digits as u32 }),
        ("hdr", _) => Err(param.illegal("[numberOfSignificantValueDigits] must be between 0 and 5")),
        _ if compression >= 0.0 => Ok(Method::Digest { compression }),
        _ => Err(param.illegal(format!("[compression] must be greater than or equal to 0. Found [{compression:?}]"))),
    }
}

pub(super) fn median_deviation(body: &Body) -> Result<Kind> {
    let mut compression = 1_000.0;
    let source =
        source::with(body, |param| match param.key {
            "compression" => match param.double()? {
                found if found > 0.0 => Ok(found),
                found => Err(param
                    .illegal(format!("[compression] must be greater than 0. Found [{found:?}] in [{}]", body.name))),
            }
            .map(|given| compression = given),
            _ => Err(param.unknown()),
        })?;
    Ok(Kind::Metric(source, Metric::MedianDeviation { compression }))
}

pub(super) fn geo_bounds(body: &Body) -> Result<Kind> {
    let mut wrap_longitude = true;
    let source = source::of_field(body, |param| match param.key {
        "wrap_longitude" => param.boolean().map(|given| wrap_longitude = given),
        _ => Err(param.unknown()),
    })?;
    Ok(Kind::Metric(source, Metric::GeoBounds { wrap_longitude }))
}

pub(super) fn geo_centroid(body: &Body) -> Result<Kind> {
    Ok(Kind::Metric(source::of_field(body, |param| Err(param.unknown()))?, Metric::GeoCentroid))
}
