//! Resharding and remapping a live index: the requests that begin it, and the copying that follows.

mod copier;
mod driver;
mod status;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use driver::run;
use serde_json::{Map, Value, json};
use shoal_model::succession::{REBUILDING, REBUILT};
use shoal_model::{ClusterState, Error, ErrorKind, IndexId, Result};
use shoal_rpc::master::Task;
use shoal_rpc::rebuilds::{Advance, BeginRebuild, Goal, Step};
pub(crate) use status::{as_task, cancel_task};

use crate::Coordinator;
use crate::admin::{change, named_indices};
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

/// What [`begin`] takes, beside those of any change.
pub(crate) const PARAMS: &[&str] = &["wait_for_completion"];

pub(crate) fn routes() -> Vec<Route> {
    vec![
        Route::new(&[Method::GET], &["/_rebuild", "/{index}/_rebuild"], list).params(IndexOptions::PARAMS),
        Route::new(&[Method::DELETE], &["/{index}/_rebuild"], cancel)
            .params(IndexOptions::PARAMS)
            .params(change::PARAMS),
    ]
}

/// Begins the rebuilds in one change with `first`, and answers with their tasks.
pub(crate) async fn begin(
    coordinator: &Arc<Coordinator>,
    request: &Request,
    indices: Vec<Arc<str>>,
    goal: Goal,
    first: Option<Task>,
) -> Result<Response> {
    let (params, owner) = (&request.params, request.caller.authority.owner());
    let (waits, timeout) = (params.flag("wait_for_completion", false)?, change::timeout(params)?);
    let begin = Task::BeginRebuild(Box::new(BeginRebuild { indices: indices.clone(), goal, owner }));
    let task = Task::Together(first.into_iter().chain([begin]).collect());
    let version = coordinator.membership.commit(task, change::master_timeout(params)?).await?;
    let acknowledged = coordinator.membership.acknowledged(version, timeout).await;
    let state = coordinator.view.catch_up(version).await?;
    let heir_of = |name: &Arc<str>| {
        let index = state.index_named(name)?;
        let has_ended = state.record(REBUILT, &index.id.to_string()).is_some_and(|record| record.version > version);
        Some((name.clone(), state.rebuild(if has_ended { REBUILT } else { REBUILDING }, index.id)?.heir))
    };
    let heirs: Vec<_> = indices.iter().filter_map(heir_of).collect();
    for (name, heir) in heirs.iter().filter(|_| waits) {
        let state = ended(coordinator, *heir, Duration::MAX).await.unwrap_or_else(|state| state);
        let index = state.index_named(name).ok_or_else(|| Error::index_not_found(name))?;
        let error = state.rebuild(REBUILT, index.id).filter(|last| last.heir == *heir).and_then(|last| last.error);
        error.map_or(Ok(()), |error| Err(status::for_caller(error, index)))?;
    }
    let mut body = json!({"acknowledged": acknowledged});
    match &heirs[..] {
        [] => {}
        [(_, heir)] => body["task"] = status::task_id(*heir).into(),
        _ => body["tasks"] = heirs.iter().map(|(name, heir)| (name.to_string(), status::task_id(*heir))).collect(),
    }
    Ok(Response::json(&body))
}

fn is_building(state: &ClusterState, heir: IndexId) -> bool {
    state.index(heir).is_some_and(|heir| !heir.is_listed() && !heir.is_retired())
}

async fn ended(
    coordinator: &Coordinator,
    heir: IndexId,
    patience: Duration,
) -> Result<Arc<ClusterState>, Arc<ClusterState>> {
    coordinator.view.wait_until(patience, |state| !is_building(state, heir)).await
}

fn step(heir: IndexId, token: u64, step: Step) -> Task {
    Task::AdvanceRebuild(Box::new(Advance { heir, token, step }))
}

async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, mut body) = (coordinator.state(), Map::new());
    let reports = status::reports(&coordinator, &state).await;
    for index in named_indices(&state, &request, IndexOptions::ANY_STATE)? {
        if let Some(rebuild) = state.rebuild(REBUILDING, index.id).or_else(|| state.rebuild(REBUILT, index.id)) {
            request.charge.add(status::ENTRY_BYTES)?;
            body.insert(index.name.to_string(), status::describe(&index, &rebuild, &reports));
        }
    }
    Ok(Response::json(&Value::Object(body)))
}

async fn cancel(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let indices = named_indices(&coordinator.state(), &request, IndexOptions::ANY_STATE)?;
    let heirs = indices.iter().filter_map(|index| index.succession.heir);
    let tasks: Vec<_> = heirs.map(|heir| step(heir.id, 0, Step::Cancel)).collect();
    if tasks.is_empty() {
        let reason = format!("[{}] is not being rebuilt", request.indices().join(","));
        return Err(Error::new(ErrorKind::ResourceNotFound, reason));
    }
    change::acknowledge(&coordinator, &request.params, Task::Together(tasks)).await
}
