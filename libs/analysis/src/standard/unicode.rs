//! The rules for every script. The longest match at a position is the token; where there is none, one character is
//! passed over.

use super::cursor::Cursor;
use super::emoji;
use crate::TokenKind;
use crate::class::Class;
use crate::token::Piece;

const IN_WORD: Class = Class::WORD_LETTER.or(Class::DIGIT).or(Class::KATAKANA).or(Class::CONNECTOR);

pub(super) struct Scanner {
    max_length: usize,
    /// No token starts with a connector before the first offset, or with a joiner before the second.
    barren_until: [usize; 2],
}

impl Scanner {
    pub fn new(max_length: usize) -> Self {
        Self { max_length, barren_until: [0; 2] }
    }

    /// Moves `at` past one token, or past one character that starts none.
    pub fn step(&mut self, text: &str, at: &mut usize) -> Option<Piece> {
        let (start, rest) = (*at, &text[*at..]);
        let first = rest.chars().next()?;
        let class = Class::of(first);
        *at += first.len_utf8();
        let only_leads = first == emoji::JOINER || class.is(Class::CONNECTOR);
        let lead = usize::from(first == emoji::JOINER);
        if only_leads && start < self.barren_until[lead] {
            return None;
        }
        let cursor = Cursor::new(rest, self.max_length);
        let emoji = emoji::sequence(first, class, cursor).map(|end| (end, TokenKind::Emoji));
        let Some((end, kind)) = emoji.into_iter().chain(script_token(class, cursor)).min_by_key(|(end, _)| end.left())
        else {
            if only_leads {
                self.barren_until[lead] = start + self.barren_length(first, rest);
            }
            return None;
        };
        *at = text.len() - end.left();
        Some(Piece::new(start, *at, kind))
    }

    /// How much of a run of connectors or joiners is too far from whatever could complete a token. Trying each of
    /// its characters in turn would be quadratic.
    fn barren_length(&self, first: char, rest: &str) -> usize {
        let mut cursor = Cursor::new(rest, usize::MAX);
        let completes = if first == emoji::JOINER {
            cursor.take_while(|c, _| c == emoji::JOINER);
            Class::PICTOGRAPH
        } else {
            while cursor.take_marked(Class::CONNECTOR).is_some() {}
            IN_WORD
        };
        let run = &rest[..rest.len() - cursor.left()];
        let Some((last, _)) = cursor.take_if(|_, class| class.is(completes)) else { return run.len() };
        let mut length = last.len_utf16();
        let too_far = run.char_indices().rfind(|(_, c)| {
            length += c.len_utf16();
            length > self.max_length
        });
        too_far.map_or(0, |(index, c)| index + c.len_utf8())
    }
}

fn script_token(first: Class, mut cursor: Cursor<'_>) -> Option<(Cursor<'_>, TokenKind)> {
    if first.is(IN_WORD) {
        word(cursor)
    } else if first.is(Class::UNSPACED) {
        cursor.take_while(|_, class| class.is(Class::UNSPACED.or(Class::EXTENDER)))?;
        Some((cursor, TokenKind::SoutheastAsian))
    } else {
        cursor.take_marked(Class::HAN.or(Class::HIRAGANA))?;
        Some((cursor, if first.is(Class::HAN) { TokenKind::Ideographic } else { TokenKind::Hiragana }))
    }
}

/// What a word ends with so far, which decides what may follow.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    NothingOrConnector,
    Letter,
    Hebrew,
    /// A Hebrew letter's quotation mark, which no punctuation may follow.
    Quoted,
    Digit,
    Katakana,
}

fn word(mut cursor: Cursor<'_>) -> Option<(Cursor<'_>, TokenKind)> {
    let mut last = Last::NothingOrConnector;
    let (mut has_letter, mut has_digit, mut is_hangul, mut is_katakana) = (false, false, true, true);
    loop {
        let followers = match last {
            Last::NothingOrConnector => IN_WORD,
            Last::Katakana => Class::KATAKANA.or(Class::CONNECTOR),
            _ => Class::WORD_LETTER.or(Class::DIGIT).or(Class::CONNECTOR),
        };
        if let Some(class) = cursor.take_marked(followers) {
            last = ending(class);
            has_letter |= class.is(Class::WORD_LETTER.or(Class::KATAKANA));
            has_digit |= last == Last::Digit;
            is_hangul &= class.is(Class::HANGUL);
            is_katakana &= last == Last::Katakana;
        } else if let Some(joined) = across_punctuation(last, cursor) {
            (cursor, last) = joined;
            is_hangul = false;
        } else {
            break;
        }
    }
    let kind = match (has_letter, has_digit) {
        (false, false) => return None,
        (false, true) => TokenKind::Number,
        _ if is_hangul => TokenKind::Hangul,
        _ if is_katakana => TokenKind::Katakana,
        _ => TokenKind::Alphanumeric,
    };
    Some((cursor, kind))
}

fn ending(class: Class) -> Last {
    match class {
        _ if class.is(Class::HEBREW) => Last::Hebrew,
        _ if class.is(Class::WORD_LETTER) => Last::Letter,
        _ if class.is(Class::DIGIT) => Last::Digit,
        _ if class.is(Class::KATAKANA) => Last::Katakana,
        _ => Last::NothingOrConnector,
    }
}

/// As in `can't`, `3.14` and `צה"ל`.
fn across_punctuation(last: Last, mut cursor: Cursor<'_>) -> Option<(Cursor<'_>, Last)> {
    let (mark, class) =
        cursor.take_if(|c, class| c == '"' || class.is(Class::JOINS_LETTERS.or(Class::JOINS_DIGITS)))?;
    cursor.take_marks();
    let (needed, last) = match (last, mark) {
        (Last::Hebrew, '\'') => return Some((cursor, Last::Quoted)),
        (Last::Hebrew, '"') => (Class::HEBREW, Last::Quoted),
        (Last::Hebrew | Last::Letter, _) if class.is(Class::JOINS_LETTERS) => (Class::WORD_LETTER, Last::Letter),
        (Last::Digit, _) if class.is(Class::JOINS_DIGITS) => (Class::DIGIT, Last::Digit),
        _ => return None,
    };
    cursor.take_marked(needed).map(|_| (cursor, last))
}
