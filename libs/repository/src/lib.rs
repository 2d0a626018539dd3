//! A snapshot repository: its catalog, its blobs, and collecting those that nothing needs.
//!
//! The catalog is the only object that changes, and only by compare-and-set. A snapshot enters it as *pending* before
//! it writes anything, and names there the earlier snapshots whose blobs it may reuse. It writes blobs only under its
//! own id, and becomes *complete* only if it is still pending. So a blob that one reading of the catalog does not need
//! is never needed again, and anybody may delete it at any later time. No lock, lease or clock is involved in that.

mod blobs;
mod catalog;
mod collect;
mod contents;
mod host;
mod probe;
mod settings;
#[cfg(test)]
mod tests;

use std::num::NonZero;
use std::sync::Arc;

pub use blobs::{blob_id, parts};
pub use catalog::{Catalog, Entry, KEEP_ALIVE_EVERY, Pending};
pub use contents::{IndexSummary, Listing, Manifest, ShardFailure, State, StoredIndex, Summary};
pub use host::set_allowed_dirs;
use shoal_bucket::Bucket;
use shoal_model::{Error, ErrorKind, Result};

use crate::blobs::Pace;
use crate::settings::Tuning;

/// How many small objects are read or written at a time.
pub const REQUESTS_AT_ONCE: usize = 16;

/// Clones share connections and rate limits.
#[derive(Clone)]
pub struct Repository {
    name: Arc<str>,
    bucket: Bucket,
    is_read_only: bool,
    part_bytes: NonZero<u64>,
    uploads: Arc<Pace>,
    downloads: Arc<Pace>,
}

impl Repository {
    fn new(name: &str, bucket: Bucket, tuning: Tuning) -> Self {
        let Tuning { is_read_only, part_bytes, snapshot_rate, restore_rate } = tuning;
        let (uploads, downloads) = (Arc::new(Pace::new(snapshot_rate)), Arc::new(Pace::new(restore_rate)));
        Self { name: name.into(), bucket, is_read_only, part_bytes, uploads, downloads }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// `action` is what the error says cannot be done.
    pub fn check_writable(&self, action: &str) -> Result<()> {
        if self.is_read_only {
            Err(fault(&self.name, format!("cannot {action} a readonly repository")))
        } else {
            Ok(())
        }
    }

    /// An error about one snapshot, in OpenSearch's form.
    pub fn refusal(&self, kind: ErrorKind, snapshot: &str, reason: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("[{}:{snapshot}] {reason}", self.name))
    }
}

fn fault(repository: &str, reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Repository, format!("[{repository}] {reason}"))
}
