//! Every route, and every way to an index.

use serde_json::{Value, json};
use shoal_coordinator::{Needs, endpoints};

use super::{API, Guarded, on};
use crate::harness::{Client, Reply, lines};

const SECRET: &str = "the-hidden-treasure";

/// `secret` is an index, `secrets` an alias of it, and `secret-stream` a data stream.
fn server_with_secrets() -> Guarded {
    let server = Guarded::start(&[]);
    let mappings = json!({"properties": {"word": {"type": "keyword"}, SECRET: {"type": "long"}}});
    server.admin.send("PUT /secret", json!({"mappings": mappings, "aliases": {"secrets": {}}})).has_status(200);
    server.admin.fill("secret", [json!({"word": SECRET})]);
    let template = json!({"index_patterns": "secret-stream", "data_stream": {}});
    server.admin.send("PUT /_index_template/stream", template).has_status(200);
    server.admin.send("POST /secret-stream/_doc?refresh", json!({"@timestamp": 1, "word": SECRET})).has_status(201);
    server
}

/// May do anything to `own*`, and nothing else.
fn neighbour(server: &Guarded, name: &str, cluster_permissions: &[&str]) -> Client {
    server.user(name, json!({"cluster_permissions": cluster_permissions, "index_permissions": [on("own*", &["*"])]}))
}

fn filled(line: &str, index: &str) -> String {
    let value = |word: &str| match word {
        "{index}" | "{name}" => index.to_owned(),
        "{block}" => "write".to_owned(),
        _ if word.starts_with('{') => "own-x".to_owned(),
        _ => word.to_owned(),
    };
    line.split('/').map(value).collect::<Vec<_>>().join("/")
}

fn snapshot_of_secrets(admin: &Client) -> [Value; 2] {
    admin.call("POST /secret*/_refresh").has_status(200);
    let documents = "GET /secret*/_search?sort=_index&version=true&filter_path=hits.hits";
    [admin.call("GET /secret*").has_status(200).json, admin.call(documents).has_status(200).json]
}

#[test]
fn every_route_refuses_a_stranger_and_a_user_without_its_privilege() {
    let server = server_with_secrets();
    let (nobody, all) = (server.user("nobody", json!({})), endpoints());
    let open: Vec<_> = all.iter().filter(|(_, needs)| *needs == Needs::Nothing).map(|(line, _)| line).collect();
    assert_eq!(open, ["GET /healthz", "HEAD /healthz", "GET /readyz", "HEAD /readyz", "GET /metrics"]);
    assert!(all.len() > 400);
    for (line, needs) in &all {
        let line = filled(line, "secret");
        let statuses = [&server.anonymous, &nobody].map(|client| client.call(&line).status);
        match needs {
            Needs::Nothing => assert_eq!(statuses, [200, 200], "{line}"),
            // These show a user only what is the user's own, which other tests check.
            Needs::Login(_) => assert!(statuses[0] == 401 && statuses[1] < 500, "{line}: {statuses:?}"),
            _ => assert_eq!(statuses, [401, 403], "{line}"),
        }
    }
    // An index may have a probe's name.
    server.admin.call("PUT /metrics").has_status(200);
    server.anonymous.call("GET /metrics").has_status(401);
}

#[test]
fn no_route_lets_the_owner_of_one_index_see_or_change_another() {
    let server = server_with_secrets();
    let (neighbour, before) = (neighbour(&server, "neighbour", &[]), snapshot_of_secrets(&server.admin));
    // Most routes check their bodies first.
    let bodies = [
        String::new(),
        "{}".to_owned(),
        json!({"query": {"match_all": {}}}).to_string(),
        json!({"doc": {"word": "changed"}}).to_string(),
        json!({"ids": ["0"]}).to_string(),
        json!({"index.priority": 5}).to_string(),
        json!({"properties": {"added": {"type": "long"}}}).to_string(),
        lines([json!({"index": {}}), json!({})]),
        lines([json!({}), json!({})]),
    ];
    for (line, needs) in endpoints().into_iter().filter(|(_, needs)| *needs != Needs::Nothing) {
        let names: &[_] = if line.contains("{index}") || line.contains("{name}") {
            &["secret", "secrets", "secret-stream", ".ds-secret-stream-000001", "*", "_all", "%3Csecret%3E"]
        } else {
            &[""]
        };
        let bodies =
            if matches!(needs, Needs::Cluster(_)) || line.starts_with("HEAD") { &bodies[..1] } else { &bodies };
        for (name, body) in names.iter().flat_map(|name| bodies.iter().map(move |body| (name, body))) {
            let line = filled(&line.replace("{id}", "0").replace("{fields}", "*"), name);
            let reply = neighbour.send(&line, body);
            let is_named = name.contains("secret");
            let leak = if is_named { SECRET } else { "secret" };
            assert!(!reply.text().contains(leak) && reply.status < 500, "{line} {body}: {}", reply.text());
        }
    }
    assert_eq!(snapshot_of_secrets(&server.admin), before);
}

#[track_caller]
fn refused(reply: Reply) {
    assert!(reply.text().contains("security_exception") && !reply.text().contains(SECRET), "{}", reply.text());
}

#[test]
fn an_index_that_a_body_names_is_checked_too() {
    let server = server_with_secrets();
    let (ann, before) = (neighbour(&server, "ann", &["manage_snapshots"]), snapshot_of_secrets(&server.admin));
    ann.fill("own", [json!({"word": SECRET})]);
    assert_eq!(["*", "_all", "s*,own"].map(|name| ann.count(name)), [1, 1, 1]);

    let bulk =
        lines([json!({"index": {"_index": "own-2"}}), json!({}), json!({"delete": {"_index": "secrets", "_id": "0"}})]);
    ann.send("POST /_bulk", bulk).ok(json!({"items": [{"index": {"status": 201}}, {"delete": {"status": 403}}]}));
    refused(ann.send("POST /_msearch", lines([json!({"index": "secret"}), json!({})])));
    let document = json!({"_index": "secret", "_id": "0"});
    for line in ["POST /_mget", "POST /own/_mtermvectors"] {
        refused(ann.send(line, json!({"docs": [document]})));
    }
    for query in [
        json!({"terms": {"word.keyword": {"index": "secret", "id": "0", "path": "word"}}}),
        json!({"terms": {"word.keyword": {"index": "secrets", "query": {"match_all": {}}, "path": "word"}}}),
        json!({"more_like_this": {"like": [document]}}),
    ] {
        refused(ann.send("POST /own/_search", json!({"query": query})));
    }
    for (source, dest) in [("secret", "own-copy"), ("own", "secret"), ("own", "unheard-of")] {
        refused(ann.send("POST /_reindex", json!({"source": {"index": source}, "dest": {"index": dest}})));
    }
    let moving =
        json!({"source": {"index": "own"}, "dest": {"index": "own-3"}, "script": {"source": "ctx._index = 'secret'"}});
    refused(ann.send("POST /_reindex", moving));
    let reroute = json!({"processors": [{"set": {"field": "_index", "value": "secret"}}]});
    server.admin.send("PUT /_ingest/pipeline/reroute", reroute).has_status(200);
    refused(ann.send("POST /own/_doc?pipeline=reroute", json!({})));

    for action in [
        json!({"add": {"index": "secret", "alias": "own-window"}}),
        json!({"add": {"index": "own", "alias": "secrets", "is_write_index": true}}),
        json!({"remove_index": {"index": "secret"}}),
    ] {
        refused(ann.send("POST /_aliases", json!({"actions": [action]})));
    }
    refused(ann.send("PUT /own-4", json!({"aliases": {"secrets": {}}})));
    ann.send("PUT /own-000001", json!({"aliases": {"own-alias": {}}})).has_status(200);
    refused(ann.call("POST /own-alias/_rollover/secret-2"));
    refused(ann.call("POST /own/_clone/secret-2"));
    refused(ann.call("POST /secret/_clone/own-5"));

    ann.send("PUT /_snapshot/r", json!({"type": "fs", "settings": {"location": "r"}})).has_status(200);
    ann.send("PUT /_snapshot/r/s?wait_for_completion=true", json!({"indices": "own"})).has_status(200);
    let restore = |name: &str, global: bool| {
        let body = json!({"rename_pattern": "own", "rename_replacement": name, "include_global_state": global});
        ann.send("POST /_snapshot/r/s/_restore?wait_for_completion=true", body)
    };
    refused(restore("secret-2", false));
    refused(restore("own-6", true));
    restore("own-6", false).has_status(200);
    assert_eq!(snapshot_of_secrets(&server.admin), before);
}

#[test]
fn each_verb_of_a_write_has_its_own_privilege() {
    let server = Guarded::start(&[]);
    server.admin.fill("logs", [json!({"word": SECRET})]);
    let writer = server.user("writer", json!({"index_permissions": [on("*", &["index"])]}));
    writer.send("PUT /logs/_doc/1", json!({})).has_status(201);
    refused(writer.send("PUT /new/_doc/1", json!({})));
    refused(writer.send("POST /logs/_bulk", lines([json!({"delete": {"_id": "0"}})])));
    writer.send("POST /logs/_update/0", json!({"doc": {"a": 1}})).has_status(200);
    refused(writer.send("POST /logs/_update/0?_source=true", json!({"doc": {"a": 2}})));
}

#[test]
fn an_alias_gives_its_maker_nothing_and_its_holder_the_index() {
    let server = server_with_secrets();
    let keeper = json!({"index_permissions": [on("*", &["manage"]), on("logs-*", &["crud"])]});
    let keeper = server.user("keeper", keeper);
    refused(keeper.call("PUT /secret/_alias/logs-window"));
    refused(keeper.send("PUT /secret-next", json!({"aliases": {"logs-window": {}}})));
    keeper.call("PUT /secret/_alias/another").has_status(200);

    let held = [on("secrets", &["read", "indices:admin/rollover"]), on("own*", &["*"])];
    let holder = server.user("holder", json!({"index_permissions": held}));
    holder
        .send("POST /secrets/_search", json!({"query": {"more_like_this": {"like": [{"_id": "0"}]}}}))
        .has_status(200);
    refused(holder.call("POST /secrets/_rollover/own-1"));

    let point = json!({"pit": {"id": holder.call("POST /secrets/_search/point_in_time?keep_alive=1m").json["pit_id"]}});
    holder.send("POST /_search", &point).mentions(SECRET);
    server.admin.send(&format!("PUT {API}/roles/holder"), json!({"index_permissions": [held[1]]})).has_status(200);
    refused(holder.send("POST /_search", &point));
}

#[test]
fn taking_snapshots_does_not_choose_where_they_go() {
    let server = server_with_secrets();
    let (backup, repository) = (
        neighbour(&server, "backup", &["cluster:admin/snapshot/*"]),
        json!({"type": "fs", "settings": {"location": "r"}}),
    );
    server.admin.send("PUT /_snapshot/r", &repository).has_status(200);
    backup.call("PUT /_snapshot/r/s?wait_for_completion=true").has_status(200);
    refused(backup.send("PUT /_snapshot/r", &repository));
    refused(backup.call("DELETE /_snapshot/r"));
}

#[test]
fn a_scroll_a_point_in_time_and_a_task_are_their_owners() {
    let server = Guarded::start(&[]);
    let (ann, bob) = (neighbour(&server, "ann", &[]), neighbour(&server, "bob", &[]));
    ann.fill("own", [json!({}), json!({})]);
    let scroll = ann.call("POST /own/_search?scroll=1m&size=1").json["_scroll_id"].take();
    let point = ann.call("POST /own/_search/point_in_time?keep_alive=1m").json["pit_id"].take();
    let bare = json!(scroll.as_str().unwrap().split('.').next());
    refused(bob.send("POST /_search/scroll", json!({"scroll_id": bare})));
    for line in ["DELETE /_search/scroll/_all", "GET /_search/point_in_time/_all", "DELETE /_search/point_in_time/_all"]
    {
        refused(bob.call(line));
    }
    for (line, body) in [
        ("POST /_search/scroll", json!({"scroll_id": scroll, "scroll": "1m"})),
        ("DELETE /_search/scroll", json!({"scroll_id": scroll})),
        ("POST /_search", json!({"pit": {"id": point}})),
        ("DELETE /_search/point_in_time", json!({"pit_id": [point]})),
    ] {
        refused(bob.send(line, &body));
        ann.send(line, &body).has_status(200);
    }

    let slow = "POST /own/_update_by_query?wait_for_completion=false&scroll_size=1&requests_per_second=0.001";
    let task = ann.call(slow).has_status(200).json["task"].as_str().unwrap().to_owned();
    bob.call(&format!("GET /_tasks/{task}")).has_status(404);
    assert!(!bob.call("GET /_tasks?detailed=true").text().contains("byquery"));
    bob.call("POST /_tasks/_cancel").has_status(200);
    bob.call(&format!("POST /_update_by_query/{task}/_rethrottle?requests_per_second=-1")).mentions("is not found");
    server.admin.call(&format!("GET /_tasks/{task}")).ok(json!({"completed": false, "task": {"cancelled": false}}));
    ann.call(&format!("POST /_update_by_query/{task}/_rethrottle?requests_per_second=-1")).has_status(200);
    ann.call(&format!("GET /_tasks/{task}?wait_for_completion=true")).ok(json!({"response": {"updated": 2}}));
    bob.call(&format!("GET /_tasks/{task}")).has_status(404);
}

#[test]
fn the_bin_the_feed_and_rebuilds_give_nobody_more_than_their_privileges() {
    let server = server_with_secrets();
    let neighbour = neighbour(&server, "neighbour", &[]);
    let writer = server.user("writer", json!({"index_permissions": [on("secret", &["write", "indices_monitor"])]}));
    let (rebuild, as_number) = ("PUT /secret/_mapping?rebuild=true", json!({"properties": {"word": {"type": "long"}}}));
    writer.send(rebuild, &as_number).has_status(403).mentions("indices:admin/mapping/rebuild");
    writer.call("GET /secret/_changes").has_status(403);
    let task = server.admin.send(rebuild, &as_number)["task"].as_str().unwrap().to_owned();
    server.admin.call(&format!("GET /_tasks/{task}?wait_for_completion=true")).mentions(SECRET);
    neighbour.call(&format!("GET /_tasks/{task}")).has_status(404);
    assert!(!writer.call("GET /secret/_rebuild").ok(json!({"secret": {"state": "failed"}})).text().contains(SECRET));

    server.admin.call("DELETE /secret").has_status(200);
    neighbour.call("GET /_recycle_bin").ok(json!({"indices": []}));
    neighbour.call("DELETE /_recycle_bin").ok(json!({"purged": 0}));
    neighbour.call("POST /_recycle_bin/secret/_restore?name=own").has_status(403);
    let keeper = json!({"index_permissions": [on("secret", &["manage"]), on("own*", &["*"])]});
    let keeper = server.user("keeper", keeper);
    keeper.call("POST /_recycle_bin/secret/_restore?name=own").has_status(403);
    keeper.call("POST /_recycle_bin/secret/_restore").has_status(403).mentions("secrets");
    keeper.call("POST /_recycle_bin/secret/_restore?include_aliases=false").has_status(200);
}
