//! Finds the terms and phrases of a query in a text.

use std::sync::Arc;

use foldhash::HashMap;
use shoal_analysis::{Analyzer, Utf16Offsets};
use shoal_model::{Error, Result};
use shoal_resources::Cancel;
use shoal_search::{Sought, TermMatcher};

use crate::text::{Span, Text};

const MAX_HITS: usize = 2_000_000;
/// The numbers of terms count up from zero, and those of patterns down from the greatest.
const FUZZY_WORDS: usize = usize::MAX / 2;

/// What a query seeks in one field, and how that field's text is analysed.
pub(crate) struct Seeker {
    analyzer: Arc<Analyzer>,
    position_gap: u32,
    sought: Vec<Sought>,
    /// The words of `sought`, numbered in a row, by the terms that they stand for.
    exact: HashMap<Vec<u8>, Vec<usize>>,
    patterns: Vec<(TermMatcher, usize)>,
}

/// A token that is one of the query's words.
#[derive(Clone)]
pub(crate) struct Hit {
    pub span: Span,
    pub position: u32,
    /// Stands for its term, or for the pattern or fuzzy word that it matched.
    pub word: usize,
    /// Stands for its term.
    pub term: usize,
}

/// One occurrence of a term or a phrase.
pub(crate) struct Match {
    /// Ascending, and never empty.
    pub hits: Vec<Hit>,
    pub boost: f32,
    /// The place of what it matches among the query's terms and phrases.
    pub number: usize,
}

impl Match {
    pub fn span(&self) -> Span {
        self.hits[0].span.start..self.hits.iter().map(|hit| hit.span.end).max().unwrap_or(0)
    }
}

/// How much of a text is looked at.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    /// No token that starts further into its value is.
    pub last_start: usize,
    pub cancel: &'a Cancel,
}

impl Seeker {
    pub fn new(analyzer: Arc<Analyzer>, position_gap: u32, sought: Vec<Sought>) -> Self {
        let (mut exact, mut patterns) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (number, word) in sought.iter().flat_map(|sought| &sought.words).enumerate() {
            for matcher in &word.any_of {
                match matcher {
                    TermMatcher::Exact(term) => exact.entry(term.clone()).or_default().push(number),
                    _ => patterns.push((matcher.clone(), number)),
                }
            }
        }
        Self { analyzer, position_gap, sought, exact, patterns }
    }

    pub fn seeks_nothing(&self) -> bool {
        self.sought.is_empty()
    }

    /// Gives the term, the offsets and the position of each token.
    pub fn tokens(
        &self,
        text: &Text<'_>,
        reach: Reach<'_>,
        visit: &mut dyn FnMut(&str, Span, u32) -> Result<()>,
    ) -> Result<()> {
        let mut first_position = 0u32;
        for (value, span) in text.values.iter().zip(&text.spans) {
            let mut offsets = Utf16Offsets::new(value, span.start);
            let used = self.analyzer.try_analyze(value, &mut |token| {
                reach.cancel.check()?;
                let (start, end) = (offsets.at(token.start), offsets.at(token.end));
                if start - span.start > reach.last_start {
                    return Ok(());
                }
                visit(token.term, start..end.max(start), first_position.saturating_add(token.position))
            })?;
            first_position = first_position.saturating_add(used).saturating_add(self.position_gap);
        }
        Ok(())
    }

    /// `terms` numbers the terms, so that several seekers can share the numbers.
    pub fn matches(&self, text: &Text<'_>, reach: Reach<'_>, terms: &mut HashMap<String, usize>) -> Result<Vec<Match>> {
        let mut hits = vec![Vec::<Hit>::new(); self.sought.iter().map(|sought| sought.words.len()).sum()];
        let mut count = 0;
        let mut spend = |more: usize| {
            count += more;
            let too_many = || Error::illegal_argument(format!("a field has more than {MAX_HITS} matches to highlight"));
            if count > MAX_HITS { Err(too_many()) } else { reach.cancel.check() }
        };
        self.tokens(text, reach, &mut |term, span, position| {
            let exact = self.exact.get(term.as_bytes()).into_iter().flatten().map(|&number| (number, false));
            let patterns = self.patterns.iter().filter(|(pattern, _)| pattern.matches(term.as_bytes()));
            for (number, is_pattern) in exact.chain(patterns.map(|(_, number)| (*number, true))) {
                let known = terms.len();
                let term = *terms.entry(term.to_owned()).or_insert(known);
                hits[number].push(Hit {
                    span: span.clone(),
                    position,
                    word: if is_pattern { !number } else { term },
                    term,
                });
                spend(1)?;
            }
            Ok(())
        })?;
        let (mut matches, mut rest) = (Vec::new(), &*hits);
        for (number, sought) in self.sought.iter().enumerate() {
            let words;
            (words, rest) = rest.split_at(sought.words.len());
            let mut found = |mut hits: Vec<Hit>| -> Result<()> {
                spend(hits.len() - 1)?;
                hits.sort_by_key(|hit| (hit.span.start, hit.span.end));
                if let Some(fuzzy) = sought.spelling_of {
                    hits.iter_mut().for_each(|hit| hit.word = FUZZY_WORDS + fuzzy);
                }
                matches.push(Match { hits, boost: sought.boost, number });
                Ok(())
            };
            match words {
                [] => {}
                [only] => only.iter().try_for_each(|hit| found(vec![hit.clone()]))?,
                _ if sought.slop == 0 || sought.in_order => in_order(sought, words, &mut found)?,
                _ => in_any_order(sought, words, &mut found)?,
            }
        }
        Ok(matches)
    }
}

type Found<'f> = dyn FnMut(Vec<Hit>) -> Result<()> + 'f;

/// From each occurrence of the first word, takes the nearest of each next word.
fn in_order(sought: &Sought, words: &[Vec<Hit>], found: &mut Found<'_>) -> Result<()> {
    for first in &words[0] {
        let (mut hits, mut slop) = (vec![first.clone()], 0);
        for (candidates, pair) in words[1..].iter().zip(sought.words.windows(2)) {
            let expected = hits[hits.len() - 1].position.saturating_add(pair[1].offset.saturating_sub(pair[0].offset));
            let Some(next) = candidates.get(candidates.partition_point(|hit| hit.position < expected)) else {
                return Ok(());
            };
            slop += next.position - expected;
            if slop > sought.slop {
                break;
            }
            hits.push(next.clone());
        }
        if hits.len() == words.len() {
            found(hits)?;
        }
    }
    Ok(())
}

/// Moves a window along the text, by always advancing the word that is first in it.
fn in_any_order(sought: &Sought, words: &[Vec<Hit>], found: &mut Found<'_>) -> Result<()> {
    let widest = sought.words.last().map_or(0, |last| last.offset).saturating_add(sought.slop);
    let mut rest: Vec<&[Hit]> = words.iter().map(Vec::as_slice).collect();
    while rest.iter().all(|hits| !hits.is_empty()) {
        let position = |word: &usize| rest[*word][0].position;
        let (first, last) =
            ((0..rest.len()).min_by_key(position).unwrap_or(0), (0..rest.len()).max_by_key(position).unwrap_or(0));
        if position(&last) - position(&first) <= widest {
            found(rest.iter().map(|hits| hits[0].clone()).collect())?;
        }
        rest[first] = &rest[first][1..];
    }
    Ok(())
}
