use bitpacking::{BitPacker, BitPacker4x};
use shoal_model::{Error, ErrorKind, Result};

use super::impacts::Frontier;
use super::{IMPACTS_FROM_DOCS, Location, POSTINGS_BLOCK};
use crate::directory::TermLayout;
use crate::file::FileWriter;
use crate::{DocId, bits};

/// Writes the postings of one term after another.
pub struct PostingsWriter<'a> {
    layout: TermLayout,
    /// One for each document of the segment; empty if the field has none.
    norms: &'a [u8],
    packer: BitPacker4x,

    docs: [DocId; POSTINGS_BLOCK],
    /// Each frequency less one, so that a block of ones takes no bits.
    extra_freqs: [u32; POSTINGS_BLOCK],
    position_gaps: Vec<u32>,
    filled: usize,
    block_frontier: Frontier,

    doc_freq: u32,
    previous_block_end: Option<DocId>,
    term_frontier: Frontier,
    last_docs: Vec<u8>,
    skip_entries: Vec<u8>,
    blocks: Vec<u8>,
    positions: Vec<u8>,
}

impl<'a> PostingsWriter<'a> {
    pub fn new(layout: TermLayout, norms: &'a [u8]) -> Self {
        Self {
            layout,
            norms,
            packer: BitPacker4x::new(),
            docs: [0; POSTINGS_BLOCK],
            extra_freqs: [0; POSTINGS_BLOCK],
            position_gaps: Vec::new(),
            filled: 0,
            block_frontier: Frontier::new(),
            doc_freq: 0,
            previous_block_end: None,
            term_frontier: Frontier::new(),
            last_docs: Vec::new(),
            skip_entries: Vec::new(),
            blocks: Vec::new(),
            positions: Vec::new(),
        }
    }

    /// Gives the next document a position, as its distance from that document's last one, or from 0.
    #[inline]
    pub fn push_position_gaps(&mut self, gaps: impl IntoIterator<Item = u32>) {
        self.position_gaps.extend(gaps);
    }

    /// Documents must ascend. With positions, push `freq` gaps first.
    #[inline]
    pub fn push(&mut self, doc: DocId, freq: u32) {
        self.docs[self.filled] = doc;
        self.extra_freqs[self.filled] = freq - 1;
        self.filled += 1;
        if self.filled == POSTINGS_BLOCK {
            self.end_block();
        }
    }

    /// The term's document count and where it went; nothing if no document was pushed.
    pub fn end_term(&mut self, file: &mut FileWriter<'_>) -> Result<Option<(u32, Location)>> {
        if self.doc_freq == 0 && self.filled == 1 && !self.layout.frequencies {
            self.filled = 0;
            return Ok(Some((1, Location::OnlyDoc(self.docs[0]))));
        }
        if self.filled > 0 {
            self.end_block();
        }
        let doc_freq = std::mem::take(&mut self.doc_freq);
        if u32::try_from(self.blocks.len().max(self.positions.len())).is_err() {
            return Err(Error::new(ErrorKind::IllegalState, "the postings of one term would pass 4 GiB in a segment"));
        }
        let start = file.position();
        if self.layout.frequencies && doc_freq >= IMPACTS_FROM_DOCS {
            file.write(&self.term_frontier.take(None).0)?;
        }
        if doc_freq as usize > POSTINGS_BLOCK {
            file.write(&self.last_docs)?;
            file.write(&self.skip_entries)?;
        }
        file.write(&self.blocks)?;
        let docs_len = file.position() - start;
        let positions_len = file.write(&self.positions)?.len;
        self.previous_block_end = None;
        [&mut self.last_docs, &mut self.skip_entries, &mut self.blocks, &mut self.positions]
            .into_iter()
            .for_each(Vec::clear);
        Ok((doc_freq > 0).then_some((doc_freq, Location::Stored { start, docs_len, positions_len })))
    }

    fn end_block(&mut self) {
        let count = std::mem::take(&mut self.filled);
        self.doc_freq += count as u32;
        if self.doc_freq >= IMPACTS_FROM_DOCS {
            self.add_skip_entry(count);
        }
        self.pack_docs(count);
        if self.layout.frequencies {
            self.pack_freqs(count);
        }
        if self.layout.positions {
            pack_with_width(self.position_gaps.iter().copied(), &mut self.positions);
            self.position_gaps.clear();
        }
        self.previous_block_end = Some(self.docs[count - 1]);
    }

    fn add_skip_entry(&mut self, count: usize) {
        self.last_docs.extend_from_slice(&self.docs[count - 1].to_le_bytes());
        self.skip_entries.extend_from_slice(&(self.blocks.len() as u32).to_le_bytes());
        if self.layout.positions {
            self.skip_entries.extend_from_slice(&(self.positions.len() as u32).to_le_bytes());
        }
        if self.layout.frequencies {
            for (&doc, extra) in self.docs[..count].iter().zip(&self.extra_freqs) {
                self.block_frontier.add(extra + 1, self.norms.get(doc as usize).copied().unwrap_or(1));
            }
            self.skip_entries.extend_from_slice(&self.block_frontier.take(Some(&mut self.term_frontier)).0);
        }
    }

    fn pack_docs(&mut self, count: usize) {
        let previous = self.previous_block_end;
        if count == POSTINGS_BLOCK {
            let width = self.packer.num_bits_strictly_sorted(previous, &self.docs);
            self.packer.compress_strictly_sorted(previous, &self.docs, room_for(width, &mut self.blocks), width);
        } else {
            let first = self.docs[0] - previous.map_or(0, |doc| doc + 1);
            let gaps = self.docs[..count].windows(2).map(|pair| pair[1] - pair[0] - 1);
            pack_with_width(std::iter::once(first).chain(gaps), &mut self.blocks);
        }
    }

    fn pack_freqs(&mut self, count: usize) {
        if count == POSTINGS_BLOCK {
            let width = self.packer.num_bits(&self.extra_freqs);
            self.packer.compress(&self.extra_freqs, room_for(width, &mut self.blocks), width);
        } else {
            pack_with_width(self.extra_freqs[..count].iter().copied(), &mut self.blocks);
        }
    }
}

/// Appends a width, and room for a whole block of that width.
fn room_for(width: u8, out: &mut Vec<u8>) -> &mut [u8] {
    out.push(width);
    let start = out.len();
    out.resize(start + bits::packed_len(POSTINGS_BLOCK, width), 0);
    &mut out[start..]
}

fn pack_with_width(values: impl Iterator<Item = u32> + Clone, out: &mut Vec<u8>) {
    let width = bits::width(values.clone().fold(0, |all, value| all | value).into());
    out.push(width);
    bits::pack(values.map(u64::from), width, out);
}
