//! The query DSL. Nothing here knows a mapping: values stay JSON until a shard reads them by the field's type.

mod compound;
mod documents;
mod full_text;
mod fuzzy;
mod geo;
mod intervals;
mod joining;
mod lookups;
mod minimum_should_match;
mod options;
pub(crate) mod reader;
mod rescore;
mod scoring;
mod spans;
mod statistics;
mod strings;
mod term_level;
#[cfg(test)]
mod tests;

use serde_json::Value;
use shoal_model::{Error, Result, Script};

pub use self::compound::{BoolQuery, DisMaxQuery};
pub use self::documents::{Example, MoreLikeThisQuery, PercolateQuery};
pub use self::full_text::{
    CommonTerms, FullText, MatchKind, MatchQuery, MultiMatchQuery, MultiMatchType, Operator, ZeroTerms,
};
pub use self::fuzzy::{Fuzziness, FuzzyOptions, RegexpFlags, Rewrite};
pub use self::geo::{GeoArea, GeoQuery};
pub(crate) use self::geo::{Validation, distance_type};
pub use self::intervals::{Arrangement, IntervalFilter, IntervalKind, IntervalMode, IntervalRelation, IntervalRule};
pub use self::joining::{InnerHits, InnerScope, JoinQuery, ParentIdQuery, ScoreMode};
pub use self::lookups::{Lookup, LookupTarget, fill_lookups, lookups, scalars_at};
pub use self::minimum_should_match::MinimumShouldMatch;
use self::options::Options;
pub use self::rescore::{Combine, Rescore};
pub use self::scoring::{
    BoostingQuery, Curve, Decay, DistanceFeatureQuery, FeatureFunction, FunctionKind, FunctionScoreQuery, Modifier,
    ScoreFunction, ScriptScoreQuery,
};
pub use self::spans::SpanQuery;
pub use self::statistics::{FieldStatistics, Statistics};
pub use self::strings::{QueryString, SimpleFlags, StringQuery};
pub use self::term_level::{Limit, PatternKind, PatternQuery, RangeQuery, RequiredTerms, TermQuery, TermsQuery};
use crate::json;

/// How deep queries may lie inside each other.
pub const MAX_DEPTH: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub kind: QueryKind,
    /// Finite and not negative.
    pub boost: f32,
    /// Hits list the named queries that they match.
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum QueryKind {
    MatchAll,
    MatchNone,
    Match(MatchKind, MatchQuery),
    MultiMatch(MultiMatchQuery),
    CombinedFields(MultiMatchQuery),
    QueryString(Box<QueryString>),
    SimpleQueryString(Box<StringQuery>, SimpleFlags),
    Term(TermQuery),
    Terms(TermsQuery),
    /// A field, and runs of whole numbers.
    Bitmap(String, Vec<(u32, u32)>),
    TermsSet(TermsQuery, RequiredTerms),
    Ids(Vec<String>),
    Range(RangeQuery),
    /// A field, an object, or a pattern of names.
    Exists(String),
    Pattern(PatternQuery),
    Bool(BoolQuery),
    ConstantScore(Box<Query>),
    DisMax(DisMaxQuery),
    Boosting(Box<BoostingQuery>),
    FunctionScore(Box<FunctionScoreQuery>),
    ScriptScore(Box<ScriptScoreQuery>),
    Script(Script),
    DistanceFeature(DistanceFeatureQuery),
    RankFeature(String, FeatureFunction),
    Geo(Box<GeoQuery>),
    Join(Box<JoinQuery>),
    ParentId(ParentIdQuery),
    Span(Box<SpanQuery>),
    Intervals(String, Box<IntervalRule>),
    MoreLikeThis(Box<MoreLikeThisQuery>),
    Percolate(PercolateQuery),
    /// Names a document that [`fill_lookups`] has not written in.
    Unfetched,
}

type Parser = fn(&mut Options<'_>) -> Result<QueryKind>;

const PARSERS: &[(&str, Parser)] = &[
    ("bool", compound::bool),
    ("boosting", scoring::boosting),
    ("combined_fields", full_text::combined_fields),
    ("common", full_text::common),
    ("constant_score", compound::constant_score),
    ("dis_max", compound::dis_max),
    ("distance_feature", scoring::distance_feature),
    ("exists", term_level::exists),
    ("field_masking_span", spans::span),
    ("function_score", scoring::function_score),
    ("fuzzy", term_level::pattern),
    ("geo_bounding_box", geo::geo),
    ("geo_distance", geo::geo),
    ("geo_distance_range", geo::geo),
    ("geo_polygon", geo::geo),
    ("geo_shape", geo::geo),
    ("geohash_cell", geo::geo),
    ("has_child", joining::join),
    ("has_parent", joining::join),
    ("ids", term_level::ids),
    ("intervals", intervals::intervals),
    ("match", full_text::match_one_field),
    ("match_all", term_level::match_all),
    ("match_bool_prefix", full_text::match_one_field),
    ("match_none", term_level::match_none),
    ("match_phrase", full_text::match_one_field),
    ("match_phrase_prefix", full_text::match_one_field),
    ("more_like_this", documents::more_like_this),
    ("multi_match", full_text::multi_match),
    ("nested", joining::join),
    ("parent_id", joining::parent_id),
    ("percolate", documents::percolate),
    ("prefix", term_level::pattern),
    ("query_string", strings::query_string),
    ("range", term_level::range),
    ("rank_feature", scoring::rank_feature),
    ("regexp", term_level::pattern),
    ("script", scoring::script_filter),
    ("script_score", scoring::script_score),
    ("simple_query_string", strings::simple_query_string),
    ("span_containing", spans::span),
    ("span_field_masking", spans::span),
    ("span_first", spans::span),
    ("span_multi", spans::span),
    ("span_near", spans::span),
    ("span_not", spans::span),
    ("span_or", spans::span),
    ("span_term", spans::span_term),
    ("span_within", spans::span),
    ("term", term_level::term),
    ("terms", term_level::terms),
    ("terms_set", term_level::terms_set),
    ("wildcard", term_level::pattern),
    ("wrapper", compound::wrapper),
];

impl QueryKind {
    /// The queries in this one that run on the same documents.
    pub fn parts(&self) -> Vec<&Query> {
        match self {
            Self::Bool(query) => {
                [&query.must, &query.filter, &query.should, &query.must_not].into_iter().flatten().collect()
            }
            Self::ConstantScore(filter) => vec![filter],
            Self::DisMax(query) => query.queries.iter().collect(),
            Self::Boosting(query) => vec![&query.positive, &query.negative],
            Self::FunctionScore(query) => vec![&query.query],
            Self::ScriptScore(query) => vec![&query.query],
            _ => Vec::new(),
        }
    }
}

impl Default for Query {
    fn default() -> Self {
        QueryKind::MatchAll.into()
    }
}

impl From<QueryKind> for Query {
    fn from(kind: QueryKind) -> Self {
        Self { kind, boost: 1.0, name: None }
    }
}

impl Query {
    pub fn parse(json: &Value) -> Result<Self> {
        Self::parse_at(json, 1)
    }

    fn parse_at(json: &Value, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let clause = json.as_object().ok_or_else(not_an_object)?;
        let (name, body) =
            clause.iter().next().ok_or_else(|| Error::illegal_argument("query malformed, empty clause found"))?;
        let body = body
            .as_object()
            .ok_or_else(|| Error::parsing(format!("[{name}] query malformed, no start_object after query name")))?;
        let (_, parser) = PARSERS.iter().find(|(known, _)| known == name).ok_or_else(|| no_such_query(name))?;
        let mut options = Options::new(name, body, depth);
        let kind = parser(&mut options)?;
        if clause.len() > 1 {
            let reason = format!("[{name}] malformed query, expected [END_OBJECT] but found [FIELD_NAME]");
            return Err(Error::parsing(reason));
        }
        Ok(Self { kind, boost: options.boost, name: options.label })
    }
}

fn not_an_object() -> Error {
    Error::parsing("[_na] query malformed, must start with start_object")
}

fn too_deep() -> Error {
    Error::illegal_argument(format!("queries may be nested at most [{MAX_DEPTH}] deep"))
}

fn no_such_query(name: &str) -> Error {
    if name == "template" {
        return Error::unsupported("the [template] query");
    }
    let known = PARSERS.iter().map(|(known, _)| *known);
    Error::parsing(format!("unknown query [{name}]{}", json::did_you_mean(name, known)))
}
