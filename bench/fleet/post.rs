//! Every node receives every part, but the process unpacks each only once, and sorts its shards by node.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use shoal_model::{Change, NodeId, Result, ShardId, ShardRouting, StateVersion};
use shoal_rpc::parts::Part;

pub type Letters = Vec<(ShardId, ShardRouting)>;

/// A version, whether it is of a snapshot, and the number of the part.
type PartName = (StateVersion, bool, usize);

#[derive(Default)]
pub struct Post {
    sorted: Mutex<HashMap<PartName, HashMap<NodeId, Letters>>>,
    /// The replicas and the targets of moves that diffs have assigned.
    pub recoveries: AtomicU64,
}

impl Post {
    /// What the part says of the shards that `node` holds, or has held. It is given out once.
    pub fn collect(&self, node: NodeId, part: &Part, number: usize) -> Result<Letters> {
        let (name, mut sorted) = ((part.position.version, part.is_snapshot, number), self.sorted.lock());
        if let Some(nodes) = sorted.get_mut(&name) {
            return Ok(nodes.remove(&node).unwrap_or_default());
        }
        let mut nodes = HashMap::<NodeId, Letters>::new();
        for change in part.changes()? {
            let Change::PutShard(shard, routing) = change else { continue };
            let is_new = |since| !part.is_snapshot && since == part.position.version;
            self.recoveries.fetch_add(routing.replicas.iter().filter(|it| is_new(it.since)).count() as u64, Relaxed);
            routing.holders().for_each(|holder| nodes.entry(holder).or_default().push((shard, routing.clone())));
        }
        let own = nodes.remove(&node).unwrap_or_default();
        sorted.insert(name, nodes);
        Ok(own)
    }
}
