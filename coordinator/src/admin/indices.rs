//! Creating, describing and deleting indices.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Map, Value, json};
use shoal_model::{ActiveShards, ClusterState, Error, ErrorKind, IndexMeta, IndexSettings, Result, ShardRouting};
use shoal_rpc::master::{NewIndex, Task};

use super::settings::SettingsView;
use super::{
    READ_PARAMS, aliases, change, check_explicit, describe_each, mappings, named_indices, names_of, read_state,
    readable_indices, templates,
};
use crate::Coordinator;
use crate::http::{Method, Params, Request, Response, Route};
use crate::resolve::{IndexOptions, date_math, is_date_math};
use crate::security::{actions, permit::Permit};

pub(super) fn routes() -> Vec<Route> {
    const PATH: &[&str] = &["/{index}"];
    let reading = |route: Route| route.params(READ_PARAMS).params(IndexOptions::PARAMS).params(SettingsView::PARAMS);
    vec![
        Route::new(&[Method::PUT], PATH, create).params(change::PARAMS).params(&["wait_for_active_shards"]),
        reading(Route::new(&[Method::GET], PATH, get)),
        reading(Route::new(&[Method::HEAD], PATH, exists)),
        Route::new(&[Method::DELETE], PATH, delete).params(change::PARAMS).params(IndexOptions::PARAMS),
    ]
}

async fn create(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, name) = (&request.params, request.params.get("index").unwrap_or_default());
    let new = parse_new_index(name, request.json()?)?;
    check_creation(&new)?;
    let name = new.name.clone();
    let wanted = Activity::wanted(params, &shoal_compose::settings(&coordinator.state(), &name, &new.definition)?)?;
    let acknowledged = change::commit(&coordinator, params, Task::CreateIndex(Box::new(new))).await?;
    let shards_acknowledged = wanted.reached(&coordinator, &name).await && acknowledged;
    Ok(Response::json(
        &json!({"acknowledged": acknowledged, "shards_acknowledged": shards_acknowledged, "index": name}),
    ))
}

/// The caller must be allowed the new index's name, and those of the aliases that it asks for.
pub(super) fn check_creation(new: &NewIndex) -> Result<()> {
    let permit = Permit::current()?;
    permit.to(actions::CREATE).check(&new.name)?;
    let mut aliases = new.definition.aliases.iter().flatten();
    aliases.try_for_each(|(alias, _)| permit.check_alias(&alias.replace("{index}", &new.name), &new.name))
}

/// How many copies of each shard a request waits for, and until when.
pub(super) struct Activity {
    wanted: ActiveShards,
    deadline: Instant,
}

impl Activity {
    pub fn wanted(params: &Params, settings: &IndexSettings) -> Result<Self> {
        let wanted = params.get("wait_for_active_shards").map(str::parse::<ActiveShards>).transpose()?;
        let wanted = wanted.unwrap_or(settings.wait_for_active_shards);
        let most_replicas = settings.allocation.auto_expand.0.map_or(settings.number_of_replicas, |(_, most)| most);
        let (required, copies) = (wanted.required(most_replicas), ActiveShards::All.required(most_replicas));
        if required > copies {
            return Err(Error::illegal_argument(format!(
                "invalid wait_for_active_shards[{required}]: cannot be greater than number of shard copies [{copies}]"
            )));
        }
        Ok(Self { wanted, deadline: Instant::now() + change::timeout(params)? })
    }

    pub async fn reached(&self, coordinator: &Coordinator, name: &str) -> bool {
        let are_active = |state: &ClusterState| {
            let replicas = state.index_named(name).map_or(0, |index| index.settings.number_of_replicas);
            let required = self.wanted.required(replicas) as usize;
            shards_of(state, name).iter().all(|shard| shard.active_copies().count() >= required)
        };
        // There is no point in waiting for a shard that fits nowhere, or has failed.
        let has_failed = |state: &ClusterState| shards_of(state, name).iter().any(|shard| shard.failure.is_some());
        let patience = self.deadline.saturating_duration_since(Instant::now());
        let settled = coordinator.view.wait_until(patience, |state| are_active(state) || has_failed(state)).await;
        settled.is_ok_and(|state| are_active(&state))
    }
}

fn shards_of<'a>(state: &'a ClusterState, name: &str) -> &'a [ShardRouting] {
    state.index_named(name).map_or(&[], |index| state.shards(index.id))
}

/// `expression` is a name, or date math.
pub(super) fn named(expression: &str) -> Result<NewIndex> {
    let provided_name = is_date_math(expression).then(|| expression.into());
    Ok(NewIndex { name: date_math(expression)?.into_owned(), provided_name, ..NewIndex::default() })
}

fn parse_new_index(name: &str, body: Option<Value>) -> Result<NewIndex> {
    let refuse = |reason: String| Error::new(ErrorKind::Parse, reason);
    let mut new = named(name)?;
    let Value::Object(body) = body.unwrap_or_else(|| Map::new().into()) else {
        return Err(refuse("the body of a create index request must be an object".to_owned()));
    };
    for (key, value) in body {
        if !templates::read_part(&mut new.definition, &key, &value)? {
            return Err(refuse(format!("unknown key [{key}] for create index")));
        }
    }
    Ok(new)
}

async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let indices = readable_indices(&*read_state(&coordinator, &request)?, &request)?;
    let view = SettingsView::of(&request.params)?;
    let describe = move |index: &IndexMeta| {
        let mut body = Map::new();
        body.insert("aliases".into(), aliases::to_json(index.aliases.iter()));
        body.insert("mappings".into(), mappings::parsed(index)?.to_json());
        body.extend(view.render(index).unwrap_or_default());
        body.extend(index.stream().map(|stream| ("data_stream".to_owned(), json!(stream))));
        Ok(Some(body.into()))
    };
    describe_each(&coordinator, &request, indices, mappings::described_bytes, describe).await
}

async fn exists(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    SettingsView::of(&request.params)?;
    readable_indices(&*read_state(&coordinator, &request)?, &request)?;
    Ok(Response::json_bytes(Vec::new()))
}

async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    // To every other API, no name means all indices.
    if request.indices().is_empty() {
        return Err(Error::validation(["index / indices is missing"]));
    }
    check_explicit(&coordinator.state(), &request.indices())?;
    let options = IndexOptions { ignore_aliases: true, ignore_streams: true, ..IndexOptions::ANY_STATE };
    let indices = named_indices(&coordinator.state(), &request, options)?;
    change::acknowledge(&coordinator, &request.params, Task::DeleteIndices(names_of(&indices))).await
}
