//! Filters that look at one token at a time.

use std::cmp::Reverse;

use foldhash::HashMap;
use shoal_jregex::Pattern;
use shoal_model::units::not_a_number;
use shoal_model::{Error, Result};

use super::Filter;
use crate::definition::{Definition, INT_MAX};
use crate::substitution::Substitution;
use crate::word_set::WordSet;
use crate::{Token, TokenKind};

pub(crate) const FRENCH_ARTICLES: &str = "l m t qu n s j d c jusqu quoiqu lorsqu puisqu";
const APOSTROPHES: [char; 2] = ['\'', '’'];
const MAX_CAPTURES: usize = 1 << 20;

pub(crate) fn stop(words: WordSet) -> Filter {
    Filter::keeping(move |token| !words.contains(token.term))
}

pub(crate) fn apostrophe() -> Filter {
    Filter::cutting(|term| term.split_once(APOSTROPHES).map_or(term, |(before, _)| before))
}

pub(crate) fn elision(articles: WordSet) -> Filter {
    Filter::cutting(move |term| match term.split_once(APOSTROPHES) {
        Some((article, rest)) if articles.contains(article) => rest,
        _ => term,
    })
    .normalizing()
}

pub(crate) fn classic() -> Filter {
    Filter::each(|token, sink| match token.kind {
        TokenKind::Apostrophe => {
            let bare = token.term.strip_suffix(['s', 'S']).and_then(|rest| rest.strip_suffix('\''));
            sink(Token { term: bare.unwrap_or(token.term), ..token })
        }
        TokenKind::Acronym => sink(Token { term: &token.term.replace('.', ""), ..token }),
        _ => sink(token),
    })
}

pub(super) fn truncate(definition: &mut Definition) -> Result<Filter> {
    let length = definition.number("length", if definition.is_bare { 10 } else { 0 }, 1..=INT_MAX)?;
    let filter = Filter::cutting(move |term| {
        let mut units = 0;
        let is_past = |c: char| {
            units += c.len_utf16();
            units > length
        };
        &term[..term.find(is_past).unwrap_or(term.len())]
    });
    Ok(filter.sparing_keywords())
}

pub(crate) fn keyword_marker(is_keyword: impl Fn(&str) -> Result<bool> + Send + Sync + 'static) -> Filter {
    Filter::each(move |token, sink| sink(Token { is_keyword: token.is_keyword || is_keyword(token.term)?, ..token }))
        .about_keywords()
}

pub(super) fn stemmer_override(definition: &mut Definition) -> Result<Filter> {
    let mut stems = HashMap::default();
    for rule in definition.rules("rules")?.ok_or_else(|| definition.missing("rules"))? {
        let fault = || Error::illegal_argument(format!("Invalid keyword override rule: {rule}"));
        let (words, stem) = rule.split_once("=>").map(|(words, stem)| (words, stem.trim())).ok_or_else(fault)?;
        for word in words.split(',').map(str::trim) {
            if word.is_empty() || stem.is_empty() || stem.contains(',') || stem.contains("=>") {
                return Err(fault());
            }
            stems.entry(word.to_owned()).or_insert_with(|| stem.to_owned());
        }
    }
    Ok(overriding(stems))
}

pub(crate) fn overriding(stems: HashMap<String, String>) -> Filter {
    Filter::each(move |token, sink| {
        sink(stems.get(token.term).map_or(token, |term| Token { term, is_keyword: true, ..token }))
    })
    .sparing_keywords()
}

pub(super) fn pattern_replace(definition: &mut Definition) -> Result<Filter> {
    let (substitution, count) =
        (Substitution::of(definition)?, if definition.flag("all", true)? { usize::MAX } else { 1 });
    let filter = Filter::each(move |token, sink| {
        let (mut term, mut copied) = (String::new(), 0);
        substitution.each(token.term, count, |start, end, new| {
            term.extend([&token.term[copied..start], new]);
            copied = end;
        })?;
        sink(Token { term: &(term + &token.term[copied..]), ..token })
    });
    Ok(filter)
}

pub(super) fn pattern_capture(definition: &mut Definition) -> Result<Filter> {
    let patterns = definition.rules("patterns")?.ok_or_else(|| definition.missing("patterns"))?;
    if patterns.len() > 100 {
        return Err(definition.fault("may have at most 100 patterns"));
    }
    let patterns = patterns.iter().map(|pattern| Pattern::java(pattern, "")).collect::<Result<Vec<_>>>()?;
    let preserve_original = definition.flag("preserve_original", true)?;
    Ok(Filter::each(move |token, sink| {
        let mut groups = Vec::new();
        for (place, pattern) in patterns.iter().enumerate() {
            for captures in pattern.captures(token.term) {
                let captures = captures?;
                let ranges = captures.iter().skip(1).flatten().map(|group| group.range());
                let is_new = |length| length > 0 && !(preserve_original && length == token.term.len());
                groups.extend(ranges.filter(|range| is_new(range.len())).map(|range| (place, range)));
                if groups.len() > MAX_CAPTURES {
                    return Err(Error::illegal_argument(format!(
                        "patterns capture over {MAX_CAPTURES} parts of one token"
                    )));
                }
            }
        }
        groups.sort_by_key(|(place, range)| (range.start, *place, Reverse(range.end)));
        if preserve_original || groups.is_empty() {
            sink(token)?;
        }
        groups.into_iter().try_for_each(|(_, range)| sink(Token { term: &token.term[range], ..token }))
    }))
}

pub(super) fn delimited_payload(definition: &mut Definition) -> Result<Filter> {
    type Encode = fn(&str) -> Option<Vec<u8>>;
    let encodings: [(&str, Encode); 3] = [
        ("float", |text| Some(text.trim().parse::<f32>().ok()?.to_be_bytes().into())),
        ("int", |text| Some(text.parse::<i32>().ok()?.to_be_bytes().into())),
        ("identity", |text| Some(text.into())),
    ];
    let (delimiter, encode) = (definition.character("delimiter", '|')?, definition.choice("encoding", &encodings)?);
    let filter = Filter::each(move |token, sink| match token.term.split_once(delimiter) {
        Some((term, text)) => {
            sink(Token { term, payload: Some(&encode(text).ok_or_else(|| not_a_number(text))?), ..token })
        }
        None => sink(Token { payload: None, ..token }),
    });
    Ok(filter.with(|traits| traits.attributes.payload = true))
}

pub(super) fn delimited_frequency(delimiter: char) -> Filter {
    Filter::each(move |token, sink| {
        let Some((term, text)) = token.term.split_once(delimiter) else { return sink(token) };
        let frequency = u32::try_from(text.parse::<i32>().map_err(|_| not_a_number(text))?).unwrap_or(0);
        if frequency == 0 {
            return Err(Error::illegal_argument(format!("Term frequency must be 1 or greater; got {text}")));
        }
        sink(Token { term, frequency, ..token })
    })
}
