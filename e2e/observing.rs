//! What a server tells those who run it: metrics, logs, and that it is leaving.

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Client, NO_WATERMARKS, Process, eventually, shoal};

fn start(setting: &str) -> (Process, Client, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let options = ["-E", NO_WATERMARKS, "-E", setting, "--http", "127.0.0.1:0", "--data"];
    let process = Process::spawn("shoal", shoal().args(options).arg(data.path()));
    let client = Client::new(process.url());
    (process, client, data)
}

#[test]
fn metrics_count_the_work_and_do_not_grow_with_the_indices() {
    let (_process, client, _data) = start("logger.level=warn");
    let use_index = |name: &str| {
        client.fill(name, [json!({"n": 1}), json!({"n": 2})]);
        assert_eq!(client.count(name), 2);
        client.call("GET /metrics").text()
    };
    let (first, second) = (use_index("first"), use_index("second"));
    assert_eq!(first.lines().count(), second.lines().count());
    for line in [
        r#"shoal_document_writes_total{outcome="done"} 4"#,
        r#"shoal_indexed_documents_total{copy="primary"} 4"#,
        r#"shoal_http_responses_total{status="2xx"} 5"#,
        "shoal_shard_query_seconds_count 2",
        "shoal_local_shards 2",
        "shoal_master_elected 1",
    ] {
        assert!(second.lines().any(|found| found == line), "no {line} in {second}");
    }
}

#[test]
fn slow_requests_are_logged_as_json() {
    let (process, client, _data) = start("logger.format=json");
    let slow = json!({"search.slowlog.threshold.query.info": "0ms", "indexing.slowlog.threshold.index.warn": "0ms",
        "indexing.slowlog.source": 9});
    client.send("PUT /logs", json!({"settings": slow})).has_status(200);
    client.fill("logs", [json!({"text": "é\nand more"})]);
    client.send("POST /logs/_search", json!({"query": {"match": {"text": "a\"\nb"}}})).has_status(200);
    let logged = |phase: &str| {
        process.said(|line| serde_json::from_str(&line).ok().filter(|line: &Value| line["phase"] == phase)).unwrap()
    };
    let (write, search) = (logged("index"), logged("query"));
    assert_eq!([&write["level"], &write["index"], &write["source"]], ["WARN", "logs", r#"{"text":""#]);
    assert_eq!([&search["level"], &search["target"]], ["INFO", "shoal::slowlog"]);
    let source: Value = serde_json::from_str(search["source"].as_str().unwrap()).unwrap();
    assert_eq!(source["query"]["match"]["text"], "a\"\nb");
}

#[test]
fn a_leaving_coordinator_answers_and_sends_its_clients_away() {
    let (process, client, _data) = start("http.shutdown_delay=1h");
    assert_eq!(client.call("GET /").headers.get("connection"), None);
    process.signal(Signal::TERM);
    eventually("it is not ready", || (client.call("GET /readyz").status == 503).then_some(()));
    assert_eq!(client.send("PUT /logs/_doc/1", "{}").has_status(201).headers["connection"], "close");
}
