//! `_tasks`: listing, reading and cancelling the tasks of every coordinator.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use shoal_model::{Error, ErrorKind, Node, Result};
use shoal_rpc::nodes::{TaskId, TaskOrder, TaskQuery, TaskReport};

use super::jobs::stored_result;
use super::render::{self, Grouping};
use crate::Coordinator;
use crate::admin::nodes::{Answers, ask_each};
use crate::http::{Params, Request, Response};
use crate::security::permit::Permit;

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
/// Beyond any wait, for the call itself.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);
/// Roughly what a task takes as a report, as a tree of values and as text.
const TASK_BYTES: usize = 4 << 10;

/// `None` for an id that is well formed, and names a node that no Shoal could have.
fn parse_id(text: &str) -> Result<Option<TaskId>> {
    let parts = text.split_once(':').and_then(|(node, number)| Some((node, number.parse().ok()?)));
    let (node, number) = parts.ok_or_else(|| Error::illegal_argument(format!("malformed task id {text}")))?;
    Ok(node.parse().ok().map(|node| TaskId { node, number }))
}

fn wait_of(params: &Params) -> Result<Option<Duration>> {
    let patience = params.time("timeout")?.unwrap_or(DEFAULT_WAIT);
    Ok(params.flag("wait_for_completion", false)?.then_some(patience))
}

/// The task's number, and its node if that is in the cluster.
fn locate(coordinator: &Coordinator, text: &str) -> Result<Option<(u64, Arc<Node>)>> {
    Ok(parse_id(text)?.and_then(|id| Some((id.number, coordinator.state().node(id.node)?.clone()))))
}

pub(crate) async fn ask(
    coordinator: &Arc<Coordinator>,
    nodes: Vec<Arc<Node>>,
    query: &TaskQuery,
) -> Answers<Vec<TaskReport>> {
    let patience = query.wait.unwrap_or_default().saturating_add(ANSWER_WITHIN);
    let of_node = |node: Arc<Node>| async move {
        if !node.roles.coordinator {
            return Ok(Vec::new());
        }
        coordinator.node_service(node.id)?.tasks(query.clone()).await
    };
    ask_each(nodes, patience, of_node).await
}

/// Gives an order to the tasks that the request names or filters for.
pub(crate) async fn gather(
    coordinator: &Arc<Coordinator>,
    request: &Request,
    order: TaskOrder,
    is_detailed: bool,
) -> Result<Answers<Vec<TaskReport>>> {
    let params = &request.params;
    let actions = params.list("actions").into_iter().map(str::to_owned).collect();
    let owner = Permit::current()?.confinement();
    let mut query = TaskQuery { actions, owner, order, is_detailed, wait: wait_of(params)?, ..TaskQuery::default() };
    if let Some(parent) = params.get("parent_task_id") {
        let Some(parent) = parse_id(parent)? else { return Ok(Answers::default()) };
        query.parent = Some(parent);
    }
    let Some(id) = params.get("task_id") else {
        let nodes = coordinator.select_nodes(&coordinator.state(), &params.list("nodes"));
        let answers = ask(coordinator, nodes, &query).await;
        request.charge.add(answers.each.iter().map(|(_, reports)| reports.len() * TASK_BYTES).sum())?;
        return Ok(answers);
    };
    let mut answers = Answers::default();
    if let Some((number, node)) = locate(coordinator, id)? {
        answers = ask(coordinator, vec![node], &TaskQuery { number: Some(number), ..query }).await;
    }
    if answers.failures.is_empty() && answers.each.iter().all(|(_, reports)| reports.is_empty()) {
        let node = id.split(':').next().unwrap_or_default().to_owned();
        answers.failures.push((node, Error::new(ErrorKind::ResourceNotFound, format!("task [{id}] is not found"))));
    }
    Ok(answers)
}

/// Answers with the tasks that took the order.
pub(crate) async fn order(coordinator: &Arc<Coordinator>, request: &Request, order: TaskOrder) -> Result<Response> {
    let params = &request.params;
    let (grouping, human) = (Grouping::of(params)?, params.flag("human", false)?);
    let is_detailed = params.flag("detailed", matches!(order, TaskOrder::Rethrottle(_)))?;
    let answers = gather(coordinator, request, order, is_detailed).await?;
    let shows_idle = order == TaskOrder::Report && !params.has("actions") && !params.has("parent_task_id");
    Ok(Response::json(&render::listing(&answers, grouping, shows_idle, human)))
}

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    order(&coordinator, &request, TaskOrder::Report).await
}

pub(super) async fn cancel(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let owner = Permit::current()?.confinement();
    if let Some(id) = request.params.get("task_id").map(parse_id).transpose()?.flatten()
        && let Some(task) = crate::rebuilds::cancel_task(&coordinator, id, owner.as_deref()).await?
    {
        return Ok(Response::json(&json!({"nodes": {id.node.to_string(): {"tasks": {id.to_string(): task}}}})));
    }
    order(&coordinator, &request, TaskOrder::Cancel).await
}

pub(super) async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (id, human) = (request.params.get("task_id").unwrap_or_default(), request.params.flag("human", false)?);
    let (wait, home) = (wait_of(&request.params)?, locate(&coordinator, id)?);
    let (mut answers, owner) = (Answers::default(), Permit::current()?.confinement());
    if let Some((number, node)) = home.clone() {
        let query =
            TaskQuery { number: Some(number), owner: owner.clone(), is_detailed: true, wait, ..TaskQuery::default() };
        answers = ask(&coordinator, vec![node], &query).await;
    }
    let found = answers.each.into_iter().flat_map(|(_, reports)| reports).next();
    let shown = found.map(|task| json!({"completed": wait.is_some(), "task": render::task(&task, human)}));
    if let Some(running) = shown.as_ref().filter(|_| wait.is_none()) {
        return Ok(Response::json(running));
    }
    if let Some(id) = parse_id(id)?.filter(|_| answers.failures.is_empty())
        && let Some(rebuild) = crate::rebuilds::as_task(&coordinator, id, owner.as_deref(), wait).await?
    {
        return Ok(Response::json(&rebuild));
    }
    if let Some(stored) = stored_result(&coordinator, id, owner).await? {
        return Ok(Response::json(&stored));
    }
    let reason = match (shown, answers.failures.pop(), home) {
        (Some(ended), ..) => return Ok(Response::json(&ended)),
        (_, Some((_, error)), _) => return Err(error),
        (.., Some(_)) => format!("task [{id}] isn't running and hasn't stored its results"),
        (.., None) => format!("task [{id}] belongs to a node that is not in the cluster, and has no stored result"),
    };
    Err(Error::new(ErrorKind::ResourceNotFound, reason))
}
