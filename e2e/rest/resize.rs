//! Splitting, shrinking and cloning.

use serde_json::{Value, json};

use crate::harness::{Server, lines};

/// In two segments a shard, with nested children, custom routing, updates and deletes.
fn source(server: &Server, shards: u32) {
    let mappings = json!({"properties": {"kids": {"type": "nested"}}});
    let settings = json!({"number_of_shards": shards, "number_of_replicas": 0});
    server.send("PUT /source", json!({"settings": settings, "mappings": mappings})).has_status(200);
    for (action, step) in [("index", 1), ("index", 3), ("delete", 7)] {
        let items = (0..120).step_by(step).flat_map(|n| {
            let document = json!({"n": n, "step": step, "kids": vec![json!({"of": n}); n % 3]});
            [Some(json!({action: {"_id": n, "routing": routing(n)}})), (action == "index").then_some(document)]
        });
        server.send("POST /source/_bulk?refresh", lines(items.flatten())).ok(json!({"errors": false}));
    }
    server.send("PUT /source/_settings", json!({"blocks.write": true})).has_status(200);
}

fn routing(n: usize) -> String {
    if n.is_multiple_of(2) { n.to_string() } else { format!("group-{}", n % 5) }
}

/// What searches find, and what a GET of each id does, which goes to the one shard that should have it.
fn contents(server: &Server, index: &str) -> Value {
    server.call(&format!("POST /{index}/_refresh")).has_status(200);
    let kids = json!({"nested": {"path": "kids"}, "aggs": {"sum": {"sum": {"field": "kids.of"}}}});
    let found =
        server.send(&format!("GET /{index}/_search"), json!({"size": 200, "sort": "n", "aggs": {"kids": kids}}));
    let docs: Vec<_> = (0..120).map(|n| json!({"_id": n, "routing": routing(n)})).collect();
    let got = server.send(&format!("GET /{index}/_mget"), json!({"docs": docs}));
    let got: Vec<_> = got["docs"].as_array().unwrap().iter().map(|doc| [&doc["_version"], &doc["_source"]]).collect();
    json!([found.ids(), found["aggregations"], got])
}

#[test]
fn every_document_is_once_on_the_shard_that_its_key_says_and_can_be_changed_there() {
    let server = Server::start();
    source(&server, 4);
    let expected = contents(&server, "source");
    assert_eq!(expected[0].as_array().unwrap().len(), 102);
    let steps = [
        ("source", "_split", "eight", 8),
        ("eight", "_shrink", "two", 2),
        ("two", "_clone", "twin", 2),
        ("twin", "_shrink", "one", 1),
        ("one", "_split", "five", 5),
    ];
    for (from, action, to, shards) in steps {
        let body = json!({"settings": {"number_of_shards": shards}, "aliases": {format!("as-{to}"): {}}});
        server.send(&format!("PUT /{from}/{action}/{to}"), body).ok(json!({"shards_acknowledged": true, "index": to}));
        assert_eq!(contents(&server, &format!("as-{to}")), expected, "{to}");
    }
    server.call("GET /one/_recovery").ok(json!({"one": {"shards": [{"type": "LOCAL_SHARDS"}]}}));

    let indices = ["source", "eight", "two", "twin", "one", "five"];
    for index in indices {
        server.send(&format!("PUT /{index}/_settings"), json!({"blocks.write": false})).has_status(200);
        // The source alone remembers the versions of what it deleted.
        let numbers = (0..120_usize).step_by(5).filter(|n| !n.is_multiple_of(7));
        let items = numbers.flat_map(|n| [json!({"index": {"_id": n, "routing": routing(n)}}), json!({"n": n})]);
        server.send(&format!("POST /{index}/_bulk?refresh"), lines(items)).ok(json!({"errors": false}));
    }
    server.call("POST /one/_forcemerge?max_num_segments=1").has_status(200);
    let server = server.kill().start();
    let changed = contents(&server, "source");
    assert_ne!(changed, expected);
    indices.iter().for_each(|index| assert_eq!(contents(&server, index), changed, "{index}"));
}

#[test]
fn a_resize_that_cannot_work_is_refused_and_a_size_chooses_the_shards() {
    let server = Server::start();
    source(&server, 4);
    let shards = |count: u32| json!({"settings": {"number_of_shards": count}});
    let refusals = [
        ("_split", shards(6), 400, "must be a factor of [6]"),
        ("_split", shards(12), 500, "routing shards [1024]"),
        ("_split", json!({}), 400, "index.number_of_shards is required"),
        ("_shrink", shards(3), 400, "must be a multiple of [3]"),
        ("_clone", shards(2), 400, "must be the same"),
        ("_clone", json!({"mappings": {}}), 400, "unknown field [mappings]"),
        ("_clone", json!({"settings": {"sort.field": "n"}}), 400, "index sort"),
    ];
    for (action, body, status, words) in refusals {
        server.send(&format!("PUT /source/{action}/target"), body).has_status(status).mentions(words);
    }
    server.call("PUT /source/_clone/source").fails(400, "resource_already_exists_exception");
    server.call("PUT /absent/_clone/target").fails(404, "index_not_found_exception");

    let bytes = server.call("GET /source/_stats")["_all"]["primaries"]["store"]["size_in_bytes"].as_u64().unwrap();
    let body = json!({"max_shard_size": format!("{}b", bytes * 2 / 3), "settings": {"blocks.write": null}});
    server.send("PUT /source/_shrink/target", body).has_status(200);
    server.call("GET /target/_settings").ok(json!({"target": {"settings": {"index": {"number_of_shards": "2"}}}}));
    server.call("PUT /target/_clone/other").has_status(500).mentions("must block write operations");
}
