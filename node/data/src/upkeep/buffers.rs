//! Keeping the memory of buffered writes within its limit.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Release};
use std::time::Duration;

use super::Upkeep;
use crate::Shard;

/// A shard's buffer becomes a segment at this size, without waiting for a refresh.
const SEGMENT_BYTES: usize = 24 << 20;
/// Memory is also freed by what nobody announces, such as the end of a failed shard.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(50);

impl Upkeep {
    /// Holds a write back while segments are built more slowly than writes arrive.
    pub async fn await_room(self: &Arc<Self>, is_pointless: impl Fn() -> bool) {
        loop {
            let freed = self.buffers_freed.notified();
            if self.volumes.buffered_bytes() <= self.buffer_limit || is_pointless() {
                return;
            }
            self.relieve();
            let _ = tokio::time::timeout(LOOK_AGAIN_AFTER, freed).await;
        }
    }

    /// Brings the budget into line with the buffers, and returns their size.
    pub(super) fn count_buffers(&self) -> usize {
        let (mut counted, bytes) = (self.buffers_counted.lock(), self.volumes.buffered_bytes());
        counted.shrink(usize::MAX);
        *counted = self.budget.count(bytes);
        bytes
    }

    pub(super) fn build_if_full(self: &Arc<Self>, shard: &Arc<Shard>) {
        self.build_if_over(shard, SEGMENT_BYTES.min(self.buffer_limit / 4));
        if self.count_buffers() > self.buffer_limit * 3 / 4 {
            self.relieve();
        }
    }

    pub(super) fn after_build(self: &Arc<Self>, shard: &Arc<Shard>) {
        self.count_buffers();
        self.buffers_freed.notify_waiters();
        self.merge_if_due(shard);
        self.set_graves_alarm(shard);
    }

    /// For a buffer that was to be built before its writes were committed.
    pub(super) fn build_if_asked(self: &Arc<Self>, shard: &Arc<Shard>) {
        if shard.pending.is_crowded.swap(false, AcqRel) {
            self.build_committed(shard);
        }
    }

    fn build_if_over(self: &Arc<Self>, shard: &Arc<Shard>, bytes: usize) {
        let (open, committed) = shard.engine.open_bytes();
        if open < bytes || open == 0 {
            return;
        }
        if committed >= open / 2 {
            return self.build_committed(shard);
        }
        // A commit that has just passed is made up for by the next write, or by the next look for room.
        shard.pending.is_crowded.store(true, Release);
        shard.commit_soon();
    }

    fn build_committed(self: &Arc<Self>, shard: &Arc<Shard>) {
        if shard.engine.seal(0) {
            let (this, shard) = (self.clone(), shard.clone());
            drop(self.refresh_pool.run(move || {
                // A build fails only with its shard, which reports that.
                let _ = shard.checked(shard.engine.build_next());
                this.after_build(&shard);
            }));
        }
    }

    /// For many shards that each hold a little: builds the largest buffers, until the rest take half of the limit.
    fn relieve(self: &Arc<Self>) {
        if self.relieving.swap(true, AcqRel) {
            return;
        }
        let this = self.clone();
        drop(self.refresh_pool.run(move || {
            this.relieving.store(false, Release);
            let shards: Vec<_> = this.unsettled.lock().values().map(|(shard, _)| shard.clone()).collect();
            // Other nodes may be full of these primaries' writes, and can build none that is not committed.
            shards.iter().for_each(Shard::commit_soon);
            let mut sized: Vec<_> = shards.iter().map(|shard| (shard.engine.stats().open_bytes, shard)).collect();
            sized.sort_unstable_by_key(|&(bytes, _)| Reverse(bytes));
            let mut open: usize = sized.iter().map(|(bytes, _)| bytes).sum();
            for (bytes, shard) in sized {
                if open <= this.buffer_limit / 2 {
                    break;
                }
                this.build_if_over(shard, 0);
                open -= bytes;
            }
        }));
    }
}
