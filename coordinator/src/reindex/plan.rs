//! What a job has been asked to do.

use std::time::Duration;

use shoal_dsl::json::Object;
use shoal_model::Script;

use super::remote::Remote;
use crate::http::Params;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Reindex,
    Update,
    Delete,
}

impl Kind {
    pub fn action(self) -> &'static str {
        match self {
            Self::Reindex => "indices:data/write/reindex",
            Self::Update => "indices:data/write/update/byquery",
            Self::Delete => "indices:data/write/delete/byquery",
        }
    }
}

pub(super) struct Plan {
    pub kind: Kind,
    pub indices: Vec<String>,
    /// The body of the search, and its parameters other than the indices.
    pub search: Object,
    pub search_params: Params,
    pub remote: Option<Remote>,
    /// Of a reindex.
    pub destination: Destination,
    pub bulk_params: Params,
    pub script: Option<Script>,
    pub batch_size: u64,
    pub max_docs: Option<u64>,
    /// `None` is one for each shard.
    pub slices: Option<u32>,
    pub proceeds_on_conflicts: bool,
    pub keep_alive: Duration,
    /// In documents a second.
    pub rate: Option<f64>,
    pub refreshes: bool,
    pub client_waits: bool,
}

#[derive(Default)]
pub(super) struct Destination {
    pub index: String,
    pub only_creates: bool,
    /// Present if documents keep their versions.
    pub version_type: Option<&'static str>,
    pub routing: Routing,
}

#[derive(Default)]
pub(super) enum Routing {
    #[default]
    Keep,
    Discard,
    Set(String),
}

impl Plan {
    pub fn describe(&self) -> String {
        let indices = self.indices.join(", ");
        let script =
            self.script.as_ref().map(|script| format!(" updated with {}", script.to_json())).unwrap_or_default();
        let remote = self.remote.as_ref().map(|remote| format!("[{remote}]")).unwrap_or_default();
        match self.kind {
            Kind::Reindex => format!("reindex from {remote}[{indices}]{script} to [{}]", self.destination.index),
            Kind::Update => format!("update-by-query [{indices}]{script}"),
            Kind::Delete => format!("delete-by-query [{indices}]"),
        }
    }
}
