//! Merging the dictionaries and postings of one field.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use shoal_model::Result;
use shoal_rows::FieldId;

use super::Input;
use crate::directory::{TermLayout, TermsEntry};
use crate::file::FileWriter;
use crate::postings::PostingsWriter;
use crate::terms::TermsWriter;
use crate::{DocId, DocSet, TermCursor, TermInfo, Terms};

pub struct MergedTerms {
    pub entry: TermsEntry,
    /// For each input, the new ordinal of each of its terms. Empty unless the column holds ordinals.
    pub ordinals: Vec<Vec<u32>>,
}

pub fn merge(
    inputs: &[&Input<'_>],
    field: FieldId,
    num_docs: u32,
    norms: &[u8],
    file: &mut FileWriter<'_>,
) -> Result<Option<MergedTerms>> {
    let layout = inputs.iter().find_map(|input| Some(input.segment.entry(field)?.terms.as_ref()?.layout));
    let Some(layout) = layout else { return Ok(None) };
    let mut sink = Sink::new(layout, num_docs, norms);
    let mut heads = BinaryHeap::new();
    for (index, input) in inputs.iter().enumerate() {
        let Some(terms) = input.segment.terms(field)? else { continue };
        let mut cursor = terms.cursor();
        let used = if layout.postings { None } else { Some(sink.scan_column(input, field, &terms)?) };
        heads.extend(cursor.advance().map(|info| Box::new(Head { index, terms, cursor, info, used })));
    }

    let mut writer = TermsWriter::new(layout, file.position());
    let mut ordinals = vec![Vec::new(); if layout.ordinals { inputs.len() } else { 0 }];
    let (mut term, mut next_ord) = (Vec::new(), 0);
    while let Some(first) = heads.peek() {
        term.clear();
        term.extend_from_slice(first.cursor.term());
        let mut used = false;
        while let Some(mut head) = heads.peek_mut().filter(|head| head.cursor.term() == term) {
            match &head.used {
                Some(terms) => used |= terms.contains(head.info.ord),
                None => sink.copy_postings(inputs[head.index], &head.terms, &head.info)?,
            }
            // If the term turns out to have no live document, nothing looks its new ordinal up.
            ordinals.get_mut(head.index).into_iter().for_each(|new| new.push(next_ord));
            match head.cursor.advance() {
                Some(info) => head.info = info,
                None => drop(PeekMut::pop(head)),
            }
        }
        let postings = if layout.postings { sink.postings.end_term(file)? } else { None };
        if used || postings.is_some() {
            next_ord = writer.push(&term, postings) + 1;
        }
    }
    let entry = writer.finish(file, sink.docs_with_terms.len(), sink.total_tokens)?;
    Ok(Some(MergedTerms { entry, ordinals }))
}

/// An input's next term. The greatest head is the least term, and among equals the earliest input.
struct Head<'a> {
    index: usize,
    terms: Terms<'a>,
    cursor: TermCursor<'a>,
    info: TermInfo,
    /// In a field without postings, the ordinals that live documents have.
    used: Option<DocSet>,
}

impl Ord for Head<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (other.cursor.term(), other.index).cmp(&(self.cursor.term(), self.index))
    }
}

impl PartialOrd for Head<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for Head<'_> {}

/// Takes the live postings, and counts the field's statistics exactly.
struct Sink<'a> {
    layout: TermLayout,
    postings: PostingsWriter<'a>,
    docs_with_terms: DocSet,
    total_tokens: u64,
    gaps: Vec<u32>,
}

impl<'a> Sink<'a> {
    fn new(layout: TermLayout, num_docs: u32, norms: &'a [u8]) -> Self {
        let postings = PostingsWriter::new(layout, norms);
        Self { layout, postings, docs_with_terms: DocSet::new(num_docs), total_tokens: 0, gaps: Vec::new() }
    }

    fn scan_column(&mut self, input: &Input<'_>, field: FieldId, terms: &Terms<'_>) -> Result<DocSet> {
        let mut used = DocSet::new(terms.term_count());
        if let Some(column) = input.segment.column(field)?.filter(|_| self.layout.ordinals) {
            input.for_each_value(column, |doc, ord| {
                used.insert(ord as u32);
                self.count(doc, 1);
                Ok(())
            })?;
        }
        Ok(used)
    }

    fn copy_postings(&mut self, input: &Input<'_>, terms: &Terms<'_>, info: &TermInfo) -> Result<()> {
        if let Some(doc) = info.only_doc() {
            input.new_doc(doc).into_iter().for_each(|doc| self.push(doc, 1));
            return Ok(());
        }
        let mut source = terms.open_postings(info, self.layout.positions)?;
        while !source.block_docs().is_empty() {
            let packed_gaps = self.layout.positions.then(|| source.position_gaps());
            let (docs, freqs) = source.block_docs_and_freqs();
            if let Some(packed) = packed_gaps {
                self.gaps.resize(freqs.iter().sum::<u32>() as usize, 0);
                packed.unpack(0, &mut self.gaps, |gap| gap as u32);
            }
            let mut start = 0;
            for (&doc, &freq) in docs.iter().zip(freqs) {
                let gaps = start..start + freq as usize;
                start = gaps.end;
                let Some(doc) = input.new_doc(doc) else { continue };
                if self.layout.positions {
                    self.postings.push_position_gaps(self.gaps[gaps].iter().copied());
                }
                self.push(doc, freq);
            }
            let passed = docs.len();
            source.advance_by(passed);
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, doc: DocId, freq: u32) {
        self.postings.push(doc, freq);
        self.count(doc, freq);
    }

    #[inline]
    fn count(&mut self, doc: DocId, freq: u32) {
        self.docs_with_terms.insert(doc);
        self.total_tokens += u64::from(freq);
    }
}
