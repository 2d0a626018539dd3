//! Pairs of characters, for scripts that are written without spaces.

use shoal_model::Result;

use super::{Filter, InSynonyms};
use crate::buffer::Emitter;
use crate::definition::Definition;
use crate::{Token, TokenKind};

const SCRIPTS: [(&str, TokenKind); 4] = [
    ("han", TokenKind::Ideographic),
    ("hiragana", TokenKind::Hiragana),
    ("katakana", TokenKind::Katakana),
    ("hangul", TokenKind::Hangul),
];

pub(crate) fn bigrams_of(definition: &mut Definition) -> Result<Filter> {
    let ignored = definition.list("ignored_scripts").unwrap_or_default();
    let kinds: Vec<_> =
        SCRIPTS.iter().filter(|(name, _)| !ignored.iter().any(|it| it == name)).map(|(_, kind)| *kind).collect();
    let unigrams = definition.flag("output_unigrams", false)?;
    let filter = Filter::whole(move |input, out, _| {
        let mut run = Characters { last: None, is_alone: true, unigrams, end: 0 };
        for (token, increment) in input.iter() {
            let is_paired = kinds.contains(&token.kind);
            if !is_paired || token.start != run.end {
                run.finish(out)?;
            }
            if !is_paired {
                out.emit(token, increment)?;
                continue;
            }
            let written = input.source.get(token.start..token.end).unwrap_or_default();
            // Characters have offsets of their own only if no filter has changed their number.
            let is_in_step = written.chars().count() == token.term.chars().count();
            let mut places = written.char_indices().map(|(at, c)| (token.start + at, token.start + at + c.len_utf8()));
            for c in token.term.chars() {
                let (start, end) = places.next().filter(|_| is_in_step).unwrap_or((token.start, token.end));
                run.push((c, start, end), out)?;
            }
            run.end = token.end;
        }
        run.finish(out)
    });
    Ok(filter
        .in_synonyms(if unigrams { InSynonyms::Refused } else { InSynonyms::Applies })
        .with(|traits| traits.spoils_graph = unigrams))
}

/// With its offsets.
type Character = (char, usize, usize);

/// Characters that touch each other in the text.
struct Characters {
    last: Option<Character>,
    is_alone: bool,
    unigrams: bool,
    end: usize,
}

impl Characters {
    fn push(&mut self, next: Character, out: &mut Emitter<'_, '_>) -> Result<()> {
        let before = self.last.replace(next);
        self.is_alone = before.is_none();
        let Some(before) = before else { return Ok(()) };
        if self.unigrams {
            single(before, out)?;
        }
        let mut bytes = [0; 8];
        let first = before.0.encode_utf8(&mut bytes).len();
        let length = first + next.0.encode_utf8(&mut bytes[first..]).len();
        let pair =
            Token::new(str::from_utf8(&bytes[..length]).unwrap_or_default(), 0, before.1, next.2, TokenKind::Double);
        out.emit(Token { position_length: 1 + u32::from(self.unigrams), ..pair }, u32::from(!self.unigrams))
    }

    fn finish(&mut self, out: &mut Emitter<'_, '_>) -> Result<()> {
        self.last.take().filter(|_| self.unigrams || self.is_alone).map_or(Ok(()), |last| single(last, out))
    }
}

fn single((c, start, end): Character, out: &mut Emitter<'_, '_>) -> Result<()> {
    out.emit(Token::new(c.encode_utf8(&mut [0; 4]), 0, start, end, TokenKind::Single), 1)
}
