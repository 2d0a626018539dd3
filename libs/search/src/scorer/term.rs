//! One term. Blocks whose impacts cannot exceed the floor are not decoded.

use std::ops::Range;

use shoal_model::Result;
use shoal_segment::{DocId, NO_MORE_DOCS, Norms, POSTINGS_BLOCK, Postings};

use super::{Probe, Profile, Scorer, Scratch, marked};
use crate::similarity::TermWeight;
use crate::window::{Batch, Bits, MISS, Score, Window};

/// From so many probes of a block, a table of its documents is quicker than searching it for each.
const PROBES_PER_TABLE: usize = 10;

/// For probing a block. It is never cleared: what it says is checked against the block.
#[derive(Default)]
pub struct Lookup(Option<Box<Tables>>);

struct Tables {
    /// By slot in the window, the place of that document in its block.
    places: [u8; Window::MAX as usize],
    /// For each document that is found, its place in the probe and in the block.
    found: [(u16, u8); 2 * POSTINGS_BLOCK],
}

#[derive(Clone, Copy)]
pub struct Weight<'a> {
    pub weighting: &'a TermWeight,
    pub norms: Norms<'a>,
}

impl Weight<'_> {
    #[inline]
    pub fn score(&self, doc: DocId, frequency: f32) -> Score {
        self.weighting.score(frequency, self.norms.get(doc))
    }

    /// The lookups come first, in a loop of their own, so that the divisions are vectorised.
    fn score_block(&self, docs: &[DocId], freqs: &[u32], floor: Score, out: &mut Batch) {
        let mut densities = [0.0; POSTINGS_BLOCK];
        let densities = &mut densities[..docs.len()];
        let slots = densities.iter_mut().zip(docs.iter().zip(freqs));
        match self.norms {
            Norms::Dense(norms) => {
                slots
                    .for_each(|(slot, (&doc, &freq))| *slot = self.weighting.density(freq as f32, norms[doc as usize]));
            }
            norms => {
                slots.for_each(|(slot, (&doc, &freq))| *slot = self.weighting.density(freq as f32, norms.get(doc)))
            }
        }
        let from = out.docs.len();
        out.docs.extend_from_slice(docs);
        self.weighting.saturate_all(densities, &mut out.scores);
        if floor > 0.0 {
            out.keep_above_from(from, floor);
        }
    }
}

pub struct TermScorer<'a> {
    /// Never moved past its last block.
    pub postings: Postings<'a>,
    weight: Option<Weight<'a>>,
    profile: Profile,
    max_doc: DocId,
    /// The last document looked up, and its block.
    hint: (DocId, usize),
    measured: (Window, Score),
}

impl<'a> TermScorer<'a> {
    pub fn new(postings: Postings<'a>, weight: Option<Weight<'a>>, max_doc: DocId) -> Self {
        let ceiling = weight.map_or(0.0, |weight| weight.weighting.max_score(postings.impacts()));
        let profile = Profile { ceiling, ..Profile::exactly(postings.doc_freq()) };
        Self { postings, weight, profile, max_doc, hint: (0, 0), measured: Default::default() }
    }

    /// The first block that reaches `doc`, which may be one past the last.
    #[inline]
    fn block_of(&mut self, doc: DocId) -> usize {
        let from = if doc >= self.hint.0 { self.hint.1 } else { 0 };
        self.hint = (doc, self.postings.find_block(from, doc));
        self.hint.1
    }

    /// The blocks that may hold documents of the window.
    #[inline]
    fn blocks(&mut self, window: Window) -> Range<usize> {
        let first = self.block_of(window.start);
        first..self.postings.num_blocks().min(self.postings.find_block(first, window.end - 1) + 1)
    }

    /// Decodes a block, and returns the places of its documents that lie in the window.
    #[inline]
    fn open(&mut self, block: usize, window: Window) -> Range<usize> {
        self.postings.rewind_to_block(block);
        self.postings.place_of(window.start)..self.postings.place_of(window.end)
    }

    #[inline]
    fn is_below(&self, block: usize, floor: Score) -> bool {
        floor >= 0.0
            && self
                .weight
                .zip(self.postings.bound(block))
                .is_some_and(|(weight, bound)| weight.weighting.max_score(bound.impacts) <= floor)
    }

    /// Makes the cursor ready to seek `doc`, which the term has.
    pub fn rewind(&mut self, doc: DocId) {
        let block = self.block_of(doc);
        self.postings.rewind_to_block(block);
    }

    /// Whether the term has `doc`. If so, the cursor is on it.
    #[inline]
    pub fn move_to(&mut self, doc: DocId) -> bool {
        let is_behind = doc < self.hint.0;
        let block = self.block_of(doc);
        if block >= self.postings.num_blocks() {
            return false;
        }
        if is_behind || block != self.postings.block() {
            self.postings.rewind_to_block(block);
        }
        self.postings.seek(doc) == doc
    }

    /// Probes many documents of one block, with no branch on whether each is there.
    fn probe_by_table(&mut self, block: usize, probe: Probe<'_>, scores: &mut [Score], lookup: &mut Lookup) {
        let tables = &mut **lookup.0.get_or_insert_with(|| Box::new(Tables { places: [0; _], found: [(0, 0); _] }));
        let (window, inside) = (probe.window, self.open(block, probe.window));
        let docs = self.postings.padded_docs();
        inside.for_each(|place| tables.places[window.slot(docs[place % POSTINGS_BLOCK])] = place as u8);
        let mut count = 0;
        for (at, &doc) in probe.docs.iter().enumerate() {
            let place = tables.places[window.slot(doc)];
            tables.found[count % tables.found.len()] = (at as u16, place);
            count += usize::from(docs[usize::from(place) % POSTINGS_BLOCK] == doc);
        }
        let found = tables.found[..count].iter().map(|&(at, place)| (usize::from(at), usize::from(place)));
        match self.weight {
            Some(weight) if count > 0 => {
                let (docs, freqs) = self.postings.block_docs_and_freqs();
                found.for_each(|(at, place)| scores[at] = weight.score(docs[place], freqs[place] as f32));
            }
            _ => found.for_each(|(at, _)| scores[at] = 0.0),
        }
    }

    /// Probes the documents of one block.
    fn probe_block(&mut self, block: usize, probe: Probe<'_>, scores: &mut [Score]) {
        self.postings.rewind_to_block(block);
        let Some(weight) = self.weight else {
            return probe
                .answer(scores, |doc| self.postings.block_docs().get(self.postings.place_of(doc)) == Some(&doc));
        };
        for (score, &doc) in scores.iter_mut().zip(probe.docs) {
            let place = self.postings.place_of(doc);
            if self.postings.block_docs().get(place) == Some(&doc) {
                *score = weight.score(doc, self.postings.block_docs_and_freqs().1[place] as f32);
            }
        }
    }
}

impl Scorer for TermScorer<'_> {
    fn profile(&self) -> Profile {
        self.profile
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        let block = self.block_of(from);
        let Some(bound) = self.postings.bound(block) else { return Ok(NO_MORE_DOCS) };
        // Too near to be worth decoding a block that may yet be skipped.
        if bound.last_doc - from < Window::MAX && block != self.postings.block() {
            return Ok(from);
        }
        self.postings.rewind_to_block(block);
        Ok(self.postings.block_docs()[self.postings.place_of(from)])
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        if self.measured.0 != window {
            let mut max = if self.first_candidate(window.start)? < window.end { 0.0 } else { MISS };
            if let Some(Weight { weighting, .. }) = self.weight.filter(|_| max > MISS) {
                let bounds = self.blocks(window).filter_map(|block| self.postings.bound(block));
                let density = bounds.map(|bound| weighting.max_density(bound.impacts)).fold(0.0, f32::max);
                max = weighting.saturate(density).min(self.profile.ceiling);
            }
            self.measured = (window, max);
        }
        Ok(self.measured.1)
    }

    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, _: &mut Scratch) -> Result<()> {
        for block in self.blocks(window) {
            if self.is_below(block, floor) {
                continue;
            }
            let places = self.open(block, window);
            match self.weight {
                Some(weight) if !places.is_empty() => {
                    let (docs, freqs) = self.postings.block_docs_and_freqs();
                    weight.score_block(&docs[places.clone()], &freqs[places], floor, out);
                }
                _ => out.docs.extend_from_slice(&self.postings.block_docs()[places]),
            }
        }
        out.pad_scores();
        Ok(())
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        if self.weight.is_none() && probe.window.share(self.profile.cost, self.max_doc) < 3 * probe.docs.len() as u64 {
            let matches = marked(self, probe.window, scratch)?;
            probe.answer(scores, |doc| matches.contains(doc));
            return Ok(());
        }
        scores.fill(MISS);
        let (mut done, mut block) = (0, self.block_of(probe.window.start));
        while let Some(&next) = probe.docs.get(done) {
            block = self.postings.find_block(block, next);
            let Some(bound) = self.postings.bound(block) else { break };
            let end = done + probe.docs[done..].partition_point(|&doc| doc <= bound.last_doc);
            if !self.is_below(block, probe.floor) {
                let (probe, scores) = (Probe { docs: &probe.docs[done..end], ..probe }, &mut scores[done..end]);
                if scores.len() >= PROBES_PER_TABLE {
                    self.probe_by_table(block, probe, scores, &mut scratch.lookup);
                } else {
                    self.probe_block(block, probe, scores);
                }
            }
            done = end;
        }
        Ok(())
    }

    fn mark(&mut self, bits: &mut Bits, _: &mut Scratch) -> Result<()> {
        for block in self.blocks(bits.window) {
            let places = self.open(block, bits.window);
            bits.insert_all(&self.postings.block_docs()[places]);
        }
        Ok(())
    }
}
