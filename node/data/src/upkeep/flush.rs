//! Flushing by size and by age, which bounds both the translog and the time that a restart takes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use shoal_model::Result;
use shoal_replication::Group;
use tokio::time::Instant;

use super::Upkeep;
use crate::Shard;
use crate::metrics::METRICS;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A shard that holds back more of the translog than this is flushed, whatever its own settings allow.
const MOST_LOG_BYTES: u64 = 2 << 30;
/// Past this, the translog is no longer kept for copies that have left.
const MOST_RETAINED_BYTES: u64 = 1 << 30;
/// Between two such rounds, a client's flush or a shard that fills the translog has its turn.
const OLD_SHARDS_AT_ONCE: usize = 2048;

impl Upkeep {
    /// Answers for each shard, in order.
    pub async fn flush(self: &Arc<Self>, shards: Vec<Arc<Shard>>) -> Vec<Result<()>> {
        let (this, count) = (self.clone(), shards.len());
        let lane = super::lane_of(shards.first().map(|shard| shard.id));
        self.flush_pool
            .resume(lane, move || this.flush_here(&shards))
            .await
            .unwrap_or_else(|error| vec![Err(error); count])
    }

    fn flush_here(self: &Arc<Self>, shards: &[Arc<Shard>]) -> Vec<Result<()>> {
        let started = Instant::now();
        let outcomes = shoal_engine::flush(&shards.iter().map(|shard| &*shard.engine).collect::<Vec<_>>());
        METRICS.flush.observe(started.elapsed().as_secs_f64());
        let finish = |(shard, outcome): (&Arc<Shard>, Result<()>)| {
            self.after_build(shard);
            shard.checked(outcome)?;
            shard.stats.flush.record(started.elapsed() / shards.len() as u32);
            self.unsettled.lock().entry(shard.id).and_modify(|(_, since)| *since = started);
            Ok(())
        };
        shards.iter().zip(outcomes).map(finish).collect()
    }

    pub async fn run(self: Arc<Self>) {
        let (mut was_failing, mut is_behind) = (false, false);
        loop {
            if !std::mem::take(&mut is_behind) {
                tokio::time::sleep(LOOK_EVERY).await;
            }
            self.count_buffers();
            if self.unsettled.lock().is_empty() && !self.has_log_to_release.load(Relaxed) {
                continue;
            }
            let this = self.clone();
            let outcome = self.flush_pool.run(move || this.flush_what_is_due()).await.flatten();
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::warn!("flushes are failing, so the translog is growing: {error}");
            }
            (was_failing, is_behind) = (outcome.is_err(), outcome.unwrap_or(false));
        }
    }

    /// Says whether more is due.
    fn flush_what_is_due(self: &Arc<Self>) -> Result<bool> {
        self.release_history();
        let is_log_full = self.volumes.working().any(|volume| volume.log_bytes() > MOST_LOG_BYTES);
        let unsettled: Vec<_> = self.unsettled.lock().values().cloned().collect();
        let (mut due, mut old) = (Vec::new(), Vec::new());
        for (shard, since) in unsettled {
            let (stats, meta) = (shard.engine.stats(), shard.meta());
            let remembers_deletes = shard.engine.prune_tombstones();
            if shard.checked(shard.engine.check()).is_err() || !(is_unsettled(&stats) || remembers_deletes) {
                self.settle(&shard);
            } else if stats.needs_flush
                && (is_log_full && shard.engine.log_bytes_held() > MOST_LOG_BYTES / 2
                    || stats.translog_bytes >= meta.settings.flush_threshold_size)
            {
                due.push(shard);
            } else if stats.needs_flush && since.elapsed() >= meta.settings.flush_threshold_age {
                old.push((since, shard));
            }
        }
        let is_behind = old.len() > OLD_SHARDS_AT_ONCE;
        old.sort_by_key(|(since, _)| *since);
        due.extend(old.into_iter().take(OLD_SHARDS_AT_ONCE).map(|(_, shard)| shard));
        if !due.is_empty() {
            self.flush_here(&due).into_iter().collect::<Result<()>>()?;
        }
        let mut full = self.volumes.working().filter(|volume| volume.log_bytes() > MOST_LOG_BYTES);
        full.try_for_each(|volume| volume.move_aside_closed_copies(MOST_LOG_BYTES / 2))?;
        Ok(is_behind)
    }

    fn release_history(&self) {
        for volume in self.volumes.working().filter(|volume| volume.log_bytes() > MOST_RETAINED_BYTES) {
            let retaining: Vec<_> = self.retaining.lock().values().cloned().collect();
            for shard in retaining.iter().filter(|shard| Arc::ptr_eq(shard.engine.volume(), volume)) {
                shard.leading().and_then(|primary| primary.update(shard, Group::forget_departed));
            }
        }
        if self.has_log_to_release.swap(false, Relaxed) {
            self.volumes.working().for_each(|volume| volume.release_log());
        }
    }

    fn settle(&self, shard: &Arc<Shard>) {
        let mut unsettled = self.unsettled.lock();
        // A write that came since the caller looked has either been seen here, or will enter the shard again.
        let is_settled = shard.engine.check().is_err() || !is_unsettled(&shard.engine.stats());
        if is_settled && unsettled.get(&shard.id).is_some_and(|(known, _)| Arc::ptr_eq(known, shard)) {
            unsettled.remove(&shard.id);
            self.changed.lock().insert(shard.id);
        }
    }
}

/// Operations that are not yet committed will need a flush too.
fn is_unsettled(stats: &shoal_engine::EngineStats) -> bool {
    stats.needs_flush || stats.flushed_operations < stats.operations
}
