//! `_recycle_bin`: listing deleted indices, bringing one back, and purging them.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use shoal_model::recycled::{RECYCLED, Recycled};
use shoal_model::{ClusterState, Error, ErrorKind, IndexId, Result};
use shoal_rpc::master::Task;
use shoal_rpc::rebuilds::Undelete;
use shoal_source::glob;

use super::indices::Activity;
use super::{ENTRY_BYTES, change};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::security::{actions, permit::Permit};

const PATHS: &[&str] = &["/_recycle_bin", "/_recycle_bin/{index}"];

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(&[Method::GET], PATHS, list).params(&["id"]),
        Route::new(&[Method::DELETE], PATHS, purge).params(&["id"]).params(change::PARAMS),
        Route::new(&[Method::POST], &["/_recycle_bin/{index}/_restore"], restore)
            .params(&["id", "include_aliases", "name", "partial", "wait_for_active_shards"])
            .params(change::PARAMS),
    ]
}

/// What the request names and the caller may touch, newest first. A name without a wildcard must be there.
async fn select(coordinator: &Coordinator, request: &Request) -> Result<(Arc<ClusterState>, Vec<Recycled>)> {
    let (state, permit) = (coordinator.state(), Permit::current()?);
    let id: Option<IndexId> = request.params.get("id").map(str::parse).transpose()?;
    let patterns: Vec<_> = request.indices().into_iter().map(str::to_owned).collect();
    let bytes =
        state.records(RECYCLED, "").map(|(_, it)| ENTRY_BYTES + it.value["remains"].as_str().map_or(0, str::len));
    let bytes = bytes.sum();
    request.charge.add(bytes)?;
    let work = move || {
        let is_named = |it: &Recycled| patterns.is_empty() || patterns.iter().any(|pattern| glob(pattern, &it.name));
        let is_allowed =
            |it: &Recycled| permit.allows(&it.name) || it.remains().is_ok_and(|it| permit.allows_index(&it.meta));
        let is_chosen = |it: &Recycled| id.is_none_or(|id| id == it.id) && is_named(it) && is_allowed(it);
        let mut found: Vec<_> = state.recycle_bin().filter(is_chosen).collect();
        found.sort_by_cached_key(|it| {
            Reverse((it.deleted_millis, state.record(RECYCLED, &it.id.to_string()).map(|it| it.version)))
        });
        let missing = patterns.iter().find(|name| !name.contains('*') && found.iter().all(|it| *it.name != ***name));
        missing.map(|name| permit.check(name)).transpose()?;
        match (missing, id) {
            (_, Some(id)) if found.is_empty() => Err(not_there(&format!("with the id [{id}] under that name"))),
            (Some(name), _) => Err(not_there(&format!("named [{name}]"))),
            _ => Ok((state, found)),
        }
    };
    coordinator.compute(bytes, work).await
}

fn not_there(how: &str) -> Error {
    Error::new(ErrorKind::ResourceNotFound, format!("the recycle bin has no index {how}"))
}

async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, found) = select(&coordinator, &request).await?;
    let retention = i64::try_from(state.settings().recycle_bin_retention.as_millis()).unwrap_or(i64::MAX);
    let describe = move |recycled: &Recycled| {
        let remains = recycled.remains()?;
        Ok(json!({
            "index": recycled.name,
            "id": recycled.id,
            "deleted_at_millis": recycled.deleted_millis,
            "expires_at_millis": recycled.deleted_millis.saturating_add(retention),
            "size_in_bytes": recycled.bytes,
            "number_of_shards": remains.meta.keys.shards,
            "restorable": remains.absent_shard(&state).is_none(),
        }))
    };
    let bytes = found.len() * ENTRY_BYTES;
    let render =
        move || Ok(Response::json(&json!({"indices": found.iter().map(describe).collect::<Result<Vec<_>>>()?})));
    coordinator.compute(bytes, render).await
}

async fn purge(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let ids: Vec<_> = select(&coordinator, &request).await?.1.iter().map(|recycled| recycled.id).collect();
    let purged = ids.len();
    let acknowledged = change::commit(&coordinator, &request.params, Task::Purge(ids)).await?;
    Ok(Response::json(&json!({"acknowledged": acknowledged, "purged": purged})))
}

/// Each may be a parameter instead.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    name: Option<String>,
    include_aliases: Option<bool>,
    partial: Option<bool>,
}

async fn restore(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, body): (_, Option<Value>) = (&request.params, request.json()?);
    let body = body.map(Options::deserialize).transpose().map_err(|error| Error::parsing(error.to_string()))?;
    let body = body.unwrap_or_default();
    if params.get("index").is_some_and(|name| name.contains([',', '*'])) {
        return Err(Error::illegal_argument("restore one index at a time, by its name"));
    }
    let recycled =
        select(&coordinator, &request).await?.1.into_iter().next().ok_or_else(|| not_there("of that name"))?;
    let name: Arc<str> = params.get("name").or(body.name.as_deref()).unwrap_or(&recycled.name).into();
    // Beside an index that has taken its place, its aliases would show their readers each document twice.
    let with_aliases = params.bool("include_aliases")?.or(body.include_aliases).unwrap_or(name == recycled.name);
    let is_partial = params.bool("partial")?.or(body.partial).unwrap_or(false);
    let (permit, meta) = (Permit::current()?, recycled.remains()?.meta);
    if name != recycled.name {
        permit.to(actions::CREATE).check(&name)?;
        permit.check_new_name(&name, meta.stream().unwrap_or(&meta.name))?;
    }
    meta.aliases.keys().filter(|_| with_aliases).try_for_each(|alias| permit.check_alias(alias, &name))?;
    let wanted = Activity::wanted(params, &meta.settings)?;
    let task = Task::Undelete(Undelete { index: recycled.id, name: name.clone(), with_aliases, is_partial });
    let acknowledged = change::commit(&coordinator, params, task).await?;
    let shards_acknowledged = wanted.reached(&coordinator, &name).await && acknowledged;
    let body = json!({"acknowledged": acknowledged, "shards_acknowledged": shards_acknowledged, "index": name, "id": recycled.id});
    Ok(Response::json(&body))
}
