//! `more_like_this`: a query of the terms that best tell some texts and documents from the rest.

use std::collections::BTreeMap;

use shoal_dsl::query::{Example, MoreLikeThisQuery, scalars_at};
use shoal_mapping::{Field, FieldKind, java};
use shoal_model::{Error, Result};

use super::Compiler;
use super::term_level::{has_terms, normalized};
use crate::expr::{Expr, Occur};
use crate::statistics::FoundTerm;

/// How often each term occurs.
type Bag = BTreeMap<String, u32>;

impl<'a> Compiler<'a> {
    pub(super) fn more_like_this(&mut self, query: &MoreLikeThisQuery) -> Result<Expr<'a>> {
        let is_text = |example: &&Example| matches!(example, Example::Text(_));
        let fields =
            self.like_fields(query, query.like.iter().chain(&query.unlike).any(|example| is_text(&example)))?;
        let Some(&first) = fields.first() else { return Ok(Expr::UNMAPPED) };
        let (mut of_documents, mut unlike_first) = (Vec::new(), Bag::new());
        for &field in &fields {
            let unlike = self.bag(
                query,
                field,
                query.unlike.iter().filter(|example| !is_text(example) || field.id == first.id),
            )?;
            let like = self.bag(query, field, query.like.iter().filter(|example| !is_text(example)))?;
            of_documents.extend(self.telling_terms(query, (like, &unlike), &[field])?);
            unlike_first = if field.id == first.id { unlike } else { unlike_first };
        }
        // A free text is analyzed for the first field, and each of its terms goes to the field where it is most common.
        let of_texts = self.telling_terms(
            query,
            (self.bag(query, first, query.like.iter().filter(is_text))?, &unlike_first),
            &fields,
        )?;
        self.count_clauses(of_documents.len() + of_texts.len())?;
        let lists = [of_documents, of_texts].into_iter().filter(|terms| !terms.is_empty());
        let lists = lists.map(|terms| Expr::each(Occur::Should, terms).requiring(Some(&query.minimum_should_match)));
        let mut clauses: Vec<_> = lists.map(|list| Ok((Occur::Should, list?))).collect::<Result<_>>()?;
        let id = |example: &Example| if let Example::Document { id, .. } = example { id.clone() } else { None };
        let own: Vec<_> = query.like.iter().filter_map(id).filter(|_| !query.include).collect();
        clauses.extend((!own.is_empty()).then(|| (Occur::MustNot, self.ids(&own))));
        Ok(Expr::Bool(clauses, 0))
    }

    fn like_fields(&self, query: &MoreLikeThisQuery, has_texts: bool) -> Result<Vec<&'a Field>> {
        let mapping = self.context.mapping;
        if query.fields.is_empty() {
            let defaults = &self.context.index.settings.default_fields;
            if has_texts && defaults.iter().any(|name| name == "*") {
                return Err(Error::illegal_argument(
                    "[more_like_this] query cannot infer the field to analyze the free text, you should update the \
                     [index.query.default_field] index setting to a field that exists in the mapping or set the [fields] option in the query.",
                ));
            }
            return Ok(defaults
                .iter()
                .flat_map(|name| mapping.fields_matching(name))
                .filter(|field| has_terms(field) && field.indexed)
                .collect());
        }
        let fields = query.fields.iter().filter_map(|name| mapping.field(name));
        match fields.clone().find(|field| query.fail_on_unsupported_field && !has_terms(field)) {
            Some(field) => Err(Error::illegal_argument(format!(
                "more_like_this only supports text/keyword fields: [{}]",
                field.name
            ))),
            None => Ok(fields.filter(|field| has_terms(field) && field.indexed).collect()),
        }
    }

    fn bag<'e>(
        &self,
        query: &MoreLikeThisQuery,
        field: &Field,
        examples: impl Iterator<Item = &'e Example>,
    ) -> Result<Bag> {
        let (indexing, searching) = match &field.kind {
            FieldKind::Text { analyzer, search_analyzer, .. } => {
                (Some(analyzer.clone()), Some(search_analyzer.clone()))
            }
            _ => (None, None),
        };
        let mut bag = Bag::new();
        for example in examples {
            let (texts, analyzer) = match example {
                Example::Text(text) => (
                    vec![text.as_str().into()],
                    self.analyzer("more_like_this", query.analyzer.as_ref())?.or(searching.clone()),
                ),
                Example::Document { source: None, .. } => {
                    return Err(Error::unsupported("a query that looks up a document, in this place,"));
                }
                Example::Document { fields: Some(only), .. } if !only.contains(&field.name) => continue,
                Example::Document { source: Some(source), analyzers, .. } => {
                    let own = analyzers.iter().find(|(name, _)| *name == field.name).map(|(_, analyzer)| analyzer);
                    let values =
                        self.context.mapping.source_paths(field).into_iter().flat_map(|path| scalars_at(source, path));
                    (values.map(java::text).collect(), self.analyzer("more_like_this", own)?.or(indexing.clone()))
                }
            };
            for text in texts {
                self.context.cancel.check()?;
                match &analyzer {
                    Some(analyzer) => {
                        _ = analyzer.analyze(&text, &mut |token| *bag.entry(token.term.to_owned()).or_default() += 1)?
                    }
                    None => *bag.entry(normalized(field, &text)?).or_default() += 1,
                }
            }
        }
        Ok(bag)
    }

    fn telling_terms(
        &self,
        query: &MoreLikeThisQuery,
        (like, unlike): (Bag, &Bag),
        fields: &[&'a Field],
    ) -> Result<Vec<Expr<'a>>> {
        let (snapshot, mut scored) = (self.context.snapshot, Vec::new());
        let lengths = query.min_word_length..=Some(query.max_word_length).filter(|&most| most > 0).unwrap_or(u32::MAX);
        for (term, count) in like {
            self.context.cancel.check()?;
            let is_noise = !lengths.contains(&(term.encode_utf16().count() as u32))
                || query.stop_words.contains(&term)
                || unlike.contains_key(&term);
            if is_noise || count < query.min_term_freq {
                continue;
            }
            let each = fields
                .iter()
                .rev()
                .map(|&field| Ok((FoundTerm::find(snapshot, field.id, term.as_bytes())?.doc_freq(), field)));
            let commonest = each.collect::<Result<Vec<_>>>()?.into_iter().max_by_key(|&(doc_freq, _)| doc_freq);
            let allowed = u64::from(query.min_doc_freq.max(1))..=query.max_doc_freq.into();
            if let Some((doc_freq, field)) = commonest.filter(|(doc_freq, _)| allowed.contains(doc_freq)) {
                let idf = ((snapshot.live_docs() + 1) as f64 / (doc_freq + 1) as f64).ln() + 1.0;
                scored.push((count as f32 * idf as f32, Expr::Term(field, term.into())));
            }
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.truncate(query.max_query_terms as usize);
        let least = scored.last().map_or(1.0, |(score, _)| *score);
        let boost = |score: f32| {
            if query.boost_terms > 0.0 {
                (query.boost_terms * score / least).clamp(0.0, f32::MAX).max(0.0)
            } else {
                1.0
            }
        };
        Ok(scored.into_iter().map(|(score, term)| term.boosted(boost(score))).collect())
    }
}
