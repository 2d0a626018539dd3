//! `_cluster/settings`

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_dsl::json::{object, unknown_field};
use shoal_model::settings::FlatSettings;
use shoal_model::{ClusterSettings, ClusterSettingsUpdate, Error, Result};
use shoal_rpc::master::Task;

use super::nodes::own_settings;
use crate::Coordinator;
use crate::admin::settings::shape;
use crate::admin::{change, read_state};
use crate::http::{Method, Request, Response, Route};

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(&[Method::GET], &["/_cluster/settings"], get).params(&["include_defaults", "local"]),
        Route::new(&[Method::PUT], &["/_cluster/settings"], put),
    ];
    routes.map(|route| route.params(change::PARAMS).params(&["flat_settings"])).into()
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, flat) = (read_state(&coordinator, &request)?, request.params.flag("flat_settings", false)?);
    let layers = state.settings().layers.clone();
    let mut defaults: FlatSettings = ClusterSettings::defaults().chain(layers.configured).collect();
    defaults.retain(|name, _| !layers.persistent.contains_key(name) && !layers.transient.contains_key(name));
    let mut body = json!({"persistent": shape(layers.persistent, flat), "transient": shape(layers.transient, flat)});
    if request.params.flag("include_defaults", false)? {
        defaults.extend(own_settings(&coordinator, &coordinator.config.node));
        body["defaults"] = shape(defaults, flat);
    }
    Ok(Response::json(&body))
}

async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    const OWNER: &str = "cluster_update_settings_request";
    let (body, flat) = (request.required_json()?, request.params.flag("flat_settings", false)?);
    if let Some(key) = object(OWNER, &body)?.keys().find(|key| !matches!(key.as_str(), "persistent" | "transient")) {
        return Err(unknown_field(OWNER, key));
    }
    let layer = |name: &str| match &body[name] {
        Value::Null => Ok(ClusterSettingsUpdate::default()),
        settings => ClusterSettingsUpdate::of_layer(name, settings),
    };
    let (persistent, transient) = (layer("persistent")?, layer("transient")?);
    if persistent.is_empty() && transient.is_empty() {
        return Err(Error::validation(["no settings to update"]));
    }
    let [set, set_for_now] = [&persistent, &transient].map(|update| shape(update.values(), flat));
    let task = Task::UpdateClusterSettings { persistent, transient };
    let acknowledged = change::commit(&coordinator, &request.params, task).await?;
    Ok(Response::json(&json!({"acknowledged": acknowledged, "persistent": set, "transient": set_for_now})))
}
