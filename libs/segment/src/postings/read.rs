use bitpacking::{BitPacker, BitPacker4x};
use shoal_model::Result;

use super::{IMPACTS_FROM_DOCS, Impacts, Location, POSTINGS_BLOCK, skip_entry_len};
use crate::bits::{self, Packed, u32_at, word_at};
use crate::cold::Reach;
use crate::directory::TermLayout;
use crate::file::{File, Span};
use crate::{DocId, NO_MORE_DOCS};

/// What the skip table says of a block.
#[derive(Clone, Copy, Debug)]
pub struct BlockBound {
    pub last_doc: DocId,
    pub impacts: Impacts,
}

/// A cursor over a term's documents. It starts on the first, and ends on [`NO_MORE_DOCS`]. It is 1 KiB: box it.
pub struct Postings<'a> {
    layout: TermLayout,
    doc_freq: u32,
    impacts: Impacts,
    /// Empty for a term of one block, as is `skip_entries`.
    last_docs: &'a [[u8; 4]],
    skip_entries: &'a [u8],
    blocks: &'a [u8],
    positions: &'a [u8],
    packer: BitPacker4x,

    block: usize,
    len: usize,
    cursor: usize,
    /// Past `len` this holds `NO_MORE_DOCS`.
    docs: [DocId; POSTINGS_BLOCK],
    freqs: [u32; POSTINGS_BLOCK],
    /// The block's frequencies, until someone asks for them.
    packed_freqs: Option<&'a [u8]>,
    /// The block's gaps between positions, once someone has asked for them.
    gaps: Option<Packed<'a>>,
    /// With `gaps`, where each document's start.
    gap_starts: Vec<u32>,
}

impl<'a> Postings<'a> {
    pub(crate) fn open(
        (file, reach): (&'a File, Reach),
        layout: TermLayout,
        doc_freq: u32,
        location: Location,
        with_positions: bool,
    ) -> Result<Self> {
        let mut postings = Self {
            layout,
            doc_freq,
            impacts: Impacts::up_to(1),
            last_docs: &[],
            skip_entries: &[],
            blocks: &[],
            positions: &[],
            packer: BitPacker4x::new(),
            block: 0,
            len: 1,
            cursor: 0,
            docs: [NO_MORE_DOCS; POSTINGS_BLOCK],
            freqs: [1; POSTINGS_BLOCK],
            packed_freqs: None,
            gaps: None,
            gap_starts: Vec::new(),
        };
        match location {
            Location::OnlyDoc(doc) => postings.docs[0] = doc,
            Location::Stored { start, docs_len, positions_len } => {
                let len = docs_len + if with_positions { positions_len } else { 0 };
                let bytes = file.read_within(Span { start, len }, reach)?;
                if with_positions {
                    postings.positions = &bytes[docs_len as usize..];
                }
                postings.start(bytes);
            }
        }
        Ok(postings)
    }

    fn start(&mut self, mut bytes: &'a [u8]) {
        if self.layout.frequencies && self.doc_freq >= IMPACTS_FROM_DOCS {
            self.impacts = Impacts(word_at(bytes, 0).to_le_bytes());
            bytes = &bytes[Impacts::LEN..];
        }
        if self.num_blocks() > 1 {
            let (last_docs, rest) = bytes.split_at(self.num_blocks() * 4);
            self.last_docs = last_docs.as_chunks().0;
            (self.skip_entries, bytes) = rest.split_at(self.num_blocks() * skip_entry_len(self.layout));
        }
        self.blocks = bytes;
        self.load_block(0);
        if let Some(freqs) = self.packed_freqs.filter(|_| self.doc_freq < IMPACTS_FROM_DOCS) {
            self.impacts = Impacts::up_to(1 << freqs[0]);
        }
    }

    /// Deleted documents included.
    pub fn doc_freq(&self) -> u32 {
        self.doc_freq
    }

    /// Bounds every document of the term.
    pub fn impacts(&self) -> Impacts {
        self.impacts
    }

    #[inline]
    pub fn doc(&self) -> DocId {
        self.docs[self.cursor % POSTINGS_BLOCK]
    }

    #[inline]
    pub fn advance(&mut self) -> DocId {
        self.advance_by(1)
    }

    /// Passes `count` documents of [`Self::block_docs`]; passing them all moves to the next block.
    #[inline]
    pub fn advance_by(&mut self, count: usize) -> DocId {
        self.cursor += count;
        if self.cursor >= self.len {
            self.load_block(self.block + 1);
        }
        self.doc()
    }

    /// Moves to the first document at or after `target`, and never backwards.
    #[inline(always)]
    pub fn seek(&mut self, target: DocId) -> DocId {
        match self.docs[self.cursor % POSTINGS_BLOCK..].first_chunk::<8>() {
            Some(near) if near[7] >= target && self.docs[(self.len.max(1) - 1) % POSTINGS_BLOCK] >= target => {
                self.cursor += near.iter().map(|&doc| u32::from(doc < target)).sum::<u32>() as usize;
                self.doc()
            }
            _ => self.seek_far(target),
        }
    }

    fn seek_far(&mut self, target: DocId) -> DocId {
        if self.doc() >= target {
            return self.doc();
        }
        if self.docs[(self.len - 1) % POSTINGS_BLOCK] < target {
            self.load_block(self.find_block(self.block + 1, target));
        }
        self.cursor = self.place_of(target);
        self.doc()
    }

    /// How many documents of the cursor's block lie before `target`.
    #[inline]
    pub fn place_of(&self, target: DocId) -> usize {
        // Two rounds of independent comparisons are quicker than a binary search's seven dependent ones.
        let (groups, _) = self.docs.as_chunks::<16>();
        let group = groups[..7].iter().map(|group| usize::from(group[15] < target)).sum::<usize>();
        group * 16 + groups[group].iter().map(|&doc| u32::from(doc < target)).sum::<u32>() as usize
    }

    /// Moves, either way, to the start of one of the term's blocks. The cursor must not have reached the end.
    #[inline]
    pub fn rewind_to_block(&mut self, block: usize) {
        if block == self.block {
            self.cursor = 0;
        } else {
            self.load_block(block);
        }
    }

    /// The current document and those after it in its block; empty at the end.
    #[inline]
    pub fn block_docs(&self) -> &[DocId] {
        &self.docs[self.cursor..self.len]
    }

    /// All the documents of the cursor's block, and after them [`NO_MORE_DOCS`].
    #[inline]
    pub fn padded_docs(&self) -> &[DocId; POSTINGS_BLOCK] {
        &self.docs
    }

    /// [`Self::block_docs`], and the frequency of each.
    #[inline]
    pub fn block_docs_and_freqs(&mut self) -> (&[DocId], &[u32]) {
        self.unpack_freqs();
        (&self.docs[self.cursor..self.len], &self.freqs[self.cursor..self.len])
    }

    /// 1 in a field without frequencies.
    #[inline]
    pub fn freq(&mut self) -> u32 {
        self.unpack_freqs();
        self.freqs[self.cursor % POSTINGS_BLOCK]
    }

    /// The current document's positions, ascending. The cursor must have been opened with positions.
    #[inline(always)]
    pub fn positions(&mut self) -> impl ExactSizeIterator<Item = u32> + use<'a> {
        let gaps = self.gaps.unwrap_or_else(|| self.open_positions());
        let (start, freq) = (self.gap_starts[self.cursor] as usize, self.freqs[self.cursor % POSTINGS_BLOCK] as usize);
        let mut position = 0;
        (start..start + freq).map(move |index| {
            position += gaps.get(index) as u32;
            position
        })
    }

    fn open_positions(&mut self) -> Packed<'a> {
        self.unpack_freqs();
        let mut end = 0;
        self.gap_starts.clear();
        self.gap_starts.extend(self.freqs[..self.len].iter().map(move |freq| {
            end += freq;
            end - freq
        }));
        *self.gaps.insert(self.position_gaps())
    }

    /// The gaps between positions, for all documents of the block in turn.
    #[inline]
    pub(crate) fn position_gaps(&self) -> Packed<'a> {
        let offset = self.skip_entry(self.block).map_or(0, |entry| u32_at(entry, 4));
        let run = &self.positions[offset as usize..];
        Packed::new(&run[1..], run[0])
    }

    pub fn num_blocks(&self) -> usize {
        (self.doc_freq as usize).div_ceil(POSTINGS_BLOCK)
    }

    /// The block that the cursor is in; [`Self::num_blocks`] at the end.
    #[inline]
    pub fn block(&self) -> usize {
        self.block
    }

    /// The first block from `from` on that reaches `target`, or else [`Self::num_blocks`]. Decodes nothing.
    #[inline]
    pub fn find_block(&self, from: usize, target: DocId) -> usize {
        let ends_before = |last: &[u8; 4]| u32::from_le_bytes(*last) < target;
        let Some(rest) = self.last_docs.get(from..).filter(|rest| !rest.is_empty()) else {
            return if self.bound(from).is_some_and(|bound| bound.last_doc >= target) {
                from
            } else {
                self.num_blocks()
            };
        };
        let mut reach = 1;
        while rest.get(reach - 1).is_some_and(ends_before) {
            reach *= 2;
        }
        from + reach / 2 + rest[reach / 2..rest.len().min(reach - 1)].partition_point(ends_before)
    }

    /// What is known of the cursor's block, or a later one, without decoding it.
    #[inline]
    pub fn bound(&self, block: usize) -> Option<BlockBound> {
        let Some(entry) = self.skip_entry(block) else {
            let last_doc = *self.docs[..self.len].last().filter(|_| block == 0)?;
            return Some(BlockBound { last_doc, impacts: self.impacts });
        };
        let impacts = entry.last_chunk().filter(|_| self.layout.frequencies).map_or(self.impacts, |raw| Impacts(*raw));
        Some(BlockBound { last_doc: u32::from_le_bytes(self.last_docs[block]), impacts })
    }

    #[inline]
    fn skip_entry(&self, block: usize) -> Option<&'a [u8]> {
        let len = skip_entry_len(self.layout);
        self.skip_entries.get(block * len..(block + 1) * len)
    }

    fn load_block(&mut self, block: usize) {
        self.block = block.min(self.num_blocks());
        self.len = (self.doc_freq as usize).saturating_sub(block * POSTINGS_BLOCK).min(POSTINGS_BLOCK);
        self.cursor = 0;
        self.gaps = None;
        self.packed_freqs = None;
        self.docs[self.len..].fill(NO_MORE_DOCS);
        if self.len == 0 {
            return;
        }
        let bytes = &self.blocks[self.skip_entry(block).map_or(0, |entry| u32_at(entry, 0)) as usize..];
        let (width, packed) = (bytes[0], &bytes[1..]);
        let previous = block.checked_sub(1).map(|block| u32::from_le_bytes(self.last_docs[block]));
        if self.len == POSTINGS_BLOCK {
            self.packer.decompress_strictly_sorted(previous, packed, &mut self.docs, width);
        } else {
            let (gaps, mut next) = (Packed::new(packed, width), previous.map_or(0, |doc| doc + 1));
            for (index, doc) in self.docs[..self.len].iter_mut().enumerate() {
                *doc = next + gaps.get(index) as u32;
                next = *doc + 1;
            }
        }
        self.packed_freqs = self.layout.frequencies.then(|| &packed[bits::packed_len(self.len, width)..]);
    }

    #[inline]
    fn unpack_freqs(&mut self) {
        if let Some(bytes) = self.packed_freqs.take() {
            self.unpack_freqs_from(bytes[0], &bytes[1..]);
        }
    }

    fn unpack_freqs_from(&mut self, width: u8, packed: &[u8]) {
        if self.len == POSTINGS_BLOCK {
            self.packer.decompress(packed, &mut self.freqs, width);
            self.freqs.iter_mut().for_each(|freq| *freq += 1);
        } else {
            Packed::new(packed, width).unpack(0, &mut self.freqs[..self.len], |extra| extra as u32 + 1);
        }
    }
}
