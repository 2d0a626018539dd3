//! Tokenizers that cut by patterns, classes of characters, paths or a dictionary.

use shoal_model::Result;

use super::Tokenizer;
use crate::class::{category, is_digit, is_letter, is_space};
use crate::definition::{Definition, INT_MAX, unescape};
use crate::{Token, TokenKind};
use icu_segmenter::WordSegmenter;
use shoal_jregex::Pattern;

pub(super) fn matches(pattern: Pattern, group: usize) -> Tokenizer {
    Tokenizer::cutting(move |text, cuts| {
        pattern
            .captures(text)
            .try_for_each(|found| found?.get(group).map_or(Ok(()), |it| cuts.word(it.start(), it.end())))
    })
}

pub(super) fn between(pattern: Pattern, splits_on_empty: bool) -> Tokenizer {
    Tokenizer::cutting(move |text, cuts| {
        let mut from = 0;
        for found in pattern.find(text) {
            let (start, end) = found?;
            if splits_on_empty || start < end {
                cuts.word(from, start)?;
                from = end;
            }
        }
        cuts.word(from, text.len())
    })
}

#[derive(Default)]
struct CharSet {
    classes: Vec<fn(char) -> bool>,
    chars: Vec<char>,
}

impl CharSet {
    fn class(name: &str) -> Option<fn(char) -> bool> {
        Some(match &*name.trim().to_ascii_lowercase() {
            "letter" => is_letter,
            "digit" => is_digit,
            "whitespace" => is_space,
            "punctuation" => |c| category(c).starts_with('P'),
            "symbol" => |c| category(c).starts_with('S'),
            _ => return None,
        })
    }

    fn sorted(mut self) -> Self {
        self.chars.sort_unstable();
        self.classes.sort_unstable_by_key(|class| *class as usize);
        self.classes.dedup_by_key(|class| *class as usize);
        self
    }

    fn contains(&self, c: char) -> bool {
        self.classes.iter().any(|class| class(c)) || self.chars.binary_search(&c).is_ok()
    }
}

/// The stretches of text between separators, with their offsets.
fn runs(text: &str, separates: impl Fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    text.split(separates).map(|run| (run.as_ptr().addr() - text.as_ptr().addr(), run))
}

pub(super) fn ngrams(definition: &mut Definition, only_edge: bool) -> Result<Tokenizer> {
    let (min, max) = definition.gram_sizes(2, (!only_edge).then_some("NGram Tokenizer"))?;
    let (names, custom) = (definition.list("token_chars").unwrap_or_default(), definition.text("custom_token_chars"));
    let mut kept = CharSet::default();
    for name in &names {
        if name == "custom" {
            kept.chars = custom.as_ref().ok_or_else(|| definition.missing("custom_token_chars"))?.chars().collect();
        } else {
            kept.classes.push(
                CharSet::class(name)
                    .ok_or_else(|| definition.fault(format_args!("has an unknown token type [{name}]")))?,
            );
        }
    }
    let kept = (!names.is_empty()).then(|| kept.sorted());
    Ok(Tokenizer::cutting(move |text, cuts| {
        for (offset, run) in runs(text, |c| kept.as_ref().is_some_and(|kept| !kept.contains(c))) {
            crate::filter::grams::each_gram(run, min, max, only_edge, &mut |start, end| {
                cuts.word(offset + start, offset + end)
            })?;
        }
        Ok(())
    }))
}

pub(super) fn char_group(definition: &mut Definition) -> Result<Tokenizer> {
    let (max_length, mut separators) = (definition.max_token_length()?, CharSet::default());
    for entry in definition.list("tokenize_on_chars").unwrap_or_default() {
        let character = entry.parse().ok().or_else(|| unescape(&entry)?.parse::<char>().ok());
        match (character, CharSet::class(&entry)) {
            (Some(c), _) => separators.chars.push(c),
            (None, Some(class)) => separators.classes.push(class),
            (None, None) => return Err(definition.fault(format_args!("has an invalid character or class [{entry}]"))),
        }
    }
    let separators = separators.sorted();
    Ok(Tokenizer::cutting(move |text, cuts| {
        for (offset, run) in runs(text, |c| separators.contains(c)) {
            let (mut start, mut length) = (offset, 0);
            for (at, c) in run.char_indices() {
                if length >= max_length {
                    cuts.word(start, offset + at)?;
                    (start, length) = (offset + at, 0);
                }
                length += c.len_utf16();
            }
            cuts.word(start, offset + run.len())?;
        }
        Ok(())
    }))
}

pub(super) fn path_hierarchy(definition: &mut Definition) -> Result<Tokenizer> {
    definition.without_effect(&["buffer_size"]);
    let delimiter = definition.character("delimiter", '/')?;
    let replacement = definition.character("replacement", delimiter)?.to_string();
    let (skip, is_reversed) = (definition.number("skip", 0, 0..=INT_MAX)?, definition.flag("reverse", false)?);
    Ok(Tokenizer::other(move |text, sink| {
        let mut position = 0;
        let mut emit = |start: usize, end: usize| {
            position += 1;
            sink(Token::new(
                &text[start..end].replace(delimiter, &replacement),
                position - 1,
                start,
                end,
                TokenKind::Word,
            ))
        };
        // A part starts with its delimiter, or ends with it when reversed.
        let shift = if is_reversed { delimiter.len_utf8() } else { 0 };
        let inner = text.match_indices(delimiter).map(|(at, _)| at + shift).filter(|&at| 0 < at && at < text.len());
        let bounds: Vec<usize> = [0].into_iter().chain(inner).chain((!text.is_empty()).then_some(text.len())).collect();
        let kept = bounds.len().saturating_sub(skip);
        match (is_reversed, &bounds[..kept], &bounds[bounds.len() - kept..]) {
            (true, [starts @ .., end], _) => starts.iter().try_for_each(|start| emit(*start, *end))?,
            (false, _, [start, ends @ ..]) => ends.iter().try_for_each(|end| emit(*start, *end))?,
            _ => {}
        }
        Ok(position)
    }))
}

pub(super) fn thai() -> Tokenizer {
    let segmenter = WordSegmenter::new_dictionary(Default::default());
    Tokenizer::cutting(move |text, cuts| {
        let mut start = 0;
        segmenter.segment_str(text).try_for_each(|end| {
            let start = std::mem::replace(&mut start, end);
            if text[start..end].starts_with(|c| is_letter(c) || is_digit(c)) { cuts.word(start, end) } else { Ok(()) }
        })
    })
}
