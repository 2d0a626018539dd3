//! Asking something of every shard of some indices, in one request to each node.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use hyper::StatusCode;
use serde_json::{Value, json};
use shoal_model::{Access, Assignment, ClusterState, Error, ErrorKind, Health, IndexMeta, NodeId, Result, ShardId};
use shoal_rpc::DataService;
use shoal_rpc::shards::OfShards;

use crate::Coordinator;
use crate::http::Request;
use crate::resolve::IndexOptions;

/// A shard, the node that was asked unless there was none, and what went wrong.
pub(crate) type Failure = (ShardId, Option<NodeId>, Error);

pub(super) struct Answers<T> {
    pub succeeded: BTreeMap<(ShardId, NodeId), T>,
    /// A replica that is missing, or a shard that is still being created, is neither here nor in `succeeded`.
    pub failed: Vec<Failure>,
}

impl<T> Default for Answers<T> {
    fn default() -> Self {
        Self { succeeded: BTreeMap::new(), failed: Vec::new() }
    }
}

impl<T> Answers<T> {
    pub fn of_shard(&self, shard: ShardId) -> impl Iterator<Item = (NodeId, &T)> {
        let nodes = (shard, NodeId([0; 16]))..=(shard, NodeId([u8::MAX; 16]));
        self.succeeded.range(nodes).map(|((_, node), answer)| (*node, answer))
    }
}

/// Asks those copies of `shards` that are `wanted`, which is told whether each is the primary.
pub(super) async fn broadcast<T, F>(
    coordinator: &Coordinator,
    state: &ClusterState,
    shards: Vec<ShardId>,
    wanted: impl Fn(&Assignment, bool) -> bool,
    ask: impl Fn(Arc<dyn DataService>, OfShards) -> F,
) -> Answers<T>
where
    F: Future<Output = Result<Vec<Result<T>>>>,
{
    let (mut answers, mut nodes) = (Answers::default(), BTreeMap::<NodeId, Vec<ShardId>>::new());
    for (shard, routing) in shards.into_iter().filter_map(|shard| Some((shard, state.shard(shard)?))) {
        let copies = routing.assignments().filter(|copy| wanted(copy, routing.primary == Some(**copy)));
        copies.for_each(|copy| nodes.entry(copy.node).or_default().push(shard));
        if routing.tally(0).health() == Health::Red {
            let why = routing.failure.as_deref().unwrap_or("the shard is being opened");
            answers.failed.push((shard, None, Error::new(ErrorKind::NoShardAvailable, why)));
        }
    }
    let mut calls = Vec::new();
    for (node, shards) in nodes {
        let version = shards.iter().map(|shard| state.version_of(*shard)).max().unwrap_or_default();
        let request = OfShards { state: version, shards: shards.clone() };
        let call = coordinator.transport.data(node).map(|service| ask(service, request));
        calls.push(async move { (node, shards, async { call?.await }.await) });
    }
    for (node, shards, outcome) in join_all(calls).await {
        let outcomes = outcome.unwrap_or_else(|error| shards.iter().map(|_| Err(error.clone())).collect());
        for (shard, outcome) in shards.into_iter().zip(outcomes) {
            match outcome {
                Ok(answer) => drop(answers.succeeded.insert((shard, node), answer)),
                Err(error) => answers.failed.push((shard, Some(node), error)),
            }
        }
    }
    answers
}

/// The value of `_shards`. `total` counts the copies that were meant, whether or not they are assigned.
pub(super) fn summary(state: &ClusterState, total: u64, successful: u64, failed: &[Failure]) -> Value {
    let mut summary = json!({"total": total, "successful": successful, "failed": failed.len()});
    let describe = |(shard, node, error): &Failure| {
        let phrase = StatusCode::from_u16(error.status()).ok().and_then(|status| status.canonical_reason());
        let mut failure = json!({
            "shard": shard.number,
            "index": state.index(shard.index).map(|index| &index.name),
            "status": phrase.map(|phrase| phrase.to_uppercase().replace(' ', "_")),
            "reason": error.to_json(),
        });
        node.iter().for_each(|node| failure["node"] = json!(node));
        failure
    };
    if !failed.is_empty() {
        summary["failures"] = failed.iter().map(describe).collect();
    }
    summary
}

/// The indices that the path names, if no block hides their metadata.
pub(super) fn reportable(
    state: &ClusterState,
    request: &Request,
    defaults: IndexOptions,
) -> Result<Vec<Arc<IndexMeta>>> {
    let indices = super::named_indices(state, request, defaults)?;
    indices.iter().try_for_each(|index| index.check_block(Access::ReadMetadata))?;
    Ok(indices)
}

pub(super) fn shards_of(indices: &[Arc<IndexMeta>]) -> Vec<ShardId> {
    indices.iter().flat_map(|index| index.shards()).collect()
}

pub(super) fn copies(state: &ClusterState, indices: &[Arc<IndexMeta>]) -> u64 {
    indices.iter().map(|index| state.index_tally(index.id).copies()).sum()
}
