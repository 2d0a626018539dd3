//! The Unicode properties that the tokenizers go by, in the Unicode versions that OpenSearch has.

mod table;

use std::sync::LazyLock;

use unicode_general_category::{GeneralCategory, get_general_category};

/// A set of properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class(u16);

impl Class {
    /// What UAX #29 counts as a letter: not ideographs, kana, or scripts that are written without spaces.
    pub const WORD_LETTER: Self = Self(1);
    pub const HEBREW: Self = Self(1 << 1);
    pub const HANGUL: Self = Self(1 << 2);
    pub const DIGIT: Self = Self(1 << 3);
    pub const KATAKANA: Self = Self(1 << 4);
    /// Such as `_`.
    pub const CONNECTOR: Self = Self(1 << 5);
    pub const JOINS_LETTERS: Self = Self(1 << 6);
    pub const JOINS_DIGITS: Self = Self(1 << 7);
    /// Marks and format controls, which belong to the character before them.
    pub const EXTENDER: Self = Self(1 << 8);
    /// Half of a flag.
    pub const REGIONAL: Self = Self(1 << 9);
    pub const HAN: Self = Self(1 << 10);
    pub const HIRAGANA: Self = Self(1 << 11);
    /// Thai, Lao, Khmer, Myanmar and their neighbours.
    pub const UNSPACED: Self = Self(1 << 12);
    pub const PICTOGRAPH: Self = Self(1 << 13);
    pub const SKIN_TONE: Self = Self(1 << 14);
    /// The general category.
    pub const LETTER: Self = Self(1 << 15);

    #[inline]
    pub fn of(c: char) -> Self {
        static BASIC_PLANE: LazyLock<Vec<Class>> = LazyLock::new(|| {
            let mut classes = Vec::with_capacity(0x10000);
            for (&(_, bits), &(end, _)) in table::RUNS.iter().zip(&table::RUNS[1..]) {
                classes.resize(end.min(0x10000) as usize, Class(bits));
            }
            classes
        });
        BASIC_PLANE.get(c as usize).copied().unwrap_or_else(|| {
            Self(table::RUNS[table::RUNS.partition_point(|&(start, _)| start <= u32::from(c)) - 1].1)
        })
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether it has any of `properties`.
    #[inline]
    pub fn is(self, properties: Self) -> bool {
        self.0 & properties.0 != 0
    }
}

#[inline]
pub(crate) fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || (!c.is_ascii() && Class::of(c).is(Class::LETTER))
}

pub(crate) fn is_digit(c: char) -> bool {
    c.is_ascii_digit() || (!c.is_ascii() && get_general_category(c) == GeneralCategory::DecimalNumber)
}

/// Java's white space leaves out the spaces that forbid a line break.
#[inline]
pub(crate) fn is_space(c: char) -> bool {
    match c {
        '\u{85}' | '\u{A0}' | '\u{2007}' | '\u{202F}' => false,
        _ => c.is_whitespace() || matches!(c, '\u{1C}'..='\u{1F}'),
    }
}

/// The two letters of its general category, such as `Lu`.
pub fn category(c: char) -> &'static str {
    get_general_category(c).abbreviation()
}
