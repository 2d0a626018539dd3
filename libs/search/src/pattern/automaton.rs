//! From the tree of a regular expression to a deterministic automaton, within a limit.
//!
//! `regex-automata` determinizes. It has no intersection or complement, so those are products of its automata.

use std::collections::HashMap;

use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson::{Builder, Transition};
use regex_automata::util::primitives::StateID;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::ClassUnicode;
use regex_syntax::utf8::Utf8Sequences;
use shoal_model::{Error, Result};

/// What one state of `max_determinized_states` stands for, while determinizing and in the result.
const WORK_BYTES_PER_STATE: usize = 100;
const BYTES_PER_STATE: usize = 800;

pub enum Tree {
    AnyChar,
    Class(ClassUnicode),
    Sequence(Vec<Self>),
    Either(Vec<Self>),
    Repeat(Box<Self>, u32, Option<u32>),
    /// The states of a product, of which the first is the start.
    Product(Vec<ProductState>),
}

pub struct ProductState {
    accepts: bool,
    /// The first and last byte, and the next state.
    moves: Vec<(u8, u8, usize)>,
}

pub struct Automaton {
    dfa: dense::DFA<Vec<u32>>,
    pub start: StateID,
    pub bytes: usize,
}

impl Automaton {
    #[inline]
    pub fn step(&self, state: StateID, byte: u8) -> Option<StateID> {
        Some(self.dfa.next_state(state, byte)).filter(|&next| !self.dfa.is_dead_state(next))
    }

    #[inline]
    pub fn accepts(&self, state: StateID) -> bool {
        self.dfa.is_match_state(self.dfa.next_eoi_state(state))
    }
}

/// The allowance of one expression, which all its parts draw on.
pub struct Determinizer {
    max_states: usize,
    bytes_left: usize,
}

impl Determinizer {
    pub fn new(max_states: usize) -> Self {
        Self { max_states, bytes_left: max_states * BYTES_PER_STATE }
    }

    fn too_complex(&self) -> Error {
        Error::illegal_argument(format!("Determinizing automaton would require more than {} effort.", self.max_states))
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| self.too_complex())?;
        Ok(())
    }

    pub fn determinize(&mut self, tree: &Tree) -> Result<Automaton> {
        let dfa = self.build(tree).ok_or_else(|| self.too_complex())?;
        let start = dfa.start_state(&start::Config::new().anchored(Anchored::Yes)).map_err(|_| self.too_complex())?;
        let bytes = dfa.memory_usage();
        self.spend(bytes).map(|()| Automaton { dfa, start, bytes })
    }

    fn build(&self, tree: &Tree) -> Option<dense::DFA<Vec<u32>>> {
        let work = Some(self.bytes_left / BYTES_PER_STATE * WORK_BYTES_PER_STATE);
        let mut nfa = Builder::new();
        nfa.set_size_limit(work).ok()?;
        nfa.start_pattern().ok()?;
        let end = nfa.add_match().ok()?;
        let start = emit(&mut nfa, tree, end)?;
        nfa.finish_pattern(start).ok()?;
        let config = (dense::Config::new().match_kind(MatchKind::All).start_kind(StartKind::Anchored))
            .accelerate(false)
            .determinize_size_limit(work)
            .dfa_size_limit(Some(self.bytes_left));
        dense::Builder::new().configure(config).build_from_nfa(&nfa.build(start, start).ok()?).ok()
    }

    /// What `kept` matches, if `other` matches it too or, unless `is_wanted`, if `other` does not.
    pub fn product(&mut self, kept: &Tree, other: &Tree, is_wanted: bool) -> Result<Tree> {
        let (kept, other) = (self.determinize(kept)?, self.determinize(other)?);
        let mut pairs = vec![(kept.start, other.start)];
        let (mut numbers, mut states) = (HashMap::from([(pairs[0], 0)]), Vec::new());
        while let Some(&(one, two)) = pairs.get(states.len()) {
            self.spend(BYTES_PER_STATE)?;
            let mut moves: Vec<(u8, u8, usize)> = Vec::new();
            for byte in 0..=u8::MAX {
                let Some(next) = kept.step(one, byte) else { continue };
                let pair = (next, other.dfa.next_state(two, byte));
                let number = *numbers.entry(pair).or_insert_with(|| {
                    pairs.push(pair);
                    pairs.len() - 1
                });
                match moves.last_mut() {
                    Some((_, last, same)) if *same == number && *last + 1 == byte => *last = byte,
                    _ => moves.push((byte, byte, number)),
                }
            }
            states.push(ProductState { accepts: kept.accepts(one) && other.accepts(two) == is_wanted, moves });
        }
        Ok(Tree::Product(states))
    }
}

/// Adds the states that match `tree` and go on to `next`, and returns the first. `None` past the size limit.
fn emit(nfa: &mut Builder, tree: &Tree, next: StateID) -> Option<StateID> {
    let range = |nfa: &mut Builder, start, end, next| nfa.add_range(Transition { start, end, next }).ok();
    let choices = match tree {
        // Terms are valid UTF-8, so a character is a first byte and whatever continues it.
        Tree::AnyChar => {
            let tail = nfa.add_union(vec![next]).ok()?;
            let more = range(nfa, 0x80, 0xbf, tail)?;
            nfa.patch(tail, more).ok()?;
            vec![range(nfa, 0, 0x7f, tail)?, range(nfa, 0xc0, 0xff, tail)?]
        }
        Tree::Class(class) => {
            let sequences = class.iter().flat_map(|chars| Utf8Sequences::new(chars.start(), chars.end()));
            let chain = |bytes: regex_syntax::utf8::Utf8Sequence| {
                bytes.as_slice().iter().rev().try_fold(next, |next, bytes| range(nfa, bytes.start, bytes.end, next))
            };
            sequences.map(chain).collect::<Option<_>>()?
        }
        Tree::Sequence(parts) => vec![parts.iter().rev().try_fold(next, |next, part| emit(nfa, part, next))?],
        Tree::Either(parts) => parts.iter().map(|part| emit(nfa, part, next)).collect::<Option<_>>()?,
        Tree::Repeat(part, least, most) => {
            let mut rest = nfa.add_union(vec![next]).ok()?;
            if most.is_none() {
                let again = emit(nfa, part, rest)?;
                nfa.patch(rest, again).ok()?;
            }
            for _ in *least..most.unwrap_or(0) {
                let once_more = emit(nfa, part, rest)?;
                rest = nfa.add_union(vec![once_more, next]).ok()?;
            }
            vec![(0..*least).try_fold(rest, |next, _| emit(nfa, part, next))?]
        }
        Tree::Product(states) => {
            let entry = |state: &ProductState| nfa.add_union(Vec::from_iter(state.accepts.then_some(next))).ok();
            let entries: Vec<_> = states.iter().map(entry).collect::<Option<_>>()?;
            for (state, &entry) in states.iter().zip(&entries) {
                for &(start, end, to) in &state.moves {
                    let step = range(nfa, start, end, entries[to])?;
                    nfa.patch(entry, step).ok()?;
                }
            }
            vec![entries[0]]
        }
    };
    nfa.add_union(choices).ok()
}
