//! The phases of a search: one request per node, however many shards it touches.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_dsl::json::Object;
use shoal_dsl::query::Statistics;
use shoal_dsl::{SearchSource, Slice};
use shoal_model::{Error, ShardId, StateVersion};
use shoal_reduce::aggs::Partials;
use shoal_reduce::suggest::Suggestions;
use shoal_reduce::{RankedHit, Slot, Summary};

use crate::shards::Timed;
use crate::wire::service;

/// In the refusal of a search whose queue is full: how long that queue will take.
pub const BACKLOG_MILLIS: &str = "backlog_millis";

service! {
    /// Dropping the future of a call cancels its work.
    pub trait SearchService {
        /// The statistics of the query's terms, summed over the shards.
        fn statistics(ShardSearch) -> Reply<Statistics>;
        fn query(QueryRequest) -> Reply<QueryResponse>;
        /// Ranks the next page of a scroll. Hits stay on offer until they are fetched.
        fn scroll(ScrollRequest) -> Reply<QueryResponse>;
        /// Reads documents of the last ranking. This ends a context that is not a scroll's.
        fn fetch(FetchRequest) -> Reply<Fetched>;
        /// Returns how many shards were let go.
        fn release(Release) -> usize;
        /// Pins the shards as they are now. A second call with the same id adds shards.
        fn open_point(OpenPoint) -> Reply<()>;
        fn points(()) -> Vec<PointReport>;
        /// Explains one document of one shard, if it is there.
        fn explain(ExplainRequest) -> Reply<Option<Explained>>;
        /// How each shard reads the query. A shard that cannot read it is a failure.
        fn describe(ShardSearch) -> Reply<Vec<(ShardId, String)>>;
        /// The JSON of one document's term vectors, with the statistics of one shard.
        fn term_vectors(VectorsRequest) -> Reply<Bytes>;
        fn clear_caches(ClearCaches) -> ();
        /// Answers at once, however busy the node is, with the state that it has applied.
        fn probe(()) -> StateVersion;
    }
}

/// Names a search that a node keeps open, with the snapshots that it pins. A point in time has one id on all nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContextId(pub u64);

impl ContextId {
    /// So that an id from before a restart finds nothing, and nobody can guess another's.
    pub fn random() -> Self {
        Self(shoal_model::chance::number() >> 1)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Reply<T> {
    pub answer: T,
    /// The shards that had no part in the answer.
    pub failures: Vec<ShardFailure>,
    /// How many other searches the node has in hand.
    pub queue: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardFailure {
    pub shard: ShardId,
    pub error: Error,
}

/// A search body, and the shards of one node that it is for.
#[derive(Serialize, Deserialize)]
pub struct ShardSearch {
    /// A node that is behind this catches up first.
    pub state: StateVersion,
    pub source: Arc<SearchSource>,
    /// What `now` means in date math, on every shard and every page.
    pub now_millis: i64,
    /// In slot order.
    pub shards: Vec<ShardTarget>,
    /// Reads the shards as this point in time has them.
    pub point: Option<ContextId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShardTarget {
    pub slot: Slot,
    pub shard: ShardId,
    /// The query of the aliases through which the index was reached.
    pub filter: Option<Arc<Value>>,
    /// From `indices_boost`.
    pub boost: Option<f32>,
    /// The part of this shard that a slice covers, unless that is all of it.
    pub slice: Option<Slice>,
}

#[derive(Serialize, Deserialize)]
pub struct QueryRequest {
    pub search: ShardSearch,
    /// Scores by these instead of each shard's own.
    pub statistics: Option<Arc<Statistics>>,
    /// Opens a scroll that lasts this long between pages.
    pub scroll: Option<Duration>,
    pub timeout: Option<Duration>,
    pub max_buckets: usize,
    /// Unless told, an index's settings say whether a search for no hits is cached.
    pub request_cache: Option<bool>,
    /// Whether to leave out the shards that cannot match.
    pub may_skip: bool,
    /// How inner hits show their totals.
    pub total_as_int: bool,
    /// No other node takes part, so this one cuts the page and fetches it at once.
    pub alone: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ScrollRequest {
    pub context: ContextId,
    /// Unless told, the scroll lasts as long as it did before.
    pub keep_alive: Option<Duration>,
    pub alone: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct QueryResponse {
    /// For a coordinator that continues a scroll which it did not start.
    pub source: Option<Arc<SearchSource>>,
    pub summary: Summary,
    /// The node's best, in order, unless it is alone.
    pub hits: Vec<RankedHit>,
    /// From a node that is alone.
    pub page: Option<Fetched>,
    pub aggregations: Option<Partials>,
    pub suggestions: Suggestions,
    pub profiles: Vec<Profile>,
    /// Present if there is something to fetch or to scroll through.
    pub context: Option<ContextId>,
}

/// Some sections of a shard's entry in `profile`.
#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub shard: ShardId,
    pub sections: Object,
}

#[derive(Serialize, Deserialize)]
pub struct FetchRequest {
    pub context: ContextId,
    /// By slot and sequence number.
    pub hits: Vec<(Slot, u64)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Fetched {
    pub json: Bytes,
    /// Where the object of each hit is in `json`, in the order asked. It is empty for a hit whose shard failed.
    pub spans: Vec<Range<usize>>,
    pub profiles: Vec<Profile>,
}

impl Fetched {
    /// The JSON of the hit at this place, unless its shard failed.
    pub fn hit(&self, place: usize) -> Option<&[u8]> {
        self.json.get(self.spans.get(place)?.clone()).filter(|hit| !hit.is_empty())
    }
}

#[derive(Serialize, Deserialize)]
pub enum Release {
    These(Vec<ContextId>),
    AllScrolls,
}

#[derive(Serialize, Deserialize)]
pub struct OpenPoint {
    pub state: StateVersion,
    pub id: ContextId,
    pub shards: Vec<ShardTarget>,
    pub created_millis: i64,
    pub keep_alive: Duration,
}

/// One node's part of a point in time.
#[derive(Serialize, Deserialize)]
pub struct PointReport {
    pub id: ContextId,
    pub shards: Vec<ShardId>,
    pub created_millis: i64,
    pub keep_alive: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct ExplainRequest {
    pub search: ShardSearch,
    pub id: String,
    /// Whether the document came with a routing value, which a mapping can require.
    pub routed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct VectorsRequest {
    pub search: ShardSearch,
    /// `None` for a document that came with the request.
    pub id: Option<String>,
    pub source: Bytes,
    pub options: Object,
}

#[derive(Serialize, Deserialize)]
pub struct Explained {
    pub matched: bool,
    /// The JSON of the document as a hit, with its `_explanation`.
    pub hit: Bytes,
}

#[derive(Serialize, Deserialize)]
pub struct ClearCaches {
    pub shards: Vec<ShardId>,
    pub requests: bool,
    /// The filter cache is cleared for the whole node.
    pub filters: bool,
}

/// What a shard's searches have done, beyond the totals of their two phases.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchStats {
    /// By the names that requests give in `stats`.
    pub groups: BTreeMap<String, GroupStats>,
    pub suggest: Timed,
    pub scrolls: ContextStats,
    pub points: ContextStats,
    pub cache_hits: u64,
    pub cache_misses: u64,
    pub cache_evictions: u64,
    pub cache_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupStats {
    pub query: Timed,
    pub fetch: Timed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextStats {
    pub open: u64,
    pub closed: Timed,
}
