//! `_cluster/state`, in OpenSearch's form.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use shoal_model::TemplateKind;
use shoal_model::{ClusterState, Error, IndexMeta, NodeId, Result, ShardRouting};

use super::state_with_master;
use crate::Coordinator;
use crate::admin::broadcast::copies;
use crate::admin::copies::ListedCopy;
use crate::admin::settings::{self, shape};
use crate::admin::templates;
use crate::admin::{ENTRY_BYTES, READ_PARAMS, mappings, named_indices, rollover};
use crate::http::{Method, Params, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) const METRICS: [&str; 9] = [
    "version",
    "master_node",
    "cluster_manager_node",
    "blocks",
    "nodes",
    "metadata",
    "routing_table",
    "routing_nodes",
    "customs",
];

pub(super) fn routes() -> Vec<Route> {
    let paths = &["/_cluster/state", "/_cluster/state/{metric}", "/_cluster/state/{metric}/{index}"];
    let route = Route::new(&[Method::GET], paths, get).params(READ_PARAMS).params(IndexOptions::PARAMS);
    vec![route.params(&["flat_settings", "wait_for_metadata_version", "wait_for_timeout"])]
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let params = &request.params;
    let (view, mut state) = (StateView::of(params, &METRICS)?, state_with_master(&coordinator, params).await?);
    let patience = params.time("wait_for_timeout")?.unwrap_or(Duration::from_secs(60));
    let mut body = Map::new();
    if let Some(version) = params.long("wait_for_metadata_version")? {
        let waited = coordinator.view.wait_until(patience, |state| state.version.0 as i64 >= version).await;
        body.insert("wait_for_timed_out".into(), waited.is_err().into());
        state = waited.unwrap_or_else(|state| state);
    }
    body.insert("cluster_name".into(), json!(coordinator.config.cluster_name));
    let options = IndexOptions {
        ignore_unavailable: true,
        expand_hidden: request.indices().is_empty(),
        ..IndexOptions::ANY_STATE
    };
    let indices = if view.lists_indices() { named_indices(&state, &request, options)? } else { Vec::new() };
    if let Value::Object(parts) = view.render(&coordinator, &request, state, indices).await? {
        body.extend(parts);
    }
    Ok(Response::json(&body.into()))
}

/// Which parts of the state a request wants.
pub(super) struct StateView {
    metrics: Vec<&'static str>,
    flat: bool,
}

impl StateView {
    pub fn of(params: &Params, by_default: &[&str]) -> Result<Self> {
        let named = params.list("metric");
        if let Some(unknown) = named.iter().find(|it| !METRICS.contains(it) && !["_all", "none", "_none"].contains(it))
        {
            return Err(Error::illegal_argument(format!("unknown metric [{unknown}] of the cluster state")));
        }
        let wanted = if named.is_empty() { by_default } else { &named };
        let metrics = METRICS.into_iter().filter(|it| wanted.contains(it) || wanted.contains(&"_all")).collect();
        Ok(Self { metrics, flat: params.flag("flat_settings", false)? })
    }

    pub fn is_empty(&self) -> bool {
        self.metrics.is_empty()
    }

    fn lists_indices(&self) -> bool {
        self.metrics.iter().any(|metric| matches!(*metric, "blocks" | "metadata") || metric.starts_with("routing"))
    }

    pub async fn render(
        self,
        coordinator: &Coordinator,
        request: &Request,
        state: Arc<ClusterState>,
        indices: Vec<Arc<IndexMeta>>,
    ) -> Result<Value> {
        let copies = copies(&state, &indices) as usize;
        let bytes_of = |metric: &&str| match *metric {
            "metadata" => {
                indices.iter().map(|it| mappings::described_bytes(it)).sum::<usize>() + copies * ENTRY_BYTES / 8
            }
            "routing_table" | "routing_nodes" => copies * ENTRY_BYTES,
            "nodes" => state.nodes().count() * ENTRY_BYTES,
            _ => 0,
        };
        let (bytes, master) = (self.metrics.iter().map(bytes_of).sum(), coordinator.membership.master_id());
        request.charge.add(bytes)?;
        let work = move || {
            let mut body = json!({"cluster_uuid": state.cluster});
            for metric in self.metrics {
                body[metric] = match metric {
                    "version" => {
                        body["state_uuid"] =
                            format!("{}-{}-{}", state.term.epoch, state.term.election, state.version).into();
                        json!(state.version)
                    }
                    "master_node" | "cluster_manager_node" => json!(master),
                    "blocks" => blocks(&indices),
                    "nodes" => nodes(&state),
                    "metadata" => metadata(&state, &indices, self.flat)?,
                    "routing_table" => routing_table(&state, &indices),
                    "routing_nodes" => routing_nodes(&state, &indices),
                    _ => continue,
                };
            }
            Ok(body)
        };
        coordinator.compute(bytes, work).await
    }
}

fn blocks(indices: &[Arc<IndexMeta>]) -> Value {
    let mut body = json!({});
    for (index, block) in indices.iter().flat_map(|index| index.blocks().map(move |it| (index, it))) {
        let described = json!({"description": block.description, "retryable": false, "levels": block.levels()});
        body["indices"][&*index.name][block.id.to_string()] = described;
    }
    body
}

fn nodes(state: &ClusterState) -> Value {
    let nodes = state.nodes().map(|node| {
        let body = json!({
            "name": node.name,
            "ephemeral_id": format!("{:016x}", node.incarnation),
            "transport_address": node.transport_address(),
            "attributes": node.attributes,
        });
        (node.id.to_string(), body)
    });
    Value::Object(nodes.collect())
}

fn by_number(state: &ClusterState, index: &IndexMeta, describe: impl Fn(u32, &ShardRouting) -> Value) -> Value {
    let shards = (0..).zip(state.shards(index.id));
    Value::Object(shards.map(|(number, routing)| (number.to_string(), describe(number, routing))).collect())
}

fn metadata(state: &ClusterState, indices: &[Arc<IndexMeta>], flat: bool) -> Result<Value> {
    let describe = |index: &Arc<IndexMeta>| {
        let mapping = mappings::parsed(index)?.to_json();
        let body = json!({
            "version": index.version,
            "mapping_version": index.mapping_version,
            "routing_num_shards": index.keys.routing_shards,
            "state": if index.is_closed { "close" } else { "open" },
            "settings": shape(settings::all_of(index, false), flat),
            "mappings": if mapping == json!({}) { mapping } else { json!({"_doc": mapping}) },
            "aliases": index.aliases.keys().collect::<Vec<_>>(),
            "primary_terms": by_number(state, index, |_, routing| json!(routing.term)),
            "in_sync_allocations": by_number(state, index, |_, routing| json!(routing.in_sync)),
            "rollover_info": rollover::history(index),
        });
        Ok((index.name.to_string(), body))
    };
    let tombstones: Vec<Value> = state.tombstones().map(|id| json!({"index": {"index_uuid": id}})).collect();
    let mut body = json!({
        "cluster_uuid": state.cluster,
        "version": state.version,
        "cluster_coordination": {"term": state.term.election},
        "index-graveyard": {"tombstones": tombstones},
    });
    let of_kind = |kind| {
        let all = state.templates(kind).map(|(name, it)| (name.to_string(), templates::describe(kind, it, flat)));
        Value::Object(all.collect())
    };
    body["templates"] = of_kind(TemplateKind::Legacy);
    for (key, kind) in [("index_template", TemplateKind::Composable), ("component_template", TemplateKind::Component)] {
        if state.templates(kind).len() > 0 {
            body[key] = json!({key: of_kind(kind)});
        }
    }
    body["indices"] = Value::Object(indices.iter().map(describe).collect::<Result<_>>()?);
    Ok(body)
}

fn entry(index: &IndexMeta, number: u32, routing: &ShardRouting, copy: ListedCopy) -> Value {
    let mut body = copy.to_json();
    (body["shard"], body["index"]) = (number.into(), json!(index.name));
    if let Some(source) = copy.recovery_source(routing) {
        body["recovery_source"] = json!({"type": source});
    }
    if let Some(id) = copy.assignment.and_then(|assignment| assignment.copy) {
        body["allocation_id"] = json!({"id": id});
    }
    if copy.is_missing() {
        body["unassigned_info"] = routing.unassigned_info(index);
        body["unassigned_info"]["delayed"] = copy.is_delayed.into();
    }
    body
}

fn routing_table(state: &ClusterState, indices: &[Arc<IndexMeta>]) -> Value {
    let mut body = json!({"indices": {}});
    for index in indices {
        body["indices"][&*index.name]["shards"] = by_number(state, index, |number, routing| {
            ListedCopy::all(index, routing).map(|copy| entry(index, number, routing, copy)).collect()
        });
    }
    body
}

fn routing_nodes(state: &ClusterState, indices: &[Arc<IndexMeta>]) -> Value {
    let data_nodes = state.nodes().filter(|node| node.roles.data);
    let mut places: BTreeMap<Option<NodeId>, Vec<Value>> = data_nodes.map(|node| (Some(node.id), Vec::new())).collect();
    for index in indices {
        for (number, routing) in (0..).zip(state.shards(index.id)) {
            let targets = routing.replicas.iter().filter(|replica| replica.replaces.is_some());
            for copy in ListedCopy::all(index, routing).chain(targets.map(|it| ListedCopy::assigned(routing, *it))) {
                places.entry(copy.node()).or_default().push(entry(index, number, routing, copy));
            }
        }
    }
    let mut body = json!({"unassigned": [], "nodes": {}});
    for (node, copies) in places {
        match node {
            Some(node) => body["nodes"][node.to_string()] = copies.into(),
            None => body["unassigned"] = copies.into(),
        }
    }
    body
}
