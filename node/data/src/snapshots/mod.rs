//! Copying shards to a repository, and starting new shards from a snapshot or from another index.

mod loans;
mod seed;
mod upload;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use shoal_engine::Exported;
use shoal_model::restore::{Blob, Progress, ShardOutline, SnapshotId};
use shoal_model::{Result, ShardId};
use shoal_repository::Repository;
use shoal_resources::{Pool, Reservation};
use shoal_rpc::snapshots::{Lend, Loan, Probe, ReadLent, SnapshotService, Upload, Uploaded};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::maintain::not_primary;
use crate::node::RETRY_AFTER;
use crate::{DataNode, Shard};

/// Long enough for another coordinator to take a snapshot over.
const KEPT_FOR: Duration = Duration::from_secs(5 * 60);
/// In each direction.
const SHARDS_AT_ONCE: usize = 4;

pub struct Snapshots {
    uploads: Kept<SnapshotId, upload::Run>,
    loans: Kept<Loan, Exported>,
    upload_turns: Semaphore,
    seed_turns: Semaphore,
    /// Of its own, so that no shard waits to open behind a large file.
    pool: Pool,
}

impl Default for Snapshots {
    fn default() -> Self {
        Self {
            uploads: Kept::default(),
            loans: Kept::default(),
            upload_turns: Semaphore::new(SHARDS_AT_ONCE),
            seed_turns: Semaphore::new(SHARDS_AT_ONCE),
            pool: Pool::of(shoal_resources::PoolKind::Snapshot),
        }
    }
}

/// What other nodes have asked this one to keep, with when each was last used.
struct Kept<K, V>(Arc<Mutex<Entries<K, V>>>);

type Entries<K, V> = HashMap<K, (Arc<V>, Instant)>;

impl<K, V> Default for Kept<K, V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Copy + Eq + Hash + Send + Sync + 'static, V: Send + Sync + 'static> Kept<K, V> {
    fn get(&self, key: K) -> Option<Arc<V>> {
        let mut entries = self.0.lock();
        let (value, used) = entries.get_mut(&key)?;
        *used = Instant::now();
        Some(value.clone())
    }

    fn peek(&self, key: K) -> Option<Arc<V>> {
        self.0.lock().get(&key).map(|(value, _)| value.clone())
    }

    fn get_or_insert(&self, node: &DataNode, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut entries = self.0.lock();
        let (value, used) = entries.entry(key).or_insert_with(|| {
            let entries = self.0.clone();
            node.spawn(|_| Self::expire(entries, key));
            (Arc::new(make()), Instant::now())
        });
        *used = Instant::now();
        value.clone()
    }

    fn remove(&self, key: K) {
        let _dropped_unlocked = self.0.lock().remove(&key);
    }

    async fn expire(entries: Arc<Mutex<Entries<K, V>>>, key: K) {
        let ends = || entries.lock().get(&key).map(|(_, used)| *used + KEPT_FOR);
        while let Some(end) = ends().filter(|end| *end > Instant::now()) {
            tokio::time::sleep_until(end).await;
        }
        Self(entries).remove(key);
    }
}

impl DataNode {
    /// Waits for the memory to hold so many parts of some files.
    async fn room_for_parts(&self, files: &[Blob], count: usize) -> Reservation {
        let largest = files.iter().map(|blob| blob.length.min(blob.part_bytes.get())).max().unwrap_or(0);
        // A budget too small for that must not hold the work back for ever.
        let bytes = (largest as usize * count).min(self.budget.limit() / 4);
        loop {
            if let Ok(reservation) = self.budget.try_reserve(bytes, "snapshot") {
                return reservation;
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    /// A primary's segments, with every write that it has acknowledged.
    async fn export(&self, id: ShardId) -> Result<(Arc<Shard>, Exported)> {
        let shard = self.shard(id).map_err(not_primary)?;
        shard.primary()?.commit(&shard, shard.engine.logged()).await.map_err(not_primary)?;
        let engine = shard.engine.clone();
        let exported = shard.checked(self.generic_pool.run(move || engine.export()).await?).map_err(not_primary)?;
        Ok((shard, exported))
    }
}

#[async_trait]
impl SnapshotService for DataNode {
    async fn upload(&self, request: Upload) -> Result<Uploaded> {
        self.upload_shards(request).await
    }

    async fn upload_progress(&self, snapshot: SnapshotId) -> Result<Vec<(ShardId, Progress, Option<Result<()>>)>> {
        Ok(self.snapshots.uploads.peek(snapshot).map(|run| run.progress()).unwrap_or_default())
    }

    async fn end_uploads(&self, snapshot: SnapshotId) -> Result<()> {
        self.snapshots.uploads.remove(snapshot);
        Ok(())
    }

    async fn probe_repository(&self, Probe { repository, token }: Probe) -> Result<()> {
        Repository::open(&repository).await?.answer_probe(token, self.id).await
    }

    async fn lend(&self, request: Lend) -> Result<ShardOutline> {
        self.lend_segments(request).await
    }

    async fn read_lent(&self, request: ReadLent) -> Result<Bytes> {
        self.read_lent_segment(request).await
    }

    async fn end_loan(&self, loan: Loan) -> Result<()> {
        self.snapshots.loans.remove(loan);
        Ok(())
    }
}
