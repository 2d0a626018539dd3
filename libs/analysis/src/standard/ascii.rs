//! Finds the words in a block of ASCII with one bit for each byte, so that there is no branch for each byte.

use wide::u8x16;

use crate::TokenKind;
use crate::token::Piece;

pub(super) const BLOCK: usize = 64;
const LANES: usize = 16;

/// The words that remain in a block.
#[derive(Default)]
pub(super) struct Block {
    offset: usize,
    words: u64,
    letters: u64,
    digits: u64,
    capitals: u64,
}

impl Block {
    /// Looks at the start of `text`, which lies at `offset`. Also returns how many bytes are settled: a word that
    /// may go on past the block, or into a character that is not ASCII, is left out with all that follows.
    pub fn scan(text: &[u8], offset: usize) -> (Self, usize) {
        let bytes = Bytes::classify(text);
        let between = |side: u64| (side << 1) & (side >> 1);
        let joiners = (bytes.joins_letters & between(bytes.letters)) | (bytes.joins_digits & between(bytes.digits));
        let words = bytes.letters | bytes.digits | bytes.underscores | joiners;
        let known = bytes.not_ascii.trailing_zeros() as usize;
        let settled = if text.len() <= known { text.len() } else { settled(words, known) };
        let Bytes { letters, digits, capitals, .. } = bytes;
        (Self { offset, words: words & below(settled), letters, digits, capitals }, settled)
    }
}

impl Iterator for Block {
    type Item = Piece;

    #[inline]
    fn next(&mut self) -> Option<Piece> {
        while self.words != 0 {
            // Adding a run's lowest bit carries through the run and clears it.
            let carried = self.words.wrapping_add(self.words & self.words.wrapping_neg());
            let word = self.words & !carried;
            self.words &= carried;
            if word & (self.letters | self.digits) != 0 {
                return Some(Piece {
                    start: self.offset + word.trailing_zeros() as usize,
                    end: self.offset + carried.trailing_zeros() as usize,
                    kind: if word & self.letters == 0 { TokenKind::Number } else { TokenKind::Alphanumeric },
                    is_lowercase: word & self.capitals == 0,
                });
            }
        }
        None
    }
}

/// The last known byte may be a joiner or the start of an emoji, so it is never settled, nor is a word up to it.
fn settled(words: u64, known: usize) -> usize {
    let gaps = !words & below(known.saturating_sub(1));
    BLOCK - gaps.leading_zeros() as usize
}

fn below(count: usize) -> u64 {
    u64::MAX.unbounded_shr((BLOCK - count) as u32)
}

#[derive(Default)]
struct Bytes {
    letters: u64,
    capitals: u64,
    digits: u64,
    underscores: u64,
    joins_letters: u64,
    joins_digits: u64,
    not_ascii: u64,
}

impl Bytes {
    #[inline]
    fn classify(text: &[u8]) -> Self {
        let mut all = Self::default();
        let (whole, tail) = text[..text.len().min(BLOCK)].as_chunks::<LANES>();
        for (index, lanes) in whole.iter().enumerate() {
            all.add(*lanes, index * LANES);
        }
        if !tail.is_empty() {
            // Reading some bytes twice is cheaper than copying the tail.
            match text.last_chunk() {
                Some(last) => all.add(*last, text.len() - LANES),
                None => {
                    let mut padded = [0; LANES];
                    padded[..tail.len()].copy_from_slice(tail);
                    all.add(padded, 0);
                }
            }
        }
        all
    }

    #[inline]
    fn add(&mut self, lanes: [u8; LANES], at: usize) {
        let lanes = u8x16::new(lanes);
        let bits = |found: u8x16| u64::from(found.move_mask() as u16) << at;
        let is = |byte| lanes.cmp_eq(u8x16::splat(byte));
        let within = |first, last| lanes.max(u8x16::splat(first)).min(u8x16::splat(last)).cmp_eq(lanes);
        let (capitals, joins_both) = (within(b'A', b'Z'), is(b'.') | is(b'\''));
        self.letters |= bits(capitals | within(b'a', b'z'));
        self.capitals |= bits(capitals);
        self.digits |= bits(within(b'0', b'9'));
        self.underscores |= bits(is(b'_'));
        self.joins_letters |= bits(joins_both | is(b':'));
        self.joins_digits |= bits(joins_both | is(b',') | is(b';'));
        self.not_ascii |= bits(lanes);
    }
}
