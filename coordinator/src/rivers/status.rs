//! `GET /_river`: each river's definition, with the progress that its driver has, or else what was last saved.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shoal_model::{ClusterState, Node, Result};
use shoal_rivers::{Definition, Source};
use shoal_rpc::nodes::{TaskId, TaskQuery};

use super::driver::ACTION;
use super::progress::Progress;
use super::record::{RIVERS, River};
use super::supervisor::{coordinators, driver_of};
use crate::Coordinator;
use crate::admin::nodes::ask_each;
use crate::http::{Request, Response};

const ANSWER_WITHIN: Duration = Duration::from_secs(2);

pub(super) async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = coordinator.state();
    let (river, _) = River::find(&state, request.params.get("river").unwrap_or_default())?;
    Ok(Response::json(&describe(&coordinator, &state, &[river]).await?.pop().unwrap_or_default()))
}

pub(super) async fn list(coordinator: Arc<Coordinator>, _: Request) -> Result<Response> {
    let state = coordinator.state();
    let rivers: Vec<River> = state.records(RIVERS, "").map(|(_, record)| record.parse()).collect::<Result<_>>()?;
    Ok(Response::json(&json!({"rivers": describe(&coordinator, &state, &rivers).await?})))
}

async fn describe(coordinator: &Arc<Coordinator>, state: &ClusterState, rivers: &[River]) -> Result<Vec<Value>> {
    let mut nodes = coordinators(state);
    let ids: Vec<_> = rivers.iter().filter(|it| it.has_driver()).filter_map(|it| driver_of(&nodes, it.id)).collect();
    nodes.retain(|node| ids.contains(&node.id));
    let (mut live, _) = drivers(coordinator, nodes).await;
    let one = |river: &River| {
        let mut shown = json!({"name": river.name, "definition": Definition::without_secrets(&river.body)});
        river.owner.iter().for_each(|owner| shown["owner"] = owner.name().into());
        if matches!(river.definition().map(|it| it.source), Ok(Source::Postgres(_))) {
            shown["slot"] = river.outside_name().into();
        }
        // A driver that has yet to stop shows the order that it was started with.
        let is_current = |(_, status): &(TaskId, Value)| {
            status["state"] == json!(river.order) || status["state"] == "backing_off" && json!(river.order) == "running"
        };
        shown["status"] = match live.remove(&river.name).filter(is_current) {
            Some((task, status)) => {
                shown["task"] = task.to_string().into();
                status
            }
            None => Progress::of(state, &river.name)?.show(river),
        };
        Ok(shown)
    };
    rivers.iter().map(one).collect()
}

/// Their tasks and statuses by the river's name, and whether every node has answered.
async fn drivers(coordinator: &Arc<Coordinator>, nodes: Vec<Arc<Node>>) -> (HashMap<String, (TaskId, Value)>, bool) {
    let query = &TaskQuery { actions: vec![ACTION.to_owned()], is_detailed: true, ..TaskQuery::default() };
    let ask = |node: Arc<Node>| async move { coordinator.node_service(node.id)?.tasks(query.clone()).await };
    let answers = ask_each(nodes, ANSWER_WITHIN, ask).await;
    let reports = answers.each.into_iter().flat_map(|(_, reports)| reports);
    let statuses = reports.filter_map(|report| Some((report.id, report.details?.status?)));
    let named = statuses.filter_map(|(id, status)| Some((status["river"].as_str()?.to_owned(), (id, status))));
    (named.collect(), answers.failures.is_empty())
}

/// Whether the river is known to have no driver, within this time.
pub(super) async fn await_driver(coordinator: &Arc<Coordinator>, river: &River, patience: Duration) -> bool {
    let wait = async {
        loop {
            let (live, is_whole) = drivers(coordinator, coordinators(&coordinator.state())).await;
            if is_whole && !live.contains_key(&river.name) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(patience, wait).await.is_ok()
}
