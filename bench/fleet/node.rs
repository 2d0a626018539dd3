//! One simulated node. It makes the calls that a data node makes, as often as one does.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use shoal_etcd::Etcd;
use shoal_grpc::{GrpcLink, Wiring};
use shoal_model::{Assignment, CopyId, Node, NodeId, Result, Roles, ShardId, chance};
use shoal_rpc::master::{MasterService, ShardStarted, ShardUsage, Task, Usage, VolumeUsage};
use shoal_rpc::sessions::{Checks, Follow, Join, Position, Session};
use shoal_rpc::wire::Remote;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use crate::post::{Letters, Post};

pub const INCARNATION: u64 = 1;
pub const ZONES: usize = 3;
const RETRY_AFTER: Duration = Duration::from_millis(400);
const USAGE_EVERY: Duration = Duration::from_secs(5);
const SHARD_BYTES: u64 = 1 << 20;
const VOLUME: VolumeUsage = VolumeUsage { total_bytes: 1 << 40, free_bytes: 1 << 39 };

type Master = Remote<GrpcLink>;

pub fn wiring() -> Wiring {
    Wiring { patience: Checks::default().patience(), tls: None }
}

pub struct Shared {
    etcd: Arc<Etcd>,
    address: String,
    pub post: Post,
    pub received_bytes: AtomicU64,
    pub snapshots: AtomicU64,
    pub sessions: AtomicU64,
}

impl Shared {
    pub fn new(etcd: Arc<Etcd>, address: String) -> Self {
        let [received_bytes, snapshots, sessions] = Default::default();
        Self { etcd, address, post: Post::default(), received_bytes, snapshots, sessions }
    }

    pub fn node(&self, number: usize) -> Node {
        let roles = Roles { master: false, data: true, coordinator: false };
        Node {
            attributes: [("zone".to_owned(), (number % ZONES).to_string())].into(),
            incarnation: INCARNATION,
            address: Some(self.address.clone()),
            ..Node::new(NodeId::random(), format!("simulated-{number}"), roles)
        }
    }
}

pub struct SimulatedNode {
    shared: Arc<Shared>,
    pub node: Node,
    pub applied: Option<Position>,
    pub shards: BTreeMap<ShardId, CopyId>,
}

impl SimulatedNode {
    pub fn new(number: usize, shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), node: shared.node(number), applied: None, shards: BTreeMap::new() }
    }

    pub async fn run(mut self, frozen: watch::Receiver<bool>) {
        // Reports outlive a session, as a data node repeats its own until a master takes them.
        let (started, mut waiting) = mpsc::unbounded_channel();
        let mut unconfirmed = Vec::new();
        loop {
            if let Ok((master, session)) = self.join().await {
                let (id, held) = (self.node.id, self.shards.keys().copied().collect());
                tokio::select! {
                    _ = master.attend(session) => {}
                    _ = ping(&master, session, frozen.clone()) => {}
                    _ = report_usage(&master, id, held, frozen.clone()) => {}
                    _ = report_started(&master, &mut waiting, &mut unconfirmed) => {}
                    _ = self.follow(&master, session, &started, frozen.clone()) => {}
                }
            }
            sleep(RETRY_AFTER).await;
        }
    }

    async fn join(&self) -> Result<(Master, Session)> {
        let (_, elected) = self.shared.etcd.find_master().await?;
        let master =
            Remote(GrpcLink::new(elected.address.as_deref().unwrap_or_default(), elected.incarnation, wiring()));
        let mut request = Join { node: self.node.clone(), known: self.applied, copies: None };
        let joined = loop {
            match master.join(request.clone()).await? {
                Some(joined) => break joined,
                None => request.copies = Some(self.shards.iter().map(|(shard, copy)| (*shard, *copy)).collect()),
            }
        };
        self.shared.sessions.fetch_add(1, Relaxed);
        Ok((master, joined.session))
    }

    async fn follow(
        &mut self,
        master: &Master,
        session: Session,
        started: &mpsc::UnboundedSender<ShardStarted>,
        mut frozen: watch::Receiver<bool>,
    ) -> Result<()> {
        let (mut number, mut letters) = (0, Letters::new());
        loop {
            let parts = master.follow(Follow { session, applied: self.applied.map(|it| it.version) }).await?;
            thawed(&mut frozen).await;
            for part in parts {
                self.shared.received_bytes.fetch_add(part.bytes() as u64, Relaxed);
                letters.extend(self.shared.post.collect(self.node.id, &part, number)?);
                number += 1;
                if part.is_last {
                    self.shared.snapshots.fetch_add(part.is_snapshot.into(), Relaxed);
                    self.apply(std::mem::take(&mut letters), started);
                    (self.applied, number) = (Some(part.position), 0);
                }
            }
        }
    }

    /// A new shard starts at once. Any other copy starts once its own node knows of it, as a recovery would.
    fn apply(&mut self, letters: Letters, started: &mpsc::UnboundedSender<ShardStarted>) {
        for (shard, routing) in letters {
            let Some(own) = routing.assignment_on(self.node.id) else {
                self.shards.remove(&shard);
                continue;
            };
            let copy = own.copy.or(self.shards.get(&shard).copied()).unwrap_or_else(CopyId::random);
            self.shards.insert(shard, copy);
            let is_new_shard = routing.active_primary().is_none();
            let reporter = |new: &Assignment| if is_new_shard { routing.primary } else { Some(*new) };
            for new in routing.assignments().filter(|it| !it.is_started() && reporter(it) == Some(*own)) {
                let copy = if new == own { copy } else { CopyId::random() };
                _ = started.send(ShardStarted { shard, term: routing.term, since: new.since, copy });
            }
        }
    }
}

async fn thawed(frozen: &mut watch::Receiver<bool>) {
    drop(frozen.wait_for(|is_frozen| !is_frozen).await);
}

/// Real nodes start at different times.
async fn stagger(period: Duration) {
    sleep(period.mul_f64((chance::number() % 1000) as f64 / 1000.0)).await;
}

async fn ping(master: &Master, session: Session, mut frozen: watch::Receiver<bool>) -> Result<()> {
    stagger(Checks::default().interval).await;
    loop {
        thawed(&mut frozen).await;
        master.ping(session).await?;
        sleep(Checks::default().interval).await;
    }
}

/// A new master is told the size of every shard.
async fn report_usage(
    master: &Master,
    node: NodeId,
    held: Vec<ShardId>,
    mut frozen: watch::Receiver<bool>,
) -> Result<()> {
    let size = |shard| ShardUsage { shard, bytes: SHARD_BYTES, writes_per_second: 0.0 };
    let mut shards: Vec<_> = held.into_iter().map(size).collect();
    stagger(USAGE_EVERY).await;
    loop {
        thawed(&mut frozen).await;
        master.submit(Task::Usage(Usage { node, volumes: vec![VOLUME], shards: std::mem::take(&mut shards) })).await?;
        sleep(USAGE_EVERY).await;
    }
}

async fn report_started(
    master: &Master,
    waiting: &mut mpsc::UnboundedReceiver<ShardStarted>,
    unconfirmed: &mut Vec<ShardStarted>,
) -> Result<()> {
    loop {
        if unconfirmed.is_empty() {
            waiting.recv_many(unconfirmed, usize::MAX).await;
        }
        master.submit(Task::ShardsStarted(unconfirmed.clone())).await?;
        unconfirmed.clear();
    }
}
