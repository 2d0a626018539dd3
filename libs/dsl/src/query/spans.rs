//! Span queries. Their clauses are queries too, which must be span queries.

use serde_json::Value;
use shoal_model::{Error, Result};

use super::reader::{Reader, count};
use super::{Options, Query, QueryKind, term_level};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub enum SpanQuery {
    Term {
        field: String,
        value: String,
    },
    /// So many positions of anything, in an ordered `span_near`.
    Gap {
        field: String,
        width: u32,
    },
    /// A prefix, wildcard, regexp, fuzzy or range query.
    Multi(Box<Query>),
    Near {
        clauses: Vec<Self>,
        slop: i32,
        in_order: bool,
    },
    Or(Vec<Self>),
    First {
        inner: Box<Self>,
        end: u32,
    },
    Not {
        include: Box<Self>,
        exclude: Box<Self>,
        pre: u32,
        post: u32,
    },
    Containing {
        big: Box<Self>,
        little: Box<Self>,
    },
    Within {
        big: Box<Self>,
        little: Box<Self>,
    },
    Masked {
        inner: Box<Self>,
        field: String,
    },
}

fn clause(options: &Options<'_>, key: &str, value: &Value) -> Result<SpanQuery> {
    let owner = options.name;
    if let Some(gap) = value.get("span_gap").filter(|_| owner == "span_near") {
        let (field, width) = Reader::of("span_gap", gap)?.field()?;
        return Ok(SpanQuery::Gap { field: field.to_owned(), width: count(field, width)? });
    }
    match options.inner_query(value)? {
        Query { kind: QueryKind::Span(span), boost: 1.0, .. } => Ok(*span),
        Query { kind: QueryKind::Span(_), boost, .. } => Err(Error::parsing(format!(
            "{owner} [{key}] as a nested span clause can't have non-default boost value [{boost:?}]"
        ))),
        _ => Err(Error::parsing(format!("{owner} [{key}] must be of type span query"))),
    }
}

pub(super) fn span_term(options: &mut Options<'_>) -> Result<QueryKind> {
    let (field, value, body) = term_level::field_and_value(options, "term")?;
    let span = SpanQuery::Term { field: field.to_owned(), value: json::string(field, value)? };
    options.finish(body, QueryKind::Span(span.into()))
}

pub(super) fn span(options: &mut Options<'_>) -> Result<QueryKind> {
    let (mut body, name) = (options.reader(), options.name);
    let one = |body: &mut Reader<'_>, key| body.need(key, |key, value| clause(options, key, value)).map(Box::new);
    let many = |body: &mut Reader<'_>| match body.raw("clauses").map(json::one_or_many) {
        None | Some([]) => Err(Error::parsing(format!("{name} must include [clauses]"))),
        Some(items) => items.iter().map(|item| clause(options, "clauses", item)).collect(),
    };
    let span = match name {
        "span_near" => SpanQuery::Near {
            clauses: many(&mut body)?,
            slop: body.get("slop", json::integer)?.unwrap_or(0),
            in_order: body.flag("in_order", true)?,
        },
        "span_or" => SpanQuery::Or(many(&mut body)?),
        "span_first" => SpanQuery::First { inner: one(&mut body, "match")?, end: body.need("end", count)? },
        "span_not" => {
            let mut distance = |key| Ok::<_, Error>(body.get(key, json::integer)?.map(|given| given.max(0) as u32));
            let (dist, pre, post) = (distance("dist")?, distance("pre")?, distance("post")?);
            if dist.is_some() && pre.or(post).is_some() {
                return Err(Error::parsing("span_not can either use [dist] or [pre] & [post] (or none)"));
            }
            let (pre, post) = (pre.or(dist).unwrap_or(0), post.or(dist).unwrap_or(0));
            SpanQuery::Not { include: one(&mut body, "include")?, exclude: one(&mut body, "exclude")?, pre, post }
        }
        "span_containing" => SpanQuery::Containing { big: one(&mut body, "big")?, little: one(&mut body, "little")? },
        "span_within" => SpanQuery::Within { big: one(&mut body, "big")?, little: one(&mut body, "little")? },
        "span_multi" => match body.need("match", |_, query| options.inner_query(query))? {
            query @ Query { kind: QueryKind::Pattern(_) | QueryKind::Range(_), .. } => SpanQuery::Multi(query.into()),
            _ => return Err(Error::parsing("[span_multi] [match] must be of type multi term query")),
        },
        _ => SpanQuery::Masked { inner: one(&mut body, "query")?, field: body.need("field", json::string)? },
    };
    options.finish(body, QueryKind::Span(span.into()))
}
