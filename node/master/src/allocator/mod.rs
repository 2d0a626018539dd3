//! Where copies go. The allocator follows each change, so deciding never walks the state.
//!
//! `loads` keeps its tallies, and `agenda` what has yet to be decided. `rules` says where a copy may be and `choice`
//! where it is best off. `decide` takes one shard a step forward, `balance` finds a move worth making, and `round` runs
//! them at the end of each batch.

mod agenda;
mod balance;
mod choice;
mod decide;
pub(crate) mod disks;
pub(crate) mod explain;
mod loads;
pub(crate) mod round;
mod rules;

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdSet;
use shoal_model::{Change, ClusterState, IndexId, IndexMeta, Node, NodeId, ShardId, ShardRouting, ShutdownKind};

use self::agenda::{Agenda, Subject, Wait};
use self::balance::Search;
pub(crate) use self::choice::{Choice, Pause};
use self::loads::Loads;
pub(crate) use self::rules::Refusal;

/// Persistent like the state, so that a draft that fails to commit is simply dropped.
#[derive(Clone, Default)]
pub(crate) struct Allocator {
    pub loads: Loads,
    pub data_nodes: usize,
    pub next_due: Option<i64>,
    /// The nodes that have fallen silent. They get a copy only if no other can.
    pub suspects: OrdSet<NodeId>,
    agenda: Agenda,
    search: Search,
    /// Each awareness attribute, and how many values it has.
    zones: Arc<Vec<(String, usize)>>,
    /// The indices with `auto_expand_replicas`, and those of them whose number of replicas may be out of date.
    expanding: OrdSet<IndexId>,
    to_expand: OrdSet<IndexId>,
    /// The indices that the master has blocked for lack of disk space.
    flooded: OrdSet<IndexId>,
}

impl Allocator {
    pub fn new(state: &ClusterState) -> Self {
        let mut allocator = Self { next_due: Some(0), ..Self::default() };
        // In the order of the tallies' keys, so that each grows at its end.
        let mut indices: Vec<_> = state.all_indices().collect();
        indices.sort_by_cached_key(|index| index.id);
        for index in indices {
            allocator.note_index(index);
            let settings = &index.settings.allocation;
            let is_confined = !settings.filters.is_empty() || settings.shards_per_node.is_some();
            for (shard, routing) in index.shards().zip(state.shards(index.id)) {
                allocator.loads.add(shard, routing);
                allocator.note_spread(shard, routing);
                let has_excess = routing.replicas.len() > index.settings.number_of_replicas as usize;
                if is_confined || has_excess || !routing.is_complete(index.settings.number_of_replicas) {
                    allocator.agenda.put(Subject::Shard(shard), Wait::Change(0), 0);
                }
            }
        }
        allocator.survey(state);
        allocator
    }

    /// Applies a change to the state, and follows it.
    pub fn apply(&mut self, state: &mut ClusterState, change: &Change) {
        let needs_survey = self.follow(state, change);
        state.apply_change(change);
        if needs_survey {
            self.survey(state);
        }
    }

    /// Whether the change alters the nodes or the rules.
    fn follow(&mut self, before: &ClusterState, change: &Change) -> bool {
        let is_data_node = |id| before.node(id).is_some_and(|node| node.roles.data);
        match change {
            Change::PutNode(node) => {
                self.loads.set_disk(node.id, None);
                self.review_leftovers(node.id);
                return node.roles.data || is_data_node(node.id);
            }
            Change::RemoveNode(node) => {
                self.loads.forget_node(*node);
                return is_data_node(*node);
            }
            Change::PutSettings(settings) => return settings.allocation != before.settings().allocation,
            Change::PutShutdown(node, _) | Change::RemoveShutdown(node) => {
                // How long the node's copies are awaited may have changed.
                self.review_leftovers(*node);
                return true;
            }
            Change::PutIndex(index) => self.follow_index(before, index),
            Change::DeleteIndex(index) => self.forget_index(before, *index),
            Change::PutShard(shard, routing) => self.follow_shard(before, *shard, routing),
            _ => {}
        }
        false
    }

    fn review_leftovers(&mut self, node: NodeId) {
        self.loads.left_on(node).for_each(|shard| self.agenda.put(Subject::Shard(shard), Wait::Nothing, 0));
    }

    fn follow_index(&mut self, before: &ClusterState, index: &IndexMeta) {
        let (old, new) = (before.index(index.id).map(|old| &old.settings), &index.settings);
        if old.is_some_and(|old| old.number_of_replicas == new.number_of_replicas && old.allocation == new.allocation) {
            return;
        }
        self.note_index(index);
        index.shards().for_each(|shard| self.agenda.put(Subject::Shard(shard), Wait::Nothing, 0));
        if old.is_some() {
            self.agenda.put(Subject::Spread(index.id), Wait::Balance, 0);
            self.search.note_change();
        }
    }

    fn note_index(&mut self, index: &IndexMeta) {
        let settings = &index.settings.allocation;
        let expands = settings.auto_expand.0.is_some();
        let sets =
            [(&mut self.expanding, expands), (&mut self.to_expand, expands), (&mut self.flooded, settings.is_flooded)];
        for (set, is_member) in sets {
            if is_member {
                set.insert(index.id)
            } else {
                set.remove(&index.id)
            };
        }
    }

    fn forget_index(&mut self, before: &ClusterState, index: IndexId) {
        for (number, routing) in (0..).zip(before.shards(index)) {
            let shard = ShardId { index, number };
            self.release(before, shard, routing, &ShardRouting::default());
            self.loads.forget_size(shard);
            self.agenda.remove(Subject::Shard(shard));
        }
        self.agenda.remove(Subject::Spread(index));
        for set in [&mut self.expanding, &mut self.to_expand, &mut self.flooded] {
            set.remove(&index);
        }
    }

    fn follow_shard(&mut self, before: &ClusterState, shard: ShardId, routing: &ShardRouting) {
        let Some(old) = before.shard(shard) else { return };
        self.release(before, shard, old, routing);
        self.loads.add(shard, routing);
        self.note_spread(shard, routing);
        self.agenda.put(Subject::Shard(shard), Wait::Nothing, 0);
    }

    /// Takes `old` out of the tallies, and wakes whatever waits for something that it held and `new` does not.
    fn release(&mut self, before: &ClusterState, shard: ShardId, old: &ShardRouting, new: &ShardRouting) {
        let cluster_limit = before.settings().allocation.shards_per_node;
        let index_limit = before.index(shard.index).and_then(|index| index.settings.allocation.shards_per_node);
        let stays =
            |routing: &ShardRouting, node| routing.assignment_on(node).is_some() && routing.moving_from(node).is_none();
        let was_full = |node| {
            cluster_limit.is_some_and(|limit| self.loads.of(node).staying.copies >= limit.into())
                || index_limit.is_some_and(|limit| self.loads.count(shard.index, node) >= limit)
        };
        if old.assignments().any(|it| stays(old, it.node) && !stays(new, it.node) && was_full(it.node)) {
            self.agenda.note_change();
        }
        for recovery in old.replicas.iter().filter(|replica| !replica.is_started() && !new.replicas.contains(replica)) {
            let source = old.primary.map_or(recovery.node, |primary| primary.node);
            choice::gates(source, recovery.node, recovery.is_quick).for_each(|gate| self.agenda.note_opened(gate));
            self.search.is_stalled = false;
        }
        self.loads.remove(shard, old);
        self.search.note_change();
    }

    /// An index that has at most one copy on each node cannot be spread better.
    fn note_spread(&mut self, shard: ShardId, routing: &ShardRouting) {
        let subject = Subject::Spread(shard.index);
        if self.agenda.has(subject) || routing.assignments().any(|it| self.loads.count(shard.index, it.node) > 1) {
            self.agenda.put(subject, Wait::Balance, 0);
        }
    }

    /// Takes stock of the nodes and the rules, and schedules a look at each node whose copies may have to go.
    fn survey(&mut self, state: &ClusterState) {
        let settings = &state.settings().allocation;
        let nodes: Vec<&Node> = state.nodes().map(|node| &**node).filter(|node| node.roles.data).collect();
        let kind = |node: &Node| state.shutdown(node.id).map(|notice| notice.kind);
        let is_open =
            |node: &Node| kind(node) != Some(ShutdownKind::Drain) && settings.filters.broken_by(node).is_none();
        let open: Vec<&Node> = nodes.iter().copied().filter(|node| is_open(node)).collect();
        let zones = settings.awareness.iter().map(|(attribute, forced)| {
            let values = open.iter().filter_map(|node| node.attributes.get(attribute)).chain(forced);
            (attribute.clone(), values.collect::<BTreeSet<_>>().len().max(1))
        });
        let zones = Arc::new(zones.collect::<Vec<_>>());
        let have_zones_changed = zones != self.zones && !zones.is_empty();
        (self.zones, self.data_nodes) = (zones, nodes.len());
        self.loads.rank(open.iter().map(|node| node.id), settings.weights);
        for node in nodes {
            let load = self.loads.of(node.id);
            if have_zones_changed
                || !is_open(node)
                || matches!(kind(node), Some(ShutdownKind::Restart { .. }))
                || settings.shards_per_node.is_some_and(|limit| load.staying.copies > limit.into())
                || settings.watermarks.is_some_and(|marks| load.will_pass(marks.high, 0))
            {
                self.agenda.sweep(node.id);
            }
        }
        self.to_expand = self.expanding.clone();
        self.agenda.note_change();
        self.agenda.try_every_gate();
        self.search = Search::default();
        self.search.note_change();
    }

    /// The shards that have failed as often as they may.
    pub fn given_up(&self) -> impl Iterator<Item = ShardId> {
        self.agenda.waiting_for(Wait::Retry).filter_map(Subject::shard)
    }

    /// The shards with no primary, and a copy that was found damaged.
    pub fn damaged(&self) -> impl Iterator<Item = ShardId> {
        self.agenda.waiting_for(Wait::Repair).filter_map(Subject::shard)
    }

    fn next_to_sweep(&mut self) -> Option<ShardId> {
        loop {
            let (node, after) = self.agenda.sweep_in_progress()?;
            let next = self.loads.held_after(node, after).next();
            self.agenda.advance_sweep(node, next);
            if next.is_some() {
                return next;
            }
        }
    }
}
