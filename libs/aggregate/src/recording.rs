//! Keeps batches for a collector that has to see all of its documents before it can place any.

use std::time::Instant;

use shoal_model::Result;
use shoal_search::{Docs as Matched, Plan};
use shoal_segment::{BlockMask, COLUMN_BLOCK, DocId, LiveSegment, Snapshot};

use crate::batch::{Batch, Docs, Owners, has_doc};
use crate::collector::Run;

/// A list this long takes more room than a mask.
const LONG_LIST: usize = size_of::<BlockMask>() / size_of::<DocId>();

#[derive(Clone, Copy)]
pub enum Event<'a, 'b> {
    Enter(&'a LiveSegment),
    Batch(Batch<'b>),
}

#[derive(Default)]
pub struct Recording<'a> {
    parts: Vec<Part<'a>>,
    /// The documents of each list, and after them their owners if they have several.
    numbers: Vec<u32>,
}

enum Part<'a> {
    Enter(&'a LiveSegment),
    Span { start: DocId, end: DocId, owner: u32 },
    Mask { block: u32, mask: Box<BlockMask>, owner: u32 },
    List { len: usize, owner: u32 },
    Owned { len: usize, limit: u32 },
}

impl<'a> Recording<'a> {
    pub fn add(&mut self, event: Event<'a, '_>, run: &mut Run) -> Result<()> {
        let batch = match event {
            Event::Enter(segment) => return run.memory.push(&mut self.parts, Part::Enter(segment)),
            Event::Batch(batch) => batch,
        };
        let len = batch.len();
        let part = match (batch.docs, batch.owners) {
            (Docs::Span { start, end }, Owners::One(owner)) => Part::Span { start, end, owner },
            (Docs::List(docs), Owners::One(owner)) if len > LONG_LIST => {
                run.memory.charge(size_of::<BlockMask>())?;
                let mut mask = Box::<BlockMask>::default();
                docs.iter().for_each(|doc| mask[(doc % COLUMN_BLOCK / 64) as usize] |= 1 << (doc % 64));
                Part::Mask { block: batch.block(), mask, owner }
            }
            (_, owners) => {
                let room = self.numbers.len() + 2 * len;
                run.memory.reserve(&mut self.numbers, room)?;
                self.numbers.extend((0..len).map(|entry| batch.doc(entry)));
                match owners {
                    Owners::One(owner) => Part::List { len, owner },
                    Owners::Each { owners, limit } => {
                        self.numbers.extend(owners);
                        Part::Owned { len, limit }
                    }
                }
            }
        };
        run.memory.push(&mut self.parts, part)
    }

    pub fn replay(&self, run: &mut Run, mut sink: impl FnMut(Event<'a, '_>, &mut Run) -> Result<()>) -> Result<()> {
        let (mut numbers, mut listed) = (&self.numbers[..], Vec::new());
        let mut take = |len| numbers.split_off(..len).unwrap_or_default();
        for part in &self.parts {
            run.cancel.check()?;
            let (docs, owners) = match *part {
                Part::Enter(segment) => {
                    sink(Event::Enter(segment), run)?;
                    continue;
                }
                Part::Span { start, end, owner } => (Docs::Span { start, end }, Owners::One(owner)),
                Part::Mask { block, ref mask, owner } => {
                    let start = block * COLUMN_BLOCK;
                    let whole = Batch { docs: Docs::Span { start: 0, end: COLUMN_BLOCK }, owners: Owners::One(owner) };
                    whole.places_where(&mut listed, |place| has_doc(mask, place as DocId));
                    listed.iter_mut().for_each(|doc| *doc += start);
                    (Docs::List(&listed), whole.owners)
                }
                Part::List { len, owner } => (Docs::List(take(len)), Owners::One(owner)),
                Part::Owned { len, limit } => (Docs::List(take(len)), Owners::Each { owners: take(len), limit }),
            };
            sink(Event::Batch(Batch { docs, owners }), run)?;
        }
        Ok(())
    }
}

/// Goes through the matches of a plan, entering only the segments that have some. All belong to owner 0.
pub fn play_matches<'a>(
    plan: &Plan,
    snapshot: &'a Snapshot,
    deadline: Option<Instant>,
    run: &mut Run,
    mut sink: impl FnMut(Event<'a, '_>, &mut Run) -> Result<()>,
) -> Result<()> {
    for segment in &snapshot.segments {
        let mut matches = plan.matches(segment)?.until(deadline);
        let mut entered = false;
        while let Some(docs) = matches.next_batch()? {
            if !std::mem::replace(&mut entered, true) {
                sink(Event::Enter(segment), run)?;
            }
            Batch::split(docs, |batch| sink(Event::Batch(batch), run))?;
        }
        if matches.timed_out() {
            run.timed_out = true;
            break;
        }
    }
    Ok(())
}

/// Goes through every document, nested and deleted ones too.
pub fn play_all<'a>(
    snapshot: &'a Snapshot,
    run: &mut Run,
    mut sink: impl FnMut(Event<'a, '_>, &mut Run) -> Result<()>,
) -> Result<()> {
    for segment in &snapshot.segments {
        sink(Event::Enter(segment), run)?;
        Batch::split(Matched::Range(0..segment.segment.num_docs()), |batch| {
            run.cancel.check().and_then(|()| sink(Event::Batch(batch), run))
        })?;
    }
    Ok(())
}
