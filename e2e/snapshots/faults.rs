//! Crashes, damage, and a store that stops working.

use std::fs;

use serde_json::json;

use super::{Lone, SLOW, TAKE, await_end, begin, contents, create, register, restore, take};
use crate::harness::{eventually, files_under};

#[test]
fn a_snapshot_and_then_its_restore_go_on_after_a_crash() {
    let dir = tempfile::tempdir().unwrap();
    let server = Lone::start(dir.path());
    register(&server, &[SLOW[0], SLOW[1], ("max_restore_bytes_per_sec", "24kb")]);
    create(&server, "logs", 2, 400);
    let expected = contents(&server, "logs");
    begin(&server, "one");
    let server = server.crash(dir.path());
    assert_eq!(await_end(&server, "one"), "SUCCESS");

    server.call("DELETE /logs").has_status(200);
    server.call("POST /_snapshot/repo/one/_restore").ok(json!({"accepted": true}));
    let recovered =
        || server.call("GET /logs/_recovery")["logs"]["shards"][0]["index"]["size"]["recovered_in_bytes"].as_u64();
    eventually("the restore is under way", || recovered().filter(|bytes| *bytes > 0));
    server.call("DELETE /_snapshot/repo/one").fails(503, "concurrent_snapshot_execution_exception");
    let early = server.call("GET /logs/_count");
    assert!(early.status == 503 || early["_shards"]["failed"] != 0 || early["count"] == 400, "{}", early.text());
    let server = server.crash(dir.path());
    server.call("GET /_cluster/health/logs?wait_for_status=green").has_status(200);
    assert_eq!(contents(&server, "logs"), expected);
}

#[test]
fn a_damaged_object_fails_its_shard_until_it_is_repaired() {
    let dir = tempfile::tempdir().unwrap();
    let server = Lone::start(dir.path());
    register(&server, &[]);
    create(&server, "logs", 2, 400);
    take(&server, "one");
    let expected = contents(&server, "logs");
    let largest = files_under(dir.path()).into_iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap();
    let good = fs::read(&largest).unwrap();
    let mut bad = good.clone();
    bad[good.len() / 2] ^= 1;
    fs::write(&largest, bad).unwrap();

    server.call("DELETE /logs").has_status(200);
    let once = json!({"index_settings": {"allocation.max_retries": 1}});
    let reply = server.send(&format!("POST /_snapshot/repo/one/_restore{TAKE}"), once);
    reply.ok(json!({"snapshot": {"shards": {"total": 2, "failed": 1, "successful": 1}}}));
    server.call("GET /_cluster/health").ok(json!({"status": "red"}));
    server.call("GET /_cluster/allocation/explain").mentions("checksum does not match");
    server.call("GET /logs/_count").ok(json!({"_shards": {"failed": 1}}));

    // A shard that has no primary is left out only on request, and comes back empty only on request.
    server.call("PUT /_snapshot/repo/two").fails(500, "snapshot_exception").mentions("primary shards [logs]");
    let partial = json!({"snapshot": {"state": "PARTIAL", "failures": [{"index": "logs"}], "shards": {"failed": 1}}});
    server.send(&format!("PUT /_snapshot/repo/two{TAKE}"), json!({"partial": true})).ok(partial);
    let line = &format!("POST /_snapshot/repo/two/_restore{TAKE}");
    let mut body = json!({"rename_pattern": "logs", "rename_replacement": "half"});
    server.send(line, &body).has_status(500).mentions("wasn't fully snapshotted");
    body["partial"] = true.into();
    server.send(line, &body).ok(json!({"snapshot": {"shards": {"failed": 1, "successful": 1}}}));
    assert_eq!(server.count("half"), server.call("GET /logs/_count")["count"]);

    fs::write(&largest, good).unwrap();
    server.call("POST /_cluster/reroute?retry_failed").has_status(200);
    server.call("GET /_cluster/health?wait_for_status=green").has_status(200);
    assert_eq!(contents(&server, "logs"), expected);
}

#[test]
fn a_snapshot_that_its_store_refuses_says_why_and_harms_no_other() {
    let dir = tempfile::tempdir().unwrap();
    let server = Lone::start(dir.path());
    register(&server, &SLOW);
    create(&server, "small", 1, 1);
    take(&server, "good");
    create(&server, "logs", 1, 500);
    begin(&server, "bad");
    let (blobs, aside) = (dir.path().join("repo/blobs"), dir.path().join("aside"));
    fs::rename(&blobs, &aside).unwrap();
    // An upload may make the directory again in between.
    while fs::write(&blobs, "in the way").is_err() {
        drop(fs::remove_dir_all(&blobs));
    }
    assert_eq!(await_end(&server, "bad"), "FAILED");
    server.call("GET /_snapshot/repo/bad").mentions("cannot put");

    fs::remove_file(&blobs).unwrap();
    fs::rename(&aside, &blobs).unwrap();
    server.call("DELETE /logs").has_status(200);
    server.call("DELETE /_snapshot/repo/bad").has_status(200);
    assert_eq!(server.call("GET /_cat/snapshots/repo?h=id").text(), "good\n");
    restore(&server, "good", "still-");
    assert_eq!(server.count("still-small"), 1);
}
