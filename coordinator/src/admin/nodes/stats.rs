//! `_nodes/stats`

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::units::format_bytes;
use shoal_model::{ClusterState, Error, Node, Result, ShardId};
use shoal_resources::vitals::{Space, Vitals};
use shoal_rpc::holdings::{Depth, Holdings};
use shoal_rpc::nodes::Condition;
use shoal_rpc::shards::ShardStats;

use super::{Survey, introduce, survey};
use crate::Coordinator;
use crate::admin::copies::ListedCopy;
use crate::admin::stats::{Selection, choose_metrics, humanize};
use crate::admin::{ENTRY_BYTES, change, now_millis};
use crate::http::{Method, Request, Response, Route};

const METRICS: &[&str] = &[
    "indices",
    "os",
    "process",
    "jvm",
    "thread_pool",
    "fs",
    "transport",
    "http",
    "breaker",
    "ingest",
    "search_pipeline",
];
/// These are about parts of OpenSearch that Shoal lacks, or does not count.
const ABSENT_METRICS: &[&str] = &[
    "adaptive_selection",
    "admission_control",
    "caches",
    "cluster_manager_throttling",
    "discovery",
    "file_cache",
    "indexing_pressure",
    "remote_store",
    "repositories",
    "resource_usage_stats",
    "script",
    "script_cache",
    "search_backpressure",
    "segment_replication_backpressure",
    "shard_indexing_pressure",
    "task_cancellation",
    "weighted_routing",
];

pub(super) fn route() -> Route {
    let paths = &[
        "/_nodes/stats",
        "/_nodes/stats/{metric}",
        "/_nodes/stats/{metric}/{index_metric}",
        "/_nodes/{node_id}/stats",
        "/_nodes/{node_id}/stats/{metric}",
        "/_nodes/{node_id}/stats/{metric}/{index_metric}",
    ];
    Route::new(&[Method::GET], paths, stats).params(Selection::PARAMS).params(&["level", "timeout"])
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Node,
    Indices,
    Shards,
}

struct Report {
    state: Arc<ClusterState>,
    metrics: Vec<&'static str>,
    selection: Selection,
    level: Level,
}

async fn stats(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let metrics = choose_metrics(&request, "metric", METRICS, ABSENT_METRICS)?;
    if let Some(parts) = params.get("index_metric").filter(|_| !metrics.contains(&"indices")) {
        let path = request.uri.path();
        let reason = format!("request [{path}] contains index metrics [{parts}] but indices stats not requested");
        return Err(Error::illegal_argument(reason));
    }
    let level = match params.get("level") {
        None | Some("node") => Level::Node,
        Some("indices") => Level::Indices,
        Some("shards") => Level::Shards,
        Some(other) => {
            let reason = format!("level parameter must be one of [indices] or [node] or [shards] but was [{other}]");
            return Err(Error::illegal_argument(reason));
        }
    };
    let depth = match level {
        _ if !metrics.contains(&"indices") => metrics.contains(&"fs").then_some(Depth::Nothing),
        Level::Node => Some(Depth::Sum),
        _ => Some(Depth::EachShard),
    };
    let (selection, human) = (Selection::of(&request, "index_metric")?, params.flag("human", false)?);
    let nodes = coordinator.select_nodes(&state, &params.list("node_id"));
    let shards = if depth == Some(Depth::EachShard) { state.tally().active as usize } else { 0 };
    let bytes = (4 * nodes.len() + shards) * 4 * ENTRY_BYTES;
    request.charge.add(bytes)?;
    let wants_condition = metrics.iter().any(|metric| !matches!(*metric, "indices" | "fs"));
    let answers = survey(&coordinator, nodes, change::timeout(params)?, wants_condition, depth).await;
    let (report, shared) = (Report { state, metrics, selection, level }, coordinator.clone());
    let render = move || {
        let body = answers.to_json(&shared, |node, survey| report.node(node, survey));
        Ok(Response::json(&if human { humanize(body) } else { body }))
    };
    coordinator.compute(bytes, render).await
}

impl Report {
    fn node(&self, node: &Node, Survey { condition, holdings }: &Survey) -> Value {
        let (mut body, nothing) = (introduce(node), Holdings::default());
        body["timestamp"] = now_millis().into();
        let holdings = holdings.as_ref().unwrap_or(&nothing);
        for metric in &self.metrics {
            let section = match *metric {
                "indices" => Some(self.indices(node, holdings)),
                "fs" => Some(volumes(holdings)),
                _ => condition.as_ref().and_then(|condition| section(metric, condition)),
            };
            section.into_iter().for_each(|it| body[if *metric == "breaker" { "breakers" } else { metric }] = it);
        }
        body
    }

    fn indices(&self, node: &Node, holdings: &Holdings) -> Value {
        let mut body = self.selection.render(&holdings.sum);
        // The filter cache is the node's, and counts its lookups for no shard.
        if let Some(cache) = body.get_mut("query_cache") {
            cache["total_count"] = (holdings.filter_hits + holdings.filter_misses).into();
            cache["hit_count"] = holdings.filter_hits.into();
            cache["miss_count"] = holdings.filter_misses.into();
            cache["evictions"] = holdings.filter_evictions.into();
        }
        let mut by_index = BTreeMap::<&str, Vec<&(ShardId, ShardStats)>>::new();
        for shard in &holdings.shards {
            self.state.index(shard.0.index).inspect(|index| by_index.entry(&index.name).or_default().push(shard));
        }
        let copy = |(shard, stats): &(ShardId, ShardStats)| {
            let routing = self.state.shard(*shard)?;
            let mut body = self.selection.render(stats);
            body["routing"] = ListedCopy::assigned(routing, *routing.assignment_on(node.id)?).to_json();
            Some(json!({shard.number.to_string(): body}))
        };
        let of_index = |(name, shards): (&str, Vec<&(ShardId, ShardStats)>)| match self.level {
            Level::Shards => (name.to_owned(), shards.into_iter().filter_map(copy).collect()),
            _ => (name.to_owned(), self.selection.render(&shards.into_iter().map(|(_, stats)| stats).sum())),
        };
        let key = match self.level {
            Level::Node => return body,
            Level::Indices => "indices",
            Level::Shards => "shards",
        };
        body[key] = by_index.into_iter().map(of_index).collect::<Map<_, _>>().into();
        body
    }
}

fn section(metric: &str, Condition { vitals, traffic, sections, .. }: &Condition) -> Option<Value> {
    let Vitals { machine, process, budget, pools, .. } = vitals;
    match metric {
        "os" => machine.map(|machine| {
            let [one, five, fifteen] = machine.load;
            let Space { total, free } = machine.swap;
            json!({
                "timestamp": now_millis(),
                "cpu": {"percent": machine.cpu_percent, "load_average": {"1m": one, "5m": five, "15m": fifteen}},
                "mem": space(machine.memory),
                "swap": {"total_in_bytes": total, "free_in_bytes": free, "used_in_bytes": machine.swap.used()},
            })
        }),
        "process" => process.map(|process| {
            json!({
                "timestamp": now_millis(),
                "open_file_descriptors": process.open_files,
                "max_file_descriptors": process.max_open_files.map_or(-1, |limit| limit as i64),
                "cpu": {"percent": process.cpu_percent, "total_in_millis": process.cpu_time.as_millis() as u64},
                "mem": {"total_virtual_in_bytes": process.virtual_bytes, "resident_in_bytes": process.resident_bytes},
            })
        }),
        // There is no heap to report. Nothing is ever collected, and opensearch-benchmark fails unless it is told so.
        "jvm" => {
            let never = json!({"collection_count": 0, "collection_time_in_millis": 0});
            let mut body = json!({"mem": {"pools": {}}, "gc": {"collectors": {"young": never, "old": never}}});
            if let Some(process) = process {
                body["uptime_in_millis"] = (process.uptime.as_millis() as u64).into();
                body["threads"] = json!({"count": process.threads});
            }
            Some(body)
        }
        "thread_pool" => {
            let mut body = json!({});
            for pool in pools {
                body[&pool.name] = json!({
                    "threads": pool.threads,
                    "queue": pool.queued,
                    "active": pool.active,
                    "rejected": pool.rejected,
                    "largest": pool.threads,
                    "completed": pool.completed,
                });
            }
            Some(body)
        }
        "transport" => Some(json!({
            "server_open": traffic.open_inbound,
            "total_outbound_connections": traffic.opened_outbound,
            "rx_count": traffic.received,
            "rx_size_in_bytes": traffic.received_bytes,
            "tx_count": traffic.sent,
            "tx_size_in_bytes": traffic.sent_bytes,
        })),
        "breaker" => budget.map(|budget| {
            json!({"parent": {
                "limit_size_in_bytes": budget.limit,
                "limit_size": format_bytes(budget.limit),
                "estimated_size_in_bytes": budget.used,
                "estimated_size": format_bytes(budget.used),
                "overhead": 1.0,
                "tripped": budget.refusals,
            }})
        }),
        _ => sections.get(metric).cloned(),
    }
}

pub(in crate::admin) fn space(memory: Space) -> Value {
    json!({
        "total_in_bytes": memory.total,
        "free_in_bytes": memory.free,
        "used_in_bytes": memory.used(),
        "free_percent": 100 - memory.used_percent(),
        "used_percent": memory.used_percent(),
    })
}

/// Free space is what this process may use.
pub(in crate::admin) fn volumes_total(Space { total, free }: Space) -> Value {
    json!({"total_in_bytes": total, "free_in_bytes": free, "available_in_bytes": free})
}

fn volumes(holdings: &Holdings) -> Value {
    let volume = |(path, space): &(String, Space)| {
        let mut body = volumes_total(*space);
        body["path"] = path.as_str().into();
        body
    };
    json!({
        "timestamp": now_millis(),
        "total": volumes_total(holdings.volumes.iter().map(|(_, space)| *space).sum()),
        "data": holdings.volumes.iter().map(volume).collect::<Value>(),
    })
}
