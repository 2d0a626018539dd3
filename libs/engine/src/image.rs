//! What another copy is made from: this one's segments at one moment, and the records after them.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use shoal_model::{Error, ErrorKind, Result};
use shoal_segment::{Segment, Stub};
use xxhash_rust::xxh3::xxh3_64;

use crate::Engine;
use crate::batch::Batch;
use crate::volume::Contents;

/// The end of a segment holds the checksums of the rest. Repositories know a segment by this, so it never changes.
const FINGERPRINTED_BYTES: usize = 64 << 10;
/// An image is in postcard's encoding, so any change to it raises this.
const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
pub struct Image {
    pub(crate) contents: Contents,
    /// One for each segment of the contents. That of a cold segment is its stub.
    pub files: Vec<ImageFile>,
    /// The versions of documents that were lately deleted.
    pub(crate) tombstones: Vec<(Arc<str>, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ImageFile {
    /// Tells segments apart, so that a copy which is cut short can be resumed from any later image.
    pub fingerprint: u64,
    pub length: u64,
}

impl ImageFile {
    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        let fingerprint = xxh3_64(&bytes[bytes.len().saturating_sub(FINGERPRINTED_BYTES)..]);
        Self { fingerprint, length: bytes.len() as u64 }
    }
}

/// Of a segment's whole file, so it is the same in either tier.
pub fn fingerprint(segment: &Segment) -> u64 {
    segment.stub().map_or_else(|| ImageFile::of_bytes(segment.bytes()).fingerprint, Stub::fingerprint)
}

/// Keeps an image's segments readable, even once they are merged away.
pub struct Pinned {
    pub image: Image,
    segments: Vec<Arc<Segment>>,
}

impl Image {
    pub fn operations(&self) -> u64 {
        self.contents.history.operations()
    }

    pub fn encode(&self) -> Result<Bytes> {
        let mut bytes = vec![VERSION];
        crate::record::encode(self, &mut bytes).map(|()| bytes.into())
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        match bytes {
            [VERSION, rest @ ..] => postcard::from_bytes(rest)
                .map_err(|error| Error::new(ErrorKind::IllegalState, format!("a shard's image is malformed: {error}"))),
            _ => {
                Err(Error::format_too_new("a shard's image", bytes.first().map_or(0, |v| (*v).into()), VERSION.into()))
            }
        }
    }
}

impl Pinned {
    /// Shorter than `length` only at the end of the file.
    pub fn read(&self, fingerprint: u64, offset: u64, length: usize) -> Result<Bytes> {
        let place = self.image.files.iter().position(|file| file.fingerprint == fingerprint);
        let gone = || Error::new(ErrorKind::ResourceNotFound, "the segment is no longer on offer");
        let bytes = self.segments[place.ok_or_else(gone)?].bytes();
        let start = bytes.len().min(offset as usize);
        Ok(Bytes::copy_from_slice(&bytes[start..bytes.len().min(start + length)]))
    }
}

struct RecordOf(Arc<Batch>);

impl AsRef<[u8]> for RecordOf {
    fn as_ref(&self) -> &[u8] {
        self.0.record()
    }
}

impl Engine {
    /// Of the committed operations. The caller must be retaining the records after them already.
    pub fn image(&self) -> Result<Pinned> {
        let state = self.build_all()?;
        let (contents, tombstones) = (state.contents(), state.tombstones.all());
        let segments: Vec<_> = state.files().map(|slot| slot.live.segment.clone()).collect();
        drop(state);
        let files = segments.iter().map(|segment| ImageFile::of_bytes(segment.bytes())).collect();
        Ok(Pinned { image: Image { contents, files, tombstones }, segments })
    }

    /// For the copy that was installed from `image`.
    pub fn remember_deletes(&self, image: &Image) {
        self.state.lock().tombstones.insert_all(&image.tombstones);
    }

    /// Keeps the records from an operation on, even once they are flushed. It cannot bring back any.
    pub fn retain_from(&self, operation: Option<u64>) {
        self.volume.log.retain_from(self.claim, operation.unwrap_or(u64::MAX));
    }

    pub fn has_records_from(&self, operation: u64) -> bool {
        operation == self.logged().operations || !self.volume.log.spans_from(self.claim, operation, 0).is_empty()
    }

    /// About `bytes` of the records from an operation on, and at least one, if they are in memory.
    pub fn buffered_records(&self, from: u64, bytes: usize) -> Option<Vec<Bytes>> {
        let state = self.state.lock();
        let buffers = state.sealed.iter().map(|sealed| &sealed.buffer).chain([&state.open]);
        let mut batches = buffers.flat_map(|buffer| buffer.from(from)).peekable();
        batches.peek().filter(|batch| batch.first == from)?;
        let mut taken = 0;
        let has_room = |batch: &&Arc<Batch>| {
            let before = taken;
            taken += batch.record().len();
            before <= bytes
        };
        Some(batches.take_while(has_room).map(|batch| Bytes::from_owner(RecordOf(batch.clone()))).collect())
    }

    /// For a copy that takes no more writes, and has an image that ends at `from`.
    pub fn all_records_from(&self, from: u64) -> Result<Vec<Bytes>> {
        if from == self.logged().operations { Ok(Vec::new()) } else { self.logged_records(from, usize::MAX) }
    }

    /// Like [`Self::buffered_records`], from the translog.
    pub fn logged_records(&self, from: u64, bytes: usize) -> Result<Vec<Bytes>> {
        let spans = self.volume.log.spans_from(self.claim, from, bytes as u64);
        if spans.is_empty() {
            return Err(Error::new(
                ErrorKind::IllegalState,
                format!("the translog no longer holds operation [{from}]"),
            ));
        }
        self.watch(spans.into_iter().map(|span| self.volume.log.read(span)).collect())
    }
}
