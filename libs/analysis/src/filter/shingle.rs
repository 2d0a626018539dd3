//! Several tokens in a row as one. A filler stands in for each hole.

use shoal_model::{Error, Result};

use super::Filter;
use crate::buffer::{Buffer, Emitter};
use crate::chain::Run;
use crate::definition::Definition;
use crate::{Token, TokenKind};

const MAX_SIZE: usize = 100;

struct Shingles {
    min: usize,
    max: usize,
    unigrams: bool,
    unigrams_if_no_shingles: bool,
    separator: String,
    filler: String,
}

pub(super) fn of(definition: &mut Definition) -> Result<Filter> {
    let min = definition.number("min_shingle_size", 2, 2..=MAX_SIZE)?;
    let max = definition.number("max_shingle_size", 2, min..=MAX_SIZE)?;
    let unigrams = definition.flag("output_unigrams", true)?;
    let (difference, limit) = (max - min + usize::from(unigrams), definition.limits.shingle_diff);
    if difference > limit {
        return Err(Error::illegal_argument(format!(
            "In Shingle TokenFilter the difference between max_shingle_size and min_shingle_size (and +1 if outputting \
             unigrams) must be less than or equal to: [{limit}] but was [{difference}]. This limit can be set by \
             changing the [index.max_shingle_diff] index level setting."
        )));
    }
    let shingles = Shingles {
        min,
        max,
        unigrams,
        unigrams_if_no_shingles: definition.flag("output_unigrams_if_no_shingles", false)?,
        separator: definition.text("token_separator").unwrap_or_else(|| " ".into()),
        filler: definition.text("filler_token").unwrap_or_else(|| "_".into()),
    };
    Ok(Filter::whole(move |input, out, _| shingles.apply(input, out))
        .with(|traits| (traits.spoils_graph, traits.shingles) = (difference > 0, Some((max, unigrams)))))
}

impl Shingles {
    fn apply(&self, input: &Buffer<'_>, out: &mut Emitter<'_, '_>) -> Result<()> {
        // The place of a token, and whether this is only a filler before it.
        let mut slots: Vec<(u32, bool)> = Vec::new();
        for index in 0..=input.len() {
            let holes =
                if index < input.len() { input.increment(index).saturating_sub(1) } else { input.trailing_holes() };
            slots.extend(std::iter::repeat_n((index as u32, true), (holes as usize).min(self.max - 1)));
            slots.extend((index < input.len()).then_some((index as u32, false)));
        }
        let token_in = |(index, is_filler): (u32, bool)| {
            let token = ((index as usize) < input.len()).then(|| input.get(index as usize));
            let offset = token.map_or(input.source.len(), |token| token.start);
            token.filter(|_| !is_filler).unwrap_or(Token::new(&self.filler, 0, offset, offset, TokenKind::Shingle))
        };
        let unigrams = self.unigrams || (self.unigrams_if_no_shingles && slots.len() < self.min);
        let mut term = String::new();
        for from in 0..slots.len() {
            let (first, mut increment, mut has_word) = (token_in(slots[from]), 1, false);
            term.clear();
            for (&slot, size) in slots[from..].iter().zip(1..=self.max) {
                let last = token_in(slot);
                term.extend([if size > 1 { &self.separator } else { "" }, last.term]);
                has_word |= !slot.1;
                if has_word && (size >= self.min || (size == 1 && unigrams)) {
                    let kind = if size > 1 { TokenKind::Shingle } else { first.kind };
                    let position_length = if unigrams { size } else { size + 1 - self.min } as u32;
                    out.emit(
                        Token { term: &term, end: last.end, kind, position_length, ..first },
                        std::mem::take(&mut increment),
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// One shingle for each path of `size` positions through the graph, where a hole is an empty word.
pub(crate) fn fixed(size: usize, pads_end: bool) -> Filter {
    if size <= 1 {
        return Filter::each(|token, sink| sink(token));
    }
    Filter::whole(move |input, out, run| {
        let limit = if pads_end { u32::MAX } else { input.positions };
        input.iter().try_for_each(|(first, _)| {
            let shingle = Token::new("", first.position, first.start, first.end, TokenKind::Shingle);
            let mut walk = Walk { input, run, limit, term: first.term.to_owned() };
            walk.extend(shingle, first.next_position(), size.min(MAX_SIZE) - 1, out)
        })
    })
}

struct Walk<'a> {
    input: &'a Buffer<'a>,
    run: &'a Run<'a>,
    /// No shingle reaches this position.
    limit: u32,
    term: String,
}

impl Walk<'_> {
    fn extend(
        &mut self,
        shingle: Token<'_>,
        position: u32,
        words_left: usize,
        out: &mut Emitter<'_, '_>,
    ) -> Result<()> {
        if words_left == 0 {
            return out.place(Token { term: &self.term, ..shingle });
        }
        self.term.push(' ');
        let (length, input) = (self.term.len(), self.input);
        let mut next = input
            .at_or_after(position)
            .map(|index| input.get(index))
            .take_while(|token| token.position == position)
            .peekable();
        if next.peek().is_none() && position < self.limit {
            return self.extend(shingle, position + 1, words_left - 1, out);
        }
        next.try_for_each(|token| {
            self.run.spend(1)?;
            self.term.truncate(length);
            self.term += token.term;
            self.extend(Token { end: token.end, ..shingle }, token.next_position(), words_left - 1, out)
        })
    }
}
