//! What is said to the master about the cold tier.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shoal_model::cold::{Ages, ColdPointer};
use shoal_model::{ClusterId, IndexMeta, NodeId, PrimaryTerm, ShardId, StateVersion};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ColdTask {
    /// From a primary. Ignored if its term has ended, or the pointer is not of the next generation.
    Publish { shard: ShardId, term: PrimaryTerm, pointer: ColdPointer },
    /// From a primary. Ignored if its term has ended.
    Age { shard: ShardId, term: PrimaryTerm, ages: Ages },
    /// Creates indices from another cluster's manifests: all of them, or none.
    Restore(Vec<ColdIndex>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColdIndex {
    pub meta: Arc<IndexMeta>,
    /// For each shard that has cold segments: its manifest, and the operations that they cover.
    pub shards: Vec<Option<(ColdPointer, u64)>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ColdRequest {
    Holds(Holds),
    /// Lists what other clusters have in the bucket.
    Catalog,
    Restore(RestoreCold),
}

/// From a data node: it needs no object but those of the manifests in a state, apart from some shards'.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holds {
    pub node: NodeId,
    pub state: StateVersion,
    pub except: Vec<ShardId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RestoreCold {
    /// Names or wildcards, with commas between. All indices, if absent.
    pub indices: Option<String>,
    pub cluster: Option<ClusterId>,
    /// Whether a shard that has no manifest may start empty.
    pub partial: bool,
}
