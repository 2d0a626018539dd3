use serde_json::{Value, json};

use super::server_with_catches;
use crate::harness::{Server, lines};

#[test]
fn a_script_updates_deletes_or_leaves_a_document() {
    let server = Server::start();
    let update = |id: &str, body: Value| server.send(&format!("POST /stock/_update/{id}?_source=true"), body);
    let add = json!({"source": "ctx._source.n += params.by; ctx._source.id = ctx._id", "params": {"by": 2}});
    update("a", json!({"script": add})).fails(404, "document_missing_exception");
    update("a", json!({"script": add, "upsert": {"n": 1}})).is(201, json!({"get": {"_source": {"n": 1}}}));
    update("a", json!({"script": add})).ok(json!({"_version": 2, "get": {"_source": {"n": 3, "id": "a"}}}));
    update("b", json!({"script": add, "upsert": {"n": 5}, "scripted_upsert": true}))
        .is(201, json!({"get": {"_source": {"n": 7}}}));

    update("a", json!({"script": "ctx._source.n = 0; ctx.op = 'none'"})).ok(json!({"result": "noop", "_version": 2}));
    update("a", json!({"script": "ctx._source.n = 0; ctx._source.x.y = 1"}))
        .fails(400, "illegal_argument_exception")
        .mentions("HERE");
    update("a", json!({"script": "ctx._source.ctx = ctx"}))
        .fails(400, "illegal_argument_exception")
        .mentions("self-referencing");
    update("a", json!({"script": "ctx._source.n = 'many'"})).fails(400, "mapper_parsing_exception");
    server.call("GET /stock/_doc/a").ok(json!({"_source": {"n": 3}}));

    let declined = json!({"script": "ctx.op = 'none'", "upsert": {}, "scripted_upsert": true});
    update("c", declined).ok(json!({"result": "noop", "_version": -1, "get": {"found": false}}));
    server.call("GET /stock/_doc/c").has_status(404);

    let (action, countdown) =
        (json!({"update": {"_id": "a"}}), json!({"script": "if (--ctx._source.n == 0) ctx.op = 'delete'"}));
    let results = ["updated", "updated", "deleted"].map(|result| json!({"update": {"result": result}}));
    server
        .send("POST /stock/_bulk", lines([action, countdown].into_iter().cycle().take(6)))
        .ok(json!({"items": results}));
    server.call("GET /stock/_doc/a").has_status(404);
}

#[test]
fn stored_scripts_are_checked_used_and_deleted() {
    let server = server_with_catches(2);
    let script = json!({"lang": "painless", "source": "ctx._source.kilos *= params.by"});
    server.send("PUT /_scripts/scale/score", json!({"script": script})).fails(400, "script_exception");
    server.send("PUT /_scripts/scale/update", json!({"script": script})).ok(json!({"acknowledged": true}));
    server.call("GET /_scripts/scale").ok(json!({"found": true, "script": script}));
    let update = json!({"script": {"id": "scale", "params": {"by": 3}}, "_source": true});
    server.send("POST /catches/_update/0", &update).ok(json!({"get": {"_source": {"kilos": 30}}}));
    server.call("DELETE /_scripts/scale").has_status(200);
    server.call("DELETE /_scripts/scale").fails(404, "resource_not_found_exception");
    server.send("POST /catches/_update/0", &update).has_status(400).mentions("unable to find script [scale]");
}

#[test]
fn a_script_reads_every_kind_of_column() {
    let server = server_with_catches(1);
    let document =
        json!({"fish": ["sole", "cod"], "kilos": 4, "at": "2024-02-29", "from": "10.0.0.7", "sold": true, "new": 1.5});
    let execute = |context: &str, script: Value| {
        let setup = json!({"index": "catches", "document": document});
        server.send(
            "POST /_scripts/painless/_execute",
            json!({"script": script, "context": context, "context_setup": setup}),
        )
    };
    for fact in [
        "doc.fish == ['cod', 'sole'] && doc['fish'].value == 'cod' && doc['fi' + 'sh'].size() == 2",
        "doc.kilos.value instanceof Long && doc['new'].value == 1.5 && doc.sold.value",
        "doc.at.value.dayOfYear == 60 && doc.from.value == '10.0.0.7' && doc._index.value == 'catches'",
        "params._source.fish[0] == 'sole' && !doc.containsKey('nope')",
    ] {
        execute("filter", json!({"source": fact})).ok(json!({"result": true}));
    }
    let formula = json!({"lang": "expression", "source": "doc['kilos'].value / 8 + doc['at'].date.monthOfYear"});
    execute("score", formula).ok(json!({"result": 2.5}));
    execute("score", json!("decayDateExp('2024-02-27', '2d', '0', 0.25, doc.at.value)")).ok(json!({"result": 0.25}));
    let thrown =
        json!({"error": {"root_cause": [{"type": "script_exception"}], "caused_by": {"type": "arithmetic_exception"}}});
    execute("score", json!("doc.kilos.value / 0")).is(400, thrown);
    execute("score", json!("doc.nope.value")).fails(400, "script_exception").mentions("No field found for [nope]");
    execute("score", json!("doc.note.size()")).fails(400, "script_exception").mentions("Text fields are not optimised");
}

#[test]
fn templates_render_searches() {
    let server = server_with_catches(2);
    let source =
        json!({"query": {"term": {"fish": "{{fish}}"}}, "sort": "kilos", "size": "{{size}}{{^size}}2{{/size}}"});
    server.send("PUT /_scripts/by_fish", json!({"script": {"lang": "mustache", "source": source}})).has_status(200);
    let request = |fish: &str| json!({"id": "by_fish", "params": {"fish": fish}});
    assert_eq!(server.send("POST /catches/_search/template", request("cod")).ids(), ["0", "3"]);
    let hostile = r#"x"}},"size":9,"q":{"t":{"f":""#;
    server
        .send("POST /_render/template", request(hostile))
        .ok(json!({"template_output": {"query": {"term": {"fish": hostile}}}}));
    let many = lines([json!({}), request("herring"), json!({}), json!({"id": "nope"})]);
    let responses = json!([{"hits": {"total": {"value": 1}}}, {"status": 404}]);
    server.send("POST /catches/_msearch/template", many).ok(json!({"responses": responses}));
}

#[test]
fn a_ranking_is_measured_against_ratings() {
    let server = server_with_catches(2);
    let ratings = [json!({"_index": "catches", "_id": "3", "rating": 1})];
    let requests = json!([
        {"id": "cod", "template_id": "fish", "params": {"fish": "cod"}, "ratings": ratings},
        {"id": "bad", "request": {"query": {"term": {"kilos": "heavy"}}}, "ratings": []},
    ]);
    let template = json!({"source": {"query": {"term": {"fish": "{{fish}}"}}, "sort": "kilos"}});
    let body = json!({"requests": requests, "templates": [{"id": "fish", "template": template}], "metric": {"mean_reciprocal_rank": {}}});
    server.send("POST /catches/_rank_eval", body).ok(json!({
        "metric_score": 0.5,
        "details": {"cod": {"unrated_docs": [{"_id": "0"}, {"_id": "1"}]}},
        "failures": {"bad": {"error": {"type": "search_phase_execution_exception"}}},
    }));
}

#[test]
fn contexts_are_listed_and_their_classes_are_not() {
    let server = Server::start();
    server.call("GET /_scripts/painless/_context").mentions(r#""ingest","interval""#);
    server.call("GET /_scripts/painless/_context?context=ingest").has_status(400).mentions("not supported");
    server.call("GET /_scripts/painless/_context?context=x").has_status(400).mentions("[x] not found");
}
