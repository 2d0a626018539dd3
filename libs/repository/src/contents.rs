//! What a snapshot consists of. Each of these is stored as JSON.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shoal_model::restore::{Blob, ShardOutline, SnapshotId, StoredShard};
use shoal_model::{IndexId, NodeId};

/// What a listing of snapshots shows of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: SnapshotId,
    pub name: String,
    pub state: State,
    pub indices: Vec<IndexSummary>,
    pub include_global_state: bool,
    pub metadata: Option<Map<String, Value>>,
    pub start_millis: i64,
    pub end_millis: Option<i64>,
    pub failures: Vec<ShardFailure>,
    /// Why it has failed as a whole.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    InProgress,
    Success,
    /// Some shards are missing.
    Partial,
    Failed,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::InProgress => "IN_PROGRESS",
            Self::Success => "SUCCESS",
            Self::Partial => "PARTIAL",
            Self::Failed => "FAILED",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexSummary {
    pub name: Arc<str>,
    pub id: IndexId,
    pub shards: u32,
    pub data_stream: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardFailure {
    pub index: Arc<str>,
    pub shard: u32,
    pub node: Option<NodeId>,
    pub reason: String,
}

impl Summary {
    /// All, successful and failed. A snapshot that has not ended counts none.
    pub fn shard_counts(&self) -> [u64; 3] {
        let (total, failed) =
            (self.indices.iter().map(|index| u64::from(index.shards)).sum(), self.failures.len() as u64);
        match self.state {
            State::Success | State::Partial => [total, total - failed.min(total), failed],
            State::InProgress | State::Failed => [0; 3],
        }
    }
}

/// Names every blob that a snapshot needs, so that collecting garbage reads one thing for each snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub indices: Vec<StoredIndex>,
    /// A `GlobalState`.
    pub global_state: Option<Blob>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredIndex {
    pub name: Arc<str>,
    /// An `IndexOutline`.
    pub outline: Blob,
    /// `None` for one that failed.
    pub shards: Vec<Option<StoredShard>>,
}

impl Manifest {
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let shards = self.indices.iter().flat_map(|index| index.shards.iter().flatten());
        let outlines = self.indices.iter().map(|index| index.outline);
        shards.flat_map(StoredShard::blobs).chain(outlines).chain(self.global_state)
    }
}

/// All that the restore of one shard needs to know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub outline: ShardOutline,
    /// One for each segment.
    pub files: Vec<Blob>,
}
