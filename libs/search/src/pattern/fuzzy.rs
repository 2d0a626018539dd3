//! The terms within a few edits of a word.

use std::sync::OnceLock;

use levenshtein_automata::{DFA, Distance, LevenshteinAutomatonBuilder, SINK_STATE};
use shoal_model::{Error, Result};
use shoal_resources::Cancel;
use shoal_segment::{TermInfo, Terms};

/// An automaton takes some tens of kilobytes for each character.
const MAX_CHARS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Edits {
    /// More than two count as two.
    pub max: u8,
    /// So many characters at the start must be as they are.
    pub prefix_length: usize,
    /// Whether swapping two neighbours is one edit.
    pub transpositions: bool,
}

pub struct Neighbours {
    lead: Vec<u8>,
    automaton: DFA,
}

impl Neighbours {
    pub fn new(word: &str, edits: &Edits) -> Result<Self> {
        static BUILDERS: [OnceLock<LevenshteinAutomatonBuilder>; 6] = [const { OnceLock::new() }; 6];
        let (max, swaps) = (edits.max.min(2), edits.transpositions);
        let fixed = word.char_indices().nth(edits.prefix_length).filter(|_| max > 0).map_or(word.len(), |(at, _)| at);
        let (lead, rest) = word.split_at(fixed);
        if rest.chars().count() > MAX_CHARS {
            return Err(Error::illegal_argument(format!("a fuzzy term may have at most [{MAX_CHARS}] characters")));
        }
        let builder = &BUILDERS[usize::from(2 * max + u8::from(swaps))];
        let automaton = builder.get_or_init(|| LevenshteinAutomatonBuilder::new(max, swaps)).build_dfa(rest);
        Ok(Self { lead: lead.into(), automaton })
    }

    /// Gives `visit` each term with its distance.
    pub fn find(&self, terms: Terms<'_>, cancel: &Cancel, visit: &mut dyn FnMut(&[u8], TermInfo, u8)) -> Result<()> {
        let step = |state, byte| Some(self.automaton.transition(state, byte)).filter(|&next| next != SINK_STATE);
        super::walk(terms, &self.lead, (self.automaton.initial_state(), step), cancel, |term, info, state| {
            if let Distance::Exact(distance) = self.automaton.distance(state) {
                visit(term, info, distance);
            }
        })
    }
}
