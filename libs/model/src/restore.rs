//! What the roles share about snapshots, and about indices that start from a snapshot or from another index.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::ids::{BlobId, SnapshotId};
use crate::settings::FlatSettings;
use crate::{
    Alias, ClusterState, Error, ErrorKind, IndexId, IndexMeta, KeySpace, Lineage, PrimaryTerm, RecordKey, RecordKind,
    Result, ScriptCode, ShardId, Template, TemplateKind,
};

/// By name, a [`RepositorySpec`].
pub const REPOSITORY: RecordKind = RecordKind("repository");
/// By `INDEX-ID/SNAPSHOT-ID`. It keeps an index from being deleted while a snapshot of it is taken.
pub const HOLD: RecordKind = RecordKind("snapshot_hold");
/// By `INDEX-ID/SHARD`, a [`Seed`]. The master deletes it when the shard first starts.
pub const SEED: RecordKind = RecordKind("seed");

/// The records that are part of a snapshot's global state.
const GLOBAL_RECORDS: [RecordKind; 3] =
    [RecordKind("pipeline"), RecordKind("search_pipeline"), RecordKind("ism_policy")];

/// It holds no secret: credentials come from each node's environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepositorySpec {
    pub name: String,
    pub kind: String,
    pub settings: BTreeMap<String, String>,
}

impl RepositorySpec {
    pub fn find(state: &ClusterState, name: &str) -> Result<Self> {
        let missing = || Error::new(ErrorKind::RepositoryMissing, format!("[{name}] missing"));
        state.record(REPOSITORY, name).ok_or_else(missing)?.parse()
    }
}

/// Immutable bytes in a repository, stored as one object for each part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    /// The snapshot that first needed it.
    pub writer: SnapshotId,
    /// Equal ids mean equal contents.
    pub id: BlobId,
    pub length: u64,
    pub part_bytes: NonZero<u64>,
}

/// One shard of a snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredShard {
    /// Says what a restore is to make of the files.
    pub listing: Blob,
    pub files: Vec<Blob>,
    pub term: PrimaryTerm,
    pub progress: Progress,
}

impl StoredShard {
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.files.iter().copied().chain([self.listing])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub total: Files,
    /// What no earlier snapshot had.
    pub incremental: Files,
    pub processed: Files,
    pub start_millis: i64,
    pub took_millis: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Files {
    pub count: u64,
    pub bytes: u64,
}

/// A shard's documents at one moment, apart from the bytes of its segments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardOutline {
    pub operations: u64,
    /// No document was written in a later one.
    pub term: PrimaryTerm,
    pub segments: Vec<SegmentOutline>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentOutline {
    pub fingerprint: u64,
    pub length: u64,
    /// Each deleted document's distance from the one before.
    pub deleted_gaps: Vec<u32>,
}

/// Where the first primary of a shard gets its documents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seed {
    /// The shard's own terms come after it.
    pub term: PrimaryTerm,
    pub source: SeedSource,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SeedSource {
    Snapshot(SnapshotSource),
    /// Those shards of an index that share keys with this one. A later mapping may number fields that this one lacks.
    Index {
        index: IndexId,
        mapping_version: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SnapshotSource {
    pub repository: String,
    pub snapshot: String,
    pub id: SnapshotId,
    /// Its name in the snapshot.
    pub index: Arc<str>,
    pub listing: Blob,
}

impl Seed {
    pub fn name(shard: ShardId) -> String {
        format!("{}/{}", shard.index, shard.number)
    }

    pub fn of(state: &ClusterState, shard: ShardId) -> Result<Option<Self>> {
        state.record(SEED, &Self::name(shard)).map(|record| record.parse()).transpose()
    }

    /// Every shard that has yet to start from its seed.
    pub fn all(state: &ClusterState) -> impl Iterator<Item = (ShardId, Self)> {
        state.records(SEED, "").filter_map(|(name, record)| {
            let (index, number) = name.split_once('/')?;
            Some((ShardId { index: index.parse().ok()?, number: number.parse().ok()? }, record.parse().ok()?))
        })
    }
}

/// What an index is, apart from its identity and its documents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexOutline {
    pub name: Arc<str>,
    pub created_millis: i64,
    pub keys: KeySpace,
    pub settings: FlatSettings,
    pub mapping: Arc<str>,
    pub aliases: BTreeMap<Arc<str>, Alias>,
    pub lineage: Lineage,
}

impl IndexOutline {
    pub fn of(index: &IndexMeta) -> Self {
        // A full disk here says nothing of the disks that the new index will be on.
        let settings = match index.settings.allocation.is_flooded {
            true => index.settings.with_flood_block(false).explicit,
            false => index.settings.explicit.clone(),
        };
        let IndexMeta { name, created_millis, keys, mapping, aliases, lineage, .. } = index.clone();
        Self { name, created_millis, keys, settings, mapping, aliases, lineage }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GlobalState {
    pub persistent_settings: FlatSettings,
    /// Components come before the templates that use them.
    pub templates: Vec<(TemplateKind, Arc<str>, Arc<Template>)>,
    pub scripts: Vec<(Arc<str>, Arc<ScriptCode>)>,
    pub records: Vec<(RecordKey, Value)>,
}

impl GlobalState {
    pub fn of(state: &ClusterState) -> Self {
        let kinds = [TemplateKind::Component, TemplateKind::Composable, TemplateKind::Legacy];
        let templates = |kind| state.templates(kind).map(move |(name, it)| (kind, name.clone(), it.clone()));
        let records =
            |kind: RecordKind| state.records(kind, "").map(move |(name, it)| (kind.key(name), it.value.clone()));
        Self {
            persistent_settings: state.settings().layers.persistent.clone(),
            templates: kinds.into_iter().flat_map(templates).collect(),
            scripts: state.scripts().map(|(id, code)| (id.clone(), code.clone())).collect(),
            records: GLOBAL_RECORDS.into_iter().flat_map(records).collect(),
        }
    }
}

impl ClusterState {
    /// Whether the shard's first primary has failed as often as it may, or fits nowhere.
    pub fn is_stuck(&self, shard: ShardId) -> bool {
        let Some((index, routing)) = self.index(shard.index).zip(self.shard(shard)) else { return true };
        let attempts = routing.shortage.as_ref().map_or(0, |shortage| shortage.attempts);
        routing.failure.is_some() && (attempts == 0 || attempts >= index.settings.allocation.max_retries)
    }
}
