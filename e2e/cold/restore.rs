//! Cold data comes back from the bucket alone, and two clusters on one prefix leave each other's alone.

use serde_json::json;

use super::rig::*;
use crate::harness::{S3, eventually};

#[test]
fn another_cluster_restores_an_index_and_neither_deletes_what_the_other_has() {
    let s3 = S3::start();
    let start = || Server::on(&s3.url("shared"), s3.variables(), &[]);
    let mut first = start();
    create(&first, "logs", 0);
    (0..2).for_each(|part| load(&first, "logs", part * 200..(part + 1) * 200));
    set_tier(&first, "logs", "cold");
    first.await_tier("cold");
    first.call("PUT /logs/_alias/recent").has_status(200);
    first.call("DELETE /logs/_doc/0").has_status(200);
    eventually("the delete is in the bucket", || {
        (first.call("GET /_cold")["indices"]["logs"]["deleted_docs"] == 1).then_some(())
    });
    first.call("GET /_cold/_catalog").ok(json!({"indices": []}));
    first.kill();

    let mut second = start();
    let listed = json!({"index": "logs", "shards": 1, "shards_found": 1, "segments": 2, "failures": []});
    second.call("GET /_cold/_catalog").ok(json!({"indices": [listed]}));
    second.send("POST /_cold/_restore", json!({"indices": "other"})).fails(404, "index_not_found_exception");
    second.send("POST /_cold/_restore", json!({"rename": "x"})).has_status(400).mentions("rename");
    second.call("POST /_cold/_restore").ok(json!({"acknowledged": true, "indices": ["logs"]}));
    second.call("POST /_cold/_restore").fails(400, "resource_already_exists_exception");
    second.call("GET /_cluster/health?wait_for_status=green").has_status(200);
    assert_eq!(sources(&second, "recent"), log_lines(1..400));
    second.send("PUT /logs/_doc/400?refresh", log_line(400)).is(201, json!({"_seq_no": 401}));

    first.start();
    assert_eq!(sources(&first, "logs"), log_lines(1..400));
    let third = start();
    third.call("POST /_cold/_restore").has_status(400).mentions("several indices named [logs]");
    first.call("DELETE /logs").has_status(200);
    first.call("DELETE /_recycle_bin").has_status(200);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    eventually("only one cluster has objects", || {
        (runtime.block_on(s3.bucket("shared").children("")).unwrap().len() == 1).then_some(())
    });
    second.restart_without_cache();
    assert_eq!(sources(&second, "logs"), log_lines(1..401));
}

#[test]
fn a_shard_without_a_manifest_is_left_empty_only_on_request() {
    let bucket = tempfile::tempdir().unwrap();
    let mut first = Server::on_directory(bucket.path(), &[]);
    first.send("PUT /logs", json!({"settings": {"number_of_shards": 2, "number_of_replicas": 0}})).has_status(200);
    first.fill("logs", (0..100).map(|number| json!({"number": number})));
    let kept = first.call("GET /logs/_count?preference=_shards:0")["count"].as_u64().unwrap();
    set_tier(&first, "logs", "cold");
    eventually("both shards are cold", || (coldness(first.data.path()) == [true, true]).then_some(()));
    first.kill();
    std::fs::write(files(bucket.path(), "manifest").pop().unwrap(), "damaged").unwrap();

    let second = Server::on_directory(bucket.path(), &[]);
    second.call("POST /_cold/_restore").has_status(400).mentions("[partial]").mentions("damaged");
    second.send("POST /_cold/_restore", json!({"indices": "lo*", "partial": true})).has_status(200);
    second.call("GET /_cluster/health?wait_for_status=green").has_status(200);
    assert_eq!(second.count("logs"), kept);
}

#[test]
fn a_snapshot_or_a_split_of_a_cold_index_does_not_depend_on_its_objects() {
    let [bucket, backups] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let server = Server::on_directory(bucket.path(), &[&format!("path.repo={}", backups.path().display())]);
    create(&server, "logs", 0);
    load(&server, "logs", 0..1500);
    let repository = json!({"type": "fs", "settings": {"location": backups.path()}});
    server.send("PUT /_snapshot/backups", repository).has_status(200);
    server.call("PUT /_snapshot/backups/hot?wait_for_completion").ok(json!({"snapshot": {"state": "SUCCESS"}}));
    set_tier(&server, "logs", "cold");
    server.await_tier("cold");
    server.call("PUT /_snapshot/backups/same?wait_for_completion").has_status(200);
    let added = &server.call("GET /_snapshot/backups/same/_status")["snapshots"][0]["stats"]["incremental"];
    assert!(added["size_in_bytes"].as_u64().unwrap() < 1000, "{added}");
    server.call("DELETE /_snapshot/backups/hot,same").has_status(200);
    server.call("PUT /_snapshot/backups/cold?wait_for_completion").ok(json!({"snapshot": {"state": "SUCCESS"}}));

    server.call("PUT /logs/_block/write").has_status(200);
    let settings =
        json!({"settings": {"index.number_of_shards": 2, "index.number_of_replicas": 0, "index.tier": "hot"}});
    server.send("POST /logs/_split/halves", settings).has_status(200);
    server.call("GET /_cluster/health?wait_for_status=green").has_status(200);
    server.call("DELETE /logs").has_status(200);
    server.call("DELETE /_recycle_bin").has_status(200);
    eventually("its objects are swept", || files(bucket.path(), "seg").is_empty().then_some(()));
    assert_eq!(sources(&server, "halves").len(), 1500);
    server.call("POST /_snapshot/backups/cold/_restore?wait_for_completion").has_status(200);
    eventually("it is cold again", || (server.call("GET /_cold")["indices"]["logs"]["segments"] == 1).then_some(()));
    assert_eq!(sources(&server, "logs"), log_lines(0..1500));
}
