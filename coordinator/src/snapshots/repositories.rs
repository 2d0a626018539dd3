//! Registering, verifying and cleaning up repositories.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Map, json};
use shoal_model::restore::{REPOSITORY, RepositorySpec, SnapshotId};
use shoal_model::{ClusterState, Error, ErrorKind, Expected, Node, Result};
use shoal_repository::Repository;
use shoal_rpc::master::Task;
use shoal_rpc::snapshots::Probe;
use shoal_source::glob;

use super::body::{Body, scalar};
use super::job::{FAILED, RUNNING};
use super::{detached, name_fault, open_named, restore};
use crate::Coordinator;
use crate::admin::change;
use crate::http::{Request, Response};

/// More than a node takes to give up on its store.
const LONGEST_PROBE: Duration = Duration::from_secs(90);

/// No pattern means all.
pub(crate) fn find(state: &ClusterState, patterns: &[&str]) -> Result<Vec<RepositorySpec>> {
    for name in patterns.iter().filter(|pattern| !pattern.contains('*') && **pattern != "_all") {
        RepositorySpec::find(state, name)?;
    }
    let is_wanted = |name: &str| patterns.is_empty() || patterns.iter().any(|it| *it == "_all" || glob(it, name));
    state.records(REPOSITORY, "").filter(|(name, _)| is_wanted(name)).map(|(_, record)| record.parse()).collect()
}

pub(super) async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    request.params.bool("local")?;
    change::master_timeout(&request.params)?;
    let found = find(&coordinator.state(), &request.params.list("repository"))?;
    let describe = |spec: RepositorySpec| (spec.name, json!({"type": spec.kind, "settings": spec.settings}));
    Ok(Response::json(&found.into_iter().map(describe).collect::<Map<_, _>>().into()))
}

pub(super) async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (name, mut body) = (request.params.get("repository").unwrap_or_default(), Body::new(request.json()?)?);
    let kind = body.text("type")?.ok_or_else(|| Error::validation(["type is missing"]))?;
    let settings = body.object("settings")?.unwrap_or_default().into_iter().filter(|(_, value)| !value.is_null());
    let settings = settings.map(|(key, value)| scalar(&key, value).map(|text| (key, text))).collect::<Result<_>>()?;
    let should_verify = body.flag("verify", request.params.flag("verify", true)?)?;
    body.finish()?;
    if let Some(fault) = name_fault(name) {
        return Err(Error::new(ErrorKind::Repository, format!("[{name}] {fault}")));
    }
    let spec = RepositorySpec { name: name.to_owned(), kind, settings };
    let repository = Repository::open(&spec).await?;
    if should_verify {
        detached(probe(coordinator.clone(), repository, spec.clone())).await?;
    }
    let state = coordinator.state();
    if RepositorySpec::find(&state, name).is_ok_and(|old| old != spec) {
        check_is_idle(&state, name)?;
    }
    let edit = REPOSITORY.put(name, Expected::Anything, &spec)?;
    change::acknowledge(&coordinator, &request.params, Task::EditRecords(vec![edit])).await
}

/// What is in the store stays.
pub(super) async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, patterns, mut edits) = (coordinator.state(), request.params.list("repository"), Vec::new());
    // To a listing, no name means all.
    if patterns.is_empty() {
        return Err(Error::validation(["name is missing"]));
    }
    for RepositorySpec { name, .. } in find(&state, &patterns)? {
        check_is_idle(&state, &name)?;
        edits.push(REPOSITORY.delete(&name, Expected::Anything));
        edits.extend(state.records(FAILED, &format!("{name}/")).map(|(key, _)| FAILED.delete(key, Expected::Anything)));
    }
    change::acknowledge(&coordinator, &request.params, Task::EditRecords(edits)).await
}

fn check_is_idle(state: &ClusterState, name: &str) -> Result<()> {
    let is_written = state.records(RUNNING, &format!("{name}/")).next().is_some();
    if is_written || restore::sources_in_use(state).any(|source| source.repository == name) {
        let reason = format!("trying to modify or unregister repository [{name}] that is currently used");
        return Err(Error::new(ErrorKind::IllegalState, reason));
    }
    Ok(())
}

pub(super) async fn verify(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    change::timeout(&request.params)?;
    let (repository, _) = open_named(&coordinator, &request).await?;
    let spec = RepositorySpec::find(&coordinator.state(), repository.name())?;
    let nodes = detached(probe(coordinator, repository, spec)).await?;
    let nodes: Map<_, _> = nodes.iter().map(|node| (node.id.to_string(), json!({"name": node.name}))).collect();
    Ok(Response::json(&json!({"nodes": nodes})))
}

/// Returns the data nodes, which have all passed.
async fn probe(coordinator: Arc<Coordinator>, repository: Repository, spec: RepositorySpec) -> Result<Vec<Arc<Node>>> {
    let failed = |node: &Node, cause| {
        let reason = format!("[{}] is not accessible on node [{}]", spec.name, node.name);
        Error::new(ErrorKind::RepositoryVerification, reason).caused_by(cause)
    };
    let (here, token) = (coordinator.membership.node(), (!repository.is_read_only()).then(SnapshotId::random));
    let nodes: Vec<_> = coordinator.state().nodes().filter(|node| node.roles.data).cloned().collect();
    let ask = async |node: &Node| {
        let call = coordinator.transport.data(node.id)?;
        let answer =
            tokio::time::timeout(LONGEST_PROBE, call.probe_repository(Probe { repository: spec.clone(), token }));
        answer.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::Timeout, "the node did not answer")))
    };
    repository.catalog().await.map_err(|cause| failed(here, cause))?;
    if let Some(token) = token {
        repository.begin_probe(token).await.map_err(|cause| failed(here, cause))?;
    }
    let answers = join_all(nodes.iter().map(|node| ask(node))).await;
    if let Some(token) = token {
        repository.end_probe(token).await.map_err(|cause| failed(here, cause))?;
    }
    nodes.iter().zip(answers).try_for_each(|(node, answer)| answer.map_err(|cause| failed(node, cause)))?;
    Ok(nodes)
}

pub(super) async fn cleanup(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    change::timeout(&request.params)?;
    let (repository, _) = open_named(&coordinator, &request).await?;
    let deleted = detached(async move { repository.collect_garbage().await }).await?;
    Ok(Response::json(&json!({"results": {"deleted_bytes": deleted.bytes, "deleted_blobs": deleted.count}})))
}
