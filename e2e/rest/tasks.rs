use std::thread;

use serde_json::{Value, json};

use super::server_with_catches;
use crate::harness::{Server, eventually};

/// Waits until a task with such an action is running.
fn running(server: &Server, action: &str) -> (String, Value) {
    eventually("the task is listed", || {
        let listing = server.call(&format!("GET /_tasks?actions={action}&detailed&group_by=parents"));
        listing["tasks"].as_object().unwrap().iter().next().map(|(id, task)| (id.clone(), task.clone()))
    })
}

#[test]
fn a_search_is_listed_and_can_be_cancelled() {
    let server = Server::start();
    server.fill("a", (0..3000).map(|n| json!({"n": n})));
    // It would take minutes.
    let script = "long sum = 0; for (int i = 0; i < 900000; i++) { sum += i } return sum < doc['n'].value";
    let search = json!({"query": {"script": {"script": script}}}).to_string();
    thread::scope(|scope| {
        let headers = [("content-type", "application/json"), ("x-opaque-id", "mine")];
        let (client, search) = (&*server, &search);
        let answer = scope.spawn(move || client.exchange("POST /a/_search", &headers, search.as_bytes()).unwrap());
        let (id, task) = running(&server, "*read/search");
        assert_eq!(task["headers"]["X-Opaque-Id"], "mine");
        assert_eq!(task["description"], format!("indices[a], source[{search}]"));
        server.call(&format!("GET /_tasks/{id}")).ok(json!({"completed": false, "task": {"cancellable": true}}));
        server.call(&format!("GET /_tasks/{id}?wait_for_completion&timeout=1ms")).fails(500, "timeout_exception");
        server.call(&format!("POST /_tasks/{id}/_cancel")).mentions("\"cancelled\":true");
        answer.join().unwrap().fails(400, "task_cancelled_exception");
        server.call(&format!("GET /_tasks/{id}")).fails(404, "resource_not_found_exception");
    });
    eventually("the search has let go of its thread", || {
        (server.call("GET /_cat/thread_pool/search?h=active").text() == "0\n").then_some(())
    });
}

#[test]
fn a_bulk_is_listed_and_cannot_be_cancelled() {
    let server = Server::start();
    server.send("PUT /a", json!({"settings": {"refresh_interval": -1}})).has_status(200);
    thread::scope(|scope| {
        let client = &*server;
        let answer = scope.spawn(|| client.send("POST /a/_bulk?refresh=wait_for", "{\"index\":{}}\n{}\n"));
        let (id, _) = running(&server, "*write/bulk");
        server.call(&format!("POST /_tasks/{id}/_cancel")).mentions("doesn't support cancellation");
        server.call("POST /_tasks/_cancel?actions=*bulk").ok(json!({"node_failures": null}));
        eventually("the bulk ends", || {
            server.call("POST /a/_refresh").status.eq(&200).then_some(()).filter(|()| answer.is_finished())
        });
        answer.join().unwrap().ok(json!({"errors": false}));
    });
}

#[test]
fn a_stored_result_outlives_a_restart_and_its_id_is_not_used_again() {
    let server = server_with_catches(1);
    let merge = |server: &Server| {
        let id = server.call("POST /catches/_optimize?wait_for_completion=false")["task"].as_str().unwrap().to_owned();
        let done = json!({"completed": true, "response": {"_shards": {"successful": 1}}});
        server.call(&format!("GET /_tasks/{id}?wait_for_completion")).ok(done);
        id
    };
    let first = merge(&server);
    let server = server.stop().start();
    server.call(&format!("GET /_tasks/{first}")).ok(json!({"task": {"action": "indices:admin/forcemerge"}}));
    let number = |id: &str| id.rsplit(':').next().unwrap().parse::<u64>().unwrap();
    assert!(number(&merge(&server)) > number(&first));
    server.call("GET /_tasks/nonsense").fails(400, "illegal_argument_exception");
    server.call("GET /_tasks/gone:1").fails(404, "resource_not_found_exception");
}
