//! `_nodes`: what each node is.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::settings::FlatSettings;
use shoal_model::{Error, Node, Result};
use shoal_resources::vitals::{PoolUse, Vitals};
use shoal_rpc::holdings::Depth;

use crate::Coordinator;
use crate::admin::nodes::{Survey, aggregations, introduce, survey};
use crate::admin::settings::shape;
use crate::admin::stats::humanize;
use crate::admin::{ENTRY_BYTES, change};
use crate::http::{Method, Request, Response, Route};
use crate::info::API_VERSION;
use crate::pipelines::Pipelines;

const METRICS: [&str; 11] = [
    "settings",
    "os",
    "process",
    "thread_pool",
    "transport",
    "http",
    "plugins",
    "aggregations",
    "indices",
    "ingest",
    "search_pipelines",
];
/// Only the nodes themselves know these.
const ASKED_METRICS: [&str; 3] = ["os", "process", "thread_pool"];
const ABSENT_METRICS: [&str; 1] = ["jvm"];

pub(super) fn routes() -> Vec<Route> {
    let paths = &["/_nodes", "/_nodes/{node_id}", "/_nodes/{node_id}/{metric}"];
    vec![Route::new(&[Method::GET], paths, info).params(&["flat_settings", "timeout"])]
}

/// A coordinator has no role in OpenSearch's terms.
pub(in crate::admin) fn role_names(node: &Node) -> Vec<&'static str> {
    let roles = [("cluster_manager", node.roles.master), ("data", node.roles.data)];
    roles.into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
}

/// Those of a node's own settings that the cluster knows.
pub(super) fn own_settings(coordinator: &Coordinator, node: &Node) -> FlatSettings {
    let attributes = node.attributes.iter().map(|(name, value)| (format!("node.attr.{name}"), value));
    let names = [("cluster.name".to_owned(), &coordinator.config.cluster_name), ("node.name".to_owned(), &node.name)];
    attributes.chain(names).map(|(name, value)| (name, value.as_str().into())).collect()
}

async fn info(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let flat = params.flag("flat_settings", false)?;
    let (mut selectors, mut metrics) = (params.list("node_id"), params.list("metric"));
    if metrics.is_empty() && selectors.iter().all(|name| METRICS.contains(name) || ABSENT_METRICS.contains(name)) {
        std::mem::swap(&mut selectors, &mut metrics);
    }
    if matches!(metrics[..], [] | ["_all"]) {
        metrics = METRICS.into();
    }
    if let Some(metric) = metrics.iter().find(|metric| !METRICS.contains(metric) && **metric != "_none") {
        return Err(Error::unsupported(format_args!("the metric [{metric}] of [_nodes]")));
    }
    let nodes = coordinator.select_nodes(&state, &selectors);
    request.charge.add(nodes.len() * 8 * ENTRY_BYTES)?;
    let wants_condition = metrics.iter().any(|metric| ASKED_METRICS.contains(metric));
    let depth = metrics.contains(&"indices").then_some(Depth::Nothing);
    let answers = survey(&coordinator, nodes, change::timeout(params)?, wants_condition, depth).await;
    let describe = |node: &Node, Survey { condition, holdings }: &Survey| {
        let mut body = introduce(node);
        (body["version"], body["build_type"], body["build_hash"]) =
            (API_VERSION.into(), "tar".into(), "unknown".into());
        body["shoal"] = json!({"version": node.version});
        let address = |address| json!({"bound_address": [address], "publish_address": address});
        for metric in &metrics {
            match (*metric, condition) {
                ("settings", _) => {
                    let mut settings = own_settings(&coordinator, node);
                    // As opposed to a Java client, which OpenSearch's nodes still say of themselves.
                    settings.insert("client.type".to_owned(), "node".into());
                    body["settings"] = shape(settings, flat);
                }
                ("transport", _) => body["transport"] = address(node.transport_address()),
                // Clients that discover nodes send requests to any that has this.
                ("http", _) if node.roles.coordinator => body["http"] = address(node.http_address.as_deref()),
                ("plugins", _) => (body["plugins"], body["modules"]) = (json!([]), json!([])),
                ("aggregations", _) => body["aggregations"] = aggregations(),
                ("ingest" | "search_pipelines", _) if node.roles.coordinator => {
                    body[metric] = Pipelines::info()[metric].take()
                }
                ("indices", _) => {
                    body["total_indexing_buffer_in_bytes"] = holdings.as_ref().map_or(0, |it| it.buffer_limit).into();
                }
                ("os", Some(condition)) => body["os"] = system(&condition.vitals),
                ("process", Some(condition)) => {
                    body["process"] = json!({"id": condition.vitals.pid, "mlockall": false})
                }
                ("thread_pool", Some(condition)) => body["thread_pool"] = pools(&condition.vitals.pools),
                _ => {}
            }
        }
        body
    };
    let body = answers.to_json(&coordinator, describe);
    Ok(Response::json(&if params.flag("human", false)? { humanize(body) } else { body }))
}

fn system(vitals: &Vitals) -> Value {
    json!({
        "name": vitals.os_name,
        "arch": vitals.architecture,
        "version": vitals.os_version,
        "available_processors": vitals.processors,
        "allocated_processors": vitals.processors,
    })
}

fn pools(pools: &[PoolUse]) -> Value {
    let describe = |pool: &PoolUse| {
        let queue_size = pool.queue_size.map_or(-1, |size| size as i64);
        (pool.name.clone(), json!({"type": "fixed", "size": pool.size, "queue_size": queue_size}))
    };
    Value::Object(pools.iter().map(describe).collect())
}
