//! A member of the cluster, as it describes itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::NodeId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub id: NodeId,
    pub name: String,
    pub roles: Roles,
    pub attributes: BTreeMap<String, String>,
    /// Drawn by each process, so that a restart is told from a reconnection.
    #[serde(default)]
    pub incarnation: u64,
    /// Where other nodes reach it; a lone server has no such address.
    #[serde(default)]
    pub address: Option<String>,
    #[serde(default)]
    pub http_address: Option<String>,
    /// The release of Shoal that it runs.
    #[serde(default)]
    pub version: String,
    /// Its `cold.url`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cold_url: Option<String>,
}

impl Node {
    /// A process that has just started.
    pub fn new(id: NodeId, name: impl Into<String>, roles: Roles) -> Self {
        Self {
            id,
            name: name.into(),
            roles,
            attributes: BTreeMap::new(),
            incarnation: crate::chance::number(),
            address: None,
            http_address: None,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            cold_url: None,
        }
    }

    /// A lone server is reached only over HTTP.
    pub fn transport_address(&self) -> Option<&str> {
        self.address.as_deref().or(self.http_address.as_deref())
    }

    pub fn host(&self) -> Option<&str> {
        self.transport_address()?.rsplit_once(':').map(|(host, _)| host.trim_matches(['[', ']']))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    pub master: bool,
    pub data: bool,
    pub coordinator: bool,
}
