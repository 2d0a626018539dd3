//! Finding the terms of a selection in one segment, and the cheapest way to their documents.

use std::sync::Arc;

use shoal_model::Result;
use shoal_resources::Cancel;
use shoal_segment::{DocId, DocSet, TermInfo, Terms};

use crate::node::ValueRange;
use crate::selection::Selection;

/// Up to so many terms are read as they are needed. More are first gathered into a set.
const FEW_TERMS: u32 = 8;
/// Opening a term's postings costs about as much as scanning so many column values.
const OPENING_COST: u64 = 128;

#[derive(Clone)]
pub enum Expansion {
    Few(Vec<TermInfo>),
    /// To be looked for in the column.
    Ordinals(Vec<ValueRange>),
    Set(Arc<DocSet>),
}

impl Expansion {
    pub fn new(selection: &Selection, terms: Terms<'_>, max_doc: DocId, cancel: &Cancel) -> Result<Self> {
        let ordinals = selection.ordinals(terms, cancel)?;
        let count: u32 = ordinals.iter().map(|(low, high)| (high - low + 1) as u32).sum();
        let postings_per_term = terms.total_tokens() / u64::from(terms.term_count().max(1));
        let scanning_is_cheaper = count > FEW_TERMS
            && ordinals.len() == 1
            && u64::from(count) * (OPENING_COST + 2 * postings_per_term) > u64::from(max_doc);
        if !terms.has_postings() || (terms.has_ordinals() && scanning_is_cheaper) {
            return Ok(Self::Ordinals(ordinals));
        }
        let mut cursor = terms.cursor();
        let infos = ordinals.iter().flat_map(|&(low, high)| low..=high).filter_map(|ord| cursor.seek_ord(ord as u32));
        if count <= FEW_TERMS {
            return Ok(Self::Few(infos.collect()));
        }
        let mut set = DocSet::new(max_doc);
        for info in infos {
            cancel.check()?;
            add_documents(terms, &info, &mut set)?;
        }
        Ok(Self::Set(Arc::new(set)))
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Few(infos) => size_of_val(infos.as_slice()),
            Self::Ordinals(ranges) => size_of_val(ranges.as_slice()),
            Self::Set(set) => size_of_val(set.words()),
        }
    }
}

fn add_documents(terms: Terms<'_>, info: &TermInfo, set: &mut DocSet) -> Result<()> {
    if let Some(doc) = info.only_doc() {
        set.insert(doc);
        return Ok(());
    }
    let mut postings = terms.postings(info)?;
    while let docs @ [_, ..] = postings.block_docs() {
        docs.iter().for_each(|&doc| _ = set.insert(doc));
        postings.advance_by(docs.len());
    }
    Ok(())
}
