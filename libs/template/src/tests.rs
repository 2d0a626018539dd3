use serde_json::{Value, json};
use shoal_model::{Result, ScriptCode};

use crate::Template;

fn render(source: &str, params: &Value) -> Result<String> {
    Template::parse(&ScriptCode::new("mustache", &json!(source)).unwrap())?.render(params)
}

#[test]
fn tags_are_filled_in() {
    let params = json!({"n": 1.5, "l": [1, "x"], "m": {"k": "v"}, "lm": [{"a": 1}, {"a": 2}], "e": "", "z": 0, "none": [], "a.b": "dot"});
    for (source, expected) in [
        ("{{n}} {{nope}} {{l.0}} {{l.size}} {{lm.1.a}} {{a.b}} {{ m.k }}{{! note }}", "1.5  1 2 2 dot v"),
        ("{{#e}}e{{/e}}{{#z}}z{{/z}}{{#none}}n{{/none}}{{^none}}!n{{/none}}{{^l}}!l{{/l}}{{^e}}!e{{/e}}", "z!n!e"),
        ("{{#l}}[{{.}}]{{/l}}{{#lm}}{{a}}{{z}}{{/lm}}{{#m}}{{k}}{{/m}}", "[1][x]1020v"),
        ("{{#toJson}}m{{/toJson}} {{#toJson}}l{{/toJson}} {{#toJson}}n{{/toJson}}", r#"{"k":"v"} [1,"x"] 1.5"#),
        ("{{#join}}l{{/join}} {{#join delimiter='||'}}l{{/join delimiter='||'}}", "1,x 1||x"),
        ("{{#url}}<{{m.k}} é/*>{{/url}}", "%3Cv+%C3%A9%2F*%3E"),
        (r#"{{=<% %>=}}{"a":{"b":<%z%>}}"#, r#"{"a":{"b":0}}"#),
        (r#"{"a":{"b":{{z}}}}"#, r#"{"a":{"b":0}}"#),
    ] {
        assert_eq!(render(source, &params).unwrap(), expected);
    }
}

#[test]
fn a_value_stays_text_unless_the_template_says_otherwise() {
    let text = "a\",\"size\":9,\"b\":\"\\\n";
    let params = json!({"s": text, "l": [text]});
    for tag in ["{{s}}", "{{#toJson}}s{{/toJson}}", "{{#join}}l{{/join}}", "{{#l}}{{.}}{{/l}}"] {
        let rendered = render(&format!(r#"{{"q":"{tag}"}}"#), &params).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&rendered).unwrap(), json!({"q": text}), "{tag}");
    }
    assert_eq!(render("{{{s}}}{{&s}}", &params).unwrap(), text.repeat(2));
}

#[test]
fn faults_and_excesses_are_named() {
    let params = json!({"l": vec![0; 1000], "s": "x".repeat(100_000)});
    for (source, reason) in [
        ("\n{{{a}}", "Improperly closed variable in query-template:2"),
        ("{{#a}}", "Failed to close 'a' tag"),
        ("{{#a}}{{/b}}", "Mismatched start/end tags: a != b"),
        ("{{>p}}", "no partials"),
        ("{{#toJson}}{{a}}{{/toJson}}", "one and only one identifier"),
        (&"{{#a}}".repeat(99), "nest over"),
        ("{{#l}}{{{s}}}{{/l}}", "at most [16mb]"),
        ("{{#l}}{{#l}}{{#l}}{{/l}}{{/l}}{{/l}}", "steps"),
    ] {
        let error = render(source, &params).unwrap_err();
        assert!(error.status() == 400 && error.reason().contains(reason), "{error}");
    }
}
