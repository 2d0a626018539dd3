//! Token filters.

mod catalog;
pub(crate) mod cjk;
mod delimiter;
pub(crate) mod grams;
pub(crate) mod graph;
mod min_hash;
mod scripted;
pub(crate) mod sequence;
pub(crate) mod shingle;
pub(crate) mod single;
mod synonym;

use std::sync::Arc;

use shoal_model::Result;

pub(crate) use self::catalog::of_type;
use self::scripted::Predicate;
use self::synonym::Synonyms;
use crate::buffer::{Buffer, Emitter};
use crate::case::{Case, Scratch};
use crate::chain::Run;
use crate::token::Sink;
use crate::{Attributes, Token};

type Each = dyn Fn(Token<'_>, &mut Sink<'_>) -> Result<()> + Send + Sync;
type Whole = dyn Fn(&Buffer<'_>, &mut Emitter<'_, '_>, &Run<'_>) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Filter {
    pub name: String,
    pub step: Step,
    pub traits: Traits,
}

#[derive(Clone)]
pub(crate) enum Step {
    /// Passes on any number of tokens at the position of the one that it is given.
    Each(Arc<Each>),
    /// Sees all the tokens of a text.
    Whole(Arc<Whole>),
}

#[derive(Clone, Default)]
pub(crate) struct Traits {
    pub is_lowercase: bool,
    /// It maps characters one by one, and so also suits a part of a term.
    pub normalizes: bool,
    pub is_search_only: bool,
    pub spoils_graph: bool,
    pub shingles: Option<(usize, bool)>,
    pub attributes: Attributes,
    pub in_synonyms: InSynonyms,
}

/// What becomes of a filter in the chain that reads the rules of a later synonym filter.
#[derive(Clone, Default)]
pub(crate) enum InSynonyms {
    #[default]
    Applies,
    Skipped,
    Becomes(Arc<Filter>),
    Refused,
}

/// A filter as it is defined. Some can only be finished in a chain.
#[derive(Clone)]
pub(crate) enum Recipe {
    Ready(Filter),
    Synonyms(Arc<Synonyms>),
    Multiplexer { branches: Vec<String>, preserve_original: bool },
    Condition { filters: Vec<String>, predicate: Predicate },
}

impl Filter {
    pub fn each(apply: impl Fn(Token<'_>, &mut Sink<'_>) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { name: String::new(), step: Step::Each(Arc::new(apply)), traits: Traits::default() }
    }

    pub fn whole(
        apply: impl Fn(&Buffer<'_>, &mut Emitter<'_, '_>, &Run<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { name: String::new(), step: Step::Whole(Arc::new(apply)), traits: Traits::default() }
    }

    /// What it drops leaves a hole.
    pub fn keeping(keeps: impl Fn(&Token<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self::each(move |token, sink| if keeps(&token) { sink(token) } else { Ok(()) })
    }

    pub fn cutting(cut: impl Fn(&str) -> &str + Send + Sync + 'static) -> Self {
        Self::each(move |token, sink| sink(Token { term: cut(token.term), ..token }))
    }

    /// `rewrite` is given an empty string for the new term.
    pub fn rewriting(rewrite: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Self {
        Self::each(move |token, sink| {
            let mut scratch = Scratch::default();
            let term = scratch.cleared();
            rewrite(token.term, term);
            sink(Token { term, ..token })
        })
    }

    pub fn case(case: Case) -> Self {
        Self::each(move |token, sink| sink(Token { term: case.apply(token.term, &mut Scratch::default()), ..token }))
            .normalizing()
            .with(|traits| traits.is_lowercase = case == Case::Lower)
    }

    pub fn lowercase() -> Self {
        Self::case(Case::Lower)
    }

    /// Lets keywords pass unchanged.
    pub fn sparing_keywords(self) -> Self {
        let Step::Each(apply) = self.step.clone() else { return self };
        let sparing = Self::each(move |token, sink| if token.is_keyword { sink(token) } else { apply(token, sink) });
        Self { step: sparing.step, ..self }.about_keywords()
    }

    pub fn with(mut self, change: impl FnOnce(&mut Traits)) -> Self {
        change(&mut self.traits);
        self
    }

    pub fn normalizing(self) -> Self {
        self.with(|traits| traits.normalizes = true)
    }

    pub fn about_keywords(self) -> Self {
        self.with(|traits| traits.attributes.keyword = true)
    }

    pub fn in_synonyms(self, what: InSynonyms) -> Self {
        self.with(|traits| traits.in_synonyms = what)
    }
}
