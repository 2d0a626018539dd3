//! `_shard_stores`: the nodes that have files of each shard, which the cluster state knows without asking them.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::{ClusterState, CopyId, Error, Health, IndexMeta, LeftoverState, NodeId, Result, ShardRouting};

use super::ENTRY_BYTES;
use super::broadcast::{copies, reportable};
use super::health::parse_status;
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) fn routes() -> Vec<Route> {
    let route = Route::new(&[Method::GET], &["/_shard_stores", "/{index}/_shard_stores"], list);
    vec![route.params(IndexOptions::PARAMS).params(&["status"])]
}

async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let wanted = match &request.params.list("status")[..] {
        [] => vec![Health::Yellow, Health::Red],
        names if names.contains(&"all") => vec![Health::Green, Health::Yellow, Health::Red],
        names => names.iter().copied().map(parse_status).collect::<Result<_>>()?,
    };
    let state = coordinator.state();
    let indices = reportable(&state, &request, IndexOptions::ANY_STATE)?;
    let bytes = copies(&state, &indices) as usize * ENTRY_BYTES;
    request.charge.add(bytes)?;
    let render = move || {
        let of_index = |index: &Arc<IndexMeta>| {
            let replicas = index.settings.number_of_replicas;
            let shards = state.shards(index.id).iter().enumerate();
            let shards: Map<_, _> = shards
                .filter(|(_, routing)| wanted.contains(&routing.tally(replicas).health()))
                .map(|(number, routing)| (number.to_string(), json!({"stores": stores(&state, routing)})))
                .collect();
            (!shards.is_empty()).then(|| (index.name.to_string(), json!({"shards": shards})))
        };
        Ok(Response::json(&json!({"indices": indices.iter().filter_map(of_index).collect::<Map<_, _>>()})))
    };
    coordinator.compute(bytes, render).await
}

/// A node that has left is not listed.
fn stores(state: &ClusterState, routing: &ShardRouting) -> Vec<Value> {
    let store = |node: NodeId, copy: Option<CopyId>, allocation: &str| {
        let node = state.node(node)?;
        let about =
            json!({"name": node.name, "transport_address": node.transport_address(), "attributes": node.attributes});
        let mut body = json!({node.id.to_string(): about, "allocation": allocation});
        copy.into_iter().for_each(|copy| body["allocation_id"] = json!(copy));
        Some(body)
    };
    let assigned = routing.assignments().filter_map(|copy| {
        store(copy.node, copy.copy, if routing.primary == Some(*copy) { "primary" } else { "replica" })
    });
    let unused = routing.leftovers.iter().filter(|it| routing.assignment_on(it.node).is_none()).filter_map(|it| {
        let mut body = store(it.node, it.copy, "unused")?;
        if it.state == LeftoverState::Damaged {
            body["store_exception"] = Error::corrupt("the copy is damaged").to_json();
        }
        Some(body)
    });
    assigned.chain(unused).collect()
}
