//! `_rank_eval`: runs searches, and measures their hits against ratings.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use shoal_dsl::json::{Object, integer, object, one_or_many, string, strings, unknown_field};
use shoal_model::{ClusterState, Error, ErrorKind, Result, Script};

use super::metrics::Metric;
use super::templates::{fill, search_body};
use crate::Coordinator;
use crate::http::{Charge, Request, Response, error_body};
use crate::search;

const DEFAULT_CONCURRENCY: usize = 10;

/// What a rated search may not ask for, since only its ranking is looked at.
const REFUSED: [(&str, &str); 6] = [
    ("aggs", "contain aggregations"),
    ("aggregations", "contain aggregations"),
    ("suggest", "contain a suggest section"),
    ("highlight", "contain a highlighter section"),
    ("explain", "use explain"),
    ("profile", "use profile"),
];

struct Evaluation {
    metric: Metric,
    concurrency: usize,
    searches: Vec<Rated>,
}

struct Rated {
    id: String,
    body: Object,
    /// By index and id.
    ratings: HashMap<(String, String), i32>,
}

pub(super) async fn evaluate(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (body, state, charge) = (request.required_json()?, coordinator.state(), request.charge.clone());
    let Evaluation { metric, concurrency, searches } =
        coordinator.compute(usize::MAX, move || parse(&body, &state, &charge)).await?;
    let (coordinator, request) = (&coordinator, &request);
    let run = |Rated { id, body, ratings }| async move {
        let response = search::run(coordinator, &request.params, body, &request.charge).await;
        let response = response.and_then(|json| crate::http::parse_json(&json, &request.charge));
        (id, response.map(|response| judge(&metric, &response, &ratings)))
    };
    let mut outcomes = stream::iter(searches).map(run).buffered(concurrency);
    let (mut details, mut failures, mut sum) = (Object::new(), Object::new(), 0.0);
    while let Some((id, outcome)) = outcomes.next().await {
        match outcome {
            Ok((score, detail)) => {
                sum += score;
                details.insert(id, detail)
            }
            Err(error) => failures.insert(id, json!({"error": error_body(&error)})),
        };
    }
    let mean = if details.is_empty() { json!("NaN") } else { json!(sum / details.len() as f64) };
    Ok(Response::json(&json!({"metric_score": mean, "details": details, "failures": failures})))
}

fn judge(metric: &Metric, response: &Value, ratings: &HashMap<(String, String), i32>) -> (f64, Value) {
    let hits = response["hits"]["hits"].as_array().map_or(&[][..], Vec::as_slice);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let of_hits: Vec<_> =
        hits.iter().map(|hit| ratings.get(&(text(&hit["_index"]), text(&hit["_id"]))).copied()).collect();
    let (score, details) = metric.measure(&of_hits, ratings.values().copied().collect());
    let rated = || hits.iter().zip(&of_hits);
    let unrated = rated()
        .filter(|(_, rating)| rating.is_none())
        .map(|(hit, _)| json!({"_index": hit["_index"], "_id": hit["_id"]}));
    let hits = rated().map(|(hit, rating)| json!({"hit": hit, "rating": rating}));
    let (unrated, hits) = (Value::from_iter(unrated), Value::from_iter(hits));
    (score, json!({"metric_score": score, "unrated_docs": unrated, "hits": hits, "metric_details": details}))
}

/// An object whose keys are all known, and which has the first `required` of them.
fn checked<'a>(name: &str, json: &'a Value, known: &[&str], required: usize) -> Result<&'a Object> {
    let members = object(name, json)?;
    if let Some(key) = members.keys().find(|key| !known.contains(&key.as_str())) {
        return Err(unknown_field(name, key));
    }
    match known[..required].iter().find(|key| !members.contains_key(**key)) {
        Some(key) => Err(Error::new(ErrorKind::XContentParse, format!("[{name}] Required [{key}]"))),
        None => Ok(members),
    }
}

fn parse(body: &Value, state: &ClusterState, charge: &Charge) -> Result<Evaluation> {
    checked("rank_eval", body, &["requests", "metric", "templates", "max_concurrent_searches"], 2)?;
    let metric = Metric::parse(&body["metric"])?;
    let concurrency =
        body.get("max_concurrent_searches").map(|limit| integer("max_concurrent_searches", limit)).transpose()?;
    let mut templates = HashMap::new();
    for entry in body.get("templates").map_or(&[][..], one_or_many) {
        checked("templates", entry, &["id", "template"], 2)?;
        let mut template = if entry["template"].is_string() {
            json!({"source": entry["template"]})
        } else {
            entry["template"].clone()
        };
        if let Some(members) = template.as_object_mut().filter(|members| !members.contains_key("id")) {
            members.entry("lang").or_insert("mustache".into());
        }
        templates.insert(string("id", &entry["id"])?, Script::parse(&template)?);
    }
    let rated = |request| {
        parse_rated(request, metric.k, |id, params| {
            let template =
                templates.get(id).ok_or_else(|| Error::illegal_argument(format!("there is no template [{id}]")))?;
            fill(template, params, state, charge)
        })
    };
    let searches: Vec<Rated> = one_or_many(&body["requests"]).iter().map(rated).collect::<Result<_>>()?;
    if searches.is_empty() || searches.iter().map(|search| &search.id).collect::<HashSet<_>>().len() < searches.len() {
        return Err(Error::illegal_argument(
            "[requests] must have at least one search, and each must have its own [id]",
        ));
    }
    Ok(Evaluation {
        metric,
        concurrency: concurrency.map_or(DEFAULT_CONCURRENCY, |limit| limit.max(1) as usize),
        searches,
    })
}

fn parse_rated(json: &Value, size: usize, render: impl Fn(&str, &Value) -> Result<Value>) -> Result<Rated> {
    checked("request", json, &["id", "ratings", "request", "template_id", "params", "summary_fields"], 2)?;
    let mut body = match (json.get("request"), json.get("template_id")) {
        (Some(request), None) => object("request", request)?.clone(),
        (None, Some(id)) => search_body(render(&string("template_id", id)?, &json["params"])?)?,
        _ => return Err(Error::illegal_argument("a rated request needs either [request] or [template_id]")),
    };
    let is_asked = |key: &str| body.get(key).is_some_and(|value| value != false && value != "false");
    if let Some((_, what)) = REFUSED.iter().find(|(key, _)| is_asked(key)) {
        return Err(Error::illegal_argument(format!("Query in rated requests should not {what}.")));
    }
    let fields = json.get("summary_fields").map(|fields| strings("summary_fields", fields)).transpose()?;
    body.insert("_source".into(), fields.filter(|fields| !fields.is_empty()).map_or(false.into(), Value::from));
    body.insert("size".into(), size.into());
    let mut ratings = HashMap::new();
    for rating in one_or_many(&json["ratings"]) {
        checked("rated_document", rating, &["_index", "_id", "rating"], 3)?;
        let key = (string("_index", &rating["_index"])?, string("_id", &rating["_id"])?);
        if ratings.insert(key, integer("rating", &rating["rating"])?).is_some() {
            return Err(Error::illegal_argument(format!("Found duplicate rated document key [{rating}]")));
        }
    }
    Ok(Rated { id: string("id", &json["id"])?, body, ratings })
}
