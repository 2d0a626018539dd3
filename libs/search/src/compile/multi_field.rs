//! One text in several fields.

use std::collections::BTreeMap;

use shoal_dsl::query::{MatchKind, MultiMatchQuery, MultiMatchType};
use shoal_mapping::{Field, FieldKind, Similarity};
use shoal_model::{Error, Result};

use super::full_text::{NO_WORDS, Place, Text, Weighted};
use super::term_level::{Target, check_searchable, has_terms};
use super::{Compiler, MAX_CLAUSES, best_of};
use crate::expr::{Expr, times};

pub type FieldPatterns = Vec<(String, f32)>;

pub fn match_kind(kind: MultiMatchType) -> MatchKind {
    match kind {
        MultiMatchType::Phrase => MatchKind::Phrase,
        MultiMatchType::PhrasePrefix => MatchKind::PhrasePrefix,
        MultiMatchType::BoolPrefix => MatchKind::BoolPrefix,
        _ => MatchKind::Terms,
    }
}

pub fn tie_breaker(query: &MultiMatchQuery) -> f32 {
    query
        .tie_breaker
        .unwrap_or(f32::from(matches!(query.kind, MultiMatchType::MostFields | MultiMatchType::BoolPrefix)))
}

/// A pattern passes over the fields that no text can be looked for in.
fn takes_text(field: &Field) -> bool {
    let has_values = field.codec().is_some() || matches!(field.kind, FieldKind::Ip | FieldKind::Range(_));
    (has_terms(field) || has_values) && check_searchable(field).is_ok()
}

impl<'a> Compiler<'a> {
    /// The query's fields or else the index's, and the text, which is lenient by default if it goes to all fields.
    pub(super) fn patterns_and_text<'q>(
        &self,
        name: &str,
        query: &'q MultiMatchQuery,
    ) -> Result<(FieldPatterns, Text<'q>)> {
        let defaults =
            self.context.index.settings.default_fields.iter().map(|spec| MultiMatchQuery::weighted_field(spec));
        let patterns = if query.fields.is_empty() { defaults.collect::<Result<_>>()? } else { query.fields.clone() };
        let is_lenient = query.full_text.lenient.unwrap_or_else(|| patterns.iter().any(|(name, _)| name == "*"));
        Ok((patterns, Text { is_lenient, ..self.text(name, &query.full_text, match_kind(query.kind))? }))
    }

    /// A repeated pattern has its last boost, and a field that several patterns match has the product of theirs.
    /// Where a field has a sibling whose name adds `suffix`, that stands in for it.
    pub(super) fn weighted_fields(
        &self,
        patterns: &[(String, f32)],
        suffix: Option<&str>,
    ) -> Result<Vec<Weighted<'a>>> {
        let check_count = |count: usize| match count {
            ..=MAX_CLAUSES => Ok(()),
            _ => Err(Error::illegal_argument(format!(
                "field expansion matches too many fields, limit: {MAX_CLAUSES}, got: {count}"
            ))),
        };
        check_count(patterns.len())?;
        let (mapping, mut fields) = (self.context.mapping, BTreeMap::new());
        for (pattern, factor) in patterns.iter().map(|(pattern, factor)| (pattern, *factor)).collect::<BTreeMap<_, _>>()
        {
            let targets = match pattern.contains('*') {
                true => mapping
                    .fields_matching(pattern)
                    .filter(|field| takes_text(field))
                    .map(|field| Target::Field(field, String::new()))
                    .collect(),
                false => vec![self.target(pattern)?],
            };
            for mut target in targets {
                if let Some(sibling) = target
                    .field()
                    .zip(suffix)
                    .and_then(|(field, suffix)| mapping.field(&[&field.name, suffix].concat()))
                {
                    target = Target::Field(sibling, String::new());
                }
                let key = match &target {
                    Target::Field(field, lead) => Some((field.id, lead.clone())),
                    Target::IndexName => None,
                    Target::Unmapped => continue,
                };
                let (_, boost) = fields.entry(key).or_insert((target, 1.0));
                *boost = times(*boost, factor);
            }
        }
        check_count(fields.len())?;
        Ok(fields.into_values().collect())
    }

    pub(super) fn multi_match(&mut self, query: &MultiMatchQuery) -> Result<Expr<'a>> {
        let (patterns, text) = self.patterns_and_text("multi_match", query)?;
        let fields = self.weighted_fields(&patterns, None)?;
        Ok(self
            .in_fields(&fields, &text, query.kind == MultiMatchType::CrossFields, tie_breaker(query))?
            .unwrap_or(NO_WORDS))
    }

    /// `crosses` searches the fields that are analyzed alike word by word, as if they were one.
    pub(super) fn in_fields(
        &mut self,
        fields: &[Weighted<'a>],
        text: &Text<'_>,
        crosses: bool,
        tie_breaker: f32,
    ) -> Result<Option<Expr<'a>>> {
        if fields.is_empty() {
            return Ok(Some(Expr::UNMAPPED));
        }
        let mut groups: Vec<Vec<Weighted<'a>>> = Vec::new();
        for field in fields {
            let is_alike =
                |group: &&mut Vec<Weighted<'a>>| text.splitting(group[0].0.field()) == text.splitting(field.0.field());
            match groups.iter_mut().take_while(|_| crosses).find(is_alike) {
                Some(group) => group.push(field.clone()),
                None => groups.push(vec![field.clone()]),
            }
        }
        let mut clauses = Vec::new();
        for group in &groups {
            clauses.extend(match group.as_slice() {
                [(target, boost)] => self.analyzed(Place::One(target), text)?.map(|expr| expr.boosted(*boost)),
                _ => self.analyzed(Place::Best(group, tie_breaker), text)?,
            });
        }
        best_of(clauses, tie_breaker)
    }

    pub(super) fn combined_fields(&mut self, query: &MultiMatchQuery) -> Result<Expr<'a>> {
        let text = self.text("combined_fields", &query.full_text, MatchKind::Terms)?;
        let fields = self.weighted_fields(&query.fields, None)?;
        let fields: Vec<_> = fields.iter().filter_map(|(target, weight)| Some((target.field()?, *weight))).collect();
        for &(field, _) in &fields {
            let fault = if !matches!(field.kind, FieldKind::Text { .. }) {
                format!(
                    "Field [{}] of type [{}] does not support [combined_fields] queries",
                    field.name,
                    field.type_name()
                )
            } else if !matches!(field.similarity, Similarity::Bm25 { .. }) {
                "[combined_fields] queries can only be used with the [BM25] similarity".into()
            } else if text.splitting(Some(field)) != text.splitting(Some(fields[0].0)) {
                "All fields in [combined_fields] query must have the same search analyzer".into()
            } else {
                check_searchable(field)?;
                continue;
            };
            return Err(Error::illegal_argument(fault));
        }
        if fields.is_empty() {
            Ok(Expr::UNMAPPED)
        } else {
            Ok(self.analyzed(Place::Combined(&fields), &text)?.unwrap_or(NO_WORDS))
        }
    }
}
