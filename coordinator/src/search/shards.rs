//! `_search_shards` and `_cache/clear`.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};
use shoal_dsl::Slice;
use shoal_dsl::json::{Object, object, one_or_many, unknown_key};
use shoal_model::{Access, ClusterState, NodeId, Result, ShardId};
use shoal_rpc::search::ClearCaches;
use shoal_source::glob;

use super::body_object;
use super::failures::Shards;
use super::scope::{Scope, alias_filter, sliced};
use crate::Coordinator;
use crate::admin::copies::ListedCopy;
use crate::http::{Request, Response};
use crate::resolve::Target;

/// About what the JSON of one copy takes while it is built.
const COPY_BYTES: usize = 1024;

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    // Every coordinator answers from its own state.
    request.params.bool("local")?;
    let (scope, state) = (Scope::of(&request.params)?, coordinator.state());
    let mut targets = scope.shards(&state)?;
    for (key, value) in body_object(request.json()?)? {
        if key != "slice" {
            return Err(unknown_key(&key, &value));
        }
        targets = sliced(&targets, Slice::parse(object(&key, &value)?)?.0);
    }
    let (mut nodes, mut shards) = (Object::new(), Vec::new());
    for shard in targets.iter().map(|target| target.shard) {
        let copies = coordinator.copies_for_search(&state, shard, &scope.preference, |_| 0)?;
        request.charge.add(copies.len() * COPY_BYTES)?;
        for node in copies.iter().filter_map(|node| state.node(*node)) {
            let described = || {
                let ephemeral_id = node.incarnation.to_string();
                json!({"name": node.name, "ephemeral_id": ephemeral_id, "transport_address": node.transport_address(), "attributes": node.attributes})
            };
            nodes.entry(node.id.to_string()).or_insert_with(described);
        }
        shards.push(copies.into_iter().filter_map(|node| copy(&state, shard, node)).collect::<Value>());
    }
    let named = |target: &Target| (target.index.name.to_string(), reached_through(target, &scope.indices));
    let indices: Object = scope.indices(&state)?.iter().map(named).collect();
    Ok(Response::json(&json!({"nodes": nodes, "indices": indices, "shards": shards})))
}

fn copy(state: &ClusterState, shard: ShardId, node: NodeId) -> Option<Value> {
    let routing = state.shard(shard)?;
    let assignment = *routing.active_copies().find(|copy| copy.node == node)?;
    let mut json = ListedCopy::assigned(routing, assignment).to_json();
    (json["shard"], json["index"]) = (shard.number.into(), json!(state.index(shard.index)?.name));
    json["allocation_id"] = json!({"id": assignment.copy});
    Some(json)
}

fn reached_through(target: &Target, expression: &str) -> Value {
    let is_named = |alias: &str| target.aliases.contains(alias) || expression.split(',').any(|it| glob(it, alias));
    let aliases: Vec<_> = target.index.aliases.keys().filter(|alias| is_named(alias)).collect();
    let mut json = if aliases.is_empty() { json!({}) } else { json!({"aliases": aliases}) };
    if let Some(filter) = alias_filter(target) {
        json["filter"] = spelled_out(filter);
    }
    json
}

/// Gives `term` and `bool` queries the long form, with its defaults, in which clients get filters from OpenSearch.
fn spelled_out(mut query: Value) -> Value {
    if let Some(fields) = query.get_mut("term").and_then(Value::as_object_mut) {
        for options in fields.values_mut() {
            *options = if options.is_object() { options.take() } else { json!({"value": options}) };
            options.as_object_mut().map(|options| options.entry("boost").or_insert(1.0.into()));
        }
    } else if let Some(options) = query.get_mut("bool").and_then(Value::as_object_mut) {
        for clauses in options.values_mut().filter(|value| value.is_array() || value.is_object()) {
            *clauses = one_or_many(clauses).iter().cloned().map(spelled_out).collect();
        }
        options.entry("adjust_pure_negative").or_insert(true.into());
        options.entry("boost").or_insert(1.0.into());
    }
    query
}

pub(super) async fn clear_caches(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let (requests, filters) = (params.flag("request", false)?, params.flag("query", false)?);
    // Field data lives and dies with its segment, and files are cached by the operating system.
    let others = params.flag("fielddata", false)? | params.flag("file", false)? | params.has("fields");
    let all = !(requests || filters || others);
    let mut by_node = BTreeMap::<NodeId, Vec<ShardId>>::new();
    let mut total = 0;
    for Target { index, .. } in Scope::of(params)?.indices(&state)? {
        index.check_block(Access::WriteMetadata)?;
        total += state.index_tally(index.id).copies() as usize;
        for (shard, routing) in index.shards().zip(state.shards(index.id)) {
            routing.active_copies().for_each(|copy| by_node.entry(copy.node).or_default().push(shard));
        }
    }
    let (transport, asked) = (&coordinator.transport, by_node.values().map(Vec::len).sum::<usize>());
    let clear = |(node, shards): (NodeId, Vec<ShardId>)| async move {
        let request = ClearCaches { shards: shards.clone(), requests: requests || all, filters: filters || all };
        (node, shards, async { transport.data(node)?.clear_caches(request).await }.await)
    };
    let mut tally = Shards::new(state.clone(), asked, true);
    for (node, shards, outcome) in join_all(by_node.into_iter().map(clear)).await {
        outcome.unwrap_or_else(|error| tally.node_failed(node, shards.len(), &shards, error));
    }
    let mut shards = tally.to_broadcast_json();
    shards["total"] = total.into();
    Ok(Response::json(&json!({"_shards": shards})))
}
