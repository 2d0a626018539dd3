//! The names of months, days and halves of the day in other languages.

use std::sync::LazyLock;

use shoal_model::{Error, Result};

use crate::fields::Field;
use crate::pattern::{Item, Name};

/// As OpenSearch 3.5 prints them. A line has the locales' tags, then the names for each of [`LETTERS`].
const TABLE: &str = include_str!("locales.txt");
const LETTERS: [(char, usize, Field); 7] = [
    ('M', 3, Field::Month),
    ('M', 4, Field::Month),
    ('L', 3, Field::Month),
    ('L', 4, Field::Month),
    ('E', 3, Field::Weekday),
    ('E', 4, Field::Weekday),
    ('a', 1, Field::HalfDay),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Locale {
    tags: Vec<&'static str>,
    names: Vec<Vec<&'static str>>,
}

impl Locale {
    /// By a tag such as `de` or `pt_BR`. The root locale is `None`.
    pub fn find(tag: &str) -> Result<Option<&'static Self>> {
        static ALL: LazyLock<Vec<Locale>> = LazyLock::new(|| {
            let locale = |line: &'static str| {
                let mut lists = line.split('|').map(|list| list.split(',').collect());
                Locale { tags: lists.next().unwrap_or_default(), names: lists.collect() }
            };
            TABLE.lines().map(locale).collect()
        });
        if tag.is_empty() || tag.eq_ignore_ascii_case("root") {
            return Ok(None);
        }
        let spelled = tag.replace('-', "_");
        let found = ALL.iter().find(|locale| locale.tags.iter().any(|known| known.eq_ignore_ascii_case(&spelled)));
        found.map(Some).ok_or_else(|| Error::unsupported(format_args!("the [locale] [{tag}]")))
    }

    /// One of the tags that it is found by.
    pub(crate) fn tag(&self) -> &str {
        self.tags[0]
    }

    /// What a run of a pattern's letter stands for here, unless that is the same everywhere.
    pub(crate) fn item(&'static self, letter: char, count: usize) -> Result<Option<Item>> {
        let asked = (letter, if letter == 'E' { count.max(3) } else { count });
        match (LETTERS.iter().zip(&self.names).find(|((letter, count, _), _)| (*letter, *count) == asked), asked) {
            (Some((&(.., field), names)), _) => {
                Ok(Some(Item::Name(Name { field, names, width: usize::MAX, also_reads_whole: false })))
            }
            // The first day of a week, too, depends on the country.
            (None, ('Y' | 'w' | 'e' | 'c' | 'G' | 'E', _) | ('M' | 'L' | 'Q' | 'q', 3..)) => {
                let run = letter.to_string().repeat(count);
                Err(Error::unsupported(format_args!("the date pattern [{run}] together with a [locale]")))
            }
            (None, _) => Ok(None),
        }
    }
}
