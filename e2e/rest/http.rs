use std::io::read_to_string;

use flate2::read::GzDecoder;
use serde_json::json;

use super::server_with_catches;
use crate::harness::{Server, gzip};

#[test]
fn bodies_travel_gzipped_both_ways() {
    let server = Server::start();
    let source = json!({"text": "brine ".repeat(2000)}).to_string();
    let sending = [("content-type", "application/json"), ("content-encoding", "gzip")];
    server.exchange("PUT /books/_doc/1", &sending, &gzip(source.as_bytes())).unwrap().has_status(201);

    let reply = server.exchange("GET /books/_source/1", &[("accept-encoding", "gzip")], b"").unwrap();
    assert_eq!(reply.headers["content-encoding"], "gzip");
    assert_eq!(read_to_string(GzDecoder::new(&reply.bytes[..])).unwrap(), source);
}

#[test]
fn answers_can_be_filtered_pretty_or_yaml() {
    let server = server_with_catches(1);
    let total = |options: &str| server.call(&format!("GET /catches/_search?filter_path=hits.*.value{options}")).text();
    assert_eq!(total(""), r#"{"hits":{"total":{"value":5}}}"#);
    assert_eq!(total("&pretty"), "{\n  \"hits\" : {\n    \"total\" : {\n      \"value\" : 5\n    }\n  }\n}\n");
    assert_eq!(total("&format=yaml"), "---\nhits:\n  total:\n    value: 5\n");
}

#[test]
fn what_is_unknown_is_refused_by_name() {
    let server = server_with_catches(1);
    server.call("GET /catches/_search?sise=1").fails(400, "illegal_argument_exception").mentions("[sise]");
    server.send("GET /catches/_search", json!({"qeury": {}})).has_status(400).mentions("[qeury]");
    server.send("GET /catches/_search", json!({"query": {"mtach": {}}})).has_status(400).mentions("[mtach]");
    server.send("PUT /other", json!({"settings": {"shards": 1}})).has_status(400).mentions("[index.shards]");
    server.call("GET /other/_search").is(
        404,
        json!({"status": 404, "error": {
            "root_cause": [{"type": "index_not_found_exception", "reason": "no such index [other]"}],
            "index": "other",
        }}),
    );
}

#[test]
fn malformed_and_deeply_nested_bodies_are_refused() {
    let server = server_with_catches(1);
    let nested = |open: &str, close: &str| format!("{}{{}}{}", open.repeat(50_000), close.repeat(50_000));
    server.send("PUT /catches/_doc/9", r#"{"note": "#).has_status(400);
    server.send("PUT /catches/_doc/9", nested(r#"{"a":"#, "}")).has_status(400);
    server
        .send("GET /catches/_search", format!(r#"{{"query":{}}}"#, nested(r#"{"bool":{"must":"#, "}}")))
        .has_status(400);
    assert_eq!(server.count("catches"), 5);
}

#[test]
fn comments_in_a_body_are_passed_over_and_slashes_in_strings_are_kept() {
    let server = Server::start();
    let document = "{ // where it came from\n\"url\": \"http://a/*b*/\" /* as given */ }";
    server.send("PUT /links/_doc/1?refresh=true", document).has_status(201);
    let found = server.send("POST /links/_search", "/* all */ {\"size\": 1} // of them");
    found.ok(json!({"hits": {"hits": [{"_source": {"url": "http://a/*b*/"}}]}}));
}
