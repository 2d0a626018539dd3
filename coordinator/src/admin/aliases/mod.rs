//! Index aliases.

mod find;
mod parse;
mod update;

use std::sync::Arc;

pub(super) use find::find;
pub(super) use parse::parse_named;
use serde_json::{Map, Value, json};
use shoal_model::{Alias, Result};
pub(super) use update::on_index;

use super::{ENTRY_BYTES, change, read_state};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) fn routes() -> Vec<Route> {
    const ON_INDEX: &[&str] = &["/{index}/_alias/{name}", "/{index}/_aliases/{name}"];
    let reading = |route: Route| route.params(IndexOptions::PARAMS).params(&["local"]);
    let changing = [
        Route::new(&[Method::PUT, Method::POST], ON_INDEX, update::put),
        Route::new(&[Method::PUT, Method::POST], &["/_alias/{name}", "/_aliases/{name}"], update::put),
        Route::new(&[Method::PUT], &["/_alias", "/{index}/_alias", "/{index}/_aliases"], update::put),
        Route::new(&[Method::DELETE], ON_INDEX, update::delete),
        Route::new(&[Method::POST], &["/_aliases"], update::actions),
    ];
    let named = &["/_alias/{name}", "/{index}/_alias", "/{index}/_alias/{name}"];
    let reads = [
        Route::new(&[Method::GET, Method::HEAD], named, get),
        Route::new(&[Method::GET], &["/_alias", "/_aliases"], get),
    ];
    changing.map(|route| route.params(change::PARAMS)).into_iter().chain(reads.map(reading)).collect()
}

pub(super) fn to_json<'a>(aliases: impl Iterator<Item = (&'a Arc<str>, &'a Alias)>) -> Value {
    aliases.map(|(name, alias)| (name.to_string(), json!(alias))).collect::<Map<_, _>>().into()
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = read_state(&coordinator, &request)?;
    let found = find(&state, &request)?;
    request.charge.add(found.indices.iter().map(|(_, names)| ENTRY_BYTES * (1 + names.len()) / 2).sum())?;
    let mut body = Map::new();
    if !found.missing.is_empty() {
        let noun = if found.missing.len() == 1 { "alias" } else { "aliases" };
        body.insert("error".into(), format!("{noun} [{}] missing", found.missing.join(",")).into());
        body.insert("status".into(), 404.into());
    }
    for (index, names) in &found.indices {
        let aliases = to_json(names.iter().filter_map(|name| index.aliases.get_key_value(name)));
        body.insert(index.name.to_string(), json!({"aliases": aliases}));
    }
    Ok(Response::json(&body.into()).with_status(if found.missing.is_empty() { 200 } else { 404 }))
}
