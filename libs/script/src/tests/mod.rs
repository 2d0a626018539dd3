mod limits;

use serde_json::{Value as Json, json};
use shoal_model::{Error, Result, Script};

use crate::{Context, Runner, Scripts, Value};

fn runner(script: &Json, context: Context) -> Result<Runner> {
    Scripts::default().compile(&Script::parse(script)?, context)?.runner()
}

fn run(source: &str) -> Result<String> {
    runner(&json!({"source": source, "params": {"a": 1, "s": "x"}}), Context::Test)?.run()?.to_text()
}

fn cause_type(error: &Error) -> String {
    error.to_json()["caused_by"]["type"].as_str().unwrap_or_default().to_owned()
}

/// Each script is followed by what `_scripts/painless/_execute` of OpenSearch 3.5 answered.
#[test]
fn scripts_give_what_opensearch_gives() {
    let lines: Vec<&str> = include_str!("answers.txt").lines().collect();
    let difference = |[source, expected]: &[&str; 2]| {
        let found = run(source).unwrap_or_else(|error| format!("{}: {}", error.reason(), cause_type(&error)));
        (found != expected[2..])
            .then(|| format!("{source}\n{expected}\n  {found} {:?}\n", run(source).err().map(|e| e.to_string())))
    };
    let differences: String = lines.as_chunks().0.iter().filter_map(difference).collect();
    assert!(lines.len() > 100 && differences.is_empty(), "{differences}");
}

#[test]
fn an_error_points_at_its_place() {
    let source =
        "int a = 1; int b = 2; int c = 3; int d = 4; int e = foo + 5; int f = 6; int g = 7; int h = 8; return 1";
    let error = run(source).unwrap_err().to_json();
    assert_eq!(error["position"], json!({"offset": 52, "start": 27, "end": 77}));
    let stack =
        ["...  = 3; int d = 4; int e = foo + 5; int f = 6; int g ...", "                             ^---- HERE"];
    assert_eq!(error["script_stack"], json!(stack));
    assert_eq!(
        error["caused_by"],
        json!({"type": "illegal_argument_exception", "reason": "cannot resolve symbol [foo]"})
    );

    assert_eq!(run("1 * foo bar").unwrap_err().to_json()["position"]["offset"], 8);

    let error = run("def x = 'é'; x.foo(1)").unwrap_err().to_json();
    assert_eq!((&error["reason"], &error["position"]["offset"]), (&json!("runtime error"), &json!(14)));
}

#[test]
fn a_document_passes_through_unchanged() {
    let text = r#"{"z":1,"a":[1.5,null,true,"é"],"big":18446744073709551615,"long":-9223372036854775808,"o":{"y":1.0,"b":{}}}"#;
    let json: Json = serde_json::from_str(text).unwrap();
    assert_eq!(Value::from_json(&json).to_json().unwrap().to_string(), text);
}

#[test]
fn state_lasts_between_runs_and_scripts() {
    let state = Value::new_map();
    for (source, context, runs) in [("state.n = []", Context::AggsInit, 1), ("state.n.add(0.1f)", Context::AggsMap, 2)]
    {
        let mut runner = runner(&json!(source), context).unwrap();
        runner.set("state", state.clone());
        (0..runs).for_each(|_| drop(runner.run().unwrap()));
    }
    assert_eq!(state.to_json().unwrap(), json!({"n": [0.1, 0.1]}));
}

#[test]
fn a_record_answers_to_getters() {
    let mut runner = runner(&json!("token.getTerm() == token.term && token.isKeyword()"), Context::Analysis).unwrap();
    runner.set("token", Value::record(Value::from_json(&json!({"term": "cod", "keyword": true}))));
    assert_eq!(runner.run().unwrap().as_bool(), Some(true));
}

#[test]
fn each_context_has_its_own_variables_and_result() {
    let result = |source: &str, context| runner(&json!(source), context)?.run()?.to_json();
    assert_eq!(result("2", Context::Score), Ok(json!(2.0)));
    assert_eq!(result("saturation(1, 3) + decayNumericLinear(0, 10, 1, 0.5, 11)", Context::Score), Ok(json!(0.75)));
    assert_eq!(cause_type(&result("1", Context::Filter).unwrap_err()), "class_cast_exception");
    for (source, context) in
        [("_score", Context::Field), ("saturation(1, 3)", Context::Field), ("ctx.a == 1", Context::Update)]
    {
        assert_eq!(result(source, context).unwrap_err().reason(), "compile error", "{source}");
    }
}

#[test]
fn a_script_says_what_it_depends_on() {
    let compile =
        |source: &str| Scripts::default().compile(&Script::parse(&json!(source)).unwrap(), Context::Score).unwrap();
    assert!(compile("_score * 2").needs_score() && !compile("doc.a.value").needs_score());
}

#[test]
fn expressions_compute_with_doubles() {
    let result = |source: &str| {
        runner(&json!({"lang": "expression", "source": source, "params": {"n": 7}}), Context::BucketAggregation)?
            .run()?
            .to_json()
    };
    assert_eq!(result("n / 2 + (n > 3 && !0 ? max(1, ln(1)) : 9) + (1 << 2) - -.5"), Ok(json!(9.0)));
    assert!(result("m + 1").unwrap_err().to_string().contains("Unknown variable [m]"));
    assert_eq!(result("n +").unwrap_err().reason(), "compile error");
}
