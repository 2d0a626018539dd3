//! In a cluster, a data node stores each state before it acts on it. So it never goes back to an older one, and a
//! lost metastore can be rebuilt from it.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use shoal_disk::Disk;
use shoal_metastore::Mirror;
use shoal_model::{ClusterState, CopyId, Diff, NodeId, Result, ShardId};
use shoal_resources::Pool;
use shoal_rpc::Resident;
use shoal_rpc::sessions::Position;
use shoal_rpc::stored::{StoredState, StoredStateService};

pub struct Durable {
    resident: Arc<dyn Resident>,
    node: NodeId,
    cluster_name: String,
    found: Option<Position>,
    mirror: Arc<Mutex<Mirror>>,
    /// Of its own, so that no recovery is ever ahead of a diff.
    pool: Pool,
}

impl Durable {
    /// `files` has one for each volume.
    pub async fn open(
        resident: Arc<dyn Resident>,
        node: NodeId,
        cluster_name: &str,
        files: Vec<(Arc<dyn Disk>, PathBuf)>,
    ) -> Result<Arc<Self>> {
        let pool = Pool::new("mirror", 1, None);
        let mirror = pool.run(move || Mirror::open(&files)).await??;
        let (found, cluster_name) = (mirror.state().as_deref().map(Position::of), cluster_name.to_owned());
        Ok(Arc::new(Self { resident, node, cluster_name, found, mirror: Arc::new(Mutex::new(mirror)), pool }))
    }

    async fn store(&self, diffs: &[Arc<Diff>], state: &Arc<ClusterState>) -> Result<()> {
        let (mirror, diffs, state) = (self.mirror.clone(), diffs.to_vec(), state.clone());
        self.pool.run(move || mirror.lock().store(&diffs, &state)).await?
    }
}

#[async_trait]
impl Resident for Durable {
    fn stored(&self) -> Option<Position> {
        self.found
    }

    async fn copies(&self) -> Result<Vec<(ShardId, CopyId)>> {
        self.resident.copies().await
    }

    async fn apply(&self, diffs: &[Arc<Diff>], after: &Arc<ClusterState>) -> Result<()> {
        self.store(diffs, after).await?;
        self.resident.apply(diffs, after).await
    }

    async fn reset(&self, state: &Arc<ClusterState>) -> Result<()> {
        self.store(&[], state).await?;
        self.resident.reset(state).await
    }
}

#[async_trait]
impl StoredStateService for Durable {
    async fn stored_state(&self, (): ()) -> Result<StoredState> {
        let mirror = self.mirror.clone();
        let state = self.pool.run(move || mirror.lock().state()).await?;
        Ok(StoredState { node: self.node, cluster_name: self.cluster_name.clone(), state })
    }
}
