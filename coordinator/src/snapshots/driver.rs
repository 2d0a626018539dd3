//! Taking snapshots to their end. The coordinator with the least id does that, though two at once do no harm.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use shoal_model::chance::wall_clock_millis;
use shoal_model::restore::{Blob, GlobalState, IndexOutline, RepositorySpec};
use shoal_model::{ClusterState, ErrorKind, Expected, IndexMeta, RecordKey, Result, ShardId};
use shoal_repository::{
    KEEP_ALIVE_EVERY, Manifest, Pending, REQUESTS_AT_ONCE, Repository, ShardFailure, State, StoredIndex, Summary,
};
use shoal_rpc::master::Task;
use tokio::task::JoinSet;

use super::job::{FAILED, Job, RUNNING};
use super::uploads::{self, Ended, Uploads};
use super::{PATIENCE, commit, delete, open, policies};
use crate::Coordinator;
use crate::security::permit::Permit;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Of each repository.
const MOST_FAILURES_KEPT: usize = 100;

/// Takes snapshots and runs policies whenever that falls to this coordinator.
pub(crate) async fn run(coordinator: Arc<Coordinator>) -> Infallible {
    let (mut tasks, mut begun) = (JoinSet::new(), HashMap::<tokio::task::Id, RecordKey>::new());
    loop {
        while let Some(ended) = tasks.try_join_next_with_id() {
            begun.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
        let state = coordinator.state();
        if leads(&coordinator, &state) {
            let busy: HashSet<Arc<str>> = begun.values().map(|key| key.0.clone()).collect();
            for (name, record) in state.records(RUNNING, "").filter(|(name, _)| !busy.contains(&RUNNING.key(name).0)) {
                let Ok(job) = record.parse() else { continue };
                begun.insert(tasks.spawn(drive(coordinator.clone(), job)).id(), RUNNING.key(name));
            }
            for key in policies::due(&state).filter(|key| !busy.contains(&key.0)) {
                begun.insert(
                    tasks.spawn(Permit::default().run(policies::step(coordinator.clone(), key.name().to_owned()))).id(),
                    key,
                );
            }
        }
        let has_new_job = |now: &ClusterState| now.records(RUNNING, "").any(|(_, job)| job.version > state.version);
        drop(coordinator.view.wait_until(LOOK_EVERY, has_new_job).await);
    }
}

/// One that is cut off must not take its own trouble for that of the shards.
fn leads(coordinator: &Coordinator, state: &ClusterState) -> bool {
    let first = state.nodes().find(|node| node.roles.coordinator);
    first.is_some_and(|node| node.id == coordinator.membership.node().id) && coordinator.membership.is_current()
}

async fn drive(coordinator: Arc<Coordinator>, job: Job) {
    let is_over = |state: &ClusterState| !job.is_running(state) || !leads(&coordinator, state);
    let outcome = tokio::select! {
        outcome = take(&coordinator, &job) => Some(outcome),
        _ = coordinator.view.wait_until(Duration::MAX, is_over) => None,
    };
    let has_succeeded = matches!(outcome, Some(Ok(())));
    if let Some(outcome) = outcome.filter(|_| !is_over(&coordinator.state()))
        && let Err(error) = conclude(&coordinator, &job, outcome).await
    {
        tracing::warn!("the end of snapshot [{}] was not recorded, and will be tried again: {error}", job.key());
    }
    if !job.is_running(&coordinator.state()) {
        // The name is free for another snapshot, which need not wait for this.
        tokio::spawn(tidy_up(coordinator, job, has_succeeded));
    }
}

async fn conclude(coordinator: &Coordinator, job: &Job, outcome: Result<()>) -> Result<()> {
    let state = coordinator.state();
    if !job.is_running(&state) {
        return Ok(());
    }
    let mut edits = job.removal(&state);
    if let Err(error) = outcome {
        tracing::error!("snapshot [{}] has failed: {error}", job.key());
        let failed = Job { failure: Some((wall_clock_millis(), error.to_string())), ..job.clone() };
        let older = Job::all(&state, &[FAILED], &job.repository)?.into_iter().rev().skip(MOST_FAILURES_KEPT - 1);
        edits.extend(older.map(|old| FAILED.delete(&old.key(), Expected::Anything)));
        if error.kind() != ErrorKind::RepositoryMissing {
            edits.push(FAILED.put(&job.key(), Expected::Anything, &failed)?);
        }
    }
    commit(coordinator, Task::EditRecords(edits), PATIENCE).await
}

async fn tidy_up(coordinator: Arc<Coordinator>, job: Job, has_succeeded: bool) {
    uploads::end(&coordinator, job.id).await;
    if !has_succeeded
        && let Ok(repository) = open(&coordinator.state(), &job.repository).await
        && repository.abandon(job.id).await.is_ok()
    {
        delete::collect_garbage(&repository).await;
    }
}

async fn take(coordinator: &Coordinator, job: &Job) -> Result<()> {
    let spec = RepositorySpec::find(&coordinator.state(), &job.repository)?;
    let repository = Repository::open(&spec).await?;
    let catalog = repository.catalog().await?;
    if catalog.has(job.id) {
        return Ok(());
    }
    let pending = catalog.pending.iter().find(|it| it.id == job.id).ok_or_else(|| repository.abandoned(&job.name))?;
    let keep_alive = async {
        loop {
            if wall_clock_millis() - job.start_millis > KEEP_ALIVE_EVERY.as_millis() as i64 {
                drop(repository.keep_alive(job.id).await);
            }
            tokio::time::sleep(KEEP_ALIVE_EVERY).await;
        }
    };
    let taking = Taking { coordinator, job, repository: &repository };
    tokio::select! {
        outcome = taking.run(spec, pending) => outcome,
        never = keep_alive => never,
    }
}

/// What the snapshot's bases have stored.
#[derive(Default)]
struct Known {
    shards: HashMap<(Arc<str>, u32), Vec<Blob>>,
    outlines: HashMap<Arc<str>, Vec<Blob>>,
    global_states: Vec<Blob>,
}

struct Taking<'a> {
    coordinator: &'a Coordinator,
    job: &'a Job,
    repository: &'a Repository,
}

impl Taking<'_> {
    async fn run(&self, spec: RepositorySpec, pending: &Pending) -> Result<()> {
        let Self { coordinator, job, repository } = *self;
        let mut known = self.known(pending).await?;
        let mut shards = Vec::new();
        for index in job.indices(&coordinator.state()) {
            let mut stored = |number| known.shards.remove(&(index.name.clone(), number)).unwrap_or_default();
            shards.extend(index.shards().map(|shard| (shard, stored(shard.number))));
        }
        let (mut ended, version) = Uploads::new(coordinator, job, spec, shards).run().await;

        // Read after the shards, so that the mappings know every field in them.
        let state = coordinator.view.catch_up(version).await?;
        if !job.is_running(&state) {
            return Err(repository.abandoned(&job.name));
        }
        let (mut manifest, mut failures) = (Manifest::default(), Vec::new());
        let indices = job.indices(&state);
        let outlines = stream::iter(indices.clone()).map(|index| self.write_outline(index, &known));
        let outlines: Vec<Blob> = outlines.buffered(REQUESTS_AT_ONCE).boxed().try_collect().await?;
        for (index, outline) in indices.iter().zip(outlines) {
            let stored = |shard: ShardId| {
                let Ended { node, outcome } = ended.remove(&shard)?;
                let failure = |reason| ShardFailure { index: index.name.clone(), shard: shard.number, node, reason };
                outcome.map_err(|error| failures.push(failure(error.to_string()))).ok()
            };
            manifest.indices.push(StoredIndex {
                name: index.name.clone(),
                outline,
                shards: index.shards().map(stored).collect(),
            });
        }
        if job.include_global_state {
            manifest.global_state =
                Some(repository.write(job.id, &GlobalState::of(&state), &known.global_states).await?);
        }
        let outcome = if failures.is_empty() { State::Success } else { State::Partial };
        let summary =
            Summary { state: outcome, end_millis: Some(wall_clock_millis()), failures, ..job.summary(&state) };
        repository.commit(&summary, &manifest).await
    }

    async fn write_outline(&self, index: Arc<IndexMeta>, known: &Known) -> Result<Blob> {
        let known = known.outlines.get(&index.name).map_or(&[][..], Vec::as_slice);
        self.repository.write(self.job.id, &IndexOutline::of(&index), known).await
    }

    async fn known(&self, pending: &Pending) -> Result<Known> {
        let mut known = Known::default();
        for base in &pending.bases {
            let manifest: Manifest = match self.repository.read(base.manifest).await {
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    tracing::warn!("snapshot [{}] is damaged, so nothing of it is reused: {error}", base.name);
                    continue;
                }
                outcome => outcome?,
            };
            known.global_states.extend(manifest.global_state);
            for StoredIndex { name, outline, shards } in manifest.indices {
                for (number, shard) in (0..).zip(shards) {
                    known
                        .shards
                        .entry((name.clone(), number))
                        .or_default()
                        .extend(shard.iter().flat_map(|it| it.blobs()));
                }
                known.outlines.entry(name).or_default().push(outline);
            }
        }
        Ok(known)
    }
}
