//! `_nodes/usage`: how often each coordinator has answered each route.

use std::sync::Arc;

use serde_json::json;
use shoal_model::{Error, Node, Result};

use super::{Survey, survey};
use crate::Coordinator;
use crate::admin::{change, now_millis};
use crate::http::{Method, Request, Response, Route};

pub(super) fn route() -> Route {
    let paths =
        &["/_nodes/usage", "/_nodes/usage/{metric}", "/_nodes/{node_id}/usage", "/_nodes/{node_id}/usage/{metric}"];
    Route::new(&[Method::GET], paths, usage).params(&["timeout"])
}

async fn usage(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let params = &request.params;
    if let Some(metric) = params.list("metric").into_iter().find(|name| !matches!(*name, "_all" | "rest_actions")) {
        return Err(Error::unsupported(format_args!("the metric [{metric}] of [_nodes/usage]")));
    }
    let mut nodes = coordinator.select_nodes(&coordinator.state(), &params.list("node_id"));
    nodes.retain(|node| node.roles.coordinator);
    let answers = survey(&coordinator, nodes, change::timeout(params)?, true, None).await;
    let describe = |_: &Node, survey: &Survey| {
        let (since, routes) = survey.condition.as_ref().map(|it| (it.started_millis, &it.routes)).unzip();
        json!({"timestamp": now_millis(), "since": since, "rest_actions": routes})
    };
    Ok(Response::json(&answers.to_json(&coordinator, describe)))
}
