use std::ops::Range;

use super::{COLUMN_BLOCK, HEADER, MASK_WORDS, PRESENCE, Shape};
use crate::DocId;
use crate::bits::{self, Packed, Span, ones, word_at};

/// Reading one value by itself costs as much as decoding so many in a row.
const DECODES_PER_READ: usize = 4;

/// A bit for each document of a block.
pub type BlockMask = [u64; MASK_WORDS];

/// The values whose lower 32 bits are from `first` to `reach` above it, round the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LowHalf {
    pub first: u32,
    pub reach: u32,
}

impl LowHalf {
    #[inline]
    pub fn holds(self, value: u64) -> bool {
        (value as u32).wrapping_sub(self.first) <= self.reach
    }
}

/// The values of up to [`COLUMN_BLOCK`] neighbouring documents, indexed from 0 in document order.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub first_doc: DocId,
    pub num_docs: u32,
    pub shape: Shape,
    pub value_count: u32,
    /// Above `max` in an empty block.
    pub min: u64,
    pub max: u64,
    step: u64,
    /// The presence bits of an optional block, or the starts of a multi-valued one.
    layout: &'a [u8],
    packed: Packed<'a>,
}

impl<'a> Block<'a> {
    #[inline]
    pub(super) fn open(header: &[u8; HEADER], data: &'a [u8], first_doc: DocId, num_docs: u32) -> Self {
        let [min, max, place, counts] = [0, 8, 16, 24].map(|offset| word_at(header, offset));
        let value_count = counts as u32;
        let (shape, layout_len) = match place >> 56 {
            1 => (Shape::Full, 0),
            2 => (Shape::Optional, PRESENCE),
            3 => (Shape::Multi, bits::packed_len(num_docs as usize + 1, bits::width(value_count.into()))),
            _ => (Shape::Empty, 0),
        };
        let layout = &data[Self::offset(header)..];
        let packed = Packed::new(&layout[layout_len..], (place >> 48) as u8);
        Self { first_doc, num_docs, shape, value_count, min, max, step: counts >> 32, layout, packed }
    }

    /// Where its bytes start in the column's.
    #[inline]
    pub(super) fn offset(header: &[u8; HEADER]) -> usize {
        (word_at(header, 16) & ((1 << 48) - 1)) as usize
    }

    pub fn docs(&self) -> Range<DocId> {
        self.first_doc..self.first_doc + self.num_docs
    }

    #[inline]
    pub fn value(&self, index: u32) -> u64 {
        self.min + self.packed.get(index as usize) * self.step
    }

    /// Which values belong to a document of this block.
    #[inline]
    pub fn indices(&self, doc: DocId) -> Range<u32> {
        let place = doc % COLUMN_BLOCK;
        match self.shape {
            Shape::Full => place..place + 1,
            Shape::Empty => 0..0,
            Shape::Optional => {
                let (word, bit) = (place as usize / 64, place % 64);
                let present = word_at(self.layout, word * 8);
                let before = word_at(self.layout, MASK_WORDS * 8 + word * 2) as u16;
                let start = u32::from(before) + (present & ((1 << bit) - 1)).count_ones();
                start..start + (present >> bit & 1) as u32
            }
            Shape::Multi => {
                let starts = Packed::new(self.layout, bits::width(self.value_count.into()));
                starts.get(place as usize) as u32..starts.get(place as usize + 1) as u32
            }
        }
    }

    /// Which values belong to a non-empty range of this block's documents.
    pub fn indices_of_range(&self, docs: Range<DocId>) -> Range<u32> {
        self.indices(docs.start).start..self.indices(docs.end - 1).end
    }

    /// Appends the values at `indices`.
    pub fn decode(&self, indices: Range<u32>, out: &mut Vec<u64>) {
        let from = out.len();
        out.resize(from + indices.len(), self.min);
        if self.min < self.max {
            self.packed.decode(indices.start as usize, &mut out[from..], self.min, self.step as u32);
        }
    }

    /// Replaces `out` with the values at `indices`, which never descend.
    pub fn pick(&self, indices: impl DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone, out: &mut Vec<u64>) {
        out.clear();
        let (count, mut ends) = (indices.len(), indices.clone());
        let (first, last) = (ends.next().unwrap_or(0), ends.next_back().unwrap_or(0));
        if count < 32 || (last - first) as usize > count * DECODES_PER_READ {
            let block = *self;
            return out.extend(indices.map(move |index| block.value(index)));
        }
        out.resize(count, 0);
        self.decode(first..last + 1, out);
        let (picked, all) = out.split_at_mut(count);
        picked.iter_mut().zip(indices).for_each(|(slot, index)| *slot = all[(index - first) as usize]);
        out.truncate(count);
    }

    /// Replaces `indices` with those of the values of `docs`, and `places` with the place in `docs` that each is for.
    pub fn locate(&self, docs: &[DocId], places: &mut Vec<u32>, indices: &mut Vec<u32>) {
        places.clear();
        indices.clear();
        if self.shape == Shape::Multi {
            let starts = Packed::new(self.layout, bits::width(self.value_count.into()));
            for (place, doc) in (0..).zip(docs.iter().map(|doc| (doc % COLUMN_BLOCK) as usize)) {
                for index in starts.get(doc)..starts.get(doc + 1) {
                    places.push(place);
                    indices.push(index as u32);
                }
            }
            return;
        }
        let (present, mut total) = (self.present(), 0);
        let before = present.map(|word| {
            total += word.count_ones();
            total - word.count_ones()
        });
        places.resize(docs.len(), 0);
        indices.resize(docs.len(), 0);
        let (slots, mut found) = ((&mut places[..], &mut indices[..]), 0);
        bits::at_best_speed(
            #[inline(always)]
            || {
                // No branch asks whether a value is there, as it would be mispredicted.
                for (place, &doc) in (0..).zip(docs) {
                    let (word, bit) = (doc as usize / 64 % MASK_WORDS, doc % 64);
                    slots.0[found] = place;
                    slots.1[found] = before[word] + (present[word] & ((1 << bit) - 1)).count_ones();
                    found += (present[word] >> bit & 1) as usize;
                }
            },
        );
        places.truncate(found);
        indices.truncate(found);
    }

    /// Appends the document of each of the block's values.
    pub fn owners(&self, out: &mut Vec<DocId>) {
        match self.shape {
            Shape::Empty => {}
            Shape::Full => out.extend(self.docs()),
            Shape::Optional => {
                for (word, base) in self.present().into_iter().zip(self.docs().step_by(64)) {
                    out.extend(ones(word).map(|bit| base + bit));
                }
            }
            Shape::Multi => self.docs().for_each(|doc| out.extend(self.indices(doc).map(|_| doc))),
        }
    }

    /// The documents that have a value.
    pub fn present(&self) -> BlockMask {
        match self.shape {
            Shape::Empty => BlockMask::default(),
            Shape::Full => {
                std::array::from_fn(|word| !u64::MAX.unbounded_shl(self.num_docs.saturating_sub(word as u32 * 64)))
            }
            Shape::Optional => std::array::from_fn(|word| word_at(self.layout, word * 8)),
            Shape::Multi => self.mask_where(|doc| !self.indices(doc).is_empty()),
        }
    }

    /// The documents that have a value from `low` to `high`, both included, and in `half` if that is given.
    pub fn matching(&self, low: u64, high: u64, half: Option<LowHalf>) -> BlockMask {
        if low > high || low > self.max || high < self.min || self.shape == Shape::Empty {
            return BlockMask::default();
        }
        if low <= self.min && high >= self.max && half.is_none() {
            return self.present();
        }
        if self.shape == Shape::Multi || (half.is_some() && self.step != 1) {
            let holds = |value| (low..=high).contains(&value) && half.is_none_or(|half| half.holds(value));
            return self.mask_where(|doc| self.indices(doc).any(|index| holds(self.value(index))));
        }
        let mut hits = self.matching_values(low, high);
        if let Some(LowHalf { first, reach }) = half.filter(|_| hits != BlockMask::default()) {
            let span =
                Span { low: u64::from(first).wrapping_sub(self.min), reach: reach.into(), keep: u32::MAX.into() };
            let also = self.packed.within(self.value_count as usize, span);
            hits.iter_mut().zip(also).for_each(|(word, also)| *word &= also);
        }
        if self.shape == Shape::Full { hits } else { bits::spread(&hits, self.present()) }
    }

    /// A bit for each value of a single-valued block, compared while still packed.
    fn matching_values(&self, low: u64, high: u64) -> BlockMask {
        let (mut low, mut high) = (low.saturating_sub(self.min), high.min(self.max) - self.min);
        if self.step > 1 {
            (low, high) = (low.div_ceil(self.step), high / self.step);
        }
        let Some(reach) = high.checked_sub(low) else { return BlockMask::default() };
        self.packed.within(self.value_count as usize, Span { low, reach, keep: u64::MAX })
    }

    fn mask_where(&self, holds: impl Fn(DocId) -> bool) -> BlockMask {
        let mut mask = BlockMask::default();
        for (place, doc) in self.docs().enumerate() {
            mask[place / 64] |= u64::from(holds(doc)) << (place % 64);
        }
        mask
    }
}
