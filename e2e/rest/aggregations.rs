use serde_json::{Value, json};

use super::server_with_catches;

fn assert_aggregates(aggregations: Value, expected: Value) {
    let search = json!({"size": 0, "aggs": aggregations});
    server_with_catches(3).send("GET /catches/_search", search).ok(json!({"aggregations": expected}));
}

#[test]
fn metrics_cover_every_shard() {
    let kilos = json!({"field": "kilos"});
    assert_aggregates(
        json!({
            "stats": {"stats": kilos}, "min": {"min": kilos}, "avg": {"avg": kilos},
            "values": {"value_count": {"field": "fish"}}, "kinds": {"cardinality": {"field": "fish"}},
        }),
        json!({
            "stats": {"count": 4, "min": 10.0, "max": 50.0, "avg": 27.5, "sum": 110.0},
            "min": {"value": 10.0}, "avg": {"value": 27.5}, "values": {"value": 5}, "kinds": {"value": 3},
        }),
    );
}

#[test]
fn terms_hold_ranges_that_hold_metrics() {
    let sizes = json!({
        "range": {"field": "kilos", "ranges": [{"to": 20}, {"from": 20}]},
        "aggs": {"kilos": {"sum": {"field": "kilos"}}},
    });
    assert_aggregates(
        json!({"fish": {"terms": {"field": "fish", "size": 1}, "aggs": {"sizes": sizes}}}),
        json!({"fish": {"sum_other_doc_count": 2, "buckets": [{"key": "cod", "doc_count": 3, "sizes": {"buckets": [
            {"key": "*-20.0", "doc_count": 1, "kilos": {"value": 10.0}},
            {"key": "20.0-*", "doc_count": 2, "kilos": {"value": 50.0}},
        ]}}]}}),
    );
}

#[test]
fn a_date_histogram_follows_the_time_zone_and_fills_gaps() {
    let months = json!({"field": "at", "calendar_interval": "month", "time_zone": "Europe/Oslo", "format": "yyyy-MM"});
    assert_aggregates(
        json!({"months": {"date_histogram": months}}),
        json!({"months": {"buckets": [
            {"key_as_string": "2024-01", "doc_count": 2},
            {"key_as_string": "2024-02", "doc_count": 0},
            {"key_as_string": "2024-03", "doc_count": 2},
            {"key_as_string": "2024-04", "doc_count": 1},
        ]}}),
    );
}

#[test]
fn top_hits_are_fetched_from_every_shard() {
    let heaviest = json!({"top_hits": {"size": 2, "sort": {"kilos": "desc"}, "_source": ["boat"]}});
    let hits = json!([{"_id": "1", "_source": {"boat": "Sea Wolf"}, "sort": [30]}, {"_id": "3", "sort": [20]}]);
    assert_aggregates(
        json!({"fish": {"terms": {"field": "fish", "size": 1}, "aggs": {"heaviest": heaviest}}}),
        json!({"fish": {"buckets": [{"key": "cod", "heaviest": {"hits": {"total": {"value": 3}, "hits": hits}}}]}}),
    );
}

#[test]
fn stored_scripts_run_on_shards_and_in_pipelines() {
    let server = server_with_catches(3);
    for (id, source) in [("grams", "_value * 1000"), ("each", "params.total / params.count")] {
        server
            .send(&format!("PUT /_scripts/{id}"), json!({"script": {"lang": "painless", "source": source}}))
            .has_status(200);
    }
    let inner = json!({
        "grams": {"sum": {"field": "kilos", "script": {"id": "grams"}}},
        "each": {"bucket_script": {"buckets_path": {"total": "grams", "count": "_count"}, "script": {"id": "each"}}},
    });
    let search = json!({"size": 0, "aggs": {"fish": {"terms": {"field": "fish", "size": 1}, "aggs": inner}}});
    let cod = json!({"key": "cod", "grams": {"value": 60_000.0}, "each": {"value": 20_000.0}});
    server.send("GET /catches/_search", search).ok(json!({"aggregations": {"fish": {"buckets": [cod]}}}));
}

#[test]
fn the_bucket_limit_follows_the_cluster_setting() {
    let server = server_with_catches(3);
    let search = json!({"size": 0, "aggs": {"fish": {"terms": {"field": "fish"}}}});
    for (limit, status) in [(3, 200), (2, 503), (3, 200)] {
        server.send("PUT /_cluster/settings", json!({"transient": {"search.max_buckets": limit}})).has_status(200);
        server.send("GET /catches/_search", &search).has_status(status);
    }
}
