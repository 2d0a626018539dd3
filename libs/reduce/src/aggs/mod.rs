//! What shards found for a request's aggregations, how that is merged, and how the answer is written.

mod answer;
mod buckets;
mod decimal;
mod distinct;
mod format;
mod geo;
mod matrix;
mod pipeline;
mod quantiles;
mod rank;
mod render;
mod shape;
mod significance;
mod stats;
#[cfg(test)]
mod tests;
mod top_hits;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_dsl::aggs::Aggregations;
use shoal_model::{Error, ErrorKind};

pub use buckets::{Bucket, BucketSet, Key, KeyKind, Real};
pub use decimal::DecimalFormat;
pub use distinct::Distinct;
pub use format::Format;
pub use geo::{Centroid, Extent};
pub use matrix::Matrix;
pub use quantiles::Quantiles;
pub use rank::{Ranked, compare_composite, keep_first};
pub use render::render;
pub use shape::Shape;
pub use significance::{Frequencies, Significance};
pub use stats::{Stats, Sum, Weighted};
pub use top_hits::{FetchedHit, Hits};

/// The results of one shard, or of several merged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Partials {
    /// One for each aggregation at any level, by its id.
    pub shapes: Vec<Shape>,
    /// One for each top-level aggregation.
    pub roots: Vec<Partial>,
    /// A shard stopped early, because its buckets alone were more than an answer may have.
    pub has_too_many_buckets: bool,
}

impl Partials {
    /// Adds the results of other shards. Nothing is pruned before [`render`], so the order of merging is free.
    pub fn merge(&mut self, other: Self, aggregations: &Aggregations) {
        debug_assert_eq!(other.shapes.len(), aggregations.total());
        self.shapes.iter_mut().zip(other.shapes).for_each(|(shape, other)| shape.merge(other));
        self.has_too_many_buckets |= other.has_too_many_buckets;
        merge_each(&mut self.roots, other.roots);
    }

    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        weight(&self.roots)
    }
}

/// The result of one aggregation within one bucket of its parent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Partial {
    /// It saw no value.
    #[default]
    Empty,
    Buckets(BucketSet),
    Stats(Stats),
    Distinct(Distinct),
    Quantiles(Quantiles),
    Weighted(Weighted),
    Extent(Extent),
    Centroid(Centroid),
    Matrix(Matrix),
    Hits(Hits),
    /// What the `combine_script` of a `scripted_metric` gave on each shard.
    States(Vec<Value>),
}

impl Partial {
    fn merge(&mut self, other: Self) {
        match (self, other) {
            (this @ Self::Empty, other) => *this = other,
            (Self::Buckets(this), Self::Buckets(other)) => this.merge(other),
            (Self::Stats(this), Self::Stats(other)) => this.merge(&other),
            (Self::Distinct(this), Self::Distinct(other)) => this.merge(&other),
            (Self::Quantiles(this), Self::Quantiles(other)) => this.merge(&other),
            (Self::Weighted(this), Self::Weighted(other)) => this.merge(&other),
            (Self::Extent(this), Self::Extent(other)) => this.merge(&other),
            (Self::Centroid(this), Self::Centroid(other)) => this.merge(&other),
            (Self::Matrix(this), Self::Matrix(other)) => this.merge(&other),
            (Self::Hits(this), Self::Hits(other)) => this.merge(other),
            (Self::States(this), Self::States(other)) => this.extend(other),
            (_, other) => debug_assert!(matches!(other, Self::Empty), "one aggregation gave two kinds of result"),
        }
    }
}

fn weight(partials: &[Partial]) -> usize {
    let bucket =
        |(key, bucket): (&Key, &Bucket)| size_of::<(Key, Bucket)>() + key.heap_bytes() + weight(&bucket.children);
    let heap = |partial: &Partial| match partial {
        Partial::Empty | Partial::Stats(_) | Partial::Weighted(_) | Partial::Extent(_) | Partial::Centroid(_) => 0,
        Partial::Buckets(set) => set.buckets.iter().map(bucket).sum(),
        Partial::Distinct(distinct) => distinct.heap_bytes(),
        Partial::Quantiles(quantiles) => quantiles.heap_bytes(),
        Partial::Matrix(matrix) => matrix.heap_bytes(),
        Partial::Hits(hits) => hits.hits.iter().map(|hit| size_of_val(hit) + hit.json.len()).sum(),
        Partial::States(states) => states.iter().map(json_bytes).sum(),
    };
    size_of_val(partials) + partials.iter().map(heap).sum::<usize>()
}

/// About how many bytes a value holds.
pub fn json_bytes(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(json_bytes).sum(),
            Value::Object(members) => {
                members.iter().map(|(key, value)| size_of::<String>() + key.len() + json_bytes(value)).sum()
            }
            _ => 0,
        }
}

/// A list of siblings may stop early: the rest are empty.
fn merge_each(partials: &mut Vec<Partial>, others: Vec<Partial>) {
    partials.resize_with(partials.len().max(others.len()), Partial::default);
    partials.iter_mut().zip(others).for_each(|(partial, other)| partial.merge(other));
}

pub fn too_many_buckets(count: usize, limit: usize) -> Error {
    let reason = format!(
        "Trying to create too many buckets. Must be less than or equal to: [{limit}] but was [{count}]. This \
         limit can be set by changing the [search.max_buckets] cluster level setting."
    );
    Error::new(ErrorKind::TooManyBuckets, reason).with("max_buckets", limit)
}
