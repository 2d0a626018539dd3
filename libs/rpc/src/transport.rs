//! Finding the service of another role.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};
use async_trait::async_trait;
use shoal_model::{ClusterState, Error, ErrorKind, NodeId, Result};

use crate::changes::ChangeService;
use crate::documents::DocumentService;
use crate::holdings::HoldingsService;
use crate::master::MasterService;
use crate::nodes::NodeService;
use crate::replication::ReplicationService;
use crate::search::SearchService;
use crate::shards::ShardService;
use crate::snapshots::SnapshotService;

/// Everything that a data node answers.
pub trait DataService:
    ChangeService + DocumentService + HoldingsService + SearchService + ShardService + SnapshotService
{
}

impl<T: ChangeService + DocumentService + HoldingsService + SearchService + ShardService + SnapshotService> DataService
    for T
{
}

#[derive(Clone)]
pub struct Elected {
    /// Differs from one election to the next.
    pub ticket: u64,
    pub service: Arc<dyn MasterService>,
}

#[async_trait]
pub trait Transport: Send + Sync {
    /// For [`Membership`](crate::Membership), through which all else reaches the master.
    async fn find_master(&self) -> Result<Elected>;
    /// Learns which nodes there are, before the node acts on this state.
    fn meet(&self, _: &ClusterState) {}
    fn data(&self, node: NodeId) -> Result<Arc<dyn DataService>>;
    fn replication(&self, node: NodeId) -> Result<Arc<dyn ReplicationService>>;
    /// Another process, of any role.
    fn node(&self, node: NodeId) -> Result<Arc<dyn NodeService>> {
        Err(not_connected(node))
    }
}

/// Joins roles that share a process: a request is a call, and nothing is serialised.
#[derive(Default)]
pub struct InProcess {
    master: ArcSwapOption<Arc<dyn MasterService>>,
    data: ArcSwap<HashMap<NodeId, Arc<dyn DataService>>>,
}

impl InProcess {
    pub fn serve_master(&self, service: Arc<dyn MasterService>) {
        self.master.store(Some(Arc::new(service)));
    }

    pub fn serve_data(&self, node: NodeId, service: Arc<dyn DataService>) {
        self.data.rcu(|nodes| {
            let mut nodes = HashMap::clone(nodes);
            nodes.insert(node, service.clone());
            nodes
        });
    }

    /// Lets go of the services, which hold this transport in turn.
    pub fn close(&self) {
        self.master.store(None);
        self.data.store(Arc::default());
    }
}

#[async_trait]
impl Transport for InProcess {
    async fn find_master(&self) -> Result<Elected> {
        let service = self.master.load().as_deref().cloned();
        Ok(Elected {
            ticket: 0,
            service: service.ok_or_else(|| Error::new(ErrorKind::NoMaster, "there is no master"))?,
        })
    }

    fn data(&self, node: NodeId) -> Result<Arc<dyn DataService>> {
        let service = self.data.load().get(&node).cloned();
        service.ok_or_else(|| not_connected(node))
    }

    /// The one data node of a process has nobody to replicate to.
    fn replication(&self, node: NodeId) -> Result<Arc<dyn ReplicationService>> {
        Err(not_connected(node))
    }
}

pub(crate) fn not_connected(node: NodeId) -> Error {
    Error::new(ErrorKind::NodeNotConnected, format!("node [{node}] is not connected"))
}
