//! Choosing the copy that serves a shard.

mod load;
mod preference;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use shoal_model::{ClusterState, Error, ErrorKind, NodeId, Result, ShardId, ShardRouting};
use tokio::time::Instant;

use self::load::{Load, Loads};
pub(crate) use self::preference::Preference;
use crate::Coordinator;

const TURN_COUNTERS: usize = 32;

#[derive(Default)]
pub(crate) struct Chooser {
    loads: Arc<Loads>,
    /// With one counter for all shards, a request for two shards would find each at the same turn every time.
    turns: [AtomicUsize; TURN_COUNTERS],
}

impl Coordinator {
    /// The active copies to try, best first. Those that the preference does not tell apart take turns.
    pub(crate) fn copies_for_get(
        &self,
        state: &ClusterState,
        shard: ShardId,
        preference: &Preference,
    ) -> Result<Vec<NodeId>> {
        self.rank_copies(state, shard, preference, |_, _| 0)
    }

    /// The active copies to try, best first. Those that the preference does not tell apart go by their nodes' latency
    /// and queues, which count the shards that this search has `assigned` to them.
    pub(crate) fn copies_for_search(
        &self,
        state: &ClusterState,
        shard: ShardId,
        preference: &Preference,
        assigned: impl Fn(NodeId) -> usize,
    ) -> Result<Vec<NodeId>> {
        self.rank_copies(state, shard, preference, |node, load| load.cost(assigned(node), Instant::now()))
    }

    fn rank_copies(
        &self,
        state: &ClusterState,
        shard: ShardId,
        preference: &Preference,
        cost: impl Fn(NodeId, &Load) -> u64,
    ) -> Result<Vec<NodeId>> {
        let mut copies = preference.copies(state, shard, self)?;
        if let count @ 2.. = copies.len() {
            let counter = (usize::from(shard.index.0[0]) + shard.number as usize) % TURN_COUNTERS;
            copies.rotate_left(self.chooser.turns[counter].fetch_add(1, Relaxed) % count);
            let loads = self.chooser.loads.0.lock();
            copies.sort_by_cached_key(|&(node, tier)| {
                let load = loads.get(&node).copied().unwrap_or_default();
                (load.suspected, tier, cost(node, &load))
            });
        }
        Ok(copies.into_iter().map(|(node, _)| node).collect())
    }
}

/// Whether a read failed because of where it went, so that another copy may well answer it.
pub(crate) fn is_copy_fault(error: &Error) -> bool {
    use ErrorKind as Kind;
    let is_damaged = matches!(error.kind(), Kind::Corrupt | Kind::DiskFull | Kind::FormatTooNew | Kind::Io);
    let is_overloaded = matches!(error.kind(), Kind::CircuitBreaking | Kind::Rejected | Kind::Timeout);
    is_damaged || is_overloaded || matches!(error.kind(), Kind::NodeNotConnected | Kind::UnavailableShards)
}

/// Whether a shard lost its primary to a fault, so that waiting for one is pointless.
pub(crate) fn has_failed(routing: &ShardRouting) -> bool {
    routing.primary.is_none() && routing.failure.is_some()
}
