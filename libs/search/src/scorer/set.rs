//! Documents that are known beforehand.

use std::ops::{Deref, Range};

use shoal_model::Result;
use shoal_segment::{DocId, DocSet, NO_MORE_DOCS};

use super::{Probe, Profile, Scorer, Scratch, marked};
use crate::window::{Batch, Bits, Score, Window};

/// Windows come in any order, so an unlimited search for a candidate could cross the same words again and again.
const LOOKAHEAD_WORDS: usize = 512;

pub struct SetScorer<S>(pub S);

impl<S: Deref<Target = DocSet>> Scorer for SetScorer<S> {
    fn profile(&self) -> Profile {
        Profile { mark_cost: self.0.words().len() as u64, ..Profile::exactly(self.0.len()) }
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        let words = self.0.words().get(from as usize / 64..).unwrap_or_default();
        let empty = words.iter().take(LOOKAHEAD_WORDS).take_while(|word| **word == 0).count();
        Ok(from.max((from / 64 + empty as u32).saturating_mul(64)))
    }

    fn find(&mut self, window: Window, _: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        out.extend_unscored(&marked(self, window, scratch)?);
        Ok(())
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], _: &mut Scratch) -> Result<()> {
        probe.answer(scores, |doc| self.0.contains(doc));
        Ok(())
    }

    fn mark(&mut self, bits: &mut Bits, _: &mut Scratch) -> Result<()> {
        let words = &self.0.words()[bits.window.start as usize / 64..bits.window.end.div_ceil(64) as usize];
        bits.words.iter_mut().zip(words).for_each(|(word, more)| *word |= more);
        Ok(())
    }
}

/// Neighbouring documents.
pub struct Run(pub Range<DocId>);

impl Run {
    fn within(&self, window: Window) -> Range<DocId> {
        self.0.start.clamp(window.start, window.end)..self.0.end.clamp(window.start, window.end)
    }
}

impl Scorer for Run {
    fn profile(&self) -> Profile {
        Profile { mark_cost: 0, ..Profile::exactly(self.0.len() as u32) }
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        Ok(if from < self.0.end { from.max(self.0.start) } else { NO_MORE_DOCS })
    }

    fn covers(&mut self, window: Window) -> Result<bool> {
        Ok(self.within(window) == window.docs())
    }

    fn find(&mut self, window: Window, _: Score, out: &mut Batch, _: &mut Scratch) -> Result<()> {
        out.docs.extend(self.within(window));
        out.pad_scores();
        Ok(())
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], _: &mut Scratch) -> Result<()> {
        probe.answer(scores, |doc| self.0.contains(&doc));
        Ok(())
    }

    fn mark(&mut self, bits: &mut Bits, _: &mut Scratch) -> Result<()> {
        bits.insert_range(self.within(bits.window));
        Ok(())
    }
}
