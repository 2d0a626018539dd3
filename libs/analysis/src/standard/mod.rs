//! The standard tokenizer: the word boundaries of UAX #29, as Lucene applies them.
//!
//! `unicode` has the rules. `ascii` finds the same words 64 bytes at a time, and leaves to `unicode` only those that
//! touch another character. They can take turns anywhere between words, because no rule looks back past one.

mod ascii;
mod cursor;
mod emoji;
mod unicode;

use self::ascii::{BLOCK, Block};
use self::unicode::Scanner;
use crate::token::Piece;

pub(crate) struct Words<'t> {
    text: &'t str,
    /// Where to go on once `block` is used up.
    at: usize,
    block: Block,
    scanner: Scanner,
    uses_blocks: bool,
}

impl<'t> Words<'t> {
    #[inline]
    pub fn new(text: &'t str, max_length: usize) -> Self {
        Self {
            text,
            at: 0,
            block: Block::default(),
            scanner: Scanner::new(max_length),
            uses_blocks: max_length >= BLOCK,
        }
    }

    fn next_past_block(&mut self) -> Option<Piece> {
        while let rest @ [_, ..] = &self.text.as_bytes()[self.at..] {
            if self.uses_blocks && rest.first_chunk::<4>().map_or(rest.is_ascii(), |start| start.is_ascii()) {
                let settled;
                (self.block, settled) = Block::scan(rest, self.at);
                self.at += settled;
                if let Some(piece) = self.block.next() {
                    return Some(piece);
                } else if settled > 0 {
                    continue;
                }
            }
            if let Some(piece) = self.scanner.step(self.text, &mut self.at) {
                return Some(piece);
            }
        }
        None
    }
}

impl Iterator for Words<'_> {
    type Item = Piece;

    #[inline]
    fn next(&mut self) -> Option<Piece> {
        self.block.next().or_else(|| self.next_past_block())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_find_the_words_that_the_rules_do() {
        let mut rng = fastrand::Rng::with_seed(1);
        let ascii: Vec<char> = ('\0'..='\x7F').chain("aaaZZ0099__..::,;''   #".repeat(20).chars()).collect();
        let others: Vec<char> = "é\u{301}\u{200D}\u{FE0F}\u{20E3}’אカ漢ก😀٣‿".chars().collect();
        for _ in 0..6000 {
            let alphabet: Vec<char> = (0..rng.usize(2..12)).map(|_| *rng.choice(&ascii).unwrap()).collect();
            let rarity = rng.choice([3, 40, 10_000]).unwrap();
            let text: String = (0..rng.usize(..300))
                .map(|_| *if rng.usize(..rarity) == 0 { rng.choice(&others) } else { rng.choice(&alphabet) }.unwrap())
                .collect();
            let max_length = rng.choice([BLOCK, 255]).unwrap();
            let by_rules: Vec<_> = Words { uses_blocks: false, ..Words::new(&text, max_length) }.collect();
            let by_blocks = Words::new(&text, max_length).map(|piece| {
                let term = &text[piece.start..piece.end];
                assert!(!piece.is_lowercase || term == term.to_lowercase(), "{text:?}");
                Piece { is_lowercase: false, ..piece }
            });
            assert_eq!(by_blocks.collect::<Vec<_>>(), by_rules, "{text:?}");
        }
    }
}
