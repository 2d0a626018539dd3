//! The search APIs: choosing shards, one request to each of their nodes, and the reduce.

mod expand;
mod explain;
mod failures;
mod fan_out;
mod gather;
mod lookup;
mod manner;
mod multi;
mod params;
mod point;
mod render;
mod request;
mod scope;
mod scroll;
mod scroll_id;
mod shards;
#[cfg(test)]
mod tests;
mod vectors;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;
use shoal_dsl::json::{Object, token, weight};
use shoal_model::units::format_time;
use shoal_model::{ClusterState, Error, ErrorKind, Result};

use self::manner::Manner;
pub(crate) use self::multi::run_many;
pub(crate) use self::params::{QUERY_STRING as QUERY_STRING_PARAMS, overlay_query};
use self::render::Style;
use self::request::Search;
use self::scope::Scope;
pub(crate) use self::scope::alias_filter;
use crate::Coordinator;
use crate::http::{Charge, Method, Params, Request, Response, Route};
use crate::pipelines::Choice;
use crate::resolve::IndexOptions;

pub(crate) fn routes() -> Vec<Route> {
    let reads = [Method::GET, Method::POST];
    let scrolls = &["/_search/scroll", "/_search/scroll/{scroll_id}"];
    vec![
        with_search_params(Route::new(&reads, &["/_search", "/{index}/_search"], search))
            .params(&["scroll"])
            .params(params::SCALARS)
            .params(params::LISTS)
            .params(params::QUERY_STRING)
            .params(params::SUGGEST)
            .params(params::UNSUPPORTED),
        scoped(Route::new(&reads, &["/_count", "/{index}/_count"], count))
            .params(&["min_score", "terminate_after"])
            .params(params::QUERY_STRING),
        with_search_params(Route::new(&reads, &["/_msearch", "/{index}/_msearch"], multi_search))
            .params(&["max_concurrent_searches"])
            .line_delimited(),
        Route::new(&reads, scrolls, scroll::next_page)
            .params(Request::SOURCE_PARAMS)
            .params(&["rest_total_hits_as_int", "scroll"]),
        Route::new(&[Method::DELETE], scrolls, scroll::clear).params(Request::SOURCE_PARAMS),
        scoped(Route::new(&[Method::POST], &["/{index}/_search/point_in_time"], point::open))
            .params(&["allow_partial_pit_creation", "keep_alive"]),
        Route::new(&[Method::DELETE], &["/_search/point_in_time"], point::close),
        Route::new(&[Method::DELETE], &["/_search/point_in_time/_all"], point::close_all),
        Route::new(&[Method::GET], &["/_search/point_in_time/_all"], point::list),
        Route::new(&reads, &["/{index}/_explain/{id}"], explain::explain)
            .params(Request::SOURCE_PARAMS)
            .params(Params::FETCH_SOURCE)
            .params(params::QUERY_STRING)
            .params(&["preference", "routing", "stored_fields"]),
        Route::new(&reads, &["/{index}/_termvectors", "/{index}/_termvectors/{id}"], vectors::one)
            .params(Request::SOURCE_PARAMS)
            .params(vectors::PARAMS),
        Route::new(&reads, &["/_mtermvectors", "/{index}/_mtermvectors"], vectors::many)
            .params(Request::SOURCE_PARAMS)
            .params(vectors::PARAMS)
            .params(&["ids"]),
        scoped(Route::new(&reads, &["/_validate/query", "/{index}/_validate/query"], explain::validate))
            .params(params::QUERY_STRING)
            .params(&["all_shards", "explain", "rewrite"]),
        scoped(Route::new(&reads, &["/_search_shards", "/{index}/_search_shards"], shards::list)).params(&["local"]),
        Route::new(&[Method::POST], &["/_cache/clear", "/{index}/_cache/clear"], shards::clear_caches)
            .params(IndexOptions::PARAMS)
            .params(&["fielddata", "fields", "file", "index", "query", "request"]),
    ]
}

fn scoped(route: Route) -> Route {
    route.params(Request::SOURCE_PARAMS).params(IndexOptions::PARAMS).params(&["preference", "routing"])
}

/// Adds the parameters that every kind of search takes.
pub(crate) fn with_search_params(route: Route) -> Route {
    scoped(route).params(Manner::PARAMS).params(Style::PARAMS).params(Choice::PARAMS)
}

async fn search(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    run(&coordinator, &request.params, body_object(request.json()?)?, &request.charge).await.map(Response::json_bytes)
}

async fn multi_search(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    run_many(coordinator, request, Ok).await
}

/// A whole search of the indices in the parameter `index`. Returns the JSON of the response.
pub(crate) async fn run(
    coordinator: &Coordinator,
    params: &Params,
    mut body: Object,
    charge: &Charge,
) -> Result<Vec<u8>> {
    let started = Instant::now();
    params::overlay(params, &mut body)?;
    match Choice::take(&coordinator.state(), params, &mut body)? {
        Some(choice) => run_piped(coordinator, choice, params.clone(), body, charge).await,
        None => run_as_it_is(coordinator, params, body, started, charge).await,
    }
}

async fn run_piped(
    coordinator: &Coordinator,
    choice: Choice,
    mut params: Params,
    mut body: Object,
    charge: &Charge,
) -> Result<Vec<u8>> {
    let started = Instant::now();
    let passage = choice.begin(coordinator, &mut params, &mut body).await?;
    passage.finish(run_as_it_is(coordinator, &params, body, started, charge).await?, charge).await
}

async fn run_as_it_is(
    coordinator: &Coordinator,
    params: &Params,
    body: Object,
    started: Instant,
    charge: &Charge,
) -> Result<Vec<u8>> {
    let search = parse(coordinator, params, body).await?;
    let style = search.manner.style;
    render::search(coordinator, search.run(coordinator, charge).await?, style, started, charge).await
}

async fn count(coordinator: Arc<Coordinator>, mut request: Request) -> Result<Response> {
    let mut body = only_query(&request)?;
    params::overlay(&request.params, &mut body)?;
    body.extend(request.params.get("min_score").map(|score| ("min_score".into(), score.into())));
    if let Some(choice) = Choice::take(&coordinator.state(), &request.params, &mut body)? {
        choice.begin(&coordinator, &mut request.params, &mut body).await?;
    }
    body.extend([("size".into(), 0.into()), ("track_total_hits".into(), true.into())]);
    let answer = parse(&coordinator, &request.params, body).await?.run(&coordinator, &request.charge).await?;
    Ok(Response::json_bytes(render::count(&answer)))
}

async fn parse(coordinator: &Coordinator, params: &Params, mut body: Object) -> Result<Search> {
    coordinator.config.rest.identity.break_ties(&mut body);
    let (scope, manner) = (Scope::of(params)?, Manner::of(params)?);
    coordinator.compute(body.values().map(weight).sum(), move || Search::new(scope, manner, body)).await
}

pub(crate) fn body_object(body: Option<Value>) -> Result<Object> {
    match body {
        None => Ok(Object::new()),
        Some(Value::Object(body)) => Ok(body),
        Some(other) => Err(Error::parsing(format!("Expected [START_OBJECT] but found [{}]", token(&other)))),
    }
}

/// The body of a request that takes a query and nothing else, there or in `q`.
fn only_query(request: &Request) -> Result<Object> {
    let mut body = body_object(request.json()?)?;
    if let Some(key) = body.keys().find(|key| *key != "query") {
        return Err(Error::parsing(format!("request does not support [{key}]")));
    }
    params::overlay_query(&request.params, &mut body)?;
    Ok(body)
}

/// Reads part of a hit that a node wrote.
fn read_back<'a, T: Deserialize<'a>>(hit: &'a [u8]) -> Result<T> {
    serde_json::from_slice(hit).map_err(|error| Error::new(ErrorKind::IllegalState, format!("unreadable hit: {error}")))
}

fn check_keep_alive(state: &ClusterState, keep_alive: Duration) -> Result<()> {
    let most = state.settings().max_keep_alive;
    if keep_alive <= most {
        return Ok(());
    }
    let (asked, most) = (format_time(keep_alive), format_time(most));
    Err(Error::illegal_argument(format!(
        "Keep alive for request ({asked}) is too large. It must be less than ({most}). This limit can be set by \
         changing the [search.max_keep_alive] cluster level setting."
    )))
}
