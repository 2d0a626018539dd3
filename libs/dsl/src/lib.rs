//! Request JSON to typed queries and aggregations.

pub mod aggs;
mod fetch;
pub mod json;
pub mod query;
mod sort;
mod source;
#[cfg(test)]
mod tests;

pub use fetch::{FetchSpec, FieldRequest, ScriptField};
pub use sort::{
    DistanceSort, FieldSort, NestedSort, NumericType, ScriptSort, SortBy, SortMissing, SortMode, SortOrder, SortSpec,
};
pub use source::{Collapse, InnerSearch, PointInTime, SearchSource, Slice, TrackTotal};
