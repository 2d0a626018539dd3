//! Ingest pipelines, which change documents on their way in, and search pipelines, which change searches and their hits.
//!
//! A [`Catalog`] compiles each version of a stored [`Pipeline`] once, and threads share it. A [`Session`] runs
//! pipelines on one thread. Its [`Document`] is made of a script's values, so a condition or a script converts nothing.

mod allowance;
mod catalog;
mod config;
mod counters;
mod document;
mod metadata;
mod path;
mod pipeline;
mod processors;
mod regex;
pub mod search;
mod session;
mod template;
#[cfg(test)]
mod tests;

pub use catalog::{Catalog, Stored};
pub use config::Config;
pub use counters::Counters;
pub use document::Document;
pub use metadata::Metadata;
pub use pipeline::{Pipeline, processor_types};
pub use processors::grok_patterns;
pub use session::{Ending, Session, Trace, TraceStatus};

/// The name that asks for no pipeline.
pub const NONE: &str = "_none";
