//! A validated document, as the mapping hands it to the segment builder.
//!
//! A row is a run of entries in a byte buffer that many documents share. It lives in memory only, so its layout may
//! change freely. The entries of a document's nested children come first, each child's ended by a mark.
//! Whatever could refuse a document has run before its row is complete: building never fails on one.

mod read;
pub mod sortable;
mod write;

pub use read::{Entry, Row, Token, Tokens};
pub use write::{RowWriter, TextWriter};

/// Lucene's limit on a term, in bytes. A segment takes longer ones, such as shapes.
pub const MAX_TERM_BYTES: usize = 32_766;

/// A field's permanent number. The mapping assigns it, so it is the same on every copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldId(pub u32);

impl FieldId {
    /// A keyword with a column.
    pub const ID: Self = Self(0);
    /// A keyword with a column, on documents that were written with a routing value.
    pub const ROUTING: Self = Self(1);
    /// A column of plain numbers. Rows that have none are the nested children of the next row that has one.
    pub const SEQ_NO: Self = Self(2);
    /// A column of plain numbers.
    pub const PRIMARY_TERM: Self = Self(3);
    /// A column of plain numbers.
    pub const VERSION: Self = Self(4);
    /// A keyword with a column: the names of fields whose values were dropped as malformed.
    pub const IGNORED: Self = Self(5);
    /// A column of plain numbers: how many documents this one counts as in a bucket, if it says.
    pub const DOC_COUNT: Self = Self(6);
    /// Columns of plain numbers: the sequence number and term that a document had in the index it was copied from.
    pub const ORIGIN_SEQ_NO: Self = Self(7);
    pub const ORIGIN_TERM: Self = Self(8);
    /// A keyword with a column: the routing of the document that this one replaced, if it differs. Empty for none.
    pub const MOVED_FROM: Self = Self(9);
    /// A column with a value for each row that records a delete.
    pub const IS_DELETE: Self = Self(10);
    /// Lower numbers are kept for metadata.
    pub const FIRST_MAPPED: Self = Self(16);
}

/// What a segment keeps of a text field. A field has the same options in every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextOptions {
    pub frequencies: bool,
    /// Needs `frequencies`.
    pub positions: bool,
    pub norms: bool,
    /// Whether tokens stacked on one position each add to the length.
    pub counts_overlaps: bool,
}

impl TextOptions {
    pub const ALL: Self = Self { frequencies: true, positions: true, norms: true, counts_overlaps: false };
}

/// What a segment keeps of a keyword field, beside its dictionary. A field has the same options in every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeywordOptions {
    /// The documents of each term.
    pub postings: bool,
    /// The term ordinals of each document.
    pub column: bool,
}

impl KeywordOptions {
    pub const ALL: Self = Self { postings: true, column: true };
}

/// Which terms of a text field its `fielddata` keeps. A limit up to 1 is a share of the documents that have the field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrequencyFilter {
    pub min: f64,
    pub max: f64,
    /// A segment with fewer documents in the field keeps every term.
    pub min_segment_size: u32,
}

impl FrequencyFilter {
    pub const NONE: Self = Self { min: 0.0, max: i32::MAX as f64, min_segment_size: 0 };

    /// In how many of `doc_count` documents a term that is kept occurs.
    pub fn doc_frequencies(self, doc_count: u32) -> std::ops::RangeInclusive<u32> {
        let count = |limit: f64| if limit > 1.0 { limit } else { limit * f64::from(doc_count) } as u32;
        if doc_count < self.min_segment_size { 0..=u32::MAX } else { count(self.min)..=count(self.max) }
    }
}

/// The first byte of an entry: its kind in the high half, its options in the low half.
mod tag {
    pub const KIND: u8 = 0xf0;
    pub const NUMBER: u8 = 0x00;
    pub const KEYWORD: u8 = 0x10;
    pub const TEXT: u8 = 0x20;
    pub const STORED: u8 = 0x30;
    pub const END_OF_CHILD: u8 = 0x40;
    /// In place of a token's length: a long token, or one that does not follow the last by one position.
    pub const WIDE_TOKEN: u8 = 0xff;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_reads_back_as_written() {
        let long = vec![b'x'; 300];
        let mut buffer = b"an earlier row".to_vec();
        let start = buffer.len();
        let mut row = RowWriter::new(&mut buffer);
        row.number(FieldId(20), 7);
        row.keyword(FieldId(21), KeywordOptions { postings: false, column: true }, b"red");
        let mut text = row.text(FieldId(22), TextOptions::ALL);
        let written: [(&[u8], u32); 4] = [(b"a", 0), (b"b", 0), (&long, 1), (b"", 102)];
        written.iter().for_each(|(term, position)| text.token(term, *position));
        drop(text);
        row.stored(FieldId(23), b"1.5");

        let entries: Vec<_> = Row::new(&buffer[start..]).collect();
        assert_eq!(entries.len(), 4);
        assert!(matches!(entries[0], (FieldId(20), Entry::Number(7))));
        assert!(matches!(
            entries[1],
            (FieldId(21), Entry::Keyword(KeywordOptions { postings: false, column: true }, b"red"))
        ));
        let (FieldId(22), Entry::Text(TextOptions::ALL, tokens)) = entries[2].clone() else { panic!("not text") };
        assert_eq!(tokens.map(|token| (token.term, token.position)).collect::<Vec<_>>(), written);
        assert!(matches!(entries[3], (FieldId(23), Entry::Stored(b"1.5"))));
    }
}
