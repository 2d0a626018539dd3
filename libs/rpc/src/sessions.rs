//! What a node and its master say to each other to keep the node in the cluster, and its state current.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use shoal_model::{ClusterId, ClusterState, CopyId, MasterTerm, Node, NodeId, ShardId, StateVersion};

/// How long a coordinator may trust its state after asking for a lease. It is no setting, because a new master waits
/// out the leases that others granted.
pub const LEASE: Duration = Duration::from_secs(3);

/// How the master watches its nodes, or a node its master.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checks {
    pub interval: Duration,
    pub timeout: Duration,
    pub retries: u32,
}

impl Default for Checks {
    fn default() -> Self {
        Self { interval: Duration::from_secs(1), timeout: Duration::from_secs(2), retries: 3 }
    }
}

impl Checks {
    /// The silence after which the other side counts as gone.
    pub fn patience(&self) -> Duration {
        self.interval.saturating_add(self.timeout.saturating_mul(self.retries))
    }
}

/// Where a state stands in its cluster's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub cluster: ClusterId,
    pub term: MasterTerm,
    pub version: StateVersion,
}

impl Position {
    pub fn of(state: &ClusterState) -> Self {
        Self { cluster: state.cluster, term: state.term, version: state.version }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Join {
    pub node: Node,
    /// The newest state that the node has had. It joins no master whose history lacks that.
    pub known: Option<Position>,
    /// Only once the master has asked. A new master has every node in its state, and needs none of them.
    pub copies: Option<Vec<(ShardId, CopyId)>>,
}

#[derive(Serialize, Deserialize)]
pub struct Joined {
    pub session: Session,
    pub master: NodeId,
    pub position: Position,
    /// How often the master wants a ping, if at all.
    pub interval: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub node: NodeId,
    pub number: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Follow {
    pub session: Session,
    /// What the node has applied. `None` asks for a snapshot.
    pub applied: Option<StateVersion>,
}

#[derive(Serialize, Deserialize)]
pub struct Pong {
    /// A lease, which holds once the coordinator has applied this version.
    pub lease_from: Option<StateVersion>,
}

#[derive(Serialize, Deserialize)]
pub struct Acknowledge {
    pub version: StateVersion,
    /// Also wait for each coordinator that holds a lease.
    pub leases: bool,
}
