//! Deleting the objects that no snapshot needs.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use futures_util::{StreamExt, TryStreamExt, stream};
use shoal_model::chance::wall_clock_millis;
use shoal_model::restore::{Blob, BlobId, Files, SnapshotId};
use shoal_model::{ErrorKind, Result};

use crate::blobs::{BLOBS, parse_key};
use crate::catalog::ABANDONED_AFTER;
use crate::probe::{PROBES, is_probe};
use crate::{Catalog, Entry, Manifest, Repository};

/// A manifest can be large.
const MANIFESTS_AT_ONCE: usize = 4;
const MOST_READINGS: usize = 5;

impl Repository {
    /// Returns what it deleted. It deletes nothing unless it can read every snapshot's manifest.
    pub async fn collect_garbage(&self) -> Result<Files> {
        self.check_writable("clean up")?;
        // The listing comes first. Whoever wrote an object in it was pending by then, and so is known to the catalog
        // that is read next, or has ended.
        let mut objects = self.bucket.list(BLOBS).await?;
        let (catalog, needed) = self.needed().await?;
        if catalog.generation == 0 && objects.iter().any(|object| parse_key(&object.key).is_some()) {
            return Err(self.lost_catalog());
        }
        let pending: HashSet<_> = catalog.pending.iter().map(|pending| pending.id).collect();
        let is_garbage = |blob: (SnapshotId, BlobId)| !pending.contains(&blob.0) && !needed.contains(&blob);
        objects.retain(|object| parse_key(&object.key).is_some_and(is_garbage));

        let is_old = |at: SystemTime| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
        objects
            .extend(self.bucket.list(PROBES).await?.into_iter().filter(|it| is_probe(&it.key) && is_old(it.modified)));
        self.bucket.delete_all(&objects.iter().map(|object| &object.key).collect::<Vec<_>>()).await?;
        self.bucket.remove_unfinished(BLOBS, ABANDONED_AFTER).await?;
        Ok(Files { count: objects.len() as u64, bytes: objects.iter().map(|object| object.size).sum() })
    }

    async fn needed(&self) -> Result<(Catalog, HashSet<(SnapshotId, BlobId)>)> {
        let silent_since = wall_clock_millis() - ABANDONED_AFTER.as_millis() as i64;
        let expire = |catalog: &mut Catalog| {
            catalog.pending.retain(|pending| pending.alive_millis > silent_since);
            Ok(())
        };
        let (mut catalog, mut readings) = (self.update(expire).await?, 1);
        loop {
            let error = match self.needed_by(&catalog).await {
                Ok(needed) => return Ok((catalog, needed)),
                Err(error) => error,
            };
            // Another collector may have taken the manifest of a snapshot that was deleted meanwhile.
            let newer = self.catalog().await?;
            if error.kind() != ErrorKind::Corrupt || newer.generation == catalog.generation || readings == MOST_READINGS
            {
                return Err(error);
            }
            (catalog, readings) = (newer, readings + 1);
        }
    }

    async fn needed_by(&self, catalog: &Catalog) -> Result<HashSet<(SnapshotId, BlobId)>> {
        let bases = catalog.pending.iter().flat_map(|pending| &pending.bases);
        let entries: HashMap<_, _> = catalog.complete.iter().chain(bases).map(|it| (it.id, it.clone())).collect();
        let read = |entry: Entry| async move {
            let unreadable = |cause: shoal_model::Error| {
                self.refusal(cause.kind(), &entry.name, "cannot read the snapshot's manifest").caused_by(cause)
            };
            let manifest: Manifest = self.read(entry.manifest).await.map_err(unreadable)?;
            Result::<Vec<Blob>>::Ok(manifest.blobs().chain([entry.summary, entry.manifest]).collect())
        };
        let mut lists = stream::iter(entries.into_values()).map(read).buffer_unordered(MANIFESTS_AT_ONCE).boxed();
        let mut needed = HashSet::new();
        while let Some(blobs) = lists.try_next().await? {
            needed.extend(blobs.into_iter().map(|blob| (blob.writer, blob.id)));
        }
        Ok(needed)
    }
}
