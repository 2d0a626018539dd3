//! The allocator's work at the end of a batch.
//!
//! A shard that the batch changed is always decided at once. Whatever else is due gets a limited number of steps, so
//! that the next batch does not wait for it, and a tick goes on from there.

use std::sync::Arc;

use shoal_model::{IndexId, IndexMeta, ShardId};

use super::agenda::{Rank, Subject, Wait};
use super::balance::{self, Finding, Move};
use super::decide::decide;
use crate::draft::Draft;
use crate::edit::ShardEdit;

/// A step is about the work of asking the rules about one node.
const STEPS_BESIDE_TASKS: usize = 4_000;
const STEPS_OF_A_TICK: usize = 40_000;
const STEPS_OF_A_DECISION: usize = 10;

pub(crate) fn run(draft: &mut Draft, is_tick: bool) {
    let agenda = &mut draft.known.allocator.agenda;
    while let Some(subject) = agenda.first(Wait::NextRound) {
        agenda.put(subject, Wait::Nothing, 0);
    }
    let (mut round, allowed) = (Round { draft, steps: 0 }, if is_tick { STEPS_OF_A_TICK } else { STEPS_BESIDE_TASKS });
    round.decide_changed();
    round.steps = 0;
    let mut has_more = true;
    while has_more && round.steps < allowed {
        has_more = round.decide_woken() || round.balance();
        round.decide_changed();
        round.steps += 1;
    }
    let search_due = round.may_balance().then(|| round.draft.known.allocator.search.due()).flatten();
    let (now, allocator) = (draft.known.now_millis, &mut draft.known.allocator);
    let is_busy = has_more || allocator.agenda.first(Wait::NextRound).is_some();
    allocator.next_due =
        [is_busy.then_some(now), allocator.agenda.next_timer(), search_due].into_iter().flatten().min();
}

struct Round<'a> {
    draft: &'a mut Draft,
    steps: usize,
}

impl Round<'_> {
    fn decide_changed(&mut self) {
        while let Some(index) = self.draft.known.allocator.to_expand.remove_min() {
            self.expand(index);
        }
        while let Some(subject) = self.draft.known.allocator.agenda.first(Wait::Nothing) {
            self.take_up(subject);
        }
    }

    /// Gives an index with `auto_expand_replicas` a copy for each node that may hold one, within its bounds.
    fn expand(&mut self, index: IndexId) {
        let known = &self.draft.known;
        let Some(index) = known.state.index(index) else { return };
        let settings = &index.settings.allocation;
        let Some((least, most)) = settings.auto_expand.0 else { return };
        let nodes = known.allocator.loads.lightest_first().filter_map(|(_, node)| known.state.node(node));
        let nodes = nodes.filter(|node| settings.filters.broken_by(node).is_none());
        let replicas = (nodes.take((most as usize).saturating_add(1)).count().saturating_sub(1) as u32).max(least);
        if replicas != index.settings.number_of_replicas {
            let settings = Arc::new(index.settings.with_replicas(replicas));
            self.draft.extend(known.put_index(IndexMeta { settings, ..IndexMeta::clone(index) }));
        }
    }

    fn take_up(&mut self, subject: Subject) {
        match subject {
            Subject::Shard(shard) => self.decide(shard),
            Subject::Spread(_) => self.draft.known.allocator.agenda.put(subject, Wait::Balance, 0),
        }
    }

    fn decide(&mut self, shard: ShardId) {
        let decision = decide(&self.draft.known, shard);
        self.steps += STEPS_OF_A_DECISION;
        if let Some(change) = decision.change {
            return self.draft.push(change);
        }
        let allocator = &mut self.draft.known.allocator;
        decision.wake_at.into_iter().for_each(|millis| allocator.agenda.set_timer(shard, millis));
        match decision.wait {
            Some(wait) => {
                allocator.agenda.put(Subject::Shard(shard), wait, decision.rank);
                self.steps += allocator.data_nodes;
            }
            None => allocator.agenda.remove(Subject::Shard(shard)),
        }
    }

    /// Whether there was something to decide.
    fn decide_woken(&mut self) -> bool {
        let woken = (self.next_at_open_gate())
            .or_else(|| self.next_due().map(Subject::Shard))
            .or_else(|| self.draft.known.allocator.agenda.first_woken())
            .or_else(|| self.draft.known.allocator.next_to_sweep().map(Subject::Shard));
        woken.map(|subject| self.take_up(subject)).is_some()
    }

    fn next_at_open_gate(&mut self) -> Option<Subject> {
        let known = &mut self.draft.known;
        loop {
            let gate = known.allocator.agenda.first_opened()?;
            match known.allocator.agenda.first(Wait::Gate(gate)).filter(|_| gate.is_open(known)) {
                Some(subject) => return Some(subject),
                None => known.allocator.agenda.note_served(gate),
            }
        }
    }

    fn next_due(&mut self) -> Option<ShardId> {
        let known = &mut self.draft.known;
        let shard = known.allocator.agenda.take_due(known.now_millis)?;
        // Balancing has passed the shard over if it was pausing after a failure.
        known.state.shard(shard).into_iter().for_each(|routing| known.allocator.note_spread(shard, routing));
        known.allocator.search.note_change();
        Some(shard)
    }

    fn may_balance(&self) -> bool {
        !self.draft.known.allocator.search.is_stalled && balance::hindrance(&self.draft.known).is_none()
    }

    /// Whether there was something to look at.
    fn balance(&mut self) -> bool {
        if !self.may_balance() {
            return false;
        }
        let known = &mut self.draft.known;
        let finding = if let Some(subject @ Subject::Spread(index)) = known.allocator.agenda.first(Wait::Balance) {
            let finding = balance::spread(known, index, &mut self.steps);
            let allocator = &mut known.allocator;
            match finding {
                Finding::Nothing if allocator.loads.spread(index).all(|(_, count)| count == 1) => {
                    allocator.agenda.remove(subject)
                }
                Finding::Nothing => allocator.agenda.put(subject, allocator.agenda.until_change(), Rank::MAX - 1),
                _ => {}
            }
            finding
        } else if known.allocator.search.due().is_some_and(|due| due <= known.now_millis) {
            let mut search = known.allocator.search.clone();
            let finding = search.step(known, &mut self.steps);
            known.allocator.search = search;
            finding
        } else {
            return false;
        };
        match finding {
            Finding::Move(chosen) => self.begin(chosen),
            Finding::Throttled => known.allocator.search.is_stalled = true,
            Finding::Nothing => {}
        }
        true
    }

    fn begin(&mut self, Move { shard, from, to }: Move) {
        let change = ShardEdit::new(&self.draft.known, shard).and_then(|mut edit| {
            edit.assign_replica(to, Some(from), false);
            edit.finish()
        });
        self.draft.extend(change);
    }
}
