//! `_refresh`, `_flush` and `_forcemerge`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use shoal_model::{Access, ClusterState, Error, ErrorKind, Result, ShardId};
use shoal_rpc::DataService;
use shoal_rpc::shards::{Maintain, Maintenance, OfShards};
use tokio::time::Instant;

use super::broadcast::{Failure, broadcast, copies, shards_of, summary};
use super::named_indices;
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;
use crate::tasks::{Spec, run_job};

/// Long enough for the master to notice a silent node and promote its replicas.
const RETRY_FOR: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// `_optimize` is its name in Elasticsearch 1.
const FORCE_MERGE_PATHS: &[&str] = &["/_forcemerge", "/{index}/_forcemerge", "/_optimize", "/{index}/_optimize"];

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(&[Method::GET, Method::POST], &["/_refresh", "/{index}/_refresh"], refresh),
        Route::new(&[Method::GET, Method::POST], &["/_flush", "/{index}/_flush"], flush)
            .params(&["force", "wait_if_ongoing"]),
        Route::new(&[Method::POST], FORCE_MERGE_PATHS, force_merge).params(&[
            "flush",
            "max_num_segments",
            "only_expunge_deletes",
            "primary_only",
            "wait_for_completion",
        ]),
    ];
    routes.map(|route| route.params(IndexOptions::PARAMS)).into()
}

async fn refresh(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    maintain(&coordinator, &request, Maintenance::Refresh).await
}

/// A flush always waits for one that is under way, and leaves nothing for a forced one to add.
async fn flush(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let waits = request.params.flag("wait_if_ongoing", true)?;
    if request.params.flag("force", false)? && !waits {
        return Err(Error::validation(["wait_if_ongoing must be true for a force flush"]));
    }
    maintain(&coordinator, &request, Maintenance::Flush).await
}

async fn force_merge(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let params = &request.params;
    let (waits, most) = (params.flag("wait_for_completion", true)?, params.int("max_num_segments")?.unwrap_or(-1));
    let (only_expunge_deletes, flush) = (params.flag("only_expunge_deletes", false)?, params.flag("flush", true)?);
    let description = format!(
        "Force-merge indices [{}], maxSegments[{most}], onlyExpungeDeletes[{only_expunge_deletes}], flush[{flush}], \
         primaryOnly[{}]",
        request.indices().join(", "),
        params.flag("primary_only", false)?
    );
    let merge =
        Maintenance::ForceMerge { max_segments: (most > 0).then_some(most as usize), only_expunge_deletes, flush };
    let task =
        coordinator.tasks.begin_job(Spec::new("indices:admin/forcemerge", move || description.clone()), &request)?;
    let shared = coordinator.clone();
    run_job(&coordinator, task, waits, async move { maintain(&shared, &request, merge).await }).await
}

async fn maintain(coordinator: &Coordinator, request: &Request, task: Maintenance) -> Result<Response> {
    let state = coordinator.state();
    let indices = named_indices(&state, request, IndexOptions::OPEN)?;
    if matches!(task, Maintenance::ForceMerge { .. }) {
        indices.iter().try_for_each(|index| index.check_block(Access::WriteMetadata))?;
    }
    let primary_only = request.params.flag("primary_only", false)?;
    let total = match primary_only {
        true => indices.iter().map(|index| u64::from(index.keys.shards)).sum(),
        false => copies(&state, &indices),
    };
    let (successful, failed) = on_primaries(coordinator, shards_of(&indices), task, primary_only).await;
    // As in OpenSearch, only a refresh takes its status from a shard, and not from one that is merely unavailable.
    let mut errors = failed.iter().map(|(.., error)| error);
    let fault = errors.find(|error| task == Maintenance::Refresh && error.status() != 503);
    let total = total.max(successful + failed.len() as u64);
    Ok(Response::json(&json!({"_shards": summary(&state, total, successful, &failed)}))
        .with_status(fault.map_or(200, Error::status)))
}

/// How many copies did the work, and why others did not. It is safe to repeat, so it follows a primary that moves.
pub(crate) async fn on_primaries(
    coordinator: &Coordinator,
    mut shards: Vec<ShardId>,
    task: Maintenance,
    primary_only: bool,
) -> (u64, Vec<Failure>) {
    let ask = |node: Arc<dyn DataService>, OfShards { state, shards }| async move {
        node.maintain(Maintain { state, shards, task, primary_only }).await
    };
    let (mut successful, mut failed, mut deadline) = (0, Vec::new(), None);
    loop {
        let state = coordinator.state();
        let answers =
            broadcast(coordinator, &state, shards, |copy, is_primary| is_primary && copy.is_started(), ask).await;
        for ((shard, _), copies) in answers.succeeded {
            successful += u64::from(copies.successful);
            failed.extend(copies.failures.into_iter().map(|(node, error)| (shard, Some(node), error)));
        }
        let has_time = Instant::now() < *deadline.get_or_insert_with(|| Instant::now() + RETRY_FOR);
        let has_moved = |(.., error): &Failure| {
            has_time && matches!(error.kind(), ErrorKind::NotPrimary | ErrorKind::NodeNotConnected)
        };
        let (again, lost): (Vec<_>, Vec<_>) = answers.failed.into_iter().partition(has_moved);
        failed.extend(lost);
        if again.is_empty() {
            return (successful, failed);
        }
        shards = again.into_iter().map(|(shard, ..)| shard).collect();
        let has_news =
            |now: &ClusterState| shards.iter().any(|shard| now.version_of(*shard) != state.version_of(*shard));
        drop(coordinator.view.wait_until(RETRY_AFTER, has_news).await);
    }
}
