//! What the masters need of etcd: one committed state, an election by lease, and fenced commits. It is reached over
//! the same network as everything else.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use shoal_metastore::{Folding, Metastore};
use shoal_model::{ClusterId, ClusterState, Diff, Error, ErrorKind, Node, Result};
use shoal_rpc::Candidate;
use tokio::time::{Instant, sleep, timeout};

use crate::network::Port;
use crate::world::{Host, note};

const LEASE: Duration = Duration::from_secs(4);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(500);

pub struct Etcd {
    pub state: ClusterState,
    elections: u64,
    holder: Option<(Node, Instant)>,
}

impl Default for Etcd {
    fn default() -> Self {
        Self { state: ClusterState::empty(ClusterId::random()), elections: 0, holder: None }
    }
}

impl Etcd {
    pub fn candidate(&self) -> Result<Candidate> {
        let (node, _) = self.holder.as_ref().filter(|(_, until)| Instant::now() < *until).ok_or_else(deposed)?;
        Ok(Candidate { ticket: self.elections, node: node.clone() })
    }

    fn is_held_in(&self, election: u64) -> bool {
        self.candidate().is_ok_and(|candidate| candidate.ticket == election)
    }
}

fn deposed() -> Error {
    Error::new(ErrorKind::NoMaster, "the election is not held")
}

impl Port {
    pub async fn ask_etcd<T>(&self, request: impl FnOnce(&mut Etcd) -> T) -> Result<T> {
        let (world, host) = (self.world()?, self.life.host);
        let exchange = async {
            world.network.travel(host, Host::Etcd).await?;
            let answer = request(&mut world.etcd.lock());
            world.network.travel(Host::Etcd, host).await.map(|()| answer)
        };
        let too_slow = |_| Err(Error::new(ErrorKind::NodeNotConnected, "etcd did not answer"));
        timeout(REQUEST_TIMEOUT, exchange).await.unwrap_or_else(too_slow)
    }
}

pub struct Store {
    port: Port,
    node: Node,
    /// The election that was won, and until when it is certain to be held.
    term: Mutex<Option<(u64, Instant)>>,
}

impl Store {
    pub fn new(port: Port, node: Node) -> Self {
        Self { port, node, term: Mutex::default() }
    }
}

#[async_trait]
impl Metastore for Store {
    async fn lead(&self) -> Result<ClusterState> {
        loop {
            let asked = Instant::now();
            let campaign = |etcd: &mut Etcd| {
                etcd.candidate().err()?;
                (etcd.holder, etcd.elections) = (Some((self.node.clone(), Instant::now() + LEASE)), etcd.elections + 1);
                let mut state = etcd.state.clone();
                state.term.election = etcd.elections;
                Some(state)
            };
            if let Ok(Some(state)) = self.port.ask_etcd(campaign).await {
                *self.term.lock() = Some((state.term.election, asked + LEASE));
                return Ok(state);
            }
            sleep(POLL).await;
        }
    }

    fn is_leading(&self) -> bool {
        self.term.lock().is_some_and(|(_, until)| Instant::now() < until)
    }

    async fn deposed(&self) {
        while let Some((election, _)) = { *self.term.lock() }.filter(|_| self.is_leading()) {
            let asked = Instant::now();
            let renew = |etcd: &mut Etcd| {
                let is_held = etcd.is_held_in(election);
                etcd.holder.as_mut().filter(|_| is_held).map(|(_, until)| *until = Instant::now() + LEASE)
            };
            if let Ok(renewed) = self.port.ask_etcd(renew).await {
                *self.term.lock() = renewed.map(|()| (election, asked + LEASE));
            }
            sleep(POLL * 2).await;
        }
    }

    async fn resign(&self) {
        let Some((election, _)) = self.term.lock().take() else { return };
        drop(self.port.ask_etcd(|etcd| etcd.is_held_in(election).then(|| etcd.holder.take())).await);
    }

    async fn commit(&self, diff: Arc<Diff>) -> Result<()> {
        let commit = |etcd: &mut Etcd| {
            etcd.is_held_in(diff.term.election).then(|| etcd.state.apply(&diff)).ok_or_else(deposed)?;
            note(|| crate::world::describe(&diff));
            Ok(())
        };
        let unknown = |error: Error| Err(Error::new(ErrorKind::OutcomeUnknown, error.reason()));
        self.port.ask_etcd(commit).await.unwrap_or_else(unknown)
    }

    async fn fold(&self, _: Arc<ClusterState>) -> Result<Folding> {
        Ok(Folding::Done)
    }
}
