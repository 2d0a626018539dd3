use serde_json::json;
use shoal_model::{Assignment, Change, CopyId, CopyState, NodeId, ShardRouting, StateVersion};

use crate::rig::{Rig, routing};

#[test]
fn health_waits_for_its_conditions_and_times_out_with_408() {
    let rig = Rig::start();
    let index = rig.create("a", json!({"number_of_shards": 2, "number_of_replicas": 0}), json!({}));
    rig.catch_up(rig.peers.publish(vec![Change::PutShard(index.shard(1), routing(CopyState::Initializing))]));
    let timed_out = rig.ask("GET /_cluster/health?wait_for_status=green&timeout=1ms", "");
    assert_eq!((timed_out.status, &timed_out.json()["status"]), (408, &json!("yellow")));
    assert_eq!(rig.ask("GET /_cluster/health/absent?timeout=0", "").json()["status"], "red");

    let waiting = rig.send("GET /_cluster/health/a?wait_for_active_shards=all&level=shards", &[], b"");
    rig.peers.publish(vec![Change::PutShard(index.shard(1), routing(CopyState::Started))]);
    let health = crate::rig::Answer::read(waiting).json();
    assert_eq!(
        (&health["timed_out"], &health["indices"]["a"]["shards"]["1"]["status"]),
        (&json!(false), &json!("green"))
    );
}

#[test]
fn a_failed_shard_shows_with_its_reason() {
    let rig = Rig::start();
    let index = rig.create("a", json!({"number_of_shards": 2}), json!({}));
    let failed = ShardRouting { failure: Some("bad checksum".into()), ..ShardRouting::default() };
    rig.catch_up(rig.peers.publish(vec![Change::PutShard(index.shard(1), failed)]));

    for line in ["POST /a/_refresh", "GET /a/_stats"] {
        let shards = &rig.ask(line, "").json()["_shards"];
        assert_eq!([&shards["total"], &shards["successful"], &shards["failed"]], [4, 1, 1]);
        assert_eq!(shards["failures"][0]["reason"]["reason"], "bad checksum");
    }
    let listing = rig.ask("GET /_cat/shards?h=s,p,st,ud&s=p,s", "");
    assert!(listing.text().starts_with("0 p STARTED    \n1 p UNASSIGNED bad checksum\n"), "{}", listing.text());
    assert_eq!(rig.ask("GET /_cat/indices?health=red&h=i,pri,rep,dc", "").text(), "a 2 1 0\n");
}

#[test]
fn settings_are_filtered_by_name_and_completed_with_defaults() {
    let rig = Rig::start();
    rig.create("a", json!({"translog.durability": "async"}), json!({}));
    let answer = rig.ask("GET /a/_settings/*.durability,index.hidden?include_defaults&flat_settings", "");
    let expected = json!({"settings": {"index.translog.durability": "async"}, "defaults": {"index.hidden": "false"}});
    assert_eq!(answer.json(), json!({"a": expected}));
}

#[test]
fn a_missing_alias_is_a_404_that_still_lists_the_others() {
    let rig = Rig::start();
    rig.create("a", json!({}), json!({"x": {"is_hidden": true}, "xy": {}}));
    rig.create("b", json!({}), json!({}));
    let answer = rig.ask("GET /_alias/x,z", "");
    let expected = json!({"error": "alias [z] missing", "status": 404, "a": {"aliases": {"x": {"is_hidden": true}}}});
    assert_eq!((answer.status, answer.json()), (404, expected));
}

/// The expected tokens are OpenSearch 3.5's.
#[test]
fn analysis_counts_utf16_units_across_texts() {
    let tokens = Rig::start().ask("POST /_analyze", r#"{"text":["a 😀 b","C"]}"#).json()["tokens"].take();
    assert_eq!(tokens[1], json!({"token": "😀", "start_offset": 2, "end_offset": 4, "type": "<EMOJI>", "position": 1}));
    assert_eq!(
        tokens[3],
        json!({"token": "c", "start_offset": 7, "end_offset": 8, "type": "<ALPHANUM>", "position": 3})
    );
}

#[test]
fn what_is_unknown_or_not_implemented_is_refused_by_name() {
    let rig = Rig::start();
    for (line, body, name) in [
        ("PUT /a", r#"{"setings":{}}"#, "[setings]"),
        ("PUT /a", r#"{"aliases":{"x":{"filtre":{}}}}"#, "[filtre]"),
        ("PUT /a?wait_for_active_shards=3", "", "wait_for_active_shards[3]"),
        ("DELETE /,", "", "index / indices is missing"),
        ("POST /_aliases", r#"{"action":[]}"#, "[action]"),
        ("GET /_stats/feilddata", "", "[feilddata]"),
        ("GET /_cat/indices?h=svmm", "", "[svmm]"),
    ] {
        let (status, reason) = rig.ask(line, body).refusal();
        assert!(status == 400 && reason.contains(name), "{line}: {reason}");
    }
}

#[test]
fn a_move_shows_as_one_relocating_copy_and_is_waited_for() {
    let rig = Rig::start();
    let index = rig.create("a", json!({"number_of_replicas": 2}), json!({}));
    let mut moving = routing(CopyState::Started);
    let on = |number| Assignment::initializing(NodeId([number; 16]), StateVersion(number.into()));
    let (replica, target) = (on(7).started(CopyId([7; 16])), on(8));
    moving.replicas = vec![replica, Assignment { replaces: moving.active_primary(), ..target }];
    rig.catch_up(rig.peers.publish(vec![Change::PutShard(index.shard(0), moving)]));

    assert_eq!(rig.ask("GET /_cat/shards?h=p,st,rs", "").text(), "p RELOCATING \nr STARTED    \nr UNASSIGNED peer\n");
    let health = rig.ask("GET /_cluster/health?wait_for_no_relocating_shards&timeout=0", "");
    let counts =
        ["active", "relocating", "initializing", "unassigned"].map(|it| health.json()[format!("{it}_shards")].take());
    assert_eq!((health.status, json!(counts)), (408, json!([2, 1, 0, 1])));
    let state = rig.ask("GET /_cluster/state/routing_nodes", "").json();
    let arriving = &state["routing_nodes"]["nodes"][target.node.to_string()][0];
    assert_eq!(json!([arriving["state"], arriving["primary"]]), json!(["INITIALIZING", true]));
    // The rig serves only the primary's node.
    let shards = &rig.ask("GET /_stats", "").json()["_shards"];
    assert_eq!(json!([shards["successful"], shards["failures"][0]["node"]]), json!([1, replica.node]));
}

#[test]
fn health_metrics_one_index_and_one_page_cost_the_same_among_many_indices() {
    let rig = Rig::start();
    let lines = [
        "GET /_cluster/health",
        "GET /_cat/health",
        "GET /metrics",
        "GET /_cluster/health/a?level=shards",
        "GET /_cat/indices/a",
        "GET /_cat/shards/a",
        "GET /_cat/shards/a*",
        "GET /a/_doc/1",
        "GET /_list/indices?size=1",
        "GET /_list/shards?size=2",
    ];
    ["a", "b"].into_iter().for_each(|name| drop(rig.create(name, json!({}), json!({}))));
    let among_few = lines.map(|line| rig.looks_for(line));
    let many = (0..200).map(|number| Change::PutIndex(crate::rig::index(&format!("z-{number}"), json!({}), json!({}))));
    rig.catch_up(rig.peers.publish(many.collect()));
    assert_eq!(lines.map(|line| rig.looks_for(line)), among_few);
    assert!(among_few[..3] == [0; 3] && rig.looks_for("GET /_cat/indices") > 200);
}

#[test]
fn pages_list_every_row_once_even_if_an_index_goes_between_them() {
    let rig = Rig::start();
    let indices = ["a", "b", "c", "d"].map(|name| rig.create(name, json!({"number_of_shards": 3}), json!({})));
    let pages = |path: &str, query: &str| {
        let (mut pages, mut resume) = (Vec::new(), Some(String::new()));
        while let Some(from) = resume {
            let text = rig.ask(&format!("GET /_list/{path}?{query}{from}"), "").text().to_owned();
            let (rows, token) = text.split_once("next_token ").unwrap();
            pages.push(rows.replace(' ', "").trim_end().replace('\n', " "));
            resume = (token != "null\n").then(|| format!("&next_token={}", token.trim()));
        }
        pages
    };
    assert_eq!(pages("indices", "h=i&size=3"), ["a b c", "d"]);
    assert_eq!(pages("indices/*,-c", "h=i&size=2&sort=desc"), ["d b", "a"]);
    assert_eq!(pages("shards/a,b", "h=i,s&size=5"), ["a0 a0 a1 a1", "a2 a2 b0 b0", "b1 b1 b2 b2"]);
    assert_eq!(pages("shards/a", "h=s&size=1"), ["0 0", "1 1", "2 2"]);

    let first = rig.ask("GET /_list/indices?format=json&h=i&size=1", "").json();
    assert_eq!(first["indices"], json!([{"i": "a"}]));
    rig.catch_up(rig.peers.publish(vec![Change::DeleteIndex(indices[1].id)]));
    let rest = format!("GET /_list/indices?format=json&h=i&next_token={}", first["next_token"].as_str().unwrap());
    assert_eq!(rig.ask(&rest, "").json(), json!({"next_token": null, "indices": [{"i": "c"}, {"i": "d"}]}));

    for (query, name) in
        [("size=0", "[size]"), ("size=5001", "[size]"), ("sort=up", "[up]"), ("next_token=x", "[next_token]")]
    {
        let (status, reason) = rig.ask(&format!("GET /_list/indices?{query}"), "").refusal();
        assert!(status == 400 && reason.contains(name), "{query}: {reason}");
    }
}
