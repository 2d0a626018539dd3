//! The work that follows writes: building segments, refreshing, syncing, merging and flushing.
//!
//! Only shards with unflushed changes are known here, so the cost follows the writes and not the number of shards.

mod buffers;
mod flush;
mod merge;
mod refresh;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use shoal_engine::EngineStats;
use shoal_model::{Durability, Result, ShardId};
use shoal_resources::{Budget, Lane, Pool, PoolKind, Reservation};
use shoal_rpc::shards::Maintenance;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::Shard;
use crate::volumes::Volumes;

/// More would barely shrink the work of merging.
const MOST_BUFFERED_BYTES: usize = 96 << 20;

pub struct Upkeep {
    volumes: Arc<Volumes>,
    runtime: Handle,
    /// The shards that a flush has something to do for, or that remember deletes, and since when.
    unsettled: Mutex<BTreeMap<ShardId, (Arc<Shard>, Instant)>>,
    /// The shards that have opened or settled since anyone asked.
    changed: Mutex<BTreeSet<ShardId>>,
    /// The primaries that keep flushed operations for another copy.
    retaining: Mutex<BTreeMap<ShardId, Arc<Shard>>>,
    /// Writes wait while the node's buffers hold more than this.
    pub buffer_limit: usize,
    budget: Budget,
    buffers_counted: Mutex<Reservation>,
    buffers_freed: Notify,
    relieving: AtomicBool,
    has_log_to_release: AtomicBool,
    refresh_pool: Pool,
    merge_pool: Pool,
    force_merge_pool: Pool,
    flush_pool: Pool,
    verify_pool: Pool,
}

/// The upkeep that a shard is already down for.
#[derive(Default)]
pub struct Pending {
    refresh: Alarm,
    sync: Alarm,
    graves: Alarm,
    is_crowded: AtomicBool,
    merge: AtomicBool,
    urgent_merge: AtomicBool,
}

/// When a timer that is running will ring.
#[derive(Default)]
struct Alarm(Mutex<Option<Instant>>);

impl Upkeep {
    pub fn new(volumes: Arc<Volumes>, budget: &Budget, cores: usize) -> Self {
        Self {
            volumes,
            changed: Mutex::default(),
            retaining: Mutex::default(),
            runtime: Handle::current(),
            unsettled: Mutex::default(),
            buffer_limit: (budget.limit() / 4).min(MOST_BUFFERED_BYTES * cores.div_ceil(2)),
            buffers_freed: Notify::new(),
            has_log_to_release: AtomicBool::new(false),
            relieving: AtomicBool::new(false),
            buffers_counted: Mutex::new(budget.count(0)),
            budget: budget.clone(),
            refresh_pool: Pool::of(PoolKind::Refresh),
            merge_pool: Pool::of(PoolKind::Merge),
            force_merge_pool: Pool::of(PoolKind::ForceMerge),
            flush_pool: Pool::of(PoolKind::Flush),
            verify_pool: Pool::background("verify", 1),
        }
    }

    /// Refuses a client that asks for more of what is piling up.
    pub fn check_room(&self, task: Maintenance, first: Option<ShardId>) -> Result<()> {
        let pool = match task {
            Maintenance::Refresh | Maintenance::AwaitRefresh => &self.refresh_pool,
            Maintenance::Flush => &self.flush_pool,
            Maintenance::ForceMerge { .. } => &self.force_merge_pool,
        };
        pool.check_room(lane_of(first))
    }

    /// Arranges all that must follow a write.
    pub fn after_write(self: &Arc<Self>, shard: &Arc<Shard>) {
        self.unsettle(shard);
        self.set_alarms(shard);
        self.build_if_full(shard);
        shard.tend_if_cold();
    }

    /// Arranges for writes to be built and shown that were not yet committed when it was first due.
    pub fn after_commit(self: &Arc<Self>, shard: &Arc<Shard>) {
        self.set_refresh_alarm(shard);
        self.build_if_asked(shard);
    }

    /// The shards whose size or rate of writes may have changed since the last call.
    pub fn take_changed(&self) -> BTreeSet<ShardId> {
        let mut changed = std::mem::take(&mut *self.changed.lock());
        changed.extend(self.unsettled.lock().keys());
        changed
    }

    /// Sums a figure that is zero for a shard with nothing to flush.
    pub fn sum_unsettled(&self, figure: fn(&EngineStats) -> u64) -> u64 {
        let shards: Vec<_> = self.unsettled.lock().values().map(|(shard, _)| shard.clone()).collect();
        shards.iter().map(|shard| figure(&shard.engine.stats())).sum()
    }

    pub fn start_retaining(&self, shard: &Arc<Shard>) {
        self.retaining.lock().insert(shard.id, shard.clone());
    }

    pub fn stop_retaining(&self, shard: ShardId) {
        self.retaining.lock().remove(&shard);
        self.has_log_to_release.store(true, Relaxed);
    }

    /// Arranges whatever a shard needs that has just opened, or whose settings have changed.
    pub fn review(self: &Arc<Self>, shard: &Arc<Shard>) {
        if let Ok(settings) = shard.index.current().engine_settings() {
            shard.engine.configure(settings);
        }
        let stats = shard.engine.stats();
        self.changed.lock().insert(shard.id);
        if stats.needs_flush || stats.flushed_operations < stats.operations {
            self.unsettle(shard);
        }
        if stats.refreshed_operations < stats.operations || stats.durable_operations < stats.operations {
            self.set_alarms(shard);
        }
        self.merge_if_due(shard);
        self.set_graves_alarm(shard);
    }

    /// Checks a shard's files in the background, and fails it if they are damaged.
    pub fn verify(&self, shard: Arc<Shard>) {
        drop(self.verify_pool.run(move || shard.checked(shard.engine.verify())));
    }

    fn unsettle(&self, shard: &Arc<Shard>) {
        let mut unsettled = self.unsettled.lock();
        let (known, _) = unsettled.entry(shard.id).or_insert_with(|| (shard.clone(), Instant::now()));
        if !Arc::ptr_eq(known, shard) && shard.engine.check().is_ok() {
            *known = shard.clone();
        }
    }

    fn set_alarms(self: &Arc<Self>, shard: &Arc<Shard>) {
        self.set_refresh_alarm(shard);
        let settings = &shard.index.current().meta.settings;
        if settings.durability == Durability::Async {
            self.at_most_after(settings.sync_interval, shard, |pending| &pending.sync, Self::sync_on_time);
        }
    }

    fn set_refresh_alarm(self: &Arc<Self>, shard: &Arc<Shard>) {
        if let Some(interval) = shard.index.current().meta.settings.refresh_interval {
            self.at_most_after(refresh::delay(interval), shard, |pending| &pending.refresh, Self::refresh_on_time);
        }
    }

    /// Runs `work` after `delay`, unless the alarm is already set for sooner.
    fn at_most_after(
        self: &Arc<Self>,
        delay: std::time::Duration,
        shard: &Arc<Shard>,
        alarm: fn(&Pending) -> &Alarm,
        work: fn(&Arc<Self>, Arc<Shard>),
    ) {
        let Some(due) = Instant::now().checked_add(delay) else { return };
        let mut set_for = alarm(&shard.pending).0.lock();
        if set_for.is_some_and(|set_for| set_for <= due) {
            return;
        }
        *set_for = Some(due);
        let (this, shard) = (Arc::downgrade(self), Arc::downgrade(shard));
        self.runtime.spawn(async move {
            tokio::time::sleep_until(due).await;
            let Some((this, shard)) = this.upgrade().zip(shard.upgrade()) else { return };
            let is_current = alarm(&shard.pending).0.lock().take_if(|set_for| *set_for == due).is_some();
            if is_current {
                work(&this, shard);
            }
        });
    }

    fn sync_on_time(self: &Arc<Self>, shard: Arc<Shard>) {
        shard.commit_soon();
        let synced = shard.engine.volume().synced(shard.engine.logged().log);
        self.runtime.spawn(async move { synced.await.map_err(|error| shard.fail(error)) });
    }
}

/// What clients can ask for takes turns by index, and with the node's own work.
fn lane_of(shard: Option<ShardId>) -> Lane {
    Lane::of(shard.map(|shard| shard.index))
}
