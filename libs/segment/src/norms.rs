//! The length of a text field in each document, in one byte, rounded as Lucene rounds it so that scores are equal.

use shoal_model::Result;

use crate::column::ColumnWriter;
use crate::directory::NormsEntry;
use crate::file::FileWriter;
use crate::{Column, DocId};

/// Lengths below this are exact. The rest is a float with four significant bits.
const EXACT: u32 = 24;
/// A field in fewer than one of so many documents does not get a byte for each.
const SPARSE_ONE_IN: usize = 16;

#[derive(Clone, Copy)]
pub enum Norms<'a> {
    /// Every document counts as one token long.
    Omitted,
    /// A byte for each document.
    Dense(&'a [u8]),
    Sparse(Column<'a>),
}

impl Norms<'_> {
    /// 0 for a document with no token in the field.
    #[inline]
    pub fn get(&self, doc: DocId) -> u8 {
        match self {
            Self::Omitted => 1,
            Self::Dense(bytes) => bytes[doc as usize],
            Self::Sparse(column) => column.first(doc).unwrap_or(0) as u8,
        }
    }
}

pub fn encode_length(length: u32) -> u8 {
    let Some(rest) = length.min(i32::MAX as u32).checked_sub(EXACT) else { return length as u8 };
    let shift = (32 - rest.leading_zeros()).saturating_sub(4);
    (EXACT + (shift << 3) + (rest >> shift)) as u8
}

pub const fn decode_length(norm: u8) -> u32 {
    let norm = norm as u32;
    if norm < EXACT + 8 {
        return norm;
    }
    let float = norm - EXACT;
    EXACT + ((float & 7 | 8) << ((float >> 3) - 1))
}

/// Writes a norm for each document of the segment.
pub(crate) fn write(file: &mut FileWriter<'_>, norms: &[u8]) -> Result<NormsEntry> {
    if norms.iter().filter(|&&norm| norm != 0).count() * SPARSE_ONE_IN >= norms.len() {
        return Ok(NormsEntry::Dense(file.write(norms)?));
    }
    let mut column = ColumnWriter::new(file, norms.len() as u32);
    for (doc, &norm) in (0..).zip(norms).filter(|(_, norm)| **norm != 0) {
        column.push(doc, norm.into())?;
    }
    column.finish().map(NormsEntry::Sparse)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_round_down_as_in_lucene() {
        let rounded =
            [0, 1, 39, 40, 41, 42, 57, 100, 1000, u32::MAX].map(|length| decode_length(encode_length(length)));
        assert_eq!(rounded, [0, 1, 39, 40, 40, 42, 56, 96, 984, 2_013_265_944]);
        assert!((0..=255).all(|norm| encode_length(decode_length(norm)) == norm));
    }
}
