//! Resharding, the change feed and the recycle bin, as nodes come and go.

use serde_json::json;

use super::rig::{Cluster, Shape};
use super::workload::{INDEX, Workload};
use crate::harness::eventually;

#[test]
fn no_request_fails_while_a_replicated_index_is_resharded_and_remapped() {
    let cluster = Cluster::start(Shape { etcd: 1, masters: 1, data: 3, coordinators: 2 }, &[]);
    let work = Workload::start(&cluster, 1);
    for shards in [7, 2] {
        work.progress();
        let line = format!("PUT /{INDEX}/_settings?wait_for_completion=true");
        cluster.send(&line, json!({"number_of_shards": shards})).has_status(200);
    }
    let mapping = json!({"properties": {"token": {"type": "keyword"}}});
    cluster.send(&format!("PUT /{INDEX}/_mapping?rebuild=true&wait_for_completion=true"), mapping).has_status(200);
    work.progress();
    assert_eq!(work.finish(&cluster, 1), [""; 0]);
}

#[test]
fn an_index_comes_back_from_the_bin_with_a_node_lost_and_another_master() {
    let mut cluster = Cluster::start(Shape { etcd: 1, masters: 1, data: 3, coordinators: 1 }, &[]);
    cluster.create("books", 3, 1);
    cluster.fill("books", (0..100).map(|number| json!({"number": number})));
    cluster.call("DELETE /books").has_status(200);
    cluster.data[0].wipe();
    cluster.data[1].kill();
    cluster.data[2].kill();
    cluster.masters[0].stop();
    cluster.masters[0].start();
    cluster.data[0].start();
    let is_restorable = |cluster: &Cluster| cluster.call("GET /_recycle_bin")["indices"][0]["restorable"] == true;
    eventually("the nodes are missed", || (!is_restorable(&cluster)).then_some(()));
    cluster.masters[0].wait_until_ready();
    cluster.call("POST /_recycle_bin/books/_restore").has_status(503).mentions("no node in the cluster has shard");
    cluster.data[1..].iter_mut().for_each(|node| node.start());
    cluster.settle();
    cluster.call("POST /_recycle_bin/books/_restore").ok(json!({"shards_acknowledged": true}));
    cluster.settle();
    assert_eq!(cluster.count("books"), 100);
}
