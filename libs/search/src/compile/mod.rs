//! From a query to an expression, by the shard's mapping.

mod decay;
mod features;
mod full_text;
mod functions;
mod geo;
mod graph;
mod intervals;
mod joins;
mod like;
mod multi_field;
mod numbers;
mod patterns;
mod percolate;
mod phrases;
mod spans;
mod strings;
mod term_level;

use std::sync::Arc;

use shoal_dsl::query::{BoolQuery, Query, QueryKind};
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::FieldId;

pub use self::joins::Relatives;
pub use self::percolate::{Percolated, Percolation, check_percolator_query};
use crate::ShardContext;
use crate::cache::FilterUse;
use crate::expr::{Expr, Occur};
use crate::selection::Selection;

/// The most terms and other leaves in a whole query.
const MAX_CLAUSES: usize = 1024;

pub struct Compiler<'a> {
    pub context: ShardContext<'a>,
    /// The nested path whose objects are searched, or else the roots.
    pub level: Option<FieldId>,
    pub named: Vec<(String, Expr<'a>)>,
    pub percolations: Vec<Arc<Percolation<'a>>>,
    /// If so, to name a field that the mapping lacks is an error.
    needs_mapped_fields: bool,
    clauses: usize,
    automata_bytes: usize,
}

/// The errors that `lenient` forgives.
fn is_the_querys_fault(kind: ErrorKind) -> bool {
    use ErrorKind::{DateTimeParse, IllegalArgument, IllegalState, NumberFormat, Parse, QueryShard};
    matches!(kind, DateTimeParse | IllegalArgument | IllegalState | NumberFormat | Parse | QueryShard)
}

fn not_created(cause: Error) -> Error {
    refused(format!("failed to create query: {}", cause.reason())).caused_by(cause)
}

pub(crate) fn refused(reason: String) -> Error {
    Error::new(ErrorKind::QueryShard, reason)
}

fn too_many_clauses() -> Error {
    Error::new(ErrorKind::TooManyClauses, format!("maxClauseCount is set to {MAX_CLAUSES}"))
}

fn dis_max(clauses: Vec<Expr<'_>>, tie_breaker: f32) -> Result<Expr<'_>> {
    if !(0.0..=1.0).contains(&tie_breaker) {
        return Err(Error::illegal_argument("tieBreakerMultiplier must be in [0, 1]"));
    }
    Ok(Expr::DisMax(clauses, tie_breaker))
}

/// One clause stays as it is, so that `minimum_should_match` reaches into it.
fn best_of(mut clauses: Vec<Expr<'_>>, tie_breaker: f32) -> Result<Option<Expr<'_>>> {
    if clauses.len() > 1 { dis_max(clauses, tie_breaker).map(Some) } else { Ok(clauses.pop()) }
}

impl<'a> Compiler<'a> {
    pub fn new(context: &ShardContext<'a>, level: Option<FieldId>) -> Self {
        let (named, percolations) = Default::default();
        Self {
            context: *context,
            level,
            named,
            percolations,
            needs_mapped_fields: false,
            clauses: 0,
            automata_bytes: 0,
        }
    }

    pub fn whole(&mut self, query: &Query) -> Result<Expr<'a>> {
        self.query(query).map_err(|error| match error.kind() {
            ErrorKind::QueryShard => error.in_index(self.context.index),
            // OpenSearch reads the dates of ranges before it builds the query, so their errors come bare.
            ErrorKind::Parse => error,
            kind if is_the_querys_fault(kind) || kind == ErrorKind::TooManyClauses => {
                not_created(error).in_index(self.context.index)
            }
            _ => error,
        })
    }

    fn query(&mut self, query: &Query) -> Result<Expr<'a>> {
        let before = self.clauses;
        let expr = self.unboosted(&query.kind)?;
        let expr = self.cached_if_costly(expr, &query.kind).boosted(query.boost);
        self.count_clauses(usize::from(self.clauses == before))?;
        if let Some(name) = &query.name {
            self.named.retain(|(known, _)| known != name);
            self.named.push((name.clone(), expr.clone()));
        }
        Ok(expr)
    }

    fn unboosted(&mut self, kind: &QueryKind) -> Result<Expr<'a>> {
        match kind {
            QueryKind::MatchAll => Ok(Expr::Everything),
            QueryKind::MatchNone => Ok(Expr::Nothing("User requested \"match_none\" query.")),
            QueryKind::Match(kind, query) => self.match_one_field(*kind, query),
            QueryKind::MultiMatch(query) => self.multi_match(query),
            QueryKind::CombinedFields(query) => self.combined_fields(query),
            QueryKind::QueryString(query) => self.query_string(query),
            QueryKind::SimpleQueryString(query, flags) => self.simple_query_string(query, *flags),
            QueryKind::Term(query) => self.term_query(query),
            QueryKind::Terms(query) => self.terms(query),
            QueryKind::Bitmap(field, runs) => self.bitmap(field, runs),
            QueryKind::TermsSet(query, required) => self.terms_set(query, required),
            QueryKind::Ids(ids) => Ok(self.ids(ids)),
            QueryKind::Range(query) => self.range(&self.target(&query.field)?, query),
            QueryKind::Exists(name) => self.exists(name),
            QueryKind::Pattern(query) => self.pattern(&self.target(&query.field)?, query),
            QueryKind::Bool(query) => self.bool(query),
            QueryKind::ConstantScore(filter) => self.query(filter).map(Expr::constant),
            QueryKind::DisMax(query) => {
                dis_max(query.queries.iter().map(|one| self.query(one)).collect::<Result<_>>()?, query.tie_breaker)
            }
            QueryKind::Boosting(query) => self.boosting(query),
            QueryKind::FunctionScore(query) => self.function_score(query),
            QueryKind::ScriptScore(query) => self.script_score(query),
            QueryKind::Script(script) => self.script_filter(script),
            QueryKind::DistanceFeature(query) => self.distance_feature(query),
            QueryKind::RankFeature(name, function) => self.rank_feature(name, *function),
            QueryKind::Geo(query) => self.geo(query),
            QueryKind::Join(query) => self.join(query),
            QueryKind::ParentId(query) => self.parent_id(query),
            QueryKind::Span(query) => self.span_query(query),
            QueryKind::Intervals(field, rule) => self.intervals_query(field, rule),
            QueryKind::MoreLikeThis(query) => self.more_like_this(query),
            QueryKind::Percolate(query) => self.percolate(query),
            QueryKind::Unfetched => Err(Error::unsupported("a query that looks up a document, in this place,")),
        }
    }

    /// Terms and columns are as quick to read as a cached set. What is cached depends only on the query and the mapping.
    fn cached_if_costly(&self, expr: Expr<'a>, kind: &QueryKind) -> Expr<'a> {
        const MANY_TERMS: usize = 16;
        let is_costly = match (kind, &expr) {
            (QueryKind::Geo(_), _) => true,
            (QueryKind::Terms(_) | QueryKind::Pattern(_) | QueryKind::Range(_), Expr::Terms(field, selection)) => {
                match &**selection {
                    Selection::List(terms) => terms.len() > MANY_TERMS,
                    // A range of dates may be relative to now.
                    _ => !matches!(field.kind, shoal_mapping::FieldKind::Range(_)),
                }
            }
            _ => false,
        };
        let index = self.context.index;
        if !is_costly || self.context.cache.is_none() || !index.settings.query_cache {
            return expr;
        }
        Expr::Cached(FilterUse::new(format!("{} {kind:?}", index.mapping_version)), Box::new(expr))
    }

    fn bool(&mut self, query: &BoolQuery) -> Result<Expr<'a>> {
        let lists = [
            (Occur::Must, &query.must),
            (Occur::MustNot, &query.must_not),
            (Occur::Should, &query.should),
            (Occur::Filter, &query.filter),
        ];
        let mut clauses = Vec::new();
        for (occur, list) in lists {
            list.iter().try_for_each(|clause| self.query(clause).map(|expr| clauses.push((occur, expr))))?;
        }
        if clauses.is_empty() {
            return Ok(Expr::Everything);
        }
        let expr = if query.adjust_pure_negative { Expr::from_all(clauses) } else { Expr::Bool(clauses, 0) };
        expr.requiring(query.minimum_should_match.as_ref())
    }

    fn count_clauses(&mut self, more: usize) -> Result<()> {
        self.context.cancel.check()?;
        self.clauses += more;
        if self.clauses > MAX_CLAUSES { Err(too_many_clauses()) } else { Ok(()) }
    }

    fn check_expensive(&self, what: &str) -> Result<()> {
        if self.context.allows_expensive_queries {
            return Ok(());
        }
        let more = if what == "[prefix] queries" {
            " For optimised prefix queries on text fields please enable [index_prefixes]."
        } else {
            ""
        };
        Err(Error::illegal_argument(format!(
            "{what} cannot be executed when 'search.allow_expensive_queries' is set to false.{more}"
        )))
    }
}
