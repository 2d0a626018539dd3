//! How often a phrase occurs in a document when its words may be out of place.
//!
//! Lucene's count is the outcome of a greedy walk and has no simpler definition, so equal scores take the same walk.

/// One word of the phrase, on one of its occurrences.
#[derive(Clone, Copy)]
struct Word {
    /// Which list of positions is the word's. Words that repeat share one.
    term: usize,
    offset: u32,
    /// How many earlier words of the phrase are the same term.
    repeats: usize,
    is_repeated: bool,
    occurrence: usize,
    /// Where the phrase would start, were this occurrence in its place.
    start: i64,
}

pub struct SloppyPhrase {
    words: Vec<Word>,
    slop: i64,
    latest_start: i64,
}

impl SloppyPhrase {
    /// Takes the term and offset of two or more words, by rising offset.
    pub fn new(words: &[(usize, u32)], slop: u32) -> Self {
        let count = |words: &[(usize, u32)], term| words.iter().filter(|word| word.0 == term).count();
        let word = |(at, &(term, offset))| {
            let (repeats, is_repeated) = (count(&words[..at], term), count(words, term) > 1);
            Word { term, offset, repeats, is_repeated, occurrence: 0, start: 0 }
        };
        Self { words: words.iter().enumerate().map(word).collect(), slop: slop.into(), latest_start: 0 }
    }

    /// Takes, for each word, whether another may have some of its positions though their lists differ.
    pub fn sharing(mut self, shares: impl Iterator<Item = bool>) -> Self {
        self.words.iter_mut().zip(shares).for_each(|(word, shares)| word.is_repeated |= shares);
        self
    }

    /// Each match counts `1 / (1 + moves)`. `positions` has those of each term in the document.
    pub fn frequency(&mut self, positions: &[Vec<u32>]) -> f32 {
        self.latest_start = i64::MIN;
        if !(0..self.words.len()).all(|at| self.place(at, self.words[at].repeats, positions)) {
            return 0.0;
        }
        for at in 0..self.words.len() {
            while let Some(other) = self.collision(at) {
                if !self.step(at.max(other), positions) {
                    return 0.0;
                }
            }
        }
        let mut frequency = 0.0;
        loop {
            let (moves, goes_on) = self.tighten(positions);
            if moves <= self.slop {
                frequency += 1.0 / (1.0 + moves as f32);
            }
            if !goes_on {
                return frequency;
            }
        }
    }

    /// Moves the earliest word on until it passes the next. Returns the fewest moves seen on the way, and whether the
    /// document has more to offer.
    fn tighten(&mut self, positions: &[Vec<u32>]) -> (i64, bool) {
        let (earliest, next_start) = self.earliest();
        let mut moves = self.latest_start - self.words[earliest].start;
        while self.step(earliest, positions) {
            let start = self.words[earliest].start;
            if start > next_start {
                return (moves, true);
            }
            moves = moves.min(self.latest_start - start);
        }
        (moves, false)
    }

    /// The word with the least start, and the least start of the others.
    fn earliest(&self) -> (usize, i64) {
        let (mut earliest, mut next_start) = (0, i64::MAX);
        for (at, word) in self.words.iter().enumerate().skip(1) {
            let least = self.words[earliest].start;
            next_start = next_start.min(least.max(word.start));
            if word.start < least {
                earliest = at;
            }
        }
        (earliest, next_start)
    }

    /// Moves a word to its next occurrence. Two words cannot share one, so the later in the phrase gives way.
    fn step(&mut self, mut at: usize, positions: &[Vec<u32>]) -> bool {
        while self.place(at, self.words[at].occurrence + 1, positions) {
            match self.collision(at) {
                Some(other) => at = at.max(other),
                None => return true,
            }
        }
        false
    }

    #[inline]
    fn collision(&self, at: usize) -> Option<usize> {
        let position = |word: &Word| word.is_repeated.then_some(word.start + i64::from(word.offset));
        let own = position(&self.words[at])?;
        (0..self.words.len()).find(|&other| other != at && position(&self.words[other]) == Some(own))
    }

    fn place(&mut self, at: usize, occurrence: usize, positions: &[Vec<u32>]) -> bool {
        let word = &mut self.words[at];
        let Some(&position) = positions[word.term].get(occurrence) else { return false };
        (word.occurrence, word.start) = (occurrence, i64::from(position) - i64::from(word.offset));
        self.latest_start = self.latest_start.max(word.start);
        true
    }
}
