//! The REST API counts lengths and offsets in UTF-16 units, as Java does.

pub fn utf16_len(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// Turns byte offsets into UTF-16 ones. Each costs its distance from the one before.
pub struct Utf16Offsets<'a> {
    text: &'a str,
    bytes: usize,
    units: usize,
}

impl<'a> Utf16Offsets<'a> {
    /// `first` is the offset of the start of the text.
    pub fn new(text: &'a str, first: usize) -> Self {
        Self { text, bytes: 0, units: first }
    }

    pub fn at(&mut self, bytes: usize) -> usize {
        let bytes = self.text.floor_char_boundary(bytes);
        let between = utf16_len(&self.text[bytes.min(self.bytes)..bytes.max(self.bytes)]);
        self.units = if bytes < self.bytes { self.units - between } else { self.units + between };
        self.bytes = bytes;
        self.units
    }
}
