//! `query_string`. As in Lucene, `AND` and `OR` have no precedence: they make their neighbours required or optional.

use std::ops::Bound;

use shoal_dsl::query::{
    Fuzziness, FuzzyOptions, MatchKind, MultiMatchType, Operator, PatternKind, QueryString, RangeQuery, RegexpFlags,
    Rewrite,
};
use shoal_mapping::{Field, FieldKind, Relation};
use shoal_model::{Error, Result};

use super::lexer::{Token, escaped, tokens, unescaped};
use super::{deeper, normalized};
use crate::compile::full_text::{NO_WORDS, Text, Weighted};
use crate::compile::multi_field::{FieldPatterns, tie_breaker};
use crate::compile::patterns::{pattern_query, prefix_field};
use crate::compile::{Compiler, refused};
use crate::expr::{Expr, Occur};

/// `None` where analysis leaves nothing to look for.
type Parsed<'a> = Result<Option<Expr<'a>>>;

struct Parser<'p, 'a> {
    compiler: &'p mut Compiler<'a>,
    query: &'p QueryString,
    text: Text<'p>,
    defaults: FieldPatterns,
    tokens: &'p [Token<'p>],
}

fn malformed(query: &str, why: &str) -> Error {
    let cause = Error::illegal_argument(format!("Cannot parse '{query}': {why}"));
    refused(format!("Failed to parse query [{query}]")).caused_by(cause)
}

impl<'a> Compiler<'a> {
    pub(in crate::compile) fn query_string(&mut self, query: &QueryString) -> Result<Expr<'a>> {
        let (defaults, text) = self.patterns_and_text("query_string", &query.base.words)?;
        let source = if query.escape { escaped(text.text) } else { text.text.to_owned() };
        let tokens = tokens(&source).map_err(|why| malformed(text.text, &why))?;
        if tokens.is_empty() {
            return Ok(NO_WORDS);
        }
        let text = Text { is_part: true, keeps_holes: query.enable_position_increments, ..text };
        let mut parser = Parser { compiler: self, query, text, defaults, tokens: &tokens };
        let expr = parser.clauses(None, 0)?;
        if !parser.tokens.is_empty() {
            return Err(parser.unexpected());
        }
        expr.unwrap_or(NO_WORDS).requiring(parser.text.options.minimum_should_match.as_ref())
    }
}

impl<'p, 'a> Parser<'p, 'a> {
    fn peek(&self, ahead: usize) -> Token<'p> {
        self.tokens.get(ahead).copied().unwrap_or(Token::End)
    }

    fn take<T>(&mut self, accept: impl FnOnce(Token<'p>) -> Option<T>) -> Option<T> {
        accept(self.peek(0)).inspect(|_| self.tokens = self.tokens.get(1..).unwrap_or_default())
    }

    fn take_either(&mut self, wanted: [Token<'p>; 2]) -> Option<Token<'p>> {
        self.take(|token| wanted.contains(&token).then_some(token))
    }

    fn boost(&mut self) -> Option<f32> {
        self.take(|token| if let Token::Boost(boost) = token { Some(boost) } else { None })
    }

    fn slop(&mut self) -> Option<&'p str> {
        self.take(|token| if let Token::Slop(slop) = token { Some(slop) } else { None })
    }

    fn unexpected(&self) -> Error {
        malformed(self.text.text, &format!("Encountered {:?}, where a term or a group was expected.", self.peek(0)))
    }

    fn literal(&self, text: &str) -> Result<String> {
        unescaped(text).map_err(|why| malformed(self.text.text, &why))
    }

    /// Plain words in a row are analyzed together, so that synonyms and keywords may span them.
    fn run_of_words(&mut self) -> Result<Option<String>> {
        let plain = |at| match (self.peek(at), self.peek(at + 1)) {
            (_, Token::Colon | Token::Star | Token::Slop(_) | Token::Boost(_) | Token::And | Token::Or) => None,
            (Token::Term(word), _) => Some(word),
            _ => None,
        };
        let words: Vec<_> = (0..).map_while(plain).collect();
        if words.len() < 2 {
            return Ok(None);
        }
        self.tokens = &self.tokens[words.len()..];
        self.literal(&words.join(" ")).map(Some)
    }

    fn clauses(&mut self, field: Option<&str>, depth: usize) -> Parsed<'a> {
        let (mut clauses, mut first): (Vec<(Occur, Expr<'a>)>, _) = (Vec::new(), None);
        let default = self.text.occur();
        for number in 0.. {
            if let Some(words) = self.run_of_words()? {
                let expr = self.words(field, &words)?;
                first = if number == 0 { expr.clone() } else { first };
                match expr {
                    Some(Expr::Bool(inner, _)) => {
                        clauses.extend(inner.into_iter().map(|(_, clause)| (default, clause)))
                    }
                    other => clauses.extend(other.map(|expr| (default, expr))),
                }
            } else {
                let joint = if number > 0 { self.take_either([Token::And, Token::Or]) } else { None };
                let sign = self.take_either([Token::Plus, Token::Not]);
                let expr = self.clause(field, depth)?;
                first = if number == 0 && sign.is_none() { expr.clone() } else { first };
                match (clauses.last_mut(), joint) {
                    (Some((Occur::MustNot, _)) | None, _) => {}
                    (Some((last, _)), Some(Token::And)) => *last = Occur::Must,
                    (Some((last, _)), Some(Token::Or)) if default == Occur::Must => *last = Occur::Should,
                    _ => {}
                }
                let occur = match (sign, joint, self.text.options.operator) {
                    (Some(Token::Not), ..) => Occur::MustNot,
                    (_, Some(Token::Or), Operator::And) | (None, None | Some(Token::Or), Operator::Or) => Occur::Should,
                    _ => Occur::Must,
                };
                clauses.extend(expr.map(|expr| (occur, expr)));
            }
            if matches!(self.peek(0), Token::End | Token::Close) {
                break;
            }
        }
        Ok(first.filter(|_| clauses.len() == 1).or_else(|| (!clauses.is_empty()).then(|| Expr::from_all(clauses))))
    }

    fn clause(&mut self, outer: Option<&str>, depth: usize) -> Parsed<'a> {
        let own = match (self.peek(0), self.peek(1)) {
            (Token::Term(name), Token::Colon) => Some(self.literal(name)?),
            (Token::Star, Token::Colon) => Some("*".to_owned()),
            _ => None,
        };
        self.tokens = &self.tokens[if own.is_some() { 2 } else { 0 }..];
        let (field, token) = (own.as_deref().or(outer), self.peek(0));
        if token == Token::Open {
            self.tokens = &self.tokens[1..];
            let expr = self.clauses(field, deeper(depth)?)?;
            self.take_either([Token::Close; 2]).ok_or_else(|| malformed(self.text.text, "[(] is not closed"))?;
            let boost = self.boost().unwrap_or(1.0);
            return Ok(expr.map(|expr| expr.boosted(boost)));
        }
        use Token::{Bare, Prefix, Quoted, Range, Regexp, Star, Term, Wildcard};
        let is_leaf =
            matches!(token, Term(_) | Bare(_) | Quoted(_) | Prefix(_) | Wildcard(_) | Regexp(_) | Range(_) | Star);
        self.take(|_| is_leaf.then_some(())).ok_or_else(|| self.unexpected())?;
        let (slop, boost) = (self.slop(), self.boost().unwrap_or(1.0));
        let slop = self.slop().or(slop);
        Ok(self.leaf(field, token, slop)?.map(|expr| expr.boosted(boost)))
    }

    fn leaf(&mut self, field: Option<&str>, token: Token<'p>, slop: Option<&str>) -> Parsed<'a> {
        let query = self.query;
        match (token, slop) {
            (Token::Term(word) | Token::Bare(word), None) => self.words(field, &self.literal(word)?),
            (Token::Term(word) | Token::Bare(word), Some(edits)) => {
                let options = self.text.options.fuzzy;
                let fuzziness = if edits.is_empty() { options.fuzziness } else { Some(Fuzziness::parse(edits)?) };
                self.pattern(field, PatternKind::Fuzzy(FuzzyOptions { fuzziness, ..options }), &self.literal(word)?)
            }
            (Token::Quoted(phrase), _) => self.quoted(field, &self.literal(phrase)?, slop),
            (Token::Prefix(prefix), _) => {
                let (prefix, fields) = (self.literal(prefix)?, self.fields(field, None)?);
                let text = Text { text: &prefix, ..self.text.clone() };
                self.compiler.per_field((&fields, tie_breaker(&query.base.words)), &text, |compiler, target| {
                    // Here alone, OpenSearch scores such a prefix as the term that it is indexed as.
                    let is_typed = |field: &&Field| field.type_name() == "search_as_you_type";
                    let indexed =
                        target.field().filter(is_typed).and_then(|field| prefix_field(compiler, field, &prefix));
                    let rewrite = query.rewrite.or(indexed.map(|_| Rewrite::Scoring)).unwrap_or_default();
                    compiler.prefix_word(target, &text, query.base.analyze_wildcard, rewrite)
                })
            }
            (Token::Wildcard(pattern), _) if !query.allow_leading_wildcard && pattern.starts_with(['*', '?']) => {
                Err(malformed(self.text.text, "'*' or '?' not allowed as first character in WildcardQuery"))
            }
            (Token::Wildcard(pattern), _) => self.pattern(field, PatternKind::Wildcard, pattern),
            (Token::Regexp(pattern), _) => self.pattern(
                field,
                PatternKind::Regexp { flags: RegexpFlags::ALL, max_states: query.max_determinized_states },
                pattern,
            ),
            (Token::Range([lower, upper]), _) => {
                let end = |(text, is_included): (Option<&str>, bool)| {
                    Ok::<_, Error>(bound(text.map(|text| self.literal(text)).transpose()?, is_included))
                };
                self.range(field, end(lower)?, end(upper)?)
            }
            _ => match self.one_name(field).map(str::to_owned) {
                Some(name) if name == "*" => Ok(Some(Expr::Everything)),
                Some(name) => self.compiler.exists(&name).map(Some),
                None => self.range(field, Bound::Unbounded, Bound::Unbounded),
            },
        }
    }

    /// The field as written, or the default field if there is just one.
    fn one_name<'n>(&'n self, field: Option<&'n str>) -> Option<&'n str> {
        field.or(if let [(name, 1.0)] = self.defaults.as_slice() { Some(name.as_str()) } else { None })
    }

    fn fields(&self, field: Option<&str>, suffix: Option<&str>) -> Result<Vec<Weighted<'a>>> {
        let named = field.map(|name| [(name.to_owned(), 1.0)]);
        self.compiler.weighted_fields(named.as_ref().map_or(&self.defaults[..], |named| named), suffix)
    }

    fn words(&mut self, field: Option<&str>, words: &str) -> Parsed<'a> {
        if field == Some("_exists_") {
            return self.compiler.exists(words).map(Some);
        }
        if let Some(name) = self.one_name(field).filter(|name| field.is_some() || *name != "*") {
            let is_date = self
                .compiler
                .context
                .mapping
                .field(name)
                .is_some_and(|field| matches!(field.kind, FieldKind::Date { .. }));
            let signs = [(">=", true, true), (">", true, false), ("<=", false, true), ("<", false, false)];
            for (sign, is_lower, is_included) in signs {
                if let Some(value) = words.strip_prefix(sign).filter(|value| !value.is_empty()) {
                    let end = bound(Some(value.to_owned()), is_included);
                    return if is_lower {
                        self.range(field, end, Bound::Unbounded)
                    } else {
                        self.range(field, Bound::Unbounded, end)
                    };
                }
            }
            if is_date && self.query.time_zone.is_some() {
                return self.range(field, Bound::Included(words.to_owned()), Bound::Included(words.to_owned()));
            }
        }
        let (fields, query) = (self.fields(field, None)?, &self.query.base.words);
        let text = Text { text: words, ..self.text.clone() };
        self.compiler.in_fields(&fields, &text, query.kind == MultiMatchType::CrossFields, tie_breaker(query))
    }

    fn quoted(&mut self, field: Option<&str>, phrase: &str, slop: Option<&str>) -> Parsed<'a> {
        if field == Some("_exists_") {
            return self.words(field, phrase);
        }
        let fields = self.fields(field, self.query.base.quote_field_suffix.as_deref())?;
        let analyzer =
            self.compiler.analyzer("query_string", self.query.quote_analyzer.as_ref())?.or(self.text.analyzer.clone());
        let slop = slop.and_then(|slop| slop.parse::<f32>().ok()).map_or(self.text.slop, |slop| slop as u32);
        let text = Text { text: phrase, kind: MatchKind::Phrase, slop, analyzer, ..self.text.clone() };
        self.compiler.in_fields(&fields, &text, false, self.query.base.words.tie_breaker.unwrap_or(0.0))
    }

    fn pattern(&mut self, field: Option<&str>, kind: PatternKind, pattern: &str) -> Parsed<'a> {
        // Before the fields, whose leniency would forgive it.
        self.compiler.check_regexp_length(&pattern_query(kind, pattern, None))?;
        let (fields, text, query) =
            (self.fields(field, None)?, Text { text: pattern, ..self.text.clone() }, self.query);
        self.compiler.per_field((&fields, tie_breaker(&query.base.words)), &text, |compiler, target| {
            compiler.normalized_pattern(target, kind, &text, query.rewrite.unwrap_or_default()).map(Some)
        })
    }

    fn range(&mut self, field: Option<&str>, lower: Bound<String>, upper: Bound<String>) -> Parsed<'a> {
        let (fields, text, query) = (self.fields(field, None)?, &self.text, self.query);
        self.compiler.per_field((&fields, tie_breaker(&query.base.words)), text, |compiler, target| {
            let end = |end: &Bound<String>| match end {
                Bound::Included(value) | Bound::Excluded(value) => {
                    normalized(target, text, value).map(|value| end.as_ref().map(|_| value.into()))
                }
                Bound::Unbounded => Ok(Bound::Unbounded),
            };
            let (lower, upper, time_zone) = (end(&lower)?, end(&upper)?, query.time_zone.clone());
            let range = RangeQuery {
                field: String::new(),
                lower,
                upper,
                format: None,
                time_zone,
                relation: Relation::Intersects,
            };
            compiler.range(target, &range).map(Some)
        })
    }
}

fn bound(value: Option<String>, is_included: bool) -> Bound<String> {
    value.map_or(Bound::Unbounded, if is_included { Bound::Included } else { Bound::Excluded })
}
