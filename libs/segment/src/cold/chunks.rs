use std::ops::Range;

use bytes::Bytes;
use shoal_model::{Error, Result};

use crate::bits::u32_at;
use crate::file::CHUNK;

/// The pieces of a segment's body that each have a checksum, and so are the least that can be loaded.
#[derive(Clone)]
pub struct Chunks {
    pub(crate) body_len: usize,
    pub(crate) checksums: Bytes,
}

impl Chunks {
    pub const BYTES: usize = CHUNK;

    pub fn count(&self) -> usize {
        self.body_len.div_ceil(CHUNK)
    }

    pub fn bytes_of(&self, chunks: Range<usize>) -> Range<usize> {
        self.body_len.min(chunks.start * CHUNK)..self.body_len.min(chunks.end * CHUNK)
    }

    pub fn covering(&self, bytes: Range<usize>) -> Range<usize> {
        let end = bytes.end.min(self.body_len).div_ceil(CHUNK);
        if bytes.is_empty() { 0..0 } else { end.min(bytes.start / CHUNK)..end }
    }

    /// `bytes` are whole chunks, from chunk `first` on.
    pub fn verify(&self, first: usize, bytes: &[u8]) -> Result<()> {
        let is_damaged = |(chunk, bytes): &(usize, &[u8])| crc32fast::hash(bytes) != u32_at(&self.checksums, chunk * 4);
        let Some((chunk, _)) = (first..).zip(bytes.chunks(CHUNK)).find(is_damaged) else { return Ok(()) };
        let Range { start, end } = self.bytes_of(chunk..chunk + 1);
        Err(Error::corrupt(format!("checksum mismatch in bytes {start} to {end} of a segment")))
    }
}
