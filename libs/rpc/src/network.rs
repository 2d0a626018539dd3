//! The transport between processes, over any kind of [`Link`].

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use parking_lot::Mutex;
use shoal_model::{ClusterState, Error, ErrorKind, Node, NodeId, Result};
use shoal_resources::{Budget, Reservation, panicked};
use tokio::sync::watch;

use crate::master::MasterService;
use crate::nodes::{NodeService, TRAFFIC, ThisProcess};
use crate::replication::ReplicationService;
use crate::stored::StoredStateService;
use crate::transport::{Elected, not_connected};
use crate::wire::{LARGE_BYTES, Link, Remote};
use crate::{
    DataService, Transport, changes, documents, holdings, master, nodes, replication, search, shards, snapshots, stored,
};

/// What a call takes once it is decoded, in multiples of its bytes. A search becomes a tree of JSON, and then a query.
const DECODED_SIZE: usize = 2;
const DECODED_SEARCH_SIZE: usize = 32;

/// Who holds the election, as the metastore has it.
pub struct Candidate {
    /// Differs from one election to the next.
    pub ticket: u64,
    pub node: Node,
}

#[async_trait]
pub trait Dialer: Send + Sync + 'static {
    type Link: Link + 'static;

    /// A link to that very process, which connects when it is first used.
    fn dial(&self, node: &Node) -> Self::Link;

    /// Answers or fails within a few seconds.
    async fn find_master(&self) -> Result<Candidate>;
}

pub struct Network<D: Dialer> {
    dialer: D,
    peers: ArcSwap<BTreeMap<NodeId, Arc<Peer<D::Link>>>>,
    master: Mutex<Option<Elected>>,
}

struct Peer<L> {
    node: Arc<Node>,
    remote: OnceLock<Arc<Remote<WhileMember<L>>>>,
    has_left: watch::Sender<bool>,
}

struct Counted<L>(L);

#[async_trait]
impl<L: Link> Link for Counted<L> {
    async fn call(&self, service: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        TRAFFIC.count_sent(&request);
        self.0.call(service, method, request).await.inspect(|answer| TRAFFIC.count_received(answer))
    }
}

/// Fails its calls when the node leaves the state, since one that is frozen or cut off closes no connection.
struct WhileMember<L> {
    link: Counted<L>,
    name: String,
    has_left: watch::Receiver<bool>,
}

#[async_trait]
impl<L: Link> Link for WhileMember<L> {
    async fn call(&self, service: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        let mut has_left = self.has_left.clone();
        tokio::select! {
            biased;
            _ = async { has_left.wait_for(|has_left| *has_left).await.is_ok() } => {
                Err(Error::new(ErrorKind::NodeNotConnected, format!("node [{}] has left the cluster", self.name)))
            }
            answer = self.link.call(service, method, request) => answer,
        }
    }
}

impl<D: Dialer> Network<D> {
    pub fn new(dialer: D) -> Self {
        Self { dialer, peers: ArcSwap::default(), master: Mutex::default() }
    }

    fn remote(&self, node: NodeId) -> Result<Arc<Remote<WhileMember<D::Link>>>> {
        let peers = self.peers.load();
        let peer = peers.get(&node).ok_or_else(|| not_connected(node))?;
        let dial = || {
            let (link, name) = (Counted(self.dialer.dial(&peer.node)), peer.node.name.clone());
            Arc::new(Remote(WhileMember { link, name, has_left: peer.has_left.subscribe() }))
        };
        Ok(peer.remote.get_or_init(dial).clone())
    }
}

#[async_trait]
impl<D: Dialer> Transport for Network<D> {
    async fn find_master(&self) -> Result<Elected> {
        let Candidate { ticket, node } = self.dialer.find_master().await?;
        let mut master = self.master.lock();
        master.take_if(|known| known.ticket != ticket);
        let dial = || Elected { ticket, service: Arc::new(Remote(Counted(self.dialer.dial(&node)))) };
        Ok(master.get_or_insert_with(dial).clone())
    }

    fn meet(&self, state: &ClusterState) {
        let old = self.peers.load_full();
        let peer_for = |node: &Arc<Node>| match old.get(&node.id) {
            Some(peer) if peer.node.incarnation == node.incarnation => peer.clone(),
            _ => Arc::new(Peer { node: node.clone(), remote: OnceLock::new(), has_left: watch::Sender::new(false) }),
        };
        let new: Arc<BTreeMap<_, _>> = Arc::new(state.nodes().map(|node| (node.id, peer_for(node))).collect());
        self.peers.store(new.clone());
        for (id, peer) in old.iter() {
            if new.get(id).is_none_or(|kept| !Arc::ptr_eq(kept, peer)) {
                peer.has_left.send_replace(true);
            }
        }
    }

    fn data(&self, node: NodeId) -> Result<Arc<dyn DataService>> {
        Ok(self.remote(node)?)
    }

    fn replication(&self, node: NodeId) -> Result<Arc<dyn ReplicationService>> {
        Ok(self.remote(node)?)
    }

    fn node(&self, node: NodeId) -> Result<Arc<dyn NodeService>> {
        Ok(self.remote(node)?)
    }
}

/// The far end of a link: what one process answers.
#[derive(Clone, Default)]
pub struct Services {
    /// Without one, the process answers for itself.
    pub node: Option<Arc<dyn NodeService>>,
    pub master: Option<Arc<dyn MasterService>>,
    pub data: Option<Arc<dyn DataService>>,
    pub replication: Option<Arc<dyn ReplicationService>>,
    pub stored: Option<Arc<dyn StoredStateService>>,
    /// Pays for the calls that are being answered.
    pub budget: Option<Budget>,
}

impl Services {
    pub async fn dispatch(&self, service: &str, method: &str, request: Bytes) -> Result<Bytes> {
        TRAFFIC.count_received(&request);
        let _held = self.budget.as_ref().map(|budget| pay(budget, service, request.len())).transpose()?;
        let answer = AssertUnwindSafe(self.answer(service, method, request)).catch_unwind().await;
        answer.unwrap_or_else(|panic| Err(panicked(&*panic))).inspect(|answer| TRAFFIC.count_sent(answer))
    }

    async fn answer(&self, service: &str, method: &str, request: Bytes) -> Result<Bytes> {
        match (service, self) {
            (nodes::SERVICE, _) => nodes::dispatch(self.node.as_deref().unwrap_or(&ThisProcess), method, request).await,
            (holdings::SERVICE, Self { data: Some(it), .. }) => holdings::dispatch(&**it, method, request).await,
            (master::SERVICE, Self { master: Some(it), .. }) => master::dispatch(&**it, method, request).await,
            (changes::SERVICE, Self { data: Some(it), .. }) => changes::dispatch(&**it, method, request).await,
            (documents::SERVICE, Self { data: Some(it), .. }) => documents::dispatch(&**it, method, request).await,
            (search::SERVICE, Self { data: Some(it), .. }) => search::dispatch(&**it, method, request).await,
            (shards::SERVICE, Self { data: Some(it), .. }) => shards::dispatch(&**it, method, request).await,
            (snapshots::SERVICE, Self { data: Some(it), .. }) => snapshots::dispatch(&**it, method, request).await,
            (replication::SERVICE, Self { replication: Some(it), .. }) => {
                replication::dispatch(&**it, method, request).await
            }
            (stored::SERVICE, Self { stored: Some(it), .. }) => stored::dispatch(&**it, method, request).await,
            _ => Err(Error::new(ErrorKind::NodeNotConnected, format!("this node has no [{service}]"))),
        }
    }
}

/// Only what is large and a client's is refused here. Replication and the master's calls must get through whatever the
/// load, as must the release of a search's context.
fn pay(budget: &Budget, service: &str, bytes: usize) -> Result<Reservation> {
    let what = "<transport_request>";
    match service {
        documents::SERVICE if bytes >= LARGE_BYTES => budget.try_reserve(bytes * DECODED_SIZE, what),
        search::SERVICE if bytes >= LARGE_BYTES => budget.try_reserve(bytes * DECODED_SEARCH_SIZE, what),
        _ => Ok(budget.count(bytes * DECODED_SIZE)),
    }
}
