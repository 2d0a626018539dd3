//! The APIs about the cluster as a whole.

mod nodes;
mod reroute;
mod settings;
mod shutdown;
mod state;
mod stats;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shoal_model::units::format_time;
use shoal_model::{ClusterState, Error, ErrorKind, Result};
use shoal_rpc::allocation::Question;
use shoal_rpc::master::PendingTask;

pub(super) use self::nodes::role_names;
use super::{ENTRY_BYTES, READ_PARAMS, change};
use crate::Coordinator;
use crate::http::{Method, Params, Request, Response, Route};

pub(super) fn routes() -> Vec<Route> {
    let pending = Route::new(&[Method::GET], &["/_cluster/pending_tasks"], list_pending).params(READ_PARAMS);
    // No remote cluster can be configured.
    let remotes = Route::new(&[Method::GET], &["/_remote/info"], |_, _| async { Ok(Response::json(&json!({}))) });
    let modules = [nodes::routes, reroute::routes, settings::routes, shutdown::routes, state::routes, stats::routes];
    modules.into_iter().flat_map(|routes| routes()).chain([pending, remotes]).collect()
}

/// This coordinator's state, once it has a master. With `local`, whatever it has.
pub(super) async fn state_with_master(coordinator: &Coordinator, params: &Params) -> Result<Arc<ClusterState>> {
    let patience = change::master_timeout(params)?;
    if !params.flag("local", false)? {
        coordinator.membership.ask(patience, |_| async { Ok(()) }).await?;
    }
    Ok(coordinator.state())
}

pub(super) async fn ask<T: DeserializeOwned>(
    coordinator: &Coordinator,
    params: &Params,
    question: Question,
) -> Result<T> {
    let inspect = |master: Arc<dyn shoal_rpc::master::MasterService>| {
        let question = question.clone();
        async move { master.inspect(question).await }
    };
    let answer = coordinator.membership.ask(change::master_timeout(params)?, inspect).await?;
    serde_json::from_value(answer)
        .map_err(|error| Error::new(ErrorKind::IllegalState, format!("the master's answer cannot be read: {error}")))
}

/// Only the master has a queue, so `local` or not, it is asked.
pub(super) async fn pending_tasks(coordinator: &Coordinator, params: &Params) -> Result<Vec<PendingTask>> {
    params.bool("local")?;
    coordinator.membership.ask(change::master_timeout(params)?, |master| async move { master.pending(()).await }).await
}

pub(super) fn priority(task: &PendingTask) -> &'static str {
    if task.is_urgent { "URGENT" } else { "NORMAL" }
}

async fn list_pending(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let tasks = pending_tasks(&coordinator, &request.params).await?;
    request.charge.add(tasks.len() * ENTRY_BYTES / 2)?;
    let describe = |task: &PendingTask| {
        json!({
            "insert_order": task.order,
            "priority": priority(task),
            "source": task.source,
            "executing": task.is_executing,
            "time_in_queue_millis": task.waited.as_millis() as u64,
            "time_in_queue": format_time(task.waited),
        })
    };
    Ok(Response::json(&json!({"tasks": tasks.iter().map(describe).collect::<Value>()})))
}
