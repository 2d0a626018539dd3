//! Keys that are terms. A term is read once for each segment in which a match has it.

use std::cmp::Ordering;

use shoal_model::Result;
use shoal_reduce::aggs::Key;
use shoal_segment::LiveSegment;

use super::{Keys, SKIP, Selector};
use crate::memory::Memory;
use crate::values::{Dictionary, Interner, Reader};

/// Looking a term up in a segment costs about as much as reading this many in order.
pub const LOOKUP_COST: usize = 3;

pub struct TermKeys<'a> {
    pub ids: TermIds,
    dictionary: Dictionary<'a>,
    /// By ordinal: the complement of the id, or zero until the term is read.
    known: Vec<u32>,
    /// The only ids that still matter.
    wanted: Option<Vec<u32>>,
}

impl TermKeys<'_> {
    pub fn new(selector: Selector) -> Self {
        Self { ids: TermIds::new(selector), dictionary: Dictionary::default(), known: Vec::new(), wanted: None }
    }

    #[inline(never)]
    fn learn(&mut self, ordinal: usize, memory: &mut Memory) -> Result<u32> {
        let id = self.ids.id(self.dictionary.term(ordinal), memory)?;
        memory.extend_to(&mut self.known, ordinal + 1, &0)?;
        self.known[ordinal] = !id;
        Ok(id)
    }
}

impl<'a> Keys<'a> for TermKeys<'a> {
    const MONOTONIC: bool = false;

    fn enter(&mut self, reader: &Reader<'a>, segment: &'a LiveSegment, memory: &mut Memory) -> Result<()> {
        self.dictionary = reader.dictionary(segment)?;
        memory.zeros(&mut self.known, self.dictionary.len())?;
        let few = self.wanted.as_ref().filter(|wanted| wanted.len() * LOOKUP_COST < self.known.len());
        if let Some(wanted) = few.filter(|_| reader.has_stored_terms()) {
            let stored = self.known.len() - usize::from(reader.has_missing());
            self.known[..stored].fill(!SKIP);
            for &id in wanted {
                self.dictionary.find(self.ids.terms.term(id)).into_iter().for_each(|ordinal| self.known[ordinal] = !id);
            }
        }
        Ok(())
    }

    #[inline]
    fn id(&mut self, ordinal: u64, memory: &mut Memory) -> Result<u32> {
        match self.known.get(ordinal as usize) {
            None | Some(0) => self.learn(ordinal as usize, memory),
            Some(known) => Ok(!known),
        }
    }

    fn count(&self) -> u32 {
        self.ids.terms.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        Key::Bytes(self.ids.terms.term(id).into())
    }

    fn compare(&self, a: u32, b: u32) -> Ordering {
        self.ids.terms.term(a).cmp(self.ids.terms.term(b))
    }

    fn narrow(&mut self, ids: &[u32]) {
        (self.wanted, self.ids.is_closed) = (Some(ids.to_vec()), true);
    }
}

/// Ids for the terms that `include` and `exclude` let through.
pub struct TermIds {
    pub terms: Interner,
    selector: Selector,
    /// Whether new terms are skipped.
    is_closed: bool,
}

impl TermIds {
    pub fn new(selector: Selector) -> Self {
        Self { terms: Interner::default(), selector, is_closed: false }
    }

    pub fn id(&mut self, term: &[u8], memory: &mut Memory) -> Result<u32> {
        let wanted = || !self.is_closed && self.selector.accepts(|| Key::Bytes(term.into()));
        Ok(self.terms.id(term, memory, wanted)?.unwrap_or(SKIP))
    }
}
