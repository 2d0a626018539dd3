//! Span queries.

use std::sync::Arc;

use shoal_dsl::query::{PatternKind, PatternQuery, Query, QueryKind, SpanQuery};
use shoal_mapping::{Field, FieldKind};
use shoal_model::{Error, Result};

use super::patterns::most_terms;
use super::phrases::{has_positions, no_positions};
use super::term_level::Target;
use super::{Compiler, MAX_CLAUSES};
use crate::expr::Expr;
use crate::positions::{Choices, Counted, Spans};
use crate::selection::Selection;

impl<'a> Compiler<'a> {
    pub(super) fn span_query(&mut self, query: &SpanQuery) -> Result<Expr<'a>> {
        // With no other span to line up with, the mask changes nothing.
        if let SpanQuery::Masked { inner, .. } = query {
            return self.span_query(inner);
        }
        if let SpanQuery::Term { field, value } = query
            && let target @ Target::Field(field, _) = self.target(field)?
            && !matches!(field.kind, FieldKind::Text { .. })
        {
            return self.term(&target, &value.as_str().into());
        }
        let (spans, name) = self.spans(query)?;
        Ok(self
            .context
            .mapping
            .field(name)
            .map_or(Expr::UNMAPPED, |field| Expr::Counted(Arc::new(Counted::Spans(field, spans)))))
    }

    /// With the field that they count as being in.
    fn spans<'q>(&mut self, query: &'q SpanQuery) -> Result<(Spans<'a>, &'q str)> {
        let mut name: Option<&'q str> = None;
        let mapping = self.context.mapping;
        let mut part = |compiler: &mut Self, query: &'q SpanQuery| {
            let (spans, own) = compiler.spans(query)?;
            let id = |name| mapping.field(name).map(|field| field.id);
            match id(name.get_or_insert(own)) == id(own) {
                true => Ok(spans),
                false => Err(Error::illegal_argument("Clauses must have same field.")),
            }
        };
        let spans = match query {
            SpanQuery::Term { field, value } => {
                return Ok((self.term_spans(field, |_, _| Ok(vec![value.as_bytes().to_vec()]))?, field));
            }
            SpanQuery::Multi(query) => return self.multi_spans(query),
            SpanQuery::Masked { inner, field } => return Ok((self.spans(inner)?.0, field)),
            SpanQuery::Gap { .. } => {
                return Err(Error::illegal_argument(
                    "Gaps can only be added between the clauses of ordered near queries",
                ));
            }
            SpanQuery::Near { clauses: given, slop, in_order } => {
                let (mut clauses, mut gap) = (Vec::new(), 0u32);
                for (clause, number) in given.iter().zip(1..) {
                    match clause {
                        SpanQuery::Gap { width, .. } if *in_order && number < given.len() => {
                            gap = gap.saturating_add(*width)
                        }
                        _ => clauses.push((std::mem::take(&mut gap), part(self, clause)?)),
                    }
                }
                if given.len() == 1 {
                    clauses.remove(0).1
                } else {
                    Spans::Near { clauses, slop: *slop, in_order: *in_order }
                }
            }
            SpanQuery::Or(clauses) => {
                Spans::Or(clauses.iter().map(|clause| part(self, clause)).collect::<Result<_>>()?)
            }
            SpanQuery::First { inner, end } => Spans::First(part(self, inner)?.into(), *end),
            SpanQuery::Not { include, exclude, pre, post } => Spans::Not {
                include: part(self, include)?.into(),
                exclude: part(self, exclude)?.into(),
                pre: *pre,
                post: *post,
            },
            SpanQuery::Containing { big, little } => {
                Spans::Containing { big: part(self, big)?.into(), little: part(self, little)?.into() }
            }
            SpanQuery::Within { big, little } => {
                Spans::Within { big: part(self, big)?.into(), little: part(self, little)?.into() }
            }
        };
        Ok((spans, name.unwrap_or_default()))
    }

    fn term_spans(
        &mut self,
        name: &str,
        terms: impl FnOnce(&mut Self, &'a Field) -> Result<Choices>,
    ) -> Result<Spans<'a>> {
        let Some(field) = self.target(name)?.field() else { return Ok(Spans::Or(Vec::new())) };
        if !has_positions(field) {
            return Err(no_positions(name, "SpanTermQuery"));
        }
        let terms = terms(self, field)?;
        self.count_clauses(terms.len().max(1)).map(|()| Spans::Terms(field, terms))
    }

    fn multi_spans<'q>(&mut self, query: &'q Query) -> Result<(Spans<'a>, &'q str)> {
        let name = match &query.kind {
            QueryKind::Pattern(PatternQuery { field, .. }) => field,
            QueryKind::Range(range) => &range.field,
            _ => return Err(Error::illegal_argument("[span_multi] [match] must be of type multi term query")),
        };
        let spans = self.term_spans(name, |compiler, field| match &query.kind {
            QueryKind::Pattern(pattern) => {
                compiler.expansions(field, pattern, most_terms(pattern.rewrite.unwrap_or_default()))
            }
            kind => match compiler.unboosted(kind)? {
                Expr::Terms(_, selection) => compiler.first_terms(field, &selection, MAX_CLAUSES + 1),
                _ => Err(Error::illegal_argument("[span_multi] needs a range with at least one end")),
            },
        })?;
        Ok((spans, name))
    }

    pub(super) fn expansions(&mut self, field: &'a Field, query: &PatternQuery, most: usize) -> Result<Choices> {
        if let PatternKind::Fuzzy(options) = query.kind {
            return Ok(self
                .similar((field, ""), &query.value, &options, most)?
                .0
                .into_iter()
                .map(|(term, _)| term)
                .collect());
        }
        let selection = Selection::Pattern(self.compiled_pattern(field, query)?);
        self.first_terms(field, &selection, most)
    }
}
