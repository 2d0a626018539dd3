//! The partial result of every aggregation that has buckets.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

use shoal_model::{Error, ErrorKind, Result};

use super::{Partial, Shape, merge_each};

/// A term; a date histogram's instant; a histogram's number of intervals; or the position of a range or a filter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    Bytes(#[serde(with = "serde_bytes")] Box<[u8]>),
    Long(i64),
    Unsigned(u64),
    Double(Real),
    /// A value from each of several sources.
    Tuple(Box<[Key]>),
    /// In a tuple, for a source that has no value.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyKind {
    Bytes,
    Long,
    Unsigned,
    Double,
}

impl Key {
    pub fn position(position: usize) -> Self {
        Self::Unsigned(position as u64)
    }

    /// Empty unless it is a tuple.
    pub fn parts(&self) -> &[Self] {
        if let Self::Tuple(parts) = self { parts } else { &[] }
    }

    /// As a double, where some index has doubles in the field.
    fn widened(self, shape: &Shape) -> Self {
        match (self.as_f64(), self) {
            (_, Self::Tuple(parts)) => Self::Tuple(
                parts.into_iter().enumerate().map(|(place, part)| part.widened(shape.part(place))).collect(),
            ),
            (Some(value), _) if shape.keys == Some(KeyKind::Double) => Self::Double(Real(value)),
            (_, key) => key,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Bytes(term) => term.len(),
            _ => self.parts().iter().map(|part| size_of::<Self>() + part.heap_bytes()).sum(),
        }
    }

    pub(super) fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Bytes(_) | Self::Tuple(_) | Self::Missing => None,
            Self::Long(value) => Some(value as f64),
            Self::Unsigned(value) => Some(value as f64),
            Self::Double(Real(value)) => Some(value),
        }
    }
}

/// A double with a total order.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Real(pub f64);

impl Ord for Real {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Real {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Real {}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bucket {
    pub count: u64,
    /// The part of [`BucketSet::error`] that comes from shards which did return this bucket.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub covered_error: u64,
    /// How many documents have a significant term in the background.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub background: u64,
    /// One for each sub-aggregation. Those left off at the end are empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Partial>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Bucket {
    pub(super) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.covered_error += other.covered_error;
        self.background += other.background;
        merge_each(&mut self.children, other.children);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BucketSet {
    pub buckets: BTreeMap<Key, Bucket>,
    /// The documents in the buckets that shards left out.
    pub other_count: u64,
    /// The most documents that a bucket which no shard returned can have. None if the order gives no bound.
    pub error: Option<u64>,
    /// How many shards were merged into this.
    pub shards: u32,
    /// How many documents significant terms were sought in.
    pub subset_size: u64,
    /// The coarsest unit that a shard of an `auto_date_histogram` rounded to.
    pub level: u8,
}

impl Default for BucketSet {
    fn default() -> Self {
        Self::complete(BTreeMap::new())
    }
}

impl BucketSet {
    /// All the buckets of one shard.
    pub fn complete(buckets: BTreeMap<Key, Bucket>) -> Self {
        Self { buckets, other_count: 0, error: Some(0), shards: 1, subset_size: 0, level: 0 }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.other_count += other.other_count;
        self.error = self.error.zip(other.error).map(|(a, b)| a + b);
        self.shards += other.shards;
        self.subset_size += other.subset_size;
        self.level = self.level.max(other.level);
        other.buckets.into_iter().for_each(|(key, bucket)| self.add(key, bucket));
    }

    pub fn add(&mut self, key: Key, other: Bucket) {
        match self.buckets.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(other)),
            Entry::Occupied(entry) => entry.into_mut().merge(other),
        }
    }

    /// Joins the buckets whose new keys are equal.
    pub(super) fn rekey(&mut self, new_key: impl Fn(Key) -> Key) {
        std::mem::take(&mut self.buckets).into_iter().for_each(|(key, bucket)| self.add(new_key(key), bucket));
    }

    /// For a field that has different types in different indices.
    pub(super) fn reconcile_keys(&mut self, shape: &Shape, name: &str) -> Result<()> {
        let shapes = || shape.parts.iter().chain([shape]);
        if shapes().any(|shape| shape.keys_conflict) {
            let reason = format!(
                "Merging/Reducing the aggregations failed when computing the aggregation [{name}] because the field you \
                 gave in the aggregation query existed as two different types in two different indices"
            );
            return Err(Error::new(ErrorKind::AggregationExecution, reason));
        }
        if shapes().any(|shape| shape.keys == Some(KeyKind::Double)) {
            self.rekey(|key| key.widened(shape));
        }
        Ok(())
    }

    /// Removes the bucket of a range or a filter. One that no document fell in is empty.
    pub(super) fn take(&mut self, position: usize) -> Bucket {
        self.buckets.remove(&Key::position(position)).unwrap_or_default()
    }
}
