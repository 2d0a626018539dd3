//! The data node: starting it, stopping it, and finding its shards.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use shoal_cold::Cold;
use shoal_disk::Disk;
use shoal_model::{Error, ErrorKind, IndexId, NodeId, Result, ShardId};
use shoal_resources::{Budget, Pool, PoolKind};
use shoal_rpc::master::Task;
use shoal_rpc::{ClusterView, Membership, Transport};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::Shard;
use crate::lifecycle::Lifecycle;
use crate::recovery::Throttle;
use crate::replication::{Lanes, Reports};
use crate::search::Searches;
use crate::tier::Tiers;
use crate::upkeep::Upkeep;
use crate::volumes::Volumes;

/// There may be no master, and a full disk refuses commits.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct DataConfig {
    pub volumes: Vec<(Arc<dyn Disk>, PathBuf)>,
    pub budget: Budget,
    pub cold: Option<Arc<Cold>>,
}

pub struct DataNode {
    pub(crate) id: NodeId,
    pub(crate) me: Weak<Self>,
    /// Moves only once the node's shards have taken their roles in the new state.
    pub(crate) view: ClusterView,
    pub(crate) membership: Arc<Membership>,
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) budget: Budget,
    pub(crate) volumes: Arc<Volumes>,
    pub(crate) shards: RwLock<BTreeMap<ShardId, Arc<Shard>>>,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) lanes: Lanes,
    pub(crate) reports: Reports,
    pub(crate) throttle: Throttle,
    pub(crate) upkeep: Arc<Upkeep>,
    pub(crate) write_pool: Pool,
    /// Never refuses: a primary has already taken these writes, and bounds how many it sends.
    pub(crate) replica_pool: Pool,
    pub(crate) search_pool: Pool,
    /// For the kinds of search that took long the last time.
    pub(crate) slow_search_pool: Pool,
    pub(crate) get_pool: Pool,
    /// Opens and deletes shards.
    pub(crate) generic_pool: Pool,
    /// Copies files between nodes and between volumes.
    pub(crate) recovery_pool: Pool,
    /// Takes stock for clients.
    pub(crate) management_pool: Pool,
    pub(crate) searches: Searches,
    pub(crate) snapshots: crate::snapshots::Snapshots,
    pub(crate) tiers: Tiers,
    pub(crate) writes_in_flight: AtomicUsize,
    runtime: Handle,
    is_stopping: watch::Sender<bool>,
}

impl DataNode {
    /// Opens the volumes. Shards follow once the node, as a `Resident`, is given a state.
    pub async fn open(
        config: DataConfig,
        membership: Arc<Membership>,
        transport: Arc<dyn Transport>,
    ) -> Result<Arc<Self>> {
        let DataConfig { volumes, budget, cold } = config;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let generic_pool = Pool::of(PoolKind::Generic);
        let volumes = Arc::new(generic_pool.run(move || Volumes::open(volumes)).await??);
        if let Some(cold) = &cold {
            volumes.working().for_each(|volume| volume.use_cold_store(cold.clone()));
        }
        let state = membership.view().current();
        let node = Arc::new_cyclic(|me| Self {
            id: membership.node().id,
            me: me.clone(),
            view: ClusterView::new(state),
            membership,
            transport,
            upkeep: Arc::new(Upkeep::new(volumes.clone(), &budget, cores)),
            searches: Searches::new(&budget),
            tiers: Tiers::new(cold, cores),
            budget,
            volumes,
            shards: RwLock::default(),
            lifecycle: Lifecycle::default(),
            snapshots: Default::default(),
            lanes: Lanes::default(),
            reports: Reports::default(),
            throttle: Throttle::default(),
            write_pool: Pool::of(PoolKind::Write),
            replica_pool: Pool::of(PoolKind::Replicate),
            search_pool: Pool::of(PoolKind::Search),
            slow_search_pool: Pool::of(PoolKind::SearchSlow),
            get_pool: Pool::of(PoolKind::Get),
            generic_pool,
            recovery_pool: Pool::of(PoolKind::Recovery),
            management_pool: Pool::of(PoolKind::Management),
            writes_in_flight: AtomicUsize::new(0),
            runtime: Handle::current(),
            is_stopping: watch::Sender::new(false),
        });
        node.spawn(|node| node.upkeep.clone().run());
        node.spawn(Self::report_usage);
        node.spawn(Self::report_groups);
        node.spawn(Self::even_out_volumes);
        node.spawn(Self::sweep_caches);
        node.spawn(Self::report_holds);
        Ok(node)
    }

    /// Flushes every shard, so that the next start replays little. What a failure leaves is still in the translog.
    pub async fn shutdown(&self) {
        self.is_stopping.send_replace(true);
        self.lifecycle.stop();
        let shards: Vec<_> = std::mem::take(&mut *self.shards.write()).into_values().collect();
        for error in self.upkeep.flush(shards.clone()).await.into_iter().filter_map(Result::err) {
            tracing::warn!("a shard was not flushed, and will replay its translog: {error}");
        }
        for shard in shards {
            shard.close(Error::new(ErrorKind::UnavailableShards, "the node is shutting down"));
        }
    }

    /// Runs work of the node's own, until the node stops.
    pub(crate) fn spawn<F: Future<Output = ()> + Send + 'static>(&self, work: impl FnOnce(Arc<Self>) -> F) {
        let Some(work) = self.me.upgrade().map(work) else { return };
        let mut is_stopping = self.is_stopping.subscribe();
        self.runtime.spawn(async move {
            tokio::select! {
                biased;
                _ = is_stopping.wait_for(|is_stopping| *is_stopping) => {}
                () = work => {}
            }
        });
    }

    /// Tells the master something that is safe to repeat, however long that takes.
    pub(crate) async fn report(&self, task: Task) {
        while let Err(error) = self.membership.report(task.clone()).await {
            tracing::warn!(
                "the master has not taken a report on this node's shards, which will be sent again: {error}"
            );
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    /// An open copy, which may still be recovering.
    pub(crate) fn shard(&self, id: ShardId) -> Result<Arc<Shard>> {
        let found = self.shards.read().get(&id).cloned();
        found.ok_or_else(|| self.not_here(id))
    }

    pub(crate) fn shards_of(&self, index: IndexId) -> Vec<Arc<Shard>> {
        self.shards.read().range(all_of(index)).map(|(_, shard)| shard.clone()).collect()
    }

    pub(crate) fn all_shards(&self) -> Vec<Arc<Shard>> {
        self.shards.read().values().cloned().collect()
    }

    pub(crate) fn shared(&self) -> Result<Arc<Self>> {
        self.me.upgrade().ok_or_else(|| Error::new(ErrorKind::NodeNotConnected, "the node has stopped"))
    }

    pub(crate) fn not_here(&self, id: ShardId) -> Error {
        let state = self.view.current();
        let Some(index) = state.index(id.index) else { return Error::index_not_found(&id.index.to_string()) };
        let why = state.shard(id).and_then(|routing| routing.failure.as_deref()).unwrap_or("it is not on this node");
        Error::new(ErrorKind::UnavailableShards, format!("[{}][{}] is not available: {why}", index.name, id.number))
            .in_shard(index, id.number)
    }
}

pub(crate) fn all_of(index: IndexId) -> std::ops::RangeInclusive<ShardId> {
    ShardId { index, number: 0 }..=ShardId { index, number: u32::MAX }
}
