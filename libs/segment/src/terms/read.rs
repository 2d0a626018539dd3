use std::cmp::Ordering;

use shoal_model::{Error, ErrorKind, Result};

use super::entries::Entries;
use super::{BLOCK, TermCursor, TermInfo, shared_prefix, sort_key};
use crate::cold::{Reach, or_unwind};
use crate::directory::TermsEntry;
use crate::file::{File, Span};
use crate::postings::Location;
use crate::{NO_MORE_DOCS, Postings};

#[derive(Clone, Copy)]
pub struct Terms<'a> {
    file: &'a File,
    entry: &'a TermsEntry,
    blocks: &'a [u8],
    keys: &'a [[u8; 8]],
    offsets: &'a [[u8; 8]],
    /// Whether it is cold and not all loaded. It then has no `blocks`, and perhaps no `keys` and `offsets`.
    is_paged: bool,
}

impl<'a> Terms<'a> {
    pub(crate) fn open(file: &'a File, entry: &'a TermsEntry) -> Result<Self> {
        let paging = file.paging().filter(|paging| paging.peek(entry.dictionary).is_none());
        let terms = Self { file, entry, blocks: &[], keys: &[], offsets: &[], is_paged: paging.is_some() };
        let index = terms.index_span();
        let Some(paging) = paging else {
            let bytes = file.read(entry.dictionary)?;
            let (blocks, index) = bytes.split_at(bytes.len() - index.len as usize);
            return Ok(Self { blocks, ..terms.with_index(index) });
        };
        paging.wish_head(index, entry.dictionary);
        Ok(paging.peek(index).map_or(terms, |index| terms.with_index(index)))
    }

    fn index_span(&self) -> Span {
        let len = u64::from(self.entry.term_count.div_ceil(BLOCK)) * 16;
        Span { start: self.entry.dictionary.end() - len, len }
    }

    fn with_index(self, index: &'a [u8]) -> Self {
        let count = self.entry.term_count.div_ceil(BLOCK) as usize;
        let (keys, offsets) = index[..count * 16].as_chunks().0.split_at(count);
        Self { keys, offsets, ..self }
    }

    #[inline]
    fn indexed(&self) -> Self {
        if !self.is_paged || !self.keys.is_empty() {
            return *self;
        }
        self.with_index(or_unwind(self.file.read_within(self.index_span(), Reach::Head(self.entry.dictionary))))
    }

    #[inline(never)]
    fn load_block(&self, block: usize) -> &'a [u8] {
        let (offsets, dictionary) = (self.indexed().offsets, self.entry.dictionary);
        let start_of = |offset: &[u8; 8]| dictionary.start + u64::from_le_bytes(*offset);
        let (start, end) =
            (start_of(&offsets[block]), offsets.get(block + 1).map_or(self.index_span().start, start_of));
        or_unwind(self.file.read_within(Span { start, len: end - start }, Reach::Scattered(dictionary)))
    }

    pub fn term_count(&self) -> u32 {
        self.entry.term_count
    }

    /// How many documents have a term, deleted ones included.
    pub fn doc_count(&self) -> u32 {
        self.entry.doc_count
    }

    /// The sum of all frequencies.
    pub fn total_tokens(&self) -> u64 {
        self.entry.total_tokens
    }

    /// The sum over all terms of the documents that have each.
    pub fn sum_doc_freq(&self) -> u64 {
        self.entry.sum_doc_freq
    }

    /// How often a term occurs, in deleted documents too. It reads the term's postings.
    pub fn total_term_freq(&self, info: &TermInfo) -> Result<u64> {
        let (mut postings, mut total) = (self.postings(info)?, 0);
        while postings.doc() != NO_MORE_DOCS {
            total += u64::from(postings.freq());
            postings.advance();
        }
        Ok(total)
    }

    pub fn has_postings(&self) -> bool {
        self.entry.layout.postings
    }

    pub fn has_positions(&self) -> bool {
        self.entry.layout.positions
    }

    /// Whether the field's column holds ordinals of these terms.
    pub fn has_ordinals(&self) -> bool {
        self.entry.layout.ordinals
    }

    pub fn get(&self, term: &[u8]) -> Option<TermInfo> {
        let found = self.find(term);
        if let (Some(paging), Some(Location::Stored { start, docs_len, .. })) =
            (self.file.paging(), found.and_then(|info| info.location))
        {
            paging.wish(Span { start, len: docs_len });
        }
        found
    }

    fn find(&self, term: &[u8]) -> Option<TermInfo> {
        let block = self.block_for(term)?;
        let mut entries = self.entries(block);
        // How much of `term` the last entry matched. Every entry so far is below it, so none need be spelled out.
        let mut matched = 0;
        for _ in 0..BLOCK.min(self.term_count() - block * BLOCK) {
            let entry = entries.read();
            match entry.kept.cmp(&matched) {
                Ordering::Greater => continue,
                Ordering::Less => return None,
                Ordering::Equal => {}
            }
            let more = shared_prefix(entry.added, &term[matched..]);
            matched += more;
            match entry.added.get(more).cmp(&term.get(matched)) {
                Ordering::Less => {}
                Ordering::Equal => return Some(entry.info),
                Ordering::Greater => return None,
            }
        }
        None
    }

    /// The ordinal of the first term at or after `term`, or else the term count.
    pub fn lower_bound(&self, term: &[u8]) -> u32 {
        self.cursor().seek(term).map_or(self.term_count(), |info| info.ord)
    }

    /// For many ordinals, ascending, a [`TermCursor`] is cheaper.
    pub fn term(&self, ord: u32) -> Vec<u8> {
        let mut cursor = self.cursor();
        cursor.seek_ord(ord);
        cursor.into_term()
    }

    /// A cursor before the first term.
    pub fn cursor(&self) -> TermCursor<'a> {
        TermCursor::new(*self)
    }

    pub fn postings(&self, info: &TermInfo) -> Result<Postings<'a>> {
        self.open_postings(info, false)
    }

    pub fn postings_with_positions(&self, info: &TermInfo) -> Result<Postings<'a>> {
        if !self.has_positions() {
            return Err(Error::new(ErrorKind::IllegalState, "the field was indexed without positions"));
        }
        self.open_postings(info, true)
    }

    pub(crate) fn open_postings(&self, info: &TermInfo, with_positions: bool) -> Result<Postings<'a>> {
        let location = info.location.ok_or_else(|| Error::new(ErrorKind::IllegalState, "the field is not indexed"))?;
        // A field's postings lie just before its dictionary.
        let reach = Reach::Scattered(Span { start: 0, len: self.entry.dictionary.start });
        Postings::open((self.file, reach), self.entry.layout, info.doc_freq, location, with_positions)
    }

    #[inline]
    pub(super) fn entries(&self, block: u32) -> Entries<'a> {
        Entries::new(self.entry.layout, self.block_bytes(block as usize), block * BLOCK)
    }

    /// The last block that starts at or before `term`.
    pub(super) fn block_for(&self, term: &[u8]) -> Option<u32> {
        let shared = self.entry.shared_prefix as usize;
        if let Some(paging) = self.file.paging().filter(|_| self.is_paged && shared > 0) {
            paging.wish(Span { start: self.entry.dictionary.start, len: 1 });
        }
        let this = self.indexed();
        let last = this.keys.len().checked_sub(1)?;
        let first_term = |block| Entries::first_term(this.block_bytes(block));
        let prefix = if shared == 0 { &[] } else { &first_term(0)[..shared] };
        let Some(rest) = term.strip_prefix(prefix) else { return (term > prefix).then_some(last as u32) };
        let key = sort_key(rest);
        let (mut low, mut high) = (0, this.keys.len());
        while low < high {
            let middle = low + (high - low) / 2;
            let found = u64::from_le_bytes(this.keys[middle]);
            let starts_after = if found == key { first_term(middle) > term } else { found > key };
            (low, high) = if starts_after { (low, middle) } else { (middle + 1, high) };
        }
        (low as u32).checked_sub(1)
    }

    #[inline]
    fn block_bytes(&self, block: usize) -> &'a [u8] {
        if self.is_paged {
            return self.load_block(block);
        }
        &self.blocks[u64::from_le_bytes(self.offsets[block]) as usize..]
    }
}
