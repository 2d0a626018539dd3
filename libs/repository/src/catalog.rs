//! The list of a repository's snapshots, and the steps by which one enters and leaves it.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use shoal_bucket::Version;
use shoal_model::chance::{self, wall_clock_millis};
use shoal_model::restore::{Blob, SnapshotId};
use shoal_model::{Error, ErrorKind, Result};

use crate::blobs::{BLOBS, decode, parse_key, seal, unseal};
use crate::{Manifest, REQUESTS_AT_ONCE, Repository, Summary, fault};

const KEY: &str = "catalog";
/// How often whoever takes a snapshot should say so.
pub const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(10 * 60);
/// A pending snapshot that has been silent for this long is given up. A wrong clock can fail one, but never harm one.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);
const MOST_CONFLICTS: u64 = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// Counts the changes. It is 0 only while there is no catalog.
    pub generation: u64,
    /// The oldest first.
    pub complete: Vec<Entry>,
    pub pending: Vec<Pending>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: SnapshotId,
    pub name: String,
    pub summary: Blob,
    pub manifest: Blob,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub id: SnapshotId,
    pub name: String,
    pub alive_millis: i64,
    /// The snapshots whose blobs it may reuse. Those stay, even if the snapshots are deleted meanwhile.
    pub bases: Vec<Entry>,
}

impl Catalog {
    pub fn named(&self, name: &str) -> Option<&Entry> {
        self.complete.iter().find(|entry| entry.name == name)
    }

    pub fn has(&self, id: SnapshotId) -> bool {
        self.complete.iter().any(|entry| entry.id == id)
    }
}

impl Repository {
    pub async fn catalog(&self) -> Result<Catalog> {
        Ok(self.versioned_catalog().await?.0)
    }

    async fn versioned_catalog(&self) -> Result<(Catalog, Option<Version>)> {
        let Some((object, version)) = self.bucket.get_versioned(KEY).await? else { return Ok(Default::default()) };
        Ok((decode(KEY, &unseal(KEY, &object)?)?, Some(version)))
    }

    /// `edit` must change nothing the second time: a write that fails may still have happened.
    pub(crate) async fn update(&self, edit: impl Fn(&mut Catalog) -> Result<()>) -> Result<Catalog> {
        let mut has_failed = false;
        for conflicts in 1..=MOST_CONFLICTS {
            let (before, version) = self.versioned_catalog().await?;
            let mut after = before.clone();
            edit(&mut after)?;
            if after == before {
                return Ok(after);
            }
            self.check_writable("change")?;
            if version.is_none() {
                self.check_is_new().await?;
            }
            after.generation += 1;
            match self.bucket.put_if(KEY, seal(KEY, &self.encode(&after)?), version.as_ref()).await {
                Ok(Some(_)) => return Ok(after),
                Ok(None) => tokio::time::sleep(Duration::from_millis(chance::number() % (10 * conflicts))).await,
                Err(error) if has_failed => return Err(error),
                Err(_) => has_failed = true,
            }
        }
        Err(fault(&self.name, "other writers keep changing the catalog"))
    }

    /// A new catalog in the place of a lost one would make garbage of every blob.
    async fn check_is_new(&self) -> Result<()> {
        let has_blobs = self.bucket.list(BLOBS).await?.iter().any(|object| parse_key(&object.key).is_some());
        if has_blobs && self.bucket.size(KEY).await?.is_none() { Err(self.lost_catalog()) } else { Ok(()) }
    }

    pub(crate) fn lost_catalog(&self) -> Error {
        fault(&self.name, "it has blobs but no catalog. Put the catalog back, or empty the repository")
    }

    /// For each of some indices, the newest snapshot that has it whole, and any later one that has a part of it.
    pub async fn bases_for(&self, mut indices: HashSet<&str>) -> Result<Vec<SnapshotId>> {
        let newest_first = self.catalog().await?.complete.into_iter().rev();
        let mut summaries = stream::iter(newest_first)
            .map(|entry| self.read::<Summary>(entry.summary))
            .buffered(REQUESTS_AT_ONCE)
            .boxed();
        let mut bases = Vec::new();
        while !indices.is_empty() {
            let summary = match summaries.next().await {
                Some(Ok(summary)) => summary,
                // It is damaged, or has just been deleted. Neither should stop a new snapshot.
                Some(Err(error)) if error.kind() == ErrorKind::Corrupt => continue,
                Some(Err(error)) => return Err(error),
                None => break,
            };
            if summary.indices.iter().any(|index| indices.contains(&*index.name)) {
                bases.push(summary.id);
            }
            let broken: HashSet<_> = summary.failures.iter().map(|failure| &failure.index).collect();
            for index in summary.indices.iter().filter(|index| !broken.contains(&index.name)) {
                indices.remove(&*index.name);
            }
        }
        Ok(bases)
    }

    /// Makes a new snapshot pending, with those of `bases` that still exist. It alone draws the id, since one that has
    /// been given up must never be pending again.
    pub async fn begin(&self, name: &str, bases: &[SnapshotId]) -> Result<Pending> {
        let (id, alive_millis) = (SnapshotId::random(), wall_clock_millis());
        let add = |catalog: &mut Catalog| {
            self.check_name_is_free(catalog, name)?;
            if catalog.pending.iter().all(|pending| pending.id != id) {
                let bases = catalog.complete.iter().filter(|entry| bases.contains(&entry.id)).cloned().collect();
                catalog.pending.push(Pending { id, name: name.to_owned(), alive_millis, bases });
            }
            Ok(())
        };
        let catalog = self.update(add).await?;
        catalog.pending.into_iter().find(|pending| pending.id == id).ok_or_else(|| self.abandoned(name))
    }

    pub async fn keep_alive(&self, id: SnapshotId) -> Result<()> {
        let now = wall_clock_millis();
        let touch = |catalog: &mut Catalog| {
            catalog.pending.iter_mut().filter(|pending| pending.id == id).for_each(|it| it.alive_millis = now);
            Ok(())
        };
        self.update(touch).await.map(drop)
    }

    /// Makes a pending snapshot complete. Of several callers, the first wins.
    pub async fn commit(&self, summary: &Summary, manifest: &Manifest) -> Result<()> {
        let (id, name) = (summary.id, &summary.name);
        let (summary, manifest) = (self.write(id, summary, &[]).await?, self.write(id, manifest, &[]).await?);
        let complete = |catalog: &mut Catalog| {
            if catalog.has(id) {
                return Ok(());
            }
            self.check_name_is_free(catalog, name)?;
            let place = catalog.pending.iter().position(|pending| pending.id == id);
            catalog.pending.remove(place.ok_or_else(|| self.abandoned(name))?);
            catalog.complete.push(Entry { id, name: name.clone(), summary, manifest });
            Ok(())
        };
        self.update(complete).await.map(drop)
    }

    /// Gives a snapshot up, unless it is complete.
    pub async fn abandon(&self, id: SnapshotId) -> Result<()> {
        let remove = |catalog: &mut Catalog| {
            catalog.pending.retain(|pending| pending.id != id);
            Ok(())
        };
        self.update(remove).await.map(drop)
    }

    /// Takes snapshots out of the catalog, complete or not. Their blobs stay until they are collected.
    pub async fn remove(&self, ids: &HashSet<SnapshotId>) -> Result<()> {
        let remove = |catalog: &mut Catalog| {
            catalog.complete.retain(|entry| !ids.contains(&entry.id));
            catalog.pending.retain(|pending| !ids.contains(&pending.id));
            Ok(())
        };
        self.update(remove).await.map(drop)
    }

    fn check_name_is_free(&self, catalog: &Catalog, name: &str) -> Result<()> {
        catalog
            .named(name)
            .map_or(Ok(()), |_| Err(self.invalid_name(name, "snapshot with the same name already exists")))
    }

    pub fn invalid_name(&self, name: &str, why: &str) -> Error {
        self.refusal(ErrorKind::InvalidSnapshotName, name, format_args!("Invalid snapshot name [{name}], {why}"))
    }

    pub fn abandoned(&self, name: &str) -> Error {
        self.refusal(ErrorKind::Snapshot, name, "the snapshot was aborted before it was complete")
    }
}
