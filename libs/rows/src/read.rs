use crate::{FieldId, KeywordOptions, TextOptions, tag};

/// The entries of a row, in the order written.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a>(&'a [u8]);

#[derive(Clone, Debug)]
pub enum Entry<'a> {
    Number(u64),
    Keyword(KeywordOptions, &'a [u8]),
    Text(TextOptions, Tokens<'a>),
    Stored(&'a [u8]),
    /// The entries since the last such mark are a nested child's. Its field number means nothing.
    EndOfChild,
}

impl<'a> Row<'a> {
    /// Takes exactly the bytes that one [`crate::RowWriter`] appended.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Without the entries of its nested children.
    pub fn root(mut self) -> Self {
        let mut root = self;
        while self.any(|(_, entry)| matches!(entry, Entry::EndOfChild)) {
            root = self;
        }
        root
    }

    /// The entries that are still to come.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }
}

impl<'a> Iterator for Row<'a> {
    type Item = (FieldId, Entry<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let [head] = take(&mut self.0)?;
        let field = FieldId(u32::from_le_bytes(take(&mut self.0)?));
        let flag = |bit: u8| head >> bit & 1 == 1;
        let entry = match head & tag::KIND {
            tag::NUMBER => Entry::Number(u64::from_le_bytes(take(&mut self.0)?)),
            tag::KEYWORD => Entry::Keyword(KeywordOptions { postings: flag(0), column: flag(1) }, sized(&mut self.0)?),
            tag::TEXT => Entry::Text(
                TextOptions { frequencies: flag(0), positions: flag(1), norms: flag(2), counts_overlaps: flag(3) },
                Tokens { bytes: sized(&mut self.0)?, expected: 0 },
            ),
            tag::STORED => Entry::Stored(sized(&mut self.0)?),
            _ => Entry::EndOfChild,
        };
        Some((field, entry))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub term: &'a [u8],
    pub position: u32,
}

#[derive(Clone, Debug)]
pub struct Tokens<'a> {
    bytes: &'a [u8],
    expected: u32,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        let token = match take(&mut self.bytes)? {
            [tag::WIDE_TOKEN] => {
                let position = u32::from_le_bytes(take(&mut self.bytes)?);
                Token { position, term: sized(&mut self.bytes)? }
            }
            [length] => Token { position: self.expected, term: self.bytes.split_off(..usize::from(length))? },
        };
        self.expected = token.position.wrapping_add(1);
        Some(token)
    }
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}

#[inline]
fn sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(take(bytes)?);
    bytes.split_off(..length as usize)
}
