//! Finding and describing snapshots, whether the repository or the cluster state has them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use shoal_model::chance::wall_clock_millis;
use shoal_model::restore::SnapshotId;
use shoal_model::units::{format_instant, format_time};
use shoal_model::{ClusterState, ErrorKind, Result};
use shoal_repository::{Entry, REQUESTS_AT_ONCE, Repository, ShardFailure, Summary};
use shoal_source::glob;

use super::job::{FAILED, Job, RUNNING};
use super::{missing, open_named};
use crate::Coordinator;
use crate::http::{Request, Response};
use crate::info::API_VERSION;

/// OpenSearch's number for [`API_VERSION`].
const API_VERSION_ID: u64 = 137_267_827;
/// How many times its stored size a thing takes, parsed and then rendered.
pub(super) const EXPANSION: usize = 8;

pub(super) enum Found {
    Complete(Entry),
    Unfinished(Job),
}

impl Found {
    pub fn id_and_name(&self) -> (SnapshotId, &str) {
        match self {
            Self::Complete(entry) => (entry.id, &entry.name),
            Self::Unfinished(job) => (job.id, &job.name),
        }
    }
}

/// `state` must be older than this call, so that a snapshot which ends meanwhile is in the one or the other.
pub(super) async fn all(state: &ClusterState, repository: &Repository) -> Result<Vec<Found>> {
    let (mut jobs, catalog) = (Job::all(state, &[RUNNING, FAILED], repository.name())?, repository.catalog().await?);
    jobs.retain(|job| !catalog.has(job.id));
    Ok(catalog.complete.into_iter().map(Found::Complete).chain(jobs.into_iter().map(Found::Unfinished)).collect())
}

/// Those that the patterns match. A name in full must exist, unless `lenient`.
pub(super) async fn find(
    state: &ClusterState,
    repository: &Repository,
    patterns: &[&str],
    lenient: bool,
) -> Result<Vec<Found>> {
    if patterns == ["_current"] {
        return Ok(Job::all(state, &[RUNNING], repository.name())?.into_iter().map(Found::Unfinished).collect());
    }
    let mut found = all(state, repository).await?;
    let matches = |pattern: &str, found: &Found| match pattern {
        "_all" => true,
        "_current" => matches!(found, Found::Unfinished(Job { failure: None, .. })),
        _ => glob(pattern, found.id_and_name().1),
    };
    let mut in_full =
        patterns.iter().filter(|it| !lenient && !it.contains('*') && !matches!(**it, "_all" | "_current"));
    if let Some(name) = in_full.find(|name| !found.iter().any(|it| matches(name, it))) {
        return Err(missing(repository, name));
    }
    found.retain(|found| patterns.iter().any(|pattern| matches(pattern, found)));
    Ok(found)
}

/// The earliest first. With `lenient`, one that is damaged is left out.
pub(super) async fn summaries(
    state: &ClusterState,
    repository: &Repository,
    found: Vec<Found>,
    lenient: bool,
) -> Result<Vec<Summary>> {
    let read = |found| async move {
        let entry = match found {
            Found::Complete(entry) => entry,
            Found::Unfinished(job) => return Ok(Some(job.summary(state))),
        };
        match repository.read(entry.summary).await {
            Err(error)
                if error.kind() == ErrorKind::Corrupt && (lenient || !repository.catalog().await?.has(entry.id)) =>
            {
                Ok(None)
            }
            Err(cause) => {
                Err(repository.refusal(ErrorKind::Snapshot, &entry.name, "could not be read").caused_by(cause))
            }
            outcome => outcome.map(Some),
        }
    };
    let all: Vec<Option<Summary>> =
        stream::iter(found).map(read).buffered(REQUESTS_AT_ONCE).boxed().try_collect().await?;
    let mut all: Vec<Summary> = all.into_iter().flatten().collect();
    all.sort_by_key(|summary| summary.start_millis);
    Ok(all)
}

/// While a snapshot runs, and once it has failed, this needs no answer from the store.
pub(super) async fn summary_of(state: &ClusterState, repository: &Repository, name: &str) -> Result<Option<Summary>> {
    let job = |kind| Job::find(state, kind, repository.name(), name);
    let found = match job(RUNNING)?.or(job(FAILED)?) {
        Some(job) => vec![Found::Unfinished(job)],
        None => repository.catalog().await?.named(name).cloned().map(Found::Complete).into_iter().collect(),
    };
    Ok(summaries(state, repository, found, false).await?.pop())
}

/// Of the repository in the request's path.
pub(crate) async fn requested(coordinator: &Coordinator, request: &Request, patterns: &[&str]) -> Result<Vec<Summary>> {
    let (state, lenient) = (coordinator.state(), request.params.flag("ignore_unavailable", false)?);
    let (repository, _) = open_named(coordinator, request).await?;
    let found = find(&state, &repository, patterns, lenient).await?;
    let bytes = |found: &Found| if let Found::Complete(entry) = found { entry.summary.length as usize } else { 0 };
    request.charge.add(found.iter().map(bytes).sum::<usize>() * EXPANSION)?;
    summaries(&state, &repository, found, lenient).await
}

pub(super) async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (verbose, human) = (request.params.flag("verbose", true)?, request.params.flag("human", false)?);
    let summaries = requested(&coordinator, &request, &request.params.list("snapshot")).await?;
    let snapshots: Vec<Value> = summaries.iter().map(|summary| render(summary, verbose, human)).collect();
    Ok(Response::json(&json!({"snapshots": snapshots})))
}

/// So far, unless it has ended.
pub(crate) fn duration(summary: &Summary) -> Duration {
    Duration::from_millis((summary.end_millis.unwrap_or_else(wall_clock_millis) - summary.start_millis).max(0) as u64)
}

pub(super) fn render(summary: &Summary, verbose: bool, human: bool) -> Value {
    let indices: Vec<_> = summary.indices.iter().map(|index| &index.name).collect();
    let streams: BTreeSet<_> = summary.indices.iter().filter_map(|index| index.data_stream.as_ref()).collect();
    let mut body = json!({
        "snapshot": summary.name,
        "uuid": summary.id,
        "indices": indices,
        "data_streams": streams,
        "state": summary.state.name(),
    });
    if !verbose {
        return body;
    }
    (body["version_id"], body["version"]) = (API_VERSION_ID.into(), API_VERSION.into());
    body["remote_store_index_shallow_copy"] = false.into();
    body["include_global_state"] = summary.include_global_state.into();
    summary.metadata.iter().for_each(|metadata| body["metadata"] = metadata.clone().into());
    summary.reason.iter().for_each(|reason| body["reason"] = reason.as_str().into());
    for (key, millis) in [("start_time", summary.start_millis), ("end_time", summary.end_millis.unwrap_or(0))] {
        body[key] = format_instant(millis).into();
        body[format!("{key}_in_millis")] = millis.into();
    }
    if human {
        body["duration"] = format_time(duration(summary)).into();
    }
    body["duration_in_millis"] = (duration(summary).as_millis() as u64).into();
    body["failures"] = summary.failures.iter().map(|failure| render_failure(summary, failure)).collect();
    let [total, successful, failed] = summary.shard_counts();
    body["shards"] = json!({"total": total, "failed": failed, "successful": successful});
    body
}

fn render_failure(summary: &Summary, ShardFailure { index, shard, node, reason }: &ShardFailure) -> Value {
    let place = summary.indices.binary_search_by(|other| other.name.cmp(index));
    json!({
        "index": index,
        "index_uuid": place.ok().map(|place| summary.indices[place].id),
        "shard_id": shard,
        "reason": reason,
        "node_id": node,
        "status": "INTERNAL_SERVER_ERROR",
    })
}
