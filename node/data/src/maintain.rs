//! Refreshes, flushes, merges and statistics that a client asks for.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::{join, join_all};
use shoal_model::{Error, ErrorKind, NodeId, Result};
use shoal_resources::Lane;
use shoal_rpc::replication::{Addressee, MaintainReplicas};
use shoal_rpc::shards::{Copies, Maintain, Maintenance, OfShards, RecoveryReport, ShardService, ShardStats};

use crate::replication::{Mark, Primary};
use crate::{DataNode, Shard};

/// A primary, and the operations that the work must cover.
pub type Covered = (Arc<Shard>, Arc<Primary>, Mark);
/// Each copy with how many operations the work must cover, all of which it knows to be committed.
type Local = Vec<Result<(Arc<Shard>, u64)>>;

#[async_trait]
impl ShardService for DataNode {
    async fn maintain(&self, request: Maintain) -> Result<Vec<Result<Copies>>> {
        self.upkeep.check_room(request.task, request.shards.first().copied())?;
        self.view.catch_up(request.state).await?;
        let find = |id| {
            let shard = self.shard(id).map_err(not_primary)?;
            let (primary, mark) = (shard.primary()?, shard.engine.logged());
            Ok((shard, primary, mark))
        };
        let shards = request.shards.into_iter().map(find).collect();
        Ok(self.maintain_copies(shards, request.task, request.primary_only).await)
    }

    async fn stats(&self, OfShards { state, shards }: OfShards) -> Result<Vec<Result<ShardStats>>> {
        self.view.catch_up(state).await?;
        let node = self.shared()?;
        let report = move || shards.into_iter().map(|id| node.shard(id)?.report()).collect();
        self.management_pool.offer(Lane::default(), report).await
    }

    async fn recoveries(&self, OfShards { state, shards }: OfShards) -> Result<Vec<Result<RecoveryReport>>> {
        self.view.catch_up(state).await?;
        Ok(shards.into_iter().map(|id| self.recovery_of(id)).collect())
    }
}

/// For work that is safe to repeat: the coordinator sends it again once it knows where the primary is.
pub fn not_primary(error: Error) -> Error {
    match error.kind() {
        ErrorKind::OutcomeUnknown | ErrorKind::UnavailableShards => {
            Error::new(ErrorKind::NotPrimary, error.to_string())
        }
        _ => error,
    }
}

impl DataNode {
    /// Commits each primary's operations, and then has it and its replicas do the work.
    pub(crate) async fn maintain_copies(
        &self,
        shards: Vec<Result<Covered>>,
        task: Maintenance,
        primary_only: bool,
    ) -> Vec<Result<Copies>> {
        let commit = async |covered: Result<Covered>| {
            let (shard, primary, mark) = covered?;
            primary.commit(&shard, mark).await.map(|()| (shard, primary, mark))
        };
        let shards: Vec<Result<Covered>> = join_all(shards.into_iter().map(commit)).await;
        let mut nodes = BTreeMap::<NodeId, Vec<_>>::new();
        for (place, (shard, primary, mark)) in
            shards.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref().ok()?)))
        {
            let replicas = primary.inspect(|group| group.readable().collect::<Vec<_>>()).filter(|_| !primary_only);
            for (node, since, is_started) in replicas.into_iter().flatten() {
                let to = Addressee { shard: shard.id, term: primary.term, since };
                nodes.entry(node).or_default().push(((place, is_started), (to, mark.operations)));
            }
        }
        let view = &self.view.current();
        let ask = async |(node, replicas): (NodeId, Vec<_>)| {
            let (places, replicas): (Vec<_>, Vec<(Addressee, u64)>) = replicas.into_iter().unzip();
            let state = replicas.iter().map(|(to, _)| view.version_of(to.shard)).max().unwrap_or_default();
            let request = MaintainReplicas { state, replicas, task };
            let answers = async { self.transport.replication(node)?.maintain_replicas(request).await }.await;
            let answers = shoal_rpc::one_each(answers, places.len());
            places.into_iter().zip(answers).map(move |(place, answer)| (place, node, answer))
        };
        let local = shards.into_iter().map(|it| it.map(|(shard, _, mark)| (shard, mark.operations))).collect();
        let (own, others) = join(self.maintain_here(local, task), join_all(nodes.into_iter().map(ask))).await;

        let alone = |()| Copies { successful: 1, failures: Vec::new() };
        let mut outcomes: Vec<_> = own.into_iter().map(|outcome| outcome.map(alone).map_err(not_primary)).collect();
        // A copy that has not started is brought along, but not counted.
        for ((place, _), node, answer) in others.into_iter().flatten().filter(|((_, is_started), ..)| *is_started) {
            match (&mut outcomes[place], answer) {
                (Ok(copies), Ok(())) => copies.successful += 1,
                (outcome @ Ok(_), Err(error)) if error.kind() == ErrorKind::NotPrimary => *outcome = Err(error),
                (Ok(copies), Err(error)) => copies.failures.push((node, error)),
                (Err(_), _) => {}
            }
        }
        outcomes
    }

    pub(crate) async fn maintain_here(&self, shards: Local, task: Maintenance) -> Vec<Result<()>> {
        let each = async |local: Result<(Arc<Shard>, u64)>| {
            let (shard, operations) = local?;
            match task {
                Maintenance::Refresh => self.upkeep.refresh(shard.clone()).await??,
                Maintenance::AwaitRefresh => self.upkeep.await_refresh(&shard, operations).await?,
                Maintenance::Flush => {}
                Maintenance::ForceMerge { max_segments, only_expunge_deletes, .. } => {
                    self.upkeep.force_merge(shard.clone(), max_segments, only_expunge_deletes, &self.tiers).await?;
                }
            }
            Ok(shard)
        };
        let shards: Vec<Result<Arc<Shard>>> = join_all(shards.into_iter().map(each)).await;
        let mut flushed = match task {
            Maintenance::Flush | Maintenance::ForceMerge { flush: true, .. } => {
                self.upkeep.flush(shards.iter().flatten().cloned().collect()).await.into_iter()
            }
            _ => Default::default(),
        };
        shards.into_iter().map(|shard| shard.and_then(|_| flushed.next().unwrap_or(Ok(())))).collect()
    }
}
