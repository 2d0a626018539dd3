//! The segment file: building, reading and merging.
//!
//! A segment is one immutable file. For each field it holds a column and, for text and keywords, a dictionary with
//! postings; beside them it holds each document's source. `docs/storage.md` describes the layout. This crate does no
//! I/O of its own: it writes to a [`std::io::Write`] and reads from bytes, which a [`ColdStore`] may fill in on demand.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod bits;
mod build;
mod cold;
mod column;
mod directory;
mod doc_set;
mod file;
mod merge;
mod nested;
mod norms;
mod order;
mod postings;
mod segment;
mod sizes;
mod snapshot;
mod store;
mod terms;
#[cfg(test)]
mod tests;
mod uninverted;
mod varint;

pub use bits::at_best_speed;
pub use build::{Identity, SegmentBuilder};
pub use cold::{Chunks, ColdObject, ColdStore, Lease, Loader, Pages, Reading, Stub, catch_unreadable};
pub use column::{Block, BlockMask, COLUMN_BLOCK, Column, LowHalf, Shape};
pub use doc_set::DocSet;
pub use merge::{merge, merge_shifted};
pub use norms::{Norms, decode_length, encode_length};
pub use postings::{BlockBound, Impact, Impacts, POSTINGS_BLOCK, Postings};
pub use segment::Segment;
pub use snapshot::{LiveSegment, Snapshot};
pub use store::{StoreReader, StoredDocument};
pub use terms::{TermCursor, TermInfo, Terms};

/// A document's place in its segment, from 0.
pub type DocId = u32;

/// Above every document.
pub const NO_MORE_DOCS: DocId = DocId::MAX;
