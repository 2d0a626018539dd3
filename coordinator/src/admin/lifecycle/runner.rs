//! The job that moves indices through their policies.
//!
//! One coordinator runs it, but nothing depends on there being only one: each step commits together with its index's
//! record, and only if that record is as it was read.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use shoal_lifecycle::{Facts, MANAGED, Managed, RETIRED, Sizes, State, Status};
use shoal_model::{ClusterState, ErrorKind, Expected, IndexMeta, Result};
use shoal_rpc::master::Task;

use super::actions::{Merges, Outcome, attempt};
use crate::Coordinator;
use crate::admin::{now_millis, rollover};

const INDICES_AT_ONCE: usize = 16;
const WHILE_OFF: Duration = Duration::from_secs(3600);

pub(crate) async fn run(coordinator: Arc<Coordinator>) {
    let merges = Merges::default();
    loop {
        let interval = coordinator.state().settings().lifecycle_interval;
        let has_changed = |state: &ClusterState| state.settings().lifecycle_interval != interval;
        drop(coordinator.view.wait_until(interval.unwrap_or(WHILE_OFF), has_changed).await);
        let state = coordinator.state();
        let runner = state.nodes().find(|node| node.roles.coordinator).map(|node| node.id);
        let is_ours = runner == Some(coordinator.config.node.id) && coordinator.membership.is_current();
        if !is_ours || state.settings().lifecycle_interval.is_none() {
            continue;
        }
        let keys: Vec<String> = state.records(MANAGED, "").map(|(key, _)| key.to_owned()).collect();
        let tend = |key: String| {
            let (coordinator, merges) = (&coordinator, &merges);
            async move { report(&key, advance(coordinator, merges, &key).await) }
        };
        stream::iter(keys).for_each_concurrent(INDICES_AT_ONCE, tend).await;
        merges.forget_others(&coordinator.state());
        report("old policies", forget_unused_policies(&coordinator).await);
    }
}

fn report(subject: &str, outcome: Result<()>) {
    if let Some(error) = outcome.err().filter(|error| error.kind() != ErrorKind::VersionConflict) {
        tracing::warn!("a lifecycle step for [{subject}] was not recorded, and will be tried again: {error}");
    }
}

/// Takes steps until the index must wait, or comes round to a state for the second time.
async fn advance(coordinator: &Arc<Coordinator>, merges: &Merges, key: &str) -> Result<()> {
    let mut visited = BTreeSet::new();
    loop {
        let state = coordinator.state();
        let Some(record) = state.record(MANAGED, key) else { return Ok(()) };
        let unchanged = Expected::unchanged(Some(record));
        let Some(index) = key.parse().ok().and_then(|id| state.index(id)) else {
            return coordinator.submit(Task::EditRecords(vec![MANAGED.delete(key, unchanged)])).await.map(drop);
        };
        let managed: Managed = record.parse()?;
        if !visited.insert((managed.policy.clone(), managed.state.clone(), managed.action)) {
            return Ok(());
        }
        let step = Step { coordinator, merges, state: &state, index, managed: &managed, now: now_millis() };
        let failed = |why: shoal_model::Error| (managed.clone().ended(Status::Failed, &why.to_string()), None);
        let (mut next, task) = step.take().await.unwrap_or_else(failed);
        if let Some(task) = task {
            match coordinator.submit(Task::Guarded(MANAGED.put(key, unchanged, &next)?, Box::new(task))).await {
                Ok(_) => continue,
                // Only a refusal counts against the action: an absent master does not.
                Err(error) if error.kind() == ErrorKind::VersionConflict || error.status() == 503 => return Err(error),
                Err(error) => next = step.after_failure(&error.to_string())?,
            }
        }
        if next == managed {
            return Ok(());
        }
        coordinator.submit(Task::EditRecords(vec![MANAGED.put(key, unchanged, &next)?])).await?;
    }
}

pub(super) struct Step<'a> {
    pub coordinator: &'a Arc<Coordinator>,
    pub merges: &'a Merges,
    pub state: &'a ClusterState,
    pub index: &'a Arc<IndexMeta>,
    pub managed: &'a Managed,
    now: i64,
}

impl Step<'_> {
    /// The index's next record, and the task that must succeed with it.
    async fn take(&self) -> Result<(Managed, Option<Task>)> {
        let (managed, now) = (self.managed.clone(), self.now);
        if managed.status != Status::Running && managed.change.is_none() {
            return Ok((managed, None));
        }
        let policy = managed.policy.load(self.state)?.policy;
        let stage = policy.state(&managed.state)?;
        if let Some(change) = &managed.change
            && let Some(changed) = managed.changed(stage, &change.policy.load(self.state)?.policy, now)
        {
            return Ok((changed, None));
        }
        let Some(action) = stage.actions.get(managed.action) else { return Ok((self.transit(stage).await?, None)) };
        if managed.has_timed_out(action, now) {
            let message = format!("The action [{}] has timed out", action.operation.name());
            return Ok((managed.ended(Status::Failed, &message), None));
        }
        if managed.is_backing_off(action, now) {
            return Ok((managed, None));
        }
        Ok(match attempt(self, &action.operation).await {
            Ok(Outcome::Done(task)) => (managed.after_action(action, now), task),
            Ok(Outcome::Waiting(why, task)) => (managed.saying(&why), task),
            Err(error) => (managed.after_failure(action, &error.to_string(), now), None),
        })
    }

    fn after_failure(&self, why: &str) -> Result<Managed> {
        let policy = self.managed.policy.load(self.state)?.policy;
        let action = policy.state(&self.managed.state)?.actions.get(self.managed.action);
        Ok(action.into_iter().fold(self.managed.clone(), |managed, it| managed.after_failure(it, why, self.now)))
    }

    async fn transit(&self, stage: &State) -> Result<Managed> {
        let managed = self.managed.clone();
        if stage.transitions.is_empty() {
            return Ok(managed.ended(Status::Completed, "The policy is complete"));
        }
        let conditions = || stage.transitions.iter().filter_map(|transition| transition.conditions.as_ref());
        let facts = self.facts(conditions().any(|condition| condition.needs_sizes())).await;
        for transition in &stage.transitions {
            if transition.conditions.as_ref().map_or(Ok(true), |conditions| conditions.hold(&facts))? {
                return Ok(managed.entering(&transition.state_name, self.now));
            }
        }
        Ok(managed.saying("Evaluating transition conditions"))
    }

    pub async fn facts(&self, with_sizes: bool) -> Facts<'_> {
        let sizes = match with_sizes {
            true => rollover::sizes(self.coordinator, self.state, self.index).await,
            false => Sizes::default(),
        };
        Facts { index: self.index, sizes, state_entered_millis: self.managed.entered_millis, now_millis: self.now }
    }
}

async fn forget_unused_policies(coordinator: &Coordinator) -> Result<()> {
    let state = coordinator.state();
    let unused = move || {
        let mut names: HashSet<&str> = state.records(RETIRED, "").map(|(name, _)| name).collect();
        for (_, record) in state.records(MANAGED, "") {
            if names.is_empty() {
                break;
            }
            let Managed { policy, change, .. } = record.parse()?;
            for version in [Some(policy), change.map(|change| change.policy)].into_iter().flatten() {
                names.remove(&*version.retired_name());
            }
        }
        Ok(names.into_iter().map(|name| RETIRED.delete(name, Expected::Anything)).collect::<Vec<_>>())
    };
    let edits = coordinator.compute(usize::MAX, unused).await?;
    if edits.is_empty() { Ok(()) } else { coordinator.submit(Task::EditRecords(edits)).await.map(drop) }
}
