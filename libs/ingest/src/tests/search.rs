use serde_json::{Value, json};
use shoal_model::Result;
use shoal_resources::{Budget, Cancel};
use shoal_script::Scripts;

use super::process;
use crate::Stored;
use crate::search::{Exchange, SearchPipeline};

fn exchange(request: Value, response: Value, body: Value, hits: Value) -> Result<Exchange> {
    let definition = json!({"request_processors": request, "response_processors": response});
    let pipeline = SearchPipeline::compile("test", &definition, Some(&Scripts::default()))?;
    let (body, reservation) = (body.as_object().unwrap().clone(), Budget::new(1 << 20).try_reserve(0, "test")?);
    let mut exchange = Exchange::new(body, String::new(), false, Scripts::default(), reservation);
    pipeline.process_request(&mut exchange, Cancel::new())?;
    exchange.hits = hits.as_array().unwrap().clone();
    pipeline.process_hits(&mut exchange, Cancel::new()).map(|()| exchange)
}

fn body(processors: Value, body: Value) -> Result<Value> {
    exchange(processors, json!([]), body, json!([])).map(|exchange| exchange.body.into())
}

fn hit(processor: Value, hit: Value) -> Result<Value> {
    exchange(json!([]), json!([processor]), json!({}), json!([hit])).map(|mut exchange| exchange.hits.remove(0))
}

#[test]
fn filters_leave_the_meaning_of_the_query() {
    let (term, filter) = (json!({"term": {"a": 1}}), json!({"filter_query": {"query": {"term": {"a": 1}}}}));
    assert_eq!(body(json!([filter, filter]), json!({})).unwrap()["query"]["bool"]["filter"], json!([term, term]));
    let optional = json!({"bool": {"should": [term], "filter": []}});
    let filtered = body(json!([filter]), json!({"query": optional})).unwrap();
    assert_eq!(filtered["query"], json!({"bool": {"must": [optional], "filter": [term]}}));
    assert!(body(json!([{"filter_query": {"query": {"nope": {}}}}]), json!({})).is_err());
}

#[test]
fn a_script_sets_only_the_keys_that_it_changes() {
    let script = |source| json!([{"script": {"source": source}}]);
    let changed = body(script("ctx._source.size *= 2; ctx._source.explain = ctx._source.from < 0"), json!({"size": 4}));
    assert_eq!(changed.unwrap(), json!({"size": 8, "explain": true}));
    assert_eq!(body(script("ctx._source.query = 1"), json!({})).err().unwrap().reason(), "Unsupported key: query");
}

#[test]
fn oversampled_hits_are_collapsed_and_cut_back() {
    let hits = Value::from_iter([1, 1, 2, 3, 2].map(|group| json!({"_source": {"g": group}})));
    let response = json!([{"collapse": {"field": "g"}}, {"truncate_hits": {"context_prefix": "p"}}]);
    let request = json!([{"oversample": {"sample_factor": 2.1, "context_prefix": "p"}}]);
    let done = exchange(request, response.clone(), json!({"size": 2}), hits.clone()).unwrap();
    assert_eq!((&done.body["size"], &done.hits[..]), (&json!(5), &[hits[0].clone(), hits[2].clone()][..]));
    assert!(exchange(json!([]), response, json!({}), hits).err().unwrap().reason().contains("p.original_size"));
}

#[test]
fn fields_change_in_the_source_and_beside_it() {
    let both = |source: Value, field: Value| json!({"_id": "1", "_source": source, "fields": field});
    let split =
        hit(json!({"split": {"field": "a", "separator": ","}}), both(json!({"a": "x,y,"}), json!({"a": ["x,y,"]})));
    assert_eq!(split.unwrap(), both(json!({"a": ["x", "y"]}), json!({"a": ["x", "y"]})));
    let sort = json!({"sort": {"field": "a", "order": "desc", "target_field": "b"}});
    let sorted = hit(sort, both(json!({"a": 1}), json!({"a": [1, 2]})));
    assert_eq!(sorted.unwrap(), both(json!({"a": 1}), json!({"a": [1, 2], "b": [2, 1]})));
    let rename = json!({"rename_field": {"field": "a", "target_field": "b"}});
    let renamed = hit(rename.clone(), both(json!({"a": 1}), json!({"a": [1]})));
    assert_eq!(renamed.unwrap(), both(json!({"b": 1}), json!({"b": [1]})));
    assert_eq!(hit(rename, json!({"_id": "1"})).unwrap_err().reason(), "Document with id 1 is missing field a");
}

/// Whether the search goes to the document's routing, unless it goes everywhere.
fn reaches(kind: &str, options: &Value, value: &str, query: Value) -> Option<bool> {
    let keep = json!({"set": {"field": "routing", "value": "{{_routing}}"}});
    let stored = process(json!([{kind: options}, keep]), json!({"a": value})).unwrap();
    let search = exchange(json!([{format!("{kind}_search"): options}]), json!([]), json!({"query": query}), json!([]));
    let routing = Some(search.unwrap().routing).filter(|routing| !routing.is_empty())?;
    Some(routing.split(',').any(|one| stored["routing"] == one))
}

#[test]
fn a_search_is_routed_only_where_no_hit_is_lost() {
    let (x, y, other) =
        (json!({"term": {"a": "x"}}), json!({"term": {"a": {"value": "y"}}}), json!({"term": {"b": 1}}));
    let acl = |query| reaches("acl_routing", &json!({"acl_field": "a"}), "x", query);
    assert_eq!(acl(y.clone()), Some(false));
    assert_eq!(acl(json!({"bool": {"must": other, "filter": [{"terms": {"a": ["y", "x"]}}]}})), Some(true));
    assert_eq!(acl(json!({"bool": {"should": [x, y]}})), Some(true));
    for open in [json!({"should": [y, other]}), json!({"should": y, "must": other}), json!({"must_not": y})] {
        assert_eq!(acl(json!({"bool": open})), None);
    }

    let path = |query| reaches("hierarchical_routing", &json!({"path_field": "a"}), "/x/yy/z", query);
    assert_eq!(path(json!({"wildcard": {"a": "/x/yy/*"}})), Some(true));
    assert_eq!(path(json!({"prefix": {"a": "/x/y/"}})), Some(false));
    assert_eq!(path(json!({"prefix": {"a": "/x/y"}})), None);

    let options = json!({"timestamp_field": "a", "granularity": "day", "hash_bucket": true});
    let time =
        |range| reaches("temporal_routing", &options, "2021-01-02T23:00:00-05:00", json!({"range": {"a": range}}));
    assert_eq!(time(json!({"gte": "2021-01-03", "lte": "2021-01-03"})), Some(true));
    assert_eq!(time(json!({"gte": "2021-01-05", "lte": "2021-01-06"})), Some(false));
    assert_eq!((time(json!({"gte": "2021-01-03"})), time(json!({"gte": "2001", "lt": "2021"}))), (None, None));
}
