//! Deleting data. That the state does not mention it is never a reason: only a tombstone is, or a shard that is whole
//! elsewhere.

use std::sync::Arc;

use shoal_model::{ClusterState, Error, IndexId, Result, ShardId};
use shoal_rpc::master::Task;

use crate::node::RETRY_AFTER;
use crate::{DataNode, Shard};

impl DataNode {
    pub(super) fn is_superfluous(&self, state: &ClusterState, shard: ShardId) -> bool {
        let Some(((_, copy), (index, routing))) =
            self.volumes.locate(shard).zip(state.index(shard.index).zip(state.shard(shard)))
        else {
            return false;
        };
        routing.is_complete(index.settings.number_of_replicas)
            && routing.assignments().all(|assignment| assignment.node != self.id)
            && routing.in_sync_copies().all(|in_sync| in_sync != copy)
    }

    /// Flushes the copies of an index that has gone to the recycle bin, so that they do not hold the translog back. What
    /// a failure leaves is still there.
    pub(super) async fn recycle(self: Arc<Self>, shards: Vec<Arc<Shard>>) {
        self.upkeep.flush(shards.clone()).await;
        shards.iter().for_each(|shard| _ = shard.close(Error::index_not_found(&shard.meta().name)));
    }

    pub(super) async fn remove(self: Arc<Self>, indices: Vec<IndexId>, copies: Vec<ShardId>) {
        while let Err(error) = self.remove_files(indices.clone(), copies.clone()).await {
            tracing::warn!("some shards were not deleted, and will be tried again: {error}");
            tokio::time::sleep(RETRY_AFTER).await;
        }
        if !indices.is_empty() {
            self.report(Task::IndicesPurged { node: self.id, indices }).await;
        }
    }

    async fn remove_files(&self, indices: Vec<IndexId>, mut copies: Vec<ShardId>) -> Result<()> {
        let _storage = self.lifecycle.storage.lock().await;
        let (state, volumes) = (self.lifecycle.state(self), self.volumes.clone());
        copies.retain(|shard| self.is_superfluous(&state, *shard));
        let cold = self.tiers.cold.clone();
        let remove = move || {
            cold.iter().for_each(|cold| indices.iter().for_each(|index| cold.forget(*index)));
            indices.into_iter().try_for_each(|index| volumes.delete_index(index))?;
            copies.into_iter().try_for_each(|shard| volumes.delete_copy(shard))
        };
        self.generic_pool.run(remove).await?
    }
}
