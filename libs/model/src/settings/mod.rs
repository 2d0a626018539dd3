//! Settings: their names, types and defaults.

mod active_shards;
mod allocation;
mod cluster;
mod cluster_registry;
mod flat;
mod index;
mod kind;
mod reference;
mod registry;
mod slow_log;
#[cfg(test)]
mod tests;
mod values;

pub use active_shards::ActiveShards;
pub use allocation::{
    AutoExpand, ClusterAllocation, Enabled, Filter, Filters, IndexAllocation, RebalanceWhen, Watermark, Watermarks,
    Weights,
};
pub use cluster::{AutoCreate, ClusterSettings, ClusterSettingsUpdate, NoMasterBlock, SettingsLayers};
pub use cluster_registry::cluster_reference;
pub use flat::{FlatSettings, nest};
pub use index::{Durability, IndexSettings, SettingsUpdate};
pub use reference::{Entry, Reference};
pub use registry::{index_reference, is_final};
pub use slow_log::{Severity, SlowLog, SlowPhase};
