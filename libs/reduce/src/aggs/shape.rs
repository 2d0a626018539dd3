//! What a shard's mapping decided about an aggregation.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use shoal_dsl::aggs::Bounds;

use super::{Format, KeyKind};

/// It is the same in every bucket of the aggregation's parent, so it travels once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    /// Whether the index has the field.
    pub mapped: bool,
    pub format: Format,
    /// The type of a `terms` aggregation's keys. None if there are no values to give it one.
    pub keys: Option<KeyKind>,
    /// Whether indices gave keys of types that cannot be merged.
    pub keys_conflict: bool,
    /// The ends of each range, in the order of the request. An open end is infinite.
    pub ranges: Vec<(f64, f64)>,
    /// The keys that a date histogram's buckets must reach.
    pub extended_bounds: Bounds<i64>,
    /// How many documents the background of significant terms has.
    pub superset_size: u64,
    /// One for each source, where a key has several.
    pub parts: Vec<Shape>,
}

impl Shape {
    pub(super) fn part(&self, place: usize) -> &Self {
        static UNKNOWN: LazyLock<Shape> = LazyLock::new(Shape::default);
        self.parts.get(place).unwrap_or(&UNKNOWN)
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        let (superset_size, mut parts) = (self.superset_size + other.superset_size, std::mem::take(&mut self.parts));
        parts.iter_mut().zip(other.parts.drain(..)).for_each(|(part, other)| part.merge(other));
        let (keys, conflict) = match (self.keys, other.keys) {
            (Some(a), Some(b)) if a != b => match (a, b) {
                (KeyKind::Double, KeyKind::Long | KeyKind::Unsigned)
                | (KeyKind::Long | KeyKind::Unsigned, KeyKind::Double) => (Some(KeyKind::Double), false),
                _ => (Some(a), true),
            },
            (a, b) => (a.or(b), false),
        };
        let keys_conflict = conflict || self.keys_conflict || other.keys_conflict;
        if other.mapped && !self.mapped {
            *self = other;
        }
        (self.keys, self.keys_conflict, self.superset_size, self.parts) = (keys, keys_conflict, superset_size, parts);
    }
}
