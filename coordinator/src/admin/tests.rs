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
