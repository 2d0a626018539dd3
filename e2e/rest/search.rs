use serde_json::{Value, json};

use super::server_with_catches;
use super::text::rounded;
use crate::harness::Server;

/// An object is an index and its documents. Each list after it is a path, a body, and what `PARTS` leaves of OpenSearch
/// 3.5's answer.
const RECORDED: &str = include_str!("search.jsonl");
const PARTS: &str = "hits.hits._id,hits.hits._score,hits.hits.sort,hits.hits.fields,hits.hits.highlight,\
    hits.hits._explanation.value,aggregations.**._id,aggregations.**._score,aggregations.**.sort,aggregations.**.key,\
    aggregations.**.value,aggregations.**.doc_count";

#[test]
fn answers_are_the_recorded_ones() {
    let (server, mut index, mut faults) = (Server::start(), String::new(), Vec::new());
    for line in RECORDED.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        if let Some(name) = line["index"].as_str() {
            index = name.to_owned();
            server.send(&format!("PUT /{index}"), &line["body"]).has_status(200);
            server.fill(&index, line["documents"].as_array().unwrap().clone());
            continue;
        }
        let reply = server.send(&format!("POST /{index}/{}?filter_path={PARTS}", line[0].as_str().unwrap()), &line[1]);
        let found = if reply.status == 200 { rounded(&reply.json) } else { json!({"error": reply.status}) };
        faults.extend((found != rounded(&line[2])).then(|| format!("{}\n  {found}\n  for {}", line[1], line[2])));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_key_of_a_flat_object_sorts_by_its_own_values() {
    let server = Server::start();
    server.send("PUT /flat", json!({"mappings": {"properties": {"f": {"type": "flat_object"}}}})).has_status(200);
    server.fill("flat", [json!({"f": {"a": "z", "b": "m"}}), json!({"f": {"b": ["c", "y"], "c": "a"}})]);
    server.send("PUT /flat/_doc/2?refresh=true", json!({"f": {"a": "k"}})).has_status(201);
    let search = |body: Value| server.send("POST /flat/_search", body);
    search(json!({"sort": "f.b"})).ok(json!({"hits": {"hits": [{"sort": ["c"]}, {"sort": ["m"]}, {"sort": [null]}]}}));
    assert_eq!(search(json!({"sort": {"f.b": "desc"}, "search_after": ["x"]})).ids(), ["0", "2"]);
    assert_eq!(search(json!({"sort": {"f.b": {"missing": "d"}}})).ids(), ["1", "2", "0"]);
}

#[test]
fn a_sorted_index_is_paged_in_its_order_on_every_shard() {
    let server = Server::start();
    let settings = json!({"number_of_shards": 3, "sort.field": "n", "sort.order": "desc"});
    let index = json!({"settings": settings, "mappings": {"properties": {"n": {"type": "long"}}}});
    server.send("PUT /sorted", index).has_status(200);
    server.fill("sorted", (0..40).map(|n| json!({"n": n})));
    let mut page = server.send("POST /sorted/_search?scroll=1m", json!({"size": 3, "sort": "_doc", "explain": true}));
    let (mut last_of_shard, mut seen) = (std::collections::HashMap::new(), 0);
    while !page.hits().is_empty() {
        for hit in page.hits() {
            let n = hit["_source"]["n"].as_u64().unwrap();
            assert!(last_of_shard.insert(hit["_shard"].to_string(), n).is_none_or(|last| last > n), "{hit}");
            seen += 1;
        }
        page = server.send("POST /_search/scroll", json!({"scroll": "1m", "scroll_id": page["_scroll_id"]}));
    }
    assert_eq!((last_of_shard.len(), seen), (3, 40));
}

#[test]
fn each_query_finds_its_documents() {
    let server = server_with_catches(3);
    let cases: [(Value, &[&str]); 16] = [
        (json!({"match_all": {}}), &["0", "1", "2", "3", "4"]),
        (json!({"match": {"note": "GREY sea"}}), &["0", "1", "2"]),
        (json!({"match": {"note": {"query": "grey sea", "operator": "and"}}}), &["0"]),
        (json!({"multi_match": {"query": "sea", "fields": ["note", "boat^2"]}}), &["0", "1", "2"]),
        (json!({"match_phrase": {"note": "cold sea"}}), &["2"]),
        (json!({"match_phrase": {"note": {"query": "cold sea", "slop": 1}}}), &["0", "2"]),
        (json!({"term": {"from": "10.0.0.0/24"}}), &["0"]),
        (json!({"terms": {"fish": ["haddock", "herring"]}}), &["2", "3"]),
        (json!({"ids": {"values": ["4", "1", "9"]}}), &["1", "4"]),
        (json!({"range": {"kilos": {"gt": 10, "lte": 30}}}), &["1", "3"]),
        (json!({"range": {"at": {"gte": "2024-02-10||+1M/M", "lt": "now"}}}), &["2", "3", "4"]),
        (json!({"exists": {"field": "sold"}}), &["0", "2"]),
        (json!({"prefix": {"note": "sea"}}), &["0", "1", "2"]),
        (json!({"wildcard": {"fish": "h*r?ng"}}), &["2"]),
        (json!({"constant_score": {"filter": {"term": {"sold": false}}}}), &["2"]),
        (json!({"bool": {"filter": {"term": {"fish": "cod"}}, "must_not": {"match": {"boat": "tern"}}}}), &["0", "1"]),
    ];
    for (query, expected) in cases {
        let reply = server.send("GET /catches/_search", json!({"query": query}));
        let mut found = reply.ids();
        found.sort_unstable();
        assert_eq!(found, expected, "{query}");
        server.send("GET /catches/_count", json!({"query": query})).ok(json!({"count": expected.len()}));
    }
}

#[test]
fn scores_are_bm25() {
    let server = server_with_catches(1);
    // Two of the five notes hold the word, and the notes have 15 words in all.
    let idf = (1.0_f64 + (5.0 - 2.0 + 0.5) / (2.0 + 0.5)).ln();
    let bm25 = |times: f64, words: f64| idf * times / (times + 1.2 * (0.25 + 0.75 * words / 3.0));
    let reply = server.send("GET /catches/_search", json!({"query": {"match": {"note": "sea"}}}));
    assert_eq!(reply.ids(), ["2", "0"]);
    for (hit, expected) in reply.hits().iter().zip([bm25(2.0, 4.0), bm25(1.0, 3.0)]) {
        assert!((hit["_score"].as_f64().unwrap() - expected).abs() < 1e-5, "{hit} should score {expected}");
    }
}

#[test]
fn sorted_results_are_paged_across_shards() {
    let server = server_with_catches(3);
    let search = |body: Value| server.send("POST /catches/_search", body);
    let sort = json!([{"kilos": "desc"}]);
    assert_eq!(search(json!({"sort": sort})).ids(), ["2", "1", "3", "0", "4"]);
    assert_eq!(search(json!({"sort": sort, "from": 1, "size": 2})).ids(), ["1", "3"]);
    assert_eq!(search(json!({"sort": sort, "search_after": [20]})).ids(), ["0", "4"]);
    search(json!({"sort": "at", "size": 1, "_source": ["boat"], "track_total_hits": 2})).ok(json!({"hits": {
        "total": {"value": 2, "relation": "gte"},
        "hits": [{"sort": [1_704_412_800_000_u64], "_source": {"boat": "Petrel", "note": null}}],
    }}));
    search(json!({"from": 10_000})).has_status(400).mentions("Result window is too large");
}

#[test]
fn a_scroll_sees_the_index_as_it_was() {
    let server = server_with_catches(2);
    let body = json!({"size": 3, "sort": "at", "aggs": {"most": {"max": {"field": "kilos"}}}});
    let first = server.send("POST /catches/_search?scroll=1m", body);
    let first = first.ok(json!({"aggregations": {"most": {"value": 50.0}}}));
    assert_eq!(first.ids(), ["0", "1", "2"]);
    server.call("DELETE /catches/_doc/4?refresh=true").has_status(200);
    server.call("POST /catches/_forcemerge?max_num_segments=1").has_status(200);

    let next = json!({"scroll": "1m", "scroll_id": first["_scroll_id"]});
    assert_eq!(server.send("POST /_search/scroll", &next).ok(json!({"aggregations": null})).ids(), ["4", "3"]);
    assert!(server.send("POST /_search/scroll", &next).ids().is_empty());
    server.send("DELETE /_search/scroll", json!({"scroll_id": first["_scroll_id"]})).ok(json!({"succeeded": true}));
    server.send("POST /_search/scroll", &next).has_status(404).mentions("search_context_missing_exception");
}
