//! Starting and stopping.

use serde_json::json;

use crate::harness::Server;

#[test]
fn a_second_process_on_the_same_directory_is_refused() {
    let server = Server::start();
    server.fill("books", [json!({"title": "Kept"})]);
    let refusal = server.refusal_of_a_second();
    assert!(refusal.contains("in use by another Shoal process"), "{refusal}");
    server.fill("books", [json!({"title": "Kept"}), json!({"title": "Added"})]);
    assert_eq!(server.kill().start().count("books"), 2);
}

#[test]
fn sigterm_exits_with_zero_and_a_restart_finds_everything() {
    let server = Server::start();
    let settings = json!({"number_of_shards": 2, "refresh_interval": -1, "translog": {"durability": "async"}});
    server.send("PUT /books", json!({"settings": settings, "aliases": {"shelf": {}}})).has_status(200);
    server.send("PUT /books/_doc/1", json!({"title": "Never refreshed"})).has_status(201);
    server.fill("gone", [json!({"title": "Deleted with its index"})]);
    server.call("DELETE /gone").has_status(200);
    let (identity, index) = (server.call("GET /").json, server.call("GET /books").json);

    let server = server.stop().start();
    server
        .call("GET /")
        .ok(json!({"cluster_uuid": identity["cluster_uuid"], "version": {"distribution": "opensearch"}}));
    assert_eq!(server.call("GET /books").json, index);
    server.call("GET /shelf/_doc/1").ok(json!({"_version": 1, "_seq_no": 0, "_source": {"title": "Never refreshed"}}));
    server.call("GET /gone").fails(404, "index_not_found_exception");
    server.send("PUT /books/_doc/1", json!({})).ok(json!({"_version": 2, "_seq_no": 1}));
}

#[test]
fn the_probes_answer() {
    let server = Server::start();
    for probe in ["GET /healthz", "GET /readyz", "GET /metrics"] {
        server.call(probe).has_status(200);
    }
}
