//! `_cluster/stats`

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::{ClusterState, IndexMeta, Node, Result};
use shoal_rpc::holdings::Depth;

use crate::Coordinator;
use crate::admin::health::status_name;
use crate::admin::nodes::{Answers, Survey, space, survey, volumes_total};
use crate::admin::stats::{Selection, humanize};
use crate::admin::{change, mappings, now_millis};
use crate::http::{Method, Request, Response, Route};
use crate::info::API_VERSION;

pub(super) fn routes() -> Vec<Route> {
    let paths = &["/_cluster/stats", "/_cluster/stats/nodes/{node_id}"];
    vec![Route::new(&[Method::GET], paths, stats).params(&["flat_settings", "timeout"])]
}

async fn stats(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    // The answer holds no settings to flatten.
    params.bool("flat_settings")?;
    let (nodes, human) = (coordinator.select_nodes(&state, &params.list("node_id")), params.flag("human", false)?);
    let answers = survey(&coordinator, nodes, change::timeout(params)?, true, Some(Depth::Sum)).await;
    let mut body = answers.header(&coordinator);
    let render = move || {
        (body["cluster_uuid"], body["timestamp"]) = (json!(state.cluster), now_millis().into());
        body["status"] = status_name(state.tally().health()).into();
        (body["indices"], body["nodes"]) = (indices(&state, &answers)?, of_nodes(&answers));
        Ok(Response::json(&if human { humanize(body) } else { body }))
    };
    coordinator.compute(usize::MAX, render).await
}

fn spread(values: &[f64], show: fn(f64) -> Value) -> Value {
    let extreme = |pick: fn(f64, f64) -> f64| show(values.iter().copied().reduce(pick).unwrap_or_default());
    let average = values.iter().sum::<f64>() / values.len().max(1) as f64;
    json!({"min": extreme(f64::min), "max": extreme(f64::max), "avg": average})
}

fn whole(number: f64) -> Value {
    (number as u64).into()
}

/// The counts of shards and the mappings are the whole cluster's; the rest is of the nodes that answered.
fn indices(state: &ClusterState, answers: &Answers<Survey>) -> Result<Value> {
    let holdings = || answers.each.iter().filter_map(|(_, survey)| survey.holdings.as_ref());
    let all: Vec<_> = state.indices_with_prefix("").collect();
    let tallies: Vec<_> = all.iter().map(|index| state.index_tally(index.id)).filter(|it| it.active > 0).collect();
    let replication = |copies: u64, primaries: u64| copies.saturating_sub(primaries) as f64 / primaries.max(1) as f64;
    let each = |read: &dyn Fn(u64, u64) -> f64| tallies.iter().map(|it| read(it.active, it.active_primaries)).collect();
    let [copies, primaries, replicas]: [Vec<f64>; 3] =
        [each(&|copies, _| copies as f64), each(&|_, primaries| primaries as f64), each(&replication)];
    let tally = state.tally();
    let mut body = json!({
        "count": all.len(),
        "shards": {
            "total": tally.active,
            "primaries": tally.active_primaries,
            "replication": replication(tally.active, tally.active_primaries),
            "index": {
                "shards": spread(&copies, whole),
                "primaries": spread(&primaries, whole),
                "replication": spread(&replicas, Value::from),
            },
        },
        "docs": {
            "count": holdings().map(|it| it.primary_docs.0).sum::<u64>(),
            "deleted": holdings().map(|it| it.primary_docs.1).sum::<u64>(),
        },
        "mappings": {"field_types": field_types(&all)?},
    });
    let sections = ["store", "fielddata", "query_cache", "completion", "segments"];
    let mut sums = Selection::sections(&sections).render(&holdings().map(|it| &it.sum).sum());
    sections.into_iter().for_each(|name| body[name] = sums[name].take());
    Ok(body)
}

/// Indices that share a mapping, as a template's do, are read once.
fn field_types(indices: &[&Arc<IndexMeta>]) -> Result<Value> {
    let mut alike = HashMap::<&str, (&IndexMeta, u64)>::new();
    indices.iter().for_each(|index| alike.entry(&index.mapping).or_insert((index, 0)).1 += 1);
    let mut totals = BTreeMap::<String, (u64, u64)>::new();
    for (index, sharers) in alike.into_values() {
        let (mapping, mut seen) = (mappings::parsed(index)?, BTreeSet::new());
        for name in mapping.fields().map(|field| field.type_name()) {
            let (fields, indices) = totals.entry(name.to_owned()).or_default();
            *fields += sharers;
            *indices += if seen.insert(name) { sharers } else { 0 };
        }
    }
    let describe = |(name, (fields, indices))| json!({"name": name, "count": fields, "index_count": indices});
    Ok(totals.into_iter().map(describe).collect())
}

fn of_nodes(answers: &Answers<Survey>) -> Value {
    let count = |wanted: fn(&Node) -> bool| answers.each.iter().filter(|(node, _)| wanted(node)).count();
    let vitals = || answers.each.iter().filter_map(|(_, survey)| Some(&survey.condition.as_ref()?.vitals));
    let processes = || vitals().filter_map(|vitals| vitals.process);
    let mut systems = BTreeMap::<&str, u64>::new();
    vitals().for_each(|vitals| *systems.entry(&vitals.os_name).or_default() += 1);
    let (processors, open_files) = (
        vitals().map(|vitals| vitals.processors).sum::<u64>(),
        processes().map(|process| process.open_files as f64).collect::<Vec<_>>(),
    );
    let holdings = answers.each.iter().filter_map(|(_, survey)| survey.holdings.as_ref());
    json!({
        "count": {
            "total": answers.each.len(),
            "cluster_manager": count(|node| node.roles.master),
            "master": count(|node| node.roles.master),
            "data": count(|node| node.roles.data),
            "ingest": count(|node| node.roles.coordinator),
            "coordinating_only": count(|node| !node.roles.master && !node.roles.data),
        },
        "versions": [API_VERSION],
        "shoal_versions": answers.each.iter().map(|(node, _)| &node.version).collect::<BTreeSet<_>>(),
        "os": {
            "available_processors": processors,
            "allocated_processors": processors,
            "names": systems.into_iter().map(|(name, count)| json!({"name": name, "count": count})).collect::<Value>(),
            "mem": space(vitals().filter_map(|vitals| Some(vitals.machine?.memory)).sum()),
        },
        "process": {
            "cpu": {"percent": processes().map(|process| process.cpu_percent).sum::<u64>()},
            "open_file_descriptors": spread(&open_files, whole),
        },
        "jvm": {
            "max_uptime_in_millis": processes().map(|process| process.uptime.as_millis() as u64).max(),
            "threads": processes().map(|process| process.threads).sum::<u64>(),
        },
        "fs": volumes_total(holdings.flat_map(|it| &it.volumes).map(|(_, space)| *space).sum()),
        "plugins": [],
    })
}
