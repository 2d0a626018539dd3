use serde_json::{Value, json};
use shoal_model::{ErrorKind, IndexSettings};
use shoal_rows::FieldId;

use super::{mapping_of, settings_of};
use crate::{Field, FieldKind, IndexSort, Mapping, Similarity};

fn names<'m>(fields: impl Iterator<Item = &'m Field>) -> Vec<&'m str> {
    fields.map(|field| field.name.as_str()).collect()
}

#[test]
fn fields_keep_their_numbers_through_changes_and_storage() {
    let settings = IndexSettings::default();
    let mut random = fastrand::Rng::with_seed(7);
    let mut mapping = Mapping::empty(&settings).unwrap();
    let mut numbered: Vec<(String, FieldId)> = Vec::new();
    for _ in 0..60 {
        let name = format!("o{}.f{}", random.u8(..5), random.u8(..20));
        let field = json!({"type": "long", "fields": {format!("m{}", random.u8(..3)): {"type": "keyword"}}});
        let merged = mapping.merge(&json!({"properties": {name: field}}), &settings).unwrap();
        mapping = Mapping::from_stored(&merged.to_stored(), &settings).unwrap();
        for (name, id) in &numbered {
            assert_eq!(mapping.field(name).unwrap().id, *id);
            assert_eq!(&mapping.field_by_id(*id).unwrap().name, name);
        }
        numbered = mapping.fields().map(|field| (field.name.clone(), field.id)).collect();
    }
    assert!(numbered.len() > 60 && numbered.iter().all(|(_, id)| *id >= FieldId::FIRST_MAPPED));
}

#[test]
fn a_stored_mapping_is_versioned() {
    let settings = IndexSettings::default();
    let stored = r#"{"version":1,"fields":["b","a"],"mapping":{"properties":{"a":{"type":"ip"},"b":{"type":"long"}}}}"#;
    let mapping = Mapping::from_stored(stored, &settings).unwrap();
    assert_eq!((mapping.field("b").unwrap().id, mapping.to_stored().as_str()), (FieldId(16), stored));

    let kind = |stored: &str| Mapping::from_stored(stored, &settings).unwrap_err().kind();
    assert_eq!(kind(&stored.replace(":1,", ":2,")), ErrorKind::FormatTooNew);
    assert_eq!(kind(&stored.replace(r#"["b","a"]"#, r#"["c","a"]"#)), ErrorKind::Corrupt);
    assert_eq!(kind(&stored[1..]), ErrorKind::Corrupt);
}

#[test]
fn fields_are_found_by_name_pattern_and_object() {
    let text = json!({"type": "text", "fields": {"raw": {"type": "keyword"}}});
    let mapping = mapping_of(json!({"a.b.c": {"type": "ip"}, "a.title": text, "ab": {"type": "long"}}));
    assert_eq!(names(mapping.fields()), ["a.b.c", "a.title", "a.title.raw", "ab"]);
    assert_eq!(names(mapping.fields_under("a")), ["a.b.c", "a.title", "a.title.raw"]);
    assert_eq!(names(mapping.fields_matching("a*.r*")), ["a.title.raw"]);
    assert_eq!(names(mapping.fields_matching("_id")), ["_id"]);
    assert!(mapping.fields_matching("_*").next().is_none() && mapping.field("a").is_none());
    assert_eq!(mapping.field_by_id(FieldId::ROUTING).unwrap().type_name(), "_routing");
}

#[test]
fn a_dynamic_field_loses_to_one_that_was_added_first() {
    let settings = IndexSettings::default();
    let mapping = mapping_of(json!({"a": {"type": "long"}, "o": {"type": "object", "dynamic": true}}));
    let late = json!({"properties": {"a.x": {"type": "ip"}, "o.b": {"type": "float"}}});
    let expected = json!({"a": {"type": "long"}, "o": {"dynamic": "true", "properties": {"b": {"type": "float"}}}});
    assert_eq!(mapping.add_dynamic(&late, &settings).unwrap().to_json()["properties"], expected);
}

#[test]
fn limits_count_objects_and_multi_fields_but_spare_stored_mappings() {
    let tight = IndexSettings { total_fields_limit: 4, depth_limit: 2, ..IndexSettings::default() };
    let put = |mapping: &Mapping, name: &str| mapping.merge(&json!({"properties": {name: {"type": "long"}}}), &tight);
    let three = mapping_of(json!({"o.t": {"type": "text", "fields": {"k": {"type": "keyword"}}}}));
    let four = put(&three, "o.n").unwrap();
    assert_eq!(put(&four, "x").unwrap_err().reason(), "Limit of total fields [4] has been exceeded");
    let too_deep = put(&three, "o.p.q").unwrap_err();
    assert_eq!(too_deep.reason(), "Limit of mapping depth [2] has been exceeded due to object field [o.p]");

    let lowered = IndexSettings { total_fields_limit: 1, depth_limit: 1, ..tight };
    assert_eq!(Mapping::from_stored(&four.to_stored(), &lowered).unwrap().fields().count(), 3);
}

#[test]
fn the_deepest_mapping_reads_back() {
    let settings = IndexSettings { depth_limit: 1000, ..IndexSettings::default() };
    let create = |objects| {
        let name = format!("{}f", "o.".repeat(objects));
        Mapping::create(&json!({"properties": {name: {"type": "text", "meta": {"a": "b"}}}}), &settings)
    };
    assert_eq!(Mapping::from_stored(&create(49).unwrap().to_stored(), &settings).unwrap().fields().count(), 1);
    assert!(create(100_000).unwrap_err().reason().starts_with("Limit of mapping depth [50]"));
}

#[test]
fn default_analyzers_apply_to_fields_that_name_none() {
    let mut settings = IndexSettings::default();
    for (name, kind) in [("default", "whitespace"), ("default_search", "keyword")] {
        settings.explicit.insert(format!("index.analysis.analyzer.{name}.type"), kind.into());
    }
    let properties = json!({"a": {"type": "text"}, "b": {"type": "text", "analyzer": "simple"}});
    let created = Mapping::create(&json!({"properties": properties}), &settings).unwrap();
    let mapping = Mapping::from_stored(&created.to_stored(), &settings).unwrap();
    let analyzers = |name| match &mapping.field(name).unwrap().kind {
        FieldKind::Text { analyzer, search_analyzer, search_quote_analyzer, .. } => {
            [analyzer, search_analyzer, search_quote_analyzer].map(|analyzer| analyzer.name())
        }
        _ => panic!("{name} is not text"),
    };
    assert_eq!(analyzers("a"), ["default", "default_search", "default_search"]);
    assert_eq!(analyzers("b"), ["simple"; 3]);
    let (of_ids, gap) = mapping.index_analyzer(mapping.field("_id").unwrap()).unwrap();
    assert_eq!((of_ids.name(), gap), ("keyword", 0));
    assert_eq!(mapping.to_json()["properties"]["a"], json!({"type": "text", "analyzer": "default"}));
}

#[test]
fn what_is_not_built_is_refused_by_name() {
    let mapping = mapping_of(json!({"t": {"type": "text"}}));
    let field = |field: Value| json!({"properties": {"f": field}});
    for (json, named) in [
        (field(json!({"type": "knn_vector"})), "[knn_vector]"),
        (field(json!({"type": "text", "fields": {"v": {"type": "version"}}})), "[version]"),
        (field(json!({"type": "keyword", "boost": 2})), "[boost]"),
        (field(json!({"type": "keyword", "norms": true, "use_similarity": true})), "[use_similarity]"),
        (field(json!({"type": "date", "locale": "tlh"})), "[locale]"),
        (field(json!({"type": "geo_shape", "tree": "quadtree"})), "[tree]"),
        (json!({"derived": {}}), "[derived]"),
    ] {
        let error = mapping.merge(&json, &IndexSettings::default()).unwrap_err();
        assert!(error.reason().contains(named) && error.reason().contains("not supported"), "{json}: {error}");
    }
}

#[test]
fn an_alias_is_its_target_under_another_name() {
    let mapping =
        mapping_of(json!({"a": {"type": "alias", "path": "o.k"}, "o.k": {"type": "keyword", "meta": {"m": "1"}}}));
    assert_eq!(names(mapping.field("a").into_iter().chain(mapping.fields_matching("*"))), ["o.k", "o.k"]);
    assert_eq!(mapping.names_matching("*").map(|(name, _)| name).collect::<Vec<_>>(), ["a", "o.k"]);
    let capabilities = mapping.capabilities(&["a".into(), "o*".into(), "_i*d".into()]);
    let types: Vec<_> =
        capabilities.iter().map(|(name, found)| format!("{name}:{}{}", found.type_name, found.meta.len())).collect();
    assert_eq!(types, ["_id:_id0", "_ignored:_ignored0", "a:keyword1", "o:object0", "o.k:keyword1"]);
    let described = mapping.describe_fields(&["a".into(), "o.k".into()], true);
    assert_eq!(described["a"]["mapping"], json!({"a": {"type": "alias", "path": "o.k"}}));
    assert_eq!(described["o.k"]["mapping"]["k"]["ignore_above"], i32::MAX);
}

#[test]
fn similarities_come_from_the_settings() {
    let settings =
        settings_of(json!({"similarity": {"default": {"type": "classic"}, "soft": {"type": "BM25", "b": 0}}}));
    let text = |similarity: Value| json!({"type": "text", "similarity": similarity});
    let properties = json!({"a": text(Value::Null), "b": text("soft".into()), "c": text("boolean".into())});
    let mapping = Mapping::create(&json!({"properties": properties}), &settings).unwrap();
    let soft = Similarity::Bm25 { k1: 1.2, b: 0.0, legacy: false };
    assert!(mapping.fields().map(|field| field.similarity).eq([Similarity::Classic, soft, Similarity::Boolean]));
    for (options, cause) in [
        (json!({"type": "BM25", "k1": -1}), "illegal k1"),
        (json!({"type": "BM25", "b": "NaN"}), "illegal b"),
        (json!({"type": "boolean", "b": 1}), "Unknown settings"),
        (json!({"b": 1}), "associated type"),
        (json!({"type": "DFR"}), "not supported"),
    ] {
        let error = Mapping::empty(&settings_of(json!({"similarity.s": options}))).unwrap_err();
        assert!(error.reason().contains(cause), "{error}");
    }
}

#[test]
fn an_index_sorts_by_fields_that_have_columns() {
    let create = |sort: Value| {
        let nested = json!({"type": "nested", "properties": {"k": {"type": "keyword"}}});
        let properties = json!({"a": {"type": "long"}, "n": nested, "t": {"type": "text"}});
        Mapping::create(&json!({"properties": properties}), &settings_of(json!({"sort": sort})))
    };
    let sorted = create(json!({"field": "a", "order": "DESC", "missing": "_first"})).unwrap();
    assert_eq!(
        sorted.index_sort(),
        [IndexSort { field: FieldId(16), descending: true, by_max: true, missing_last: false }]
    );
    for (sort, cause) in [
        (json!({"field": "x"}), "unknown index sort field"),
        (json!({"field": "t"}), "docvalues not found"),
        (json!({"field": "n.k"}), "nested sort field [n.k] in [i]"),
        (json!({"field": "a", "mode": "avg"}), "Illegal index sort mode"),
        (json!({"field": "a", "order": ["asc", "asc"]}), "size mismatch"),
    ] {
        let error = create(sort).and_then(|mapping| mapping.check_index_sort("i")).unwrap_err();
        assert!(error.reason().contains(cause), "{error}");
    }
}

#[test]
fn a_response_shows_only_the_source_that_the_mapping_includes() {
    let visible = |options: Value| {
        let mapping = Mapping::create(&json!({"_source": options}), &IndexSettings::default()).unwrap();
        mapping
            .visible_source(br#"{"a":{"b":1.50,"c":2},"d":3}"#)
            .unwrap()
            .map(|kept| String::from_utf8(kept.into()).unwrap())
    };
    assert_eq!(visible(json!({"includes": ["a"], "excludes": ["*.c"]})).unwrap(), r#"{"a":{"b":1.50}}"#);
    assert_eq!(visible(json!({"enabled": false})), None);
}
