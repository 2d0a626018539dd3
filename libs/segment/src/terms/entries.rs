use super::{LONG, TermInfo};
use crate::directory::TermLayout;
use crate::postings::Location;
use crate::{DocId, varint};

/// Decodes the entries of one block in turn. The caller knows how many there are.
#[derive(Clone)]
pub struct Entries<'a> {
    layout: TermLayout,
    bytes: &'a [u8],
    ord: u32,
    term_len: usize,
    only_doc: DocId,
    postings_start: u64,
}

pub struct Entry<'a> {
    /// How many bytes the term shares with the one before it.
    pub kept: usize,
    pub added: &'a [u8],
    /// `added`, and whatever follows it.
    pub onward: &'a [u8],
    pub info: TermInfo,
}

impl<'a> Entries<'a> {
    #[inline]
    pub fn new(layout: TermLayout, mut block: &'a [u8], first_ord: u32) -> Self {
        let postings_start = varint::read(&mut block);
        Self { layout, bytes: block, ord: first_ord, term_len: 0, only_doc: 0, postings_start }
    }

    #[inline]
    pub fn first_term(mut block: &'a [u8]) -> &'a [u8] {
        varint::read(&mut block);
        read_change(&mut block).1
    }

    #[inline(always)]
    pub fn read(&mut self) -> Entry<'a> {
        let (dropped, added, onward) = read_change(&mut self.bytes);
        let kept = self.term_len - dropped;
        self.term_len = kept + added.len();
        let (doc_freq, location) = self.layout.postings.then(|| self.read_postings()).unzip();
        self.ord += 1;
        Entry { kept, added, onward, info: TermInfo { ord: self.ord - 1, doc_freq: doc_freq.unwrap_or(0), location } }
    }

    #[inline]
    fn read_postings(&mut self) -> (u32, Location) {
        let head = varint::read(&mut self.bytes);
        if head & 1 == 1 {
            self.only_doc = (i64::from(self.only_doc) + varint::unzigzag(head >> 1)) as DocId;
            return (1, Location::OnlyDoc(self.only_doc));
        }
        let docs_len = varint::read(&mut self.bytes);
        let positions_len = if self.layout.positions { varint::read(&mut self.bytes) } else { 0 };
        let start = self.postings_start;
        self.postings_start += docs_len + positions_len;
        ((head >> 1) as u32, Location::Stored { start, docs_len, positions_len })
    }
}

#[inline]
fn read_change<'a>(bytes: &mut &'a [u8]) -> (usize, &'a [u8], &'a [u8]) {
    let head = usize::from(bytes[0]);
    *bytes = &bytes[1..];
    let mut length = |half| if half == LONG { LONG + varint::read(bytes) as usize } else { half };
    let (dropped, added_len) = (length(head >> 4), length(head & LONG));
    let (added, rest) = bytes.split_at(added_len);
    (dropped, added, std::mem::replace(bytes, rest))
}
