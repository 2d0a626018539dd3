use serde_json::json;

use crate::harness::{Server, lines};

#[test]
fn a_document_is_indexed_read_updated_and_deleted() {
    let server = Server::start();
    let book = json!({"title": "Tides", "author": {"name": "Ada", "born": 1970}});
    server.send("PUT /books/_doc/1", &book).is(201, json!({"result": "created", "_version": 1, "_seq_no": 0}));
    server.call("GET /books/_doc/1").ok(json!({"_index": "books", "found": true, "_primary_term": 1, "_source": book}));
    assert_eq!(
        server.call("GET /books/_source/1?_source_includes=author.*&_source_excludes=*.born").json,
        json!({"author": {"name": "Ada"}})
    );
    server.call("HEAD /books/_doc/1").has_status(200);
    server.send("PUT /books/_create/1", &book).fails(409, "version_conflict_engine_exception");

    let move_home = json!({"doc": {"author": {"home": "Oban"}}});
    server
        .send("POST /books/_update/1?retry_on_conflict=2", &move_home)
        .ok(json!({"result": "updated", "_version": 2}));
    server.send("POST /books/_update/1", &move_home).ok(json!({"result": "noop", "_version": 2}));
    server.call("GET /books/_source/1").ok(json!({"author": {"name": "Ada", "home": "Oban"}}));
    server.send("POST /books/_update/2", &move_home).fails(404, "document_missing_exception");
    server
        .send("POST /books/_update/2", json!({"doc": {}, "upsert": {"title": "New"}}))
        .is(201, json!({"result": "created"}));

    server.call("DELETE /books/_doc/1").ok(json!({"result": "deleted", "_version": 3}));
    server.call("DELETE /books/_doc/1").is(404, json!({"result": "not_found"}));
    server.call("HEAD /books/_doc/1").has_status(404);

    let generated = server.send("POST /books/_doc", &book).has_status(201);
    server.call(&format!("GET /books/_doc/{}", generated["_id"].as_str().unwrap())).ok(json!({"_source": book}));
}

#[test]
fn stale_writes_conflict() {
    let server = Server::start();
    server.send("PUT /books/_doc/1", "{}").has_status(201);
    server.send("PUT /books/_doc/1?if_seq_no=0&if_primary_term=1", "{}").ok(json!({"_seq_no": 1}));
    server
        .send("PUT /books/_doc/1?if_seq_no=0&if_primary_term=1", "{}")
        .fails(409, "version_conflict_engine_exception");

    server.send("PUT /books/_doc/2?version=7&version_type=external", "{}").is(201, json!({"_version": 7}));
    server.send("PUT /books/_doc/2?version=7&version_type=external", "{}").has_status(409);
    server.send("PUT /books/_doc/2?version=7&version_type=external_gte", "{}").has_status(200);
    server.call("DELETE /books/_doc/2?version=9&version_type=external&refresh=true").has_status(200);
    server.send("PUT /books/_doc/2?version=8&version_type=external", "{}").has_status(409);
}

#[test]
fn concurrent_updates_that_retry_are_all_applied() {
    let server = Server::start();
    server.send("PUT /counters/_doc/1", "{}").has_status(201);
    let client = &*server;
    std::thread::scope(|scope| {
        for field in ["a", "b", "c", "d"] {
            let set = move |value| {
                client.send("POST /counters/_update/1?retry_on_conflict=100", json!({"doc": {field: value}}))
            };
            scope.spawn(move || (1..=10).for_each(|value| drop(set(value).has_status(200))));
        }
    });
    server.call("GET /counters/_doc/1").ok(json!({"_version": 41, "_source": {"a": 10, "b": 10, "c": 10, "d": 10}}));
}

#[test]
fn one_bad_bulk_item_fails_alone() {
    let server = Server::start();
    let bulk = lines([
        json!({"index": {"_id": "1"}}),
        json!({"pages": 100}),
        json!({"index": {"_id": "2"}}),
        json!({"pages": "many"}),
        json!({"create": {"_index": "films", "_id": "1"}}),
        json!({"minutes": 90}),
        json!({"update": {"_id": "1"}}),
        json!({"doc": {"pages": 101}}),
        json!({"delete": {"_id": "3"}}),
    ]);
    server.send("POST /books/_bulk", bulk).ok(json!({"errors": true, "items": [
        {"index": {"status": 201}},
        {"index": {"status": 400, "error": {"type": "mapper_parsing_exception"}}},
        {"create": {"status": 201, "_index": "films"}},
        {"update": {"status": 200, "_version": 2}},
        {"delete": {"status": 404, "result": "not_found"}},
    ]}));
    let wanted =
        json!({"docs": [{"_id": "1"}, {"_id": "2"}, {"_index": "films", "_id": "1"}, {"_index": "none", "_id": "1"}]});
    server.send("GET /books/_mget", wanted).ok(json!({"docs": [
        {"_source": {"pages": 101}},
        {"found": false},
        {"_source": {"minutes": 90}},
        {"error": {"type": "index_not_found_exception"}},
    ]}));
}

#[test]
fn routing_picks_the_shard_and_can_be_required() {
    let server = Server::start();
    let mappings = json!({"_routing": {"required": true}, "properties": {"port": {"type": "keyword", "store": true}}});
    server.send("PUT /boats", json!({"settings": {"number_of_shards": 5}, "mappings": mappings})).has_status(200);
    server.send("PUT /boats/_doc/1", "{}").fails(400, "routing_missing_exception");
    server.send("PUT /boats/_doc/1?routing=north&refresh=wait_for", json!({"port": "Oban"})).has_status(201);
    let stored = json!({"_routing": "north", "fields": {"port": ["Oban"]}, "_source": null});
    server.call("GET /boats/_doc/1?routing=north&stored_fields=port").ok(stored);
    server
        .call("GET /boats/_search?routing=north")
        .ok(json!({"_shards": {"total": 1}, "hits": {"total": {"value": 1}}}));
}
