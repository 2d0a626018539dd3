//! Policies and managed indices as records.

use serde::{Deserialize, Serialize};
use shoal_model::{
    Change, ClusterState, Error, ErrorKind, Expected, IndexId, IndexMeta, RecordEdit, RecordKind, Result, StateVersion,
};
use shoal_source::glob;

use crate::{Managed, Policy};

/// By id.
pub const POLICIES: RecordKind = RecordKind("ism_policy");
/// By [`Version::retired_name`]. An index keeps the version of the policy that it began with, and shares it.
pub const RETIRED: RecordKind = RecordKind("ism_retired_policy");
/// By index id.
pub const MANAGED: RecordKind = RecordKind("ism_index");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredPolicy {
    /// Counts its changes.
    pub revision: u64,
    pub updated_millis: i64,
    pub policy: Policy,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub id: String,
    /// Of the policy's record.
    pub stamp: StateVersion,
}

impl Version {
    pub fn current(state: &ClusterState, id: &str) -> Result<Self> {
        let record = state.record(POLICIES, id).ok_or_else(|| not_found(id))?;
        Ok(Self { id: id.to_owned(), stamp: record.version })
    }

    pub fn retired_name(&self) -> String {
        format!("{}/{}", self.stamp, self.id)
    }

    /// A restore replaces a policy without retiring the old one, and its indices go on with the new.
    pub fn load(&self, state: &ClusterState) -> Result<StoredPolicy> {
        let record = state.record(RETIRED, &self.retired_name()).or_else(|| state.record(POLICIES, &self.id));
        record.ok_or_else(|| not_found(&self.id))?.parse()
    }
}

fn not_found(id: &str) -> Error {
    Error::new(ErrorKind::Status, format!("Policy not found: [{id}]")).with_status(404)
}

/// Puts a new index under the policy with the highest priority among those that match it, or its data stream.
pub fn adopt(state: &ClusterState, index: &IndexMeta, now_millis: i64) -> Result<Option<Change>> {
    let name = index.stream().unwrap_or(&index.name);
    // So that a pattern for everything cannot delete what tools keep for themselves.
    if index.stream().is_none() && (name.starts_with('.') || index.settings.hidden) {
        return Ok(None);
    }
    let mut best = None;
    for (id, record) in state.records(POLICIES, "") {
        for adoption in record.value["policy"]["ism_template"].as_array().into_iter().flatten() {
            let mut patterns = adoption["index_patterns"].as_array().into_iter().flatten();
            if patterns.any(|pattern| pattern.as_str().is_some_and(|pattern| glob(pattern, name))) {
                best = best.max(Some((adoption["priority"].as_u64(), id)));
            }
        }
    }
    let Some((_, id)) = best else { return Ok(None) };
    let version = Version::current(state, id)?;
    let managed = Managed::begin(version.load(state)?.policy.default_state, version, now_millis);
    MANAGED.put(&index.id.to_string(), Expected::Anything, &managed)?.plan(state)
}

pub fn forget(index: IndexId) -> RecordEdit {
    MANAGED.delete(&index.to_string(), Expected::Anything)
}
