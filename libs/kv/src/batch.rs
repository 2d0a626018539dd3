//! Changes that are committed together.

/// Its changes apply in the order in which they were added.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) changes: Vec<Change>,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Put(Vec<u8>, Vec<u8>),
    Delete(Vec<u8>),
    DeletePrefix(Vec<u8>),
}

impl Batch {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn put(&mut self, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) {
        self.changes.push(Change::Put(key.into(), value.into()));
    }

    pub fn delete(&mut self, key: impl Into<Vec<u8>>) {
        self.changes.push(Change::Delete(key.into()));
    }

    pub fn delete_prefix(&mut self, prefix: impl Into<Vec<u8>>) {
        self.changes.push(Change::DeletePrefix(prefix.into()));
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub(crate) fn added_bytes(&self) -> usize {
        let added = |change: &Change| match change {
            Change::Put(key, value) => key.len() + value.len(),
            Change::Delete(_) | Change::DeletePrefix(_) => 0,
        };
        self.changes.iter().map(added).sum()
    }
}
