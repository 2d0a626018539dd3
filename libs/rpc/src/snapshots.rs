//! Copying shards to a repository, or to the shards of a new index.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use shoal_model::restore::{
    Blob, GlobalState, IndexOutline, Progress, RepositorySpec, Seed, ShardOutline, SnapshotId, StoredShard,
};
use shoal_model::settings::FlatSettings;
use shoal_model::{Alias, Result, ShardId, StateVersion};

use crate::wire::service;

service! {
    /// Each call is safe to repeat. What nobody has asked about for some minutes is given up.
    pub trait SnapshotService {
        /// Answers once the shards are done, or after a second. The work goes on in between.
        fn upload(Upload) -> Uploaded;
        /// Of each shard that this node has begun, with how it ended if it has.
        fn upload_progress(SnapshotId) -> Vec<(ShardId, Progress, Option<Result<()>>)>;
        fn end_uploads(SnapshotId) -> ();
        /// Checks that this node sees the repository as the caller does.
        fn probe_repository(Probe) -> ();
        /// Goes to a primary, which keeps its present segments readable for the shard that asks.
        fn lend(Lend) -> ShardOutline;
        fn read_lent(ReadLent) -> Bytes;
        fn end_loan(Loan) -> ();
    }
}

#[derive(Serialize, Deserialize)]
pub struct Upload {
    pub state: StateVersion,
    pub repository: RepositorySpec,
    pub snapshot: SnapshotId,
    /// Primaries to begin with, unless they are begun, each with what the repository has of it already.
    pub begin: Vec<(ShardId, Vec<Blob>)>,
    /// These include those of `begin`.
    pub awaited: Vec<ShardId>,
}

#[derive(Serialize, Deserialize)]
pub struct Uploaded {
    /// Its mappings know every field in these shards.
    pub state: StateVersion,
    pub ended: Vec<(ShardId, Result<StoredShard>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub repository: RepositorySpec,
    /// What the caller has written, unless the repository is read-only.
    pub token: Option<SnapshotId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loan {
    pub source: ShardId,
    /// Drawn by the borrower.
    pub ticket: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Lend {
    pub state: StateVersion,
    pub loan: Loan,
    pub mapping_version: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ReadLent {
    pub loan: Loan,
    /// Its place in the outline.
    pub segment: usize,
    pub offset: u64,
    pub length: u32,
}

/// The master makes all of it, or none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restore {
    /// How errors name the snapshot.
    pub label: String,
    /// With each shard's seed. One that has none starts empty.
    pub indices: Vec<(IndexOutline, Vec<Option<Seed>>)>,
    pub global_state: Option<GlobalState>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resize {
    pub kind: ResizeKind,
    pub source: Arc<str>,
    pub target: Arc<str>,
    /// They go over the source's. A null takes one of those back.
    pub settings: FlatSettings,
    pub aliases: Vec<(String, Alias)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResizeKind {
    Split,
    Shrink,
    Clone,
}
