//! A query read by a mapping, before its terms are weighed.
//!
//! It has the shape of the Lucene query that OpenSearch would build, which decides what `minimum_should_match` counts
//! and what explanations show. [`crate::node::Node`] is the same query flattened for speed.

use std::sync::Arc;

use shoal_dsl::query::{MinimumShouldMatch, ScoreMode};
use shoal_geo::ColumnBox;
use shoal_mapping::{Field, Nested};
use shoal_model::Result;
use shoal_rows::FieldId;

use crate::cache::FilterUse;
use crate::node::ValueRange;
use crate::positions::Counted;
use crate::rule::Rule;
use crate::selection::Selection;

/// What has no score of its own scores its boost.
#[derive(Clone)]
pub enum Expr<'a> {
    /// With the reason.
    Nothing(&'static str),
    Everything,
    Term(&'a Field, Vec<u8>),
    Counted(Arc<Counted<'a>>),
    Blended(Vec<BlendedTerm<'a>>, Blend),
    Terms(&'a Field, Arc<Selection>),
    Values(&'a Field, Vec<ValueRange>),
    /// With how the area was written.
    Points(&'a Field, ColumnBox, String),
    Flag(&'a Field, bool),
    /// With the number of `Should` clauses that must match. Clauses that only exclude match nothing.
    Bool(Vec<(Occur, Self)>, usize),
    DisMax(Vec<Self>, f32),
    Constant(Box<Self>),
    Boost(Box<Self>, f32),
    MinScore(Box<Self>, f32),
    /// What a pattern was expanded to, with how it was written.
    Expanded(String, Box<Self>),
    /// A filter worth caching, with a text that identifies it.
    Cached(FilterUse, Box<Self>),
    /// The documents of the `parent` level, or else the roots, that have a matching object.
    Nested {
        objects: Box<Self>,
        path: &'a Nested,
        parent: Option<FieldId>,
        mode: ScoreMode,
    },
    Refined {
        candidates: Box<Self>,
        parts: Vec<Self>,
        rule: Arc<Rule<'a>>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occur {
    Must,
    Filter,
    Should,
    MustNot,
}

/// With its boost.
pub type BlendedTerm<'a> = (&'a Field, Vec<u8>, f32);

#[derive(Clone, Copy)]
pub enum Blend {
    /// The spellings of a word, which add up, each as common as the commonest.
    Spellings,
    /// A word in several fields, with the tie breaker.
    Fields(f32),
}

impl<'a> Expr<'a> {
    pub const UNMAPPED: Self = Self::Nothing("unmapped field");

    pub fn boosted(self, boost: f32) -> Self {
        if boost == 1.0 { self } else { Self::Boost(Box::new(self), boost) }
    }

    pub fn constant(self) -> Self {
        Self::Constant(Box::new(self))
    }

    /// Keeps `minimum_should_match` from counting its clauses.
    pub fn opaque(self) -> Self {
        Self::Expanded(self.to_string(), Box::new(self))
    }

    pub fn terms(field: &'a Field, selection: Selection) -> Self {
        Self::Terms(field, Arc::new(selection))
    }

    pub fn exists(field: &'a Field) -> Self {
        Self::Values(field, vec![(0, u64::MAX)])
    }

    pub fn each(occur: Occur, clauses: impl IntoIterator<Item = Self>) -> Self {
        Self::Bool(clauses.into_iter().map(|clause| (occur, clause)).collect(), 0)
    }

    pub fn filtered(self, filter: Self) -> Self {
        Self::Bool(vec![(Occur::Must, self), (Occur::Filter, filter)], 0)
    }

    pub fn refined(self, parts: Vec<Self>, rule: Rule<'a>) -> Self {
        Self::Refined { candidates: Box::new(self), parts, rule: Arc::new(rule) }
    }

    /// A list of clauses that only exclude starts from all documents.
    pub fn from_all(mut clauses: Vec<(Occur, Self)>) -> Self {
        if clauses.iter().all(|(occur, _)| *occur == Occur::MustNot) {
            clauses.push((Occur::Filter, Self::Everything));
        }
        Self::Bool(clauses, 0)
    }

    /// Changes a list of clauses, and nothing else.
    pub fn requiring(self, spec: Option<&MinimumShouldMatch>) -> Result<Self> {
        Ok(match (self, spec) {
            (Self::Bool(clauses, _), Some(spec)) => {
                let required = spec.of(clauses.iter().filter(|(occur, _)| *occur == Occur::Should).count())?;
                Self::Bool(clauses, required)
            }
            (Self::Boost(inner, boost), Some(_)) => inner.requiring(spec)?.boosted(boost),
            (other, _) => other,
        })
    }
}

pub fn times(boost: f32, factor: f32) -> f32 {
    (boost * factor).min(f32::MAX)
}
