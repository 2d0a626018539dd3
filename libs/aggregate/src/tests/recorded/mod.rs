//! Each line of `answers.jsonl` is a request, and what OpenSearch 3.5 answered for `documents.jsonl` in one shard, with
//! `typed_keys`. Of a hit, only the id, the score and the sort values are kept.

use serde_json::{Value, json};

use super::{Cluster, difference};

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Children go to the shard of their parent.
fn cluster(shards: usize, segment_size: usize) -> Cluster {
    let mut routed = vec![Vec::new(); shards];
    for (id, doc) in lines(include_str!("documents.jsonl")).into_iter().enumerate() {
        routed[doc["rel"]["parent"].as_str().map_or(id, |parent| parent.parse().unwrap()) % shards].push((id, doc));
    }
    Cluster::routed(&serde_json::from_str(include_str!("mapping.json")).unwrap(), &routed, segment_size)
}

fn check(cluster: &Cluster) {
    let differs = |case: &Value| {
        let fault = match cluster.search(case.get("query").unwrap_or(&json!({"match_all": {}})), &case["aggs"]) {
            Ok(found) => difference(&case["answer"], &found).or_else(|| difference(&found, &case["answer"])),
            Err(error) if case["error"] == json!([error.status(), error.kind().name()]) => None,
            Err(error) => Some(format!("{}: {error}", error.kind().name())),
        };
        fault.map(|fault| format!("{}\n    {fault}", case["aggs"]))
    };
    let cases = lines(include_str!("answers.jsonl"));
    let faults: Vec<_> = cases
        .iter()
        .filter(|case| cluster.shards.len() == 1 || case["depends_on_shards"] != true)
        .filter_map(differs)
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn one_shard_answers_as_opensearch_does() {
    check(&cluster(1, 7));
}

#[test]
fn three_shards_answer_as_one() {
    check(&cluster(3, 5));
}
