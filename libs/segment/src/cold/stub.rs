//! What is kept of a cold segment: where its file is, that file's footer, and which operation wrote each document.
//!
//! With the last, a copy applies a delete without the bucket. It costs nothing if the operations have no gaps.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::FieldId;

use super::Chunks;
use crate::column::ColumnWriter;
use crate::directory::ColumnEntry;
use crate::file::{self, File, FileWriter};
use crate::{Column, Segment};

const MAGIC: &[u8; 8] = b"ShoalCld";
/// A stub is stored with postcard, so any change to it raises this.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    key: &'a str,
    fingerprint: u64,
    segment_version: u32,
    footer: &'a [u8],
    /// A file with one column: each root's sequence number, plus the documents from it to the end.
    order: Option<(ColumnEntry, &'a [u8])>,
}

pub struct Stub {
    bytes: Bytes,
    key: Box<str>,
    fingerprint: u64,
    pub(crate) footer: Bytes,
    pub(crate) chunks: Chunks,
    order: Option<(ColumnEntry, File)>,
}

impl Stub {
    /// The stub of a segment that is not cold, for its file at `key`.
    pub fn write(segment: &Segment, key: &str, fingerprint: u64) -> Result<Bytes> {
        let (mut order, mut entry) = (Vec::new(), None);
        if !segment.has_gapless_operations() {
            let (num_docs, mut file) = (segment.num_docs(), FileWriter::new(&mut order));
            let mut column = ColumnWriter::new(&mut file, num_docs);
            for (seq_no, docs) in segment.operations()? {
                column.push(docs.end - 1, seq_no.0 + u64::from(num_docs - (docs.end - 1)))?;
            }
            entry = Some(column.finish()?);
            file.finish(&[])?;
        }
        let (footer, order) = (segment.file.footer(), entry.map(|entry| (entry, order.as_slice())));
        Stored { key, fingerprint, segment_version: file::VERSION, footer, order }.encode()
    }

    pub(crate) fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    pub fn open(bytes: Bytes) -> Result<Self> {
        let Stored { key, fingerprint, footer, order, .. } = Stored::decode(&bytes)?;
        let footer = bytes.slice_ref(footer);
        let body_len = file::check_footer(&footer)?;
        let chunks = Chunks { body_len, checksums: footer.slice(..body_len.div_ceil(Chunks::BYTES) * 4) };
        let order =
            order.map(|(entry, file)| File::open(bytes.slice_ref(file)).map(|file| (entry, file))).transpose()?;
        Ok(Self { key: key.into(), fingerprint, footer, chunks, order, bytes })
    }

    /// The same stub, for a copy of the file.
    pub fn moved_to(&self, key: &str) -> Result<Bytes> {
        Stored { key, ..Stored::decode(&self.bytes)? }.encode()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// As it was given to [`Self::write`].
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// Of the segment's own file.
    pub fn file_len(&self) -> u64 {
        (self.chunks.body_len + self.footer.len()) as u64
    }

    pub(crate) fn order(&self, num_docs: u32) -> Result<Option<Column<'_>>> {
        self.order.as_ref().map(|(entry, file)| Column::open(file, entry, num_docs)).transpose()
    }
}

impl<'a> Stored<'a> {
    fn encode(&self) -> Result<Bytes> {
        let mut bytes = postcard::to_extend(self, [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat())
            .map_err(|error| Error::new(ErrorKind::IllegalState, error.to_string()))?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes.into_boxed_slice().into())
    }

    fn decode(bytes: &'a [u8]) -> Result<Self> {
        let damaged = || Error::corrupt("the stub of a cold segment is damaged");
        let (checked, checksum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        let (version, body) = checked.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if version > VERSION {
            return Err(Error::format_too_new("the stub of a cold segment", version, VERSION));
        }
        let is_whole = crc32fast::hash(checked) == u32::from_le_bytes(*checksum);
        let stored: Self = is_whole.then(|| postcard::from_bytes(body).ok()).flatten().ok_or_else(damaged)?;
        if stored.segment_version > file::VERSION {
            return Err(Error::format_too_new("a cold segment", stored.segment_version, file::VERSION));
        }
        Ok(stored)
    }
}

impl Segment {
    fn has_gapless_operations(&self) -> bool {
        let docs = u64::from(self.num_docs());
        let column = self.entry(FieldId::SEQ_NO).map(|entry| &entry.column);
        column.is_some_and(|column| u64::from(column.doc_count) == docs && column.max - column.min + 1 == docs)
    }
}
