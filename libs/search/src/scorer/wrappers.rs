//! Scorers that change what one other scorer matches or scores.

use shoal_model::Result;
use shoal_segment::DocId;

use super::{BoxedScorer, Probe, Profile, Scorer, Scratch, marked};
use crate::window::{Batch, Bits, MISS, Score, Window};

/// Gives one score to the matches of a scorer that gives none.
pub struct Constant<'a> {
    pub inner: BoxedScorer<'a>,
    pub score: Score,
}

impl Scorer for Constant<'_> {
    fn profile(&self) -> Profile {
        Profile { ceiling: self.score, ..self.inner.profile() }
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        self.inner.first_candidate(from)
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        Ok(self.inner.max_score(window)? + self.score)
    }

    fn covers(&mut self, window: Window) -> Result<bool> {
        self.inner.covers(window)
    }

    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        if self.score > floor {
            self.inner.find(window, MISS, out, scratch)?;
            out.scores.fill(self.score);
        }
        Ok(())
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        self.inner.probe(Probe { floor: MISS, ..probe }, scores, scratch)?;
        scores.iter_mut().for_each(|score| *score += self.score);
        Ok(())
    }

    fn mark(&mut self, bits: &mut Bits, scratch: &mut Scratch) -> Result<()> {
        self.inner.mark(bits, scratch)
    }
}

/// Matches what another scorer does not.
pub struct Not<'a> {
    pub inner: BoxedScorer<'a>,
    pub max_doc: DocId,
}

impl Scorer for Not<'_> {
    fn profile(&self) -> Profile {
        let Profile { fewest, most, mark_cost, .. } = self.inner.profile();
        let cost = u64::from(self.max_doc - fewest) + mark_cost;
        Profile { fewest: self.max_doc - most, most: self.max_doc - fewest, cost, mark_cost, ceiling: 0.0 }
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        Ok(from)
    }

    fn covers(&mut self, window: Window) -> Result<bool> {
        Ok(self.inner.first_candidate(window.start)? >= window.end)
    }

    fn find(&mut self, window: Window, _: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        out.extend_unscored(&marked(self, window, scratch)?);
        Ok(())
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        self.inner.probe(Probe { floor: MISS, ..probe }, scores, scratch)?;
        scores.iter_mut().for_each(|score| *score = if *score > MISS { MISS } else { 0.0 });
        Ok(())
    }

    fn mark(&mut self, bits: &mut Bits, scratch: &mut Scratch) -> Result<()> {
        let mut others = Bits::new(bits.window);
        others.insert_range(bits.window.docs());
        others.subtract(&marked(&mut *self.inner, bits.window, scratch)?);
        bits.unite(&others);
        Ok(())
    }
}

/// Matches everything, and scores zero where another scorer does not match. Once the floor is zero or more, only that
/// scorer's matches are of use, so an optional clause can come to lead a conjunction.
pub struct Optional<'a> {
    pub inner: BoxedScorer<'a>,
    pub max_doc: DocId,
}

impl Scorer for Optional<'_> {
    fn profile(&self) -> Profile {
        let Profile { cost, ceiling, .. } = self.inner.profile();
        Profile { cost: u64::from(self.max_doc) + cost, mark_cost: 0, ceiling, ..Profile::exactly(self.max_doc) }
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        Ok(from)
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        Ok(self.inner.max_score(window)?.max(0.0))
    }

    fn cost_above(&mut self, window: Window, floor: Score) -> Result<u64> {
        if floor >= 0.0 { self.inner.cost_above(window, floor) } else { Ok(self.profile().cost) }
    }

    fn covers(&mut self, _: Window) -> Result<bool> {
        Ok(true)
    }

    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        if floor >= 0.0 {
            return self.inner.find(window, floor, out, scratch);
        }
        out.docs.extend(window.docs());
        out.pad_scores();
        scratch.with_batch(|found, scratch| {
            self.inner.find(window, MISS, found, scratch)?;
            found.iter().for_each(|(doc, score)| out.scores[window.slot(doc)] = score);
            Ok(())
        })
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        self.inner.probe(probe, scores, scratch)?;
        scores.iter_mut().for_each(|score| *score = score.max(0.0));
        Ok(())
    }

    fn mark(&mut self, bits: &mut Bits, _: &mut Scratch) -> Result<()> {
        bits.insert_range(bits.window.docs());
        Ok(())
    }
}

/// Matches where another scorer scores above `floor`.
pub struct Above<'a> {
    pub inner: BoxedScorer<'a>,
    pub floor: Score,
    pub keeps_scores: bool,
}

impl Above<'_> {
    fn shown(&self, score: Score) -> Score {
        match score > self.floor {
            false => MISS,
            true if self.keeps_scores => score,
            true => 0.0,
        }
    }

    fn inner_floor(&self, floor: Score) -> Score {
        if self.keeps_scores { floor.max(self.floor) } else { self.floor }
    }
}

impl Scorer for Above<'_> {
    fn profile(&self) -> Profile {
        let inner = self.inner.profile();
        Profile {
            fewest: 0,
            mark_cost: inner.marking(4 * inner.cost),
            ceiling: self.shown(inner.ceiling).max(0.0),
            ..inner
        }
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        self.inner.first_candidate(from)
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        self.inner.max_score(window).map(|max| self.shown(max))
    }

    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        self.inner.find(window, self.inner_floor(floor), out, scratch)?;
        out.keep_above(self.floor);
        out.scores.iter_mut().for_each(|score| *score = self.shown(*score));
        Ok(())
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        self.inner.probe(Probe { floor: self.inner_floor(probe.floor), ..probe }, scores, scratch)?;
        scores.iter_mut().for_each(|score| *score = self.shown(*score));
        Ok(())
    }
}
