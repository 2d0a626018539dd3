//! A copy's documents on their way to a snapshot or to another index, and from there into a new copy.

use std::sync::Arc;

use bytes::Bytes;
use shoal_model::restore::{SegmentOutline, ShardOutline};
use shoal_model::{Error, ErrorKind, History, Result};
use shoal_segment::Segment;

use crate::volume::{Contents, SegmentManifest};
use crate::{Engine, Image, ImageFile, fingerprint};

/// Keeps its segments readable, even once they are merged away or the copy has closed.
pub struct Exported {
    pub outline: ShardOutline,
    segments: Vec<Arc<Segment>>,
}

impl Engine {
    /// Of the committed operations.
    pub fn export(&self) -> Result<Exported> {
        let state = self.build_all()?;
        let (Contents { history, segments: manifests, .. }, snapshot) = (state.contents(), state.segments.snapshot());
        drop(state);
        let segments: Vec<_> = snapshot.segments.iter().map(|live| live.segment.clone()).collect();
        let describe = |(segment, manifest): (&Arc<Segment>, SegmentManifest)| {
            let (fingerprint, length) = (fingerprint(segment), segment.file_len());
            SegmentOutline { fingerprint, length, deleted_gaps: manifest.deleted_gaps }
        };
        let outlines = segments.iter().zip(manifests).map(describe).collect();
        let outline = ShardOutline { operations: history.operations(), term: history.last_term(), segments: outlines };
        Ok(Exported { outline, segments })
    }
}

impl Exported {
    /// Shorter than `length` only at the end of the file. No damaged byte gets out.
    pub fn read(&self, segment: usize, offset: u64, length: usize) -> Result<Bytes> {
        let absent = || Error::new(ErrorKind::ResourceNotFound, "the shard has no such segment");
        self.segments.get(segment).ok_or_else(absent)?.read_file(offset, length)
    }

    /// Whether reading it waits for the bucket.
    pub fn is_cold(&self, segment: usize) -> bool {
        self.segments.get(segment).is_some_and(|segment| segment.is_cold())
    }
}

impl SegmentManifest {
    /// It gets its name when it is installed.
    pub(crate) fn of(segment: &SegmentOutline) -> Self {
        Self { deleted_gaps: segment.deleted_gaps.clone(), ..Self::new(0, None) }
    }
}

impl ImageFile {
    pub fn of(segment: &SegmentOutline) -> Self {
        Self { fingerprint: segment.fingerprint, length: segment.length }
    }
}

impl Image {
    /// It remembers no request and no delete.
    pub fn of(outline: &ShardOutline) -> Self {
        let mut history = History::default();
        history.extend(outline.term, outline.operations);
        let segments = outline.segments.iter().map(SegmentManifest::of).collect();
        let files = outline.segments.iter().map(ImageFile::of).collect();
        Self { contents: Contents { segments, ..Contents::after(history) }, files, tombstones: Vec::new() }
    }
}
