//! `_recovery`: how each copy came to its node, or how far it has come.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shoal_model::restore::{SeedSource, SnapshotSource};
use shoal_model::units::{format_bytes, format_instant, format_time};
use shoal_model::{ClusterState, IndexMeta, Node, NodeId, Result};
use shoal_rpc::shards::{Amount, Origin, RecoveryReport, RecoveryStage};

use super::broadcast::{broadcast, copies, shards_of};
use super::copies::ListedCopy;
use super::{ENTRY_BYTES, readable_indices};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) const PARAMS: &[&str] = &["active_only", "detailed"];

pub(super) fn routes() -> Vec<Route> {
    let route = Route::new(&[Method::GET], &["/_recovery", "/{index}/_recovery"], list);
    vec![route.params(PARAMS).params(IndexOptions::PARAMS)]
}

pub(super) struct Recovery {
    pub index: Arc<IndexMeta>,
    pub shard: u32,
    pub is_primary: bool,
    pub source: Option<Arc<Node>>,
    pub target: Option<Arc<Node>>,
    pub report: RecoveryReport,
}

impl Recovery {
    pub fn kind(&self) -> &'static str {
        match self.report.origin {
            Origin::Empty if self.snapshot().is_some() => "SNAPSHOT",
            Origin::Empty if self.report.seed.is_some() => "LOCAL_SHARDS",
            Origin::Empty => "EMPTY_STORE",
            Origin::Existing => "EXISTING_STORE",
            Origin::Peer(_) => "PEER",
        }
    }

    pub fn snapshot(&self) -> Option<&SnapshotSource> {
        if let Some(SeedSource::Snapshot(source)) = &self.report.seed { Some(source) } else { None }
    }

    pub fn stage(&self) -> &'static str {
        match self.report.stage {
            RecoveryStage::Starting => "INIT",
            RecoveryStage::Files => "INDEX",
            RecoveryStage::Operations => "TRANSLOG",
            RecoveryStage::Done => "DONE",
        }
    }

    pub fn stopped_millis(&self) -> Option<i64> {
        let RecoveryReport { stage, started_millis, took_millis, .. } = self.report;
        (stage == RecoveryStage::Done).then(|| started_millis.saturating_add_unsigned(took_millis))
    }
}

/// How much of what the node lacked it has by now. `if_nothing` is the answer when there was nothing at all.
pub(super) fn percent(amount: Amount, if_nothing: f64) -> String {
    let percent = match amount.total.saturating_sub(amount.reused) {
        _ if amount.total == 0 => if_nothing,
        0 => 100.0,
        lacking => (100.0 * amount.recovered as f64 / lacking as f64).min(100.0),
    };
    format!("{percent:.1}%")
}

/// In the order of indices and shards. A copy whose node does not answer is left out.
pub(super) async fn gather(coordinator: &Coordinator, request: &Request) -> Result<Vec<Recovery>> {
    let (state, active_only) = (coordinator.state(), request.params.flag("active_only", false)?);
    let mut indices = readable_indices(&state, request)?;
    indices.retain(|index| {
        let tally = state.index_tally(index.id);
        !active_only || tally.initializing + tally.relocating > 0
    });
    request.charge.add(copies(&state, &indices) as usize * size_of::<Recovery>() * 2)?;
    let wanted = |copy: &shoal_model::Assignment, _| !(active_only && copy.is_started());
    let ask = |node: Arc<dyn shoal_rpc::DataService>, shards| async move { node.recoveries(shards).await };
    let answers = broadcast(coordinator, &state, shards_of(&indices), wanted, ask).await;
    let mut recoveries = Vec::new();
    for (index, shard) in indices.iter().flat_map(|index| index.shards().map(move |shard| (index, shard))) {
        let reports = answers.of_shard(shard).filter(|(_, it)| !(active_only && it.stage == RecoveryStage::Done));
        recoveries.extend(reports.filter_map(|(node, report)| describe(&state, index, shard.number, node, report)));
    }
    Ok(recoveries)
}

fn describe(
    state: &ClusterState,
    index: &Arc<IndexMeta>,
    shard: u32,
    node: NodeId,
    report: &RecoveryReport,
) -> Option<Recovery> {
    let routing = state.shard(index.shard(shard))?;
    Some(Recovery {
        index: index.clone(),
        shard,
        is_primary: ListedCopy::assigned(routing, *routing.assignment_on(node)?).is_primary,
        source: if let Origin::Peer(source) = report.origin { state.node(source).cloned() } else { None },
        target: state.node(node).cloned(),
        report: report.clone(),
    })
}

async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    if request.params.flag("detailed", false)? {
        request.params.refuse(&["detailed"])?;
    }
    let (human, recoveries) = (request.params.flag("human", false)?, gather(&coordinator, &request).await?);
    let bytes = recoveries.len() * 3 * ENTRY_BYTES;
    request.charge.add(bytes)?;
    let render = move || {
        let of_index = |shards: &[Recovery]| {
            let rendered: Vec<Value> = shards.iter().map(|recovery| render(recovery, human)).collect();
            Some((shards.first()?.index.name.to_string(), json!({"shards": rendered})))
        };
        let indices = recoveries.chunk_by(|a, b| a.index.id == b.index.id).filter_map(of_index);
        Ok(Response::json(&Value::Object(indices.collect())))
    };
    coordinator.compute(bytes, render).await
}

fn render(recovery: &Recovery, human: bool) -> Value {
    let measure = |body: &mut Value, key: &str, unit: &str, number: u64, readable: fn(u64) -> String| {
        if human {
            body[key] = readable(number).into();
        }
        body[format!("{key}_in_{unit}")] = number.into();
    };
    let time = |body: &mut Value, key, millis| {
        measure(body, key, "millis", millis, |millis| format_time(Duration::from_millis(millis)))
    };
    let node = |node: &Option<Arc<Node>>| {
        node.as_ref().map_or(json!({}), |node| {
            let (host, address) = (node.host(), node.transport_address());
            json!({"id": node.id, "host": host, "transport_address": address, "ip": host, "name": node.name})
        })
    };
    let RecoveryReport { files, bytes, operations, took_millis, files_millis, .. } = recovery.report;
    let mut body = json!({"id": recovery.shard, "type": recovery.kind(), "stage": recovery.stage(), "primary": recovery.is_primary});
    for (key, millis) in
        [("start_time", Some(recovery.report.started_millis)), ("stop_time", recovery.stopped_millis())]
    {
        millis.into_iter().for_each(|at| measure(&mut body, key, "millis", at as u64, |at| format_instant(at as i64)));
    }
    time(&mut body, "total_time", took_millis);
    (body["source"], body["target"]) = (node(&recovery.source), node(&recovery.target));
    if let Some(SnapshotSource { repository, snapshot, index, .. }) = recovery.snapshot() {
        let version = crate::info::API_VERSION;
        body["source"] = json!({"repository": repository, "snapshot": snapshot, "version": version, "index": index});
    }

    let index = &mut body["index"];
    for (key, number) in [("total", bytes.total), ("reused", bytes.reused), ("recovered", bytes.recovered)] {
        measure(&mut index["size"], key, "bytes", number, format_bytes);
    }
    index["size"]["percent"] = percent(bytes, 0.0).into();
    index["files"] = json!({"total": files.total, "reused": files.reused, "recovered": files.recovered, "percent": percent(files, 0.0)});
    time(index, "total_time", files_millis);
    // The target fetches the files, so only it ever holds back.
    time(index, "source_throttle_time", 0);
    time(index, "target_throttle_time", recovery.report.throttled_millis);
    body["translog"] = json!({
        "recovered": operations.recovered,
        "total": operations.total,
        "percent": percent(operations, 100.0),
        "total_on_start": operations.total,
    });
    time(&mut body["translog"], "total_time", took_millis.saturating_sub(files_millis));
    // Checksums are verified as files are read, so that stage takes no time of its own.
    time(&mut body["verify_index"], "check_index_time", 0);
    time(&mut body["verify_index"], "total_time", 0);
    body
}
