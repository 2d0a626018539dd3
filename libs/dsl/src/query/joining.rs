//! Queries that match one document by others: nested objects, children and parents.

use serde_json::{Value, json};
use shoal_model::{Error, Result};

use super::reader::{Reader, count};
use super::{Options, Query, QueryKind};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub struct JoinQuery {
    /// The documents that `query` runs on.
    pub scope: InnerScope,
    pub query: Query,
    pub score_mode: ScoreMode,
    /// How many children must match, at least and at most.
    pub children: (u32, u32),
    pub ignore_unmapped: bool,
    inner_hits: Option<(Option<String>, bool, Value)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InnerScope {
    Nested(String),
    Children(String),
    Parent(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScoreMode {
    None,
    Avg,
    Max,
    Min,
    Sum,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ParentIdQuery {
    pub child_type: String,
    pub id: String,
    pub ignore_unmapped: bool,
}

/// A request to show, with each hit, the documents that made it match.
#[derive(Clone, Debug, PartialEq)]
pub struct InnerHits {
    pub name: String,
    /// What to show, in the form of a search body.
    pub body: Value,
    pub query: Query,
    pub scope: InnerScope,
    pub ignore_unmapped: bool,
    pub children: Vec<InnerHits>,
}

impl Query {
    /// Those that belong to the hits of this query.
    pub fn inner_hits(&self) -> Result<Vec<InnerHits>> {
        let mut found = Vec::new();
        self.gather_inner_hits(&mut found)?;
        Ok(found)
    }

    fn gather_inner_hits(&self, found: &mut Vec<InnerHits>) -> Result<()> {
        let QueryKind::Join(join) = &self.kind else {
            return self.kind.parts().into_iter().try_for_each(|part| part.gather_inner_hits(found));
        };
        let Some((name, ignore_unmapped, body)) = join.inner_hits.clone() else { return Ok(()) };
        let (InnerScope::Nested(default) | InnerScope::Children(default) | InnerScope::Parent(default)) = &join.scope;
        let name = name.unwrap_or_else(|| default.clone());
        if found.iter().any(|known| known.name == name) {
            return Err(Error::illegal_argument(format!("[inner_hits] already contains an entry for key [{name}]")));
        }
        let (query, scope, children) = (join.query.clone(), join.scope.clone(), join.query.inner_hits()?);
        let ignore_unmapped = ignore_unmapped || join.ignore_unmapped;
        found.push(InnerHits { name, body, query, scope, ignore_unmapped, children });
        Ok(())
    }
}

fn inner_hits(key: &str, value: &Value) -> Result<(Option<String>, bool, Value)> {
    let mut body = Reader::of(key, value)?;
    let (name, ignore_unmapped) = (body.text("name")?, body.flag("ignore_unmapped", false)?);
    let rest: json::Object = body.left.into_iter().map(|(key, value)| (key.to_owned(), value.clone())).collect();
    Ok((name, ignore_unmapped, json!(rest)))
}

fn score_mode(body: &mut Reader<'_>, default: ScoreMode) -> Result<ScoreMode> {
    use ScoreMode::{Avg, Max, Min, None, Sum};
    let modes = [("none", None), ("avg", Avg), ("max", Max), ("min", Min), ("sum", Sum), ("total", Sum)];
    Ok(body.choice("score_mode", &modes)?.unwrap_or(default))
}

pub(super) fn join(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let mut children = (1, u32::MAX);
    let (scope, score_mode) = match options.name {
        "nested" => (InnerScope::Nested(body.need("path", json::string)?), score_mode(&mut body, ScoreMode::Avg)?),
        "has_child" => {
            children.0 = body.get("min_children", count)?.unwrap_or(1);
            children.1 = body.get("max_children", count)?.unwrap_or(u32::MAX);
            if children.1 < children.0 {
                return Err(Error::illegal_argument("[has_child] 'max_children' is less than 'min_children'"));
            }
            (InnerScope::Children(body.need("type", json::string)?), score_mode(&mut body, ScoreMode::None)?)
        }
        _ => {
            let mode = if body.flag("score", false)? { ScoreMode::Max } else { ScoreMode::None };
            (InnerScope::Parent(body.need("parent_type", json::string)?), mode)
        }
    };
    let query = JoinQuery {
        scope,
        query: body.need("query", |_, query| options.inner_query(query))?,
        score_mode,
        children,
        ignore_unmapped: body.flag("ignore_unmapped", false)?,
        inner_hits: body.get("inner_hits", inner_hits)?,
    };
    options.finish(body, QueryKind::Join(query.into()))
}

pub(super) fn parent_id(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let query = ParentIdQuery {
        child_type: body.need("type", json::string)?,
        id: body.need("id", json::string)?,
        ignore_unmapped: body.flag("ignore_unmapped", false)?,
    };
    options.finish(body, QueryKind::ParentId(query))
}
