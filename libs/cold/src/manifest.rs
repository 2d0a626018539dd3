//! A shard's cold segments at one moment, with all that it takes to make an index of them again.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use shoal_bucket::Bucket;
use shoal_disk::Format;
use shoal_model::cold::ColdPointer;
use shoal_model::{Error, ErrorKind, History, IndexMeta, Result};
use shoal_segment::{DocId, DocSet, Stub};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The body is MessagePack, with field names.
const FORMAT: Format = Format { name: "the cold manifest", magic: *b"SHOALCMF", version: 1 };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub index: Arc<IndexMeta>,
    /// Of the primary when it wrote this. The deletes are as of then.
    pub history: History,
    /// The segments hold every live document of the operations before this one, and no other.
    pub through: u64,
    pub segments: Vec<ManifestSegment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestSegment {
    pub key: String,
    pub bytes: u64,
    /// Each deleted document's distance from the one before.
    deleted_gaps: Vec<u32>,
}

impl ManifestSegment {
    pub fn new(stub: &Stub, deleted: Option<&DocSet>) -> Self {
        let mut last = 0;
        let gaps = deleted.into_iter().flat_map(DocSet::iter).map(|doc| doc - std::mem::replace(&mut last, doc));
        Self { key: stub.key().to_owned(), bytes: stub.file_len(), deleted_gaps: gaps.collect() }
    }

    pub fn deleted(&self) -> impl Iterator<Item = DocId> {
        self.deleted_gaps.iter().scan(0, |doc: &mut DocId, gap| {
            *doc = doc.saturating_add(*gap);
            Some(*doc)
        })
    }
}

impl Manifest {
    pub fn pointer(&self, generation: u64, key: &str) -> ColdPointer {
        ColdPointer {
            generation,
            manifest: key.into(),
            operations: self.history.operations(),
            digest: digest(self.segments.iter().map(|segment| &segment.key)),
            segments: self.segments.len(),
            bytes: self.segments.iter().map(|segment| segment.bytes).sum(),
            deleted_docs: self.segments.iter().map(|segment| segment.deleted_gaps.len() as u64).sum(),
            index_version: self.index.version,
        }
    }

    pub async fn read(bucket: &Bucket, key: &str) -> Result<Self> {
        let bytes = get_existing(bucket, key).await?;
        let decode = |body| rmp_serde::from_slice(body).map_err(|why| Error::corrupt(why.to_string()));
        FORMAT.unframe(&bytes, Path::new(key)).and_then(decode).map_err(|why| unusable(bucket, key, why))
    }

    pub(crate) fn encode(&self) -> Result<Bytes> {
        let body = rmp_serde::to_vec_named(self).map_err(|why| Error::new(ErrorKind::IllegalState, why.to_string()))?;
        Ok(FORMAT.frame(&body).into())
    }
}

/// Of the keys of some segments, in order.
pub fn digest(keys: impl IntoIterator<Item = impl AsRef<str>>) -> u64 {
    keys.into_iter().fold(0, |digest, key| xxh3_64_with_seed(key.as_ref().as_bytes(), digest))
}

pub(crate) async fn get_existing(bucket: &Bucket, key: &str) -> Result<Bytes> {
    bucket.get(key).await?.ok_or_else(|| unusable(bucket, key, Error::corrupt("it is missing")))
}

/// Damage in the bucket is not the copy's own, which must not be failed for it: every other would fare no better.
pub(crate) fn unusable(bucket: &Bucket, key: &str, why: Error) -> Error {
    Error::new(ErrorKind::Repository, format!("cannot use [{key}] in [{}]", bucket.url())).caused_by(why)
}
