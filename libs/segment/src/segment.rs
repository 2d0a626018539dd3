use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use shoal_model::{Error, Result};
use shoal_rows::FieldId;

use crate::cold::Paging;
use crate::directory::{Directory, FieldEntry, NormsEntry};
use crate::file::{CHUNK, File, Span};
use crate::uninverted::UninvertedList;
use crate::{ColdStore, Column, DocId, DocSet, Norms, StoreReader, Stub, Terms};

/// An open segment. Its readers borrow from it, cost almost nothing to make, and fail if their bytes are damaged.
///
/// A cold one keeps all that it has loaded from being evicted, so it is read through a [`crate::Reading`].
pub struct Segment {
    pub(crate) file: File,
    pub(crate) directory: Arc<Directory>,
    /// The cold segment that this one is a reading of, which keeps what is worked out for it.
    pub(crate) origin: Option<Arc<Self>>,
    pub(crate) roots: OnceLock<Result<DocSet>>,
    pub(crate) uninverted: UninvertedList,
}

impl Segment {
    pub fn open(bytes: Bytes) -> Result<Self> {
        Self::open_with(bytes, None)
    }

    /// Takes a segment's file, or its stub.
    pub fn open_with(bytes: Bytes, store: Option<&dyn ColdStore>) -> Result<Self> {
        let file =
            if Stub::is_one(&bytes) { File::cold(Paging::new(Stub::open(bytes)?, store)) } else { File::open(bytes)? };
        let directory = postcard::from_bytes(file.directory())
            .map(Arc::new)
            .map_err(|error| Error::corrupt(format!("the segment's directory is malformed: {error}")))?;
        Ok(Self { file, directory, origin: None, roots: OnceLock::new(), uninverted: OnceLock::new() })
    }

    #[inline]
    pub fn is_cold(&self) -> bool {
        self.file.paging().is_some()
    }

    pub fn stub(&self) -> Option<&Stub> {
        self.file.paging().map(|paging| &*paging.stub)
    }

    /// The same for every reading of a cold segment, and so what a cache should go by.
    pub fn lasting(segment: &Arc<Self>) -> &Arc<Self> {
        segment.origin.as_ref().unwrap_or(segment)
    }

    pub(crate) fn keeper(&self) -> &Self {
        self.origin.as_deref().unwrap_or(self)
    }

    /// Checks every local byte that no reader has checked yet.
    pub fn verify(&self) -> Result<()> {
        self.file.verify()
    }

    /// What a volume holds: the whole file, or a cold segment's stub.
    pub fn bytes(&self) -> &Bytes {
        self.file.bytes()
    }

    /// Of the whole file, wherever it is.
    pub fn file_len(&self) -> u64 {
        self.stub().map_or(self.bytes().len() as u64, Stub::file_len)
    }

    /// Verified bytes of the whole file, wherever it is. Fewer than `length` only at its end.
    pub fn read_file(&self, offset: u64, length: usize) -> Result<Bytes> {
        let (footer, file_len) = (self.file.footer(), self.file_len() as usize);
        let (start, body_len) = (file_len.min(offset as usize), file_len - footer.len());
        let end = file_len.min(start.saturating_add(length));
        let body = start.min(body_len)..end.min(body_len);
        let mut bytes = match self.file.paging() {
            None => self.file.read(Span { start: body.start as u64, len: body.len() as u64 })?.to_vec(),
            Some(_) if body.is_empty() => Vec::new(),
            Some(paging) => {
                let mut bytes = paging.object()?.read(paging.stub.chunks.covering(body.clone()))?;
                bytes.drain(..body.start % CHUNK);
                bytes.truncate(body.len());
                bytes
            }
        };
        bytes.extend_from_slice(&footer[start.saturating_sub(body_len)..end.saturating_sub(body_len)]);
        Ok(bytes.into())
    }

    /// Deleted documents included.
    #[inline]
    pub fn num_docs(&self) -> u32 {
        self.directory.num_docs
    }

    /// Every field with a value in the segment has a column. That of a text field, or of a keyword kept without
    /// ordinals, holds a zero for each document with a value, and so says only where the field exists.
    pub fn column(&self, field: FieldId) -> Result<Option<Column<'_>>> {
        self.entry(field).map(|entry| Column::open(&self.file, &entry.column, self.num_docs())).transpose()
    }

    /// The least and greatest value of a column, without reading it.
    pub fn column_bounds(&self, field: FieldId) -> Option<(u64, u64)> {
        self.entry(field).map(|entry| (entry.column.min, entry.column.max))
    }

    pub fn terms(&self, field: FieldId) -> Result<Option<Terms<'_>>> {
        let entry = self.entry(field).and_then(|entry| entry.terms.as_ref());
        entry.map(|entry| Terms::open(&self.file, entry)).transpose()
    }

    pub fn norms(&self, field: FieldId) -> Result<Norms<'_>> {
        Ok(match self.entry(field).and_then(|entry| entry.norms.as_ref()) {
            None => Norms::Omitted,
            Some(NormsEntry::Dense(span)) => Norms::Dense(self.file.read(*span)?),
            Some(NormsEntry::Sparse(entry)) => Norms::Sparse(Column::open(&self.file, entry, self.num_docs())?),
        })
    }

    pub fn store(&self) -> StoreReader<'_> {
        StoreReader::new(&self.file, &self.directory.store)
    }

    /// A document's first value in a column.
    pub fn number(&self, field: FieldId, doc: DocId) -> Result<Option<u64>> {
        if field == FieldId::SEQ_NO {
            return Ok(self.order()?.seq_no(doc));
        }
        Ok(self.column(field)?.and_then(|column| column.first(doc)))
    }

    /// A document's first value in a keyword field that has ordinals.
    pub fn keyword(&self, field: FieldId, doc: DocId) -> Result<Option<Vec<u8>>> {
        let (Some(terms), Some(ord)) = (self.terms(field)?, self.number(field, doc)?) else { return Ok(None) };
        Ok(Some(terms.term(ord as u32)))
    }

    pub(crate) fn entry(&self, field: FieldId) -> Option<&FieldEntry> {
        let fields = &self.directory.fields;
        fields.binary_search_by_key(&field.0, |entry| entry.field).ok().map(|index| &fields[index])
    }
}
