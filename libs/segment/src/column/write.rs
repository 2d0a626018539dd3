use shoal_model::Result;

use super::{COLUMN_BLOCK, HEADER, MASK_WORDS, Shape};
use crate::directory::ColumnEntry;
use crate::file::FileWriter;
use crate::{DocId, bits};

pub struct ColumnWriter<'a, 'f> {
    file: &'a mut FileWriter<'f>,
    num_docs: u32,
    entry: ColumnEntry,
    headers: Vec<u8>,
    /// Where the open block ends.
    block_end: DocId,
    /// For each value of the open block, its document's place in the block.
    owners: Vec<u16>,
    values: Vec<u64>,
    encoded: Vec<u8>,
}

impl<'a, 'f> ColumnWriter<'a, 'f> {
    pub fn new(file: &'a mut FileWriter<'f>, num_docs: u32) -> Self {
        let span = file.since(file.position());
        Self {
            file,
            num_docs,
            entry: ColumnEntry { span, min: u64::MAX, max: 0, doc_count: 0, value_count: 0 },
            headers: Vec::with_capacity(num_docs.div_ceil(COLUMN_BLOCK) as usize * HEADER),
            block_end: COLUMN_BLOCK,
            owners: Vec::new(),
            values: Vec::new(),
            encoded: Vec::new(),
        }
    }

    /// Documents must not descend. The values of one document may come in any order.
    #[inline]
    pub fn push(&mut self, doc: DocId, value: u64) -> Result<()> {
        while doc >= self.block_end {
            self.end_block()?;
        }
        self.owners.push((doc % COLUMN_BLOCK) as u16);
        self.values.push(value);
        Ok(())
    }

    pub fn finish(mut self) -> Result<ColumnEntry> {
        while self.block_end - COLUMN_BLOCK < self.num_docs {
            self.end_block()?;
        }
        self.file.write(&self.headers)?;
        self.entry.span = self.file.since(self.entry.span.start);
        Ok(self.entry)
    }

    fn end_block(&mut self) -> Result<()> {
        let docs = (self.num_docs - (self.block_end - COLUMN_BLOCK)).min(COLUMN_BLOCK) as usize;
        let count = self.values.len();
        let present = count - self.owners.windows(2).filter(|pair| pair[0] == pair[1]).count();
        self.encoded.clear();
        let shape = if count == 0 {
            Shape::Empty
        } else if present < count {
            self.encode_starts(docs);
            Shape::Multi
        } else if present < docs {
            self.encode_presence();
            Shape::Optional
        } else {
            Shape::Full
        };

        let (min, max) = self.values.iter().fold((u64::MAX, 0), |(min, max), &value| (min.min(value), max.max(value)));
        let step = common_step(&self.values, min);
        let width = bits::width(max.saturating_sub(min) / step);
        if step == 1 {
            bits::pack(self.values.iter().map(|value| value - min), width, &mut self.encoded);
        } else {
            bits::pack(self.values.iter().map(|value| (value - min) / step), width, &mut self.encoded);
        }

        let offset = self.file.write(&self.encoded)?.start - self.entry.span.start;
        for word in [min, max, offset | u64::from(width) << 48 | (shape as u64) << 56, count as u64 | step << 32] {
            self.headers.extend_from_slice(&word.to_le_bytes());
        }
        self.entry.min = self.entry.min.min(min);
        self.entry.max = self.entry.max.max(max);
        self.entry.doc_count += present as u32;
        self.entry.value_count += count as u64;
        self.owners.clear();
        self.values.clear();
        self.block_end += COLUMN_BLOCK;
        Ok(())
    }

    fn encode_presence(&mut self) {
        let mut words = [0_u64; MASK_WORDS];
        self.owners.iter().for_each(|&owner| words[usize::from(owner) / 64] |= 1 << (owner % 64));
        self.encoded.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        let mut before = 0_u16;
        for word in words {
            self.encoded.extend_from_slice(&before.to_le_bytes());
            before += word.count_ones() as u16;
        }
    }

    /// Where each document's values start, and where the last one's end. Sorts each document's values.
    fn encode_starts(&mut self, docs: usize) {
        let mut starts = [0; COLUMN_BLOCK as usize + 1];
        self.owners.iter().for_each(|&owner| starts[usize::from(owner) + 1] += 1);
        for doc in 0..docs {
            starts[doc + 1] += starts[doc];
            self.values[starts[doc]..starts[doc + 1]].sort_unstable();
        }
        let width = bits::width(self.values.len() as u64);
        bits::pack(starts[..=docs].iter().map(|&start| start as u64), width, &mut self.encoded);
    }
}

/// The greatest divisor of every value's distance from `min`, such as 1,000 for times in whole seconds.
fn common_step(values: &[u64], min: u64) -> u64 {
    let mut step = 0;
    for value in values {
        let mut other = value - min;
        while step != 0 {
            (other, step) = (step, other % step);
        }
        step = other;
        if step == 1 {
            break;
        }
    }
    if step == 0 || step > u64::from(u32::MAX) { 1 } else { step }
}
