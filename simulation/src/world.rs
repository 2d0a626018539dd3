//! The hosts of one run, and the processes on them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::future::pending;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use shoal_coordinator::{Coordinator, CoordinatorConfig};
use shoal_data::{DataConfig, DataNode, Durable};
use shoal_disk::SimDisk;
use shoal_master::{Master, MasterConfig};
use shoal_model::{Change, Diff, Node, NodeId, Result, Roles, chance};
use shoal_resources::Budget;
use shoal_rpc::sessions::Checks;
use shoal_rpc::{MemberConfig, Membership, Resident, Services};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

use crate::client::INDEX;
use crate::etcd::{Etcd, Store};
use crate::flaws::Flaw;
use crate::network::{Network, Port};

pub const MASTERS: u8 = 2;
pub const COORDINATORS: u8 = 2;

thread_local! {
    static BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub fn elapsed() -> Duration {
    BEGAN.get().map_or(Duration::ZERO, |began| began.elapsed())
}

pub fn roll(sides: u64) -> u64 {
    chance::number() % sides
}

pub fn pick<T: Clone>(choices: &[T]) -> Option<T> {
    choices.get(roll(choices.len().max(1) as u64) as usize).cloned()
}

/// Tells what happens, when one seed is run alone.
pub fn note(text: impl FnOnce() -> String) {
    static IS_WATCHED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SHOAL_TEST_SEED").is_some());
    if *IS_WATCHED {
        println!("{:8.3} {}", elapsed().as_secs_f64(), text());
    }
}

pub struct Elapsed;

impl FormatTime for Elapsed {
    fn format_time(&self, out: &mut Writer<'_>) -> fmt::Result {
        write!(out, "{:8.3}", elapsed().as_secs_f64())
    }
}

pub fn describe(diff: &Diff) -> String {
    let describe = |change: &Change| match change {
        Change::PutNode(node) => format!("+{}", node.name),
        Change::RemoveNode(node) => format!("-{:?}", Host::of(*node)),
        Change::PutShard(shard, it) => {
            let copy = |it: &shoal_model::Assignment| format!("{:?}@{}={:?}", Host::of(it.node), it.since, it.copy);
            let (primary, replicas) = (it.primary.as_ref().map(copy), it.replicas.iter().map(copy).collect::<Vec<_>>());
            format!("{shard} term {} {primary:?} {replicas:?} in sync {:?}", it.term, it.in_sync)
        }
        _ => "metadata".to_owned(),
    };
    format!("version {}: {}", diff.version, diff.changes.iter().map(describe).collect::<Vec<_>>().join("; "))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Host {
    Etcd,
    Master(u8),
    Data(u8),
    Coordinator(u8),
}

impl Host {
    /// A wiped host gets another id, which differs in its last bytes.
    pub fn of(NodeId([role, number, ..]): NodeId) -> Self {
        [Self::Master, Self::Data, Self::Coordinator][usize::from(role)](number)
    }

    fn new_id(self) -> NodeId {
        let mut id = NodeId::random();
        (id.0[0], id.0[1]) = match self {
            Self::Etcd => unreachable!("etcd is no node"),
            Self::Master(number) => (0, number),
            Self::Data(number) => (1, number),
            Self::Coordinator(number) => (2, number),
        };
        id
    }
}

/// Whether a process is still running. What it leaves behind has neither network nor disk.
#[derive(Clone)]
pub struct Life {
    pub host: Host,
    alive: watch::Sender<bool>,
}

impl Life {
    pub fn is_alive(&self) -> bool {
        *self.alive.borrow()
    }

    pub async fn ended(&self) {
        drop(self.alive.subscribe().wait_for(|alive| !alive).await);
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let life = self.clone();
        tokio::spawn(async move {
            tokio::select! { biased; () = life.ended() => {}, () = work => {} }
        });
    }
}

pub struct Process {
    pub node: Node,
    pub life: Life,
    pub services: Services,
    pub coordinator: Option<Arc<Coordinator>>,
    data: Option<Arc<DataNode>>,
    membership: Arc<Membership>,
}

pub struct Machine {
    pub id: NodeId,
    pub disk: SimDisk,
    process: Option<Arc<Process>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Terminated,
    Killed,
    PowerCut,
}

pub struct World {
    pub seed: u64,
    pub flaw: Option<Flaw>,
    pub data_nodes: u8,
    pub network: Network,
    pub etcd: Mutex<Etcd>,
    pub machines: Mutex<BTreeMap<Host, Machine>>,
    /// Whether the next primary to have a replica match its history dies before it can send anything more.
    pub is_trap_set: Mutex<bool>,
    pub is_replicating: Notify,
    pub has_filled_a_disk: Mutex<bool>,
}

impl World {
    pub fn new(seed: u64, flaw: Option<Flaw>) -> Arc<Self> {
        BEGAN.set(Some(Instant::now()));
        let data_nodes = 3 + (seed % 2) as u8;
        let hosts = (0..MASTERS).map(Host::Master).chain((0..data_nodes).map(Host::Data));
        let machine = |host: Host| (host, Machine { id: host.new_id(), disk: SimDisk::new(), process: None });
        let machines = Mutex::new(hosts.chain((0..COORDINATORS).map(Host::Coordinator)).map(machine).collect());
        let (network, etcd, is_trap_set, is_replicating, has_filled_a_disk) = Default::default();
        Arc::new(Self {
            seed,
            flaw,
            data_nodes,
            network,
            etcd,
            machines,
            is_trap_set,
            is_replicating,
            has_filled_a_disk,
        })
    }

    /// With `async` durability only a loss of power may lose a write, so such a run has none.
    pub fn is_async(&self) -> bool {
        self.seed % 5 == 4
    }

    /// Whether the index is resharded and remapped during the run.
    pub fn rebuilds(&self) -> bool {
        self.flaw.is_none() && self.seed % 4 >= 2
    }

    /// How often that has happened.
    pub fn handovers(&self) -> usize {
        self.etcd.lock().state.index_named(INDEX).map_or(0, |index| index.succession.handovers.len())
    }

    pub fn hosts(&self) -> Vec<Host> {
        self.machines.lock().keys().copied().collect()
    }

    pub fn process(&self, host: Host) -> Option<Arc<Process>> {
        self.machines.lock().get(&host)?.process.clone()
    }

    pub async fn start_all(self: &Arc<Self>) {
        join_all(self.hosts().into_iter().map(|host| self.start(host))).await;
    }

    pub async fn stop_all(&self) {
        join_all(self.hosts().into_iter().map(|host| self.end(host, Ending::Killed))).await;
        sleep(Duration::from_secs(1)).await;
    }

    /// Does nothing to a host that is running. A process may fail to start, such as on a full disk.
    pub async fn start(self: &Arc<Self>, host: Host) {
        if self.process(host).is_none() {
            let outcome = self.launch(host).await.map(Arc::new);
            note(|| format!("{host:?} starts: {:?}", outcome.as_ref().err()));
            self.machines.lock().get_mut(&host).unwrap().process = outcome.ok();
        }
    }

    async fn launch(self: &Arc<Self>, host: Host) -> Result<Process> {
        let (id, disk) = self.machines.lock().get(&host).map(|machine| (machine.id, machine.disk.clone())).unwrap();
        let [master, data, coordinator] = [0, 1, 2].map(|role| id.0[0] == role);
        let node = Node::new(id, format!("{host:?}"), Roles { master, data, coordinator });
        let (life, checks) = (Life { host, alive: watch::Sender::new(true) }, Some(Checks::default()));
        let port = Port { world: Arc::downgrade(self), life: life.clone() };
        let transport = Arc::new(shoal_rpc::Network::new(port.clone()));
        let membership = Membership::new(MemberConfig { node: node.clone(), checks }, transport.clone());
        // So small that buffers are built, and writes held back, within a run.
        let budget = Budget::new(if data && self.seed.is_multiple_of(3) { 1 << 17 } else { 64 << 20 });
        let services = Services::default();
        let mut process = Process { node: node.clone(), life, services, coordinator: None, data: None, membership };
        let mut resident: Option<Arc<dyn Resident>> = None;
        if master {
            let clock = || elapsed().as_millis() as i64;
            let master = Master::new(MasterConfig { clock, ..MasterConfig::new(id, checks) });
            process.services.master = Some(master.clone());
            process.life.spawn(async move { master.run(Arc::new(Store::new(port, node)), pending()).await });
        } else if data {
            // A node that restarts has gained a volume, to which it moves some of its copies.
            let paths = if elapsed().is_zero() { &["one"][..] } else { &["one", "two"] };
            let volumes = paths.iter().map(|path| (disk.shared(), path.into())).collect();
            let data =
                DataNode::open(DataConfig { volumes, budget, cold: None }, process.membership.clone(), transport)
                    .await?;
            process.services =
                Services { data: Some(data.clone()), replication: Some(data.clone()), ..Services::default() };
            resident = Some(Durable::open(data.clone(), id, "simulated", vec![(disk.shared(), "state".into())]).await?);
            process.data = Some(data);
        } else {
            let config = CoordinatorConfig {
                node,
                rest: Default::default(),
                cluster_name: "simulated".into(),
                publish_address: String::new(),
                max_content_length: 1 << 20,
                budget,
            };
            let coordinator = Coordinator::new(config, transport, process.membership.clone())?;
            process.life.spawn(coordinator.clone().drive_rebuilds());
            process.coordinator = Some(coordinator);
        }
        let membership = process.membership.clone();
        process.life.spawn(async move { membership.run(resident.as_deref()).await });
        Ok(process)
    }

    pub async fn end(&self, host: Host, ending: Ending) {
        if let (Ending::Terminated, Some(process)) = (ending, self.process(host)) {
            process.membership.leave().await;
            if let Some(data) = &process.data {
                data.shutdown().await;
            }
        }
        self.end_now(host, ending);
    }

    pub fn end_now(&self, host: Host, ending: Ending) {
        note(|| format!("{host:?} ends: {ending:?}"));
        let mut machines = self.machines.lock();
        let machine = machines.get_mut(&host).unwrap();
        machine.disk = match ending {
            Ending::PowerCut if !self.is_async() => machine.disk.lose_power(roll(u64::MAX)),
            _ => machine.disk.kill_process(),
        };
        let Some(process) = machine.process.take() else { return };
        process.life.alive.send_replace(false);
        // Only to end its tasks: its disk is gone.
        process.data.clone().map(|data| tokio::spawn(async move { data.shutdown().await }));
    }

    /// The host must not be running. It may come back under its old id, as a node does that keeps it elsewhere.
    pub fn wipe(&self, host: Host) {
        note(|| format!("{host:?} is wiped"));
        let mut machines = self.machines.lock();
        let machine = machines.get_mut(&host).unwrap();
        (machine.disk, machine.id) = (SimDisk::new(), if roll(2) == 0 { host.new_id() } else { machine.id });
    }
}
