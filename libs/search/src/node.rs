//! A weighed query: a few primitives, with boosts already in their weights. A node without a weight scores zero.

use std::ops::Range;
use std::sync::Arc;

use shoal_dsl::query::ScoreMode;
use shoal_geo::ColumnBox;
use shoal_rows::FieldId;
use shoal_segment::DocId;

use crate::cache::FilterUse;
use crate::rule::Rule;
use crate::selection::Selection;
use crate::similarity::TermWeight;
use crate::statistics::FoundTerm;
use crate::window::{Score, UNBOUNDED};

/// The least and greatest of some column values.
pub type ValueRange = (u64, u64);

#[derive(Default)]
pub enum Node<'a> {
    #[default]
    Nothing,
    Everything,
    /// Neighbours in the segment at a place in the snapshot.
    Docs(usize, Range<DocId>),
    Term(FieldId, FoundTerm, Option<TermWeight>),
    Phrase(Phrase),
    /// The documents with any of some terms.
    Terms(FieldId, Arc<Selection>),
    /// The documents with a column value in any of some ranges, which ascend and do not overlap.
    Values(FieldId, Vec<ValueRange>),
    Points(FieldId, ColumnBox),
    Constant(Box<Self>, f32),
    /// Adds the scores of its clauses.
    All(Vec<Self>),
    /// Scores as its best clause does, plus `tie_breaker` times the others.
    Any {
        clauses: Vec<Self>,
        required: usize,
        tie_breaker: f32,
    },
    Not(Box<Self>),
    /// Matches everything, with the node's score where that matches.
    Optional(Box<Self>),
    /// The node's matches that score above a floor.
    Above(Box<Self>, Score),
    Cached(FilterUse, Box<Self>),
    /// The documents of the `parent` level, or else the roots, that enclose a match of `objects`.
    Nested {
        objects: Box<Self>,
        parent: Option<FieldId>,
        mode: ScoreMode,
    },
    /// What a rule makes of the candidates, times a boost.
    Refined {
        candidates: Box<Self>,
        parts: Vec<Self>,
        rule: Arc<Rule<'a>>,
        boost: f32,
    },
}

pub struct Phrase {
    pub field: FieldId,
    /// Distinct.
    pub terms: Vec<FoundTerm>,
    /// Two or more: a place in `terms`, and a rising offset from the first word.
    pub words: Vec<(usize, u32)>,
    pub slop: u32,
    pub weighting: Option<TermWeight>,
}

impl Node<'_> {
    /// The objects of a nested path.
    pub fn level(path: FieldId) -> Self {
        Self::values(path, [(0, u64::MAX)])
    }

    pub fn values(field: FieldId, ranges: impl IntoIterator<Item = ValueRange>) -> Self {
        let ranges = united(ranges.into_iter().collect());
        if ranges.is_empty() { Self::Nothing } else { Self::Values(field, ranges) }
    }

    /// Takes a node that scores zero.
    pub fn scoring(self, score: f32) -> Self {
        if score == 0.0 || matches!(self, Self::Nothing) { self } else { Self::Constant(Box::new(self), score) }
    }

    pub fn all(given: Vec<Self>) -> Self {
        let mut clauses = Vec::with_capacity(given.len());
        for clause in given {
            match clause {
                Self::Nothing => return Self::Nothing,
                Self::Everything => {}
                Self::All(inner) => clauses.extend(inner),
                _ => clauses.push(clause),
            }
        }
        if clauses.len() > 1 { Self::All(clauses) } else { clauses.pop().unwrap_or(Self::Everything) }
    }

    /// Takes a `required` of one or more.
    pub fn any(given: Vec<Self>, required: usize, tie_breaker: f32) -> Self {
        let mut clauses = Vec::with_capacity(given.len());
        let can_flatten = required == 1 && (tie_breaker == 0.0 || tie_breaker == 1.0);
        for clause in given {
            match clause {
                Self::Nothing => {}
                Self::Any { clauses: inner, required: 1, tie_breaker: same } if can_flatten && same == tie_breaker => {
                    clauses.extend(inner);
                }
                _ => clauses.push(clause),
            }
        }
        match clauses.len() {
            count if count < required => Self::Nothing,
            count if count == required && (count == 1 || tie_breaker == 1.0) => Self::all(clauses),
            _ => Self::Any { clauses, required, tie_breaker },
        }
    }

    /// No document of any segment scores more.
    pub fn ceiling(&self) -> Score {
        match self {
            Self::Term(_, _, weighting) | Self::Phrase(Phrase { weighting, .. }) => {
                weighting.as_ref().map_or(0.0, TermWeight::ceiling)
            }
            Self::Constant(_, score) => (*score).into(),
            Self::All(clauses) | Self::Any { clauses, .. } => clauses.iter().map(Self::ceiling).sum(),
            Self::Optional(inner) | Self::Above(inner, _) => inner.ceiling(),
            Self::Nested { objects, .. } if objects.ceiling() > 0.0 => UNBOUNDED,
            Self::Refined { boost, .. } if *boost > 0.0 => UNBOUNDED,
            _ => 0.0,
        }
    }

    /// True only if every match has the same score.
    pub fn scores_alike(&self) -> bool {
        match self {
            Self::Constant(..) => true,
            Self::All(clauses) => clauses.iter().all(Self::scores_alike),
            _ => self.ceiling() == 0.0,
        }
    }

    /// Whether running it, with scores or without, asks a rule that can fail.
    pub fn can_fail(&self, scored: bool) -> bool {
        match self {
            Self::All(clauses) | Self::Any { clauses, .. } => clauses.iter().any(|clause| clause.can_fail(scored)),
            Self::Constant(inner, _) | Self::Not(inner) => inner.can_fail(false),
            Self::Optional(inner) => scored && inner.can_fail(true),
            Self::Above(inner, _) => inner.can_fail(true),
            Self::Nested { objects, .. } => objects.can_fail(scored),
            Self::Refined { candidates, rule, .. } if !scored && !rule.filters => candidates.can_fail(false),
            Self::Refined { candidates, parts, rule, .. } => {
                rule.can_fail || parts.iter().chain([&**candidates]).any(|part| part.can_fail(rule.reads_scores))
            }
            _ => false,
        }
    }
}

/// Sorts ranges, and joins those that overlap or touch.
pub fn united(mut ranges: Vec<ValueRange>) -> Vec<ValueRange> {
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1.saturating_add(1);
        if touches {
            kept.1 = kept.1.max(next.1);
        }
        touches
    });
    ranges
}
