//! The recycle bin. A deleted index leaves the state like any other, but gets no tombstone, so its files stay.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ClusterState, Error, IndexId, IndexMeta, NodeId, RecordKind, Result, ShardRouting};

/// By index id, a [`Recycled`].
pub const RECYCLED: RecordKind = RecordKind("recycled");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recycled {
    pub id: IndexId,
    pub name: Arc<str>,
    pub deleted_millis: i64,
    /// Of one copy of each shard, as last reported.
    pub bytes: u64,
    pub holders: Vec<NodeId>,
    /// The [`Remains`] as JSON. Every node holds the record, and text is a tenth the size of a tree.
    pub remains: String,
}

#[derive(Serialize, Deserialize)]
pub struct Remains {
    pub meta: IndexMeta,
    /// With leftovers in place of their assignments.
    pub shards: Vec<ShardRouting>,
    /// Where it stood in its lifecycle policy.
    pub managed: Option<Value>,
}

impl Recycled {
    pub fn remains(&self) -> Result<Remains> {
        serde_json::from_str(&self.remains)
            .map_err(|error| Error::corrupt(format!("[{}] in the recycle bin cannot be read: {error}", self.name)))
    }
}

impl Remains {
    /// The first shard that no node in the cluster has an in-sync copy of.
    pub fn absent_shard(&self, state: &ClusterState) -> Option<usize> {
        self.shards.iter().position(|shard| {
            let present = shard.leftovers.iter().filter(|leftover| state.node(leftover.node).is_some());
            !shard.in_sync.is_empty() && !present.filter_map(|it| it.copy).any(|copy| shard.in_sync.contains(&copy))
        })
    }
}

impl ClusterState {
    pub fn is_recycled(&self, index: IndexId) -> bool {
        self.record(RECYCLED, &index.to_string()).is_some()
    }

    pub fn recycled(&self, index: IndexId) -> Option<Recycled> {
        self.record(RECYCLED, &index.to_string())?.parse().ok()
    }

    pub fn recycle_bin(&self) -> impl Iterator<Item = Recycled> {
        self.records(RECYCLED, "").filter_map(|(_, record)| record.parse().ok())
    }
}
