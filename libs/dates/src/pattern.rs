//! Compiles a pattern of Java's `DateTimeFormatter` to the items that `parse` and `print` interpret.

use std::iter::Peekable;
use std::str::Chars;

use shoal_model::{Error, Result};

use crate::Locale;
use crate::fields::Field;

const MAX_DIGITS: usize = 19;
const MAX_OPTIONAL_DEPTH: usize = 16;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item {
    Literal(char),
    Number(Number),
    /// The last two digits of a year from 2000 to 2099.
    ShortYear(Field),
    Fraction {
        min: usize,
        max: usize,
    },
    Name(Name),
    Offset(OffsetStyle),
    /// A region or an offset.
    ZoneId,
    /// An abbreviation, a region or an offset.
    ZoneName,
    Optional(Vec<Item>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Number {
    pub field: Field,
    pub min: usize,
    pub max: usize,
    pub sign: Sign,
    /// Digits to leave for the fixed-width numbers that follow with nothing between, as in `yyyyMMdd`.
    pub reserved: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sign {
    Never,
    IfNegative,
    /// Also a `+` before more than the minimum of digits.
    IfNegativeOrWide,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Name {
    pub field: Field,
    /// One for each of the field's values, in order.
    pub names: &'static [&'static str],
    /// Names are cut to this many letters. In the root locale that is at most three, since it has no longer ones.
    pub width: usize,
    pub also_reads_whole: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OffsetStyle {
    pub prefix: &'static str,
    /// What stands for no offset, where that is not `+00...`.
    pub zero: Option<&'static str>,
    pub colon: bool,
    pub needs_minutes: bool,
    pub has_seconds: bool,
}

impl OffsetStyle {
    /// `Z`, `+01:00` or `+00:19:32`.
    pub const ID: Self = Self { prefix: "", zero: Some("Z"), colon: true, needs_minutes: true, has_seconds: true };
    /// `GMT` or `GMT+01:00`.
    pub const FROM_GMT: Self = Self { prefix: "GMT", zero: Some(""), ..Self::ID };
}

/// The named formats are written as patterns too, with three more letters: `f` and `ff` are a fraction of up to nine
/// digits (printed with at least one or three), and `j` is an offset with or without minutes and colon.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Java(Option<&'static Locale>),
    Strict,
    /// Numbers need no leading zeros.
    Lenient,
}

pub(crate) fn compile(pattern: &str, dialect: Dialect) -> Result<Vec<Item>> {
    section(&mut pattern.chars().peekable(), dialect, 0)
}

fn section(chars: &mut Peekable<Chars<'_>>, dialect: Dialect, depth: usize) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    while let Some(c) = chars.next() {
        match c {
            '[' if depth == MAX_OPTIONAL_DEPTH => {
                return Err(Error::illegal_argument(format!("optional sections nest more than {depth} deep")));
            }
            '[' => items.push(Item::Optional(section(chars, dialect, depth + 1)?)),
            ']' if depth == 0 => {
                return Err(Error::illegal_argument("Pattern invalid as it contains ] without previous ["));
            }
            ']' => break,
            '\'' => quoted(chars, &mut items)?,
            '{' | '}' | '#' => {
                return Err(Error::illegal_argument(format!("Pattern includes reserved character: '{c}'")));
            }
            _ if c.is_ascii_alphabetic() => {
                let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count();
                let special = match dialect {
                    Dialect::Java(Some(locale)) => locale.item(c, count)?,
                    _ => builtin_letter(c, count, dialect),
                };
                items.push(special.map_or_else(|| letter(c, count), Ok)?);
            }
            _ => items.push(Item::Literal(c)),
        }
    }
    reserve_adjacent_digits(&mut items);
    Ok(items)
}

fn quoted(chars: &mut Peekable<Chars<'_>>, items: &mut Vec<Item>) -> Result<()> {
    let before = items.len();
    while let Some(c) = chars.next() {
        if c == '\'' && chars.next_if_eq(&'\'').is_none() {
            if items.len() == before {
                items.push(Item::Literal('\''));
            }
            return Ok(());
        }
        items.push(Item::Literal(c));
    }
    Err(Error::illegal_argument("Pattern ends with an incomplete string literal"))
}

fn reserve_adjacent_digits(items: &mut [Item]) {
    let mut following = 0;
    for item in items.iter_mut().rev() {
        following = match item {
            Item::Number(number) if number.min == number.max => following + number.max,
            Item::Number(number) => {
                number.reserved = following;
                0
            }
            Item::ShortYear(_) => following + 2,
            Item::Fraction { min, max } if min == max => following + *max,
            _ => 0,
        };
    }
}

fn number(field: Field, min: usize, max: usize, sign: Sign) -> Item {
    Item::Number(Number { field, min, max, sign, reserved: 0 })
}

fn builtin_letter(c: char, count: usize, dialect: Dialect) -> Option<Item> {
    let field = numeric_field(c);
    Some(match (dialect, c, count) {
        (Dialect::Java(_), ..) => return None,
        (_, 'f', _) => Item::Fraction { min: 2 * count - 1, max: 9 },
        (_, 'j', _) => Item::ZoneId,
        (Dialect::Strict, 'u' | 'Y', 4) => number(field?, 4, 4, Sign::IfNegativeOrWide),
        (Dialect::Strict, 'u' | 'Y', 5) => number(field?, 4, 10, Sign::IfNegativeOrWide),
        (Dialect::Lenient, 'u' | 'Y', _) => number(field?, 1, 5, Sign::IfNegative),
        (Dialect::Lenient, ..) => number(field?, 1, count, Sign::Never),
        (Dialect::Strict, ..) => return None,
    })
}

fn numeric_field(letter: char) -> Option<Field> {
    Some(match letter {
        'u' => Field::Year,
        'y' => Field::YearOfEra,
        'Y' => Field::WeekYear,
        'Q' | 'q' => Field::Quarter,
        'M' | 'L' => Field::Month,
        'w' => Field::Week,
        'D' => Field::DayOfYear,
        'd' => Field::Day,
        'e' | 'c' => Field::Weekday,
        'H' => Field::Hour,
        'k' => Field::HourFromOne,
        'K' => Field::HalfDayHour,
        'h' => Field::HalfDayHourFromOne,
        'm' => Field::Minute,
        's' => Field::Second,
        'A' => Field::MilliOfDay,
        'n' => Field::Nano,
        _ => return None,
    })
}

fn letter(c: char, count: usize) -> Result<Item> {
    let name = |field, names: &'static [&'static str]| {
        Item::Name(Name { field, names, width: if count == 5 { 1 } else { 3 }, also_reads_whole: count == 4 })
    };
    Ok(match (c, count, numeric_field(c)) {
        ('u' | 'y' | 'Y', 2, Some(field)) => Item::ShortYear(field),
        ('u' | 'y' | 'Y', 1 | 3, Some(field)) => number(field, count, MAX_DIGITS, Sign::IfNegative),
        ('u' | 'y' | 'Y', 4..=MAX_DIGITS, Some(field)) => number(field, count, MAX_DIGITS, Sign::IfNegativeOrWide),
        ('A' | 'n', ..=MAX_DIGITS, Some(field)) => number(field, count, MAX_DIGITS, Sign::Never),
        ('D', 2 | 3, Some(field)) => number(field, count, 3, Sign::Never),
        ('e' | 'c', 1, Some(field)) => number(field, 1, 1, Sign::Never),
        ('w', 1, Some(field)) => number(field, 1, 2, Sign::Never),
        (_, 1, Some(field)) => number(field, 1, MAX_DIGITS, Sign::IfNegative),
        (_, 2, Some(field)) => number(field, 2, 2, Sign::Never),
        ('M' | 'L' | 'Q' | 'q', 5, Some(field)) => number(field, 1, 2, Sign::Never),
        ('M' | 'L', 3 | 4, _) => name(Field::Month, &MONTHS),
        ('E' | 'e' | 'c', ..=5, _) => name(Field::Weekday, &WEEKDAYS),
        ('Q' | 'q', 3 | 4, _) => name(Field::Quarter, &["Q1", "Q2", "Q3", "Q4"]),
        ('G', ..=4, _) => name(Field::Era, &["BCE", "CE"]),
        ('a', 1, _) => name(Field::HalfDay, &["AM", "PM"]),
        ('S', ..=9, _) => Item::Fraction { min: count, max: count },
        ('X' | 'x' | 'Z', ..=5, _) | ('O', 4, _) => Item::Offset(offset_style(c, count)),
        ('V', 2, _) => Item::ZoneId,
        ('V', ..) => return Err(Error::illegal_argument("Pattern letter count must be 2: V")),
        ('z', ..=3, _) => Item::ZoneName,
        ('B' | 'F' | 'N' | 'W' | 'g' | 'p' | 'v' | 'O', ..) | ('z', 4, _) | ('G', 5, _) => {
            return Err(Error::unsupported(format_args!("the date pattern [{}]", c.to_string().repeat(count))));
        }
        (_, _, Some(_)) | ('E' | 'G' | 'a' | 'S' | 'X' | 'x' | 'Z' | 'z', ..) => {
            return Err(Error::illegal_argument(format!("Too many pattern letters: {c}")));
        }
        _ => return Err(Error::illegal_argument(format!("Unknown pattern letter: {c}"))),
    })
}

fn offset_style(letter: char, count: usize) -> OffsetStyle {
    let iso = |zero, count: usize| OffsetStyle {
        prefix: "",
        zero,
        colon: count == 3 || count == 5,
        needs_minutes: count > 1,
        has_seconds: count > 3,
    };
    match (letter, count) {
        ('X', _) | ('Z', 5) => iso(Some("Z"), count),
        ('x', _) => iso(None, count),
        (_, 4) => OffsetStyle::FROM_GMT,
        _ => iso(None, 2),
    }
}
