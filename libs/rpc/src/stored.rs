//! What a data node keeps of the cluster state. It answers whether or not it is in a cluster.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shoal_model::{ClusterState, NodeId};

use crate::wire::service;

service! {
    pub trait StoredStateService {
        fn stored_state(()) -> StoredState;
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredState {
    pub node: NodeId,
    pub cluster_name: String,
    /// `None` if the node has never joined.
    pub state: Option<Arc<ClusterState>>,
}
