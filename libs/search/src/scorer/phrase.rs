//! A phrase. Positions are read only for documents that have every term, and often enough to exceed the floor.

use shoal_model::Result;
use shoal_segment::{DocId, Terms};

use super::sloppy::SloppyPhrase;
use super::term::{TermScorer, Weight};
use super::{Probe, Profile, Scorer, Scratch};
use crate::node::Phrase;
use crate::window::{Batch, MISS, Score, Window};

/// Reading a document's positions costs about as much as so many postings.
const POSITIONS_COST: u64 = 8;

pub struct PhraseScorer<'a> {
    /// An exact phrase occurs no more often than any of its terms, so these carry the phrase's weight and bound it.
    terms: Vec<TermScorer<'a>>,
    rarest_first: Vec<usize>,
    counting: Counting,
    weight: Option<Weight<'a>>,
    profile: Profile,
}

enum Counting {
    /// The words, rarest first, and where the phrase may still start.
    Exact(Vec<(usize, u32)>, Vec<u32>),
    /// With the positions of each term.
    Sloppy(SloppyPhrase, Vec<Vec<u32>>),
}

impl<'a> PhraseScorer<'a> {
    /// `None` if the segment at `place` lacks a term.
    pub fn open(
        phrase: &Phrase,
        (dictionary, place): (Terms<'a>, usize),
        weight: Option<Weight<'a>>,
        max_doc: DocId,
    ) -> Result<Option<Self>> {
        let infos: Option<Vec<_>> = phrase.terms.iter().map(|term| term.in_segments[place]).collect();
        let Some(infos) = infos else { return Ok(None) };
        let bounding = weight.filter(|_| phrase.slop == 0);
        let mut terms = Vec::with_capacity(infos.len());
        for info in &infos {
            terms.push(TermScorer::new(dictionary.postings_with_positions(info)?, bounding, max_doc));
        }
        let mut rarest_first: Vec<_> = (0..terms.len()).collect();
        rarest_first.sort_by_key(|&term| infos[term].doc_freq);
        let (counting, ceiling) = if phrase.slop == 0 {
            let mut words = phrase.words.clone();
            words.sort_by_key(|&(term, _)| infos[term].doc_freq);
            let ceiling = terms.iter().map(|term| term.profile().ceiling).fold(Score::MAX, Score::min);
            (Counting::Exact(words, Vec::new()), ceiling)
        } else {
            let counting =
                Counting::Sloppy(SloppyPhrase::new(&phrase.words, phrase.slop), vec![Vec::new(); terms.len()]);
            (counting, weight.map_or(0.0, |weight| weight.weighting.ceiling()))
        };
        let most = infos[rarest_first[0]].doc_freq;
        let cost = u64::from(most) * POSITIONS_COST;
        let profile = Profile { fewest: 0, most, cost, mark_cost: cost, ceiling };
        Ok(Some(Self { terms, rarest_first, counting, weight, profile }))
    }

    fn floor_of_terms(&self, floor: Score) -> Score {
        if matches!(self.counting, Counting::Exact(..)) { floor } else { MISS }
    }

    /// Keeps the candidates that match, of which the `passed` rarest terms are known to be present, and scores them.
    fn confirm(
        &mut self,
        passed: usize,
        (window, floor): (Window, Score),
        batch: &mut Batch,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let floor = self.floor_of_terms(floor);
        for &term in &self.rarest_first[passed..] {
            if batch.docs.is_empty() {
                break;
            }
            self.terms[term].probe(Probe { window, docs: &batch.docs, floor }, &mut batch.scores, scratch)?;
            batch.keep_above(floor);
        }
        let Some(&first) = batch.docs.first() else { return Ok(()) };
        self.terms.iter_mut().for_each(|term| term.rewind(first));
        for (score, &doc) in batch.scores.iter_mut().zip(&batch.docs) {
            let frequency = self.frequency(doc);
            *score =
                if frequency > 0.0 { self.weight.map_or(0.0, |weight| weight.score(doc, frequency)) } else { MISS };
        }
        batch.keep_above(MISS);
        Ok(())
    }

    #[inline]
    fn frequency(&mut self, doc: DocId) -> f32 {
        match &mut self.counting {
            Counting::Exact(words, starts) => exact_frequency(&mut self.terms, doc, words, starts) as f32,
            Counting::Sloppy(phrase, positions) => {
                for (term, positions) in self.terms.iter_mut().zip(&mut *positions) {
                    term.postings.seek(doc);
                    positions.clear();
                    positions.extend(term.postings.positions());
                }
                phrase.frequency(positions)
            }
        }
    }
}

#[inline]
fn exact_frequency(terms: &mut [TermScorer<'_>], doc: DocId, words: &[(usize, u32)], starts: &mut Vec<u32>) -> usize {
    let mut starts_by = |&(term, offset): &(usize, u32)| {
        let postings = &mut terms[term].postings;
        postings.seek(doc);
        postings.positions().filter_map(move |position| position.checked_sub(offset))
    };
    starts.clear();
    starts.extend(starts_by(&words[0]));
    for word in &words[1..] {
        let (mut kept, mut next) = (0, 0);
        for start in starts_by(word) {
            while starts.get(next).is_some_and(|&known| known < start) {
                next += 1;
            }
            let Some(&known) = starts.get(next) else { break };
            let agrees = usize::from(known == start);
            starts[kept] = known;
            (kept, next) = (kept + agrees, next + agrees);
        }
        if kept == 0 {
            return 0;
        }
        starts.truncate(kept);
    }
    starts.len()
}

impl Scorer for PhraseScorer<'_> {
    fn profile(&self) -> Profile {
        self.profile
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        self.terms[self.rarest_first[0]].first_candidate(from)
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        let least = self
            .terms
            .iter_mut()
            .try_fold(Score::MAX, |least, term| term.max_score(window).map(|max| max.min(least)))?;
        Ok(if least == MISS || matches!(self.counting, Counting::Exact(..)) { least } else { self.profile.ceiling })
    }

    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        if floor >= 0.0 && self.max_score(window)? <= floor {
            return Ok(());
        }
        let lead_floor = self.floor_of_terms(floor);
        self.terms[self.rarest_first[0]].find(window, lead_floor, out, scratch)?;
        self.confirm(1, (window, floor), out, scratch)
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        probe.answer_by_narrowing(scores, scratch, |left, scratch| {
            self.confirm(0, (probe.window, probe.floor), left, scratch)
        })
    }
}
