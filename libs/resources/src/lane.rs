//! Sharing something scarce between those who want it, such as indices.

use std::hash::{BuildHasher, Hash};

/// Whose work it is. Lanes take turns, so that a busy one starves no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(pub u64);

impl Lane {
    pub fn of(owner: impl Hash) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(owner))
    }
}

/// Up to `limit`, there is room for anybody. Up to twice that, there is room for a lane that has less than its share,
/// or the busiest would keep everybody else out.
pub(crate) fn has_room(limit: usize, total: usize, own: usize, lanes: usize) -> bool {
    total < limit || (own < limit.div_ceil(lanes + 1) && total < limit.saturating_mul(2))
}
