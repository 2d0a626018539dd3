use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::ErrorKind;
use shoal_resources::{Budget, Cancel};

use super::{compile, document, process, run, state_with};
use crate::{Catalog, Document, Metadata, Session};

#[track_caller]
fn refused<T>(result: shoal_model::Result<T>, words: &str) {
    let error = result.err().expect("it was accepted");
    assert!(error.status() == 400 && error.to_string().contains(words), "{error:.300}");
}

/// `main` and then `p1`, `p2`, ..., each of which calls the next `calls` times.
fn chain(length: usize, calls: usize) -> Value {
    let name = |place| if place == 0 { "main".to_owned() } else { format!("p{place}") };
    let call = |place| json!({"pipeline": {"name": name(place + 1), "ignore_failure": true}});
    let link = |place| (name(place), vec![call(place); if place < length { calls } else { 0 }].into());
    (0..=length).map(link).collect::<Map<_, _>>().into()
}

#[test]
fn no_handler_catches_the_limits_on_work_and_depth() {
    run(chain(100, 1), json!({})).unwrap();
    refused(run(chain(101, 1), json!({})), "nest at most [100]");
    refused(run(chain(7, 10), json!({})), "at most [1000000] processors");
}

#[test]
fn a_document_cannot_grow_without_bound() {
    let megabyte = "x".repeat(1 << 20);
    let items = json!({"a": vec!["x"; 200]});
    refused(process(json!([{"join": {"field": "a", "separator": megabyte}}]), items), "[128mb]");
    let substitute = json!([{"gsub": {"field": "a", "pattern": "", "replacement": megabyte}}]);
    refused(process(substitute, json!({"a": "x".repeat(200)})), "[128mb]");
    let shared = json!([{"script": "ctx.l = Collections.nCopies(200, ctx.a)"}]);
    refused(process(shared, json!({"a": megabyte})), "[128mb]");
    refused(process(json!([{"set": {"field": "a.".repeat(100_000), "value": 1}}]), json!({})), "nest at most");
}

#[test]
fn patterns_are_bounded() {
    let doubling: Map<_, _> = (0..40).map(|n| (format!("P{n}"), format!("%{{P{0}}}%{{P{0}}}", n + 1).into())).collect();
    let mut options = json!({"field": "a", "patterns": ["%{P0}"], "pattern_definitions": doubling});
    options["pattern_definitions"]["P40"] = "".into();
    refused(compile(&json!([{"grok": options}])), "expand to at most");
    let endless = json!([{"grok": {"field": "a", "patterns": [r"(?<x>a|aa)+\k<x>(?=c)"]}}]);
    refused(process(endless, json!({"a": "a".repeat(80)})), "takes too long");
    refused(compile(&vec![json!({"drop": {}}); 2001].into()), "at most [2000] processors");
}

#[test]
fn a_full_budget_or_a_cancellation_ends_a_run() {
    let state = Arc::new(state_with(json!({"main": [{"trim": {"field": "a", "ignore_failure": true}}]})));
    let (catalog, budget, cancel) = (Catalog::default(), Budget::new(1 << 20), Cancel::new());
    let mut session = Session::new(&catalog, state, &budget, cancel.clone()).unwrap();
    let large = session.run("main", &document(&json!({"a": "x".repeat(1 << 20)})));
    assert_eq!(large.unwrap_err().kind(), ErrorKind::CircuitBreaking);
    let small = Document::parse(b"{}", &Metadata::default(), cancel.clone()).unwrap();
    session.run("main", &small).unwrap();
    cancel.cancel();
    assert_eq!(session.run("main", &small).unwrap_err().kind(), ErrorKind::TaskCancelled);
    drop(session);
    assert_eq!(budget.used(), 0);
}
