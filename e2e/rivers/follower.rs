//! A follower of an index on another server.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{ALLOW_LOOPBACK, backs_off, follows, free_port, server, settles, status_when, steer};
use crate::cluster::rig::{Cluster, Shape};
use crate::harness::{Client, Server, eventually, lines};

const PROMOTE_IT: &str = "read-only follower";

/// It keeps its port across restarts.
struct Leader {
    server: Server,
    port: u16,
}

impl Leader {
    fn start(definition: Value) -> Self {
        let port = free_port();
        let server = Server::start_with(&[&format!("http.port={port}")]);
        server.send("PUT /books", definition).has_status(200);
        Self { server, port }
    }

    fn restart(self, meanwhile: impl FnOnce()) -> Self {
        let stopped = self.server.kill();
        meanwhile();
        Self { server: stopped.start_with(&[&format!("http.port={}", self.port)]), port: self.port }
    }

    fn river(&self, index: &str) -> Value {
        json!({"index": "copy", "shoal": {"host": "127.0.0.1", "port": self.port, "tls": false, "index": index}})
    }

    /// Writes each of 200 documents, and deletes a tenth.
    fn round(&self, round: usize) {
        let write = |id: usize| match id % 10 == round {
            true => vec![json!({"delete": {"_id": id.to_string()}})],
            false => vec![json!({"index": {"_id": id.to_string()}}), json!({"round": round})],
        };
        self.server.send("POST /books/_bulk", lines((0..200).flat_map(write))).ok(json!({"errors": false}));
    }

    #[track_caller]
    fn is_followed_by(&self, follower: &Client) {
        settles(|| (contents(follower, "copy"), contents(&self.server, "books")));
    }
}

/// By id and routing, each version and source.
fn contents(client: &Client, index: &str) -> BTreeMap<String, Value> {
    client.call(&format!("POST /{index}/_refresh"));
    let found = client.call(&format!("GET /{index}/_search?size=10000&version=true"));
    let hits = found["hits"]["hits"].as_array().into_iter().flatten();
    hits.map(|hit| (format!("{}/{}", hit["_id"], hit["_routing"]), json!([hit["_version"], hit["_source"]]))).collect()
}

#[test]
fn a_follower_is_an_exact_copy_through_crashes_and_takes_writes_once_promoted() {
    let settings = json!({"number_of_shards": 3, "analysis": {"analyzer": {"exact": {"tokenizer": "keyword"}}}});
    let mappings = json!({"properties": {"title": {"type": "text", "analyzer": "exact"}}});
    let (leader, follower) = (Leader::start(json!({"settings": settings, "mappings": mappings})), server());
    leader.round(1);
    leader
        .server
        .send("PUT /books/_doc/big?version=9000&version_type=external", json!({"title": "A B"}))
        .has_status(201);
    follower.send("PUT /_river/dr", leader.river("books")).ok(json!({"acknowledged": true}));
    leader.is_followed_by(&follower);
    follower.call("GET /copy/_count?q=title:A").ok(json!({"count": 0}));
    follower.send("PUT /copy/_doc/own", json!({})).fails(403, "cluster_block_exception").mentions(PROMOTE_IT);
    follower.call("DELETE /copy/_doc/big").fails(403, "cluster_block_exception");
    status_when(&follower, "dr", |status| status["phase"] == "following" && status["lag"]["changes"] == 0);

    // The type is the leader's, though the first value would suggest another. One id has several routings.
    leader.server.send("PUT /books/_mapping", json!({"properties": {"code": {"type": "keyword"}}})).has_status(200);
    for routing in 0..8 {
        leader.server.send(&format!("PUT /books/_doc/same?routing={routing}"), json!({"code": routing}));
    }
    leader.is_followed_by(&follower);
    follower
        .call("GET /copy/_mapping")
        .ok(json!({"copy": {"mappings": {"properties": {"code": {"type": "keyword"}}}}}));

    leader.round(2);
    let stopped = follower.kill();
    leader.round(3);
    let follower = stopped.start_with(&[ALLOW_LOOPBACK]);
    leader.is_followed_by(&follower);
    let leader = leader.restart(|| drop(backs_off(&follower, "dr", "the source at")));
    leader.round(4);
    steer(&follower, "dr", "_resume");
    leader.is_followed_by(&follower);
    follows(&follower, "dr");

    let before = contents(&leader.server, "books");
    let leader = leader.restart(|| steer(&follower, "dr", "_promote"));
    leader.round(5);
    follower.call("GET /_river/dr").ok(json!({"status": {"state": "promoted"}}));
    follower.call("POST /_river/dr/_resume").has_status(400).mentions("has been promoted");
    settles(|| (follower.call("GET /_cat/tasks").text().contains("write/river"), false));
    assert_eq!(contents(&follower, "copy"), before);
    follower.send("PUT /copy/_doc/big", json!({})).ok(json!({"_version": 9001}));
    follower.call("DELETE /_river/dr").ok(json!({"acknowledged": true}));
    assert_eq!(contents(&follower, "copy").len(), before.len());
}

#[test]
fn a_follower_is_rebuilt_after_its_leader_between_the_changes_that_came_before_and_after() {
    let leader = Leader::start(json!({"mappings": {"properties": {"code": {"type": "long"}, "t": {"type": "text"}}}}));
    let (follower, put) = (server(), |path: &str, body: Value| {
        assert!(leader.server.send(&format!("PUT /books/{path}"), body).status < 300)
    });
    put("_doc/a", json!({"code": 7, "t": "Old Words"}));
    follower.send("PUT /_river/dr", leader.river("books")).has_status(200);
    leader.is_followed_by(&follower);
    follower.send("PUT /copy/_settings", json!({"number_of_shards": 2})).has_status(400).mentions("is a follower");

    steer(&follower, "dr", "_pause");
    leader.round(1);
    put("_settings?wait_for_completion=true", json!({"number_of_shards": 4}));
    // These are apart only in four shards, and must be gone before there are three.
    (0..8).for_each(|routing| put(&format!("_doc/same?routing={routing}"), json!({})));
    (1..8).for_each(|routing| drop(leader.server.call(&format!("DELETE /books/_doc/same?routing={routing}"))));
    put("_doc/same?routing=0", json!({}));
    put("_settings?wait_for_completion=true", json!({"number_of_shards": 3}));
    (0..8).for_each(|routing| put(&format!("_doc/twin?routing={routing}"), json!({})));
    let text = json!({"type": "text", "fields": {"whole": {"type": "keyword"}}});
    put(
        "_mapping?rebuild=true&wait_for_completion=true",
        json!({"properties": {"code": {"type": "keyword"}, "t": text}}),
    );
    put("_doc/b", json!({"code": "no number"}));
    steer(&follower, "dr", "_resume");
    leader.is_followed_by(&follower);
    follower.call("GET /copy/_settings").ok(json!({"copy": {"settings": {"index": {"number_of_shards": "3"}}}}));
    for term in [json!({"t.whole": "Old Words"}), json!({"code": "no number"})] {
        follower.send("POST /copy/_count", json!({"query": {"term": term}})).ok(json!({"count": 1}));
    }
    follower.send("PUT /copy/_doc/own", json!({})).has_status(403).mentions(PROMOTE_IT);
}

#[test]
fn a_follower_takes_whatever_its_leader_holds_whatever_the_templates_and_limits() {
    let (leader, follower) = (Leader::start(json!({"mappings": {"dynamic": false}})), server());
    let put = |path: &str, body: Value| assert!(leader.server.send(&format!("PUT /books/{path}"), body).status < 300);
    put("_doc/a", json!({"x": "abc", "unmapped": 1}));
    put("_mapping", json!({"dynamic": "strict", "properties": {"x": {"type": "long"}, "y": {"type": "long"}}}));
    put("_settings", json!({"mapping.total_fields.limit": 1}));
    let template = json!({"index_patterns": "*", "template": {"mappings": {"_source": {"enabled": false}}}});
    follower.send("PUT /_index_template/all", template).has_status(200);
    follower.send("PUT /_river/dr", leader.river("books")).has_status(200);
    leader.is_followed_by(&follower);

    put("_settings", json!({"mapping.total_fields.limit": null, "max_result_window": 20_000}));
    put("_mapping", json!({"properties": {"z": {"type": "long"}}}));
    put("_doc/b", json!({"z": 1}));
    leader.is_followed_by(&follower);
    let settings = json!({"max_result_window": "20000", "mapping": null});
    follower.call("GET /copy/_settings").ok(json!({"copy": {"settings": {"index": settings}}}));
    assert_eq!(follower.call("GET /copy/_mapping")["copy"], leader.server.call("GET /books/_mapping")["books"]);
}

#[test]
fn a_follower_keeps_what_its_leader_has_lost_until_it_is_told_otherwise() {
    let (leader, follower) = (Leader::start(json!({})), server());
    leader.server.send("PUT /partial", json!({"mappings": {"_source": {"excludes": ["a"]}}})).has_status(200);
    leader.server.call("PUT /books/_alias/alias").has_status(200);
    for (index, words) in [("absent", "no such index"), ("partial", "whole [_source]"), ("alias", "is an alias")] {
        follower.send("PUT /_river/dr", leader.river(index)).has_status(400).mentions(words);
    }
    leader.round(1);
    follower.send("PUT /_river/dr", leader.river("books")).has_status(200);
    leader.is_followed_by(&follower);

    let kept = contents(&follower, "copy");
    leader.server.call("DELETE /books").has_status(200);
    leader.server.send("PUT /books/_doc/new", json!({})).has_status(201);
    backs_off(&follower, "dr", "[_resync] copies it anew");
    assert_eq!(contents(&follower, "copy"), kept);
    steer(&follower, "dr", "_resync");
    leader.is_followed_by(&follower);
    follower.call("POST /_recycle_bin/copy/_restore?name=kept").has_status(200);
    settles(|| (contents(&follower, "kept"), kept.clone()));
    follower.send("PUT /kept/_doc/own", json!({})).has_status(201);

    follower.call("DELETE /copy").has_status(200);
    follower.send("PUT /copy/_doc/own", json!({})).has_status(201);
    backs_off(&follower, "dr", "has been deleted or replaced");
    steer(&follower, "dr", "_resync");
    leader.is_followed_by(&follower);
    follower.call("DELETE /_river/dr").ok(json!({"acknowledged": true}));
    follower.send("PUT /copy/_doc/own", json!({})).has_status(201);
}

#[test]
fn a_follower_on_a_cluster_outlasts_its_driver_and_its_primary() {
    let leader = Leader::start(json!({"settings": {"number_of_shards": 2}}));
    let mut cluster = Cluster::start(Shape { etcd: 1, masters: 1, data: 2, coordinators: 2 }, &[ALLOW_LOOPBACK]);
    leader.round(1);
    cluster.send("PUT /_river/dr", leader.river("books")).has_status(200);
    leader.is_followed_by(&cluster);
    eventually("it is green", || (cluster.call("GET /_cluster/health")["status"] == "green").then_some(()));
    let lost = super::cluster::driver(&cluster, &cluster, "dr");
    leader.round(2);
    cluster.coordinators[lost].kill();
    leader.round(3);
    leader.is_followed_by(&cluster.coordinators[1 - lost]);
    cluster.coordinators[lost].start();
    cluster.settle();
    let primary = cluster.primary_of("copy");
    leader.round(4);
    cluster.data[primary].kill();
    leader.round(5);
    leader.is_followed_by(&cluster);
}
