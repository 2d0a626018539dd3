//! A change to the cluster state. It is what the master stores, and what it sends to every node.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    ClusterSettings, IndexId, IndexMeta, MasterTerm, Node, NodeId, Record, RecordKey, ScriptCode, ShardId,
    ShardRouting, Shutdown, StateVersion, Template, TemplateKind,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub term: MasterTerm,
    /// The version that results. A diff applies only to the version before it.
    pub version: StateVersion,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    PutNode(Arc<Node>),
    RemoveNode(NodeId),
    /// Creates an index, with every shard unassigned, or replaces its metadata.
    PutIndex(Arc<IndexMeta>),
    /// Removes an index and leaves a tombstone, which alone lets a data node delete its files.
    DeleteIndex(IndexId),
    /// Sets which nodes have yet to delete the files of a deleted index.
    PutTombstone(IndexId, Vec<NodeId>),
    ForgetTombstone(IndexId),
    PutShard(ShardId, ShardRouting),
    PutScript(Arc<str>, Arc<ScriptCode>),
    DeleteScript(Arc<str>),
    PutSettings(Arc<ClusterSettings>),
    PutShutdown(NodeId, Arc<Shutdown>),
    RemoveShutdown(NodeId),
    PutTemplate(TemplateKind, Arc<str>, Arc<Template>),
    DeleteTemplate(TemplateKind, Arc<str>),
    PutRecord(RecordKey, Arc<Record>),
    DeleteRecord(RecordKey),
}
