use crate::DocId;
use crate::bits::ones;

/// A set of the documents of one segment, a bit each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DocSet {
    words: Box<[u64]>,
    len: u32,
}

impl DocSet {
    pub fn new(num_docs: u32) -> Self {
        Self { words: vec![0; num_docs.div_ceil(64) as usize].into(), len: 0 }
    }

    pub(crate) fn from_words(words: Box<[u64]>) -> Self {
        Self { len: words.iter().map(|word| word.count_ones()).sum(), words }
    }

    /// Returns whether the document is new to the set.
    #[inline]
    pub fn insert(&mut self, doc: DocId) -> bool {
        let (word, bit) = (&mut self.words[doc as usize / 64], 1 << (doc % 64));
        let added = *word & bit == 0;
        *word |= bit;
        self.len += u32::from(added);
        added
    }

    #[inline]
    pub fn contains(&self, doc: DocId) -> bool {
        self.words[doc as usize / 64] >> (doc % 64) & 1 == 1
    }

    /// The first document at or after `doc`.
    #[inline]
    pub fn next_from(&self, doc: DocId) -> Option<DocId> {
        let mut index = doc / 64;
        let mut word = self.words.get(index as usize)? & u64::MAX << (doc % 64);
        while word == 0 {
            index += 1;
            word = *self.words.get(index as usize)?;
        }
        Some(index * 64 + word.trailing_zeros())
    }

    /// The last document before `doc`, which is at most the number of documents.
    #[inline]
    pub fn last_before(&self, doc: DocId) -> Option<DocId> {
        let last = doc.checked_sub(1)?;
        let mut index = last / 64;
        let mut word = self.words[index as usize] & u64::MAX >> (63 - last % 64);
        while word == 0 {
            index = index.checked_sub(1)?;
            word = self.words[index as usize];
        }
        Some(index * 64 + word.ilog2())
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Document `n` is bit `n % 64` of word `n / 64`.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn iter(&self) -> impl Iterator<Item = DocId> {
        self.words.iter().zip((0..).step_by(64)).flat_map(|(&word, base)| ones(word).map(move |bit| base + bit))
    }
}
