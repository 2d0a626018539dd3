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
//! A value is a format version in one byte, then JSON, so that a later release can add fields.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shoal_model::{
    Change, ClusterId, ClusterState, Diff, Error, ErrorKind, IndexId, IndexMeta, MasterTerm, NodeId, RecordKey, Result,
    ShardRouting, StateVersion, TemplateKind,
};

const FORMAT_VERSION: u8 = 1;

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

/// The records that the log has made stale.
#[derive(Default)]
pub struct Touched {
    nodes: BTreeSet<NodeId>,
    indices: BTreeSet<IndexId>,
    records: BTreeSet<RecordKey>,
    scripts: BTreeSet<Arc<str>>,
    settings: bool,
    templates: BTreeSet<(TemplateKind, Arc<str>)>,
    shutdowns: BTreeSet<NodeId>,
}

impl Touched {
    pub fn everything(state: &ClusterState) -> Self {
        let mut touched = Self::default();
        touched.note(&Diff { term: state.term, version: state.version, changes: state.to_changes() });
        touched
    }

    pub fn note(&mut self, diff: &Diff) {
        for change in &diff.changes {
            match change {
                Change::PutNode(node) => self.nodes.insert(node.id),
                Change::RemoveNode(id) => self.nodes.insert(*id),
                Change::PutIndex(meta) => self.indices.insert(meta.id),
                Change::PutShard(shard, _) => self.indices.insert(shard.index),
                Change::PutRecord(key, _) | Change::DeleteRecord(key) => self.records.insert(key.clone()),
                Change::PutScript(id, _) | Change::DeleteScript(id) => self.scripts.insert(id.clone()),
                Change::PutTemplate(kind, name, _) | Change::DeleteTemplate(kind, name) => {
                    self.templates.insert((*kind, name.clone()))
                }
                Change::PutSettings(_) => std::mem::replace(&mut self.settings, true),
                Change::PutShutdown(id, _) | Change::RemoveShutdown(id) => self.shutdowns.insert(*id),
                Change::DeleteIndex(id) | Change::PutTombstone(id, _) | Change::ForgetTombstone(id) => {
                    self.indices.insert(*id)
                }
            };
        }
    }

    /// What brings the records up to `state`. The cluster's record is the last.
    pub fn edits(&self, state: &ClusterState) -> Result<Vec<Edit>> {
        let cluster = ClusterRecord { id: state.cluster, term: state.term, version: state.version };
        let nodes = self.nodes.iter().map(|id| edit(format!("{NODES}{id}"), state.node(*id)));
        let indices = self.indices.iter().map(|id| edit(format!("{INDICES}{id}"), index_record(state, *id)));
        let scripts =
            self.scripts.iter().map(|id| edit(format!("{SCRIPTS}{id}"), state.script(id).map(|code| (id, code))));
        let settings = self.settings.then(|| edit(SETTINGS.to_owned(), Some(state.settings())));
        let shutdowns =
            self.shutdowns.iter().map(|id| edit(format!("{SHUTDOWNS}{id}"), state.shutdown(*id).map(|it| (id, it))));
        let templates = self.templates.iter().map(|(kind, name)| {
            edit(format!("{TEMPLATES}{kind:?}/{name}"), state.template(*kind, name).map(|it| (kind, name, it)))
        });
        let records = (self.records.iter())
            .map(|key| edit(format!("{RECORDS}{}", key.0), state.record_at(key).map(|record| (key, record))));
        nodes
            .chain(records)
            .chain(templates)
            .chain(indices)
            .chain(scripts)
            .chain(settings)
            .chain(shutdowns)
            .chain([edit(CLUSTER.to_owned(), Some(cluster))])
            .collect()
    }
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

/// Rebuilds the state from the values under each prefix, in key order. `None` if nothing was ever stored.
pub fn load(scan: impl Fn(&str) -> Result<Vec<Vec<u8>>>) -> Result<Option<(ClusterState, Touched)>> {
    let Some(cluster) = scan(CLUSTER)?.pop() else { return Ok(None) };
    let cluster: ClusterRecord = decode(&cluster)?;
    let mut state = ClusterState::empty(cluster.id);
    (state.term, state.version) = (cluster.term, cluster.version);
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
    for value in scan(LOG)? {
        let diff: Diff = decode(&value)?;
        if diff.version != state.version.next() {
            return Err(Error::corrupt(format!("the metastore's log lacks version [{}]", state.version.next())));
        }
        state.apply(&diff);
        touched.note(&diff);
    }
    Ok(Some((state, touched)))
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
    let mut value = vec![FORMAT_VERSION];
    serde_json::to_writer(&mut value, &record)
        .map_err(|error| Error::new(ErrorKind::IllegalState, format!("cannot encode [{key}]: {error}")))?;
    Ok((key, Some(value)))
}

fn decode<T: DeserializeOwned>(value: &[u8]) -> Result<T> {
    match value.split_first() {
        Some((&FORMAT_VERSION, json)) => serde_json::from_slice(json)
            .map_err(|error| Error::corrupt(format!("a record in the metastore cannot be read: {error}"))),
        Some((&found, _)) if found > FORMAT_VERSION => {
            Err(Error::format_too_new("a record in the metastore", found.into(), FORMAT_VERSION.into()))
        }
        _ => Err(Error::corrupt("a record in the metastore has no format version")),
    }
}
