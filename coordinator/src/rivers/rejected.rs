//! The record of what a river's index would not take. It is a hidden index of its own, so it is replicated and whole.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::{Error, ErrorKind, Result, chance};
use shoal_rivers::{Rejection, Source};

use super::driver::Driver;
use super::progress::Counts;
use super::record::River;
use super::{api, writes};
use crate::Coordinator;
use crate::http::{Method, Params, Request, Response};
use crate::security::actions::SEARCH;
use crate::security::permit::Permit;
use crate::tasks::Caller;

const MAX_SOURCE_BYTES: usize = 1 << 20;
const RECORDS_AT_ONCE: usize = 500;
const MAX_SIZE: i32 = 1000;

fn index_of(river: &River) -> String {
    format!(".river-rejected-{}-{:016x}", river.name, river.id)
}

/// Tries until they are stored, since the source is about to forget them.
pub(super) async fn record(driver: &Driver, rejections: &[Rejection]) {
    let index = index_of(driver.river());
    for some in rejections.chunks(RECORDS_AT_ONCE) {
        // With ids, an attempt that is repeated adds nothing.
        let (batch, now) = (chance::number(), chance::wall_clock_millis());
        let lines = |(number, rejection)| {
            let action = json!({"index": {"_index": index, "_id": format!("{batch:x}-{number}"), "pipeline": "_none"}});
            format!("{action}\n{}\n", document(rejection, now))
        };
        let body: String = some.iter().enumerate().map(lines).collect();
        while let Err(error) = store(driver, &index, &body).await {
            driver.back_off(error).await;
        }
        driver.count(Counts { rejected: some.len() as u64, ..Counts::default() });
    }
}

fn document(Rejection { index, id, error, source }: &Rejection, now_millis: i64) -> Value {
    let kept = String::from_utf8_lossy(&source[..source.len().min(MAX_SOURCE_BYTES)]);
    let is_cut = source.len() > MAX_SOURCE_BYTES;
    json!({"at_millis": now_millis, "index": index, "id": id, "error": error, "source": kept, "truncated": is_cut})
}

async fn store(driver: &Driver, index: &str, body: &str) -> Result<()> {
    let (coordinator, caller) = (&driver.coordinator, driver.itself());
    if !coordinator.state().has_name(index) {
        let definition = json!({
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1", "hidden": true},
            "mappings": {"dynamic": false, "properties": {"at_millis": {"type": "long"}}},
        });
        let params = Params::of([("index", index)]);
        match coordinator.invoke(&caller, (Method::PUT, "/{index}"), params, definition.to_string()).await {
            Err(error) if error.kind() != ErrorKind::ResourceAlreadyExists => return Err(error),
            _ => {}
        }
    }
    let fates = writes::bulk(coordinator, &caller, body.into()).await?;
    fates.iter().find(|fate| fate.error.is_some()).map_or(Ok(()), |fate| Err(fate.failure(index)))
}

/// The newest first.
pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let (river, _) = River::find(&state, params.get("river").unwrap_or_default())?;
    // They are documents that were meant for these.
    let (definition, permit) = (river.definition()?, Permit::current()?.to(SEARCH));
    permit.check_name(&state, &definition.index)?;
    if let Source::Rabbit(source) = &definition.source {
        source.other_indices.iter().try_for_each(|name| permit.check(name))?;
    }
    let (from, size) = (params.int("from")?.unwrap_or(0), params.int("size")?.unwrap_or(20));
    if from < 0 || !(0..=MAX_SIZE).contains(&size) {
        return Err(Error::illegal_argument(format!(
            "[from] must not be negative, and [size] is from 0 to {MAX_SIZE}"
        )));
    }
    let index = index_of(&river);
    if !state.has_name(&index) {
        return Ok(Response::json(&json!({"total": 0, "rejected": []})));
    }
    let (caller, target) = (Caller::default(), Params::of([("index", &*index)]));
    coordinator.invoke(&caller, (Method::POST, "/{index}/_refresh"), target.clone(), "").await?;
    let search = json!({"from": from, "size": size, "sort": {"at_millis": "desc"}, "track_total_hits": true});
    let text = coordinator.invoke(&caller, (Method::POST, "/{index}/_search"), target, search.to_string()).await?;
    let mut found = crate::http::parse_json(&text, &request.charge)?;
    let total = found["hits"]["total"]["value"].take();
    let hits = found["hits"]["hits"].as_array_mut().into_iter().flatten();
    let rejected: Vec<Value> = hits.map(|hit| hit["_source"].take()).collect();
    Ok(Response::json(&json!({"total": total, "index": index, "rejected": rejected})))
}

pub(super) async fn clear(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (river, ..) = api::steered(&coordinator.state(), &request)?;
    remove(&coordinator, &river).await?;
    Ok(Response::json(&json!({"acknowledged": true})))
}

pub(super) async fn remove(coordinator: &Arc<Coordinator>, river: &River) -> Result<()> {
    let params = Params::of([("index", &*index_of(river))]);
    match coordinator.invoke(&Caller::default(), (Method::DELETE, "/{index}"), params, "").await {
        Err(error) if error.kind() != ErrorKind::IndexNotFound => Err(error),
        _ => Ok(()),
    }
}
