//! What an index would be given, without creating it.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_mapping::Mapping;
use shoal_model::settings::nest;
use shoal_model::{ClusterState, Error, Result, Template, TemplateKind};

use super::json::parse;
use crate::Coordinator;
use crate::admin::read_state;
use crate::http::{Request, Response};

/// For a template or an index that the request does not name.
const STAND_IN: &str = "simulated";

pub(super) async fn index(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, body) = (read_state(&coordinator, &request)?, request.json()?);
    let index = request.params.get("name").unwrap_or_default().to_owned();
    let work = move || {
        let state = with_template(&state, STAND_IN, body)?;
        shoal_compose::winner(&state, &index, false)
            .map_or(Ok(json!({})), |(name, it)| outcome(&state, name, it, &index))
    };
    Ok(Response::json(&coordinator.compute(usize::MAX, work).await?))
}

pub(super) async fn template(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, body, name) = (read_state(&coordinator, &request)?, request.json()?, request.params.get("name"));
    if name.is_none() && body.is_none() {
        return Err(Error::validation(["either index name or index template body must be specified for simulation"]));
    }
    let name = name.unwrap_or(STAND_IN).to_owned();
    if request.params.flag("create", false)?
        && body.is_some()
        && state.template(TemplateKind::Composable, &name).is_some()
    {
        return Err(Error::illegal_argument(format!("index template [{name}] already exists")));
    }
    let work = move || {
        let state = with_template(&state, &name, body)?;
        let missing = || Error::illegal_argument(format!("unable to simulate template [{name}] that does not exist"));
        outcome(&state, &name, state.template(TemplateKind::Composable, &name).ok_or_else(missing)?, STAND_IN)
    };
    Ok(Response::json(&coordinator.compute(usize::MAX, work).await?))
}

fn with_template(state: &ClusterState, name: &str, body: Option<Value>) -> Result<ClusterState> {
    let Some(body) = body else { return Ok(state.clone()) };
    let template = parse(TemplateKind::Composable, &body)?.into();
    shoal_compose::stored(state, TemplateKind::Composable, &name.into(), &template)
}

fn outcome(state: &ClusterState, name: &str, template: &Template, index: &str) -> Result<Value> {
    let composed = shoal_compose::sample(state, template, index)?;
    let mut parts = json!({"settings": nest(composed.settings.explicit.clone())});
    if let Some(mapping) = &composed.mapping {
        parts["mappings"] = Mapping::create(mapping, &composed.settings)?.to_json();
    }
    parts["aliases"] = composed.aliases.into_iter().map(|(name, it)| (name, json!(it))).collect::<Map<_, _>>().into();
    let of_kind = |kind| {
        let all = shoal_compose::overlapping(state, kind, &template.patterns);
        all.filter(move |(other, _)| kind == TemplateKind::Legacy || ***other != *name)
    };
    let others = of_kind(TemplateKind::Legacy).chain(of_kind(TemplateKind::Composable));
    let overlapping: Value = others.map(|(name, it)| json!({"name": name, "index_patterns": it.patterns})).collect();
    Ok(json!({"template": parts, "overlapping": overlapping}))
}
