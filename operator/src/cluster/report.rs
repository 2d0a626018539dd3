//! What a cluster says of itself. Every field is required, so that an odd answer counts as none.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::rest::{Failure, Rest};

/// The reason in the operator's own notices. It withdraws no others.
pub const NOTICE_REASON: &str = "asked by the operator";
/// A cluster setting, which records that the operator has set the awareness attributes.
pub const AWARENESS_MARK: &str = "cluster.metadata.operator.zone_awareness";

#[derive(Clone, Debug)]
pub struct Report {
    pub health: Health,
    pub nodes: Vec<Node>,
    pub notices: Vec<Notice>,
    pub persistent_settings: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Health {
    pub status: String,
    pub number_of_data_nodes: i32,
    pub initializing_shards: u64,
    pub delayed_unassigned_shards: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Node {
    #[serde(skip)]
    pub id: String,
    pub name: String,
    pub attributes: BTreeMap<String, String>,
}

/// Of a node's restart or removal.
#[derive(Clone, Debug, Deserialize)]
pub struct Notice {
    pub node_id: String,
    pub node_name: String,
    #[serde(rename = "type")]
    pub kind: NoticeKind,
    pub reason: String,
    pub status: NoticeStatus,
    pub node_present: bool,
    pub shards_remaining: u64,
    #[serde(default)]
    pub restarted: bool,
    #[serde(default)]
    pub shards_without_replica: u64,
    pub explanation: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum NoticeKind {
    Restart,
    Drain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum NoticeStatus {
    InProgress,
    Stalled,
    Complete,
}

impl Report {
    pub async fn ask(rest: &Rest) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Nodes<T> {
            nodes: T,
        }
        #[derive(Deserialize)]
        struct Settings {
            persistent: BTreeMap<String, Value>,
        }
        // Health comes after the nodes, so it counts what a node that is listed has been given to recover.
        let nodes: Nodes<BTreeMap<String, Node>> = rest.get("/_nodes/_all/_none").await?;
        let notices: Nodes<_> = rest.get("/_nodes/shutdown?cluster_manager_timeout=2s").await?;
        let settings: Settings = rest.get("/_cluster/settings?flat_settings=true").await?;
        Ok(Self {
            health: rest.get("/_cluster/health?cluster_manager_timeout=2s").await?,
            nodes: nodes.nodes.into_iter().map(|(id, node)| Node { id, ..node }).collect(),
            notices: notices.nodes,
            persistent_settings: settings.persistent,
        })
    }

    /// `None` also while a pod's old and new node are both listed.
    pub fn node(&self, pod: &str) -> Option<&Node> {
        let mut named = self.nodes.iter().filter(|node| node.name == pod);
        named.next().filter(|_| named.next().is_none())
    }

    pub fn notice(&self, node_id: &str) -> Option<&Notice> {
        self.notices.iter().find(|notice| notice.node_id == node_id)
    }
}

impl Health {
    /// Whether every copy that can be in sync is. A replica that no node may take would be waited for forever.
    pub fn is_settled(&self) -> bool {
        self.initializing_shards == 0 && self.delayed_unassigned_shards == 0
    }
}
