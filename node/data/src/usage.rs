//! Telling the master how full the volumes are, and how large and busy the shards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use shoal_model::ShardId;
use shoal_rpc::master::{ShardUsage, Task, Usage, VolumeUsage};

use crate::DataNode;
use crate::metrics::METRICS;

const EVERY: Duration = Duration::from_secs(5);

impl DataNode {
    /// Visits only the shards that have changed lately, unless the master is new.
    pub(crate) async fn report_usage(self: Arc<Self>) {
        let (mut told, mut active) = (None, BTreeSet::<ShardId>::new());
        let mut unsent = BTreeMap::new();
        loop {
            let volumes = self.probe_volumes().await;
            let state = self.view.current();
            let listener = state.node(self.id).map(|_| (state.term, self.lifecycle.resets()));
            active.extend(self.upkeep.take_changed());
            if told != listener {
                active.extend(self.shards.read().keys());
            }
            active.retain(|&id| {
                let Ok(shard) = self.shard(id) else { return false };
                let stats = shard.engine.stats();
                let writes_per_second = shard.stats.write_rate.observe(stats.operations, EVERY);
                // Graves are bounded for each shard, so splitting an index would not make them fewer.
                let bytes = stats.store_bytes - stats.grave_bytes;
                unsent.insert(id, ShardUsage { shard: id, bytes, writes_per_second });
                writes_per_second > 0.0
            });
            let task = Task::Usage(Usage { node: self.id, volumes, shards: unsent.values().copied().collect() });
            if self.membership.commit(task, EVERY).await.is_ok() {
                told = listener;
                unsent.clear();
            }
            tokio::time::sleep(EVERY).await;
        }
    }

    /// Also fails the shards of a volume that has failed.
    async fn probe_volumes(&self) -> Vec<VolumeUsage> {
        let (volumes, mut usage) = (self.volumes.clone(), Vec::new());
        for (volume, space) in self.generic_pool.run(move || volumes.probe()).await.unwrap_or_default() {
            match space {
                Ok(space) => usage.push(VolumeUsage { total_bytes: space.total_bytes, free_bytes: space.free_bytes }),
                Err(error) => {
                    let lost = self.all_shards().into_iter().filter(|it| Arc::ptr_eq(it.engine.volume(), &volume));
                    lost.for_each(|shard| shard.fail(error.clone()));
                }
            }
        }
        let sum = |bytes: fn(&VolumeUsage) -> u64| usage.iter().map(bytes).sum::<u64>() as i64;
        METRICS.volume_bytes.with_label_values(&["total"]).set(sum(|volume| volume.total_bytes));
        METRICS.volume_bytes.with_label_values(&["free"]).set(sum(|volume| volume.free_bytes));
        usage
    }
}
