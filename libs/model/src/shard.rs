//! Where the copies of a shard are, and which of them can be trusted.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::units::format_instant;
use crate::{CopyId, IndexMeta, NodeId, PrimaryTerm, ShardTally, StateVersion};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardRouting {
    /// The state version that last changed this.
    pub version: StateVersion,
    pub term: PrimaryTerm,
    /// The copies that hold every acknowledged write. Empty only until the shard first starts.
    pub in_sync: Vec<CopyId>,
    pub primary: Option<Assignment>,
    /// Each is on a node of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<Assignment>,
    /// Why there is no primary, if there can be none for now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Arc<str>>,
    /// The primary that is opening may start though it is not in sync: somebody has accepted the loss.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub accepts_stale: bool,
    /// The nodes that may have files of the shard, other than those with a started copy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leftovers: Vec<Leftover>,
    /// Why the shard last came to lack a copy. Cleared once it is complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortage: Option<Arc<Shortage>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tiering: Option<Arc<crate::cold::Tiering>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub node: NodeId,
    pub state: CopyState,
    /// The state version that made the assignment. It names it for life, through promotion and demotion.
    pub since: StateVersion,
    /// Known once it has started.
    pub copy: Option<CopyId>,
    /// The node whose copy this one takes the place of when it starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<NodeId>,
    /// A recovery with next to nothing to copy, which does not queue behind the others.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_quick: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CopyState {
    /// The node is creating the copy, opening the one that it has, or recovering it from the primary.
    Initializing,
    Started,
}

/// What an assignment has left on a node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leftover {
    pub node: NodeId,
    /// Unknown if it never started.
    pub copy: Option<CopyId>,
    pub state: LeftoverState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LeftoverState {
    Kept,
    /// The node has left, and its place is held for a while in case it returns.
    Awaited {
        since_millis: i64,
    },
    Damaged,
    /// The shard is complete without it, so the node deletes it.
    Obsolete {
        since_millis: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortage {
    pub cause: Cause,
    pub at_millis: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Arc<str>>,
    /// The node of each recent assignment that failed, the latest last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_on: Vec<NodeId>,
    /// How many failures count towards `index.allocation.max_retries`.
    #[serde(default)]
    pub attempts: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    IndexCreated,
    ReplicaAdded,
    NodeLeft,
    AllocationFailed,
    Cancelled,
    ForcedEmptyPrimary,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::IndexCreated => "INDEX_CREATED",
            Self::ReplicaAdded => "REPLICA_ADDED",
            Self::NodeLeft => "NODE_LEFT",
            Self::AllocationFailed => "ALLOCATION_FAILED",
            Self::Cancelled => "REROUTE_CANCELLED",
            Self::ForcedEmptyPrimary => "FORCED_EMPTY_PRIMARY",
        }
    }
}

impl Shortage {
    pub fn new(cause: Cause, at_millis: i64) -> Self {
        Self { cause, at_millis, details: None, failed_on: Vec::new(), attempts: 0 }
    }
}

impl Assignment {
    pub fn initializing(node: NodeId, since: StateVersion) -> Self {
        Self { node, state: CopyState::Initializing, since, copy: None, replaces: None, is_quick: false }
    }

    #[must_use]
    pub fn started(self, copy: CopyId) -> Self {
        Self { state: CopyState::Started, copy: Some(copy), replaces: None, is_quick: false, ..self }
    }

    pub fn is_started(&self) -> bool {
        self.state == CopyState::Started
    }
}

impl Leftover {
    pub fn awaited_since(&self) -> Option<i64> {
        if let LeftoverState::Awaited { since_millis } = self.state { Some(since_millis) } else { None }
    }
}

impl ShardRouting {
    /// The primary first.
    pub fn assignments(&self) -> impl Iterator<Item = &Assignment> {
        self.primary.iter().chain(&self.replicas)
    }

    pub fn assignment_on(&self, node: NodeId) -> Option<&Assignment> {
        self.assignments().find(|assignment| assignment.node == node)
    }

    pub fn leftover_on(&self, node: NodeId) -> Option<&Leftover> {
        self.leftovers.iter().find(|leftover| leftover.node == node)
    }

    /// Where the copy on `node` is being moved to.
    pub fn moving_from(&self, node: NodeId) -> Option<&Assignment> {
        self.replicas.iter().find(|replica| replica.replaces == Some(node))
    }

    /// The nodes that may have files of the shard. One may be named twice.
    pub fn holders(&self) -> impl Iterator<Item = NodeId> {
        self.assignments().map(|assignment| assignment.node).chain(self.leftovers.iter().map(|leftover| leftover.node))
    }

    /// The copies that serve reads, the primary first.
    pub fn active_copies(&self) -> impl Iterator<Item = &Assignment> {
        self.assignments().filter(|assignment| assignment.is_started())
    }

    pub fn in_sync_copies(&self) -> impl Iterator<Item = CopyId> {
        self.in_sync.iter().copied()
    }

    /// The node whose primary is serving.
    pub fn active_primary(&self) -> Option<NodeId> {
        self.primary.filter(|primary| primary.state == CopyState::Started).map(|primary| primary.node)
    }

    /// Whether every wanted copy has started and no other is in sync or on its way. Any other copy can then be deleted.
    pub fn is_complete(&self, replicas: u32) -> bool {
        let copies = self.assignments().count();
        copies > replicas as usize && self.in_sync.len() == copies && self.assignments().all(Assignment::is_started)
    }

    /// Why a copy is missing. A shard that has never been placed has no record of its own.
    pub fn shortage_in(&self, index: &IndexMeta) -> Shortage {
        self.shortage.as_deref().cloned().unwrap_or_else(|| Shortage::new(Cause::IndexCreated, index.created_millis))
    }

    /// The same, as the REST API shows it.
    pub fn unassigned_info(&self, index: &IndexMeta) -> Value {
        let Shortage { cause, at_millis, details, attempts, .. } = self.shortage_in(index);
        let mut info = json!({"reason": cause.name(), "at": format_instant(at_millis)});
        if attempts > 0 {
            info["failed_allocation_attempts"] = attempts.into();
        }
        if let Some(details) = details {
            info["details"] = (*details).into();
        }
        info
    }

    pub fn tally(&self, replicas: u32) -> ShardTally {
        let active_primaries = u64::from(self.active_primary().is_some());
        let active = self.active_copies().count() as u64;
        let relocating = self.replicas.iter().filter(|replica| replica.replaces.is_some()).count() as u64;
        let placed = self.assignments().count() as u64 - relocating;
        let unassigned = (1 + u64::from(replicas)).saturating_sub(placed);
        let awaited = self.leftovers.iter().filter_map(Leftover::awaited_since).count() as u64;
        ShardTally {
            active_primaries,
            active,
            relocating,
            initializing: placed.saturating_sub(active),
            unassigned,
            delayed: awaited.min(unassigned.saturating_sub(u64::from(self.primary.is_none()))),
            lost_primaries: u64::from(active_primaries == 0 && (self.failure.is_some() || !self.in_sync.is_empty())),
        }
    }
}
