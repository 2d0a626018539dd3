//! Values that cover many keys each: ranges in a histogram, and shapes in a grid.

use shoal_dsl::aggs::Cells;
use shoal_geo::Shape;
use shoal_mapping::RangeType;
use shoal_model::Result;
use shoal_reduce::aggs::{Key, too_many_buckets};
use shoal_segment::LiveSegment;

use super::{Gathered, Grouper, Sink};
use crate::batch::Batch;
use crate::collector::Run;
use crate::keys::{NumberIds, Steps};
use crate::memory::Memory;
use crate::values::{Dictionary, Reader};

pub trait Cover<'a> {
    /// Appends the ids of the keys that a term covers, unless they are more than `limit`.
    fn cover(&mut self, term: &[u8], limit: usize, ids: &mut Vec<u32>, memory: &mut Memory) -> Result<()>;

    fn count(&self) -> u32;

    fn key(&self, id: u32) -> Key;
}

pub struct Spread<'a, C> {
    reader: Reader<'a>,
    dictionary: Dictionary<'a>,
    cover: C,
    max_buckets: usize,
    gathered: Gathered,
}

impl<'a, C> Spread<'a, C> {
    pub fn new(reader: Reader<'a>, cover: C, max_buckets: usize) -> Self {
        Self { reader, dictionary: Dictionary::default(), cover, max_buckets, gathered: Gathered::default() }
    }
}

impl<'a, C: Cover<'a>> Grouper<'a> for Spread<'a, C> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.dictionary = self.reader.dictionary(segment)?;
        self.reader.enter(segment, run)
    }

    fn group(&mut self, batch: Batch, run: &mut Run, sink: Sink) -> Result<()> {
        self.reader.entries(batch, run, |entries, run| {
            for (entry, &ordinal) in entries.values.iter().enumerate() {
                run.cancel.check()?;
                self.cover.cover(
                    self.dictionary.term(ordinal as usize),
                    self.max_buckets,
                    &mut self.gathered.fresh,
                    &mut run.memory,
                )?;
                if entry + 1 == entries.values.len() || !entries.follows_its_like(entry + 1) {
                    self.gathered.end_entry(entries.batch, entry, run, sink)?;
                }
            }
            self.gathered.send(entries.batch, run, sink)
        })
    }

    fn count(&self) -> u32 {
        self.cover.count()
    }

    fn key(&self, id: u32) -> Key {
        self.cover.key(id)
    }
}

pub struct RangeCover<K>(pub K);

impl<'a, K: Steps<'a>> Cover<'a> for RangeCover<K> {
    fn cover(&mut self, term: &[u8], limit: usize, ids: &mut Vec<u32>, memory: &mut Memory) -> Result<()> {
        let (from, to) = RangeType::ends(term);
        let start = ids.len();
        self.0.between(from as u64, to as u64, memory, &mut |id, memory| {
            if ids.len() - start == limit { Err(too_many_buckets(limit + 1, limit)) } else { memory.push(ids, id) }
        })
    }

    fn count(&self) -> u32 {
        self.0.count()
    }

    fn key(&self, id: u32) -> Key {
        self.0.key(id)
    }
}

pub struct ShapeCover<'a> {
    pub cells: &'a Cells,
    pub ids: NumberIds,
}

impl Cover<'_> for ShapeCover<'_> {
    fn cover(&mut self, term: &[u8], limit: usize, ids: &mut Vec<u32>, memory: &mut Memory) -> Result<()> {
        for cell in self.cells.grid.cells_of(&Shape::decode(term)?, self.cells.bounds.as_ref(), limit)? {
            let id = self.ids.id(cell, memory, || true)?;
            memory.push(ids, id)?;
        }
        Ok(())
    }

    fn count(&self) -> u32 {
        self.ids.keys.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        Key::Unsigned(self.ids.keys[id as usize])
    }
}
