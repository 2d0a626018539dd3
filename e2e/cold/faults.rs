//! A bucket that dies, stalls or is damaged, and a server that is killed while its segments change tier.

use std::collections::BTreeMap;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::rig::*;
use crate::harness::{S3, eventually, lines};

const UNREADABLE: &str = "repository_exception";

#[test]
fn a_failing_bucket_fails_cold_shards_by_name_and_leaves_hot_ones_alone() {
    let mut s3 = S3::start();
    let mut server = Server::on(&s3.url("cold"), s3.variables(), &["cold.timeout=5m"]);
    create(&server, "old", 0);
    load(&server, "old", 0..500);
    // The upload waits for the bucket to come back.
    s3.kill();
    set_tier(&server, "old", "cold");
    assert_eq!(sources(&server, "old"), log_lines(0..500));
    s3.restart();
    server.await_tier("cold");
    create(&server, "new", 0);
    load(&server, "new", 0..10);

    s3.signal(Signal::STOP);
    server.restart_without_cache();
    let words = json!({"query": {"match": {"message": "disk"}}, "aggs": {"sent": {"sum": {"field": "bytes"}}}});
    server.send("POST /old/_search?timeout=50ms", &words).ok(json!({"timed_out": true}));
    std::thread::scope(|scope| {
        // More than there are threads for hot searches and writes.
        let search = || server.send("POST /old/_search", &words);
        let refused_write = || server.send("PUT /old/_create/1", log_line(1));
        let waiting: Vec<_> =
            (0..20).flat_map(|_| [(scope.spawn(search), 200), (scope.spawn(refused_write), 409)]).collect();
        std::thread::sleep(Duration::from_millis(200));
        load(&server, "new", 10..20);
        assert_eq!(sources(&server, "new"), log_lines(0..20));
        assert!(waiting.iter().all(|(request, _)| !request.is_finished()));
        s3.signal(Signal::CONT);
        waiting.into_iter().for_each(|(request, status)| drop(request.join().unwrap().has_status(status)));
    });

    s3.signal(Signal::STOP);
    server.settings.push("cold.timeout=200ms".into());
    server.restart_without_cache();
    let failure = json!({"index": "old", "reason": {"type": UNREADABLE}});
    let shards = json!({"successful": 1, "failed": 1, "failures": [failure]});
    server.send("POST /old,new/_search", &words).ok(json!({"_shards": shards}));
    server.call("GET /old/_doc/1").fails(500, UNREADABLE);
    let items =
        server.send("POST /old/_bulk", lines((0..500).map(|id| json!({"delete": {"_id": id}}))))["items"].clone();
    assert!(items.as_array().unwrap().iter().all(|item| item["delete"]["error"]["type"] == UNREADABLE));

    s3.kill();
    server.send("POST /old/_search", &words).has_status(500).mentions(UNREADABLE);
    server.call("GET /_cluster/health").ok(json!({"status": "green"}));
    s3.restart();
    eventually("the shard answers again", || (server.call("GET /old/_search?size=500").status == 200).then_some(()));
    assert_eq!(sources(&server, "old"), log_lines(0..500));
}

#[test]
fn a_damaged_or_missing_object_is_reported_and_the_shard_outlives_it() {
    let bucket = tempfile::tempdir().unwrap();
    let server = Server::on_directory(bucket.path(), &["cold.cache_size=1b"]);
    create(&server, "logs", 0);
    load(&server, "logs", 0..100);
    set_tier(&server, "logs", "cold");
    server.await_tier("cold");

    let object = files(bucket.path(), "seg").remove(0);
    let whole = std::fs::read(&object).unwrap();
    let mut flipped = whole.clone();
    flipped[100] ^= 1;
    for (bytes, words) in [(&flipped[..], "checksum mismatch"), (&whole[..200], "ends before")] {
        std::fs::write(&object, bytes).unwrap();
        server.call("GET /logs/_search").has_status(500).mentions(words);
    }
    std::fs::remove_file(&object).unwrap();
    server.call("GET /logs/_doc/1").fails(500, UNREADABLE);
    set_tier(&server, "logs", "hot");
    std::fs::write(&object, whole).unwrap();
    server.await_tier("hot");
    assert_eq!(sources(&server, "logs"), log_lines(0..100));
}

#[test]
fn a_kill_at_any_moment_loses_nothing_and_leaves_nothing_behind() {
    let bucket = tempfile::tempdir().unwrap();
    let mut server = Server::on_directory(bucket.path(), &[]);
    let (mut rng, mut model) = (fastrand::Rng::new(), BTreeMap::new());
    println!("seed {}", rng.get_seed());
    create(&server, "logs", 0);
    for round in 0..12 {
        load(&server, "logs", round * 100..(round + 1) * 100);
        model.extend((round * 100..(round + 1) * 100).map(|number| (number, log_line(number))));
        let doomed = rng.u64(..(round + 1) * 100);
        server.call(&format!("DELETE /logs/_doc/{doomed}")).has_status(model.remove(&doomed).map_or(404, |_| 200));
        let tier = if round % 4 == 2 { "hot" } else { "cold" };
        server.send("PUT /logs/_settings", json!({"index.tier": tier})).has_status(200);
        std::thread::sleep(Duration::from_millis(rng.u64(..250)));
        server.kill();
        server.start();
        assert_eq!(sources(&server, "logs"), Vec::from_iter(model.values().cloned()), "round {round}");
    }
    set_tier(&server, "logs", "cold");
    server.await_tier("cold");
    eventually("only what the manifest names is left", || {
        let named = coldness(server.data.path()).len();
        (["manifest", "seg", "stub"].map(|kind| files(bucket.path(), kind).len()) == [1, named, named]).then_some(())
    });
    server.restart_without_cache();
    assert_eq!(sources(&server, "logs"), Vec::from_iter(model.into_values()));
}
