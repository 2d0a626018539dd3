//! Telling the master which shards' objects it must not yet delete.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use shoal_cold::{Cold, Home};
use shoal_model::{ClusterState, ShardId};
use shoal_rpc::cold::{ColdRequest, Holds};
use tokio::time::{Instant, sleep};

use super::Tiers;
use crate::DataNode;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// For a new master that has not changed the state.
const REPEAT_EVERY: Duration = Duration::from_secs(30);

impl Tiers {
    /// For a shard whose routing has changed, before the node's view shows that.
    pub fn watch(&self, shard: ShardId) {
        if self.cold.is_some() {
            self.watched.lock().insert(shard);
        }
    }
}

impl DataNode {
    pub(crate) async fn report_holds(self: Arc<Self>) {
        let Some(cold) = &self.tiers.cold else { return };
        let mut told: Option<(Holds, Instant)> = None;
        loop {
            sleep(LOOK_EVERY).await;
            // The state comes second, so that it has every change that put a shard here.
            let mut unsettled = std::mem::take(&mut *self.tiers.watched.lock());
            let state = self.lifecycle.state(&self);
            unsettled.retain(|shard| !self.needs_only_its_manifest(cold, &state, *shard));
            let except = {
                let mut watched = self.tiers.watched.lock();
                watched.append(&mut unsettled);
                watched.iter().copied().collect()
            };
            let holds = Holds { node: self.id, state: state.version, except };
            if told.as_ref().is_none_or(|(last, at)| *last != holds || at.elapsed() >= REPEAT_EVERY) {
                let request = &ColdRequest::Holds(holds.clone());
                let sent =
                    self.membership.ask(REPEAT_EVERY, |master| async move { master.cold(request.clone()).await });
                told = sent.await.ok().map(|_| (holds, Instant::now()));
            }
        }
    }

    fn needs_only_its_manifest(&self, cold: &Cold, state: &ClusterState, id: ShardId) -> bool {
        let Some(routing) = state.shard(id) else { return true };
        let in_use = || cold.in_use(Home { cluster: state.cluster, shard: id });
        if routing.assignment_on(self.id).is_none() {
            return in_use().is_empty();
        }
        self.shard(id).is_ok_and(|shard| {
            let is_current = shard.is_started() && shard.tier.generation.load(SeqCst) == routing.cold_generation();
            let own = shard.engine.cold_keys();
            is_current && in_use().iter().all(|key| own.iter().any(|own| **own == **key))
        })
    }
}
