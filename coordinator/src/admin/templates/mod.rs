//! Legacy, composable and component templates.

mod json;
mod simulate;

use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::{ClusterState, Error, ErrorKind, Result, Template, TemplateKind};
use shoal_rpc::master::{PutTemplate, Task};
use shoal_source::glob;

pub(super) use self::json::{describe, read_part};
use super::{ENTRY_BYTES, READ_PARAMS, change, read_state};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};

/// `cause` is a note for OpenSearch's log.
const PUT_PARAMS: &[&str] = &["cause", "create"];

pub(super) fn routes() -> Vec<Route> {
    let kinds: [(_, &[_]); 3] = [
        (TemplateKind::Legacy, &["/_template/{name}", "/_template"]),
        (TemplateKind::Composable, &["/_index_template/{name}", "/_index_template"]),
        (TemplateKind::Component, &["/_component_template/{name}", "/_component_template"]),
    ];
    let of_kind = |(kind, paths): (TemplateKind, &'static [&'static str])| {
        let legacy: &[_] = if kind == TemplateKind::Legacy { &["index_patterns", "order", "template"] } else { &[] };
        let put = Route::new(&[Method::PUT, Method::POST], &paths[..1], move |it, request| put(it, request, kind));
        let get = Route::new(&[Method::GET, Method::HEAD], paths, move |it, request| get(it, request, kind));
        let delete = Route::new(&[Method::DELETE], &paths[..1], move |it, request| delete(it, request, kind));
        [
            put.params(change::PARAMS).params(PUT_PARAMS).params(legacy),
            get.params(READ_PARAMS).params(&["flat_settings"]),
            delete.params(change::PARAMS),
        ]
    };
    let simulations = [
        Route::new(&[Method::POST], &["/_index_template/_simulate_index/{name}"], simulate::index),
        Route::new(
            &[Method::POST],
            &["/_index_template/_simulate", "/_index_template/_simulate/{name}"],
            simulate::template,
        ),
    ];
    kinds.into_iter().flat_map(of_kind).chain(simulations.map(|it| it.params(READ_PARAMS).params(PUT_PARAMS))).collect()
}

/// The templates that any of the patterns match, or all if there are none.
pub(super) fn find(state: &ClusterState, kind: TemplateKind, patterns: &[&str]) -> Vec<(Arc<str>, Arc<Template>)> {
    let is_wanted = |name: &str| patterns.is_empty() || patterns.iter().any(|pattern| glob(pattern, name));
    state.templates(kind).filter(|(name, _)| is_wanted(name)).map(|(name, it)| (name.clone(), it.clone())).collect()
}

async fn put(coordinator: Arc<Coordinator>, request: Request, kind: TemplateKind) -> Result<Response> {
    let (params, body) = (&request.params, request.required_json()?);
    let mut template = coordinator.compute(request.body.len(), move || json::parse(kind, &body)).await?;
    if kind == TemplateKind::Legacy {
        if template.patterns.is_empty() {
            let listed = params.list("index_patterns").into_iter().chain(params.get("template"));
            template.patterns = listed.map(str::to_owned).collect();
        }
        if template.patterns.is_empty() {
            return Err(Error::validation(["index patterns are missing"]));
        }
        template.priority = template.priority.or(params.long("order")?);
    }
    let (name, must_be_new) = (params.get("name").unwrap_or_default().into(), params.flag("create", false)?);
    let task = Task::PutTemplate(PutTemplate { kind, name, template: template.into(), must_be_new });
    change::acknowledge(&coordinator, params, task).await
}

async fn delete(coordinator: Arc<Coordinator>, request: Request, kind: TemplateKind) -> Result<Response> {
    let pattern = request.params.get("name").unwrap_or_default().to_owned();
    change::acknowledge(&coordinator, &request.params, Task::DeleteTemplates(kind, pattern)).await
}

async fn get(coordinator: Arc<Coordinator>, request: Request, kind: TemplateKind) -> Result<Response> {
    let (names, flat) = (request.params.list("name"), request.params.flag("flat_settings", false)?);
    let found = find(&*read_state(&coordinator, &request)?, kind, &names);
    let status = if found.is_empty() && !names.is_empty() { 404 } else { 200 };
    if status == 404 && kind != TemplateKind::Legacy && !names.iter().any(|name| name.contains('*')) {
        let reason = format!("{} matching [{}] not found", kind.noun(), names.join(","));
        return Err(Error::new(ErrorKind::ResourceNotFound, reason));
    }
    let charge = request.charge.clone();
    let work = move || {
        let mut described = Map::new();
        for (name, template) in found {
            let body = describe(kind, &template, flat);
            charge.add(ENTRY_BYTES + 8 * body.to_string().len())?;
            described.insert(name.to_string(), body);
        }
        let listed = |key: &str, all: Map<String, Value>| json!({format!("{key}s"): all.into_iter().map(|(name, it)| json!({"name": name, key: it})).collect::<Value>()});
        Ok(Response::json(&match kind {
            TemplateKind::Legacy => described.into(),
            TemplateKind::Composable => listed("index_template", described),
            TemplateKind::Component => listed("component_template", described),
        }))
    };
    Ok(coordinator.compute(usize::MAX, work).await?.with_status(status))
}
