//! Which shards answered a search, and whether enough of them did.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::{ClusterState, Error, ErrorKind, NodeId, Result, ShardId};
use shoal_rpc::search::ShardFailure;

pub(super) struct Shards {
    pub state: Arc<ClusterState>,
    pub total: usize,
    pub failed: usize,
    allow_partial: bool,
    failures: Vec<Failure>,
}

struct Failure {
    /// A scroll id names nodes and not their shards.
    shard: Option<ShardId>,
    node: Option<NodeId>,
    error: Error,
}

impl Shards {
    pub fn new(state: Arc<ClusterState>, total: usize, allow_partial: bool) -> Self {
        Self { state, total, failed: 0, allow_partial, failures: Vec::new() }
    }

    pub fn unavailable(&mut self, shard: ShardId) {
        let why = self.state.shard(shard).and_then(|routing| routing.failure.as_deref());
        let mut error = Error::new(ErrorKind::NoShardAvailable, why.unwrap_or("no copy of the shard has started"));
        if let Some(index) = self.state.index(shard.index) {
            error = error.in_shard(index, shard.number);
        }
        self.failed += 1;
        self.failures.push(Failure { shard: Some(shard), node: None, error });
    }

    pub fn failed_on(&mut self, node: NodeId, failures: Vec<ShardFailure>) {
        self.failed += failures.len();
        let named = |ShardFailure { shard, error }| Failure { shard: Some(shard), node: Some(node), error };
        self.failures.extend(failures.into_iter().map(named));
    }

    /// A node failed as a whole with `count` shards, of which `known` are known by id.
    pub fn node_failed(&mut self, node: NodeId, count: usize, known: &[ShardId], error: Error) {
        self.failed += count;
        if known.is_empty() {
            return self.failures.push(Failure { shard: None, node: None, error });
        }
        let named = |shard: &ShardId| Failure { shard: Some(*shard), node: Some(node), error: error.clone() };
        self.failures.extend(known.iter().map(named));
    }

    /// The failures whose shard and node are known, in the order they came.
    pub fn known_failures(&self) -> impl Iterator<Item = (ShardId, NodeId, &Error)> {
        self.failures.iter().filter_map(|failure| Some((failure.shard?, failure.node?, &failure.error)))
    }

    pub fn first_error(&self) -> Option<Error> {
        self.failures.first().map(|failure| failure.error.clone())
    }

    /// Takes out the shards that found fault with the request, which then count as having answered.
    pub fn take_refusals(&mut self) -> Vec<(ShardId, Error)> {
        let refusals = self.failures.extract_if(.., |failure| failure.error.status() == 400);
        let refusals: Vec<_> = refusals.filter_map(|failure| Some((failure.shard?, failure.error))).collect();
        self.failed -= refusals.len();
        refusals
    }

    /// Of two searches of the same shards that make one answer, reports the one that lost more.
    pub fn keep_worse(&mut self, other: Self) {
        if other.failed > self.failed {
            (self.failed, self.failures) = (other.failed, other.failures);
        }
    }

    /// The `_shards` of a request that searches nothing, and so skips nothing.
    pub fn to_broadcast_json(&self) -> Value {
        let Self { total, failed, .. } = *self;
        let mut json = json!({"total": total, "successful": total - failed, "failed": failed});
        if failed > 0 {
            json["failures"] = self.grouped_failures();
        }
        json
    }

    /// Fails the search if no shard is left, or if its answer is partial and may not be.
    pub fn check(&self, timed_out: bool) -> Result<()> {
        match self.failed {
            0 if timed_out && !self.allow_partial => Err(self.error("Time exceeded")),
            0 => Ok(()),
            failed if failed >= self.total => Err(self.error("all shards failed")),
            _ if self.allow_partial => Ok(()),
            _ => Err(self.error("Partial shards failure")),
        }
    }

    /// One entry for each index and reason.
    pub fn grouped_failures(&self) -> Value {
        let mut failures: Vec<_> = self.failures.iter().map(|failure| (self.index_name(failure), failure)).collect();
        failures.sort_by_key(|(index, failure)| (*index, failure.shard));
        let mut seen = HashSet::new();
        failures.retain(|(index, failure)| seen.insert((*index, failure.error.kind(), failure.error.reason())));
        let entry = |(index, failure): (Option<&str>, &Failure)| {
            let mut entry =
                json!({ "shard": failure.shard.map_or(-1, |shard| i64::from(shard.number)), "index": index });
            if let Some(node) = failure.node {
                entry["node"] = node.to_string().into();
            }
            entry["reason"] = failure.error.to_json();
            entry
        };
        failures.into_iter().map(entry).collect()
    }

    fn index_name(&self, failure: &Failure) -> Option<&str> {
        Some(&self.state.index(failure.shard?.index)?.name)
    }

    fn error(&self, reason: &str) -> Error {
        let error = Error::new(ErrorKind::SearchPhaseExecution, reason)
            .with("phase", "query")
            .with("grouped", true)
            .with("failed_shards", self.grouped_failures());
        // A fault of the server says more than a fault of the request.
        let errors = || self.failures.iter().map(|failure| &failure.error);
        match errors().find(|error| error.status() >= 500).or_else(|| errors().next()) {
            Some(cause) => error.with_status(cause.status()).caused_by(as_cause(cause)),
            None => error,
        }
    }
}

/// OpenSearch wraps the errors that come from Java in one of its own, which looks the same. Clients read both levels.
fn as_cause(error: &Error) -> Error {
    match error.kind() {
        ErrorKind::IllegalArgument | ErrorKind::NumberFormat => error.clone().caused_by(error.clone()),
        _ => error.clone(),
    }
}
