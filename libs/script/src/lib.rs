//! Compiles and runs scripts: Painless, and the arithmetic language `expression`.
//!
//! [`Scripts`] compiles a request's script into a [`Compiled`], which threads share. Each thread makes a [`Runner`] of
//! it. A script reaches nothing but its variables and the [`Document`] that it is run on.

mod cache;
mod context;
mod document;
mod expression;
mod fault;
mod library;
mod meter;
mod run;
mod runner;
mod scripts;
mod syntax;
#[cfg(test)]
mod tests;
mod types;
mod value;

pub use context::Context;
pub use document::Document;
pub use library::{byte_size, embedded_json, url_decode};
pub use meter::{MAX_BYTES as MAX_HELD_BYTES, bytes as held_bytes};
pub use runner::Runner;
pub use scripts::{Compiled, Scripts, check_size};
pub use value::Value;

/// About how much memory a document takes as a script's values, for each byte of its JSON.
pub const BYTES_PER_JSON_BYTE: usize = 32;
