//! Queries that take documents: `more_like_this` and `percolate`.

use serde_json::Value;
use shoal_model::{Error, Result};

use super::reader::{Reader, count};
use super::{MinimumShouldMatch, Options, QueryKind};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub struct MoreLikeThisQuery {
    /// Empty for the index's default fields.
    pub fields: Vec<String>,
    pub like: Vec<Example>,
    pub unlike: Vec<Example>,
    pub analyzer: Option<String>,
    pub max_query_terms: u32,
    pub min_term_freq: u32,
    pub min_doc_freq: u32,
    pub max_doc_freq: u32,
    pub min_word_length: u32,
    /// Zero for no limit.
    pub max_word_length: u32,
    pub stop_words: Vec<String>,
    pub minimum_should_match: MinimumShouldMatch,
    pub boost_terms: f32,
    /// Whether the examples themselves may be hits.
    pub include: bool,
    pub fail_on_unsupported_field: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Example {
    Text(String),
    Document {
        id: Option<String>,
        /// `None` until the document is fetched.
        source: Option<Value>,
        fields: Option<Vec<String>>,
        analyzers: Vec<(String, String)>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct PercolateQuery {
    pub field: String,
    pub documents: Vec<Value>,
    pub name: Option<String>,
}

fn example(item: &Value) -> Result<Example> {
    let Value::Object(item) = item else { return json::string("like", item).map(Example::Text) };
    let mut body = Reader::new("more_like_this", item);
    let analyzers = |key: &str, value| {
        json::object(key, value)?.iter().map(|(field, name)| Ok((field.clone(), json::string(key, name)?))).collect()
    };
    let (id, source) = (body.text("_id")?, body.get("doc", |key, doc| json::object(key, doc).map(|_| doc.clone()))?);
    if id.is_none() && source.is_none() {
        return Err(Error::parsing("failed to parse More Like This item. neither [id] nor [doc] is specified!"));
    }
    let (fields, analyzers) = (body.get("fields", json::strings)?, body.get("per_field_analyzer", analyzers)?);
    // These say where to fetch the document from.
    ["_index", "routing"].into_iter().try_for_each(|key| body.text(key).map(drop))?;
    body.finish().map(|()| Example::Document { id, source, fields, analyzers: analyzers.unwrap_or_default() })
}

pub(super) fn more_like_this(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let examples = |_: &str, items| json::one_or_many(items).iter().map(example).collect::<Result<Vec<_>>>();
    let (like, fields) = (body.get("like", examples)?.unwrap_or_default(), body.get("fields", json::strings)?);
    if like.is_empty() {
        return Err(Error::parsing("more_like_this requires 'like' to be specified"));
    }
    if fields.as_ref().is_some_and(Vec::is_empty) {
        return Err(Error::parsing("more_like_this requires 'fields' to be non-empty"));
    }
    let query = MoreLikeThisQuery {
        fields: fields.unwrap_or_default(),
        like,
        unlike: body.get("unlike", examples)?.unwrap_or_default(),
        analyzer: body.text("analyzer")?,
        max_query_terms: body.get("max_query_terms", count)?.unwrap_or(25),
        min_term_freq: body.get("min_term_freq", count)?.unwrap_or(2),
        min_doc_freq: body.get("min_doc_freq", count)?.unwrap_or(5),
        max_doc_freq: body.get("max_doc_freq", count)?.unwrap_or(u32::MAX),
        min_word_length: body.get("min_word_length", count)?.unwrap_or(0),
        max_word_length: body.get("max_word_length", count)?.unwrap_or(0),
        stop_words: body.get("stop_words", json::strings)?.unwrap_or_default(),
        minimum_should_match: MinimumShouldMatch::new(body.text("minimum_should_match")?.as_deref().unwrap_or("30%")),
        boost_terms: options.checked_boost(body.get("boost_terms", json::float)?.unwrap_or(0.0))?,
        include: body.flag("include", false)?,
        fail_on_unsupported_field: body.flag("fail_on_unsupported_field", true)?,
    };
    options.finish(body, QueryKind::MoreLikeThis(query.into()))
}

pub(super) fn percolate(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let (field, name) = (body.need("field", json::string)?, body.text("name")?);
    let documents = match (body.raw("document"), body.raw("documents"), body.text("id")?) {
        (Some(given), None, None) | (None, Some(given), None) => json::one_or_many(given).to_vec(),
        (None, None, Some(_)) => {
            body.need("index", json::string)?;
            ["routing", "preference"].into_iter().try_for_each(|key| body.text(key).map(drop))?;
            if body.raw("version").is_some() {
                return Err(options.unsupported("version"));
            }
            return options.finish(body, QueryKind::Unfetched);
        }
        _ => return Err(Error::parsing("[percolate] requires exactly one of [document], [documents] and [id]")),
    };
    documents.iter().try_for_each(|document| json::object("document", document).map(drop))?;
    options.finish(body, QueryKind::Percolate(PercolateQuery { field, documents, name }))
}
