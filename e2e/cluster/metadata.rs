//! The cluster state: publishing it, losing the master, and losing etcd.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::{Cluster, Node, Shape};
use crate::harness::{Process, eventually, shoal};

#[test]
fn changes_of_any_size_reach_every_coordinator_and_outlive_the_master() {
    let mut cluster = Cluster::start(Shape { etcd: 1, masters: 2, data: 1, coordinators: 2 }, &[]);
    let other = &cluster.coordinators[1];
    // Larger than a request to etcd may be.
    let large = json!({"_meta": {"filler": "f".repeat(2 << 20)}});
    cluster.send("PUT /large", json!({"settings": {"number_of_replicas": 0}, "mappings": large})).has_status(200);
    cluster.create("small", 1, 0);
    // More versions than the log keeps.
    for number in 0..140 {
        let alias = format!("/small/_alias/a{number}");
        cluster.call(&format!("PUT {alias}")).ok(json!({"acknowledged": true}));
        other.call(&format!("GET {alias}")).has_status(200);
    }
    let before = cluster.call("GET /large,small").json;

    cluster.elected_master().kill();
    let other = &cluster.coordinators[1];
    eventually("a new master takes changes", || (other.call("DELETE /small/_alias/a0").status == 200).then_some(()));
    cluster.call("GET /small/_alias/a0").has_status(404);
    cluster.coordinators[0].stop();
    cluster.coordinators[0].start();
    assert!(cluster.call("GET /large")["large"] == before["large"]);
    cluster.call("GET /small/_alias/a139").has_status(200);
}

#[test]
fn a_coordinator_with_no_master_warns_and_obeys_the_block() {
    let shape = Shape { etcd: 1, masters: 1, data: 1, coordinators: 1 };
    let mut cluster = Cluster::start(shape, &["discovery.zen.no_master_block=write", "action.auto_create_index=false"]);
    cluster.create("books", 1, 0);
    cluster.send("PUT /books/_doc/1?refresh=true", json!({"n": 1})).has_status(201);
    cluster.send("PUT /unknown/_doc/1", json!({})).fails(404, "index_not_found_exception");

    for (block, write, read) in [(Value::Null, 503, 200), (json!("metadata_write"), 200, 200), (json!("all"), 503, 503)]
    {
        let settings = json!({"persistent": {"cluster.no_master_block": block}});
        assert!(!cluster.send("PUT /_cluster/settings", settings).has_status(200).headers.contains_key("warning"));
        cluster.masters[0].kill();
        eventually("answers carry a warning", || cluster.call("GET /").headers.get("warning").cloned());
        cluster.send("PUT /books/_doc/1?timeout=50ms", json!({"n": 2})).has_status(write);
        cluster.call("GET /books/_search").has_status(read);
        cluster.call("GET /books/_doc/1").has_status(read);
        let kind = if read == 200 { "cluster_manager_not_discovered_exception" } else { "cluster_block_exception" };
        cluster.call("PUT /new?cluster_manager_timeout=50ms").fails(503, kind);
        cluster.call("GET /_cluster/health?local=true").ok(json!({"discovered_cluster_manager": false}));
        for node in [&cluster.data[0], &cluster.coordinators[0]] {
            node.call("GET /healthz").has_status(200);
            node.call("GET /readyz").has_status(503);
            assert!(node.reports("shoal_has_master 0"));
        }
        cluster.masters[0].start();
        cluster.coordinators[0].wait_until_ready();
        cluster.settle();
    }
    cluster.call("GET /new").has_status(404);
    cluster.send("PUT /books/_doc/2", json!({})).is(201, json!({"_primary_term": 1}));
}

#[test]
fn a_master_that_cannot_confirm_a_change_says_so_and_leads_again() {
    let cluster = Cluster::start(Shape { etcd: 1, masters: 1, data: 1, coordinators: 1 }, &[]);
    cluster.create("books", 1, 0);
    cluster.etcd[0].signal(Signal::STOP);
    let unknown = cluster.call("PUT /books/_alias/maybe").has_status(503);
    cluster.send("PUT /books/_doc/1", json!({})).has_status(201);
    cluster.etcd[0].signal(Signal::CONT);
    assert_eq!(unknown["error"]["type"], "outcome_unknown_exception");
    cluster.settle();
    cluster.call("PUT /books/_alias/surely").ok(json!({"acknowledged": true}));
    cluster.send("PUT /surely/_doc/1", json!({})).ok(json!({"_version": 2, "_primary_term": 1}));
}

#[test]
fn a_frozen_data_node_holds_up_no_change() {
    let never = ["discovery.zen.fd.ping_timeout=10m"];
    let cluster = Cluster::start(Shape { etcd: 1, masters: 1, data: 2, coordinators: 1 }, &never);
    cluster.data[1].signal(Signal::STOP);
    let elsewhere = json!({"settings": {"number_of_replicas": 0, "routing.allocation.exclude._name": "data-1"}});
    cluster.send("PUT /books", elsewhere).ok(json!({"acknowledged": true, "shards_acknowledged": true}));
    cluster.call("GET /_cluster/health").ok(json!({"number_of_data_nodes": 2}));
}

#[test]
fn a_wiped_etcd_is_rebuilt_from_the_data_nodes() {
    let mut cluster = Cluster::start(Shape { etcd: 1, masters: 1, data: 2, coordinators: 2 }, &[]);
    cluster.create("books", 2, 1);
    cluster.fill("books", (0..20).map(|n| json!({"n": n})));
    // More records than one transaction takes.
    for number in 0..130 {
        let nowhere = json!({"settings": {"routing.allocation.enable": "none"}});
        cluster.send(&format!("PUT /empty-{number}?wait_for_active_shards=0"), nowhere).has_status(200);
    }
    let before = (cluster.call("GET /").json, cluster.call("GET /*").json);
    let rebuild = |cluster: &Cluster, nodes: &[Node]| {
        let from = nodes.iter().map(|node| &*node.address).collect::<Vec<_>>().join(",");
        Process::spawn("rebuild", shoal().args(["rebuild", "--etcd", &cluster.etcd_urls(), "--from", &from]))
    };
    assert!(rebuild(&cluster, &cluster.data).refusal().contains("nothing to rebuild"));

    cluster.etcd[0].wipe();
    cluster.etcd[0].start();
    for node in [&mut cluster.data[0], &mut cluster.coordinators[1]] {
        node.kill();
        node.start();
    }
    for node in &cluster.data {
        let is_refused = || node.call("GET /readyz").text().contains("run `shoal rebuild`").then_some(());
        eventually("the data node stays out of the new cluster", is_refused);
    }
    assert!(rebuild(&cluster, &cluster.data[..1]).refusal().contains("data-1"));
    assert!(rebuild(&cluster, &cluster.data).exit_status().success());

    for coordinator in &cluster.coordinators {
        let is_back = || coordinator.call("GET /")["cluster_uuid"] == before.0["cluster_uuid"];
        eventually("the coordinator is in the old cluster", || is_back().then_some(()));
        coordinator.wait_until_ready();
        assert!(coordinator.call("GET /*").json == before.1);
    }
    cluster.call("DELETE /empty-*").has_status(200);
    cluster.settle();
    assert_eq!(cluster.count("books"), 20);
    assert!(cluster.send("PUT /books/_doc/0", json!({})).has_status(200)["_primary_term"].as_u64() > Some(1000));
}
