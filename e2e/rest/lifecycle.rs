//! Lifecycle policies. The expected answers follow the documentation of OpenSearch's Index State Management.

use serde_json::{Value, json};

use crate::harness::{Server, eventually};

fn server() -> Server {
    let server = Server::start();
    let often = json!({"persistent": {"plugins.index_state_management.job_interval": "100ms"}});
    server.send("PUT /_cluster/settings", often).has_status(200);
    server
}

fn put_policy(server: &Server, path: &str, pattern: &str, states: Value) -> Value {
    let template = json!({"index_patterns": [pattern]});
    let policy = json!({"policy": {"default_state": states[0]["name"], "states": states, "ism_template": template}});
    let reply = server.send(&format!("PUT /_plugins/_ism/policies/{path}"), policy);
    assert!(reply.json["_seq_no"].is_u64(), "{}", reply.json);
    reply.json
}

fn await_explained(server: &Server, index: &str, pointer: &str, expected: Value) -> Value {
    eventually(&format!("{index} has {pointer} = {expected}"), || {
        let shown = server.call(&format!("GET /_plugins/_ism/explain/{index}")).json[index].take();
        (shown.pointer(pointer) == Some(&expected)).then_some(shown)
    })
}

#[test]
fn the_indices_of_a_data_stream_roll_over_shrink_their_segments_and_go() {
    let server = server();
    let settle = json!([
        {"replica_count": {"number_of_replicas": 0}},
        {"allocation": {"exclude": {"tier": "hot"}, "wait_for": true}},
        {"force_merge": {"max_num_segments": 1}},
        {"alias": {"actions": [{"remove": {"alias": "none", "must_exist": false}}]}},
    ]);
    let states = |to: Value| {
        json!([
            {"name": "hot", "actions": [{"rollover": {"min_doc_count": 3}}], "transitions": [{"state_name": "warm"}]},
            {"name": "warm", "actions": settle, "transitions": [{"state_name": "gone", "conditions": to}]},
            {"name": "gone", "actions": [{"delete": {}}]},
        ])
    };
    let first = put_policy(&server, "logs", "logs", states(json!({"min_rollover_age": "1d"})));
    server.send("PUT /_index_template/logs", json!({"index_patterns": "logs", "data_stream": {}})).has_status(200);
    for at in 0..3 {
        server.send("POST /logs/_doc?refresh", json!({"@timestamp": at})).is(201, json!({"_index": ".ds-logs-000001"}));
    }

    let (server, old) = (server.kill().start(), ".ds-logs-000001");
    let shown = await_explained(&server, old, "/info/message", json!("Evaluating transition conditions"));
    assert_eq!((&shown["state"]["name"], &shown["rolled_over"]), (&json!("warm"), &json!(true)));
    let settings = json!({"number_of_replicas": "0", "blocks": {"write": "true"}});
    server.call(&format!("GET /{old}/_settings")).ok(json!({old: {"settings": {"index": settings}}}));
    server.call(&format!("GET /{old}/_stats")).ok(json!({"_all": {"primaries": {"segments": {"count": 1}}}}));
    await_explained(&server, ".ds-logs-000002", "/action/name", json!("rollover"));

    // An index keeps the version that it began with, until it is told to change.
    let path = format!("logs?if_seq_no={}&if_primary_term=1", first["_seq_no"]);
    assert_eq!(put_policy(&server, &path, "logs", states(json!({"min_rollover_age": "0s"})))["_version"], 2);
    let shown = server.call(&format!("GET /_plugins/_ism/explain/{old}?show_policy=true")).json[old].take();
    assert_eq!(shown["policy"]["states"][1]["transitions"][0]["conditions"], json!({"min_rollover_age": "1d"}));
    server
        .send("POST /_plugins/_ism/change_policy/*", json!({"policy_id": "logs", "include": [{"policy_id": "logs"}]}))
        .ok(json!({"updated_indices": 2}));
    eventually("the old index is deleted", || (server.call(&format!("GET /{old}")).status == 404).then_some(()));
    server.call("GET /_plugins/_ism/explain").ok(json!({"total_managed_indices": 1}));
    server.call("GET /_recycle_bin").ok(json!({"indices": []}));
}

#[test]
fn a_failed_action_says_why_and_can_be_retried() {
    let server = server();
    let rollover = json!({"retry": {"count": 1, "delay": "1ms"}, "rollover": {"copy_alias": true}});
    server.send("PUT /app-1", json!({"aliases": {"app": {"is_write_index": true}, "all": {}}})).has_status(200);
    put_policy(&server, "once", "other-*", json!([{"name": "a", "actions": [rollover, {"close": {}}]}]));
    server.call("GET /_plugins/_ism/explain/app-1").ok(json!({"app-1": {"enabled": null}, "total_managed_indices": 0}));

    let add = || server.send("POST /_plugins/_ism/add/app-1", json!({"policy_id": "once"}));
    add().ok(json!({"updated_indices": 1, "failures": false}));
    add().ok(json!({"updated_indices": 0, "failed_indices": [{"index_name": "app-1"}]}));
    let shown = await_explained(&server, "app-1", "/retry_info", json!({"failed": true, "consumed_retries": 1}));
    assert!(shown["info"]["message"].as_str().unwrap().contains("Missing rollover_alias"), "{shown}");

    server.call("DELETE /_plugins/_ism/policies/once").ok(json!({"result": "deleted"}));
    server
        .send("PUT /app-1/_settings", json!({"plugins.index_state_management.rollover_alias": "app"}))
        .has_status(200);
    server.call("POST /_plugins/_ism/retry/app-1").ok(json!({"updated_indices": 1}));
    await_explained(&server, "app-1", "/policy_completed", json!(true));
    server.call("GET /app-1/_search").fails(400, "index_closed_exception");
    server.call("GET /app-000002").ok(json!({"app-000002": {"aliases": {"all": {}, "app": {"is_write_index": true}}}}));
    server.call("POST /_plugins/_ism/remove/app-*").ok(json!({"updated_indices": 1, "failures": true}));
}

#[test]
fn a_policy_is_not_replaced_or_rivalled_unawares() {
    let server = Server::start();
    let stored = put_policy(&server, "a", "logs-*", json!([{"name": "a"}]));
    let exported = json!({"policy": server.call("GET /_plugins/_ism/policies/a").json["policy"]});
    server.send("PUT /_plugins/_ism/policies/a", &exported).fails(409, "version_conflict_engine_exception");
    server.send("PUT /_plugins/_ism/policies/a?if_seq_no=0&if_primary_term=1", &exported).has_status(409);
    server.send("PUT /_plugins/_ism/policies/b", &exported).has_status(400).mentions("different priority");
    let again = format!("PUT /_opendistro/_ism/policies/a?if_seq_no={}&if_primary_term=1", stored["_seq_no"]);
    server.send(&again, &exported).ok(json!({"_version": 2}));
    server.call("GET /_plugins/_ism/policies").ok(json!({"total_policies": 1, "policies": [{"_id": "a"}]}));
    server.send("POST /_plugins/_ism/add/x", json!({"policy_id": "b"})).has_status(404).mentions("[b]");
}
