//! A field's dictionary: its terms in byte order, each with an ordinal and the place of its postings.
//!
//! Terms lie in blocks, each term written as a change to the one before. A lookup is a binary search over one short
//! key for each block, then a scan of that block. Unlike an automaton, this costs next to nothing to build or merge,
//! which matters most for ids and other fields whose values are all distinct.

mod cursor;
mod entries;
mod read;
mod write;

pub use cursor::TermCursor;
pub use read::Terms;
pub(crate) use write::TermsWriter;

use crate::DocId;
use crate::postings::Location;

/// The terms in a block.
const BLOCK: u32 = 32;
/// In either half of an entry's first byte: the rest of this length follows.
const LONG: usize = 15;

#[derive(Clone, Copy, Debug)]
pub struct TermInfo {
    /// The term's place in the dictionary, which is what a keyword's column holds.
    pub ord: u32,
    /// Deleted documents included; 0 in a field without postings.
    pub doc_freq: u32,
    pub(crate) location: Option<Location>,
}

impl TermInfo {
    /// The term's one document, where the dictionary itself knows it.
    #[inline]
    pub fn only_doc(&self) -> Option<DocId> {
        match self.location {
            Some(Location::OnlyDoc(doc)) => Some(doc),
            _ => None,
        }
    }
}

/// The first eight bytes, as a number that orders as they do.
#[inline]
pub(crate) fn sort_key(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(head) => u64::from_be_bytes(*head),
        None => bytes.iter().zip((0..8).rev()).fold(0, |key, (&byte, place)| key | u64::from(byte) << (place * 8)),
    }
}

#[inline]
pub(crate) fn shared_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count() * 8;
    words + a[words..].iter().zip(&b[words..]).take_while(|(a, b)| a == b).count()
}
