//! A rebuild as the REST API shows it.
//!
//! It outlives the coordinators that drive it. So it has a task id of its own, whose node is its heir's id, beside that
//! of its driver's task.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shoal_model::chance::wall_clock_millis;
use shoal_model::succession::{Aim, REBUILDING, REBUILT, Rebuild};
use shoal_model::{ClusterState, Error, ErrorKind, IndexId, IndexMeta, NodeId, Result};
use shoal_rpc::nodes::{TaskId, TaskQuery};
use shoal_rpc::rebuilds::Step;

use crate::Coordinator;
use crate::security::{actions, permit::Permit};

/// With the documents that it names.
pub(super) const ENTRY_BYTES: usize = 4 << 10;
const RESHARD: &str = "indices:admin/reshard";

/// The status of each driver's task.
pub(super) type Reports = HashMap<(NodeId, u64), Value>;

pub(super) fn task_id(heir: IndexId) -> String {
    format!("{heir}:1")
}

pub(super) fn action(aim: Aim) -> &'static str {
    if aim == Aim::Mapping { actions::REBUILD } else { RESHARD }
}

pub(super) fn description(index: &str, aim: Aim) -> String {
    match aim {
        Aim::Shards { from, to } => format!("reshard [{index}] from [{from}] to [{to}] shards"),
        Aim::Mapping => format!("rebuild [{index}] under a new mapping"),
    }
}

/// The documents that an error names are for those who may read them.
pub(super) fn for_caller(error: Error, index: &IndexMeta) -> Error {
    let may_read = Permit::current().is_ok_and(|permit| permit.to(actions::GET).allows_index(index));
    if may_read { error } else { Error::new(error.kind(), error.reason()).with_status(error.status()) }
}

pub(super) async fn reports(coordinator: &Arc<Coordinator>, state: &ClusterState) -> Reports {
    let is_any_running = state.records(REBUILDING, "").next().is_some();
    let nodes = state.nodes().filter(|node| is_any_running && node.roles.coordinator).cloned().collect();
    let query =
        TaskQuery { actions: vec![RESHARD.into(), actions::REBUILD.into()], is_detailed: true, ..TaskQuery::default() };
    let tasks = crate::tasks::ask(coordinator, nodes, &query).await.each.into_iter().flat_map(|(_, tasks)| tasks);
    tasks.filter_map(|task| Some(((task.id.node, task.id.number), task.details?.status?))).collect()
}

fn progress(rebuild: &Rebuild, reports: &Reports) -> Value {
    let reported = rebuild.driver.and_then(|driver| reports.get(&(driver.node, driver.task)));
    match (rebuild.ended_millis, reported) {
        (None, Some(status)) => status.clone(),
        (None, None) => json!({"phase": "queued", "copied": rebuild.copied}),
        (Some(_), _) => json!({"phase": "ended", "copied": rebuild.copied}),
    }
}

pub(super) fn describe(index: &IndexMeta, rebuild: &Rebuild, reports: &Reports) -> Value {
    let state = match (rebuild.ended_millis, rebuild.error.as_ref().map(Error::kind)) {
        (None, _) => "running",
        (_, None) => "succeeded",
        (_, Some(ErrorKind::TaskCancelled)) => "cancelled",
        _ => "failed",
    };
    let mut body = json!({
        "task": task_id(rebuild.heir),
        "description": description(&index.name, rebuild.aim),
        "state": state,
        "start_time_in_millis": rebuild.started_millis,
        "status": progress(rebuild, reports),
    });
    if let Aim::Shards { to, .. } = rebuild.aim {
        body["number_of_shards"] = to.into();
    }
    rebuild.ended_millis.into_iter().for_each(|at| body["end_time_in_millis"] = at.into());
    rebuild.error.iter().for_each(|error| body["error"] = for_caller(error.clone(), index).to_json());
    body
}

/// By either of its task ids. With an `owner`, only one that this caller began.
fn find(state: &ClusterState, id: TaskId, owner: Option<&str>) -> Option<(Arc<IndexMeta>, Rebuild)> {
    let (node, number) = (json!(id.node), json!(id.number));
    let is_it = |it: &Value| it["heir"] == node || it["driver"]["node"] == node && it["driver"]["task"] == number;
    let (index, record) =
        state.records(REBUILDING, "").chain(state.records(REBUILT, "")).find(|(_, it)| is_it(&it.value))?;
    let rebuild = record.parse().ok().filter(|it: &Rebuild| owner.is_none() || owner == it.owner.as_deref())?;
    Some((state.index(index.parse().ok()?)?.clone(), rebuild))
}

/// The answer to `GET _tasks/{id}`, if the id is a rebuild's.
pub(crate) async fn as_task(
    coordinator: &Arc<Coordinator>,
    id: TaskId,
    owner: Option<&str>,
    wait: Option<Duration>,
) -> Result<Option<Value>> {
    if let Some(((_, rebuild), patience)) = find(&coordinator.state(), id, owner).zip(wait)
        && super::ended(coordinator, rebuild.heir, patience).await.is_err()
    {
        return Err(Error::new(ErrorKind::TaskTimeout, format!("Timed out waiting for completion of task [{id}]")));
    }
    let state = coordinator.state();
    let Some((index, rebuild)) = find(&state, id, owner) else { return Ok(None) };
    let took_millis = (rebuild.ended_millis.unwrap_or_else(wall_clock_millis) - rebuild.started_millis).max(0);
    let task = json!({
        "node": id.node,
        "id": id.number,
        "type": "persistent",
        "action": action(rebuild.aim),
        "status": progress(&rebuild, &reports(coordinator, &state).await),
        "description": description(&index.name, rebuild.aim),
        "start_time_in_millis": rebuild.started_millis,
        "running_time_in_nanos": took_millis.saturating_mul(1_000_000),
        "cancellable": true,
        "cancelled": rebuild.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::TaskCancelled),
        "headers": {},
    });
    let mut body = json!({"completed": rebuild.ended_millis.is_some(), "task": task});
    match (rebuild.ended_millis, rebuild.error) {
        (_, Some(error)) => body["error"] = for_caller(error, &index).to_json(),
        (Some(_), None) => body["response"] = json!({"took": took_millis, "copied": rebuild.copied}),
        (None, None) => {}
    }
    Ok(Some(body))
}

/// Cancels the rebuild that has this id of its own, if one is under way. Returns its task.
pub(crate) async fn cancel_task(
    coordinator: &Arc<Coordinator>,
    id: TaskId,
    owner: Option<&str>,
) -> Result<Option<Value>> {
    let (state, heir) = (coordinator.state(), IndexId(id.node.0));
    if !super::is_building(&state, heir) || find(&state, id, owner).is_none() {
        return Ok(None);
    }
    coordinator.submit(super::step(heir, 0, Step::Cancel)).await?;
    Ok(as_task(coordinator, id, owner, None).await?.map(|mut answer| answer["task"].take()))
}
