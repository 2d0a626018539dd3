//! Queries made of other queries.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;
use shoal_model::{Error, Result};

use super::{MinimumShouldMatch, Options, Query, QueryKind, not_an_object};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub struct BoolQuery {
    pub must: Vec<Query>,
    pub filter: Vec<Query>,
    pub should: Vec<Query>,
    pub must_not: Vec<Query>,
    pub minimum_should_match: Option<MinimumShouldMatch>,
    /// Whether a query of `must_not` clauses alone starts from all documents, or from none.
    pub adjust_pure_negative: bool,
}

impl Default for BoolQuery {
    fn default() -> Self {
        Self {
            must: Vec::new(),
            filter: Vec::new(),
            should: Vec::new(),
            must_not: Vec::new(),
            minimum_should_match: None,
            adjust_pure_negative: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DisMaxQuery {
    pub queries: Vec<Query>,
    pub tie_breaker: f32,
}

pub(super) fn bool(options: &mut Options<'_>) -> Result<QueryKind> {
    const KNOWN: [&str; 7] =
        ["must", "filter", "should", "must_not", "mustNot", "minimum_should_match", "adjust_pure_negative"];
    let mut query = BoolQuery::default();
    for (key, value) in options.body {
        let failed = |cause| json::failed_field("bool", key, cause);
        match key.as_str() {
            "must" => query.must = clauses(options, key, value)?,
            "filter" => query.filter = clauses(options, key, value)?,
            "should" => query.should = clauses(options, key, value)?,
            "must_not" | "mustNot" => query.must_not.extend(clauses(options, key, value)?),
            "minimum_should_match" if value.is_null() => {}
            "minimum_should_match" => {
                let spec = json::scalar_text(value).ok_or_else(|| json::wrong_type("bool", key, value))?;
                query.minimum_should_match = Some(MinimumShouldMatch::new(spec));
            }
            "adjust_pure_negative" => query.adjust_pure_negative = json::boolean(key, value).map_err(failed)?,
            _ => options.common_declared(key, value, &KNOWN)?,
        }
    }
    Ok(QueryKind::Bool(query))
}

fn clauses(options: &Options<'_>, key: &str, value: &Value) -> Result<Vec<Query>> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Array(_) | Value::Object(_) => {
            inner_queries(options, value).map_err(|cause| json::failed_field("bool", key, cause))
        }
        _ => Err(json::wrong_type("bool", key, value)),
    }
}

fn inner_queries(options: &Options<'_>, value: &Value) -> Result<Vec<Query>> {
    json::one_or_many(value).iter().map(|clause| options.inner_query(clause)).collect()
}

pub(super) fn constant_score(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut filter = None;
    for (key, value) in options.body {
        match (key.as_str(), value) {
            ("filter", Value::Object(_)) => filter = Some(options.inner_query(value)?),
            (_, Value::Array(_) | Value::Null) => {
                return Err(Error::parsing(format!("unexpected token [{}]", json::token(value))));
            }
            _ => options.common(key, value)?,
        }
    }
    let filter = filter.ok_or_else(|| Error::parsing("[constant_score] requires a 'filter' element"))?;
    Ok(QueryKind::ConstantScore(Box::new(filter)))
}

pub(super) fn dis_max(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut query = DisMaxQuery { queries: Vec::new(), tie_breaker: 0.0 };
    for (key, value) in options.body {
        match (key.as_str(), value) {
            ("queries", Value::Array(items)) if items.is_empty() => return Err(not_an_object()),
            ("queries", Value::Array(_) | Value::Object(_)) => query.queries = inner_queries(options, value)?,
            ("tie_breaker", _) => query.tie_breaker = json::float(key, value)?,
            _ => options.common(key, value)?,
        }
    }
    if query.queries.is_empty() {
        return Err(Error::parsing("[dis_max] requires 'queries' field with at least one clause"));
    }
    Ok(QueryKind::DisMax(query))
}

pub(super) fn wrapper(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let query = options.inner_query(&body.need("query", |_, encoded| unwrapped(encoded))?)?;
    body.finish()?;
    (options.boost, options.label) = (query.boost, query.name);
    Ok(query.kind)
}

pub(super) fn unwrapped(encoded: &Value) -> Result<Value> {
    let malformed = |why| Error::parsing(format!("[wrapper] query malformed: {why}"));
    serde_json::from_slice(&decoded("wrapper", encoded)?).map_err(malformed)
}

pub(super) fn decoded(name: &str, value: &Value) -> Result<Vec<u8>> {
    let malformed = |why| Error::parsing(format!("[{name}] must be given as base64: {why}"));
    STANDARD_NO_PAD.decode(json::string(name, value)?.trim_end_matches('=')).map_err(malformed)
}
