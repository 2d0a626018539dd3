//! Searches that take two phases: three data nodes and two coordinators in this process, each with its own budget.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use shoal_coordinator::{Coordinator, CoordinatorConfig};
use shoal_data::{DataConfig, DataNode};
use shoal_disk::SimDisk;
use shoal_master::Master;
use shoal_metastore::EmbeddedStore;
use shoal_model::{Error, ErrorKind, Node, NodeId, Result, Roles};
use shoal_resources::Budget;
use shoal_rpc::{DataService, Elected, InProcess, MemberConfig, Membership, Transport};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::harness::{Client, eventually};

const DOCS: usize = 300;
const BUDGET: usize = 64 << 20;

#[derive(Default)]
struct Network {
    services: InProcess,
    unreachable: OnceLock<NodeId>,
}

#[async_trait::async_trait]
impl Transport for Network {
    fn replication(&self, node: NodeId) -> Result<Arc<dyn shoal_rpc::replication::ReplicationService>> {
        self.services.replication(node)
    }

    async fn find_master(&self) -> Result<Elected> {
        self.services.find_master().await
    }

    fn data(&self, node: NodeId) -> Result<Arc<dyn DataService>> {
        if self.unreachable.get() == Some(&node) {
            return Err(Error::new(ErrorKind::NodeNotConnected, "unplugged"));
        }
        self.services.data(node)
    }
}

struct Cluster {
    clients: Vec<Client>,
    network: Arc<Network>,
    data: Vec<(NodeId, Budget)>,
    _runtime: Runtime,
}

fn member(network: &Arc<Network>, data: bool) -> Arc<Membership> {
    let (id, roles) = (NodeId::random(), Roles { master: false, data, coordinator: !data });
    Membership::new(MemberConfig { node: Node::new(id, id.to_string(), roles), checks: None }, network.clone())
}

async fn start_data(network: &Arc<Network>) -> (NodeId, Budget) {
    let (membership, budget) = (member(network, true), Budget::new(BUDGET));
    let id = membership.node().id;
    let config =
        DataConfig { volumes: vec![(SimDisk::new().shared(), "/volume".into())], budget: budget.clone(), cold: None };
    let data = DataNode::open(config, membership.clone(), network.clone()).await.unwrap();
    network.services.serve_data(id, data.clone());
    let member = membership.clone();
    tokio::spawn(async move { member.run(Some(&*data)).await });
    membership.joined().await.unwrap();
    (id, budget)
}

async fn start_coordinator(network: &Arc<Network>) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let membership = member(network, false);
    membership.spawn(None);
    membership.joined().await.unwrap();
    let config = CoordinatorConfig {
        node: membership.node().clone(),
        rest: Default::default(),
        cluster_name: "test".into(),
        publish_address: address.to_string(),
        max_content_length: BUDGET,
        budget: Budget::new(BUDGET),
    };
    let coordinator = Coordinator::new(config, network.clone(), membership).unwrap();
    tokio::spawn(coordinator.serve(listener, std::future::pending(), std::time::Duration::ZERO));
    Client::new(format!("http://{address}"))
}

/// Few distinct values, so that most of any order is decided by ties.
fn document(id: usize) -> Value {
    json!({"n": id * 7 % 11, "id": id, "note": "fish ".repeat(1 + id % 4)})
}

impl Cluster {
    /// With the index `spread`, whose five shards lie on all three nodes.
    fn start() -> Self {
        let (runtime, network) = (Runtime::new().unwrap(), Arc::<Network>::default());
        let (data, clients) = runtime.block_on(async {
            let store = EmbeddedStore::open(SimDisk::new().shared(), Path::new("/metastore")).unwrap();
            network.services.serve_master(
                Master::start(Arc::new(store), shoal_master::MasterConfig::new(NodeId::random(), None)).await.unwrap(),
            );
            let data = vec![start_data(&network).await, start_data(&network).await, start_data(&network).await];
            (data, vec![start_coordinator(&network).await, start_coordinator(&network).await])
        });
        clients[0].send("PUT /spread", json!({"settings": {"number_of_shards": 5}})).has_status(200);
        clients[0].fill("spread", (0..DOCS).map(document));
        eventually("both coordinators know the index", || {
            (clients[1].call("GET /spread/_count")["count"] == DOCS).then_some(())
        });
        Self { clients, network, data, _runtime: runtime }
    }

    fn search(&self, body: Value) -> Vec<Value> {
        self.clients[0].send("POST /spread/_search", body).ok(json!({"_shards": {"successful": 5}})).hits().to_vec()
    }

    fn open_scroll(&self, keep_alive: &str) -> Value {
        let first = self.clients[0].call(&format!("POST /spread/_search?scroll={keep_alive}")).has_status(200);
        json!({"scroll_id": first["_scroll_id"], "scroll": keep_alive})
    }

    fn held(&self) -> Vec<usize> {
        self.data.iter().map(|(_, budget)| budget.used()).collect()
    }

    fn wait_until_holding(&self, most: &[usize]) {
        let released = || self.held().iter().zip(most).all(|(held, most)| held <= most).then_some(());
        eventually("the contexts are released", released);
    }
}

fn ids(hits: &[Value]) -> Vec<usize> {
    hits.iter().map(|hit| hit["_id"].as_str().unwrap().parse().unwrap()).collect()
}

#[test]
fn every_page_is_a_slice_of_one_ranking() {
    let cluster = Cluster::start();
    let idle = cluster.held();
    let shard_of = |id: usize| shoal_model::KeySpace::new(5).shard_of(&id.to_string(), None);
    let mut expected: Vec<usize> = (0..DOCS).collect();
    expected.sort_by_key(|&id| (Reverse(id * 7 % 11), shard_of(id), id));

    for (from, size) in [(0, 1), (0, DOCS), (13, 40), (DOCS - 3, 10), (DOCS, 10)] {
        let hits = cluster.search(json!({"sort": {"n": "desc"}, "from": from, "size": size}));
        assert_eq!(ids(&hits), expected[from..DOCS.min(from + size)], "from {from}");
        assert!(hits.iter().zip(ids(&hits)).all(|(hit, id)| hit["_source"] == document(id)));
    }
    let body = json!({"post_filter": {"term": {"id": 4}}, "aggs": {"ids": {"sum": {"field": "id"}}}});
    cluster.clients[1].send("POST /spread/_search", body).ok(json!({
        "hits": {"total": {"value": 1}, "hits": [{"_id": "4"}]},
        "aggregations": {"ids": {"value": (0..DOCS).sum::<usize>() as f64}},
    }));
    cluster.wait_until_holding(&idle);
}

#[test]
fn a_scroll_gives_the_whole_ranking_through_any_coordinator() {
    let cluster = Cluster::start();
    for sort in
        [json!([]), json!("_doc"), json!({"_doc": "desc"}), json!({"n": "desc"}), json!(["note.keyword", "_score"])]
    {
        let body = |size| json!({"query": {"match": {"note": "fish"}}, "sort": sort, "size": size});
        let mut page = cluster.clients[0].send("POST /spread/_search?scroll=1m", body(7));
        let next = json!({"scroll": "1m", "scroll_id": page["_scroll_id"]});
        let mut scrolled = Vec::new();
        while !page.hits().is_empty() {
            scrolled.extend_from_slice(page.hits());
            page = cluster.clients[scrolled.len() % 2].send("POST /_search/scroll", &next);
            page = page.ok(json!({"hits": {"total": {"value": DOCS}}, "_shards": {"total": 5, "failed": 0}}));
        }
        assert_eq!(scrolled.len(), DOCS);
        assert_eq!(scrolled, cluster.search(body(DOCS)), "{sort}");
    }
    cluster.clients[1].call("DELETE /_search/scroll/_all").ok(json!({"num_freed": 25}));
}

#[test]
fn an_unreachable_node_makes_the_answer_partial() {
    let cluster = Cluster::start();
    let scroll = cluster.open_scroll("1m");
    cluster.network.unreachable.set(cluster.data[0].0).unwrap();

    let partial = cluster.clients[0].send("POST /spread/_search", json!({"size": DOCS}));
    let shard_of = |id: &&str| shoal_model::KeySpace::new(5).shard_of(id, None);
    let answered = partial.ids().iter().map(shard_of).collect::<BTreeSet<_>>().len();
    assert!((1..5).contains(&answered));
    let shards = json!({"total": 5, "successful": answered, "failed": 5 - answered, "failures": [
        {"reason": {"type": "node_not_connected_exception"}},
    ]});
    partial.ok(json!({"_shards": shards}));
    cluster.clients[0].send("POST /_search/scroll", scroll).ok(json!({"_shards": shards}));
    let refused = cluster.clients[0].call("POST /spread/_search?allow_partial_search_results=false");
    refused.fails(503, "search_phase_execution_exception").mentions("Partial shards failure");
}

#[test]
fn scrolls_end_when_they_expire_and_when_their_index_is_deleted() {
    let cluster = Cluster::start();
    let idle = cluster.held();
    let brief = cluster.open_scroll("1ms");
    cluster.wait_until_holding(&idle);
    cluster.clients[0].send("POST /_search/scroll", brief).has_status(404);

    let lasting = cluster.open_scroll("1d");
    assert!(cluster.held().iter().zip(&idle).all(|(held, idle)| held > idle));
    cluster.clients[0].call("DELETE /spread").has_status(200);
    // Only a majority of the nodes need know by now.
    cluster.wait_until_holding(&idle);
    cluster.clients[0].send("POST /_search/scroll", lasting).has_status(404).mentions("search_context_missing");
}

#[test]
fn open_scrolls_are_capped() {
    let cluster = Cluster::start();
    let open = || cluster.clients[0].call("POST /spread/_search?scroll=1h&size=1&preference=_shards:0");
    (0..500).for_each(|_| _ = open().has_status(200));
    open().has_status(429).mentions("too many scroll contexts");
    cluster.clients[0].call("DELETE /_search/scroll/_all").ok(json!({"num_freed": 500}));
    open().has_status(200);
}

#[test]
fn a_page_that_the_budget_cannot_hold_is_refused_and_not_lost() {
    let cluster = Cluster::start();
    let first = cluster.clients[0].call("POST /spread/_search?scroll=1m&size=20&sort=id&preference=_shards:0");
    let next = json!({"scroll": "1m", "scroll_id": first["_scroll_id"]});
    let take_all = |(_, budget): &(NodeId, Budget)| budget.try_reserve(budget.limit() - budget.used() - 4096, "test");
    let taken: Vec<_> = cluster.data.iter().map(take_all).collect();
    cluster.clients[0].send("POST /_search/scroll", &next).has_status(429);
    drop(taken);
    let expected = cluster.clients[0].call("POST /spread/_search?from=20&size=20&sort=id&preference=_shards:0");
    assert_eq!(cluster.clients[0].send("POST /_search/scroll", &next).hits(), expected.hits());
}
