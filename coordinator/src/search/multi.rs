//! `_msearch`: searches that are parsed together, and succeed or fail one by one.

use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use serde_json::json;
use shoal_dsl::json::{Object, strings};
use shoal_model::{ClusterState, Error, ErrorKind, Result};

use super::manner::Manner;
use super::render;
use super::request::Search;
use super::{body_object, run_piped};
use crate::Coordinator;
use crate::http::{Charge, Params, Request, Response, error_body, parse_json};
use crate::pipelines::Choice;
use crate::resolve::IndexOptions;

const DEFAULT_CONCURRENCY: usize = 16;
/// What a search holds while it waits for its turn, beside its JSON.
const SEARCH_BYTES: usize = 1024;

enum Waiting {
    Parsed(Box<Search>),
    /// Its body is parsed once its pipeline has changed it.
    Piped(Choice, Params, Object),
}

/// `prepare` makes a search body of each body line. Its error fails that search alone.
pub(crate) async fn run_many(
    coordinator: Arc<Coordinator>,
    request: Request,
    prepare: impl Fn(Object) -> Result<Object> + Send + 'static,
) -> Result<Response> {
    let started = Instant::now();
    let Request { params, body, charge, .. } = request;
    let style = Manner::of(&params)?.style;
    let concurrency = match params.int("max_concurrent_searches")? {
        None => DEFAULT_CONCURRENCY,
        Some(limit @ 1..) => limit as usize,
        Some(_) => return Err(Error::illegal_argument("maxConcurrentSearchRequests must be positive")),
    };
    let (parsing, state) = (charge.clone(), coordinator.state());
    let searches = coordinator.compute(body.len(), move || parse(&state, &body, &params, &parsing, prepare)).await?;

    let (coordinator, charge) = (&coordinator, &charge);
    let run = |waiting: Result<Waiting>| async move {
        let started = Instant::now();
        match waiting? {
            Waiting::Parsed(search) => {
                render::search(coordinator, search.run(coordinator, charge).await?, style, started, charge).await
            }
            Waiting::Piped(choice, params, body) => run_piped(coordinator, choice, params, body, charge).await,
        }
    };
    let mut outcomes = stream::iter(searches).map(run).buffered(concurrency);
    let mut responses = Vec::new();
    while let Some(outcome) = outcomes.next().await {
        responses.push(match outcome {
            Ok(response) => with_status_ok(response),
            Err(error) => {
                let failure = json!({ "error": error_body(&error), "status": error.status() }).to_string();
                charge.add(failure.len().saturating_sub(SEARCH_BYTES))?;
                failure.into_bytes()
            }
        });
    }
    let mut out = format!("{{\"took\":{},\"responses\":[", started.elapsed().as_millis()).into_bytes();
    for response in responses {
        out.extend(response);
        out.push(b',');
    }
    out.pop();
    out.extend(b"]}");
    Ok(Response::json_bytes(out))
}

fn with_status_ok(mut object: Vec<u8>) -> Vec<u8> {
    object.pop();
    object.extend(b",\"status\":200}");
    object
}

/// At least one search. Lines alternate between a header, which may be blank, and a body.
fn parse(
    state: &ClusterState,
    body: &[u8],
    params: &Params,
    charge: &Charge,
    prepare: impl Fn(Object) -> Result<Object>,
) -> Result<Vec<Result<Waiting>>> {
    if body.is_empty() {
        return Err(Error::new(ErrorKind::Parse, "request body or source parameter is required"));
    }
    let Some(body) = body.strip_suffix(b"\n") else {
        return Err(Error::illegal_argument("The msearch request must be terminated by a newline [\n]"));
    };
    let mut lines = body.strip_prefix(b"\n").unwrap_or(body).split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let mut searches = Vec::new();
    while let (Some(header), Some(body)) = (lines.next(), lines.next()) {
        if body.is_empty() {
            return Err(Error::parsing("Expected [START_OBJECT] but found [null]"));
        }
        let params = with_header(params, header, charge)?;
        let scope = ["index", "preference", "routing"].iter().filter_map(|name| params.get(name));
        charge.add(SEARCH_BYTES + scope.map(str::len).sum::<usize>())?;
        searches.push(match prepare(body_object(Some(parse_json(body, charge)?))?) {
            Ok(mut body) => Ok(match Choice::take(state, &params, &mut body)? {
                Some(choice) => Waiting::Piped(choice, params, body),
                None => Waiting::Parsed(Search::of(&params, body)?.into()),
            }),
            Err(error) => Err(error),
        });
    }
    if searches.is_empty() { Err(Error::validation(["no requests added"])) } else { Ok(searches) }
}

/// A header's keys are URL parameters for one search.
fn with_header(params: &Params, header: &[u8], charge: &Charge) -> Result<Params> {
    let mut params = params.clone();
    let header = Some(header).filter(|line| !line.is_empty()).map(|line| parse_json(line, charge)).transpose()?;
    for (key, value) in body_object(header)? {
        let name = match key.as_str() {
            "indices" => "index",
            "allowNoIndices" => "allow_no_indices",
            "expandWildcards" => "expand_wildcards",
            "ignoreThrottled" => "ignore_throttled",
            "ignoreUnavailable" => "ignore_unavailable",
            "requestCache" => "request_cache",
            "searchType" => "search_type",
            "cancelAfterTimeInterval" => "cancel_after_time_interval",
            name @ ("index" | "preference" | "routing" | "search_pipeline") => name,
            name if Manner::PARAMS.contains(&name) || IndexOptions::PARAMS.contains(&name) => name,
            _ => return Err(Error::illegal_argument(format!("key [{key}] is not supported in the metadata section"))),
        };
        if !value.is_null() {
            params.set(name, strings(name, &value)?.join(","));
        }
    }
    Ok(params)
}
