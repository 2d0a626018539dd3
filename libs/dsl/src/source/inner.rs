//! Searches within a hit: the inner hits of a query, and those of a collapsed group.

use serde_json::Value;
use shoal_model::{Error, Result};

use crate::json::{self, Object};
use crate::query::InnerHits;
use crate::{FetchSpec, SearchSource};

const DEFAULT_SIZE: usize = 3;
const DEFAULT_CONCURRENCY: usize = 16;
const RANKING_KEYS: [&str; 5] = ["collapse", "from", "size", "sort", "track_scores"];

/// The inner hits that a `nested`, `has_child` or `has_parent` query asks for.
#[derive(Debug)]
pub struct InnerSearch {
    pub definition: InnerHits,
    /// Its `inner_hits` are those of the definition's children.
    pub source: SearchSource,
}

impl InnerSearch {
    pub(super) fn parse_all(definitions: Vec<InnerHits>) -> Result<Vec<Self>> {
        let parse = |mut definition: InnerHits| {
            let mut source = SearchSource::parse(inner_body(json::object("inner_hits", &definition.body)?.clone())?)?;
            source.inner_hits = Self::parse_all(std::mem::take(&mut definition.children))?;
            Ok(Self { definition, source })
        };
        definitions.into_iter().map(parse).collect()
    }
}

/// The options of inner hits, as the body of a search.
fn inner_body(mut options: Object) -> Result<Object> {
    let is_known = |key: &str| RANKING_KEYS.contains(&key) || FetchSpec::KEYS.contains(&key);
    if let Some(key) = options.keys().find(|key| !is_known(key)) {
        return Err(json::unknown_field("inner_hits", key));
    }
    if options.get("collapse").and_then(Value::as_object).is_some_and(|it| it.keys().any(|key| key != "field")) {
        return Err(json::failed_field(
            "inner_hits",
            "collapse",
            Error::parsing("Invalid token in the inner collapse"),
        ));
    }
    options.entry("size").or_insert(DEFAULT_SIZE.into());
    options.insert("track_total_hits".into(), true.into());
    Ok(options)
}

#[derive(Debug)]
pub struct Collapse {
    pub field: String,
    /// Each has a name, and the body of a search that lacks only its query.
    pub inner_hits: Vec<(String, Object)>,
    /// How many of those searches run at once.
    pub concurrency: usize,
}

impl Collapse {
    pub(super) fn parse(options: &Object) -> Result<Self> {
        let (mut field, mut inner_hits, mut concurrency) = (None, Vec::new(), DEFAULT_CONCURRENCY);
        for (key, value) in options {
            let failed = |cause| json::failed_field("collapse", key, cause);
            match key.as_str() {
                "field" => field = Some(json::string(key, value)?),
                "inner_hits" => {
                    inner_hits = json::one_or_many(value).iter().map(named).collect::<Result<_>>().map_err(failed)?;
                }
                "max_concurrent_group_searches" => match json::integer(key, value)? {
                    limit @ 1.. => concurrency = limit as usize,
                    _ => return Err(failed(Error::illegal_argument("maxConcurrentGroupRequests must be positive"))),
                },
                _ => return Err(json::unknown_field("collapse", key)),
            }
        }
        let field = field.ok_or_else(|| Error::illegal_argument("[collapse] needs a [field]"))?;
        Ok(Self { field, inner_hits, concurrency })
    }
}

fn named(options: &Value) -> Result<(String, Object)> {
    let mut options = json::object("inner_hits", options)?.clone();
    let name = options.shift_remove("name");
    options.shift_remove("ignore_unmapped");
    let body = inner_body(options)?;
    SearchSource::parse(body.clone())?;
    let name = name.ok_or_else(|| Error::illegal_argument("the inner hits of a collapse need a [name]"))?;
    Ok((json::string("name", &name)?, body))
}
