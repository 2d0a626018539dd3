//! Files that were torn, harmed, or written by a later release while the server was down.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::harness::{Server, eventually, files_under};

/// Every file starts with eight bytes of magic, then its format version.
const VERSION_OFFSET: usize = 8;

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn offset_of(bytes: &[u8], text: &str) -> usize {
    bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

fn wait_until_red(server: &Server, index: &str) {
    eventually("the index is red", || {
        (server.call(&format!("GET /_cluster/health/{index}"))["status"] == "red").then_some(())
    });
}

#[test]
fn a_torn_translog_tail_is_cut() {
    let server = Server::start();
    let unsynced = json!({"refresh_interval": -1, "translog": {"durability": "async", "sync_interval": "1h"}});
    let mappings = json!({"properties": {"text": {"type": "text"}}});
    server.send("PUT /hasty", json!({"settings": unsynced, "mappings": mappings})).has_status(200);
    server.send("PUT /careful/_doc/1", json!({"text": "synced"})).has_status(201);
    server.send("PUT /hasty/_doc/1", json!({"text": "whole"})).has_status(201);
    server.send("PUT /hasty/_doc/2", json!({"text": "torn in the middle"})).has_status(201);
    let stopped = server.kill();
    edit(stopped.files("log").last().unwrap(), |bytes| bytes.truncate(offset_of(bytes, "the middle")));

    let server = stopped.start();
    server.call("GET /hasty/_doc/2").is(404, json!({"found": false}));
    server.send("PUT /careful/_doc/2", json!({"text": "after the cut"})).has_status(201);
    let server = server.kill().start();
    server.call("POST /_refresh").has_status(200);
    assert_eq!((server.count("careful"), server.count("hasty")), (2, 1));
}

#[test]
fn damage_to_an_acknowledged_record_fails_its_shard_alone() {
    let server = Server::start();
    for (index, text) in [("sound", "before"), ("harmed", "the last acknowledged write")] {
        server.send(&format!("PUT /{index}/_doc/1"), json!({"text": text})).has_status(201);
    }
    let stopped = server.kill();
    edit(stopped.files("log").last().unwrap(), |bytes| {
        let offset = offset_of(bytes, "acknowledged");
        bytes[offset] ^= 1;
    });

    let server = stopped.start();
    wait_until_red(&server, "harmed");
    server.call("GET /harmed/_doc/1").has_status(503).mentions("translog");
    server.call("GET /sound/_doc/1").ok(json!({"_source": {"text": "before"}}));
    server.send("PUT /sound/_doc/2", json!({"text": "after"})).has_status(201);
}

#[test]
fn a_flipped_byte_in_a_segment_fails_its_shard_alone() {
    let server = Server::start();
    let mut rng = fastrand::Rng::with_seed(3);
    let mappings = json!({"properties": {"noise": {"type": "keyword", "index": false, "doc_values": false}}});
    server.send("PUT /harmed", json!({"settings": {"number_of_shards": 2}, "mappings": mappings})).has_status(200);
    server.fill("harmed", (0..100).map(|_| json!({"noise": (0..500).map(|_| rng.alphanumeric()).collect::<String>()})));
    server.call("POST /harmed/_flush").has_status(200);
    let segment = server.files("seg").remove(0);
    server.fill("sound", [json!({"text": "unharmed"})]);
    let stopped = server.stop();
    edit(&segment, |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 0x10;
    });

    let server = stopped.start();
    let everything = || server.call("GET /harmed/_search?size=100").ok(json!({"_shards": {"total": 2, "failed": 1}}));
    everything().mentions("checksum");
    wait_until_red(&server, "harmed");
    let partial = everything().mentions("checksum");
    assert!((1..100).contains(&partial.ids().len()));
    for id in (0..100).map(|id| id.to_string()) {
        let reply = server.call(&format!("GET /harmed/_doc/{id}"));
        if partial.ids().contains(&id.as_str()) {
            reply.has_status(200)
        } else {
            reply.has_status(503).mentions("checksum")
        };
    }
    server.send("PUT /sound/_doc/1?refresh=true", json!({"text": "still written"})).has_status(201);
    assert_eq!(server.count("sound"), 2);

    server.call("DELETE /harmed").has_status(200);
    assert_ne!(server.call("GET /_cluster/health")["status"], "red");
}

#[test]
fn a_newer_format_is_refused_by_name_in_every_file_that_is_read() {
    let server = Server::start();
    server.fill("books", [json!({"text": "flushed"})]);
    server.call("POST /books/_flush").has_status(200);
    server.send("PUT /books/_doc/1", json!({"text": "only logged"})).has_status(201);
    let mut stopped = server.kill();

    let holds_data = |path: &Path| !path.ends_with("lock") && path.extension().is_none_or(|kind| kind != "reserve");
    let segments = stopped.files("seg");
    let others = files_under(stopped.dir()).into_iter().filter(|path| holds_data(path) && !segments.contains(path));
    for path in others {
        edit(&path, |bytes| bytes[VERSION_OFFSET] += 100);
        let (refusal, name) = (stopped.refusal(), path.file_name().unwrap().to_str().unwrap());
        assert!(refusal.contains("format version 101") && refusal.contains(name), "{name}: {refusal}");
        edit(&path, |bytes| bytes[VERSION_OFFSET] -= 100);
    }

    edit(&segments[0], |bytes| bytes[VERSION_OFFSET] += 100);
    let server = stopped.start();
    server.call("GET /books/_doc/0").mentions("format version 101");
    stopped = server.kill();
    edit(&segments[0], |bytes| bytes[VERSION_OFFSET] -= 100);

    // Refusing a file must not harm it.
    let server = stopped.start();
    server.call("POST /books/_refresh").has_status(200);
    assert_eq!(server.count("books"), 2);
}
