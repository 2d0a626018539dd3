//! Running merges, in the background or on request.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Release};
use std::time::{Duration, Instant};

use shoal_engine::{Merge, MergePolicy};
use shoal_model::Result;

use super::{Pending, Upkeep};
use crate::Shard;
use crate::metrics::METRICS;
use crate::tier::Tiers;

/// With this many tiers' worth of segments, merges are losing to writes.
const CROWDED_TIERS: usize = 6;
/// An alarm outlives a shard that closes, until it rings.
const LONGEST_ALARM: Duration = Duration::from_secs(3600);

impl Upkeep {
    pub(super) fn merge_if_due(self: &Arc<Self>, shard: &Arc<Shard>) {
        let policy = MergePolicy::from(&*shard.meta().settings);
        if !shard.engine.has_due_merge(&policy) {
            return;
        }
        // Background threads give way to all others. A merge that cannot wait takes the place of a segment's build
        // instead, which in turn holds writes back.
        let stats = shard.engine.stats();
        let is_urgent = stats.segments - stats.cold_segments >= CROWDED_TIERS * policy.segments_per_tier;
        let pool = if is_urgent { &self.refresh_pool } else { &self.merge_pool };
        let queued: fn(&Pending) -> &_ = if is_urgent { |all| &all.urgent_merge } else { |all| &all.merge };
        if queued(&shard.pending).swap(true, AcqRel) {
            return;
        }
        let (this, shard) = (self.clone(), shard.clone());
        drop(pool.run(move || {
            queued(&shard.pending).store(false, Release);
            match shard.engine.due_merge(&policy).map(|merge| this.merge(&shard, merge)) {
                Some(Ok(())) => this.merge_if_due(&shard),
                Some(Err(error)) if shard.engine.check().is_ok() => tracing::warn!("a merge failed: {error}"),
                _ => {}
            }
        }));
    }

    /// With no limit and no expunging, runs the merges that are due anyway. Only a primary merges cold segments: its
    /// replicas get the result from the bucket.
    pub async fn force_merge(
        self: &Arc<Self>,
        shard: Arc<Shard>,
        max_segments: Option<usize>,
        expunge: bool,
        tiers: &Tiers,
    ) -> Result<()> {
        let (this, tended, has_cold) = (self.clone(), shard.clone(), shard.engine.has_cold());
        let _turn = if has_cold { Some(tended.tier.turn.lock().await) } else { None };
        let takes_cold = has_cold && shard.leading().is_some();
        let merge = move || {
            this.refresh_here(&shard)?;
            let (engine, policy) = (&shard.engine, MergePolicy::from(&*shard.meta().settings));
            let (mut limit, mut before) = (max_segments, engine.stats().operations);
            let mut next = || match max_segments {
                _ if expunge => engine.expunging_merge(&mut before, takes_cold),
                Some(_) => limit.take().map_or(Ok(None), |limit| engine.forced_merge(limit, takes_cold)),
                None => Ok(engine.due_merge(&policy)),
            };
            while let Some(merge) = shard.checked(next())? {
                this.merge(&shard, merge)?;
            }
            shard.tend_if_cold();
            this.refresh_here(&shard)
        };
        if has_cold { &tiers.pool } else { &self.force_merge_pool }
            .resume(super::lane_of(Some(tended.id)), merge)
            .await?
    }

    fn merge(self: &Arc<Self>, shard: &Arc<Shard>, merge: Merge) -> Result<()> {
        let started = Instant::now();
        let merged = shard.checked(merge.run())?;
        shard.stats.merge.record(started.elapsed());
        METRICS.merge.observe(started.elapsed().as_secs_f64());
        METRICS.merged_bytes.inc_by(merged.bytes);
        shard.stats.merged_docs.add(merged.docs);
        shard.stats.merged_bytes.add(merged.bytes);
        self.unsettle(shard);
        self.set_graves_alarm(shard);
        Ok(())
    }

    /// Only a shard that has deleted or replaced something within its retention has this timer.
    pub(super) fn set_graves_alarm(self: &Arc<Self>, shard: &Arc<Shard>) {
        if let Some(delay) = shard.engine.graves_due_in() {
            self.at_most_after(delay.min(LONGEST_ALARM), shard, |pending| &pending.graves, Self::tend_graves);
        }
    }

    fn tend_graves(self: &Arc<Self>, shard: Arc<Shard>) {
        let this = self.clone();
        drop(self.refresh_pool.run(move || {
            if shard.checked(shard.engine.tend_graves()).is_ok() {
                this.unsettle(&shard);
                this.set_graves_alarm(&shard);
            }
        }));
    }
}
