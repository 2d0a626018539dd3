//! Finds the keys of documents, for the aggregations whose buckets the data decide.

mod auto_dates;
mod clusters;
mod keyed;
mod spread;
mod text;
mod tuples;

use std::cmp::Ordering;

use shoal_model::Result;
use shoal_reduce::aggs::Key;
use shoal_segment::{LiveSegment, Snapshot};

pub use auto_dates::AutoDates;
pub use clusters::Clusters;
pub use keyed::Keyed;
pub use spread::{RangeCover, ShapeCover, Spread};
pub use text::Tokens;
pub use tuples::Tuples;

use crate::batch::{BATCH, Batch, Picked};
use crate::collector::Run;
use crate::keys::SKIP;
use crate::recording::{Event, play_all};

/// The id of a key for each entry of a batch. No document has one twice under the same owner.
#[derive(Clone, Copy)]
pub enum Ids<'a> {
    All(u32),
    Each(&'a [u32]),
}

impl Ids<'_> {
    #[inline]
    pub fn get(self, entry: usize) -> u32 {
        match self {
            Self::All(id) => id,
            Self::Each(ids) => ids[entry],
        }
    }
}

pub type Sink<'s> = &'s mut dyn FnMut(Batch, Ids, &mut Run) -> Result<()>;
pub type BoxedGrouper<'a> = Box<dyn Grouper<'a> + 'a>;

/// Keys are numbered from 0, and an id means the same in every segment.
pub trait Grouper<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()>;

    /// Hands over each document once for each of its keys.
    fn group(&mut self, batch: Batch, run: &mut Run, sink: Sink) -> Result<()>;

    /// Above every id.
    fn count(&self) -> u32;

    fn key(&self, id: u32) -> Key;

    /// Orders as [`Grouper::key`] does.
    fn compare(&self, a: u32, b: u32) -> Ordering {
        self.key(a).cmp(&self.key(b))
    }

    /// From now on, only these keys matter.
    fn narrow(&mut self, _ids: &[u32]) {}

    /// Gives an id to every key of the shard. As in OpenSearch, that includes those of deleted documents.
    fn learn_all(&mut self, snapshot: &'a Snapshot, run: &mut Run) -> Result<()> {
        play_all(snapshot, run, |event, run| self.play(event, run, &mut |_, _, _| Ok(())))
    }

    fn play(&mut self, event: Event<'a, '_>, run: &mut Run, sink: Sink) -> Result<()> {
        match event {
            Event::Enter(segment) => self.enter(segment, run),
            Event::Batch(batch) => self.group(batch, run, sink),
        }
    }
}

/// A grouper whose keys depend on all the values, which it must see before it groups any.
pub trait Surveyor<'a>: Grouper<'a> {
    fn survey(&mut self, batch: Batch, run: &mut Run) -> Result<()>;

    /// The survey is over.
    fn settle(&mut self, run: &mut Run) -> Result<()>;

    /// How coarse the keys of an owner are.
    fn level(&self, _owner: u32) -> u8 {
        0
    }
}

/// Gathers the keys of documents one by one, and sends them on in batches.
#[derive(Default)]
struct Gathered {
    /// Those of the entry in hand, in any order and with repeats.
    fresh: Vec<u32>,
    places: Vec<u32>,
    ids: Vec<u32>,
    picked: Picked,
}

impl Gathered {
    fn end_entry(&mut self, batch: Batch, entry: usize, run: &mut Run, sink: Sink) -> Result<()> {
        run.cancel.check()?;
        self.fresh.sort_unstable();
        self.fresh.dedup();
        for place in 0..self.fresh.partition_point(|&id| id < SKIP) {
            self.ids.push(self.fresh[place]);
            self.places.push(entry as u32);
            if self.ids.len() == BATCH {
                self.send(batch, run, sink)?;
            }
        }
        self.fresh.clear();
        Ok(())
    }

    fn send(&mut self, batch: Batch, run: &mut Run, sink: Sink) -> Result<()> {
        if !self.ids.is_empty() {
            sink(batch.pick(&self.places, &mut self.picked), Ids::Each(&self.ids), run)?;
        }
        self.ids.clear();
        self.places.clear();
        Ok(())
    }
}
