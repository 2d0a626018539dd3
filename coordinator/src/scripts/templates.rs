//! `_render/template`, `_search/template` and `_msearch/template`.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_dsl::json::{Object, boolean, object, unknown_field};
use shoal_model::{ClusterState, Error, Result, Script};
use shoal_template::Template;

use crate::Coordinator;
use crate::http::{Charge, Request, Response, parse_json};
use crate::search;

/// The keys that pass from a template's request into its search.
const FLAGS: [&str; 2] = ["explain", "profile"];

/// The JSON that `{"source" or "id", "params"}` renders.
fn rendered(mut request: Object, state: &ClusterState, charge: &Charge) -> Result<Value> {
    request.retain(|key, value| !value.is_null() && !FLAGS.contains(&key.as_str()));
    if let Some(source) = request.remove("template") {
        request.insert("source".into(), source);
    }
    if let Some(key) = request.keys().find(|key| !["source", "inline", "id", "params"].contains(&key.as_str())) {
        return Err(unknown_field("search_template", key));
    }
    if request.iter().all(|(key, value)| key == "params" || value == "") {
        return Err(Error::validation(["template is missing"]));
    }
    if !request.contains_key("id") {
        request.insert("lang".into(), "mustache".into());
    }
    let mut script = Script::parse(&request.into())?;
    let params = std::mem::take(&mut script.params).into();
    fill(&script, &params, state, charge)
}

pub(super) fn fill(template: &Script, params: &Value, state: &ClusterState, charge: &Charge) -> Result<Value> {
    let code = template.code(state)?;
    shoal_script::check_size(code)?;
    let text = Template::parse(code)?.render(params)?;
    charge.add(text.len())?;
    parse_json(text.as_bytes(), charge)
}

pub(super) fn search_body(rendered: Value) -> Result<Object> {
    match rendered {
        Value::Object(body) => Ok(body),
        _ => Err(Error::parsing("a search template must render an object")),
    }
}

fn prepare(request: Object, state: &ClusterState, charge: &Charge) -> Result<Object> {
    let flags = FLAGS.map(|flag| request.get(flag).map(|value| boolean(flag, value)));
    let mut body = search_body(rendered(request, state, charge)?)?;
    for (flag, value) in FLAGS.into_iter().zip(flags) {
        body.extend(value.transpose()?.map(|value| (flag.to_owned(), value.into())));
    }
    Ok(body)
}

pub(super) async fn render(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let mut body = object("body", &request.json()?.unwrap_or_else(|| json!({})))?.clone();
    body.extend(request.params.get("id").map(|id| ("id".to_owned(), id.into())));
    let (state, charge) = (coordinator.state(), request.charge.clone());
    let output = coordinator.compute(usize::MAX, move || rendered(body, &state, &charge)).await?;
    Ok(Response::json(&json!({ "template_output": output })))
}

pub(super) async fn search(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let mut body = object("body", &request.required_json()?)?.clone();
    for flag in FLAGS {
        body.extend(request.params.bool(flag)?.map(|value| (flag.to_owned(), value.into())));
    }
    let (state, charge) = (coordinator.state(), request.charge.clone());
    let body = coordinator.compute(usize::MAX, move || prepare(body, &state, &charge)).await?;
    search::run(&coordinator, &request.params, body, &request.charge).await.map(Response::json_bytes)
}

pub(super) async fn search_many(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, charge) = (coordinator.state(), request.charge.clone());
    search::run_many(coordinator, request, move |body| prepare(body, &state, &charge)).await
}
