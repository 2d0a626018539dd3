//! Counts of shard copies, kept up to date by each diff so that health never walks the shards.

use std::ops::{AddAssign, SubAssign};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShardTally {
    pub active_primaries: u64,
    pub active: u64,
    /// Active copies that are being moved. Their targets are counted nowhere else.
    pub relocating: u64,
    pub initializing: u64,
    pub unassigned: u64,
    /// Unassigned replicas that wait for their node to return.
    pub delayed: u64,
    /// Inactive primaries, less those that are being created: these make a cluster red.
    pub lost_primaries: u64,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Green,
    Yellow,
    Red,
}

impl ShardTally {
    pub fn copies(&self) -> u64 {
        self.active + self.initializing + self.unassigned
    }

    pub fn health(&self) -> Health {
        if self.lost_primaries > 0 {
            Health::Red
        } else if self.active < self.copies() {
            Health::Yellow
        } else {
            Health::Green
        }
    }

    fn combine(&mut self, other: Self, combine: fn(&mut u64, u64)) {
        combine(&mut self.active_primaries, other.active_primaries);
        combine(&mut self.active, other.active);
        combine(&mut self.relocating, other.relocating);
        combine(&mut self.initializing, other.initializing);
        combine(&mut self.unassigned, other.unassigned);
        combine(&mut self.delayed, other.delayed);
        combine(&mut self.lost_primaries, other.lost_primaries);
    }
}

impl AddAssign for ShardTally {
    fn add_assign(&mut self, other: Self) {
        self.combine(other, u64::add_assign);
    }
}

impl SubAssign for ShardTally {
    fn sub_assign(&mut self, other: Self) {
        self.combine(other, u64::sub_assign);
    }
}
