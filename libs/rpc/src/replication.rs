//! What the copies of a shard say to each other.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use shoal_model::{CopyId, History, PrimaryTerm, Result, ShardId, StateVersion};

use crate::shards::Maintenance;
use crate::wire::service;

service! {
    pub trait ReplicationService {
        /// From a primary's node to a replica's, for all the shards that have news. Answers each in order.
        fn replicate(Replicate) -> Vec<Result<Appended>>;
        /// From a primary's node to a replica's. Answers each shard in order, when its work is done.
        fn maintain_replicas(MaintainReplicas) -> Vec<Result<()>>;
        /// From a new or returning copy to its primary.
        fn recover(Recover) -> Recovery;
        /// From a recovering copy to its primary. The answer is shorter than asked only at the end of the file.
        fn read_segment(ReadSegment) -> Bytes;
    }
}

/// One replica, as its primary addresses it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Addressee {
    pub shard: ShardId,
    /// The primary's.
    pub term: PrimaryTerm,
    /// Names the replica's assignment.
    pub since: StateVersion,
}

#[derive(Serialize, Deserialize)]
pub struct Replicate {
    /// The newest state that any of these shards needs.
    pub state: StateVersion,
    pub appends: Vec<Append>,
}

#[derive(Serialize, Deserialize)]
pub struct Append {
    pub to: Addressee,
    /// The primary's, until the replica has answered in this term. The replica drops what it has beyond the part that
    /// they share.
    pub history: Option<History>,
    /// Translog records, in order. Those that the replica has, or that would leave a gap, are passed over.
    pub records: Vec<Bytes>,
    /// How many operations can no longer be rolled back.
    pub committed: u64,
    /// Whether to sync before answering.
    pub sync: bool,
    /// Whether to make the committed operations searchable before answering.
    pub refresh: bool,
}

/// How many operations the replica has, and how many of those are durable.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Appended {
    pub copy: CopyId,
    pub logged: u64,
    pub synced: u64,
}

#[derive(Serialize, Deserialize)]
pub struct MaintainReplicas {
    pub state: StateVersion,
    /// Each with how many of its operations are committed.
    pub replicas: Vec<(Addressee, u64)>,
    pub task: Maintenance,
}

#[derive(Serialize, Deserialize)]
pub struct Recover {
    pub state: StateVersion,
    pub replica: Addressee,
    /// What the node has of the shard, which may be nothing.
    pub copy: CopyId,
    pub history: History,
    /// So many of its operations are beyond rolling back.
    pub committed: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Recovery {
    /// The primary will send what the copy lacks, and then have the master start it.
    Operations { from: u64, to: u64 },
    /// Copy the segments that this describes, install them as a new copy, and ask again.
    Files { image: Bytes },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ReadSegment {
    pub replica: Addressee,
    pub fingerprint: u64,
    pub offset: u64,
    pub length: u32,
}
