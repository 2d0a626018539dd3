//! Checking that a store does what a repository relies on, and that all nodes mean the same one.

use shoal_model::restore::SnapshotId;
use shoal_model::{NodeId, Result};

use crate::blobs::{seal, unseal};
use crate::{Repository, fault};

pub const PROBES: &str = "probes";

pub fn is_probe(key: &str) -> bool {
    matches!(key.split('/').collect::<Vec<_>>()[..], [PROBES, token, _] if token.parse::<SnapshotId>().is_ok())
}

fn first_key(token: SnapshotId) -> String {
    format!("{PROBES}/{token}/first")
}

impl Repository {
    /// Writes an object for the other nodes to look for, with both kinds of conditional write.
    pub async fn begin_probe(&self, token: SnapshotId) -> Result<()> {
        let key = &first_key(token);
        let put = |body: &str, expected| self.bucket.put_if(key, seal(key, body.as_bytes()), expected);
        let ignored = || fault(&self.name, "the store does not honour conditional writes, which a repository needs");
        let first = put("1", None).await?.ok_or_else(ignored)?;
        let outcomes = [put("2", None).await?, put("3", Some(&first)).await?, put("4", Some(&first)).await?];
        if matches!(outcomes, [None, Some(_), None]) { Ok(()) } else { Err(ignored()) }
    }

    /// With no token, only reads.
    pub async fn answer_probe(&self, token: Option<SnapshotId>, node: NodeId) -> Result<()> {
        let Some(token) = token else { return self.catalog().await.map(drop) };
        let unshared = || fault(&self.name, "this node does not see what another wrote there, so it is not shared");
        unseal(&first_key(token), &self.bucket.get(&first_key(token)).await?.ok_or_else(unshared)?)?;
        let key = format!("{PROBES}/{token}/{node}");
        self.bucket.put(&key, seal(&key, &[])).await
    }

    pub async fn end_probe(&self, token: SnapshotId) -> Result<()> {
        let objects = self.bucket.list(&format!("{PROBES}/{token}")).await?;
        self.bucket.delete_all(&objects.into_iter().map(|object| object.key).collect::<Vec<_>>()).await
    }
}
