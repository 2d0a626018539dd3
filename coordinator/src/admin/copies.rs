//! The copies of a shard as the REST API lists them: one for each that is wanted, assigned or not.

use serde_json::{Value, json};
use shoal_model::{Assignment, IndexMeta, NodeId, ShardRouting};

#[derive(Clone, Copy)]
pub(crate) struct ListedCopy {
    pub is_primary: bool,
    pub assignment: Option<Assignment>,
    /// Where it is being moved to or, if it is the target of a move, from.
    pub other_node: Option<NodeId>,
    /// It waits for its node to return.
    pub is_delayed: bool,
}

impl ListedCopy {
    /// The primary first. The target of a move is not listed apart from its source.
    pub fn all(index: &IndexMeta, routing: &ShardRouting) -> impl Iterator<Item = Self> {
        let tally = routing.tally(index.settings.number_of_replicas);
        let missing = |is_primary, is_delayed| Self { is_primary, assignment: None, other_node: None, is_delayed };
        let missing_replicas = tally.unassigned.saturating_sub(routing.primary.is_none().into());
        let placed = routing.assignments().filter(|assignment| assignment.replaces.is_none());
        (routing.primary.is_none().then(|| missing(true, false)).into_iter())
            .chain(placed.map(|assignment| Self::assigned(routing, *assignment)))
            .chain((0..missing_replicas).map(move |place| missing(false, place < tally.delayed)))
    }

    pub fn assigned(routing: &ShardRouting, assignment: Assignment) -> Self {
        let stands_for = assignment.replaces.unwrap_or(assignment.node);
        Self {
            is_primary: routing.primary.is_some_and(|primary| primary.node == stands_for),
            assignment: Some(assignment),
            other_node: assignment.replaces.or(routing.moving_from(assignment.node).map(|target| target.node)),
            is_delayed: false,
        }
    }

    pub fn node(self) -> Option<NodeId> {
        self.assignment.map(|assignment| assignment.node)
    }

    pub fn state(self) -> &'static str {
        match self.assignment {
            None => "UNASSIGNED",
            Some(assignment) if !assignment.is_started() => "INITIALIZING",
            Some(_) if self.other_node.is_some() => "RELOCATING",
            Some(_) => "STARTED",
        }
    }

    /// Where its data is to come from, unless it has started.
    pub fn recovery_source(self, routing: &ShardRouting) -> Option<&'static str> {
        match self.assignment {
            Some(assignment) if assignment.is_started() => None,
            _ if !self.is_primary || self.other_node.is_some() => Some("PEER"),
            _ if routing.in_sync.is_empty() => Some("EMPTY_STORE"),
            _ => Some("EXISTING_STORE"),
        }
    }

    /// Whether the shard's shortage is about this copy.
    pub fn is_missing(self) -> bool {
        self.assignment.is_none_or(|assignment| !assignment.is_started() && assignment.replaces.is_none())
    }

    pub fn to_json(self) -> Value {
        json!({"state": self.state(), "primary": self.is_primary, "node": self.node(), "relocating_node": self.other_node})
    }
}
