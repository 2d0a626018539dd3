use std::collections::BTreeMap;
use std::mem::discriminant;
use std::ops::Bound::{Excluded, Included, Unbounded};

use serde_json::{Value, json};
use shoal_dates::Zone;
use shoal_geo::Shape;
use shoal_model::{Error, IndexSettings};
use shoal_rows::{Entry, Row};

use super::{index, indexed, mapping_of};
use crate::{CompletionEntry, DateContext, DocumentParser, Feature, FieldKind, Mapping, Parsed, Relation};

fn terms(mapping: &mut Mapping, source: Value) -> Vec<Vec<u8>> {
    let row = index(mapping, &IndexSettings::default(), source.to_string()).unwrap();
    Row::new(&row)
        .filter_map(|(_, entry)| if let Entry::Keyword(_, term) = entry { Some(term.to_vec()) } else { None })
        .collect()
}

#[test]
fn converted_types_are_written_as_keywords_and_numbers() {
    let mut mapping = mapping_of(json!({
        "always": {"type": "constant_keyword", "value": "v"},
        "bytes": {"type": "binary", "doc_values": true},
        "count": {"type": "token_count", "analyzer": "stop", "null_value": 9, "fields": {
            "kept": {"type": "token_count", "analyzer": "stop", "enable_position_increments": false},
        }},
        "flat": {"type": "flat_object"},
        "nanos": {"type": "date_nanos"},
    }));
    let source = r#"{"bytes":"YQ==","count":["the fox the",null],"flat":{"a":[{"b":1.50},null,true]},"nanos":"1.5","_doc_count":3}"#;
    let row = index(&mut mapping, &IndexSettings::default(), source).unwrap();
    let flat = "flat=1.50 flat._valueAndPath=flat.a.b=1.50 flat=true flat._valueAndPath=flat.a=true";
    assert_eq!(
        super::shown(&mapping, &row),
        [format!("bytes=a count#3 count.kept#1 count#9 {flat} nanos#1500000 ?#3 always=v")]
    );
    assert_eq!(mapping.flat_key("flat.a.b").unwrap().prefix, "flat.a.b=");
    assert!(mapping.field("flat._valueAndPath").is_none() && mapping.flat_key("count.x").is_none());
}

#[test]
fn text_gets_subfields_of_phrases_and_prefixes() {
    let mut mapping = mapping_of(json!({
        "t": {"type": "text", "index_phrases": true, "index_prefixes": {"min_chars": 2, "max_chars": 3}},
        "s": {"type": "search_as_you_type", "max_shingle_size": 2},
    }));
    let expected = "t:abcd@0 t:e@1 t._index_prefix:ab@0 t._index_prefix:abc@0 t._index_phrase:abcd e@0";
    assert_eq!(indexed(&mut mapping, json!({"t": "abcd e"})).unwrap(), [expected]);
    let prefixes =
        "s._index_prefix:a@0 s._index_prefix:a @0 s._index_prefix:a b@0 s._index_prefix:b@1 s._index_prefix:b @1";
    assert_eq!(indexed(&mut mapping, json!({"s": "a b"})).unwrap(), [format!("s:a@0 s:b@1 {prefixes} s._2gram:a b@0")]);
    let FieldKind::Text { features, .. } = &mapping.field("s").unwrap().kind else { panic!("not text") };
    assert_eq!(features.shingles, [mapping.field("s._2gram").unwrap().id]);
}

#[test]
fn ranges_relate_to_the_ranges_of_queries() {
    let dates = DateContext { now_millis: 0, format: None, zone: &Zone::UTC };
    let numbers = json!([1, 2, 3, 4]);
    for (type_name, points) in [
        ("integer_range", &numbers),
        ("long_range", &numbers),
        ("float_range", &json!([-1.5, 0.1, 0.2, 1e30])),
        ("double_range", &numbers),
        (
            "date_range",
            &json!(["2001-01-01T00:00:00.000", "2002-01-01T00:00:00.000", "2003-01-01T00:00:00.000", "2004"]),
        ),
        ("ip_range", &json!(["::1", "10.0.0.1", "10.0.0.2", "ff::"])),
    ] {
        let mut mapping = mapping_of(json!({"r": {"type": type_name}}));
        let [a, b, c, d] = [0, 1, 2, 3].map(|place| &points[place]);
        let stored =
            terms(&mut mapping, json!({"r": [{"gte": a, "lte": b}, {"gt": b, "lte": c}, {"gte": c, "lt": null}, {}]}));
        let found = |lower, upper, relation| {
            let filter = mapping.field("r").unwrap().range_filter(lower, upper, relation, &dates).unwrap();
            (0..4).filter(|&place| filter.matches(&stored[place])).collect::<Vec<_>>()
        };
        assert_eq!(found(Included(b), Included(b), Relation::Intersects), [0, 3], "{type_name}");
        assert_eq!(found(Excluded(b), Unbounded, Relation::Within), [1, 2], "{type_name}");
        assert_eq!(found(Included(d), Unbounded, Relation::Contains), [2, 3], "{type_name}");
        assert_eq!(found(Included(d), Included(a), Relation::Intersects), [0; 0], "{type_name}");
    }
}

#[test]
fn a_document_s_shapes_are_one_term() {
    let mut mapping = mapping_of(json!({"o.s": {"type": "geo_shape", "coerce": true, "ignore_malformed": true}}));
    let source = json!({"o": [{"s": ["POINT (5 5)", "?"]}, {"s": {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1]]]}}]});
    let both = Shape::from_json(&json!("GEOMETRYCOLLECTION (POINT (5 5), POLYGON ((0 0, 1 0, 1 1, 0 0)))")).unwrap();
    assert_eq!(terms(&mut mapping, source), [b"o.s".to_vec(), both.encode()]);
}

#[test]
fn features_keep_nine_bits() {
    let mut mapping = mapping_of(
        json!({"one": {"type": "rank_feature", "positive_score_impact": false}, "many": {"type": "rank_features"}}),
    );
    let stored = terms(&mut mapping, json!({"one": 4, "many": {"a.b": 1.0039, "a": "1.004"}}));
    assert_eq!(stored.iter().map(|term| Feature::value(term)).collect::<Vec<_>>(), [0.25, 1.0, 1.003_906_2]);
    let prefix = mapping.feature("many.a").unwrap().prefix;
    assert!(!stored[1].starts_with(&prefix) && stored[2].starts_with(&prefix) && mapping.feature("many").is_none());
}

#[test]
fn a_suggestion_has_a_term_for_each_input_and_context() {
    let contexts =
        json!([{"name": "kind", "type": "category", "path": "o.kind"}, {"name": "at", "type": "geo", "precision": 2}]);
    let completion = json!({"type": "completion", "max_input_length": 5, "contexts": contexts, "fields": {"k": {"type": "keyword"}}});
    let mut mapping = mapping_of(json!({"c": completion, "o": {"enabled": false}}));
    let stored = terms(
        &mut mapping,
        json!({"c": {"input": "Ab Cdef", "weight": "7", "contexts": {"at": [1, 2]}}, "o": {"kind": "x"}}),
    );
    let entry =
        |context| Some(CompletionEntry { key: b"ab\x1fcd", weight: 7, surface: "Ab Cd", context: Some(context) });
    assert_eq!([&stored[0], &stored[1]].map(|term| CompletionEntry::decode(term)), [entry((1, "s0")), entry((0, "x"))]);
    assert_eq!(stored[2..], [b"Ab Cdef"]);
    assert!(indexed(&mut mapping, json!({"c": "a"})).unwrap_err().reason().starts_with("Contexts are mandatory"));
}

#[test]
fn a_join_writes_the_ids_of_parents_and_needs_routing_for_children() {
    let mapping =
        mapping_of(json!({"j": {"type": "join", "relations": {"top": ["middle", "other"], "middle": "leaf"}}}));
    let mut parser = DocumentParser::new(&mapping);
    for (value, expected, needs_routing) in [
        (json!({"name": "middle", "parent": 5}), "j=middle j#top=5 j#middle=1", true),
        (json!("top"), "j=top j#top=1", false),
        (json!({"name": "leaf", "parent": "p"}), "j=leaf j#middle=p", true),
    ] {
        let mut row = Vec::new();
        parser.parse("1", json!({"j": value}).to_string().as_bytes(), &mut row).unwrap();
        assert_eq!(super::shown(&mapping, &row), [expected]);
        assert_eq!((parser.check_routing(None).is_err(), parser.check_routing(Some("r"))), (needs_routing, Ok(())));
    }
}

#[test]
fn a_query_is_checked_only_on_a_primary() {
    let mapping = mapping_of(json!({"q": {"type": "percolator"}}));
    let (mut parser, mut row) = (DocumentParser::new(&mapping), Vec::new());
    parser.check_queries_with(|_, query| Err(Error::parsing(format!("no {query}"))));
    let source = br#"{"q": {"a": {}}}"#;
    assert_eq!(parser.parse("1", source, &mut row).unwrap_err().cause().unwrap().reason(), r#"no {"a":{}}"#);
    parser.parse_accepted("1", source, &mut row).unwrap();
    assert_eq!(super::shown(&mapping, &row), [r#"q={\"a\":{}}"#]);
}

#[test]
fn a_bad_value_is_refused_with_its_cause() {
    let types = [
        "binary",
        "completion",
        "date_nanos",
        "flat_object",
        "geo_shape",
        "integer_range",
        "ip_range",
        "percolator",
        "rank_feature",
        "rank_features",
    ];
    let mut properties: Value = types.map(|name| (name, json!({"type": name}))).into_iter().collect();
    properties["join"] = json!({"type": "join", "relations": {"p": "c"}});
    properties["binary"]["store"] = true.into();
    properties["constant"] = json!({"type": "constant_keyword", "value": "v"});
    properties["alias"] = json!({"type": "alias", "path": "binary"});
    let mut mapping = mapping_of(properties);
    for (name, value, cause) in [
        ("_doc_count", json!(0), "must be a positive integer"),
        ("alias", json!(1), "Cannot write to a field alias [alias]"),
        ("binary", json!("YQ"), "base64"),
        ("completion", json!("a\u{1f}"), "reserved character"),
        ("completion", json!({"input": "a", "weight": -1}), "weight must be in the interval"),
        ("constant", json!("w"), "must have a value of [v]"),
        ("constant", json!(null), "must have a value"),
        ("date_nanos", json!("1960"), "before the epoch in 1970"),
        ("flat_object", json!(1), "unexpected token [VALUE_NUMBER]"),
        ("flat_object", json!({"k".repeat(30_000): vec![1; 1000]}), "bytes of terms"),
        ("geo_shape", json!("CIRCLE (1 2 3)"), "circle geometry is not supported"),
        ("integer_range", json!({"gt": 1, "lt": 2}), "holds no value"),
        ("integer_range", json!({"from": 1}), "unknown parameter [from]"),
        ("ip_range", json!("10.0.0.1"), "Expected [ip/prefix]"),
        ("join", json!("x"), "unknown join name [x]"),
        ("join", json!("c"), "[parent] is missing"),
        ("join", json!(["p", "p"]), "only one value"),
        ("percolator", json!([{}, {}]), "only contain one percolator query"),
        ("rank_feature", json!(0), "positive normal float"),
        ("rank_feature", json!([1, 2]), "multiple values for the same field [rank_feature]"),
        ("rank_features", json!({"a": [1]}), "unexpected token START_ARRAY"),
    ] {
        let error = indexed(&mut mapping, json!({name: value})).unwrap_err();
        assert!(error.status() == 400 && error.cause().unwrap().reason().contains(cause), "{name}: {error}");
    }
}

#[test]
fn fields_are_fetched_as_they_were_read() {
    let mapping = mapping_of(json!({
        "o.k": {"type": "keyword", "normalizer": "lowercase", "ignore_above": 3, "null_value": "N", "fields": {"n": {"type": "byte"}}},
        "from": {"type": "text", "copy_to": "o.k"},
        "scaled": {"type": "scaled_float", "scaling_factor": 10},
        "day": {"type": "date", "format": "yyyy/MM/dd"},
        "at": {"type": "geo_point"},
        "span": {"type": "float_range"},
    }));
    let source = json!({
        "o": [{"k": ["Ab", "long", null]}], "o.k": 5, "from": "7", "scaled": "0.34", "day": "2020/01/02",
        "at": [[1, 2], "4,3"], "span": {"gt": "0.1"},
    });
    for (name, format, expected) in [
        ("o.k", None, json!(["ab", "n", "5", "7"])),
        ("o.k.n", None, json!([5, 7])),
        ("scaled", None, json!([0.3])),
        ("day", Some("dd.MM"), json!(["02.01"])),
        ("at", Some("wkt"), json!(["POINT (1.0 2.0)", "POINT (3.0 4.0)"])),
        ("span", None, json!([{"gt": 0.1}])),
    ] {
        assert_eq!(json!(mapping.fetcher(mapping.field(name).unwrap(), format).unwrap().fetch(&source)), expected);
    }
    assert!(mapping.fetcher(mapping.field("scaled").unwrap(), Some("#.0")).is_err());
}

/// The segment builder relies on this: a field has one kind of entry, and its positions never fall in a document.
fn check_row(row: &[u8]) {
    let (mut kinds, mut positions) = (BTreeMap::new(), BTreeMap::new());
    for (id, entry) in Row::new(row) {
        match &entry {
            Entry::EndOfChild => positions.clear(),
            Entry::Stored(json) => drop(serde_json::from_slice::<Value>(json).unwrap()),
            _ => assert_eq!(*kinds.entry(id).or_insert(discriminant(&entry)), discriminant(&entry)),
        }
        if let Entry::Text(_, tokens) = entry {
            tokens.for_each(|token| assert!(positions.insert(id, token.position) <= Some(token.position)));
        }
    }
}

#[test]
fn any_json_in_any_field_gives_a_sound_row_or_a_client_error() {
    let text = json!({"type": "text", "store": true, "index_phrases": true, "copy_to": "text"});
    let mut properties = json!({
        "nested": {"type": "nested", "include_in_root": true, "properties": {
            "text": text, "geo_shape": {"type": "geo_shape"}, "nested": {"type": "nested", "include_in_parent": true, "properties": {"text": text}},
        }},
        "object": {"disable_objects": true},
        "join": {"type": "join", "relations": {"point": "1"}},
        "token_count": {"type": "token_count", "analyzer": "stop", "copy_to": "geo_shape"},
        "completion": {"type": "completion", "contexts": {"name": "text", "type": "category", "path": "text"}},
    });
    for name in [
        "text",
        "binary",
        "flat_object",
        "geo_shape",
        "geo_point",
        "date_range",
        "float_range",
        "ip_range",
        "percolator",
        "rank_features",
        "search_as_you_type",
    ] {
        properties[name] = json!({"type": name});
    }
    let mut keys: Vec<_> = properties.as_object().unwrap().keys().cloned().collect();
    keys.extend(
        [
            "type",
            "coordinates",
            "gt",
            "lte",
            "input",
            "contexts",
            "name",
            "parent",
            "nested",
            "text",
            "a.b",
            "_doc_count",
        ]
        .map(String::from),
    );
    fn value(random: &mut fastrand::Rng, keys: &[String], depth: u32) -> Value {
        let scalars = json!([
            null,
            true,
            1,
            -1e300,
            u64::MAX,
            "",
            "1",
            "point",
            "a b c",
            "::/0",
            "YQ==",
            "POINT (1 2)",
            "9999||+9999999y"
        ]);
        match random.u32(..4) {
            0 if depth > 0 => (0..random.usize(..4)).map(|_| value(random, keys, depth - 1)).collect(),
            1 | 2 if depth > 0 => (0..random.usize(1..3))
                .map(|_| (random.choice(keys).unwrap(), value(random, keys, depth - 1)))
                .collect(),
            _ => random.choice(scalars.as_array().unwrap()).unwrap().clone(),
        }
    }
    let mapping = mapping_of(properties);
    let (mut parser, mut random, mut accepted) = (DocumentParser::new(&mapping), fastrand::Rng::with_seed(11), 0);
    for _ in 0..10_000 {
        let source = json!({random.choice(&keys).unwrap(): value(&mut random, &keys, 5)}).to_string();
        let mut row = Vec::new();
        match parser.parse("1", source.as_bytes(), &mut row) {
            Ok(parsed) => accepted += usize::from(parsed == Parsed::Row),
            Err(error) => assert_eq!(error.status(), 400, "{source}: {error}"),
        }
        check_row(&row);
        row.clear();
        parser.parse_accepted("1", source.as_bytes(), &mut row).unwrap();
        check_row(&row);
    }
    assert!(accepted > 1000);
}
