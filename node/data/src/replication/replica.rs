//! Answering the primaries on other nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::join_all;
use shoal_mapping::DocumentParser;
use shoal_model::{ClusterState, Error, ErrorKind, Result};
use shoal_rpc::replication::{
    Addressee, Append, Appended, MaintainReplicas, ReadSegment, Recover, Recovery, Replicate, ReplicationService,
};

use super::Mark;
use crate::metrics::METRICS;
use crate::{DataNode, Shard};

/// A replica's buffers may be full of writes that only a later call commits, so it does not wait for room for ever.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(2);

#[async_trait]
impl ReplicationService for DataNode {
    async fn replicate(&self, Replicate { state, appends }: Replicate) -> Result<Vec<Result<Appended>>> {
        let state = self.view.catch_up(state).await?;
        let wishes: Vec<_> = appends.iter().map(|append| (append.sync, append.refresh)).collect();
        // Every shard is logged before any is synced, so that one sync serves all.
        let logged = join_all(appends.into_iter().map(|append| self.log(&state, append))).await;
        let finish = async |(logged, (sync, refresh)): (Result<(Arc<Shard>, Mark)>, _)| {
            let (shard, mark) = logged?;
            let volume = shard.engine.volume();
            if sync {
                volume.synced(mark.log).await.inspect_err(|error| shard.fail(error.clone()))?;
            }
            if refresh {
                self.upkeep.refresh(shard.clone()).await??;
            }
            let synced = if volume.is_synced(mark.log) { mark.operations } else { 0 };
            Ok(Appended { copy: shard.engine.copy(), logged: mark.operations, synced })
        };
        Ok(join_all(logged.into_iter().zip(wishes).map(finish)).await)
    }

    async fn maintain_replicas(&self, request: MaintainReplicas) -> Result<Vec<Result<()>>> {
        let state = self.view.catch_up(request.state).await?;
        let find = |&(to, committed): &(Addressee, u64)| {
            let shard = self.addressed(&state, to)?;
            self.note_committed(&shard, committed);
            Ok((shard, committed))
        };
        Ok(self.maintain_here(request.replicas.iter().map(find).collect(), request.task).await)
    }

    async fn recover(&self, request: Recover) -> Result<Recovery> {
        self.admit_replica(request).await
    }

    async fn read_segment(&self, request: ReadSegment) -> Result<Bytes> {
        self.read_offered(request).await
    }
}

impl DataNode {
    fn addressed(&self, state: &ClusterState, to: Addressee) -> Result<Arc<Shard>> {
        if let Some(routing) = state.shard(to.shard).filter(|routing| routing.term > to.term) {
            let reason = format!("primary term [{}] has ended, and this is [{}]", to.term, routing.term);
            return Err(Error::new(ErrorKind::NotPrimary, reason));
        }
        self.shard(to.shard).ok().filter(|shard| shard.since == to.since).ok_or_else(|| self.not_here(to.shard))
    }

    async fn log(&self, state: &ClusterState, append: Append) -> Result<(Arc<Shard>, Mark)> {
        let Append { to, history, records, committed, .. } = append;
        let shard = self.addressed(state, to)?;
        let logged = if history.is_none() && records.is_empty() {
            shard.engine.logged_in(to.term)
        } else {
            // Until it has matched the primary's history, what this copy has may not be what is committed.
            if history.is_none() {
                self.note_committed(&shard, committed);
                let began = tokio::time::Instant::now();
                self.upkeep.await_room(|| began.elapsed() >= LONGEST_WAIT_FOR_ROOM).await;
            }
            let (shard, upkeep) = (shard.clone(), self.upkeep.clone());
            let receive = move || {
                let (started, index) = (Instant::now(), shard.index.current());
                let (mapping, mut documents) = (index.mapping()?, 0);
                let mut parser = DocumentParser::new(&mapping);
                let mut reparse = |id: &str, source: &[u8], row: &mut Vec<u8>| {
                    documents += 1;
                    parser.parse_accepted(id, source, row)
                };
                shard.engine.configure(index.engine_settings()?);
                let mark = shard.engine.receive(to.term, history.as_ref(), records, &mut reparse);
                shard.stats.index.record_many(documents, started.elapsed());
                METRICS.indexed_as_replica.inc_by(documents);
                upkeep.after_write(&shard);
                mark
            };
            self.replica_pool.run(receive).await?
        };
        // Only the state says that a term has ended. An engine also refuses writes while it moves to another volume.
        let mark = shard.checked(logged).map_err(|error| match error.kind() {
            ErrorKind::NotPrimary => Error::new(ErrorKind::UnavailableShards, error.reason()),
            _ => error,
        })?;
        self.note_committed(&shard, committed.min(mark.operations));
        Ok((shard, mark))
    }

    fn note_committed(&self, shard: &Arc<Shard>, operations: u64) {
        if shard.engine.commit(operations) {
            self.upkeep.after_commit(shard);
        }
    }
}
