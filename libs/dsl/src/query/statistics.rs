//! The statistics that scores depend on, in a form that adds up across shards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Deleted documents count, as they do in Lucene.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    pub max_doc: u64,
    /// By name, as indices number their fields differently.
    pub fields: BTreeMap<String, (FieldStatistics, BTreeMap<String, u64>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldStatistics {
    /// The documents that have a term in the field.
    pub doc_count: u64,
    pub total_tokens: u64,
}

impl Statistics {
    pub fn merge(&mut self, other: Self) {
        self.max_doc += other.max_doc;
        for (name, (more, doc_freqs)) in other.fields {
            let (field, known) = self.fields.entry(name).or_default();
            field.doc_count += more.doc_count;
            field.total_tokens += more.total_tokens;
            doc_freqs.into_iter().for_each(|(term, doc_freq)| *known.entry(term).or_default() += doc_freq);
        }
    }

    /// Adds what another query found in the same shard, where [`Self::merge`] would count the shard twice.
    pub fn include(&mut self, other: Self) {
        self.max_doc = other.max_doc;
        for (name, (field, doc_freqs)) in other.fields {
            self.fields.entry(name).or_insert((field, BTreeMap::new())).1.extend(doc_freqs);
        }
    }
}
