//! A node's place in the cluster: its copy of the state, and its way to the master.

mod follower;
mod lease;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use shoal_model::units::format_time;
use shoal_model::{
    ClusterId, ClusterState, CopyId, Diff, Error, ErrorKind, Node, NodeId, Result, ShardId, StateVersion,
};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use self::lease::Lease;
use crate::master::{MasterService, Task};
use crate::sessions::{Acknowledge, Checks, Position, Session};
use crate::{ClusterView, Transport};

/// How long the calls that nodes make for themselves wait for a master.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_millis(50);
/// A master that stops answers its tasks and then ends its sessions, but the news may arrive in either order.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

pub struct MemberConfig {
    pub node: Node,
    /// `None` if the master is in this process: nobody pings, and the state is always current.
    pub checks: Option<Checks>,
}

/// What acts on each state before the node acknowledges it. After an error it must be as it was before.
#[async_trait]
pub trait Resident: Send + Sync {
    /// The state that an earlier process left on disk.
    fn stored(&self) -> Option<Position>;
    async fn copies(&self) -> Result<Vec<(ShardId, CopyId)>>;
    async fn apply(&self, diffs: &[Arc<Diff>], after: &Arc<ClusterState>) -> Result<()>;
    /// The first state, or one that is too far ahead for diffs.
    async fn reset(&self, state: &Arc<ClusterState>) -> Result<()>;
}

pub struct Membership {
    config: MemberConfig,
    transport: Arc<dyn Transport>,
    view: ClusterView,
    /// `None` until the first attempt to join has an outcome.
    contact: watch::Sender<Option<Result<Contact>>>,
    lease: Lease,
    is_leaving: AtomicBool,
}

#[derive(Clone)]
struct Contact {
    service: Arc<dyn MasterService>,
    master: NodeId,
    session: Session,
}

fn in_touch(contact: &Option<Result<Contact>>) -> Option<&Contact> {
    contact.as_ref()?.as_ref().ok()
}

impl Membership {
    /// Nothing happens until [`Self::run`] is polled.
    pub fn new(config: MemberConfig, transport: Arc<dyn Transport>) -> Arc<Self> {
        Arc::new(Self {
            config,
            transport,
            view: ClusterView::new(Arc::new(ClusterState::empty(ClusterId([0; 16])))),
            contact: watch::Sender::new(None),
            lease: Lease::default(),
            is_leaving: AtomicBool::new(false),
        })
    }

    pub fn node(&self) -> &Node {
        &self.config.node
    }

    pub fn view(&self) -> &ClusterView {
        &self.view
    }

    /// Until the node first joins, its view is empty.
    pub fn has_state(&self) -> bool {
        self.view.current().version > StateVersion(0)
    }

    /// Whether the view has every change that a client has had acknowledged. Only coordinators get leases.
    pub fn is_current(&self) -> bool {
        self.config.checks.is_none() || self.lease.holds(&self.view)
    }

    /// Follows the master on a task of its own.
    pub fn spawn(self: &Arc<Self>, resident: Option<Arc<dyn Resident>>) -> JoinHandle<()> {
        let membership = self.clone();
        tokio::spawn(async move { membership.run(resident.as_deref()).await })
    }

    /// Waits until the node is in touch with a master.
    pub async fn wait_for_master(&self, patience: Duration) -> Result<()> {
        self.ask(patience, |_| std::future::ready(Ok(()))).await
    }

    /// The outcome of the latest attempt to join, once there has been one.
    pub async fn joined(&self) -> Result<()> {
        drop(self.contact.subscribe().wait_for(Option::is_some).await);
        self.master().map(drop)
    }

    /// Readiness is the node's own: it has a master and, if it is a coordinator, a lease.
    pub fn check_ready(&self) -> Result<()> {
        self.master()?;
        if self.config.node.roles.coordinator && !self.is_current() {
            return Err(Error::new(ErrorKind::NoMaster, "this coordinator has no lease from the master"));
        }
        Ok(())
    }

    pub fn master(&self) -> Result<Arc<dyn MasterService>> {
        let no_master = || Error::new(ErrorKind::NoMaster, "this node has no master");
        match &*self.contact.borrow() {
            Some(Ok(contact)) => Ok(contact.service.clone()),
            Some(Err(why)) => Err(no_master().caused_by(why.clone())),
            None => Err(no_master()),
        }
    }

    pub fn master_id(&self) -> Option<NodeId> {
        in_touch(&self.contact.borrow()).map(|contact| contact.master)
    }

    /// Makes a call that is safe to repeat, on whichever master there is within `patience`.
    pub async fn ask<T, F>(&self, patience: Duration, call: impl Fn(Arc<dyn MasterService>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.call(patience, true, call).await
    }

    /// Returns once the change is committed, with a version that includes it.
    pub async fn commit(&self, task: Task, patience: Duration) -> Result<StateVersion> {
        let submit = |master: Arc<dyn MasterService>| {
            let task = task.clone();
            async move { master.submit(task).await }
        };
        self.call(patience, task.is_repeatable(), submit).await
    }

    /// Whether a majority, this node and every coordinator with a lease come to have `version` in time.
    pub async fn acknowledged(&self, version: StateVersion, patience: Duration) -> bool {
        self.acknowledge(version, true, patience).await.is_ok()
    }

    /// Commits a change on this node's own account, and returns once it is acknowledged and in the view.
    pub async fn submit(&self, task: Task) -> Result<StateVersion> {
        let leases = !task.is_report();
        let version = self.commit(task, PATIENCE).await?;
        self.acknowledge(version, leases, PATIENCE).await?;
        Ok(version)
    }

    /// Commits news of this node's shards, and returns once it is in the view. The nodes that it concerns act on it as
    /// soon as they have it, so waiting for the others would gain nothing.
    pub async fn report(&self, task: Task) -> Result<()> {
        self.view.catch_up(self.commit(task, PATIENCE).await?).await.map(drop)
    }

    /// Leaves the cluster for good, so that nobody has to find out. Without a master there is nobody to tell.
    pub async fn leave(&self) {
        self.is_leaving.store(true, Ordering::SeqCst);
        self.lease.give_up();
        let contact = in_touch(&self.contact.borrow()).cloned();
        if let Some((contact, checks)) = contact.zip(self.config.checks)
            && !matches!(timeout(checks.timeout, contact.service.leave(contact.session)).await, Ok(Ok(())))
        {
            tracing::info!("the master did not confirm that this node has left");
        }
    }

    async fn acknowledge(&self, version: StateVersion, leases: bool, patience: Duration) -> Result<()> {
        let acknowledge = |master: Arc<dyn MasterService>| async move {
            master.acknowledge(Acknowledge { version, leases }).await?;
            self.view.catch_up(version).await.map(drop)
        };
        self.ask(patience, acknowledge).await
    }

    async fn call<T, F>(
        &self,
        patience: Duration,
        is_repeatable: bool,
        call: impl Fn(Arc<dyn MasterService>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let attempts = async {
            loop {
                let error = match self.call_once(&call).await {
                    Ok(answer) => return Ok(answer),
                    Err(error) => error,
                };
                match error.kind() {
                    ErrorKind::NoMaster => {}
                    ErrorKind::NodeNotConnected | ErrorKind::OutcomeUnknown if is_repeatable => {}
                    ErrorKind::NodeNotConnected => {
                        let reason = "the master was lost while it had this change, which may or may not be applied";
                        return Err(Error::new(ErrorKind::OutcomeUnknown, reason).caused_by(error));
                    }
                    _ => return Err(error),
                }
                sleep(RETRY_AFTER).await;
            }
        };
        timeout(patience, attempts).await.unwrap_or_else(|_| {
            let waited = format_time(patience);
            let reason = format!("failed to process cluster event within {waited}; it may yet be applied");
            self.master().and(Err(Error::new(ErrorKind::Timeout, reason)))
        })
    }

    async fn call_once<T, F>(&self, call: impl Fn(Arc<dyn MasterService>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut contacts = self.contact.subscribe();
        let found = contacts.wait_for(|now| in_touch(now).is_some()).await.ok().and_then(|now| in_touch(&now).cloned());
        let Contact { service, session, .. } = found.expect("the sender is a field of this membership");
        let lost = async {
            drop(contacts.wait_for(|now| in_touch(now).is_none_or(|now| now.session != session)).await);
            sleep(LAST_ANSWERS).await;
        };
        tokio::select! {
            biased;
            answer = call(service) => answer,
            () = lost => Err(Error::new(ErrorKind::NodeNotConnected, "this node has lost its master")),
        }
    }
}
