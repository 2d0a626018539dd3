use shoal_model::Result;

use super::{Block, COLUMN_BLOCK, HEADER};
use crate::DocId;
use crate::bits::word_at;
use crate::cold::{Paging, Reach, or_unwind};
use crate::directory::ColumnEntry;
use crate::file::{File, Span};

#[derive(Clone, Copy)]
pub struct Column<'a> {
    entry: &'a ColumnEntry,
    data: &'a [u8],
    headers: &'a [[u8; HEADER]],
    num_docs: u32,
    /// Of a cold column that is not all loaded. It then has no `data`, and perhaps no `headers`.
    paging: Option<&'a Paging>,
}

impl<'a> Column<'a> {
    pub(crate) fn open(file: &'a File, entry: &'a ColumnEntry, num_docs: u32) -> Result<Self> {
        let mut column = Self { entry, data: &[], headers: &[], num_docs, paging: None };
        let headers = column.headers_span();
        if let Some(paging) = file.paging().filter(|paging| paging.peek(entry.span).is_none()) {
            column.paging = Some(paging);
            match paging.peek(headers) {
                Some(bytes) => column.headers = bytes[..headers.len as usize].as_chunks().0,
                None => paging.wish_head(headers, entry.span),
            }
        } else {
            column.data = file.read_onward(entry.span)?;
            column.headers =
                column.data[(entry.span.len - headers.len) as usize..entry.span.len as usize].as_chunks().0;
        }
        Ok(column)
    }

    fn headers_span(&self) -> Span {
        let len = u64::from(self.num_blocks()) * HEADER as u64;
        Span { start: self.entry.span.end() - len, len }
    }

    #[inline(never)]
    fn load_headers(&self) -> &'a [[u8; HEADER]] {
        let Some(paging) = self.paging.filter(|_| self.headers.is_empty()) else { return self.headers };
        let span = self.headers_span();
        or_unwind(paging.read(span, Reach::Head(self.entry.span)))[..span.len as usize].as_chunks().0
    }

    /// Its header, and the column's bytes.
    #[inline(never)]
    fn load_block(&self, paging: &'a Paging, block: usize) -> (&'a [u8; HEADER], &'a [u8]) {
        let (headers, column) = (self.load_headers(), self.entry.span);
        let start_of = |header| column.start + Block::offset(header) as u64;
        let (start, end) =
            (start_of(&headers[block]), headers.get(block + 1).map_or(self.headers_span().start, start_of));
        if start < end {
            or_unwind(paging.read(Span { start, len: end - start }, Reach::Dense(column)));
        }
        (&headers[block], paging.unchecked_from(column.start))
    }

    pub fn min(&self) -> u64 {
        self.entry.min
    }

    pub fn max(&self) -> u64 {
        self.entry.max
    }

    /// How many documents have a value, deleted ones included.
    pub fn doc_count(&self) -> u32 {
        self.entry.doc_count
    }

    pub fn value_count(&self) -> u64 {
        self.entry.value_count
    }

    /// Whether no document has more than one value.
    pub fn is_single_valued(&self) -> bool {
        self.entry.value_count == u64::from(self.entry.doc_count)
    }

    /// Whether every document has exactly one value.
    pub fn is_full(&self) -> bool {
        self.entry.doc_count == self.num_docs && self.is_single_valued()
    }

    pub fn num_blocks(&self) -> u32 {
        self.num_docs.div_ceil(COLUMN_BLOCK)
    }

    /// The least and greatest value of a block, if it has any. Cheaper than [`Self::block`].
    #[inline]
    pub fn bounds(&self, block: u32) -> Option<(u64, u64)> {
        let header = self.headers.get(block as usize).unwrap_or_else(|| &self.load_headers()[block as usize]);
        Some((word_at(header, 0), word_at(header, 8))).filter(|(min, max)| min <= max)
    }

    /// Block `n` starts at document `n * COLUMN_BLOCK`.
    #[inline]
    pub fn block(&self, block: u32) -> Block<'a> {
        let first_doc = block * COLUMN_BLOCK;
        let (header, data) = match self.paging {
            None => (&self.headers[block as usize], self.data),
            Some(paging) => self.load_block(paging, block as usize),
        };
        Block::open(header, data, first_doc, COLUMN_BLOCK.min(self.num_docs - first_doc))
    }

    /// A document's least value.
    #[inline]
    pub fn first(&self, doc: DocId) -> Option<u64> {
        self.values(doc).next()
    }

    /// A document's values, ascending. Ordinals are distinct; numbers may repeat.
    #[inline]
    pub fn values(&self, doc: DocId) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + use<'a> {
        let block = self.block(doc / COLUMN_BLOCK);
        block.indices(doc).map(move |index| block.value(index))
    }
}
