//! Queries whose text is analyzed.

use std::sync::Arc;

use shoal_analysis::Analyzer;
use shoal_dsl::query::{CommonTerms, FullText, MatchKind, MatchQuery, Operator, PatternKind, ZeroTerms};
use shoal_mapping::{Field, FieldKind};
use shoal_model::{Error, Result};

use super::graph::{Word, is_graph, paths, stacks, stretches};
use super::patterns::pattern_query;
use super::term_level::{Target, has_terms, is_weighed};
use super::{Compiler, MAX_CLAUSES, dis_max, is_the_querys_fault, refused, too_many_clauses};
use crate::expr::{Blend, Expr, Occur};
use crate::positions::Counted;
use crate::statistics::{Counts, max_doc};

pub const NO_WORDS: Expr<'static> = Expr::Nothing("Matching no documents because no terms present");

/// A text on its way to one field or several.
#[derive(Clone)]
pub struct Text<'q> {
    pub text: &'q str,
    pub options: &'q FullText,
    pub kind: MatchKind,
    pub slop: u32,
    /// In place of the fields' own.
    pub analyzer: Option<Arc<Analyzer>>,
    pub is_lenient: bool,
    /// Set inside a query string, where a text without words is left out, and options apply to the whole.
    pub is_part: bool,
    pub keeps_holes: bool,
}

/// With its boost.
pub type Weighted<'a> = (Target<'a>, f32);

/// Where each word of a text is looked for.
#[derive(Clone, Copy)]
pub enum Place<'p, 'a> {
    One(&'p Target<'a>),
    /// In the best of some fields, with a tie breaker.
    Best(&'p [Weighted<'a>], f32),
    /// In some fields as if they were one.
    Combined(&'p [(&'a Field, f32)]),
}

/// How a field's query text becomes words.
#[derive(PartialEq)]
pub enum Splitting<'a> {
    Analyzer(&'a Analyzer),
    Whitespace,
    Whole,
}

impl Text<'_> {
    pub fn is_phrase(&self) -> bool {
        matches!(self.kind, MatchKind::Phrase | MatchKind::PhrasePrefix)
    }

    pub fn splitting<'s>(&'s self, field: Option<&'s Field>) -> Splitting<'s> {
        match (&self.analyzer, field.map(|field| &field.kind)) {
            (Some(analyzer), Some(_)) => Splitting::Analyzer(analyzer),
            (_, Some(FieldKind::Text { search_quote_analyzer, .. })) if self.is_phrase() => {
                Splitting::Analyzer(search_quote_analyzer)
            }
            (_, Some(FieldKind::Text { search_analyzer, .. })) => Splitting::Analyzer(search_analyzer),
            (_, Some(FieldKind::Keyword { split_queries_on_whitespace: true, .. })) => Splitting::Whitespace,
            _ => Splitting::Whole,
        }
    }

    pub fn words(&self, field: Option<&Field>) -> Result<Vec<Word>> {
        let mut words = Vec::new();
        let mut keep = |term: &str, position: u32, length: u32, ends_text: bool| {
            words.push(Word {
                term: term.to_owned(),
                position,
                end: position.saturating_add(length.max(1)),
                ends_text,
            });
            if words.len() > MAX_CLAUSES { Err(too_many_clauses()) } else { Ok(()) }
        };
        match self.splitting(field) {
            Splitting::Analyzer(analyzer) => {
                let longest = if analyzer.graph_is_unreliable() { 1 } else { u32::MAX };
                analyzer.try_analyze(self.text, &mut |token| {
                    keep(token.term, token.position, token.position_length.min(longest), token.end == self.text.len())
                })?;
            }
            Splitting::Whitespace => {
                let is_open = !self.text.ends_with(char::is_whitespace);
                let count = self.text.split_whitespace().count() as u32;
                let mut terms = self.text.split_whitespace().zip(0..);
                terms.try_for_each(|(term, at)| keep(term, at, 1, is_open && at + 1 == count))?
            }
            Splitting::Whole => keep(self.text, 0, 1, true)?,
        }
        Ok(words)
    }

    pub fn occur(&self) -> Occur {
        occur_of(self.options.operator)
    }

    pub fn forgiving<'a>(&self, result: Result<Expr<'a>>) -> Result<Expr<'a>> {
        match result {
            Err(error) if self.is_lenient && is_the_querys_fault(error.kind()) => {
                Ok(Expr::Nothing("the field cannot take the text"))
            }
            _ => result,
        }
    }
}

fn occur_of(operator: Operator) -> Occur {
    if operator == Operator::And { Occur::Must } else { Occur::Should }
}

fn bytes(terms: &[&str]) -> Vec<Vec<u8>> {
    terms.iter().map(|term| term.as_bytes().to_vec()).collect()
}

impl<'a> Compiler<'a> {
    pub(super) fn analyzer(&self, query: &str, name: Option<&String>) -> Result<Option<Arc<Analyzer>>> {
        let find = |name: &String| {
            self.context
                .mapping
                .analyzers()
                .get(name)
                .ok_or_else(|| refused(format!("[{query}] analyzer [{name}] not found")))
        };
        name.map(find).transpose()
    }

    pub(super) fn text<'q>(&self, query: &str, options: &'q FullText, kind: MatchKind) -> Result<Text<'q>> {
        let (analyzer, is_lenient) = (self.analyzer(query, options.analyzer.as_ref())?, options.lenient == Some(true));
        Ok(Text {
            text: &options.text,
            options,
            kind,
            slop: options.slop,
            analyzer,
            is_lenient,
            is_part: false,
            keeps_holes: true,
        })
    }

    pub(super) fn match_one_field(&mut self, kind: MatchKind, query: &MatchQuery) -> Result<Expr<'a>> {
        let name = match kind {
            MatchKind::Terms => "match",
            MatchKind::BoolPrefix => "match_bool_prefix",
            MatchKind::Phrase => "match_phrase",
            MatchKind::PhrasePrefix => "match_phrase_prefix",
        };
        let text = self.text(name, &query.full_text, kind)?;
        match self.target(&query.field)? {
            Target::Unmapped => Ok(Expr::UNMAPPED),
            target => Ok(self.analyzed(Place::One(&target), &text)?.unwrap_or(NO_WORDS)),
        }
    }

    /// `None` if there are no words, and the query does not say what that matches.
    pub(super) fn analyzed(&mut self, place: Place<'_, 'a>, text: &Text<'_>) -> Result<Option<Expr<'a>>> {
        let (first, width) = match place {
            Place::One(target) => (target.field(), 1),
            Place::Best(fields, _) => (fields[0].0.field(), fields.len()),
            Place::Combined(fields) => (Some(fields[0].0), fields.len()),
        };
        if let Some(field) =
            first.filter(|field| text.kind == MatchKind::PhrasePrefix && !matches!(field.kind, FieldKind::Text { .. }))
        {
            let (name, kind) = (&field.name, field.type_name());
            let reason = format!(
                "Can only use phrase prefix queries on text fields - not on [{name}] which is of type [{kind}]"
            );
            return text.forgiving(Err(Error::illegal_argument(reason))).map(Some);
        }
        let words = text.words(first)?;
        self.count_clauses(words.len() * width)?;
        if words.is_empty() {
            return Ok((text.options.zero_terms == ZeroTerms::All).then_some(Expr::Everything));
        }
        let expr = match (&text.options.common, place) {
            _ if text.is_phrase() => self.phrase(place, &words, text)?,
            (Some(common), Place::One(&Target::Field(field, _))) if words.len() > 1 && is_weighed(field) => {
                return self.common_terms(field, &words, text, common).map(Some);
            }
            _ if is_graph(&words) => self.graph(place, &words, text)?,
            _ => {
                let is_open = text.kind == MatchKind::BoolPrefix && words[words.len() - 1].ends_text;
                self.each_word(place, &words, text, text.occur(), is_open)?
            }
        };
        expr.requiring(text.options.minimum_should_match.as_ref().filter(|_| !text.is_part)).map(Some)
    }

    fn each_word(
        &mut self,
        place: Place<'_, 'a>,
        words: &[Word],
        text: &Text<'_>,
        occur: Occur,
        ends_in_prefix: bool,
    ) -> Result<Expr<'a>> {
        let stacks: Vec<_> = stacks(words).collect();
        let mut clauses = Vec::with_capacity(stacks.len());
        for (terms, _) in &stacks {
            let is_prefix = ends_in_prefix && clauses.len() + 1 == stacks.len();
            clauses.push(self.word(place, terms, text, is_prefix)?);
        }
        Ok(if clauses.len() == 1 { clauses.remove(0) } else { Expr::each(occur, clauses) })
    }

    /// A clause for each stretch, which is a word, or else a choice of paths.
    fn graph(&mut self, place: Place<'_, 'a>, words: &[Word], text: &Text<'_>) -> Result<Expr<'a>> {
        let (mut stretches, mut clauses) = (stretches(words).peekable(), Vec::new());
        while let Some(stretch) = stretches.next() {
            let is_prefix = text.kind == MatchKind::BoolPrefix && stretches.peek().is_none();
            if stretch.iter().all(|word| word.position == stretch[0].position) {
                clauses.push(self.each_word(place, stretch, text, Occur::Must, is_prefix)?);
                continue;
            }
            let phrase = Text {
                kind: if is_prefix { MatchKind::PhrasePrefix } else { MatchKind::Phrase },
                slop: 0,
                ..text.clone()
            };
            let mut choices = Vec::new();
            for path in paths(stretch)? {
                let is_phrase = !text.options.splits_synonyms
                    && (path.len() > 1 || is_prefix)
                    && super::phrases::takes_phrases(place);
                choices.push(if is_phrase {
                    self.phrase(place, &path, &phrase)?
                } else {
                    self.each_word(place, &path, text, Occur::Must, false)?
                });
            }
            clauses.push(Expr::each(Occur::Should, choices));
        }
        Ok(Expr::each(text.occur(), clauses))
    }

    /// Takes the terms at one position.
    pub(super) fn word(
        &mut self,
        place: Place<'_, 'a>,
        terms: &[&str],
        text: &Text<'_>,
        is_prefix: bool,
    ) -> Result<Expr<'a>> {
        let together = |fields| Expr::Counted(Arc::new(Counted::Together { fields, terms: bytes(terms) }));
        let fuzzy = text.options.fuzzy;
        let result = match (place, terms) {
            (Place::Combined(fields), _) => Ok(together(fields.to_vec())),
            (Place::Best(fields, tie_breaker), _) => self.blended(fields, terms, text, tie_breaker),
            (Place::One(target), [term]) if is_prefix && target.field().is_some_and(has_terms) => {
                self.pattern(target, &pattern_query(PatternKind::Prefix, term, fuzzy.rewrite))
            }
            (Place::One(target), [term]) if fuzzy.fuzziness.is_some() && !text.is_part && !text.is_phrase() => {
                self.pattern(target, &pattern_query(PatternKind::Fuzzy(fuzzy), term, fuzzy.rewrite))
            }
            (Place::One(target), [term]) => self.term(target, &(*term).into()),
            (Place::One(&Target::Field(field, _)), _) if is_weighed(field) => Ok(together(vec![(field, 1.0)])),
            (Place::One(target), _) => terms
                .iter()
                .map(|term| self.term(target, &(*term).into()))
                .collect::<Result<_>>()
                .and_then(|all| dis_max(all, 0.0)),
        };
        text.forgiving(result)
    }

    fn blended(
        &mut self,
        fields: &[Weighted<'a>],
        terms: &[&str],
        text: &Text<'_>,
        tie_breaker: f32,
    ) -> Result<Expr<'a>> {
        let (mut others, mut blended) = (Vec::new(), Vec::new());
        for ((target, boost), term) in fields.iter().flat_map(|field| terms.iter().map(move |term| (field, *term))) {
            match text.forgiving(self.term(target, &term.into()))? {
                Expr::Term(field, term) => blended.push((field, term, *boost)),
                other => others.push(other.boosted(*boost)),
            }
        }
        others.extend((!blended.is_empty()).then_some(Expr::Blended(blended, Blend::Fields(tie_breaker))));
        // The blend has the same tie breaker, which is checked here.
        dis_max(others, tie_breaker)
    }

    fn common_terms(
        &mut self,
        field: &'a Field,
        words: &[Word],
        text: &Text<'_>,
        common: &CommonTerms,
    ) -> Result<Expr<'a>> {
        let cutoff = common.cutoff_frequency;
        let most = if cutoff >= 1.0 { cutoff } else { (cutoff * max_doc(self.context.snapshot) as f32).ceil() };
        let (mut rare, mut frequent) = (Vec::new(), Vec::new());
        for word in words {
            let (found, _) = Counts::new(&self.context).term(field, word.term.as_bytes())?;
            if found.doc_freq() as f32 > most { &mut frequent } else { &mut rare }
                .push(Expr::Term(field, word.term.clone().into()));
        }
        let mut occur = common.operator.map_or(text.occur(), occur_of);
        if rare.is_empty() && common.minimum_should_match.is_none() {
            occur = Occur::Must;
        }
        let has_rare = !rare.is_empty();
        let rare = Expr::each(text.occur(), rare)
            .requiring(text.options.minimum_should_match.as_ref().filter(|_| text.occur() == Occur::Should))?;
        let frequent = Expr::each(occur, frequent)
            .requiring(common.minimum_should_match.as_ref().filter(|_| occur == Occur::Should))?;
        Ok(if has_rare { Expr::Bool(vec![(Occur::Must, rare), (Occur::Should, frequent)], 0) } else { frequent })
    }
}
