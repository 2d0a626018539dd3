//! Tokenizers, which cut a text into pieces.

mod catalog;
mod chinese;
mod classic;
mod cutting;
mod url;

use std::sync::Arc;

use shoal_model::Result;

pub(crate) use self::catalog::of_type;
use crate::class::{is_letter, is_space};
use crate::standard::Words;
use crate::token::{Piece, Sink};
use crate::{Token, TokenKind};

pub(crate) const DEFAULT_MAX_TOKEN_LENGTH: usize = 255;

/// Returns how many positions the tokens took.
type Tokenize = dyn Fn(&str, &mut Sink<'_>) -> Result<u32> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Tokenizer {
    Plain(Splitter),
    Other(Arc<Tokenize>),
}

impl Tokenizer {
    pub const STANDARD: Self = Self::Plain(Splitter::Standard { max_length: DEFAULT_MAX_TOKEN_LENGTH });
    pub const KEYWORD: Self = Self::Plain(Splitter::Keyword);

    fn other(tokenize: impl Fn(&str, &mut Sink<'_>) -> Result<u32> + Send + Sync + 'static) -> Self {
        Self::Other(Arc::new(tokenize))
    }

    /// For one whose tokens are stretches of the text, each at its own position.
    fn cutting(cut: impl Fn(&str, &mut Cuts<'_, '_>) -> Result<()> + Send + Sync + 'static) -> Self {
        Self::other(move |text, sink| {
            let mut cuts = Cuts { text, sink, position: 0 };
            cut(text, &mut cuts).map(|()| cuts.position)
        })
    }
}

struct Cuts<'a, 's> {
    text: &'a str,
    sink: &'a mut Sink<'s>,
    position: u32,
}

impl Cuts<'_, '_> {
    fn token(&mut self, start: usize, end: usize, kind: TokenKind) -> Result<()> {
        let token = Token::new(&self.text[start..end], self.position, start, end, kind);
        self.position = self.position.saturating_add(1);
        (self.sink)(token)
    }

    /// Leaves out an empty one.
    fn word(&mut self, start: usize, end: usize) -> Result<()> {
        if start < end { self.token(start, end, TokenKind::Word) } else { Ok(()) }
    }
}

/// The tokenizers that most text goes through, which are iterators so that they inline.
///
/// Lengths count UTF-16 units, as Lucene's do. A longer token is split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Splitter {
    Standard {
        max_length: usize,
    },
    Whitespace {
        max_length: usize,
    },
    Letter,
    /// `Letter`, then lower case.
    Lowercase,
    Keyword,
}

pub(crate) enum Pieces<'t> {
    Words(Words<'t>),
    Runs(Runs<'t>),
    Whole(Option<Piece>),
}

impl Splitter {
    #[inline]
    pub fn split(self, text: &str) -> Pieces<'_> {
        let runs = |belongs, max_length| Pieces::Runs(Runs { text, at: 0, belongs, max_length });
        match self {
            Self::Standard { max_length } => Pieces::Words(Words::new(text, max_length)),
            Self::Whitespace { max_length } => runs(Belongs::NotSpace, max_length),
            Self::Letter | Self::Lowercase => runs(Belongs::Letter, DEFAULT_MAX_TOKEN_LENGTH),
            Self::Keyword => Pieces::Whole(Some(Piece::new(0, text.len(), TokenKind::Word))),
        }
    }
}

impl Iterator for Pieces<'_> {
    type Item = Piece;

    #[inline]
    fn next(&mut self) -> Option<Piece> {
        match self {
            Self::Words(words) => words.next(),
            Self::Runs(runs) => runs.next(),
            Self::Whole(piece) => piece.take(),
        }
    }
}

#[derive(Clone, Copy)]
enum Belongs {
    NotSpace,
    Letter,
}

impl Belongs {
    #[inline]
    fn holds_for(self, c: char) -> bool {
        match self {
            Self::NotSpace => !is_space(c),
            Self::Letter => is_letter(c),
        }
    }
}

/// The runs of characters that belong in a token.
pub(crate) struct Runs<'t> {
    text: &'t str,
    at: usize,
    belongs: Belongs,
    max_length: usize,
}

impl Iterator for Runs<'_> {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        let start = self.at + self.text[self.at..].find(|c| self.belongs.holds_for(c))?;
        let (mut end, mut length) = (start, 0);
        for c in self.text[start..].chars() {
            if length >= self.max_length || !self.belongs.holds_for(c) {
                break;
            }
            end += c.len_utf8();
            length += c.len_utf16();
        }
        self.at = end;
        Some(Piece::new(start, end, TokenKind::Word))
    }
}
