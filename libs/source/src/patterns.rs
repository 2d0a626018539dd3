//! Matches dotted paths against many wildcard patterns at once, a key at a time.

use shoal_model::{Error, Result};
use smallvec::SmallVec;

/// How many ways a path may be matching at one time. It bounds the work done for each byte of a key.
const MAX_CURSORS: usize = 256;

/// Sorted, so the patterns that share a prefix are a range: a trie that takes no memory of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Patterns(Vec<Vec<u8>>);

/// The patterns in `start..end`, which agree on the `depth` bytes that have been matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cursor {
    start: usize,
    end: usize,
    depth: usize,
    after_star: bool,
}

type Cursors = SmallVec<[Cursor; 4]>;

/// How far the patterns have come along a path.
#[derive(Clone)]
pub(crate) struct Progress(Option<Cursors>);

impl Progress {
    /// The path is inside something that matched, so it matches however it goes on.
    pub const INSIDE: Self = Self(None);

    /// Whether no longer path can match.
    pub fn is_dead(&self) -> bool {
        self.0.as_ref().is_some_and(Cursors::is_empty)
    }
}

impl Patterns {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut patterns: Vec<_> = patterns.into_iter().map(|pattern| pattern.as_ref().as_bytes().to_vec()).collect();
        patterns.iter_mut().for_each(|pattern| pattern.dedup_by(|a, b| (*a, *b) == (b'*', b'*')));
        patterns.sort_unstable();
        Self(patterns)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn start(&self) -> Progress {
        let mut cursors = Cursors::new();
        if !self.is_empty() {
            self.enter(Cursor { start: 0, end: self.0.len(), depth: 0, after_star: false }, &mut cursors);
        }
        Progress(Some(cursors))
    }

    pub fn matches(&self, progress: &Progress) -> bool {
        progress.0.as_ref().is_none_or(|cursors| self.any_complete(cursors))
    }

    /// Extends a path by `text`.
    pub fn advance(&self, from: &Progress, text: &[u8]) -> Result<Progress> {
        let Some(mut cursors) = from.0.clone() else { return Ok(Progress::INSIDE) };
        for &byte in text {
            if cursors.is_empty() {
                break;
            }
            if byte == b'.' && self.any_complete(&cursors) {
                return Ok(Progress::INSIDE);
            }
            cursors = self.step(&cursors, byte);
            if cursors.len() > MAX_CURSORS {
                return Err(Error::illegal_argument(format!(
                    "the [_source] filter is too complex: over [{MAX_CURSORS}] of its wildcards match a field at once"
                )));
            }
        }
        Ok(Progress(Some(cursors)))
    }

    fn any_complete(&self, cursors: &[Cursor]) -> bool {
        cursors.iter().any(|cursor| self.0[cursor.start].len() == cursor.depth)
    }

    fn step(&self, cursors: &[Cursor], byte: u8) -> Cursors {
        let mut next = Cursors::new();
        for &cursor in cursors {
            if cursor.after_star {
                next.push(cursor);
            }
            if let Some(child) = self.child(cursor, byte).filter(|child| !child.after_star) {
                self.enter(child, &mut next);
            }
        }
        if next.len() > 1 {
            next.sort_unstable();
            next.dedup();
        }
        next
    }

    /// A star may match nothing, so reaching one also passes it.
    fn enter(&self, cursor: Cursor, cursors: &mut Cursors) {
        cursors.push(cursor);
        if let Some(star) = self.child(cursor, b'*') {
            cursors.push(star);
        }
    }

    fn child(&self, Cursor { start, end, depth, .. }: Cursor, byte: u8) -> Option<Cursor> {
        let range = &self.0[start..end];
        let before = range.partition_point(|pattern| pattern.get(depth) < Some(&byte));
        let count = range[before..].partition_point(|pattern| pattern.get(depth) == Some(&byte));
        let start = start + before;
        (count > 0).then_some(Cursor { start, end: start + count, depth: depth + 1, after_star: byte == b'*' })
    }
}
