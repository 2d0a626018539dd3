use serde_json::{Value, json};

use super::server_with_catches;
use crate::harness::{Client, NO_WATERMARKS, Process, Server, eventually, shoal};

fn task_of(server: &Client, line: &str, body: Value) -> String {
    server.send(line, body)["task"].as_str().unwrap().to_owned()
}

#[test]
fn documents_keep_their_text_routing_and_versions() {
    let server = server_with_catches(3);
    let source = "{\n  \"kilos\": 7,\r\n  \"exact\": 0.10000000000000000001, \"text\": \"a\\nb\"\n}";
    server.send("PUT /catches/_doc/a%22%2Fb?routing=r&version=9&version_type=external&refresh", source).has_status(201);
    let body =
        json!({"source": {"index": "catches", "size": 2}, "dest": {"index": "copy", "version_type": "external"}});
    server
        .send("POST /_reindex?slices=auto&refresh", &body)
        .ok(json!({"total": 6, "created": 6, "slices": [{}, {}, {}]}));
    let copy = server.call("GET /copy/_doc/a%22%2Fb?routing=r").ok(json!({"_version": 9, "_routing": "r"}));
    copy.mentions(&source.replace('\n', " "));
    server
        .send("POST /_reindex", &body)
        .is(409, json!({"created": 0, "batches": 1, "failures": [{"status": 409}, {}]}));
    server.call("GET /catches/_stats/search").ok(json!({"_all": {"total": {"search": {"open_contexts": 0}}}}));
}

#[test]
fn max_docs_counts_what_is_written_and_a_changed_document_is_a_conflict() {
    let server = Server::start();
    server.send("PUT /a", json!({"settings": {"refresh_interval": -1}})).has_status(200);
    server.fill("a", (0..10).map(|n| json!({"n": n})));
    for id in [0, 1] {
        server.send(&format!("PUT /a/_doc/{id}"), json!({"n": 100})).has_status(200);
    }
    let counts = json!({"deleted": 3, "version_conflicts": 2, "failures": []});
    server.call("POST /a/_delete_by_query?q=n:*&conflicts=proceed&max_docs=3&refresh").ok(counts);
    assert_eq!(server.call("GET /a/_search?sort=n").ids(), ["5", "6", "7", "8", "9", "0", "1"]);

    let script = "if (ctx._source.n == 100) { ctx.op = 'delete' } else if (ctx._id == '5') { ctx.op = 'noop' } \
                  else { ctx._source.n *= params.by }";
    let body = json!({"script": {"source": script, "params": {"by": -1}}});
    server.send("POST /a/_update_by_query?slices=3&refresh", body).ok(json!({"updated": 4, "deleted": 2, "noops": 1}));
    assert_eq!(server.call("GET /a/_search?sort=n").ids(), ["9", "8", "7", "6", "5"]);
}

#[test]
fn a_cancelled_job_says_how_far_it_came_and_a_failed_one_why() {
    let server = server_with_catches(1);
    let slowly = "POST /catches/_delete_by_query?wait_for_completion=false&scroll_size=2&requests_per_second=0.0001";
    let task = task_of(&server, slowly, json!({"query": {"match_all": {}}}));
    eventually("the job waits for its throttle", || {
        let status = &server.call(&format!("GET /_tasks/{task}"))["task"]["status"];
        (status["throttled_until_millis"].as_u64() > Some(0)).then_some(())
    });
    server.call(&format!("POST /_tasks/{task}/_cancel?wait_for_completion")).ok(json!({"node_failures": null}));
    let response = json!({"total": 5, "deleted": 2, "canceled": "by user request"});
    server.call(&format!("GET /_tasks/{task}")).ok(json!({"completed": true, "response": response}));
    server.call("POST /catches/_refresh").has_status(200);
    assert_eq!(server.count("catches"), 3);
    server.call("GET /catches/_stats/search").ok(json!({"_all": {"total": {"search": {"open_contexts": 0}}}}));

    let line = "POST /catches/_update_by_query?wait_for_completion=false";
    let task = task_of(&server, line, json!({"script": "ctx._routing = 'elsewhere'"}));
    let error = json!({"reason": "Modifying [_routing] not allowed"});
    server.call(&format!("GET /_tasks/{task}?wait_for_completion")).ok(json!({"error": error}));
}

#[test]
fn a_remote_is_read_only_if_it_is_allowed() {
    let (remote, other, dir) = (server_with_catches(2), Server::start(), tempfile::tempdir().unwrap());
    let allowed = format!("reindex.remote.allowlist={}", remote.url.trim_start_matches("http://"));
    let arguments = ["-E", NO_WATERMARKS, "-E", &allowed, "--http", "127.0.0.1:0", "--data"];
    let process = Process::spawn("shoal", shoal().args(arguments).arg(dir.path()));
    let server = Client::new(process.url());
    let reindex = |host: &str, index: &str| {
        let source = json!({"remote": {"host": host}, "index": index, "size": 2, "query": {"term": {"fish": "cod"}}});
        server.send("POST /_reindex?refresh", json!({"source": source, "dest": {"index": "catches"}}))
    };
    reindex(&remote.url, "catches").ok(json!({"total": 3, "created": 3, "batches": 2}));
    assert_eq!(server.count("catches"), 3);
    remote.call("GET /catches/_stats/search").ok(json!({"_all": {"total": {"search": {"open_contexts": 0}}}}));
    reindex(&remote.url, "absent").has_status(404).mentions("no such index [absent]");
    reindex(&other.url, "catches").has_status(400).mentions("not allowlisted");
    let url = remote.url.clone();
    remote.kill();
    reindex(&url, "catches").has_status(502).mentions("cannot be reached");
}

#[test]
fn writes_go_through_pipelines() {
    let server = server_with_catches(2);
    let processors = json!([{"drop": {"if": "ctx.kilos == null"}}, {"set": {"field": "checked", "value": true}}]);
    server.send("PUT /_ingest/pipeline/check", json!({"processors": processors})).has_status(200);
    let body = json!({"source": {"index": "catches"}, "dest": {"index": "copy", "pipeline": "check"}});
    server.send("POST /_reindex?refresh", body).ok(json!({"created": 4, "noops": 1}));
    server.call("POST /catches/_update_by_query?pipeline=check&refresh").ok(json!({"updated": 4, "noops": 1}));
    server.call("GET /catches,copy/_count?q=checked:true").ok(json!({"count": 8}));
    let stats = server.call("GET /_nodes/stats/ingest");
    assert_eq!(stats["nodes"].as_object().unwrap().values().next().unwrap()["ingest"]["total"]["count"], 10);
    server.call("GET /_nodes/ingest").mentions(r#"{"type":"grok"}"#);
}

/// A job's slices do not begin at the same moment, so they would otherwise repeat documents and miss others.
#[test]
fn a_document_stays_in_its_slice_when_it_is_updated() {
    let server = Server::start();
    let slice = || {
        server.fill("a", (0..40).map(|n| json!({"n": n})));
        let search = json!({"slice": {"id": 1, "max": 3}, "size": 40, "sort": "n"});
        server.send("POST /a/_search?scroll=1m", search).ids().join(" ")
    };
    let before = slice();
    assert!(!before.is_empty());
    assert_eq!(slice(), before);
}
