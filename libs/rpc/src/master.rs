//! Asking the master for a change, and hearing of every change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_model::{
    Alias, ClusterSettingsUpdate, CopyId, IndexDefinition, IndexId, Node, NodeId, PrimaryTerm, RecordEdit, ScriptCode,
    SettingsUpdate, ShardId, StateVersion, Template, TemplateKind,
};

use crate::allocation::{Question, Reroute, ShutdownRequest};
use crate::cold::{ColdRequest, ColdTask};
use crate::parts::Part;
use crate::rebuilds::{Advance, BeginRebuild, FollowIndex, Undelete};
use crate::sessions::{Acknowledge, Follow, Join, Joined, Pong, Session};
use crate::snapshots::{Resize, Restore};
use crate::wire::service;

service! {
    /// `NoMaster` means that nothing was done, and that the call belongs with another master or in a new session.
    pub trait MasterService {
        /// Opens a session, once the node is in the state. `None` asks for the same call with the node's copies.
        fn join(Join) -> Option<Joined>;
        /// Lasts as long as the session. If the call is dropped, so is the node.
        fn attend(Session) -> ();
        fn ping(Session) -> Pong;
        /// Acknowledges what the node has applied, and answers once there is more: the parts that come next in the session.
        fn follow(Follow) -> Vec<Part>;
        /// Answers once the node is out of the state.
        fn leave(Session) -> ();
        /// Answers once the change is committed, with a state version that includes it.
        fn submit(Task) -> StateVersion;
        /// Answers once a majority of the nodes has applied a version.
        fn acknowledge(Acknowledge) -> ();
        fn backlog(()) -> Backlog;
        fn pending(()) -> Vec<PendingTask>;
        fn inspect(Question) -> Value;
        fn cold(ColdRequest) -> Value;
    }
}

/// The tasks that are submitted and not yet answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backlog {
    pub tasks: usize,
    pub longest_wait: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingTask {
    pub order: u64,
    pub source: String,
    pub is_urgent: bool,
    pub is_executing: bool,
    pub waited: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    /// A process has started. Each shard whose in-sync copy it holds gets that copy as primary, in a new term.
    Join {
        node: Node,
        copies: Vec<(ShardId, CopyId)>,
    },
    /// The process with this incarnation has stopped, or fallen silent.
    Leave(NodeId, u64),
    /// A primary reports itself once it is open, and a replica once that has caught up: the copy joins the in-sync set.
    /// Ignored if the shard's term has moved on, or the assignment has ended.
    ShardsStarted(Vec<ShardStarted>),
    /// A node gives up an assignment of its own. Its copy stays in sync only if it is the last that might be opened.
    ShardFailed {
        shard: ShardId,
        since: StateVersion,
        reason: String,
        /// The copy is damaged, so opening it again is pointless.
        is_damaged: bool,
    },
    /// Primaries ask to go on without some copies. Ignored for a shard whose term has moved on.
    DropCopies(Vec<DropCopy>),
    /// For the allocator alone: it is no part of the state.
    Usage(Usage),
    /// The nodes that are overdue, but not yet given up. Like usage, they are no part of the state.
    Suspects(Vec<NodeId>),
    /// The node holds nothing of these deleted indices any more.
    IndicesPurged {
        node: NodeId,
        indices: Vec<IndexId>,
    },
    /// Creates an index with defaults, or a data stream if a template says so, unless the name is taken.
    AutoCreate {
        name: String,
    },
    /// Adds the fields that documents introduced, in order. One that is mapped by now keeps its type.
    AddDynamicFields {
        index: IndexId,
        updates: Vec<Value>,
    },
    CreateIndex(Box<NewIndex>),
    /// Into the recycle bin.
    DeleteIndices(Vec<Arc<str>>),
    /// Past the recycle bin.
    DestroyIndices(Vec<Arc<str>>),
    Undelete(Undelete),
    /// Out of the recycle bin, for good.
    Purge(Vec<IndexId>),
    BeginRebuild(Box<BeginRebuild>),
    AdvanceRebuild(Box<Advance>),
    Follow(Box<FollowIndex>),
    /// Makes a follower an ordinary index.
    Promote(IndexId),
    /// One after the other, or none of them.
    Together(Vec<Task>),
    SetClosed(Vec<Arc<str>>, bool),
    CreateStream(Arc<str>),
    /// With their indices.
    DeleteStreams(Vec<Arc<str>>),
    Rollover(Box<Rollover>),
    UpdateSettings {
        indices: Vec<Arc<str>>,
        update: SettingsUpdate,
        preserve_existing: bool,
    },
    PutMapping {
        indices: Vec<Arc<str>>,
        mapping: Value,
    },
    UpdateAliases(Vec<AliasAction>),
    PutTemplate(PutTemplate),
    /// Those of a kind that a pattern matches.
    DeleteTemplates(TemplateKind, String),
    PutScript(Arc<str>, Arc<ScriptCode>),
    DeleteScript(Arc<str>),
    /// All of them, or none. A record that is not as expected is a `VersionConflict`.
    EditRecords(Vec<RecordEdit>),
    /// Makes the edit and does the task together, or neither.
    Guarded(RecordEdit, Box<Task>),
    Restore(Box<Restore>),
    Resize(Box<Resize>),
    UpdateClusterSettings {
        persistent: ClusterSettingsUpdate,
        transient: ClusterSettingsUpdate,
    },
    /// Replaces the cluster settings that come from the master's own configuration.
    Configure(ClusterSettingsUpdate),
    Cold(ColdTask),
    Reroute(Reroute),
    Shutdown(ShutdownRequest),
    /// Lets the allocator do what has come due.
    Tick,
    /// Changes nothing, and is answered after every task that came before it.
    Barrier,
}

impl Task {
    /// News of nodes and shards. It goes ahead of what clients ask for, and waits for no coordinator's lease.
    pub fn is_report(&self) -> bool {
        matches!(
            self,
            Self::Join { .. }
                | Self::Leave(..)
                | Self::ShardsStarted(_)
                | Self::ShardFailed { .. }
                | Self::DropCopies(_)
                | Self::Usage(_)
                | Self::Suspects(_)
                | Self::Cold(ColdTask::Publish { .. } | ColdTask::Age { .. })
                | Self::IndicesPurged { .. }
                | Self::AdvanceRebuild(_)
        )
    }

    /// Whether it may be submitted again when nobody knows if it was committed.
    pub fn is_repeatable(&self) -> bool {
        self.is_report() || matches!(self, Self::AutoCreate { .. } | Self::AddDynamicFields { .. } | Self::Barrier)
    }

    /// Its name among the pending tasks.
    pub fn source(&self) -> String {
        match self {
            Self::Join { node, .. } => format!("node-join[{}]", node.name),
            Self::Leave(node, _) => format!("node-left[{node}]"),
            Self::AutoCreate { name } => format!("auto create [{name}]"),
            Self::CreateIndex(new) => format!("create-index [{}], cause [api]", new.name),
            Self::ShardsStarted(_) => "shard-started".into(),
            Self::ShardFailed { .. } | Self::DropCopies(_) => "shard-failed".into(),
            Self::AddDynamicFields { .. } | Self::PutMapping { .. } => "put-mapping".into(),
            Self::Rollover(rollover) => format!("rollover [{}]", rollover.target),
            Self::Guarded(_, task) => task.source(),
            Self::DeleteIndices(_) | Self::DestroyIndices(_) => "delete-index".into(),
            Self::BeginRebuild(_) | Self::AdvanceRebuild(_) => "rebuild-index".into(),
            Self::UpdateSettings { .. } => "update-settings".into(),
            Self::UpdateAliases(_) => "index-aliases".into(),
            Self::UpdateClusterSettings { .. } => "cluster_update_settings".into(),
            Self::Reroute(_) => "cluster_reroute (api)".into(),
            _ => "cluster-state-update".into(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NewIndex {
    pub name: String,
    /// It goes over the templates that match.
    pub definition: IndexDefinition,
    /// The date-math expression that gave the name.
    #[serde(default)]
    pub provided_name: Option<Arc<str>>,
}

/// Gives an alias or a data stream a new index to write to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollover {
    pub target: Arc<str>,
    /// Unless this still takes the writes, another request has rolled over first, and this one fails.
    pub old: IndexId,
    /// A data stream's comes from its template alone.
    pub new: NewIndex,
    pub met_conditions: BTreeMap<String, Value>,
    /// The new index gets the old one's other aliases too.
    pub copies_aliases: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PutTemplate {
    pub kind: TemplateKind,
    pub name: Arc<str>,
    pub template: Arc<Template>,
    pub must_be_new: bool,
}

/// Indices are given by their own names: the coordinator has resolved the client's expressions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum AliasAction {
    Add {
        indices: Vec<Arc<str>>,
        names: Vec<String>,
        alias: Alias,
    },
    Remove {
        indices: Vec<Arc<str>>,
        /// Names or wildcards.
        patterns: Vec<String>,
        /// Unless this says otherwise, matching nothing is an error only if no other action does anything.
        must_exist: Option<bool>,
    },
    RemoveIndices(Vec<Arc<str>>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ShardStarted {
    pub shard: ShardId,
    pub term: PrimaryTerm,
    /// Names the assignment.
    pub since: StateVersion,
    pub copy: CopyId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DropCopy {
    pub shard: ShardId,
    pub term: PrimaryTerm,
    pub dropped: Dropped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Dropped {
    /// Ends a replica's assignment, and takes its copy out of the in-sync set.
    Failed { since: StateVersion, reason: String },
    /// Takes a copy out of the in-sync set, unless it has a started assignment by now.
    Absent(CopyId),
}

/// A data node sends this every few seconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub node: NodeId,
    /// The node places its copies on its volumes, and evens those out, by itself. A failed volume is left out.
    pub volumes: Vec<VolumeUsage>,
    /// The copies whose figures have changed since the node last told this master.
    pub shards: Vec<ShardUsage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeUsage {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardUsage {
    pub shard: ShardId,
    pub bytes: u64,
    pub writes_per_second: f32,
}
