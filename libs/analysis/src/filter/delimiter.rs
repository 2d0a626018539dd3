//! Splits words at delimiters, changes of case and digits, and joins the parts again in several ways.

use std::cmp::Reverse;
use std::mem::take;
use std::ops::Range;

use foldhash::HashMap;
use shoal_model::{Error, Result};

use super::Filter;
use crate::Token;
use crate::buffer::{Buffer, Emitter};
use crate::class::category;
use crate::definition::{Definition, arrow_rule};
use crate::word_set::WordSet;

const LOWER: u8 = 1;
const UPPER: u8 = 2;
const ALPHA: u8 = LOWER | UPPER;
const DIGIT: u8 = 4;
const DELIMITER: u8 = 8;
const TYPES: [(&str, u8); 6] = [
    ("LOWER", LOWER),
    ("UPPER", UPPER),
    ("ALPHA", ALPHA),
    ("DIGIT", DIGIT),
    ("ALPHANUM", ALPHA | DIGIT),
    ("SUBWORD_DELIM", DELIMITER),
];
/// Longer tokens pass unchanged; an index would refuse them whole.
const MAX_TERM_BYTES: usize = 1 << 20;

struct Delimiter {
    is_graph: bool,
    /// The types whose parts are given alone, and those whose runs are given joined.
    generates: u8,
    catenates: u8,
    catenates_all: bool,
    preserves_original: bool,
    splits_on_case: bool,
    splits_on_digits: bool,
    drops_possessive: bool,
    adjusts_offsets: bool,
    ignores_keywords: bool,
    protected: WordSet,
    types: HashMap<char, u8>,
}

pub(super) fn of(definition: &mut Definition, is_graph: bool) -> Result<Filter> {
    let mut types = HashMap::default();
    for rule in definition.rules("type_table")?.unwrap_or_default() {
        let (c, name) = arrow_rule(&rule)?;
        let known = c.parse().ok().zip(TYPES.iter().find(|(known, _)| *known == name));
        let (c, (_, kind)) = known.ok_or_else(|| Error::illegal_argument(format!("Invalid mapping rule: [{rule}]")))?;
        types.insert(c, *kind);
    }
    let mut kinds = |words, numbers, default| {
        Ok::<_, Error>(
            (u8::from(definition.flag(words, default)?) * ALPHA)
                | (u8::from(definition.flag(numbers, default)?) * DIGIT),
        )
    };
    let delimiter = Delimiter {
        is_graph,
        generates: kinds("generate_word_parts", "generate_number_parts", true)?,
        catenates: kinds("catenate_words", "catenate_numbers", false)?,
        catenates_all: definition.flag("catenate_all", false)?,
        preserves_original: definition.flag("preserve_original", false)?,
        splits_on_case: definition.flag("split_on_case_change", true)?,
        splits_on_digits: definition.flag("split_on_numerics", true)?,
        drops_possessive: definition.flag("stem_english_possessive", true)?,
        adjusts_offsets: !is_graph || definition.flag("adjust_offsets", true)?,
        ignores_keywords: is_graph && definition.flag("ignore_keywords", false)?,
        protected: definition.words("protected_words", false)?.unwrap_or_default(),
        types,
    };
    Ok(Filter::whole(move |input, out, _| delimiter.apply(input, out)).about_keywords())
}

/// A token made of some words of a term.
struct Part {
    words: Range<usize>,
    /// Its place in the term's graph.
    from: u32,
    to: u32,
    /// Its increment where there is no graph.
    increment: u32,
}

/// Builds the parts of one term, numbering them both as a graph and flat.
#[derive(Default)]
struct Parts {
    parts: Vec<Part>,
    node: u32,
    /// The increment that the next flat part owes to the tokens before it.
    owed: u32,
    is_position_taken: bool,
    follows_original: bool,
}

impl Parts {
    fn push(&mut self, words: Range<usize>, from: u32, is_joined: bool) {
        self.node += u32::from(!is_joined || self.node == from);
        let increment = match (std::mem::replace(&mut self.is_position_taken, true), take(&mut self.follows_original)) {
            (true, _) if is_joined => 0,
            (false, true) => 0,
            _ => take(&mut self.owed).max(1),
        };
        self.parts.push(Part { words, from, to: self.node, increment });
    }
}

impl Delimiter {
    fn type_of(&self, c: char) -> u8 {
        self.types.get(&c).copied().unwrap_or_else(|| match c {
            '0'..='9' => DIGIT,
            ..='ÿ' if c.is_lowercase() => LOWER,
            ..='ÿ' if c.is_uppercase() => UPPER,
            ..='ÿ' => DELIMITER,
            '\u{10000}'.. => ALPHA | DIGIT,
            _ => match category(c).as_bytes() {
                b"Lu" => UPPER,
                b"Ll" => LOWER,
                [b'L' | b'M', _] => ALPHA,
                [b'N', _] => DIGIT,
                _ => DELIMITER,
            },
        })
    }

    fn is_break(&self, last: u8, next: u8) -> bool {
        let are = |first: u8, second: u8| last & first != 0 && next & second != 0;
        last & next == 0
            && (self.splits_on_case || !are(ALPHA, ALPHA))
            && !are(UPPER, ALPHA)
            && (self.splits_on_digits || !(are(ALPHA, DIGIT) || are(DIGIT, ALPHA)))
    }

    /// The words of a term, as places among its characters.
    fn find_words(&self, chars: &[(char, u8)], words: &mut Vec<Range<usize>>) {
        words.clear();
        let is_delimiter = |at: usize| chars.get(at).is_none_or(|c| c.1 == DELIMITER);
        let mut at = 0;
        while let Some(start) = (at..chars.len()).find(|&at| !is_delimiter(at)) {
            at =
                (start + 1..chars.len()).find(|&at| self.is_break(chars[at - 1].1, chars[at].1)).unwrap_or(chars.len());
            words.push(start..at);
            let is_possessive = matches!(chars[at..], [('\'', _), ('s' | 'S', _), ..]) && chars[at - 1].1 & ALPHA != 0;
            if self.drops_possessive && is_possessive && is_delimiter(at + 2) {
                at += 2;
            }
        }
    }

    fn build_parts(&self, kinds: &[u8], parts: &mut Parts) {
        if kinds.len() == 1 {
            return parts.push(0..1, 0, false);
        }
        // The first word of the run that is being joined, and the node before it.
        let mut run: Option<(usize, u32)> = None;
        let mut last_run_length = 0;
        for index in 0..=kinds.len() {
            let kind = kinds.get(index).copied().unwrap_or(0);
            if let Some((first, from)) = run.take_if(|(first, _)| kinds[*first] & kind == 0) {
                last_run_length = index - first;
                if last_run_length > 1 || kinds[first] & self.generates == 0 {
                    parts.push(first..index, from, true);
                }
                parts.is_position_taken &= index == kinds.len();
            }
            if kind & self.catenates != 0 {
                run.get_or_insert((index, parts.node));
            }
            if kind & self.generates != 0 {
                parts.push(index..index + 1, parts.node, false);
            }
        }
        if self.catenates_all && kinds.len() > last_run_length {
            parts.push(0..kinds.len(), 0, true);
        }
    }

    fn apply(&self, input: &Buffer<'_>, out: &mut Emitter<'_, '_>) -> Result<()> {
        let (mut chars, mut words, mut term, mut owed, mut last_start) =
            (Vec::new(), Vec::new(), String::new(), 0u32, 0);
        for (token, increment) in input.iter() {
            owed = owed.saturating_add(increment);
            let is_protected = (self.ignores_keywords && token.is_keyword)
                || token.term.len() > MAX_TERM_BYTES
                || self.protected.contains(token.term);
            chars.clear();
            if !is_protected {
                chars.extend(token.term.chars().map(|c| (c, self.type_of(c))));
            }
            self.find_words(&chars, &mut words);
            if is_protected || words.first() == Some(&(0..chars.len())) || (words.is_empty() && self.preserves_original)
            {
                out.emit(token, take(&mut owed))?;
                continue;
            }
            if words.is_empty() {
                owed -= u32::from(!self.is_graph && increment == 1 && out.positions > 0);
                continue;
            }
            let kinds = words.iter().map(|word| if chars[word.start].1 <= ALPHA { ALPHA } else { chars[word.start].1 });
            let mut parts = Parts { follows_original: self.preserves_original, ..Parts::default() };
            parts.owed = if self.preserves_original { 0 } else { owed };
            self.build_parts(&Vec::from_iter(kinds), &mut parts);
            if self.preserves_original {
                let position_length = if self.is_graph { parts.node.max(1) } else { token.position_length };
                out.emit(Token { position_length, ..token }, take(&mut owed))?;
            }
            // Parts have offsets of their own only if no filter has changed the term's length.
            let written = input.source.get(token.start..token.end).unwrap_or_default();
            let starts = written.char_indices().map(|(at, _)| token.start + at).take(chars.len() + 1);
            let offsets = Some(Vec::from_iter(starts.chain([token.end])))
                .filter(|all| self.adjusts_offsets && all.len() == chars.len() + 1);
            if self.is_graph {
                parts.parts.sort_by_key(|part| (part.words.start, Reverse(part.words.end)));
            } else if offsets.is_some() {
                parts.parts.sort_by_key(|part| (part.words.start, Reverse(part.increment)));
            } else {
                parts.parts.sort_by_key(|part| Reverse(part.increment));
            }
            let mut node = 0;
            for part in parts.parts {
                let words = &words[part.words];
                term.clear();
                term.extend(words.iter().flat_map(|word| &chars[word.clone()]).map(|c| c.0));
                let own =
                    offsets.as_ref().map(|offsets| (offsets[words[0].start], offsets[words[words.len() - 1].end]));
                let (start, end) = own.unwrap_or((token.start, token.end));
                let piece = Token { term: &term, start, end, ..token };
                if self.is_graph {
                    last_start = start.max(last_start);
                    let increment = take(&mut owed).saturating_add(part.from.saturating_sub(node));
                    node = part.from.max(node);
                    out.emit(
                        Token {
                            start: last_start,
                            end: end.max(last_start),
                            position_length: part.to - part.from,
                            ..piece
                        },
                        increment,
                    )?;
                } else {
                    owed = 0;
                    out.emit(Token { position_length: 1, ..piece }, part.increment)?;
                }
            }
        }
        Ok(())
    }
}
