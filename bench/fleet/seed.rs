//! The state of a large cluster at rest. Growing one through the master would send every shard to every node.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use shoal_etcd::{Etcd, EtcdStore};
use shoal_mapping::Mapping;
use shoal_metastore::Metastore;
use shoal_model::{
    Assignment, Change, ClusterId, ClusterState, CopyId, IndexId, IndexMeta, IndexSettings, Lineage, MasterTerm,
    PrimaryTerm, Result, ShardRouting, StateVersion, chance,
};
use shoal_rpc::sessions::Position;

use crate::node::{Shared, SimulatedNode, ZONES};

/// Each index has `shards` primaries and a replica of each. Returns the nodes, which have that state.
pub async fn write(
    etcd: Arc<Etcd>,
    shared: &Arc<Shared>,
    nodes: usize,
    indices: usize,
    shards: u32,
) -> Result<Vec<SimulatedNode>> {
    let mut state = ClusterState::blank_at(ClusterId::random(), MasterTerm::default(), StateVersion(2));
    let mut fleet: Vec<_> = (0..nodes).map(|number| SimulatedNode::new(number, shared)).collect();
    for node in &mut fleet {
        node.applied = Some(Position::of(&state));
        state.apply_change(&Change::PutNode(Arc::new(node.node.clone())));
    }
    // The default would add a minute of waiting to each loss.
    let settings = json!({"number_of_shards": shards, "unassigned.node_left.delayed_timeout": "10s"});
    let settings = Arc::new(IndexSettings::from_json(&settings)?);
    let fields = json!({"properties": {"tenant": {"type": "keyword"}, "message": {"type": "text"}}});
    let mapping: Arc<str> = Mapping::create(&fields, &settings)?.to_stored().into();
    let mut dealer = Dealer { nodes, deck: Vec::new() };
    for number in 0..indices {
        let index = Arc::new(IndexMeta {
            id: IndexId::random(),
            name: format!("tenant-{number:06}").into(),
            version: StateVersion(1),
            created_millis: number as i64,
            keys: settings.key_space()?,
            settings: settings.clone(),
            mapping: mapping.clone(),
            mapping_version: 1,
            aliases: BTreeMap::new(),
            is_closed: false,
            succession: Default::default(),
            lineage: Lineage::default(),
        });
        state.apply_change(&Change::PutIndex(index.clone()));
        let mut used = Vec::new();
        for shard in index.shards() {
            let first = dealer.deal(|node| !used.contains(&node));
            let second = dealer.deal(|node| !used.contains(&node) && node % ZONES != first % ZONES);
            used.extend([first, second]);
            let [primary, replica] = [(first, 1), (second, 2)].map(|(place, since)| {
                let (node, copy) = (&mut fleet[place], CopyId::random());
                node.shards.insert(shard, copy);
                Assignment::initializing(node.node.id, StateVersion(since)).started(copy)
            });
            let routing = ShardRouting {
                version: state.version,
                term: PrimaryTerm(1),
                in_sync: primary.copy.into_iter().chain(replica.copy).collect(),
                primary: Some(primary),
                replicas: vec![replica],
                ..ShardRouting::default()
            };
            state.apply_change(&Change::PutShard(shard, routing));
        }
    }
    let store = EtcdStore::new(etcd, shared.node(usize::MAX));
    store.overwrite(state).await?;
    store.resign().await;
    Ok(fleet)
}

/// Gives out the nodes in a random order, each once before any again.
struct Dealer {
    nodes: usize,
    deck: Vec<usize>,
}

impl Dealer {
    /// Some node must be suitable.
    fn deal(&mut self, is_suitable: impl Fn(usize) -> bool) -> usize {
        loop {
            if let Some(place) = self.deck.iter().rposition(|node| is_suitable(*node)) {
                return self.deck.remove(place);
            }
            let mut fresh: Vec<_> = (0..self.nodes).collect();
            fresh.sort_by_cached_key(|_| chance::number());
            self.deck.splice(..0, fresh);
        }
    }
}
