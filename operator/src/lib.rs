//! The Kubernetes operator. Each reconciler observes, plans with a pure function, and then acts.
//!
//! It reaches a cluster only through REST, and keeps nothing in memory that a restart could lose.

mod api;
mod cluster;
mod context;
mod credentials;
mod declared;
mod in_pod;
mod json;
mod metrics;
mod rest;
mod run;

pub use api::{crds, definitions};
pub use in_pod::InPod;
pub use run::{Options, run};
