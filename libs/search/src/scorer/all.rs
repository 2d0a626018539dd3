//! Conjunction: the cheapest clause of each window finds candidates, and the others are probed.

use shoal_model::Result;
use shoal_segment::DocId;

use super::{BoxedScorer, Clause, Probe, Profile, Scorer, Scratch, mark_by_finding, marked};
use crate::window::{Batch, Bits, MISS, Score, Window};

/// Below one match in so many documents, lists are cheaper than bit sets.
const SPARSE: u64 = 64;
/// Probing a document costs about as much as marking so many.
const PROBE_COST: u64 = 4;

/// Matches what all its clauses match, and adds their scores.
pub struct All<'a> {
    /// Cheapest first, and those that can fail last.
    clauses: Vec<Clause<'a>>,
    profile: Profile,
    is_dense: bool,
    measured: Window,
    /// The sum of the clauses' bounds in `measured`.
    max: Score,
    /// The clauses that this window's candidates have yet to pass.
    pending: Vec<usize>,
}

impl<'a> All<'a> {
    /// Takes two or more scorers.
    pub fn new(scorers: Vec<BoxedScorer<'a>>, max_doc: DocId) -> Self {
        let mut clauses: Vec<_> = scorers.into_iter().map(Clause::new).collect();
        clauses.sort_by_key(|clause| (clause.profile.can_fail(), clause.profile.cost));
        let profiles = || clauses.iter().map(|clause| clause.profile);
        let cost = clauses[0].profile.cost;
        let profile = Profile {
            fewest: profiles().fold(max_doc, |left, profile| left.saturating_sub(max_doc - profile.fewest)),
            most: profiles().fold(max_doc, |most, profile| most.min(profile.most)),
            cost,
            mark_cost: clauses[clauses.len() - 1].profile.marking(cost.saturating_mul(2)),
            ceiling: profiles().map(|profile| profile.ceiling).sum(),
        };
        let is_dense = cost > u64::from(max_doc) / SPARSE;
        Self { clauses, profile, is_dense, measured: Window::default(), max: MISS, pending: Vec::new() }
    }

    /// Lists the clauses that need to run. False if nothing in the window can exceed `floor`.
    fn prepare(&mut self, window: Window, floor: Score) -> Result<bool> {
        if floor > MISS && self.max_score(window)? <= floor {
            return Ok(false);
        }
        self.pending.clear();
        for (at, clause) in self.clauses.iter_mut().enumerate() {
            if clause.profile.is_scored() || !clause.scorer.covers(window)? {
                self.pending.push(at);
            }
        }
        Ok(true)
    }

    /// What a clause must exceed for the sum to exceed `floor`.
    fn floor_of(&self, clause: usize, floor: Score) -> Score {
        if floor > MISS { floor - (self.max - self.clauses[clause].max) } else { MISS }
    }

    /// The place in `pending` of the clause that should lead, and its cost.
    fn cheapest(&mut self, window: Window, floor: Score) -> Result<(usize, u64)> {
        let mut cheapest = (0, u64::MAX);
        for (place, &at) in self.pending.iter().enumerate() {
            let floor = self.floor_of(at, floor);
            let cost = self.clauses[at].scorer.cost_above(window, floor)?;
            if cost < cheapest.1 {
                cheapest = (place, cost);
            }
        }
        Ok(cheapest)
    }

    /// Drops the candidates that a pending clause refuses or that fall too far behind, and adds up the others' scores.
    fn narrow(&mut self, window: Window, floor: Score, batch: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        let mut to_come: Score = self.pending.iter().map(|&at| self.clauses[at].max.max(0.0)).sum();
        if floor - to_come >= 0.0 {
            batch.keep_above(floor - to_come);
        }
        for &at in &self.pending {
            if batch.docs.is_empty() {
                break;
            }
            let probe = Probe { window, docs: &batch.docs, floor: self.floor_of(at, floor) };
            scratch.probe(&mut *self.clauses[at].scorer, probe, |scores| {
                batch.scores.iter_mut().zip(scores).for_each(|(sum, score)| *sum += score);
            })?;
            to_come -= self.clauses[at].max.max(0.0);
            batch.keep_above(floor - to_come);
        }
        Ok(())
    }

    /// Intersects the pending clauses that are cheaper to mark than to probe. The others stay pending.
    fn intersect_dense(&mut self, window: Window, scratch: &mut Scratch) -> Result<Bits> {
        let mut bits = Bits::new(window);
        bits.insert_range(window.docs());
        let Some(&lead) = self.pending.first() else { return Ok(bits) };
        let affordable = self.clauses[lead].profile.cost.saturating_mul(PROBE_COST);
        let mut left = 0;
        for place in 0..self.pending.len() {
            let at = self.pending[place];
            if at != lead && self.clauses[at].profile.mark_cost > affordable {
                self.pending[left] = at;
                left += 1;
            } else if !bits.is_empty() {
                bits.intersect(&marked(&mut *self.clauses[at].scorer, window, scratch)?);
            }
        }
        self.pending.truncate(left);
        Ok(bits)
    }
}

impl Scorer for All<'_> {
    fn profile(&self) -> Profile {
        self.profile
    }

    /// One round only: a leapfrog to an exact match would go document by document.
    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        self.clauses.iter_mut().try_fold(from, |from, clause| clause.scorer.first_candidate(from))
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        if self.measured != window {
            (self.measured, self.max) = (window, 0.0);
            for clause in &mut self.clauses {
                clause.max = clause.scorer.max_score(window)?;
                self.max += clause.max;
                if self.max == MISS {
                    break;
                }
            }
        }
        Ok(self.max)
    }

    fn cost_above(&mut self, window: Window, floor: Score) -> Result<u64> {
        if !self.prepare(window, floor)? {
            return Ok(0);
        }
        Ok(if self.pending.is_empty() { self.profile.cost } else { self.cheapest(window, floor)?.1 })
    }

    fn covers(&mut self, window: Window) -> Result<bool> {
        self.clauses.iter_mut().try_fold(true, |covered, clause| Ok(covered && clause.scorer.covers(window)?))
    }

    fn find(&mut self, window: Window, floor: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        if !self.prepare(window, floor)? {
            return Ok(());
        }
        if self.pending.is_empty() || (self.pending.len() > 1 && self.is_dense && !self.profile.is_scored()) {
            out.extend_unscored(&self.intersect_dense(window, scratch)?);
        } else {
            let place = if floor > MISS { self.cheapest(window, floor)?.0 } else { 0 };
            let lead = self.pending.remove(place);
            let lead_floor = self.floor_of(lead, floor);
            self.clauses[lead].scorer.find(window, lead_floor, out, scratch)?;
        }
        self.narrow(window, floor, out, scratch)
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], scratch: &mut Scratch) -> Result<()> {
        if !self.prepare(probe.window, probe.floor)? {
            scores.fill(MISS);
            return Ok(());
        }
        probe
            .answer_by_narrowing(scores, scratch, |left, scratch| self.narrow(probe.window, probe.floor, left, scratch))
    }

    fn mark(&mut self, bits: &mut Bits, scratch: &mut Scratch) -> Result<()> {
        if !self.is_dense {
            return mark_by_finding(self, bits, scratch);
        }
        self.prepare(bits.window, MISS)?;
        let candidates = self.intersect_dense(bits.window, scratch)?;
        if self.pending.is_empty() {
            bits.unite(&candidates);
            return Ok(());
        }
        scratch.with_batch(|left, scratch| {
            left.extend_unscored(&candidates);
            self.narrow(bits.window, MISS, left, scratch)?;
            bits.insert_all(&left.docs);
            Ok(())
        })
    }
}
