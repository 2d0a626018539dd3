//! A snapshot as the cluster state has it, until the repository does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shoal_model::restore::{HOLD, SnapshotId};
use shoal_model::{ClusterState, Expected, IndexId, IndexMeta, RecordEdit, RecordKind, Result};
use shoal_repository::{IndexSummary, State, Summary};

/// By `REPOSITORY/SNAPSHOT`. Its indices are those that it holds.
pub(super) const RUNNING: RecordKind = RecordKind("snapshot");
/// The same, for one that did not get into its repository. That may be out of reach, so the reason is kept here.
pub(super) const FAILED: RecordKind = RecordKind("snapshot_failure");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Job {
    pub repository: String,
    pub name: String,
    pub id: SnapshotId,
    pub partial: bool,
    pub include_global_state: bool,
    pub metadata: Option<Map<String, Value>>,
    pub start_millis: i64,
    /// When it failed, and why.
    pub failure: Option<(i64, String)>,
}

impl Job {
    pub fn key_of(repository: &str, name: &str) -> String {
        format!("{repository}/{name}")
    }

    pub fn key(&self) -> String {
        Self::key_of(&self.repository, &self.name)
    }

    pub fn find(state: &ClusterState, kind: RecordKind, repository: &str, name: &str) -> Result<Option<Self>> {
        state.record(kind, &Self::key_of(repository, name)).map(|record| record.parse()).transpose()
    }

    /// The oldest first.
    pub fn all(state: &ClusterState, kinds: &[RecordKind], repository: &str) -> Result<Vec<Self>> {
        let records = kinds.iter().flat_map(|kind| state.records(*kind, &Self::key_of(repository, "")));
        let mut jobs = records.map(|(_, record)| record.parse()).collect::<Result<Vec<Self>>>()?;
        jobs.sort_by_key(|job| job.start_millis);
        Ok(jobs)
    }

    pub fn is_running(&self, state: &ClusterState) -> bool {
        Self::find(state, RUNNING, &self.repository, &self.name).is_ok_and(|job| job.is_some_and(|it| it.id == self.id))
    }

    pub fn hold(&self, index: IndexId) -> Result<RecordEdit> {
        HOLD.put(&format!("{index}/{}", self.id), Expected::Anything, &true)
    }

    fn holds<'a>(&self, state: &'a ClusterState) -> impl Iterator<Item = &'a str> + use<'a> {
        let suffix = format!("/{}", self.id);
        state.records(HOLD, "").map(|(name, _)| name).filter(move |name| name.ends_with(&suffix))
    }

    /// By name. One that was deleted just before it was held is no part of the snapshot.
    pub fn indices(&self, state: &ClusterState) -> Vec<Arc<IndexMeta>> {
        let index = |hold: &str| state.index(hold.split_once('/')?.0.parse().ok()?).cloned();
        let mut indices: Vec<_> = self.holds(state).filter_map(index).collect();
        indices.sort_by(|one, other| one.name.cmp(&other.name));
        indices
    }

    /// The edits that take it out of `state`, from which it was read.
    pub fn removal(&self, state: &ClusterState) -> Vec<RecordEdit> {
        let (kind, key) = (if self.failure.is_some() { FAILED } else { RUNNING }, self.key());
        let holds = self.holds(state).map(|name| HOLD.delete(name, Expected::Anything));
        holds.chain([kind.delete(&key, Expected::unchanged(state.record(kind, &key)))]).collect()
    }

    pub fn summary(&self, state: &ClusterState) -> Summary {
        let describe = |index: Arc<IndexMeta>| IndexSummary {
            name: index.name.clone(),
            id: index.id,
            shards: index.keys.shards,
            data_stream: index.stream().cloned(),
        };
        let (end_millis, reason) = self.failure.clone().unzip();
        Summary {
            id: self.id,
            name: self.name.clone(),
            state: if reason.is_some() { State::Failed } else { State::InProgress },
            indices: self.indices(state).into_iter().map(describe).collect(),
            include_global_state: self.include_global_state,
            metadata: self.metadata.clone(),
            start_millis: self.start_millis,
            end_millis,
            failures: Vec::new(),
            reason,
        }
    }
}
