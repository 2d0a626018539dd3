//! Resharding and remapping a live index on a lone server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use serde_json::{Value, json};

use crate::harness::{Client, Feed, Server, eventually, lines};

fn reshard(client: &Client, shards: u32) {
    let line = "PUT /fleet/_settings?wait_for_completion=true";
    client.send(line, json!({"index.number_of_shards": shards})).ok(json!({"acknowledged": true}));
    client.call("GET /fleet/_count").ok(json!({"_shards": {"total": shards}}));
}

/// The id, routing, version and source of each document.
fn documents(client: &Client) -> BTreeMap<String, Value> {
    client.call("POST /fleet/_refresh").has_status(200);
    let reply = client.call("GET /fleet/_search?size=10000&version=true");
    let entry = |hit: &Value| (hit["_id"].to_string(), json!([hit["_routing"], hit["_version"], hit["_source"]]));
    let all: BTreeMap<_, _> = reply.hits().iter().map(entry).collect();
    assert_eq!(all.len(), reply.hits().len());
    all
}

/// Keeps the new shards from starting, and so a rebuild from getting on.
fn hold(client: &Client, is_held: bool) {
    let body = json!({"routing.allocation.enable": is_held.then_some("none")});
    client.send("PUT /fleet/_settings", body).has_status(200);
}

/// Begins to reshard `fleet`, and gives the task once it rests after its first page. Later writes reach it as changes.
pub fn begin_slowly(client: &Client, shards: u32) -> String {
    hold(client, true);
    client.send("PUT /fleet/_settings", json!({"number_of_shards": shards})).has_status(200);
    let task = eventually("the rebuild is a task", || {
        let task = client.call("GET /_tasks?actions=*reshard&group_by=none").json["tasks"][0].take();
        Some(format!("{}:{}", task["node"].as_str()?, task["id"]))
    });
    client.call(&format!("POST /_reindex/{task}/_rethrottle?requests_per_second=0.001")).mentions("reshard");
    hold(client, false);
    let copied = || client.call("GET /fleet/_rebuild")["fleet"]["status"]["copied"].as_u64();
    eventually("the documents are copied", || copied().filter(|copied| *copied > 0));
    task
}

pub fn await_state(client: &Client, state: &str) -> Value {
    let last = || client.call("GET /fleet/_rebuild").json["fleet"].take();
    eventually(&format!("the rebuild has {state}"), || Some(last()).filter(|last| last["state"] == state))
}

#[test]
fn resharding_keeps_versions_routing_aliases_scrolls_and_conditions() {
    let server = Server::start();
    let mappings = json!({"properties": {"crew": {"type": "nested"}}});
    let index =
        json!({"settings": {"number_of_shards": 2, "priority": 7}, "mappings": mappings, "aliases": {"boats": {}}});
    server.send("PUT /fleet", index).has_status(200);
    server.fill("fleet", (0..300).map(|number| json!({"number": number, "crew": [{"age": number}, {"age": 1}]})));
    server.send("PUT /fleet/_doc/routed?routing=north&version=70&version_type=external", json!({})).has_status(201);
    server.call("DELETE /fleet/_doc/5?version=9&version_type=external").has_status(200);
    let read = server.send("PUT /fleet/_doc/7", json!({"number": 7})).has_status(200);
    let (before, created) = (documents(&server), server.call("GET /fleet/_settings/*.creation_date").json);
    let scroll = server.call("GET /fleet/_search?scroll=5m&size=200")["_scroll_id"].clone();

    reshard(&server, 7);
    let guard = format!("PUT /fleet/_doc/7?if_seq_no={}&if_primary_term={}", read["_seq_no"], read["_primary_term"]);
    server.send("PUT /fleet/_doc/5?version=8&version_type=external", json!({})).has_status(409);
    assert_eq!(documents(&server), before);
    server.send(&guard, json!({"number": 7})).ok(json!({"_version": 3}));
    server.send(&guard, json!({"number": 7})).has_status(409);
    assert_eq!(server.send("POST /_search/scroll", json!({"scroll_id": scroll})).hits().len(), 100);
    server.call("GET /boats/_doc/routed?routing=north").ok(json!({"_version": 70}));
    let nested = json!({"query": {"nested": {"path": "crew", "query": {"term": {"crew.age": 299}}}}});
    assert_eq!(server.send("POST /boats/_search", nested).ids(), ["299"]);
    assert_eq!(server.call("GET /fleet/_settings/*.creation_date").json, created);
    server.call("GET /_cluster/health").ok(json!({"active_primary_shards": 7}));
    server.call("GET /_cat/indices?format=json&expand_wildcards=all").ok(json!([{"index": "fleet", "pri": "7"}]));

    let before = documents(&server);
    reshard(&server, 1);
    let server = server.kill().start();
    assert_eq!(documents(&server), before);
    server.call("GET /fleet/_settings").ok(json!({"fleet": {"settings": {"index": {"priority": "7"}}}}));
    server.send("PUT /fleet/_settings", json!({"resharding.keep_previous": "1s"})).has_status(200);
    let directories = || server.dir().join("volume/segments").read_dir().unwrap().count();
    server.call("POST /fleet/_flush").has_status(200);
    eventually("the earlier shards are deleted", || (directories() == 1).then_some(()));
}

#[test]
fn no_request_fails_and_no_search_misses_or_doubles_a_document_meanwhile() {
    let server = Server::start();
    server.fill("fleet", (0..2000).map(|number| json!({"fixed": number})));
    let (client, is_over, rounds, mut feed) =
        (&*server, AtomicBool::new(false), AtomicU64::new(0), Feed::new("fleet", ""));
    feed.drain(client);
    let until_over = |work: &dyn Fn(u64)| (0..).take_while(|_| !is_over.load(SeqCst)).for_each(work);
    thread::scope(|scope| {
        scope.spawn(|| {
            until_over(&|round| {
                let items = [
                    json!({"index": {"_id": format!("new-{round}")}}),
                    json!({format!("field{}", round % 20): round}),
                    json!({"update": {"_id": "counter"}}),
                    json!({"script": "ctx._source.count += 1", "upsert": {"count": 1}}),
                    json!({"delete": {"_id": format!("new-{}", round / 2)}}),
                ];
                client.send("POST /fleet/_bulk", lines(items)).ok(json!({"errors": false}));
                client.call("GET /fleet/_doc/counter?preference=_primary").ok(json!({"_source": {"count": round + 1}}));
                rounds.store(round + 1, SeqCst);
            });
        });
        scope.spawn(|| {
            until_over(&|_| {
                drop(client.call("GET /fleet/_count?q=fixed:*").ok(json!({"count": 2000, "_shards": {"failed": 0}})))
            });
        });
        let rebuilder = scope.spawn(|| {
            for shards in [5, 2, 3] {
                let goal = rounds.load(SeqCst) + 5;
                eventually("the writer gets on", || (rounds.load(SeqCst) >= goal).then_some(()));
                reshard(client, shards);
            }
            let mapping = json!({"properties": {"fixed": {"type": "keyword"}}});
            client.send("PUT /fleet/_mapping?rebuild=true&wait_for_completion=true", mapping).has_status(200);
        });
        let outcome = rebuilder.join();
        is_over.store(true, SeqCst);
        outcome.unwrap();
    });
    let (rounds, stored) = (rounds.load(SeqCst), documents(client));
    assert_eq!(stored.len() as u64, 2001 + rounds / 2);
    // The cursor has stood still through all four.
    assert_eq!(feed.drain(client).len() as u64, 3 * rounds);
    let followed =
        feed.documents.values().map(|it| (it["_id"].to_string(), json!([null, it["_version"], it["_source"]])));
    assert_eq!(followed.collect::<BTreeMap<_, _>>(), stored);
}

#[test]
fn a_rebuild_shows_as_a_task_survives_a_crash_and_can_be_cancelled() {
    let server = Server::start();
    server.fill("fleet", (0..3000).map(|number| json!({"number": number})));
    let (before, to) = (documents(&server), |shards: u32| json!({"number_of_shards": shards}));
    let begin = |client: &Client| client.send("PUT /fleet/_settings", to(4))["task"].as_str().unwrap().to_owned();
    let listed = |client: &Client| {
        let tasks = || client.call("GET /_tasks?detailed&actions=*reshard&group_by=none").json["tasks"][0].take();
        eventually("the task says why it waits", || Some(tasks()).filter(|it| it["status"]["waiting_for"].is_string()))
    };
    hold(&server, true);
    let task = begin(&server);
    assert_eq!(listed(&server)["description"], "reshard [fleet] from [1] to [4] shards");
    server
        .call(&format!("GET /_tasks/{task}"))
        .ok(json!({"completed": false, "task": {"status": {"phase": "allocating"}}}));
    server.call("GET /_cluster/health").ok(json!({"unassigned_shards": 1}));
    server.call("POST /fleet/_close").has_status(409);
    server.send("PUT /fleet/_mapping?rebuild=true", json!({})).has_status(409);

    let cancellations: [&dyn Fn(String); 4] = [
        &|task| drop(server.call(&format!("POST /_tasks/{task}/_cancel")).mentions(r#""cancelled":true"#)),
        &|_| {
            drop(server.call(&format!(
                "POST /_tasks/{}:{}/_cancel",
                listed(&server)["node"].as_str().unwrap(),
                listed(&server)["id"]
            )))
        },
        &|_| drop(server.call("DELETE /fleet/_rebuild").has_status(200)),
        &|_| drop(server.send("PUT /fleet/_settings", to(1)).ok(json!({"task": null}))),
    ];
    for cancel in cancellations {
        cancel(begin(&server));
        await_state(&server, "cancelled");
        let tasks = || server.call("GET /_tasks?actions=*reshard&group_by=none")["tasks"].clone();
        eventually("the task ends", || (tasks() == json!([])).then_some(()));
    }
    server.call("DELETE /fleet/_rebuild").has_status(404);

    let task = begin(&server);
    hold(&server, false);
    let mut server = server.kill().start();
    for _ in 0..3 {
        let copied = |server: &Server| server.call("GET /fleet/_rebuild")["fleet"]["status"]["copied"].as_u64();
        eventually("the copying is under way", || copied(&server).filter(|copied| *copied > 0));
        server = server.kill().start();
    }
    server
        .call(&format!("GET /_tasks/{task}?wait_for_completion=true&timeout=50s"))
        .ok(json!({"completed": true, "error": null}));
    server.call("GET /fleet/_count").ok(json!({"_shards": {"total": 4}}));
    assert_eq!(documents(&server), before);
}

#[test]
fn documents_that_change_their_routing_or_share_an_id_are_neither_doubled_nor_lost() {
    let server = Server::start();
    let write = |verb: &str, routing: &dyn Fn(u32) -> u32, ids: std::ops::Range<u32>| {
        let item = |id| {
            [json!({verb: {"_id": id, "routing": routing(id)}})].into_iter().chain((verb == "index").then(|| json!({})))
        };
        server.send("POST /fleet/_bulk", lines(ids.flat_map(item))).ok(json!({"errors": false}));
    };
    write("index", &|id| id, 0..40);
    let task = begin_slowly(&server, 8);
    // With one shard, any routing reaches any document.
    write("index", &|id| id + 100, 0..20);
    write("delete", &|_| 0, 20..30);
    server.call(&format!("POST /_reindex/{task}/_rethrottle?requests_per_second=-1")).has_status(200);
    let before = documents(&server);
    assert_eq!(await_state(&server, "succeeded")["status"]["copied"], 70);
    assert_eq!((before.len(), documents(&server)), (30, before));

    write("index", &|id| id, 0..20);
    server.call("POST /fleet/_refresh").has_status(200);
    let count = server.count("fleet");
    assert!(count > 30);
    let refusal = server.send("PUT /fleet/_settings?wait_for_completion=true", json!({"number_of_shards": 1}));
    let named = refusal.has_status(400).mentions("would share a shard")["error"]["documents"].as_array().unwrap().len();
    assert_eq!((named as u64, server.count("fleet")), (count - 30, count));
}

#[test]
fn an_index_splits_by_itself_once_its_shards_pass_the_target_size() {
    let server = Server::start();
    server.send("PUT /fleet", json!({"settings": {"resharding.target_shard_size": "40kb"}})).has_status(200);
    let mut rng = fastrand::Rng::with_seed(1);
    server.fill("fleet", (0..1000).map(|_| json!({"text": format!("{:x}", rng.u128(..))})));
    let shards = await_state(&server, "succeeded")["number_of_shards"].as_u64().unwrap();
    assert!(BTreeSet::from([2, 4, 8]).contains(&shards), "{shards}");
    assert_eq!(server.count("fleet"), 1000);
}

#[test]
fn a_rebuild_gives_way_when_a_disk_is_flooded() {
    let server = Server::start();
    server.fill("fleet", (0..10).map(|_| json!({})));
    begin_slowly(&server, 2);
    let watermarks = json!({"low": "3pb", "high": "2pb", "flood_stage": "1pb"});
    let disk = json!({"cluster.routing.allocation.disk": {"threshold_enabled": true, "watermark": watermarks}});
    server.send("PUT /_cluster/settings", json!({"persistent": disk})).has_status(200);
    assert_eq!(await_state(&server, "failed")["error"]["reason"], "a disk has no room for the new shards");
    assert_eq!(server.count("fleet"), 10);
    server.call("DELETE /fleet").has_status(200);
    server.call("POST /_recycle_bin/fleet/_restore").has_status(404);
}

#[test]
fn a_field_gets_another_type_or_analyzer_unless_documents_do_not_fit() {
    let server = Server::start();
    let crew = json!({"type": "nested", "properties": {"age": {"type": "keyword"}}});
    let properties = json!({"tons": {"type": "keyword"}, "log": {"type": "text"}, "crew": crew});
    server.send("PUT /fleet", json!({"mappings": {"properties": properties}})).has_status(200);
    server.fill(
        "fleet",
        [
            json!({"tons": "9", "log": "Sailing boats", "crew": [{"age": "9"}]}),
            json!({"tons": "100", "log": "Rowing", "crew": [{"age": "30"}]}),
            json!({"tons": "heavy"}),
        ],
    );
    let rebuild = |body: &Value| server.send("PUT /fleet/_mapping?rebuild=true&wait_for_completion=true", body);
    let changed = json!({
        "settings": {"analysis": {"analyzer": {"stems": {"tokenizer": "standard", "filter": ["lowercase", "porter_stem"]}}}},
        "properties": {"tons": {"type": "long"}, "log": {"type": "text", "analyzer": "stems"}, "crew.age": {"type": "integer"}},
    });
    let before = server.call("GET /fleet").json;
    rebuild(&changed).is(400, json!({"error": {"documents": [{"_id": "2", "type": "mapper_parsing_exception"}]}}));
    assert_eq!(await_state(&server, "failed")["error"]["documents"][0]["_id"], "2");
    assert_eq!(server.call("GET /fleet").json, before);

    server.send("PUT /fleet/_doc/2", json!({"tons": 50})).has_status(200);
    rebuild(&changed).ok(json!({"acknowledged": true}));
    assert_eq!(server.call("GET /fleet/_search?sort=tons").ids(), ["0", "2", "1"]);
    assert_eq!(server.call("GET /fleet/_search?q=log:sail").ids(), ["0"]);
    let adults = json!({"query": {"nested": {"path": "crew", "query": {"range": {"crew.age": {"gte": 18}}}}}});
    assert_eq!(server.send("POST /fleet/_search", adults).ids(), ["1"]);
    server.call("GET /fleet/_doc/2").ok(json!({"_version": 2}));

    rebuild(&json!({"properties": {"log": {"type": "text", "analyzer": "absent"}}})).has_status(400).mentions("absent");
    rebuild(&json!({"settings": {"number_of_shards": 2}})).has_status(400).mentions("index.number_of_shards");
    server.send("PUT /bare", json!({"mappings": {"_source": {"enabled": false}}})).has_status(200);
    server.send("PUT /bare/_settings", json!({"number_of_shards": 2})).has_status(400).mentions("keeps no [_source]");
    for bad in [json!(0), json!(1025), json!("many"), Value::Null] {
        server.send("PUT /fleet/_settings", json!({"number_of_shards": bad})).has_status(400);
    }
}
