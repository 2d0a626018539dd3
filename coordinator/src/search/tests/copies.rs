//! Choosing copies, and turning to others, against nodes that fail on cue.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::json;
use shoal_model::{
    Assignment, Change, CopyId, Error, ErrorKind, IndexMeta, Node, NodeId, Result, Roles, ShardRouting, StateVersion,
};
use shoal_reduce::{RankedHit, Slot, Summary};
use shoal_rpc::search::{ContextId, FetchRequest, Fetched, QueryRequest, QueryResponse, Reply, ShardFailure};
use shoal_rpc::wire::{Link, Remote, decode, encode};

use crate::rig::{Answer, Rig, eventually};

const SHARDS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Health {
    Well,
    Slow,
    Dead,
    Frozen,
    Behind,
    Overloaded,
    DiesBeforeFetch,
    FreezesBeforeFetch,
    HasLostShard(u32),
}
use Health::*;

/// Each shard has one document, whose `_id` is the shard's number. A hit also names the node that fetched it.
#[derive(Clone)]
struct Fake {
    number: u8,
    health: Arc<Mutex<Health>>,
    queries: Arc<Mutex<usize>>,
}

#[async_trait]
impl Link for Fake {
    async fn call(&self, _: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        *self.queries.lock() += usize::from(method == "query");
        let health = *self.health.lock();
        match (health, method) {
            (Dead, _) | (DiesBeforeFetch, "fetch") => return Err(Error::new(ErrorKind::NodeNotConnected, "closed")),
            (Frozen, _) | (Behind, "query") | (FreezesBeforeFetch, "fetch" | "probe") => std::future::pending().await,
            (Overloaded, "query") => return Err(Error::new(ErrorKind::Rejected, "the queue is full")),
            (Slow, "query") => tokio::time::sleep(Duration::from_millis(1500)).await,
            _ => {}
        }
        match method {
            "query" => encode(&Ok::<_, Error>(self.query(decode(&request)?, health))),
            "fetch" => {
                let answer = self.fetch(decode::<FetchRequest>(&request)?.hits.into_iter().map(|(slot, _)| slot));
                encode(&Ok::<_, Error>(Reply { answer, failures: Vec::new(), queue: 0 }))
            }
            "probe" => encode(&Ok::<_, Error>(StateVersion(if health == Behind { 0 } else { u64::MAX }))),
            _ => encode(&Ok::<_, Error>(0)),
        }
    }
}

impl Fake {
    fn query(&self, request: QueryRequest, health: Health) -> Reply<QueryResponse> {
        let (mut hits, mut failures) = (Vec::new(), Vec::new());
        for target in request.search.shards {
            if health == HasLostShard(target.shard.number) {
                let error = Error::new(ErrorKind::UnavailableShards, "it is not on this node");
                failures.push(ShardFailure { shard: target.shard, error });
            } else {
                hits.push(RankedHit { slot: target.slot, score: 1.0, ..RankedHit::default() });
            }
        }
        let summary = Summary { total: hits.len() as u64, ..Summary::default() };
        let mut answer = QueryResponse { summary, ..QueryResponse::default() };
        match request.alone {
            true => answer.page = Some(self.fetch(hits.iter().map(|hit| hit.slot))),
            false => (answer.hits, answer.context) = (hits, Some(ContextId(1))),
        }
        Reply { answer, failures, queue: 0 }
    }

    fn fetch(&self, slots: impl Iterator<Item = Slot>) -> Fetched {
        let (mut json, mut spans) = (String::new(), Vec::new());
        for Slot(slot) in slots {
            let start = json.len();
            json += &json!({"_id": slot, "node": self.number}).to_string();
            spans.push(start..json.len());
        }
        Fetched { json: json.into(), spans, ..Fetched::default() }
    }
}

struct Cluster {
    rig: Rig,
    index: Arc<IndexMeta>,
    nodes: Vec<Fake>,
}

fn id(number: u8) -> NodeId {
    NodeId([number + 10; 16])
}

impl Cluster {
    /// Nodes 0 to 2. Each shard has its primary on node 0, and a replica on node 1.
    fn start() -> Self {
        let rig = Rig::start();
        let index = rig.create("i", json!({"number_of_shards": SHARDS}), json!({}));
        let start = |number| {
            let fake = Fake { number, health: Arc::new(Mutex::new(Well)), queries: Arc::default() };
            rig.transport.serve_data(id(number), Arc::new(Remote(fake.clone())));
            let mut node =
                Node::new(id(number), format!("n{number}"), Roles { master: false, data: true, coordinator: false });
            node.attributes.insert("zone".into(), format!("z{number}"));
            rig.peers.publish(vec![Change::PutNode(node.into())]);
            fake
        };
        let cluster = Self { nodes: (0..3).map(start).collect(), rig, index };
        (0..SHARDS).for_each(|shard| cluster.place(shard, &[0, 1]));
        cluster
    }

    fn place(&self, shard: u32, nodes: &[u8]) {
        let version = self.rig.peers.state.current().version.next();
        let mut copies =
            nodes.iter().map(|node| Assignment::initializing(id(*node), version).started(CopyId::random()));
        let routing =
            ShardRouting { version, primary: copies.next(), replicas: copies.collect(), ..Default::default() };
        self.rig.catch_up(self.rig.peers.publish(vec![Change::PutShard(self.index.shard(shard), routing)]));
    }

    fn make(&self, node: usize, health: Health) {
        *self.nodes[node].health.lock() = health;
    }

    /// The node that answered for each shard, in an answer that must be whole.
    fn search(&self, parameters: &str) -> Vec<u64> {
        whole(&self.rig.ask(&format!("GET /i/_search?{parameters}"), ""))
    }
}

fn whole(answer: &Answer) -> Vec<u64> {
    let (json, text) = (answer.json(), answer.text());
    assert_eq!((&json["_shards"]["failed"], &json["hits"]["total"]["value"]), (&json!(0), &json!(SHARDS)), "{text}");
    let hits = json["hits"]["hits"].as_array().unwrap();
    assert!(hits.iter().map(|hit| hit["_id"].as_u64().unwrap()).eq(0..SHARDS.into()), "{text}");
    hits.iter().map(|hit| hit["node"].as_u64().unwrap()).collect()
}

#[test]
fn each_preference_picks_its_copies() {
    let cluster = Cluster::start();
    assert_eq!(BTreeSet::from_iter(cluster.search("")), [0, 1].into());
    for preference in ["_primary", "_primary_first", "_only_nodes:n0,x", "_prefer_node:zone:z0"] {
        assert_eq!(cluster.search(&format!("preference={preference}")), [0; 4], "{preference}");
    }
    for preference in ["_replica", "_replica_first", "_only_node:*1", &format!("_prefer_nodes:{}", id(1))] {
        assert_eq!(cluster.search(&format!("preference={preference}")), [1; 4], "{preference}");
    }
    let sticky = |user| cluster.search(&format!("preference=user-{user}"));
    assert!((0..8).all(|user| sticky(user) == sticky(user)));
    assert!((1..8).any(|user| sticky(user) != sticky(0)));
    cluster.make(0, Dead);
    assert_eq!(cluster.rig.ask("GET /i/_search?preference=_primary", "").status, 503);
}

#[test]
fn a_search_is_whole_whichever_way_one_node_fails() {
    let survive = |health: Health, preference: &str| {
        let cluster = Cluster::start();
        cluster.make(0, health);
        let nodes = cluster.search(preference);
        assert!(nodes == [1; 4] || matches!(health, HasLostShard(_)) && nodes[2] == 1, "{health:?}: {nodes:?}");
    };
    std::thread::scope(|scope| {
        for health in [Dead, Frozen, Behind, Overloaded, HasLostShard(2)] {
            scope.spawn(move || survive(health, ""));
            scope.spawn(move || survive(health, "preference=_primary_first"));
        }
        for health in [DiesBeforeFetch, FreezesBeforeFetch] {
            scope.spawn(move || survive(health, ""));
        }
    });
}

#[test]
fn a_failed_node_is_avoided_until_it_answers_again() {
    let cluster = Cluster::start();
    cluster.make(0, Dead);
    (0..5).for_each(|_| assert_eq!(cluster.search("preference=_primary_first"), [1; 4]));
    assert_eq!(*cluster.nodes[0].queries.lock(), 1);
    cluster.make(0, Well);
    eventually(|| cluster.search("preference=_primary_first") == [0; 4]);
}

#[test]
fn a_slow_node_keeps_its_request_and_gets_no_next_one() {
    let cluster = Cluster::start();
    cluster.make(0, Slow);
    assert!(cluster.search("").contains(&0));
    assert_eq!(cluster.search(""), [1; 4]);
}

#[test]
fn a_shard_that_has_moved_is_followed() {
    let cluster = Cluster::start();
    cluster.place(2, &[2]);
    cluster.make(2, HasLostShard(2));
    let asked = cluster.rig.send("GET /i/_search", &[], b"");
    eventually(|| *cluster.nodes[2].queries.lock() == 1);
    cluster.place(2, &[1]);
    assert_eq!(whole(&Answer::read(asked))[2], 1);
}

#[test]
fn the_only_copy_is_given_up_once_the_timeout_has_passed() {
    let cluster = Cluster::start();
    cluster.place(2, &[2]);
    cluster.make(2, Frozen);
    let json = cluster.rig.ask("GET /i/_search?timeout=1ms", "").json();
    assert_eq!((&json["_shards"]["failed"], &json["_shards"]["failures"][0]["shard"]), (&json!(1), &json!(2)));
    assert_eq!(json["hits"]["total"]["value"], 3);
}
