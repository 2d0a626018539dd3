use serde_json::{Value, json};
use shoal_model::{ErrorKind, IndexSettings};
use shoal_rows::{Entry, MAX_TERM_BYTES, Row};

use super::{index, mapping_of, settings_of, shown};
use crate::{DocumentParser, Mapping, Parsed};

fn refusal(mapping: &mut Mapping, source: impl AsRef<[u8]>) -> String {
    index(mapping, &IndexSettings::default(), source).unwrap_err().to_string()
}

#[test]
fn positions_run_on_over_values_and_copies_but_not_documents() {
    let mapping = mapping_of(json!({
        "all": {"type": "text", "position_increment_gap": 5},
        "o.t": {"type": "text", "analyzer": "stop", "copy_to": "all"},
    }));
    let mut parser = DocumentParser::new(&mapping);
    for _ in 0..2 {
        let mut row = Vec::new();
        let source = br#"{"o":[{"t":"Red the"},{"t":null}],"o.t":"f\u006fx"}"#;
        assert_eq!(parser.parse("1", source, &mut row), Ok(Parsed::Row));
        assert_eq!(shown(&mapping, &row), ["o.t:red@0 all:red@0 all:the@1 o.t:fox@102 all:fox@7"]);
    }
}

#[test]
fn terms_and_positions_past_the_limits_are_refused() {
    let mut mapping = mapping_of(json!({
        "keyword": {"type": "keyword"},
        "whole": {"type": "text", "analyzer": "keyword"},
        "gaps": {"type": "text", "position_increment_gap": 1 << 30},
    }));
    for name in ["keyword", "whole"] {
        let source = |length| json!({name: "a".repeat(length)}).to_string();
        assert!(index(&mut mapping, &IndexSettings::default(), source(MAX_TERM_BYTES)).is_ok());
        let reason = refusal(&mut mapping, source(MAX_TERM_BYTES + 1));
        assert!(reason.starts_with(&format!("Document contains at least one immense term in field=\"{name}\"")));
    }
    assert!(refusal(&mut mapping, r#"{"gaps":["a","b","c","d","e","f"]}"#).starts_with("position overflowed"));
}

#[test]
fn every_part_of_a_source_must_be_strict_json() {
    let mut mapping = mapping_of(json!({
        "off": {"enabled": false},
        "loose": {"type": "object", "dynamic": false},
        "point": {"type": "geo_point", "ignore_malformed": true},
        "number": {"type": "long", "ignore_malformed": true},
    }));
    let deep = ["[".repeat(100_000), r#"{"a":"#.repeat(100_000)];
    let faults: [&[u8]; 11] = [
        b"\"\xff\"",
        b"{\"\xff\":1}",
        br#""\ud800""#,
        br#"[{"a":1,"b":2,"\u0061":3}]"#,
        br#"{"lat":1,"lon":2,"lat":1}"#,
        br#"{"lat":01,"lon":2}"#,
        b"[1.,2]",
        b"NaN",
        b"/**/1",
        deep[0].as_bytes(),
        deep[1].as_bytes(),
    ];
    for name in ["off", "loose", "point", "number", "new"] {
        for fault in faults {
            let source = [format!("{{\"{name}\":").as_bytes(), fault, b"}"].concat();
            assert!(refusal(&mut mapping, source).starts_with("failed to parse: "), "{name}");
        }
    }
}

#[test]
fn damaged_documents_are_accepted_only_if_they_are_still_json() {
    let mapping = mapping_of(json!({
        "off": {"enabled": false},
        "p": {"type": "geo_point", "ignore_malformed": true, "fields": {"k": {"type": "keyword"}}},
        "o.n": {"type": "half_float", "ignore_malformed": true, "copy_to": "c.d"},
    }));
    let whole =
        r#"{"p":[[1,2],{"lat":"1","lon":2e0},"POINT (1 2)"],"o":{"n":-1.5},"o.x":"é\n","off":[{"a":null}],"b":true}"#;
    let mut parser = DocumentParser::new(&mapping);
    let mut random = fastrand::Rng::with_seed(3);
    let mut accepted = 0;
    for _ in 0..10_000 {
        let mut source = whole.as_bytes().to_vec();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..source.len());
            source.splice(at..at + random.usize(..2), random.choice(whole.bytes()).filter(|_| random.bool()));
        }
        if parser.parse("1", &source, &mut Vec::new()).is_ok() {
            accepted += 1;
            let is_object = serde_json::from_slice::<Value>(&source).is_ok_and(|json| json.is_object());
            assert!(is_object, "{}", source.escape_ascii());
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn a_row_does_not_depend_on_the_key_orders_seen_before() {
    let keys = ["a", "b", "c", "dd", "e"];
    let fields: Value = keys.iter().map(|key| (*key, json!({"type": "long"}))).collect();
    let mapping = mapping_of(json!({"x": {"properties": fields}, "y": {"properties": fields}}));
    let mut parser = DocumentParser::new(&mapping);
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..1000 {
        let (object, count) = (random.choice(["x", "y"]).unwrap(), random.usize(..5));
        let chosen: Vec<_> = (0..count).map(|_| random.choice(keys).unwrap()).collect();
        let members = chosen.iter().map(|key| format!("\"{key}\":1")).collect::<Vec<_>>().join(",");
        let mut row = Vec::new();
        let parsed = parser.parse("1", format!(r#"{{"{object}":[{{{members}}},{{{members}}}]}}"#).as_bytes(), &mut row);
        let has_repeat = (1..count).any(|at| chosen[..at].contains(&chosen[at]));
        assert_eq!(parsed.is_err(), has_repeat, "{members}");
        let expected = chosen.iter().chain(&chosen).map(|key| mapping.field(&format!("{object}.{key}")).unwrap().id);
        assert!(has_repeat || Row::new(&row).map(|(id, _)| id).eq(expected));
    }
}

#[test]
fn a_document_that_would_fail_asks_for_no_fields() {
    let mut mapping = mapping_of(json!({"n": {"type": "long"}}));
    let many: Value = (0..100_000).map(|number| (format!("f{number}"), number)).collect();
    for (source, reason) in [
        (r#"{"new":1,"n":"x"}"#.to_owned(), "failed to parse field [n]"),
        (r#"{"new":[1.5,1e300]}"#.to_owned(), "failed to parse field [new] of type [float]"),
        (many.to_string(), "Limit of total fields [1000]"),
        (json!({"a.".repeat(100_000): 1}).to_string(), "Limit of mapping depth [20]"),
        (json!({"a".repeat(40_000): 1}).to_string(), "Limit of field name length"),
    ] {
        assert!(refusal(&mut mapping, source).starts_with(reason), "{reason}");
    }
}

#[test]
fn detection_follows_the_root_options() {
    let settings = IndexSettings::default();
    let detect = |root: Value, value: &str| {
        let mut mapping = Mapping::create(&root, &settings).unwrap();
        index(&mut mapping, &settings, json!({"f": value}).to_string()).unwrap();
        mapping.to_json()["properties"]["f"].take()
    };
    assert_eq!(detect(json!({"date_detection": false}), "2020-01-01")["type"], "text");
    assert_eq!(detect(json!({"numeric_detection": true}), "+1")["type"], "long");
    assert_eq!(detect(json!({"numeric_detection": true}), "99999999999999999999")["type"], "float");
    let formats = || json!({"dynamic_date_formats": ["yyyyMMdd", "MM/dd/yyyy"]});
    assert_eq!(detect(formats(), "20200101")["type"], "text");
    let slashed = json!({"type": "date", "format": "MM/dd/yyyy", "print_format": "MM/dd/yyyy"});
    assert_eq!(detect(formats(), "01/02/2020"), slashed);
}

#[test]
fn an_object_may_override_a_strict_root() {
    let settings = IndexSettings::default();
    let root = json!({"dynamic": "strict", "properties": {"open": {"type": "object", "dynamic": true}}});
    let mut mapping = Mapping::create(&root, &settings).unwrap();
    index(&mut mapping, &settings, r#"{"open":{"a":{"b":1}}}"#).unwrap();
    index(&mut mapping, &settings, r#"{"open.a.c":1}"#).unwrap();
    let error = index(&mut mapping, &settings, r#"{"a.b":1}"#).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StrictDynamicMapping);
    assert_eq!(error.reason(), "mapping set to strict, dynamic introduction of [a] within [_doc] is not allowed");
}

#[test]
fn index_settings_are_the_defaults_for_leniency() {
    let settings = IndexSettings { coerce: false, ignore_malformed: true, ..IndexSettings::default() };
    let properties =
        json!({"a": {"type": "long"}, "b": {"type": "long", "ignore_malformed": false}, "k": {"type": "keyword"}});
    let mut mapping = Mapping::create(&json!({"properties": properties}), &settings).unwrap();
    let row = index(&mut mapping, &settings, r#"{"a":"1","k":{}}"#).unwrap();
    assert!(matches!(
        Row::new(&row).collect::<Vec<_>>()[..],
        [(_, Entry::Keyword(_, b"a")), (_, Entry::Keyword(_, b"k"))]
    ));
    let error = index(&mut mapping, &settings, r#"{"b":"1"}"#).unwrap_err();
    assert_eq!(error.cause().unwrap().reason(), "Long value passed as String");
}

#[test]
fn a_document_that_was_accepted_is_accepted_under_any_later_mapping_and_limits() {
    let keyword = json!({"type": "keyword"});
    let before = json!({"dynamic": false, "properties": {
        "k": keyword, "n": {"type": "long"}, "deep.er.k": keyword, "kids": {"type": "nested", "properties": {"k": keyword}},
    }});
    let after = json!({"dynamic": "strict", "properties": {
        "k": {"type": "keyword", "copy_to": ["late", "unmapped", "copy"], "fields": {"a": {"type": "ip"}, "b": keyword}},
        "n": {"type": "long", "coerce": false},
        "late": {"type": "long"}, "copy": keyword, "object": {"type": "object"}, "alias": {"type": "alias", "path": "k"},
        "constant": {"type": "constant_keyword", "value": "c"}, "shape": {"type": "geo_shape"},
    }});
    let source =
        br#"{"k":"x","n":"5","late":[1,"y",{"z":[]},3],"object":7,"alias":1,"other":{"a":1},"late.x":1,"constant":"d",
        "shape":{"type":"?"},"deep":{"er":{"k":"d"}},"kids":[{"k":"1","new":1},{"k":"2"}]}"#;
    let mapping = Mapping::create(&before, &IndexSettings::default()).unwrap();
    assert_eq!(DocumentParser::new(&mapping).parse("1", source, &mut Vec::new()), Ok(Parsed::Row));

    let stored = mapping.merge(&after, &IndexSettings::default()).unwrap().to_stored();
    let lowered =
        settings_of(json!({"mapping": {"depth.limit": 1, "nested_objects.limit": 1, "total_fields.limit": 1}}));
    let later = Mapping::from_stored(&stored, &lowered).unwrap();
    let (mut parser, mut row) = (DocumentParser::new(&later), Vec::new());
    assert!(parser.parse("1", source, &mut row).is_err());
    parser.parse_accepted("1", source, &mut row).unwrap();
    let root = "k=x k.b=x copy=x n#5 late#1 late#3 deep.er.k=d constant=c";
    assert_eq!(shown(&later, &row), ["kids.k=1 kids#0", "kids.k=2 kids#1", root]);
    assert!(parser.parse_accepted("1", b"{\"k\":", &mut row).is_err());
}
