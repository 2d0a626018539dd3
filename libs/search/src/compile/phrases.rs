//! Phrases, whole or with a prefix for their last word.

use std::sync::Arc;

use shoal_dsl::query::MatchKind;
use shoal_mapping::{Field, FieldKind};
use shoal_model::{Error, ErrorKind, Result};

use super::full_text::{Place, Text};
use super::graph::{Word, is_graph, paths, stacks, stretches};
use super::patterns::prefix_field;
use super::term_level::Target;
use super::{Compiler, MAX_CLAUSES, dis_max};
use crate::Pattern;
use crate::expr::{Expr, Occur};
use crate::positions::{Choices, Counted, Spans, clauses_of};
use crate::selection::Selection;

type Words = Vec<(Choices, u32)>;

pub fn has_positions(field: &Field) -> bool {
    field.indexed && matches!(field.kind, FieldKind::Text { options, .. } if options.positions)
}

pub fn takes_phrases(place: Place<'_, '_>) -> bool {
    match place {
        Place::One(target) => target.field().is_some_and(has_positions),
        Place::Best(fields, _) => fields.iter().all(|(target, _)| takes_phrases(Place::One(target))),
        Place::Combined(_) => false,
    }
}

pub fn no_positions(name: &str, query: &str) -> Error {
    Error::new(ErrorKind::IllegalState, format!("field:[{name}] was indexed without position data; cannot run {query}"))
}

fn counted(counted: Counted<'_>) -> Expr<'_> {
    Expr::Counted(Arc::new(counted))
}

impl<'a> Compiler<'a> {
    pub(super) fn phrase(&mut self, place: Place<'_, 'a>, words: &[Word], text: &Text<'_>) -> Result<Expr<'a>> {
        let stacks: Vec<_> = stacks(words).collect();
        let field = match (place, stacks.as_slice()) {
            (_, [(terms, _)]) if text.kind == MatchKind::Phrase => return self.word(place, terms, text, false),
            (Place::One(&Target::Field(field, _)), _) if has_positions(field) => field,
            (Place::Best(fields, tie_breaker), _) => {
                let each = fields
                    .iter()
                    .map(|(target, boost)| Ok(self.phrase(Place::One(target), words, text)?.boosted(*boost)));
                return dis_max(each.collect::<Result<_>>()?, tie_breaker);
            }
            (Place::One(Target::Field(..)), [(terms, _)]) => return self.word(place, terms, text, true),
            (Place::One(Target::Field(field, _)), _) => {
                return text.forgiving(Err(no_positions(&field.name, "PhraseQuery")));
            }
            _ => return Ok(Expr::UNMAPPED),
        };
        if is_graph(words) && text.slop > 0 {
            let each = paths(words)?.iter().map(|path| self.phrase(place, path, text)).collect::<Result<Vec<_>>>()?;
            return Ok(Expr::each(Occur::Should, each));
        }
        if is_graph(words) {
            return self.graph_spans(field, words, text);
        }
        let word = |((terms, offset), number): ((Vec<&str>, u32), u32)| {
            (terms.into_iter().map(Vec::from).collect(), if text.keeps_holes { offset } else { number })
        };
        let mut words: Words = stacks.into_iter().zip(0..).map(word).collect();
        if let Some(expr) = self.by_subfields(field, &words, text) {
            return Ok(expr);
        }
        if let Some((last, _)) = words.last_mut().filter(|_| text.kind == MatchKind::PhrasePrefix) {
            *last = self.completions(field, last, text.options.fuzzy.max_expansions)?;
        }
        Ok(match words.as_slice() {
            [(terms, _)] => {
                Expr::each(Occur::Should, terms.iter().map(|term| Expr::Term(field, term.clone()))).opaque()
            }
            _ => counted(Counted::Phrase { field, words, slop: text.slop }),
        })
    }

    fn completions(&mut self, field: &Field, prefixes: &Choices, most: usize) -> Result<Choices> {
        let mut terms = Vec::new();
        for prefix in prefixes {
            let selection = Selection::Pattern(Pattern::prefix(&String::from_utf8_lossy(prefix), false));
            terms.extend(self.first_terms(field, &selection, most.min(MAX_CLAUSES) - terms.len())?);
        }
        terms.sort_unstable();
        terms.dedup();
        self.count_clauses(clauses_of(&terms) - 1).map(|()| terms)
    }

    /// A field that indexes shingles or prefixes answers from those, and scores by their statistics.
    fn by_subfields(&self, field: &'a Field, words: &Words, text: &Text<'_>) -> Option<Expr<'a>> {
        let FieldKind::Text { features, .. } = &field.kind else { return None };
        let is_plain = words.iter().zip(0..).all(|((terms, offset), number)| terms.len() == 1 && *offset == number);
        if !is_plain || text.slop > 0 {
            return None;
        }
        let is_prefix = text.kind == MatchKind::PhrasePrefix;
        let size = words.len().min(features.shingles.len() + 1).max(if features.phrases.is_some() && !is_prefix {
            2
        } else {
            1
        });
        let by_id = |id| self.context.mapping.field_by_id(id);
        let own =
            if size == 1 { field } else { by_id(*features.shingles.get(size - 2).or(features.phrases.as_ref())?)? };
        let shingle = |run: &[(Choices, u32)]| {
            vec![run.iter().map(|(terms, _)| terms[0].as_slice()).collect::<Vec<_>>().join(&b' ')]
        };
        let mut shingles: Vec<_> = words.windows(size).map(shingle).collect();
        let expr = if is_prefix {
            let last = shingles.pop().filter(|_| size > 1 || features.shingles.is_empty())?;
            let prefixes = prefix_field(self, field, &String::from_utf8_lossy(&last[0]))
                .filter(|prefixes| has_positions(prefixes))?;
            let clauses = shingles
                .into_iter()
                .map(|terms| Spans::Terms(own, terms))
                .chain([Spans::Terms(prefixes, last.clone())]);
            match clauses.map(|clause| (0, clause)).collect::<Vec<_>>() {
                clauses if clauses.len() > 1 => counted(Counted::Spans(own, Spans::phrase(clauses))),
                _ => Expr::Term(prefixes, last.concat()),
            }
        } else {
            counted(Counted::Phrase {
                field: Some(own).filter(|_| size > 1)?,
                words: shingles.into_iter().zip(0..).collect(),
                slop: 0,
            })
        };
        Some(expr)
    }

    fn graph_spans(&mut self, field: &'a Field, words: &[Word], text: &Text<'_>) -> Result<Expr<'a>> {
        let (mut stretches, mut clauses, mut end) = (stretches(words).peekable(), Vec::new(), words[0].position);
        while let Some(stretch) = stretches.next() {
            let is_prefix = text.kind == MatchKind::PhrasePrefix && stretches.peek().is_none();
            let mut choices = Vec::new();
            for path in paths(stretch)? {
                let (mut steps, mut next) = (Vec::new(), 0);
                for word in &path {
                    let mut terms = vec![word.term.clone().into_bytes()];
                    if is_prefix && steps.len() + 1 == path.len() {
                        terms = self.completions(field, &terms, text.options.fuzzy.max_expansions)?;
                    }
                    steps.push((word.position - std::mem::replace(&mut next, word.end), Spans::Terms(field, terms)));
                }
                choices.push(if steps.len() > 1 { Spans::phrase(steps) } else { steps.remove(0).1 });
            }
            clauses.push((
                stretch[0].position - end,
                if choices.len() > 1 { Spans::Or(choices) } else { choices.remove(0) },
            ));
            end = stretch.iter().map(|word| word.end).fold(end, u32::max);
        }
        Ok(counted(Counted::Spans(field, if clauses.len() > 1 { Spans::phrase(clauses) } else { clauses.remove(0).1 })))
    }
}
