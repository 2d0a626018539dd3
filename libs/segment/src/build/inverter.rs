//! Turns one field's tokens, in document order, into postings, in term order.
//!
//! Adding a token is one hash lookup and one append. The inversion is a counting sort at the end, which touches memory
//! far less than growing a list for each term does.

use shoal_model::Result;
use shoal_rows::{KeywordOptions, TextOptions, Tokens};

use super::term_table::{Spellings, TermTable};
use crate::column::ColumnWriter;
use crate::directory::{ColumnEntry, FieldEntry, TermLayout, TermsEntry};
use crate::file::FileWriter;
use crate::postings::PostingsWriter;
use crate::terms::TermsWriter;
use crate::{DocId, norms};

pub struct Inverter {
    layout: TermLayout,
    has_norms: bool,
    counts_overlaps: bool,
    table: TermTable,
    /// Each document with a value, and where its tokens start.
    docs: Vec<(DocId, u32)>,
    /// The term number of each token.
    tokens: Vec<u32>,
    /// The position of each token of a text field.
    positions: Vec<u32>,
}

impl Inverter {
    pub fn text(options: TextOptions) -> Box<Self> {
        let TextOptions { frequencies, positions, norms, counts_overlaps } = options;
        let layout = TermLayout { postings: true, frequencies: frequencies || positions, positions, ordinals: false };
        Box::new(Self { has_norms: norms, counts_overlaps, ..Self::new(layout) })
    }

    pub fn keyword(options: KeywordOptions) -> Box<Self> {
        let KeywordOptions { postings, column } = options;
        Box::new(Self::new(TermLayout { postings, frequencies: false, positions: false, ordinals: column }))
    }

    fn new(layout: TermLayout) -> Self {
        let table = TermTable::default();
        Self {
            layout,
            has_norms: false,
            counts_overlaps: false,
            table,
            docs: Vec::new(),
            tokens: Vec::new(),
            positions: Vec::new(),
        }
    }

    #[inline]
    pub fn add_keyword(&mut self, doc: DocId, term: &[u8]) {
        self.enter(doc);
        self.tokens.push(self.table.intern(term));
    }

    pub fn add_text(&mut self, doc: DocId, tokens: Tokens<'_>) {
        self.enter(doc);
        for token in tokens {
            self.tokens.push(self.table.intern(token.term));
            self.positions.push(token.position);
        }
    }

    #[inline]
    fn enter(&mut self, doc: DocId) {
        if self.docs.last().is_none_or(|&(last, _)| last != doc) {
            self.docs.push((doc, self.tokens.len() as u32));
        }
    }

    pub fn write(mut self, field: u32, num_docs: u32, file: &mut FileWriter<'_>) -> Result<FieldEntry> {
        let spellings = std::mem::take(&mut self.table).into_spellings();
        let order = spellings.sorted();
        let mut ordinals = vec![0; order.len()];
        (0..).zip(&order).for_each(|(ord, &id)| ordinals[id as usize] = ord);
        self.tokens.iter_mut().for_each(|token| *token = ordinals[*token as usize]);
        if !self.layout.frequencies {
            self.keep_distinct_terms();
        }

        let norms = if self.has_norms { self.norms(num_docs) } else { Vec::new() };
        Ok(FieldEntry {
            field,
            terms: Some(self.write_terms(&spellings, &order, &norms, file)?),
            norms: self.has_norms.then(|| norms::write(file, &norms)).transpose()?,
            column: self.write_column(num_docs, file)?,
        })
    }

    /// Each document with a value, and the range of its tokens.
    fn spans(&self) -> impl Iterator<Item = (DocId, std::ops::Range<usize>)> {
        let ends = self.docs.iter().skip(1).map(|&(_, start)| start as usize).chain([self.tokens.len()]);
        self.docs.iter().zip(ends).map(|(&(doc, start), end)| (doc, start as usize..end))
    }

    /// Without frequencies a term counts once in a document, also towards its length.
    fn keep_distinct_terms(&mut self) {
        self.positions = Vec::new();
        let mut kept = 0;
        for index in 0..self.docs.len() {
            let start = std::mem::replace(&mut self.docs[index].1, kept as u32) as usize;
            let end = self.docs.get(index + 1).map_or(self.tokens.len(), |&(_, next)| next as usize);
            if end - start > 1 {
                self.tokens[start..end].sort_unstable();
            }
            let mut last = None;
            for at in start..end {
                let token = self.tokens[at];
                self.tokens[kept] = token;
                kept += usize::from(last.replace(token) != Some(token));
            }
        }
        self.tokens.truncate(kept);
    }

    fn norms(&self, num_docs: u32) -> Vec<u8> {
        let mut norms = vec![0; num_docs as usize];
        for (doc, span) in self.spans() {
            // Tokens stacked on one position, as synonyms are, count once.
            let positions = self.positions.get(span.clone()).filter(|_| !self.counts_overlaps).unwrap_or_default();
            let stacked = positions.windows(2).filter(|pair| pair[0] == pair[1]).count();
            norms[doc as usize] = norms::encode_length((span.len() - stacked) as u32);
        }
        norms
    }

    /// Every token's document and position, grouped by term, and where each term's end.
    fn invert(&self, term_count: usize) -> (Vec<[u32; 2]>, Vec<u32>) {
        let mut next = vec![0_u32; term_count];
        self.tokens.iter().for_each(|&ord| next[ord as usize] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut occurrences = vec![[0; 2]; self.tokens.len()];
        for (doc, span) in self.spans() {
            for at in span {
                let slot = &mut next[self.tokens[at] as usize];
                occurrences[*slot as usize] = [doc, self.positions.get(at).copied().unwrap_or(0)];
                *slot += 1;
            }
        }
        (occurrences, next)
    }

    fn write_terms(
        &self,
        spellings: &Spellings,
        order: &[u32],
        norms: &[u8],
        file: &mut FileWriter<'_>,
    ) -> Result<TermsEntry> {
        let mut terms = TermsWriter::new(self.layout, file.position());
        if self.layout.postings {
            let (occurrences, ends) = self.invert(order.len());
            let mut postings = PostingsWriter::new(self.layout, norms);
            let mut start = 0;
            for (&id, end) in order.iter().zip(ends) {
                for in_doc in occurrences[start..end as usize].chunk_by(|a, b| a[0] == b[0]) {
                    if self.layout.positions {
                        let mut last = 0;
                        let gaps =
                            in_doc.iter().map(|&[_, position]| position - std::mem::replace(&mut last, position));
                        postings.push_position_gaps(gaps);
                    }
                    postings.push(in_doc[0][0], in_doc.len() as u32);
                }
                terms.push(spellings.get(id), postings.end_term(file)?);
                start = end as usize;
            }
        } else {
            for &id in order {
                terms.push(spellings.get(id), None);
            }
        }
        let doc_count = self.spans().filter(|(_, span)| !span.is_empty()).count();
        terms.finish(file, doc_count as u32, self.tokens.len() as u64)
    }

    fn write_column(&self, num_docs: u32, file: &mut FileWriter<'_>) -> Result<ColumnEntry> {
        let mut column = ColumnWriter::new(file, num_docs);
        for (doc, span) in self.spans() {
            if self.layout.ordinals {
                self.tokens[span].iter().try_for_each(|&ord| column.push(doc, ord.into()))?;
            } else {
                column.push(doc, 0)?;
            }
        }
        column.finish()
    }
}
