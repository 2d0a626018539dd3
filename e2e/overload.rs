//! A node that is asked for more than it can give.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use serde_json::json;

use crate::harness::{Client, Reply, Server, eventually};

/// Sends a request and leaves it unanswered. Dropping the connection cancels it.
fn begin(client: &Client, line: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(client.url.trim_start_matches("http://")).unwrap();
    let head = format!("Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
    write!(stream, "{line} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    stream
}

/// It would take minutes over 3,000 documents.
fn endless() -> String {
    let script = "long sum = 0; for (int i = 0; i < 900000; i++) { sum += i } return sum < doc['n'].value";
    json!({"query": {"script": {"script": script}}}).to_string()
}

fn await_pool(client: &Client, pool: &str, columns: &str, expected: &str) {
    let shown = || client.call(&format!("GET /_cat/thread_pool/{pool}?h={columns}")).text();
    eventually(&format!("{pool} has {columns} of {expected}"), || (shown().trim() == expected).then_some(()));
}

#[track_caller]
fn is_refused_for_now(reply: Reply, limit: &str) {
    assert_eq!(reply.has_status(429).mentions(limit).headers["retry-after"], "1");
}

#[test]
fn a_busy_index_is_refused_while_others_and_the_probes_are_served() {
    let server = Server::start_with(&["thread_pool.search.size=1", "thread_pool.search.queue_size=2"]);
    server.fill("busy", (0..3000).map(|n| json!({"n": n})));
    server.fill("quiet", [json!({})]);
    let hold = |queued| {
        let connection = begin(&server, "POST /busy/_search", &endless());
        await_pool(&server, "search", "active,queue", &format!("1 {queued}"));
        connection
    };
    let mut held: Vec<_> = (0..3).map(hold).collect();
    is_refused_for_now(server.call("GET /busy/_search"), "[search] pool");
    server.call("GET /healthz").has_status(200);
    server.send("POST /busy/_mget", json!({"ids": [0, 1, 2, 3, 4, 5]})).mentions("\"n\":5");
    server.send("PUT /busy/_doc/new", "{}").has_status(201);

    thread::scope(|scope| {
        let quiet = scope.spawn(|| server.count("quiet"));
        await_pool(&server, "search", "queue,rejected", "3 1");
        // The two that came before it wait on.
        held.remove(0);
        assert_eq!(quiet.join().unwrap(), 1);
    });
}

#[test]
fn a_kind_of_search_that_took_long_goes_to_the_slow_pool() {
    let server = Server::start();
    server.fill("a", (0..3000).map(|n| json!({"n": n})));
    let search = endless();
    let first = begin(&server, "POST /a/_search", &search);
    eventually("it has taken long", || {
        let busiest = server.call("GET /_nodes/hot_threads?interval=1s").text();
        let percent = |line: &str| line.split_once('%')?.0.trim().parse::<f64>().ok();
        busiest.lines().filter(|line| line.contains("'search[")).filter_map(percent).find(|percent| *percent > 12.0)
    });
    drop(first);
    await_pool(&server, "search", "active", "0");
    let _second = begin(&server, "POST /a/_search", &search);
    await_pool(&server, "search_slow", "active", "1");
    assert_eq!(server.count("a"), 3000);
    await_pool(&server, "search_slow", "active,queue,completed", "1 0 0");
}

#[test]
fn writes_are_refused_before_they_are_read_and_buffers_count_against_the_budget() {
    let server = Server::start_with(&["indexing_pressure.memory.limit=100kb"]);
    let used = || {
        let stats = server.call("GET /_nodes/stats/breaker");
        let node = stats["nodes"].as_object().unwrap().values().next().unwrap();
        node["breakers"]["parent"]["estimated_size_in_bytes"].as_u64().unwrap()
    };
    server.send("PUT /busy", json!({"settings": {"refresh_interval": -1}})).has_status(200);
    let at_first = used();
    let large = json!({"text": "word ".repeat(24_000)}).to_string();
    let waiting = ["a", "b"].map(|id| {
        let connection = begin(&server, &format!("PUT /busy/_doc/{id}?refresh=wait_for"), &large);
        eventually("it is written", || (server.call(&format!("HEAD /busy/_doc/{id}")).status == 200).then_some(()));
        connection
    });
    let limit = "[indexing_pressure.memory.limit]";
    is_refused_for_now(server.send("POST /_bulk", "{\"index\": {\"_index\": \"busy\"}}\n{}\n"), limit);
    is_refused_for_now(server.send("POST /busy/_doc", "{}"), limit);
    server.send("POST /busy/_bulk", "{\"index\": {\"_index\": \"quiet\"}}\n{}\n").ok(json!({"errors": false}));

    server.call("POST /_refresh").has_status(200);
    waiting.into_iter().for_each(|mut connection| connection.read_exact(&mut [0; 12]).unwrap());
    eventually("all is given back", || (used() == at_first).then_some(()));
    server.send("PUT /busy/_doc/2", &large).has_status(201);
    assert!(used() >= at_first + large.len() as u64);
}

#[test]
fn connections_that_say_nothing_give_way_and_keep_no_probe_out() {
    let server = Server::start_with(&["http.max_connections=2"]);
    let connect = || TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let (mut silent, mut slow) = (connect(), connect());
    slow.write_all(b"GET / HTTP/1.1\r\nHost: loc").unwrap();
    is_refused_for_now(server.call("GET /"), "[http.max_connections]");
    server.call("GET /healthz").has_status(200);
    eventually("there is a place", || (server.call("GET /").status == 200).then_some(()));
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_small_request_cannot_ask_for_more_copies_of_a_document_than_fit() {
    let server = Server::start_with(&["indices.breaker.total.limit=32mb"]);
    let mapping = json!({"mappings": {"properties": {"big": {"type": "binary", "store": true}}}});
    server.send("PUT /a", mapping).has_status(200);
    server.send("PUT /a/_doc/1", json!({"big": "AAAA".repeat(100_000)})).has_status(201);
    let gets = json!({"ids": vec![1; 200]});
    server.send("POST /a/_mget?_source=false&stored_fields=big", gets).mentions("circuit_breaking_exception");
    let updates = "{\"update\": {\"_id\": 1}}\n{\"doc\": {}}\n".repeat(200);
    let answer = server.send("POST /a/_bulk?_source=true", updates);
    assert_eq!([0, 199].map(|item| answer["items"][item]["update"]["status"].as_u64()), [Some(200), Some(429)]);
}
