//! Character filters, which rewrite a text before it is tokenized and remember where each part came from.

mod html;

use std::borrow::Cow;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use shoal_model::{Error, Result};

use crate::definition::{Definition, arrow_rule};
use crate::substitution::Substitution;
use crate::word_set::WordSet;

type Apply = dyn Fn(&str, &mut Rewrite<'_>) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(crate) struct CharFilter {
    pub name: String,
    /// Whether it also suits a keyword or a part of a term.
    pub normalizes: bool,
    apply: Arc<Apply>,
}

impl CharFilter {
    fn new(normalizes: bool, apply: impl Fn(&str, &mut Rewrite<'_>) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { name: String::new(), normalizes, apply: Arc::new(apply) }
    }

    /// Replaces the longest key at each place.
    pub fn mapping(rules: Vec<(String, String)>) -> Result<Self> {
        let (keys, values): (Vec<_>, Vec<_>) = rules.into_iter().unzip();
        let keys = longest_of(&keys)?;
        Ok(Self::new(true, move |text, out| {
            keys.find_iter(text).for_each(|found| out.replace(found.start(), found.end(), &values[found.pattern()]));
            Ok(())
        }))
    }
}

pub(crate) fn longest_of(words: &[String]) -> Result<AhoCorasick> {
    let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(words);
    built.map_err(|error| Error::illegal_argument(error.to_string()))
}

pub(crate) fn of_type(kind: &str, definition: &mut Definition) -> Result<Option<CharFilter>> {
    Ok(Some(match kind {
        "html_strip" => {
            let kept = WordSet::new(definition.list("escaped_tags").unwrap_or_default(), true);
            CharFilter::new(false, move |text, out| {
                html::strip(text, &kept, out);
                Ok(())
            })
        }
        "mapping" => {
            let rules = definition.rules("mappings")?.ok_or_else(|| definition.missing("mappings"))?;
            CharFilter::mapping(rules.iter().map(|rule| arrow_rule(rule)).collect::<Result<_>>()?)?
        }
        "pattern_replace" => {
            let substitution = Substitution::of(definition)?;
            CharFilter::new(true, move |text, out| {
                substitution.each(text, usize::MAX, |start, end, new| out.replace(start, end, new))
            })
        }
        _ => return Ok(None),
    }))
}

/// The most bytes that rewriting a text may give.
pub(crate) fn growth_limit(text: &str) -> usize {
    text.len().saturating_mul(4).saturating_add(1 << 20)
}

pub(crate) fn grows_too_much() -> Error {
    Error::illegal_argument("a filter makes the text more than four times as long, and longer than 1 MB")
}

/// An offset in a rewritten text, and the offset that it came from. What follows runs in step until the next.
type Anchor = (u32, u32);

/// The anchors of each filter that changed the text.
#[derive(Default)]
pub(crate) struct Corrections(Vec<Vec<Anchor>>);

impl Corrections {
    #[inline]
    pub fn original(&self, offset: usize) -> usize {
        self.0.iter().rev().fold(offset, |offset, anchors| {
            let before = &anchors[..anchors.partition_point(|&(new, _)| new as usize <= offset)];
            before.last().map_or(offset, |&(new, old)| offset - new as usize + old as usize)
        })
    }
}

pub(crate) fn apply_all<'f, 't>(
    filters: impl IntoIterator<Item = &'f CharFilter>,
    text: &'t str,
) -> Result<(Cow<'t, str>, Corrections)> {
    let (limit, mut text, mut corrections) = (growth_limit(text), Cow::from(text), Corrections::default());
    for filter in filters {
        let mut rewrite = Rewrite { text: &text, copied: 0, out: String::new(), anchors: Vec::new(), limit };
        (filter.apply)(&text, &mut rewrite)?;
        let Rewrite { copied, mut out, anchors, .. } = rewrite;
        if out.len() > limit {
            return Err(grows_too_much());
        }
        if copied > 0 || !out.is_empty() {
            out += &text[copied..];
            text = out.into();
            corrections.0.push(anchors);
        }
    }
    Ok((text, corrections))
}

struct Rewrite<'t> {
    text: &'t str,
    /// How much of the text is in `out`.
    copied: usize,
    out: String,
    anchors: Vec<Anchor>,
    limit: usize,
}

impl Rewrite<'_> {
    /// Takes stretches in order. New characters stand for the old ones in turn, and any more stand for the last.
    fn replace(&mut self, start: usize, end: usize, new: &str) {
        if self.out.len() > self.limit {
            return;
        }
        self.out += &self.text[self.copied..start];
        let (text, mut old) = (self.text, start);
        let mut old_starts = text[start..end].char_indices();
        for c in new.chars() {
            old = old_starts.next().map_or(old, |(offset, _)| start + offset);
            self.anchor(old);
            self.out.push(c);
        }
        self.anchor(end);
        self.copied = end;
    }

    fn anchor(&mut self, old: usize) {
        let (last_new, last_old) = self.anchors.last().copied().unwrap_or_default();
        if self.out.len() - last_new as usize + last_old as usize != old {
            self.anchors.push((self.out.len() as u32, old as u32));
        }
    }
}
