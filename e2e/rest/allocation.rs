//! The APIs that steer and explain allocation, as far as one node can show them.

use serde_json::json;

use super::server_with_catches;
use crate::harness::Server;

fn node_name(server: &Server) -> String {
    server.call("GET /_cat/nodes?h=name").text().trim().to_owned()
}

#[test]
fn persistent_settings_outlast_a_restart_and_transient_ones_do_not() {
    let server = Server::start();
    let persistent = json!({"action": {"auto_create_index": "-secret*,*", "destructive_requires_name": "true"}});
    let update = json!({"persistent": persistent, "transient": {"cluster.routing.allocation.enable": "none"}});
    server.send("PUT /_cluster/settings", update).ok(json!({"acknowledged": true, "persistent": persistent}));
    server.call("PUT /stuck").ok(json!({"shards_acknowledged": false}));
    let explained = server.call("GET /_cluster/allocation/explain").ok(json!({"index": "stuck", "can_allocate": "no"}));
    explained.mentions("[cluster.routing.allocation.enable=none]");

    let server = server.stop().start();
    assert_eq!(server.call("GET /_cluster/settings").json, json!({"persistent": persistent, "transient": {}}));
    server.call("GET /_cluster/health?wait_for_active_shards=1").ok(json!({"status": "yellow"}));
    server.send("PUT /secrets/_doc/1", "{}").fails(404, "index_not_found_exception").mentions("[-secret*]");
    server.call("DELETE /*").fails(400, "illegal_argument_exception");
    server.send("PUT /_cluster/settings", json!({"persistent": {"action.*": null}})).has_status(200);
    server.call("DELETE /*").has_status(200);
}

#[test]
fn a_cancelled_primary_opens_again_in_a_new_term_and_a_dry_run_changes_nothing() {
    let server = server_with_catches(1);
    let cancel = json!({"commands": [{"cancel": {"index": "catches", "shard": 0, "node": node_name(&server), "allow_primary": true}}]});
    let term = |term: u64| json!({"metadata": {"indices": {"catches": {"primary_terms": {"0": term}}}}});
    server.send("POST /_cluster/reroute?dry_run&metric=metadata", &cancel).ok(json!({"state": term(2)}));
    server.call("GET /_cluster/state/metadata/catches").ok(term(1));
    server.send("POST /_cluster/reroute?explain", &cancel).mentions(r#""decision":"YES""#);
    server.call("GET /_cluster/health?wait_for_status=yellow").has_status(200);
    server.call("GET /_cluster/state/metadata/catches").ok(term(2));
    server.call("POST /catches/_refresh").has_status(200);
    assert_eq!(server.count("catches"), 5);
}

#[test]
fn replicas_follow_the_nodes_and_the_last_node_cannot_be_drained() {
    let server = Server::start();
    let everywhere = json!({"settings": {"auto_expand_replicas": "0-all"}});
    server.send("PUT /small?wait_for_active_shards=all", everywhere).ok(json!({"shards_acknowledged": true}));
    assert_eq!(server.call("GET /_cat/indices?h=health,rep").text(), "green 0\n");

    let path = format!("/_nodes/{}/shutdown", node_name(&server));
    server.send(&format!("PUT {path}"), json!({"type": "drain"})).ok(json!({"acknowledged": true}));
    server.call("GET /_nodes/shutdown").mentions("STALLED").mentions("shard [small][0] is stuck");
    server.send(&format!("PUT {path}"), json!({"type": "restart", "allocation_delay": "10m"})).has_status(200);
    let server = server.stop().start();
    server.call(&format!("GET {path}")).mentions("COMPLETE").mentions(r#""restarted":true"#);
    server.call(&format!("DELETE {path}")).has_status(200);
    server.call(&format!("DELETE {path}")).fails(404, "resource_not_found_exception");
}

#[test]
fn nodes_are_selected_by_role_and_name() {
    let server = Server::start();
    let name = node_name(&server);
    for (selectors, count) in
        [("http", 1), ("_local", 1), ("_master/http", 1), (&name, 1), ("_all,data:false", 0), ("no", 0)]
    {
        server.call(&format!("GET /_nodes/{selectors}")).ok(json!({"_nodes": {"total": count}}));
    }
    assert_eq!(server.call("GET /_cat/nodes?h=ip,role,master").text(), "127.0.0.1 dm *\n");
}

#[test]
fn bad_requests_name_their_fault() {
    let server = server_with_catches(1);
    let node = node_name(&server);
    let command = |name: &str, more: serde_json::Value| {
        let mut fields = json!({"index": "catches", "shard": 0, "node": node});
        more.as_object().unwrap().iter().for_each(|(key, value)| fields[key] = value.clone());
        json!({"commands": [{name: fields}]})
    };
    let (reroute, explain) = ("POST /_cluster/reroute", "POST /_cluster/allocation/explain");
    for (line, body, status, words) in [
        (reroute, command("allocate_replica", json!({})), 400, "already allocated to this node"),
        (reroute, command("allocate_empty_primary", json!({"accept_data_loss": true})), 400, "already assigned"),
        (reroute, command("cancel", json!({})), 400, "[allow_primary]"),
        (reroute, command("cancel", json!({"node": "nobody"})), 400, "failed to resolve [nobody]"),
        (reroute, command("cancel", json!({"shard": -1})), 400, "[shard] must not be negative"),
        (reroute, command("cancel", json!({"force": true})), 400, "[force]"),
        (reroute, command("cancel", json!({"index": "absent"})), 404, "no such index [absent]"),
        (reroute, command("move", json!({})), 400, "[to_node]"),
        (reroute, command("shove", json!({})), 400, "[shove]"),
        (explain, json!({"index": "catches"}), 400, "[shard]"),
        (explain, json!({"index": "catches", "shard": 4, "primary": true}), 404, "no such shard"),
        ("PUT /_cluster/settings", json!({}), 400, "no settings to update"),
        ("PUT /_cluster/settings", json!({"search.max_buckets": 1}), 400, "[search.max_buckets]"),
        ("PUT /_cluster/settings", json!({"transient": {"a": 1}}), 400, "transient setting [a], not recognized"),
        ("PUT /_nodes/nobody/shutdown", json!({"type": "drain"}), 404, "[nobody]"),
        ("PUT /_nodes/nobody/shutdown", json!({"type": "nap"}), 400, "[nap]"),
        ("PUT /catches/_settings", json!({"auto_expand_replicas": "3-1"}), 400, "minReplicas"),
    ] {
        server.send(line, body).has_status(status).mentions(words);
    }
}
