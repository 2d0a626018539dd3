//! Snapshots and resizes across processes that fail.

use serde_json::json;

use super::{SLOW, await_end, begin, contents, create, register, restore};
use crate::cluster::rig::{Cluster, Shape};

#[test]
fn a_snapshot_outlives_its_coordinator_its_master_and_a_primary() {
    let dir = tempfile::tempdir().unwrap();
    let shape = Shape { etcd: 1, masters: 2, data: 3, coordinators: 2 };
    let mut cluster = Cluster::start(shape, &[&format!("path.repo={}", dir.path().display())]);
    register(&cluster, &[("max_snapshot_bytes_per_sec", "8kb"), SLOW[1]]);
    assert_eq!(cluster.call("POST /_snapshot/repo/_verify")["nodes"].as_object().unwrap().len(), 3);
    create(&cluster, "logs", 2, 500);
    cluster.send("PUT /logs/_settings", json!({"number_of_replicas": 1})).has_status(200);
    cluster.settle();
    let expected = contents(&cluster, "logs");
    begin(&cluster, "one");

    // The coordinator with the least id drives.
    let nodes = cluster.call("GET /_cat/nodes?full_id&format=json&h=id,name").json;
    let id_of = |name: &str| nodes.as_array().unwrap().iter().find(|node| node["name"] == name).unwrap()["id"].as_str();
    cluster
        .coordinators
        .sort_by_key(|node| std::cmp::Reverse(id_of(&node.name).unwrap().parse::<shoal_model::NodeId>().unwrap()));
    let primary = cluster.primary_of("logs");
    cluster.coordinators.pop().unwrap().kill();
    cluster.data[primary].kill();
    let master = cluster.elected_master();
    master.stop();
    master.start();
    assert_eq!(await_end(&cluster, "one"), "SUCCESS");
    cluster.data[primary].start();
    cluster.settle();

    // The sources are on other nodes than most of the new shards, whose replicas then take over.
    restore(&cluster, "one", "new-");
    cluster.send("PUT /logs/_settings", json!({"blocks.write": true})).has_status(200);
    cluster.call("PUT /logs/_shrink/narrow").ok(json!({"shards_acknowledged": true}));
    cluster.settle();
    let primary = cluster.primary_of("new-logs");
    cluster.data[primary].kill();
    cluster.wait_for_data_nodes(2);
    assert_eq!(contents(&cluster, "new-logs"), expected);
    let sources = |all: Vec<serde_json::Value>| all.into_iter().map(|hit| hit[3].clone()).collect::<Vec<_>>();
    assert_eq!(sources(contents(&cluster, "narrow")), sources(expected));
}
