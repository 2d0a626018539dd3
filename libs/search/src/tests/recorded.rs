//! Hits, scores and sort values are those that OpenSearch 3.5 gave to `record-answers.py`.

use serde_json::{Map, Value};
use shoal_dsl::SortSpec;
use shoal_dsl::query::Statistics;
use shoal_model::Result;
use shoal_reduce::SortValue;

use super::shard::Shard;
use crate::{Plan, ShardContext, TopRequest, top_hits};

/// The setup, then a request a line. `SHOAL_TEST_ANSWERS` names another recording.
fn recording() -> (Value, Vec<Value>) {
    let text = std::env::var("SHOAL_TEST_ANSWERS").map(|path| std::fs::read_to_string(path).unwrap());
    let mut lines = text
        .as_deref()
        .unwrap_or(include_str!("answers.jsonl"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    (lines.next().unwrap(), lines.collect())
}

fn shard_of(setup: &Value, documents: &[Value]) -> Shard {
    let mut shard = Shard::new(&setup["settings"], &setup["mappings"]);
    documents.chunks(10).for_each(|docs| shard.add_segment(docs.iter().map(|doc| (doc.clone(), false))));
    shard
}

/// Each hit's score or sort value, by its id.
fn search(context: &ShardContext<'_>, request: &Value) -> Result<Map<String, Value>> {
    let query = request.get("query").map(shoal_dsl::query::Query::parse).transpose()?.unwrap_or_default();
    let sort = request.get("sort").map(SortSpec::parse_list).transpose()?.unwrap_or_default();
    let plan = Plan::compile(&query, context)?;
    let hits = top_hits(&plan, context, &TopRequest { size: 100, sort: &sort, ..TopRequest::default() })?.hits;
    assert_eq!(plan.count(context, u64::MAX), Ok(hits.len() as u64), "{request}");
    if let Some(best) = hits.first().filter(|_| sort.is_empty()) {
        assert_eq!(
            top_hits(&plan, context, &TopRequest { size: 1, ..TopRequest::default() })?.hits[0],
            *best,
            "{request}"
        );
        let explanation = plan.explain(context, best.segment, best.doc)?;
        assert!(
            explanation.matched && is_close(&explanation.value.into(), &best.score.into()),
            "{explanation:?}: {request}"
        );
    }
    let shown = |value: SortValue| {
        let mut json = Vec::new();
        value.write_json(&mut json);
        serde_json::from_slice(&json).unwrap()
    };
    Ok(hits
        .into_iter()
        .map(|mut hit| (hit.seq_no.to_string(), shown(hit.sort.pop().or(hit.score.map(SortValue::Float)).unwrap())))
        .collect())
}

fn is_close(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-5 * a.abs().max(1.0))
}

fn difference(found: &Map<String, Value>, expected: &Map<String, Value>) -> Option<String> {
    let differs = |id: &&String| !found.get(*id).zip(expected.get(*id)).is_some_and(|(a, b)| is_close(a, b));
    found
        .keys()
        .chain(expected.keys())
        .find(differs)
        .map(|id| format!("[{id}] has {:?} for {:?}", found.get(id), expected.get(id)))
}

#[test]
fn answers_are_opensearchs() {
    let (setup, mut requests) = recording();
    let shard = shard_of(&setup, setup["documents"].as_array().unwrap());
    let check = |request: &mut Value| {
        let expected = request.as_object_mut().unwrap().shift_remove("hits").unwrap();
        let fault = match (search(&shard.context(), request), expected.as_object()) {
            (Ok(found), Some(expected)) => difference(&found, expected)?,
            (Err(error), Some(_)) => format!("refused with {error}"),
            (Ok(_), None) => "not refused".into(),
            (Err(error), None) => (error.status() >= 500).then(|| format!("failed with {error}"))?,
        };
        Some(format!("{request} {fault}"))
    };
    let faults: Vec<_> = requests.iter_mut().filter_map(check).collect();
    assert!(faults.is_empty(), "{} of {} differ:\n{}", faults.len(), requests.len(), faults.join("\n"));
}

#[test]
fn shards_that_share_statistics_score_as_one() {
    let (setup, requests) = recording();
    let documents = setup["documents"].as_array().unwrap();
    let (whole, halves) =
        (shard_of(&setup, documents), [&documents[..12], &documents[12..]].map(|half| shard_of(&setup, half)));
    // These choose their terms, or join documents, within a shard.
    let is_local = |text: String| {
        ["fuzz", "~", "prefix", "like", "common", "has_", "rank_feature"].iter().any(|word| text.contains(word))
    };
    let shared: Vec<_> = requests
        .iter()
        .filter(|request| request["hits"].is_object() && request["query"].is_object() && !is_local(request.to_string()))
        .collect();
    assert!(shared.len() > requests.len() / 5);
    for request in shared {
        let Ok(mut expected) = search(&whole.context(), request) else { continue };
        let mut statistics = Statistics::default();
        halves.iter().for_each(|half| {
            statistics.merge(half.plan(&request["query"]).unwrap().statistics(&half.context()).unwrap())
        });
        let found = search(&ShardContext { statistics: Some(&statistics), ..halves[0].context() }, request).unwrap();
        expected.retain(|id, _| id.parse::<u32>().unwrap() < 12);
        assert_eq!(difference(&found, &expected), None, "{request}");
    }
}
