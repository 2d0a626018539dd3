use serde_json::json;

use super::server_with_catches;
use crate::harness::{Server, eventually};

#[test]
fn an_index_is_created_described_and_deleted() {
    let server = Server::start();
    let settings = json!({"settings": {"number_of_shards": 3, "number_of_replicas": 0}});
    server
        .send("PUT /books", &settings)
        .ok(json!({"acknowledged": true, "shards_acknowledged": true, "index": "books"}));
    server.send("PUT /books", &settings).fails(400, "resource_already_exists_exception");
    server.call("PUT /Books").fails(400, "invalid_index_name_exception");
    server.call("GET /books/_settings").ok(json!({"books": {"settings": {"index": {"number_of_shards": "3"}}}}));
    server.send("PUT /books/_settings", json!({"routing_partition_size": 2})).fails(400, "illegal_argument_exception");
    server.call("GET /_cluster/health").ok(json!({"status": "green", "active_primary_shards": 3}));

    server.fill("books", [json!({}), json!({})]);
    server
        .call("GET /_cat/indices?format=json")
        .ok(json!([{"index": "books", "health": "green", "pri": "3", "docs.count": "2"}]));
    server
        .call("GET /books/_stats")
        .ok(json!({"_all": {"primaries": {"docs": {"count": 2}, "indexing": {"index_total": 2}}}}));

    server.call("POST /books/_flush").has_status(200);
    assert!(!server.files("seg").is_empty());
    server.call("DELETE /books").ok(json!({"acknowledged": true}));
    server.call("HEAD /books").has_status(404);
    server.call("DELETE /_recycle_bin").ok(json!({"purged": 1}));
    eventually("its segments are deleted", || server.files("seg").is_empty().then_some(()));
}

#[test]
fn aliases_filter_reads_and_direct_writes() {
    let server = server_with_catches(1);
    server.call("PUT /recent").has_status(200);
    let actions = json!({"actions": [
        {"add": {"index": "catches", "alias": "cod", "filter": {"term": {"fish": "cod"}}}},
        {"add": {"index": "catches", "alias": "all"}},
        {"add": {"index": "recent", "alias": "all", "is_write_index": true}},
    ]});
    server.send("POST /_aliases", actions).ok(json!({"acknowledged": true}));
    server.send("PUT /all/_doc/new?require_alias=true&refresh=true", "{}").is(201, json!({"_index": "recent"}));
    server.send("PUT /recent/_doc/new?require_alias=true", "{}").fails(404, "index_not_found_exception");
    assert_eq!([server.count("cod"), server.count("all"), server.count("c*,recent")], [3, 6, 6]);
}

#[test]
fn a_write_becomes_searchable_by_itself_unless_refresh_is_off() {
    let server = Server::start();
    server.send("PUT /manual", json!({"settings": {"refresh_interval": -1}})).has_status(200);
    for index in ["manual", "timed"] {
        server.send(&format!("PUT /{index}/_doc/1"), "{}").has_status(201);
    }
    eventually("the write is searchable", || (server.count("timed") == 1).then_some(()));
    assert_eq!(server.count("manual"), 0);
    server.call("POST /manual/_refresh").ok(json!({"_shards": {"successful": 1, "failed": 0}}));
    assert_eq!(server.count("manual"), 1);
}

#[test]
fn segments_merge_in_the_background_and_on_request() {
    let server = Server::start();
    for id in 0..40 {
        server
            .send(&format!("PUT /books/_doc/{}?refresh=true", id % 30), json!({"number": id}))
            .is(if id < 30 { 201 } else { 200 }, json!({}));
    }
    let primaries = || server.call("GET /books/_stats")["_all"]["primaries"].clone();
    eventually("segments have merged", || (primaries()["segments"]["count"].as_u64().unwrap() < 20).then_some(()));

    server.call("POST /books/_forcemerge?max_num_segments=1").ok(json!({"_shards": {"failed": 0}}));
    server.call("POST /books/_flush").ok(json!({"_shards": {"failed": 0}}));
    server.call("GET /books/_stats").ok(json!({"_all": {"primaries": {
        "docs": {"count": 30, "deleted": 0}, "segments": {"count": 1}, "translog": {"uncommitted_operations": 0},
    }}}));
    server.send("PUT /books/_settings", json!({"changes.retention": "0s"})).has_status(200);
    eventually("the merged segments are deleted", || {
        server.call("POST /books/_flush").has_status(200);
        (server.files("seg").len() == 1).then_some(())
    });
}

#[test]
fn the_translog_is_flushed_by_size_and_by_age() {
    let server = Server::start();
    for (index, translog) in
        [("size", json!({"flush_threshold_size": "1kb"})), ("age", json!({"flush_threshold_age": "200ms"}))]
    {
        server.send(&format!("PUT /{index}"), json!({"settings": {"translog": translog}})).has_status(200);
        server.fill(index, [json!({"text": "brine ".repeat(1000)})]);
        eventually("the index is flushed", || {
            let stats = server.call(&format!("GET /{index}/_stats"));
            (stats["_all"]["primaries"]["translog"]["uncommitted_operations"] == 0).then_some(())
        });
    }
}

#[test]
fn analyzers_show_their_tokens() {
    let server = Server::start();
    let expected: [(_, &[_]); 4] = [
        ("standard", &["the", "2", "boats", "can't"]),
        ("simple", &["the", "boats", "can", "t"]),
        ("whitespace", &["The", "2", "boats,", "can't"]),
        ("keyword", &["The 2 boats, can't"]),
    ];
    for (analyzer, terms) in expected {
        let tokens: Vec<_> = terms.iter().zip(0..).map(|(term, at)| json!({"token": term, "position": at})).collect();
        server
            .send("GET /_analyze", json!({"analyzer": analyzer, "text": "The 2 boats, can't"}))
            .ok(json!({"tokens": tokens}));
    }
}
