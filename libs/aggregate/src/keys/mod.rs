//! Numbers the distinct keys of an aggregation from 0, so that buckets can live in arrays.

mod dates;
mod numbers;
mod selection;
mod terms;

use std::cmp::Ordering;

use shoal_model::Result;
use shoal_reduce::aggs::Key;
use shoal_segment::LiveSegment;

pub use dates::DateKeys;
pub use numbers::{CellKeys, HistogramKeys, NumberIds, NumberKeys};
pub use selection::Selector;
pub use terms::{LOOKUP_COST, TermIds, TermKeys};

use crate::memory::Memory;
use crate::values::Reader;

/// In place of a key's id: the value belongs in no bucket.
pub const SKIP: u32 = u32::MAX - 1;

/// Gives the id of the key that a column value falls under. An id means the same in every segment.
pub trait Keys<'a> {
    /// Whether keys ascend with values, so that a key which two values share is that of all between them.
    const MONOTONIC: bool;

    fn enter(&mut self, _reader: &Reader<'a>, _segment: &'a LiveSegment, _memory: &mut Memory) -> Result<()> {
        Ok(())
    }

    fn id(&mut self, value: u64, memory: &mut Memory) -> Result<u32>;

    /// Above every id.
    fn count(&self) -> u32;

    fn key(&self, id: u32) -> Key;

    /// Orders as [`Keys::key`] does.
    fn compare(&self, a: u32, b: u32) -> Ordering {
        self.key(a).cmp(&self.key(b))
    }

    /// From now on, only these keys matter.
    fn narrow(&mut self, _ids: &[u32]) {}
}

/// The keys of a histogram, which follow one another.
pub trait Steps<'a>: Keys<'a> {
    /// Visits the id of each key from that of one value to that of another, as far as the hard bounds allow.
    fn between(&mut self, from: u64, to: u64, memory: &mut Memory, visit: Visit) -> Result<()>;
}

pub type Visit<'v> = &'v mut dyn FnMut(u32, &mut Memory) -> Result<()>;

/// Avalanches all bits, and never maps two numbers to one. It is what OpenSearch partitions numbers by.
#[inline]
pub fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 32).wrapping_mul(0x4cd6_944c_5cc2_0b6d);
    bits = (bits ^ bits >> 29).wrapping_mul(0xfc12_c5b1_9d32_59e9);
    bits ^ bits >> 32
}
