//! `simple_query_string`, whose syntax has no errors: an operator that makes no sense is passed over.

use shoal_dsl::query::{Fuzziness, FuzzyOptions, MatchKind, PatternKind, Rewrite, SimpleFlags, StringQuery};
use shoal_model::Result;

use super::deeper;
use crate::compile::Compiler;
use crate::compile::full_text::{NO_WORDS, Text, Weighted};
use crate::expr::{Expr, Occur};

type Parsed<'a> = Result<Option<Expr<'a>>>;

struct Parser<'p, 'a> {
    compiler: &'p mut Compiler<'a>,
    query: &'p StringQuery,
    flags: SimpleFlags,
    text: Text<'p>,
    fields: Vec<Weighted<'a>>,
    quote_fields: Vec<Weighted<'a>>,
    /// How deep the tree may have grown.
    deepest: usize,
}

impl<'a> Compiler<'a> {
    pub(in crate::compile) fn simple_query_string(
        &mut self,
        query: &StringQuery,
        flags: SimpleFlags,
    ) -> Result<Expr<'a>> {
        let (patterns, text) = self.patterns_and_text("simple_query_string", &query.words)?;
        if text.text.trim() == "*" {
            return Ok(Expr::Everything);
        }
        let (fields, quote_fields) = (
            self.weighted_fields(&patterns, None)?,
            self.weighted_fields(&patterns, query.quote_field_suffix.as_deref())?,
        );
        let (source, text) = (text.text, Text { is_part: true, ..text });
        let expr = Parser { compiler: self, query, flags, text, fields, quote_fields, deepest: 0 }.group(source, 0)?;
        expr.unwrap_or(NO_WORDS).requiring(query.words.full_text.minimum_should_match.as_ref())
    }
}

impl<'a> Parser<'_, 'a> {
    fn is_operator(&self, char: char) -> bool {
        self.flags.has(match char {
            '"' => SimpleFlags::PHRASE,
            '|' => SimpleFlags::OR,
            '+' => SimpleFlags::AND,
            '(' | ')' => SimpleFlags::PRECEDENCE,
            ' ' | '\t' | '\n' | '\r' => SimpleFlags::WHITESPACE,
            _ => return false,
        })
    }

    /// Reads up to the first character that `ends` and is not escaped. Gives the text without its escapes, whether its
    /// last character was escaped, and the rest.
    fn until<'t>(&self, text: &'t str, mut ends: impl FnMut(char, &str) -> bool) -> (String, bool, &'t str) {
        let (mut read, mut is_escaped, mut chars) = (String::new(), false, text.char_indices());
        while let Some((at, char)) = chars.next() {
            match char {
                '\\' if self.flags.has(SimpleFlags::ESCAPE) => read.extend(chars.next().map(|(_, escaped)| escaped)),
                _ if ends(char, &read) => return (read, is_escaped, &text[at..]),
                _ => read.push(char),
            }
            is_escaped = char == '\\' && self.flags.has(SimpleFlags::ESCAPE);
        }
        (read, is_escaped, "")
    }

    /// Takes the text after a tilde.
    fn number<'t>(&self, text: &'t str) -> (u32, &'t str) {
        let (digits, rest) = text.split_at(text.find(|char| self.is_operator(char)).unwrap_or(text.len()));
        (if digits.is_empty() { 2 } else { digits.parse().unwrap_or(0) }, rest)
    }

    fn group(&mut self, mut text: &str, depth: usize) -> Parsed<'a> {
        let (mut top, mut pending, mut previous, mut is_negated): (Option<Expr<'a>>, _, _, _) =
            (None, None, None, false);
        let mut height = depth;
        while let Some(first) = text.chars().next() {
            self.compiler.context.cancel.check()?;
            let rest = &text[first.len_utf8()..];
            let branch;
            (branch, text) = match first {
                '-' if self.flags.has(SimpleFlags::NOT) => {
                    (text, is_negated) = (rest, !is_negated);
                    continue;
                }
                _ if !self.is_operator(first) => self.word(text)?,
                '+' | '|' if top.is_some() => {
                    pending = pending.or(Some(if first == '+' { Occur::Must } else { Occur::Should }));
                    (None, rest)
                }
                '(' | '"' => {
                    let mut open = 1;
                    let (inner, _, after) = self.until(rest, |char, _| {
                        open += i32::from(first == '(' && char == '(')
                            - i32::from(char == if first == '(' { ')' } else { '"' });
                        open == 0
                    });
                    match (&rest[..rest.len() - after.len()], after.get(1..)) {
                        (_, None) => (None, rest),
                        ("", Some(after)) => {
                            pending = None;
                            (None, after)
                        }
                        (_, Some(after)) if first == '"' => self.phrase(&inner, after)?,
                        (written, Some(after)) => {
                            let group = self.group(written, deeper(depth)?)?;
                            height = height.max(self.deepest);
                            (group, after)
                        }
                    }
                }
                _ => (None, rest),
            };
            if let Some(mut branch) = branch {
                if is_negated {
                    branch = Expr::Bool(vec![(Occur::MustNot, branch), (Occur::Should, Expr::Everything)], 0);
                }
                let occur = pending.take().unwrap_or(self.text.occur());
                top = Some(match top {
                    None => branch,
                    Some(Expr::Bool(mut clauses, _)) if previous == Some(occur) => {
                        clauses.push((occur, branch));
                        Expr::Bool(clauses, 0)
                    }
                    Some(top) => {
                        (previous, height) = (Some(occur), deeper(height)?);
                        Expr::each(occur, [top, branch])
                    }
                });
            }
            is_negated = false;
        }
        self.deepest = height;
        Ok(top)
    }

    fn phrase<'t>(&mut self, phrase: &str, after: &'t str) -> Result<(Option<Expr<'a>>, &'t str)> {
        let (slop, rest) = match after.strip_prefix('~').filter(|_| self.flags.has(SimpleFlags::NEAR)) {
            Some("") => (0, ""),
            Some(after) => self.number(after),
            None => (0, after),
        };
        let text = Text { text: phrase, kind: MatchKind::Phrase, slop, ..self.text.clone() };
        Ok((self.compiler.in_fields(&self.quote_fields, &text, false, 0.0)?, rest))
    }

    fn word<'t>(&mut self, text: &'t str) -> Result<(Option<Expr<'a>>, &'t str)> {
        let may_be_fuzzy = self.flags.has(SimpleFlags::FUZZY);
        let (word, ends_escaped, rest) =
            self.until(text, |char, read| self.is_operator(char) || (may_be_fuzzy && char == '~' && !read.is_empty()));
        let (edits, rest) = rest
            .strip_prefix('~')
            .map(|after| self.number(after))
            .map_or((None, rest), |(edits, rest)| (Some(edits), rest));
        let prefix = word.strip_suffix('*').filter(|prefix| {
            !prefix.is_empty() && !ends_escaped && edits.is_none() && self.flags.has(SimpleFlags::PREFIX)
        });
        let (text, fields) =
            (Text { text: prefix.unwrap_or(&word), ..self.text.clone() }, (self.fields.as_slice(), 1.0));
        let expr = match edits {
            _ if word.is_empty() => None,
            Some(edits @ 1..) => {
                let kind = PatternKind::Fuzzy(FuzzyOptions {
                    fuzziness: Some(Fuzziness::Edits(edits.min(2) as u8)),
                    ..text.options.fuzzy
                });
                self.compiler.per_field(fields, &text, |compiler, target| {
                    compiler.normalized_pattern(target, kind, &text, Rewrite::Constant).map(Some)
                })?
            }
            _ if prefix.is_some() => {
                let analyzed = self.query.analyze_wildcard;
                self.compiler.per_field(fields, &text, |compiler, target| {
                    compiler.prefix_word(target, &text, analyzed, Rewrite::Constant)
                })?
            }
            _ => self.compiler.in_fields(fields.0, &text, false, fields.1)?,
        };
        Ok((expr, rest))
    }
}
