//! Synonyms. The longest rule that matches at a token wins, and matching goes on after it.

mod rules;

use std::collections::VecDeque;
use std::ops::Range;

use shoal_model::Result;

use self::rules::{Map, Rule};
use super::{Filter, InSynonyms};
use crate::buffer::{Buffer, Emitter};
use crate::chain::Run;
use crate::definition::Definition;
use crate::{Analyzer, Token, TokenKind};

pub(crate) struct Synonyms {
    /// Reads the rules in place of the chain before the filter.
    pub analyzer: Option<String>,
    lines: Vec<String>,
    is_graph: bool,
    is_wordnet: bool,
    expands: bool,
    is_lenient: bool,
    is_updateable: bool,
}

impl Synonyms {
    pub(super) fn of(definition: &mut Definition, is_graph: bool) -> Result<Self> {
        definition.without_effect(&["ignore_case", "tokenizer"]);
        let missing = || {
            shoal_model::Error::illegal_argument(
                "synonym requires either `synonyms` or `synonyms_path` to be configured",
            )
        };
        Ok(Self {
            analyzer: definition.text("synonym_analyzer"),
            lines: definition.rules("synonyms")?.ok_or_else(missing)?,
            is_graph,
            is_wordnet: definition.choice("format", &[("solr", false), ("wordnet", true)])?,
            expands: definition.flag("expand", true)?,
            is_lenient: definition.flag("lenient", false)?,
            is_updateable: definition.flag("updateable", false)?,
        })
    }

    pub fn compile(&self, analyzer: &Analyzer) -> Result<Filter> {
        let (map, apply) = (Map::build(self, analyzer)?, if self.is_graph { as_graph } else { stacked });
        Ok(Filter::whole(move |input, out, run| apply(&map, input, out, run))
            .in_synonyms(InSynonyms::Skipped)
            .with(|traits| traits.is_search_only = self.is_updateable))
    }
}

/// Each synonym is a path of its own between the two ends of the match.
fn as_graph(map: &Map, input: &Buffer<'_>, out: &mut Emitter<'_, '_>, _: &Run<'_>) -> Result<()> {
    let (mut index, mut next_node) = (0, 0);
    while index < input.len() {
        let Some((matched, rule)) = map.longest(input, index) else {
            let token = input.get(index);
            out.emit(token, input.increment(index))?;
            (index, next_node) = (index + 1, (out.positions - 1).saturating_add(token.position_length));
            continue;
        };
        index = matched.end;
        next_node = emit_paths(&paths(map, rule, input, matched), next_node, out)?;
    }
    Ok(())
}

fn paths<'a>(map: &'a Map, rule: &Rule, input: &'a Buffer<'_>, matched: Range<usize>) -> Vec<Vec<Token<'a>>> {
    let (start, end) = (input.get(matched.start).start, input.get(matched.end - 1).end);
    let path =
        |words: &'a [Box<str>]| words.iter().map(|word| Token::new(word, 0, start, end, TokenKind::Synonym)).collect();
    let original = rule.keeps_original.then(|| matched.map(|index| input.get(index)).collect());
    map.outputs(rule).map(path).chain(original).collect()
}

/// Returns the node where the paths end.
fn emit_paths(paths: &[Vec<Token<'_>>], first_node: u32, out: &mut Emitter<'_, '_>) -> Result<u32> {
    let inner_nodes = |path: &Vec<Token<'_>>| path.len() as u32 - 1;
    let last_node = first_node.saturating_add(paths.iter().map(inner_nodes).sum()).saturating_add(1);
    let (mut node, mut rest) = (first_node, Vec::new());
    for path in paths {
        let mut from = first_node;
        for (token, left) in path.iter().zip((0..path.len()).rev()) {
            node = node.saturating_add((left > 0).into());
            let to = if left > 0 { node } else { last_node };
            let token = Token { position: from, position_length: (to - from).max(1), ..*token };
            if from == first_node {
                out.place(token)?
            } else {
                rest.push(token)
            }
            from = to;
        }
    }
    rest.into_iter().try_for_each(|token| out.place(token)).map(|()| last_node)
}

/// The words of each synonym lie over the tokens from the match on, one on each.
fn stacked(map: &Map, input: &Buffer<'_>, out: &mut Emitter<'_, '_>, run: &Run<'_>) -> Result<()> {
    // For each token from here on, the words to lie over it, each with its own end and span if it has them.
    type Waiting<'m> = Vec<(&'m str, Option<(usize, u32)>)>;
    let mut waiting: VecDeque<Waiting<'_>> = VecDeque::new();
    let (mut matched_until, mut keeps_original) = (0, true);
    for index in 0.. {
        if index >= input.len() && waiting.is_empty() {
            break;
        }
        if let Some((matched, rule)) = (index >= matched_until).then(|| map.longest(input, index)).flatten() {
            (matched_until, keeps_original) = (matched.end, rule.keeps_original);
            let whole = (input.get(matched.end - 1).end, if keeps_original { matched.len() as u32 } else { 1 });
            for words in map.outputs(rule) {
                run.spend(words.len())?;
                waiting.resize_with(waiting.len().max(words.len()), Vec::new);
                waiting
                    .iter_mut()
                    .zip(words)
                    .for_each(|(slot, word)| slot.push((word, (words.len() == 1).then_some(whole))));
            }
        }
        let (token, mut increment) = (input.get(index.min(input.len() - 1)), 1);
        if index < input.len() && (keeps_original || index >= matched_until) {
            out.emit(token, input.increment(index))?;
            increment = 0;
        }
        for (word, whole) in waiting.pop_front().unwrap_or_default() {
            let (end, position_length) = whole.unwrap_or((token.end, 1));
            let synonym = Token::new(word, 0, token.start, end, TokenKind::Synonym);
            out.emit(Token { position_length, ..synonym }, std::mem::take(&mut increment))?;
        }
    }
    Ok(())
}
