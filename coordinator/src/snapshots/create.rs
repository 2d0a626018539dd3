//! Beginning a snapshot.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use shoal_model::chance::wall_clock_millis;
use shoal_model::restore::SnapshotId;
use shoal_model::{Access, ClusterState, Error, ErrorKind, Expected, IndexMeta, Result};
use shoal_repository::{Repository, State};
use shoal_rpc::master::Task;

use super::body::Body;
use super::job::{FAILED, Job, RUNNING};
use super::{commit, detached, list, open_named, snapshot_name_fault};
use crate::Coordinator;
use crate::http::{Request, Response};
use crate::resolve::{IndexOptions, date_math, resolve};

/// As in OpenSearch.
const MOST_RUNNING: usize = 1000;
const MAX_METADATA_BYTES: usize = 1024;

#[derive(Clone)]
pub(super) struct Options {
    indices: Vec<String>,
    index_options: IndexOptions,
    pub partial: bool,
    include_global_state: bool,
    pub metadata: Option<Map<String, Value>>,
}

impl Options {
    /// From the body of a request.
    pub fn parse(json: Option<Value>) -> Result<Self> {
        let mut body = Body::new(json)?;
        let options = Self {
            indices: body.list("indices")?,
            index_options: IndexOptions { forbid_closed: true, ..body.index_options()? },
            partial: body.flag("partial", false)?,
            include_global_state: body.flag("include_global_state", true)?,
            metadata: body.object("metadata")?,
        };
        let bytes = options.metadata.as_ref().map_or(0, |metadata| json!(metadata).to_string().len());
        if bytes > MAX_METADATA_BYTES {
            return Err(Error::validation([format!("metadata must be smaller than 1024 bytes, but was [{bytes}]")]));
        }
        body.finish().map(|()| options)
    }
}

pub(super) async fn create(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, options) = (&request.params, Options::parse(request.json()?)?);
    let (should_wait, human) = (params.flag("wait_for_completion", false)?, params.flag("human", false)?);
    let name = date_math(params.get("snapshot").unwrap_or_default())?.into_owned();
    let (repository, patience) = open_named(&coordinator, &request).await?;
    let id = detached(start(coordinator.clone(), repository.clone(), name.clone(), options, patience)).await?;
    if !should_wait {
        return Ok(Response::json(&json!({"accepted": true})));
    }
    let running = |state: &ClusterState| Job::find(state, RUNNING, repository.name(), &name).ok().flatten();
    drop(coordinator.view.wait_until(Duration::MAX, |state| running(state).is_none_or(|job| job.id != id)).await);
    let summary = list::summary_of(&coordinator.state(), &repository, &name).await?.filter(|it| it.id == id);
    match summary.ok_or_else(|| repository.abandoned(&name))? {
        failed if failed.state == State::Failed => {
            Err(repository.refusal(ErrorKind::Snapshot, &format!("{name}/{id}"), failed.reason.unwrap_or_default()))
        }
        summary => Ok(Response::json(&json!({"snapshot": list::render(&summary, true, human)}))),
    }
}

/// Returns once the snapshot is sure to go on. [`list::summary_of`] tells how it ends.
pub(super) async fn start(
    coordinator: Arc<Coordinator>,
    repository: Repository,
    name: String,
    options: Options,
    patience: Duration,
) -> Result<SnapshotId> {
    let (state, start_millis) = (coordinator.state(), wall_clock_millis());
    check_new_name(&state, &repository, &name)?;
    repository.check_writable("create snapshot in")?;
    if state.records(RUNNING, "").count() >= MOST_RUNNING {
        let reason = format!("Cannot start another operation, already running [{MOST_RUNNING}] snapshots");
        return Err(repository.refusal(ErrorKind::ConcurrentSnapshotExecution, &name, reason));
    }
    let indices = choose_indices(&state, &options)?;
    let is_whole = |index: &IndexMeta| state.shards(index.id).iter().all(|shard| shard.primary.is_some());
    let broken: Vec<&str> = indices.iter().filter(|index| !is_whole(index)).map(|index| &*index.name).collect();
    if !options.partial && !broken.is_empty() {
        let reason = format!("Indices don't have primary shards [{}]", broken.join(", "));
        return Err(repository.refusal(ErrorKind::Snapshot, &name, reason));
    }
    let bases = repository.bases_for(indices.iter().map(|index| &*index.name).collect()).await?;
    let id = repository.begin(&name, &bases).await?.id;

    let Options { partial, include_global_state, metadata, .. } = options;
    let repository_name = repository.name().to_owned();
    let job = Job {
        repository: repository_name,
        name,
        id,
        partial,
        include_global_state,
        metadata,
        start_millis,
        failure: None,
    };
    let own = [RUNNING.put(&job.key(), Expected::Absent, &job), Ok(FAILED.delete(&job.key(), Expected::Anything))];
    let edits = own.into_iter().chain(indices.iter().map(|index| job.hold(index.id))).collect::<Result<_>>()?;
    let Err(error) = commit(&coordinator, Task::EditRecords(edits), patience).await else { return Ok(id) };
    // If the master has the job after all, it fails now, as the client is told.
    drop(repository.abandon(id).await);
    Err(if error.kind() == ErrorKind::VersionConflict { in_progress(&repository, &job.name) } else { error })
}

fn choose_indices(state: &ClusterState, options: &Options) -> Result<Vec<Arc<IndexMeta>>> {
    let expressions: Vec<&str> = options.indices.iter().map(String::as_str).collect();
    let targets = resolve(state, &expressions, options.index_options)?;
    targets.into_iter().map(|target| target.index.check_block(Access::ReadMetadata).map(|()| target.index)).collect()
}

/// The repository checks it against the snapshots that are complete.
pub(super) fn check_new_name(state: &ClusterState, repository: &Repository, name: &str) -> Result<()> {
    match snapshot_name_fault(name) {
        Some(fault) => Err(repository.invalid_name(name, fault)),
        None if Job::find(state, RUNNING, repository.name(), name)?.is_some() => Err(in_progress(repository, name)),
        None => Ok(()),
    }
}

fn in_progress(repository: &Repository, name: &str) -> Error {
    repository.invalid_name(name, "snapshot with the same name is already in-progress")
}
