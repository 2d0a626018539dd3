//! Making writes searchable.

use std::sync::Arc;
use std::time::{Duration, Instant};

use shoal_model::Result;
use shoal_resources::Task;

use super::Upkeep;
use crate::Shard;
use crate::metrics::METRICS;

/// Past this many writes waiting on one shard, the next refreshes it. As OpenSearch's `max_refresh_listeners`.
const MOST_WAITERS: usize = 1000;

/// A refresh starts early, so that a write is searchable, and not merely on its way, within the interval.
pub fn delay(interval: Duration) -> Duration {
    interval - (interval / 4).min(Duration::from_millis(250))
}

impl Upkeep {
    pub fn refresh(self: &Arc<Self>, shard: Arc<Shard>) -> Task<Result<()>> {
        let this = self.clone();
        self.refresh_pool.resume(super::lane_of(Some(shard.id)), move || this.refresh_here(&shard))
    }

    /// Blocks.
    pub fn refresh_here(self: &Arc<Self>, shard: &Arc<Shard>) -> Result<()> {
        let started = Instant::now();
        let operations = shard.checked(shard.engine.refresh());
        self.after_build(shard);
        let operations = operations?;
        shard.refreshed.send_modify(|seen| *seen = operations.max(*seen));
        shard.stats.refresh.record(started.elapsed());
        METRICS.refresh.observe(started.elapsed().as_secs_f64());
        Ok(())
    }

    pub(super) fn refresh_on_time(self: &Arc<Self>, shard: Arc<Shard>) {
        if shard.meta().settings.refresh_interval.is_some() {
            let this = self.clone();
            self.runtime.spawn(async move {
                // Either fails only with the shard or its term, and whoever ended that reports it.
                if let Some(primary) = shard.leading().filter(|_| !shard.is_durable()) {
                    drop(primary.commit(&shard, shard.engine.logged()).await);
                }
                if *shard.refreshed.borrow() < shard.engine.committed() {
                    drop(this.refresh(shard));
                }
            });
        }
    }

    /// Waits until searches see so many operations, which must be committed.
    pub async fn await_refresh(self: &Arc<Self>, shard: &Arc<Shard>, operations: u64) -> Result<()> {
        if shard.refreshed.receiver_count() >= MOST_WAITERS {
            return self.refresh(shard.clone()).await?;
        }
        let is_over = |seen: &u64| *seen >= operations || shard.engine.check().is_err();
        // The shard holds the sender, so this cannot fail.
        let _ = shard.refreshed.subscribe().wait_for(is_over).await;
        shard.checked(shard.engine.check())
    }
}
