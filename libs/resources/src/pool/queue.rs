//! The jobs that wait for a pool's threads. Each lane gets an equal share of their time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::Lane;
use crate::lane::has_room;

/// The mean follows about this many of the latest jobs.
const MEMORY: u32 = 32;

pub(super) struct Queue<J> {
    /// Of the lanes that have a job waiting or running.
    lines: BTreeMap<Lane, Line<J>>,
    /// The lanes that have a job waiting. A refresh of every index puts tens of thousands here.
    turns: BTreeMap<Turn, Lane>,
    lines_opened: u64,
    /// What the line that was picked last had been served. A new one starts from here, so idling earns no credit.
    clock: Duration,
    pub waiting: usize,
    pub running: usize,
    /// How long a job keeps its thread.
    pub mean: Duration,
}

/// The time that a line has had or is about to have, its running jobs, and its number.
type Turn = (Duration, u32, u64);

struct Line<J> {
    number: u64,
    jobs: VecDeque<J>,
    running: u32,
    served: Duration,
    turn: Option<Turn>,
}

impl<J> Default for Queue<J> {
    fn default() -> Self {
        let (lines, turns) = Default::default();
        Self { lines, turns, lines_opened: 0, clock: Duration::ZERO, waiting: 0, running: 0, mean: Duration::ZERO }
    }
}

impl<J> Queue<J> {
    /// `limit` counts the jobs that may wait while all `threads` are busy.
    pub fn has_room(&self, lane: Lane, threads: usize, limit: usize) -> bool {
        let Some(mut surplus) = (self.running + self.waiting).checked_sub(threads) else { return true };
        if surplus > limit {
            // What one lane has resumed beyond the limit must not use up the room that is kept for the others.
            let excess: usize = self.lines.values().map(|line| line.jobs.len().saturating_sub(limit)).sum();
            surplus = surplus.saturating_sub(excess).max(limit);
        }
        has_room(limit, surplus, self.lines.get(&lane).map_or(0, |line| line.jobs.len()), self.lines.len())
    }

    pub fn push(&mut self, lane: Lane, job: J) {
        self.waiting += 1;
        self.change(lane, |line| line.jobs.push_back(job));
    }

    fn change<T>(&mut self, lane: Lane, change: impl FnOnce(&mut Line<J>) -> T) -> T {
        let line = self.lines.entry(lane).or_insert_with(|| {
            self.lines_opened += 1;
            Line { number: self.lines_opened, jobs: VecDeque::new(), running: 0, served: self.clock, turn: None }
        });
        let outcome = change(line);
        if let Some(turn) = line.turn.take() {
            self.turns.remove(&turn);
        }
        if !line.jobs.is_empty() {
            let turn = line.turn.insert((line.served + self.mean * line.running, line.running, line.number));
            self.turns.insert(*turn, lane);
        } else if line.running == 0 {
            self.lines.remove(&lane);
        }
        outcome
    }

    /// The oldest job of the lane that has had the least time.
    pub fn start(&mut self) -> Option<(Lane, J)> {
        let lane = *self.turns.values().next()?;
        let (job, served) = self.change(lane, |line| {
            line.running += 1;
            (line.jobs.pop_front(), line.served)
        });
        (self.waiting, self.running, self.clock) = (self.waiting - 1, self.running + 1, served);
        Some((lane, job?))
    }

    /// Counts a job as running, unless it would have to wait.
    pub fn start_at_once(&mut self, lane: Lane, threads: usize) -> bool {
        if self.waiting > 0 || self.running >= threads {
            return false;
        }
        self.running += 1;
        self.change(lane, |line| line.running += 1);
        true
    }

    pub fn finish(&mut self, lane: Lane, took: Duration) {
        self.running -= 1;
        self.mean = if self.mean.is_zero() { took } else { (self.mean * (MEMORY - 1) + took) / MEMORY };
        self.change(lane, |line| (line.running, line.served) = (line.running - 1, line.served + took));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_share_time_and_not_turns() {
        let (mut queue, slow, quick) = (Queue::default(), Lane(1), Lane(2));
        (0..100).for_each(|_| queue.push(slow, Duration::from_millis(10)));
        (0..100).for_each(|_| queue.push(quick, Duration::from_millis(1)));
        let mut run = || queue.start().inspect(|&(lane, took)| queue.finish(lane, took)).unwrap().0;
        assert_eq!((0..55).map(|_| run()).filter(|lane| *lane == slow).count(), 5);
    }

    #[test]
    fn many_lanes_each_have_a_turn_before_any_has_a_second() {
        let (mut queue, lanes) = (Queue::default(), 20_000);
        (0..lanes).flat_map(|lane| [lane; 2]).for_each(|lane| queue.push(Lane(lane), ()));
        for expected in (0..lanes).chain(0..lanes).map(Lane) {
            assert_eq!(queue.start(), Some((expected, ())));
            queue.finish(expected, Duration::from_millis(1));
        }
        assert!(queue.start().is_none() && queue.lines.is_empty() && queue.turns.is_empty());
    }

    #[test]
    fn a_full_queue_has_room_for_another_lane_which_goes_first() {
        let (mut queue, busy, quiet) = (Queue::default(), Lane(1), Lane(2));
        while queue.has_room(busy, 1, 10) {
            queue.push(busy, ());
        }
        assert_eq!((queue.waiting, queue.start(), queue.has_room(quiet, 1, 10)), (11, Some((busy, ())), true));
        queue.push(quiet, ());
        queue.finish(busy, Duration::from_millis(1));
        assert_eq!(queue.start(), Some((quiet, ())));
        queue.finish(quiet, Duration::from_millis(1));
        assert_eq!(queue.lines.len(), 1);
    }
}
