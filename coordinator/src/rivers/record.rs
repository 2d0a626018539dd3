//! A river in the cluster state. No API shows these records as they are, and no snapshot holds them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_model::{ClusterState, Error, ErrorKind, Expected, RecordEdit, RecordKind, Result};
use shoal_rivers::Definition;
use shoal_security::Mandate;

/// By name. Only the API changes one.
pub(super) const RIVERS: RecordKind = RecordKind("river");
/// By name. Only the driver that has claimed it changes one.
pub(super) const PROGRESS: RecordKind = RecordKind("river_progress");
/// By index: the name of the river whose mirror it is. Two would delete each other's documents.
pub(super) const MIRRORS: RecordKind = RecordKind("river_mirror");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Order {
    Running,
    Paused,
    Promoted,
    /// It stays until what it has made at its source is gone.
    Deleting,
}

/// It has no `Debug`, since its body has the credentials.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct River {
    pub name: String,
    /// Tells it from an earlier river of the same name.
    pub id: u64,
    /// Rises with each edit.
    pub revision: u64,
    pub body: Value,
    pub owner: Option<Mandate>,
    pub order: Order,
    pub resyncs: u64,
}

impl River {
    /// With what an edit must expect.
    pub fn find(state: &ClusterState, name: &str) -> Result<(Self, Expected)> {
        let missing = || Error::new(ErrorKind::ResourceNotFound, format!("the river [{name}] does not exist"));
        let record = state.record(RIVERS, name).ok_or_else(missing)?;
        Ok((record.parse()?, Expected::Version(record.version)))
    }

    pub fn definition(&self) -> Result<Definition> {
        Definition::parse(&self.body)
    }

    /// Its name at the source: of a slot, a publication, a connection.
    pub fn outside_name(&self) -> String {
        format!("shoal_{}_{:016x}", self.name.replace('-', "_"), self.id)
    }

    pub fn has_driver(&self) -> bool {
        matches!(self.order, Order::Running | Order::Deleting)
    }

    pub fn edit(&self, expected: Expected) -> Result<RecordEdit> {
        RIVERS.put(&self.name, expected, &Self { revision: self.revision + 1, ..self.clone() })
    }

    pub fn removal(&self, definition: &Definition, expected: Expected) -> Vec<RecordEdit> {
        let mirror = definition.source.is_mirrored().then(|| MIRRORS.delete(&definition.index, Expected::Anything));
        let own = [RIVERS.delete(&self.name, expected), PROGRESS.delete(&self.name, Expected::Anything)];
        own.into_iter().chain(mirror).collect()
    }
}
