//! How far the nodes have come, and the diffs that some of them still lack.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use shoal_model::{Diff, StateVersion};

/// A node that is further behind gets a snapshot.
const KEPT_DIFFS: usize = 4096;
const KEPT_CHANGES: usize = 100_000;

#[derive(Clone, Copy, Default)]
struct Count {
    nodes: usize,
    data_nodes: usize,
}

/// Counts the nodes at each version, so that an acknowledgement does not cost a walk over them all.
#[derive(Default)]
pub(crate) struct Progress {
    at: BTreeMap<StateVersion, Count>,
    total: Count,
}

impl Progress {
    pub fn add(&mut self, version: StateVersion, is_data: bool) {
        for count in [self.at.entry(version).or_default(), &mut self.total] {
            count.nodes += 1;
            count.data_nodes += usize::from(is_data);
        }
    }

    pub fn remove(&mut self, version: StateVersion, is_data: bool) {
        let Some(at) = self.at.get_mut(&version) else { return };
        for count in [&mut *at, &mut self.total] {
            count.nodes -= 1;
            count.data_nodes -= usize::from(is_data);
        }
        if at.nodes == 0 {
            self.at.remove(&version);
        }
    }

    /// The newest version that a majority has, with at least half of the data nodes among them. Those store it, so any
    /// majority of data nodes can rebuild it, and yet one frozen data node of two delays nothing.
    pub fn of_majority(&self) -> StateVersion {
        let mut have = Count::default();
        let reached = self.at.iter().rev().find(|(_, count)| {
            have.nodes += count.nodes;
            have.data_nodes += count.data_nodes;
            have.nodes * 2 > self.total.nodes && have.data_nodes * 2 >= self.total.data_nodes
        });
        reached.map_or(StateVersion(u64::MAX), |(version, _)| *version)
    }

    pub fn of_all(&self) -> StateVersion {
        self.at.keys().next().copied().unwrap_or(StateVersion(u64::MAX))
    }
}

#[derive(Default)]
pub(crate) struct RecentDiffs {
    diffs: VecDeque<Arc<Diff>>,
    changes: usize,
}

impl RecentDiffs {
    pub fn push(&mut self, diff: Arc<Diff>) {
        self.changes += diff.changes.len();
        self.diffs.push_back(diff);
        while self.diffs.len() > KEPT_DIFFS || (self.changes > KEPT_CHANGES && self.diffs.len() > 1) {
            self.pop();
        }
    }

    pub fn forget_through(&mut self, version: StateVersion) {
        while self.diffs.front().is_some_and(|diff| diff.version <= version) {
            self.pop();
        }
    }

    /// `None` if some are forgotten.
    pub fn after(&self, version: StateVersion) -> Option<Vec<Arc<Diff>>> {
        let known = version.0.checked_sub(self.diffs.front()?.version.0 - 1)?;
        Some(self.diffs.iter().skip(usize::try_from(known).ok()?).cloned().collect())
    }

    fn pop(&mut self) {
        self.changes -= self.diffs.pop_front().map_or(0, |diff| diff.changes.len());
    }
}
