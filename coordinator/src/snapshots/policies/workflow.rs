//! Running a policy, a step at a time. Each step is recorded by compare-and-set, and is safe to repeat.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shoal_model::chance::wall_clock_millis;
use shoal_model::{ClusterState, Error, ErrorKind, Expected, RecordKey, Result};
use shoal_repository::State;
use shoal_rpc::master::Task;

use super::policy::{Config, Creation, Deletion, Policy, Schedule, Stored, time};
use super::{POLICY, WORKFLOWS, retention};
use crate::Coordinator;
use crate::snapshots::{PATIENCE, commit, create, delete, list, open};

const RETRIES: u32 = 3;
const RETRY_AFTER_MILLIS: i64 = 60_000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Workflows {
    is_enabled: bool,
    creation: Option<Workflow>,
    deletion: Option<Workflow>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Workflow {
    trigger_millis: i64,
    /// The snapshot that is being taken. It is named before it begins, so that whoever comes next finds it.
    snapshot: Option<String>,
    latest: Option<Execution>,
    retries_left: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Execution {
    status: Status,
    start_time: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    end_time: Option<i64>,
    info: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    InProgress,
    Success,
    Retrying,
    Failed,
    TimeLimitExceeded,
}

enum Ending {
    Done(String),
    OutOfTime,
}

impl Workflows {
    pub fn of(state: &ClusterState, name: &str) -> Result<Self> {
        state.record(WORKFLOWS, name).map_or_else(|| Ok(Self::default()), |record| record.parse())
    }

    pub fn rescheduled(self, policy: &Policy, now: i64) -> Result<Self> {
        let follow = |old: Option<Workflow>, schedule: Option<&Schedule>| {
            let trigger = schedule.map(|schedule| schedule.next_after(now)).transpose()?;
            Ok::<_, Error>(trigger.map(|trigger_millis| Workflow {
                trigger_millis,
                retries_left: None,
                ..old.unwrap_or_default()
            }))
        };
        Ok(Self {
            is_enabled: policy.enabled,
            creation: follow(self.creation, policy.creation.as_ref().map(|creation| &creation.schedule))?,
            deletion: follow(self.deletion, policy.deletion.as_ref().and_then(|deletion| deletion.schedule.as_ref()))?,
        })
    }

    pub fn explain(&self, body: &mut Value) {
        for (key, workflow) in [("creation", &self.creation), ("deletion", &self.deletion)] {
            let Some(Workflow { trigger_millis, snapshot, latest, retries_left }) = workflow else { continue };
            let state =
                if snapshot.is_some() { "CREATING".to_owned() } else { format!("{}_START", key.to_uppercase()) };
            body[key] = json!({"current_state": state, "trigger": {"time": trigger_millis}});
            snapshot.iter().for_each(|name| body[key]["started"] = json!([name]));
            latest.iter().for_each(|latest| body[key]["latest_execution"] = json!(latest));
            retries_left.iter().for_each(|count| body[key]["retry"] = json!({"count": count}));
        }
    }
}

impl Workflow {
    fn is_due(&self, is_enabled: bool, now: i64) -> bool {
        self.snapshot.is_some() || is_enabled && self.trigger_millis <= now
    }

    fn begin(&mut self, message: String) {
        let (start_time, info) = (wall_clock_millis(), json!({"message": message}));
        self.latest = Some(Execution { status: Status::InProgress, start_time, end_time: None, info });
    }

    /// The runs that have come due meanwhile are skipped.
    fn end(&mut self, ending: Result<Ending>, schedule: &Schedule) -> Result<()> {
        let (now, retries_left) = (wall_clock_millis(), self.retries_left.take());
        (self.snapshot, self.trigger_millis) = (None, schedule.next_after(now)?);
        let (status, info) = match ending {
            Ok(Ending::Done(message)) => (Status::Success, json!({"message": message})),
            Ok(Ending::OutOfTime) => (Status::TimeLimitExceeded, json!({"message": "The time limit has passed."})),
            Err(error) => {
                self.retries_left = retries_left.map_or(Some(RETRIES), |left| Some(left - 1).filter(|left| *left > 0));
                if self.retries_left.is_some() {
                    self.trigger_millis = self.trigger_millis.min(now + RETRY_AFTER_MILLIS);
                }
                let status = if self.retries_left.is_some() { Status::Retrying } else { Status::Failed };
                (status, json!({"message": "The attempt has failed.", "cause": error.to_string()}))
            }
        };
        let start_time = self.latest.as_ref().map_or(now, |latest| latest.start_time);
        self.latest = Some(Execution { status, start_time, end_time: Some(now), info });
        Ok(())
    }
}

/// The policies that have something to do.
pub(in crate::snapshots) fn due(state: &ClusterState) -> impl Iterator<Item = RecordKey> {
    let now = wall_clock_millis();
    let is_due = move |it: Workflows| it.creation.iter().chain(&it.deletion).any(|one| one.is_due(it.is_enabled, now));
    state.records(WORKFLOWS, "").filter(move |(_, it)| it.parse().is_ok_and(is_due)).map(|(name, _)| POLICY.key(name))
}

pub(in crate::snapshots) async fn step(coordinator: Arc<Coordinator>, name: String) {
    match try_step(&coordinator, &name).await {
        Err(error) if error.kind() != ErrorKind::VersionConflict => {
            tracing::warn!("snapshot policy [{name}] made no progress, and will be run again: {error}");
        }
        _ => {}
    }
}

async fn try_step(coordinator: &Arc<Coordinator>, name: &str) -> Result<()> {
    let (state, now) = (coordinator.state(), wall_clock_millis());
    let Some(record) = state.record(POLICY, name) else { return Ok(()) };
    let (policy, before) = (record.parse::<Stored>()?.policy, Workflows::of(&state, name)?);
    let (run, mut after) = (Run { coordinator, name, config: policy.config(name)? }, before.clone());
    let is_due = |workflow: &&mut Workflow| workflow.is_due(before.is_enabled, now);
    if let Some((workflow, creation)) = after.creation.as_mut().filter(is_due).zip(policy.creation.as_ref()) {
        run.create(workflow, creation).await?;
    }
    // Retention waits for the snapshot that is being taken, so that it counts that one too.
    let is_creating = after.creation.as_ref().is_some_and(|creation| creation.snapshot.is_some());
    if let Some((workflow, deletion)) = after.deletion.as_mut().filter(is_due).zip(policy.deletion.as_ref())
        && let Some(schedule) = deletion.schedule.as_ref().filter(|_| !is_creating)
    {
        workflow.begin("Snapshots are being deleted.".to_owned());
        let limit = time(&deletion.time_limit, "time_limit")?.unwrap_or(Duration::MAX);
        workflow
            .end(tokio::time::timeout(limit, run.delete(deletion)).await.unwrap_or(Ok(Ending::OutOfTime)), schedule)?;
    }
    if after == before {
        return Ok(());
    }
    let edit = WORKFLOWS.put(name, Expected::unchanged(state.record(WORKFLOWS, name)), &after)?;
    commit(coordinator, Task::EditRecords(vec![edit]), PATIENCE).await
}

struct Run<'a> {
    coordinator: &'a Arc<Coordinator>,
    name: &'a str,
    config: Config,
}

impl Run<'_> {
    async fn create(&self, workflow: &mut Workflow, creation: &Creation) -> Result<()> {
        let now = wall_clock_millis();
        let Some(snapshot) = workflow.snapshot.clone() else {
            let snapshot = self.config.snapshot_name(self.name, now);
            workflow.begin(format!("Snapshot {snapshot} is being taken."));
            workflow.snapshot = Some(snapshot);
            return Ok(());
        };
        let taken = workflow.latest.as_ref().map_or(0, |latest| now.abs_diff(latest.start_time));
        let is_late =
            time(&creation.time_limit, "time_limit")?.is_some_and(|limit| Duration::from_millis(taken) > limit);
        match self.advance(snapshot).await.transpose() {
            Some(ending) => workflow.end(ending, &creation.schedule),
            None if is_late => workflow.end(Ok(Ending::OutOfTime), &creation.schedule),
            None => Ok(()),
        }
    }

    /// Begins the snapshot if nobody has. `None` while it runs.
    async fn advance(&self, name: String) -> Result<Option<Ending>> {
        let (state, options) = (self.coordinator.state(), &self.config.options);
        let repository = open(&state, &self.config.repository).await?;
        let Some(summary) = list::summary_of(&state, &repository, &name).await? else {
            return create::start(self.coordinator.clone(), repository, name, options.clone(), PATIENCE)
                .await
                .map(|_| None);
        };
        match summary.state {
            State::InProgress => Ok(None),
            state if state == State::Success || state == State::Partial && options.partial => {
                Ok(Some(Ending::Done(format!("Snapshot {name} has ended as {}.", state.name()))))
            }
            state => {
                let why = summary.reason.or_else(|| Some(summary.failures.first()?.reason.clone())).unwrap_or_default();
                Err(Error::new(ErrorKind::Snapshot, format!("snapshot [{name}] has ended as {}: {why}", state.name())))
            }
        }
    }

    async fn delete(&self, deletion: &Deletion) -> Result<Ending> {
        let state = self.coordinator.state();
        let repository = open(&state, &self.config.repository).await?;
        let snapshots = list::summaries(&state, &repository, list::all(&state, &repository).await?, true).await?;
        let expired = retention::expired(self.name, deletion, &snapshots, wall_clock_millis())?;
        let message = format!("Deleted {} snapshots.", expired.len());
        delete::remove(self.coordinator.clone(), repository, expired, PATIENCE).await.map(|()| Ending::Done(message))
    }
}
