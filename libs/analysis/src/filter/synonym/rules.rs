//! Synonym rules in Solr's or WordNet's format, read into a trie of words.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use shoal_model::{Error, ErrorKind, Result};

use super::Synonyms;
use crate::Analyzer;
use crate::buffer::Buffer;

const MAX_PAIRS: usize = 10_000_000;
const MAX_WORDS: usize = 256;

type Phrase = Box<[Box<str>]>;

#[derive(Default)]
pub(super) struct Rule {
    pub keeps_original: bool,
    /// Places in `Map::phrases`.
    outputs: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Map {
    words: HashMap<Box<str>, u32>,
    /// From a node and a word to a node. The root is 0, and the rule of any other is at its number less one.
    edges: HashMap<(u32, u32), u32>,
    rules: Vec<Rule>,
    phrases: Vec<Phrase>,
}

impl Map {
    pub fn build(synonyms: &Synonyms, analyzer: &Analyzer) -> Result<Self> {
        let mut builder =
            Builder { synonyms, analyzer, map: Self::default(), phrase_of_node: HashMap::default(), pairs: 0 };
        let lines = synonyms.lines.iter().flat_map(|line| line.split('\n')).map(str::trim).zip(1..);
        let lines: Vec<(&str, usize)> = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).collect();
        // WordNet has a line for each word, which starts with the number of its set.
        for group in lines.chunk_by(|a, b| synonyms.is_wordnet && a.0.split(',').next() == b.0.split(',').next()) {
            let added = if synonyms.is_wordnet { builder.add_wordnet(group) } else { builder.add_solr(group[0].0) };
            added.map_err(|cause| {
                let line = Error::new(ErrorKind::Parse, format!("Invalid synonym rule at line {}", group[0].1));
                Error::illegal_argument("Failed to build synonyms").caused_by(line.caused_by(cause))
            })?;
        }
        for rule in &mut builder.map.rules {
            let mut seen = HashSet::default();
            rule.outputs.retain(|phrase| seen.insert(*phrase));
        }
        Ok(builder.map)
    }

    /// The tokens from `first` on that the longest rule matches.
    pub fn longest(&self, input: &Buffer<'_>, first: usize) -> Option<(Range<usize>, &Rule)> {
        let nodes = (first..input.len()).scan(0, |node, index| {
            *node = *self.edges.get(&(*node, *self.words.get(input.get(index).term)?))?;
            Some((first..index + 1, &self.rules[*node as usize - 1]))
        });
        nodes.filter(|(_, rule)| !rule.outputs.is_empty()).last()
    }

    pub fn outputs(&self, rule: &Rule) -> impl Iterator<Item = &[Box<str>]> {
        rule.outputs.iter().map(|&phrase| &*self.phrases[phrase as usize])
    }

    fn node_of(&mut self, phrase: &[Box<str>]) -> u32 {
        phrase.iter().fold(0, |node, word| {
            let count = self.words.len() as u32;
            let word = *self.words.entry(word.clone()).or_insert(count);
            *self.edges.entry((node, word)).or_insert_with(|| {
                self.rules.push(Rule::default());
                self.rules.len() as u32
            })
        })
    }
}

struct Builder<'a> {
    synonyms: &'a Synonyms,
    analyzer: &'a Analyzer,
    map: Map,
    phrase_of_node: HashMap<u32, u32>,
    pairs: usize,
}

/// A phrase's node and its place among the phrases. `None` for one that a lenient filter leaves out.
type Entry = Option<(u32, u32)>;

impl Builder<'_> {
    fn add_solr(&mut self, line: &str) -> Result<()> {
        let mut entries = |side: &str| -> Result<Vec<Entry>> {
            split(side, ",").map(|entry| self.entry(unescape(entry).trim())).collect()
        };
        match split(line, "=>").collect::<Vec<_>>()[..] {
            [] => Ok(()),
            [all] => entries(all).and_then(|all| self.add_equivalent(&all)),
            [from, to] => {
                let (from, to) = (entries(from)?, entries(to)?);
                self.add(&from, &to, false)
            }
            _ => Err(Error::illegal_argument("more than one explicit mapping specified on the same line")),
        }
    }

    fn add_wordnet(&mut self, lines: &[(&str, usize)]) -> Result<()> {
        let entry = |(line, _): &(&str, usize)| {
            let quoted = line.split_once('\'').and_then(|(_, rest)| rest.rsplit_once('\''));
            let (text, _) = quoted.ok_or_else(|| Error::illegal_argument("expected a word in single quotes"))?;
            self.entry(&text.replace("''", "'"))
        };
        let all = lines.iter().map(entry).collect::<Result<Vec<_>>>()?;
        if all.len() > 1 { self.add_equivalent(&all) } else { Ok(()) }
    }

    fn add_equivalent(&mut self, all: &[Entry]) -> Result<()> {
        self.add(all, if self.synonyms.expands { all } else { &all[..all.len().min(1)] }, self.synonyms.expands)
    }

    /// With `keeps_original` the two lists are one, and no entry is mapped to itself.
    fn add(&mut self, from: &[Entry], to: &[Entry], keeps_original: bool) -> Result<()> {
        self.pairs = self.pairs.saturating_add(from.len().saturating_mul(to.len()));
        if self.pairs > MAX_PAIRS {
            return Err(Error::illegal_argument(format!("the rules make more than {MAX_PAIRS} pairs of synonyms")));
        }
        for (place, entry) in from.iter().enumerate() {
            let Some((node, _)) = entry else { continue };
            let rule = &mut self.map.rules[*node as usize - 1];
            let others = to.iter().enumerate().filter(|(other, _)| !keeps_original || *other != place);
            for (_, phrase) in others.filter_map(|(_, entry)| *entry) {
                rule.outputs.push(phrase);
                rule.keeps_original |= keeps_original;
            }
        }
        Ok(())
    }

    fn entry(&mut self, text: &str) -> Result<Entry> {
        let phrase = match analyze(self.analyzer, text) {
            Err(_) if self.synonyms.is_lenient => return Ok(None),
            phrase => phrase?,
        };
        let node = self.map.node_of(&phrase);
        let place = self.phrase_of_node.entry(node).or_insert_with(|| {
            self.map.phrases.push(phrase);
            self.map.phrases.len() as u32 - 1
        });
        Ok(Some((node, *place)))
    }
}

fn analyze(analyzer: &Analyzer, text: &str) -> Result<Phrase> {
    let (mut words, fault) = (Vec::new(), |why: String| Error::illegal_argument(format!("term: {text} {why}")));
    analyzer.try_analyze(text, &mut |token| {
        let increment = i64::from(token.position) + 1 - words.len() as i64;
        words.push(token.term.into());
        match token.term {
            "" => Err(fault("analyzed to a zero-length token".into())),
            term if increment != 1 => {
                Err(fault(format!("analyzed to a token ({term}) with position increment != 1 (got: {increment})")))
            }
            _ if words.len() > MAX_WORDS => Err(fault(format!("has more than {MAX_WORDS} words"))),
            _ => Ok(()),
        }
    })?;
    if words.is_empty() { Err(fault("was completely eliminated by analyzer".into())) } else { Ok(words.into()) }
}

/// The parts that are not empty, between separators that no backslash escapes.
fn split<'t>(text: &'t str, separator: &'t str) -> impl Iterator<Item = &'t str> {
    let is_escaped = move |at: usize| text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
    let ends = text.match_indices(separator).map(|(at, _)| at).filter(move |&at| !is_escaped(at)).chain([text.len()]);
    let parts = ends.scan(0, move |start, end| Some(&text[std::mem::replace(start, end + separator.len())..end]));
    parts.filter(|part| !part.is_empty())
}

fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c })).collect()
}
