//! Filters that add parts of a token at its position.

use shoal_model::Result;

use super::Filter;
use crate::Token;
use crate::definition::{Definition, INT_MAX};

/// Gives the start and end of each stretch of `min` to `max` characters, or only of those that start the text.
pub(crate) fn each_gram(
    text: &str,
    min: usize,
    max: usize,
    only_edge: bool,
    visit: &mut dyn FnMut(usize, usize) -> Result<()>,
) -> Result<()> {
    let ends = |from: usize| text[from..].char_indices().map(move |(at, c)| from + at + c.len_utf8());
    let shortest = text.char_indices().zip(ends(0).skip(min - 1));
    for ((start, _), end) in shortest.take(if only_edge { 1 } else { usize::MAX }) {
        [end]
            .into_iter()
            .chain(ends(end))
            .take(max.saturating_add(1).saturating_sub(min))
            .try_for_each(|end| visit(start, end))?;
    }
    Ok(())
}

fn grams(min: usize, max: usize, only_edge: bool, preserve_original: bool) -> Filter {
    Filter::each(move |token, sink| {
        each_gram(token.term, min, max, only_edge, &mut |start, end| {
            sink(Token { term: &token.term[start..end], ..token })
        })?;
        if preserve_original && !(min..=max).contains(&token.term.chars().count()) { sink(token) } else { Ok(()) }
    })
}

pub(super) fn ngrams(min: usize, max: usize, preserve_original: bool) -> Filter {
    grams(min, max, false, preserve_original)
}

pub(crate) fn edge_ngrams(min: usize, max: usize, preserve_original: bool) -> Filter {
    grams(min, max, true, preserve_original)
}

pub(super) fn back_ngrams(min: usize, max: usize, preserve_original: bool) -> Filter {
    Filter::each(move |token, sink| {
        let mut starts = token.term.char_indices().rev().take(max).skip(min - 1);
        starts.try_for_each(|(start, _)| sink(Token { term: &token.term[start..], ..token }))?;
        if preserve_original && !(min..=max).contains(&token.term.chars().count()) { sink(token) } else { Ok(()) }
    })
}

pub(super) fn decompounder(definition: &mut Definition) -> Result<Filter> {
    let words = definition.words("word_list", false)?.ok_or_else(|| definition.missing("word_list"))?;
    let min_word = definition.number("min_word_size", 5, 0..=INT_MAX)?;
    let min = definition.number("min_subword_size", 2, 0..=255)?.max(1);
    let max = definition.number("max_subword_size", 15, 0..=255)?;
    let only_longest = definition.flag("only_longest_match", false)?;
    Ok(Filter::each(move |token, sink| {
        sink(token)?;
        if token.term.chars().count() < min_word {
            return Ok(());
        }
        let mut emit = |(start, end)| sink(Token { term: &token.term[start..end], ..token });
        let mut held: Option<(usize, usize)> = None;
        each_gram(token.term, min, max, false, &mut |start, end| {
            if only_longest && held.is_some_and(|held| held.0 < start && start < held.1) {
                return Ok(());
            }
            let before = words.contains(&token.term[start..end]).then(|| held.replace((start, end))).flatten();
            before.filter(|before| !only_longest || before.0 != start).map_or(Ok(()), &mut emit)
        })?;
        held.map_or(Ok(()), emit)
    }))
}
