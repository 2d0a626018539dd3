//! The row store: each document's source and stored fields.
//!
//! Documents are compressed in small blocks, so that fetching one decodes little else. A dictionary of sample
//! documents, shared by a run of blocks, wins back what small blocks lose.

mod dictionary;
mod read;
mod write;

pub use read::{StoreReader, StoredDocument};
pub(crate) use write::StoreWriter;

use crate::directory::StoreRun;
use crate::file::Span;

const LEVEL: i32 = 1;
const BLOCK_BYTES: usize = 1536;
/// For each block: where its documents end, and where its bytes end, both counted from the start of the run's.
const INDEX_ENTRY: usize = 8;

impl StoreRun {
    fn dictionary(&self) -> Span {
        Span { start: self.start, len: self.dictionary_len.into() }
    }

    fn blocks_start(&self) -> u64 {
        self.start + u64::from(self.dictionary_len)
    }

    fn index(&self) -> Span {
        let len = u64::from(self.block_count) * INDEX_ENTRY as u64;
        Span { start: self.blocks_start() + u64::from(self.blocks_len), len }
    }

    pub(crate) fn whole(&self) -> Span {
        let index = self.index();
        Span { start: self.start, len: index.start + index.len - self.start }
    }
}
