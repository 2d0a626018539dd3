//! Queries that name documents. The coordinator fetches those and writes them into the request's JSON.

use serde_json::{Value, json};
use shoal_model::{Error, ErrorKind, Result};

use super::compound::unwrapped;
use super::{MAX_DEPTH, too_deep};
use crate::json::{self, Object};

/// The most that one request may have.
const MAX_LOOKUPS: usize = 1024;
/// What these keys hold is the user's data, whatever it looks like.
const DATA_KEYS: [&str; 5] = ["params", "doc", "document", "documents", "meta"];

#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    /// `None` for the index that is searched.
    pub index: Option<String>,
    pub routing: Option<String>,
    pub target: LookupTarget,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LookupTarget {
    Id(String),
    Query(Value),
}

/// Takes a search body or a query, and opens the `wrapper` queries in it.
pub fn lookups(body: &mut Value) -> Result<Vec<Lookup>> {
    let mut found = Vec::new();
    let mut list = |lookup| {
        found.push(lookup);
        match found.len() {
            ..=MAX_LOOKUPS => Ok(None),
            _ => Err(Error::illegal_argument(format!("a search may look up at most [{MAX_LOOKUPS}] documents"))),
        }
    };
    walk(body, &mut list, 0)?;
    Ok(found)
}

/// Takes, for each of [`lookups`], the sources of the documents that were found.
pub fn fill_lookups(body: &mut Value, answers: Vec<Vec<Value>>) -> Result<()> {
    let mut answers = answers.into_iter();
    walk(body, &mut |_| Ok(answers.next()), 0)
}

/// Gives `None` to leave the query as it is.
type Fetch<'f> = dyn FnMut(Lookup) -> Result<Option<Vec<Value>>> + 'f;

fn walk(value: &mut Value, fetch: &mut Fetch<'_>, depth: usize) -> Result<()> {
    // Wrappers in wrappers escape the JSON parser's own limit.
    if depth > 8 * MAX_DEPTH {
        return Err(too_deep());
    }
    if let Some(inner) = value.get("wrapper").and_then(|wrapper| unwrapped(wrapper.get("query")?).ok()) {
        *value = inner;
        return walk(value, fetch, depth + 1);
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| walk(item, fetch, depth + 1)),
        Value::Object(members) => {
            for (key, member) in members.iter_mut().filter(|(key, _)| !DATA_KEYS.contains(&key.as_str())) {
                let was_lookup = match (key.as_str(), &mut *member) {
                    ("terms", Value::Object(body)) => terms(body, fetch)?,
                    ("geo_shape", Value::Object(body)) => shape(body, fetch)?,
                    ("percolate", Value::Object(body)) => percolate(body, fetch)?,
                    ("more_like_this", Value::Object(body)) => examples(body, fetch)?,
                    _ => false,
                };
                if !was_lookup {
                    walk(member, fetch, depth + 1)?;
                }
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn text(value: Option<&Value>) -> Option<String> {
    value.and_then(json::scalar_text).map(Into::into)
}

fn by_id(spec: &Value, (index, id): (&str, &str)) -> Option<Lookup> {
    let target = LookupTarget::Id(text(spec.get(id))?);
    Some(Lookup { index: text(spec.get(index)), routing: text(spec.get("routing")), target })
}

/// The values at a dotted path, whose keys may have dots too. Arrays on the way are entered, and one at the end is not.
pub fn values_at<'v>(source: &'v Value, path: &str, found: &mut Vec<&'v Value>) {
    match source {
        Value::Array(items) => items.iter().for_each(|item| values_at(item, path, found)),
        Value::Object(members) => {
            for (key, member) in members {
                match path.strip_prefix(key.as_str()) {
                    Some("") => found.push(member),
                    rest => rest
                        .and_then(|rest| rest.strip_prefix('.'))
                        .into_iter()
                        .for_each(|rest| values_at(member, rest, found)),
                }
            }
        }
        _ => {}
    }
}

/// The strings, numbers and booleans at a dotted path.
pub fn scalars_at<'v>(source: &'v Value, path: &str) -> Vec<&'v Value> {
    let (mut pending, mut scalars) = (Vec::new(), Vec::new());
    values_at(source, path, &mut pending);
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            _ => scalars.extend(json::is_scalar(value).then_some(value)),
        }
    }
    scalars.reverse();
    scalars
}

fn terms(body: &mut Object, fetch: &mut Fetch<'_>) -> Result<bool> {
    let is_lookup = |spec: &&mut Value| ["index", "path"].iter().all(|key| spec.get(key).is_some_and(Value::is_string));
    let Some(spec) = body.values_mut().find(is_lookup) else { return Ok(false) };
    super::term_level::check_lookup(spec)?;
    let by_query = || Lookup {
        index: text(spec.get("index")),
        routing: text(spec.get("routing")),
        target: LookupTarget::Query(spec["query"].clone()),
    };
    if let Some(sources) = fetch(by_id(spec, ("index", "id")).unwrap_or_else(by_query))? {
        let path = text(spec.get("path")).unwrap_or_default();
        *spec = sources.iter().flat_map(|source| scalars_at(source, &path)).cloned().collect();
    }
    Ok(true)
}

fn shape(body: &mut Object, fetch: &mut Fetch<'_>) -> Result<bool> {
    let Some(Value::Object(options)) = body.values_mut().find(|options| options.get("indexed_shape").is_some()) else {
        return Ok(false);
    };
    let spec = &options["indexed_shape"];
    let Some(mut lookup) = by_id(spec, ("index", "id")) else { return Ok(false) };
    lookup.index.get_or_insert_with(|| "shapes".into());
    let (id, path) =
        (text(spec.get("id")).unwrap_or_default(), text(spec.get("path")).unwrap_or_else(|| "shape".into()));
    if let Some(sources) = fetch(lookup)? {
        let source =
            sources.first().ok_or_else(|| Error::illegal_argument(format!("Shape with ID [{id}] not found")))?;
        let mut shapes = Vec::new();
        values_at(source, &path, &mut shapes);
        let lacking = || Error::illegal_argument(format!("Shape with name [{id}] found but missing {path} field"));
        options.insert("shape".into(), (*shapes.first().ok_or_else(lacking)?).clone());
        options.shift_remove("indexed_shape");
    }
    Ok(true)
}

fn percolate(body: &mut Object, fetch: &mut Fetch<'_>) -> Result<bool> {
    let (Some(index), Some(id)) = (text(body.get("index")), text(body.get("id"))) else { return Ok(false) };
    let missing = format!("indexed document [{index}/{id}] couldn't be found");
    let lookup = Lookup { index: Some(index), routing: text(body.get("routing")), target: LookupTarget::Id(id) };
    if let Some(mut sources) = fetch(lookup)? {
        let source = sources.pop().ok_or_else(|| Error::new(ErrorKind::ResourceNotFound, missing))?;
        body.retain(|key, _| !matches!(key.as_str(), "index" | "id" | "routing" | "preference"));
        body.insert("document".into(), source);
    }
    Ok(true)
}

fn examples(body: &mut Object, fetch: &mut Fetch<'_>) -> Result<bool> {
    for (_, given) in body.iter_mut().filter(|(key, _)| matches!(key.as_str(), "like" | "unlike")) {
        let items = match given {
            Value::Array(items) => items.as_mut_slice(),
            item => std::slice::from_mut(item),
        };
        for item in items.iter_mut().filter(|item| item.get("doc").is_none()) {
            if let Some(mut sources) = by_id(item, ("_index", "_id")).map(&mut *fetch).transpose()?.flatten() {
                item["doc"] = sources.pop().unwrap_or_else(|| json!({}));
            }
        }
    }
    Ok(body.contains_key("like"))
}
