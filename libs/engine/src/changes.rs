//! The committed operations since a place, out of the segments, the graves and the buffers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use shoal_model::{Error, ErrorKind, Place, PrimaryTerm, Result, SeqNo};
use shoal_rows::FieldId;
use shoal_segment::{DocId, Identity, LiveSegment, Segment, StoreReader, catch_unreadable};

use crate::batch::Batch;
use crate::lookup::{stamp_of, text_of};
use crate::{Engine, Stamp};

/// A read that has passed over so many operations ends, though it may have found nothing.
const MOST_PASSED_OVER: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub id: String,
    pub routing: Option<String>,
    /// The routing of the document that this one replaced, if it differs. Empty for none.
    pub moved_from: Option<String>,
    pub stamp: Stamp,
    /// `None` for a delete. Empty if the index keeps no sources.
    pub source: Option<Bytes>,
}

/// How much one read may give. It gives at least one change, if there is one.
#[derive(Clone, Copy, Debug)]
pub struct Portion {
    pub changes: usize,
    pub bytes: usize,
}

impl Change {
    pub(crate) fn stored(segment: &Segment, store: &mut StoreReader<'_>, doc: DocId) -> Result<Self> {
        let source = match segment.number(FieldId::IS_DELETE, doc)? {
            Some(_) => None,
            None => Some(Bytes::copy_from_slice(store.get(doc)?.source)),
        };
        Ok(Self {
            id: text_of(segment, FieldId::ID, doc)?.ok_or_else(|| Error::corrupt("a document has no id"))?,
            routing: text_of(segment, FieldId::ROUTING, doc)?,
            moved_from: text_of(segment, FieldId::MOVED_FROM, doc)?,
            stamp: stamp_of(segment, doc)?,
            source,
        })
    }

    fn buffered(batch: &Batch, index: usize, keeps_source: bool) -> Self {
        let operation = batch.operation(index);
        Self {
            id: operation.id.to_owned(),
            routing: operation.routing.map(str::to_owned),
            moved_from: operation.moved_from.map(str::to_owned),
            stamp: batch.stamp(index, &operation),
            source: operation.source.map(|source| Bytes::copy_from_slice(if keeps_source { source } else { &[] })),
        }
    }

    pub(crate) fn identity(&self) -> Identity<'_> {
        let Stamp { seq_no, term, version } = self.stamp;
        let (routing, moved_from) = (self.routing.as_deref(), self.moved_from.as_deref());
        Identity { id: &self.id, routing, seq_no, term, version, origin: None, moved_from }
    }
}

/// An operation, and the place of its root among the segments of an [`InOrder`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stored {
    seq_no: SeqNo,
    segment: usize,
    doc: DocId,
}

type Operations<'a> = Box<dyn Iterator<Item = (SeqNo, Range<DocId>)> + 'a>;

/// The operations of segments whose sequence numbers interleave.
pub(crate) struct InOrder<'a> {
    segments: Vec<(&'a Segment, Operations<'a>, Option<StoreReader<'a>>)>,
    heads: BinaryHeap<Reverse<Stored>>,
}

impl<'a> InOrder<'a> {
    /// Takes each segment with the first operation that is wanted of it.
    pub fn new(segments: &[(&'a Segment, u64)]) -> Result<Self> {
        let mut all = Self { segments: Vec::new(), heads: BinaryHeap::new() };
        for &(segment, first) in segments {
            all.segments.push((segment, Box::new(segment.operations_from(SeqNo(first))?), None));
            all.advance(all.segments.len() - 1);
        }
        Ok(all)
    }

    pub fn next(&mut self) -> Option<Stored> {
        let Reverse(head) = self.heads.pop()?;
        self.advance(head.segment);
        Some(head)
    }

    pub fn read(&mut self, stored: Stored) -> Result<Change> {
        let (segment, _, store) = &mut self.segments[stored.segment];
        Change::stored(segment, store.get_or_insert_with(|| segment.store()), stored.doc)
    }

    fn advance(&mut self, segment: usize) {
        let next = self.segments[segment].1.next();
        self.heads.extend(next.map(|(seq_no, docs)| Reverse(Stored { seq_no, segment, doc: docs.end - 1 })));
    }
}

/// What a copy had at one moment from some place on.
struct Past {
    segments: Vec<LiveSegment>,
    graves: Vec<Arc<Segment>>,
    segmented: u64,
    /// The committed ones.
    batches: Vec<Arc<Batch>>,
    keeps_source: bool,
    remembers_deletes: bool,
}

/// The changes that a read has found so far.
struct Page {
    changes: Vec<Change>,
    next: u64,
    room: Portion,
}

impl Page {
    fn push(&mut self, change: Change) {
        self.room.changes -= 1;
        self.room.bytes =
            self.room.bytes.saturating_sub(change.id.len() + change.source.as_ref().map_or(0, Bytes::len));
        self.changes.push(change);
    }

    fn is_full(&self) -> bool {
        self.room.changes == 0 || self.room.bytes == 0
    }
}

impl Engine {
    /// Where the committed operations end, and whether the copy has every one from the first.
    pub fn end_of_changes(&self) -> (Place, bool) {
        let state = self.state.lock();
        let (next, term) = (state.committed, state.history.term_before(state.committed));
        (Place { next, horizon: 0, term }, state.graves.floor == 0)
    }

    /// Fails unless a reader can go on from a place without a gap.
    pub fn check_place(&self, place: Place) -> Result<()> {
        self.state.lock().check_place(place)
    }

    /// With the place after them. Before the place's horizon, these are only the documents that are still there, and the
    /// deletes whose versions are still remembered.
    pub fn changes(&self, from: Place, room: Portion) -> Result<(Vec<Change>, Place)> {
        let mut page = Page { changes: Vec::new(), next: from.next, room };
        let Some(past) = self.past(from)?.filter(|_| !page.is_full()) else { return Ok((Vec::new(), from)) };
        if from.next < past.segmented {
            self.watch(catch_unreadable(|| self.read_stored(&past, from, &mut page)))?;
        }
        for batch in &past.batches {
            while (batch.first..batch.end()).contains(&page.next) && !page.is_full() {
                let change = Change::buffered(batch, (page.next - batch.first) as usize, past.keeps_source);
                page.next += 1;
                if !change.id.is_empty() {
                    page.push(change);
                }
            }
        }
        let term: PrimaryTerm = self.state.lock().history.term_before(page.next);
        let horizon = if page.next < from.horizon { from.horizon } else { 0 };
        Ok((page.changes, Place { next: page.next, horizon, term }))
    }

    /// `None` while the copy does not know the operations before the horizon to be committed.
    fn past(&self, from: Place) -> Result<Option<Past>> {
        self.check()?;
        let mut state = self.state.lock();
        if state.segmented.operations < from.horizon {
            // A document must not count as there if an operation before the horizon has superseded it.
            drop(state);
            state = self.build_all()?;
        }
        state.check_place(from)?;
        let is_wanted = |segment: &Segment| segment.seq_nos().end > from.next;
        let segments = state.segments.slots().iter().map(|slot| &slot.live).filter(|live| is_wanted(&live.segment));
        let graves = state.graves.list.iter().map(|grave| &grave.slot.live.segment).filter(|it| is_wanted(it));
        let buffers = state.sealed.iter().map(|sealed| &sealed.buffer).chain([&state.open]);
        let batches = buffers.flat_map(|it| &it.batches[it.batches.partition_point(|it| it.end() <= from.next)..]);
        Ok((state.segmented.operations >= from.horizon).then(|| Past {
            segments: segments.cloned().collect(),
            graves: graves.cloned().collect(),
            segmented: state.segmented.operations,
            batches: batches.take_while(|batch| batch.end() <= state.committed).cloned().collect(),
            keeps_source: state.settings.keep_source,
            remembers_deletes: !state.tombstones.is_empty(),
        }))
    }

    fn read_stored(&self, past: &Past, from: Place, page: &mut Page) -> Result<()> {
        let readable = |live: &LiveSegment| if live.segment.is_cold() { live.for_reading() } else { live.clone() };
        let live: Vec<_> = past.segments.iter().map(readable).collect();
        let first_buried = if past.remembers_deletes { from.next } else { from.next.max(from.horizon) };
        let segments = live.iter().map(|live| (&*live.segment, from.next));
        let segments: Vec<_> = segments.chain(past.graves.iter().map(|grave| (&**grave, first_buried))).collect();
        let (mut in_order, mut passed_over) = (InOrder::new(&segments)?, 0);
        while !page.is_full() && passed_over < MOST_PASSED_OVER {
            let Some(stored @ Stored { seq_no, segment, doc }) = in_order.next() else {
                page.next = past.segmented;
                break;
            };
            let change = match live.get(segment) {
                // A cold segment may come to hold what this copy had buried already.
                _ if seq_no.0 < page.next => continue,
                _ if seq_no.0 >= from.horizon => Some(in_order.read(stored)?),
                Some(live) => live.is_live(doc).then(|| in_order.read(stored)).transpose()?,
                None if segments[segment].0.number(FieldId::IS_DELETE, doc)?.is_none() => None,
                None => Some(in_order.read(stored)?).filter(|delete| self.remembers(&delete.id, delete.stamp.version)),
            };
            page.next = seq_no.0 + 1;
            match change {
                Some(change) if seq_no.0 < from.horizon => page.push(Change { moved_from: None, ..change }),
                Some(change) => page.push(change),
                None => passed_over += 1,
            }
        }
        Ok(())
    }
}

impl crate::engine::State {
    fn check_place(&self, place: Place) -> Result<()> {
        let why = if !self.history.leads_to(place) {
            "the shard has lost writes that the cursor has seen"
        } else if place.next.max(place.horizon) < self.graves.floor {
            "the shard no longer has the changes after the cursor"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::CursorExpired, why))
    }
}
