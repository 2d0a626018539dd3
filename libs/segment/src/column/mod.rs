//! Columns: any number of unsigned integers for each document.
//!
//! A column is cut into blocks of documents. Each block packs its values against its own minimum and keeps its
//! maximum, so that ranges, sorts and histograms can take or pass over a block without opening it.

mod block;
mod read;
mod write;

pub use block::{Block, BlockMask, LowHalf};
pub use read::Column;
pub(crate) use write::ColumnWriter;

/// The documents in a block.
pub const COLUMN_BLOCK: u32 = 512;

/// Minimum, maximum, offset with width and shape, value count, step.
const HEADER: usize = 32;
const MASK_WORDS: usize = COLUMN_BLOCK as usize / 64;
/// A bit for each document, then for each word of them how many are set before it.
const PRESENCE: usize = MASK_WORDS * (8 + 2);

/// How many values the documents of a block have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Empty = 0,
    /// One each: value `n` belongs to the block's document `n`.
    Full = 1,
    /// One or none.
    Optional = 2,
    Multi = 3,
}
