use serde_json::{Value, json};
use shoal_model::{Change, CopyState, Expect, Leftover, LeftoverState, NodeId, PrimaryTerm, SeqNo, ShardRouting};
use shoal_rpc::documents::{Action, Write};

use crate::rig::{Answer, Rig, SOURCE, eventually, routing};

fn bulk(rig: &Rig, url: &str, lines: &[&str]) -> Answer {
    rig.ask(&format!("POST {url}"), &(lines.join("\n") + "\n"))
}

/// Each item's status, index and id.
fn items(answer: &Answer) -> Vec<String> {
    let body = answer.json();
    let items = body["items"].as_array().unwrap().iter().flat_map(|item| item.as_object().unwrap().values());
    items
        .map(|it| format!("{} {} {}", it["status"], it["_index"].as_str().unwrap(), it["_id"].as_str().unwrap()))
        .collect()
}

fn sent(rig: &Rig) -> Vec<Write> {
    rig.peers.writes.lock().drain(..).flatten().flat_map(|shard| shard.writes.to_vec()).collect()
}

#[test]
fn a_bulk_is_answered_compactly_and_a_bad_item_fails_alone() {
    let rig = Rig::start();
    let lines = [
        r#"{"index":{"_id":"a\"b"}}"#,
        "{}",
        r#"{"create":{"_id":2}}"#,
        "bad",
        r#"{"delete":{"_id":"c"}}"#,
        r#"{"update":{"_id":"d","_source":"a"}}"#,
        r#"{"doc":{}}"#,
    ];
    let answer = bulk(&rig, "/logs/_bulk", &lines);
    let expected = concat!(
        r#""errors":true,"items":[{"index":{"_index":"logs","_id":"a\"b","_version":1,"result":"created","#,
        r#""_shards":{"total":2,"successful":1,"failed":0},"_seq_no":0,"_primary_term":1,"status":201}},"#,
        r#"{"create":{"_index":"logs","_id":"2","status":400,"error":{"type":"parsing_exception","reason":"bad"}}},"#,
        r#"{"delete":{"_index":"logs","_id":"c","_version":1,"result":"not_found","#,
        r#""_shards":{"total":2,"successful":1,"failed":0},"_seq_no":2,"_primary_term":1,"status":404}},"#,
        r#"{"update":{"_index":"logs","_id":"d","_version":1,"result":"noop","#,
        r#""_shards":{"total":0,"successful":0,"failed":0},"_seq_no":3,"_primary_term":1,"#,
        r#""get":{"_seq_no":3,"_primary_term":1,"found":true,"_source":{"a":1.50}},"status":200}}]}"#,
    );
    assert_eq!(answer.text().split_once(',').unwrap().1, expected);
}

#[test]
fn documents_are_forwarded_as_they_were_sent() {
    let rig = Rig::start();
    let body = "\u{feff}\r\n { \"index\" : {\"_type\":\"t\",\"_id\":1.50,\"routing\":null} }\r\n {\"a\": 1e3} \r\n \t\n\
                {\"create\":{\"routing\":\"\\u00e9\"}}\n\n{\"index\":{\"_id\":\"last\"}}\n";
    assert_eq!(rig.ask("PUT /logs/_bulk?routing=r", body).json()["errors"], false);
    let describe = |write: &Write| {
        let Action::Index(source) = &write.action else { panic!("{write:?}") };
        (write.id.len(), write.routing.clone().unwrap(), write.expect, source.clone())
    };
    let expected = [
        (4, "r".into(), Expect::Anything, " {\"a\": 1e3} ".into()),
        (20, "é".into(), Expect::FreshId, "".into()),
        (4, "r".into(), Expect::Anything, "".into()),
    ];
    assert_eq!(sent(&rig).iter().map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn one_request_to_the_node_keeps_each_shards_writes_in_order_under_any_name() {
    let rig = Rig::start();
    let index = rig.create("logs", json!({"number_of_shards": 7}), json!({"alias": {}}));
    let mut random = fastrand::Rng::with_seed(5);
    let ids: Vec<String> = (0..5_000).map(|_| random.u32(..500).to_string()).collect();
    let pair =
        |(place, id)| format!("{}\n{place}", json!({"index": {"_index": (["logs", "alias"][place % 2]), "_id": id}}));
    let lines: Vec<String> = ids.iter().enumerate().map(pair).collect();
    let answer = bulk(&rig, "/_bulk", &[&lines.join("\n")]);
    assert_eq!(items(&answer), ids.iter().map(|id| format!("201 logs {id}")).collect::<Vec<_>>());

    let (requests, answer) = (rig.peers.writes.lock(), answer.json());
    assert_eq!((requests.len(), requests[0].len()), (1, 7));
    for shard in &requests[0] {
        let places = (0..ids.len()).filter(|place| index.keys.shard_of(&ids[*place], None) == shard.shard.number);
        assert_eq!(places.clone().count(), shard.writes.len());
        for ((place, write), seq_no) in places.zip(shard.writes.iter()).zip(0..) {
            assert!(matches!(&write.action, Action::Index(source) if *source == place.to_string()));
            assert_eq!(answer["items"][place]["index"]["_seq_no"], seq_no);
        }
    }
}

#[test]
fn an_item_that_cannot_be_routed_fails_alone() {
    let rig = Rig::start();
    rig.create("logs", json!({}), json!({"routed": {"index_routing": "r"}, "both": {}}));
    rig.create("frozen", json!({"blocks.write": true}), json!({"both": {}}));
    let cases = [
        (json!({"_index": "routed"}), "201 logs 1"),
        (json!({"_index": "routed", "routing": "other"}), "400 logs 1"),
        (json!({"_index": "both"}), "400 both 1"),
        (json!({"_index": "frozen"}), "403 frozen 1"),
        (json!({"_index": "Upper"}), "400 Upper 1"),
        (json!({"_index": "never"}), "404 never 1"),
        (json!({"_index": "logs", "require_alias": true}), "404 logs 1"),
        (json!({"_index": "unborn", "require_alias": "true"}), "404 unborn 1"),
        (json!({"_index": "piped", "pipeline": "p"}), "400 piped 1"),
        (json!({"_index": "logs", "_id": ""}), "400 logs "),
        (json!({"_index": "new"}), "201 new 1"),
    ];
    let line = |mut metadata: Value| {
        metadata.as_object_mut().unwrap().entry("_id").or_insert(1.into());
        format!("{}\n{{}}", json!({ "index": metadata }))
    };
    let lines: Vec<String> = cases.iter().map(|(metadata, _)| line(metadata.clone())).collect();
    assert_eq!(items(&bulk(&rig, "/_bulk", &[&lines.join("\n")])), cases.map(|(_, expected)| expected));
    assert_eq!(sent(&rig).iter().map(|write| write.routing.as_deref()).collect::<Vec<_>>(), [Some("r"), None]);
    for line in ["DELETE /absent/_doc/1", "GET /absent/_doc/1", "GET /unborn/_doc/1", "GET /piped/_doc/1"] {
        assert_eq!(rig.ask(line, "").json()["error"]["type"], "index_not_found_exception", "{line}");
    }
}

#[test]
fn a_malformed_bulk_writes_nothing() {
    let rig = Rig::start();
    let cases = [
        ("[]\n", "line [3], expected START_OBJECT but found [START_ARRAY]"),
        ("{}\n", "line [3], expected FIELD_NAME but found [END_OBJECT]"),
        ("{\"put\":{}}\n", "expected one of [create, delete, index, update] but found [put]"),
        ("{\"index\":1}\n", "expected START_OBJECT or END_OBJECT but found [VALUE_NUMBER]"),
        ("{\"index\":{},\"more\":1}\n{}\n", "expected END_OBJECT but found [more]"),
        ("{\"index\":{}}{}\n", "at [line: 3, column: 13]"),
        ("{\"index\":{\"_id\":[1]}}\n", "expected a simple value for field [_id] but found [START_ARRAY]"),
        ("{\"index\":{\"_id\":1,\"_id\":2}}\n", "Duplicate field '_id'"),
        ("{\"index\":{\"_routing\":1}}\n", "line [3] contains an unknown parameter [_routing]"),
        ("{\"index\":{\"version\":\"x\"}}\n", "For input string: \"x\""),
        ("{\"delete\":{}}\n{\"delete\":{\"_index\":\"\",\"_id\":1}}\n", "1: id is missing;2: index is missing;"),
        ("{\"update\":{\"_id\":1}}\n{\"dac\":{}}\n", "[UpdateRequest] unknown field [dac] did you mean [doc]?"),
        ("{\"update\":{\"_id\":1}}\n{\"doc\":[]}\n", "doc doesn't support values of type: START_ARRAY"),
        ("{\"update\":{\"_id\":1}}\n{}\n", "1: script or doc is missing;"),
        ("{\"index\":{}}\n{}", "must be terminated by a newline [\\n]"),
    ];
    for (tail, reason) in cases {
        let (status, refusal) = rig.ask("POST /logs/_bulk", &format!("{{\"index\":{{}}}}\n{{}}\n{tail}")).refusal();
        assert!(status == 400 && refusal.ends_with(reason), "{tail}: {refusal}");
    }
    assert!(sent(&rig).is_empty());
}

#[test]
fn conditions_become_what_the_shard_expects() {
    let rig = Rig::start();
    let cases = [
        ("PUT /logs/_doc/1", Expect::Anything),
        ("PUT /logs/_doc/1?op_type=CREATE", Expect::Absent),
        ("POST /logs/_create/1", Expect::Absent),
        ("POST /logs/_doc", Expect::FreshId),
        ("PUT /logs/_doc/1?version=0&version_type=external", Expect::VersionBelow(0)),
        ("DELETE /logs/_doc/1?version=5&version_type=external_gte", Expect::VersionUpTo(5)),
        ("POST /logs/_update/1?if_seq_no=0&if_primary_term=2", Expect::Operation(SeqNo(0), PrimaryTerm(2))),
    ];
    for (line, expect) in cases {
        rig.ask(line, r#"{"doc":{}}"#);
        assert_eq!(sent(&rig)[0].expect, expect, "{line}");
    }
    let refusals = [
        ("PUT /logs/_doc/1?version=3", "1: internal versioning can not be used"),
        ("PUT /logs/_doc/1?version_type=external", "1: illegal version value [-3] for version type [EXTERNAL];"),
        ("PUT /logs/_doc/1?if_seq_no=1", "1: ifSeqNo is set, but primary term is [0];"),
        ("PUT /logs/_doc/1?if_seq_no=-1", "sequence numbers must be non negative. got [-1]."),
        ("PUT /logs/_create/1?version=3", "1: create operations do not support explicit versions."),
        ("POST /logs/_update/1?if_seq_no=1&if_primary_term=1&retry_on_conflict=1", "can not be retried;"),
        (&format!("PUT /logs/_doc/{}", "x".repeat(513)), "must be no longer than 512 bytes but was: 513;"),
    ];
    for (line, reason) in refusals {
        let (status, refusal) = rig.ask(line, r#"{"doc":{}}"#).refusal();
        assert!(status == 400 && refusal.contains(reason), "{line}: {refusal}");
    }
}

#[test]
fn an_update_carries_its_parts() {
    let rig = Rig::start();
    rig.ask(
        "POST /logs/_update/1?retry_on_conflict=3",
        r#"{"doc": {"a":1.0} ,"upsert":{"b":2},"detect_noop":"false"}"#,
    );
    rig.ask("POST /logs/_update/1", r#"{"doc":{"a":1},"upsert":{"b":2},"doc_as_upsert":true,"_source":true}"#);
    let describe = |write: Write| {
        let Action::Update(it) = write.action else { panic!("{write:?}") };
        (it.doc, it.upsert.unwrap(), it.detect_noop, it.retry_on_conflict, it.return_source)
    };
    let expected = [
        (r#"{"a":1.0}"#.into(), r#"{"b":2}"#.into(), false, 3, false),
        (r#"{"a":1}"#.into(), r#"{"a":1}"#.into(), true, 0, true),
    ];
    assert_eq!(sent(&rig).into_iter().map(describe).collect::<Vec<_>>(), expected);
    let scripted = rig.ask("POST /logs/_update/1", r#"{"script":"ctx._source.a++","doc":{}}"#);
    assert_eq!(scripted.refusal(), (400, "Validation Failed: 1: can't provide both script and doc;".into()));
}

#[test]
fn a_shard_that_is_not_ready_holds_up_only_its_own_writes() {
    let rig = Rig::start();
    let [_, starting, failed] = ["ready", "starting", "failed"].map(|name| rig.create(name, json!({}), json!({})));
    let leftovers = vec![Leftover { node: NodeId::random(), copy: None, state: LeftoverState::Damaged }];
    let lost = ShardRouting { failure: Some("bad checksum".into()), leftovers, ..ShardRouting::default() };
    rig.catch_up(rig.peers.publish(vec![
        Change::PutShard(starting.shard(0), routing(CopyState::Initializing)),
        Change::PutShard(failed.shard(0), lost),
    ]));
    let reason = "[starting][0] primary shard is not active Timeout: [5ms]";
    assert_eq!(rig.ask("PUT /starting/_doc/1?timeout=5ms", "{}").refusal(), (503, reason.into()));
    let reason = "[ready][0] Not enough active copies to meet shard count of [ALL] (have 1, needed 2). Timeout: [5ms]";
    assert_eq!(
        rig.ask("PUT /ready/_doc/1?timeout=5ms&wait_for_active_shards=all", "{}").refusal(),
        (503, reason.into())
    );
    assert!(rig.ask("GET /failed/_doc/1", "").refusal().1.ends_with("bad checksum"));

    let body =
        ["starting", "failed", "ready"].map(|name| format!("{}\n{{}}\n", json!({"index": {"_index": name, "_id": 1}})));
    let waiting = rig.send("POST /_bulk?timeout=-1", &["Content-Type: application/json"], body.concat().as_bytes());
    eventually(|| rig.peers.writes.lock().len() == 1);
    rig.peers.publish(vec![Change::PutShard(starting.shard(0), routing(CopyState::Started))]);
    assert_eq!(items(&Answer::read(waiting)), ["201 starting 1", "503 failed 1", "201 ready 1"]);
}

#[test]
fn a_get_shows_what_was_asked_for() {
    let rig = Rig::start();
    assert_eq!(rig.ask("PUT /logs/_doc/a%2Fb?routing=r", "{}").header("location"), Some("/logs/_doc/a%2Fb?routing=r"));
    let found = r#"{"_index":"logs","_id":"1","_version":2,"_seq_no":3,"_primary_term":1,"found":true"#;
    let cases = [
        ("", format!(r#","_source":{SOURCE}}}"#)),
        ("?_source=false&_source_includes=a&version=2", "}".into()),
        ("?_source=b&_source_excludes=b.no", r#","_source":{"b":{"c":[]}}}"#.into()),
        ("?stored_fields=x,y", r#","fields":{"x":[1],"y":[1]}}"#.into()),
        ("?stored_fields=x,_source", format!(r#","_source":{SOURCE},"fields":{{"x":[1]}}}}"#)),
    ];
    for (query, rest) in cases {
        assert_eq!(rig.ask(&format!("GET /logs/_doc/1{query}"), "").text(), format!("{found}{rest}"));
    }
    assert_eq!(rig.ask("GET /logs/_doc/absent", "").text(), r#"{"_index":"logs","_id":"absent","found":false}"#);
    assert_eq!(rig.ask("GET /logs/_source/absent", "").refusal(), (404, "Document not found [logs]/[absent]".into()));
    assert_eq!(rig.ask("GET /logs/_doc/1?version=7", "").status, 409);
    assert_eq!([rig.ask("HEAD /logs/_doc/1", "").status, rig.ask("HEAD /logs/_source/absent", "").status], [200, 404]);
}

#[test]
fn a_multi_get_answers_in_order_and_fails_each_document_alone() {
    let rig = Rig::start();
    rig.create("logs", json!({"number_of_shards": 3}), json!({}));
    let body = json!({"docs": [{"_id": 1, "_source": "a"}, {"_index": "nowhere", "_id": 2}], "ids": ["absent", 4]});
    let answer = rig.ask("GET /logs/_mget?_source=false", &body.to_string()).json();
    let docs = answer["docs"].as_array().unwrap();
    assert_eq!(docs.iter().map(|doc| doc["_id"].as_str().unwrap()).collect::<Vec<_>>(), ["1", "2", "absent", "4"]);
    assert_eq!(docs[0]["_source"], json!({"a": 1.5}));
    assert_eq!(docs[1]["error"]["root_cause"][0]["reason"], "no such index [nowhere]");
    assert_eq!((&docs[2]["found"], &docs[3]["found"], docs[3].get("_source")), (&json!(false), &json!(true), None));
    let reason = "Validation Failed: 1: index is missing for doc 0;2: id is missing for doc 1;";
    assert_eq!(rig.ask("POST /_mget", r#"{"docs":[{"_id":1},{"_index":"logs"}]}"#).refusal(), (400, reason.into()));
}
