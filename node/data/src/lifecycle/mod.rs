//! Following the master: which copies this node is assigned, and the role that each open one has.
//!
//! Applying a state never waits. Whatever is slow runs as a task of its own, which checks under `storage` that it is
//! still wanted, so the order in which those tasks run does not matter.

mod open;
mod remove;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use shoal_engine::Engine;
use shoal_model::recycled::RECYCLED;
use shoal_model::{
    Change, ClusterState, CopyId, Diff, Error, ErrorKind, IndexId, PrimaryTerm, Result, ShardId, StateVersion,
};
use shoal_rpc::Resident;
use shoal_rpc::master::Task;
use shoal_rpc::sessions::Position;
use shoal_rpc::shards::{Origin, RecoveryReport};

use crate::index::LocalIndex;
use crate::node::all_of;
use crate::recovery::Journey;
use crate::{DataNode, Shard};

/// A longer replay goes on while the node answers, and requests for its shard wait for it.
const LONGEST_START: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Lifecycle {
    /// Held while a state is applied, until the node's view has it.
    held: Mutex<Held>,
    /// Held while a copy is created, opened, replaced or deleted.
    pub storage: tokio::sync::Mutex<()>,
    /// Copies that were found damaged while they served, and may well open all the same.
    damaged: Mutex<BTreeSet<CopyId>>,
}

#[derive(Default)]
struct Held {
    assigned: BTreeMap<ShardId, Assigned>,
    indices: HashMap<IndexId, Arc<LocalIndex>>,
    /// How often the node has been given a whole state.
    resets: u64,
    has_stopped: bool,
}

struct Assigned {
    since: StateVersion,
    journey: Journey,
}

/// What a new state leaves to do.
#[derive(Default)]
struct Work {
    open: Vec<(ShardId, StateVersion)>,
    remove: Vec<ShardId>,
    recycle: Vec<Arc<Shard>>,
}

impl Lifecycle {
    pub fn is_assigned(&self, shard: ShardId, since: StateVersion) -> bool {
        self.held.lock().assigned.get(&shard).is_some_and(|assigned| assigned.since == since)
    }

    /// A state that agrees with the assignments, which the view does not while one is being applied.
    pub fn state(&self, node: &DataNode) -> Arc<ClusterState> {
        let _settled = self.held.lock();
        node.view.current()
    }

    pub fn edit_journey(&self, shard: ShardId, since: StateVersion, edit: impl FnOnce(&mut Journey)) {
        if let Some(assigned) = self.held.lock().assigned.get_mut(&shard).filter(|it| it.since == since) {
            edit(&mut assigned.journey);
        }
    }

    pub fn resets(&self) -> u64 {
        self.held.lock().resets
    }

    pub fn stop(&self) {
        *self.held.lock() = Held { has_stopped: true, ..Held::default() };
    }
}

#[async_trait]
impl Resident for DataNode {
    fn stored(&self) -> Option<Position> {
        None
    }

    async fn copies(&self) -> Result<Vec<(ShardId, CopyId)>> {
        Ok(self.volumes.copies())
    }

    async fn apply(&self, diffs: &[Arc<Diff>], after: &Arc<ClusterState>) -> Result<()> {
        let (mut indices, mut shards) = (BTreeSet::new(), BTreeSet::new());
        for change in diffs.iter().flat_map(|diff| &diff.changes) {
            match change {
                Change::PutIndex(index) => indices.insert(index.id),
                Change::DeleteIndex(index) => indices.insert(*index),
                Change::PutShard(shard, _) => shards.insert(*shard),
                Change::DeleteRecord(key) if key.kind() == RECYCLED.0 => {
                    key.name().parse().is_ok_and(|purged| indices.insert(purged))
                }
                _ => false,
            };
        }
        self.follow(after, indices, shards);
        Ok(())
    }

    async fn reset(&self, state: &Arc<ClusterState>) -> Result<()> {
        self.lifecycle.held.lock().resets += 1;
        let mut shards: BTreeSet<_> = self.lifecycle.held.lock().assigned.keys().copied().collect();
        shards.extend(self.volumes.copies().into_iter().map(|(shard, _)| shard));
        let indices = shards.iter().map(|shard| shard.index).chain(state.tombstones()).collect();
        let all = state.all_indices().flat_map(|index| index.shards().zip(state.shards(index.id)));
        let here = all.filter(|(_, routing)| routing.assignments().any(|assignment| assignment.node == self.id));
        shards.extend(here.map(|(shard, _)| shard));
        self.follow(state, indices, shards);
        Ok(())
    }
}

impl DataNode {
    /// Returns once the primaries that are assigned now have started or failed, or after a few seconds.
    pub async fn settled(&self) {
        let mut waiting: Vec<ShardId> = self.lifecycle.held.lock().assigned.keys().copied().collect();
        let has_settled = |state: &ClusterState| {
            let primary = |shard: &ShardId| state.shard(*shard).and_then(|routing| routing.primary);
            while waiting.pop_if(|shard| primary(shard).is_none_or(|it| it.is_started())).is_some() {}
            waiting.is_empty()
        };
        drop(self.view.wait_until(LONGEST_START, has_settled).await);
    }

    /// `indices` and `shards` are all that may have changed.
    fn follow(&self, state: &Arc<ClusterState>, indices: BTreeSet<IndexId>, mut shards: BTreeSet<ShardId>) {
        let (mut held, mut work) = (self.lifecycle.held.lock(), Work::default());
        if held.has_stopped {
            return;
        }
        let mut reviewed = Vec::new();
        for &index in &indices {
            let changed = held.indices.get(&index).zip(state.index(index)).map(|(local, meta)| local.update(meta));
            if changed != Some(false) {
                shards.extend(held.assigned.range(all_of(index)).map(|(shard, _)| *shard));
                reviewed.push(index);
            }
        }
        shards.into_iter().for_each(|shard| self.follow_shard(&mut held, state, shard, &mut work));
        self.view.reset(state.clone());
        drop(held);

        reviewed.into_iter().flat_map(|index| self.shards_of(index)).for_each(|shard| self.upkeep.review(&shard));
        indices.iter().flat_map(|index| self.shards_of(*index)).for_each(|shard| shard.tend_if_cold());
        let is_owed = |index: &IndexId| match state.tombstone(*index) {
            Some(holders) => holders.is_empty() || holders.contains(&self.id) || self.volumes.has_any_of(*index),
            None => false,
        };
        let purged: Vec<_> = indices.into_iter().filter(is_owed).collect();
        let Work { open, remove, recycle } = work;
        if !recycle.is_empty() {
            self.spawn(|node| node.recycle(recycle));
        }
        if !purged.is_empty() || !remove.is_empty() {
            self.spawn(|node| node.remove(purged, remove));
        }
        if !open.is_empty() {
            self.spawn(|node| node.open_assigned(open));
        }
    }

    fn follow_shard(&self, held: &mut Held, state: &ClusterState, id: ShardId, work: &mut Work) {
        let routing = state.shard(id);
        if routing.is_some_and(|routing| routing.tiering.is_some()) {
            self.tiers.watch(id);
        }
        let mine = routing.and_then(|routing| routing.assignments().find(|assignment| assignment.node == self.id));
        if held.assigned.get(&id).is_some_and(|assigned| Some(assigned.since) != mine.map(|mine| mine.since)) {
            self.end_assignment(held, state, id, work);
        }
        let (Some(routing), Some(mine), Some(meta)) = (routing, mine, state.index(id.index)) else {
            work.remove.extend(self.is_superfluous(state, id).then_some(id));
            return;
        };
        if let Some(assigned) = held.assigned.get_mut(&id) {
            if let Ok(shard) = self.shard(id) {
                shard.follow(routing, self);
                assigned.journey.observe(shard.engine.logged().operations, mine.is_started());
            }
            return;
        }
        let origin = match routing.primary.map(|primary| primary.node).filter(|primary| *primary != self.id) {
            Some(primary) => Origin::Peer(primary),
            None if routing.in_sync_copies().next().is_none() => Origin::Empty,
            None => Origin::Existing,
        };
        held.assigned.insert(id, Assigned { since: mine.since, journey: Journey::begin(origin) });
        held.indices.entry(id.index).or_insert_with(|| Arc::new(LocalIndex::new(meta.clone())));
        if mine.is_started() {
            self.give_up(
                id,
                mine.since,
                Error::new(ErrorKind::IllegalState, "the copy was started by an earlier process"),
            );
        } else {
            work.open.push((id, mine.since));
        }
    }

    fn end_assignment(&self, held: &mut Held, state: &ClusterState, id: ShardId, work: &mut Work) {
        held.assigned.remove(&id);
        if held.assigned.range(all_of(id.index)).next().is_none() {
            held.indices.remove(&id.index);
        }
        let Some(shard) = self.shards.write().remove(&id) else { return };
        match state.index(id.index) {
            Some(_) => _ = shard.close(shard.refusal(ErrorKind::UnavailableShards, "is no longer on this node")),
            None if state.is_recycled(id.index) && shard.engine.stats().needs_flush => {
                shard.freeze(|_| true);
                shard.engine.enter_term(PrimaryTerm(u64::MAX));
                work.recycle.push(shard);
            }
            None => _ = shard.close(Error::index_not_found(&shard.meta().name)),
        }
    }

    /// Puts an engine to work under an assignment, in place of any other, unless the assignment has ended.
    pub(crate) fn adopt(&self, id: ShardId, since: StateVersion, engine: Engine) -> Result<Arc<Shard>> {
        let (held, state) = (self.lifecycle.held.lock(), self.view.current());
        let index = held.assigned.get(&id).filter(|it| it.since == since).and(held.indices.get(&id.index));
        let (index, routing) = index.zip(state.shard(id)).ok_or_else(|| self.not_here(id))?;
        let shard = Arc::new(Shard::new(id, since, index.clone(), engine, self.me.clone()));
        shard.follow(routing, self);
        self.shards.write().insert(id, shard.clone());
        drop(held);
        self.upkeep.review(&shard);
        Ok(shard)
    }

    /// Has the master end an assignment of this node.
    pub(crate) fn give_up(&self, shard: ShardId, since: StateVersion, error: Error) {
        self.spawn(|node| async move {
            let index = node.lifecycle.state(&node).index(shard.index).cloned();
            let Some(index) = index.filter(|_| node.lifecycle.is_assigned(shard, since)) else { return };
            tracing::error!("shard [{}][{}] has failed: {error}", index.name, shard.number);
            if error.kind() == ErrorKind::Corrupt {
                node.lifecycle.damaged.lock().extend(node.volumes.locate(shard).map(|(_, copy)| copy));
            }
            let is_damaged = matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::FormatTooNew);
            let reason = format!("{}: {error}", error.kind().name());
            node.report(Task::ShardFailed { shard, since, reason, is_damaged }).await;
        });
    }

    pub(crate) fn recovery_of(&self, id: ShardId) -> Result<RecoveryReport> {
        let operations = self.shard(id).map_or(0, |shard| shard.engine.logged().operations);
        let mut held = self.lifecycle.held.lock();
        let journey = &mut held.assigned.get_mut(&id).ok_or_else(|| self.not_here(id))?.journey;
        journey.observe(operations, false);
        Ok(journey.report.clone())
    }
}
