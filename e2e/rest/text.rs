//! Highlighting, suggesters and term vectors.

use std::fs::File;
use std::io::BufReader;

use serde_json::{Value, json};

use crate::harness::Server;

/// The first line is an index and its documents. Each other is a path, a body, and the part of OpenSearch 3.5's answer
/// that `essence` picks.
const RECORDED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/rest/text.jsonl");

fn lines() -> impl Iterator<Item = Value> {
    serde_json::Deserializer::from_reader(BufReader::new(File::open(RECORDED).unwrap())).into_iter().map(Result::unwrap)
}

fn server(shards: u32) -> Server {
    let (server, mut setup) = (Server::start(), lines().next().unwrap());
    setup[0]["settings"]["number_of_shards"] = shards.into();
    server.send("PUT /text-a", &setup[0]).has_status(200);
    server.fill("text-a", setup[1].as_array().unwrap().clone());
    server.call("POST /text-a/_forcemerge?max_num_segments=1").has_status(200);
    server.call("POST /text-a/_refresh").has_status(200);
    server
}

/// Without timings, with five digits of each score, and with only the type of an error.
pub fn rounded(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => format!("{:.4e}", number.as_f64().unwrap()).into(),
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(_) if value["error"].is_object() => json!({"error": value["error"]["root_cause"][0]["type"]}),
        Value::Object(members) => {
            members.iter().filter(|(key, _)| *key != "took").map(|(key, it)| (key.clone(), rounded(it))).collect()
        }
        _ => value.clone(),
    }
}

fn essence(server: &Server, path: &str, body: &Value) -> Value {
    let reply = server.send(&format!("POST /text-a/{path}"), body);
    if reply.status != 200 {
        json!({"error": reply.status})
    } else if body["highlight"].is_object() {
        reply.hits().iter().map(|hit| hit["highlight"].clone()).collect()
    } else {
        rounded(reply.json.get("suggest").unwrap_or(&reply.json))
    }
}

#[test]
fn answers_are_the_recorded_ones() {
    let server = server(1);
    for case in lines().skip(1) {
        assert_eq!(essence(&server, case[0].as_str().unwrap(), &case[1]), rounded(&case[2]), "{}", case[1]);
    }
}

#[test]
fn suggestions_of_several_shards_are_merged() {
    let (one, several) = (server(1), server(5));
    for suggestion in [
        json!({"text": "baots harbur", "term": {"field": "body"}}),
        json!({"prefix": "ti", "completion": {"field": "name", "size": 2}}),
        json!({"prefix": "tide t", "completion": {"field": "name", "skip_duplicates": true}}),
    ] {
        let body = json!({"suggest": {"s": suggestion}});
        let expected = essence(&one, "_search?typed_keys", &body);
        assert!(
            expected
                .as_object()
                .unwrap()
                .iter()
                .all(|(name, it)| name.ends_with("#s") && it[0]["options"][0].is_object())
        );
        assert_eq!(essence(&several, "_search?typed_keys", &body), expected);
    }
}

#[test]
fn term_vectors_count_a_document_that_is_not_yet_searchable() {
    let server = server(1);
    server.send("PUT /text-a/_settings", json!({"refresh_interval": -1})).has_status(200);
    server.send("PUT /text-a/_doc/new", json!({"title": "tide tide"})).has_status(201);
    let ask = || essence(&server, "_termvectors/new?fields=title&term_statistics", &json!({}));
    let pending = ask();
    assert_eq!(pending["term_vectors"]["title"]["terms"]["tide"]["ttf"], 3);
    server.call("POST /text-a/_refresh").has_status(200);
    assert_eq!(ask(), pending);
}
