//! What analysis produces.

use shoal_model::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub term: &'a str,
    /// From 0. A token that a filter removed leaves a hole.
    pub position: u32,
    /// How many positions it spans in a graph of tokens.
    pub position_length: u32,
    /// How many times it counts in the index.
    pub frequency: u32,
    /// Byte offsets into the text.
    pub start: usize,
    pub end: usize,
    pub kind: TokenKind,
    /// Stemmers leave it alone.
    pub is_keyword: bool,
    pub payload: Option<&'a [u8]>,
}

/// Takes tokens in order.
pub(crate) type Sink<'s> = dyn FnMut(Token<'_>) -> Result<()> + 's;

impl<'a> Token<'a> {
    #[inline]
    pub(crate) fn new(term: &'a str, position: u32, start: usize, end: usize, kind: TokenKind) -> Self {
        Self { term, position, position_length: 1, frequency: 1, start, end, kind, is_keyword: false, payload: None }
    }

    /// The position that follows it.
    pub(crate) fn next_position(&self) -> u32 {
        self.position.saturating_add(self.position_length)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// From a tokenizer that tells no kinds apart.
    Word,
    Alphanumeric,
    Number,
    SoutheastAsian,
    Ideographic,
    Hiragana,
    Katakana,
    Hangul,
    Emoji,
    Synonym,
    Shingle,
    Gram,
    Single,
    Double,
    Fingerprint,
    MinHash,
    Url,
    Email,
    Apostrophe,
    Acronym,
    Company,
    Host,
    ChineseOrJapanese,
}

impl TokenKind {
    /// The `type` that `_analyze` shows.
    pub fn name(self) -> &'static str {
        match self {
            Self::Word => "word",
            Self::Alphanumeric => "<ALPHANUM>",
            Self::Number => "<NUM>",
            Self::SoutheastAsian => "<SOUTHEAST_ASIAN>",
            Self::Ideographic => "<IDEOGRAPHIC>",
            Self::Hiragana => "<HIRAGANA>",
            Self::Katakana => "<KATAKANA>",
            Self::Hangul => "<HANGUL>",
            Self::Emoji => "<EMOJI>",
            Self::Synonym => "SYNONYM",
            Self::Shingle => "shingle",
            Self::Gram => "gram",
            Self::Single => "<SINGLE>",
            Self::Double => "<DOUBLE>",
            Self::Fingerprint => "fingerprint",
            Self::MinHash => "MIN_HASH",
            Self::Url => "<URL>",
            Self::Email => "<EMAIL>",
            Self::Apostrophe => "<APOSTROPHE>",
            Self::Acronym => "<ACRONYM>",
            Self::Company => "<COMPANY>",
            Self::Host => "<HOST>",
            Self::ChineseOrJapanese => "<CJ>",
        }
    }
}

/// A stretch of the text that a tokenizer picked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub start: usize,
    pub end: usize,
    pub kind: TokenKind,
    /// The tokenizer saw that lowercasing would change nothing. False when it did not look.
    pub is_lowercase: bool,
}

impl Piece {
    pub fn new(start: usize, end: usize, kind: TokenKind) -> Self {
        Self { start, end, kind, is_lowercase: false }
    }
}
