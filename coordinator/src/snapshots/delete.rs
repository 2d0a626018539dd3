//! Deleting snapshots, and aborting those that are being taken.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use shoal_model::restore::SnapshotId;
use shoal_model::{Error, ErrorKind, Result};
use shoal_repository::Repository;
use shoal_rpc::master::Task;
use shoal_source::glob;

use super::job::{FAILED, Job, RUNNING};
use super::{commit, detached, list, missing, open_named, restore};
use crate::Coordinator;
use crate::http::{Request, Response};

/// A snapshot that ends while it is being aborted changes its records under the request.
const MOST_ATTEMPTS: usize = 3;

pub(super) async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, patterns) = (coordinator.state(), request.params.list("snapshot"));
    if patterns.is_empty() {
        return Err(Error::validation(["snapshots are missing"]));
    }
    let (repository, patience) = open_named(&coordinator, &request).await?;
    repository.check_writable("delete snapshot from")?;
    // A pending one that has no job here is another cluster's, or was left by a crash.
    let (pending, found) = (repository.catalog().await?.pending, list::all(&state, &repository).await?);
    let all = || found.iter().map(list::Found::id_and_name).chain(pending.iter().map(|it| (it.id, it.name.as_str())));
    if let Some(name) = patterns.iter().find(|it| !it.contains('*') && all().all(|(_, name)| name != **it)) {
        return Err(missing(&repository, name));
    }
    let ids = all().filter(|(_, name)| patterns.iter().any(|pattern| glob(pattern, name))).map(|(id, _)| id).collect();
    detached(remove(coordinator, repository, ids, patience)).await?;
    Ok(Response::json(&json!({"acknowledged": true})))
}

pub(super) async fn remove(
    coordinator: Arc<Coordinator>,
    repository: Repository,
    ids: HashSet<SnapshotId>,
    patience: Duration,
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    if let Some(source) = restore::sources_in_use(&coordinator.state()).find(|source| ids.contains(&source.id)) {
        let reason = "cannot delete snapshot during a restore";
        return Err(repository.refusal(ErrorKind::ConcurrentSnapshotExecution, &source.snapshot, reason));
    }
    for attempt in 1.. {
        match end_jobs(&coordinator, &repository, &ids, patience).await {
            Err(error) if error.kind() == ErrorKind::VersionConflict && attempt < MOST_ATTEMPTS => {
                commit(&coordinator, Task::Barrier, patience).await?;
            }
            Err(error) => return Err(error),
            Ok(()) => break,
        }
    }
    repository.remove(&ids).await?;
    collect_garbage(&repository).await;
    Ok(())
}

async fn end_jobs(
    coordinator: &Coordinator,
    repository: &Repository,
    ids: &HashSet<SnapshotId>,
    patience: Duration,
) -> Result<()> {
    let state = coordinator.state();
    let jobs = Job::all(&state, &[RUNNING, FAILED], repository.name())?;
    let edits: Vec<_> = jobs.iter().filter(|job| ids.contains(&job.id)).flat_map(|job| job.removal(&state)).collect();
    if edits.is_empty() { Ok(()) } else { commit(coordinator, Task::EditRecords(edits), patience).await }
}

/// The snapshots are gone either way.
pub(super) async fn collect_garbage(repository: &Repository) {
    if let Err(error) = repository.collect_garbage().await {
        tracing::warn!("unused blobs stay in [{}] until the next deletion or cleanup: {error}", repository.name());
    }
}
