//! Tokens as a graph, in which each leads from its position to the one after its span.

use std::collections::BTreeMap;

use shoal_model::{Error, Result};

use super::Filter;
use crate::buffer::{Buffer, Emitter};
use crate::definition::Definition;
use crate::{Token, TokenKind};

pub(crate) const MAX_PATHS: usize = 10_000;
const MAX_PATH_BYTES: usize = 64 << 20;

/// How the tokens of a path become one string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Joining {
    pub separator: Option<char>,
    /// Each hole adds a separator.
    pub keeps_holes: bool,
}

pub(crate) fn paths(input: &Buffer<'_>, joining: Joining, max_paths: usize) -> Result<Vec<String>> {
    let (mut paths, mut path, mut bytes) = (Vec::new(), String::new(), 0);
    let separate =
        |path: &mut String, count: u32| path.extend(joining.separator.into_iter().cycle().take(count as usize));
    let holes = |from: u32, to: u32| if joining.keeps_holes { to.saturating_sub(from) } else { 0 };
    // For each step of the path: the tokens not yet tried, the length of the path before it, and where it leads from.
    let mut steps = vec![(input.at_or_after(0), 0, 0)];
    while let Some((choices, length, from)) = steps.last_mut() {
        let Some(token) = choices.next().map(|index| input.get(index)) else {
            steps.pop();
            continue;
        };
        path.truncate(*length);
        separate(&mut path, u32::from(*from > 0) + holes(*from, token.position));
        path += token.term;
        let next = input.at_or_after(token.next_position());
        if !next.is_empty() && token.next_position() > token.position {
            steps.push((next, path.len(), token.next_position()));
            continue;
        }
        separate(&mut path, holes(token.next_position(), input.positions));
        bytes += path.len() + steps.len();
        if paths.len() == max_paths || bytes > MAX_PATH_BYTES {
            return Err(Error::illegal_argument(format!(
                "the tokens of this text make more than {max_paths} paths, or more than {} MB",
                MAX_PATH_BYTES >> 20
            )));
        }
        paths.push(path.clone());
    }
    paths.sort_unstable();
    paths.dedup();
    Ok(paths)
}

pub(super) fn concatenate(definition: &mut Definition) -> Result<Filter> {
    let separator = definition.text("token_separator").unwrap_or_else(|| " ".into());
    if separator.chars().count() > 1 {
        return Err(definition.fault("needs [token_separator] to be empty or one character"));
    }
    let keeps_holes = definition.flag("preserve_position_increments", false)?;
    let joining = Joining { separator: separator.chars().next(), keeps_holes };
    let max_paths = definition.number("max_graph_expansions", 100, 1..=MAX_PATHS)?;
    Ok(Filter::whole(move |input, out, _| {
        paths(input, joining, max_paths)?
            .iter()
            .try_for_each(|path| out.place(Token::new(path, 0, 0, input.source.len(), TokenKind::Word)))
    }))
}

/// Lays the side paths over each other, so that an index, which keeps no spans, can take them. A node's new position
/// is the length of the longest path to it.
pub(super) fn flatten(input: &Buffer<'_>, out: &mut Emitter<'_, '_>) -> Result<()> {
    let mut depths = BTreeMap::from([(0, 0u32)]);
    for (token, _) in input.iter() {
        // A node that no token leads to follows a hole.
        let (&node, &depth) = depths.range(..=token.position).next_back().unwrap_or((&0, &0));
        let depth = *depths.entry(token.position).or_insert(depth.saturating_add(token.position - node));
        let next = depths.entry(token.next_position()).or_default();
        *next = depth.saturating_add(1).max(*next);
    }
    let depth = |node| depths.get(&node).copied().unwrap_or_default();
    let (mut starts, mut ends) = (BTreeMap::new(), BTreeMap::new());
    for (token, _) in input.iter() {
        starts.entry(depth(token.position)).and_modify(|start| *start = token.start.max(*start)).or_insert(token.start);
        ends.entry(depth(token.next_position())).and_modify(|end| *end = token.end.min(*end)).or_insert(token.end);
    }
    let mut order: Vec<usize> = (0..input.len()).collect();
    order.sort_by_key(|&index| depth(input.get(index).position));
    let mut start = 0;
    order.into_iter().try_for_each(|index| {
        let token = input.get(index);
        let (position, next) = (depth(token.position), depth(token.next_position()));
        start = start.max(starts[&position]);
        out.place(Token {
            position,
            position_length: next.saturating_sub(position).max(1),
            start,
            end: ends[&next].max(start),
            ..token
        })
    })
}
