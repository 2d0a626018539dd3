//! What terms, histograms and grids share: each value of a document has one key.

use std::cmp::Ordering;

use shoal_model::Result;
use shoal_reduce::aggs::Key;
use shoal_segment::{LiveSegment, Snapshot};

use super::{Grouper, Ids, Sink};
use crate::batch::{Batch, Picked};
use crate::collector::Run;
use crate::keys::{Keys, SKIP};
use crate::recording::play_all;
use crate::values::{Entries, Reader};

pub struct Keyed<'a, K> {
    pub reader: Reader<'a>,
    pub keys: K,
    distinct: Distinct,
}

/// Sends a key for each value, but once only where several values of a document have it.
#[derive(Default)]
pub(super) struct Distinct {
    pub ids: Vec<u32>,
    places: Vec<u32>,
    picked: Picked,
}

impl Distinct {
    /// `ids` has one for each entry.
    pub fn send(&mut self, entries: &Entries, run: &mut Run, sink: Sink) -> Result<()> {
        let (batch, ids) = (entries.batch, &mut self.ids);
        if !entries.repeats && !ids.iter().fold(false, |skips, &id| skips | (id == SKIP)) {
            return sink(batch, Ids::Each(ids), run);
        }
        entries.sort_within_documents(ids, u32::cmp);
        let is_repeat = |entry: usize| entries.follows_its_like(entry) && ids[entry] == ids[entry - 1];
        batch.places_where(&mut self.places, |entry| ids[entry] != SKIP && !is_repeat(entry));
        self.places.iter().enumerate().for_each(|(kept, &place)| ids[kept] = ids[place as usize]);
        match self.places.len() {
            0 => Ok(()),
            kept => sink(batch.pick(&self.places, &mut self.picked), Ids::Each(&ids[..kept]), run),
        }
    }
}

impl<'a, K: Keys<'a>> Keyed<'a, K> {
    pub fn new(reader: Reader<'a>, keys: K) -> Self {
        Self { reader, keys, distinct: Distinct::default() }
    }

    /// The key of the whole batch, where its block's least and greatest values tell it.
    fn common_id(&mut self, batch: Batch, run: &mut Run) -> Result<Option<u32>> {
        let Some((min, max)) = self.reader.bounds(batch).filter(|(min, max)| K::MONOTONIC || min == max) else {
            return Ok(None);
        };
        let id = self.keys.id(min, &mut run.memory)?;
        // Two values outside the hard bounds may lie on either side of them.
        Ok((min == max || id != SKIP && id == self.keys.id(max, &mut run.memory)?).then_some(id))
    }
}

impl<'a, K: Keys<'a>> Grouper<'a> for Keyed<'a, K> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.reader.enter(segment, run)?;
        self.keys.enter(&self.reader, segment, &mut run.memory)
    }

    fn group(&mut self, batch: Batch, run: &mut Run, sink: Sink) -> Result<()> {
        if let Some(id) = self.common_id(batch, run)? {
            return if id == SKIP { Ok(()) } else { sink(batch, Ids::All(id), run) };
        }
        self.reader.entries(batch, run, |entries, run| {
            self.distinct.ids.resize(entries.values.len(), 0);
            for (id, &value) in self.distinct.ids.iter_mut().zip(entries.values) {
                *id = self.keys.id(value, &mut run.memory)?;
            }
            self.distinct.send(&entries, run, sink)
        })
    }

    fn count(&self) -> u32 {
        self.keys.count()
    }

    fn key(&self, id: u32) -> Key {
        self.keys.key(id)
    }

    fn compare(&self, a: u32, b: u32) -> Ordering {
        self.keys.compare(a, b)
    }

    fn narrow(&mut self, ids: &[u32]) {
        self.keys.narrow(ids);
    }

    fn learn_all(&mut self, snapshot: &'a Snapshot, run: &mut Run) -> Result<()> {
        if !self.reader.has_stored_terms() {
            return play_all(snapshot, run, |event, run| self.play(event, run, &mut |_, _, _| Ok(())));
        }
        for segment in &snapshot.segments {
            self.enter(segment, run)?;
            for ordinal in 0..self.reader.dictionary(segment)?.len() {
                run.cancel.check()?;
                self.keys.id(ordinal as u64, &mut run.memory)?;
            }
        }
        Ok(())
    }
}
