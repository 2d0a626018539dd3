//! Queries that stand for many terms: prefix, wildcard, regexp and fuzzy.

use std::collections::BTreeSet;

use shoal_dsl::query::{Fuzziness, FuzzyOptions, PatternKind, PatternQuery, Rewrite};
use shoal_mapping::{Field, FieldKind};
use shoal_model::{Error, Result};
use shoal_rows::FieldId;

use super::term_level::{Target, check_searchable, has_terms, normalized};
use super::{Compiler, MAX_CLAUSES, refused};
use crate::expr::{Blend, Expr, Occur};
use crate::positions::Choices;
use crate::selection::Selection;
use crate::{Edits, Neighbours, Pattern};

/// Of all the regular expressions of a query together.
const MAX_AUTOMATA_BYTES: usize = 64 << 20;

/// Each with its closeness to a word, which is at most 1.
type CloseTerms = Vec<(Vec<u8>, f32)>;

pub fn pattern_query(kind: PatternKind, value: &str, rewrite: Option<Rewrite>) -> PatternQuery {
    PatternQuery { kind, field: String::new(), value: value.to_owned(), case_insensitive: false, rewrite }
}

/// The subfield that holds this prefix as a term.
pub fn prefix_field<'a>(compiler: &Compiler<'a>, field: &Field, prefix: &str) -> Option<&'a Field> {
    let FieldKind::Text { features, .. } = &field.kind else { return None };
    let prefixes = features.prefixes.filter(|own| (own.min_chars..=own.max_chars).contains(&prefix.chars().count()))?;
    compiler.context.mapping.field_by_id(prefixes.field)
}

impl<'a> Compiler<'a> {
    /// Takes the field from `target`, and not from the query.
    pub(super) fn pattern(&mut self, target: &Target<'a>, query: &PatternQuery) -> Result<Expr<'a>> {
        let name = match query.kind {
            PatternKind::Prefix => "prefix",
            PatternKind::Wildcard => "wildcard",
            PatternKind::Regexp { .. } => "regexp",
            PatternKind::Fuzzy(_) => "fuzzy",
        };
        let unfit = |field: &str, kind: &str| {
            refused(format!(
                "Can only use {name} queries on keyword and text fields - not on [{field}] which is of type [{kind}]"
            ))
        };
        self.check_regexp_length(query)?;
        let (field, lead) = match (target, query.kind) {
            (Target::Unmapped, _) => return Ok(Expr::UNMAPPED),
            (Target::IndexName, PatternKind::Prefix) => {
                return Ok(self.index_named(&format!("{}*", query.value), query.case_insensitive));
            }
            (Target::IndexName, PatternKind::Wildcard) => {
                return Ok(self.index_named(&query.value, query.case_insensitive));
            }
            (Target::IndexName, _) => return Err(unfit("_index", "_index")),
            (Target::Field(field, _), _) if field.id == FieldId::ID || !has_terms(field) => {
                return Err(unfit(&field.name, field.type_name()));
            }
            (Target::Field(field, lead), _) => (*field, lead),
        };
        check_searchable(field)?;
        let is_indexed_prefix = query.kind == PatternKind::Prefix && prefix_field(self, field, &query.value).is_some();
        if !is_indexed_prefix && field.type_name() != "wildcard" {
            self.check_expensive(&format!("[{name}] queries"))?;
        }
        if let PatternKind::Fuzzy(options) = query.kind {
            let word = normalized(field, &query.value)?;
            let (terms, edits) = self.similar((field, lead), &word, &options, options.max_expansions)?;
            let rewrite = query.rewrite.unwrap_or(Rewrite::TopBlended(options.max_expansions));
            return self.rewritten(field, terms, rewrite, format!("{}:{word}~{edits}", field.name));
        }
        if query.kind == PatternKind::Prefix && field.type_name() == "prefix" && !query.case_insensitive {
            return Ok(Expr::Term(field, query.value.clone().into()));
        }
        let selection = Selection::Pattern(self.compiled_pattern(field, query)?.after(lead));
        let prefixes = prefix_field(self, field, &query.value).filter(|_| is_indexed_prefix && !query.case_insensitive);
        let indexed = prefixes.map(|prefixes| Expr::Term(prefixes, query.value.clone().into()));
        match (query.rewrite.unwrap_or_default(), indexed) {
            (Rewrite::Constant, Some(term)) => Ok(term.constant()),
            (_, Some(term)) => Ok(term),
            (Rewrite::Constant, None) => Ok(Expr::terms(field, selection)),
            (rewrite, None) => {
                let terms = self.first_terms(field, &selection, most_terms(rewrite))?;
                self.rewritten(
                    field,
                    terms.into_iter().map(|term| (term, 1.0)).collect(),
                    rewrite,
                    format!("{}:{selection}", field.name),
                )
            }
        }
    }

    pub(super) fn check_regexp_length(&self, query: &PatternQuery) -> Result<()> {
        let (length, limit) = (query.value.chars().count(), self.context.index.settings.max_regex_length);
        if length <= limit || !matches!(query.kind, PatternKind::Regexp { .. }) {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "The length of regex [{length}] used in the Regexp Query request has exceeded the allowed maximum of [{limit}]. \
             This maximum can be set by changing the [index.max_regex_length] index level setting."
        )))
    }

    /// Takes any kind but fuzzy.
    pub(super) fn compiled_pattern(&mut self, field: &Field, query: &PatternQuery) -> Result<Pattern> {
        self.check_regexp_length(query)?;
        let pattern = match query.kind {
            PatternKind::Regexp { flags, max_states } => {
                Pattern::regexp_with(&normalized(field, &query.value)?, flags, query.case_insensitive, max_states)?
            }
            PatternKind::Wildcard => Pattern::wildcard(
                &between_wildcards(&query.value, |text| normalized(field, text))?,
                query.case_insensitive,
            )?,
            _ => Pattern::prefix(&normalized(field, &query.value)?, query.case_insensitive),
        };
        self.automata_bytes += pattern.bytes();
        if self.automata_bytes > MAX_AUTOMATA_BYTES {
            return Err(Error::illegal_argument(format!(
                "the query's regular expressions take more than [{MAX_AUTOMATA_BYTES}] bytes"
            )));
        }
        Ok(pattern)
    }

    /// The least terms of the shard that are selected.
    pub(super) fn first_terms(&self, field: &Field, selection: &Selection, most: usize) -> Result<Choices> {
        let mut found = BTreeSet::new();
        for live in &self.context.snapshot.segments {
            let Some(terms) = live.segment.terms(field.id)? else { continue };
            let mut cursor = terms.cursor();
            for ord in selection
                .ordinals(terms, self.context.cancel)?
                .into_iter()
                .flat_map(|(low, high)| low..=high)
                .take(most)
            {
                found.extend(cursor.seek_ord(ord as u32).map(|_| cursor.term().to_vec()));
                if found.len() > most {
                    found.pop_last();
                }
            }
        }
        Ok(found.into_iter().collect())
    }

    /// The terms near a word with their closeness, closest first, and the edits allowed.
    pub(super) fn similar(
        &self,
        (field, lead): (&Field, &str),
        word: &str,
        options: &FuzzyOptions,
        most: usize,
    ) -> Result<(CloseTerms, u8)> {
        let max = options.fuzziness.unwrap_or(Fuzziness::AUTO).edits(word);
        let prefix_length = options.prefix_length.saturating_add(lead.chars().count());
        let neighbours = Neighbours::new(
            &[lead, word].concat(),
            &Edits { max, prefix_length, transpositions: options.transpositions },
        )?;
        let (mut found, most): (CloseTerms, _) = (Vec::new(), most.min(MAX_CLAUSES + 1));
        let keep_closest = |found: &mut CloseTerms| {
            found.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            found.dedup();
            found.truncate(most);
        };
        for live in &self.context.snapshot.segments {
            let Some(terms) = live.segment.terms(field.id)? else { continue };
            neighbours.find(terms, self.context.cancel, &mut |term, _, distance| {
                let shorter = String::from_utf8_lossy(&term[lead.len()..]).chars().count().min(word.chars().count());
                found.push((
                    term.to_vec(),
                    if distance == 0 { 1.0 } else { 1.0 - f32::from(distance) / shorter as f32 },
                ));
                if found.len() > 4 * MAX_CLAUSES {
                    keep_closest(&mut found);
                }
            })?;
        }
        keep_closest(&mut found);
        Ok((found, max))
    }

    fn rewritten(
        &mut self,
        field: &'a Field,
        mut terms: CloseTerms,
        rewrite: Rewrite,
        written: String,
    ) -> Result<Expr<'a>> {
        terms.truncate(most_terms(rewrite));
        let rewrite = if field.indexed { rewrite } else { Rewrite::Constant };
        self.count_clauses(if rewrite == Rewrite::Constant { 0 } else { terms.len() })?;
        let terms = terms.into_iter().map(|(term, closeness)| (field, term, closeness.max(0.0)));
        let expr = match rewrite {
            Rewrite::Constant => Expr::terms(field, Selection::List(terms.map(|(_, term, _)| term).collect())),
            Rewrite::TopBlended(_) => Expr::Blended(terms.collect(), Blend::Spellings),
            Rewrite::TopByBoost(_) => Expr::each(
                Occur::Should,
                terms.map(|(_, term, boost)| Expr::Term(field, term).constant().boosted(boost)),
            ),
            Rewrite::Scoring | Rewrite::Top(_) => {
                Expr::each(Occur::Should, terms.map(|(_, term, boost)| Expr::Term(field, term).boosted(boost)))
            }
        };
        Ok(Expr::Expanded(written, Box::new(expr)))
    }
}

/// Where there is no limit, one more than a query may have.
pub fn most_terms(rewrite: Rewrite) -> usize {
    match rewrite {
        Rewrite::Top(most) | Rewrite::TopByBoost(most) | Rewrite::TopBlended(most) => most.min(MAX_CLAUSES),
        Rewrite::Constant | Rewrite::Scoring => MAX_CLAUSES + 1,
    }
}

/// Changes the literal parts of a wildcard pattern.
pub fn between_wildcards(pattern: &str, change: impl Fn(&str) -> Result<String>) -> Result<String> {
    let (mut changed, mut rest) = (String::new(), pattern);
    while let Some(at) = rest.find(['*', '?', '\\']) {
        let escaped = rest[at..].strip_prefix('\\').and_then(|after| after.chars().next());
        let end = at + 1 + escaped.map_or(0, char::len_utf8);
        changed += &change(&rest[..at])?;
        changed += &rest[at..end];
        rest = &rest[end..];
    }
    Ok(changed + &change(rest)?)
}
