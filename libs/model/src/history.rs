//! Which primary wrote which operations of a copy.

use serde::{Deserialize, Serialize};

use crate::PrimaryTerm;

/// A copy that has missed more terms than this is rebuilt from files.
const MOST_TERMS: usize = 64;

/// A term has one primary, which numbers its operations once. So two copies that have an operation of the same number
/// and term have the same operations up to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    /// Each term that wrote something, and its first operation. The oldest may be forgotten.
    starts: Vec<(PrimaryTerm, u64)>,
    operations: u64,
}

/// How far a reader has come in a shard's changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub next: u64,
    /// Of the operations before this one, the reader wants only the documents that are still there.
    pub horizon: u64,
    /// That of the operation before `next`, which tells whether the shard still has the same past. 0 if unknown.
    pub term: PrimaryTerm,
}

impl History {
    pub fn operations(&self) -> u64 {
        self.operations
    }

    pub fn last_term(&self) -> PrimaryTerm {
        self.starts.last().map_or(PrimaryTerm(0), |(term, _)| *term)
    }

    pub fn extend(&mut self, term: PrimaryTerm, operations: u64) {
        if operations > 0 && self.starts.last().is_none_or(|(last, _)| *last != term) {
            self.starts.drain(..self.starts.len().saturating_sub(MOST_TERMS - 1));
            self.starts.push((term, self.operations));
        }
        self.operations += operations;
    }

    pub fn truncate(&mut self, operations: u64) {
        self.operations = self.operations.min(operations);
        self.starts.retain(|(_, start)| *start < operations);
    }

    /// How many operations the two copies are known to share.
    pub fn shared_with(&self, other: &Self) -> u64 {
        let shared = |(term, _): &(PrimaryTerm, u64)| Some(self.end_of(*term)?.min(other.end_of(*term)?));
        self.starts.iter().rev().find_map(shared).unwrap_or(0)
    }

    /// The term that wrote the last of the first `operations`, or 0 if that is forgotten.
    pub fn term_before(&self, operations: u64) -> PrimaryTerm {
        self.starts.iter().rfind(|(_, start)| *start < operations).map_or(PrimaryTerm(0), |(term, _)| *term)
    }

    /// Whether the operations that a reader has seen may be this copy's.
    pub fn leads_to(&self, place: Place) -> bool {
        let terms = [place.term, self.term_before(place.next)];
        place.next.max(place.horizon) <= self.operations && (terms[0] == terms[1] || terms.contains(&PrimaryTerm(0)))
    }

    fn end_of(&self, term: PrimaryTerm) -> Option<u64> {
        let place = self.starts.iter().position(|(known, _)| *known == term)?;
        Some(self.starts.get(place + 1).map_or(self.operations, |(_, next)| *next))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(runs: &[(u64, u64)]) -> History {
        let mut history = History::default();
        runs.iter().for_each(|&(term, operations)| history.extend(PrimaryTerm(term), operations));
        history
    }

    #[test]
    fn copies_share_what_the_last_common_term_wrote_to_both() {
        let shared = |a: &[_], b: &[_]| [history(a).shared_with(&history(b)), history(b).shared_with(&history(a))];
        assert_eq!(shared(&[(1, 10)], &[(1, 12)]), [10, 10]);
        assert_eq!(shared(&[(1, 10), (2, 2)], &[(1, 12), (3, 5)]), [10, 10]);
        assert_eq!(shared(&[(1, 10), (2, 2)], &[(1, 10), (2, 1), (4, 7)]), [11, 11]);
        assert_eq!(shared(&[(1, 10)], &[(2, 10)]), [0, 0]);
        assert_eq!(shared(&[], &[(1, 3)]), [0, 0]);
    }

    #[test]
    fn a_truncated_history_forgets_the_terms_that_it_lost() {
        let mut long = history(&[(1, 10), (2, 2), (3, 1)]);
        long.truncate(10);
        assert_eq!(long, history(&[(1, 10)]));
    }
}
