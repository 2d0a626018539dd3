//! Which operation wrote each document. A cold segment tells without loading anything.

use std::ops::Range;

use shoal_model::{Result, SeqNo};
use shoal_rows::FieldId;

use crate::{Column, DocId, Segment};

#[derive(Clone, Copy)]
pub(crate) enum Order<'a> {
    Unknown,
    Column(Column<'a>),
    /// A stub's column, with the number of documents.
    Shifted(Column<'a>, u32),
    /// Of document 0.
    Gapless(u64),
}

impl<'a> Order<'a> {
    /// Only a root has one.
    #[inline]
    pub fn seq_no(&self, doc: DocId) -> Option<u64> {
        match self {
            Self::Unknown => None,
            Self::Column(column) => column.first(doc),
            Self::Shifted(column, num_docs) => column.first(doc).map(|value| value - u64::from(num_docs - doc)),
            Self::Gapless(first) => Some(first + u64::from(doc)),
        }
    }

    /// One that has a value for each root.
    pub fn column(self) -> Option<Column<'a>> {
        match self {
            Self::Column(column) | Self::Shifted(column, _) => Some(column),
            Self::Unknown | Self::Gapless(_) => None,
        }
    }
}

impl Segment {
    pub(crate) fn order(&self) -> Result<Order<'_>> {
        let Some(stub) = self.stub() else {
            return Ok(self.column(FieldId::SEQ_NO)?.map_or(Order::Unknown, Order::Column));
        };
        Ok(match stub.order(self.num_docs())? {
            Some(column) => Order::Shifted(column, self.num_docs()),
            None => Order::Gapless(self.seq_nos().start),
        })
    }

    /// From the first operation that wrote to the segment, through the last.
    pub fn seq_nos(&self) -> Range<u64> {
        self.column_bounds(FieldId::SEQ_NO).map_or(0..0, |(first, last)| first..last + 1)
    }

    /// Each operation in turn, with the documents that it wrote, deleted or not.
    pub fn operations(&self) -> Result<impl Iterator<Item = (SeqNo, Range<DocId>)>> {
        self.operations_from(SeqNo(0))
    }

    pub fn operations_from(&self, first: SeqNo) -> Result<impl Iterator<Item = (SeqNo, Range<DocId>)>> {
        let (order, mut start) = (self.order()?, self.first_written_from(first)?);
        Ok((start..self.num_docs()).filter_map(move |doc| {
            order.seq_no(doc).map(|seq_no| (SeqNo(seq_no), std::mem::replace(&mut start, doc + 1)..doc + 1))
        }))
    }
}
