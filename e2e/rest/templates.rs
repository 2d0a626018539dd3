//! Index templates.

use serde_json::json;

use crate::harness::Server;

#[test]
fn layers_merge_into_a_new_index_and_outlast_a_restart() {
    let server = Server::start();
    let component = json!({"template": {
        "settings": {"number_of_shards": 2, "refresh_interval": "9s"},
        "mappings": {"properties": {"host.name": {"type": "keyword"}}},
    }});
    server.send("PUT /_component_template/base", component).has_status(200);
    let own = json!({"mappings": {"properties": {"host.ip": {"type": "ip"}}}, "aliases": {"{index}-read": {}}});
    let template = json!({"index_patterns": "logs-*", "composed_of": ["base"], "template": own});
    server.send("PUT /_index_template/logs", template).has_status(200);
    server
        .send("PUT /_template/old", json!({"index_patterns": "*", "settings": {"number_of_shards": 3}}))
        .has_status(200);

    let server = server.kill().start();
    server.send("POST /logs-1/_doc", json!({"host": {"ip": "::1"}})).has_status(201);
    server.call("GET /logs-1-read").ok(json!({"logs-1": {
        "settings": {"index": {"number_of_shards": "2", "refresh_interval": "9s"}},
        "mappings": {"properties": {"host": {"properties": {"ip": {"type": "ip"}, "name": {"type": "keyword"}}}}},
    }}));
    for (index, asked, expected) in [
        ("logs-2", json!({"refresh_interval": null}), json!({"number_of_shards": "2", "refresh_interval": null})),
        ("other", json!({}), json!({"number_of_shards": "3"})),
        ("unseen", json!({"hidden": true}), json!({"number_of_shards": "1"})),
    ] {
        server.send(&format!("PUT /{index}"), json!({"settings": asked})).has_status(200);
        server.call(&format!("GET /{index}")).ok(json!({index: {"settings": {"index": expected}}}));
    }
}

#[test]
fn no_change_leaves_a_template_that_cannot_make_an_index() {
    let server = Server::start();
    let field = |name: &str| json!({"mappings": {"properties": {name: {"type": "long"}}}});
    server.send("PUT /_component_template/base", json!({"template": field("a.b")})).has_status(200);
    let template = json!({"index_patterns": "x*", "composed_of": "base", "template": field("a.c")});
    server.send("PUT /_index_template/x", template).has_status(200);

    server.send("PUT /_component_template/base", json!({"template": field("a")})).has_status(400).mentions("[x]");
    server.call("DELETE /_component_template/b*").has_status(400).mentions("still in use");
    server.send("PUT /_index_template/y", json!({"index_patterns": "*y"})).has_status(400).mentions("same priority");
    let unknown = json!({"index_patterns": "y*", "composed_of": ["none"]});
    server.send("PUT /_index_template/y", unknown).fails(400, "invalid_index_template_exception");
    server.call("GET /_index_template").ok(json!({"index_templates": [{"name": "x"}]}));
}
