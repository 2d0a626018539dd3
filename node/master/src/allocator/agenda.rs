//! What has yet to be decided, filed by what it waits for, so that an event wakes only what it can help.

use std::ops::Bound;

use imbl::{OrdMap, OrdSet};
use shoal_model::{IndexId, NodeId, ShardId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Shard(ShardId),
    /// How the copies of an index are spread over the nodes.
    Spread(IndexId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wait {
    /// It has just changed, and is decided in this round whatever that costs.
    Nothing,
    NextRound,
    Gate(Gate),
    /// For a change to the nodes, their disks or the rules, after so many.
    Change(u64),
    /// For somebody to ask for another try, or for a reason to think that one might work.
    Retry,
    /// For somebody to ask that a damaged copy be opened again.
    Repair,
    /// For balancing to be allowed.
    Balance,
}

/// A limit on the recoveries that may run at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gate {
    Cluster,
    Outgoing(NodeId),
    Incoming(NodeId),
    Quick(NodeId),
}

/// Lower goes first, among those that wait for the same thing.
pub(crate) type Rank = u64;

const FIRST: Subject = Subject::Shard(ShardId { index: IndexId([0; 16]), number: 0 });

#[derive(Clone, Default)]
pub(crate) struct Agenda {
    places: OrdMap<Subject, (Wait, Rank)>,
    queue: OrdSet<(Wait, Rank, Subject)>,
    changes: u64,
    /// The gates that may have room for what waits at them.
    opened: OrdSet<Gate>,
    /// A timer is never taken back: one that is no longer needed finds nothing to do.
    timers: OrdSet<(i64, ShardId)>,
    /// The nodes whose shards are being looked at one by one, and the last that was.
    sweeps: OrdMap<NodeId, Option<ShardId>>,
}

impl Subject {
    pub fn shard(self) -> Option<ShardId> {
        if let Self::Shard(shard) = self { Some(shard) } else { None }
    }
}

impl Agenda {
    pub fn put(&mut self, subject: Subject, wait: Wait, rank: Rank) {
        if self.places.get(&subject) != Some(&(wait, rank)) {
            self.remove(subject);
            self.places.insert(subject, (wait, rank));
            self.queue.insert((wait, rank, subject));
        }
    }

    pub fn until_change(&self) -> Wait {
        Wait::Change(self.changes)
    }

    pub fn remove(&mut self, subject: Subject) {
        if let Some((wait, rank)) = self.places.remove(&subject) {
            self.queue.remove(&(wait, rank, subject));
        }
    }

    pub fn has(&self, subject: Subject) -> bool {
        self.places.contains_key(&subject)
    }

    fn from(&self, wait: Wait) -> impl Iterator<Item = (Wait, Subject)> {
        self.queue.range((wait, 0, FIRST)..).map(|(wait, _, subject)| (*wait, *subject))
    }

    pub fn waiting_for(&self, wanted: Wait) -> impl Iterator<Item = Subject> {
        self.from(wanted).map_while(move |(wait, subject)| (wait == wanted).then_some(subject))
    }

    pub fn first(&self, wait: Wait) -> Option<Subject> {
        self.waiting_for(wait).next()
    }

    /// Wakes all that waits for a change, at no cost now.
    pub fn note_change(&mut self) {
        self.changes += 1;
    }

    /// What has waited longest for a change that has come.
    pub fn first_woken(&self) -> Option<Subject> {
        self.from(Wait::Change(0)).next().filter(|(wait, _)| *wait < self.until_change()).map(|(_, subject)| subject)
    }

    pub fn note_opened(&mut self, gate: Gate) {
        if self.first(Wait::Gate(gate)).is_some() {
            self.opened.insert(gate);
        }
    }

    pub fn try_every_gate(&mut self) {
        let mut start = Bound::Included((Wait::Gate(Gate::Cluster), 0, FIRST));
        while let Some(&(Wait::Gate(gate), ..)) = self.queue.range((start, Bound::Unbounded)).next() {
            self.opened.insert(gate);
            start = Bound::Excluded((Wait::Gate(gate), Rank::MAX, FIRST));
        }
    }

    pub fn first_opened(&self) -> Option<Gate> {
        self.opened.get_min().copied()
    }

    pub fn note_served(&mut self, gate: Gate) {
        self.opened.remove(&gate);
    }

    pub fn set_timer(&mut self, shard: ShardId, at_millis: i64) {
        self.timers.insert((at_millis, shard));
    }

    pub fn next_timer(&self) -> Option<i64> {
        self.timers.get_min().map(|(at_millis, _)| *at_millis)
    }

    pub fn take_due(&mut self, now_millis: i64) -> Option<ShardId> {
        self.next_timer().filter(|at_millis| *at_millis <= now_millis)?;
        self.timers.remove_min().map(|(_, shard)| shard)
    }

    pub fn sweep(&mut self, node: NodeId) {
        self.sweeps.insert(node, None);
    }

    pub fn sweep_in_progress(&self) -> Option<(NodeId, Option<ShardId>)> {
        self.sweeps.get_min().copied()
    }

    /// `None` ends the sweep.
    pub fn advance_sweep(&mut self, node: NodeId, to: Option<ShardId>) {
        if to.is_some() {
            self.sweeps.insert(node, to)
        } else {
            self.sweeps.remove(&node)
        };
    }
}
