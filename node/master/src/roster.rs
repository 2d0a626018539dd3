//! The nodes of the state as one master knows them: their sessions, their leases, and their signs of life.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use shoal_model::{Change, ClusterState, Error, ErrorKind, Node, NodeId, Result, StateVersion, chance};
use shoal_rpc::master::Task;
use shoal_rpc::sessions::{Checks, LEASE, Session};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::progress::Progress;
use crate::queue::{Answer, Queue};

/// A node that answers pings, but applies nothing for this long, is removed. As in OpenSearch.
const LONGEST_STALL: Duration = Duration::from_secs(90);

pub(crate) struct Roster {
    members: BTreeMap<NodeId, Member>,
    coordinators: BTreeSet<NodeId>,
    pub progress: Progress,
}

struct Member {
    node: Arc<Node>,
    /// Dropping the sender ends the calls that wait in the session.
    session: Option<(u64, watch::Sender<()>)>,
    applied: watch::Sender<StateVersion>,
    lease_end: Instant,
    /// The version that the last lease began from. There is no other until the node has that.
    lease_from: StateVersion,
    /// Counted in ticks, so that a pause of the master's own is not held against anybody.
    silent: Duration,
    stalled: Duration,
    standing: Standing,
}

enum Standing {
    Present,
    /// A coordinator stays in the state until its lease has ended, so that a new master knows whom to wait for.
    Gone,
    Leaving(Answer),
}

impl Roster {
    /// Until they say otherwise, the state's coordinators may hold leases of the master before.
    pub fn new(state: &ClusterState) -> Self {
        let mut roster =
            Self { members: BTreeMap::new(), coordinators: BTreeSet::new(), progress: Progress::default() };
        for node in state.nodes() {
            roster.insert(node, Instant::now() + if node.roles.coordinator { LEASE } else { Duration::ZERO });
        }
        roster
    }

    pub fn follow(&mut self, change: &Change) {
        match change {
            Change::PutNode(node) if !self.is_member(node) => self.insert(node, Instant::now()),
            Change::RemoveNode(node) => self.remove(*node),
            _ => {}
        }
    }

    /// Whether this very process is in the state, and no removal of it is under way.
    pub fn is_member(&self, node: &Node) -> bool {
        self.members.get(&node.id).is_some_and(|member| {
            member.node.incarnation == node.incarnation && !matches!(member.standing, Standing::Leaving(_))
        })
    }

    /// Another process at the same address has surely ended; one elsewhere may have a copy of the data directory.
    pub fn refuse_twin(&self, node: &Node) -> Result<()> {
        match self.members.get(&node.id) {
            Some(Member { node: other, session: Some(_), .. }) if other.address != node.address => {
                let reason = format!("node [{}] is in the cluster with the same id [{}]", other.name, node.id);
                Err(Error::new(ErrorKind::IllegalState, reason))
            }
            _ => Ok(()),
        }
    }

    /// Ends the node's earlier session, if it has one.
    pub fn open(&mut self, node: &Node) -> Option<Session> {
        let member = self.is_member(node).then(|| self.members.get_mut(&node.id))??;
        let number = chance::number();
        member.session = Some((number, watch::Sender::new(())));
        (member.standing, member.silent) = (Standing::Present, Duration::ZERO);
        Some(Session { node: node.id, number })
    }

    /// Changes only by closing, when the session ends.
    pub fn watch(&mut self, session: Session) -> Result<watch::Receiver<()>> {
        self.hear(session)?.session.as_ref().map(|(_, open)| open.subscribe()).ok_or_else(session_ended)
    }

    pub fn record(&mut self, session: Session, version: StateVersion) -> Result<()> {
        let member = self.hear(session)?;
        let (before, is_data) = (*member.applied.borrow(), member.node.roles.data);
        if version > before {
            member.applied.send_replace(version);
            member.stalled = Duration::ZERO;
            self.progress.remove(before, is_data);
            self.progress.add(version, is_data);
        }
        Ok(())
    }

    /// Leases the `current` version to a coordinator that keeps up. One that does not delays changes for one period.
    pub fn ping(&mut self, session: Session, current: Option<StateVersion>) -> Result<Option<StateVersion>> {
        let member = self.hear(session)?;
        let granted =
            current.filter(|_| member.node.roles.coordinator && *member.applied.borrow() >= member.lease_from);
        if let Some(version) = granted {
            (member.lease_from, member.lease_end) = (version, Instant::now() + LEASE);
        }
        Ok(granted)
    }

    /// What each coordinator has applied, and when its lease ends.
    pub fn leases(&self) -> Vec<(watch::Receiver<StateVersion>, Instant)> {
        let coordinators = self.coordinators.iter().filter_map(|id| self.members.get(id));
        coordinators.map(|member| (member.applied.subscribe(), member.lease_end)).collect()
    }

    pub fn disconnect(&mut self, session: Session, queue: &Queue) {
        if let Ok(member) = self.hear(session) {
            member.give_up("its connection closed");
            member.remove_if_due(queue);
        }
    }

    /// The receiver closes when the node is out of the state.
    pub fn leave(&mut self, session: Session, queue: &Queue) -> Result<watch::Receiver<StateVersion>> {
        let member = self.hear(session)?;
        tracing::info!("node [{}] is leaving", member.node.name);
        (member.session, member.standing, member.lease_end) = (None, Standing::Gone, Instant::now());
        member.remove_if_due(queue);
        Ok(member.applied.subscribe())
    }

    /// Whether every other node has fallen silent at once, which more likely means that this master is cut off.
    /// A master that has never heard from them does remove them.
    pub fn is_isolated(&self, checks: &Checks, master: NodeId) -> bool {
        let others = || self.members.values().filter(|member| member.node.id != master);
        let overdue = checks.interval + (checks.patience() - checks.interval) / 2;
        others().count() > 1
            && others().all(|member| member.session.is_some() && member.silent > overdue)
            && others().any(|member| member.silent + tick_period(checks) >= checks.patience())
    }

    /// Called once in each [`tick_period`].
    pub fn tick(&mut self, checks: &Checks, current: StateVersion, queue: &Queue) {
        for member in self.members.values_mut() {
            member.silent += tick_period(checks);
            if *member.applied.borrow() < current {
                member.stalled += tick_period(checks);
            }
            match &mut member.standing {
                Standing::Present if member.silent >= checks.patience() => member.give_up("it is silent"),
                Standing::Present if member.stalled >= LONGEST_STALL.max(checks.patience()) => {
                    member.give_up("it does not apply the cluster state");
                }
                Standing::Leaving(answer) => {
                    if matches!(answer.try_recv(), Ok(Err(_))) {
                        member.standing = Standing::Gone;
                    }
                }
                Standing::Present | Standing::Gone => {}
            }
            member.remove_if_due(queue);
        }
    }

    fn hear(&mut self, session: Session) -> Result<&mut Member> {
        let is_open = |member: &&mut Member| member.session.as_ref().is_some_and(|open| open.0 == session.number);
        let member = self.members.get_mut(&session.node).filter(is_open).ok_or_else(session_ended)?;
        member.silent = Duration::ZERO;
        Ok(member)
    }

    fn insert(&mut self, node: &Arc<Node>, lease_end: Instant) {
        self.remove(node.id);
        self.progress.add(StateVersion(0), node.roles.data);
        self.coordinators.extend(node.roles.coordinator.then_some(node.id));
        let member = Member {
            node: node.clone(),
            session: None,
            applied: watch::Sender::new(StateVersion(0)),
            lease_end,
            lease_from: StateVersion(0),
            silent: Duration::ZERO,
            stalled: Duration::ZERO,
            standing: Standing::Present,
        };
        self.members.insert(node.id, member);
    }

    fn remove(&mut self, node: NodeId) {
        if let Some(member) = self.members.remove(&node) {
            self.progress.remove(*member.applied.borrow(), member.node.roles.data);
            self.coordinators.remove(&node);
        }
    }
}

impl Member {
    fn give_up(&mut self, why: &str) {
        tracing::warn!("removing node [{}]: {why}", self.node.name);
        (self.session, self.standing) = (None, Standing::Gone);
    }

    fn remove_if_due(&mut self, queue: &Queue) {
        if matches!(self.standing, Standing::Gone) && self.lease_end <= Instant::now() {
            self.standing = Standing::Leaving(queue.push(Task::Leave(self.node.id, self.node.incarnation)));
        }
    }
}

/// Silence is overcounted by up to one tick, which must not use up a timeout.
pub(crate) fn tick_period(checks: &Checks) -> Duration {
    checks.interval.min(checks.timeout) / 2
}

pub(crate) fn session_ended() -> Error {
    Error::new(ErrorKind::NoMaster, "the master has ended this node's session")
}
