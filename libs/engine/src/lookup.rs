//! The latest state of a document, wherever it is: in a buffer, in a segment, or lately deleted.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use shoal_model::{Error, PrimaryTerm, Result, SeqNo};
use shoal_rows::{Entry, FieldId};
use shoal_segment::{DocId, Segment, Snapshot, catch_unreadable};

use crate::Engine;
use crate::batch::Batch;
use crate::buffer::Mark;

/// The operation that wrote a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub seq_no: SeqNo,
    pub term: PrimaryTerm,
    pub version: u64,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub stamp: Stamp,
    pub routing: Option<String>,
    /// Absent if the index keeps none.
    pub source: Option<Bytes>,
    /// The values of fields with `store: true`, as JSON.
    pub fields: Vec<(FieldId, Vec<u8>)>,
}

/// What a write must know of the document that it replaces.
#[derive(Clone, Debug)]
pub(crate) enum Current {
    Live { stamp: Stamp, routing: Option<String>, origin: Option<(SeqNo, PrimaryTerm)> },
    Deleted { version: u64 },
    Unknown,
}

pub(crate) enum Location {
    Buffered(Arc<Batch>, usize),
    InSegment(Arc<Segment>, DocId),
    Nowhere { deleted_version: Option<u64> },
}

impl Engine {
    /// The document as the last write left it. The answer holds once the copy is committed through the mark.
    pub fn get_realtime(&self, id: &str) -> Result<(Option<Found>, Mark)> {
        let (location, mark) = self.locate(id)?;
        Ok((self.load(&location)?, mark))
    }

    /// The document as searches see it.
    pub fn get_refreshed(&self, id: &str) -> Result<Option<Found>> {
        let snapshot = self.searchable()?;
        self.load(&self.watch(locate_in(&snapshot, id, None))?)
    }

    /// The segments that a realtime lookup goes through.
    pub fn latest(&self) -> Arc<Snapshot> {
        self.state.lock().segments.snapshot()
    }

    pub(crate) fn locate(&self, id: &str) -> Result<(Location, Mark)> {
        self.check()?;
        let mut guard = self.state.lock();
        let state = &mut *guard;
        for buffer in std::iter::once(&mut state.open).chain(state.sealed.iter_mut().rev().map(|s| &mut s.buffer)) {
            if let Some((batch, index)) = buffer.find(id) {
                let mark = batch.mark();
                return Ok((Location::Buffered(batch, index), mark));
            }
        }
        let deleted_version = state.tombstones.version(id, state.settings.gc_deletes);
        let snapshot = state.segments.snapshot();
        drop(guard);
        Ok((self.watch(locate_in(&snapshot, id, deleted_version))?, Mark::default()))
    }

    pub(crate) fn load(&self, location: &Location) -> Result<Option<Found>> {
        match location {
            Location::Buffered(batch, index) => Ok(self.load_buffered(batch, *index)),
            Location::InSegment(segment, doc) => self.watch(catch_unreadable(|| load_stored(segment, *doc))).map(Some),
            Location::Nowhere { .. } => Ok(None),
        }
    }

    pub(crate) fn load_buffered(&self, batch: &Batch, index: usize) -> Option<Found> {
        let operation = batch.operation(index);
        let source = operation.source?;
        let keep_source = self.state.lock().settings.keep_source;
        let stored =
            |(field, entry)| if let Entry::Stored(json) = entry { Some((field, Vec::from(json))) } else { None };
        Some(Found {
            stamp: batch.stamp(index, &operation),
            routing: operation.routing.map(str::to_owned),
            source: keep_source.then(|| Bytes::copy_from_slice(source)),
            fields: batch.row(index).root().filter_map(stored).collect(),
        })
    }

    pub(crate) fn remembers(&self, id: &str, deleted_version: u64) -> bool {
        let state = self.state.lock();
        state.tombstones.version(id, state.settings.gc_deletes) == Some(deleted_version)
    }

    /// Forgets deletes that are older than `gc_deletes`. Returns whether any are left.
    pub fn prune_tombstones(&self) -> bool {
        let mut state = self.state.lock();
        let lifetime = state.settings.gc_deletes;
        state.tombstones.prune(lifetime)
    }
}

impl Location {
    pub fn current(&self) -> Result<Current> {
        Ok(match self {
            Self::Buffered(batch, index) => batch.current(*index),
            Self::InSegment(segment, doc) => catch_unreadable(|| current_in(segment, *doc))?,
            Self::Nowhere { deleted_version } => {
                deleted_version.map_or(Current::Unknown, |version| Current::Deleted { version })
            }
        })
    }
}

impl Batch {
    pub(crate) fn current(&self, index: usize) -> Current {
        let operation = self.operation(index);
        match operation.source {
            Some(_) => Current::Live {
                stamp: self.stamp(index, &operation),
                routing: operation.routing.map(str::to_owned),
                origin: operation.origin,
            },
            None => Current::Deleted { version: operation.version },
        }
    }
}

fn locate_in(snapshot: &Snapshot, id: &str, deleted_version: Option<u64>) -> Result<Location> {
    for live in snapshot.segments.iter().rev() {
        let cold = live.segment.is_cold().then(|| live.for_reading());
        let live = cold.as_ref().unwrap_or(live);
        if let Some(doc) = catch_unreadable(|| live.find(id))? {
            return Ok(Location::InSegment(live.segment.clone(), doc));
        }
    }
    Ok(Location::Nowhere { deleted_version })
}

fn current_in(segment: &Segment, doc: DocId) -> Result<Current> {
    let origin = segment.number(FieldId::ORIGIN_SEQ_NO, doc)?.zip(segment.number(FieldId::ORIGIN_TERM, doc)?);
    Ok(Current::Live {
        stamp: stamp_of(segment, doc)?,
        routing: text_of(segment, FieldId::ROUTING, doc)?,
        origin: origin.map(|(seq_no, term)| (SeqNo(seq_no), PrimaryTerm(term))),
    })
}

pub(crate) fn text_of(segment: &Segment, field: FieldId, doc: DocId) -> Result<Option<String>> {
    Ok(segment.keyword(field, doc)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

pub(crate) fn stamp_of(segment: &Segment, doc: DocId) -> Result<Stamp> {
    let number = |field| segment.number(field, doc)?.ok_or_else(|| Error::corrupt("a document has no version"));
    Ok(Stamp {
        seq_no: SeqNo(number(FieldId::SEQ_NO)?),
        term: PrimaryTerm(number(FieldId::PRIMARY_TERM)?),
        version: number(FieldId::VERSION)?,
    })
}

fn load_stored(segment: &Segment, doc: DocId) -> Result<Found> {
    let mut store = segment.store();
    let document = store.get(doc)?;
    Ok(Found {
        stamp: stamp_of(segment, doc)?,
        routing: text_of(segment, FieldId::ROUTING, doc)?,
        source: (!document.source.is_empty()).then(|| Bytes::copy_from_slice(document.source)),
        fields: document.fields().map(|(field, json)| (field, json.to_vec())).collect(),
    })
}

/// The versions of deleted documents, so that a late write with an older external version is still refused.
#[derive(Default)]
pub(crate) struct Tombstones {
    versions: HashMap<Arc<str>, (u64, Instant)>,
    by_age: VecDeque<(Instant, Arc<str>)>,
}

impl Tombstones {
    pub fn insert_all(&mut self, deleted: &[(Arc<str>, u64)]) {
        let now = Instant::now();
        for (id, version) in deleted {
            self.versions.insert(id.clone(), (*version, now));
            self.by_age.push_back((now, id.clone()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.versions.is_empty()
    }

    pub fn all(&self) -> Vec<(Arc<str>, u64)> {
        self.versions.iter().map(|(id, (version, _))| (id.clone(), *version)).collect()
    }

    fn version(&self, id: &str, lifetime: Duration) -> Option<u64> {
        self.versions.get(id).filter(|(_, since)| since.elapsed() < lifetime).map(|(version, _)| *version)
    }

    fn prune(&mut self, lifetime: Duration) -> bool {
        let now = Instant::now();
        while let Some((since, id)) = self.by_age.pop_front_if(|(since, _)| now - *since >= lifetime) {
            if self.versions.get(&id).is_some_and(|(_, latest)| *latest == since) {
                self.versions.remove(&id);
            }
        }
        if self.by_age.is_empty() {
            *self = Self::default();
        }
        !self.by_age.is_empty()
    }
}
