//! The newer aggregations against others that the model checks, over many blocks, segments and deletions.

use serde_json::{Value, json};

use super::{Cluster, Generator, difference, seeds};

/// Runs a check on one shard and on three, each with a random query.
fn for_each_search(check: impl Fn(&dyn Fn(Value) -> Value)) {
    for seed in seeds(2) {
        let shards = [1, 3][seed as usize % 2];
        let mut generator = Generator::new(seed, shards);
        let docs = generator.documents(1_400);
        let (cluster, _) = Cluster::scattered(&docs, shards, &mut generator.rng);
        for query in [json!({"match_all": {}}), generator.query()] {
            check(&|definition| cluster.search(&query, &json!({ "x": definition })).unwrap()["x"].take());
        }
    }
}

fn buckets(answer: &Value) -> &[Value] {
    answer["buckets"].as_array().unwrap()
}

fn all_terms(field: &str, order: &str, inner: Value) -> Value {
    json!({"terms": {"field": field, "size": 1_000, "order": {"_key": order}}, "aggs": {"x": inner}})
}

fn total() -> Value {
    json!({"sum": {"field": "count"}})
}

/// Each two keys with their count and total, from terms within terms.
fn crossed(ask: &dyn Fn(Value) -> Value, outer: &str, order: &str, inner: &str) -> Vec<Value> {
    let answer = ask(all_terms(outer, order, all_terms(inner, "asc", total())));
    let rows = buckets(&answer)
        .iter()
        .flat_map(|a| buckets(&a["x"]).iter().map(|b| json!([[a["key"], b["key"]], b["doc_count"], b["x"]])));
    rows.collect()
}

#[test]
fn the_pages_of_a_composite_are_terms_within_terms() {
    for_each_search(|ask| {
        for (outer, order, inner, size) in [("tags", "desc", "sizes", 25), ("count", "asc", "colour", 90)] {
            let sources =
                json!([{"a": {"terms": {"field": outer, "order": order}}}, {"b": {"terms": {"field": inner}}}]);
            let (mut rows, mut after) = (Vec::new(), Value::Null);
            loop {
                let mut page = ask(
                    json!({"composite": {"size": size, "sources": sources, "after": after}, "aggs": {"x": total()}}),
                );
                rows.extend(
                    buckets(&page)
                        .iter()
                        .map(|row| json!([[row["key"]["a"], row["key"]["b"]], row["doc_count"], row["x"]])),
                );
                after = page["after_key"].take();
                if after.is_null() {
                    break;
                }
            }
            assert_eq!(rows, crossed(ask, outer, order, inner));
        }
    });
}

#[test]
fn multi_terms_are_terms_within_terms() {
    for_each_search(|ask| {
        let terms = json!({"terms": [{"field": "sizes"}, {"field": "tags"}], "size": 1_000, "order": {"_key": "asc"}});
        let answer = ask(json!({"multi_terms": terms, "aggs": {"x": total()}}));
        let rows: Vec<_> = buckets(&answer).iter().map(|row| json!([row["key"], row["doc_count"], row["x"]])).collect();
        assert_eq!(rows, crossed(ask, "sizes", "asc", "tags"));
    });
}

#[test]
fn nested_documents_lead_back_to_their_roots() {
    for_each_search(|ask| {
        let back = json!({"reverse_nested": {}, "aggs": {"x": {"filter": {"term": {"colour": "red"}}, "aggs": {"x": total()}}}});
        let through_lines =
            json!({"nested": {"path": "lines"}, "aggs": {"x": all_terms("lines.size", "asc", back.clone())}});
        let found = ask(
            json!({"filters": {"filters": [{"term": {"tags": "t1"}}, {"match_all": {}}]}, "aggs": {"x": through_lines}}),
        );
        let found = &buckets(&found)[1]["x"];
        assert_eq!(found["doc_count"], ask(json!({"value_count": {"field": "sizes"}}))["value"]);
        let expected = ask(all_terms("sizes", "asc", back["aggs"]["x"].clone()));
        let roots = buckets(&found["x"]).iter().map(|size| (&size["key"], &size["x"]["doc_count"], &size["x"]["x"]));
        assert!(roots.eq(buckets(&expected).iter().map(|size| (&size["key"], &size["doc_count"], &size["x"]))));
    });
}

#[test]
fn top_hits_start_at_the_extreme() {
    for_each_search(|ask| {
        let latest = ask(all_terms("tags", "asc", json!({"max": {"field": "time"}})));
        let hits = ask(all_terms("tags", "asc", json!({"top_hits": {"size": 4, "sort": {"time": "desc"}}})));
        assert_eq!(buckets(&latest).len(), buckets(&hits).len());
        for (latest, hits) in buckets(&latest).iter().zip(buckets(&hits)) {
            let hits = &hits["x"]["hits"];
            let times: Vec<_> = hits["hits"].as_array().unwrap().iter().map(|hit| hit["sort"][0].as_f64()).collect();
            assert_eq!((times[0], &hits["total"]["value"]), (latest["x"]["value"].as_f64(), &latest["doc_count"]));
            assert!(times.iter().rev().is_sorted());
        }
    });
}

#[test]
fn an_auto_date_histogram_is_one_of_its_interval() {
    for_each_search(|ask| {
        let histogram = |kind: &str, key: &str, value: Value| {
            ask(json!({kind: {"field": "due", key: value}, "aggs": {"x": total()}}))
        };
        let auto = histogram("auto_date_histogram", "buckets", json!(7));
        assert_eq!(auto["interval"], "1d");
        assert_eq!(auto["buckets"], histogram("date_histogram", "calendar_interval", json!("day"))["buckets"]);
    });
}

#[test]
fn joined_buckets_are_cut_to_size_only_once_they_are_whole() {
    for_each_search(|ask| {
        let words = json!({"x": {"terms": {"field": "word", "size": 3, "shard_size": 10_000}}});
        let auto = ask(json!({"auto_date_histogram": {"field": "due", "buckets": 1}, "aggs": words}));
        let whole = ask(json!({"filter": {"exists": {"field": "due"}}, "aggs": words}));
        assert!(buckets(&auto).len() <= 1);
        buckets(&auto).iter().for_each(|joined| assert_eq!(joined["x"], whole["x"]));
    });
}

#[test]
fn an_inner_adjacency_matrix_gives_its_children_their_own_documents() {
    for_each_search(|ask| {
        let (filter, aggs) = (json!({"exists": {"field": "count"}}), json!({"x": total()}));
        let within_terms = |inner: Value| ask(all_terms("tags", "desc", inner));
        let matrices = within_terms(json!({"adjacency_matrix": {"filters": {"a": filter}}, "aggs": aggs}));
        let filters = within_terms(json!({"filter": filter, "aggs": aggs}));
        for (matrix, filter) in buckets(&matrices).iter().zip(buckets(&filters)) {
            let total = buckets(&matrix["x"]).first().map_or(json!({"value": 0.0}), |cell| cell["x"].clone());
            assert_eq!(total, filter["x"]["x"]);
        }
    });
}

#[test]
fn rare_terms_are_the_terms_with_few_documents() {
    for_each_search(|ask| {
        let mut expected = buckets(&ask(all_terms("word", "asc", total()))).to_vec();
        expected.retain(|term| term["doc_count"].as_u64() <= Some(3));
        expected.sort_by_key(|term| term["doc_count"].as_u64());
        assert_eq!(
            buckets(&ask(json!({"rare_terms": {"field": "word", "max_doc_count": 3}, "aggs": {"x": total()}}))),
            expected
        );
    });
}

#[test]
fn clusters_hold_their_own_documents() {
    for_each_search(|ask| {
        let histogram = json!({"field": "count", "buckets": 4, "shard_size": 400, "initial_buffer": 300});
        let answer = ask(json!({"variable_width_histogram": histogram, "aggs": {"x": {"stats": {"field": "count"}}}}));
        for cluster in buckets(&answer) {
            assert_eq!(cluster["doc_count"], cluster["x"]["count"]);
            assert_eq!(difference(&cluster["key"], &cluster["x"]["avg"]), None);
        }
        let counted: u64 = buckets(&answer).iter().filter_map(|cluster| cluster["doc_count"].as_u64()).sum();
        assert_eq!(ask(json!({"value_count": {"field": "count"}}))["value"], counted);
    });
}

#[test]
fn a_nested_document_has_the_score_of_its_root() {
    let mut generator = Generator::new(0, 1);
    let (cluster, _) = Cluster::scattered(&generator.documents(1_400), 1, &mut generator.rng);
    let query =
        json!({"bool": {"should": [{"term": {"tags": "t1"}}, {"term": {"word": "w0"}}, {"term": {"colour": "blue"}}]}});
    let lines = json!({"nested": {"path": "lines"}, "aggs": {"x": {"sum": {"script": "_score"}}}});
    let aggs = json!({"lines": lines, "roots": {"sum": {"script": "_score * doc.sizes.size()"}}});
    let found = cluster.search(&query, &aggs).unwrap();
    assert!(found["roots"]["value"].as_f64() > Some(0.0));
    assert_eq!(difference(&found["roots"], &found["lines"]["x"]), None);
}
