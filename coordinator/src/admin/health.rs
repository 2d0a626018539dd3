//! `_cluster/health`, from the tallies that the state keeps.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::units::{format_time, not_a_number};
use shoal_model::{ActiveShards, ClusterState, Error, ErrorKind, Health, IndexMeta, Result, ShardTally};
use shoal_rpc::master::{Backlog, Task};

use super::{ENTRY_BYTES, READ_PARAMS, change, named_indices, read_state};
use crate::Coordinator;
use crate::http::{Method, Params, Request, Response, Route};
use crate::resolve::{IndexOptions, resolve};

const STATUSES: [(&str, Health); 3] = [("green", Health::Green), ("yellow", Health::Yellow), ("red", Health::Red)];
const PRIORITIES: [&str; 6] = ["immediate", "urgent", "high", "normal", "low", "languid"];
const EVERY_INDEX: IndexOptions =
    IndexOptions { ignore_unavailable: true, expand_hidden: true, ..IndexOptions::ANY_STATE };

pub(super) fn routes() -> Vec<Route> {
    let route = Route::new(&[Method::GET], &["/_cluster/health", "/_cluster/health/{index}"], health)
        .params(READ_PARAMS)
        .params(IndexOptions::PARAMS)
        .params(&["awareness_attribute", "ensure_node_weighed_in", "level", "timeout", "wait_for_active_shards"])
        .params(&["wait_for_events", "wait_for_no_initializing_shards", "wait_for_no_relocating_shards"])
        .params(&["wait_for_nodes", "wait_for_status"]);
    vec![route]
}

pub(super) fn status_name(health: Health) -> &'static str {
    STATUSES[health as usize].0
}

pub(super) fn parse_status(text: &str) -> Result<Health> {
    let found = STATUSES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found
        .map(|(_, health)| *health)
        .ok_or_else(|| Error::illegal_argument(format!("unknown cluster health status [{text}]")))
}

pub(super) fn active_percent(tally: ShardTally) -> f64 {
    if tally.copies() == 0 { 100.0 } else { tally.active as f64 / tally.copies() as f64 * 100.0 }
}

/// How much detail a report has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Cluster,
    Indices,
    Shards,
}

impl Level {
    pub fn of(params: &Params, default: Self) -> Result<Self> {
        match params.get("level") {
            None => Ok(default),
            Some("cluster") => Ok(Self::Cluster),
            Some("indices") => Ok(Self::Indices),
            Some("shards") => Ok(Self::Shards),
            Some(other) => Err(Error::illegal_argument(format!(
                "level parameter must be one of [cluster] or [indices] or [shards] but was [{other}]"
            ))),
        }
    }
}

/// The shards that a request asks about, in one state.
struct Observed {
    tally: ShardTally,
    /// An index that was named does not exist, which is red, and is waited for.
    lacks_index: bool,
}

impl Observed {
    fn of(state: &ClusterState, request: &Request) -> Result<Self> {
        let names = request.indices();
        if names.is_empty() && !request.params.has("expand_wildcards") {
            return Ok(Self { tally: state.tally(), lacks_index: false });
        }
        let mut tally = ShardTally::default();
        named_indices(state, request, EVERY_INDEX)?.iter().for_each(|index| tally += state.index_tally(index.id));
        let strictly = resolve(state, &names, IndexOptions::STRICT);
        Ok(Self { tally, lacks_index: strictly.is_err_and(|error| error.kind() == ErrorKind::IndexNotFound) })
    }

    fn health(&self) -> Health {
        if self.lacks_index { Health::Red } else { self.tally.health() }
    }
}

struct Conditions {
    status: Health,
    active: ActiveShards,
    no_initializing: bool,
    no_relocating: bool,
    nodes: RangeInclusive<i64>,
}

impl Conditions {
    fn of(params: &Params) -> Result<Self> {
        Ok(Self {
            status: params.get("wait_for_status").map_or(Ok(Health::Red), parse_status)?,
            active: params.get("wait_for_active_shards").map_or(Ok(ActiveShards::Count(0)), str::parse)?,
            no_initializing: params.flag("wait_for_no_initializing_shards", false)?,
            no_relocating: params.flag("wait_for_no_relocating_shards", false)?,
            nodes: parse_node_count(params.get("wait_for_nodes").filter(|text| !text.is_empty()).unwrap_or(">=0"))?,
        })
    }

    fn hold(&self, state: &ClusterState, observed: &Observed) -> bool {
        let required = match self.active {
            ActiveShards::All => observed.tally.copies(),
            ActiveShards::Count(count) => count.into(),
            ActiveShards::Quorum => observed.tally.copies() / 2 + 1,
        };
        !observed.lacks_index
            && observed.health() <= self.status
            && observed.tally.active >= required
            && !(self.no_initializing && observed.tally.initializing > 0)
            && !(self.no_relocating && observed.tally.relocating > 0)
            && self.nodes.contains(&(state.nodes().count() as i64))
    }
}

/// `3`, `>=3` or `ge(3)`, and the other comparisons.
fn parse_node_count(text: &str) -> Result<RangeInclusive<i64>> {
    let operand =
        |symbol: &str, word: &str| text.strip_prefix(symbol).or_else(|| text.strip_prefix(word)?.strip_suffix(')'));
    let count = |digits: &str| digits.parse::<i32>().map(i64::from).map_err(|_| not_a_number(digits));
    Ok(if let Some(digits) = operand(">=", "ge(") {
        count(digits)?..=i64::MAX
    } else if let Some(digits) = operand("<=", "le(") {
        0..=count(digits)?
    } else if let Some(digits) = operand(">", "gt(") {
        count(digits)? + 1..=i64::MAX
    } else if let Some(digits) = operand("<", "lt(") {
        0..=count(digits)? - 1
    } else {
        count(text)?..=count(text)?
    })
}

async fn health(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let params = &request.params;
    params.refuse(&["awareness_attribute"])?;
    if params.flag("ensure_node_weighed_in", false)? {
        params.refuse(&["ensure_node_weighed_in"])?;
    }
    let (level, conditions) = (Level::of(params, Level::Cluster)?, Conditions::of(params)?);
    Observed::of(&*read_state(&coordinator, &request)?, &request)?;
    if let Some(priority) = params.get("wait_for_events") {
        if !PRIORITIES.iter().any(|known| known.eq_ignore_ascii_case(priority)) {
            return Err(Error::illegal_argument(format!("unknown priority [{priority}] for [wait_for_events]")));
        }
        change::commit(&coordinator, params, Task::Barrier).await?;
    }
    let is_met = |state: &ClusterState| Observed::of(state, &request).is_ok_and(|seen| conditions.hold(state, &seen));
    let waited = coordinator.view.wait_until(change::timeout(params)?, is_met).await;
    let timed_out = waited.is_err();
    let state = waited.unwrap_or_else(|state| state);

    let mut body = summary(&coordinator, &state, &request, timed_out).await?;
    if level > Level::Cluster {
        let indices = named_indices(&state, &request, EVERY_INDEX)?;
        let entries = |index: &Arc<IndexMeta>| if level == Level::Shards { 1 + index.keys.shards as usize } else { 1 };
        request.charge.add(indices.iter().map(entries).sum::<usize>() * ENTRY_BYTES / 2)?;
        let described = indices.iter().map(|index| (index.name.to_string(), index_health(&state, index, level)));
        body["indices"] = described.collect::<Map<_, _>>().into();
    }
    Ok(Response::json(&body).with_status(if timed_out { 408 } else { 200 }))
}

/// Health is not known without a master, unless the request asks only for this coordinator's view.
pub(super) async fn backlog(coordinator: &Coordinator, params: &Params) -> Result<Backlog> {
    if params.flag("local", false)? {
        return Ok(Backlog::default());
    }
    coordinator.membership.ask(change::master_timeout(params)?, |master| async move { master.backlog(()).await }).await
}

async fn summary(coordinator: &Coordinator, state: &ClusterState, request: &Request, timed_out: bool) -> Result<Value> {
    let (observed, backlog) = (Observed::of(state, request)?, backlog(coordinator, &request.params).await?);
    let has_master = coordinator.membership.master_id().is_some();
    let percent = active_percent(state.tally());
    let mut body = json!({
        "cluster_name": coordinator.config.cluster_name,
        "status": status_name(observed.health()),
        "timed_out": timed_out,
        "number_of_nodes": state.nodes().count(),
        "number_of_data_nodes": state.nodes().filter(|node| node.roles.data).count(),
        "discovered_master": has_master,
        "discovered_cluster_manager": has_master,
        "active_primary_shards": observed.tally.active_primaries,
    });
    add_counts(&mut body, observed.tally);
    body["delayed_unassigned_shards"] = observed.tally.delayed.into();
    body["number_of_pending_tasks"] = backlog.tasks.into();
    body["number_of_in_flight_fetch"] = 0.into();
    body["task_max_waiting_in_queue_millis"] = (backlog.longest_wait.as_millis() as u64).into();
    body["active_shards_percent_as_number"] = percent.into();
    if request.params.flag("human", false)? {
        body["task_max_waiting_in_queue"] = format_time(backlog.longest_wait).into();
        body["active_shards_percent"] = format!("{percent:.1}%").into();
    }
    Ok(body)
}

fn index_health(state: &ClusterState, index: &IndexMeta, level: Level) -> Value {
    let (tally, replicas) = (state.index_tally(index.id), index.settings.number_of_replicas);
    let mut body = json!({
        "status": status_name(tally.health()),
        "number_of_shards": index.keys.shards,
        "number_of_replicas": replicas,
        "active_primary_shards": tally.active_primaries,
    });
    add_counts(&mut body, tally);
    if level == Level::Shards {
        for (number, shard) in state.shards(index.id).iter().enumerate() {
            let (tally, entry) = (shard.tally(replicas), &mut body["shards"][number.to_string()]);
            *entry = json!({"status": status_name(tally.health()), "primary_active": tally.active_primaries > 0});
            add_counts(entry, tally);
        }
    }
    body
}

fn add_counts(body: &mut Value, tally: ShardTally) {
    body["active_shards"] = tally.active.into();
    body["relocating_shards"] = tally.relocating.into();
    body["initializing_shards"] = tally.initializing.into();
    body["unassigned_shards"] = tally.unassigned.into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_counts_are_compared_in_both_spellings() {
        let accepted =
            |text| (1..=3).filter(|count| parse_node_count(text).unwrap().contains(count)).collect::<Vec<_>>();
        for (texts, expected) in [
            ([">=2", "ge(2)"], &[2, 3][..]),
            (["<=2", "le(2)"], &[1, 2]),
            ([">2", "gt(2)"], &[3]),
            (["<2", "lt(2)"], &[1]),
            (["2", "+2"], &[2]),
        ] {
            assert_eq!(texts.map(accepted), [expected, expected]);
        }
        assert!(parse_node_count("ge(2").is_err());
    }
}
