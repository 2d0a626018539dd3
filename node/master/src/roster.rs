//! The nodes of the state as one master knows them: their sessions, their leases, and their signs of life.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use shoal_model::{Change, ClusterState, Error, ErrorKind, Node, NodeId, Result, StateVersion, chance};
use shoal_rpc::master::Task;
use shoal_rpc::parts::Part;
use shoal_rpc::sessions::{Checks, LEASE, Session};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::feed::Outbox;
use crate::progress::Progress;
use crate::queue::{Answer, Queue};

/// A node that answers pings, but applies nothing for this long, is removed. As in OpenSearch.
const LONGEST_STALL: Duration = Duration::from_secs(90);

/// Up to so many nodes, every one is sent every change at once.
const FEW_NODES: usize = 32;
/// Beyond that, the nodes that a change does not concern are served at about one a millisecond.
const PAUSE_PER_NODE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(crate) struct Roster {
    members: BTreeMap<NodeId, Member>,
    /// The masters and the coordinators, which every change concerns.
    managers: BTreeSet<NodeId>,
    /// A majority has been called for this version.
    majority_called: StateVersion,
    /// How many nodes have opened a session since the last tick.
    arrivals: usize,
    /// What the allocator was last told, and its answer.
    suspects: Option<(Vec<NodeId>, Answer)>,
    pub progress: Progress,
}

struct Member {
    node: Arc<Node>,
    /// Dropping the sender ends the calls that wait in the session.
    session: Option<(u64, watch::Sender<()>, Outbox)>,
    applied: watch::Sender<StateVersion>,
    /// The version that it is to have without delay.
    called: watch::Sender<StateVersion>,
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
        let mut roster = Self::default();
        for node in state.nodes() {
            roster.insert(node, Instant::now() + if node.roles.coordinator { LEASE } else { Duration::ZERO });
        }
        roster.call(state.version, None);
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
        member.session = Some((number, watch::Sender::new(()), Outbox::default()));
        (member.standing, member.silent) = (Standing::Present, Duration::ZERO);
        self.arrivals += 1;
        Some(Session { node: node.id, number })
    }

    /// Changes only by closing, when the session ends.
    pub fn watch(&mut self, session: Session) -> Result<watch::Receiver<()>> {
        self.hear(session)?.session.as_ref().map(|(_, open, _)| open.subscribe()).ok_or_else(session_ended)
    }

    pub fn outbox(&mut self, session: Session) -> Result<&mut Outbox> {
        self.hear(session)?.session.as_mut().map(|(.., outbox)| outbox).ok_or_else(session_ended)
    }

    pub fn calls(&mut self, session: Session) -> Result<watch::Receiver<StateVersion>> {
        Ok(self.hear(session)?.called.subscribe())
    }

    /// How long a node that is not called waits for a change. It is drawn, so that such nodes do not come together.
    pub fn pause(&self) -> Duration {
        match self.members.len().saturating_sub(FEW_NODES) {
            0 => Duration::ZERO,
            more => PAUSE_PER_NODE * (chance::number() % more as u64) as u32,
        }
    }

    /// Has `version` sent at once to the managers and to these data nodes, or to everybody.
    pub fn call(&self, version: StateVersion, nodes: Option<&BTreeSet<NodeId>>) {
        let call = |member: &Member| _ = member.called.send_replace(version);
        match nodes {
            Some(nodes) => self.managers.iter().chain(nodes).filter_map(|id| self.members.get(id)).for_each(call),
            None => self.members.values().for_each(call),
        }
    }

    /// Has `current` sent at once to a majority and a few more, unless they have been called for `wanted`. They are the
    /// nodes that are furthest along, so one that has frozen is soon left out.
    pub fn call_majority(&mut self, wanted: StateVersion, current: StateVersion) {
        if self.majority_called >= wanted {
            return;
        }
        self.majority_called = current;
        let mut data: Vec<_> = self.members.values().filter(|member| member.node.roles.data).collect();
        data.sort_by_cached_key(|member| Reverse(*member.applied.borrow()));
        for member in data.iter().take(data.len() / 2 + 1 + data.len() / 50) {
            member.called.send_replace(current);
        }
    }

    /// A node that asks for more of a large state is getting on, though it has nothing to show yet.
    pub fn send_rest(&mut self, session: Session) -> Result<Vec<Part>> {
        let rest = self.outbox(session)?.take(Vec::new());
        if !rest.is_empty() {
            self.hear(session)?.stalled = Duration::ZERO;
        }
        Ok(rest)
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
        let managers = self.managers.iter().filter_map(|id| self.members.get(id));
        let coordinators = managers.filter(|member| member.node.roles.coordinator);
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
        // While a crowd is arriving at a new master, a node that has no session may only be further back in it.
        let is_crowded = std::mem::take(&mut self.arrivals) > FEW_NODES / 4;
        for member in self.members.values_mut() {
            if member.session.is_some() || !is_crowded {
                member.silent += tick_period(checks);
            }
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
        self.name_suspects(checks, queue);
    }

    /// Keeps new copies off the data nodes that have missed a ping.
    fn name_suspects(&mut self, checks: &Checks, queue: &Queue) {
        let is_overdue = |member: &&Member| member.node.roles.data && member.silent >= 2 * checks.interval;
        let overdue: Vec<_> = self.members.values().filter(is_overdue).map(|member| member.node.id).collect();
        let is_known = match &mut self.suspects {
            Some((told, answer)) => *told == overdue && !matches!(answer.try_recv(), Ok(Err(_))),
            None => overdue.is_empty(),
        };
        if !is_known {
            self.suspects = Some((overdue.clone(), queue.push(Task::Suspects(overdue))));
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
        self.managers.extend((node.roles.master || node.roles.coordinator).then_some(node.id));
        let member = Member {
            node: node.clone(),
            session: None,
            applied: watch::Sender::new(StateVersion(0)),
            called: watch::Sender::new(StateVersion(0)),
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
            self.managers.remove(&node);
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
