//! The options of a search request, and the APIs around it.

use serde_json::{Value, json};

use super::server_with_catches;
use crate::harness::{Server, lines};

fn sorted_ids(server: &Server, line: &str, body: Value) -> Vec<String> {
    let mut ids: Vec<String> = server.send(line, body).has_status(200).ids().into_iter().map(Into::into).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn global_statistics_give_the_scores_of_one_shard() {
    let query = json!({"match": {"note": "cold grey sea"}});
    let rescore = json!({"query": {"rescore_query": {"match": {"note": "net sea"}}}});
    let (one, many) = (server_with_catches(1), server_with_catches(4));
    for body in [json!({"query": query}), json!({"query": query, "rescore": rescore})] {
        let expected = one.send("POST /catches/_search", &body);
        assert_ne!(many.send("POST /catches/_search", &body).hits(), expected.hits());
        for kind in ["dfs_query_then_fetch", "dfs_query_and_fetch"] {
            assert_eq!(many.send(&format!("POST /catches/_search?search_type={kind}"), &body).hits(), expected.hits());
        }
    }
}

#[test]
fn url_parameters_make_a_search() {
    let server = server_with_catches(2);
    assert_eq!(server.call("GET /catches/_search?q=grey+sea&df=note&default_operator=AND").ids(), ["0"]);
    server.call("GET /catches/_count?q=fish:cod").ok(json!({"count": 3}));
    server.call("GET /catches/_search?search_type=count").ok(json!({"hits": {"total": {"value": 5}, "hits": []}}));
    let scan = server.call("GET /catches/_search?search_type=scan&scroll=1m&size=3");
    let rest = server.send("POST /_search/scroll", json!({"scroll_id": scan["_scroll_id"]}));
    assert_eq!((scan.hits().len(), rest.hits().len()), (3, 2));
    server.call("GET /catches/_search?preference=_replica").fails(503, "search_phase_execution_exception");
    server.call("GET /catches/_search?preference=_only_nodes:nobody").fails(400, "illegal_argument_exception");
    server.call("GET /catches/_search?preference=_shards:1%7C_only_node:*").ok(json!({"_shards": {"total": 1}}));
}

#[test]
fn a_collapse_spans_shards_and_expands_its_groups() {
    let server = server_with_catches(3);
    let inner_hits = json!({"name": "light", "size": 1, "sort": "kilos", "_source": false});
    let collapse = json!({"field": "fish", "inner_hits": inner_hits});
    let query = json!({"bool": {"must_not": {"term": {"fish": "haddock"}}}});
    let group = |id: &str, key: Value, total: u64, lightest: &str| {
        let light = json!({"hits": {"total": {"value": total}, "hits": [{"_id": lightest}]}});
        json!({"_id": id, "fields": {"fish": key}, "inner_hits": {"light": light}})
    };
    let groups =
        [group("2", json!(["herring"]), 1, "2"), group("1", json!(["cod"]), 2, "0"), group("4", Value::Null, 1, "4")];
    let body = json!({"query": query, "collapse": collapse, "sort": {"kilos": "desc"}});
    let reply =
        server.send("POST /catches/_search", &body).ok(json!({"hits": {"total": {"value": 4}, "hits": groups}}));
    assert_eq!(reply.hits()[0]["sort"], json!([50]));
    assert_eq!(server.send("POST /catches/_search?from=1&size=1", &body).ids(), ["1"]);
}

#[test]
fn hits_say_why_they_matched() {
    let server = server_with_catches(1);
    let named = |name: &str, fish: &str| json!({"constant_score": {"filter": {"term": {"fish": fish}}, "_name": name}});
    let body = json!({
        "query": named("main", "cod"),
        "rescore": {"query": {"rescore_query": named("second", "haddock"), "rescore_query_weight": 2}},
        "indices_boost": [{"cat*": 4}],
        "explain": true,
        "size": 2,
    });
    server.send("POST /catches/_search", &body).ok(json!({"hits": {"max_score": 6.0, "hits": [
        {"_id": "3", "_shard": "[catches][0]", "matched_queries": ["main", "second"], "_explanation": {"value": 6.0}},
        {"_id": "0", "_score": 4.0, "matched_queries": ["main"], "_explanation": {"value": 4.0}},
    ]}}));
    server.call("GET /catches/_explain/2?q=fish:cod&_source=kilos").ok(json!({
        "_id": "2", "matched": false, "get": {"found": true, "_source": {"kilos": 50, "fish": null}},
    }));
    server.call("GET /catches/_explain/0?q=note:sea").ok(json!({"matched": true, "get": null}));
    server.call("GET /catches/_explain/9?q=note:sea").is(404, json!({"matched": false}));
}

#[test]
fn fields_come_from_the_source_from_columns_and_from_scripts() {
    let server = server_with_catches(2);
    let twice = json!({"source": "doc['kilos'].value * params.by", "params": {"by": 2}});
    let body = json!({
        "query": {"ids": {"values": ["3", "4"]}},
        "sort": "kilos",
        "fields": [{"field": "at", "format": "yyyy/MM"}, "b*"],
        "docvalue_fields": ["fish"],
        "script_fields": {"twice": {"script": twice, "ignore_failure": true}},
    });
    server.send("POST /catches/_search", body).ok(json!({"hits": {"hits": [
        {"_source": null, "fields": {"at": ["2024/03"], "boat": ["Tern"], "fish": ["cod", "haddock"], "twice": [40]}},
        {"fields": {"boat": ["Petrel"], "fish": null, "twice": null}},
    ]}}));
}

#[test]
fn a_query_is_validated_by_each_index() {
    let server = server_with_catches(2);
    let validate = |query: Value| server.send("GET /catches/_validate/query?explain", json!({"query": query}));
    let explanations = json!([{"index": "catches", "valid": true, "explanation": "note:sea"}]);
    validate(json!({"match": {"note": "Sea"}})).ok(json!({"valid": true, "explanations": explanations}));
    validate(json!({"term": {"kilos": "x"}})).ok(json!({"valid": false, "_shards": {"total": 1, "failed": 0}}));
    validate(json!({"nonsense": {}})).ok(json!({"valid": false})).mentions("ParsingException[unknown query");
}

#[test]
fn inner_hits_show_their_part_of_the_document() {
    let server = Server::start();
    let nets = json!({"type": "nested", "properties": {"mesh": {"type": "integer"}, "fish": {"type": "nested"}}});
    server.send("PUT /trips", json!({"mappings": {"properties": {"nets": nets}}})).has_status(200);
    let second = json!({"mesh": 9, "fish": [{"kilos": 1}, {"kilos": 7, "kind": "cod"}]});
    server.fill("trips", [json!({"nets": [{"mesh": 4, "fish": {"kilos": 2}}, second]})]);
    let heavy = json!({"range": {"nets.fish.kilos": {"gt": 5, "_name": "heavy"}}});
    let fish = json!({"nested": {"path": "nets.fish", "query": heavy, "inner_hits": {"fields": ["nets.fish.kind"]}}});
    let nets = json!({"nested": {"path": "nets", "query": fish, "inner_hits": {"name": "n", "_source": "nets.mesh"}}});
    let reply = server.send("POST /trips/_search?rest_total_hits_as_int", json!({"query": nets}));
    let net = &reply.hits()[0]["inner_hits"]["n"]["hits"];
    assert_eq!((&net["total"], &net["hits"][0]["_source"]), (&json!(1), &json!({"mesh": 9})));
    assert_eq!(
        net["hits"][0]["inner_hits"]["nets.fish"]["hits"]["hits"],
        json!([{
            "_index": "trips", "_id": "0", "_score": 1.0,
            "_nested": {"field": "nets", "offset": 1, "_nested": {"field": "fish", "offset": 1}},
            "_source": {"kilos": 7, "kind": "cod"}, "fields": {"nets.fish.kind": ["cod"]}, "matched_queries": ["heavy"],
        }])
    );
}

#[test]
fn a_point_in_time_outlasts_writes_and_can_be_sliced() {
    let server = server_with_catches(2);
    server.send("PUT /catches/_alias/cod", json!({"filter": {"term": {"fish": "cod"}}})).has_status(200);
    let id = server.call("POST /cod/_search/point_in_time?keep_alive=1m").has_status(200)["pit_id"].clone();
    server.call("DELETE /catches/_doc/0?refresh=true").has_status(200);
    assert_eq!(sorted_ids(&server, "POST /_search", json!({"pit": {"id": id}})), ["0", "1", "3"]);
    let slice = |n| sorted_ids(&server, "POST /_search", json!({"pit": {"id": id}, "slice": {"id": n, "max": 5}}));
    let mut sliced: Vec<String> = (0..5).flat_map(slice).collect();
    sliced.sort_unstable();
    assert_eq!(sliced, ["0", "1", "3"]);

    server.send("POST /cod/_search", json!({"pit": {"id": id}})).fails(400, "action_request_validation_exception");
    server.call("GET /_search/point_in_time/_all").ok(json!({"pits": [{"pit_id": id, "keep_alive": 60_000}]}));
    server.send("DELETE /_search/point_in_time", json!({"pit_id": [id]})).ok(json!({"pits": [{"successful": true}]}));
    server.send("POST /_search", json!({"pit": {"id": id}})).has_status(404).mentions("search_context_missing");
    server.send("POST /_search", json!({"pit": {"id": "x"}})).fails(400, "illegal_argument_exception");
}

#[test]
fn documents_that_a_query_names_are_read_first() {
    let server = server_with_catches(2);
    server.send("PUT /wanted", json!({"settings": {"max_result_window": 2}})).has_status(200);
    server.fill("wanted", ["haddock", "pike", "perch", "eel", "herring"].map(|fish| json!({"fish": [fish]})));
    let by_id = json!({"terms": {"fish": {"index": "wanted", "id": "0", "path": "fish"}}});
    assert_eq!(sorted_ids(&server, "POST /catches/_search", json!({"query": by_id})), ["3"]);
    let by_query = json!({"terms": {"fish": {"index": "wanted", "query": {"match_all": {}}, "path": "fish"}}});
    assert_eq!(sorted_ids(&server, "POST /catches/_search", json!({"query": by_query})), ["2", "3"]);

    server.send("PUT /catches/_alias/sought", json!({"filter": by_id})).has_status(200);
    let lost = json!({"query": {"terms": {"fish": {"index": "lost", "id": "0", "path": "fish"}}}});
    let searches = lines([json!({"index": "sought"}), json!({}), json!({}), lost]);
    let responses = json!([{"hits": {"hits": [{"_id": "3"}]}}, {"status": 404}]);
    server.send("POST /catches/_msearch", searches).ok(json!({"responses": responses}));
}

#[test]
fn the_request_cache_answers_until_the_shard_changes() {
    let server = server_with_catches(1);
    let sum = |query: Value, expected: f64, hits: u64, misses: u64| {
        let body = json!({"size": 0, "query": query, "aggs": {"a": {"sum": {"field": "kilos"}}}, "stats": ["sums"]});
        server.send("POST /catches/_search", body).ok(json!({"aggregations": {"a": {"value": expected}}}));
        let cache = json!({"request_cache": {"hit_count": hits, "miss_count": misses}});
        server.call("GET /catches/_stats/request_cache").ok(json!({"_all": {"total": cache}}));
    };
    let all = || json!({"match_all": {}});
    sum(all(), 110.0, 0, 1);
    sum(all(), 110.0, 1, 1);
    sum(json!({"range": {"at": {"lt": "now-1d"}}}), 110.0, 1, 1);
    server.call("DELETE /catches/_doc/0?refresh=true").has_status(200);
    sum(all(), 100.0, 1, 2);
    server.call("POST /catches/_cache/clear").ok(json!({"_shards": {"successful": 1}}));
    server.call("GET /catches/_stats/search,request_cache?groups=s*").ok(json!({"_all": {"total": {
        "request_cache": {"memory_size_in_bytes": 0}, "search": {"groups": {"sums": {"query_total": 4}}},
    }}}));
    sum(all(), 100.0, 1, 3);
}

#[test]
fn shards_outside_a_range_are_skipped() {
    let server = Server::start();
    for year in 2020..2024 {
        server.fill(&format!("log-{year}"), [json!({"at": format!("{year}-06-01")})]);
    }
    let since = |year: u32, skipped: u32, total: u32| {
        let body = json!({"query": {"range": {"at": {"gte": format!("{year}-01-01")}}}, "profile": true});
        let expected = json!({"_shards": {"successful": 4, "skipped": skipped}, "hits": {"total": {"value": total}}});
        server.send("POST /log-*/_search?pre_filter_shard_size=1", body).ok(expected)
    };
    since(2020, 0, 4);
    since(2030, 3, 0);
    let profiled = since(2023, 3, 1);
    let last = profiled["profile"]["shards"].as_array().unwrap().last().unwrap();
    assert!(last["id"].as_str().unwrap().ends_with("[log-2023][0]"), "{last}");
    assert!(last["searches"][0]["query"][0]["time_in_nanos"].is_u64() && last["fetch"][0].is_object(), "{last}");
}
