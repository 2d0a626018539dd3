//! No aggregation takes unbounded memory or time.

use serde_json::{Value, json};
use shoal_model::ErrorKind;
use shoal_resources::Budget;

use super::Cluster;

fn numbers(values: Value) -> Cluster {
    Cluster::of(&[(json!({"n": "long"}), json!([{ "n": values }]))])
}

#[test]
fn empty_buckets_count_against_the_limit() {
    let histogram = json!({"x": {"histogram": {"field": "n", "interval": 1}}});
    assert_eq!(numbers(json!([1, 65_535])).all(&histogram).unwrap()["x"]["buckets"][65_534]["key"], 65_535.0);
    for ends in [json!([0, 65_535]), json!([0, i64::MAX]), json!([i64::MAX - 9_000, i64::MAX])] {
        assert_eq!(numbers(ends).all(&histogram).unwrap_err().kind(), ErrorKind::TooManyBuckets);
    }
    let dates = json!({"x": {"date_histogram": {"field": "n", "fixed_interval": "1s"}}});
    assert_eq!(numbers(json!([i64::MIN, i64::MAX])).all(&dates).unwrap_err().kind(), ErrorKind::TooManyBuckets);
}

#[test]
fn buckets_that_multiply_end_the_search_early() {
    let mut cluster = numbers((0..2_000).collect());
    cluster.budget = Budget::new(8 << 20);
    let nested = |level: Value| {
        let with = |inner: Value| {
            Value::Object(level.as_object().unwrap().clone().into_iter().chain([("aggs".into(), inner)]).collect())
        };
        (0..4).fold(json!({}), |inner, _| json!({"x": with(inner)}))
    };
    let histograms = cluster.all(&nested(json!({"histogram": {"field": "n", "interval": 1}})));
    assert_eq!(histograms.unwrap_err().kind(), ErrorKind::TooManyBuckets);
    let terms = cluster.all(&nested(json!({"terms": {"field": "n"}})));
    assert_eq!(terms.unwrap_err().status(), 429);
    assert_eq!(cluster.budget.used(), 0);
}

#[test]
fn a_cancelled_search_stops() {
    let cluster = numbers(json!(1));
    cluster.cancel.cancel();
    assert_eq!(cluster.all(&json!({"x": {"sum": {"field": "n"}}})).unwrap_err().kind(), ErrorKind::TaskCancelled);
}

#[test]
fn no_document_is_aggregated_after_the_deadline() {
    let mut cluster = numbers(json!(1));
    cluster.deadline = Some(std::time::Instant::now());
    let sum = json!({"x": {"sum": {"field": "n"}}});
    assert_eq!(cluster.all(&sum).unwrap()["x"]["value"], 0.0);
    let global = cluster.search(&json!({"match_none": {}}), &json!({"all": {"global": {}, "aggs": sum}}));
    assert_eq!(global.unwrap()["all"], json!({"doc_count": 0, "x": {"value": 0.0}}));
}

#[test]
fn the_bucket_limit_can_be_set() {
    let mut cluster = numbers((0..6).collect());
    cluster.max_buckets = 5;
    let terms = |size| cluster.all(&json!({"x": {"terms": {"field": "n", "size": size}}}));
    assert!(terms(5).is_ok());
    assert!(terms(6).unwrap_err().reason().contains("less than or equal to: [5] but was [6]"));
    let forecast = json!({"m": {"moving_avg": {"buckets_path": "_count", "predict": i32::MAX}}});
    let histogram = json!({"x": {"histogram": {"field": "n", "interval": 9}, "aggs": forecast}});
    assert_eq!(cluster.all(&histogram).unwrap_err().kind(), ErrorKind::TooManyBuckets);
}

#[test]
fn an_open_range_needs_hard_bounds() {
    let cluster = Cluster::of(&[(json!({"r": "long_range"}), json!([{"r": {"gte": 5}}]))]);
    let histogram =
        |bounds| cluster.all(&json!({"x": {"histogram": {"field": "r", "interval": 5, "hard_bounds": bounds}}}));
    assert_eq!(histogram(json!({})).unwrap_err().kind(), ErrorKind::TooManyBuckets);
    assert_eq!(histogram(json!({"max": 14})).unwrap()["x"]["buckets"].as_array().unwrap().len(), 2);
}

#[test]
fn a_composite_holds_only_its_page() {
    let mut cluster = numbers((0..2_000).collect());
    cluster.budget = Budget::new(2 << 20);
    let sources = ["a", "b", "c", "d"].map(|name| json!({name: {"terms": {"field": "n"}}}));
    let after = json!({"a": 1_998, "b": 1_999, "c": 1_999, "d": 1_997});
    let page = cluster.all(&json!({"x": {"composite": {"size": 3, "sources": sources, "after": after}}})).unwrap();
    assert_eq!(page["x"]["after_key"], json!({"a": 1_999, "b": 0, "c": 0, "d": 0}));
}
