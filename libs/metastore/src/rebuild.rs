//! The state with which a lost metastore begins again.

use std::sync::Arc;

use shoal_model::{Change, ClusterState, Error, MasterTerm, Node, NodeId, PrimaryTerm, Result, StateVersion};

/// Wide enough to pass any version or term that a node which was not asked may have seen.
const VERSION_GAP: u64 = 1_000_000;
const TERM_GAP: u64 = 1000;

/// The newest of the states that data nodes hold. Any data node that was not asked may hold a newer one.
pub fn newest(states: &[(NodeId, Arc<ClusterState>)], accept_data_loss: bool) -> Result<&ClusterState> {
    let newest = states.iter().map(|(_, state)| state).max_by_key(|state| (state.term.epoch, state.version));
    let newest = newest.ok_or_else(|| Error::illegal_argument("none of these data nodes has a cluster state"))?;
    if states.iter().any(|(_, state)| state.cluster != newest.cluster) {
        return Err(Error::illegal_argument("these data nodes are of different clusters"));
    }
    let missing = newest.nodes().filter(|node| node.roles.data && states.iter().all(|(id, _)| *id != node.id));
    let missing: Vec<_> =
        missing.map(|node| format!("{} at {}", node.name, node.address.as_deref().unwrap_or("?"))).collect();
    if !missing.is_empty() && !accept_data_loss {
        return Err(Error::illegal_argument(format!(
            "the cluster also has the data nodes [{}]. Add them to --from or, if they are lost, pass --accept-data-loss",
            missing.join(", ")
        )));
    }
    Ok(newest)
}

/// `newest` in a new epoch, as after a restart of every node. `stored` is what the metastore holds now.
pub fn successor(newest: &ClusterState, stored: Option<&ClusterState>) -> Result<ClusterState> {
    if let Some(stored) = stored {
        if stored.cluster != newest.cluster && !stored.is_blank() {
            return Err(Error::illegal_argument("etcd holds another cluster of this name, which has data"));
        }
        let is_current = (stored.term.epoch, stored.version) >= (newest.term.epoch, newest.version);
        if is_current && stored.nodes().any(|node| node.roles.data) {
            return Err(Error::illegal_argument("etcd already has this cluster's state; there is nothing to rebuild"));
        }
    }
    let (stored, mut state) = (stored.unwrap_or(newest), ClusterState::empty(newest.cluster));
    state.term = MasterTerm { epoch: newest.term.epoch.max(stored.term.epoch) + 1, election: 0 };
    state.version = StateVersion(newest.version.max(stored.version).0 + VERSION_GAP);
    for mut change in newest.to_changes() {
        match &mut change {
            Change::PutNode(node) => *node = Arc::new(Node { incarnation: !node.incarnation, ..Node::clone(node) }),
            Change::PutShard(_, routing) => routing.term = PrimaryTerm(routing.term.0 + TERM_GAP),
            _ => {}
        }
        state.apply_change(&change);
    }
    Ok(state)
}
