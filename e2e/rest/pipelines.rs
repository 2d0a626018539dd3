use serde_json::{Value, json};

use super::server_with_catches;
use crate::harness::{Server, lines};

fn put(server: &Server, id: &str, processors: Value) {
    server.send(&format!("PUT /_ingest/pipeline/{id}"), json!({"processors": processors})).has_status(200);
}

fn set(field: &str, value: &str) -> Value {
    json!({"set": {"field": field, "value": value}})
}

/// A server with a pipeline for each name, which adds that name to `seen`.
fn server_with_marks(names: &[&str]) -> Server {
    let server = Server::start();
    names.iter().for_each(|name| put(&server, name, json!([{"append": {"field": "seen", "value": name}}])));
    server
}

#[track_caller]
fn has_source(server: &Server, index: &str, id: &str, source: Value) {
    assert_eq!(server.call(&format!("GET /{index}/_source/{id}")).json, source);
}

#[test]
fn pipelines_are_checked_stored_replaced_and_deleted() {
    let server = server_with_marks(&["a1", "a2", "b"]);
    server.send("PUT /_ingest/pipeline/bad", json!({"processors": [{"set": {"tag": "t"}}]})).is(
        400,
        json!({"error": {"type": "parse_exception", "processor_type": "set", "processor_tag": "t", "property_name": "field"}}),
    );
    server.send("PUT /i/_doc/1?pipeline=b", json!({})).has_status(201);
    put(&server, "b", json!([set("v", "2")]));
    server.send("PUT /i/_doc/1?pipeline=b", json!({})).has_status(200);
    has_source(&server, "i", "1", json!({"v": "2"}));

    let server = server.kill().start();
    server.call("GET /_ingest/pipeline/a*,bad").ok(json!({"a1": {}, "a2": {}, "b": null, "bad": null}));
    server.call("DELETE /_ingest/pipeline/a*").has_status(200);
    server.call("DELETE /_ingest/pipeline/a1").fails(404, "resource_not_found_exception");
    server.send("PUT /i/_doc/1?pipeline=a1", json!({})).fails(400, "illegal_argument_exception").mentions("[a1]");
    server.send("POST /_ingest/pipeline/b/_simulate?verbose", json!({"docs": [{"_source": {}}]})).ok(json!({
        "docs": [{"processor_results": [{"status": "success", "doc": {"_source": {"v": "2"}, "_ingest": {"pipeline": "b"}}}]}],
    }));
}

#[test]
fn a_document_gets_the_final_pipeline_of_the_index_that_it_ends_in() {
    let server = server_with_marks(&["default", "final", "other-default", "other-final"]);
    put(&server, "move", json!([set("_index", "other-{{to}}")]));
    let settings = |first, last| json!({"settings": {"default_pipeline": first, "final_pipeline": last}});
    server.send("PUT /logs", settings("default", "final")).has_status(200);
    let template = json!({"index_patterns": ["other-*"], "template": settings("other-default", "other-final")});
    server.send("PUT /_index_template/others", template).has_status(200);

    for (line, index, seen) in [
        ("PUT /logs/_doc/1", "logs", json!(["default", "final"])),
        ("PUT /logs/_doc/1?pipeline=_none", "logs", json!(["final"])),
        ("PUT /other-new/_doc/1", "other-new", json!(["other-default", "other-final"])),
        ("PUT /logs/_doc/1?pipeline=move", "other-x", json!(["other-final"])),
    ] {
        assert_eq!(server.send(line, json!({"to": "x"}))["_index"], index);
        has_source(&server, index, "1", json!({"to": "x", "seen": seen}));
    }
    server.send("PUT /logs/_settings", json!({"final_pipeline": "move"})).has_status(200);
    server.send("PUT /logs/_doc/1", json!({})).fails(500, "illegal_state_exception").mentions("can't change");
}

#[test]
fn each_item_of_a_bulk_has_its_own_fate_and_keeps_its_place() {
    let server = Server::start();
    put(
        &server,
        "sort",
        json!([
            {"drop": {"if": "ctx.n % 3 == 0"}},
            {"fail": {"if": "ctx.n % 3 == 1", "message": "not {{n}}"}},
            set("_index", "kept"),
            set("_id", "same"),
        ]),
    );
    let writes = (0..900).flat_map(|n| [json!({"index": {}}), json!({"n": n})]);
    let reply = server.send("POST /inbox/_bulk?pipeline=sort", lines(writes)).mentions(r#""errors":true,"items":["#);
    assert!(reply["ingest_took"].is_u64());
    let items = reply["items"].as_array().unwrap();
    assert_eq!(items.len(), 900);
    for (n, item) in items.iter().map(|item| &item["index"]).enumerate() {
        match n % 3 {
            0 => assert_eq!((&item["result"], &item["status"]), (&json!("noop"), &json!(200))),
            1 => assert_eq!(item["error"]["reason"], format!("not {n}")),
            _ => assert_eq!((&item["_index"], &item["_version"]), (&json!("kept"), &json!(n / 3 + 1))),
        }
    }
    has_source(&server, "kept", "same", json!({"n": 899}));
    let stats = server.call("GET /_nodes/stats/ingest");
    let stats = &stats["nodes"].as_object().unwrap().values().next().unwrap()["ingest"];
    assert_eq!((&stats["total"]["count"], &stats["pipelines"]["sort"]["failed"]), (&json!(900), &json!(300)));
    server.call("GET /_nodes/ingest").mentions(r#"{"type":"grok"}"#);
    server.call("GET /inbox").fails(404, "index_not_found_exception");
    assert!(server.send("POST /plain/_bulk", lines([json!({"index": {}}), json!({})]))["ingest_took"].is_null());
}

#[test]
fn metadata_from_a_pipeline_is_checked_like_a_request() {
    let server = Server::start();
    put(&server, "id", json!([set("_id", "{{id}}")]));
    put(&server, "version", json!([set("_version", "{{v}}"), set("_version_type", "external")]));
    server.send("POST /i/_doc?pipeline=id", json!({"id": "a"})).is(201, json!({"_id": "a"}));
    server.send("POST /i/_doc?pipeline=id", json!({"id": "a"})).fails(409, "version_conflict_engine_exception");
    server.send("PUT /i/_doc/x?pipeline=id&if_seq_no=7&if_primary_term=1", json!({"id": "a"})).has_status(409);
    for id in [String::new(), "x".repeat(513)] {
        server.send("POST /i/_doc?pipeline=id", json!({"id": id})).fails(400, "action_request_validation_exception");
    }
    server.send("PUT /i/_doc/b?pipeline=version", json!({"v": 5})).is(201, json!({"_version": 5}));
    server.send("PUT /i/_doc/b?pipeline=version", json!({"v": 4})).has_status(409);
    server.send("PUT /i/_doc/b?pipeline=version", json!({"v": "x"})).has_status(400).mentions("[_version]");
}

#[test]
fn an_upsert_passes_the_pipelines_and_cannot_stop_an_update() {
    let server = Server::start();
    put(&server, "size", json!([{"bytes": {"field": "size", "target_field": "bytes"}}]));
    server.send("PUT /i", json!({"settings": {"default_pipeline": "size"}})).has_status(200);
    let scripted = |source| json!({"script": source, "upsert": {}, "scripted_upsert": true});
    server.send("POST /i/_update/1", scripted("ctx._source.size = '1kb'")).has_status(201);
    server.send("POST /i/_update/1", json!({"doc": {"n": 1}, "upsert": {}})).ok(json!({"result": "updated"}));
    has_source(&server, "i", "1", json!({"size": "1kb", "bytes": 1024, "n": 1}));
    server.send("POST /i/_update/2", json!({"doc": {"n": 1}, "upsert": {}})).has_status(400).mentions("[size]");
    server.send("POST /i/_update/2", scripted("ctx.op = 'none'")).ok(json!({"result": "noop"}));
    server.call("GET /i/_doc/2").has_status(404);

    let update = [json!({"update": {"_id": "1"}}), json!({"doc": {"size": "2kb"}, "doc_as_upsert": true})];
    server.send("POST /i/_bulk", lines(update)).ok(json!({"errors": false}));
    has_source(&server, "i", "1", json!({"size": "2kb", "bytes": 2048, "n": 1}));
}

#[test]
fn a_search_pipeline_is_named_inline_or_the_default() {
    let server = server_with_catches(2);
    let cod = json!({
        "request_processors": [{"filter_query": {"query": {"term": {"fish": "cod"}}}}],
        "response_processors": [{"rename_field": {"field": "boat", "target_field": "vessel"}}],
    });
    server.send("PUT /_search/pipeline/cod", &cod).has_status(200);
    let named = server.call("GET /catches/_search?search_pipeline=cod&sort=kilos");
    assert_eq!((named.ids(), &named.hits()[0]["_source"]["vessel"]), (vec!["0", "3", "1"], &json!("Petrel")));
    server.send("POST /catches/_search", json!({"search_pipeline": cod, "verbose_pipeline": true})).ok(json!({
        "hits": {"total": {"value": 3}},
        "processor_results": [{"processor_name": "filter_query", "status": "success"}, {"processor_name": "rename_field"}],
    }));

    server.send("PUT /catches/_settings", json!({"search.default_pipeline": "cod"})).has_status(200);
    server.call("GET /catches/_count").ok(json!({"count": 3}));
    let searches = [json!({}), json!({"search_pipeline": "_none"}), json!({"search_pipeline": "absent"})];
    server.send("POST /catches/_msearch", lines(searches.into_iter().flat_map(|body| [json!({}), body]))).ok(json!({
        "responses": [{"hits": {"total": {"value": 3}}}, {"hits": {"total": {"value": 5}}}, {"status": 400}],
    }));
    server.call("DELETE /_search/pipeline/cod").has_status(200);
    server.call("GET /catches/_search").has_status(400).mentions("Pipeline cod is not defined");
}

#[test]
fn a_routed_search_asks_one_shard_for_what_was_routed_there() {
    let server = Server::start();
    put(&server, "acl", json!([{"acl_routing": {"acl_field": "team"}}]));
    server.send("PUT /i", json!({"settings": {"number_of_shards": 4, "default_pipeline": "acl"}})).has_status(200);
    server.fill("i", (0..20).map(|n| json!({"team": format!("t{}", n % 2)})));
    let pipeline = json!({"request_processors": [{"acl_routing_search": {"acl_field": "team"}}]});
    server
        .send("POST /i/_search", json!({"query": {"term": {"team": "t1"}}, "search_pipeline": pipeline}))
        .ok(json!({"_shards": {"total": 1}, "hits": {"total": {"value": 10}}}));
}
