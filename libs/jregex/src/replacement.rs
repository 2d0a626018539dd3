//! The text that takes the place of a match.

use std::str::Chars;

use shoal_model::{Error, Result};

use crate::dialects::take_until;
use crate::{Captures, Pattern};

/// What a match becomes, where `$1` and `${name}` stand for groups.
pub struct Replacement(Vec<(String, Option<usize>)>);

impl Replacement {
    pub fn parse(pattern: &Pattern, written: &str) -> Result<Self> {
        let fault = || Error::illegal_argument(format!("a `$` in the replacement [{written}] names no group"));
        let (mut parts, mut text, mut chars) = (Vec::new(), String::new(), written.chars());
        while let Some(c) = chars.next() {
            match c {
                '\\' => text.extend(chars.next()),
                '$' => parts.push((std::mem::take(&mut text), Some(group(pattern, &mut chars).ok_or_else(fault)?))),
                _ => text.push(c),
            }
        }
        parts.push((text, None));
        Ok(Self(parts))
    }

    /// The new text, in pieces, so that the caller can bound its length.
    pub fn parts<'a>(&'a self, captures: &'a Captures<'_, str>) -> impl Iterator<Item = &'a str> {
        let text_of = |group: &Option<usize>| group.and_then(|group| captures.get(group)).map_or("", |it| it.as_str());
        self.0.iter().flat_map(move |(plain, group)| [plain, text_of(group)])
    }
}

/// A number takes as many digits as still name a group.
fn group(pattern: &Pattern, chars: &mut Chars<'_>) -> Option<usize> {
    let first = chars.next()?;
    if first == '{' {
        let name = take_until(chars, "}");
        return pattern.regex.capture_names().position(|known| known == Some(name));
    }
    let mut number = first.to_digit(10)? as usize;
    let longer = |number, chars: &Chars<'_>| Some(number * 10 + chars.clone().next()?.to_digit(10)? as usize);
    while let Some(next) = longer(number, chars).filter(|next| *next < pattern.groups()) {
        number = next;
        chars.next();
    }
    (number < pattern.groups()).then_some(number)
}
