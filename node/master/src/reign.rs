//! One term of one master: publishing what it commits, and hearing what the nodes have applied.

use std::future::pending;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use shoal_metastore::Metastore;
use shoal_model::{ClusterState, Error, ErrorKind, NodeId, Result, StateVersion};
use shoal_resources::Pool;
use shoal_rpc::master::Task;
use shoal_rpc::parts::{Part, Parts};
use shoal_rpc::sessions::{Acknowledge, Checks, Follow, Join, Joined, Pong, Position, Session};
use tokio::sync::watch;
use tokio::time::{sleep, timeout_at};

use crate::cold::Sweeper;
use crate::draft::Knowledge;
use crate::feed::{Edition, RecentDiffs};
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
    /// The last snapshot, while any node is still being sent it. Held while the next is packed.
    snapshot: tokio::sync::Mutex<Option<(StateVersion, Weak<[Part]>)>>,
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
    pub fn new(
        store: Arc<dyn Metastore>,
        known: Knowledge,
        recent: RecentDiffs,
        master: NodeId,
        checks: Option<Checks>,
    ) -> Self {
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
            published: Mutex::new(Published { known, recent, roster }),
            snapshot: Default::default(),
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

    /// `edition` leads to `known`; with none, only what is no part of the state has changed. Returns what was known
    /// before, which can be slow to drop.
    pub fn publish(&self, known: Knowledge, edition: Option<&Edition>) -> Knowledge {
        let mut published = self.published.lock();
        let before = std::mem::replace(&mut published.known, known);
        if let Some(Edition { diff, parts, concerned }) = edition {
            self.sweeper.follow(&before.state, diff);
            diff.changes.iter().for_each(|change| published.roster.follow(change));
            published.recent.push(diff.version, parts.clone());
            published.roster.call(diff.version, concerned.as_ref());
            self.version.send_replace(diff.version);
            self.note_progress(&mut published);
        }
        before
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

    pub async fn join(&self, Join { node, known, copies }: Join) -> Result<Option<Joined>> {
        let is_member = {
            let published = self.published.lock();
            known.map(|known| self.check_history(known, &published.known.state)).transpose()?;
            published.roster.refuse_twin(&node)?;
            published.roster.is_member(&node)
        };
        if !is_member {
            let Some(copies) = copies else { return Ok(None) };
            tracing::info!("node [{}] is joining", node.name);
            outcome(self.queue.push(Task::Join { node: node.clone(), copies })).await?;
        }
        let mut published = self.published.lock();
        Ok(Some(Joined {
            session: published.roster.open(&node).ok_or_else(session_ended)?,
            master: self.master,
            position: Position::of(&published.known.state),
            interval: self.checks.map(|checks| checks.interval),
        }))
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

    /// A node that has not been called for a change gets it a little later, together with those that come meanwhile.
    pub async fn follow(&self, Follow { session, applied }: Follow, pool: &Pool) -> Result<Vec<Part>> {
        let (called, pause) = {
            let mut published = self.published.lock();
            if let Some(applied) = applied {
                published.roster.record(session, applied)?;
                self.note_progress(&mut published);
            }
            let rest = published.roster.send_rest(session)?;
            if !rest.is_empty() {
                return Ok(rest);
            }
            (published.roster.calls(session)?, published.roster.pause())
        };
        let next = applied.unwrap_or_default().next();
        let at_leisure = async {
            reach(self.version.subscribe(), next).await;
            if applied.is_some() && !pause.is_zero() {
                sleep(pause).await;
            }
        };
        let is_due = async {
            tokio::select! {
                biased;
                () = reach(called, next) => {}
                () = at_leisure => {}
            }
        };
        self.in_session(session, is_due).await?;
        let diffs = applied.and_then(|applied| self.published.lock().recent.after(applied));
        let more = match diffs {
            Some(diffs) => diffs,
            None => vec![self.snapshot(pool).await?],
        };
        Ok(self.published.lock().roster.outbox(session)?.take(more))
    }

    /// Of a state that is at least as new as the present one. Nodes that ask together share it.
    async fn snapshot(&self, pool: &Pool) -> Result<Parts> {
        let wanted = *self.version.borrow();
        let mut last = self.snapshot.lock().await;
        if let Some(parts) = last.as_ref().filter(|(version, _)| *version >= wanted).and_then(|it| it.1.upgrade()) {
            return Ok(parts);
        }
        let state = self.known().state;
        let (version, parts) = (state.version, pool.run(move || Part::of_state(&state)).await??);
        *last = Some((version, Arc::downgrade(&parts)));
        Ok(parts)
    }

    pub async fn leave(&self, session: Session) -> Result<()> {
        let while_member = self.published.lock().roster.leave(session, &self.queue)?;
        self.unless_ended(reach(while_member, StateVersion(u64::MAX))).await
    }

    pub async fn acknowledge(&self, Acknowledge { version, leases }: Acknowledge) -> Result<()> {
        // A lease that is granted after this begins from a version that has the change.
        let leases = if leases { self.published.lock().roster.leases() } else { Vec::new() };
        if *self.majority.borrow() < version {
            let Published { known, roster, .. } = &mut *self.published.lock();
            roster.call_majority(version, known.state.version);
        }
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
