//! `_cold`: how much of an index is in the cold tier, and restoring what another cluster has left there.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::cold::Tier;
use shoal_model::{Error, Result, ShardRouting, StateVersion};
use shoal_rpc::cold::{ColdRequest, RestoreCold};

use super::{ENTRY_BYTES, READ_PARAMS, change, read_state, readable_indices};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(&[Method::GET], &["/_cold", "/{index}/_cold"], status)
            .params(READ_PARAMS)
            .params(IndexOptions::PARAMS),
        Route::new(&[Method::GET], &["/_cold/_catalog"], catalog).params(change::PARAMS),
        Route::new(&[Method::POST], &["/_cold/_restore"], restore).params(change::PARAMS),
    ]
}

async fn status(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = read_state(&coordinator, &request)?;
    let indices = readable_indices(&state, &request)?;
    request.charge.add(indices.len() * ENTRY_BYTES)?;
    let mut described = Map::new();
    for index in indices {
        let pointers = || state.shards(index.id).iter().filter_map(ShardRouting::cold_pointer);
        let status = json!({
            "tier": if index.settings.tier == Tier::Cold { "cold" } else { "hot" },
            "segments": pointers().map(|pointer| pointer.segments).sum::<usize>(),
            "size_in_bytes": pointers().map(|pointer| pointer.bytes).sum::<u64>(),
            "deleted_docs": pointers().map(|pointer| pointer.deleted_docs).sum::<u64>(),
            "generations": state.shards(index.id).iter().map(ShardRouting::cold_generation).collect::<Vec<_>>(),
        });
        described.insert(index.name.to_string(), status);
    }
    Ok(Response::json(&json!({"indices": described})))
}

async fn catalog(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    Ok(Response::json(&ask(&coordinator, &request, ColdRequest::Catalog).await?))
}

async fn restore(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let wanted = request.json()?.map_or_else(|| Ok(RestoreCold::default()), serde_json::from_value);
    let wanted = wanted.map_err(|why| Error::parsing(why.to_string()))?;
    let for_view = change::timeout(&request.params)?;
    let answer = ask(&coordinator, &request, ColdRequest::Restore(wanted)).await?;
    let version = StateVersion(answer["version"].as_u64().unwrap_or_default());
    let acknowledged = coordinator.membership.acknowledged(version, for_view).await;
    Ok(Response::json(&json!({"acknowledged": acknowledged, "indices": answer["indices"]})))
}

/// The master reads the bucket for as long as that takes.
async fn ask(coordinator: &Coordinator, request: &Request, question: ColdRequest) -> Result<Value> {
    coordinator.membership.wait_for_master(change::master_timeout(&request.params)?).await?;
    coordinator.membership.master()?.cold(question).await
}
