//! Partial search results, and merging them.

pub mod aggs;
mod hits;
mod sort_value;
pub mod suggest;
#[cfg(test)]
mod tests;

pub use hits::{RankedHit, Slot, Summary, merge_hits};
pub use sort_value::{SortValue, write_real};
