//! An index is resharded or remapped by building another, its heir, which then takes its name.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::restore::HOLD;
use crate::{ClusterState, Error, ErrorKind, IndexId, IndexMeta, NodeId, Place, RecordKind, Result, StateVersion};

/// By index id, a [`Rebuild`] that is under way.
pub const REBUILDING: RecordKind = RecordKind("rebuilding");
/// By index id, the last [`Rebuild`] that has ended.
pub const REBUILT: RecordKind = RecordKind("rebuilt");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Succession {
    pub tenure: Tenure,
    /// While set, the index takes no writes but the copies that carry this token.
    pub copier: Option<u64>,
    /// Of a follower: the index in another cluster that it is built like. It is `None` until a rebuild has made it so.
    pub leader: Option<IndexId>,
    pub heir: Option<Heir>,
    /// How the index came from the last few that had its name, oldest first.
    pub handovers: Vec<Arc<Handover>>,
}

/// Only a listed index can be reached by a name, or counts towards the cluster's health.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tenure {
    #[default]
    Listed,
    Building {
        of: IndexId,
        /// Whether it has a mapping of its own, which a document may not fit.
        is_remapped: bool,
    },
    /// It stays a while for the searches, retries and cursors that began on it.
    Retired { heir: IndexId, since_millis: i64, until_millis: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heir {
    pub id: IndexId,
    pub pause: Option<Pause>,
}

/// Writes wait, so that the heir can take the last of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    /// Tells one pause from the next.
    pub since: StateVersion,
    /// The master ends it then.
    pub until_millis: i64,
}

/// Where the changes of one index end, and those of its heir begin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    pub from: IndexId,
    pub to: IndexId,
    pub ends: Vec<u64>,
    pub starts: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rebuild {
    pub heir: IndexId,
    pub aim: Aim,
    pub started_millis: i64,
    /// Who asked for it, if a user did.
    pub owner: Option<String>,
    pub driver: Option<Driver>,
    /// For each shard, how far the heir is known to have its changes. Empty until the copying begins.
    pub places: Vec<Place>,
    pub copied: u64,
    pub ended_millis: Option<i64>,
    pub error: Option<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aim {
    Shards { from: u32, to: u32 },
    Mapping,
}

/// The coordinator that does the copying, and its task for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Driver {
    pub node: NodeId,
    pub incarnation: u64,
    pub task: u64,
}

impl Succession {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl IndexMeta {
    pub fn is_listed(&self) -> bool {
        self.succession.tenure == Tenure::Listed
    }

    pub fn is_retired(&self) -> bool {
        matches!(self.succession.tenure, Tenure::Retired { .. })
    }

    pub fn pause(&self) -> Option<Pause> {
        self.succession.heir?.pause
    }

    /// What a retired index answers. A coordinator then takes the request to the heir.
    pub fn superseded(&self) -> Error {
        Error::new(ErrorKind::Superseded, format!("[{}] has just been rebuilt; try again", self.name)).in_index(self)
    }
}

impl ClusterState {
    /// The index that now stands for this one, which is itself unless it has retired.
    pub fn successor(&self, id: IndexId) -> Option<&Arc<IndexMeta>> {
        let mut index = self.index(id)?;
        while let Tenure::Retired { heir, .. } = index.succession.tenure {
            index = self.index(heir)?;
        }
        Some(index)
    }

    /// An heir takes over only with as many copies as its index has, and not in the middle of a snapshot of that.
    pub fn check_may_switch(&self, index: &IndexMeta, heir: &IndexMeta) -> Result<()> {
        let least_copies = |id| self.shards(id).iter().map(|shard| shard.active_copies().count()).min();
        let awaited = if self.records(HOLD, &format!("{}/", index.id)).next().is_some() {
            "a snapshot of the index"
        } else if least_copies(heir.id) < least_copies(index.id).max(Some(1)) {
            "the copies of the new shards"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::UnavailableShards, format!("the switch waits for {awaited}")))
    }

    pub fn rebuild(&self, kind: RecordKind, index: IndexId) -> Option<Rebuild> {
        self.record(kind, &index.to_string())?.parse().ok()
    }
}
