//! The master role: metadata changes and shard allocation.
//!
//! A task is a function from the state to changes, with no I/O. The tasks that are waiting when the master becomes
//! free are drafted one upon another and committed as one diff.

mod aliases;
mod allocator;
mod allowance;
mod batch;
mod cluster_settings;
mod cold;
mod deadlines;
mod draft;
mod edit;
mod feed;
mod indices;
mod mappings;
mod metrics;
mod progress;
mod questions;
mod queue;
mod rebuilds;
mod records;
mod recycle_bin;
mod reign;
mod reroute;
mod resize;
mod rollover;
mod roster;
mod scripts;
mod service;
mod shards;
mod shutdown;
mod snapshots;
mod streams;
mod templates;
#[cfg(test)]
mod tests;
mod worker;

pub use service::{Master, MasterConfig};
