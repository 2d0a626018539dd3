//! Deciding when a shard's objects may be swept: once no copy, scroll or recovery can want any that its manifest lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use shoal_bucket::Bucket;
use shoal_model::recycled::{RECYCLED, Remains};
use shoal_model::{Change, ClusterState, Diff, IndexId, NodeId, Result, ShardId, ShardRouting, StateVersion};
use shoal_rpc::cold::Holds;
use tokio::time::{Instant, sleep};

use crate::reign::Reign;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// For what no change to the state points to, such as an upload that ended after its index was deleted.
const SURVEY_EVERY: Duration = Duration::from_secs(6 * 3600);
const SWEEPS_AT_ONCE: usize = 8;

#[derive(Default)]
pub(crate) struct Sweeper(Mutex<Agenda>);

#[derive(Default)]
struct Agenda {
    due: BTreeSet<Chore>,
    holds: BTreeMap<NodeId, (StateVersion, BTreeSet<ShardId>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    Shard(ShardId),
    /// An index that is not in the state of that version, and whether this master saw it deleted.
    Absent(IndexId, bool, StateVersion),
}

impl Sweeper {
    pub fn hear(&self, Holds { node, state, except }: Holds) {
        let holds = &mut self.0.lock().holds;
        if holds.get(&node).is_none_or(|(known, _)| *known <= state) {
            holds.insert(node, (state, except.into_iter().collect()));
        }
    }

    /// `diff` is about to follow `before`.
    pub fn follow(&self, before: &ClusterState, diff: &Diff) {
        let wants_cold = |index| before.index(index).is_some_and(|meta| meta.settings.wants_cold());
        let chore = |change: &Change| match change {
            Change::PutShard(shard, new) if new.tiering.is_some() || wants_cold(shard.index) => {
                let standing = |routing: &ShardRouting| (routing.cold_generation(), routing.term);
                (before.shard(*shard).map(standing) != Some(standing(new))).then_some(Chore::Shard(*shard))
            }
            Change::DeleteIndex(index) => {
                let was_tiered = before.shards(*index).iter().any(|routing| routing.tiering.is_some());
                (was_tiered || wants_cold(*index)).then_some(Chore::Absent(*index, true, diff.version))
            }
            Change::DeleteRecord(key) if key.kind() == RECYCLED.0 => {
                let index = key.name().parse().ok()?;
                let Remains { meta, shards, .. } = before.recycled(index)?.remains().ok()?;
                let was_tiered = meta.settings.wants_cold() || shards.iter().any(|routing| routing.tiering.is_some());
                was_tiered.then_some(Chore::Absent(index, true, diff.version))
            }
            _ => None,
        };
        self.0.lock().due.extend(diff.changes.iter().filter_map(chore));
    }

    /// Runs for as long as the reign does.
    pub async fn run(&self, reign: &Reign, bucket: Option<&Bucket>) {
        let Some(bucket) = bucket else { return pending().await };
        let mut next_survey = Instant::now();
        loop {
            sleep(LOOK_EVERY).await;
            let mut outcome = Ok(());
            if Instant::now() >= next_survey {
                outcome = self.survey(reign, bucket).await.map(|()| next_survey = Instant::now() + SURVEY_EVERY);
            }
            if let Err(error) = outcome.and(self.do_chores(reign, bucket).await) {
                tracing::warn!("unused objects stay in the cold tier for now: {error}");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }

    async fn survey(&self, reign: &Reign, bucket: &Bucket) -> Result<()> {
        let cluster = reign.known().state.cluster;
        let indices = shoal_cold::indices_of(bucket, cluster).await?;
        let (state, mut agenda) = (reign.known().state, self.0.lock());
        for index in indices {
            match state.index(index) {
                Some(meta) => agenda.due.extend(meta.shards().map(Chore::Shard)),
                None => agenda.due.extend([Chore::Absent(index, false, state.version)]),
            }
        }
        Ok(())
    }

    async fn do_chores(&self, reign: &Reign, bucket: &Bucket) -> Result<()> {
        let (state, ready) = reign.with_known(|known| (known.state.clone(), self.0.lock().take_ready(&known.state)));
        let state = &state;
        let sweep = |chore| async move {
            let outcome = match chore {
                Chore::Shard(shard) => shoal_cold::sweep_shard(bucket, state, shard).await,
                Chore::Absent(index, was_seen, _) => shoal_cold::sweep_deleted(bucket, state, index, was_seen).await,
            };
            outcome.inspect_err(|_| self.0.lock().due.extend([chore]))
        };
        let outcomes: Vec<_> = stream::iter(ready).map(sweep).buffer_unordered(SWEEPS_AT_ONCE).collect().await;
        outcomes.into_iter().collect()
    }
}

impl Agenda {
    fn take_ready(&mut self, state: &ClusterState) -> Vec<Chore> {
        if self.due.is_empty() {
            return Vec::new();
        }
        self.holds.retain(|node, _| state.node(*node).is_some());
        let readers = state.nodes().filter(|node| node.roles.data && node.cold_url.is_some());
        let heard_through = readers.map(|node| self.holds.get(&node.id).map(|(version, _)| *version)).min().flatten();
        let held: BTreeSet<_> = self.holds.values().flat_map(|(_, shards)| shards).collect();
        let is_free = |shard: &ShardId, routing: &ShardRouting| {
            // An in-sync copy that is away may come back as the only one, with the segments of an earlier manifest.
            let is_present = |copy| routing.active_copies().any(|assignment| assignment.copy == Some(copy));
            routing.active_primary().is_some()
                && routing.in_sync_copies().all(is_present)
                && routing.assignments().all(|it| it.is_started() && self.holds.contains_key(&it.node))
                && heard_through >= Some(routing.version)
                && !held.contains(shard)
        };
        let is_ready = |chore: &Chore| match chore {
            Chore::Shard(shard) => state.shard(*shard).is_none_or(|routing| is_free(shard, routing)),
            // Until the data nodes know, a rebuild brings the index back. They refuse an etcd that is from a backup.
            Chore::Absent(.., version) => heard_through >= Some(*version),
        };
        self.due.extract_if(.., is_ready).collect()
    }
}
