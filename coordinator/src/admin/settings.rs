//! Reading and changing the settings of indices.

use std::sync::Arc;

use serde_json::{Map, Value};
use shoal_model::settings::{FlatSettings, nest};
use shoal_model::units::format_instant;
use shoal_model::{IndexMeta, IndexSettings, Result, SettingsUpdate};
use shoal_rpc::master::Task;
use shoal_rpc::rebuilds::Goal;
use shoal_source::glob;

use super::{ENTRY_BYTES, READ_PARAMS, change, describe_each, named_indices, names_of, read_state, readable_indices};
use crate::http::{Method, Params, Request, Response, Route};
use crate::info::API_VERSION;
use crate::resolve::IndexOptions;
use crate::{Coordinator, rebuilds};

/// OpenSearch's number for [`API_VERSION`].
const API_VERSION_ID: &str = "137267827";

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(
            &[Method::GET],
            &["/_settings", "/_settings/{name}", "/{index}/_settings", "/{index}/_settings/{name}"],
            get,
        )
        .params(READ_PARAMS)
        .params(IndexOptions::PARAMS)
        .params(SettingsView::PARAMS),
        Route::new(&[Method::PUT], &["/_settings", "/{index}/_settings"], put)
            .params(change::PARAMS)
            .params(IndexOptions::PARAMS)
            .params(rebuilds::PARAMS)
            .params(&["flat_settings", "preserve_existing"]),
    ]
}

/// Which settings a request wants to see, and how.
pub(super) struct SettingsView {
    patterns: Vec<String>,
    flat: bool,
    defaults: bool,
    human: bool,
}

impl SettingsView {
    pub const PARAMS: &[&str] = &["flat_settings", "include_defaults"];

    pub fn of(params: &Params) -> Result<Self> {
        Ok(Self {
            patterns: params.list("name").into_iter().map(str::to_owned).collect(),
            flat: params.flag("flat_settings", false)?,
            defaults: params.flag("include_defaults", false)?,
            human: params.flag("human", false)?,
        })
    }

    /// `settings`, and `defaults` if asked for. `None` if there is nothing to show.
    pub fn render(&self, index: &IndexMeta) -> Option<Map<String, Value>> {
        let mut settings = all_of(index, self.human);
        let defaults = self.defaults.then(|| {
            IndexSettings::defaults().filter(|(name, _)| !settings.contains_key(name) && self.wants(name)).collect()
        });
        settings.retain(|name, _| self.wants(name));
        if settings.is_empty() && defaults.is_none() {
            return None;
        }
        let sections = [("settings", Some(settings)), ("defaults", defaults)];
        Some(sections.into_iter().filter_map(|(key, all)| Some((key.to_owned(), shape(all?, self.flat)))).collect())
    }

    fn wants(&self, name: &str) -> bool {
        self.patterns.is_empty() || self.patterns.iter().any(|pattern| pattern == "_all" || glob(pattern, name))
    }
}

/// What was set, and what OpenSearch shows of every index.
pub(super) fn all_of(index: &IndexMeta, human: bool) -> FlatSettings {
    let mut always = vec![
        ("creation_date", index.created_millis.to_string()),
        ("number_of_replicas", index.settings.number_of_replicas.to_string()),
        ("number_of_shards", index.keys.shards.to_string()),
        ("provided_name", index.lineage.provided_name.as_ref().unwrap_or(&index.name).to_string()),
        ("replication.type", "DOCUMENT".to_owned()),
        ("uuid", index.id.to_string()),
        ("version.created", API_VERSION_ID.to_owned()),
    ];
    if human {
        always.push(("creation_date_string", format_instant(index.created_millis)));
        always.push(("version.created_string", API_VERSION.to_owned()));
    }
    let mut all = index.settings.explicit.clone();
    all.extend(always.into_iter().map(|(name, value)| (format!("index.{name}"), value.into())));
    all
}

pub(super) fn shape(settings: FlatSettings, flat: bool) -> Value {
    Value::Object(if flat { settings.into_iter().collect() } else { nest(settings) })
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let indices = readable_indices(&*read_state(&coordinator, &request)?, &request)?;
    let view = SettingsView::of(&request.params)?;
    describe_each(
        &coordinator,
        &request,
        indices,
        |_| ENTRY_BYTES,
        move |index| Ok(view.render(index).map(Value::Object)),
    )
    .await
}

async fn put(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, body) = (&request.params, request.required_json()?);
    // The answer holds no settings to flatten.
    params.bool("flat_settings")?;
    let wrapped = body.as_object().filter(|body| body.len() == 1).and_then(|body| body.get("settings"));
    let mut update = SettingsUpdate::from_json(wrapped.unwrap_or(&body))?;
    let options = IndexOptions { allow_no_indices: false, ..IndexOptions::ANY_STATE };
    let indices = named_indices(&coordinator.state(), &request, options)?;
    let (are_open, indices) = (indices.iter().all(|index| !index.is_closed), names_of(&indices));
    let preserve_existing = params.flag("preserve_existing", false)?;
    // Every index has a number of shards, which is then preserved.
    let shards = are_open.then(|| update.take_shards()).flatten().filter(|_| !preserve_existing);
    let task = Task::UpdateSettings { indices: indices.clone(), update, preserve_existing };
    match shards {
        Some(shards) => rebuilds::begin(&coordinator, &request, indices, Goal::Shards(shards), Some(task)).await,
        None => change::acknowledge(&coordinator, params, task).await,
    }
}
