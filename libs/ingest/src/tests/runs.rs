use std::sync::Arc;

use serde_json::json;
use shoal_model::{Change, StateVersion};
use shoal_resources::Cancel;

use super::{compile, document, process, run, session, state_with, store};
use crate::{Catalog, Document, Metadata, Pipeline, Stored, TraceStatus, grok_patterns};

#[test]
fn a_failure_names_the_inner_processor_and_its_pipeline() {
    let seen = "{{_ingest.on_failure_pipeline}} {{_ingest.on_failure_processor_tag}} {{_ingest.pipeline}}";
    let pipelines = json!({
        "main": [{"pipeline": {"name": "{{next}}", "on_failure": [{"set": {"field": "seen", "value": seen}}]}}],
        "inner": [{"fail": {"message": "no", "tag": "t"}}],
    });
    assert_eq!(run(pipelines, json!({"next": "inner"})).unwrap()["seen"], "inner t main");
}

#[test]
fn a_pipeline_may_run_twice_but_not_within_itself() {
    let (call, mark) = (|name| json!({"pipeline": {"name": name}}), json!({"append": {"field": "n", "value": 1}}));
    assert_eq!(run(json!({"main": [call("a"), call("a")], "a": [mark]}), json!({})).unwrap(), json!({"n": [1, 1]}));
    let error = run(json!({"main": [call("a")], "a": [call("main")]}), json!({})).unwrap_err();
    assert_eq!(error.reason(), "Cycle detected for pipeline: main");
}

#[test]
fn a_condition_may_change_only_what_it_makes() {
    let set_if = |condition| process(json!([{"set": {"field": "x", "value": 1, "if": condition}}]), json!({"l": [2]}));
    assert_eq!(set_if("def l = new ArrayList(ctx.l); l.add(1); def m = [:]; m.l = l; l.size() == 2").unwrap()["x"], 1);
    for condition in ["ctx.l.clear(); true", "ctx.remove('l') != null", "ctx.l[0]++ > 0"] {
        assert!(set_if(condition).unwrap_err().to_string().contains("Mutating"), "{condition}");
    }
}

#[test]
fn documents_share_nothing() {
    let state = state_with(json!({"main": [
        {"script": {"source": "ctx.a = params.list", "params": {"list": []}}},
        {"set": {"field": "b", "value": []}},
        {"copy": {"source_field": "b", "target_field": "c"}},
        {"append": {"field": "a", "value": 1}},
        {"append": {"field": "b", "value": 1}},
    ]}));
    let catalog = Catalog::default();
    let mut session = session(&catalog, &state);
    for _ in 0..2 {
        let document = document(&json!({}));
        session.run("main", &document).unwrap();
        assert_eq!(document.finish(0).unwrap().1, br#"{"a":[1],"b":[1],"c":[]}"#);
    }
}

#[test]
fn a_source_keeps_its_order_and_its_numbers_or_is_refused() {
    let metadata = Metadata { index: "i".into(), routing: Some("r".into()), version: Some(3), ..Metadata::default() };
    let pass = |source: &str| Document::parse(source.as_bytes(), &metadata, Cancel::new())?.finish(0);
    let source = r#"{"z":[18446744073709551615,-9223372036854775808,0.1,1.0],"a":{"é\n":null,"":[]},"m":{}}"#;
    assert_eq!(pass(source).unwrap(), (metadata.clone(), source.into()));
    for bad in [r#"{"a":18446744073709551616}"#, r#"{"a":1,"a":1}"#, "[]", "{}x", "", &"[".repeat(10_000)] {
        assert_eq!(pass(bad).unwrap_err().status(), 400, "{bad}");
    }
}

#[test]
fn each_version_is_compiled_once_and_counted() {
    let processors = json!([{"drop": {"if": "false"}}, {"fail": {"message": "no", "tag": "t"}}]);
    let (catalog, old) = (Catalog::<Pipeline>::default(), state_with(json!({"main": processors})));
    let get = |state| catalog.get(state, "main").unwrap().unwrap();
    assert!(Arc::ptr_eq(&get(&old), &get(&old)));
    session(&catalog, &old).run("main", &document(&json!({}))).unwrap_err();
    let stats = &catalog.stats(&old)["main"];
    assert_eq!((&stats["count"], &stats["failed"], &stats["current"]), (&json!(1), &json!(1), &json!(0)));
    assert_eq!(stats["processors"][0]["drop"]["stats"]["count"], 0);
    assert_eq!(stats["processors"][1]["fail:t"]["stats"]["failed"], 1);

    let mut new = old.clone();
    store(&mut new, "main", &json!([]), StateVersion::default().next());
    let current = get(&new);
    assert_eq!((current.steps.len(), get(&old).steps.len()), (0, 2));
    assert!(Arc::ptr_eq(&current, &get(&new)));

    let (gone, mut later) = (Arc::downgrade(&current), new.clone());
    drop(current);
    later.apply_change(&Change::DeleteRecord(Pipeline::KIND.key("main")));
    later.version = StateVersion::default().next().next();
    for id in ["a", "b", "c"] {
        store(&mut later, id, &json!([]), StateVersion::default().next());
        catalog.get(&later, id).unwrap();
    }
    assert!(gone.upgrade().is_none());
}

#[test]
fn a_trace_has_each_processor_once() {
    let pipeline = compile(&json!([
        {"foreach": {"field": "l", "processor": {"trim": {"field": "_ingest._value"}}}},
        {"drop": {"if": "false"}},
        {"trim": {"field": "x", "ignore_failure": true}},
        {"pipeline": {"name": "inner", "on_failure": [{"drop": {}}]}},
    ]));
    let (catalog, state) = (Catalog::default(), state_with(json!({"inner": [{"fail": {"message": "no"}}]})));
    let traces = session(&catalog, &state).trace(&pipeline.unwrap(), &document(&json!({"l": ["a", "b"]}))).unwrap();
    let status = |status: &TraceStatus| match status {
        TraceStatus::Success => '+',
        TraceStatus::Skipped => '-',
        TraceStatus::Dropped => '.',
        TraceStatus::Error(_) => '!',
        TraceStatus::ErrorIgnored(_) => '?',
    };
    let shown: String = traces.iter().map(|trace| format!("{}{}", trace.label.kind, status(&trace.status))).collect();
    assert_eq!(shown, "foreach+drop-trim?pipeline+fail!drop.");
}

#[test]
fn every_pattern_of_the_library_compiles() {
    let compiles = |name| compile(&json!([{"grok": {"field": "a", "patterns": [format!("%{{{name}}}")]}}]));
    let errors: Vec<String> =
        grok_patterns().keys().filter_map(|name| Some(compiles(name).err()?.to_string())).collect();
    assert_eq!(errors, [""; 0]);
}

#[test]
fn a_date_without_a_year_is_in_this_one() {
    let year = |field, format| json!({"date": {"field": field, "target_field": field, "formats": [format], "output_format": "yyyy"}});
    let now = json!({"set": {"field": "now", "value": "{{_ingest.timestamp}}"}});
    let years = process(json!([year("a", "MMM d"), now, year("now", "ISO8601")]), json!({"a": "Mar 3"})).unwrap();
    assert_eq!(years["a"], years["now"]);
}

#[test]
fn what_opensearch_gets_wrong_is_right() {
    let agent = json!([{"user_agent": {"field": "a"}}]);
    assert_eq!(process(agent, json!({"a": "Firefox/120.0"})).unwrap()["user_agent"]["version"], "120.0");
    let date = json!([{"date": {"field": "a", "formats": ["epoch_millis"]}}]);
    assert_eq!(process(date, json!({"a": 1000})).unwrap()["@timestamp"], "1970-01-01T00:00:01.000Z");
    assert_eq!(process(json!([{"sort": {"field": "a"}}]), json!({"a": [2.5, 1]})).unwrap()["a"], json!([1, 2.5]));
    for (processors, named) in [
        (json!([{"script": "ctx._index = null"}]), "[_index]"),
        (json!([{"json": {"field": "a"}}]), "trailing"),
        (json!([{"geoip": {"field": "a"}}]), "[geoip] is not supported"),
        (json!([{"user_agent": {"field": "a", "regex_file": "f"}}]), "[regex_file]"),
    ] {
        let error = process(processors, json!({"a": "1 2"})).unwrap_err();
        assert!(error.status() == 400 && error.reason().contains(named), "{error}");
    }
}
