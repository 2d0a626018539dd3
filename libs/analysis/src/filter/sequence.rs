//! Small filters that go by a token's neighbours.

use std::collections::BTreeSet;

use foldhash::HashSet;
use shoal_model::Result;

use super::{Filter, InSynonyms};
use crate::buffer::Buffer;
use crate::definition::{Definition, INT_MAX};
use crate::word_set::WordSet;
use crate::{Token, TokenKind, utf16_len};

/// Keeps a stop word that ends the text, since it may be the start of a word that is still being typed.
pub(super) fn stop_but_last(words: WordSet) -> Filter {
    Filter::whole(move |input, out, _| {
        for (index, (token, _)) in input.iter().enumerate() {
            if !words.contains(token.term) {
                out.place(token)?;
            } else if index + 1 == input.len() && token.end == input.source.len() {
                out.place(Token { is_keyword: true, ..token })?;
            }
        }
        Ok(())
    })
    .about_keywords()
}

pub(super) fn limit(count: usize) -> Filter {
    Filter::whole(move |input, out, _| input.iter().take(count).try_for_each(|(token, _)| out.place(token)))
}

pub(super) fn unique(only_on_same_position: bool) -> Filter {
    Filter::whole(move |input, out, _| {
        let mut seen = HashSet::default();
        let key = |token: &Token<'_>| if only_on_same_position { token.position } else { 0 };
        input
            .iter()
            .filter(|(token, _)| seen.insert((key(token), token.term)))
            .try_for_each(|(token, increment)| out.emit(token, increment))
    })
}

pub(crate) fn fingerprint(definition: &mut Definition) -> Result<Filter> {
    let separator = definition.character("separator", ' ')?.to_string();
    let max_length = definition.number("max_output_size", 255, 0..=INT_MAX)?;
    Ok(Filter::whole(move |input, out, _| {
        let terms: BTreeSet<&str> = input.iter().map(|(token, _)| token.term).collect();
        let term = Vec::from_iter(terms).join(&separator);
        if input.len() == 0 || utf16_len(&term) > max_length {
            return Ok(());
        }
        out.emit(Token::new(&term, 0, 0, input.source.len(), TokenKind::Fingerprint), 1)
    }))
}

/// Joins a common word to each of its neighbours. For a query, the words that are part of a pair are left out.
pub(super) fn common_grams(definition: &mut Definition) -> Result<Filter> {
    let ignore_case = definition.flag("ignore_case", false)?;
    let common = definition.words("common_words", ignore_case)?.or(definition.is_bare.then(WordSet::default));
    let common = common.ok_or_else(|| definition.missing("common_words"))?;
    let is_for_query = definition.flag("query_mode", false)?;
    Ok(Filter::whole(move |input, out, _| {
        let mut follows_pair = false;
        for (index, (token, increment)) in input.iter().enumerate() {
            let next = (index + 1 < input.len()).then(|| input.get(index + 1));
            let partner = next.filter(|next| common.contains(token.term) || common.contains(next.term));
            if !is_for_query || (partner.is_none() && !(follows_pair && next.is_none())) {
                out.emit(token, increment)?;
            }
            if let Some(partner) = partner {
                let term = format!("{}_{}", token.term, partner.term);
                let pair = Token::new(&term, 0, token.start, partner.end, TokenKind::Gram);
                out.emit(Token { position_length: if is_for_query { 1 } else { 2 }, ..pair }, is_for_query.into())?;
            }
            follows_pair = partner.is_some();
        }
        Ok(())
    }))
}

/// Sends each token down every branch, and keeps one of each term at a position.
pub(crate) fn multiplexer(mut branches: Vec<Vec<Filter>>, preserve_original: bool) -> Filter {
    let is_search_only = branches.iter().flatten().any(|filter| filter.traits.is_search_only);
    if preserve_original {
        branches.insert(0, Vec::new());
    }
    Filter::whole(move |input, out, run| {
        let all = Buffer::collect(input.source, |sink| {
            for (token, _) in input.iter() {
                for branch in &branches {
                    run.charge(&token)?;
                    let mut alone =
                        |sink: &mut crate::token::Sink<'_>| sink(Token { position: 0, ..token }).map(|()| 1);
                    run.filter(branch, &mut alone, &mut |made| sink(Token { position: token.position, ..made }))?;
                }
            }
            Ok(input.positions)
        })?;
        let mut seen = HashSet::default();
        all.iter()
            .filter(|(token, _)| seen.insert((token.position, token.term)))
            .try_for_each(|(token, _)| out.place(token))
    })
    .in_synonyms(if preserve_original { InSynonyms::Skipped } else { InSynonyms::Refused })
    .with(|traits| traits.is_search_only = is_search_only)
}
