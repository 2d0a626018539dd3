//! `_explain` and `_validate/query`: what a query makes of one document, and how shards read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use shoal_model::{Access, Error, Result};
use shoal_rpc::search::{ExplainRequest, Explained, ShardTarget};

use super::failures::Shards;
use super::fan_out::{Copies, Routes};
use super::request::Search;
use super::scope::{alias_filter, whole_shard};
use super::{only_query, params, read_back};
use crate::Coordinator;
use crate::http::{Request, Response};
use crate::resolve::single_index;

#[derive(Serialize)]
struct Explanation<'a> {
    _index: &'a str,
    _id: &'a str,
    matched: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    get: Option<BTreeMap<&'a str, &'a RawValue>>,
}

pub(super) async fn explain(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let mut body = only_query(&request)?;
    params::overlay(params, &mut body)?;
    if !body.contains_key("query") {
        return Err(Error::validation(["query is missing"]));
    }
    let shows_document = params.has("stored_fields") || params.source_filter().is_some_and(|source| source != false);
    body.extend([("explain".into(), true.into()), ("seq_no_primary_term".into(), true.into())]);
    body.extend((!shows_document).then(|| ("_source".into(), false.into())));
    let mut search = Search::of(params, body)?;

    let (id, single) = (params.get("id").unwrap_or_default(), single_index(&state, &search.scope.indices)?);
    let (index, requested) = (&single.index, params.get("routing").filter(|routing| !routing.is_empty()));
    index.check_block(Access::Read)?;
    let routing = single.alias_routing(requested)?.map(|routing| &**routing).or(requested);
    let filter = search.scope.indices(&state)?.first().and_then(alias_filter).map(Arc::new);
    let mut targets = vec![ShardTarget { filter, ..whole_shard(0, index.shard(index.keys.shard_of(id, routing))) }];
    search.look_up(&coordinator, &mut targets, &request.charge).await?;

    let common = search.common(&state, None);
    let ask = |batch| ExplainRequest { search: common.for_batch(batch), id: id.to_owned(), routed: routing.is_some() };
    let mut routes = Routes::new(&coordinator, state.clone(), Copies::Preferred(&search.scope.preference));
    let mut fan = routes.fan_out(targets, Shards::new(state, 1, false), &ask, |node, it| node.explain(it))?;
    let mut found = None;
    while let Some(answer) = fan.next_answer().await? {
        found = found.or(answer);
    }
    fan.finish().first_error().map_or(Ok(()), Err)?;

    let mut answer = Explanation { _index: &index.name, _id: id, matched: false, explanation: None, get: None };
    if let Some(Explained { matched, hit }) = &found {
        let mut hit: BTreeMap<&str, &RawValue> = read_back(hit)?;
        (answer.matched, answer.explanation) = (*matched, hit.remove("_explanation"));
        hit.retain(|key, _| matches!(*key, "_seq_no" | "_primary_term" | "_routing" | "_source" | "fields"));
        hit.insert("found", RawValue::TRUE);
        answer.get = shows_document.then_some(hit);
    }
    let body = serde_json::to_vec(&answer).unwrap_or_default();
    Ok(Response::json_bytes(body).with_status(if found.is_some() { 200 } else { 404 }))
}

pub(super) async fn validate(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let (explains, all_shards) =
        (params.flag("explain", false)? | params.flag("rewrite", false)?, params.flag("all_shards", false)?);
    let parsed = only_query(&request).and_then(|body| Search::of(params, body));
    let mut search = match parsed {
        Err(error) if error.status() == 400 => return Ok(invalid(&error, explains)),
        search => search?,
    };
    let mut targets = search.scope.shards(&state)?;
    if !all_shards {
        targets.dedup_by_key(|target| target.shard.index);
    }
    match search.look_up(&coordinator, &mut targets, &request.charge).await {
        Err(error) if error.status() < 429 => return Ok(invalid(&error, explains)),
        outcome => outcome?,
    }

    let (common, shards) = (search.common(&state, None), Shards::new(state.clone(), targets.len(), true));
    let ask = |batch| common.for_batch(batch);
    let mut routes = Routes::new(&coordinator, state.clone(), Copies::Preferred(&search.scope.preference));
    let mut fan = routes.fan_out(targets.clone(), shards, &ask, |node, it| node.describe(it))?;
    let mut verdicts = BTreeMap::new();
    while let Some(described) = fan.next_answer().await? {
        verdicts.extend(described.into_iter().map(|(shard, description)| (shard, Ok(description))));
    }
    let mut shards = fan.finish();
    verdicts.extend(shards.take_refusals().into_iter().map(|(shard, error)| (shard, Err(error))));

    let valid = verdicts.values().all(Result::is_ok);
    let mut body = json!({"_shards": shards.to_broadcast_json(), "valid": valid});
    let entry = |&ShardTarget { shard, .. }: &ShardTarget| {
        let (verdict, mut entry) = (verdicts.get(&shard)?, json!({"index": state.index(shard.index)?.name}));
        if all_shards {
            entry["shard"] = shard.number.into();
        }
        entry["valid"] = verdict.is_ok().into();
        match verdict {
            Ok(description) => entry["explanation"] = description.as_str().into(),
            Err(error) => entry["error"] = describe(error).into(),
        }
        Some(entry)
    };
    if explains {
        body["explanations"] = targets.iter().filter_map(entry).collect::<Value>();
    }
    Ok(Response::json(&body))
}

fn invalid(error: &Error, explains: bool) -> Response {
    Response::json(&if explains { json!({"valid": false, "error": describe(error)}) } else { json!({"valid": false}) })
}

/// As `ParsingException[unknown query [x]]`, which is how clients know these errors.
fn describe(error: &Error) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let name: String = error.kind().name().split('_').map(capitalised).collect();
    let nested = error.cause().map(|cause| format!("; nested: {}", describe(cause)));
    format!("{name}[{}]{}", error.reason(), nested.unwrap_or_default())
}
