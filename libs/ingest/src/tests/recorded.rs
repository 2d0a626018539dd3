//! What OpenSearch 3.5 made of each pipeline and document in `answers.jsonl`.

use serde_json::{Value, json};
use shoal_model::Error;

use super::{compile, document, session, state_with};
use crate::{Catalog, processor_types};

const ANSWERS: &str = include_str!("answers.jsonl");
/// An error with one of these in its type or reason speaks of Java, so only the failure itself must be the same.
const JAVA: [&str; 9] = [
    "class_cast",
    "null_pointer",
    "out_of_bounds",
    "\"exception\"",
    "com.fasterxml",
    "Invalid regex",
    "Illegal hex",
    "@[query-template",
    "does not know how",
];

fn answer(processors: &Value, source: &Value) -> Value {
    let describe = |error: Error| json!([error.to_json()["type"], error.to_json()["reason"]]);
    let pipeline = match compile(processors) {
        Ok(pipeline) => pipeline,
        Err(error) => return json!({"refused": describe(error)}),
    };
    match session(&Catalog::default(), &state_with(json!({}))).simulate(&pipeline, &document(source)) {
        Err(error) => json!({"failed": describe(error)}),
        Ok(None) => Value::Null,
        Ok(Some(shown)) => {
            let members = shown.as_object().unwrap().iter().filter(|(key, value)| *key != "_ingest" && *value != *key);
            members.map(|(key, value)| (key.replace("_source", "source"), value.clone())).collect()
        }
    }
}

#[test]
fn every_recorded_answer_is_given() {
    let mut wrong = Vec::new();
    for line in ANSWERS.lines() {
        let [processors, source, expected]: [Value; 3] = serde_json::from_str(line).unwrap();
        let found = answer(&processors, &source);
        let fails_alike = ["refused", "failed"]
            .into_iter()
            .any(|stage| !found[stage].is_null() && JAVA.iter().any(|word| expected[stage].to_string().contains(word)));
        if found != expected && !fails_alike {
            wrong.push(format!("{processors} on {source}\n  expected {expected}\n  found    {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_processor_has_recorded_answers() {
    for kind in processor_types() {
        assert!(ANSWERS.contains(&format!("[{{\"{kind}\":")), "{kind}");
    }
}
