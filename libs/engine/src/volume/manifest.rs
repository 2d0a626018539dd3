//! What each copy consisted of at its last flush: one row for each, in one file for the volume.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use shoal_disk::Disk;
use shoal_kv::{Batch, Kv};
use shoal_model::{CopyId, Error, ErrorKind, History, IndexId, Result, ShardId};
use shoal_segment::{DocId, DocSet};
use shoal_translog::Position;

use crate::graves::Burial;
use crate::receipts::Receipts;

/// Rows are stored with postcard, so any change to them raises this.
const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct CopyManifest {
    pub copy: CopyId,
    /// The copy needs no record of the translog before this position.
    pub log_from: u64,
    pub contents: Contents,
    /// Why the copy must not be trusted. It is kept here because the evidence leaves with the translog's files.
    pub damage: Option<String>,
}

/// Some segments, and what is remembered of the operations that they cover.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contents {
    pub history: History,
    pub receipts: Receipts,
    /// The graves come last.
    pub segments: Vec<SegmentManifest>,
    /// Some operation before this one may be in none of them.
    pub floor: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SegmentManifest {
    pub name: u64,
    /// Each deleted document's distance from the one before.
    pub deleted_gaps: Vec<u32>,
    /// Only a grave has one.
    pub burial: Option<Burial>,
}

impl Contents {
    /// For a copy that is given only the documents that these operations have left.
    pub fn after(history: History) -> Self {
        Self { floor: history.operations(), history, ..Self::default() }
    }
}

impl CopyManifest {
    pub fn empty(copy: CopyId, log_from: Position) -> Self {
        Self { copy, log_from: log_from.0, contents: Contents::default(), damage: None }
    }
}

impl SegmentManifest {
    pub fn new(name: u64, deleted: Option<&DocSet>) -> Self {
        Self::with_deleted(name, deleted.into_iter().flat_map(DocSet::iter))
    }

    pub fn with_deleted(name: u64, ascending: impl Iterator<Item = DocId>) -> Self {
        let mut last = 0;
        let gaps = ascending.map(|doc| doc - std::mem::replace(&mut last, doc));
        Self { name, deleted_gaps: gaps.collect(), burial: None }
    }

    pub fn deleted(&self) -> impl Iterator<Item = DocId> {
        self.deleted_gaps.iter().scan(0, |doc, gap| {
            *doc += gap;
            Some(*doc)
        })
    }
}

/// A row's key is its index's id, then its shard's number.
pub struct Manifest(Kv);

impl Manifest {
    pub fn open(disk: Arc<dyn Disk>, path: &Path) -> Result<Self> {
        Kv::open(disk, path, "manifest", VERSION).map(Self)
    }

    pub fn get(&self, shard: ShardId) -> Result<Option<CopyManifest>> {
        self.0.get(&key(shard))?.as_deref().map(decode).transpose()
    }

    pub fn all(&self) -> Result<Vec<(ShardId, CopyManifest)>> {
        self.0.scan(&[])?.iter().map(|(key, value)| Ok((shard_of(key)?, decode(value)?))).collect()
    }

    pub fn put(&self, rows: Vec<(ShardId, CopyManifest)>) -> Result<()> {
        let mut batch = Batch::new();
        for (shard, manifest) in rows {
            let value = postcard::to_stdvec(&manifest).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?;
            batch.put(key(shard), value);
        }
        if batch.is_empty() { Ok(()) } else { self.0.commit(batch) }
    }

    pub fn delete(&self, shard: ShardId) -> Result<()> {
        let mut batch = Batch::new();
        batch.delete(key(shard));
        self.0.commit(batch)
    }

    /// Returns the copies that there were.
    pub fn delete_index(&self, index: IndexId) -> Result<Vec<CopyId>> {
        let copies: Result<Vec<_>> = self.0.scan(&index.0)?.iter().map(|(_, value)| Ok(decode(value)?.copy)).collect();
        let mut batch = Batch::new();
        batch.delete_prefix(index.0);
        self.0.commit(batch).and(copies)
    }
}

fn key(shard: ShardId) -> Vec<u8> {
    [shard.index.0.as_slice(), &shard.number.to_be_bytes()].concat()
}

fn shard_of(key: &[u8]) -> Result<ShardId> {
    let parts = key.split_first_chunk().and_then(|(index, number)| Some((*index, number.try_into().ok()?)));
    let (index, number) = parts.ok_or_else(|| Error::corrupt("a key of the manifest is malformed"))?;
    Ok(ShardId { index: IndexId(index), number: u32::from_be_bytes(number) })
}

fn decode(value: &[u8]) -> Result<CopyManifest> {
    postcard::from_bytes(value).map_err(|error| Error::corrupt(format!("a row of the manifest is malformed: {error}")))
}
