//! `_nodes/{node}/shutdown`: getting a node ready to restart or to be removed.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use shoal_dsl::json::{boolean, object, string, unknown_field};
use shoal_model::units::parse_time;
use shoal_model::{Error, Result, ShutdownKind};
use shoal_rpc::allocation::{Question, ShutdownRequest};
use shoal_rpc::master::Task;

use super::ask;
use crate::Coordinator;
use crate::admin::change;
use crate::http::{Method, Request, Response, Route};

const DEFAULT_DELAY: Duration = Duration::from_secs(300);
const MAX_REASON_BYTES: usize = 1024;

pub(super) fn routes() -> Vec<Route> {
    const PATH: &str = "/_nodes/{node_id}/shutdown";
    let routes = [
        Route::new(&[Method::GET], &["/_nodes/shutdown", PATH], get),
        Route::new(&[Method::PUT, Method::DELETE], &[PATH], set),
    ];
    routes.map(|route| route.params(change::PARAMS)).into()
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let nodes = request.params.list("node_id").into_iter().filter(|name| *name != "_all").map(str::to_owned).collect();
    Ok(Response::json(&ask(&coordinator, &request.params, Question::Shutdowns(nodes)).await?))
}

async fn set(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let notice = (request.method == Method::PUT).then(|| parse(&request.required_json()?)).transpose()?;
    let node = request.params.get("node_id").unwrap_or_default().to_owned();
    change::acknowledge(&coordinator, &request.params, Task::Shutdown(ShutdownRequest { node, notice })).await
}

fn parse(body: &Value) -> Result<(ShutdownKind, String)> {
    let (mut kind, mut reason, mut delay, mut moves_unreplicated) = (String::new(), String::new(), None, false);
    for (key, value) in object("shutdown", body)? {
        match key.as_str() {
            "type" => kind = string(key, value)?.to_ascii_lowercase(),
            "reason" => reason = string(key, value)?,
            "allocation_delay" => delay = Some(parse_time(&string(key, value)?, key)?.unwrap_or(Duration::MAX)),
            "move_unreplicated" => moves_unreplicated = boolean(key, value)?,
            _ => return Err(unknown_field("shutdown", key)),
        }
    }
    let fault = match (kind.as_str(), delay) {
        _ if reason.len() > MAX_REASON_BYTES => format!("[reason] may have at most [{MAX_REASON_BYTES}] bytes"),
        ("restart", _) => {
            let delay_millis = delay.unwrap_or(DEFAULT_DELAY).as_millis().try_into().unwrap_or(u64::MAX);
            return Ok((ShutdownKind::Restart { delay_millis, moves_unreplicated }, reason));
        }
        ("drain" | "remove", None) => return Ok((ShutdownKind::Drain, reason)),
        ("drain" | "remove", Some(_)) => "[allocation_delay] applies only to a restart".to_owned(),
        _ => format!("[type] must be [restart] or [drain], but was [{kind}]"),
    };
    Err(Error::validation([fault]))
}
