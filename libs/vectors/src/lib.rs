//! Term vectors: the terms of one document, with their places and their statistics in its shard. None are stored; the
//! source is analysed again.

mod request;

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};
use shoal_analysis::{Analyzer, Utf16Offsets, utf16_len};
use shoal_dsl::json::scalar_text;
use shoal_mapping::{Field, FieldKind, TermVector};
use shoal_model::{Error, Result};
use shoal_search::ShardContext;
use shoal_segment::Terms;

use crate::request::Filter;
pub use crate::request::VectorRequest;

const MAX_TOKENS: usize = 200_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The shard's statistics count it.
    Searchable,
    /// It is written but not yet refreshed, so its own terms are added to the statistics.
    Pending,
    /// It came with the request.
    Artificial,
}

#[derive(Default)]
struct Term {
    frequency: u64,
    tokens: Vec<Value>,
    documents: u64,
    score: Option<f32>,
}

impl VectorRequest {
    /// An estimate of the memory that `run` takes.
    pub fn bytes_needed(source: &[u8]) -> usize {
        32 * source.len() + 512 * (source.len() / 4).min(MAX_TOKENS)
    }

    /// The object that an answer has under `term_vectors`.
    pub fn run(&self, source: &[u8], origin: Origin, context: &ShardContext<'_>) -> Result<Map<String, Value>> {
        let unreadable = |error| Error::illegal_argument(format!("the document's source cannot be read: {error}"));
        let source: &Value = &serde_json::from_slice(source).map_err(unreadable)?;
        let everything = ["*".to_owned()];
        let patterns = self.fields.as_deref().unwrap_or(&everything);
        let fields = patterns.iter().flat_map(|pattern| context.mapping.fields_matching(pattern));
        let (mut all, mut room) = (Map::new(), MAX_TOKENS);
        for field in BTreeMap::from_iter(fields.map(|field| (&field.name, field))).into_values() {
            let mapped = match &field.kind {
                _ if field.is_metadata() || !field.indexed || field.nested.is_some() => continue,
                FieldKind::Text { features, .. } => features.term_vector,
                FieldKind::Keyword { .. } => None,
                _ => continue,
            };
            let is_wanted = mapped.is_some() || self.fields.is_some() || origin == Origin::Artificial;
            let Some((own, gap)) = context.mapping.index_analyzer(field).filter(|_| is_wanted) else { continue };
            let chosen =
                self.analyzers.get(&field.name).map(|name| context.mapping.analyzers().named(name)).transpose()?;
            let has = mapped.filter(|_| chosen.is_none() && origin != Origin::Artificial);
            let shown = TermVector {
                positions: self.positions && has.is_none_or(|has| has.positions),
                offsets: self.offsets && has.is_none_or(|has| has.offsets),
                payloads: self.payloads && has.is_some_and(|has| has.payloads),
            };
            let values = context.mapping.fetcher(field, None)?.fetch(source);
            let terms = analyze(&values, &chosen.unwrap_or(own), gap, shown, &mut room)?;
            if !terms.is_empty() {
                all.insert(field.name.clone(), self.describe(field, terms, origin, context)?);
            }
        }
        Ok(all)
    }

    fn describe(
        &self,
        field: &Field,
        mut terms: BTreeMap<String, Term>,
        origin: Origin,
        context: &ShardContext<'_>,
    ) -> Result<Value> {
        let segments = context.snapshot.segments.iter().filter_map(|live| live.segment.terms(field.id).transpose());
        let (segments, pending) = (segments.collect::<Result<Vec<Terms<'_>>>>()?, u64::from(origin == Origin::Pending));
        let documents = pending + segments.iter().map(|it| u64::from(it.doc_count())).sum::<u64>();
        let mut described = Map::new();
        if self.field_statistics {
            let pairs = pending * terms.len() as u64 + segments.iter().map(Terms::sum_doc_freq).sum::<u64>();
            let tokens =
                terms.values().map(|term| pending * term.frequency).chain(segments.iter().map(Terms::total_tokens));
            described.insert(
                "field_statistics".into(),
                json!({"sum_doc_freq": pairs, "doc_count": documents, "sum_ttf": tokens.sum::<u64>()}),
            );
        }
        for (text, term) in terms.iter_mut().filter(|_| self.term_statistics || self.filter.is_some()) {
            context.cancel.check()?;
            term.documents = pending
                + segments
                    .iter()
                    .filter_map(|it| it.get(text.as_bytes()))
                    .map(|info| u64::from(info.doc_freq))
                    .sum::<u64>();
        }
        if let Some(filter) = &self.filter {
            terms = best(terms, filter, documents);
        }
        let mut listed = Map::new();
        for (text, term) in terms {
            let mut entry = Map::new();
            if self.term_statistics && term.documents > 0 {
                context.cancel.check()?;
                let counts = segments.iter().filter_map(|it| Some(it.total_term_freq(&it.get(text.as_bytes())?)));
                let total = pending * term.frequency + counts.sum::<Result<u64>>()?;
                entry.extend([("doc_freq".into(), term.documents.into()), ("ttf".into(), total.into())]);
            }
            entry.insert("term_freq".into(), term.frequency.into());
            entry.extend((!term.tokens.is_empty()).then(|| ("tokens".into(), term.tokens.into())));
            // By way of its shortest digits, so that it does not gain more as a double.
            entry.extend(term.score.map(|score| ("score".into(), score.to_string().parse::<f64>().ok().into())));
            listed.insert(text, entry.into());
        }
        described.insert("terms".into(), listed.into());
        Ok(described.into())
    }
}

fn analyze(
    values: &[Value],
    analyzer: &Analyzer,
    gap: u32,
    shown: TermVector,
    room: &mut usize,
) -> Result<BTreeMap<String, Term>> {
    let (mut terms, mut first_position, mut first_offset) = (BTreeMap::<_, Term>::new(), 0u64, 0);
    for text in values.iter().filter_map(scalar_text) {
        let mut offsets = Utf16Offsets::new(&text, first_offset);
        let used = analyzer.try_analyze(&text, &mut |token| {
            let too_many = || {
                Error::illegal_argument(format!("the term vectors of a document may have at most {MAX_TOKENS} tokens"))
            };
            *room = room.checked_sub(1 + token.term.len() / 256).ok_or_else(too_many)?;
            let (term, mut place) = (terms.entry(token.term.to_owned()).or_default(), Map::new());
            term.frequency += u64::from(token.frequency);
            place.extend(
                shown.positions.then(|| ("position".into(), (first_position + u64::from(token.position)).into())),
            );
            for (key, offset) in [("start_offset", token.start), ("end_offset", token.end)] {
                place.extend(shown.offsets.then(|| (key.into(), offsets.at(offset).into())));
            }
            place.extend(
                token
                    .payload
                    .filter(|_| shown.payloads)
                    .map(|bytes| ("payload".into(), BASE64_STANDARD.encode(bytes).into())),
            );
            term.tokens.extend((!place.is_empty()).then(|| Value::from(place)));
            Ok(())
        })?;
        first_position += u64::from(used) + u64::from(gap);
        first_offset = offsets.at(text.len()) + 1;
    }
    Ok(terms)
}

fn best(terms: BTreeMap<String, Term>, filter: &Filter, documents: u64) -> BTreeMap<String, Term> {
    let fits = |(text, term): &(String, Term)| {
        filter.term_freq.contains(&term.frequency)
            && filter.doc_freq.contains(&term.documents)
            && filter.length.contains(&(utf16_len(text) as u64))
    };
    let mut kept: Vec<_> = terms.into_iter().filter(fits).collect();
    for (_, term) in &mut kept {
        let idf = ((documents + 1) as f64 / (term.documents + 1) as f64).ln() + 1.0;
        term.score = Some(term.frequency as f32 * idf as f32);
    }
    kept.sort_by(|a, b| b.1.score.unwrap_or(0.0).total_cmp(&a.1.score.unwrap_or(0.0)));
    kept.into_iter().take(filter.count).collect()
}
