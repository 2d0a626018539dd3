//! The bytes of a log file: a header, then records, then perhaps zeros. Numbers are little-endian.

use std::path::Path;

use bytes::{Buf, BufMut};
use shoal_disk::Format;
use shoal_model::{CopyId, Error, ErrorKind, Result};

use crate::Position;

const FORMAT: Format = Format { name: "the translog file", magic: *b"SHOALLOG", version: 1 };
const EXTENSION: &str = ".log";

pub(crate) fn file_name(generation: u32) -> String {
    format!("{generation:010}{EXTENSION}")
}

pub(crate) fn generation_of(name: &str) -> Option<u32> {
    name.strip_suffix(EXTENSION)?.parse().ok().filter(|&generation| file_name(generation) == name)
}

/// Lets a caller go on without what is damaged, but not without what a later release wrote.
pub(crate) fn unless_damaged<T>(outcome: Result<T, Error>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Corrupt => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(crate) struct FileHeader {
    /// Random, and the first bytes of every record here. A reader that has lost its place looks for it, and no
    /// document can be made to look like a record.
    pub marker: u32,
    /// Where the previous file ends. All of that file was synced before this one was made.
    pub previous_end: Position,
}

impl FileHeader {
    pub const BYTES: usize = Format::OVERHEAD + 12;

    pub fn encode(&self) -> Vec<u8> {
        FORMAT.frame(&[&self.marker.to_le_bytes()[..], &self.previous_end.0.to_le_bytes()].concat())
    }

    /// `None` if it is damaged, or was never written whole.
    pub fn decode(bytes: &[u8], path: &Path) -> Result<Option<Self>> {
        let body = unless_damaged(FORMAT.unframe(bytes, path))?;
        Ok(body.and_then(|mut body| {
            Some(Self { marker: body.try_get_u32_le().ok()?, previous_end: Position(body.try_get_u64_le().ok()?) })
        }))
    }
}

/// Has a checksum of its own, so that damage to a payload is known to be one copy's.
pub(crate) struct RecordHeader {
    pub marker: u32,
    pub payload_bytes: u32,
    pub payload_checksum: u32,
    /// How far the log was synced when this was written: a flaw before that is damage, not a torn tail.
    pub synced: Position,
    pub copy: CopyId,
}

impl RecordHeader {
    pub const BYTES: usize = 40;

    pub fn encode(&self, at: Position) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let (fields, checksum) = bytes.split_at_mut(Self::BYTES - 4);
        let mut out = &mut fields[..];
        out.put_u32_le(self.marker);
        out.put_u32_le(self.payload_bytes);
        out.put_u32_le(self.payload_checksum);
        out.put_u64_le(self.synced.0);
        out.put_slice(&self.copy.0);
        checksum.copy_from_slice(&Self::checksum(fields, at));
        bytes
    }

    /// The header that `bytes` start with, if it is whole and was written for this place.
    pub fn decode(bytes: &[u8], at: Position) -> Option<Self> {
        let (mut fields, checksum) = bytes.get(..Self::BYTES)?.split_last_chunk()?;
        if Self::checksum(fields, at) != *checksum {
            return None;
        }
        let header = Self {
            marker: fields.get_u32_le(),
            payload_bytes: fields.get_u32_le(),
            payload_checksum: fields.get_u32_le(),
            synced: Position(fields.get_u64_le()),
            copy: CopyId(fields.try_into().ok()?),
        };
        // No marker is zero, so zeros are no record even where their checksum happens to be zero too.
        (header.marker != 0).then_some(header)
    }

    fn checksum(fields: &[u8], at: Position) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&at.0.to_le_bytes());
        hasher.update(fields);
        hasher.finalize().to_le_bytes()
    }

    pub fn record_bytes(&self) -> usize {
        Self::BYTES + self.payload_bytes as usize
    }

    /// Whether `record`, which starts with this header, goes on with its payload.
    pub fn payload_is_intact(&self, record: &[u8]) -> bool {
        record
            .get(Self::BYTES..self.record_bytes())
            .is_some_and(|payload| crc32fast::hash(payload) == self.payload_checksum)
    }
}
