//! What every handler shares: the cluster state, the way to the other roles, and this node's resources.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use shoal_model::{ClusterState, Node, Result};
use shoal_resources::{Budget, Pool, PoolKind, Pressure};
use shoal_rpc::master::Task;
use shoal_rpc::{ClusterView, Membership, Transport};
use tokio::net::TcpListener;

use crate::documents::{IdGenerator, OpenRequests};
use crate::http::{self, Router};
use crate::pipelines::Pipelines;
use crate::placement::Chooser;
use crate::security::{Gate, permit};

/// Work on fewer bytes than this is done before another thread could wake up for it.
pub(crate) const INLINE_BYTES: usize = 64 << 10;

/// The bodies of writes take at most this part of the budget. On their way to the shards they take about as much again.
const SHARE_OF_WRITES: usize = 8;

pub struct CoordinatorConfig {
    pub node: Node,
    pub rest: crate::RestOptions,
    pub cluster_name: String,
    /// The address at which others reach this node.
    pub publish_address: String,
    /// The largest request body, before and after decompression.
    pub max_content_length: usize,
    pub budget: Budget,
}

pub struct Coordinator {
    pub(crate) config: CoordinatorConfig,
    pub(crate) tasks: crate::tasks::Tasks,
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) membership: Arc<Membership>,
    pub(crate) view: ClusterView,
    pub(crate) router: Router,
    pub(crate) gate: Gate,
    pub(crate) ids: IdGenerator,
    pub(crate) open_requests: OpenRequests,
    pub(crate) writes: Pressure,
    pub(crate) shedding: http::Shedding,
    pub(crate) chooser: Chooser,
    pub(crate) pipelines: Arc<Pipelines>,
    /// While set, the node is not ready, and each answer closes its connection so that clients move elsewhere.
    pub(crate) is_leaving: AtomicBool,
    pool: Pool,
}

impl Coordinator {
    /// The caller runs `membership`, which a data node in the same process may share.
    pub fn new(
        config: CoordinatorConfig,
        transport: Arc<dyn Transport>,
        membership: Arc<Membership>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            tasks: crate::tasks::Tasks::new(config.node.id),
            gate: Gate::new(&config.rest.security)?,
            writes: Pressure::new(config.rest.max_write_bytes.unwrap_or(config.budget.limit() / SHARE_OF_WRITES)),
            config,
            transport,
            view: membership.view().clone(),
            membership,
            router: Router::new(crate::routes())?,
            ids: IdGenerator::default(),
            open_requests: OpenRequests::default(),
            shedding: Default::default(),
            chooser: Chooser::default(),
            pipelines: Arc::new(Pipelines::new()),
            is_leaving: AtomicBool::new(false),
            pool: Pool::of(PoolKind::Coordinate),
        }))
    }

    /// Answers HTTP until `delay` after `shutdown` completes, and then lets the requests that have begun finish.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, shutdown: impl Future<Output = ()>, delay: Duration) {
        let leave = async {
            shutdown.await;
            self.is_leaving.store(true, Relaxed);
            tokio::time::sleep(delay).await;
        };
        let locking = tokio::spawn(self.clone().lock_cluster());
        let policies = tokio::spawn(crate::admin::lifecycle::run(self.clone()));
        let snapshots = tokio::spawn(crate::snapshots::run(self.clone()));
        let rebuilds = tokio::spawn(self.clone().drive_rebuilds());
        let rivers = crate::rivers::Supervisor::start(self.clone());
        http::serve(self.clone(), listener, leave).await;
        rivers.stop().await;
        rebuilds.abort();
        snapshots.abort();
        policies.abort();
        locking.abort();
    }

    /// Takes the rebuilds that fall to this coordinator to their end, for as long as it runs. [`Self::serve`] does too.
    pub async fn drive_rebuilds(self: Arc<Self>) {
        match crate::rebuilds::run(self).await {}
    }

    /// Answers one request that came by no connection.
    pub async fn answer(self: &Arc<Self>, request: hyper::Request<Bytes>) -> hyper::Response<Bytes> {
        http::answer(self, request.map(Full::new), Default::default()).await
    }

    pub(crate) fn state(&self) -> Arc<ClusterState> {
        self.view.current()
    }

    /// Asks the master for a change, and returns this coordinator's state once that has it.
    pub(crate) async fn submit(&self, task: Task) -> Result<Arc<ClusterState>> {
        self.membership.submit(task).await?;
        Ok(self.state())
    }

    /// Runs work whose cost grows with `bytes`: in place if that is small, and otherwise off the async workers.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if bytes < INLINE_BYTES { work() } else { self.pool.run(permit::carry(work)).await? }
    }
}
