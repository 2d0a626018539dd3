//! Reading the documents that a query refers to, once for all its shards.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use shoal_dsl::json::weight;
use shoal_dsl::query::{Lookup, LookupTarget, fill_lookups, lookups};
use shoal_model::{Error, Result};
use shoal_rpc::search::ShardTarget;

use super::manner::Manner;
use super::request::Search;
use super::scope::Scope;
use super::{body_object, read_back, scroll};
use crate::Coordinator;
use crate::documents::read_source;
use crate::http::{Charge, Params, parse_json};
use crate::security::{actions, permit::Permit};

/// How many documents the query of one lookup may match.
const MAX_MATCHES: u64 = 65_536;
const PAGE: usize = 1000;
const KEEP_ALIVE: Duration = Duration::from_secs(60);
const CONCURRENCY: usize = 8;

/// Returns about how many bytes `json` then has.
pub(super) fn fill<'a>(
    coordinator: &'a Coordinator,
    scope: &'a Scope,
    json: &'a mut Value,
    lookups: Vec<Lookup>,
    charge: &'a Charge,
) -> BoxFuture<'a, Result<usize>> {
    Box::pin(async move {
        // Whatever the request does, this reads documents.
        let permit = Permit::current()?.to(actions::SEARCH);
        let reads = lookups.into_iter().map(|lookup| permit.clone().run(read(coordinator, scope, lookup, charge)));
        let reads: Vec<_> = reads.collect();
        fill_lookups(json, stream::iter(reads).buffered(CONCURRENCY).try_collect().await?)?;
        Ok(weight(json))
    })
}

pub(super) async fn fill_filters(
    coordinator: &Coordinator,
    scope: &Scope,
    shards: &mut [ShardTarget],
    charge: &Charge,
) -> Result<()> {
    let mut rest = shards;
    while let Some(first) = rest.first() {
        let (index, filter) = (first.shard.index, first.filter.as_deref().cloned());
        let count = rest.iter().take_while(|target| target.shard.index == index).count();
        let of_index;
        (of_index, rest) = rest.split_at_mut(count);
        let Some(mut filter) = filter else { continue };
        let wanted = lookups(&mut filter)?;
        if !wanted.is_empty() {
            fill(coordinator, scope, &mut filter, wanted, charge).await?;
            let filter = Arc::new(filter);
            of_index.iter_mut().for_each(|target| target.filter = Some(filter.clone()));
        }
    }
    Ok(())
}

/// The sources of the documents that one lookup names.
async fn read(coordinator: &Coordinator, scope: &Scope, lookup: Lookup, charge: &Charge) -> Result<Vec<Value>> {
    let index = match lookup.index {
        Some(index) => Some(index),
        None => match &scope.indices(&coordinator.state())?[..] {
            [only] => {
                let permit = Permit::current()?;
                let through =
                    only.aliases.iter().find(|alias| !permit.allows_index(&only.index) && permit.allows(alias));
                Some(through.unwrap_or(&only.index.name).to_string())
            }
            _ => None,
        },
    };
    let mut params = Params::default();
    params.set("index", index.clone().unwrap_or_else(|| scope.indices.clone()));
    lookup.routing.into_iter().for_each(|routing| params.set("routing", routing));
    let query = match lookup.target {
        LookupTarget::Id(id) if index.is_some() => {
            params.set("id", id);
            let source = read_source(coordinator, &params).await?;
            return source.iter().map(|source| parse_json(source, charge)).collect();
        }
        LookupTarget::Id(id) => json!({"ids": {"values": [id]}}),
        LookupTarget::Query(query) => query,
    };
    read_matches(coordinator, &params, query, charge).await
}

async fn read_matches(coordinator: &Coordinator, params: &Params, query: Value, charge: &Charge) -> Result<Vec<Value>> {
    #[derive(Deserialize)]
    struct Hit<'a> {
        #[serde(borrow)]
        _source: Option<&'a serde_json::value::RawValue>,
    }
    let (scope, state) = (Scope::of(params)?, coordinator.state());
    let size = scope.indices(&state)?.iter().map(|it| it.index.settings.max_result_window).fold(PAGE, usize::min);
    let mut manner = Manner::default();
    (manner.scroll, manner.allow_partial) = (Some(KEEP_ALIVE.min(state.settings().max_keep_alive)), Some(false));
    let body = body_object(Some(json!({"query": query, "size": size, "sort": "_doc"})))?;
    let mut page = Search::new(scope, manner, body)?.run(coordinator, charge).await?;
    let Some(id) = page.scroll_id.take() else { return Ok(Vec::new()) };
    let contexts = scroll::adopt(coordinator, &id)?;
    let total = page.results.summary.total;
    if total > MAX_MATCHES {
        let reason =
            format!("the query of a lookup matches [{total}] documents, and may match at most [{MAX_MATCHES}]");
        return Err(Error::illegal_argument(reason));
    }
    let mut sources = Vec::new();
    loop {
        let hits: Vec<Hit<'_>> = page.results.page.hits().map(read_back).collect::<Result<_>>()?;
        for source in hits.iter().filter_map(|hit| hit._source) {
            sources.push(parse_json(source.get().as_bytes(), charge)?);
        }
        if hits.len() < size {
            return Ok(sources);
        }
        page = scroll::turn_page(coordinator, contexts.parts(), None, false).await?;
    }
}
