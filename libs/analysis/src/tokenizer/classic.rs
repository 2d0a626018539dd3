//! The tokenizer that keeps acronyms, companies, addresses, hosts and product numbers whole.

use super::Tokenizer;
use crate::class::{is_digit, is_letter};
use crate::{TokenKind, utf16_len};

/// Bounds how far each token looks ahead.
const MAX_WORDS: usize = 256;

/// A run of letters and digits. Offsets count from the start of the token.
struct Word {
    start: usize,
    end: usize,
    /// Where its first letters end.
    letters_end: usize,
    has_digit: bool,
    is_one_letter: bool,
    next: Option<char>,
}

pub(super) fn tokenizer(max_length: usize) -> Tokenizer {
    Tokenizer::cutting(move |text, cuts| {
        let (mut at, mut words) = (0, Vec::new());
        while let Some((offset, first)) = text[at..].char_indices().find(|&(_, c)| is_ideograph(c) || is_in_word(c)) {
            let start = at + offset;
            read_words(&text[start..], &mut words);
            let (length, kind) = longest(&words).unwrap_or((first.len_utf8(), TokenKind::ChineseOrJapanese));
            at = start + length;
            if utf16_len(&text[start..at]) > max_length {
                cuts.position = cuts.position.saturating_add(1);
            } else {
                cuts.token(start, at, kind)?;
            }
        }
        Ok(())
    })
}

fn is_ideograph(c: char) -> bool {
    matches!(u32::from(c), 0x3040..=0x312F | 0x31F0..=0x31FF | 0x3300..=0x337F | 0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0xFF65..=0xFF9F)
}

fn is_in_word(c: char) -> bool {
    (is_letter(c) && !is_ideograph(c)) || is_digit(c) || ('\u{E00}'..='\u{E59}').contains(&c)
}

/// The words that start the text with one mark between each two.
fn read_words(text: &str, words: &mut Vec<Word>) {
    words.clear();
    let mut start = 0;
    while words.len() < MAX_WORDS {
        let word = text[start..].split(|c| !is_in_word(c)).next().unwrap_or_default();
        if word.is_empty() {
            return;
        }
        let (end, letters) = (start + word.len(), word.find(|c| !is_letter(c)).unwrap_or(word.len()));
        let (next, is_one_letter) = (text[end..].chars().next(), word.parse().is_ok_and(is_letter));
        words.push(Word {
            start,
            end,
            letters_end: start + letters,
            has_digit: word.contains(is_digit),
            is_one_letter,
            next,
        });
        if !next.is_some_and(|mark| "'.&@-_/,".contains(mark)) {
            return;
        }
        start = end + 1;
    }
}

/// The first words that are joined by any of `marks`.
fn joined<'w>(words: &'w [Word], marks: &str) -> &'w [Word] {
    let last = words.iter().position(|word| !word.next.is_some_and(|mark| marks.contains(mark)));
    &words[..last.map_or(words.len(), |last| last + 1)]
}

/// The end of the last of two or more words.
fn end_of_several(words: &[Word]) -> Option<usize> {
    words.get(1..)?.last().map(|last| last.end)
}

/// As `end_of_several`, of letters alone.
fn end_of_letters(words: &[Word]) -> Option<usize> {
    let count = words.iter().position(|word| word.letters_end < word.end).map_or(words.len(), |last| last + 1);
    words[1..count].iter().rev().find(|word| word.letters_end > word.start).map(|word| word.letters_end)
}

fn longest(words: &[Word]) -> Option<(usize, TokenKind)> {
    let first = words.first()?;
    let initials = words.iter().take_while(|word| word.is_one_letter && word.next == Some('.')).count();
    let company = joined(words, "&@");
    let local = joined(words, ".-_");
    let has_at = local.last().is_some_and(|last| last.next == Some('@'));
    let email = has_at.then(|| end_of_several(joined(&words[local.len()..], ".-"))).flatten();
    // Every other word of a number has a digit.
    let number = |parity| {
        let words = joined(words, "_-/.,");
        let misfit = words.iter().enumerate().position(|(index, word)| index % 2 == parity && !word.has_digit);
        end_of_several(&words[..misfit.unwrap_or(words.len())])
    };
    let candidates = [
        (Some(first.end), TokenKind::Alphanumeric),
        (end_of_letters(joined(words, "'")), TokenKind::Apostrophe),
        (end_of_several(&words[..initials]).map(|end| end + 1), TokenKind::Acronym),
        (end_of_letters(&company[..company.len().min(2)]), TokenKind::Company),
        (email, TokenKind::Email),
        (end_of_several(joined(words, ".")), TokenKind::Host),
        (number(0).max(number(1)), TokenKind::Number),
    ];
    candidates.into_iter().rev().filter_map(|(end, kind)| Some((end?, kind))).max_by_key(|(end, _)| *end)
}
