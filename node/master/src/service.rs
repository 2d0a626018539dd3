//! A master's life: it campaigns, leads, steps down and campaigns again. Only while it leads does it answer.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use shoal_metastore::Metastore;
use shoal_model::{ClusterSettingsUpdate, ClusterState, Error, ErrorKind, NodeId, Result, StateVersion};
use shoal_resources::Pool;
use shoal_rpc::allocation::Question;
use shoal_rpc::master::{Backlog, MasterService, PendingTask, Task};
use shoal_rpc::parts::Part;
use shoal_rpc::sessions::{Acknowledge, Checks, Follow, Join, Joined, Pong, Session};

use crate::draft::Knowledge;
use crate::feed::RecentDiffs;
use crate::queue::{not_master, outcome};
use crate::reign::Reign;
use crate::worker::Worker;

const PAUSE_BETWEEN_CAMPAIGNS: Duration = Duration::from_millis(500);

pub struct MasterConfig {
    pub node: NodeId,
    /// `None` if every node is in this process, and so cannot fail alone.
    pub checks: Option<Checks>,
    /// From this node's configuration. They become the cluster's when it is elected.
    pub defaults: ClusterSettingsUpdate,
    /// Milliseconds since 1970.
    pub clock: fn() -> i64,
    /// The cold tier.
    pub cold: Option<shoal_bucket::Bucket>,
}

impl MasterConfig {
    pub fn new(node: NodeId, checks: Option<Checks>) -> Self {
        let clock = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        Self { node, checks, defaults: ClusterSettingsUpdate::default(), clock, cold: None }
    }
}

pub struct Master {
    config: MasterConfig,
    /// One thread plans, so that questions about the state wait for no batch.
    pool: Pool,
    reign: Mutex<Option<Arc<Reign>>>,
}

/// Ends the reign however its future ends.
struct Crown<'a>(&'a Master, &'a Reign);

impl Drop for Crown<'_> {
    fn drop(&mut self) {
        self.0.reign.lock().take();
        self.1.end();
    }
}

impl Master {
    pub fn new(config: MasterConfig) -> Arc<Self> {
        Arc::new(Self { config, pool: Pool::new("master", 2, None), reign: Mutex::default() })
    }

    /// The master of a lone server, which leads until it is shut down. Any stored node but its own has left.
    pub async fn start(store: Arc<dyn Metastore>, config: MasterConfig) -> Result<Arc<Self>> {
        let (node, master) = (config.node, Self::new(config));
        let state = store.lead().await?;
        let others: Vec<_> = state.nodes().filter(|other| other.id != node).cloned().collect();
        let (leader, reign) = (master.clone(), master.begin(store, state).await?);
        tokio::spawn(async move { leader.lead(&reign, pending()).await });
        for other in others {
            master.submit(Task::Leave(other.id, other.incarnation)).await?;
        }
        Ok(master)
    }

    /// Answers the tasks that are queued, and ends the reign.
    pub async fn shutdown(&self) {
        if let Ok(reign) = self.reign() {
            reign.queue.close();
            reign.ended().await;
        }
    }

    /// Stands for election until `stop` completes, and then makes way for another master at once.
    pub async fn run(&self, store: Arc<dyn Metastore>, stop: impl Future<Output = ()>) {
        let mut stop = pin!(stop);
        loop {
            let elected = tokio::select! {
                biased;
                () = &mut stop => break,
                elected = async { self.begin(store.clone(), store.lead().await?).await } => elected,
            };
            let mut is_stopping = false;
            let stopping = async {
                stop.as_mut().await;
                is_stopping = true;
            };
            if let Err(error) = async { self.lead(&*elected?, stopping).await }.await {
                tracing::warn!("this node is not the master, and will stand again: {error}");
            }
            if is_stopping {
                break;
            }
            store.resign().await;
            tokio::time::sleep(PAUSE_BETWEEN_CAMPAIGNS).await;
        }
        store.resign().await;
    }

    pub fn is_leading(&self) -> bool {
        self.reign.lock().is_some()
    }

    async fn begin(&self, store: Arc<dyn Metastore>, state: ClusterState) -> Result<Arc<Reign>> {
        tracing::info!("this node is the master from cluster state [{}]", state.version);
        let (cluster, history) = (state.cluster, store.take_history());
        let pack = move || {
            let mut recent = RecentDiffs::default();
            history
                .into_iter()
                .try_for_each(|diff| Part::of_diff(cluster, &diff).map(|it| recent.push(diff.version, it)))?;
            Ok::<_, Error>(recent)
        };
        let (known, recent) = tokio::join!(self.pool.run(|| Knowledge::new(state)), self.pool.run(pack));
        let reign = Arc::new(Reign::new(store, known?, recent??, self.config.node, self.config.checks));
        let configured = outcome(reign.queue.push(Task::Configure(self.config.defaults.clone())));
        tokio::spawn(async {
            if let Err(error) = configured.await {
                tracing::warn!("the cluster settings in this node's configuration are not in force: {error}");
            }
        });
        *self.reign.lock() = Some(reign.clone());
        Ok(reign)
    }

    async fn lead(&self, reign: &Reign, stop: impl Future<Output = ()>) -> Result<()> {
        let _crown = Crown(self, reign);
        let close_on_stop = async {
            stop.await;
            reign.queue.close();
            pending::<()>().await;
        };
        tokio::select! {
            biased;
            () = reign.store.deposed() => Err(Error::new(ErrorKind::NoMaster, "its term has ended")),
            ended = Worker::new(reign, &self.pool, self.config.clock).run() => ended,
            () = close_on_stop => Ok(()),
            () = reign.sweeper.run(reign, self.config.cold.as_ref()) => Ok(()),
            why = reign.watch_nodes() => Err(why),
        }
    }

    pub(crate) fn reign(&self) -> Result<Arc<Reign>> {
        self.reign.lock().clone().ok_or_else(not_master)
    }
}

#[async_trait]
impl MasterService for Master {
    async fn join(&self, request: Join) -> Result<Option<Joined>> {
        self.reign()?.join(request).await
    }

    async fn attend(&self, session: Session) -> Result<()> {
        self.reign()?.attend(session).await
    }

    async fn ping(&self, session: Session) -> Result<Pong> {
        self.reign()?.ping(session)
    }

    async fn follow(&self, request: Follow) -> Result<Vec<Part>> {
        self.reign()?.follow(request, &self.pool).await
    }

    async fn leave(&self, session: Session) -> Result<()> {
        self.reign()?.leave(session).await
    }

    async fn submit(&self, task: Task) -> Result<StateVersion> {
        let answer = self.reign()?.queue.push(task);
        outcome(answer).await
    }

    async fn acknowledge(&self, request: Acknowledge) -> Result<()> {
        self.reign()?.acknowledge(request).await
    }

    async fn backlog(&self, (): ()) -> Result<Backlog> {
        Ok(self.reign()?.queue.backlog())
    }

    async fn pending(&self, (): ()) -> Result<Vec<PendingTask>> {
        Ok(self.reign()?.queue.pending())
    }

    async fn cold(&self, request: shoal_rpc::cold::ColdRequest) -> Result<Value> {
        crate::cold::answer(&*self.reign()?, self.config.cold.as_ref(), request).await
    }

    async fn inspect(&self, question: Question) -> Result<Value> {
        let (known, now_millis) = (self.reign()?.known(), (self.config.clock)());
        self.pool.run(move || crate::questions::answer(known, question, now_millis)).await?
    }
}
