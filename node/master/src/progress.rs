//! How far the nodes have come.

use std::collections::BTreeMap;

use shoal_model::StateVersion;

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
