//! The words and phrases that a query looks for, to be highlighted.

use std::sync::Arc;

use shoal_mapping::{Field, FieldKind};
use shoal_model::Result;

use crate::expr::{Blend, Expr, Occur, times};
use crate::positions::{Choices, Counted, Spans};
use crate::selection::Selection;
use crate::{Plan, ShardContext};

/// One word is a plain term, and more are a phrase.
#[derive(Clone)]
pub struct Sought {
    pub field: String,
    pub boost: f32,
    pub words: Vec<SoughtWord>,
    pub slop: u32,
    /// Without it, words may change places within the slop.
    pub in_order: bool,
    /// The terms of one fuzzy word share this number, and count as one word when passages are scored.
    pub spelling_of: Option<usize>,
}

#[derive(Clone)]
pub struct SoughtWord {
    /// From the first word.
    pub offset: u32,
    pub any_of: Vec<TermMatcher>,
}

type TermTest = dyn Fn(&[u8]) -> bool + Send + Sync;

#[derive(Clone)]
pub enum TermMatcher {
    Exact(Vec<u8>),
    Many(Arc<TermTest>),
}

impl TermMatcher {
    pub fn matches(&self, term: &[u8]) -> bool {
        match self {
            Self::Exact(own) => own == term,
            Self::Many(test) => test(term),
        }
    }
}

impl Plan<'_> {
    /// Leaves out what the query excludes.
    pub fn sought(&self, context: &ShardContext<'_>) -> Result<Vec<Sought>> {
        let mut found = Found(Vec::new());
        found.expr(&self.expr, 1.0);
        context.cancel.check().map(|()| found.0)
    }
}

struct Found(Vec<Sought>);

fn exact(terms: &[Vec<u8>]) -> Vec<TermMatcher> {
    terms.iter().cloned().map(TermMatcher::Exact).collect()
}

impl Found {
    fn word(&mut self, field: &Field, any_of: Vec<TermMatcher>, boost: f32) {
        if matches!(field.kind, FieldKind::Text { .. } | FieldKind::Keyword { .. }) {
            let words = vec![SoughtWord { offset: 0, any_of }];
            self.0.push(Sought {
                field: field.name.clone(),
                boost,
                words,
                slop: 0,
                in_order: false,
                spelling_of: None,
            });
        }
    }

    fn phrase<'t>(
        &mut self,
        field: &Field,
        words: impl Iterator<Item = (&'t Choices, u32)>,
        (slop, in_order): (u32, bool),
        boost: f32,
    ) {
        let words = words.map(|(terms, offset)| SoughtWord { offset, any_of: exact(terms) }).collect();
        self.0.push(Sought { field: field.name.clone(), boost, words, slop, in_order, spelling_of: None });
    }

    fn expr(&mut self, expr: &Expr<'_>, boost: f32) {
        match expr {
            Expr::Nothing(_) | Expr::Everything | Expr::Values(..) | Expr::Points(..) | Expr::Flag(..) => {}
            Expr::Term(field, term) => self.word(field, vec![TermMatcher::Exact(term.clone())], boost),
            Expr::Blended(terms, blend) => {
                let first = self.0.len();
                terms.iter().for_each(|(field, term, factor)| {
                    self.word(field, vec![TermMatcher::Exact(term.clone())], times(boost, *factor))
                });
                if matches!(blend, Blend::Spellings) {
                    self.0[first..].iter_mut().for_each(|sought| sought.spelling_of = Some(first));
                }
            }
            Expr::Terms(field, selection) => match (&**selection, selection.clone()) {
                (Selection::List(terms), _) => self.word(field, exact(terms), boost),
                (_, shared) => {
                    self.word(field, vec![TermMatcher::Many(Arc::new(move |term| shared.matches(term)))], boost)
                }
            },
            Expr::Counted(counted) => match &**counted {
                Counted::Together { fields, terms } => {
                    fields.iter().for_each(|(field, _)| self.word(field, exact(terms), boost))
                }
                Counted::Phrase { field, words, slop } => {
                    self.phrase(field, words.iter().map(|(terms, at)| (terms, *at)), (*slop, false), boost)
                }
                Counted::Spans(_, spans) => self.spans(spans, boost),
            },
            Expr::Bool(clauses, _) => {
                clauses
                    .iter()
                    .filter(|(occur, _)| *occur != Occur::MustNot)
                    .for_each(|(_, clause)| self.expr(clause, boost));
            }
            Expr::DisMax(clauses, _) => clauses.iter().for_each(|clause| self.expr(clause, boost)),
            Expr::Boost(inner, factor) => self.expr(inner, times(boost, *factor)),
            Expr::Constant(inner)
            | Expr::MinScore(inner, _)
            | Expr::Expanded(_, inner)
            | Expr::Cached(_, inner)
            | Expr::Nested { objects: inner, .. }
            | Expr::Refined { candidates: inner, .. } => self.expr(inner, boost),
        }
    }

    /// Only words near each other stay together. Anything more involved is taken apart.
    fn spans(&mut self, spans: &Spans<'_>, boost: f32) {
        if let Spans::Near { clauses, slop, in_order } = spans
            && let Some(&(_, Spans::Terms(field, _))) = clauses.first()
        {
            let (mut words, mut offset) = (Vec::new(), 0u32);
            for (gap, clause) in clauses {
                offset = words.last().map_or(0, |_| offset.saturating_add(*gap).saturating_add(1));
                words.extend(if let Spans::Terms(own, terms) = clause {
                    (own.id == field.id).then_some((terms, offset))
                } else {
                    None
                });
            }
            if words.len() == clauses.len() {
                // Out of order, a phrase counts the moves of its words, where a span counts only what lies between.
                let reversal = if *in_order { 0 } else { 2 * (words.len() as u32 - 1) };
                return self.phrase(field, words.into_iter(), ((*slop).max(0) as u32 + reversal, *in_order), boost);
            }
        }
        if let Spans::Terms(field, terms) = spans {
            self.word(field, exact(terms), boost);
        }
        spans.parts().into_iter().for_each(|part| self.spans(part, boost));
    }
}
