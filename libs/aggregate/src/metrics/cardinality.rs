//! `cardinality` of terms. A term is read and hashed once for each segment in which a match has it.

use shoal_model::Result;
use shoal_reduce::aggs::{Distinct, Partial};
use shoal_segment::LiveSegment;
use xxhash_rust::xxh3::xxh3_64;

use super::sketches::{Feed, insert_all, partial_of};
use crate::batch::Batch;
use crate::collector::{Collector, Run};
use crate::memory::Memory;
use crate::values::{Dictionary, Reader};

/// For many owners: hashes a term when it is first met.
#[derive(Default)]
pub struct TermHashes<'a> {
    dictionary: Dictionary<'a>,
    /// By ordinal. Zero until the term is read.
    hashes: Vec<u64>,
}

impl<'a> Feed<'a> for TermHashes<'a> {
    type Item = u64;

    fn enter(&mut self, reader: &Reader<'a>, segment: &'a LiveSegment, memory: &mut Memory) -> Result<()> {
        self.dictionary = reader.dictionary(segment)?;
        memory.zeros(&mut self.hashes, self.dictionary.len())
    }

    fn convert(&mut self, ordinals: &[u64], hashes: &mut Vec<u64>, memory: &mut Memory) -> Result<()> {
        memory.extend_to(&mut self.hashes, self.dictionary.len(), &0)?;
        hashes.clear();
        hashes.extend(ordinals.iter().map(|&ordinal| {
            let hash = &mut self.hashes[ordinal as usize];
            if *hash == 0 {
                *hash = xxh3_64(self.dictionary.term(ordinal as usize));
            }
            *hash
        }));
        Ok(())
    }
}

/// For one owner: only marks ordinals, and reads their terms in order when the segment ends.
pub struct DistinctOrdinals<'a> {
    reader: Reader<'a>,
    dictionary: Dictionary<'a>,
    seen: Vec<bool>,
    distinct: Distinct,
}

impl<'a> DistinctOrdinals<'a> {
    pub fn new(reader: Reader<'a>, distinct: Distinct) -> Self {
        Self { reader, dictionary: Dictionary::default(), seen: Vec::new(), distinct }
    }
}

impl<'a> Collector<'a> for DistinctOrdinals<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.finish(run)?;
        self.reader.enter(segment, run)?;
        self.dictionary = self.reader.dictionary(segment)?;
        run.memory.zeros(&mut self.seen, self.dictionary.len())
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        let seen = &mut self.seen[..];
        self.reader.values(batch, run, |ordinals, _| {
            ordinals.iter().for_each(|&ordinal| seen[ordinal as usize] = true);
            Ok(())
        })
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        let ordinals = self.seen.iter().enumerate().filter(|entry| *entry.1);
        let hashes = ordinals.map(|(ordinal, _)| xxh3_64(self.dictionary.term(ordinal)));
        run.memory.charge(insert_all(&mut self.distinct, hashes))
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        partial_of(Some(&self.distinct).filter(|_| owner == 0), run)
    }
}
