//! The frame of a segment file: its version, its checksums and where its directory is.
//!
//! Each chunk has its own checksum, verified the first time that it is read. So opening costs little however large
//! the file is, and no damaged byte ever reaches an answer.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use shoal_model::{Error, Result};

use crate::bits::{ones, u32_at, word_at};
use crate::cold::{Paging, Reach};

const MAGIC: &[u8; 8] = b"ShoalSeg";
pub(crate) const VERSION: u32 = 1;
const HEADER: usize = 12;
/// The length of the body, then a checksum of all that follows the body.
const TRAILER: usize = 12;
pub(crate) const CHUNK: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    pub start: u64,
    pub len: u64,
}

impl Span {
    #[inline]
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.len)
    }
}

pub struct FileWriter<'a> {
    out: &'a mut dyn Write,
    chunk: Vec<u8>,
    checksums: Vec<u8>,
    written: u64,
}

impl<'a> FileWriter<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        let chunk = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
        Self { out, chunk, checksums: Vec::new(), written: 0 }
    }

    #[inline]
    pub fn position(&self) -> u64 {
        self.written + self.chunk.len() as u64
    }

    pub fn since(&self, start: u64) -> Span {
        Span { start, len: self.position() - start }
    }

    #[inline]
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<Span> {
        let span = Span { start: self.position(), len: bytes.len() as u64 };
        while let Some((head, rest)) = bytes.split_at_checked(CHUNK - self.chunk.len()) {
            self.chunk.extend_from_slice(head);
            self.end_chunk()?;
            bytes = rest;
        }
        self.chunk.extend_from_slice(bytes);
        Ok(span)
    }

    fn end_chunk(&mut self) -> Result<()> {
        self.checksums.extend_from_slice(&crc32fast::hash(&self.chunk).to_le_bytes());
        self.out.write_all(&self.chunk)?;
        self.written += self.chunk.len() as u64;
        self.chunk.clear();
        Ok(())
    }

    pub fn finish(mut self, directory: &[u8]) -> Result<()> {
        if !self.chunk.is_empty() {
            self.end_chunk()?;
        }
        let mut footer = self.checksums;
        footer.extend_from_slice(directory);
        footer.extend_from_slice(&self.written.to_le_bytes());
        footer.extend_from_slice(&crc32fast::hash(&footer).to_le_bytes());
        self.out.write_all(&footer)?;
        Ok(self.out.flush()?)
    }
}

/// A cold one has its stub for bytes, and no body here.
pub struct File {
    id: u64,
    bytes: Bytes,
    body_len: usize,
    /// A bit for each chunk.
    verified: Box<[AtomicU64]>,
    paging: Option<Box<Paging>>,
}

fn new_id() -> u64 {
    static OPENED: AtomicU64 = AtomicU64::new(0);
    OPENED.fetch_add(1, Relaxed)
}

/// Returns the length of the body that comes before it.
pub fn check_footer(footer: &[u8]) -> Result<usize> {
    let check = |trailer: usize| {
        let body_len = word_at(footer, trailer) as usize;
        let is_whole = crc32fast::hash(&footer[..trailer + 8]) == u32_at(footer, trailer + 8);
        (is_whole && body_len.div_ceil(CHUNK) * 4 <= trailer).then_some(body_len)
    };
    let body_len = footer.len().checked_sub(TRAILER).and_then(check);
    body_len.ok_or_else(|| Error::corrupt("checksum mismatch in the segment's footer"))
}

impl File {
    pub fn open(bytes: Bytes) -> Result<Self> {
        if bytes.len() < HEADER + TRAILER || !bytes.starts_with(MAGIC) {
            return Err(Error::corrupt("the file is not a segment, or is cut short"));
        }
        let version = u32_at(&bytes, MAGIC.len());
        if version > VERSION {
            return Err(Error::format_too_new("the segment", version, VERSION));
        }
        let body_len = word_at(&bytes, bytes.len() - TRAILER) as usize;
        check_footer(bytes.get(body_len..).unwrap_or_default())?;
        let verified = (0..body_len.div_ceil(CHUNK).div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Ok(Self { id: new_id(), bytes, body_len, verified, paging: None })
    }

    pub(crate) fn cold(paging: Paging) -> Self {
        let bytes = paging.stub.bytes().clone();
        Self { id: new_id(), bytes, body_len: 0, verified: Box::default(), paging: Some(paging.into()) }
    }

    /// No other file of this process has had it.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    #[inline]
    pub(crate) fn paging(&self) -> Option<&Paging> {
        self.paging.as_deref()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// All that follows the body.
    pub fn footer(&self) -> &[u8] {
        self.paging().map_or(&self.bytes[self.body_len..], |paging| &paging.stub.footer)
    }

    pub fn directory(&self) -> &[u8] {
        let chunks = self.paging().map_or(self.body_len.div_ceil(CHUNK), |paging| paging.stub.chunks.count());
        &self.footer()[chunks * 4..self.footer().len() - TRAILER]
    }

    /// Of the bytes that are here.
    pub fn verify(&self) -> Result<()> {
        if self.paging.is_some() { Ok(()) } else { self.read(Span { start: 0, len: self.body_len as u64 }).map(drop) }
    }

    #[inline]
    pub fn read(&self, span: Span) -> Result<&[u8]> {
        Ok(&self.read_onward(span)?[..span.len as usize])
    }

    /// Like [`Self::read`], but the slice runs on to the end of the file, for readers that load whole words and mask
    /// off what lies past the span.
    #[inline]
    pub fn read_onward(&self, span: Span) -> Result<&[u8]> {
        self.read_within(span, Reach::Nothing)
    }

    /// Like [`Self::read_onward`], with a hint for a cold segment.
    #[inline]
    pub(crate) fn read_within(&self, span: Span, reach: Reach) -> Result<&[u8]> {
        if let Some(paging) = self.paging() {
            return paging.read(span, reach);
        }
        let (start, end) = (span.start as usize, span.end() as usize);
        if end > self.body_len {
            return Err(Error::corrupt("a section of the segment lies outside its file"));
        }
        let (mut chunk, end_chunk) = (start / CHUNK, end.div_ceil(CHUNK));
        while chunk < end_chunk {
            let count = (end_chunk - chunk).min(64 - chunk % 64);
            let wanted = u64::MAX >> (64 - count) << (chunk % 64);
            let missing = wanted & !self.verified[chunk / 64].load(Relaxed);
            if missing != 0 {
                self.verify_chunks(chunk / 64, missing)?;
            }
            chunk += count;
        }
        Ok(&self.bytes[start..])
    }

    #[cold]
    fn verify_chunks(&self, word: usize, chunks: u64) -> Result<()> {
        for chunk in ones(chunks).map(|bit| word * 64 + bit as usize) {
            let (start, end) = (chunk * CHUNK, self.body_len.min((chunk + 1) * CHUNK));
            if crc32fast::hash(&self.bytes[start..end]) != u32_at(&self.bytes, self.body_len + chunk * 4) {
                return Err(Error::corrupt(format!("checksum mismatch in bytes {start} to {end} of a segment")));
            }
        }
        self.verified[word].fetch_or(chunks, Relaxed);
        Ok(())
    }
}
