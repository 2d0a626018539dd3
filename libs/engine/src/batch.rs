//! The operations of one translog record, which stay in memory in that form until they are in a segment.

use shoal_model::{PrimaryTerm, Result, SeqNo};
use shoal_rows::Row;
use shoal_translog::Position;

use crate::record::{self, Operation, Receipt, Trailer};
use crate::{Reparse, Stamp};

pub struct Batch {
    pub first: u64,
    pub term: PrimaryTerm,
    /// Where the record ends in the translog, once it is there.
    pub log_end: Position,
    record: Vec<u8>,
    rows: Vec<u8>,
    /// Where each operation starts in `record` and in `rows`.
    starts: Vec<(usize, usize)>,
}

impl Batch {
    pub fn new(first: u64, term: PrimaryTerm) -> Self {
        let record = vec![record::VERSION];
        Self { first, term, log_end: Position::default(), record, rows: Vec::new(), starts: Vec::new() }
    }

    /// From a record that a primary wrote.
    pub fn read(record: Vec<u8>, reparse: &mut Reparse<'_>) -> Result<Self> {
        let (mut rest, trailer) = record::split(&record)?;
        let (mut batch, end) = (Self::new(trailer.first, trailer.term), 1 + rest.len());
        batch.rows.reserve(rest.len());
        while !rest.is_empty() {
            batch.starts.push((end - rest.len(), batch.rows.len()));
            let operation: Operation<'_>;
            (operation, rest) = postcard::take_from_bytes(rest).map_err(record::malformed)?;
            operation.source.map_or(Ok(()), |source| reparse(operation.id, source, &mut batch.rows))?;
        }
        if batch.end() != trailer.end() {
            return Err(record::malformed("its operations are miscounted"));
        }
        Ok(Self { record, ..batch })
    }

    pub fn reserve(&mut self, operations: usize, source_bytes: usize, row_bytes: usize) {
        const USUAL_OVERHEAD: usize = 32;
        const USUAL_TRAILER: usize = 64;
        self.record.reserve(source_bytes + operations * USUAL_OVERHEAD + USUAL_TRAILER);
        self.rows.reserve(row_bytes);
        self.starts.reserve(operations);
    }

    pub fn push(&mut self, operation: &Operation<'_>, row: &[u8]) -> Result<Stamp> {
        let start = (self.record.len(), self.rows.len());
        record::encode(operation, &mut self.record)?;
        self.rows.extend_from_slice(row);
        self.starts.push(start);
        Ok(self.stamp(self.len() - 1, operation))
    }

    /// Completes the record.
    pub fn finish(&mut self, committed: u64, receipt: Option<Receipt<'_>>) -> Result<()> {
        let (first, operations, term) = (self.first, self.len() as u32, self.term);
        Trailer { first, operations, term, committed, receipt }.write(&mut self.record)
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// The sequence number after its last.
    pub fn end(&self) -> u64 {
        self.first + self.len() as u64
    }

    pub fn record(&self) -> &[u8] {
        &self.record
    }

    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.record.capacity() + self.rows.capacity() + self.starts.capacity() * 16
    }

    pub fn operation(&self, index: usize) -> Operation<'_> {
        postcard::from_bytes(&self.record[self.starts[index].0..]).expect("a batch decodes what it encoded")
    }

    pub fn stamp(&self, index: usize, operation: &Operation<'_>) -> Stamp {
        Stamp { seq_no: SeqNo(self.first + index as u64), term: self.term, version: operation.version }
    }

    /// Cheaper than [`Self::operation`], since the id comes first.
    pub fn id(&self, index: usize) -> &[u8] {
        postcard::from_bytes(&self.record[self.starts[index].0..]).expect("a batch decodes what it encoded")
    }

    pub fn row(&self, index: usize) -> Row<'_> {
        let end = self.starts.get(index + 1).map_or(self.rows.len(), |next| next.1);
        Row::new(&self.rows[self.starts[index].1..end])
    }
}
