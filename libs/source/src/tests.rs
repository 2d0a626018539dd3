//! Expected values are OpenSearch 3.5's answers, with keys in the order of the document.

use serde_json::{Value, json};

use super::*;

const DOCUMENT: &str = r#"{"a":{"b":1,"c":{"d":2},"e":{}},"a.x":3,"l":[{"b":1,"c":2},{"c":3},5,[{"b":6}],[],null,{}],"n":null,"em":{},"ea":[],"ab":1.50}"#;

fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8(out).unwrap()
}

fn filter(includes: &str, excludes: &str, source: &str) -> String {
    let filter = SourceFilter::new(includes.split_terminator(','), excludes.split_terminator(','));
    written(|out| filter.apply(source.as_bytes(), out).unwrap())
}

#[test]
fn source_filters_follow_paths_through_objects_arrays_and_dotted_keys() {
    for (includes, excludes, kept) in [
        ("a", "", r#"{"a":{"b":1,"c":{"d":2},"e":{}},"a.x":3}"#),
        ("a.b", "", r#"{"a":{"b":1}}"#),
        ("a*", "a.c", r#"{"a":{"b":1,"e":{}},"a.x":3,"ab":1.50}"#),
        ("*.b", "", r#"{"a":{"b":1},"l":[{"b":1},[{"b":6}]]}"#),
        ("l", "l.b", r#"{"l":[{"c":2},{"c":3},5,null]}"#),
        ("", "a.*,l,e*", r#"{"a":{},"n":null,"ab":1.50}"#),
        ("a.c", "a.c.d", r#"{"a":{"c":{}}}"#),
        ("em,ea,n", "", r#"{"n":null,"em":{},"ea":[]}"#),
        ("ea,em", "*.q", r#"{"em":{},"ea":[]}"#),
        ("em.*,ea.*,n.*", "", "{}"),
        ("l**", "*c", r#"{"l":[{"b":1},5,[{"b":6}],null]}"#),
        ("", "zz", DOCUMENT),
        ("", "*", "{}"),
        ("a.", "", "{}"),
    ] {
        assert_eq!(filter(includes, excludes, DOCUMENT), kept, "{includes} less {excludes}");
    }
}

#[test]
fn keys_match_by_meaning_and_are_copied_as_written() {
    let source = r#" { "\u0061\"" : 12345678901234567890123 , "*" : 1e2, "b" : 2 } "#;
    assert_eq!(filter("a\"", "", source), r#"{"\u0061\"":12345678901234567890123}"#);
    assert_eq!(filter("*", "a*,b", source), r#"{"*":1e2}"#);
}

#[test]
fn wildcards_agree_with_a_backtracking_matcher() {
    fn model(pattern: &[u8], text: &[u8]) -> bool {
        match pattern.split_first() {
            None => text.is_empty(),
            Some((b'*', rest)) => (0..=text.len()).any(|skipped| model(rest, &text[skipped..])),
            Some((byte, rest)) => text.first() == Some(byte) && model(rest, &text[1..]),
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut word =
        || -> String { (0..random.usize(1..7)).map(|_| random.choice(['a', 'b', '.', '*']).unwrap()).collect() };
    for _ in 0..5000 {
        let (patterns, key) = ([word(), word(), word()], word());
        let matches = |pattern: &str| model(pattern.as_bytes(), key.as_bytes());
        assert_eq!(glob(&patterns[0], &key), matches(&patterns[0]), "{} on {key}", patterns[0]);
        let covered = patterns.iter().any(|pattern| matches(pattern) || matches(&format!("{pattern}.*")));
        let kept = filter(&patterns.join(","), "", &json!({ &key: 1 }).to_string());
        assert_eq!(kept != "{}", covered, "{patterns:?} on {key}");
    }
}

#[test]
fn work_past_the_limits_is_refused() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(100_000), "}".repeat(100_000));
    let out = &mut Vec::new();
    assert!(SourceFilter::new(["*.z"], [""; 0]).apply(deep.as_bytes(), out).is_err());
    assert!(PathFilter::parse("**.z").unwrap().apply(deep.as_bytes(), out).is_err());
    assert!(merge(deep.as_bytes(), deep.as_bytes()).is_err());

    let source = json!({ "a".repeat(1000): 1 }).to_string();
    let error = SourceFilter::new(["*a".repeat(1000)], [""; 0]).apply(source.as_bytes(), out).unwrap_err();
    assert!(error.reason().contains("too complex"));
    assert!(PathFilter::parse(&"a.".repeat(2000)).is_err());
}

#[test]
fn a_source_option_has_several_spellings() {
    let read = |value: Value| FetchSource::from_json(&value).map_err(|error| error.reason().to_owned());
    assert_eq!(read(json!(false)), Ok(FetchSource::Off));
    assert_eq!(read(json!({"includes": []})), Ok(FetchSource::All));
    assert_eq!(read(json!("a")), Ok(FetchSource::Filtered(SourceFilter::new(["a"], [""; 0]))));
    assert_eq!(read(json!({"include": "a", "excludes": ["b"]})), Ok(SourceFilter::new(["a"], ["b"]).into()));
    assert_eq!(read(json!({"x": ["a"]})), Err("Unknown key for a START_ARRAY in [x].".into()));
    assert_eq!(read(json!({"includes": [1]})), Err("Unknown key for a VALUE_NUMBER in [includes].".into()));
}

#[test]
fn path_filters_match_whole_keys() {
    for (paths, kept) in [
        ("a.x", "{}"),
        (r"a\.x", r#"{"a.x":3}"#),
        ("a.*", r#"{"a":{"b":1,"c":{"d":2},"e":{}}}"#),
        ("**.d", r#"{"a":{"c":{"d":2}}}"#),
        ("l.*", r#"{"l":[{"b":1,"c":2},{"c":3},[{"b":6}]]}"#),
        ("e*, n", r#"{"n":null,"em":{},"ea":[]}"#),
        ("-**.b", r#"{"a":{"c":{"d":2}},"a.x":3,"l":[{"c":2},{"c":3},5,null],"n":null,"ab":1.50}"#),
        ("a,-a.c.d", r#"{"a":{"b":1,"e":{}}}"#),
        ("-*", "{}"),
        ("**", DOCUMENT),
        ("", DOCUMENT),
    ] {
        let filter = PathFilter::parse(paths).unwrap();
        assert_eq!(written(|out| filter.apply(DOCUMENT.as_bytes(), out).unwrap()), kept, "{paths}");
    }
    assert_eq!(PathFilter::parse("a,-").unwrap_err().reason(), "filters cannot be null or empty");
}

#[test]
fn merging_keeps_order_and_spelling() {
    for (existing, partial, source) in [
        (
            r#"{"a":1,"b":{"c":1.10}}"#,
            r#"{"z":1,"b":{"d":2},"y":0,"a":2}"#,
            r#"{"a":2,"b":{"c":1.10,"d":2},"z":1,"y":0}"#,
        ),
        (r#"{"a":{"b":1}}"#, r#"{"a.b":1}"#, r#"{"a":{"b":1},"a.b":1}"#),
        (r#"{"a":{"b":1}}"#, r#"{"a":null}"#, r#"{"a":null}"#),
        (r#"{ "a" : 1 }"#, r#" {"\u0061":{}} "#, r#"{"a":{}}"#),
        ("{}", r#"{"b":null}"#, r#"{"b":null}"#),
    ] {
        let merged = merge(existing.as_bytes(), partial.as_bytes()).unwrap();
        assert_eq!(merged, Merged { source: source.into(), changed: true }, "{partial}");
    }
    assert_eq!(merge(b"{}", br#"{"a":1,"a":2}"#).unwrap_err().reason(), "Duplicate field 'a'");
    assert!(merge(b"{}", b"[]").is_err() && merge(b"{}", b"{} 1").is_err());
}

#[test]
fn a_change_is_one_of_meaning() {
    for (old, new, changed) in [
        ("1", "1.0", true),
        ("1.0", "1.00", false),
        ("100.0", "1e2", false),
        ("0", "-0", false),
        ("0.0", "-0.0", true),
        ("100000000000000000000001", "100000000000000000000002", true),
        ("true", "false", true),
        (r#""\u0041""#, r#""A""#, false),
        (r#"[{"x":1,"y":2}]"#, r#"[ {"y":2, "x":1} ]"#, false),
        (r#"[{"x":1}]"#, r#"[{"x":1,"y":2}]"#, true),
        ("[1,2]", "[1]", true),
        ("[1,2]", "[2,1]", true),
        (r#"{"b":1}"#, "{}", false),
    ] {
        let [existing, partial] = [old, new].map(|value| format!(r#"{{"a":{value}}}"#));
        assert_eq!(merge(existing.as_bytes(), partial.as_bytes()).unwrap().changed, changed, "{old} to {new}");
    }
}

#[test]
fn pretty_output_is_laid_out_as_opensearch_does() {
    let json = br#"{"a": { },"l":[1.50,[],{"s":"x\\\" ,{"}]}"#;
    let expected = r#"{
  "a" : { },
  "l" : [
    1.50,
    [ ],
    {
      "s" : "x\\\" ,{"
    }
  ]
}
"#;
    assert_eq!(written(|out| pretty(json, out)), expected);
}

#[test]
fn written_strings_read_back() {
    let every_ascii: String = (0..128).map(char::from).collect();
    for text in ["", "plain é 😀", &every_ascii] {
        assert_eq!(serde_json::from_str::<String>(&written(|out| write_string(out, text))).unwrap(), text);
    }
}
