//! Disjunction, pruned by MaxScore: clauses that together cannot reach the floor find nothing and are only probed.

use shoal_model::Result;
use shoal_segment::DocId;

use super::{BoxedScorer, Clause, Probe, Profile, Scorer, Scratch, mark_by_finding, marked};
use crate::window::{Batch, Bits, MISS, Score, Window};

/// Matches what at least `required` of its clauses match. The score is the best clause's plus `tie_breaker` times the
/// others', which at 1 is their sum.
pub struct Any<'a> {
    clauses: Vec<Clause<'a>>,
    required: usize,
    tie_breaker: Score,
    profile: Profile,
    max_doc: DocId,
    measured: Window,
    /// The clauses that may match in `measured`, from the one that adds least for what it costs.
    order: Vec<usize>,
    /// Of the bounds of those clauses.
    bounds: Tally,
}

/// The clauses that have matched one document.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    sum: Score,
    best: Score,
    count: u32,
    /// Where the document is in the probe.
    place: u32,
}

impl Tally {
    #[inline]
    fn add(&mut self, score: Score) {
        self.sum += larger(score, 0.0);
        self.best = larger(score, self.best);
        self.count += u32::from(score > MISS);
    }

    #[inline]
    fn score(&self, tie_breaker: Score) -> Score {
        if tie_breaker == 1.0 { self.sum } else { self.best + tie_breaker * (self.sum - self.best) }
    }
}

/// One instruction, as `f64::max` is not.
#[inline]
fn larger(a: Score, b: Score) -> Score {
    if a > b { a } else { b }
}

/// A score for each document of a window. All are zero between uses.
pub struct Accumulator(Box<[Score; Window::MAX as usize]>);

impl Default for Accumulator {
    fn default() -> Self {
        Self(Box::new([0.0; _]))
    }
}

impl<'a> Any<'a> {
    pub fn new(scorers: Vec<BoxedScorer<'a>>, required: usize, tie_breaker: f32, max_doc: DocId) -> Self {
        let clauses: Vec<_> = scorers.into_iter().map(Clause::new).collect();
        let mut profile = Profile::exactly(0);
        let mut ceilings = Tally::default();
        for clause in &clauses {
            profile.fewest = if required == 1 { profile.fewest.max(clause.profile.fewest) } else { 0 };
            profile.most = profile.most.saturating_add(clause.profile.most).min(max_doc);
            profile.cost += clause.profile.cost;
            profile.mark_cost += clause.profile.mark_cost;
            ceilings.add(clause.profile.ceiling);
        }
        let tie_breaker = Score::from(tie_breaker);
        profile.ceiling = ceilings.score(tie_breaker);
        let (measured, order, bounds) = Default::default();
        Self { clauses, required, tie_breaker, profile, max_doc, measured, order, bounds }
    }

    fn is_plain_union(&self) -> bool {
        self.required == 1 && !self.profile.is_scored()
    }

    /// False if nothing in the window can exceed `floor`. Without a floor, the clauses' ceilings do as bounds.
    fn prepare(&mut self, window: Window, floor: Score) -> Result<bool> {
        if floor > MISS {
            return Ok(self.max_score(window)? > floor);
        }
        if self.measured != window {
            self.measured = Window::default();
            self.clauses.iter_mut().for_each(|clause| clause.max = clause.profile.ceiling);
            self.rank();
        }
        Ok(self.order.len() >= self.required)
    }

    fn rank(&mut self) {
        self.order.clear();
        self.order.extend((0..self.clauses.len()).filter(|&at| self.clauses[at].max > MISS));
        let worth = |at: usize| (self.clauses[at].max + Score::EPSILON) / (self.clauses[at].profile.cost + 1) as Score;
        self.order.sort_unstable_by(|&a, &b| worth(a).total_cmp(&worth(b)));
        self.bounds = Tally::default();
        self.order.iter().for_each(|&at| self.bounds.add(self.clauses[at].max));
    }

    /// Moves to the front of `order` the clauses that need not find candidates, as no useful document matches those
    /// alone. Returns their number, and the sum of their bounds.
    fn set_aside(&mut self, floor: Score) -> (usize, Score) {
        let mut aside = Tally::default();
        for place in 0..self.order.len() {
            let mut with_this = aside;
            with_this.add(self.clauses[self.order[place]].max);
            if (with_this.count as usize) < self.required || with_this.score(self.tie_breaker) <= floor {
                self.order.swap(aside.count as usize, place);
                aside = with_this;
            }
        }
        (aside.count as usize, aside.sum)
    }

    /// What a clause must exceed to change whether, or by how much, a document exceeds `floor`.
    fn floor_of(&self, clause: usize, floor: Score) -> Score {
        if self.tie_breaker == 0.0 { floor } else { floor - (self.bounds.sum - self.clauses[clause].max) }
    }

    /// Merges what the clauses of `order` from `first` on find.
    fn accumulate(
        &mut self,
        first: usize,
        (window, floor): (Window, Score),
        out: &mut Batch,
        scratch: &mut Scratch,
        combine: impl Fn(Score, Score) -> Score,
    ) -> Result<()> {
        if let [only] = self.order[first..] {
            let floor = self.floor_of(only, floor);
            return self.clauses[only].scorer.find(window, floor, out, scratch);
        }
        let mut totals = scratch.accumulators.take();
        let mut seen = Bits::new(window);
        for &at in &self.order[first..] {
            let floor = self.floor_of(at, floor);
            self.clauses[at].scorer.find(window, floor, out, scratch)?;
            seen.insert_all(&out.docs);
            for (doc, score) in out.iter() {
                let total = &mut totals.0[window.slot(doc)];
                *total = combine(*total, score);
            }
            out.clear();
        }
        seen.append_to(&mut out.docs);
        out.scores.extend(out.docs.iter().map(|&doc| std::mem::take(&mut totals.0[window.slot(doc)])));
        scratch.accumulators.give_back(totals);
        Ok(())
    }

    fn find_sum(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        let (aside, mut to_come) = self.set_aside(floor);
        self.accumulate(aside, (window, floor), out, scratch, |sum, score| sum + score)?;
        for &at in self.order[..aside].iter().rev() {
            out.keep_above(floor - to_come);
            if out.docs.is_empty() {
                break;
            }
            let probe = Probe { window, docs: &out.docs, floor: self.floor_of(at, floor) };
            scratch.probe(&mut *self.clauses[at].scorer, probe, |scores| {
                out.scores.iter_mut().zip(scores).for_each(|(sum, &score)| *sum += larger(score, 0.0));
            })?;
            to_come -= self.clauses[at].max;
        }
        Ok(())
    }

    /// For the scores and counts that one number per document cannot accumulate.
    fn find_by_probing(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        let (aside, _) = self.set_aside(floor);
        let mut candidates = Bits::new(window);
        self.order[aside..].iter().try_for_each(|&at| self.clauses[at].scorer.mark(&mut candidates, scratch))?;
        out.extend_unscored(&candidates);
        self.tally(Probe { window, docs: &out.docs, floor }, &mut out.scores, scratch)?;
        out.keep_above(floor);
        Ok(())
    }

    /// Probes clause after clause, from the one worth most, with the documents that can still make it.
    fn tally(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        let mut tallies = scratch.tallies.take();
        tallies.clear();
        tallies.extend((0..probe.docs.len() as u32).map(|place| Tally { place, ..Tally::default() }));
        let mut to_come = self.bounds;
        scratch.with_batch(|left, scratch| {
            for &at in self.order.iter().rev() {
                tallies.retain(|tally| self.can_make_it(tally, &to_come, probe.floor));
                if tallies.is_empty() {
                    break;
                }
                left.docs.clear();
                left.docs.extend(tallies.iter().map(|tally| probe.docs[tally.place as usize]));
                let inner = Probe { docs: &left.docs, floor: self.floor_of(at, probe.floor), ..probe };
                scratch.probe(&mut *self.clauses[at].scorer, inner, |scores| {
                    tallies.iter_mut().zip(scores).for_each(|(tally, &score)| tally.add(score));
                })?;
                to_come.sum -= self.clauses[at].max;
                to_come.count -= 1;
            }
            Ok(())
        })?;
        scores.fill(MISS);
        for tally in tallies.iter().filter(|tally| tally.count as usize >= self.required) {
            scores[tally.place as usize] = tally.score(self.tie_breaker);
        }
        scratch.tallies.give_back(tallies);
        Ok(())
    }

    #[inline]
    fn can_make_it(&self, tally: &Tally, to_come: &Tally, floor: Score) -> bool {
        let at_best = Tally { sum: tally.sum + to_come.sum, best: larger(tally.best, to_come.best), ..*tally };
        (tally.count + to_come.count) as usize >= self.required && at_best.score(self.tie_breaker) > floor
    }
}

impl Scorer for Any<'_> {
    fn profile(&self) -> Profile {
        self.profile
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        let mut first = DocId::MAX;
        for clause in &mut self.clauses {
            first = first.min(clause.scorer.first_candidate(from)?);
            if first - from < Window::MIN {
                return Ok(from);
            }
        }
        Ok(first)
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        if self.measured != window {
            for clause in &mut self.clauses {
                clause.max = clause.scorer.max_score(window)?;
            }
            self.measured = window;
            self.rank();
        }
        Ok(if self.order.len() < self.required { MISS } else { self.bounds.score(self.tie_breaker) })
    }

    fn cost_above(&mut self, window: Window, floor: Score) -> Result<u64> {
        if !self.prepare(window, floor)? {
            return Ok(0);
        }
        let (aside, _) = self.set_aside(floor);
        (aside..self.order.len()).try_fold(0, |cost, rank| {
            let at = self.order[rank];
            let floor = self.floor_of(at, floor);
            Ok(cost + self.clauses[at].scorer.cost_above(window, floor)?)
        })
    }

    fn covers(&mut self, window: Window) -> Result<bool> {
        let mut covering = 0;
        for clause in &mut self.clauses {
            covering += usize::from(clause.scorer.covers(window)?);
        }
        Ok(covering >= self.required)
    }

    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        if self.is_plain_union() {
            out.extend_unscored(&marked(self, window, scratch)?);
            return Ok(());
        }
        if !self.prepare(window, floor)? {
            return Ok(());
        }
        match (self.required, self.tie_breaker) {
            (1, 1.0) => self.find_sum(window, floor, out, scratch),
            (1, 0.0) => {
                let (aside, _) = self.set_aside(floor);
                self.accumulate(aside, (window, floor), out, scratch, larger)
            }
            _ => self.find_by_probing(window, floor, out, scratch),
        }
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        let probing_cost = (4 * probe.docs.len() * self.clauses.len()) as u64;
        if self.is_plain_union() && probe.window.share(self.profile.mark_cost, self.max_doc) < probing_cost {
            let matches = marked(self, probe.window, scratch)?;
            probe.answer(scores, |doc| matches.contains(doc));
        } else if self.prepare(probe.window, probe.floor)? {
            self.tally(probe, scores, scratch)?;
        } else {
            scores.fill(MISS);
        }
        Ok(())
    }

    fn mark(&mut self, bits: &mut Bits, scratch: &mut Scratch) -> Result<()> {
        if self.required > 1 {
            return mark_by_finding(self, bits, scratch);
        }
        self.clauses.iter_mut().try_for_each(|clause| clause.scorer.mark(bits, scratch))
    }
}
