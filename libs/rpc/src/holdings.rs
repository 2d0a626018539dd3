//! What a data node holds.

use serde::{Deserialize, Serialize};
use shoal_model::{Result, ShardId};
use shoal_resources::vitals::Space;

use crate::shards::{OfShards, ShardStats};
use crate::wire::service;

service! {
    pub trait HoldingsService {
        fn holdings(Depth) -> Holdings;
        /// What searches see of each of this node's copies, in request order.
        fn segments(OfShards) -> Vec<Result<Vec<SegmentReport>>>;
    }
}

/// How much to say about the shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Depth {
    Nothing,
    Sum,
    EachShard,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Holdings {
    /// The working ones, by path.
    pub volumes: Vec<(String, Space)>,
    /// The most memory that writes hold before they are in segments.
    pub buffer_limit: u64,
    pub filter_hits: u64,
    pub filter_misses: u64,
    pub filter_evictions: u64,
    /// In its primaries: the live ones and the deleted ones.
    pub primary_docs: (u64, u64),
    pub sum: ShardStats,
    pub shards: Vec<(ShardId, ShardStats)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SegmentReport {
    /// The sequence number of its first document, which no other segment of the copy has.
    pub generation: u64,
    pub docs: u64,
    pub deleted_docs: u64,
    pub bytes: u64,
    pub fielddata_bytes: u64,
    /// Whether a flush has covered all of its documents.
    pub is_flushed: bool,
    pub format: u32,
}
