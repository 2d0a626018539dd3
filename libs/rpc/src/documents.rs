//! Writing and getting documents: one request per node, however many shards it touches.

use std::sync::Arc;

use bytes::Bytes;
use bytestring::ByteString;
use serde::{Deserialize, Serialize};
use shoal_model::{PrimaryTerm, RequestId, Result, Script, SeqNo, ShardId, StateVersion};

use crate::shards::Copies;
use crate::wire::service;

service! {
    pub trait DocumentService {
        /// Answers each shard in request order, once its writes are as durable as its index asks.
        /// The work goes on to its end even if the caller goes away.
        fn write(WriteRequest) -> Vec<Result<ShardWritten>>;
        /// Answers each item in request order; `None` is a document that does not exist.
        fn get(GetRequest) -> Vec<Result<Option<Document>>>;
    }
}

#[derive(Serialize, Deserialize)]
pub struct WriteRequest {
    pub attempt: Attempt,
    /// The state that routed this request. A node that is behind catches up first.
    pub state: StateVersion,
    pub refresh: Refresh,
    pub shards: Vec<ShardWrites>,
}

/// A shard answers `NotPrimary` if the attempt wrote nothing, and `OutcomeUnknown` if the request may have.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// The same in every attempt after one that is in doubt, so that no write is applied twice.
    pub id: RequestId,
    /// The sender will not retry its requests with lower numbers.
    pub settled: u64,
    /// Whether an earlier attempt may have been applied, or may yet arrive.
    pub is_in_doubt: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refresh {
    #[default]
    No,
    Now,
    WaitFor,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShardWrites {
    pub shard: ShardId,
    /// Shared with the sender, which may have to send them again.
    pub writes: Arc<Vec<Write>>,
}

/// Strings and sources are slices of the request body wherever they can be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    pub id: ByteString,
    pub routing: Option<ByteString>,
    pub expect: Expect,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// The source is JSON as the client sent it, not yet validated.
    Index(Bytes),
    Update(Box<Update>),
    Delete,
    Copy(Box<Copied>),
}

/// A change of another index, which takes effect whatever is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Copied {
    /// It must be the index's copier.
    pub token: u64,
    /// `None` for a delete.
    pub source: Option<Bytes>,
    pub version: u64,
    /// In the index that this one will replace.
    pub origin: Option<(SeqNo, PrimaryTerm)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    /// The JSON object to merge into the document.
    pub doc: Bytes,
    /// What to index if there is no document.
    pub upsert: Option<Bytes>,
    /// Takes the place of `doc`.
    pub script: Option<Script>,
    /// Whether the script also runs on `upsert`.
    pub scripted_upsert: bool,
    pub detect_noop: bool,
    pub retry_on_conflict: u32,
    /// Whether [`Written::source`] is wanted.
    pub return_source: bool,
}

pub use shoal_model::Expect;

#[derive(Serialize, Deserialize)]
pub struct ShardWritten {
    /// One for each write, in order.
    pub items: Vec<Result<Written>>,
    pub forced_refresh: bool,
    pub copies: Copies,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Written {
    pub outcome: Outcome,
    pub version: u64,
    pub seq_no: SeqNo,
    pub term: PrimaryTerm,
    /// The whole document after an update that asked for it.
    pub source: Option<Bytes>,
}

impl Written {
    /// A script chose not to create the document.
    pub const NOTHING: Self =
        Self { outcome: Outcome::Noop, version: 0, seq_no: SeqNo(0), term: PrimaryTerm(0), source: None };

    pub fn is_nothing(&self) -> bool {
        self.outcome == Outcome::Noop && self.term == Self::NOTHING.term
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Created,
    Updated,
    Deleted,
    NotFound,
    Noop,
}

#[derive(Serialize, Deserialize)]
pub struct GetRequest {
    pub state: StateVersion,
    /// Whether to see writes that no refresh has made searchable.
    pub realtime: bool,
    /// Whether to refresh the shards first.
    pub refresh: bool,
    /// Whether only a primary may answer, and only once its replicas have confirmed that it still is one.
    pub linearizable: bool,
    pub items: Vec<Get>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Get {
    pub shard: ShardId,
    pub id: ByteString,
    /// A mapping can require one.
    pub routing: Option<ByteString>,
    pub source: bool,
    /// Names or patterns of fields with `store: true`.
    pub stored_fields: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Document {
    pub version: u64,
    pub seq_no: SeqNo,
    pub term: PrimaryTerm,
    pub routing: Option<String>,
    /// Absent if it was not asked for, or if the mapping keeps none.
    pub source: Option<Bytes>,
    /// Each field's name, and its values as a JSON array.
    pub fields: Vec<(String, Bytes)>,
}
