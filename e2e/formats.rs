//! What an earlier release stored opens whole. `fixtures/make` says what each archive holds.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Feed, Server};

#[test]
fn every_stored_format_opens_whole() {
    let fixtures = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/fixtures")).unwrap();
    let mut archives: Vec<_> = fixtures.map(|entry| entry.unwrap().path()).collect();
    archives.retain(|path| path.extension().is_some_and(|extension| extension == "gz"));
    assert!(!archives.is_empty());
    for archive in archives {
        let data = tempfile::tempdir().unwrap();
        assert!(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(data.path()).status().unwrap().success());
        let server = Server::start_in(data);
        check(&server);
        server.call("POST /_recycle_bin/wrecks/_restore").has_status(200);
        server.call("GET /wrecks/_doc/1?routing=reef").ok(json!({"_version": 1, "_primary_term": 1001}));
        let river = server.call("GET /_river/echo").ok(json!({"status": {"state": "paused", "written": 601}}));
        let since = json!({"since": river["status"]["position"]["cursor"]});
        assert_eq!(server.send("POST /boats/_changes", since)["changes"].as_array().unwrap().len(), 3);
        server.send("PUT /echo/_doc/1", json!({})).has_status(403).mentions("read-only follower");
        server.call("POST /boats/_forcemerge?max_num_segments=1").ok(json!({"_shards": {"failed": 0}}));
        check(&server);
    }
}

fn check(server: &Server) {
    let count = |query: Value| server.send("POST /fleet/_count", json!({"query": query})).json["count"].clone();
    assert_eq!(count(json!({"match_all": {}})), 599);
    assert_eq!(count(json!({"match_phrase": {"log": "new boat left"}})), 2);
    assert_eq!(count(json!({"term": {"flag": "f0"}})), 200);
    assert_eq!(count(json!({"range": {"built": {"lt": "1710-01-01"}}})), 8);
    assert_eq!(count(json!({"geo_distance": {"distance": "1km", "at": [5, 1]}})), 7);
    assert_eq!(count(json!({"nested": {"path": "crew", "query": {"terms": {"crew.name": ["a7", "a8", "a599"]}}}})), 2);
    let sum = json!({"size": 0, "aggs": {"tons": {"sum": {"field": "tons"}}}});
    server.send("POST /boats/_search", sum).ok(json!({"aggregations": {"tons": {"value": 180_284.0}}}));
    let changes = Feed::new("boats", "").drain(server);
    assert_eq!((changes.len(), &changes[600..]), (604, &["-7", "+8", "+600", "-9"].map(String::from)[..]));
    server.call("GET /boats/_doc/8").ok(json!({"_version": 2, "_source": {"log": "the new boat left port 8"}}));
    server.call("GET /boats/_doc/599?stored_fields=flag").ok(json!({"_seq_no": 599, "fields": {"flag": ["f2"]}}));
}
