//! A run of neighbouring documents, which is the unit of all work, and the buffers that hold its matches.

use std::ops::Range;

use shoal_segment::{COLUMN_BLOCK, DocId, at_best_speed};

/// Scores add up in double precision, as in Lucene, so that the order of clauses does not change a sum.
pub type Score = f64;

/// The score of a document that does not match. As a floor, it lets every match through.
pub const MISS: Score = Score::NEG_INFINITY;

/// The ceiling of what may score anything. It is finite, so that bounds can be subtracted.
pub const UNBOUNDED: Score = f32::MAX as Score;

/// The floor that only scores above `score` exceed, once rounded to the single precision that they are shown in.
pub fn floor_at(score: f32) -> Score {
    let halfway = Score::from(score).midpoint(score.next_up().into());
    if halfway as f32 > score { halfway.next_down() } else { halfway }
}

/// The floor that `score` itself exceeds too.
pub fn floor_below(score: f32) -> Score {
    floor_at(score.next_down())
}

/// At most [`Window::MAX`] documents, from a multiple of [`Window::MIN`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub start: DocId,
    pub end: DocId,
}

impl Window {
    pub const MIN: u32 = COLUMN_BLOCK;
    pub const MAX: u32 = 4096;

    /// The window of `size` that starts with the block of `doc`, cut off at `limit`.
    pub fn around(doc: DocId, size: u32, limit: DocId) -> Self {
        let start = doc - doc % Self::MIN;
        Self { start, end: start.saturating_add(size).min(limit) }
    }

    pub fn len(self) -> u32 {
        self.end - self.start
    }

    pub fn docs(self) -> Range<DocId> {
        self.start..self.end
    }

    /// The numbers of the column blocks that hold the window.
    pub fn blocks(self) -> Range<u32> {
        self.start / Self::MIN..self.end.div_ceil(Self::MIN)
    }

    /// How much of `amount`, spread evenly over a segment of `max_doc` documents, falls here.
    pub fn share(self, amount: u64, max_doc: DocId) -> u64 {
        amount.saturating_mul(self.len().into()) / u64::from(max_doc.max(1))
    }

    /// The place of a document in an array of [`Self::MAX`]. The remainder spares a bounds check.
    #[inline]
    pub fn slot(self, doc: DocId) -> usize {
        (doc.wrapping_sub(self.start) % Self::MAX) as usize
    }
}

/// A set of the documents of one window.
pub struct Bits {
    pub window: Window,
    pub words: [u64; Window::MAX as usize / 64],
}

impl Bits {
    pub fn new(window: Window) -> Self {
        Self { window, words: [0; _] }
    }

    #[inline]
    pub fn insert(&mut self, doc: DocId) {
        let slot = self.window.slot(doc);
        self.words[slot / 64] |= 1 << (slot % 64);
    }

    /// Alternates between the halves of `docs`: neighbours share a word, and each would wait for the last one's store.
    #[inline]
    pub fn insert_all(&mut self, docs: &[DocId]) {
        let (front, back) = docs.split_at(docs.len() / 2);
        for (&one, &other) in front.iter().zip(back) {
            self.insert(one);
            self.insert(other);
        }
        if let Some(&last) = back.last() {
            self.insert(last);
        }
    }

    pub fn insert_range(&mut self, docs: Range<DocId>) {
        let (from, to) = (docs.start - self.window.start, docs.end - self.window.start);
        for word in from / 64..to.div_ceil(64) {
            let below = |slot: u32| u64::MAX.unbounded_shr(64 - slot.saturating_sub(word * 64).min(64));
            self.words[word as usize] |= below(to) & !below(from);
        }
    }

    #[inline]
    pub fn contains(&self, doc: DocId) -> bool {
        let slot = self.window.slot(doc);
        self.words[slot / 64] >> (slot % 64) & 1 == 1
    }

    pub fn unite(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word |= other);
    }

    pub fn intersect(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word &= other);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word &= !other);
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|word| *word == 0)
    }

    pub fn count(&self) -> u32 {
        self.words.iter().map(|word| word.count_ones()).sum()
    }

    /// Writes four at a time and lets the surplus be overwritten, which spares most of the branches.
    pub fn append_to(&self, docs: &mut Vec<DocId>) {
        at_best_speed(
            #[inline(always)]
            || {
                let words = &self.words[..self.window.len().div_ceil(64) as usize];
                let mut end = docs.len();
                docs.resize(end + words.iter().map(|word| word.count_ones() as usize).sum::<usize>() + 4, 0);
                for (mut word, base) in words.iter().copied().zip((self.window.start..).step_by(64)) {
                    let count = word.count_ones() as usize;
                    for four in docs[end..end + count.next_multiple_of(4)].as_chunks_mut::<4>().0 {
                        for doc in four {
                            (*doc, word) = (base + word.trailing_zeros(), word & word.wrapping_sub(1));
                        }
                    }
                    end += count;
                }
                docs.truncate(end);
            },
        );
    }
}

/// Ascending documents of one window, with a score each.
#[derive(Default)]
pub struct Batch {
    pub docs: Vec<DocId>,
    pub scores: Vec<Score>,
}

impl Batch {
    pub fn clear(&mut self) {
        self.docs.clear();
        self.scores.clear();
    }

    /// Gives a score of zero to the documents that were added without one.
    pub fn pad_scores(&mut self) {
        self.scores.resize(self.docs.len(), 0.0);
    }

    pub fn extend_unscored(&mut self, bits: &Bits) {
        bits.append_to(&mut self.docs);
        self.pad_scores();
    }

    pub fn iter(&self) -> impl Iterator<Item = (DocId, Score)> {
        self.docs.iter().copied().zip(self.scores.iter().copied())
    }

    pub fn keep_above(&mut self, floor: Score) {
        self.keep_above_from(0, floor);
    }

    /// Keeps the first `from` whatever they score. Has no branch on the scores, which would be mispredicted.
    pub fn keep_above_from(&mut self, from: usize, floor: Score) {
        let count = self.docs.len();
        let (docs, scores) = (&mut self.docs[..count], &mut self.scores[..count]);
        let mut kept = from;
        for at in from..count {
            let (doc, score) = (docs[at], scores[at]);
            (docs[kept], scores[kept]) = (doc, score);
            kept += usize::from(score > floor);
        }
        self.docs.truncate(kept);
        self.scores.truncate(kept);
    }
}

/// Buffers that scorers borrow for one call, so that memory follows the depth of a query and not its size.
pub struct Spare<T>(Vec<T>);

impl<T> Default for Spare<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Default> Spare<T> {
    /// The buffer holds whatever its last user left.
    pub fn take(&mut self) -> T {
        self.0.pop().unwrap_or_default()
    }

    pub fn give_back(&mut self, buffer: T) {
        self.0.push(buffer);
    }
}
