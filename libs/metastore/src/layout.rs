//! The cluster state as keys and values, for any ordered key-value store.
//!
//! | Key | Value |
//! |---|---|
//! | `cluster` | the cluster's id, and the term and version of the last fold |
//! | `node/ID` | a node |
//! | `index/ID` | an index's metadata and shards, or its tombstone |
//! | `record/KIND/NAME` | a pipeline, a policy or another named document |
//! | `script/ID` | a stored script |
//! | `settings` | the cluster's settings |
//! | `shutdown/ID` | notice that a node is to stop |
//! | `template/KIND/NAME` | an index template |
//! | `log/VERSION` | a diff since the last fold |
//!
//! A value is a format version in one byte, then JSON, so that a later release can add fields. In version 2 the JSON is
//! in a Zstandard frame.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shoal_model::compression::{compress, decompress};
use shoal_model::{
    Change, ClusterId, ClusterState, Diff, Error, ErrorKind, IndexId, IndexMeta, MasterTerm, NodeId, RecordKey, Result,
    ShardRouting, StateVersion, TemplateKind,
};

const PLAIN_VERSION: u8 = 1;
const FORMAT_VERSION: u8 = 2;

pub const CLUSTER: &str = "cluster";
const NODES: &str = "node/";
const INDICES: &str = "index/";
const RECORDS: &str = "record/";
const SCRIPTS: &str = "script/";
const SETTINGS: &str = "settings";
const SHUTDOWNS: &str = "shutdown/";
const TEMPLATES: &str = "template/";
pub const LOG: &str = "log/";

/// A key, and its value or `None` to delete it.
pub type Edit = (String, Option<Vec<u8>>);

#[derive(Serialize, Deserialize)]
struct ClusterRecord {
    id: ClusterId,
    term: MasterTerm,
    version: StateVersion,
}

#[derive(Serialize, Deserialize)]
enum IndexRecord<'a> {
    Live { meta: Arc<IndexMeta>, shards: Cow<'a, [ShardRouting]> },
    Deleted { id: IndexId, holders: Cow<'a, [NodeId]> },
}

/// What one record is about.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Node(NodeId),
    Index(IndexId),
    Record(RecordKey),
    Script(Arc<str>),
    Settings,
    Template(TemplateKind, Arc<str>),
    Shutdown(NodeId),
}

impl Subject {
    fn of(change: &Change) -> Self {
        match change {
            Change::PutNode(node) => Self::Node(node.id),
            Change::RemoveNode(id) => Self::Node(*id),
            Change::PutIndex(meta) => Self::Index(meta.id),
            Change::PutShard(shard, _) => Self::Index(shard.index),
            Change::DeleteIndex(id) | Change::PutTombstone(id, _) | Change::ForgetTombstone(id) => Self::Index(*id),
            Change::PutRecord(key, _) | Change::DeleteRecord(key) => Self::Record(key.clone()),
            Change::PutScript(id, _) | Change::DeleteScript(id) => Self::Script(id.clone()),
            Change::PutTemplate(kind, name, _) | Change::DeleteTemplate(kind, name) => {
                Self::Template(*kind, name.clone())
            }
            Change::PutSettings(_) => Self::Settings,
            Change::PutShutdown(id, _) | Change::RemoveShutdown(id) => Self::Shutdown(*id),
        }
    }

    fn edit(&self, state: &ClusterState) -> Result<Edit> {
        match self {
            Self::Node(id) => edit(format!("{NODES}{id}"), state.node(*id)),
            Self::Index(id) => edit(format!("{INDICES}{id}"), index_record(state, *id)),
            Self::Record(key) => edit(format!("{RECORDS}{}", key.0), state.record_at(key).map(|it| (key, it))),
            Self::Script(id) => edit(format!("{SCRIPTS}{id}"), state.script(id).map(|code| (id, code))),
            Self::Settings => edit(SETTINGS.to_owned(), Some(state.settings())),
            Self::Template(kind, name) => {
                edit(format!("{TEMPLATES}{kind:?}/{name}"), state.template(*kind, name).map(|it| (kind, name, it)))
            }
            Self::Shutdown(id) => edit(format!("{SHUTDOWNS}{id}"), state.shutdown(*id).map(|it| (id, it))),
        }
    }
}

/// The records that the log has made stale.
#[derive(Default)]
pub struct Touched(BTreeSet<Subject>);

impl Touched {
    pub fn everything(state: &ClusterState) -> Self {
        Self(state.to_changes().iter().map(Subject::of).collect())
    }

    pub fn note(&mut self, diff: &Diff) {
        self.0.extend(diff.changes.iter().map(Subject::of));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What brings the records up to `state`. The cluster's record is the last.
    pub fn edits(&self, state: &ClusterState) -> Result<Vec<Edit>> {
        self.0.iter().map(|subject| subject.edit(state)).chain([cluster_record(state)]).collect()
    }

    /// Takes out up to `most` of the records, and returns their edits. The cluster's record follows the last.
    pub fn take_edits(&mut self, state: &ClusterState, most: usize) -> Result<Vec<Edit>> {
        let some = self.0.iter().take(most).map(|subject| subject.edit(state));
        let edits = some.chain((self.0.len() <= most).then(|| cluster_record(state))).collect::<Result<_>>()?;
        (0..most).map_while(|_| self.0.pop_first()).for_each(drop);
        Ok(edits)
    }
}

fn cluster_record(state: &ClusterState) -> Result<Edit> {
    edit(CLUSTER.to_owned(), Some(ClusterRecord { id: state.cluster, term: state.term, version: state.version }))
}

fn index_record(state: &ClusterState, id: IndexId) -> Option<IndexRecord<'_>> {
    match state.index(id) {
        Some(meta) => Some(IndexRecord::Live { meta: meta.clone(), shards: state.shards(id).into() }),
        None => state.tombstone(id).map(|holders| IndexRecord::Deleted { id, holders: holders.into() }),
    }
}

pub fn log_entry(diff: &Diff) -> Result<Edit> {
    edit(format!("{LOG}{:020}", diff.version.0), Some(diff))
}

pub struct Loaded {
    pub state: ClusterState,
    pub touched: Touched,
    /// The diffs that are stored, oldest first. Some may be from before the last fold.
    pub log: Vec<Diff>,
}

/// Rebuilds the state from the values under each prefix, in key order. `None` if nothing was ever stored.
pub fn load(scan: impl Fn(&str) -> Result<Vec<Vec<u8>>>) -> Result<Option<Loaded>> {
    let Some(cluster) = scan(CLUSTER)?.pop() else { return Ok(None) };
    let cluster: ClusterRecord = decode(&cluster)?;
    let mut state = ClusterState::blank_at(cluster.id, cluster.term, cluster.version);
    for value in scan(NODES)? {
        state.apply_change(&Change::PutNode(decode(&value)?));
    }
    for value in scan(INDICES)? {
        restore_index(&mut state, decode(&value)?);
    }
    for value in scan(SCRIPTS)? {
        let (id, code) = decode(&value)?;
        state.apply_change(&Change::PutScript(id, code));
    }
    for value in scan(RECORDS)? {
        let (key, record) = decode(&value)?;
        state.apply_change(&Change::PutRecord(key, record));
    }
    for value in scan(TEMPLATES)? {
        let (kind, name, template) = decode(&value)?;
        state.apply_change(&Change::PutTemplate(kind, name, template));
    }
    for value in scan(SETTINGS)? {
        state.apply_change(&Change::PutSettings(decode(&value)?));
    }
    for value in scan(SHUTDOWNS)? {
        let (id, notice) = decode(&value)?;
        state.apply_change(&Change::PutShutdown(id, notice));
    }
    let mut touched = Touched::default();
    let log = scan(LOG)?.iter().map(|value| decode(value)).collect::<Result<Vec<Diff>>>()?;
    for diff in log.iter().filter(|diff| diff.version > cluster.version) {
        if diff.version != state.version.next() {
            return Err(Error::corrupt(format!("the metastore's log lacks version [{}]", state.version.next())));
        }
        state.apply(diff);
        touched.note(diff);
    }
    Ok(Some(Loaded { state, touched, log }))
}

fn restore_index(state: &mut ClusterState, record: IndexRecord<'_>) {
    match record {
        IndexRecord::Deleted { id, holders } => state.apply_change(&Change::PutTombstone(id, holders.into_owned())),
        IndexRecord::Live { meta, shards } => {
            state.apply_change(&Change::PutIndex(meta.clone()));
            for (shard, routing) in meta.shards().zip(shards.into_owned()) {
                state.apply_change(&Change::PutShard(shard, routing));
            }
        }
    }
}

fn edit(key: String, record: Option<impl Serialize>) -> Result<Edit> {
    let Some(record) = record else { return Ok((key, None)) };
    let json = serde_json::to_vec(&record)
        .map_err(|error| Error::new(ErrorKind::IllegalState, format!("cannot encode [{key}]: {error}")))?;
    Ok((key, Some([&[FORMAT_VERSION], &*compress(&json)?].concat())))
}

fn decode<T: DeserializeOwned>(value: &[u8]) -> Result<T> {
    let parse = |json: &[u8]| {
        serde_json::from_slice(json)
            .map_err(|error| Error::corrupt(format!("a record in the metastore cannot be read: {error}")))
    };
    match value.split_first() {
        Some((&FORMAT_VERSION, frame)) => parse(&decompress(frame)?),
        Some((&PLAIN_VERSION, json)) => parse(json),
        Some((&found, _)) if found > FORMAT_VERSION => {
            Err(Error::format_too_new("a record in the metastore", found.into(), FORMAT_VERSION.into()))
        }
        _ => Err(Error::corrupt("a record in the metastore has no format version")),
    }
}
