//! The search body, apart from its queries and aggregations.

use std::time::Duration;

use serde_json::{Value, json};
use shoal_model::Result;
use shoal_source::FetchSource;

use crate::{
    FieldSort, NumericType, SearchSource, Slice, SortBy, SortMissing, SortMode, SortOrder, SortSpec, TrackTotal,
};

fn parse(body: Value) -> Result<SearchSource> {
    SearchSource::parse(body.as_object().unwrap().clone())
}

fn sort(json: Value) -> Vec<SortSpec> {
    SortSpec::parse_list(&json).unwrap()
}

#[test]
fn every_spelling_of_a_sort_means_the_same() {
    let by = SortBy::Field(FieldSort { field: "age".into(), ..FieldSort::default() });
    let expected = [SortSpec { by, order: SortOrder::Asc }];
    for spelling in [
        json!("age"),
        json!(["age"]),
        json!({"age": "ASC"}),
        json!([{"age": {}}]),
        json!([{"age": {"order": "asc", "missing": "_last"}}]),
    ] {
        assert_eq!(sort(spelling), expected);
    }
    assert_eq!(sort(json!({"age": "asc", "_doc": "desc"})), sort(json!(["age", {"_doc": {"order": "desc"}}])));
}

#[test]
fn a_sort_keeps_its_options() {
    let options =
        json!({"order": "desc", "missing": 7, "mode": "AVG", "unmapped_type": "long", "numeric_type": "double"});
    let by = SortBy::Field(FieldSort {
        field: "age".into(),
        missing: SortMissing::Value(7.into()),
        mode: Some(SortMode::Avg),
        unmapped_type: Some("long".into()),
        numeric_type: Some(NumericType::Double),
        nested: None,
    });
    assert_eq!(sort(json!({"age": options})), [SortSpec { by, order: SortOrder::Desc }]);
}

#[test]
fn falling_score_alone_is_the_default_order() {
    assert_eq!(sort(json!("_score")), []);
    assert_eq!(sort(json!([{"_score": "desc"}])), []);
    assert_eq!(sort(json!({"_score": "asc"})).len(), 1);
    assert_eq!(sort(json!(["_score", "_doc"])).len(), 2);
}

#[test]
fn scalars_are_read_from_strings_too() {
    let body = json!({"from": "5", "size": 2.9, "track_total_hits": "true", "timeout": "20ms", "terminate_after": 0});
    let source = parse(body.clone()).unwrap();
    assert_eq!((source.from, source.size, source.window()), (5, 2, 7));
    assert_eq!(source.track_total, TrackTotal::Exact);
    assert_eq!((source.timeout, source.terminate_after), (Some(Duration::from_millis(20)), None));
    assert_eq!(Some(source.json()), body.as_object());
    assert_eq!(parse(json!({"track_total_hits": -1})).unwrap().track_total, TrackTotal::Off);
    assert_eq!(parse(json!({})).unwrap().track_total, TrackTotal::UpTo(10_000));
}

#[test]
fn naming_stored_fields_turns_the_source_off_unless_it_is_asked_for() {
    let shown = |body| parse(body).map(|source| (source.fetch.metadata, source.fetch.source)).unwrap();
    assert_eq!(shown(json!({})), (true, FetchSource::All));
    assert_eq!(shown(json!({"stored_fields": []})), (true, FetchSource::Off));
    assert_eq!(shown(json!({"stored_fields": ["*"], "_source": true})), (true, FetchSource::All));
    assert_eq!(shown(json!({"stored_fields": ["a", "_source"]})), (true, FetchSource::All));
    assert_eq!(shown(json!({"stored_fields": "_none_"})), (false, FetchSource::Off));
}

#[test]
fn faults_are_named() {
    let cases = [
        (json!({"sise": 1}), "Unknown key for a VALUE_NUMBER in [sise]."),
        (json!({"query": []}), "Unknown key for a START_ARRAY in [query]."),
        (json!({"_source": null}), "Unknown key for a VALUE_NULL in [_source]."),
        (json!({"size": -1}), "[size] parameter cannot be negative, found [-1]"),
        (json!({"search_after": []}), "Values must contains at least one value."),
        (json!({"stored_fields": ["_none_", "a"]}), "cannot combine _none_ with other fields"),
        (json!({"docvalue_fields": [{}]}), "Required [field]"),
        (json!({"sort": {"a": {"format": "x"}}}), "[field_sort] unknown field [format]"),
        (json!({"sort": {"_score": {"mode": "min"}}}), "[_score] unknown field [mode]"),
        (json!({"sort": {"a": {"mode": "x"}}}), "[field_sort] failed to parse field [mode]"),
        (json!({"sort": vec!["a"; 65]}), "a sort may have at most [64] criteria"),
        (json!({"sort": {"_script": {}}}), "Required [type]"),
        (json!({"derived": {"a": {}}}), "[derived] in a search is not supported by Shoal"),
        (json!({"size": 1_u64 << 31}), "Numeric value (2147483648) out of range of int"),
        (json!({"slice": {"id": 2, "max": 2}}), "[slice] failed to parse field [max]"),
        (json!({"indices_boost": [{"a": -1}]}), "boost must be a positive float, got -1.0"),
        (json!({"script_fields": {"a": {}}}), "the script field [a] needs a [script]"),
        (json!({"collapse": {"field": "a", "inner_hits": {}}}), "[collapse] failed to parse field [inner_hits]"),
    ];
    for (body, reason) in cases {
        let error = parse(body).unwrap_err();
        assert_eq!((error.status(), error.reason()), (400, reason));
    }
    assert!(parse(json!({"verbose_pipeline": false, "ext": {}})).is_ok());
}

#[test]
fn slices_cover_each_shard_exactly_once() {
    for (shards, max) in (1..8).flat_map(|shards| (2..20).map(move |max| (shards, max))) {
        for place in 0..shards {
            let touching = (0..max).map(|id| Slice { id, max }).filter(|slice| slice.touches(place, shards));
            let parts: Vec<_> = touching.map(|slice| slice.within(place, shards)).collect();
            let max = parts.len() as u32;
            let expected: Vec<_> = (0..max).map(|id| (max > 1).then_some(Slice { id, max })).collect();
            assert!(max > 0 && parts == expected, "{parts:?} for shard {place} of {shards}");
        }
    }
}
