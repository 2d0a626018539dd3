use super::entries::Entries;
use super::{BLOCK, TermInfo, Terms};

/// Copying just so many bytes is one instruction, where any other number is a call.
const SHORT: usize = 16;

/// Walks a dictionary in order. Each move returns the term's details, or nothing at the end.
#[derive(Clone)]
pub struct TermCursor<'a> {
    terms: Terms<'a>,
    entries: Option<Entries<'a>>,
    next_ord: u32,
    /// The term, and then room for a copy that is longer than it need be.
    buffer: Vec<u8>,
    len: usize,
    info: Option<TermInfo>,
}

impl<'a> TermCursor<'a> {
    pub(super) fn new(terms: Terms<'a>) -> Self {
        Self { terms, entries: None, next_ord: 0, buffer: Vec::new(), len: 0, info: None }
    }

    /// The term that the last move found.
    #[inline]
    pub fn term(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub(super) fn into_term(mut self) -> Vec<u8> {
        self.buffer.truncate(self.len);
        self.buffer
    }

    #[inline]
    pub fn advance(&mut self) -> Option<TermInfo> {
        self.advance_to(self.next_ord)
    }

    /// `ord` is in the block of the next term, and not before that.
    fn advance_to(&mut self, ord: u32) -> Option<TermInfo> {
        self.info = None;
        if ord >= self.terms.term_count() {
            self.next_ord = self.terms.term_count();
            return None;
        }
        let is_first = self.next_ord.is_multiple_of(BLOCK);
        let mut entries = if is_first { self.terms.entries(ord / BLOCK) } else { self.entries.take()? };
        let entry = loop {
            let entry = entries.read();
            let room = entry.kept + entry.added.len().max(SHORT);
            if room > self.buffer.len() {
                self.buffer.resize(2 * room, 0);
            }
            match entry.onward.first_chunk::<SHORT>().filter(|_| entry.added.len() <= SHORT) {
                Some(short) => self.buffer[entry.kept..][..SHORT].copy_from_slice(short),
                None => self.buffer[entry.kept..][..entry.added.len()].copy_from_slice(entry.added),
            }
            if entry.info.ord == ord {
                break entry;
            }
        };
        (self.entries, self.next_ord, self.len) = (Some(entries), ord + 1, entry.kept + entry.added.len());
        self.info = Some(entry.info);
        self.info
    }

    /// Moves, either way, to the first term at or after `target`.
    pub fn seek(&mut self, target: &[u8]) -> Option<TermInfo> {
        self.next_ord = self.terms.block_for(target).unwrap_or(0) * BLOCK;
        while self.advance().is_some() && self.term() < target {}
        self.info
    }

    /// Moves, either way, to a term by its ordinal.
    pub fn seek_ord(&mut self, ord: u32) -> Option<TermInfo> {
        if !self.info.is_some_and(|info| info.ord <= ord && info.ord / BLOCK == ord / BLOCK) {
            self.next_ord = ord - ord % BLOCK;
        }
        if self.next_ord <= ord { self.advance_to(ord) } else { self.info }
    }
}
