//! The jobs that wait for a pool's threads. Each lane gets an equal share of their time.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Lane;
use crate::lane::has_room;

/// The mean follows about this many of the latest jobs.
const MEMORY: u32 = 32;

pub(super) struct Queue<J> {
    /// Of the lanes that have a job waiting or running.
    lines: Vec<Line<J>>,
    /// What the line that was picked last had been served. A new one starts from here, so idling earns no credit.
    clock: Duration,
    pub waiting: usize,
    pub running: usize,
    /// How long a job keeps its thread.
    pub mean: Duration,
}

struct Line<J> {
    lane: Lane,
    jobs: VecDeque<J>,
    running: u32,
    served: Duration,
}

impl<J> Default for Queue<J> {
    fn default() -> Self {
        Self { lines: Vec::new(), clock: Duration::ZERO, waiting: 0, running: 0, mean: Duration::ZERO }
    }
}

impl<J> Queue<J> {
    /// `limit` counts the jobs that may wait while all `threads` are busy.
    pub fn has_room(&self, lane: Lane, threads: usize, limit: usize) -> bool {
        let Some(surplus) = (self.running + self.waiting).checked_sub(threads) else { return true };
        let own = self.lines.iter().find(|line| line.lane == lane).map_or(0, |line| line.jobs.len());
        // What one lane has resumed beyond the limit must not use up the room that is kept for the others.
        let excess: usize = self.lines.iter().map(|line| line.jobs.len().saturating_sub(limit)).sum();
        has_room(limit, surplus.saturating_sub(excess).max(surplus.min(limit)), own, self.lines.len())
    }

    pub fn push(&mut self, lane: Lane, job: J) {
        self.waiting += 1;
        self.line(lane).jobs.push_back(job);
    }

    fn line(&mut self, lane: Lane) -> &mut Line<J> {
        let place = self.lines.iter().position(|line| line.lane == lane).unwrap_or_else(|| {
            self.lines.push(Line { lane, jobs: VecDeque::new(), running: 0, served: self.clock });
            self.lines.len() - 1
        });
        &mut self.lines[place]
    }

    /// The oldest job of the lane that has had the least time.
    pub fn start(&mut self) -> Option<(Lane, J)> {
        let waiting = self.lines.iter_mut().filter(|line| !line.jobs.is_empty());
        let line = waiting.min_by_key(|line| (line.served + self.mean * line.running, line.running))?;
        (self.waiting, self.running, self.clock) = (self.waiting - 1, self.running + 1, line.served);
        line.running += 1;
        Some((line.lane, line.jobs.pop_front()?))
    }

    /// Counts a job as running, unless it would have to wait.
    pub fn start_at_once(&mut self, lane: Lane, threads: usize) -> bool {
        if self.waiting > 0 || self.running >= threads {
            return false;
        }
        self.running += 1;
        self.line(lane).running += 1;
        true
    }

    pub fn finish(&mut self, lane: Lane, took: Duration) {
        self.running -= 1;
        self.mean = if self.mean.is_zero() { took } else { (self.mean * (MEMORY - 1) + took) / MEMORY };
        self.lines.retain_mut(|line| {
            if line.lane == lane {
                (line.running, line.served) = (line.running - 1, line.served + took);
            }
            line.running > 0 || !line.jobs.is_empty()
        });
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
