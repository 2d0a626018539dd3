//! The data role: the shards on a node.
//!
//! The node follows the master's diffs to know which copies it holds, runs requests on them, replicates and recovers
//! them, and decides when each engine refreshes, merges and flushes. An idle shard costs no timer, thread or file
//! descriptor.

mod changes;
mod durable;
mod get;
mod index;
mod lifecycle;
mod maintain;
mod metrics;
mod node;
mod recovery;
mod replication;
mod report;
mod search;
mod shard;
mod slow_log;
mod snapshots;
mod stats;
mod tier;
mod turns;
mod upkeep;
mod usage;
mod volumes;
mod write;

pub use durable::Durable;
pub use node::{DataConfig, DataNode};
pub(crate) use shard::Shard;
pub use slow_log::SLOW_LOG;
