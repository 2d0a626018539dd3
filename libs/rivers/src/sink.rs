//! What a source writes to.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shoal_model::{Error, Result};
use tokio::sync::MutexGuard;

/// One action of a bulk.
#[derive(Debug)]
pub struct Write {
    pub index: String,
    pub id: Option<String>,
    /// The action's line and the document's, each with its line break.
    pub lines: Vec<u8>,
    /// It may have been made before, so a conflict only means that the index has it, or something newer.
    pub may_be_repeat: bool,
}

/// Something of the source's that the index will never take.
pub struct Rejection {
    pub index: String,
    pub id: Option<String>,
    pub error: Value,
    pub source: Vec<u8>,
}

impl Rejection {
    pub(crate) fn new(index: &str, id: Option<String>, error: &Error, source: &[u8]) -> Self {
        Self { index: index.to_owned(), id, error: error.to_json(), source: source.to_owned() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Connecting,
    WaitingForTransactions,
    Copying,
    RemovingOldDocuments,
    Rebuilding,
    Following,
}

/// What the source has that the index lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backlog {
    WalBytes(u64),
    Messages(u64),
    Changes(u64),
}

#[async_trait]
pub trait Sink: Sync {
    fn index(&self) -> &str;

    /// Returns once each write is acknowledged, or is on record as rejected, however long the index is in trouble.
    /// Gives the places of the rejected.
    async fn write(&self, writes: &[Write]) -> Vec<usize>;

    /// Returns once they are on record.
    async fn reject(&self, rejections: Vec<Rejection>);

    /// While this is held, a river that is asked to stop goes on.
    async fn hold(&self) -> MutexGuard<'_, ()>;

    fn enter(&self, phase: Phase);

    /// Tells that the source is working. The index has all that the source had at `caught_up_millis`.
    fn measured(&self, backlog: Backlog, caught_up_millis: Option<i64>);
}

/// An index that holds what the source does, and a position that goes with it.
#[async_trait]
pub trait Mirror: Sink {
    /// Null at first.
    fn position(&self) -> Value;

    /// All that comes before this position is acknowledged. It is saved within a few seconds.
    fn reach(&self, position: Value);

    fn saved_position(&self) -> Value;

    /// Saves the position now. Fails if another driver has taken the river over.
    async fn save(&self) -> Result<()>;

    /// How often the user has asked for a new copy.
    fn resyncs(&self) -> u64;

    /// Something that differs for another index of the same name.
    async fn open_index(&self, may_create: bool) -> Result<String>;

    /// Maps those of these fields whose types would otherwise be guessed from their first values.
    async fn suggest_fields(&self, fields: Map<String, Value>) -> Result<()>;

    async fn highest_version(&self) -> Result<u64>;

    /// Deletes the documents whose versions are lower.
    async fn remove_older(&self, version: u64) -> Result<()>;
}
