//! Ids, errors, settings, and the cluster state with its diffs. Nothing here does I/O.

mod blocks;
pub mod chance;
pub mod cold;
pub mod compression;
mod diff;
mod error;
mod expect;
mod glob;
mod history;
mod ids;
mod index;
pub mod java;
mod names;
mod node;
mod record;
pub mod recycled;
pub mod restore;
mod routing;
mod script;
pub mod settings;
mod shard;
mod shutdown;
mod snapshot;
mod state;
pub mod succession;
mod tally;
mod template;
#[cfg(test)]
mod tests;
pub mod units;

pub use blocks::{Access, Block, Blocks};
pub use diff::{Change, Diff};
pub use error::{Error, ErrorKind, Result};
pub use expect::Expect;
pub use glob::glob;
pub use history::{History, Place};
pub use ids::{ClusterId, CopyId, IndexId, MasterTerm, NodeId, PrimaryTerm, RequestId, SeqNo, ShardId, StateVersion};
pub use index::{Age, Alias, Backing, IndexMeta, Lineage, RolledOver};
pub use names::{validate_alias_name, validate_index_name};
pub use node::{Node, Roles};
pub use record::{Expected, Record, RecordEdit, RecordKey, RecordKind};
pub use routing::{KeySpace, RoutingKey};
pub use script::{Script, ScriptCode, ScriptOrigin};
pub use settings::{
    ActiveShards, ClusterSettings, ClusterSettingsUpdate, Durability, IndexSettings, NoMasterBlock, SettingsUpdate,
};
pub use shard::{Assignment, Cause, CopyState, Leftover, LeftoverState, ShardRouting, Shortage};
pub use shutdown::{Shutdown, ShutdownKind};
pub use state::ClusterState;
pub use tally::{Health, ShardTally};
pub use template::{IndexDefinition, Template, TemplateKind};
