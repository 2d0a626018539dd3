//! What a coordinator asks of the master about a rebuild, a follower, and the recycle bin.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shoal_model::settings::FlatSettings;
use shoal_model::succession::Driver;
use shoal_model::{Error, IndexId, Place, StateVersion};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BeginRebuild {
    pub indices: Vec<Arc<str>>,
    pub goal: Goal,
    pub owner: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Goal {
    /// Takes the place of any other number that an index is on its way to.
    Shards(u32),
    /// The fields that change, and the analysis settings that they need.
    Mapping(Value, FlatSettings),
}

/// A step of the rebuild that makes `heir`. Each is safe to repeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advance {
    pub heir: IndexId,
    /// The heir's copier. The step is refused if that has changed, unless it is a claim or a cancellation.
    pub token: u64,
    pub step: Step,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// Makes the token the heir's copier, which shuts out any earlier driver.
    Claim(Driver),
    Save {
        places: Vec<Place>,
        copied: u64,
    },
    /// Has the index's writes wait, for at most so long.
    Pause(Duration),
    Resume,
    /// Gives the heir the name, unless the pause has ended.
    Switch {
        pause: StateVersion,
        ends: Vec<u64>,
        starts: Vec<Place>,
        copied: u64,
    },
    Fail(Error),
    Cancel,
}

/// Makes a read-only index like one of another cluster, by a rebuild if need be. It is safe to repeat, unless it creates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FollowIndex {
    pub name: Arc<str>,
    pub creates: bool,
    /// Only copies that carry this token are written to it from now on.
    pub copier: u64,
    pub leader: IndexId,
    /// The leader's, as it shows them.
    pub settings: Map<String, Value>,
    pub mapping: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undelete {
    pub index: IndexId,
    pub name: Arc<str>,
    pub with_aliases: bool,
    /// Whether to go on though some shard's nodes are away.
    pub is_partial: bool,
}
