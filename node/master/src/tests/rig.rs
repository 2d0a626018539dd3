//! Masters and members on a network that can freeze or cut a process, over a store that holds elections.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use shoal_metastore::{Folding, Metastore};
use shoal_model::{
    ClusterId, ClusterState, CopyId, Diff, Error, ErrorKind, Node, NodeId, Result, Roles, ShardId, chance,
};
use shoal_rpc::sessions::{Checks, Position};
use shoal_rpc::wire::Link;
use shoal_rpc::{Candidate, Dialer, MemberConfig, Membership, Network, Resident, Services};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::{Master, MasterConfig};

pub const DATA: Roles = Roles { master: false, data: true, coordinator: false };
pub const COORDINATOR: Roles = Roles { master: false, data: false, coordinator: true };

thread_local! {
    /// The bytes of the largest that a master has given.
    pub static LARGEST_ANSWER: Cell<usize> = const { Cell::new(0) };
}

/// Lets things through unless it is shut.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn shut(&self, is_shut: bool) {
        self.0.send_replace(is_shut);
    }

    async fn pass(&self) {
        drop(self.0.subscribe().wait_for(|is_shut| !is_shut).await);
    }
}

pub struct World {
    pub state: Mutex<ClusterState>,
    /// Every diff that was committed.
    log: Mutex<Vec<Diff>>,
    /// The next commit is stored, but its master does not hear so.
    pub loses_next_answer: AtomicBool,
    leader: watch::Sender<Option<(u64, Node)>>,
    elections: AtomicU64,
    masters: Mutex<BTreeMap<NodeId, (Arc<Master>, Gate)>>,
}

pub struct Process {
    pub membership: Arc<Membership>,
    pub network: Arc<Network<Wires>>,
    pub wires: Gate,
    pub shelf: Arc<Shelf>,
    pub task: JoinHandle<()>,
}

impl World {
    pub fn new() -> Arc<Self> {
        chance::seed_this_thread(Some(1));
        Arc::new(Self {
            state: Mutex::new(ClusterState::empty(ClusterId::random())),
            log: Mutex::default(),
            loses_next_answer: AtomicBool::new(false),
            leader: watch::Sender::new(None),
            elections: AtomicU64::new(0),
            masters: Mutex::default(),
        })
    }

    /// The gate holds up the calls to it.
    pub fn master(self: &Arc<Self>) -> (Arc<Master>, Gate) {
        let node = Node::new(NodeId::random(), "master", Roles { master: true, data: false, coordinator: false });
        let (master, gate) = (Master::new(MasterConfig::new(node.id, Some(Checks::default()))), Gate::default());
        self.masters.lock().insert(node.id, (master.clone(), gate.clone()));
        let (running, seat) = (master.clone(), Arc::new(Seat { world: self.clone(), node }));
        tokio::spawn(async move { running.run(seat, pending()).await });
        (master, gate)
    }

    pub fn depose(&self) {
        self.leader.send_replace(None);
    }

    pub fn start(self: &Arc<Self>, node: Node, stored: Option<Position>) -> Process {
        let (wires, shelf) = (Gate::default(), Arc::new(Shelf { stored, ..Shelf::default() }));
        let network = Arc::new(Network::new(Wires(self.clone(), wires.clone())));
        let membership = Membership::new(MemberConfig { node, checks: Some(Checks::default()) }, network.clone());
        let (running, resident) = (membership.clone(), shelf.clone());
        let task = tokio::spawn(async move { running.run(Some(&*resident)).await });
        Process { membership, network, wires, shelf, task }
    }

    pub async fn join(self: &Arc<Self>, roles: Roles) -> Process {
        let process = self.start(Node::new(NodeId::random(), "member", roles), None);
        until(|| process.membership.check_ready().is_ok()).await;
        process
    }

    pub fn has(&self, process: &Process) -> bool {
        self.state.lock().node(process.membership.node().id).is_some()
    }
}

/// Returns how much of the paused clock it took.
pub async fn until(holds: impl Fn() -> bool) -> Duration {
    let began = tokio::time::Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(200), "it never came to hold");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    began.elapsed()
}

struct Seat {
    world: Arc<World>,
    node: Node,
}

#[async_trait]
impl Metastore for Seat {
    async fn lead(&self) -> Result<ClusterState> {
        drop(self.world.leader.subscribe().wait_for(Option::is_none).await);
        let mut state = self.world.state.lock().clone();
        state.term.election = self.world.elections.fetch_add(1, SeqCst) + 1;
        self.world.leader.send_replace(Some((state.term.election, self.node.clone())));
        Ok(state)
    }

    fn is_leading(&self) -> bool {
        self.world.leader.borrow().as_ref().is_some_and(|(_, leader)| *leader == self.node)
    }

    async fn deposed(&self) {
        let mut leaders = self.world.leader.subscribe();
        drop(leaders.wait_for(|leader| leader.as_ref().is_none_or(|(_, leader)| *leader != self.node)).await);
    }

    async fn resign(&self) {
        if self.is_leading() {
            self.world.depose();
        }
    }

    async fn commit(&self, diff: Arc<Diff>) -> Result<()> {
        self.world.state.lock().apply(&diff);
        self.world.log.lock().push(Diff::clone(&diff));
        match self.world.loses_next_answer.swap(false, SeqCst) {
            true => Err(Error::new(ErrorKind::OutcomeUnknown, "the answer was lost")),
            false => Ok(()),
        }
    }

    async fn fold(&self, _: Arc<ClusterState>) -> Result<Folding> {
        Ok(Folding::Done)
    }

    fn take_history(&self) -> Vec<Diff> {
        self.world.log.lock().clone()
    }
}

pub struct Wires(Arc<World>, Gate);

/// To anything but a master, a call is never answered.
pub struct Wire(Gate, Option<(Arc<Master>, Gate)>);

#[async_trait]
impl Dialer for Wires {
    type Link = Wire;

    fn dial(&self, node: &Node) -> Wire {
        Wire(self.1.clone(), self.0.masters.lock().get(&node.id).cloned())
    }

    async fn find_master(&self) -> Result<Candidate> {
        let leader = self.0.leader.borrow().clone();
        leader.map(|(ticket, node)| Candidate { ticket, node }).ok_or_else(|| Error::new(ErrorKind::NoMaster, "none"))
    }
}

#[async_trait]
impl Link for Wire {
    async fn call(&self, service: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        let Some((master, far)) = &self.1 else { return pending().await };
        let travel = || async {
            self.0.pass().await;
            far.pass().await;
        };
        travel().await;
        let services = Services { master: Some(master.clone()), ..Services::default() };
        let answer = services.dispatch(service, method, request).await;
        LARGEST_ANSWER.set(answer.iter().map(Bytes::len).fold(LARGEST_ANSWER.get(), usize::max));
        travel().await;
        answer
    }
}

/// A resident that keeps nothing, and can be slow about it.
#[derive(Default)]
pub struct Shelf {
    pub gate: Gate,
    pub snapshots: AtomicUsize,
    stored: Option<Position>,
}

#[async_trait]
impl Resident for Shelf {
    fn stored(&self) -> Option<Position> {
        self.stored
    }

    async fn copies(&self) -> Result<Vec<(ShardId, CopyId)>> {
        Ok(Vec::new())
    }

    async fn apply(&self, _: &[Arc<Diff>], _: &Arc<ClusterState>) -> Result<()> {
        self.gate.pass().await;
        Ok(())
    }

    async fn reset(&self, _: &Arc<ClusterState>) -> Result<()> {
        self.snapshots.fetch_add(1, SeqCst);
        Ok(())
    }
}
