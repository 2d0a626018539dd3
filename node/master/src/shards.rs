//! What nodes report: that they came or went, and what became of their shards.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use shoal_model::restore::{SEED, Seed};
use shoal_model::{
    Cause, Change, ClusterState, CopyId, IndexId, Leftover, LeftoverState, Node, NodeId, ShardId, Shutdown,
    ShutdownKind, StateVersion,
};
use shoal_rpc::master::{DropCopy, Dropped, ShardStarted};

use crate::cluster_settings;
use crate::draft::Knowledge;
use crate::edit::ShardEdit;

/// The shards that one task changes. Each step sees those before it.
struct Edits<'a> {
    known: &'a Knowledge,
    shards: BTreeMap<ShardId, ShardEdit<'a>>,
}

impl<'a> Edits<'a> {
    fn new(known: &'a Knowledge) -> Self {
        Self { known, shards: BTreeMap::new() }
    }

    fn of(&mut self, shard: ShardId) -> Option<&mut ShardEdit<'a>> {
        Some(match self.shards.entry(shard) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(ShardEdit::new(self.known, shard)?),
        })
    }

    fn finish(self) -> impl Iterator<Item = Change> {
        self.shards.into_values().filter_map(ShardEdit::finish)
    }
}

/// A new process has none of the old one's assignments, and only the copies that it lists.
pub(crate) fn join(known: &Knowledge, node: Node, copies: &[(ShardId, CopyId)]) -> Vec<Change> {
    let (state, id, mut edits) = (&known.state, node.id, Edits::new(known));
    let restarted = format!("node [{}] has restarted", node.name);
    let lost: Arc<str> = format!("node [{}] no longer has the in-sync copy of this shard", node.name).into();
    for shard in known.allocator.loads.held_by(id).chain(known.allocator.loads.left_on(id)) {
        let Some(edit) = edits.of(shard) else { continue };
        if edit.routing.assignment_on(id).is_some() {
            edit.end(id, LeftoverState::Kept);
            edit.note_shortage(Cause::NodeLeft, Some(&restarted));
        }
        if edit.depends_on(id) {
            // The allocator clears this, if the copy is among those listed.
            edit.routing.failure = Some(lost.clone());
        }
        edit.put_leftover(Leftover { node: id, copy: None, state: LeftoverState::Kept });
        edit.forget_failures();
    }
    for &(shard, copy) in copies {
        let Some(edit) = edits.of(shard) else { continue };
        let listed_before = edit.routing.leftover_on(id).and_then(|leftover| leftover.copy);
        if listed_before.is_none_or(|other| !edit.routing.in_sync.contains(&other)) {
            edit.put_leftover(Leftover { node: id, copy: Some(copy), state: LeftoverState::Kept });
        }
    }
    if node.roles.data {
        known.allocator.given_up().for_each(|shard| edits.of(shard).into_iter().for_each(ShardEdit::forget_failures));
    }
    let is_first = state.nodes().all(|other| other.id == id);
    let notice = state.shutdown(id).filter(|notice| matches!(notice.kind, ShutdownKind::Restart { .. }));
    let notice = notice.map(|notice| Shutdown { kind: ShutdownKind::Restarted, ..Shutdown::clone(notice) });
    ([Change::PutNode(Arc::new(node))].into_iter())
        .chain(notice.map(|notice| Change::PutShutdown(id, Arc::new(notice))))
        .chain(is_first.then(|| cluster_settings::without_transient(state)).flatten())
        .chain(edits.finish())
        .collect()
}

/// The node's copies stay in sync until a primary goes on without them, so that a full restart can use any of them.
pub(crate) fn leave(known: &Knowledge, node: &Node) -> Vec<Change> {
    let id = node.id;
    let left = format!("node [{}] has left", node.name);
    let lost: Arc<str> = format!("{left} with an in-sync copy of this shard").into();
    let release = |shard| {
        let mut edit = ShardEdit::new(known, shard)?;
        edit.end(id, LeftoverState::Awaited { since_millis: known.now_millis });
        edit.note_shortage(Cause::NodeLeft, Some(&left));
        if edit.depends_on(id) {
            edit.routing.failure = Some(lost.clone());
        }
        edit.finish()
    };
    known.allocator.loads.held_by(id).filter_map(release).chain([Change::RemoveNode(id)]).collect()
}

/// A new shard has nothing to lose, so it does not wait to see whether a silent node comes back.
pub(crate) fn suspect(known: &mut Knowledge, nodes: Vec<NodeId>) -> Vec<Change> {
    let before = std::mem::replace(&mut known.allocator.suspects, nodes.into_iter().collect());
    let (known, suspects) = (&*known, &known.allocator.suspects);
    if suspects.len() >= known.allocator.data_nodes {
        return Vec::new();
    }
    let release = |(node, shard): (NodeId, ShardId)| {
        known.state.shard(shard).filter(|routing| routing.in_sync.is_empty())?;
        let mut edit =
            ShardEdit::new(known, shard).filter(|_| known.state.record(SEED, &Seed::name(shard)).is_none())?;
        edit.end(node, LeftoverState::Kept);
        edit.finish()
    };
    let newly = suspects.iter().copied().filter(|node| !before.contains(node));
    newly.flat_map(|node| known.allocator.loads.held_by(node).map(move |it| (node, it))).filter_map(release).collect()
}

pub(crate) fn started(known: &Knowledge, reports: Vec<ShardStarted>) -> Vec<Change> {
    let mut edits = Edits::new(known);
    for ShardStarted { shard, term, since, copy } in reports {
        let Some(edit) = edits.of(shard).filter(|edit| edit.routing.term == term) else { continue };
        let found = edit.routing.assignments().find(|it| it.since == since && !it.is_started()).copied();
        match found {
            Some(primary) if found == edit.routing.primary => edit.start_primary(primary, copy),
            Some(replica) => edit.start_replica(replica, copy),
            None => {}
        }
    }
    edits.finish().collect()
}

pub(crate) fn failed(
    known: &Knowledge,
    shard: ShardId,
    since: StateVersion,
    reason: &str,
    is_damaged: bool,
) -> Option<Change> {
    let mut edit = ShardEdit::new(known, shard)?;
    let node = edit.routing.assignments().find(|assignment| assignment.since == since)?.node;
    edit.fail(node, reason, if is_damaged { LeftoverState::Damaged } else { LeftoverState::Kept }, true);
    edit.finish()
}

pub(crate) fn drop_copies(known: &Knowledge, requests: Vec<DropCopy>) -> Vec<Change> {
    let mut edits = Edits::new(known);
    for DropCopy { shard, term, dropped } in requests {
        let is_from_primary = |edit: &&mut ShardEdit| edit.routing.term == term && edit.routing.primary.is_some();
        let Some(edit) = edits.of(shard).filter(is_from_primary) else { continue };
        match dropped {
            Dropped::Absent(copy) => edit.distrust(copy),
            Dropped::Failed { since, reason } => {
                let Some(replica) = edit.routing.replicas.iter().find(|replica| replica.since == since) else {
                    continue;
                };
                // The fault may be the network's, which heals unannounced: so this never uses up the retries.
                edit.fail(replica.node, &reason, LeftoverState::Kept, false);
            }
        }
    }
    edits.finish().collect()
}

pub(crate) fn purged(state: &ClusterState, node: NodeId, index: IndexId) -> Option<Change> {
    let holders = state.tombstone(index)?;
    let rest: Vec<NodeId> = holders.iter().copied().filter(|holder| *holder != node).collect();
    if rest.is_empty() {
        return Some(Change::ForgetTombstone(index));
    }
    (rest.len() < holders.len()).then_some(Change::PutTombstone(index, rest))
}
