//! Data streams, rollover, date-math names and closed indices.

use serde_json::json;

use crate::harness::{Server, lines};

#[test]
fn a_data_stream_takes_only_new_timed_documents_and_rolls_over() {
    let server = Server::start();
    let template =
        json!({"index_patterns": "logs-*", "data_stream": {}, "template": {"settings": {"number_of_shards": 2}}});
    server.send("PUT /_index_template/logs", template).has_status(200);
    server.call("PUT /logs-web").has_status(400).mentions("creates data streams only");
    server.send("POST /logs-web/_doc", json!({"@timestamp": 5})).is(201, json!({"_index": ".ds-logs-web-000001"}));
    for untimed in [json!({"a": 1}), json!({"@timestamp": [1, 2]}), json!({"@timestamp": null})] {
        server.send("POST /logs-web/_doc", untimed).has_status(400).mentions("single-valued timestamp");
    }
    let timed = json!({"@timestamp": 9});
    server.send("PUT /logs-web/_doc/1", &timed).has_status(400).mentions("op_type of create");
    server.send("PUT /logs-web/_create/1?routing=a", &timed).has_status(400).mentions("custom routing");
    server.send("POST /.ds-logs-web-000001/_doc", &timed).has_status(400).mentions("target corresponding data stream");

    server.call("POST /logs-web/_refresh").has_status(200);
    let conditions = |docs| json!({"conditions": {"max_docs": docs, "max_age": "60s"}});
    server.send("POST /logs-web/_rollover", conditions(2)).ok(json!({"rolled_over": false}));
    server.send("POST /logs-web/_rollover", conditions(1)).ok(json!({
        "new_index": ".ds-logs-web-000002", "rolled_over": true, "conditions": {"[max_docs: 1]": true, "[max_age: 1m]": false},
    }));

    let server = server.kill().start();
    let bulk = lines([json!({"create": {"_id": "x"}}), timed.clone()]);
    server
        .send("POST /logs-web/_bulk?refresh", bulk)
        .ok(json!({"items": [{"create": {"_index": ".ds-logs-web-000002"}}]}));
    assert_eq!(["logs-web", "logs*", "_all", "logs*,-logs-web"].map(|name| server.count(name)), [2, 2, 2, 0]);
    server.call("GET /_data_stream/logs*").ok(json!({"data_streams": [{"generation": 2, "template": "logs"}]}));
    server
        .call("GET /_data_stream/_stats")
        .ok(json!({"backing_indices": 2, "data_streams": [{"maximum_timestamp": 9}]}));
    server.call("DELETE /.ds-logs-web-000002/_doc/x").has_status(200);

    server.call("DELETE /.ds-logs-web-000002").has_status(400).mentions("write index");
    server.call("DELETE /_index_template/logs").has_status(400).mentions("[logs-web]");
    let rival = json!({"index_patterns": "logs-w*", "priority": 1});
    server.send("PUT /_index_template/rival", rival).has_status(400).mentions("[logs-web]");
    server.call("DELETE /*").has_status(200);
    server.call("DELETE /.ds-logs-web-000001").has_status(200);
    server.call("GET /_resolve/index/l*").ok(json!({"data_streams": [{"backing_indices": [".ds-logs-web-000002"]}]}));
    server.call("DELETE /_data_stream/logs-web").has_status(200);
    server.call("GET /.ds-logs-web-000002").has_status(404);
    server.call("DELETE /_index_template/logs").has_status(200);
}

#[test]
fn no_request_fails_while_a_data_stream_rolls_over() {
    let server = Server::start();
    let template = json!({"index_patterns": "s", "data_stream": {"timestamp_field": {"name": "event.at"}}});
    server.send("PUT /_index_template/s", template).has_status(200);
    server.call("PUT /_data_stream/s").has_status(200);
    let written = std::thread::scope(|scope| {
        let roller = scope.spawn(|| (0..20).for_each(|_| drop(server.call("POST /s/_rollover").has_status(200))));
        let mut written = 0;
        while !roller.is_finished() {
            server.send("POST /s/_doc", json!({"event": {"at": written}})).has_status(201);
            server.call("GET /s/_search").ok(json!({"_shards": {"failures": null}}));
            written += 1;
        }
        written
    });
    server.call("POST /s/_refresh").has_status(200);
    assert_eq!(server.count("s"), written);
}

#[test]
fn an_alias_rolls_over_to_a_name_with_the_date_and_the_next_number() {
    let server = Server::start();
    let aliases = json!({"aliases": {"kept": {"is_write_index": true, "filter": {"term": {"a": 1}}}, "moved": {}}});
    let dated = "%3Clogs-%7B2024-02-29%7C%7C%2B1y%7Byyyy-MM-dd%7D%7D-1%3E";
    server.send(&format!("PUT /{dated}"), aliases).ok(json!({"index": "logs-2025-02-28-1"}));
    server.send(&format!("PUT /{dated}/_doc/1"), json!({"a": 1})).is(201, json!({"_index": "logs-2025-02-28-1"}));
    server.call(&format!("GET /{dated}/_doc/1")).ok(json!({"found": true}));

    server.call("POST /kept/_rollover").ok(json!({"new_index": "logs-2025-02-28-000002"}));
    server.call("POST /moved/_rollover").fails(400, "resource_already_exists_exception");
    server
        .send("POST /moved/_rollover/other", json!({"settings": {"number_of_shards": 2}}))
        .ok(json!({"rolled_over": true}));
    server.call("GET /_alias").ok(json!({
        "logs-2025-02-28-1": {"aliases": {"kept": {"is_write_index": false}, "moved": null}},
        "logs-2025-02-28-000002": {"aliases": {"kept": {"is_write_index": true, "filter": {"term": {"a": 1}}}}},
        "other": {"aliases": {"moved": {}}},
    }));
    server.call("POST /moved/_rollover").has_status(400).mentions("does not match pattern");
    server.send("POST /kept/_rollover", json!({"conditions": {"max_doc": 1}})).has_status(400).mentions("[max_doc]");
}

#[test]
fn a_closed_index_keeps_its_documents_and_can_change_its_analyzers() {
    let server = Server::start();
    let analysis = |kind: &str| json!({"analysis": {"analyzer": {"own": {"type": kind}}}});
    let mappings = json!({"properties": {"t": {"type": "text", "analyzer": "own"}}});
    server.send("PUT /books", json!({"settings": analysis("keyword"), "mappings": mappings})).has_status(200);
    server.send("PUT /books/_doc/1", json!({"t": "Old Man"})).has_status(201);
    server.send("PUT /books/_settings", analysis("simple")).has_status(400).mentions("open indices");
    server.call("POST /books/_close").ok(json!({"indices": {"books": {"closed": true}}}));

    let server = server.kill().start();
    for line in ["GET /books/_search", "GET /books/_doc/1", "DELETE /books/_doc/1", "POST /books/_refresh"] {
        server.call(line).fails(400, "index_closed_exception");
    }
    assert_eq!(server.count("b*"), 0);
    server.call("GET /books/_search?ignore_unavailable=true").ok(json!({"_shards": {"total": 0}}));
    server.send("PUT /books/_settings", json!({"number_of_shards": 2})).has_status(400).mentions("not updateable");
    server.send("PUT /books/_settings", analysis("none")).has_status(400).mentions("[none]");
    server.send("PUT /books/_settings", json!({"analysis.analyzer.own.type": null})).has_status(400).mentions("own");
    server.send("PUT /books/_settings", analysis("simple")).has_status(200);
    server.call("POST /b*/_open").ok(json!({"shards_acknowledged": true}));

    server.send("PUT /books/_doc/2?refresh", json!({"t": "Old Man"})).has_status(201);
    assert_eq!(server.call("GET /books/_search?q=t:old").ids(), ["2"]);
    server.call("PUT /books/_block/write").ok(json!({"indices": [{"name": "books", "blocked": true}]}));
    server.call("DELETE /books/_doc/1").fails(403, "cluster_block_exception");
    assert_eq!(server.count("books"), 2);
}
