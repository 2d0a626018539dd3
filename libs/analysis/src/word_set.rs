//! Sets of words.

use foldhash::HashSet;

use crate::case::{Case, Scratch};

#[derive(Default)]
pub(crate) struct WordSet {
    /// With `ignore_case`, in lower case.
    words: HashSet<Box<str>>,
    ignore_case: bool,
}

impl WordSet {
    pub fn new(words: impl IntoIterator<Item = impl AsRef<str>>, ignore_case: bool) -> Self {
        let mut scratch = Scratch::default();
        let mut own = |word: &str| if ignore_case { Case::Lower.apply(word, &mut scratch).into() } else { word.into() };
        Self { words: words.into_iter().map(|word| own(word.as_ref())).collect(), ignore_case }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn contains(&self, word: &str) -> bool {
        let mut scratch = Scratch::default();
        self.words.contains(if self.ignore_case { Case::Lower.apply(word, &mut scratch) } else { word })
    }
}
