//! Undoing the deletion of an index on a lone server.

use serde_json::{Value, json};

use crate::harness::{Client, Feed, Server, eventually};

fn bin(client: &Client) -> Vec<Value> {
    client.call("GET /_recycle_bin").has_status(200)["indices"].as_array().unwrap().clone()
}

fn await_no_files(server: &Server) {
    let directories = || server.dir().join("volume/segments").read_dir().unwrap().count();
    eventually("the files are gone", || (directories() == 0).then_some(()));
}

#[test]
fn a_deleted_index_is_invisible_and_comes_back_whole_after_a_crash() {
    let server = Server::start();
    let index = json!({"settings": {"number_of_shards": 3, "priority": 7}, "aliases": {"shelf": {}}});
    server.send("PUT /books", index).has_status(200);
    server.fill("books", (0..100).map(|number| json!({"number": number})));
    let mut feed = Feed::new("books", "");
    feed.drain(&server);
    server.send("PUT /books/_doc/0", json!({"number": "-1"})).has_status(200);
    let before = server.call("GET /books").json;
    server.call("DELETE /books").ok(json!({"acknowledged": true}));

    for line in ["GET /books", "GET /shelf/_search", "GET /books/_doc/0", "DELETE /books"] {
        server.call(line).fails(404, "index_not_found_exception");
    }
    for line in ["_cat/indices?expand_wildcards=all", "_cat/shards", "_cat/aliases", "_cluster/state", "_stats"] {
        assert!(!server.call(&format!("GET /{line}")).has_status(200).text().contains("books"), "{line}");
    }
    server.call("GET /_cluster/health").ok(json!({"status": "green", "active_shards": 0}));
    server.call("GET /_cluster/stats").ok(json!({"indices": {"count": 0, "docs": {"count": 0}}}));

    let server = server.kill().start();
    let listed = json!({"indices": [{"index": "books", "number_of_shards": 3, "restorable": true}]});
    let entry = server.call("GET /_recycle_bin").ok(listed).json["indices"][0].take();
    assert_eq!(entry["expires_at_millis"].as_i64().unwrap() - entry["deleted_at_millis"].as_i64().unwrap(), 86_400_000);
    server.call("POST /_recycle_bin/books/_restore").ok(json!({"shards_acknowledged": true, "index": "books"}));
    assert_eq!((server.call("GET /books").json, server.count("shelf"), bin(&server)), (before, 100, vec![]));
    server.call("GET /books/_doc/0").ok(json!({"_version": 2, "_source": {"number": "-1"}}));
    assert_eq!(feed.drain(&server), ["+0"]);
}

#[test]
fn namesakes_are_told_apart_by_id_and_restored_under_other_names() {
    let server = Server::start();
    for count in 1..=3 {
        server.send("PUT /books", json!({"aliases": {"shelf": {}}})).has_status(200);
        server.fill("books", (0..count).map(|number| json!({"number": number})));
        server.call("DELETE /books").has_status(200);
    }
    let oldest = bin(&server)[2]["id"].as_str().unwrap().to_owned();
    server.call("POST /_recycle_bin/books/_restore").has_status(200);
    server.call("POST /_recycle_bin/books/_restore").fails(409, "resource_already_exists_exception");
    server.call("POST /_recycle_bin/books/_restore?name=shelf").has_status(409);
    server.call("POST /_recycle_bin/books/_restore?name=Bad").fails(400, "invalid_index_name_exception");
    server.send("POST /_recycle_bin/books/_restore", json!({"nmae": "first"})).has_status(400).mentions("nmae");
    server.send(&format!("POST /_recycle_bin/books/_restore?id={oldest}"), json!({"name": "first"})).has_status(200);
    assert_eq!(["books", "first", "shelf"].map(|index| server.count(index)), [3, 1, 3]);
    server.call(&format!("POST /_recycle_bin/books/_restore?id={oldest}&name=again")).has_status(404);
    server.call("POST /_recycle_bin/absent/_restore").fails(404, "resource_not_found_exception");

    server.call("DELETE /books,first").has_status(200);
    server.call("DELETE /_recycle_bin/fir*").ok(json!({"purged": 1}));
    server.call("DELETE /_recycle_bin").ok(json!({"acknowledged": true, "purged": 2}));
    await_no_files(&server);
}

#[test]
fn a_data_stream_comes_back_from_its_indices() {
    let server = Server::start();
    server.send("PUT /_index_template/logs", json!({"index_patterns": "logs", "data_stream": {}})).has_status(200);
    for _ in 0..2 {
        server.send("POST /logs/_doc", json!({"@timestamp": 1})).has_status(201);
        server.call("POST /logs/_rollover").has_status(200);
    }
    server.call("DELETE /_data_stream/logs").has_status(200);
    for entry in bin(&server) {
        server.call(&format!("POST /_recycle_bin/{}/_restore", entry["index"].as_str().unwrap())).has_status(200);
    }
    server.send("POST /logs/_doc?refresh", json!({"@timestamp": 2})).is(201, json!({"_index": ".ds-logs-000003"}));
    assert_eq!(server.count("logs"), 3);
}

#[test]
fn the_bin_is_purged_by_age_and_when_the_disk_is_short() {
    let server = Server::start();
    let configure =
        |settings: Value| server.send("PUT /_cluster/settings", json!({"persistent": settings})).has_status(200);
    let discard = || {
        server.fill("books", [json!({})]);
        server.call("POST /books/_flush").has_status(200);
        server.call("DELETE /books").has_status(200);
    };
    discard();
    configure(json!({"recycle_bin.retention": "1ms"}));
    await_no_files(&server);
    configure(json!({"recycle_bin.retention": "0s"}));
    discard();
    assert_eq!(bin(&server), [Value::Null; 0]);

    configure(json!({"recycle_bin.retention": null}));
    discard();
    assert_eq!(bin(&server).len(), 1);
    let watermarks = json!({"low": "1pb", "high": "2b", "flood_stage": "1b"});
    configure(json!({"cluster.routing.allocation.disk": {"threshold_enabled": true, "watermark": watermarks}}));
    await_no_files(&server);
    assert_eq!(bin(&server), [Value::Null; 0]);
}
