//! Aggregations with one bucket that holds other documents than its parent's, or only the best of them.

use shoal_model::{Error, ErrorKind, Result};

use super::param::Body;
use super::{Kind, Source, source};

#[derive(Clone, Debug)]
pub enum Scope {
    Global,
    Nested(String),
    /// Without a path, the root documents.
    ReverseNested(Option<String>),
    /// By the name of the child's relation.
    Children(String),
    /// By the name of the child's relation too.
    Parent(String),
}

#[derive(Clone, Debug)]
pub struct Sampler {
    pub shard_size: usize,
    /// What `diversified_sampler` varies, and how many documents may share a value of it.
    pub diversity: Option<(Source, usize)>,
}

pub(super) fn global(body: &Body) -> Result<Kind> {
    only_text(body, "").map(|_| Kind::Scope(Scope::Global))
}

pub(super) fn reverse_nested(body: &Body) -> Result<Kind> {
    only_text(body, "path").map(|path| Kind::Scope(Scope::ReverseNested(path)))
}

/// A scope that one required parameter names.
pub(super) fn named(body: &Body, key: &str, scope: fn(String) -> Scope) -> Result<Kind> {
    let absent = || Error::parsing(format!("Missing [{key}] field for {} aggregation [{}]", body.type_name, body.name));
    only_text(body, key)?.map(|name| Kind::Scope(scope(name))).ok_or_else(absent)
}

fn only_text(body: &Body, key: &str) -> Result<Option<String>> {
    let mut text = None;
    for param in body.params() {
        if param.key != key || !param.value.is_string() {
            return Err(param.unexpected(body.name));
        }
        text = Some(param.text()?.to_owned());
    }
    Ok(text)
}

pub(super) fn sampler(body: &Body, diversified: bool) -> Result<Kind> {
    let (mut shard_size, mut most) = (100, 1);
    let mut set = |param: super::param::Param| {
        match param.key {
            "shard_size" => shard_size = param.size("shardSize", body.name)?,
            "max_docs_per_value" if diversified => most = param.size("maxDocsPerValue", body.name)?,
            "execution_hint" if diversified => param.hint(&["map", "bytes_hash", "global_ordinals"])?,
            _ if diversified => return Err(param.unknown()),
            _ => return Err(param.unexpected(body.name)),
        }
        Ok(())
    };
    let source = if diversified {
        Some(source::with(body, set)?)
    } else {
        body.params().try_for_each(&mut set).map(|()| None)?
    };
    if body.children.is_empty() {
        return Err(Error::new(
            ErrorKind::AggregationExecution,
            "Sampler aggregation must be used with child aggregations.",
        ));
    }
    Ok(Kind::Sampler(Sampler { shard_size, diversity: source.map(|source| (source, most)) }))
}
