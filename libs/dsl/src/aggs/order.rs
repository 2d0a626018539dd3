//! The order of an aggregation's buckets.

use shoal_model::{Error, ErrorKind, Result};

use super::param::Param;
use super::{Aggregation, Kind, Metric, Stat};
use crate::json;

const MAX_CRITERIA: usize = 32;
const SINGLE_BUCKETS_ONLY: &str = "Buckets can only be sorted on a sub-aggregator path that is built out of zero or \
    more single-bucket aggregations within the path and a final single-bucket or a metrics aggregation at the path end.";

/// At least one criterion. Ties go to the lower key.
#[derive(Clone, Debug, PartialEq)]
pub struct Order(Vec<Criterion>);

#[derive(Clone, Debug, PartialEq)]
pub struct Criterion {
    pub by: OrderBy,
    pub ascending: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OrderBy {
    Count,
    Key,
    Path(Path),
}

/// Leads from a bucket to a number in one of its sub-aggregations.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// A position among the bucket's children.
    pub child: usize,
    /// A position among the children of each single bucket from there on.
    pub rest: Vec<usize>,
    pub measure: Measure,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    DocCount,
    Stat {
        stat: Stat,
        sigma: f64,
    },
    Cardinality,
    Percentile(f64),
    /// The percent of the values that lie below this one.
    Rank(f64),
    MedianDeviation,
    WeightedAvg,
}

impl Order {
    pub(super) fn by(by: OrderBy, ascending: bool) -> Self {
        Self(vec![Criterion { by, ascending }])
    }

    /// The cells of a grid: the fullest first, and of those the last.
    pub(super) fn of_cells() -> Self {
        Self([OrderBy::Count, OrderBy::Key].map(|by| Criterion { by, ascending: false }).into())
    }

    pub fn criteria(&self) -> &[Criterion] {
        &self.0
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|criterion| if let OrderBy::Path(path) = &criterion.by { Some(path) } else { None })
    }

    pub fn starts_with_key(&self) -> bool {
        matches!(self.0[..], [Criterion { by: OrderBy::Key, .. }, ..])
    }

    /// Whether the buckets with the most documents come first.
    pub fn starts_with_most(&self) -> bool {
        matches!(self.0[..], [Criterion { by: OrderBy::Count, ascending: false }, ..])
    }

    pub(super) fn parse(param: Param, children: &[Aggregation]) -> Result<Self> {
        let empty = || param.failed(Error::parsing("Must specify at least one field for [order]"));
        let mut criteria = Vec::new();
        for item in param.items() {
            if criteria.len() == MAX_CRITERIA {
                return Err(param.illegal(format!("an order may have at most [{MAX_CRITERIA}] criteria")));
            }
            // Of several keys in one object, OpenSearch takes the last.
            let (key, direction) = item.object()?.iter().next_back().ok_or_else(empty)?;
            let direction = json::string(key, direction).map_err(|cause| param.failed(cause))?;
            let ascending = direction.eq_ignore_ascii_case("asc");
            if !ascending && !direction.eq_ignore_ascii_case("desc") {
                return Err(param.failed(Error::parsing(format!("Unknown order direction [{direction}]"))));
            }
            let by = match key.as_str() {
                "_count" => OrderBy::Count,
                "_key" | "_term" | "_time" => OrderBy::Key,
                path => OrderBy::Path(resolve(path, children).map_err(|reason| invalid_path(path, reason))?),
            };
            criteria.push(Criterion { by, ascending });
        }
        if criteria.is_empty() { Err(empty()) } else { Ok(Self(criteria)) }
    }
}

fn invalid_path(path: &str, reason: String) -> Error {
    Error::new(ErrorKind::AggregationExecution, format!("Invalid aggregation order path [{path}]. {reason}"))
        .caused_by(Error::illegal_argument(reason))
}

/// Reads `a>b>name`, `name.key` or `name[key]`.
fn resolve(path: &str, mut children: &[Aggregation]) -> Result<Path, String> {
    let mut names: Vec<&str> = path.split('>').map(str::trim).collect();
    let last = names.pop().unwrap_or_default();
    let keyed = last.strip_suffix(']').map_or_else(|| last.rsplit_once('.'), |open| open.split_once('['));
    let (last, key) = keyed.map_or((last, None), |(name, key)| (name, Some(key)));

    let mut steps = Vec::new();
    for name in names {
        let (position, child) = find(children, name)?;
        if !child.kind.is_single_bucket() {
            return Err(format!("{SINGLE_BUCKETS_ONLY} [{name}] is not single-bucket."));
        }
        steps.push(position);
        children = &child.children;
    }
    let (position, target) = find(children, last)?;
    steps.push(position);
    Ok(Path { child: steps.remove(0), rest: steps, measure: measure(target, key)? })
}

fn find<'a>(children: &'a [Aggregation], name: &str) -> Result<(usize, &'a Aggregation), String> {
    children.iter().enumerate().find(|(_, child)| child.name == name).ok_or_else(|| {
        format!(
            "The provided aggregation [{name}] either does not exist, or is a pipeline aggregation and cannot be used \
             to sort the buckets."
        )
    })
}

impl Kind {
    /// The one number that a metric gives.
    pub fn single_measure(&self) -> Option<Measure> {
        match self {
            Self::Metric(_, Metric::Single(stat)) => Some(Measure::Stat { stat: *stat, sigma: 0.0 }),
            Self::Metric(_, Metric::Cardinality { .. }) => Some(Measure::Cardinality),
            Self::Metric(_, Metric::MedianDeviation { .. }) => Some(Measure::MedianDeviation),
            Self::WeightedAvg(_) => Some(Measure::WeightedAvg),
            _ => None,
        }
    }

    /// One of the several numbers that a metric gives.
    pub fn named_measure(&self, key: &str) -> Option<Measure> {
        let stat = |extended, sigma| Some(Measure::Stat { stat: Stat::named(key, extended)?, sigma });
        match self {
            Self::Metric(_, Metric::Stats) => stat(false, 0.0),
            Self::Metric(_, Metric::ExtendedStats { sigma }) => stat(true, *sigma),
            Self::Metric(_, Metric::Percentiles(wanted)) if wanted.ranks => key.parse().ok().map(Measure::Rank),
            Self::Metric(_, Metric::Percentiles(_)) => {
                key.parse().ok().filter(|percent| (0.0..=100.0).contains(percent)).map(Measure::Percentile)
            }
            _ => None,
        }
    }

    pub(crate) fn has_named_measures(&self) -> bool {
        matches!(self, Self::Metric(_, Metric::Stats | Metric::ExtendedStats { .. } | Metric::Percentiles(_)))
    }
}

fn measure(Aggregation { name, kind, .. }: &Aggregation, key: Option<&str>) -> Result<Measure, String> {
    let only = |measure, kind: &str, own: &str| match key {
        Some(key) if key != own => Err(format!(
            "Ordering on a {kind} aggregation can only be done on its {own}. Either drop the key (a la \"{name}\") or \
             change it to \"{own}\" (a la \"{name}.{own}\")"
        )),
        _ => Ok(measure),
    };
    if let Some(measure) = kind.single_measure() {
        only(measure, "single-value metrics", "value")
    } else if kind.has_named_measures() {
        let key = key.ok_or("When ordering on a multi-value metrics aggregation a metric name must be specified.")?;
        kind.named_measure(key)
            .ok_or_else(|| format!("Unknown metric name [{key}] on multi-value metrics aggregation [{name}]"))
    } else if kind.is_single_bucket() {
        only(Measure::DocCount, "single-bucket", "doc_count")
    } else {
        Err(SINGLE_BUCKETS_ONLY.to_owned())
    }
}
