//! Steering allocation while clients work.

use serde_json::{Value, json};

use super::rig::{Cluster, Shape};
use super::workload::{INDEX, Workload};
use crate::harness::eventually;

fn cluster(data: usize) -> Cluster {
    Cluster::start(
        Shape { etcd: 1, masters: 1, data, coordinators: 1 },
        &["cluster.routing.allocation.disk.threshold_enabled=false"],
    )
}

fn shut_down(cluster: &Cluster, node: &str, kind: &str) {
    cluster.send(&format!("PUT /_nodes/{node}/shutdown"), json!({"type": kind})).ok(json!({"acknowledged": true}));
    let status = || cluster.call(&format!("GET /_nodes/{node}/shutdown")).json["nodes"][0]["status"].take();
    eventually("the node is ready to stop", || (status() == "COMPLETE").then_some(()));
}

fn copies_by_node(cluster: &Cluster) -> String {
    cluster.call("GET /_cat/allocation?h=shards&s=node").text().replace('\n', " ")
}

#[test]
fn draining_rebalancing_and_a_prepared_restart_fail_no_request() {
    let mut cluster = cluster(3);
    let work = Workload::start(&cluster, 1);
    work.progress();
    shut_down(&cluster, "data-0", "drain");
    cluster.settle();
    assert_eq!(copies_by_node(&cluster), "0 3 3 ");
    cluster.call("DELETE /_nodes/data-0/shutdown").has_status(200);
    cluster.settle();
    assert_eq!(copies_by_node(&cluster), "2 2 2 ");
    let recoveries = cluster.call("GET /_cat/recovery?h=tnode,type,stage&s=tnode").text();
    assert!(recoveries.split_whitespace().take(6).eq(["data-0", "peer", "done"].repeat(2)), "{recoveries}");

    let place = cluster.primary_of(INDEX);
    let name = cluster.data[place].name.clone();
    shut_down(&cluster, &name, "restart");
    assert!(!cluster.call("GET /_cat/shards?h=prirep,node").text().contains(&format!("p {name}")));
    work.progress();
    cluster.data[place].kill();
    cluster
        .call("GET /_cluster/health?wait_for_nodes=4")
        .ok(json!({"status": "yellow", "delayed_unassigned_shards": 2}));
    cluster.call("GET /_cluster/allocation/explain").ok(json!({"can_allocate": "allocation_delayed"}));
    work.progress();
    cluster.data[place].start();
    assert_eq!(work.finish(&cluster, 1), Vec::<String>::new());

    let every_copy = json!({"_shards": {"total": 6, "successful": 6, "failed": 0}});
    cluster.call("POST /_flush").ok(every_copy.clone());
    cluster.call("POST /_forcemerge?primary_only=true").ok(json!({"_shards": {"total": 3, "successful": 3}}));
    let count = cluster.count(INDEX);
    let documents = json!({"primaries": {"docs": {"count": count}}, "total": {"docs": {"count": 2 * count}}});
    cluster.call("GET /_stats").ok(every_copy).ok(json!({"_all": documents}));
    assert_eq!(cluster.call("GET /_cat/indices?h=docs.count").text().trim(), count.to_string());
}

#[test]
fn a_stale_or_empty_primary_starts_only_when_the_loss_is_accepted() {
    let mut cluster = cluster(2);
    let put =
        |cluster: &Cluster, id: &str| drop(cluster.send(&format!("PUT /a/_doc/{id}?refresh"), "{}").has_status(201));
    let force = |cluster: &Cluster, command: &str, accept_data_loss: bool| {
        let fields = json!({"index": "a", "shard": 0, "node": "data-0", "accept_data_loss": accept_data_loss});
        cluster.send("POST /_cluster/reroute?metric=none", json!({"commands": [{command: fields}]}))
    };
    let documents = |cluster: &Cluster| -> Value {
        cluster.settle();
        cluster.call("POST /a/_refresh").has_status(200);
        let on =
            |node| json!(cluster.call(&format!("GET /a/_search?sort=_seq_no&preference=_only_nodes:{node}")).ids());
        assert_eq!(on("data-0"), on("data-1"));
        on("data-0")
    };
    cluster.create("a", 1, 1);
    put(&cluster, "kept");
    for (command, expected) in
        [("allocate_stale_primary", json!(["kept", "later"])), ("allocate_empty_primary", json!(["later"]))]
    {
        cluster.data[0].stop();
        put(&cluster, "lost");
        cluster.data[1].stop();
        cluster.data[0].start();
        cluster.call("GET /_cluster/health?wait_for_nodes=3").ok(json!({"status": "red"}));
        cluster.call("GET /_cluster/allocation/explain").ok(json!({"can_allocate": "no_valid_shard_copy"}));
        force(&cluster, command, false).has_status(400).mentions("accept_data_loss");
        force(&cluster, command, true).has_status(200);
        put(&cluster, "later");
        cluster.data[1].start();
        assert_eq!(documents(&cluster), expected);
    }
}
