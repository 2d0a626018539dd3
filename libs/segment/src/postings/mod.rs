//! The documents of a term, with frequencies and positions.
//!
//! A term's bytes are its impacts, a skip table if it has several blocks, the blocks, and a run of positions for each
//! block. Positions share one width within a run, so those of one document are read without decoding any other's.

mod impacts;
mod read;
mod write;

pub use impacts::{Impact, Impacts};
pub use read::{BlockBound, Postings};
pub(crate) use write::PostingsWriter;

use crate::DocId;
use crate::directory::TermLayout;

/// The documents in a block.
pub const POSTINGS_BLOCK: usize = 128;

/// A rarer term is cheaper to score than to bound.
const IMPACTS_FROM_DOCS: u32 = 8;

/// Where a term's documents are.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Location {
    /// A term that occurs once and has no positions needs no postings: the dictionary holds its document.
    OnlyDoc(DocId),
    Stored {
        start: u64,
        docs_len: u64,
        positions_len: u64,
    },
}

/// The bytes of a skip entry: its block's offset, the offset of its positions, its impacts.
fn skip_entry_len(layout: TermLayout) -> usize {
    4 + 4 * usize::from(layout.positions) + Impacts::LEN * usize::from(layout.frequencies)
}
