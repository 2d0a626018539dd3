//! Asking the master for what the primaries of this node need, all together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use shoal_model::ShardId;
use shoal_replication::Request;
use shoal_rpc::master::{DropCopy, Dropped, ShardStarted, Task};
use tokio::sync::Notify;

use crate::{DataNode, Shard};

/// Keeps a request that the master has passed over from being repeated in a tight loop.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Reports {
    shards: Mutex<BTreeMap<ShardId, Arc<Shard>>>,
    noted: Notify,
}

impl Reports {
    pub fn note(&self, shard: &Arc<Shard>) {
        self.shards.lock().insert(shard.id, shard.clone());
        self.noted.notify_one();
    }
}

impl DataNode {
    pub(crate) async fn report_groups(self: Arc<Self>) {
        loop {
            self.reports.noted.notified().await;
            let shards = std::mem::take(&mut *self.reports.shards.lock());
            let (mut started, mut dropped) = (Vec::new(), Vec::new());
            for (&shard, primary) in shards.iter().filter_map(|(id, shard)| Some((id, shard.leading()?))) {
                let term = primary.term;
                let mut drop_copy = |why| dropped.push(DropCopy { shard, term, dropped: why });
                for request in primary.inspect(|group| group.requests().collect::<Vec<_>>()).unwrap_or_default() {
                    match request {
                        Request::Start { since, copy } => started.push(ShardStarted { shard, term, since, copy }),
                        Request::Fail { since, reason } => {
                            tracing::warn!("a replica of shard {shard} is given up: {reason}");
                            drop_copy(Dropped::Failed { since, reason });
                        }
                        Request::DropAbsent(copy) => drop_copy(Dropped::Absent(copy)),
                    }
                }
            }
            let started = (!started.is_empty()).then_some(Task::ShardsStarted(started));
            let dropped = (!dropped.is_empty()).then_some(Task::DropCopies(dropped));
            let before = self.view.current().version;
            if !join_all(started.into_iter().chain(dropped).map(|task| self.report(task))).await.is_empty() {
                if self.view.current().version == before {
                    tokio::time::sleep(PAUSE).await;
                }
                // Notes again those whose requests still stand.
                for shard in shards.values() {
                    shard.leading().and_then(|primary| primary.update(shard, |_| ()));
                }
            }
        }
    }
}
