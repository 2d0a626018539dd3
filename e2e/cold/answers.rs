//! A cold index answers as a hot one does, and reads no more than it must.

use serde_json::{Value, json};

use super::rig::*;
use crate::harness::{self, Client, eventually};

const GETS: &str = r#"shoal_bucket_requests_total{operation="get"}"#;

fn seconds(from: u64, to: u64) -> Value {
    json!({"range": {"@timestamp": {"gte": START_MILLIS + from * 1000, "lt": START_MILLIS + to * 1000}}})
}

fn searches() -> Vec<Value> {
    let (words, newest) = (json!({"match": {"message": "disk login"}}), json!([{"@timestamp": "desc"}]));
    let filtered = json!({"bool": {"must": words, "filter": [{"term": {"host": "host-3"}}, seconds(900, 1300)]}});
    let minutes = json!({
        "date_histogram": {"field": "@timestamp", "fixed_interval": "5m"},
        "aggs": {"sent": {"sum": {"field": "bytes"}}},
    });
    let nested = json!({"nested": {"path": "spans", "query": {"term": {"spans.name": "span-1"}}, "inner_hits": {}}});
    vec![
        json!({"query": words, "highlight": {"fields": {"message": {}}}, "version": true, "seq_no_primary_term": true}),
        json!({"query": filtered}),
        json!({"query": filtered, "sort": newest, "docvalue_fields": ["host"]}),
        json!({"query": filtered, "sort": newest, "track_scores": true}),
        json!({"query": filtered, "size": 0, "aggs": {"best": {"top_hits": {"size": 2}}}}),
        json!({"query": filtered, "size": 0, "aggs": {"all": {"global": {}, "aggs": {"minutes": minutes}}}}),
        json!({"query": seconds(0, 700), "size": 0, "aggs": {"odd": {"significant_terms": {"field": "host"}}}}),
        json!({"query": {"match_phrase": {"message": "disk full"}}, "collapse": {"field": "host"}}),
        json!({"query": {"fuzzy": {"message": "timeuot"}}, "aggs": {"words": {"terms": {"field": "message"}}}}),
        json!({"query": {"bool": {"must_not": seconds(100, 2000), "filter": {"prefix": {"message": "a"}}}}}),
        json!({"query": nested, "sort": [{"host": "asc"}, {"bytes": "desc"}]}),
        json!({"query": {"script_score": {"query": seconds(0, 50), "script": {"source": "doc['bytes'].value % 97"}}}}),
        json!({"size": 0, "suggest": {"meant": {"text": "retri", "term": {"field": "message"}}}}),
    ]
}

/// Without what names the index, or tells the time or of a restart.
fn plain(mut answer: Value, index: &str) -> String {
    answer.as_object_mut().unwrap().retain(|key, _| key != "took" && key != "_primary_term");
    answer.to_string().replace(&format!("\"{index}\""), "INDEX")
}

#[track_caller]
fn assert_alike(one: &Client, other: &Client) {
    let gets = ["GET /logs/_doc/5", "GET /logs/_doc/7", "GET /logs/_doc/2000?realtime=false", "GET /logs/_count"];
    let searches = searches().into_iter().map(|body| ("POST /logs/_search", body.to_string()));
    let explain = ("POST /logs/_explain/9", json!({"query": {"match": {"message": "user"}}}).to_string());
    for (line, body) in searches.chain(gets.map(|line| (line, String::new()))).chain([explain]) {
        let [one, other] = [one, other].map(|client| client.send(line, &body));
        assert!(one.status < 300 || one["found"] == false, "{line} {body}: {}", one.text());
        assert_eq!(plain(one.json, "logs"), plain(other.json, "logs"), "{line} {body}");
    }
}

#[test]
fn an_index_answers_alike_through_every_change_of_tier() {
    let bucket = tempfile::tempdir().unwrap();
    let (hot, mut cold) = (harness::Server::start(), Server::on_directory(bucket.path(), &[]));
    let on_both = |cold: &Client, act: &dyn Fn(&Client)| [&*hot, cold].into_iter().for_each(act);
    on_both(&cold, &|client| {
        create(client, "logs", 0);
        (0..3).for_each(|part| load(client, "logs", part * 800..(part + 1) * 800));
    });
    hot.send("PUT /logs/_settings", json!({"index.tier": "cold"})).has_status(400).mentions("[cold.url]");
    set_tier(&cold, "logs", "cold");
    cold.await_tier("cold");
    cold.call("GET /logs/_cold").ok(json!({"indices": {"logs": {"tier": "cold", "segments": 3}}}));
    assert_alike(&hot, &cold);

    cold.kill();
    cold.start();
    let misses = r#"shoal_cold_cache_lookups_total{outcome="miss"}"#;
    assert_alike(&hot, &cold);
    assert_eq!(metric(&cold, misses), 0);
    assert!(metric(&cold, r#"shoal_cold_cache_lookups_total{outcome="hit"}"#) > 0);

    cold.restart_without_cache();
    on_both(&cold, &|client| {
        client.send("POST /logs/_update/5?refresh", json!({"doc": {"host": "moved"}})).ok(json!({"_version": 2}));
        client.call("DELETE /logs/_doc/7?refresh").ok(json!({"result": "deleted"}));
        client.send("PUT /logs/_create/8", log_line(8)).fails(409, "version_conflict_engine_exception");
    });
    assert_alike(&hot, &cold);
    eventually("the writes have gone cold", || {
        let status = &cold.call("GET /_cold")["indices"]["logs"];
        (status["segments"] == 4 && status["deleted_docs"] == 5).then_some(())
    });
    assert_alike(&hot, &cold);

    // A scroll keeps the segments that a merge has replaced.
    let scroll = cold.send("POST /logs/_search?scroll=1m", json!({"size": 1500, "sort": ["_doc"]}));
    on_both(&cold, &|client| drop(client.call("POST /logs/_forcemerge?max_num_segments=1").has_status(200)));
    eventually("the merge has gone cold", || (coldness(cold.data.path()) == [true]).then_some(()));
    assert_alike(&hot, &cold);
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(files(bucket.path(), "seg").len(), 5);
    let id = json!({"scroll_id": scroll["_scroll_id"]});
    assert_eq!(cold.send("POST /_search/scroll", &id).hits().len(), 899);
    cold.send("DELETE /_search/scroll", &id);
    eventually("they are swept", || (files(bucket.path(), "seg").len() == 1).then_some(()));

    set_tier(&cold, "logs", "hot");
    cold.await_tier("hot");
    eventually("the last is swept", || files(bucket.path(), "seg").is_empty().then_some(()));
    assert_alike(&hot, &cold);
    cold.call("DELETE /logs").has_status(200);
    cold.call("DELETE /_recycle_bin").has_status(200);
    eventually("nothing is left", || (files(bucket.path(), "manifest").len() + cold.cached_files() == 0).then_some(()));
}

#[test]
fn a_search_of_a_time_range_opens_only_the_segments_in_it() {
    let bucket = tempfile::tempdir().unwrap();
    let mut server = Server::on_directory(bucket.path(), &[]);
    create(&server, "logs", 0);
    (0..4).for_each(|part| load(&server, "logs", part * 300..(part + 1) * 300));
    set_tier(&server, "logs", "cold");
    server.await_tier("cold");
    server.restart_without_cache();

    let within =
        |range| json!({"bool": {"must": {"query_string": {"query": "message:disk AND host:host-3"}}, "filter": range}});
    let hosts = json!({"hosts": {"terms": {"field": "host"}}});
    let search = |body| server.send("POST /logs/_search", body).ok(json!({"_shards": {"failed": 0}}));
    assert!(search(json!({"query": within(seconds(5000, 6000)), "sort": ["@timestamp"]})).hits().is_empty());
    assert_eq!(server.cached_files(), 0);
    assert!(
        !search(json!({"query": within(seconds(310, 590)), "sort": ["@timestamp"], "aggs": hosts})).hits().is_empty()
    );
    search(json!({"query": {"bool": {"filter": [{"match_phrase": {"message": "disk full"}}, seconds(310, 590)]}}}));
    assert_eq!(server.cached_files(), 1);
    assert!(metric(&server, GETS) > 0);
}

#[test]
fn segments_go_cold_by_age_and_small_ones_are_merged_there() {
    let bucket = tempfile::tempdir().unwrap();
    let server = Server::on_directory(bucket.path(), &["cold.cache_size=1b"]);
    create(&server, "logs", 0);
    let settle = |settings| drop(server.send("PUT /logs/_settings", settings).has_status(200));
    settle(json!({"index.cold_after": "1h"}));
    load(&server, "logs", 0..100);
    server.call("POST /logs/_flush");
    server.await_tier("hot");

    settle(json!({"index.cold_after": "500ms"}));
    server.await_tier("cold");
    settle(json!({"index.cold_after": "1h"}));
    load(&server, "logs", 100..200);
    server.call("POST /logs/_flush");
    assert_eq!(coldness(server.data.path()).iter().filter(|is_cold| **is_cold).count(), 1);
    assert_eq!(sources(&server, "logs"), log_lines(0..200));

    settle(json!({"index.cold_after": "0s", "index.merge.policy.segments_per_tier": 2}));
    eventually("one cold segment is left", || (coldness(server.data.path()) == [true]).then_some(()));
    assert_eq!(sources(&server, "logs"), log_lines(0..200));
    eventually("the cache is within its size", || (server.cached_files() == 0).then_some(()));
    settle(json!({"index.cold_after": null}));
    server.await_tier("hot");
}

#[test]
fn a_cold_index_outlasts_the_recycle_bin_and_is_resharded_from_the_bucket() {
    let bucket = tempfile::tempdir().unwrap();
    let mut server = Server::on_directory(bucket.path(), &[]);
    for index in ["logs", "witness"] {
        create(&server, index, 0);
        load(&server, index, 0..500);
        set_tier(&server, index, "cold");
    }
    server.await_tier("cold");
    server.call("DELETE /logs,witness").has_status(200);
    server.restart_without_cache();
    server.call("DELETE /_recycle_bin/witness").has_status(200);
    eventually("only the purged index is swept", || (files(bucket.path(), "seg").len() == 1).then_some(()));
    server.call("POST /_recycle_bin/logs/_restore").ok(json!({"shards_acknowledged": true}));
    assert_eq!(sources(&server, "logs"), log_lines(0..500));

    let old = files(bucket.path(), "seg");
    let settings = json!({"number_of_shards": 2, "resharding.keep_previous": "1s"});
    server.send("PUT /logs/_settings?wait_for_completion=true", settings).has_status(200);
    let are_new = |now: Vec<_>| now.len() >= 2 && !now.contains(&old[0]);
    eventually("the bucket has only the new shards", || are_new(files(bucket.path(), "seg")).then_some(()));
    let mut found = sources(&server, "logs");
    found.sort_by_key(|source| source["@timestamp"].as_u64());
    assert_eq!(found, log_lines(0..500));
}

#[test]
fn a_cold_index_takes_updates_while_it_is_resharded() {
    let bucket = tempfile::tempdir().unwrap();
    let server = Server::on_directory(bucket.path(), &[]);
    for index in ["fleet", "witness"] {
        server.send(&format!("PUT /{index}"), json!({"settings": {"tier": "cold"}})).has_status(200);
    }
    server.fill("fleet", [json!({})]);
    eventually("it goes cold", || (files(bucket.path(), "seg").len() == 1).then_some(()));
    let mut feed = crate::harness::Feed::new("fleet", "");
    assert_eq!(feed.drain(&server).len(), 1);
    let task = crate::rebuilds::begin_slowly(&server, 2);
    server.send("PUT /fleet/_doc/a?refresh", json!({"n": 1})).has_status(201);
    server.fill("witness", [json!({})]);
    eventually("a later write goes cold", || (files(bucket.path(), "seg").len() >= 2).then_some(()));
    server.send("PUT /fleet/_doc/a?refresh", json!({"n": 2})).has_status(200);
    server.call(&format!("POST /_reindex/{task}/_rethrottle?requests_per_second=-1")).has_status(200);
    crate::rebuilds::await_state(&server, "succeeded");
    server.call("GET /fleet/_doc/a").ok(json!({"_version": 2, "_source": {"n": 2}}));
    assert_eq!(feed.drain(&server), ["+a", "+a"]);
}
