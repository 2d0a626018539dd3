//! Having each primary copy its shard, and following the primaries when they move.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use shoal_model::restore::{Blob, RepositorySpec, SnapshotId, StoredShard};
use shoal_model::{ClusterState, Error, ErrorKind, NodeId, Result, ShardId, StateVersion};
use shoal_rpc::snapshots::{Upload, Uploaded};
use tokio::time::{Instant, sleep, timeout};

use super::job::Job;
use crate::Coordinator;

/// How long a shard may go without a primary that answers.
const LONGEST_TROUBLE: Duration = Duration::from_secs(60);
const LONGEST_CALL: Duration = Duration::from_secs(45);
const RETRY_AFTER: Duration = Duration::from_millis(250);

pub(super) struct Ended {
    pub node: Option<NodeId>,
    pub outcome: Result<StoredShard>,
}

struct Waiting {
    known: Vec<Blob>,
    /// Where it has begun. That node finishes it, even once it is no longer the primary's.
    node: Option<NodeId>,
    troubled_since: Option<Instant>,
}

pub(super) struct Uploads<'a> {
    coordinator: &'a Coordinator,
    job: &'a Job,
    repository: RepositorySpec,
    waiting: BTreeMap<ShardId, Waiting>,
    ended: BTreeMap<ShardId, Ended>,
    /// These are asked even once they are done, so that they keep their results for whoever takes over.
    nodes: BTreeSet<NodeId>,
    newest: StateVersion,
}

impl<'a> Uploads<'a> {
    /// `shards` come with what the repository has of each.
    pub fn new(
        coordinator: &'a Coordinator,
        job: &'a Job,
        repository: RepositorySpec,
        shards: Vec<(ShardId, Vec<Blob>)>,
    ) -> Self {
        let wait = |(shard, known)| (shard, Waiting { known, node: None, troubled_since: None });
        let (waiting, newest) = (shards.into_iter().map(wait).collect(), StateVersion::default());
        Self { coordinator, job, repository, waiting, ended: BTreeMap::new(), nodes: BTreeSet::new(), newest }
    }

    /// With a state version that is as new as every shard.
    pub async fn run(mut self) -> (BTreeMap<ShardId, Ended>, StateVersion) {
        while !self.waiting.is_empty() {
            let (began, coordinator) = (Instant::now(), self.coordinator);
            let ask = |(node, request): (NodeId, Upload)| async move {
                let awaited = request.awaited.clone();
                let answer =
                    timeout(LONGEST_CALL, async { coordinator.transport.data(node)?.upload(request).await }).await;
                (
                    node,
                    awaited,
                    answer.unwrap_or_else(|_| Err(Error::new(ErrorKind::Timeout, "the node did not answer"))),
                )
            };
            for (node, awaited, answer) in join_all(self.requests(&coordinator.state()).into_iter().map(ask)).await {
                self.take_answer(node, awaited, answer);
            }
            if !self.waiting.is_empty() {
                sleep(RETRY_AFTER.saturating_sub(began.elapsed())).await;
            }
        }
        (self.ended, self.newest)
    }

    fn requests(&mut self, state: &ClusterState) -> BTreeMap<NodeId, Upload> {
        let (repository, snapshot) = (&self.repository, self.job.id);
        let blank = || Upload {
            state: state.version,
            repository: repository.clone(),
            snapshot,
            begin: vec![],
            awaited: vec![],
        };
        let mut requests: BTreeMap<_, _> = self.nodes.iter().map(|node| (*node, blank())).collect();
        let mut unassigned = Vec::new();
        for (&shard, waiting) in &mut self.waiting {
            let primary = state.shard(shard).and_then(|routing| routing.primary);
            match (waiting.node, primary) {
                (Some(node), _) => requests.entry(node).or_insert_with(blank).awaited.push(shard),
                (None, Some(primary)) if primary.is_started() => {
                    let request = requests.entry(primary.node).or_insert_with(blank);
                    request.begin.push((shard, waiting.known.clone()));
                    request.awaited.push(shard);
                    waiting.node = Some(primary.node);
                }
                // It is opening, which ends one way or the other.
                (None, Some(_)) => {}
                (None, None) => unassigned.push((shard, self.job.partial && waiting.troubled_since.is_none())),
            }
        }
        for (shard, is_excused) in unassigned {
            let outcome = Err(Error::new(ErrorKind::UnavailableShards, "primary shard is not allocated"));
            self.settle(shard, Ended { node: None, outcome }, !is_excused);
        }
        self.nodes.extend(requests.keys());
        requests
    }

    fn take_answer(&mut self, node: NodeId, awaited: Vec<ShardId>, answer: Result<Uploaded>) {
        use ErrorKind::{NodeNotConnected, NotPrimary, Timeout};
        let mut ended: BTreeMap<_, _> = match answer {
            Ok(Uploaded { state, ended }) => {
                self.newest = self.newest.max(state);
                ended.into_iter().collect()
            }
            Err(error) => {
                self.nodes.remove(&node);
                awaited.iter().map(|shard| (*shard, Err(error.clone()))).collect()
            }
        };
        for shard in awaited {
            match ended.remove(&shard) {
                None => drop(self.waiting.entry(shard).and_modify(|waiting| waiting.troubled_since = None)),
                Some(outcome) => {
                    let kind = outcome.as_ref().err().map(Error::kind);
                    let may_pass = matches!(kind, Some(NodeNotConnected | NotPrimary | Timeout));
                    self.settle(shard, Ended { node: Some(node), outcome }, may_pass);
                }
            }
        }
    }

    /// A failure that may pass counts only once it has lasted.
    fn settle(&mut self, shard: ShardId, ended: Ended, may_pass: bool) {
        let Some(waiting) = self.waiting.get_mut(&shard) else { return };
        waiting.node = None;
        if !may_pass || waiting.troubled_since.get_or_insert_with(Instant::now).elapsed() > LONGEST_TROUBLE {
            self.waiting.remove(&shard);
            self.ended.insert(shard, ended);
        }
    }
}

/// A node that does not hear this gives the snapshot up by itself, later.
pub(super) async fn end(coordinator: &Coordinator, snapshot: SnapshotId) {
    let tell =
        |node| timeout(LONGEST_CALL, async move { coordinator.transport.data(node)?.end_uploads(snapshot).await });
    join_all(data_nodes(&coordinator.state()).into_iter().map(tell)).await;
}

pub(super) fn data_nodes(state: &ClusterState) -> Vec<NodeId> {
    state.nodes().filter(|node| node.roles.data).map(|node| node.id).collect()
}
