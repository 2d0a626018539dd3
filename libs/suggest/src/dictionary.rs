//! The terms of one field, over all the segments of a shard. Deleted documents count until they are merged away.

use std::collections::BTreeMap;

use shoal_mapping::{Field, FieldKind};
use shoal_model::Result;
use shoal_search::{Edits, Neighbours, ShardContext};
use shoal_segment::Terms;

pub(crate) struct Dictionary<'a> {
    context: &'a ShardContext<'a>,
    segments: Vec<Terms<'a>>,
    /// Of the whole shard.
    pub documents: u64,
}

impl<'a> Dictionary<'a> {
    pub fn open(field: &Field, context: &'a ShardContext<'a>) -> Result<Self> {
        let (all, mut segments) = (&context.snapshot.segments, Vec::new());
        for live in all.iter().filter(|_| matches!(field.kind, FieldKind::Text { .. } | FieldKind::Keyword { .. })) {
            segments.extend(live.segment.terms(field.id)?.filter(Terms::has_postings));
        }
        Ok(Self { context, segments, documents: all.iter().map(|live| u64::from(live.segment.num_docs())).sum() })
    }

    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    pub fn total_tokens(&self) -> u64 {
        self.segments.iter().map(Terms::total_tokens).sum()
    }

    /// Lucene knows it only for a shard of one segment, and otherwise takes the number of documents.
    pub fn distinct_terms(&self) -> u64 {
        match &*self.segments {
            [only] if self.context.snapshot.segments.len() == 1 => only.term_count().into(),
            _ => self.documents,
        }
    }

    pub fn documents_with(&self, term: &str) -> u64 {
        self.segments.iter().filter_map(|terms| terms.get(term.as_bytes())).map(|info| u64::from(info.doc_freq)).sum()
    }

    pub fn occurrences(&self, term: &str) -> Result<u64> {
        self.context.cancel.check()?;
        self.segments
            .iter()
            .map(|terms| terms.get(term.as_bytes()).map_or(Ok(0), |info| terms.total_term_freq(&info)))
            .sum()
    }

    /// The terms within some edits of a word, each with its distance and how many documents have it.
    pub fn near(&self, word: &str, edits: &Edits) -> Result<BTreeMap<String, (u8, u64)>> {
        let (neighbours, mut found) = (Neighbours::new(word, edits)?, BTreeMap::new());
        for terms in &self.segments {
            neighbours.find(*terms, self.context.cancel, &mut |term, info, distance| {
                found.entry(String::from_utf8_lossy(term).into_owned()).or_insert((distance, 0)).1 +=
                    u64::from(info.doc_freq);
            })?;
        }
        Ok(found)
    }
}
