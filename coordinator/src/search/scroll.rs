//! Continuing and clearing scrolls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use shoal_dsl::json::{Object, one_or_many, scalar_text, token};
use shoal_model::units::parse_time;
use shoal_model::{Error, ErrorKind, NodeId, Result};
use shoal_rpc::search::{ContextId, Release, Reply, ScrollRequest};

use super::check_keep_alive;
use super::failures::Shards;
use super::gather::{Answer, Gather, Origin};
use super::render::{self, Style};
use super::scroll_id::{self, Contexts, Part};
use crate::Coordinator;
use crate::http::{Request, Response};
use crate::security::permit::Permit;

pub(super) async fn next_page(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let started = Instant::now();
    let style = Style::of(&request.params)?;
    let mut id = request.params.get("scroll_id").map(str::to_owned);
    let mut keep_alive = request.params.time("scroll")?;
    for (key, value) in body(&request)? {
        match (key.as_str(), value) {
            ("scroll_id", Value::String(text)) => id = Some(text),
            ("scroll", Value::String(text)) => keep_alive = Some(parse_time(&text, "scroll")?.unwrap_or(Duration::MAX)),
            (_, value) => return Err(unknown_parameter(&key, &value)),
        }
    }
    let id = id.ok_or_else(|| Error::validation(["scrollId is missing"]))?;
    let id = Permit::current()?.unseal(&id)?.to_owned();
    let parts = scroll_id::decode(&id)?;

    keep_alive.map(|keep_alive| check_keep_alive(&coordinator.state(), keep_alive)).transpose()?;
    let mut answer = turn_page(&coordinator, &parts, keep_alive, true).await?;
    // A page that does not ask to keep the scroll is its last.
    match keep_alive {
        Some(_) => answer.scroll_id = Some(id),
        None => _ = release(&coordinator, by_node(parts)).await,
    }
    render::search(&coordinator, answer, style, started, &request.charge).await.map(Response::json_bytes)
}

/// A scroll's snapshots are on its nodes alone, so there is no other copy to turn to.
pub(super) async fn turn_page(
    coordinator: &Coordinator,
    parts: &[Part],
    keep_alive: Option<Duration>,
    allow_partial: bool,
) -> Result<Answer> {
    let (state, alone) = (coordinator.state(), parts.len() == 1);
    let mut shards = Shards::new(state.clone(), parts.iter().map(|part| part.shards as usize).sum(), allow_partial);
    let (mut replies, state) = (FuturesUnordered::new(), &state);
    for &Part { node, context, shards } in parts {
        let reply = async move {
            let left = || Error::new(ErrorKind::SearchContextMissing, format!("node [{node}] has left the cluster"));
            state.node(node).ok_or_else(left)?;
            let request = ScrollRequest { context, keep_alive, alone };
            coordinator.transport.data(node)?.scroll(request).await
        };
        replies.push(async move { (node, shards as usize, reply.await) });
    }
    let (mut gather, mut source) = (Gather::new(coordinator), None);
    let no_source = || Error::new(ErrorKind::IllegalState, "no node said what the scroll searches for");
    while let Some((node, shard_count, reply)) = replies.next().await {
        match reply {
            Ok(Reply { mut answer, failures, .. }) => {
                let shard_count = shard_count.saturating_sub(failures.len());
                shards.failed_on(node, failures);
                let source = source.insert(answer.source.take().ok_or_else(no_source)?);
                gather.absorb(Origin { node, shard_count, shards: Vec::new(), patience: None }, answer, source).await?;
            }
            Err(error) => shards.node_failed(node, shard_count, &[], error),
        }
    }
    shards.check(false)?;
    gather.fetch(0, true, &mut shards).await;
    shards.check(false)?;
    let (source, results) = (source.ok_or_else(no_source)?, gather.results);
    Ok(Answer { source, shards, results, is_scroll: true, scroll_id: None, shows_reduce_phases: false })
}

/// Makes a scroll end when the result is dropped.
pub(super) fn adopt(coordinator: &Coordinator, id: &str) -> Result<Contexts> {
    let mut contexts = Contexts::new(coordinator.transport.clone());
    contexts.add(scroll_id::decode(id)?);
    Ok(contexts)
}

/// The ids in a body whose only key is `name`.
pub(super) fn ids_in(request: &Request, name: &str) -> Result<Option<Vec<String>>> {
    let mut ids = None;
    for (key, value) in body(request)? {
        if key != name {
            return Err(unknown_parameter(&key, &value));
        }
        let texts = one_or_many(&value).iter().map(|id| scalar_text(id).map(String::from)).collect::<Option<_>>();
        let not_ids = || Error::illegal_argument(format!("{name} array element should only contain {name}"));
        ids = Some(texts.ok_or_else(not_ids)?);
    }
    Ok(ids)
}

pub(super) async fn clear(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let in_url = || request.params.list("scroll_id").into_iter().map(str::to_owned).collect();
    let ids = ids_in(&request, "scroll_id")?.unwrap_or_else(in_url);
    let permit = Permit::current()?;
    let releases = match &ids[..] {
        [] => return Err(Error::validation(["no scroll ids specified"])),
        [all] if all == "_all" => {
            permit.check_cluster("cluster:admin/search_context/clear")?;
            let state = coordinator.state();
            state.nodes().filter(|node| node.roles.data).map(|node| (node.id, Release::AllScrolls)).collect()
        }
        ids => {
            by_node(ids.iter().map(|id| scroll_id::decode(permit.unseal(id)?)).collect::<Result<Vec<_>>>()?.concat())
        }
    };
    let outcomes = release(&coordinator, releases).await;
    let freed: usize = outcomes.iter().flatten().sum();
    let body = json!({ "succeeded": outcomes.iter().all(Result::is_ok), "num_freed": freed });
    Ok(Response::json(&body).with_status(if freed == 0 { 404 } else { 200 }))
}

fn by_node(parts: Vec<Part>) -> Vec<(NodeId, Release)> {
    let mut nodes: BTreeMap<NodeId, Vec<ContextId>> = BTreeMap::new();
    parts.into_iter().for_each(|part| nodes.entry(part.node).or_default().push(part.context));
    nodes.into_iter().map(|(node, contexts)| (node, Release::These(contexts))).collect()
}

pub(super) async fn release(coordinator: &Coordinator, releases: Vec<(NodeId, Release)>) -> Vec<Result<usize>> {
    let send = |(node, contexts)| async move { coordinator.transport.data(node)?.release(contexts).await };
    join_all(releases.into_iter().map(send)).await
}

fn body(request: &Request) -> Result<Object> {
    let unreadable = |cause: Error| match cause.status() {
        400 => Error::illegal_argument("Failed to parse request body").caused_by(cause),
        _ => cause,
    };
    match request.json().map_err(unreadable)? {
        None => Ok(Object::new()),
        Some(Value::Object(body)) => Ok(body),
        Some(_) => Err(Error::illegal_argument("Malformed content, must start with an object")),
    }
}

fn unknown_parameter(key: &str, value: &Value) -> Error {
    let found = token(value);
    Error::illegal_argument(format!(
        "Unknown parameter [{key}] in request body or parameter is of the wrong type[{found}] "
    ))
}
