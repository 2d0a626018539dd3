//! `profile`: how long each step took on a shard, in OpenSearch's layout.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use shoal_dsl::json::Object;
use shoal_rpc::search::Profile;
use shoal_search::Plan;

use super::job::OnShard;

/// Clients expect each of these. Shoal matches and scores a window of documents at a time, and so takes no such steps.
const QUERY_STEPS: [&str; 7] = [
    "advance",
    "build_scorer",
    "compute_max_score",
    "match",
    "next_doc",
    "set_min_competitive_score",
    "shallow_advance",
];
const AGGREGATION_STEPS: [&str; 5] =
    ["build_aggregation", "build_leaf_collector", "initialize", "post_collection", "reduce"];

/// Reads the clock only if the search is profiled.
pub(super) struct Timings {
    last: Option<Instant>,
    compiling: u64,
    ranking: u64,
}

impl Timings {
    pub fn since(started: Instant, is_profiled: bool) -> Self {
        Self { last: is_profiled.then_some(started), compiling: 0, ranking: 0 }
    }

    pub fn compiled(&mut self) {
        self.compiling = self.lap();
    }

    pub fn ranked(&mut self) {
        self.ranking = self.lap();
    }

    fn lap(&mut self) -> u64 {
        self.last.as_mut().map_or(0, |last| {
            let before = std::mem::replace(last, Instant::now());
            (*last - before).as_nanos() as u64
        })
    }

    /// The time since ranking ended is the aggregations', which all run in one pass.
    pub fn into_profile(mut self, on: &OnShard<'_>, plan: &Plan<'_>, matches: u64) -> Option<Profile> {
        self.last?;
        let (aggregating, outline, source) = (self.lap(), plan.outline(), &on.job.source);
        let steps = [("create_weight", self.compiling, 1), ("score", self.ranking, matches)];
        let query = timed(outline.kind, &outline.description, &steps, &QUERY_STEPS);
        let collector = json!({"name": "TopHits", "reason": "search_top_hits", "time_in_nanos": self.ranking});
        let aggregations = source.json().get("aggs").or(source.json().get("aggregations")).and_then(Value::as_object);
        let aggregations = aggregations.filter(|named| !named.is_empty()).map(|named| {
            let names = named.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            timed("Aggregations", &names, &[("collect", aggregating, 1)], &AGGREGATION_STEPS)
        });
        Some(profile(
            on,
            [
                ("searches", json!([{"query": [query], "rewrite_time": 0, "collector": [collector]}])),
                ("aggregations", aggregations.into_iter().collect()),
                ("fetch", json!([])),
            ],
        ))
    }
}

pub(super) fn of_fetch(on: &OnShard<'_>, hits: usize, took: Duration) -> Profile {
    let steps = [("load_stored_fields", took.as_nanos() as u64, hits as u64)];
    profile(on, [("fetch", json!([timed("fetch", "fetch", &steps, &[])]))])
}

fn profile<const N: usize>(on: &OnShard<'_>, sections: [(&str, Value); N]) -> Profile {
    let id = format!("[{}][{}][{}]", on.job.node, on.pinned.view.index.name, on.member.id.number);
    let sections = [("id", id.into())].into_iter().chain(sections).map(|(key, value)| (key.to_owned(), value));
    Profile { shard: on.member.id, sections: sections.collect() }
}

/// Each step has its nanoseconds and its count.
fn timed(kind: &str, description: &str, steps: &[(&str, u64, u64)], not_taken: &[&str]) -> Value {
    let all = steps.iter().copied().chain(not_taken.iter().map(|name| (*name, 0, 0)));
    let entries = |(name, nanos, count): (&str, u64, u64)| {
        [(name.to_owned(), nanos.into()), (format!("{name}_count"), count.into())]
    };
    let nanos: u64 = steps.iter().map(|(_, nanos, _)| nanos).sum();
    json!({"type": kind, "description": description, "time_in_nanos": nanos, "breakdown": all.flat_map(entries).collect::<Object>()})
}
