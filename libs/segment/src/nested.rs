//! Documents in blocks: the nested children of an operation, then its root.

use std::ops::Range;

use shoal_model::{Result, SeqNo};
use shoal_rows::FieldId;

use crate::{Column, DocId, DocSet, Segment};

impl Segment {
    /// The documents that are not nested children, deleted ones included. `None` if that is all of them.
    pub fn roots(&self) -> Result<Option<&DocSet>> {
        if self.entry(FieldId::SEQ_NO).is_none_or(|entry| entry.column.doc_count == self.num_docs()) {
            return Ok(None);
        }
        let find = || Ok(self.docs_in(self.order()?.column()));
        self.keeper().roots.get_or_init(find).as_ref().map(Some).map_err(Clone::clone)
    }

    /// The documents that have a value in a field, deleted ones included.
    pub fn docs_with(&self, field: FieldId) -> Result<DocSet> {
        Ok(self.docs_in(self.column(field)?))
    }

    fn docs_in(&self, column: Option<Column<'_>>) -> DocSet {
        let Some(column) = column else { return DocSet::new(self.num_docs()) };
        let words = (0..column.num_blocks()).flat_map(|block| column.block(block).present());
        DocSet::from_words(words.take(self.num_docs().div_ceil(64) as usize).collect())
    }

    /// The documents that an operation wrote: its nested children and, last, its root.
    pub fn written_by(&self, seq_no: SeqNo) -> Result<Option<Range<DocId>>> {
        let first = self.first_written_from(seq_no)?;
        let root = self.roots()?.and_then(|roots| roots.next_from(first)).unwrap_or(first);
        let is_found = first < self.num_docs() && self.order()?.seq_no(root) == Some(seq_no.0);
        Ok(is_found.then(|| first..root + 1))
    }

    /// The first document of this operation or a later one, or else the number of documents.
    pub(crate) fn first_written_from(&self, SeqNo(seq_no): SeqNo) -> Result<DocId> {
        let (order, roots) = (self.order()?, self.roots()?);
        let root_of = |doc| roots.and_then(|roots| roots.next_from(doc)).unwrap_or(doc);
        let (mut first, mut end) = (0, self.num_docs());
        while first < end {
            let middle = first.midpoint(end);
            (first, end) =
                if order.seq_no(root_of(middle)) < Some(seq_no) { (middle + 1, end) } else { (first, middle) };
        }
        Ok(first)
    }
}
