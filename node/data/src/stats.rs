//! What a shard has done since it opened.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use shoal_model::Result;
use shoal_rpc::shards::{ShardStats, Timed};

use crate::Shard;

#[derive(Default)]
pub struct Counter(AtomicU64);

#[derive(Default)]
pub struct Timer {
    count: Counter,
    nanos: Counter,
}

#[derive(Default)]
pub struct Counters {
    pub index: Timer,
    pub write_rate: Rate,
    pub index_failed: Counter,
    pub delete: Timer,
    pub noop_updates: Counter,
    pub get_found: Timer,
    pub get_missing: Timer,
    pub query: Timer,
    pub fetch: Timer,
    pub(crate) search: crate::search::SearchCounters,
    pub refresh: Timer,
    pub flush: Timer,
    pub merge: Timer,
    pub merged_docs: Counter,
    pub merged_bytes: Counter,
}

/// The count when it was last observed, and an average of its growth over the last few minutes.
#[derive(Default)]
pub struct Rate(Mutex<Option<(u64, f32)>>);

impl Rate {
    const HALF_LIFE: Duration = Duration::from_secs(120);
    /// A lower rate counts as none, so that a shard which has gone idle is no longer observed.
    const NEGLIGIBLE: f32 = 0.1;

    pub fn observe(&self, count: u64, since_last: Duration) -> f32 {
        let mut known = self.0.lock();
        let (before, average) = known.unwrap_or((count, 0.0));
        let kept = (-since_last.div_duration_f32(Self::HALF_LIFE)).exp2();
        let average = kept * average + (1.0 - kept) * count.saturating_sub(before) as f32 / since_last.as_secs_f32();
        known.insert((count, if average < Self::NEGLIGIBLE { 0.0 } else { average })).1
    }

    pub fn per_second(&self) -> f32 {
        self.0.lock().map_or(0.0, |(_, average)| average)
    }
}

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Timer {
    pub fn record(&self, took: Duration) {
        self.record_many(1, took);
    }

    pub fn record_many(&self, count: u64, took: Duration) {
        self.count.add(count);
        self.nanos.add(took.as_nanos() as u64);
    }

    fn get(&self) -> Timed {
        Timed { count: self.count.get(), nanos: self.nanos.get() }
    }
}

impl Shard {
    pub fn report(&self) -> Result<ShardStats> {
        let snapshot = self.checked(self.engine.searchable())?;
        let (engine, counters) = (self.engine.stats(), &self.stats);
        let mut stats = ShardStats {
            docs: snapshot.live_docs(),
            deleted_docs: snapshot.segments.iter().map(|segment| u64::from(segment.deleted_docs())).sum(),
            segments: engine.segments as u64,
            store_bytes: engine.store_bytes,
            buffered_bytes: (engine.open_bytes + engine.sealed_bytes) as u64,
            translog_operations: engine.operations - engine.flushed_operations,
            translog_bytes: engine.translog_bytes,
            operations: engine.operations,
            durable_operations: engine.durable_operations,
            committed_operations: engine.committed_operations,
            index: counters.index.get(),
            index_failed: counters.index_failed.get(),
            delete: counters.delete.get(),
            noop_updates: counters.noop_updates.get(),
            get_found: counters.get_found.get(),
            get_missing: counters.get_missing.get(),
            query: counters.query.get(),
            fetch: counters.fetch.get(),
            search: counters.search.lock().clone(),
            refresh: counters.refresh.get(),
            flush: counters.flush.get(),
            merge: counters.merge.get(),
            merged_docs: counters.merged_docs.get(),
            merged_bytes: counters.merged_bytes.get(),
            ..ShardStats::default()
        };
        self.measure_segments(&snapshot, &mut stats)?;
        self.node.upgrade().inspect(|node| node.add_its_part(self, &snapshot, &mut stats));
        Ok(stats)
    }
}
