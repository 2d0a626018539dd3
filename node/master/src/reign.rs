//! One term of one master: publishing what it commits, and hearing what the nodes have applied.

use std::future::pending;
use std::sync::Arc;

use parking_lot::Mutex;
use shoal_metastore::Metastore;
use shoal_model::{ClusterState, Diff, Error, ErrorKind, NodeId, Result, StateVersion};
use shoal_rpc::master::Task;
use shoal_rpc::sessions::{Acknowledge, Checks, Follow, Join, Joined, Pong, Position, Session, Update};
use tokio::sync::watch;
use tokio::time::{sleep, timeout_at};

use crate::cold::Sweeper;
use crate::draft::Knowledge;
use crate::progress::RecentDiffs;
use crate::queue::{Queue, not_master, outcome};
use crate::roster::{Roster, session_ended, tick_period};

pub(crate) struct Reign {
    pub store: Arc<dyn Metastore>,
    pub queue: Queue,
    pub sweeper: Sweeper,
    master: NodeId,
    checks: Option<Checks>,
    /// The state that the election found, in this master's term.
    began: Position,
    published: Mutex<Published>,
    version: watch::Sender<StateVersion>,
    majority: watch::Sender<StateVersion>,
    has_ended: watch::Sender<bool>,
}

struct Published {
    known: Knowledge,
    recent: RecentDiffs,
    roster: Roster,
}

impl Reign {
    pub fn new(store: Arc<dyn Metastore>, known: Knowledge, master: NodeId, checks: Option<Checks>) -> Self {
        let (began, roster) = (Position::of(&known.state), Roster::new(&known.state));
        Self {
            store,
            queue: Queue::default(),
            sweeper: Sweeper::default(),
            master,
            checks,
            began,
            version: watch::Sender::new(began.version),
            majority: watch::Sender::new(roster.progress.of_majority()),
            has_ended: watch::Sender::new(false),
            published: Mutex::new(Published { known, recent: RecentDiffs::default(), roster }),
        }
    }

    /// As committed.
    pub fn known(&self) -> Knowledge {
        self.published.lock().known.clone()
    }

    /// Nothing is published meanwhile.
    pub fn with_known<T>(&self, look: impl FnOnce(&Knowledge) -> T) -> T {
        look(&self.published.lock().known)
    }

    /// `diff` leads to `known`; with none, only what is no part of the state has changed.
    pub fn publish(&self, known: Knowledge, diff: Option<Arc<Diff>>) {
        let mut published = self.published.lock();
        diff.iter().for_each(|diff| self.sweeper.follow(&published.known.state, diff));
        published.known = known;
        let Some(diff) = diff else { return };
        diff.changes.iter().for_each(|change| published.roster.follow(change));
        self.version.send_replace(diff.version);
        published.recent.push(diff);
        self.note_progress(&mut published);
    }

    pub fn end(&self) {
        self.queue.abandon();
        self.has_ended.send_replace(true);
    }

    pub async fn ended(&self) {
        drop(self.has_ended.subscribe().wait_for(|has_ended| *has_ended).await);
    }

    /// Removes the nodes that fall silent. Completes only if the master should step down instead.
    pub async fn watch_nodes(&self) -> Error {
        let Some(checks) = self.checks else { return pending().await };
        loop {
            sleep(tick_period(&checks)).await;
            let Published { known, roster, .. } = &mut *self.published.lock();
            if roster.is_isolated(&checks, self.master) {
                return Error::new(ErrorKind::NoMaster, "it hears from no other node");
            }
            roster.tick(&checks, known.state.version, &self.queue);
        }
    }

    pub async fn join(&self, Join { node, known, copies }: Join) -> Result<Joined> {
        let is_member = {
            let published = self.published.lock();
            known.map(|known| self.check_history(known, &published.known.state)).transpose()?;
            published.roster.refuse_twin(&node)?;
            published.roster.is_member(&node)
        };
        if !is_member {
            tracing::info!("node [{}] is joining", node.name);
            outcome(self.queue.push(Task::Join { node: node.clone(), copies })).await?;
        }
        let mut published = self.published.lock();
        Ok(Joined {
            session: published.roster.open(&node).ok_or_else(session_ended)?,
            master: self.master,
            position: Position::of(&published.known.state),
            interval: self.checks.map(|checks| checks.interval),
        })
    }

    /// A node must not go back: the metastore has been wiped or restored if it knows what this master does not.
    fn check_history(&self, known: Position, state: &ClusterState) -> Result<()> {
        let newest = if known.term == state.term { state.version } else { self.began.version };
        let is_of_this_epoch = known.term.epoch == state.term.epoch;
        let fault = if known.cluster != state.cluster {
            format!("this node is of the cluster [{}], and the master of [{}]", known.cluster, state.cluster)
        } else if known.term > state.term && !self.store.is_leading() {
            return Err(not_master());
        } else if known.term > state.term || (is_of_this_epoch && known.version > newest) {
            format!("this node has had cluster state [{}], which the master's history lacks", known.version)
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::IllegalState, format!("{fault}. If etcd was lost or restored, run `shoal rebuild`")))
    }

    pub async fn attend(&self, session: Session) -> Result<()> {
        struct Attendance<'a>(&'a Reign, Session);
        impl Drop for Attendance<'_> {
            fn drop(&mut self) {
                if self.0.checks.is_some() && !*self.0.has_ended.borrow() {
                    self.0.published.lock().roster.disconnect(self.1, &self.0.queue);
                }
            }
        }
        let _attendance = Attendance(self, session);
        self.in_session(session, pending()).await
    }

    pub fn ping(&self, session: Session) -> Result<Pong> {
        let Published { known, roster, .. } = &mut *self.published.lock();
        let current = self.store.is_leading().then_some(known.state.version);
        Ok(Pong { lease_from: roster.ping(session, current)? })
    }

    pub async fn follow(&self, Follow { session, applied }: Follow) -> Result<Update> {
        if let Some(applied) = applied {
            let mut published = self.published.lock();
            published.roster.record(session, applied)?;
            self.note_progress(&mut published);
        }
        self.in_session(session, reach(self.version.subscribe(), applied.unwrap_or_default().next())).await?;
        let Published { known, recent, .. } = &*self.published.lock();
        let diffs = applied.and_then(|applied| recent.after(applied));
        Ok(diffs.map_or_else(|| Update::Snapshot(Arc::new(known.state.clone())), Update::Diffs))
    }

    pub async fn leave(&self, session: Session) -> Result<()> {
        let while_member = self.published.lock().roster.leave(session, &self.queue)?;
        self.unless_ended(reach(while_member, StateVersion(u64::MAX))).await
    }

    pub async fn acknowledge(&self, Acknowledge { version, leases }: Acknowledge) -> Result<()> {
        // A lease that is granted after this begins from a version that has the change.
        let leases = if leases { self.published.lock().roster.leases() } else { Vec::new() };
        self.unless_ended(async {
            reach(self.majority.subscribe(), version).await;
            for (applied, lease_end) in leases {
                match self.checks {
                    Some(_) => drop(timeout_at(lease_end, reach(applied, version)).await),
                    None => reach(applied, version).await,
                }
            }
        })
        .await
    }

    fn note_progress(&self, published: &mut Published) {
        let majority = published.roster.progress.of_majority();
        self.majority.send_if_modified(|version| std::mem::replace(version, majority) != majority);
        published.recent.forget_through(published.roster.progress.of_all());
    }

    async fn in_session(&self, session: Session, work: impl Future<Output = ()>) -> Result<()> {
        let mut open = self.published.lock().roster.watch(session)?;
        tokio::select! {
            biased;
            _ = open.changed() => Err(session_ended()),
            done = self.unless_ended(work) => done,
        }
    }

    async fn unless_ended(&self, work: impl Future<Output = ()>) -> Result<()> {
        tokio::select! {
            biased;
            () = work => Ok(()),
            () = self.ended() => Err(not_master()),
        }
    }
}

/// Also completes if the sender is dropped.
async fn reach(mut versions: watch::Receiver<StateVersion>, version: StateVersion) {
    drop(versions.wait_for(|now| *now >= version).await);
}
