//! Reading the committed changes of shards from their primaries.

use std::time::Duration;

use bytes::Bytes;
use bytestring::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_model::{Place, PrimaryTerm, Result, SeqNo, ShardId, StateVersion};

use crate::wire::service;

service! {
    /// Each method answers its shards in request order, and is safe to repeat.
    pub trait ChangeService {
        /// How far the changes go.
        fn extents(Survey) -> Vec<Result<Extent>>;
        /// Answers once any of the shards has changes after its place, or the time is up.
        fn await_changes(AwaitChanges) -> ();
        fn changes(ReadChanges) -> Vec<Result<Page>>;
    }
}

#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub state: StateVersion,
    /// Each with a place that must still be within its history.
    pub shards: Vec<(ShardId, Option<Place>)>,
    /// Whether the answer must cover every write that was acknowledged before, or is being logged now.
    pub is_exact: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub end: Place,
    /// Whether the shard has every change from its first.
    pub is_whole: bool,
}

#[derive(Serialize, Deserialize)]
pub struct AwaitChanges {
    pub state: StateVersion,
    pub shards: Vec<(ShardId, Place)>,
    pub patience: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct ReadChanges {
    pub state: StateVersion,
    pub shards: Vec<Wanted>,
    /// Shared among the shards, each of which gives a change at least while there is room.
    pub bytes: usize,
    /// Whether sources come as they are stored, and not as the mapping shows them.
    pub is_raw: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Wanted {
    pub shard: ShardId,
    pub from: Place,
    /// So many are looked at.
    pub most: usize,
    /// A query that a document must match. Deletes always pass.
    pub filter: Option<Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub changes: Vec<Change>,
    pub next: Place,
    /// Its mapping knows every field of these documents.
    pub state: StateVersion,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub id: ByteString,
    pub routing: Option<ByteString>,
    /// The routing of the document that this one replaced, if it differs. Empty for none.
    pub moved_from: Option<ByteString>,
    pub version: u64,
    pub seq_no: SeqNo,
    pub term: PrimaryTerm,
    /// `None` for a delete. Empty if the mapping shows none.
    pub source: Option<Bytes>,
}

impl Extent {
    /// The place of a reader that begins with the documents that are there now.
    pub fn beginning(self) -> Place {
        Place { horizon: self.end.next, ..Place::default() }
    }
}
