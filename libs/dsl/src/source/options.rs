//! The smaller parts of a search body: slices, points in time, and boosts of indices.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_model::units::parse_time;
use shoal_model::{Error, Result};

use crate::json::{self, Object};

/// Part `id` of `max` disjoint parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slice {
    pub id: u32,
    pub max: u32,
}

impl Slice {
    /// The slice, and the field that tells the documents of a shard apart.
    pub fn parse(options: &Object) -> Result<(Self, String)> {
        let (mut id, mut max, mut field) = (None, None, "_id".to_owned());
        for (key, value) in options {
            match key.as_str() {
                "id" => id = Some(json::integer(key, value)?),
                "max" => max = Some(json::integer(key, value)?),
                "field" => field = json::string(key, value)?,
                _ => return Err(json::unknown_field("slice", key)),
            }
        }
        let refuse = |key, reason| Err(json::failed_field("slice", key, Error::illegal_argument(reason)));
        match (id, max) {
            (Some(..0), _) => refuse("id", "id must be greater than or equal to 0"),
            (_, Some(..2)) => refuse("max", "max must be greater than 1"),
            (Some(id), Some(max)) if id >= max => refuse("max", "max must be greater than id"),
            (Some(id), Some(max)) => Ok((Self { id: id as u32, max: max as u32 }, field)),
            _ => Err(Error::illegal_argument("[slice] needs both [id] and [max]")),
        }
    }

    /// Whether this covers any of the shard at `place` among `shards`. Slices take whole shards while there are enough.
    pub fn touches(self, place: u32, shards: u32) -> bool {
        if self.max < shards { place % self.max == self.id } else { self.id % shards == place }
    }

    /// What this covers of a shard that it touches, unless that is all of it.
    pub fn within(self, place: u32, shards: u32) -> Option<Self> {
        let max = self.max / shards + u32::from(place < self.max % shards);
        (max > 1).then_some(Self { id: self.id / shards, max })
    }
}

#[derive(Debug)]
pub struct PointInTime {
    pub id: String,
    /// Unless told, it expires when it would have.
    pub keep_alive: Option<Duration>,
}

impl PointInTime {
    pub(super) fn parse(options: &Object) -> Result<Self> {
        let (mut id, mut keep_alive) = (None, None);
        for (key, value) in options {
            match key.as_str() {
                "id" => id = Some(json::string(key, value)?),
                "keep_alive" => keep_alive = parse_time(&json::string(key, value)?, key)?,
                _ => return Err(json::unknown_field("pit", key)),
            }
        }
        Ok(Self { id: id.ok_or_else(|| Error::illegal_argument("point in time id is not provided"))?, keep_alive })
    }
}

/// Names or patterns with their boosts, as one object or as an array of objects of one key.
pub(super) fn indices_boost(value: &Value) -> Result<Vec<(String, f32)>> {
    let mut boosts = Vec::new();
    for item in json::one_or_many(value) {
        let entries = json::object("indices_boost", item)?;
        if value.is_array() && entries.len() != 1 {
            return Err(Error::parsing("Expected exactly one index in each object of [indices_boost]"));
        }
        for (index, boost) in entries {
            let boost = json::float(index, boost)?;
            if !(boost.is_finite() && boost >= 0.0) {
                return Err(Error::illegal_argument(format!("boost must be a positive float, got {boost:?}")));
            }
            boosts.push((index.clone(), boost));
        }
    }
    Ok(boosts)
}
