//! Steering the master's allocator, and asking it why.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_model::{Change, NodeId, ShutdownKind};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reroute {
    pub commands: Vec<Command>,
    /// Gives the shards that have failed too often another try.
    pub retry_failed: bool,
    /// A command that is refused is passed over, where it would otherwise fail them all.
    pub skips_refused: bool,
}

/// Nodes are given by name or by id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub index: String,
    pub shard: u32,
    pub node: String,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    MoveTo(String),
    Cancel { allow_primary: bool },
    AllocateReplica,
    AllocateStalePrimary { accept_data_loss: bool },
    AllocateEmptyPrimary { accept_data_loss: bool },
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::MoveTo(_) => "move",
            Self::Cancel { .. } => "cancel",
            Self::AllocateReplica => "allocate_replica",
            Self::AllocateStalePrimary { .. } => "allocate_stale_primary",
            Self::AllocateEmptyPrimary { .. } => "allocate_empty_primary",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShutdownRequest {
    /// A name or an id.
    pub node: String,
    /// With the reason for it. `None` takes the notice back.
    pub notice: Option<(ShutdownKind, String)>,
}

/// What only the master knows. Each is answered in JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    /// The body of `_cluster/allocation/explain`. With no copy named, it is about the first that is unassigned.
    Explain { copy: Option<CopyName>, include_yes_decisions: bool, include_disk_info: bool },
    /// A [`Rehearsal`].
    Rehearse(Reroute),
    /// The status of these nodes' shutdowns, or with none named, of all.
    Shutdowns(Vec<String>),
    /// A [`NodeReport`] for each data node.
    Nodes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyName {
    pub index: String,
    pub shard: u32,
    pub is_primary: bool,
    /// Tells one replica from another.
    pub node: Option<String>,
}

/// What a reroute would do.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rehearsal {
    /// For each command, why it was carried out or refused.
    pub decisions: Vec<Value>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NodeReport {
    pub node: NodeId,
    pub shards: u64,
    pub shard_bytes: u64,
    /// The total and the free bytes of its volumes, once it has told this master.
    pub disk: Option<(u64, u64)>,
}
