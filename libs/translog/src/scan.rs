//! Finds the records in the bytes of one file, and the flaws between them. It does no I/O.

use memchr::memmem;
use shoal_model::CopyId;

use crate::format::{FileHeader, RecordHeader};
use crate::{Position, Span};

pub(crate) struct Piece {
    pub span: Span,
    /// Known if the record's header is whole.
    pub copy: Option<CopyId>,
    pub intact: bool,
}

pub(crate) struct Scan {
    /// They follow each other without a gap, from the file's header to the highest position that it could hold.
    pub pieces: Vec<Piece>,
    /// The furthest that any record says the log was synced.
    pub synced: Position,
}

pub(crate) fn scan(bytes: &[u8], generation: u32, mut marker: Option<u32>) -> Scan {
    let position = |offset: usize| Position::new(generation, u32::try_from(offset).unwrap_or(u32::MAX));
    let header_at = |offset: usize| RecordHeader::decode(bytes.get(offset..)?, position(offset));
    let mut scan = Scan { pieces: Vec::new(), synced: Position::default() };
    let mut start = FileHeader::BYTES;
    while start != usize::MAX {
        let (end, copy, intact) = match header_at(start) {
            Some(header) => {
                marker = Some(header.marker);
                scan.synced = scan.synced.max(header.synced);
                (start + header.record_bytes(), Some(header.copy), header.payload_is_intact(&bytes[start..]))
            }
            None => {
                let next = candidates(bytes, start + 1, marker).find(|&offset| header_at(offset).is_some());
                (next.unwrap_or(usize::MAX), None, false)
            }
        };
        scan.pieces.push(Piece { span: Span { start: position(start), end: position(end) }, copy, intact });
        start = end;
    }
    scan
}

/// The offsets from `start` at which a record could begin.
fn candidates(bytes: &[u8], mut start: usize, marker: Option<u32>) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let rest = bytes.get(start..)?;
        let found = start + marker.map_or(Some(0), |marker| memmem::find(rest, &marker.to_le_bytes()))?;
        start = found + 1;
        Some(found)
    })
}
