//! `_resolve/index`: the indices, aliases and data streams that names stand for.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_model::{ClusterState, Error, IndexMeta, Result};
use shoal_source::glob;

use super::ENTRY_BYTES;
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::{IndexOptions, date_math};
use crate::security::permit::Permit;

pub(super) fn routes() -> Vec<Route> {
    vec![Route::new(&[Method::GET], &["/_resolve/index/{name}"], get).params(IndexOptions::PARAMS)]
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, options) = (coordinator.state(), IndexOptions::STRICT.with_params(&request.params)?);
    let (mut names, permit) = (matching(&state, &request.params.list("name"), options)?, Permit::current()?);
    names.retain(|name| permit.allows(name) || state.index_named(name).is_some_and(|it| permit.allows_index(it)));
    let bytes = names.len() * ENTRY_BYTES;
    request.charge.add(bytes)?;
    coordinator.compute(bytes, move || Ok(Response::json(&describe(&state, &names)))).await
}

fn matching(state: &ClusterState, expressions: &[&str], options: IndexOptions) -> Result<BTreeSet<Arc<str>>> {
    let (mut names, mut wildcard_seen) = (BTreeSet::<Arc<str>>::new(), false);
    for expression in expressions {
        let expression = date_math(if *expression == "_all" { "*" } else { expression })?;
        if expression.contains(':') {
            return Err(Error::unsupported(format_args!("the remote cluster in [{expression}]")));
        }
        let Some((prefix, _)) = expression.split_once('*').filter(|_| !expression.starts_with('-')) else {
            match expression.strip_prefix('-').filter(|_| wildcard_seen) {
                Some(excluded) => names.retain(|name| !glob(excluded, name)),
                None => drop(names.insert(expression.into())),
            }
            continue;
        };
        wildcard_seen = true;
        let sees_hidden = options.expand_hidden || prefix.starts_with('.');
        let indices = state.indices_with_prefix(prefix);
        let indices = indices.filter(|index| options.expands_to(index) && (sees_hidden || !index.settings.hidden));
        let is_hidden = |name: &str| state.aliased(name).any(|index| index.aliases[name].is_hidden == Some(true));
        let aliases = state.aliases_with_prefix(prefix).filter(|name| sees_hidden || !is_hidden(name));
        let all = indices.map(|index| &index.name).chain(aliases).chain(state.streams_with_prefix(prefix));
        names.extend(all.filter(|name| glob(&expression, name)).cloned());
    }
    Ok(names)
}

fn describe(state: &ClusterState, names: &BTreeSet<Arc<str>>) -> Value {
    let alias = |name: &Arc<str>| json!({"name": name, "indices": state.aliased(name).map(|index| &index.name).collect::<BTreeSet<_>>()});
    let stream = |name: &Arc<str>| {
        let field = &state.backing(name).next_back()?.lineage.backs.as_ref()?.timestamp_field;
        let indices: Vec<_> = state.backing(name).map(|index| &index.name).collect();
        Some(json!({"name": name, "backing_indices": indices, "timestamp_field": field}))
    };
    json!({
        "indices": names.iter().filter_map(|name| state.index_named(name)).map(|it| index(it)).collect::<Value>(),
        "aliases": names.iter().filter(|name| state.is_alias(name)).map(alias).collect::<Value>(),
        "data_streams": names.iter().filter_map(stream).collect::<Value>(),
    })
}

fn index(index: &IndexMeta) -> Value {
    let mut body = json!({"name": index.name});
    if !index.aliases.is_empty() {
        body["aliases"] = json!(index.aliases.keys().collect::<Vec<_>>());
    }
    let attributes = [("closed", index.is_closed), ("hidden", index.settings.hidden), ("open", !index.is_closed)];
    body["attributes"] = attributes.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect();
    index.stream().into_iter().for_each(|stream| body["data_stream"] = json!(stream));
    body
}
