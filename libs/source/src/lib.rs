//! Filters, merges and prints JSON as bytes, so that numbers, escapes and the order of keys stay as they were written.

mod fetch;
mod filter;
mod merge;
mod path_filter;
mod patterns;
mod read;
mod write;

pub use fetch::FetchSource;
pub use filter::SourceFilter;
pub use merge::{Merged, merge};
pub use path_filter::PathFilter;
pub use read::{MAX_DOCUMENT_DEPTH, duplicate_key, syntax_error, token_name, too_deep, unknown_key};
pub use shoal_model::glob;
pub use write::{pretty, write_string};

#[cfg(test)]
mod tests;
