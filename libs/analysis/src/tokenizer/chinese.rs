//! Chinese words. Runs of Han characters are cut by jieba's dictionary, and the rest as by the standard tokenizer.

use std::cmp::Reverse;
use std::sync::LazyLock;

use jieba_rs::Jieba;
use shoal_model::Result;

use super::{Cuts, DEFAULT_MAX_TOKEN_LENGTH, Tokenizer};
use crate::chars::longest_of;
use crate::definition::Definition;
use crate::standard::Words;
use crate::{Token, TokenKind};

/// Bounds the memory that cutting takes. Prose has punctuation far more often.
const MAX_RUN_BYTES: usize = 12 << 10;

static JIEBA: LazyLock<Jieba> = LazyLock::new(Jieba::new);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// The likeliest words, which do not overlap.
    Precise,
    /// Those, and every other word of the dictionary at the position of the one that it starts in.
    Full,
}

/// The user's words are found first, so that every index shares one copy of the dictionary.
pub(super) fn tokenizer(definition: &mut Definition, mode: Mode) -> Result<Tokenizer> {
    let entries = definition.list_or_file("user_dictionary")?.unwrap_or_default();
    // In jieba's files a frequency and a part of speech may follow the word.
    let words: Vec<String> =
        entries.iter().filter_map(|entry| entry.split_whitespace().next()).map(Into::into).collect();
    let (user_words, guesses) = (longest_of(&words)?, definition.flag("hmm", true)?);
    Ok(Tokenizer::cutting(move |text, cuts| {
        let mut cutter = Cutter { cuts, mode, guesses };
        let is_in_word = |at: usize| {
            at > 0 && text.as_bytes().get(at - 1..=at).is_some_and(|two| two.iter().all(u8::is_ascii_alphanumeric))
        };
        let mut from = 0;
        for found in user_words.find_iter(text).filter(|found| !is_in_word(found.start()) && !is_in_word(found.end())) {
            cutter.mixed(from, found.start())?;
            cutter.emit(found.start(), found.end(), &[(0, found.len())])?;
            from = found.end();
        }
        cutter.mixed(from, text.len())
    }))
}

struct Cutter<'c, 'a, 's> {
    cuts: &'c mut Cuts<'a, 's>,
    mode: Mode,
    /// Whether to guess at words that the dictionary lacks, such as names.
    guesses: bool,
}

impl Cutter<'_, '_, '_> {
    fn mixed(&mut self, from: usize, to: usize) -> Result<()> {
        let mut run = (from, from);
        for piece in Words::new(&self.cuts.text[from..to], DEFAULT_MAX_TOKEN_LENGTH) {
            let (start, end, is_han) = (from + piece.start, from + piece.end, piece.kind == TokenKind::Ideographic);
            if !is_han || start != run.1 || end - run.0 > MAX_RUN_BYTES {
                self.han(run.0, run.1)?;
                run = (start, start);
            }
            if is_han {
                run.1 = end;
            } else {
                self.cuts.token(start, end, piece.kind)?;
            }
        }
        self.han(run.0, run.1)
    }

    fn han(&mut self, start: usize, end: usize) -> Result<()> {
        if start == end {
            return Ok(());
        }
        let words = JIEBA.cut(&self.cuts.text[start..end], self.guesses);
        self.emit(start, end, &Vec::from_iter(words.iter().map(|word| (word.byte_start, word.byte_end))))
    }

    /// `words` are offsets from `base`.
    fn emit(&mut self, base: usize, end: usize, words: &[(usize, usize)]) -> Result<()> {
        let run = &self.cuts.text[base..end];
        let mut others = Vec::new();
        if self.mode == Mode::Full {
            let all = JIEBA.cut_all(run).into_iter().filter(|word| word.end - word.start > 1);
            others.extend(all.map(|word| (word.byte_start, word.byte_end)));
            others.sort_unstable_by_key(|&(start, end)| (start, Reverse(end)));
        }
        let mut others = others.into_iter().peekable();
        for &word in words {
            let position = self.cuts.position;
            self.cuts.word(base + word.0, base + word.1)?;
            while let Some((start, end)) = others.next_if(|other| other.0 < word.1) {
                if (start, end) != word {
                    (self.cuts.sink)(Token::new(
                        &run[start..end],
                        position,
                        base + start,
                        base + end,
                        TokenKind::Word,
                    ))?;
                }
            }
        }
        Ok(())
    }
}
