//! Whole answers. The expected ones are what OpenSearch 3.5 gives for the same documents.

use serde_json::{Value, json};

use super::Cluster;

fn sample() -> Cluster {
    let types = json!({
        "k": "keyword", "l": "long", "f": "float", "u": "unsigned_long", "b": "boolean", "dt": "date", "ip": "ip",
        "t": "text",
    });
    let docs = json!([
        {"k": ["a", "b"], "l": [1, 1, 5], "f": 0.1, "u": u64::MAX, "b": true, "dt": "2020-03-08T05:00:00Z", "ip": "1.2.3.4"},
        {"k": "a", "l": (1_i64 << 62) + 1, "f": 2, "u": 3, "b": false, "dt": "2020-03-10T05:00:00Z", "ip": "::1"},
        {"k": "c", "l": -3},
        {},
    ]);
    Cluster::of(&[(types, docs)])
}

fn answer(cluster: &Cluster, definition: Value) -> Value {
    cluster.all(&json!({ "x": definition })).unwrap()["x"].take()
}

/// One property of each bucket.
fn each(cluster: &Cluster, definition: Value, property: &str) -> Value {
    answer(cluster, definition)["buckets"].as_array().unwrap().iter().map(|bucket| bucket[property].clone()).collect()
}

#[test]
fn terms_keep_their_types() {
    let cluster = sample();
    let keys = |body: Value, property| each(&cluster, json!({ "terms": body }), property);
    assert_eq!(keys(json!({"field": "l"}), "key"), json!([-3, 1, 5, 4_611_686_018_427_387_905_i64]));
    assert_eq!(keys(json!({"field": "u"}), "key"), json!([3, u64::MAX]));
    assert_eq!(keys(json!({"field": "f"}), "key"), json!([0.100_000_001_490_116_12, 2.0]));
    assert_eq!(keys(json!({"field": "ip", "missing": "0.0.0.0"}), "key"), json!(["0.0.0.0", "::1", "1.2.3.4"]));
    assert_eq!(keys(json!({"field": "b", "missing": true}), "key_as_string"), json!(["true", "false"]));
    assert_eq!(keys(json!({"field": "dt", "size": 1}), "key_as_string"), json!(["2020-03-08T05:00:00.000Z"]));
    assert_eq!(keys(json!({"field": "_index"}), "key"), json!(["books"]));
}

#[test]
fn terms_without_matches_can_be_shown() {
    let terms = |field, order| json!({"terms": {"field": field, "min_doc_count": 0, "size": 2, "order": order}});
    let aggs = json!({"k": terms("k", json!({"_count": "desc"})), "l": terms("l", json!([{"_count": "asc"}, {"_key": "desc"}]))});
    let found = sample().search(&json!({"term": {"k": "c"}}), &aggs).unwrap();
    assert_eq!(found["k"]["buckets"], json!([{"key": "c", "doc_count": 1}, {"key": "a", "doc_count": 0}]));
    assert_eq!(found["l"]["buckets"][1], json!({"key": 5, "doc_count": 0}));
}

#[test]
fn terms_are_selected_by_regex_and_partition() {
    let docs = (0..8).map(|n| json!({"k": format!("t{n}"), "n": n})).chain([json!({"k": "^a.b$"})]).collect();
    let cluster = Cluster::of(&[(json!({"k": "keyword", "n": "long"}), docs)]);
    let keys = |field, include| each(&cluster, json!({"terms": {"field": field, "include": include}}), "key");
    assert_eq!(keys("k", json!({"partition": 1, "num_partitions": 3})).as_array().unwrap().last().unwrap(), "t7");
    assert_eq!(keys("n", json!({"partition": 2, "num_partitions": 3})), json!([1, 2, 4, 7]));
    assert_eq!(keys("k", json!(r"t[^1-6]|t")), json!(["t0", "t7"]));
    assert_eq!(keys("k", json!(r#"^"a.b"{1,2}$|\d"#)), json!(["^a.b$"]));
}

#[test]
fn shards_bound_what_they_leave_out() {
    let shard = |terms: &str| (json!({"k": "keyword"}), terms.chars().map(|term| json!({ "k": term })).collect());
    let cluster = Cluster::of(&[shard("aaaabbbcc"), shard("cccccbba")]);
    let terms = json!({"terms": {"field": "k", "size": 2, "shard_size": 2, "show_term_doc_count_error": true}});
    let bucket = |key, error| json!({"key": key, "doc_count": 5, "doc_count_error_upper_bound": error});
    let buckets = [bucket("b", 0), bucket("c", 3)];
    assert_eq!(
        answer(&cluster, terms),
        json!({"doc_count_error_upper_bound": 5, "sum_other_doc_count": 7, "buckets": buckets})
    );
}

#[test]
fn indices_may_map_a_field_differently() {
    let index = |kind: &str, value| (json!({ "n": kind }), json!([{ "n": value }]));
    let unmapped = (json!({}), json!([{}]));
    let terms = json!({"terms": {"field": "n"}});
    let numbers = Cluster::of(&[unmapped.clone(), index("long", 1), index("double", 1)]);
    assert_eq!(answer(&numbers, terms.clone())["buckets"], json!([{"key": 1.0, "doc_count": 2}]));
    let conflict = Cluster::of(&[index("long", 1), index("keyword", 1)]).all(&json!({ "x": terms }));
    assert!(conflict.unwrap_err().reason().contains("two different types in two different indices"));
    let min = answer(&Cluster::of(&[unmapped, index("date", 0)]), json!({"min": {"field": "n"}, "meta": {"a": 1}}));
    assert_eq!(min, json!({"meta": {"a": 1}, "value": 0.0, "value_as_string": "1970-01-01T00:00:00.000Z"}));
}

#[test]
fn histograms_follow_zones_offsets_and_bounds() {
    let cluster = sample();
    let days = |more: Value| {
        let mut body = json!({"field": "dt", "calendar_interval": "1d"});
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({ "date_histogram": body })
    };
    let in_new_york = each(&cluster, days(json!({"time_zone": "America/New_York", "offset": "-1h"})), "key_as_string");
    let starts = ["2020-03-07T23:00:00.000-05:00", "2020-03-08T23:00:00.000-04:00", "2020-03-09T23:00:00.000-04:00"];
    assert_eq!(in_new_york, json!(starts));
    let extended = days(json!({"offset": "6h", "extended_bounds": {"min": "2020-03-06", "max": "2020-03-11"}}));
    assert_eq!(each(&cluster, extended, "doc_count"), json!([0, 1, 0, 1, 0, 0]));
    let hard = days(json!({"hard_bounds": {"min": "2020-03-08T09", "max": "2020-03-10T09"}}));
    assert_eq!(each(&cluster, hard, "key"), json!([1_583_625_600_000_i64]));

    let keyed = json!({"field": "f", "interval": 1, "keyed": true, "offset": 0.5, "extended_bounds": {"min": -2}});
    let buckets = answer(&cluster, json!({ "histogram": keyed }))["buckets"].take();
    assert!(buckets.as_object().unwrap().keys().eq(["-2.5", "-1.5", "-0.5", "0.5", "1.5"]));
}

#[test]
fn ranges_are_sorted_and_named() {
    let cluster = sample();
    let ranges = json!([{"from": 2}, {"to": 2, "key": "a"}, {"from": 1, "to": "5.5"}, {}, {"from": null, "to": 1e10}]);
    let keys = each(&cluster, json!({"range": {"field": "l", "ranges": ranges}}), "key");
    assert_eq!(keys, json!(["a", "*-1.0E10", "*-*", "1.0-5.5", "2.0-*"]));
    let seconds =
        json!({"date_range": {"field": "dt", "format": "epoch_second", "keyed": true, "ranges": [{"to": 1000}]}});
    assert_eq!(
        answer(&cluster, seconds)["buckets"],
        json!({"*-1000": {"to": 1e6, "to_as_string": "1000", "doc_count": 0}})
    );
}

#[test]
fn fields_of_the_wrong_type_are_refused() {
    let cases = [
        (json!({"min": {"field": "k"}}), "Field [k] of type [keyword] is not supported for aggregation [min]"),
        (json!({"terms": {"field": "t"}}), "Text fields are not optimised"),
        (
            json!({"terms": {"field": "k", "format": "x"}}),
            "Field [k] of type [keyword] does not support custom formats",
        ),
        (json!({"terms": {"field": "l", "include": "1.*"}}), "Aggregation [x] cannot support regular expression"),
        (json!({"max": {"field": "l", "missing": "a"}}), "For input string: \"a\""),
    ];
    for (definition, start) in cases {
        let error = sample().all(&json!({ "x": definition })).unwrap_err();
        assert!(error.reason().starts_with(start), "{error}");
    }
}

#[test]
fn doc_count_weighs_buckets_and_not_metrics() {
    let docs = json!([{"k": "a", "n": 1, "_doc_count": 10}, {"k": ["a", "b"], "n": 2}, {"n": 3, "_doc_count": 4}]);
    let cluster = Cluster::of(&[(json!({"k": "keyword", "n": "long"}), docs)]);
    let counts = |definition| each(&cluster, definition, "doc_count");
    assert_eq!(counts(json!({"terms": {"field": "k"}})), json!([11, 1]));
    assert_eq!(counts(json!({"histogram": {"field": "n", "interval": 5}})), json!([15]));
    assert_eq!(counts(json!({"range": {"field": "n", "ranges": [{"from": 2}]}})), json!([5]));
    assert_eq!(counts(json!({"composite": {"sources": [{"k": {"terms": {"field": "k"}}}]}})), json!([11, 1]));
    let missing = json!({"missing": {"field": "k"}, "aggs": {"n": {"sum": {"field": "n"}}}});
    assert_eq!(answer(&cluster, missing), json!({"doc_count": 4, "n": {"value": 3.0}}));
}

/// OpenSearch adds a bucket for the values of the other keys, named after a Java object.
#[test]
fn a_key_of_a_flat_object_has_only_its_own_values() {
    let docs = json!([{"f": {"a": "x", "b": ["y", "z"]}}, {"f": {"b": "y", "c": "x"}}, {"f": {"c": "w"}}]);
    let cluster = Cluster::of(&[(json!({"f": "flat_object"}), docs)]);
    let terms = answer(&cluster, json!({"terms": {"field": "f.b", "missing": "none"}}));
    let bucket = |key, count| json!({"key": key, "doc_count": count});
    assert_eq!(terms["buckets"], json!([bucket("y", 2), bucket("none", 1), bucket("z", 1)]));
    assert_eq!(answer(&cluster, json!({"missing": {"field": "f.a"}}))["doc_count"], 2);
}
