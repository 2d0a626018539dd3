//! Named documents in the cluster state, such as pipelines and policies. Each feature defines its own.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Change, ClusterState, Error, ErrorKind, Result, StateVersion};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The state version that last changed it.
    pub version: StateVersion,
    pub value: Value,
}

/// The first part of a record's key. It is stored, so it never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordKind(pub &'static str);

/// `KIND/NAME`
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordKey(pub Arc<str>);

/// One write of a record, which the master makes only if the record is as expected.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordEdit {
    pub key: RecordKey,
    pub expected: Expected,
    /// `None` deletes it.
    pub value: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expected {
    Anything,
    Absent,
    Version(StateVersion),
}

impl Expected {
    /// That the record is still as it was read.
    pub fn unchanged(read: Option<&Arc<Record>>) -> Self {
        read.map_or(Self::Absent, |record| Self::Version(record.version))
    }
}

impl Record {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.value)
            .map_err(|error| Error::corrupt(format!("a record in the cluster state cannot be read: {error}")))
    }
}

impl RecordKind {
    pub fn key(self, name: &str) -> RecordKey {
        RecordKey(format!("{}/{name}", self.0).into())
    }

    pub fn put(self, name: &str, expected: Expected, value: &impl Serialize) -> Result<RecordEdit> {
        let value = serde_json::to_value(value)
            .map_err(|error| Error::new(ErrorKind::IllegalState, format!("cannot encode [{name}]: {error}")))?;
        Ok(RecordEdit { key: self.key(name), expected, value: Some(value) })
    }

    pub fn delete(self, name: &str, expected: Expected) -> RecordEdit {
        RecordEdit { key: self.key(name), expected, value: None }
    }
}

impl RecordKey {
    pub fn kind(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().0
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().1
    }
}

impl RecordEdit {
    /// The change that makes this edit in the next version of `state`, unless the record is that way already.
    pub fn plan(self, state: &ClusterState) -> Result<Option<Change>> {
        let Self { key, expected, value } = self;
        let stored = state.record_at(&key);
        // A record written in the batch that is being planned has a version that no reader can have seen.
        if expected != Expected::Anything && expected != Expected::unchanged(stored) {
            let reason = format!("{} [{}] was changed by another request", key.kind(), key.name());
            return Err(Error::new(ErrorKind::VersionConflict, reason));
        }
        Ok(match value {
            _ if stored.map(|record| &record.value) == value.as_ref() => None,
            Some(value) => Some(Change::PutRecord(key, Arc::new(Record { version: state.version.next(), value }))),
            None => Some(Change::DeleteRecord(key)),
        })
    }
}
