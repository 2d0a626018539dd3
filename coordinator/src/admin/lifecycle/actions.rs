//! Carrying out a policy's actions. Each can be attempted again after a crash at any point.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use shoal_dates::{DateFormat, Zone};
use shoal_lifecycle::{Allocation, MANAGED, Operation, RolloverAction};
use shoal_model::{ClusterState, Error, ErrorKind, IndexDefinition, IndexId, Result, SettingsUpdate};
use shoal_rpc::master::{Rollover, Task};
use shoal_rpc::shards::Maintenance;
use shoal_source::glob;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::runner::Step;
use crate::admin::maintenance::on_primaries;
use crate::admin::{aliases, rollover};
use crate::http::{Method, Params};
use crate::tasks::Caller;

const MERGES_AT_ONCE: usize = 2;

/// Either may come with a task, which is committed together with the index's record.
pub(super) enum Outcome {
    Done(Option<Task>),
    Waiting(String, Option<Task>),
}
use Outcome::{Done, Waiting};

/// The force merges that this coordinator has asked for. They take long, and must not hold up other indices.
pub(super) struct Merges {
    running: Mutex<HashMap<IndexId, JoinHandle<Result<()>>>>,
    slots: Arc<Semaphore>,
}

impl Default for Merges {
    fn default() -> Self {
        Self { running: Mutex::default(), slots: Arc::new(Semaphore::new(MERGES_AT_ONCE)) }
    }
}

impl Merges {
    /// Those of indices that are no longer managed.
    pub fn forget_others(&self, state: &ClusterState) {
        self.running.lock().retain(|id, _| state.record(MANAGED, &id.to_string()).is_some());
    }
}

pub(super) async fn attempt(step: &Step<'_>, operation: &Operation) -> Result<Outcome> {
    let names = || vec![step.index.name.clone()];
    let set = |name: &str, value: Value| step.settings(json!({name: value}));
    Ok(Done(Some(match operation {
        Operation::Alias { actions } => aliases::on_index(&step.index.name, actions)?,
        Operation::Allocation(allocation) => return step.allocate(allocation),
        Operation::Close {} => Task::SetClosed(names(), true),
        Operation::Cold {} => set("index.tier", "cold".into())?,
        Operation::Delete {} => Task::DestroyIndices(names()),
        Operation::ForceMerge { max_num_segments } => return step.force_merge(max_num_segments.0 as usize),
        Operation::Hot {} => set("index.tier", "hot".into())?,
        Operation::IndexPriority { priority } => set("index.priority", json!(priority))?,
        Operation::Open {} => Task::SetClosed(names(), false),
        Operation::ReadOnly {} => set("index.blocks.write", true.into())?,
        Operation::ReadWrite {} => set("index.blocks.write", false.into())?,
        Operation::ReplicaCount { number_of_replicas } => set("index.number_of_replicas", json!(number_of_replicas))?,
        Operation::Rollover(action) => return step.roll_over(action).await,
        Operation::Snapshot { repository, snapshot } => return step.snapshot(repository, snapshot).await,
    })))
}

impl Step<'_> {
    fn settings(&self, values: Value) -> Result<Task> {
        let (indices, update) = (vec![self.index.name.clone()], SettingsUpdate::from_json(&values)?);
        Ok(Task::UpdateSettings { indices, update, preserve_existing: false })
    }

    fn allocate(&self, Allocation { require, include, exclude, wait_for }: &Allocation) -> Result<Outcome> {
        let mut values = Map::new();
        for (rule, attributes) in [("require", require), ("include", include), ("exclude", exclude)] {
            let named = attributes.iter().map(|(key, value)| (format!("index.routing.allocation.{rule}.{key}"), value));
            values.extend(named.map(|(name, value)| (name, json!(value))));
        }
        let is_set = values.iter().all(|(name, value)| self.index.settings.explicit.get(name) == Some(value));
        let task = (!is_set).then(|| self.settings(values.into())).transpose()?;
        let fits = |node| {
            self.state.node(node).is_some_and(|node| self.index.settings.allocation.filters.broken_by(node).is_none())
        };
        let mut copies = self.state.shards(self.index.id).iter().flat_map(|shard| shard.assignments());
        Ok(match !wait_for || (is_set && copies.all(|copy| copy.is_started() && fits(copy.node))) {
            true => Done(task),
            false => Waiting("Waiting for the shards to move".into(), task),
        })
    }

    fn force_merge(&self, max_segments: usize) -> Result<Outcome> {
        let waiting = |task| Ok(Waiting("Waiting for the force merge to end".into(), task));
        self.index.check_open()?;
        if !self.index.settings.blocks.write {
            return waiting(Some(self.settings(json!({"index.blocks.write": true}))?));
        }
        let mut running = self.merges.running.lock();
        let job = running.entry(self.index.id).or_insert_with(|| {
            let (coordinator, slots) = (self.coordinator.clone(), self.merges.slots.clone());
            let shards: Vec<_> = self.index.shards().collect();
            tokio::spawn(async move {
                let _slot = slots.acquire().await;
                let merge = Maintenance::ForceMerge {
                    max_segments: Some(max_segments),
                    only_expunge_deletes: false,
                    flush: true,
                };
                for task in [Maintenance::Refresh, merge] {
                    let (_, mut failed) = on_primaries(&coordinator, shards.clone(), task, false).await;
                    failed.pop().map_or(Ok(()), |(.., error)| Err(error))?;
                }
                Ok(())
            })
        });
        let Some(ended) = job.now_or_never() else { return waiting(None) };
        running.remove(&self.index.id);
        ended.map_err(|why| Error::new(ErrorKind::IllegalState, why.to_string()))?.map(|()| Done(None))
    }

    async fn roll_over(&self, action: &RolloverAction) -> Result<Outcome> {
        let index = self.index;
        let target = index.stream().map(|stream| &**stream).or(index.settings.rollover_alias());
        if index.settings.skips_rollover() || target.is_some_and(|name| index.lineage.rollovers.contains_key(name)) {
            return Ok(Done(None));
        }
        let refuse = |why| Error::illegal_argument(format!("{why} [index={}]", index.name));
        let target = target.ok_or_else(|| refuse("Missing rollover_alias index setting"))?;
        if self.state.write_index(target).is_none_or(|written| written.id != index.id) {
            return Err(refuse("Missing alias or not the write index when rollover"));
        }
        let Some(met_conditions) = action.due(&self.facts(action.needs_sizes()).await) else {
            return Ok(Waiting(format!("Pending rollover of index [index={}]", index.name), None));
        };
        let (_, task) = rollover::prepare(self.state, target, None, IndexDefinition::default())?;
        let task = Rollover { met_conditions, copies_aliases: action.copy_alias, ..task };
        Ok(Done(Some(Task::Rollover(Box::new(task)))))
    }

    /// The name holds when the attempt began, so whoever runs the job finds the snapshot that is under way.
    async fn snapshot(&self, repository: &str, template: &str) -> Result<Outcome> {
        let stem = template
            .replace("{{ctx.index}}", &self.index.name)
            .replace("{{ctx.indexUuid}}", &self.index.id.to_string());
        let stem = if glob("*{{*}}*", &stem) { &*self.index.name } else { &stem };
        let began = self.managed.action_began_millis.max(self.managed.failed_millis);
        let when = DateFormat::parse("uuuu.MM.dd-HH:mm:ss.SSS")?.format(began, &Zone::UTC);
        let name = format!("{stem}-{when}").to_lowercase();
        let call = async |method, body: String| {
            let params = Params::of([("repository", repository), ("snapshot", &name), ("ignore_unavailable", "true")]);
            let route = (method, "/_snapshot/{repository}/{snapshot}");
            self.coordinator.invoke_for_json(&Caller::default(), route, params, body).await
        };
        let waiting = Ok(Waiting(format!("Waiting for the snapshot [{name}]"), None));
        let found = call(Method::GET, String::new()).await?;
        match found["snapshots"][0]["state"].as_str() {
            Some("SUCCESS") => Ok(Done(None)),
            Some("IN_PROGRESS") => waiting,
            Some(state) => {
                Err(Error::new(ErrorKind::Snapshot, format!("the snapshot [{name}] has ended as [{state}]")))
            }
            None => {
                let body = json!({"indices": self.index.name, "include_global_state": false, "metadata": {"snapshot_created": "Index State Management"}});
                match call(Method::PUT, body.to_string()).await {
                    Err(error) if error.status() != 503 => Err(error),
                    _ => waiting,
                }
            }
        }
    }
}
