//! Ranges of column values. Most blocks are taken or passed over by their least and greatest value alone.

use std::borrow::Cow;
use std::ops::Range;

use shoal_model::Result;
use shoal_segment::{Block, BlockMask, COLUMN_BLOCK, Column, DocId, LowHalf, NO_MORE_DOCS, Shape};

use super::{Probe, Profile, Scorer, Scratch, marked};
use crate::node::ValueRange;
use crate::window::{Batch, Bits, MISS, Score, Window};

/// Above so many ranges in a block, each value is looked up among them.
const SCANNED_RANGES: usize = 6;
/// From so many probes of a block, scanning it is cheaper.
const PROBES_PER_SCAN: usize = 48;
/// Windows come in any order, so an unlimited search for a candidate could cross the same blocks again and again.
const LOOKAHEAD_BLOCKS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Overlap {
    None,
    Part,
    /// Every document of the block matches.
    Whole,
}

pub struct ColumnScorer<'a> {
    column: Column<'a>,
    /// Ascending and apart.
    ranges: Cow<'a, [ValueRange]>,
    /// What a value must be in besides.
    half: Option<LowHalf>,
    /// From the first to the last block that overlaps.
    span: Range<u32>,
    profile: Profile,
}

impl<'a> ColumnScorer<'a> {
    pub fn new(column: Column<'a>, ranges: Cow<'a, [ValueRange]>, half: Option<LowHalf>, max_doc: DocId) -> Self {
        let mut scorer = Self { column, ranges, half, span: 0..0, profile: Profile::exactly(0) };
        let (mut whole, mut part) = (0, 0);
        for block in 0..column.num_blocks() {
            let docs = COLUMN_BLOCK.min(max_doc - block * COLUMN_BLOCK);
            match scorer.overlap(block) {
                Overlap::None => continue,
                Overlap::Part => part += docs,
                Overlap::Whole => whole += docs,
            }
            scorer.span = if scorer.span.is_empty() { block } else { scorer.span.start }..block + 1;
        }
        let takes_all = half.is_none() && holds(&scorer.ranges, column.min(), column.max());
        let (fewest, most) = (if takes_all { column.doc_count() } else { whole }, column.doc_count().min(whole + part));
        let scan_cost = u64::from(most - whole) / 2;
        let (cost, mark_cost) = (scan_cost + u64::from(whole), scan_cost + u64::from(whole / 64));
        scorer.profile = Profile { fewest, most, cost, mark_cost, ceiling: 0.0 };
        scorer
    }

    #[inline]
    fn overlap(&self, block: u32) -> Overlap {
        let Some((min, max)) = self.column.bounds(block) else { return Overlap::None };
        match from_value(&self.ranges, min).first() {
            Some(&(low, high)) if low <= min && max <= high && self.half.is_none() && self.is_full(block) => {
                Overlap::Whole
            }
            Some(&(low, _)) if low <= max => Overlap::Part,
            _ => Overlap::None,
        }
    }

    #[inline]
    fn is_full(&self, block: u32) -> bool {
        self.column.is_full() || self.column.block(block).shape == Shape::Full
    }

    fn ranges_in(&self, block: &Block<'_>) -> &[ValueRange] {
        let ranges = from_value(&self.ranges, block.min);
        &ranges[..ranges.partition_point(|&(low, _)| low <= block.max)]
    }

    fn scan(&self, block: &Block<'_>) -> BlockMask {
        let ranges = self.ranges_in(block);
        let mut mask = BlockMask::default();
        if ranges.len() <= SCANNED_RANGES {
            for &(low, high) in ranges {
                mask.iter_mut().zip(block.matching(low, high, self.half)).for_each(|(word, more)| *word |= more);
            }
        } else {
            for (place, doc) in block.docs().enumerate() {
                mask[place / 64] |= u64::from(self.has_value_in(block, doc, ranges)) << (place % 64);
            }
        }
        mask
    }

    #[inline]
    fn has_value_in(&self, block: &Block<'_>, doc: DocId, ranges: &[ValueRange]) -> bool {
        let mut values = block.indices(doc).map(|index| block.value(index));
        values.any(|value| holds(ranges, value, value) && self.half.is_none_or(|half| half.holds(value)))
    }

    fn probe_block(&self, block: &Block<'_>, probe: Probe<'_>, scores: &mut [Score]) {
        match (self.ranges_in(block), block.shape) {
            _ if probe.docs.len() >= PROBES_PER_SCAN => {
                let mask = self.scan(block);
                probe.answer(scores, |doc| mask[(doc % COLUMN_BLOCK / 64) as usize] >> (doc % 64) & 1 == 1);
            }
            (&[(low, high)], Shape::Full) if self.half.is_none() => {
                probe.answer(scores, |doc| block.value(doc % COLUMN_BLOCK).wrapping_sub(low) <= high - low);
            }
            (ranges, _) => probe.answer(scores, |doc| self.has_value_in(block, doc, ranges)),
        }
    }
}

/// The ranges that reach `value` or lie above it.
#[inline]
fn from_value(ranges: &[ValueRange], value: u64) -> &[ValueRange] {
    &ranges[ranges.partition_point(|&(_, high)| high < value)..]
}

/// Whether one range holds all values from `min` to `max`.
#[inline]
fn holds(ranges: &[ValueRange], min: u64, max: u64) -> bool {
    from_value(ranges, max).first().is_some_and(|&(low, _)| low <= min)
}

impl Scorer for ColumnScorer<'_> {
    fn profile(&self) -> Profile {
        self.profile
    }

    fn first_candidate(&mut self, from: DocId) -> Result<DocId> {
        let mut blocks = (self.span.start.max(from / COLUMN_BLOCK)..self.span.end).enumerate();
        let found = blocks.find(|&(passed, block)| passed == LOOKAHEAD_BLOCKS || self.overlap(block) != Overlap::None);
        Ok(found.map_or(NO_MORE_DOCS, |(_, block)| from.max(block * COLUMN_BLOCK)))
    }

    fn max_score(&mut self, window: Window) -> Result<Score> {
        Ok(if window.blocks().any(|block| self.overlap(block) != Overlap::None) { 0.0 } else { MISS })
    }

    fn covers(&mut self, window: Window) -> Result<bool> {
        Ok(window.blocks().all(|block| self.overlap(block) == Overlap::Whole))
    }

    fn find(&mut self, window: Window, _: Score, out: &mut Batch, scratch: &mut Scratch) -> Result<()> {
        out.extend_unscored(&marked(self, window, scratch)?);
        Ok(())
    }

    fn probe(&mut self, probe: Probe<'_>, scores: &mut [Score], _: &mut Scratch) -> Result<()> {
        let mut done = 0;
        while let Some(block) = probe.docs.get(done).map(|doc| doc / COLUMN_BLOCK) {
            let end = done + probe.docs[done..].partition_point(|doc| doc / COLUMN_BLOCK == block);
            let (docs, scores) = (&probe.docs[done..end], &mut scores[done..end]);
            match self.overlap(block) {
                Overlap::None => scores.fill(MISS),
                Overlap::Whole => scores.fill(0.0),
                Overlap::Part => self.probe_block(&self.column.block(block), Probe { docs, ..probe }, scores),
            }
            done = end;
        }
        Ok(())
    }

    fn mark(&mut self, bits: &mut Bits, _: &mut Scratch) -> Result<()> {
        for (block, words) in bits.window.blocks().zip(bits.words.chunks_mut(COLUMN_BLOCK as usize / 64)) {
            if self.overlap(block) != Overlap::None {
                words.iter_mut().zip(self.scan(&self.column.block(block))).for_each(|(word, more)| *word |= more);
            }
        }
        Ok(())
    }
}
