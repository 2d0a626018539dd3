//! A whole cluster state travels as the changes that build it from nothing.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Change, ClusterId, ClusterState, MasterTerm, StateVersion, TemplateKind};

#[derive(Serialize, Deserialize)]
struct Snapshot {
    cluster: ClusterId,
    term: MasterTerm,
    version: StateVersion,
    changes: Vec<Change>,
}

impl ClusterState {
    /// What makes this state of an empty one.
    pub fn to_changes(&self) -> Vec<Change> {
        let mut changes: Vec<_> = self.nodes().cloned().map(Change::PutNode).collect();
        for index in self.all_indices() {
            changes.push(Change::PutIndex(index.clone()));
            let shards = index.shards().zip(self.shards(index.id));
            changes.extend(shards.map(|(shard, routing)| Change::PutShard(shard, routing.clone())));
        }
        changes.extend(self.tombstones().filter_map(|id| Some(Change::PutTombstone(id, self.tombstone(id)?.into()))));
        changes.extend(self.scripts().map(|(id, code)| Change::PutScript(id.clone(), code.clone())));
        for kind in TemplateKind::ALL {
            changes.extend(self.templates(kind).map(|(name, it)| Change::PutTemplate(kind, name.clone(), it.clone())));
        }
        changes.extend(self.all_records().map(|(key, record)| Change::PutRecord(key, record.clone())));
        changes.push(Change::PutSettings(self.settings().clone()));
        changes.extend(self.shutdowns().map(|(node, notice)| Change::PutShutdown(node, notice.clone())));
        changes
    }

    /// Whether no data node is in the cluster, and none has ever started a shard that it still has.
    pub fn is_blank(&self) -> bool {
        let mut shards = self.all_indices().flat_map(|index| self.shards(index.id));
        self.nodes().all(|node| !node.roles.data) && shards.all(|routing| routing.in_sync_copies().next().is_none())
    }
}

impl Serialize for ClusterState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { cluster, term, version, .. } = *self;
        Snapshot { cluster, term, version, changes: self.to_changes() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ClusterState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Snapshot { cluster, term, version, changes } = Snapshot::deserialize(deserializer)?;
        let mut state = Self::blank_at(cluster, term, version);
        changes.into_iter().for_each(|change| state.apply_change(&change));
        Ok(state)
    }
}
