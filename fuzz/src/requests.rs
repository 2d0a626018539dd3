//! Bulk bodies and searches.

use serde_json::{Value, json};
use shoal_dsl::SearchSource;
use shoal_mapping::{DocumentParser, Parsed};
use shoal_model::{ClusterId, ClusterState, Error, Result};
use shoal_reduce::Slot;
use shoal_resources::{Budget, Cancel};
use shoal_script::Scripts;
use shoal_search::{Plan, ShardContext, TopRequest, top_hits};

use crate::shard::{AGGREGATIONS, DOCUMENTS, FOR_AGGREGATIONS, FOR_QUERIES, QUERIES, Shard, build};
use crate::{json_lines, with_time_limit};

const BUDGET_BYTES: usize = 64 << 20;
const MAX_BUCKETS: usize = 2000;

/// The action lines, and then each line as a document.
pub fn bulk(body: &[u8]) -> bool {
    let (budget, lines) = (Budget::new(BUDGET_BYTES), || body.split(|byte| *byte == b'\n'));
    let writes = shoal_coordinator::count_writes(body.to_vec().into(), &budget);
    assert!(writes.as_ref().map_or_else(|error| error.status() < 500, |writes| (1..lines().count()).contains(writes)));
    assert_eq!(budget.used(), 0);
    lines().skip(1).step_by(2).take(4).for_each(|source| drop(index(source)));
    writes.is_ok()
}

fn index(source: &[u8]) -> Result<()> {
    let Shard { index, mapping, .. } = &*FOR_AGGREGATIONS;
    let grown = match DocumentParser::new(mapping).parse("0", source, &mut Vec::new())? {
        Parsed::NeedsFields(update) => Some(mapping.add_dynamic(&update, &index.settings)?),
        Parsed::Row => None,
    };
    let segment = build(grown.as_ref().unwrap_or(mapping), [(0, source)].into_iter())?;
    assert!(segment.num_docs() > 0, "the fields that it asked for are not enough");
    assert!(
        serde_json::from_slice::<&serde_json::value::RawValue>(source).is_ok(),
        "an answer with it would be no JSON"
    );
    Ok(())
}

pub fn bulks() -> Vec<Vec<u8>> {
    let actions = [
        json!({"index": {"_index": "a"}}),
        json!({"create": {"_index": "a", "_id": 1, "routing": "r", "pipeline": "p", "require_alias": true}}),
        json!({"index": {"_index": "a", "_id": "é", "version": 5, "version_type": "external_gte"}}),
    ];
    let update = json!({"update": {"_index": "a", "_id": "1", "retry_on_conflict": 2, "_source": ["a*"]}});
    let others = [
        format!("{update}\n{}\n", json!({"doc": {"new": [1.5, {"a.b": "2020-01-01"}]}, "doc_as_upsert": true})),
        format!("{update}\r\n{}\r\n", json!({"script": {"source": "1", "params": {}}, "upsert": {}, "_source": true})),
        format!("{}\n", json!({"delete": {"_index": "a", "_id": "1", "if_seq_no": 1, "if_primary_term": 1}})),
    ];
    let indexed = actions.iter().cycle().zip(DOCUMENTS.lines()).map(|(action, source)| format!("{action}\n{source}\n"));
    indexed.chain(others).map(String::into_bytes).collect()
}

pub fn search(body: &[u8]) -> bool {
    serde_json::from_slice(body).is_ok_and(|body| run(body).is_ok())
}

fn run(body: Value) -> Result<()> {
    let Value::Object(body) = body else { return Err(Error::parsing("not an object")) };
    let (source, budget) = (SearchSource::parse(body)?, Budget::new(BUDGET_BYTES));
    let shard = if source.aggregations.is_some() { &FOR_AGGREGATIONS } else { &FOR_QUERIES };
    let outcome = with_time_limit(|cancel| run_on(shard, &source, &budget, cancel));
    // Field data stays with its segment.
    assert!(budget.used() == 0 || source.mentions(|key| key == "aggs" || key == "aggregations"));
    outcome
}

fn run_on(shard: &Shard, source: &SearchSource, budget: &Budget, cancel: &Cancel) -> Result<()> {
    let scripts = Scripts::new(ClusterState::empty(ClusterId([0; 16])).into(), budget.clone(), cancel.clone());
    let context = ShardContext::new(&shard.index, &shard.mapping, &shard.snapshot, 0, cancel);
    let context = ShardContext { budget: Some(budget), scripts: Some(&scripts), ..context };
    let plan = Plan::compile(&source.query.clone().unwrap_or_default(), &context)?;
    let top = top_hits(&plan, &context, &TopRequest { size: 100, sort: &source.sort, ..TopRequest::default() })?;
    if !source.may_use_scripts() && !source.mentions(|key| key == "min_score") {
        assert_eq!(plan.count(&context, u64::MAX)?, top.hits.len() as u64, "the count is not that of the hits");
    }
    let Some(aggregations) = &source.aggregations else { return Ok(()) };
    let input = shoal_aggregate::Input {
        plan: &plan,
        alias_filter: None,
        rescore: &[],
        deadline: None,
        slot: Slot(0),
        max_buckets: MAX_BUCKETS,
        budget,
        fetch: &|_, hits| Ok(vec![b"{}".to_vec(); hits.len()]),
    };
    let (mut merged, mut answer) = (shoal_aggregate::run(aggregations, &context, &input)?.0, Vec::new());
    merged.merge(merged.clone(), aggregations);
    shoal_reduce::aggs::render(Some(merged), aggregations, false, MAX_BUCKETS, &scripts, &mut answer)?;
    assert!(serde_json::from_slice::<&serde_json::value::RawValue>(&answer).is_ok(), "{}", answer.escape_ascii());
    Ok(())
}

pub fn searches() -> Vec<Vec<u8>> {
    let request = |mut case: Value| {
        case.as_object_mut()?.retain(|key, _| ["aggs", "query", "sort"].contains(&key.as_str()));
        Some(case.to_string().into_bytes())
    };
    json_lines(QUERIES).skip(1).chain(json_lines(AGGREGATIONS)).filter_map(request).collect()
}

pub fn query_string(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    let ask = |kind: &str| run(json!({"query": {kind: {"query": text, "fields": ["a", "syn^2", "tag"]}}}));
    drop(ask("simple_query_string"));
    ask("query_string").is_ok()
}

pub fn query_strings() -> Vec<Vec<u8>> {
    [
        "quick AND (brown OR -fox^2) && !dog || +ny",
        "a:\"new york\"~2^3 b:fo?es* tag:/re{1,2}d|a<1-10>&~b@/",
        "n:[1 TO 5} day:{2024-03-01||+1M/d TO now] n:>=3 n:(<2 OR 7) span:[* TO 3]",
        "brawn~1 frown~0.5 _exists_:b *:* \\*\\u0041 o.\\*:york on:true",
        "\"quick fox\"~3 | (dog + -big) fo* ny~2",
    ]
    .map(Vec::from)
    .into()
}
