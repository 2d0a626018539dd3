//! What a copy writes to the translog, and a primary sends to its replicas byte for byte.
//!
//! A record is a version byte, its operations, a trailer, and the trailer's length. The trailer comes last because it
//! is known last. Both are in postcard's encoding, so any change to them raises the version.

use serde::{Deserialize, Serialize};
use shoal_model::{Error, ErrorKind, PrimaryTerm, RequestId, Result, SeqNo};

pub const VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Operation<'a> {
    /// Empty for an operation that does nothing but take a sequence number.
    pub id: &'a str,
    pub version: u64,
    /// The operation that wrote the document which this one supersedes. Whoever applies it then needs no lookup by id.
    pub replaces: Option<SeqNo>,
    /// A delete has that of the document, if there was one.
    pub routing: Option<&'a str>,
    /// The routing of the document that this one replaces, if it differs. Empty for none.
    pub moved_from: Option<&'a str>,
    /// The operation that wrote the document in the index which it is copied from.
    pub origin: Option<(SeqNo, PrimaryTerm)>,
    /// A delete has none.
    #[serde(borrow, with = "serde_bytes")]
    pub source: Option<&'a [u8]>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trailer<'a> {
    /// The sequence number of the first operation. A record with no operations rolls the copy back to here.
    pub first: u64,
    pub operations: u32,
    pub term: PrimaryTerm,
    /// How many operations the primary knew to be committed.
    pub committed: u64,
    #[serde(borrow)]
    pub receipt: Option<Receipt<'a>>,
}

/// What a request was told of a record's operations. It lets any copy give a retry the same answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Receipt<'a> {
    pub request: RequestId,
    /// The sender will not retry requests with lower numbers.
    pub settled: u64,
    /// Opaque to the engine.
    #[serde(with = "serde_bytes")]
    pub answers: &'a [u8],
}

impl Trailer<'_> {
    pub fn end(&self) -> u64 {
        self.first + u64::from(self.operations)
    }

    pub fn is_rollback(&self) -> bool {
        self.operations == 0
    }

    pub fn write(&self, record: &mut Vec<u8>) -> Result<()> {
        let start = record.len();
        encode(self, record)?;
        record.extend(((record.len() - start) as u32).to_le_bytes());
        Ok(())
    }
}

pub fn encode(part: &impl Serialize, record: &mut Vec<u8>) -> Result<()> {
    postcard::to_io(part, record).map(drop).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))
}

/// A record's encoded operations, and its trailer.
pub fn split(record: &[u8]) -> Result<(&[u8], Trailer<'_>)> {
    let (&version, rest) = record.split_first().ok_or_else(|| malformed("it is empty"))?;
    if version > VERSION {
        return Err(Error::format_too_new("a translog record", version.into(), VERSION.into()));
    }
    let parts = rest.split_last_chunk().and_then(|(rest, length)| {
        rest.split_at_checked(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?)
    });
    let (operations, trailer) = parts.ok_or_else(|| malformed("it is cut short"))?;
    Ok((operations, postcard::from_bytes(trailer).map_err(malformed)?))
}

pub fn malformed(why: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("a translog record is malformed: {why}"))
}
