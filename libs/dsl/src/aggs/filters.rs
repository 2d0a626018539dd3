//! The `filter`, `filters` and `adjacency_matrix` aggregations.

use serde_json::Value;
use shoal_model::{Error, Result};

use super::Kind;
use super::param::Body;
use crate::json::Object;
use crate::query::Query;

#[derive(Clone, Debug)]
pub struct Filters {
    pub queries: Vec<Query>,
    /// The name of each query, ascending. None if the request listed them in an array.
    pub names: Option<Vec<String>>,
    /// The name of a last bucket, for the documents that match none of the queries.
    pub other: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Adjacency {
    pub queries: Vec<Query>,
    /// The name of each query, ascending.
    pub names: Vec<String>,
    pub separator: String,
    pub only_intersections: bool,
}

pub(super) fn one(body: &Body) -> Result<Kind> {
    Query::parse(&Value::Object(body.object.clone())).map(|query| Kind::Filter(query.into()))
}

pub(super) fn many(body: &Body) -> Result<Kind> {
    let (mut queries, mut names, mut other_bucket, mut other_key) = (Vec::new(), None, None, None);
    for param in body.params() {
        match (param.key, param.value) {
            ("filters", Value::Array(items)) => queries = items.iter().map(Query::parse).collect::<Result<_>>()?,
            ("filters", Value::Object(named)) => {
                let (keys, named) = by_name(named)?;
                (names, queries) = (Some(keys), named);
            }
            ("other_bucket", Value::Bool(wanted)) => other_bucket = Some(*wanted),
            ("other_bucket_key", Value::String(key)) => other_key = Some(key.clone()),
            _ => return Err(param.unexpected(body.name)),
        }
    }
    if queries.is_empty() {
        return Err(Error::illegal_argument("[filters] cannot be empty."));
    }
    let other = other_bucket.unwrap_or(other_key.is_some()).then(|| other_key.unwrap_or_else(|| "_other_".into()));
    Ok(Kind::Filters(Filters { queries, names, other }))
}

fn by_name(named: &Object) -> Result<(Vec<String>, Vec<Query>)> {
    let mut named: Vec<_> = named.iter().collect();
    named.sort_by_key(|(name, _)| *name);
    named.into_iter().map(|(name, query)| Ok((name.clone(), Query::parse(query)?))).collect()
}

pub(super) fn adjacency(body: &Body) -> Result<Kind> {
    let (mut names, mut queries, mut separator, mut only_intersections) = (Vec::new(), Vec::new(), "&", false);
    for param in body.params() {
        match param.key {
            "filters" => (names, queries) = by_name(param.object()?).map_err(|cause| param.failed(cause))?,
            "separator" => separator = param.text()?,
            "show_only_intersecting" => only_intersections = param.boolean()?,
            _ => return Err(param.unknown()),
        }
    }
    if queries.is_empty() {
        return Err(Error::illegal_argument(format!("[{}] is missing : filters parameter", body.name)));
    }
    Ok(Kind::Adjacency(Adjacency { queries, names, separator: separator.to_owned(), only_intersections }))
}
