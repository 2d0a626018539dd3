//! Scorers that work document by document.

use shoal_dsl::query::ScoreMode;
use shoal_model::Result;
use shoal_resources::Cancel;
use shoal_segment::{DocId, DocSet, NO_MORE_DOCS};

use super::{BoxedScorer, NEVER, Probe, Profile, Scorer, Scratch};
use crate::rule::{Judge, Sieve};
use crate::window::{Batch, Bits, MISS, Score, UNBOUNDED, Window};

/// Judging a document costs about as much as so many postings.
const JUDGING_COST: u64 = 16;
/// Twice rounded, a score may pass its bound by so much.
const ROUNDING: f64 = 1.000_001;
/// Near zero, rounding is no longer in proportion.
const LEAST_FLOOR: Score = 1e-30;

/// Passes the matches of one scorer through a judge.
pub struct Refined<'a> {
    pub candidates: BoxedScorer<'a>,
    /// `None` for one that matches nothing.
    pub parts: Vec<Option<BoxedScorer<'a>>>,
    pub judge: Judge<'a>,
    pub boost: Score,
    pub ceiling: Score,
    pub gain: Option<f64>,
    pub sieve: Option<Sieve<'a>>,
    pub filters: bool,
    pub can_fail: bool,
    pub cancel: &'a Cancel,
}

impl Refined<'_> {
    /// No candidate that scores up to `most` ends with more than this.
    fn bound(&self, most: Score) -> Score {
        let judged = self.gain.map_or(self.ceiling, |gain| self.ceiling.min(most * gain));
        (judged * self.boost * ROUNDING).min(UNBOUNDED)
    }

    /// What a candidate must exceed to end above `floor`.
    fn floor_of_candidates(&self, floor: Score) -> Score {
        let gain = self.gain.map(|gain| gain * self.boost * ROUNDING).filter(|&gain| gain > 0.0 && floor > LEAST_FLOOR);
        gain.map_or(MISS, |gain| (floor / gain).min(UNBOUNDED))
    }

    fn judge_all(&mut self, window: Window, floor: Score, batch: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        let least = self.floor_of_candidates(floor);
        batch.keep_above(least);
        if let Some(sieve) = self.sieve.as_mut().filter(|_| least > MISS && !batch.docs.is_empty()) {
            sieve(floor / (batch.scores.iter().copied().fold(0.0, Score::max) * self.boost * ROUNDING), batch);
        }
        let width = self.parts.len();
        // Many parts take the documents a few at a time, to keep their table small.
        let step = (16 * Window::MAX as usize / (width + 1)).max(1);
        let mut table = Vec::new();
        for (docs, scores) in batch.docs.chunks(step).zip(batch.scores.chunks_mut(step)) {
            table.clear();
            table.resize(width * docs.len(), MISS);
            for (column, part) in self.parts.iter_mut().enumerate() {
                let Some(part) = part else { continue };
                scratch.probe(&mut **part, Probe { window, docs, floor: MISS }, |found| {
                    table[column..].iter_mut().step_by(width).zip(found).for_each(|(cell, score)| *cell = *score);
                })?;
            }
            for (row, (&doc, score)) in docs.iter().zip(scores).enumerate() {
                self.cancel.check()?;
                let judged = (self.judge)(doc, Score::from(*score as f32), &table[row * width..][..width])?;
                *score = if judged > MISS {
                    Score::from((judged.min(UNBOUNDED) * self.boost).min(UNBOUNDED) as f32).abs()
                } else {
                    MISS
                };
            }
        }
        batch.keep_above(MISS);
        Ok(())
    }
}

impl Scorer for Refined<'_> {
    fn profile(&self) -> Profile {
        let Profile { fewest, most, cost, ceiling, .. } = self.candidates.profile();
        let cost = cost + u64::from(most) * JUDGING_COST;
        let (fewest, mark_cost) = (if self.filters { 0 } else { fewest }, if self.can_fail { NEVER } else { cost });
        Profile { fewest, most, cost, mark_cost, ceiling: self.bound(ceiling) }
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        let most = if self.gain.is_some() { self.candidates.max_score(window)? } else { UNBOUNDED };
        Ok(if most > MISS { self.bound(most) } else { MISS })
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        self.candidates.first_candidate(from)
    }

    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        let least = self.floor_of_candidates(floor);
        self.candidates.find(window, least, out, scratch)?;
        self.judge_all(window, floor, out, scratch)
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        probe.answer_by_narrowing(scores, scratch, |left, scratch| {
            let floor = self.floor_of_candidates(probe.floor);
            self.candidates.probe(Probe { floor, ..probe }, &mut left.scores, scratch)?;
            self.judge_all(probe.window, probe.floor, left, scratch)
        })
    }
}

/// Hides the floor from a scorer that adds a bound so large that its other bounds are lost in the rounding.
pub struct Unpruned<'a>(pub BoxedScorer<'a>);

impl Scorer for Unpruned<'_> {
    fn profile(&self) -> Profile {
        self.0.profile()
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        self.0.first_candidate(from)
    }

    fn find(&mut self, window: Window, _: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        self.0.find(window, MISS, out, scratch)
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        self.0.probe(Probe { floor: MISS, ..probe }, scores, scratch)
    }

    fn mark(&mut self, bits: &mut Bits, scratch: &mut Scratch) -> Result<()> {
        self.0.mark(bits, scratch)
    }
}

/// The scores of the children of one document.
#[derive(Clone, Copy, Default)]
pub struct ChildScores {
    pub count: u32,
    value: Score,
}

impl ChildScores {
    #[inline]
    pub fn add(&mut self, mode: ScoreMode, score: Score) {
        let score = Score::from(score as f32);
        self.value = match mode {
            ScoreMode::None => 0.0,
            ScoreMode::Avg | ScoreMode::Sum => self.value + score,
            ScoreMode::Min if self.count > 0 => self.value.min(score),
            ScoreMode::Min | ScoreMode::Max => self.value.max(score),
        };
        self.count += 1;
    }

    #[inline]
    pub fn score(self, mode: ScoreMode) -> Score {
        let score = if mode == ScoreMode::Avg { self.value / Score::from(self.count) } else { self.value };
        (score.min(UNBOUNDED) as f32).into()
    }
}

/// The documents that enclose a match. Nested objects lie just before the document that encloses them.
pub struct Enclosing<'a> {
    pub objects: BoxedScorer<'a>,
    pub parents: std::borrow::Cow<'a, DocSet>,
    pub mode: ScoreMode,
    pub max_doc: DocId,
}

impl Enclosing<'_> {
    fn first_object(&self, parent: DocId) -> DocId {
        self.parents.last_before(parent).map_or(0, |before| before + 1)
    }

    fn find_among(&mut self, (first, end): (DocId, DocId), out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        let start = self.first_object(first);
        let (mut from, mut children) = (start, ChildScores::default());
        scratch.with_batch(|found, scratch| {
            let limit = end.next_multiple_of(Window::MIN).min(self.max_doc);
            while let Some(window) = self.objects.next_window(from, Window::MAX, limit)? {
                from = window.end;
                found.clear();
                self.objects.find(window, MISS, found, scratch)?;
                for (doc, score) in found.iter().filter(|&(doc, _)| doc >= start) {
                    let Some(parent) = self.parents.next_from(doc).filter(|&parent| parent < end) else { break };
                    if out.docs.last() != Some(&parent) {
                        out.docs.push(parent);
                        out.scores.push(0.0);
                        children = ChildScores::default();
                    }
                    children.add(self.mode, score);
                    out.scores[out.docs.len() - 1] = children.score(self.mode);
                }
            }
            Ok(())
        })
    }
}

impl Scorer for Enclosing<'_> {
    fn profile(&self) -> Profile {
        let objects @ Profile { most, cost, ceiling, .. } = self.objects.profile();
        let ceiling = if self.mode == ScoreMode::Sum && ceiling > 0.0 { UNBOUNDED } else { ceiling * ROUNDING };
        Profile {
            fewest: 0,
            most: most.min(self.parents.len()),
            cost: 2 * cost,
            mark_cost: objects.marking(2 * cost),
            ceiling,
        }
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        if from >= self.max_doc {
            return Ok(NO_MORE_DOCS);
        }
        Ok(self.objects.first_candidate(self.first_object(from))?.max(from))
    }

    fn find(&mut self, window: Window, _: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        self.find_among((window.start, window.end), out, scratch)
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        let (Some(&first), Some(&last)) = (probe.docs.first(), probe.docs.last()) else { return Ok(()) };
        scratch.with_batch(|found, scratch| {
            self.find_among((first, last + 1), found, scratch)?;
            for (score, doc) in scores.iter_mut().zip(probe.docs) {
                *score = found.docs.binary_search(doc).map_or(MISS, |at| found.scores[at]);
            }
            Ok(())
        })
    }
}
