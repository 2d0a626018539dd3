//! `_stats`. It shows what Shoal measures, and leaves out OpenSearch's counters for parts that Shoal lacks.

mod selection;
mod table;

use std::sync::Arc;

pub(super) use selection::{Selection, choose_metrics, humanize};
use serde_json::{Map, Value, json};
use shoal_model::{ClusterState, IndexMeta, Result, ShardId, ShardRouting};
use shoal_rpc::DataService;
use shoal_rpc::shards::ShardStats;
pub(super) use table::{STATS, Stat, Unit};

use super::ENTRY_BYTES;
use super::broadcast::{Answers, broadcast, copies, reportable, shards_of, summary};
use super::copies::ListedCopy;
use super::health::Level;
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) fn routes() -> Vec<Route> {
    let paths = &["/_stats", "/_stats/{metric}", "/{index}/_stats", "/{index}/_stats/{metric}"];
    let route = Route::new(&[Method::GET], paths, stats).params(IndexOptions::PARAMS).params(Selection::PARAMS);
    vec![route.params(&["forbid_closed_indices", "include_unloaded_segments", "level"])]
}

pub(super) async fn gather(
    coordinator: &Coordinator,
    state: &ClusterState,
    indices: &[Arc<IndexMeta>],
) -> Answers<ShardStats> {
    gather_shards(coordinator, state, shards_of(indices)).await
}

pub(super) async fn gather_shards(
    coordinator: &Coordinator,
    state: &ClusterState,
    shards: Vec<ShardId>,
) -> Answers<ShardStats> {
    let ask = |node: Arc<dyn DataService>, shards| async move { node.stats(shards).await };
    broadcast(coordinator, state, shards, |copy, _| copy.is_started(), ask).await
}

/// What the copies of these indices answered, and how many of those, at the front, are primaries.
pub(super) fn primaries_first<'a>(
    state: &ClusterState,
    answers: &'a Answers<ShardStats>,
    indices: &[Arc<IndexMeta>],
) -> (Vec<&'a ShardStats>, usize) {
    let (mut primaries, mut replicas) = (Vec::new(), Vec::new());
    for shard in indices.iter().flat_map(|index| index.shards()) {
        let primary = state.shard(shard).and_then(ShardRouting::active_primary);
        for (node, stats) in answers.of_shard(shard) {
            if Some(node) == primary { &mut primaries } else { &mut replicas }.push(stats);
        }
    }
    let count = primaries.len();
    primaries.append(&mut replicas);
    (primaries, count)
}

/// The highest sequence number, the local checkpoint and the global one.
pub(super) fn checkpoints(stats: &ShardStats) -> [i64; 3] {
    [stats.operations, stats.durable_operations, stats.committed_operations].map(|count| count as i64 - 1)
}

async fn stats(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let options = IndexOptions { forbid_closed: params.flag("forbid_closed_indices", true)?, ..IndexOptions::STRICT };
    let counts_closed_segments = params.flag("include_unloaded_segments", false)?;
    let (level, human) = (Level::of(params, Level::Indices)?, params.flag("human", false)?);
    let selection = Selection::of(&request, "metric")?;
    let indices = reportable(&state, &request, options)?;
    let entries = |index: &Arc<IndexMeta>| match level {
        Level::Cluster => 0,
        Level::Indices => 2,
        Level::Shards => 2 + state.index_tally(index.id).active as usize,
    };
    let bytes = indices.iter().map(entries).sum::<usize>() * 4 * ENTRY_BYTES;
    request.charge.add(bytes)?;
    let mut answers = gather(&coordinator, &state, &indices).await;
    for ((shard, _), stats) in answers.succeeded.iter_mut().filter(|_| !counts_closed_segments) {
        if state.index(shard.index).is_some_and(|index| index.is_closed) {
            stats.segments = 0;
            stats.parts.clear();
        }
    }
    let report = Report { state, answers, selection, level };
    let render = move || {
        let body = report.render(&indices);
        Ok(Response::json(&if human { humanize(body) } else { body }))
    };
    coordinator.compute(bytes, render).await
}

struct Report {
    state: Arc<ClusterState>,
    answers: Answers<ShardStats>,
    selection: Selection,
    level: Level,
}

impl Report {
    fn render(&self, indices: &[Arc<IndexMeta>]) -> Value {
        let Answers { succeeded, failed } = &self.answers;
        let summary = summary(&self.state, copies(&self.state, indices), succeeded.len() as u64, failed);
        let mut body = json!({"_shards": summary, "_all": {}});
        self.add_sums(&mut body["_all"], indices);
        if self.level > Level::Cluster {
            let described = indices.iter().filter_map(|index| Some((index.name.to_string(), self.index(index)?)));
            body["indices"] = described.collect::<Map<_, _>>().into();
        }
        body
    }

    fn add_sums(&self, body: &mut Value, indices: &[Arc<IndexMeta>]) {
        let (copies, primaries) = primaries_first(&self.state, &self.answers, indices);
        (body["primaries"], body["total"]) = (self.sections(&copies[..primaries]), self.sections(&copies));
    }

    fn index(&self, index: &Arc<IndexMeta>) -> Option<Value> {
        let answered = || index.shards().filter(|shard| self.answers.of_shard(*shard).next().is_some());
        answered().next()?;
        let mut body = json!({"uuid": index.id});
        self.add_sums(&mut body, std::slice::from_ref(index));
        for shard in answered().filter(|_| self.level == Level::Shards) {
            let routing = self.state.shard(shard)?;
            let copies =
                routing.active_copies().filter_map(|copy| self.copy(shard, ListedCopy::assigned(routing, *copy)));
            body["shards"][shard.number.to_string()] = copies.collect();
        }
        Some(body)
    }

    fn copy(&self, shard: ShardId, copy: ListedCopy) -> Option<Value> {
        let stats = self.answers.succeeded.get(&(shard, copy.node()?))?;
        let (mut body, [last, local, global]) = (self.sections(&[stats]), checkpoints(stats));
        body["routing"] = copy.to_json();
        body["seq_no"] = json!({"max_seq_no": last, "local_checkpoint": local, "global_checkpoint": global});
        // The last flush of a copy is told from any other by how many operations it covers.
        let flushed = stats.operations.saturating_sub(stats.translog_operations);
        body["commit"] = json!({
            "id": format!("{}:{flushed}", copy.assignment?.copy?),
            "user_data": {"local_checkpoint": (flushed as i64 - 1).to_string()},
        });
        Some(body)
    }

    fn sections(&self, shards: &[&ShardStats]) -> Value {
        if shards.is_empty() { json!({}) } else { self.selection.render(&shards.iter().copied().sum()) }
    }
}
