//! One chain of analysis.

use std::borrow::Cow;
use std::fmt;

use shoal_model::Result;

use crate::buffer::Buffer;
use crate::case::{Case, Scratch};
use crate::chain::Run;
use crate::chars::{self, CharFilter};
use crate::filter::graph::{self, Joining};
use crate::filter::{Filter, grams, shingle};
use crate::token::Sink;
use crate::tokenizer::{Splitter, Tokenizer};
use crate::{Token, TokenKind};

const DEFAULT_POSITION_GAP: u32 = 100;

/// A normalizer is an analyzer whose tokenizer keeps the text whole.
#[derive(Clone)]
pub struct Analyzer {
    pub(crate) name: String,
    pub(crate) char_filters: Vec<CharFilter>,
    pub(crate) tokenizer: Tokenizer,
    /// `None` in a built-in analyzer, whose parts are not shown.
    pub(crate) tokenizer_name: Option<String>,
    pub(crate) filters: Vec<Filter>,
    pub(crate) position_gap: u32,
}

/// What a chain says about its tokens besides their terms and places.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    pub keyword: bool,
    pub payload: bool,
}

/// Within an index, a name stands for one chain.
impl PartialEq for Analyzer {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Analyzer {}

impl fmt::Debug for Analyzer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Analyzer({})", self.name)
    }
}

impl Analyzer {
    pub(crate) fn new(name: &str, tokenizer: Tokenizer, filters: Vec<Filter>) -> Self {
        let (name, position_gap) = (name.to_owned(), DEFAULT_POSITION_GAP);
        Self { name, char_filters: Vec::new(), tokenizer, tokenizer_name: None, filters, position_gap }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The positions left empty between the values of one field, unless the field says otherwise.
    pub fn position_increment_gap(&self) -> u32 {
        self.position_gap
    }

    /// Gives `sink` the tokens in order, and returns how many positions they took, holes included.
    #[inline]
    pub fn analyze(&self, text: &str, sink: &mut impl FnMut(Token<'_>)) -> Result<u32> {
        let (lowercases, filters) = self.after_lowercase();
        let mut take = |token: Token<'_>| {
            sink(token);
            Ok(())
        };
        match self.tokenizer {
            Tokenizer::Plain(splitter) if filters.is_empty() && self.char_filters.is_empty() => {
                split(splitter, lowercases, text, &mut take)
            }
            _ => self.try_analyze(text, &mut take),
        }
    }

    /// As `analyze`, for a sink that can stop it.
    pub fn try_analyze(&self, text: &str, sink: &mut dyn FnMut(Token<'_>) -> Result<()>) -> Result<u32> {
        let (lowercases, filters) = self.after_lowercase();
        let (filtered, corrections) = chars::apply_all(&self.char_filters, text)?;
        let run = Run::new(text);
        let mut tokenize = |sink: &mut Sink<'_>| {
            let mut corrected = |token: Token<'_>| {
                let (start, end) = (corrections.original(token.start), corrections.original(token.end));
                sink(Token { start, end, ..token })
            };
            match &self.tokenizer {
                Tokenizer::Plain(splitter) => split(*splitter, lowercases, &filtered, &mut corrected),
                Tokenizer::Other(tokenize) => {
                    tokenize(&filtered, &mut |token| run.charge(&token).and_then(|()| corrected(token)))
                }
            }
        };
        run.filter(filters, &mut tokenize, sink)
    }

    /// A chain that starts by lowercasing does it with the splitting, where most words can be spared the work.
    #[inline]
    fn after_lowercase(&self) -> (bool, &[Filter]) {
        match (&self.tokenizer, &*self.filters) {
            (Tokenizer::Plain(_), [first, rest @ ..]) if first.traits.is_lowercase => (true, rest),
            (tokenizer, filters) => (matches!(tokenizer, Tokenizer::Plain(Splitter::Lowercase)), filters),
        }
    }

    /// Applies only the steps that map characters one by one: for a keyword, a prefix, a pattern or a bound.
    pub fn normalize<'t>(&self, text: &'t str) -> Result<Cow<'t, str>> {
        let (mut term, _) = chars::apply_all(self.char_filters.iter().filter(|filter| filter.normalizes), text)?;
        let lowercase = matches!(self.tokenizer, Tokenizer::Plain(Splitter::Lowercase)).then(Filter::lowercase);
        let run = Run::new(text);
        for filter in lowercase.iter().chain(&self.filters).filter(|filter| filter.traits.normalizes) {
            let (whole, mut changed) = (Token::new(&term, 0, 0, text.len(), TokenKind::Word), None);
            run.filter(std::slice::from_ref(filter), &mut |sink| sink(whole).map(|()| 1), &mut |token| {
                changed.get_or_insert_with(|| (token.term != whole.term).then(|| token.term.to_owned()));
                Ok(())
            })?;
            term = changed.flatten().map_or(term, Cow::Owned);
        }
        Ok(term)
    }

    /// Each path through the graph of tokens, as one string.
    pub fn paths(&self, text: &str, joining: Joining) -> Result<Vec<String>> {
        graph::paths(&Buffer::collect(text, |sink| self.try_analyze(text, sink))?, joining, graph::MAX_PATHS)
    }

    /// Gives every `size` tokens in a row as one, joined by spaces.
    #[must_use]
    pub fn with_shingles(&self, size: usize) -> Self {
        self.followed_by(format_args!("{size}gram"), shingle::fixed(size, false))
    }

    /// As `with_shingles`, and also those that run past the end of the text.
    #[must_use]
    pub fn with_prefix_shingles(&self, size: usize) -> Self {
        self.followed_by(format_args!("padded_{size}gram"), shingle::fixed(size, true))
    }

    #[must_use]
    pub fn with_edge_ngrams(&self, min: usize, max: usize, preserve_original: bool) -> Self {
        let filter = grams::edge_ngrams(min.max(1), max, preserve_original);
        self.followed_by(format_args!("prefix_{min}_{max}_{preserve_original}"), filter)
    }

    fn followed_by(&self, suffix: fmt::Arguments<'_>, filter: Filter) -> Self {
        let filters = self.filters.iter().cloned().chain([filter]).collect();
        Self { name: format!("{}._{suffix}", self.name), filters, ..self.clone() }
    }

    /// Whether it has an `updateable` filter, and so may not be used for indexing.
    pub fn is_search_only(&self) -> bool {
        self.filters.iter().any(|filter| filter.traits.is_search_only)
    }

    /// Whether its tokens overlap without being alternatives, so that a query must not follow their spans.
    pub fn graph_is_unreliable(&self) -> bool {
        self.filters.iter().any(|filter| filter.traits.spoils_graph)
    }

    /// The most words that one of its shingles has, and whether it gives single words too.
    pub fn shingles(&self) -> Option<(usize, bool)> {
        self.filters.iter().find_map(|filter| filter.traits.shingles)
    }

    pub fn attributes(&self) -> Attributes {
        Attributes {
            keyword: self.filters.iter().any(|filter| filter.traits.attributes.keyword),
            payload: self.filters.iter().any(|filter| filter.traits.attributes.payload),
        }
    }

    pub fn char_filter_names(&self) -> impl Iterator<Item = &str> {
        self.char_filters.iter().map(|filter| &*filter.name)
    }

    /// The text after the first `count` character filters.
    pub fn filtered_text<'t>(&self, count: usize, text: &'t str) -> Result<Cow<'t, str>> {
        chars::apply_all(self.char_filters.iter().take(count), text).map(|(text, _)| text)
    }

    /// The chain up to its tokenizer and then up to each filter, named after that part. `None` for a built-in one.
    pub fn stages(&self) -> Option<Vec<Self>> {
        let names = [self.tokenizer_name.as_ref()?].into_iter().chain(self.filters.iter().map(|filter| &filter.name));
        let stage = |(count, name): (usize, &String)| Self {
            name: name.clone(),
            filters: self.filters[..count].to_vec(),
            ..self.clone()
        };
        Some(names.enumerate().map(stage).collect())
    }
}

#[inline]
fn split(
    splitter: Splitter,
    lowercases: bool,
    text: &str,
    sink: &mut impl FnMut(Token<'_>) -> Result<()>,
) -> Result<u32> {
    let mut scratch = Scratch::default();
    let mut position = 0;
    for piece in splitter.split(text) {
        let mut term = &text[piece.start..piece.end];
        if lowercases && !piece.is_lowercase {
            term = Case::Lower.apply(term, &mut scratch);
        }
        sink(Token::new(term, position, piece.start, piece.end, piece.kind))?;
        position = position.saturating_add(1);
    }
    Ok(position)
}
