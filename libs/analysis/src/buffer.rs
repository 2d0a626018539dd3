//! The tokens of one text, held for a filter that must look at several together.

use shoal_model::{Error, Result};

use crate::token::Sink;
use crate::{Token, TokenKind};

const MAX_BYTES: usize = 128 << 20;

pub(crate) struct Buffer<'t> {
    /// What the offsets point into.
    pub source: &'t str,
    /// How many positions the tokens took, holes included.
    pub positions: u32,
    terms: String,
    payloads: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    term_end: u32,
    payload_end: u32,
    position: u32,
    position_length: u32,
    frequency: u32,
    start: u32,
    end: u32,
    kind: TokenKind,
    is_keyword: bool,
    has_payload: bool,
}

impl<'t> Buffer<'t> {
    /// `fill` returns how many positions its tokens took.
    pub fn collect(source: &'t str, fill: impl FnOnce(&mut Sink<'_>) -> Result<u32>) -> Result<Self> {
        let mut buffer = Self { source, positions: 0, terms: String::new(), payloads: Vec::new(), entries: Vec::new() };
        buffer.positions = fill(&mut |token| buffer.push(token))?;
        Ok(buffer)
    }

    fn push(&mut self, token: Token<'_>) -> Result<()> {
        self.terms.push_str(token.term);
        self.payloads.extend(token.payload.unwrap_or_default());
        if self.terms.len() + self.payloads.len() + size_of_val(&*self.entries) > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(Error::illegal_argument(format!(
                "the tokens of one value take more than {limit} MB, which is the most that a filter may hold"
            )));
        }
        self.entries.push(Entry {
            term_end: self.terms.len() as u32,
            payload_end: self.payloads.len() as u32,
            position: token.position,
            position_length: token.position_length,
            frequency: token.frequency,
            start: token.start as u32,
            end: token.end as u32,
            kind: token.kind,
            is_keyword: token.is_keyword,
            has_payload: token.payload.is_some(),
        });
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, index: usize) -> Token<'_> {
        let entry = &self.entries[index];
        let (term, payload) = self.before(index).map_or((0, 0), |before| (before.term_end, before.payload_end));
        Token {
            term: &self.terms[term as usize..entry.term_end as usize],
            position: entry.position,
            position_length: entry.position_length,
            frequency: entry.frequency,
            start: entry.start as usize,
            end: entry.end as usize,
            kind: entry.kind,
            is_keyword: entry.is_keyword,
            payload: entry.has_payload.then(|| &self.payloads[payload as usize..entry.payload_end as usize]),
        }
    }

    /// How far a token is from the one before it. The first is counted from before the start.
    pub fn increment(&self, index: usize) -> u32 {
        let position = self.entries[index].position;
        self.before(index).map_or(position.saturating_add(1), |before| position.saturating_sub(before.position))
    }

    /// Each token with its increment.
    pub fn iter(&self) -> impl Iterator<Item = (Token<'_>, u32)> {
        (0..self.len()).map(|index| (self.get(index), self.increment(index)))
    }

    /// The places of the tokens at the first position that is at or after `position` and has any.
    pub fn at_or_after(&self, position: u32) -> std::ops::Range<usize> {
        let first = self.entries.partition_point(|entry| entry.position < position);
        let found = self.entries.get(first).map_or(position, |entry| entry.position);
        first..self.entries.partition_point(|entry| entry.position <= found)
    }

    /// The positions after the last token.
    pub fn trailing_holes(&self) -> u32 {
        self.positions.saturating_sub(self.entries.last().map_or(0, |last| last.position.saturating_add(1)))
    }

    fn before(&self, index: usize) -> Option<&Entry> {
        index.checked_sub(1).map(|before| &self.entries[before])
    }
}

/// Numbers a filter's tokens by how far each is from the one before.
pub(crate) struct Emitter<'a, 's> {
    sink: &'a mut Sink<'s>,
    /// One past the position of the last token.
    pub positions: u32,
}

impl<'a, 's> Emitter<'a, 's> {
    pub fn new(sink: &'a mut Sink<'s>) -> Self {
        Self { sink, positions: 0 }
    }

    pub fn emit(&mut self, token: Token<'_>, increment: u32) -> Result<()> {
        self.positions = self.positions.saturating_add(increment).max(1);
        (self.sink)(Token { position: self.positions - 1, ..token })
    }

    /// Emits it at the position that it has.
    pub fn place(&mut self, token: Token<'_>) -> Result<()> {
        self.emit(token, token.position.saturating_add(1).saturating_sub(self.positions))
    }
}
