//! `_segments`, and `_upgrade`, which is about their formats.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::{Assignment, ClusterState, IndexMeta, Result, ShardId};
use shoal_rpc::DataService;
use shoal_rpc::holdings::SegmentReport;

use super::ENTRY_BYTES;
use super::broadcast::{Answers, broadcast, copies, reportable, shards_of, summary};
use super::copies::ListedCopy;
use super::stats::humanize;
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::info::API_VERSION;
use crate::resolve::IndexOptions;

pub(super) fn routes() -> Vec<Route> {
    let upgrades = &["/_upgrade", "/{index}/_upgrade"];
    let routes = [
        Route::new(&[Method::GET], &["/_segments", "/{index}/_segments"], list).params(&["verbose"]),
        Route::new(&[Method::GET], upgrades, upgrade_status).params(&["level"]),
        Route::new(&[Method::POST], upgrades, upgrade).params(&["only_ancient_segments", "wait_for_completion"]),
    ];
    routes.map(|route| route.params(IndexOptions::PARAMS)).into()
}

pub(super) struct Segments {
    pub state: Arc<ClusterState>,
    pub indices: Vec<Arc<IndexMeta>>,
    answers: Answers<Vec<SegmentReport>>,
}

impl Segments {
    pub async fn gather(coordinator: &Coordinator, request: &Request) -> Result<Self> {
        let state = coordinator.state();
        let indices = reportable(&state, request, IndexOptions::OPEN)?;
        let ask = |node: Arc<dyn DataService>, shards| async move { node.segments(shards).await };
        let is_started = |copy: &Assignment, _| copy.is_started();
        let answers = broadcast(coordinator, &state, shards_of(&indices), is_started, ask).await;
        Ok(Self { state, indices, answers })
    }

    pub fn count(&self) -> usize {
        self.answers.succeeded.values().map(Vec::len).sum()
    }

    /// The copies that answered, the primary first.
    pub fn of_shard(&self, shard: ShardId) -> impl Iterator<Item = (ListedCopy, &[SegmentReport])> {
        self.state.shard(shard).into_iter().flat_map(move |routing| {
            routing.active_copies().filter_map(move |copy| {
                Some((ListedCopy::assigned(routing, *copy), &self.answers.succeeded.get(&(shard, copy.node))?[..]))
            })
        })
    }

    fn summary(&self) -> Value {
        let Answers { succeeded, failed } = &self.answers;
        summary(&self.state, copies(&self.state, &self.indices), succeeded.len() as u64, failed)
    }

    fn bytes_of(&self, index: &IndexMeta) -> u64 {
        let copies = index.shards().flat_map(|shard| self.of_shard(shard));
        copies.flat_map(|(_, segments)| segments).map(|segment| segment.bytes).sum()
    }

    fn by_index(&self, describe: impl Fn(&IndexMeta) -> Value) -> Value {
        Value::Object(self.indices.iter().map(|index| (index.name.to_string(), describe(index))).collect())
    }
}

pub(super) fn name(segment: &SegmentReport) -> String {
    format!("_{}", segment.generation)
}

pub(super) fn version(format: u32) -> String {
    format!("{format}.0")
}

async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    // It adds what Lucene holds in memory for each part of a segment, which is nothing in OpenSearch too.
    request.params.bool("verbose")?;
    let (human, all) = (request.params.flag("human", false)?, Segments::gather(&coordinator, &request).await?);
    let bytes = (all.count() + all.answers.succeeded.len()) * ENTRY_BYTES;
    request.charge.add(bytes)?;
    let render = move || {
        let of_shard = |shard: ShardId| (shard.number.to_string(), all.of_shard(shard).map(describe_copy).collect());
        let indices = all.by_index(|index| json!({"shards": index.shards().map(of_shard).collect::<Map<_, _>>()}));
        let body = json!({"_shards": all.summary(), "indices": indices});
        Ok(Response::json(&if human { humanize(body) } else { body }))
    };
    coordinator.compute(bytes, render).await
}

fn describe_copy((copy, segments): (ListedCopy, &[SegmentReport])) -> Value {
    let describe = |segment: &SegmentReport| {
        let body = json!({
            "generation": segment.generation,
            "num_docs": segment.docs,
            "deleted_docs": segment.deleted_docs,
            "size_in_bytes": segment.bytes,
            "memory_in_bytes": segment.fielddata_bytes,
            "committed": segment.is_flushed,
            "search": true,
            "version": version(segment.format),
            "compound": true,
        });
        (name(segment), body)
    };
    json!({
        "routing": copy.to_json(),
        "num_committed_segments": segments.iter().filter(|segment| segment.is_flushed).count(),
        "num_search_segments": segments.len(),
        "segments": segments.iter().map(describe).collect::<Map<_, _>>(),
    })
}

/// Segments have had one format, so none is ever in need of an upgrade.
async fn upgrade_status(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    if request.params.get("level").is_some_and(|level| level != "indices") {
        request.params.refuse(&["level"])?;
    }
    let all = Segments::gather(&coordinator, &request).await?;
    request.charge.add(all.indices.len() * ENTRY_BYTES)?;
    let sizes =
        |bytes| json!({"size_in_bytes": bytes, "size_to_upgrade_in_bytes": 0, "size_to_upgrade_ancient_in_bytes": 0});
    let mut body = sizes(all.indices.iter().map(|index| all.bytes_of(index)).sum());
    body["indices"] = all.by_index(|index| sizes(all.bytes_of(index)));
    Ok(Response::json(&if request.params.flag("human", false)? { humanize(body) } else { body }))
}

async fn upgrade(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    request.params.bool("only_ancient_segments")?;
    request.params.bool("wait_for_completion")?;
    let all = Segments::gather(&coordinator, &request).await?;
    request.charge.add(all.indices.len() * ENTRY_BYTES)?;
    let oldest = version(shoal_segment::Segment::FORMAT);
    let upgraded = all.by_index(|_| json!({"upgrade_version": API_VERSION, "oldest_lucene_segment_version": oldest}));
    Ok(Response::json(&json!({"_shards": all.summary(), "upgraded_indices": upgraded})))
}
