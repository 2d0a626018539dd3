//! Queries and sorts over the segments of one shard.
//!
//! [`Plan::compile`] reads a query by the shard's mapping (`compile`, which gives an `expr`) and weighs its terms
//! (`weigh`, which gives a `node`). A plan then gives its [`Matches`] in a segment, a count, or the [`top_hits`].
//! `scorer` says how plans run and what pruning may assume.

mod by_score;
mod cache;
mod compile;
mod count;
mod describe;
mod explain;
mod expr;
mod inner;
mod node;
mod pattern;
mod plan;
mod positions;
mod reach;
mod rescore;
mod rule;
mod scorer;
mod scripts;
mod selection;
mod similarity;
mod sort;
mod sought;
mod statistics;
#[cfg(test)]
mod tests;
mod top;
mod weigh;
mod window;

pub use cache::{CacheStats, FilterCache};
pub use compile::{Percolated, check_percolator_query};
pub use describe::Outline;
pub use explain::Explanation;
pub use inner::nested_identity;
pub use pattern::{Edits, Neighbours, Pattern};
pub use plan::{Docs, Matches, Plan, Scores, ShardContext};
pub use rescore::Rescorer;
pub use sort::{Ranker, SegmentRanker, index_order};
pub use sought::{Sought, SoughtWord, TermMatcher};
pub use top::{After, Hit, TopHits, TopRequest, collapsed_hits, top_hits};
