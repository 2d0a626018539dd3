//! A queue of bulk lines. A broker takes seconds to start, so one serves every case in turn.

use serde_json::{Value, json};

use super::broker::Broker;
use super::{
    ALLOW_LOOPBACK, authorities, backs_off, block_writes, documents, follows, holds, server, settles, status_when,
    steer,
};
use crate::harness::{Server, lines};

pub fn index(id: impl Into<Value>, document: Value) -> String {
    lines([json!({"index": {"_id": id.into()}}), document])
}

#[test]
fn a_queue_is_written_in_order_and_nothing_leaves_it_unaccounted_for() {
    let (mut broker, server) = (Broker::start(), server());
    for (options, words) in [
        (json!({"queue": "absent"}), "no queue 'absent'"),
        (json!({"password": "wrong"}), "ACCESS"),
        (json!({"vhost": "absent"}), "vhost absent not found"),
        (json!({"prefetch": 0}), "from 1 to 10000"),
    ] {
        server.send("PUT /_river/q", broker.river("events", options)).has_status(400).mentions(words);
    }
    let options = json!({"tls": true, "port": broker.ports[1], "certificate_authorities": authorities(broker.dir.path()),
        "prefetch": 10, "other_indices": ["logs-*"]});
    server.send("PUT /_river/q", broker.river("events", options)).has_status(200);
    every_action_is_applied_in_order(&broker, &server);
    poison_is_recorded_and_passed_over(&broker, &server);
    let server = a_message_stays_until_its_write_is_acknowledged(&broker, server);

    broker.kill();
    backs_off(&server, "q", "the source at");
    broker.restart();
    broker.publish([index("after", json!({"n": 1}))]);
    settles(|| (documents(&server, "events").contains_key("after"), true));
    status_when(&server, "q", |status| status["lag"]["messages"] == 0);
    broker.delete_queue();
    backs_off(&server, "q", "no queue 'bulk'");
    server.call("DELETE /_river/q").ok(json!({"acknowledged": true}));
    assert!(!server.call("GET /_cat/indices?expand_wildcards=all").text().contains("rejected"));
}

fn every_action_is_applied_in_order(broker: &Broker, server: &Server) {
    let count = lines([json!({"update": {"_id": "a"}}), json!({"script": "ctx._source.n = ctx._source.n * 2 + 1"})]);
    let elsewhere = lines([json!({"create": {"_index": "logs-1", "_id": "l"}}), json!({"n": 0})]);
    let delete = |id| json!({"delete": {"_id": id}}).to_string();
    let first = [delete("early"), index("a", json!({"n": 0})) + &index("b", json!({"n": 0})), delete("b"), elsewhere];
    broker.publish(first.into_iter().chain(std::iter::repeat_n(count, 30)));
    holds(server, "events", json!({"a": {"n": (1 << 30) - 1}}));
    holds(server, "logs-1", json!({"l": {"n": 0}}));
    assert_eq!(follows(server, "q")["rejected"], 0);
}

fn poison_is_recorded_and_passed_over(broker: &Broker, server: &Server) {
    let poison: [Vec<u8>; 7] = [
        b"\xff\xfe not even text".into(),
        b"".into(),
        // The next message must not be taken for its document.
        br#"{"index":{"_id":"lonely"}}"#.into(),
        lines([json!({"index": {"_index": "forbidden"}}), json!({})]).into(),
        lines([json!({"index": {"_id": "odd", "colour": "red"}}), json!({})]).into(),
        b"{\"index\":{\"_id\":\"torn\"}}\n{\"n\":".into(),
        (index("bad", json!({"n": "many"})) + &index("good", json!({"n": 1}))).into(),
    ];
    broker.publish(poison.into_iter().flat_map(|message| [message, index("a", json!({"n": 2})).into()]));
    settles(|| (broker.waiting("dead"), 7));
    holds(server, "events", json!({"a": {"n": 2}, "good": {"n": 1}}));
    let rejected = server.call("GET /_river/q/_rejected").ok(json!({"total": 7}));
    rejected.mentions("not in [other_indices]").mentions("unknown parameter [colour]").mentions("not even text");
    server.call("GET /forbidden").has_status(404);
}

fn a_message_stays_until_its_write_is_acknowledged(broker: &Broker, server: Server) -> Server {
    block_writes(&server, "events", "write", true);
    broker.publish((0..50).map(|n| index(n, json!({"n": n}))));
    backs_off(&server, "q", "cluster_block_exception");
    settles(|| (broker.waiting("bulk") >= 40 && broker.waiting("bulk") < 50, true));
    let stopped = server.kill();
    settles(|| (broker.waiting("bulk") >= 50, true));
    let server = stopped.start_with(&[ALLOW_LOOPBACK]);
    block_writes(&server, "events", "write", false);
    settles(|| (documents(&server, "events").len(), 52));

    // Without ids, a write that was made again would show.
    broker.publish((0..600).map(|n| lines([json!({"index": {"_index": "logs-2"}}), json!({"n": n})])));
    steer(&server, "q", "_pause");
    steer(&server, "q", "_resume");
    let server = server.stop().start_with(&[ALLOW_LOOPBACK]);
    broker.publish([lines([json!({"index": {"_index": "logs-2", "_id": "last"}}), json!({})])]);
    settles(|| (documents(&server, "logs-2").contains_key("last"), true));
    assert_eq!((documents(&server, "logs-2").len(), broker.waiting("dead")), (601, 7));
    server
}
