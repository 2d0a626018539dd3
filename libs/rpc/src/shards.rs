//! Maintenance and statistics of the shards on a data node.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use shoal_model::{Error, NodeId, Result, ShardId, StateVersion};

use crate::wire::service;

service! {
    /// Each method answers its shards in request order.
    pub trait ShardService {
        /// Goes to primaries, which pass it on to their replicas. Answers when the work is done.
        fn maintain(Maintain) -> Vec<Result<Copies>>;
        /// Of this node's copies.
        fn stats(OfShards) -> Vec<Result<ShardStats>>;
        /// How this node's copies came to it, or how far they have come.
        fn recoveries(OfShards) -> Vec<Result<RecoveryReport>>;
    }
}

#[derive(Serialize, Deserialize)]
pub struct OfShards {
    pub state: StateVersion,
    pub shards: Vec<ShardId>,
}

#[derive(Serialize, Deserialize)]
pub struct Maintain {
    pub state: StateVersion,
    pub shards: Vec<ShardId>,
    pub task: Maintenance,
    pub primary_only: bool,
}

/// How many copies of a shard did something, and why the others that were asked did not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Copies {
    pub successful: u32,
    pub failures: Vec<(NodeId, Error)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecoveryReport {
    pub origin: Origin,
    /// What fills a copy that began empty.
    #[serde(default)]
    pub seed: Option<shoal_model::restore::SeedSource>,
    pub stage: RecoveryStage,
    pub started_millis: i64,
    /// So far, unless it is done.
    pub took_millis: u64,
    /// The part of that spent on copying or opening files.
    pub files_millis: u64,
    pub files: Amount,
    pub bytes: Amount,
    pub operations: Amount,
    pub throttled_millis: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    #[default]
    Empty,
    Existing,
    Peer(NodeId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecoveryStage {
    #[default]
    Starting,
    Files,
    Operations,
    Done,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    pub total: u64,
    /// What the node had already.
    pub reused: u64,
    pub recovered: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maintenance {
    Refresh,
    /// Waits for the refresh that is due anyway.
    AwaitRefresh,
    Flush,
    /// With no limit and no expunging, runs the merges that are due anyway.
    ForceMerge {
        max_segments: Option<usize>,
        only_expunge_deletes: bool,
        flush: bool,
    },
}

/// How often something happened since the shard opened, and how long it took in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timed {
    pub count: u64,
    pub nanos: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardStats {
    /// Searchable documents.
    pub docs: u64,
    /// Documents that are deleted, and still in a segment.
    pub deleted_docs: u64,
    pub segments: u64,
    pub store_bytes: u64,
    /// Memory held by writes that are not yet in a segment.
    pub buffered_bytes: u64,
    /// What a restart would replay.
    pub translog_operations: u64,
    pub translog_bytes: u64,
    /// How many sequence numbers are given out, and how many of those are durable.
    pub operations: u64,
    pub durable_operations: u64,
    /// How many are durable on every in-sync copy, as far as this one knows.
    pub committed_operations: u64,
    pub index: Timed,
    pub index_failed: u64,
    pub delete: Timed,
    pub noop_updates: u64,
    pub get_found: Timed,
    pub get_missing: Timed,
    pub query: Timed,
    pub fetch: Timed,
    pub search: crate::search::SearchStats,
    pub refresh: Timed,
    pub flush: Timed,
    pub merge: Timed,
    pub merged_docs: u64,
    pub merged_bytes: u64,
    /// Bytes in memory, by field.
    pub fielddata: BTreeMap<String, u64>,
    /// Bytes of the suggestions' dictionaries, by field.
    pub completion: BTreeMap<String, u64>,
    /// Bytes of the segments, by what they hold.
    pub parts: BTreeMap<String, u64>,
    pub cached_filters: u64,
    pub cached_filter_bytes: u64,
    pub recoveries_as_source: u64,
    pub recoveries_as_target: u64,
    pub recovery_throttled_millis: u64,
}

impl AddAssign for Timed {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.nanos += other.nanos;
    }
}

impl AddAssign<&Self> for ShardStats {
    fn add_assign(&mut self, other: &Self) {
        macro_rules! add {
            ($($($field:ident).+),*) => { $(self.$($field).+ += other.$($field).+;)* };
        }
        add! {
            docs, deleted_docs, segments, store_bytes, buffered_bytes, translog_operations, translog_bytes, operations,
            durable_operations, committed_operations, index, index_failed, delete, noop_updates, get_found, get_missing,
            query, fetch, refresh, flush, merge, merged_docs, merged_bytes, cached_filters, cached_filter_bytes,
            recoveries_as_source, recoveries_as_target, recovery_throttled_millis, search.suggest, search.scrolls.open,
            search.scrolls.closed, search.points.open, search.points.closed, search.cache_hits, search.cache_misses,
            search.cache_evictions, search.cache_bytes
        }
        for (sums, more) in [
            (&mut self.fielddata, &other.fielddata),
            (&mut self.completion, &other.completion),
            (&mut self.parts, &other.parts),
        ] {
            more.iter().for_each(|(name, bytes)| *sums.entry(name.clone()).or_default() += bytes);
        }
        for (name, group) in &other.search.groups {
            let sum = self.search.groups.entry(name.clone()).or_default();
            sum.query += group.query;
            sum.fetch += group.fetch;
        }
    }
}

impl<'a> std::iter::Sum<&'a Self> for ShardStats {
    fn sum<I: Iterator<Item = &'a Self>>(shards: I) -> Self {
        let mut sum = Self::default();
        shards.for_each(|shard| sum += shard);
        sum
    }
}
