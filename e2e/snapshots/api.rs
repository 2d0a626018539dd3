//! What a client sees when nothing goes wrong, and when it asks for the wrong thing.

use std::path::Path;

use serde_json::json;

use super::{Lone, SLOW, TAKE, await_end, begin, contents, create, register, restore, status, take};
use crate::harness::{eventually, files_under};

#[test]
fn snapshots_share_what_has_not_changed_and_each_restores_its_own_moment() {
    let dir = tempfile::tempdir().unwrap();
    let server = Lone::start(dir.path());
    register(&server, &[("chunk_size", "4kb")]);
    create(&server, "logs", 2, 500);
    let first = contents(&server, "logs");
    take(&server, "first");
    take(&server, "same");
    server.call("DELETE /logs/_doc/7").has_status(200);
    server.send("PUT /logs/_doc/8", json!({"n": 8, "late": "field"})).has_status(200);
    take(&server, "second");
    let second = contents(&server, "logs");
    let copied = |name| status(&server, name)["stats"]["incremental"]["size_in_bytes"].as_u64().unwrap();
    assert!(copied("same") == 0 && (1..copied("first") / 10).contains(&copied("second")));

    server.send("PUT /_snapshot/repo/first/_clone/twin", json!({"indices": "l*"})).has_status(200);
    server.call("DELETE /_snapshot/repo/first,sam*").has_status(200);
    assert_eq!(server.call("GET /_cat/snapshots/repo?h=id,status,ss").text(), "second SUCCESS 2\ntwin   SUCCESS 2\n");
    restore(&server, "twin", "a-");
    restore(&server, "second", "b-");
    assert_eq!([contents(&server, "a-logs"), contents(&server, "b-logs")], [first, second]);
    server.call("GET /b-logs/_count?q=late:field").ok(json!({"count": 1}));
    let origin = json!({"type": "SNAPSHOT", "stage": "DONE", "source": {"snapshot": "twin", "index": "logs"}});
    server.call("GET /a-logs/_recovery").ok(json!({"a-logs": {"shards": [origin, origin]}}));
    server.call("GET /_cat/recovery/a-logs?h=type,repository,snapshot").mentions("snapshot repo twin");

    // A restored index goes on in a later term, and no longer needs the repository.
    server.send("PUT /b-logs/_doc/8", json!({"n": 8})).ok(json!({"_version": 3, "_primary_term": 2}));
    server.call("DELETE /_snapshot/repo/*").has_status(200);
    server.call("POST /_snapshot/repo/_cleanup").ok(json!({"results": {"deleted_blobs": 0}}));
    assert!(files_under(dir.path()).iter().all(|file| file.parent().unwrap().ends_with("repo")));
    let written = contents(&server, "b-logs");
    assert_eq!(contents(&server.crash(dir.path()), "b-logs"), written);
}

#[test]
fn another_cluster_gets_the_indices_the_streams_and_the_global_state() {
    let dir = tempfile::tempdir().unwrap();
    let old = Lone::start(dir.path());
    register(&old, &[]);
    create(&old, "logs", 1, 10);
    let global = [
        ("/_cluster/settings", json!({"persistent": {"search.max_buckets": 77}})),
        ("/_component_template/part", json!({"template": {"settings": {"number_of_replicas": 0}}})),
        ("/_index_template/events", json!({"index_patterns": "events*", "composed_of": ["part"], "data_stream": {}})),
        ("/_template/legacy", json!({"index_patterns": ["old*"]})),
        ("/_scripts/one", json!({"script": {"lang": "painless", "source": "1"}})),
        ("/_ingest/pipeline/mark", json!({"processors": [{"set": {"field": "a", "value": 1}}]})),
        ("/_search/pipeline/none", json!({"request_processors": [{"filter_query": {"query": {"match_none": {}}}}]})),
        ("/_plugins/_ism/policies/keep", json!({"policy": {"default_state": "a", "states": [{"name": "a"}]}})),
    ];
    for (path, body) in &global {
        assert!(old.send(&format!("PUT {path}"), body).status < 300, "{path}");
    }
    old.send("PUT /logs/_alias/current", json!({"is_write_index": true})).has_status(200);
    old.send("PUT /logs/_settings", json!({"refresh_interval": "5s"})).has_status(200);
    old.send("POST /events/_doc", json!({"@timestamp": 1})).has_status(201);
    old.call("POST /events/_rollover").has_status(200);
    old.call(&format!("PUT /_snapshot/repo/all{TAKE}")).ok(json!({"snapshot": {"data_streams": ["events"]}}));

    let new = Lone::start(dir.path());
    register(&new, &[("readonly", "true")]);
    new.call("PUT /_snapshot/repo/more").fails(500, "repository_exception");
    new.call("DELETE /_snapshot/repo/all").fails(500, "repository_exception");
    let line = &format!("POST /_snapshot/repo/all/_restore{TAKE}");
    new.send(line, json!({"include_global_state": true})).ok(json!({"snapshot": {"shards": {"successful": 3}}}));
    for (path, _) in global {
        let line = format!("GET {path}?filter_path=-_seq_no");
        assert_eq!(new.call(&line).has_status(200).json, old.call(&line).json);
    }
    assert_eq!(contents(&new, "current"), contents(&old, "logs"));
    new.send("POST /events/_doc?refresh", json!({"@timestamp": 2})).is(201, json!({"_index": ".ds-events-000002"}));
    assert_eq!(new.count("events"), 2);

    let renamed = json!({
        "indices": "logs,events",
        "rename_pattern": "(.+)",
        "rename_replacement": "$1-2",
        "rename_alias_pattern": "current",
        "rename_alias_replacement": "past",
        "index_settings": {"max_result_window": 5},
        "ignore_index_settings": ["index.refresh*"],
    });
    new.send(line, renamed)
        .ok(json!({"snapshot": {"indices": [".ds-events-2-000001", ".ds-events-2-000002", "logs-2"]}}));
    let settings = json!({"index": {"max_result_window": "5", "refresh_interval": null}});
    new.call("GET /past").ok(json!({"logs-2": {"settings": settings}}));
    assert_eq!(new.count("events-2"), 1);

    new.call("DELETE /logs/_doc/1?refresh").has_status(200);
    new.send(line, json!({"indices": "logs"})).fails(500, "snapshot_restore_exception").mentions("an open index");
    new.call("POST /logs/_close").has_status(200);
    new.send(line, json!({"indices": "logs"})).has_status(200);
    assert_eq!(new.count("logs"), 10);
}

#[test]
fn a_snapshot_is_of_the_moment_that_it_began_and_keeps_its_indices_until_it_ends() {
    let dir = tempfile::tempdir().unwrap();
    let server = Lone::start(dir.path());
    register(&server, &SLOW);
    create(&server, "logs", 1, 500);
    let before = contents(&server, "logs");
    begin(&server, "slow");
    server
        .call("GET /_snapshot/repo/_current")
        .ok(json!({"snapshots": [{"state": "IN_PROGRESS", "indices": ["logs"]}]}));
    server.call("DELETE /logs").fails(400, "snapshot_in_progress_exception");
    server.call("DELETE /_snapshot/repo").mentions("currently used");
    server.call("PUT /_snapshot/repo/slow").fails(400, "invalid_snapshot_name_exception");
    server.fill("logs", (0..300).map(|n| json!({"n": n, "other": true})));
    server.call("POST /logs/_forcemerge?max_num_segments=1").has_status(200);
    server.call("POST /_snapshot/repo/_cleanup").ok(json!({"results": {"deleted_blobs": 0}}));
    assert_eq!(await_end(&server, "slow"), "SUCCESS");
    restore(&server, "slow", "was-");
    assert_eq!(contents(&server, "was-logs"), before);

    let files = files_under(dir.path());
    begin(&server, "unwanted");
    server.call("DELETE /_snapshot/repo/unwanted").has_status(200);
    server.call("GET /_snapshot/repo/unwanted").fails(404, "snapshot_missing_exception");
    server.call("DELETE /logs").has_status(200);
    eventually("what it wrote is gone", || {
        server.call("POST /_snapshot/repo/_cleanup").has_status(200);
        (files_under(dir.path()) == files).then_some(())
    });
}

#[test]
fn bad_requests_are_refused_and_no_name_leaves_its_directory() {
    let dir = tempfile::tempdir().unwrap();
    let server = Lone::start(&dir.path().join("allowed"));
    for location in ["../outside", dir.path().to_str().unwrap(), "a/../../outside"] {
        let body = json!({"type": "fs", "settings": {"location": location}});
        server.send("PUT /_snapshot/repo", body).fails(500, "repository_exception").mentions("path.repo");
    }
    server.send("PUT /_snapshot/a%2Fb", json!({"type": "fs", "settings": {"location": "a"}})).has_status(500);
    server.call("GET /_snapshot").ok(json!({"repo": null}));
    server.call("PUT /_snapshot/repo/one").fails(404, "repository_missing_exception");
    register(&server, &[]);
    create(&server, "a", 1, 1);
    create(&server, "b", 1, 1);
    for name in ["..%2F..%2Fx", "Upper", "_x", "a%20b", &"x".repeat(256)] {
        server.call(&format!("PUT /_snapshot/repo/{name}")).fails(400, "invalid_snapshot_name_exception");
    }
    server.send("PUT /_snapshot/repo/one", json!({"indices": "c"})).fails(404, "index_not_found_exception");
    server.send("PUT /_snapshot/repo/one", json!({"indexes": "a"})).has_status(400).mentions("indexes");
    server.send(&format!("PUT /_snapshot/repo/one{TAKE}"), json!({"include_global_state": false})).has_status(200);
    let refusals = [
        (json!({"rename_pattern": ".", "rename_replacement": "same"}), 500, "renamed into the same index"),
        (json!({"rename_pattern": "^", "rename_replacement": "../"}), 400, "Invalid index name"),
        (json!({"rename_pattern": "(", "rename_replacement": "x"}), 400, "illegal_argument_exception"),
        (json!({"index_settings": {"number_of_shards": 2}}), 500, "index.number_of_shards"),
        (json!({"index_settings": {"nonsense": 2}}), 400, "index.nonsense"),
        (json!({"indices": vec!["a*"; 1025]}), 400, "at most [1024] wildcards"),
        (json!({"rename_pattern": "", "rename_replacement": "x".repeat(200)}), 400, "over 255 bytes"),
        (json!({"indices": "c"}), 404, "no such index"),
        (json!({"include_global_state": true}), 500, "without the global state"),
        (json!({"storage_type": "remote_snapshot"}), 400, "not supported"),
    ];
    for (body, status, words) in refusals {
        server.send("POST /_snapshot/repo/one/_restore", body).has_status(status).mentions(words);
    }
    assert_eq!(server.call("GET /_cat/indices?h=index&s=index").text(), "a\nb\n");
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn a_repository_of_format_1_restores() {
    let server = Lone::start(&Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/snapshots/fixtures"));
    register(&server, &[("location", "format-1"), ("readonly", "true")]);
    server
        .send(&format!("POST /_snapshot/repo/first/_restore{TAKE}"), json!({"include_global_state": true}))
        .has_status(200);
    assert_eq!(server.call("GET /fish/_search?q=name:cod").ids(), ["1"]);
    assert_eq!(server.count("catch"), 2);
    server.call("GET /_scripts/one").ok(json!({"found": true}));
    server.call("GET /_index_template/fish").has_status(200);
}
