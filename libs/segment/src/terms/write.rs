use shoal_model::Result;

use super::entries::Entries;
use super::{BLOCK, LONG, shared_prefix, sort_key};
use crate::directory::{TermLayout, TermsEntry};
use crate::file::FileWriter;
use crate::postings::Location;
use crate::{DocId, varint};

pub struct TermsWriter {
    layout: TermLayout,
    blocks: Vec<u8>,
    offsets: Vec<u64>,
    count: u32,
    sum_doc_freq: u64,
    previous: Vec<u8>,
    previous_only_doc: DocId,
    /// Postings lie end to end, so a block records only where its first term's start.
    postings_end: u64,
}

impl TermsWriter {
    /// The first postings will be written at `postings_start`.
    pub fn new(layout: TermLayout, postings_start: u64) -> Self {
        Self {
            layout,
            blocks: Vec::new(),
            offsets: Vec::new(),
            count: 0,
            sum_doc_freq: 0,
            previous: Vec::new(),
            previous_only_doc: 0,
            postings_end: postings_start,
        }
    }

    /// Adds the next term in byte order, with its postings if the field has any. Returns its ordinal.
    pub fn push(&mut self, term: &[u8], postings: Option<(u32, Location)>) -> u32 {
        if self.count.is_multiple_of(BLOCK) {
            self.offsets.push(self.blocks.len() as u64);
            varint::write(&mut self.blocks, self.postings_end);
            self.previous.clear();
            self.previous_only_doc = 0;
        }
        self.push_term(term);
        match postings {
            None => {}
            Some((_, Location::OnlyDoc(doc))) => {
                let distance = i64::from(doc) - i64::from(self.previous_only_doc);
                varint::write(&mut self.blocks, varint::zigzag(distance) << 1 | 1);
                self.previous_only_doc = doc;
            }
            Some((doc_freq, Location::Stored { start, docs_len, positions_len })) => {
                assert_eq!(start, self.postings_end, "postings must lie end to end");
                varint::write(&mut self.blocks, u64::from(doc_freq) << 1);
                varint::write(&mut self.blocks, docs_len);
                if self.layout.positions {
                    varint::write(&mut self.blocks, positions_len);
                }
                self.postings_end += docs_len + positions_len;
            }
        }
        self.sum_doc_freq += postings.map_or(0, |(doc_freq, _)| u64::from(doc_freq));
        self.count += 1;
        self.count - 1
    }

    /// Writes how many bytes to drop from the end of the last term, and the bytes to add.
    fn push_term(&mut self, term: &[u8]) {
        let kept = shared_prefix(&self.previous, term);
        let (dropped, added) = (self.previous.len() - kept, &term[kept..]);
        self.blocks.push((dropped.min(LONG) << 4 | added.len().min(LONG)) as u8);
        for rest in [dropped, added.len()].into_iter().filter_map(|length| length.checked_sub(LONG)) {
            varint::write(&mut self.blocks, rest as u64);
        }
        self.blocks.extend_from_slice(added);
        self.previous.truncate(kept);
        self.previous.extend_from_slice(added);
    }

    pub fn finish(self, file: &mut FileWriter<'_>, doc_count: u32, total_tokens: u64) -> Result<TermsEntry> {
        let first_term = |offset: &u64| Entries::first_term(&self.blocks[*offset as usize..]);
        let shared = self.offsets.first().map_or(0, |offset| shared_prefix(first_term(offset), &self.previous));
        let start = file.write(&self.blocks)?.start;
        let keys = self.offsets.iter().map(|offset| sort_key(&first_term(offset)[shared..]));
        for word in keys.chain(self.offsets.iter().copied()) {
            file.write(&word.to_le_bytes())?;
        }
        Ok(TermsEntry {
            layout: self.layout,
            dictionary: file.since(start),
            term_count: self.count,
            shared_prefix: shared as u32,
            doc_count,
            total_tokens,
            sum_doc_freq: self.sum_doc_freq,
        })
    }
}
