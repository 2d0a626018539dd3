//! What the cluster knows about an index.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::succession::Succession;
use crate::{IndexId, IndexSettings, KeySpace, ShardId, StateVersion};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexMeta {
    pub id: IndexId,
    pub name: Arc<str>,
    /// The state version that last changed this index. Requests carry it, and whoever is behind catches up.
    pub version: StateVersion,
    pub created_millis: i64,
    pub keys: KeySpace,
    pub settings: Arc<IndexSettings>,
    /// The mapping in its stored form, which gives each field its permanent number. Opaque to this crate.
    pub mapping: Arc<str>,
    /// Raised when `mapping`, or a setting that it depends on, changes.
    pub mapping_version: u64,
    pub aliases: BTreeMap<Arc<str>, Alias>,
    /// Its shards stay where they are, but take no reads or writes, and its static settings can change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_closed: bool,
    #[serde(default, skip_serializing_if = "Lineage::is_empty")]
    pub lineage: Lineage,
    #[serde(default, skip_serializing_if = "Succession::is_empty")]
    pub succession: Succession,
}

/// An index's place in a series.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// The date-math expression that gave its name. Its successor's name comes from that.
    pub provided_name: Option<Arc<str>>,
    pub backs: Option<Arc<Backing>>,
    /// By alias or data stream.
    pub rollovers: BTreeMap<Arc<str>, RolledOver>,
}

/// A data stream is nothing but the indices that say they back it. The highest generation takes the writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backing {
    pub stream: Arc<str>,
    pub generation: u64,
    pub timestamp_field: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolledOver {
    pub at_millis: i64,
    pub met_conditions: BTreeMap<String, Value>,
}

impl Lineage {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Backing {
    pub fn index_name(&self) -> String {
        format!(".ds-{}-{:06}", self.stream, self.generation)
    }

    #[must_use]
    pub fn successor(&self) -> Self {
        Self { generation: self.generation + 1, ..self.clone() }
    }
}

/// Orders indices by when they were created, and then by name.
pub type Age = (i64, Arc<str>);

impl IndexMeta {
    pub fn age(&self) -> Age {
        (self.created_millis, self.name.clone())
    }

    /// The data stream that it backs.
    pub fn stream(&self) -> Option<&Arc<str>> {
        self.lineage.backs.as_ref().map(|backing| &backing.stream)
    }

    pub fn shard(&self, number: u32) -> ShardId {
        ShardId { index: self.id, number }
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        let index = self.id;
        (0..self.keys.shards).map(move |number| ShardId { index, number })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Alias {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index_routing: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search_routing: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_write_index: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_hidden: Option<bool>,
}
