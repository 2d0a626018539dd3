//! The `aggs` of a search request. What depends on a field's type is kept as written, for each shard to resolve.

mod composite;
mod documents;
mod filters;
mod geo;
mod histogram;
mod metric;
mod moving;
mod order;
mod param;
mod parse;
mod pipeline;
mod range;
mod scope;
mod significant;
mod source;
mod terms;
#[cfg(test)]
mod tests;
mod validate;

use std::ops::Deref;

use serde_json::Value;
use shoal_model::Result;

pub use composite::{Composite, CompositeSource, Grouping};
pub use documents::{MatrixStats, ScriptedMetric, TopHits, WeightedAvg};
pub use filters::{Adjacency, Filters};
pub use geo::{Cells, Distance, GeoGrid};
pub use histogram::{AUTO_UNITS, AutoDateHistogram, Bounds, DateHistogram, Histogram, Layout, VariableWidth};
pub use metric::{Method, Metric, Percentiles, Stat};
pub use moving::{Model, MovingAverage};
pub use order::{Criterion, Measure, Order, OrderBy, Path};
pub use pipeline::{BucketsPath, Pipeline, Step, Summary};
pub use range::{IpRange, IpRanges, Range, RangeOf, Ranges};
pub use scope::{Sampler, Scope};
pub use significant::{Heuristic, Significant, TextSource};
pub use source::{Source, ValueType};
pub use terms::{MultiTerms, Ranking, RareTerms, Selection, Selections, Terms};

use crate::query::Query;

/// The most aggregations in a request, at all levels together.
pub(crate) const MAX_AGGREGATIONS: usize = 4_096;
/// The most levels of aggregations within aggregations.
pub const MAX_DEPTH: usize = 32;
/// The most fields in one `composite`, `multi_terms` or `matrix_stats`.
pub(crate) const MAX_SOURCES: usize = 128;

/// The top-level aggregations of a request.
#[derive(Clone, Debug, Default)]
pub struct Aggregations {
    roots: Vec<Aggregation>,
    pipelines: Vec<Pipeline>,
    total: usize,
}

impl Aggregations {
    pub fn parse(value: &Value) -> Result<Self> {
        parse::aggregations(value)
    }

    /// Above every [`Aggregation::id`].
    pub fn total(&self) -> usize {
        self.total
    }

    /// Each comes after those that it reads.
    pub fn pipelines(&self) -> &[Pipeline] {
        &self.pipelines
    }

    /// Whether a shard with no matches can still add to the answer.
    pub fn needs_every_shard(&self) -> bool {
        self.roots.iter().any(Aggregation::looks_beyond_matches)
    }
}

impl Deref for Aggregations {
    type Target = [Aggregation];

    fn deref(&self) -> &[Aggregation] {
        &self.roots
    }
}

#[derive(Clone, Debug)]
pub struct Aggregation {
    /// Its number in the request, the same wherever the request is parsed.
    pub id: usize,
    pub name: String,
    /// As the request spells it: `terms`, `avg`.
    pub type_name: &'static str,
    pub meta: Option<Value>,
    pub kind: Kind,
    pub children: Vec<Aggregation>,
    /// Each comes after those that it reads.
    pub pipelines: Vec<Pipeline>,
}

impl Aggregation {
    fn looks_beyond_matches(&self) -> bool {
        match &self.kind {
            Kind::Terms(Terms { ranking, .. }) | Kind::MultiTerms(MultiTerms { ranking, .. })
                if ranking.min_doc_count == 0 =>
            {
                true
            }
            Kind::Significant(_) | Kind::Scope(Scope::Global) => true,
            _ => self.children.iter().any(Self::looks_beyond_matches),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Kind {
    Terms(Terms),
    MultiTerms(MultiTerms),
    RareTerms(RareTerms),
    /// `significant_terms` and `significant_text`.
    Significant(Box<Significant>),
    GeoGrid(Box<GeoGrid>),
    Composite(Composite),
    Histogram(Histogram),
    DateHistogram(Box<DateHistogram>),
    AutoDateHistogram(AutoDateHistogram),
    VariableWidth(VariableWidth),
    /// `range`, `date_range` and `geo_distance`.
    Ranges(Ranges),
    IpRanges(IpRanges),
    Filters(Filters),
    Adjacency(Adjacency),
    Filter(Box<Query>),
    Missing(Source),
    Scope(Scope),
    Sampler(Sampler),
    Metric(Source, Metric),
    WeightedAvg(Box<WeightedAvg>),
    MatrixStats(MatrixStats),
    TopHits(TopHits),
    Scripted(Box<ScriptedMetric>),
}

impl Kind {
    /// Whether it has exactly one bucket, which an order's path may then go through.
    pub(crate) fn is_single_bucket(&self) -> bool {
        matches!(self, Self::Filter(_) | Self::Missing(_) | Self::Scope(_) | Self::Sampler(_))
    }

    pub fn is_metric(&self) -> bool {
        matches!(
            self,
            Self::Metric(..) | Self::WeightedAvg(_) | Self::MatrixStats(_) | Self::TopHits(_) | Self::Scripted(_)
        )
    }

    fn has_many_buckets(&self) -> bool {
        !self.is_single_bucket() && !self.is_metric()
    }
}
