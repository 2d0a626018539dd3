//! The expected errors are OpenSearch's, apart from Shoal's own limits and refusals.

use serde_json::{Value, json};

use super::*;

fn parse_one(definition: Value) -> Result<Aggregation> {
    Aggregations::parse(&json!({ "x": definition })).map(|aggregations| aggregations[0].clone())
}

fn terms(definition: Value) -> Ranking {
    let Kind::Terms(terms) = parse_one(definition).unwrap().kind else { panic!("not terms") };
    terms.ranking
}

#[test]
fn shard_size_follows_size_and_order() {
    assert_eq!(terms(json!({"terms": {"field": "f"}})).shard_size, 25);
    assert_eq!(terms(json!({"terms": {"field": "f", "size": "7", "shard_size": 2}})).shard_size, 7);
    assert_eq!(terms(json!({"terms": {"field": "f", "order": {"_key": "DESC"}}})).shard_size, 10);
}

#[test]
fn order_paths_go_through_single_buckets() {
    let inner = json!({"n": {"min": {"field": "v"}}, "p": {"percentiles": {"field": "v", "percents": [99.9]}}});
    let children = json!({"s": {"extended_stats": {"field": "v"}}, "m": {"missing": {"field": "g"}, "aggs": inner}});
    let order = json!([{"m>p[99.9]": "asc"}, {"s.std_upper": "desc"}, {"m": "asc"}]);
    let order = terms(json!({"terms": {"field": "f", "order": order}, "aggs": children})).order;
    let paths: Vec<_> = order.criteria().iter().map(|criterion| criterion.by.clone()).collect();
    let upper = Measure::Stat { stat: Stat::Upper { sampling: false }, sigma: 2.0 };
    let expected = [(1, vec![1], Measure::Percentile(99.9)), (0, vec![], upper), (1, vec![], Measure::DocCount)];
    assert_eq!(paths, expected.map(|(child, rest, measure)| OrderBy::Path(Path { child, rest, measure })));
}

#[test]
fn faults_are_named() {
    let min = json!({"min": {"field": "v"}});
    let cases = [
        (json!({}), 400, "Missing definition for aggregation [x]"),
        (json!({"foo": {}}), 400, "Unknown aggregation type [foo]"),
        (json!({"min": {}, "max": {}}), 400, "Found two aggregation type definitions in [x]: [min] and [max]"),
        (json!({"min": {}}), 400, "Required one of fields [field, script]"),
        (json!({"min": {"field": "v", "foo": 1}}), 400, "[min] unknown field [foo]"),
        (json!({"min": {"field": 1}}), 400, "[min] field doesn't support values of type: VALUE_NUMBER"),
        (json!({"min": {"field": "v"}, "aggs": {"y": min}}), 500, "cannot accept sub-aggregations"),
        (json!({"terms": {"field": "f", "size": 0}}), 400, "[size] must be greater than 0. Found [0] in [x]"),
        (json!({"terms": {"field": "f", "order": {"y": "asc"}}}), 500, "Invalid aggregation order path [y]"),
        (json!({"terms": {"field": "f", "include": {"partition": 0, "num_partitions": 0}}}), 400, "Partition must be"),
        (json!({"histogram": {"field": "v", "interval": -1}}), 400, "[interval] must be >0"),
        (json!({"date_histogram": {"field": "t", "calendar_interval": "2d"}}), 400, "[2d] could not be parsed"),
        (json!({"date_histogram": {"field": "t", "fixed_interval": "0s"}}), 400, "Zero or negative time interval"),
        (json!({"percentiles": {"field": "v", "percents": [101]}}), 400, "percent must be in [0,100], got [101.0]"),
        (json!({"range": {"field": "v", "ranges": []}}), 400, "No [ranges] specified for the [x] aggregation"),
        (json!({"cumulative_sum": {"buckets_path": "_count", "gap_policy": "skip"}}), 400, "[gap_policy]"),
        (json!({"filters": {"filters": []}}), 400, "[filters] cannot be empty."),
    ];
    for (definition, status, text) in cases {
        let error = parse_one(definition).unwrap_err();
        assert!(error.status() == status && error.to_string().contains(text), "{error} lacks {text}");
    }
}

#[test]
fn depth_and_number_are_limited() {
    let leaf = json!({"missing": {"field": "f"}});
    let nested =
        |depth| (1..depth).fold(leaf.clone(), |inner, _| json!({"missing": {"field": "f"}, "aggs": {"x": inner}}));
    assert!(parse_one(nested(MAX_DEPTH)).is_ok());
    assert!(parse_one(nested(MAX_DEPTH + 1)).unwrap_err().reason().contains("levels deep"));

    let wide = |count| Aggregations::parse(&(0..count).map(|n: usize| (n.to_string(), leaf.clone())).collect());
    assert_eq!(wide(MAX_AGGREGATIONS).unwrap().total(), MAX_AGGREGATIONS);
    assert!(wide(MAX_AGGREGATIONS + 1).is_err());
}
