//! The state as it will be, and the changes that lead there.

use std::collections::BTreeMap;
use std::sync::Arc;

use shoal_model::{Change, ClusterState, Diff, Error, IndexId, IndexMeta, NodeId, Result, ShutdownKind};

use crate::allocator::Allocator;
use crate::deadlines::Deadlines;

/// What the master decides from. A clone costs nothing.
#[derive(Clone)]
pub(crate) struct Knowledge {
    pub state: ClusterState,
    pub allocator: Allocator,
    pub deadlines: Deadlines,
    /// The time of the batch that is being planned, or of the last one.
    pub now_millis: i64,
}

impl Knowledge {
    /// The one step that walks the state.
    pub fn new(state: ClusterState) -> Self {
        Self { allocator: Allocator::new(&state), deadlines: Deadlines::new(&state), state, now_millis: 0 }
    }

    /// When a `Task::Tick` would next find something to do.
    pub fn next_due(&self) -> Option<i64> {
        self.allocator.next_due.into_iter().chain(self.deadlines.next(&self.state).map(|(due, _)| due)).min()
    }

    pub fn index(&self, name: &str) -> Result<&Arc<IndexMeta>> {
        self.state.index_named(name).ok_or_else(|| Error::index_not_found(name))
    }

    /// Nothing, if the index is that way already.
    pub fn put_index(&self, mut index: IndexMeta) -> Option<Change> {
        if self.state.index(index.id).is_some_and(|old| **old == index) {
            return None;
        }
        index.version = self.state.version.next();
        Some(Change::PutIndex(Arc::new(index)))
    }

    pub fn is_stopping(&self, node: NodeId) -> bool {
        self.state.shutdown(node).is_some_and(|notice| notice.kind != ShutdownKind::Restarted)
    }

    /// The node for which this is least makes the best primary.
    pub fn reluctance_to_lead(&self, node: NodeId) -> (bool, u64) {
        (self.is_stopping(node), self.allocator.loads.of(node).primaries)
    }
}

pub(crate) struct Draft {
    pub known: Knowledge,
    changes: Vec<Change>,
    /// Where in `changes` each index and shard is put. A later version takes that place, so a diff holds each once.
    places: BTreeMap<(IndexId, Option<u32>), usize>,
}

impl Draft {
    pub fn new(known: Knowledge) -> Self {
        Self { known, changes: Vec::new(), places: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn push(&mut self, mut change: Change) {
        self.extend(crate::snapshots::spent_seeds(&self.known.state, &change));
        let follow_up = match &change {
            Change::PutIndex(index) => crate::rebuilds::follow_up(&self.known, index),
            // It may come back from the recycle bin within this diff.
            Change::DeleteIndex(id) => {
                self.places.extract_if((*id, None)..=(*id, Some(u32::MAX)), |_, _| true).for_each(drop);
                Vec::new()
            }
            _ => Vec::new(),
        };
        let Knowledge { state, allocator, deadlines, .. } = &mut self.known;
        deadlines.follow(state, &change);
        if let Change::PutShard(_, routing) = &mut change {
            routing.version = state.version.next();
        }
        allocator.apply(state, &change);
        let end = self.changes.len();
        let place = match &change {
            Change::PutIndex(index) => *self.places.entry((index.id, None)).or_insert(end),
            Change::PutShard(shard, _) => *self.places.entry((shard.index, Some(shard.number))).or_insert(end),
            _ => end,
        };
        match self.changes.get_mut(place) {
            Some(earlier) => *earlier = change,
            None => self.changes.push(change),
        }
        self.extend(follow_up);
    }

    pub fn extend(&mut self, changes: impl IntoIterator<Item = Change>) {
        changes.into_iter().for_each(|change| self.push(change));
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.changes
    }

    pub fn finish(mut self) -> (Knowledge, Option<Diff>) {
        if self.is_empty() {
            return (self.known, None);
        }
        let state = &mut self.known.state;
        state.version = state.version.next();
        let diff = Diff { term: state.term, version: state.version, changes: self.changes };
        (self.known, Some(diff))
    }
}
