//! `_nodes/hot_threads`: the threads that use the most processor time. Their names say which pool they are of.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use shoal_model::units::{format_instant, format_time};
use shoal_model::{Error, Node, Result};

use super::ask_each;
use crate::Coordinator;
use crate::admin::{change, now_millis};
use crate::http::{Method, Request, Response, Route};

const DEFAULT_INTERVAL: Duration = Duration::from_millis(500);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

pub(super) fn route() -> Route {
    let paths = &[
        "/_nodes/hot_threads",
        "/_nodes/hotthreads",
        "/_nodes/{node_id}/hot_threads",
        "/_nodes/{node_id}/hotthreads",
        "/_cluster/nodes/hot_threads",
        "/_cluster/nodes/hotthreads",
        "/_cluster/nodes/{node_id}/hot_threads",
        "/_cluster/nodes/{node_id}/hotthreads",
    ];
    let params = ["ignore_idle_threads", "interval", "snapshots", "threads", "timeout", "type"];
    Route::new(&[Method::GET], paths, hot_threads).params(&params)
}

async fn hot_threads(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, coordinator) = (&request.params, &coordinator);
    // No stacks are sampled.
    params.refuse(&["snapshots"])?;
    if let Some(kind) = params.get("type").filter(|kind| *kind != "cpu") {
        return Err(Error::unsupported(format_args!("the type [{kind}] of [hot_threads]")));
    }
    let interval = params.time("interval")?.unwrap_or(DEFAULT_INTERVAL);
    if interval.is_zero() || interval > LONGEST_INTERVAL {
        return Err(Error::illegal_argument("[interval] must be more than 0 and at most 1m"));
    }
    let count = usize::try_from(params.int("threads")?.unwrap_or(3))
        .map_err(|_| Error::illegal_argument("[threads] cannot be negative"))?;
    let ignores_idle = params.flag("ignore_idle_threads", true)?;
    let nodes = coordinator.select_nodes(&coordinator.state(), &params.list("node_id"));
    let (patience, at) = (change::timeout(params)?.saturating_add(interval), format_instant(now_millis()));
    let ask = |node: Arc<Node>| async move { coordinator.node_service(node.id)?.threads(interval).await };
    let (answers, length, mut text) = (ask_each(nodes, patience, ask).await, format_time(interval), String::new());
    for (node, threads) in &answers.each {
        let address = node.transport_address().unwrap_or_default();
        let _ = writeln!(text, "::: {{{}}}{{{}}}{{{address}}}", node.name, node.id);
        let _ = writeln!(
            text,
            "   Hot threads at {at}, interval={length}, busiestThreads={count}, ignoreIdleThreads={ignores_idle}:\n"
        );
        for thread in threads.iter().filter(|thread| !(ignores_idle && thread.cpu_time.is_zero())).take(count) {
            let (share, time) = (100.0 * thread.cpu_time.div_duration_f64(interval), format_time(thread.cpu_time));
            let name = format!("{}[{}]", thread.name, thread.id);
            let _ = writeln!(text, "   {share:4.1}% ({time} out of {length}) cpu usage by thread '{name}'");
        }
        text.push('\n');
    }
    for (node, error) in &answers.failures {
        let _ = writeln!(text, "::: {{{node}}}\n   Failed: {error}\n");
    }
    Ok(Response::text(text))
}
