//! Clusters of real processes around a real etcd.

mod allocation;
mod failover;
#[cfg(target_os = "linux")]
mod faults;
pub mod hosts;
mod metadata;
mod rebuilds;
mod reports;
mod restarts;
pub mod rig;
mod workload;
