//! The words of a query's text. Synonyms of several words make them a graph.

use shoal_model::Result;

use super::{MAX_CLAUSES, too_many_clauses};

#[derive(Clone)]
pub struct Word {
    pub term: String,
    pub position: u32,
    /// The position of the word that follows it, or else of a hole.
    pub end: u32,
    /// Whether nothing follows it in the text, not even a space. Only then may the rest of it be yet to come.
    pub ends_text: bool,
}

/// The words at each position, with that position's offset from the first.
pub fn stacks(words: &[Word]) -> impl Iterator<Item = (Vec<&str>, u32)> {
    let stack = |same: &'_ [Word]| same[0].position - words[0].position;
    words
        .chunk_by(|a, b| a.position == b.position)
        .map(move |same| (same.iter().map(|word| word.term.as_str()).collect(), stack(same)))
}

pub fn is_graph(words: &[Word]) -> bool {
    words.iter().any(|word| word.end - word.position > 1)
}

/// Cuts the words where every path passes.
pub fn stretches(words: &[Word]) -> impl Iterator<Item = &[Word]> {
    let mut reach = 0;
    words.chunk_by(move |last, next| {
        reach = last.end.max(reach);
        next.position < reach
    })
}

/// Every way from the first position to the end, with the words numbered along it. Holes are kept.
pub fn paths(words: &[Word]) -> Result<Vec<Vec<Word>>> {
    let starting_from = |position: u32| {
        let rest = &words[words.partition_point(|word| word.position < position)..];
        &rest[..rest.partition_point(|word| word.position == rest[0].position)]
    };
    let (mut done, mut total) = (Vec::new(), 0);
    let mut pending = vec![(Vec::new(), words.first().map_or(0, |first| first.position))];
    while let Some((path, end)) = pending.pop() {
        let next = starting_from(end);
        total += if next.is_empty() { path.len() } else { 0 };
        if total + pending.len() > MAX_CLAUSES {
            return Err(too_many_clauses());
        }
        for word in next.iter().rev() {
            let position = path.last().map_or(0, |last: &Word| last.end) + (word.position - end);
            let word_on_path = Word { position, end: position + 1, ..word.clone() };
            pending.push(([path.as_slice(), &[word_on_path]].concat(), word.end));
        }
        done.extend(next.is_empty().then_some(path));
    }
    Ok(done)
}
