//! The copies of a shard share one set of objects.

use serde_json::json;

use super::rig::*;
use crate::cluster::rig::{Cluster, Shape};
use crate::harness::eventually;

#[test]
fn copies_share_objects_and_none_is_deleted_while_a_copy_may_need_it() {
    let bucket = tempfile::tempdir().unwrap();
    let url = format!("cold.url=file://{}", bucket.path().display());
    let shape = Shape { etcd: 1, masters: 1, data: 2, coordinators: 1 };
    let mut cluster = Cluster::start(shape, &[&url, EAGER, "cold.cache_size=1b"]);
    let objects = || files(bucket.path(), "seg");
    let each_copy_has = |cluster: &Cluster, numbers: std::ops::Range<u64>| {
        for preference in ["_primary", "_replica"] {
            assert_eq!(sources(cluster, &format!("logs?preference={preference}")), log_lines(numbers.clone()));
        }
    };
    create(&cluster, "logs", 1);
    cluster.settle();
    (0..2).for_each(|part| load(&cluster, "logs", part * 1000..(part + 1) * 1000));
    set_tier(&cluster, "logs", "cold");
    cluster.data.iter().for_each(|node| await_tier(&node.dir, "cold"));
    each_copy_has(&cluster, 0..2000);
    let uploaded = objects();
    assert_eq!(uploaded.len(), 2);

    // Losing the primary and its disk moves no segment.
    let lost = cluster.primary_of("logs");
    cluster.data[lost].wipe();
    cluster.wait_for_data_nodes(1);
    cluster.call("DELETE /logs/_doc/0?refresh").has_status(200);
    cluster.data[lost].start();
    cluster.send("PUT /logs/_settings", json!({"index.unassigned.node_left.delayed_timeout": "0s"}));
    cluster.settle();
    each_copy_has(&cluster, 1..2000);
    let size: u64 = uploaded.iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(metric(&cluster.data[lost], "shoal_recovered_bytes_total") < size / 20);
    assert_eq!(objects(), uploaded);

    // A copy that is away while the index turns hot is still in sync, and may come back as the only one.
    let (away, stays) = (lost, 1 - lost);
    cluster.data[away].stop();
    set_tier(&cluster, "logs", "hot");
    await_tier(&cluster.data[stays].dir, "hot");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(objects(), uploaded);
    cluster.data[stays].wipe();
    cluster.data[away].start();
    cluster.data[stays].start();
    cluster.settle();
    each_copy_has(&cluster, 1..2000);
    eventually("the objects are swept", || objects().is_empty().then_some(()));

    // With every copy lost, a primary that is forced to start empty starts from the bucket.
    set_tier(&cluster, "logs", "cold");
    cluster.data.iter().for_each(|node| await_tier(&node.dir, "cold"));
    cluster.data.iter_mut().for_each(|node| node.wipe());
    cluster.wait_for_data_nodes(0);
    cluster.data.iter_mut().for_each(|node| node.start());
    cluster.wait_for_data_nodes(2);
    let command = json!({"index": "logs", "shard": 0, "node": "data-0", "accept_data_loss": true});
    cluster.send("POST /_cluster/reroute", json!({"commands": [{"allocate_empty_primary": command}]})).has_status(200);
    cluster.settle();
    load(&cluster, "logs", 2000..2010);
    each_copy_has(&cluster, 1..2010);
}
