use serde_json::{Value, json};
use shoal_model::IndexSettings;

use super::{index, indexed, mapping_of, settings_of, shown};
use crate::{DocumentParser, Mapping};

fn nested(properties: Value) -> Value {
    json!({"type": "nested", "properties": properties})
}

#[test]
fn children_come_before_their_parent_and_find_their_source() {
    let mut mapping = mapping_of(json!({
        "t": {"type": "text"},
        "o.a": nested(json!({"t": {"type": "text", "copy_to": "t"}, "p.b": nested(json!({"k": {"type": "keyword"}}))})),
    }));
    let source =
        r#"{"o":[{"a":[null,{"t":["w","x"],"p":{"b":[{"k":"1"},[{}]]}}]},{"a":{"p.b":{"k":"2"},"t":"y"}}],"t":"z"}"#;
    let row = index(&mut mapping, &IndexSettings::default(), source).unwrap();
    let expected = [
        "o.a.p.b.k=1 o.a.p.b#0",
        "o.a.p.b#1",
        "o.a.t:w@0 o.a.t:x@101 o.a#0",
        "o.a.p.b.k=2 o.a.p.b#0",
        "o.a.t:y@0 o.a#1",
        "t:w@0 t:x@101 t:y@202 t:z@303",
    ];
    assert_eq!(shown(&mapping, &row), expected);

    let [a, b] = ["o.a", "o.a.p.b"].map(|path| mapping.nested(path).unwrap());
    assert_eq!((b.parent, mapping.field("o.a.p.b.k").unwrap().nested), (Some(a.id), Some(b.id)));
    assert!(mapping.field("o.a").is_none() && mapping.is_object("o.a"));
    let part = |steps: &[_]| mapping.nested_source(source.as_bytes(), steps).map(|json| str::from_utf8(json).unwrap());
    assert_eq!(part(&[(a, 1)]), Some(r#"{"p.b":{"k":"2"},"t":"y"}"#));
    assert_eq!(
        [part(&[(a, 0), (b, 1)]), part(&[(a, 1), (b, 0)]), part(&[(a, 2)])],
        [Some("{}"), Some(r#"{"k":"2"}"#), None]
    );
}

#[test]
fn included_values_reach_each_document_once() {
    let rows = |outer: &str, inner: &[&str]| {
        let mut properties =
            json!({"a": nested(json!({"b": nested(json!({"t": {"type": "text", "position_increment_gap": 1}}))}))});
        properties["a"][outer] = true.into();
        inner.iter().for_each(|option| properties["a"]["properties"]["b"][option] = true.into());
        indexed(&mut mapping_of(properties), json!({"a": [{"b": [{"t": "x"}, {"t": "y"}]}, {"b": {"t": "z"}}]}))
            .unwrap()
    };
    let all = "a.b.t:x@0 a.b.t:y@2 a.b.t:z@4";
    let both = rows("include_in_root", &["include_in_parent", "include_in_root"]);
    assert_eq!(
        [&both[1], &both[2], &both[4], &both[5]],
        ["a.b.t:y@0 a.b#1", "a.b.t:x@0 a.b.t:y@2 a#0", "a.b.t:z@0 a#1", all]
    );
    let past_parent = rows("enabled", &["include_in_root"]);
    assert_eq!([&past_parent[2], &past_parent[5]], ["a#0", all]);
    assert_eq!(rows("enabled", &["include_in_parent"])[5], "");
}

#[test]
fn a_refused_document_leaves_no_child_for_the_next() {
    let settings = settings_of(json!({"mapping.nested_objects.limit": 2, "mapping.nested_fields.limit": 1}));
    let mapping =
        Mapping::create(&json!({"properties": {"a": nested(json!({"n": {"type": "long"}}))}}), &settings).unwrap();
    let (mut parser, mut row) = (DocumentParser::new(&mapping), Vec::new());
    for (source, cause) in [
        (r#"{"a":[{},{},{}]}"#, "allowed limit of [2]"),
        (r#"{"a":[{"n":1},{"n":"x"}]}"#, "failed to parse field [a.n]"),
        (r#"{"a.n":1}"#, "mapped as a nested object: [a]"),
    ] {
        assert!(parser.parse("1", source.as_bytes(), &mut row).unwrap_err().reason().contains(cause), "{source}");
    }
    parser.parse("1", br#"{"a":{"n":7}}"#, &mut row).unwrap();
    assert_eq!(shown(&mapping, &row), ["a.n#7 a#0", ""]);
    let error = mapping.merge(&json!({"properties": {"b": {"type": "nested"}}}), &settings).unwrap_err();
    assert_eq!(error.reason(), "Limit of nested fields [1] has been exceeded");
}
