use crate::{FieldId, KeywordOptions, TextOptions, tag};

/// Appends one row to a buffer. To abandon the row, truncate the buffer.
pub struct RowWriter<'a> {
    buffer: &'a mut Vec<u8>,
}

impl<'a> RowWriter<'a> {
    pub fn new(buffer: &'a mut Vec<u8>) -> Self {
        Self { buffer }
    }

    /// One value of a column, encoded by [`crate::sortable`].
    #[inline]
    pub fn number(&mut self, field: FieldId, value: u64) {
        self.head(tag::NUMBER, field);
        self.buffer.extend_from_slice(&value.to_le_bytes());
    }

    /// One value of a keyword field.
    #[inline]
    pub fn keyword(&mut self, field: FieldId, options: KeywordOptions, term: &[u8]) {
        self.head(tag::KEYWORD | u8::from(options.postings) | u8::from(options.column) << 1, field);
        self.sized(term);
    }

    /// One value of a text field. Positions run on over the values of a document and never fall.
    /// A value with no tokens still makes the field exist.
    #[inline]
    pub fn text(&mut self, field: FieldId, options: TextOptions) -> TextWriter<'_> {
        let flags = u8::from(options.frequencies) | u8::from(options.positions) << 1 | u8::from(options.norms) << 2;
        self.head(tag::TEXT | flags | u8::from(options.counts_overlaps) << 3, field);
        self.buffer.extend_from_slice(&[0; 4]);
        TextWriter { start: self.buffer.len(), buffer: self.buffer, expected: 0 }
    }

    /// One value of a field with `store: true`, as the JSON that a response shows.
    pub fn stored(&mut self, field: FieldId, json: &[u8]) {
        self.head(tag::STORED, field);
        self.sized(json);
    }

    /// Makes a nested child of the entries since the last child.
    pub fn end_child(&mut self) {
        self.head(tag::END_OF_CHILD, FieldId(0));
    }

    /// The buffer, for moving whole entries.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        self.buffer
    }

    #[inline]
    fn head(&mut self, tag: u8, field: FieldId) {
        let [a, b, c, d] = field.0.to_le_bytes();
        self.buffer.extend_from_slice(&[tag, a, b, c, d]);
    }

    #[inline]
    fn sized(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.buffer.extend_from_slice(bytes);
    }
}

/// The tokens of one text value, which ends when this is dropped.
pub struct TextWriter<'a> {
    buffer: &'a mut Vec<u8>,
    start: usize,
    expected: u32,
}

impl TextWriter<'_> {
    /// Adds a term of at most [`crate::MAX_TERM_BYTES`].
    #[inline]
    pub fn token(&mut self, term: &[u8], position: u32) {
        if position == self.expected && term.len() < usize::from(tag::WIDE_TOKEN) {
            self.buffer.push(term.len() as u8);
        } else {
            self.buffer.push(tag::WIDE_TOKEN);
            self.buffer.extend_from_slice(&position.to_le_bytes());
            self.buffer.extend_from_slice(&(term.len() as u32).to_le_bytes());
        }
        self.buffer.extend_from_slice(term);
        self.expected = position.wrapping_add(1);
    }
}

impl Drop for TextWriter<'_> {
    fn drop(&mut self) {
        let length = (self.buffer.len() - self.start) as u32;
        self.buffer[self.start - 4..self.start].copy_from_slice(&length.to_le_bytes());
    }
}
