//! The fast vector highlighter. Fragments are centred on their matches, and a phrase is marked as one.

use shoal_model::{Error, Result};

use crate::boundaries::Boundaries;
use crate::matching::Match;
use crate::request::{Options, Scanner};
use crate::text::{self, Span, Text};

const DEFAULT_MARGIN: usize = 6;

struct Phrase {
    span: Span,
    /// One for each run of words that follow each other.
    marks: Vec<Span>,
    boost: f32,
    number: usize,
}

pub(crate) fn highlight(text: &Text<'_>, matches: Vec<Match>, options: &Options) -> Result<Vec<String>> {
    let phrases = phrases(matches, options.phrase_limit);
    let mut fragments = Vec::new();
    // A fragment that reaches into several values becomes one in each.
    for (span, phrases) in cut(&phrases, options)? {
        for inside in phrases.chunk_by(|a, b| text.value_at(a.span.start) == text.value_at(b.span.start)) {
            let value = &text.spans[text.value_at(inside[0].span.start)];
            fragments.push((span.start.max(value.start)..span.end.min(value.end + 1), inside.to_vec()));
        }
    }
    if options.orders_by_score && options.fragments > 0 {
        let score = |phrases: &[&Phrase]| phrases.iter().map(|phrase| phrase.boost).sum::<f32>();
        fragments.sort_by(|a, b| score(&b.1).total_cmp(&score(&a.1)));
    }
    fragments.truncate(if options.fragments > 0 { options.fragments } else { usize::MAX });
    if fragments.is_empty() && options.no_match_size > 0 {
        fragments.push((0..options.no_match_size.min(text.spans[0].end + 1), Vec::new()));
    }
    let boundaries = match options.scanner.filter(|_| !fragments.is_empty()) {
        Some(Scanner::Word) => Some(Boundaries::words(text)),
        Some(Scanner::Sentence) => Some(Boundaries::sentences(text)),
        Some(Scanner::Chars) | None => None,
    };
    text::collect(fragments.into_iter().map(|(span, phrases)| {
        let marks = phrases.iter().flat_map(|phrase| phrase.marks.iter().map(|mark| (mark.clone(), phrase.number)));
        text.render(widen(text, span, boundaries.as_ref(), options), marks, options)
    }))
}

/// In order, with those that overlap made one.
fn phrases(mut matches: Vec<Match>, limit: usize) -> Vec<Phrase> {
    matches.sort_by_key(|found| (found.hits[0].span.start, std::cmp::Reverse(found.hits.len())));
    let mut phrases: Vec<Phrase> = Vec::new();
    for found in matches {
        let runs = found.hits.chunk_by(|a, b| b.position <= a.position.saturating_add(1));
        let mut marks: Vec<Span> = runs.map(|run| run[0].span.start..run[run.len() - 1].span.end).collect();
        let (span, is_full) = (found.span(), phrases.len() >= limit);
        match phrases.last_mut() {
            Some(last) if span.start < last.span.end => {
                last.span.end = last.span.end.max(span.end);
                marks.retain(|mark| mark.end > last.marks.last().map_or(0, |last| last.end));
                last.marks.append(&mut marks);
                last.marks.dedup_by(|next, kept| (next.start < kept.end).then(|| kept.end = next.end).is_some());
            }
            _ if is_full => break,
            _ => phrases.push(Phrase { span, marks, boost: found.boost, number: found.number }),
        }
    }
    phrases
}

fn cut<'p>(phrases: &'p [Phrase], options: &Options) -> Result<Vec<(Span, Vec<&'p Phrase>)>> {
    if options.fragments == 0 {
        return Ok(vec![(0..usize::MAX, phrases.iter().collect())]);
    }
    let (size, margin) = (options.fragment_size, options.fragment_offset.unwrap_or(DEFAULT_MARGIN));
    let least = (3 * margin).max(1);
    if size < least {
        return Err(Error::illegal_argument(format!(
            "fragCharSize({size}) is too small. It must be {least} or higher."
        )));
    }
    let (mut fragments, mut from, mut rest) = (Vec::new(), 0, phrases.iter().peekable());
    while let Some(first) = rest.find(|phrase| phrase.span.start >= from) {
        let (start, mut end) = (first.span.start, first.span.end);
        let reach = end.max(start.saturating_sub(margin).max(from) + size);
        let mut inside: Vec<&Phrase> = Vec::new();
        for phrase in [first].into_iter().chain(std::iter::from_fn(|| rest.next_if(|phrase| phrase.span.end <= reach)))
        {
            end = phrase.span.end;
            inside.extend((phrase.marks.len() <= 1 || end - start <= size).then_some(phrase));
        }
        if !inside.is_empty() {
            let centred = start.saturating_sub(size.saturating_sub(end - start) / 2).max(from);
            from = centred + size.max(end - start);
            fragments.push((centred..from, inside));
        }
    }
    Ok(fragments)
}

/// Moves both ends outwards to a boundary, within the value.
fn widen(text: &Text<'_>, span: Span, boundaries: Option<&Boundaries>, options: &Options) -> Span {
    let value = &text.spans[text.value_at(span.start)];
    let is_boundary = |at: &usize| options.boundary_chars.encode_utf16().any(|unit| unit == text.units[*at]);
    let (scan, start, end) = (options.boundary_max_scan, span.start.min(value.end), span.end.min(value.end));
    match boundaries {
        Some(boundaries) => boundaries.preceding(start).max(value.start)..boundaries.following(end).min(value.end),
        None => {
            let before = (value.start..start).rev().take(scan).find(is_boundary).map(|at| at + 1);
            let after = (end..value.end).take(scan).find(is_boundary);
            let start = before.unwrap_or(if start - value.start <= scan { value.start } else { start });
            start..after.unwrap_or(if value.end - end < scan { value.end } else { end })
        }
    }
}
