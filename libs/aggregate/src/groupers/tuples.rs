//! The keys of `multi_terms`: every combination of a key from each source.

use std::cmp::Ordering;

use shoal_model::Result;
use shoal_reduce::aggs::Key;
use shoal_segment::LiveSegment;

use super::{BoxedGrouper, Grouper, Ids, Sink};
use crate::batch::{Batch, Owners, Picked, by_place};
use crate::collector::Run;
use crate::pairs::Pairs;

/// The keys of `first`, each followed by those of `last`. More sources nest in `first`.
pub struct Tuples<'a> {
    first: BoxedGrouper<'a>,
    last: BoxedGrouper<'a>,
    pairs: Pairs,
    places: Vec<u32>,
    ids: Vec<u32>,
    picked: Picked,
}

impl<'a> Tuples<'a> {
    pub fn of(first: BoxedGrouper<'a>, last: BoxedGrouper<'a>) -> BoxedGrouper<'a> {
        let (pairs, places, ids, picked) = Default::default();
        Box::new(Self { first, last, pairs, places, ids, picked })
    }
}

impl<'a> Grouper<'a> for Tuples<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.first.enter(segment, run)?;
        self.last.enter(segment, run)
    }

    fn group(&mut self, batch: Batch, run: &mut Run, sink: Sink) -> Result<()> {
        self.first.group(batch, run, &mut |batch, firsts, run| {
            self.last.group(by_place(batch, &mut self.places), run, &mut |placed, lasts, run| {
                let Owners::Each { owners: places, .. } = placed.owners else { return Ok(()) };
                run.cancel.check()?;
                let pairs =
                    places.iter().enumerate().map(|(entry, &place)| (firsts.get(place as usize), lasts.get(entry)));
                self.ids.resize(places.len(), 0);
                self.pairs.number_all(pairs, &mut self.ids, &mut run.memory)?;
                sink(batch.pick(places, &mut self.picked), Ids::Each(&self.ids), run)
            })
        })
    }

    fn count(&self) -> u32 {
        self.pairs.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        let (first, last) = self.pairs.get(id);
        let mut parts = match self.first.key(first) {
            Key::Tuple(parts) => parts.into_vec(),
            only => vec![only],
        };
        parts.push(self.last.key(last));
        Key::Tuple(parts.into())
    }

    fn compare(&self, a: u32, b: u32) -> Ordering {
        let (a, b) = (self.pairs.get(a), self.pairs.get(b));
        if a.0 == b.0 { self.last.compare(a.1, b.1) } else { self.first.compare(a.0, b.0) }
    }
}
