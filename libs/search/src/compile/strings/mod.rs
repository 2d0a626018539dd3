//! `query_string` and `simple_query_string`: their syntaxes, and the kinds of word that both have.

mod classic;
mod lexer;
mod simple;

use shoal_dsl::query::{FuzzyOptions, PatternKind, Rewrite};
use shoal_model::{Error, Result};

use super::full_text::{Splitting, Text, Weighted};
use super::graph::stacks;
use super::patterns::{between_wildcards, pattern_query};
use super::term_level::{Target, has_terms};
use super::{Compiler, best_of};
use crate::expr::{Expr, Occur};

/// Of groups within groups.
const MAX_DEPTH: usize = 64;

fn deeper(depth: usize) -> Result<usize> {
    let too_deep = || Error::illegal_argument(format!("a query string may be nested at most [{MAX_DEPTH}] deep"));
    Some(depth + 1).filter(|&depth| depth <= MAX_DEPTH).ok_or_else(too_deep)
}

/// Applies the parts of analysis that leave a word whole, such as lowercasing.
fn normalized(target: &Target<'_>, text: &Text<'_>, word: &str) -> Result<String> {
    match text.splitting(target.field().filter(|field| has_terms(field))) {
        Splitting::Analyzer(analyzer) => Ok(analyzer.normalize(word)?.into_owned()),
        _ => Ok(word.to_owned()),
    }
}

impl<'a> Compiler<'a> {
    /// The best of what `build` gives for each field.
    fn per_field(
        &mut self,
        (fields, tie_breaker): (&[Weighted<'a>], f32),
        text: &Text<'_>,
        mut build: impl FnMut(&mut Self, &Target<'a>) -> Result<Option<Expr<'a>>>,
    ) -> Result<Option<Expr<'a>>> {
        self.count_clauses(fields.len())?;
        let mut clauses = Vec::from_iter(fields.is_empty().then_some(Expr::UNMAPPED));
        for (target, boost) in fields {
            let built = build(self, target).transpose().map(|built| text.forgiving(built));
            clauses.extend(built.transpose()?.map(|expr| expr.boosted(*boost)));
        }
        best_of(clauses, tie_breaker)
    }

    /// Takes the pattern from the text.
    fn normalized_pattern(
        &mut self,
        target: &Target<'a>,
        kind: PatternKind,
        text: &Text<'_>,
        rewrite: Rewrite,
    ) -> Result<Expr<'a>> {
        let normalize = |word: &str| normalized(target, text, word);
        let (value, rewrite) = match kind {
            PatternKind::Wildcard => (between_wildcards(text.text, normalize)?, Some(rewrite)),
            PatternKind::Fuzzy(FuzzyOptions { rewrite, .. }) => (normalize(text.text)?, rewrite),
            _ => (normalize(text.text)?, Some(rewrite)),
        };
        self.pattern(target, &pattern_query(kind, &value, rewrite))
    }

    /// If it is `analyzed`, only its last word is a prefix.
    fn prefix_word(
        &mut self,
        target: &Target<'a>,
        text: &Text<'_>,
        analyzed: bool,
        rewrite: Rewrite,
    ) -> Result<Option<Expr<'a>>> {
        if !analyzed || !target.field().is_some_and(has_terms) {
            return self.normalized_pattern(target, PatternKind::Prefix, text, rewrite).map(Some);
        }
        let words = text.words(target.field())?;
        self.count_clauses(words.len())?;
        let (mut stacks, mut clauses) = (stacks(&words).peekable(), Vec::new());
        while let Some((terms, _)) = stacks.next() {
            if stacks.peek().is_some() {
                clauses.push(self.word(super::full_text::Place::One(target), &terms, text, false)?);
                continue;
            }
            let prefixes =
                terms.iter().map(|term| self.pattern(target, &pattern_query(PatternKind::Prefix, term, Some(rewrite))));
            let mut prefixes: Vec<_> = prefixes.collect::<Result<_>>()?;
            clauses.push(if prefixes.len() == 1 { prefixes.remove(0) } else { Expr::each(Occur::Should, prefixes) });
        }
        Ok(if clauses.len() > 1 { Some(Expr::each(text.occur(), clauses)) } else { clauses.pop() })
    }
}
