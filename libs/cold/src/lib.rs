//! Cold segments in a bucket: their layout, their manifests, and the disk cache that they are read through.
//!
//! Objects are never changed, and no name is used twice. `docs/cold.md` describes the protocol.

mod cache;
mod catalog;
mod fetch;
mod manifest;
mod metrics;
mod names;
mod shelf;
mod store;
mod sweep;
#[cfg(test)]
mod tests;

pub use catalog::{Found, catalog};
pub use manifest::{Manifest, ManifestSegment, digest};
pub use names::{Birth, Home};
pub use shelf::Shelf;
pub use store::{Cold, ColdConfig};
pub use sweep::{indices_of, sweep_deleted, sweep_shard};
