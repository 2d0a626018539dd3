//! `_close`, `_open` and `_block`.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::{Error, IndexMeta, Result, SettingsUpdate};
use shoal_rpc::master::Task;
use shoal_rpc::shards::Maintenance;

use super::broadcast::{Failure, shards_of};
use super::indices::Activity;
use super::maintenance::on_primaries;
use super::{change, check_explicit, named_indices, names_of};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(&[Method::POST], &["/{index}/_close"], close).params(&["wait_for_active_shards"]),
        Route::new(&[Method::POST], &["/{index}/_open"], open).params(&[
            "task_execution_timeout",
            "wait_for_active_shards",
            "wait_for_completion",
        ]),
        Route::new(&[Method::PUT], &["/{index}/_block/{block}"], block),
    ];
    routes.map(|route| route.params(change::PARAMS).params(IndexOptions::PARAMS)).into()
}

fn targets(coordinator: &Coordinator, request: &Request, options: IndexOptions) -> Result<Vec<Arc<IndexMeta>>> {
    let state = coordinator.state();
    check_explicit(&state, &request.indices())?;
    named_indices(&state, request, options)
}

/// Commits a task that closes or opens these indices. Says whether it was acknowledged, and whether their shards are active.
async fn switch(
    coordinator: &Coordinator,
    request: &Request,
    indices: &[Arc<IndexMeta>],
    is_closed: bool,
) -> Result<(bool, bool)> {
    let waits = indices.iter().map(|index| Activity::wanted(&request.params, &index.settings));
    let waits = waits.collect::<Result<Vec<_>>>()?;
    let acknowledged =
        change::commit(coordinator, &request.params, Task::SetClosed(names_of(indices), is_closed)).await?;
    let mut are_active = acknowledged;
    for (wait, index) in waits.iter().zip(indices) {
        are_active &= wait.reached(coordinator, &index.name).await;
    }
    Ok((acknowledged, are_active))
}

async fn close(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let mut indices = targets(&coordinator, &request, IndexOptions { ignore_streams: true, ..IndexOptions::STRICT })?;
    indices.retain(|index| !index.is_closed);
    let (acknowledged, are_active) = switch(&coordinator, &request, &indices, true).await?;
    let are_active = are_active && settle(&coordinator, &indices).await.is_empty() && !indices.is_empty();
    let closed: Map<_, _> = indices.iter().map(|index| (index.name.to_string(), json!({"closed": true}))).collect();
    Ok(Response::json(&json!({"acknowledged": acknowledged, "shards_acknowledged": are_active, "indices": closed})))
}

async fn open(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    request.params.time("task_execution_timeout")?;
    if !request.params.flag("wait_for_completion", true)? {
        return Err(Error::unsupported("opening an index, which is immediate, with [wait_for_completion=false]"));
    }
    let indices = targets(&coordinator, &request, IndexOptions { expand_open: false, ..IndexOptions::ANY_STATE })?;
    let (acknowledged, are_active) = switch(&coordinator, &request, &indices, false).await?;
    Ok(Response::json(&json!({"acknowledged": acknowledged, "shards_acknowledged": are_active})))
}

async fn block(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let name = request.params.get("block").unwrap_or_default();
    match name {
        "metadata" | "read" | "read_only" | "write" => {}
        "read_only_allow_delete" => return Err(Error::validation([format!("{name} block is for internal use only")])),
        _ => return Err(Error::illegal_argument(format!("No block found with name {name}"))),
    }
    let setting = format!("index.blocks.{name}");
    let mut indices = targets(&coordinator, &request, IndexOptions::STRICT)?;
    indices.retain(|index| index.settings.explicit.get(&setting).is_none_or(|value| value != "true"));
    let update = SettingsUpdate::from_json(&json!({setting: true}))?;
    let task = Task::UpdateSettings { indices: names_of(&indices), update, preserve_existing: false };
    let acknowledged = change::commit(&coordinator, &request.params, task).await?;
    let failed = settle(&coordinator, &indices).await;
    let describe = |index: &Arc<IndexMeta>| match failed.iter().find(|(shard, ..)| shard.index == index.id) {
        Some((.., error)) => json!({"name": index.name, "exception": error.to_json()}),
        None => json!({"name": index.name, "blocked": true}),
    };
    Ok(Response::json(&json!({
        "acknowledged": acknowledged,
        "shards_acknowledged": acknowledged && failed.is_empty() && !indices.is_empty(),
        "indices": indices.iter().map(describe).collect::<Value>(),
    })))
}

/// Once a primary has flushed under a block, no write that was on its way can follow.
async fn settle(coordinator: &Coordinator, indices: &[Arc<IndexMeta>]) -> Vec<Failure> {
    on_primaries(coordinator, shards_of(indices), Maintenance::Flush, false).await.1
}
