//! What an index's `index.blocks.*` settings forbid, and what closing it does.

use crate::{Error, ErrorKind, IndexMeta, Result};

/// What a request does to an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Gets or searches documents.
    Read,
    /// Indexes, updates or deletes documents.
    Write,
    ReadMetadata,
    WriteMetadata,
    DeleteIndex,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blocks {
    pub read_only: bool,
    pub read_only_allow_delete: bool,
    pub read: bool,
    pub write: bool,
    pub metadata: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// OpenSearch's number for it.
    pub id: u8,
    pub description: &'static str,
    forbids: &'static [Access],
}

const FLOOD_BLOCK: u8 = 12;
const CLOSED: Block = Block { id: 4, description: "index closed", forbids: &[Access::Read, Access::Write] };

impl Block {
    /// OpenSearch's names for what it forbids.
    pub fn levels(self) -> Vec<&'static str> {
        let names = [
            (Access::Read, "read"),
            (Access::Write, "write"),
            (Access::ReadMetadata, "metadata_read"),
            (Access::WriteMetadata, "metadata_write"),
        ];
        names.into_iter().filter_map(|(access, name)| self.forbids.contains(&access).then_some(name)).collect()
    }

    fn status(self) -> (u16, &'static str) {
        if self.id == FLOOD_BLOCK { (429, "TOO_MANY_REQUESTS") } else { (403, "FORBIDDEN") }
    }
}

impl Blocks {
    pub fn active(self) -> impl Iterator<Item = Block> {
        use Access::{DeleteIndex, Read, ReadMetadata, Write, WriteMetadata};
        let flooded = "disk usage exceeded flood-stage watermark, index has read-only-allow-delete block";
        let blocks: [(bool, u8, &str, &[Access]); 5] = [
            (self.read_only, 5, "index read-only (api)", &[Write, WriteMetadata, DeleteIndex]),
            (self.read, 7, "index read (api)", &[Read]),
            (self.write, 8, "index write (api)", &[Write]),
            (self.metadata, 9, "index metadata (api)", &[ReadMetadata, WriteMetadata, DeleteIndex]),
            (self.read_only_allow_delete, FLOOD_BLOCK, flooded, &[Write, WriteMetadata]),
        ];
        blocks
            .into_iter()
            .filter_map(|(is_on, id, description, forbids)| is_on.then_some(Block { id, description, forbids }))
    }
}

impl IndexMeta {
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.is_closed.then_some(CLOSED).into_iter().chain(self.settings.blocks.active())
    }

    pub fn check_open(&self) -> Result<()> {
        if self.is_closed { Err(Error::new(ErrorKind::IndexClosed, "closed").in_index(self)) } else { Ok(()) }
    }

    pub fn check_block(&self, access: Access) -> Result<()> {
        if CLOSED.forbids.contains(&access) {
            self.check_open()?;
        }
        if access == Access::Write && self.succession.copier.is_some() {
            let reason = format!("index [{}] is a read-only follower; promote its river to write to it", self.name);
            return Err(Error::new(ErrorKind::ClusterBlock, reason));
        }
        let hit = || self.settings.blocks.active().filter(|block| block.forbids.contains(&access));
        let Some(first) = hit().next() else { return Ok(()) };
        let listed: Vec<_> =
            hit().map(|block| format!("{}/{}/{}", block.status().1, block.id, block.description)).collect();
        let reason = format!("index [{}] blocked by: [{}];", self.name, listed.join(", "));
        Err(Error::new(ErrorKind::ClusterBlock, reason).with_status(first.status().0))
    }
}
