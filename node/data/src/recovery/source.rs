//! The primary's side of a recovery.

use std::sync::Arc;

use bytes::Bytes;
use shoal_model::{ErrorKind, NodeId, Result};
use shoal_rpc::replication::{Addressee, ReadSegment, Recover, Recovery};

use super::PIECE_BYTES;
use crate::replication::Primary;
use crate::{DataNode, Shard};

/// An empty copy is sent at most so many operations. Beyond that, files are cheaper than indexing them again.
const MOST_FROM_NOTHING: u64 = 1000;

impl DataNode {
    pub(crate) async fn admit_replica(&self, request: Recover) -> Result<Recovery> {
        let Recover { state, replica, copy, history, committed } = request;
        self.view.catch_up(state).await?;
        let (shard, primary, node) = self.source_for(replica)?;
        let (since, engine) = (replica.since, shard.engine.clone());
        let admit = |from, catches_up| {
            let admitted = primary.update(&shard, |group| {
                group.admit(node, since, copy, from, catches_up);
                group.tracked(node, since)
            });
            admitted.ok_or_else(|| shard.refusal(ErrorKind::NotPrimary, "has ceased to be the primary"))
        };

        let shared = history.shared_with(&engine.history());
        // This retains the operations before anyone looks whether they are there.
        let mut tracked = admit(shared, false)?;
        let is_worth_it = shared > 0 || engine.committed() <= MOST_FROM_NOTHING;
        if tracked.is_none() && is_worth_it && shared >= committed && engine.has_records_from(shared) {
            tracked = admit(shared, true)?;
        }
        match tracked {
            Some(tracked) if tracked == copy => {
                return Ok(Recovery::Operations { from: shared, to: engine.logged().operations });
            }
            Some(_) => return Err(shard.refusal(ErrorKind::IllegalState, "is recovering another copy on that node")),
            None => admit(0, false)?,
        };
        let pinned = Arc::new(shard.checked(self.generic_pool.run(move || engine.image()).await?)?);
        admit(pinned.image.operations(), false)?;
        primary.offer((node, since), pinned.clone());
        Ok(Recovery::Files { image: pinned.image.encode()? })
    }

    pub(crate) async fn read_offered(&self, request: ReadSegment) -> Result<Bytes> {
        let ReadSegment { replica, fingerprint, offset, length } = request;
        let (shard, primary, node) = self.source_for(replica)?;
        let pinned = primary.offered((node, replica.since));
        let pinned = pinned.ok_or_else(|| shard.refusal(ErrorKind::ResourceNotFound, "has no files on offer"))?;
        self.recovery_pool.run(move || pinned.read(fingerprint, offset, length.min(PIECE_BYTES) as usize)).await?
    }

    /// With the replica's node.
    fn source_for(&self, replica: Addressee) -> Result<(Arc<Shard>, Arc<Primary>, NodeId)> {
        let (shard, state) = (self.shard(replica.shard)?, self.view.current());
        let primary = shard.primary()?;
        let routing = state.shard(replica.shard).filter(|now| now.term == replica.term && now.term == primary.term);
        let assigned = routing.and_then(|routing| routing.replicas.iter().find(|it| it.since == replica.since));
        let assigned = assigned.ok_or_else(|| shard.refusal(ErrorKind::NotPrimary, "has no such replica"))?;
        Ok((shard, primary, assigned.node))
    }
}
