//! The default highlighter. Passages are sentences, scored as if each were a document.

use std::collections::BTreeMap;

use shoal_model::{Error, Result};

use crate::boundaries::Boundaries;
use crate::matching::{Hit, Match};
use crate::request::{Options, Scanner};
use crate::text::{self, Span, Text};

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// The length of a usual sentence.
const PIVOT: f32 = 87.0;

pub(crate) fn highlight(
    text: &Text<'_>,
    matches: Vec<Match>,
    options: &Options,
    is_tokenized: bool,
) -> Result<Vec<String>> {
    let mut hits: Vec<Hit> = matches.into_iter().flat_map(|found| found.hits).collect();
    hits.sort_by_key(|hit| (hit.span.start, hit.span.end, hit.word));
    hits.dedup_by_key(|hit| (hit.span.clone(), hit.word));
    if hits.is_empty() {
        return text::collect(opening(text, options).into_iter().map(|passage| render(text, passage, &[], options)));
    }
    let mut frequencies = BTreeMap::<usize, f32>::new();
    hits.iter().for_each(|hit| *frequencies.entry(hit.word).or_insert(0.0) += 1.0);
    let mut cutter = Cutter::new(text, options, is_tokenized)?;
    let (mut passages, mut rest) = (Vec::new(), &*hits);
    while let Some(first) = rest.first() {
        let passage = cutter.around(first.span.start);
        let inside;
        (inside, rest) = rest.split_at(rest.partition_point(|hit| hit.span.start < passage.end).max(1));
        passages.push((score(&passage, inside, &frequencies, text.units.len()), passage, inside));
    }
    if options.fragments > 0 {
        passages.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.start.cmp(&a.1.start)));
        passages.truncate(options.fragments);
        passages.sort_by_key(|(_, passage, _)| passage.start);
    }
    if options.orders_by_score {
        passages.sort_by(|a, b| b.0.total_cmp(&a.0));
    }
    let mut rendered =
        text::collect(passages.into_iter().map(|(_, passage, hits)| render(text, passage, hits, options)))?;
    rendered.retain(|passage| !passage.is_empty());
    Ok(rendered)
}

fn score(passage: &Span, hits: &[Hit], in_text: &BTreeMap<usize, f32>, text_length: usize) -> f32 {
    let mut in_passage = BTreeMap::new();
    hits.iter().for_each(|hit| *in_passage.entry(hit.word).or_insert(0.0f32) += 1.0);
    let (norm, passages) = (K1 * (1.0 - B + B * (passage.len() as f32 / PIVOT)), 1.0 + text_length as f32 / PIVOT);
    let weight =
        |word: &usize| (K1 + 1.0) * (1.0 + (f64::from(passages) + 0.5) / (f64::from(in_text[word]) + 0.5)).ln() as f32;
    let sum: f64 = in_passage.iter().map(|(word, count)| f64::from(count / (count + norm) * weight(word))).sum();
    (sum * f64::from(1.0 + 1.0 / (PIVOT + passage.start as f32).ln())) as f32
}

/// For a field without a match.
fn opening(text: &Text<'_>, options: &Options) -> Option<Span> {
    let value = text.spans.iter().find(|span| !span.is_empty()).filter(|_| options.no_match_size > 0)?;
    let end = value.start + options.no_match_size;
    Some(value.start..if end < value.end { Boundaries::words(text).following(end) } else { value.end })
}

fn render(text: &Text<'_>, passage: Span, hits: &[Hit], options: &Options) -> Result<String> {
    let mut marks: Vec<(Span, usize)> = Vec::new();
    for hit in hits {
        match marks.last_mut() {
            Some((last, _)) if hit.span.start < last.end => last.end = hit.span.end.max(last.end),
            _ => marks.push((hit.span.clone(), 0)),
        }
    }
    Ok(text.render(passage, marks, options)?.trim_matches(|c| c <= ' ').to_owned())
}

struct Cutter<'a> {
    text: &'a Text<'a>,
    /// `None` keeps each value whole.
    pieces: Option<Boundaries>,
    /// For sentences of a limited length: the boundaries of words, and that length.
    limit: Option<(Boundaries, usize)>,
    /// The sentences that the last passage was cut from, and where it ended.
    window: Span,
    last_end: usize,
}

impl<'a> Cutter<'a> {
    fn new(text: &'a Text<'a>, options: &Options, is_tokenized: bool) -> Result<Self> {
        let (pieces, limit) = match options.scanner {
            _ if options.fragments == 0 || !is_tokenized => (None, None),
            Some(Scanner::Chars) => return Err(Error::illegal_argument("Invalid boundary scanner type: chars")),
            Some(Scanner::Word) => (Some(Boundaries::words(text)), None),
            Some(Scanner::Sentence) | None => {
                let limit = (options.fragment_size > 0).then(|| (Boundaries::words(text), options.fragment_size));
                (Some(Boundaries::sentences(text)), limit)
            }
        };
        Ok(Self { text, pieces, limit, window: 0..0, last_end: 0 })
    }

    /// Takes offsets in order.
    fn around(&mut self, start: usize) -> Span {
        let (value, offset) = (self.text.spans[self.text.value_at(start)].clone(), start + 1);
        let Some(pieces) = &self.pieces else { return value };
        let piece = pieces.preceding(offset)..pieces.following(start).min(value.end);
        let Some((words, length)) = &self.limit else { return piece };
        let mut passage = self.last_end..self.window.end;
        if offset <= self.window.start || offset >= self.window.end {
            self.window = piece;
            while self.window.end < value.end && pieces.following(self.window.end) - self.window.start <= *length {
                self.window.end = pieces.following(self.window.end);
            }
            passage = self.window.clone();
        }
        if passage.len() > *length {
            if offset > passage.start + length {
                passage.start = passage.start.max(words.preceding(offset - length));
            }
            let end = offset + length.saturating_sub(offset.saturating_sub(passage.start));
            if end < passage.end {
                passage.end = passage.end.min(words.following(end));
            }
        }
        self.last_end = passage.end;
        passage
    }
}
