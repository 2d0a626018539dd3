//! `_data_stream`

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use shoal_model::units::format_bytes;
use shoal_model::{ClusterState, Error, IndexMeta, Result, ShardTally};
use shoal_rpc::master::Task;
use shoal_source::glob;

use super::broadcast::{copies, summary};
use super::health::status_name;
use super::{ENTRY_BYTES, READ_PARAMS, change, check_explicit, read_state, stats};
use crate::Coordinator;
use crate::http::{Method, Params, Request, Response, Route};
use crate::security::permit::Permit;
use crate::tasks::Caller;

const SEARCHES_AT_ONCE: usize = 4;

pub(super) fn routes() -> Vec<Route> {
    const PATH: &[&str] = &["/_data_stream/{name}"];
    vec![
        Route::new(&[Method::PUT], PATH, create).params(change::PARAMS),
        Route::new(&[Method::DELETE], PATH, delete).params(change::PARAMS),
        Route::new(&[Method::GET], &["/_data_stream/{name}", "/_data_stream"], get).params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_data_stream/{name}/_stats", "/_data_stream/_stats"], get_stats),
    ]
}

/// No pattern at all means every data stream.
fn matching(state: &ClusterState, patterns: &[&str]) -> Result<BTreeSet<Arc<str>>> {
    let patterns = if matches!(patterns, [] | ["_all"]) { &["*"] } else { patterns };
    let (mut names, permit) = (BTreeSet::<Arc<str>>::new(), Permit::current()?);
    for pattern in patterns {
        match pattern.strip_prefix('-') {
            Some(excluded) => names.retain(|name| !glob(excluded, name)),
            None => {
                if !pattern.contains('*') {
                    permit.check(pattern)?;
                }
                let candidates = state.streams_with_prefix(pattern.split('*').next().unwrap_or_default());
                names.extend(candidates.filter(|name| glob(pattern, name) && permit.allows(name)).cloned());
            }
        }
    }
    Ok(names)
}

/// One that is named in full must exist.
fn existing(state: &ClusterState, request: &Request) -> Result<BTreeSet<Arc<str>>> {
    let patterns = request.params.list("name");
    let names = matching(state, &patterns)?;
    let is_missing = |name: &str| !name.contains('*') && !name.starts_with(['-', '_']) && !state.is_stream(name);
    if let Some(name) = patterns.iter().find(|name| is_missing(name)) {
        return Err(Error::index_not_found(name));
    }
    request.charge.add(names.iter().map(|name| state.backing(name).count() * ENTRY_BYTES).sum())?;
    Ok(names)
}

async fn create(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let name = request.params.get("name").unwrap_or_default();
    Permit::current()?.check(name)?;
    change::acknowledge(&coordinator, &request.params, Task::CreateStream(name.into())).await
}

async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, patterns) = (coordinator.state(), request.params.list("name"));
    if patterns.is_empty() {
        return Err(Error::validation(["no data stream(s) specified"]));
    }
    check_explicit(&state, &patterns)?;
    let names = matching(&state, &patterns)?.into_iter().collect();
    change::acknowledge(&coordinator, &request.params, Task::DeleteStreams(names)).await
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = read_state(&coordinator, &request)?;
    let names = existing(&state, &request)?;
    let work = move || {
        let described: Value = names.iter().filter_map(|name| describe(&state, name)).collect();
        Ok(Response::json(&json!({"data_streams": described})))
    };
    coordinator.compute(usize::MAX, work).await
}

fn describe(state: &ClusterState, name: &str) -> Option<Value> {
    let newest = state.backing(name).next_back()?.lineage.backs.as_ref()?;
    let mut tally = ShardTally::default();
    state.backing(name).for_each(|index| tally += state.index_tally(index.id));
    let indices = state.backing(name).map(|index| json!({"index_name": index.name, "index_uuid": index.id}));
    let mut body = json!({
        "name": name,
        "timestamp_field": {"name": newest.timestamp_field},
        "indices": indices.collect::<Value>(),
        "generation": newest.generation,
        "status": status_name(tally.health()).to_uppercase(),
    });
    shoal_compose::stream_template(state, name)
        .into_iter()
        .for_each(|(template, _)| body["template"] = json!(template));
    Some(body)
}

async fn get_stats(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, is_human) = (coordinator.state(), request.params.flag("human", false)?);
    let names = existing(&state, &request)?;
    let indices: Vec<Arc<IndexMeta>> = names.iter().flat_map(|name| state.backing(name)).cloned().collect();
    let answers = stats::gather(&coordinator, &state, &indices).await;
    let searches = stream::iter(names.clone()).map(|name| newest_timestamp(&coordinator, &state, name));
    let timestamps: Vec<i64> = searches.buffered(SEARCHES_AT_ONCE).try_collect().await?;

    let size = |body: &mut Value, key: &str, bytes: u64| {
        if is_human {
            body[key] = format_bytes(bytes).into();
        }
        body[format!("{key}_bytes")] = bytes.into();
    };
    let describe = |(name, newest): (&Arc<str>, i64)| {
        let mut body = json!({"data_stream": name, "backing_indices": state.backing(name).count()});
        let held = state.backing(name).flat_map(|index| index.shards()).flat_map(|shard| answers.of_shard(shard));
        size(&mut body, "store_size", held.map(|(_, stats)| stats.store_bytes).sum());
        body["maximum_timestamp"] = newest.into();
        body
    };
    let mut body = json!({
        "_shards": summary(&state, copies(&state, &indices), answers.succeeded.len() as u64, &answers.failed),
        "data_stream_count": names.len(),
        "backing_indices": indices.len(),
    });
    size(&mut body, "total_store_size", answers.succeeded.values().map(|stats| stats.store_bytes).sum());
    body["data_streams"] = names.iter().zip(timestamps).map(describe).collect();
    Ok(Response::json(&body))
}

async fn newest_timestamp(coordinator: &Arc<Coordinator>, state: &ClusterState, name: Arc<str>) -> Result<i64> {
    let field = state.write_index(&name).and_then(|index| Some(&index.lineage.backs.as_ref()?.timestamp_field));
    let search = json!({"size": 0, "track_total_hits": false, "aggs": {"newest": {"max": {"field": field}}}});
    let params = Params::of([("index", &*name), ("ignore_unavailable", "true")]);
    let route = (Method::POST, "/_search");
    let found = coordinator.invoke_for_json(&Caller::default(), route, params, search.to_string()).await?;
    Ok(found["aggregations"]["newest"]["value"].as_f64().unwrap_or_default() as i64)
}
