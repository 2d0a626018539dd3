//! Runs tokens through filters. They stream, except into a filter that needs them all.

use std::cell::Cell;

use shoal_model::{Error, Result};

use crate::Token;
use crate::buffer::{Buffer, Emitter};
use crate::filter::{Filter, Step};
use crate::token::Sink;

const TOKEN_COST: usize = 16;
const BASE_ALLOWANCE: usize = 32 << 20;
const ALLOWANCE_PER_BYTE: usize = 256;
const MAX_ALLOWANCE: usize = 1 << 30;

/// Gives its tokens to a sink, and returns how many positions they took.
pub(crate) type Source<'a> = dyn FnMut(&mut Sink<'_>) -> Result<u32> + 'a;

/// The analysis of one text. Filters can multiply tokens without end, so what they add is limited.
pub(crate) struct Run<'t> {
    text: &'t str,
    allowance: Cell<usize>,
}

impl<'t> Run<'t> {
    pub fn new(text: &'t str) -> Self {
        let allowance = text.len().saturating_mul(ALLOWANCE_PER_BYTE).saturating_add(BASE_ALLOWANCE);
        Self { text, allowance: Cell::new(allowance.min(MAX_ALLOWANCE)) }
    }

    pub fn spend(&self, cost: usize) -> Result<()> {
        let left = self.allowance.get().checked_sub(cost).ok_or_else(|| {
            let length = self.text.len();
            Error::illegal_argument(format!("the analyzer makes too many tokens of a text of {length} bytes"))
        })?;
        self.allowance.set(left);
        Ok(())
    }

    pub fn charge(&self, token: &Token<'_>) -> Result<()> {
        self.spend(cost(token))
    }

    pub fn filter(&self, filters: &[Filter], source: &mut Source<'_>, sink: &mut Sink<'_>) -> Result<u32> {
        let last_whole = filters.iter().enumerate().rev().find_map(|(place, filter)| match &filter.step {
            Step::Whole(apply) => Some((place, apply)),
            Step::Each(_) => None,
        });
        let Some((place, apply)) = last_whole else { return source(&mut |token| self.pass(filters, token, sink)) };
        let input = Buffer::collect(self.text, |sink| self.filter(&filters[..place], source, sink))?;
        let mut credit = input.iter().map(|(token, _)| cost(&token)).sum();
        let mut onward = |token: Token<'_>| {
            self.charge_growth(&token, &mut credit)?;
            self.pass(&filters[place + 1..], token, sink)
        };
        let mut out = Emitter::new(&mut onward);
        apply(&input, &mut out, self)?;
        Ok(out.positions.saturating_add(input.trailing_holes()))
    }

    fn pass(&self, filters: &[Filter], token: Token<'_>, sink: &mut Sink<'_>) -> Result<()> {
        let [Filter { step: Step::Each(apply), .. }, rest @ ..] = filters else { return sink(token) };
        let mut credit = cost(&token);
        apply(token, &mut |token| {
            self.charge_growth(&token, &mut credit)?;
            self.pass(rest, token, sink)
        })
    }

    /// What a filter passes on is free up to the cost of what it took.
    #[inline]
    fn charge_growth(&self, token: &Token<'_>, credit: &mut usize) -> Result<()> {
        let growth = cost(token).saturating_sub(*credit);
        *credit = credit.saturating_sub(cost(token));
        if growth == 0 { Ok(()) } else { self.spend(growth) }
    }
}

fn cost(token: &Token<'_>) -> usize {
    TOKEN_COST + token.term.len()
}
