//! Notice that a node is about to stop.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shutdown {
    pub kind: ShutdownKind,
    /// The node may be away when somebody asks for it by name.
    pub node_name: String,
    pub reason: String,
    pub started_millis: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShutdownKind {
    /// Its primaries are handed over, and its copies are awaited at least this long once it has left.
    Restart {
        delay_millis: u64,
        /// Whether shards with no replica move to other nodes first.
        #[serde(default)]
        moves_unreplicated: bool,
    },
    /// A node that was to restart has joined again, and is treated like any other.
    Restarted,
    /// Every copy is moved off it.
    Drain,
}
