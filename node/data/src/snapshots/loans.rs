//! A primary's side of a split, a shrink or a clone.

use bytes::Bytes;
use shoal_model::restore::ShardOutline;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rpc::snapshots::{Lend, ReadLent};

use crate::DataNode;
use crate::recovery::PIECE_BYTES;

impl DataNode {
    pub(super) async fn lend_segments(&self, Lend { state, loan, mapping_version }: Lend) -> Result<ShardOutline> {
        self.view.catch_up(state).await?;
        let (shard, exported) = self.export(loan.source).await?;
        if shard.meta().mapping_version != mapping_version {
            return Err(shard.refusal(ErrorKind::IllegalState, "has had its mapping changed since the resize began"));
        }
        Ok(self.snapshots.loans.get_or_insert(self, loan, || exported).outline.clone())
    }

    pub(super) async fn read_lent_segment(
        &self,
        ReadLent { loan, segment, offset, length }: ReadLent,
    ) -> Result<Bytes> {
        let gone = || Error::new(ErrorKind::ResourceNotFound, "the source shard's segments are no longer on offer");
        let exported = self.snapshots.loans.get(loan).ok_or_else(gone)?;
        let pool = if exported.is_cold(segment) { &self.tiers.search_pool } else { &self.snapshots.pool };
        let read = pool.run(move || exported.read(segment, offset, length.min(PIECE_BYTES) as usize));
        read.await?.inspect_err(|error| self.shard(loan.source).iter().for_each(|shard| shard.fail_if_corrupt(error)))
    }
}
