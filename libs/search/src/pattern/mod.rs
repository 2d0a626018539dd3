//! Patterns over the UTF-8 of terms.

mod automaton;
mod fuzzy;
mod regexp;
mod wildcard;

use std::ops::Range;

use shoal_dsl::query::RegexpFlags;
use shoal_model::{Error, Result};
use shoal_resources::Cancel;
use shoal_segment::{TermInfo, Terms};

use self::automaton::Automaton;
pub use self::fuzzy::{Edits, Neighbours};
use self::wildcard::Wildcard;
use crate::selection::{add_to_runs, passing};

/// Matching a term costs up to its length times the pattern's.
const MAX_WILDCARD_BYTES: usize = 4096;
/// So many terms are read in passing before the dictionary is searched afresh.
const STEPS_BEFORE_SEEK: usize = 24;

pub struct Pattern {
    pub(crate) written: String,
    /// Every match starts with this, and `rest` matches what follows.
    lead: Vec<u8>,
    rest: Rest,
}

enum Rest {
    Wildcard(Wildcard),
    Automaton(Box<Automaton>),
}

impl Pattern {
    /// Reads Lucene's syntax, with every optional operator but the complement.
    pub fn regexp(text: &str) -> Result<Self> {
        Self::regexp_with(text, RegexpFlags::ALL, false, None)
    }

    pub(crate) fn regexp_with(
        text: &str,
        flags: RegexpFlags,
        ignores_case: bool,
        max_states: Option<u32>,
    ) -> Result<Self> {
        let automaton = regexp::compile(text, flags, ignores_case, max_states)?;
        Ok(Self { written: format!("/{text}/"), lead: Vec::new(), rest: Rest::Automaton(automaton.into()) })
    }

    pub(crate) fn wildcard(text: &str, ignores_case: bool) -> Result<Self> {
        if text.len() > MAX_WILDCARD_BYTES {
            let reason = format!("a wildcard pattern may have at most [{MAX_WILDCARD_BYTES}] bytes");
            return Err(Error::illegal_argument(reason));
        }
        Ok(Self::of(text.to_owned(), Wildcard::parse(text, ignores_case)))
    }

    pub(crate) fn prefix(text: &str, ignores_case: bool) -> Self {
        Self::of(format!("{text}*"), Wildcard::prefix(text, ignores_case))
    }

    pub(crate) fn in_any_case(text: &str) -> Self {
        Self::of(text.to_owned(), Wildcard::exact(text, true))
    }

    fn of(written: String, mut wildcard: Wildcard) -> Self {
        Self { written, lead: wildcard.take_fixed_prefix(), rest: Rest::Wildcard(wildcard) }
    }

    pub(crate) fn after(mut self, lead: &str) -> Self {
        self.written.insert_str(0, lead);
        self.lead.splice(..0, lead.bytes());
        self
    }

    pub(crate) fn bytes(&self) -> usize {
        if let Rest::Automaton(automaton) = &self.rest { automaton.bytes } else { 0 }
    }

    pub fn matches(&self, term: &[u8]) -> bool {
        term.strip_prefix(self.lead.as_slice()).is_some_and(|term| match &self.rest {
            Rest::Wildcard(wildcard) => wildcard.matches(term),
            Rest::Automaton(automaton) => {
                let end = term.iter().try_fold(automaton.start, |state, &byte| automaton.step(state, byte));
                end.is_some_and(|state| automaton.accepts(state))
            }
        })
    }

    /// The ordinals of the terms that match.
    pub(crate) fn runs(&self, terms: Terms<'_>, cancel: &Cancel) -> Result<Vec<Range<u32>>> {
        let (among, skipped) = (with_prefix(terms, &self.lead), self.lead.len());
        match &self.rest {
            Rest::Wildcard(wildcard) if wildcard.matches_all() => Ok(vec![among]),
            Rest::Wildcard(wildcard) => passing(terms, among, cancel, |term| wildcard.matches(&term[skipped..])),
            Rest::Automaton(automaton) => {
                let mut runs = Vec::new();
                let step = |state, byte| automaton.step(state, byte);
                walk(terms, &self.lead, (automaton.start, step), cancel, |_, info, state| {
                    if automaton.accepts(state) {
                        add_to_runs(&mut runs, info.ord);
                    }
                })?;
                Ok(runs)
            }
        }
    }
}

/// The ordinals of the terms that start with `prefix`.
pub fn with_prefix(terms: Terms<'_>, prefix: &[u8]) -> Range<u32> {
    terms.lower_bound(prefix)..successor(prefix).map_or(terms.term_count(), |past| terms.lower_bound(&past))
}

/// The least bytes above all that start with `prefix`.
fn successor(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

/// Visits the terms after whose `lead` an automaton stays alive, and leaps over the stretches where it would die.
fn walk<S: Copy>(
    terms: Terms<'_>,
    lead: &[u8],
    (start, step): (S, impl Fn(S, u8) -> Option<S>),
    cancel: &Cancel,
    mut visit: impl FnMut(&[u8], TermInfo, S),
) -> Result<()> {
    let mut cursor = terms.cursor();
    let mut found = cursor.seek(lead);
    while let Some(info) = found.filter(|_| cursor.term().starts_with(lead)) {
        cancel.check()?;
        let term = cursor.term();
        let end = (lead.len()..term.len()).try_fold(start, |state, at| step(state, term[at]).ok_or((state, at)));
        let target = match end {
            Ok(state) => {
                visit(term, info, state);
                found = cursor.advance();
                continue;
            }
            Err((state, at)) => match (term[at]..=u8::MAX).find(|&byte| step(state, byte).is_some()) {
                Some(byte) => Some([&term[..at], &[byte]].concat()),
                None => successor(&term[..at]),
            },
        };
        let Some(target) = target else { break };
        for passed in 0.. {
            found = if passed < STEPS_BEFORE_SEEK { cursor.advance() } else { cursor.seek(&target) };
            if found.is_none() || cursor.term() >= target.as_slice() {
                break;
            }
        }
    }
    Ok(())
}
