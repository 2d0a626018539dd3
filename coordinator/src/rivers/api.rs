//! Pausing, resuming, promoting and deleting a river.

use std::sync::Arc;

use serde_json::json;
use shoal_model::{ClusterState, Error, ErrorKind, Expected, Result};
use shoal_rivers::{Definition, Source};
use shoal_rpc::master::Task;

use super::progress::Progress;
use super::record::{Order, River};
use super::{follower, rejected, rights, status};
use crate::Coordinator;
use crate::admin::change::{acknowledge, commit, timeout};
use crate::http::{Request, Response};
use crate::security::permit::Permit;

/// The river that the request names, if the caller may write where it does.
pub(super) fn steered(state: &ClusterState, request: &Request) -> Result<(River, Definition, Expected)> {
    let (river, expected) = River::find(state, request.params.get("river").unwrap_or_default())?;
    let definition = river.definition()?;
    rights::check_writes(&Permit::current()?, state, &definition)?;
    Ok((river, definition, expected))
}

fn check_alive(river: &River) -> Result<()> {
    let fault = match river.order {
        Order::Running | Order::Paused => return Ok(()),
        Order::Promoted => "has been promoted, and follows no more",
        Order::Deleting => "is being deleted",
    };
    Err(Error::illegal_argument(format!("the river [{}] {fault}", river.name)))
}

/// It is acknowledged once the driver has stopped.
pub(super) async fn pause(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (river, _, expected) = steered(&coordinator.state(), &request)?;
    check_alive(&river)?;
    let paused = River { order: Order::Paused, ..river };
    let is_known = commit(&coordinator, &request.params, Task::EditRecords(vec![paused.edit(expected)?])).await?;
    let has_stopped = status::await_driver(&coordinator, &paused, timeout(&request.params)?).await;
    Ok(Response::json(&json!({"acknowledged": is_known && has_stopped})))
}

/// One that is backing off tries again at once.
pub(super) async fn resume(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (river, _, expected) = steered(&coordinator.state(), &request)?;
    check_alive(&river)?;
    let edit = River { order: Order::Running, ..river }.edit(expected)?;
    acknowledge(&coordinator, &request.params, Task::EditRecords(vec![edit])).await
}

pub(super) async fn resync(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (river, definition, expected) = steered(&coordinator.state(), &request)?;
    check_alive(&river)?;
    match definition.source {
        Source::Postgres(_) => {}
        Source::Rabbit(_) => return Err(Error::illegal_argument("a queue cannot be read again")),
        Source::Shoal(_) => Permit::current()?.to(crate::security::actions::DELETE_INDEX).check(&definition.index)?,
    }
    let edit = River { resyncs: river.resyncs + 1, ..river }.edit(expected)?;
    acknowledge(&coordinator, &request.params, Task::EditRecords(vec![edit])).await
}

/// Needs neither the leader nor the driver, since either may be what has been lost.
pub(super) async fn promote(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = coordinator.state();
    let (river, definition, expected) = steered(&state, &request)?;
    if !matches!(definition.source, Source::Shoal(_)) {
        return Err(Error::illegal_argument(format!("the river [{}] follows no other cluster", river.name)));
    }
    if river.order != Order::Promoted {
        check_alive(&river)?;
    }
    let edit = River { order: Order::Promoted, ..river }.edit(expected)?;
    let release = follower::release(&state, &definition).ok_or_else(|| Error::index_not_found(&definition.index))?;
    acknowledge(&coordinator, &request.params, Task::Guarded(edit, Box::new(release))).await
}

/// The driver does the work, so that it is finished whatever becomes of this request.
pub(super) async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let (river, definition, expected) = steered(&state, &request)?;
    let river = River { order: Order::Deleting, ..river };
    if params.flag("force", false)? && matches!(definition.source, Source::Postgres(_)) {
        let is_known = commit(&coordinator, params, Task::EditRecords(river.removal(&definition, expected))).await?;
        let has_stopped = status::await_driver(&coordinator, &river, timeout(params)?).await;
        rejected::remove(&coordinator, &river).await?;
        return Ok(Response::json(&json!({"acknowledged": is_known && has_stopped})));
    }
    commit(&coordinator, params, Task::EditRecords(vec![river.edit(expected)?])).await?;
    let is_gone = |state: &ClusterState| !River::find(state, &river.name).is_ok_and(|(found, _)| found.id == river.id);
    let failure = |state: &ClusterState| {
        let progress = Progress::of(state, &river.name).ok()?;
        progress.last_failure.filter(|_| progress.is_failing && progress.revision > river.revision)
    };
    let is_decided = |state: &ClusterState| is_gone(state) || failure(state).is_some();
    let (Ok(state) | Err(state)) = coordinator.view.wait_until(timeout(params)?, is_decided).await;
    if let Some(failure) = failure(&state).filter(|_| !is_gone(&state)) {
        let mut reason = format!("the river [{}] has stopped, and goes on trying to clean up", river.name);
        if matches!(definition.source, Source::Postgres(_)) {
            let slot = river.outside_name();
            reason += &format!(". With [force=true] it is removed, and the slot [{slot}] is yours to drop");
        }
        return Err(Error::new(ErrorKind::Status, reason).with_status(502).caused_by(failure.error));
    }
    let is_known = is_gone(&state) && coordinator.membership.acknowledged(state.version, timeout(params)?).await;
    Ok(Response::json(&json!({"acknowledged": is_known})))
}
