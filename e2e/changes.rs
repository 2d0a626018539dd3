//! The change feed, and `shoal tail`.

use std::thread;

use serde_json::json;

use crate::harness::{Client, Feed, Process, Server, eventually, shoal};

fn put(client: &Client, path: &str, text: &str) {
    assert!(client.send(&format!("PUT {path}"), json!({"text": text})).status < 300);
}

#[test]
fn every_write_and_delete_is_given_once_through_merges_and_a_crash() {
    let server = Server::start();
    put(&server, "/log/_doc/a", "first");
    put(&server, "/log/_doc/b?refresh", "first");
    server.send("POST /log/_update/a", json!({"doc": {"more": 1}})).has_status(200);
    server.call("DELETE /log/_doc/b?refresh").has_status(200);
    put(&server, "/log/_doc/a?routing=north", "moved");
    server
        .call("GET /log/_changes")
        .ok(json!({"pending": 0, "_shards": {"total": 1, "failed": 0}, "changes": [
            {"op": "index", "_index": "log", "_id": "a", "_version": 1, "_seq_no": 0, "_source": {"text": "first"}},
            {"op": "index", "_id": "b"},
            {"op": "index", "_id": "a", "_version": 2, "_source": {"text": "first", "more": 1}},
            {"op": "delete", "_id": "b", "_version": 2, "_primary_term": 1, "_source": null},
            {"op": "index", "_id": "a", "_routing": "north", "_version": 3},
        ]}))
        .mentions(r#""_previous_routing":null"#);

    let mut feed = Feed::new("log", "size=2");
    feed.try_page(&server).unwrap();
    server.call("POST /log/_forcemerge?max_num_segments=1").has_status(200);
    put(&server, "/log/_doc/c", "only in the translog");
    let server = server.kill().start();
    assert_eq!(feed.drain(&server), ["+a", "-b", "+a", "+c"]);
    assert_eq!(feed.drain(&server), [""; 0]);
    assert_eq!(Feed::new("log", "").drain(&server), ["+a", "+b", "+a", "-b", "+a", "+c"]);
}

#[test]
fn a_cursor_that_has_fallen_out_of_the_history_is_refused_and_a_new_one_starts_with_what_is_there() {
    let server = Server::start();
    server.send("PUT /log", json!({"settings": {"changes.retention": "1ms", "gc_deletes": "0s"}})).has_status(200);
    let mut feed = Feed::new("log", "size=0");
    feed.try_page(&server).unwrap();
    ["a", "b", "c"].into_iter().for_each(|id| put(&server, &format!("/log/_doc/{id}"), id));
    server.call("DELETE /log/_doc/b?refresh").has_status(200);
    let ask = || server.send("POST /log/_changes?size=0", json!({"since": feed.cursor})).status;
    eventually("the delete is forgotten", || (ask() == 410).then_some(()));
    feed.assert_expired(&server);

    let mut feed = Feed::new("log", "size=1");
    assert_eq!(feed.drain(&server), ["+a", "+c"]);
    server.call("DELETE /log").has_status(200);
    put(&server, "/log/_doc/a", "of another index");
    feed.assert_expired(&server);
}

#[test]
fn a_long_poll_ends_with_the_next_change() {
    let server = Server::start();
    server.send("PUT /log", json!({"settings": {"number_of_shards": 3}})).has_status(200);
    put(&server, "/log/_doc/old", "before");
    let now = server.call("GET /log/_changes?since=now&timeout=10ms").ok(json!({"changes": []}));
    let (line, client) = (format!("GET /log/_changes?timeout=50s&since={}", now["cursor"].as_str().unwrap()), &*server);
    thread::scope(|scope| {
        let poll = scope.spawn(|| client.call(&line));
        let tasks = || client.call("GET /_tasks?actions=*/changes&group_by=none")["tasks"].clone();
        eventually("the poll is a task", || (tasks() != json!([])).then_some(()));
        put(client, "/log/_doc/new", "after");
        poll.join().unwrap().ok(json!({"changes": [{"_id": "new"}]}));
    });
}

#[test]
fn a_feed_follows_patterns_and_obeys_queries_aliases_and_the_mapping() {
    let server = Server::start();
    let aliases = json!({"storms": {"filter": {"match": {"text": "storm"}}}});
    server
        .send("PUT /log-1", json!({"aliases": aliases, "mappings": {"_source": {"excludes": ["secret"]}}}))
        .has_status(200);
    server.send("PUT /log-1/_doc/a", json!({"text": "a Storm", "secret": 1})).has_status(201);
    put(&server, "/log-1/_doc/b", "calm");
    assert_eq!(Feed::new("log-1", "q=text:calm&size=1").drain(&server), ["+b"]);
    server.call("GET /storms/_changes").ok(json!({"changes": [{"_id": "a", "_source": {"secret": null}}]}));

    let mut feed = Feed::new("log-*", "");
    assert_eq!(feed.drain(&server), ["+a", "+b"]);
    put(&server, "/log-2/_doc/c", "new");
    server.call("DELETE /log-1").has_status(200);
    assert_eq!(feed.drain(&server), ["drop log-1", "+c"]);

    server.send("POST /log-2/_changes", json!({"since": feed.cursor})).has_status(400).mentions("not one of [log-2]");
    for bad in ["since=nonsense", "size=-1", "size=10001", "timeout=1h", "q=text:("] {
        server.call(&format!("GET /log-2/_changes?{bad}")).has_status(400);
    }
    server.call("GET /absent/_changes").fails(404, "index_not_found_exception");
}

#[test]
fn tail_prints_the_changes_that_match() {
    let server = Server::start();
    put(&server, "/log/_doc/old", "storm");
    let tail = |args: &[&str]| Process::spawn("tail", shoal().args(["tail", "--url", &server.url]).args(args));
    let (all, storms) = (tail(&["log", "--from-beginning"]), tail(&["log", "--query", "text:storm"]));
    let line = |process: &Process| process.said(Some).unwrap();
    assert_eq!([line(&all), line(&storms)], ["following log"; 2]);
    put(&server, "/log/_doc/calm", "calm");
    server.call("DELETE /log/_doc/old").has_status(200);
    server.send("PUT /log/_doc/new", "{\n\"text\": \"storm\", \"n\": 1.10}").has_status(201);
    let id = |line: String| serde_json::from_str::<serde_json::Value>(&line).unwrap()["_id"].take();
    assert_eq!([(); 4].map(|()| id(line(&all))), ["old", "calm", "old", "new"]);
    assert!(line(&storms).ends_with(r#""_source":{"text": "storm", "n": 1.10}}"#));
    assert!(tail(&["absent"]).refusal().contains("no such index [absent]"));
}
