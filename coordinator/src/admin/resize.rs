//! `_split`, `_shrink` and `_clone`

use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::units::parse_bytes;
use shoal_model::{ClusterState, Error, ErrorKind, IndexDefinition, IndexMeta, IndexSettings, Result};
use shoal_rpc::master::Task;
use shoal_rpc::snapshots::{Resize, ResizeKind};

use super::indices::Activity;
use super::{change, stats, templates};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::date_math;
use crate::security::{actions, permit::Permit};
use crate::tasks::{Spec, run_job};

const SHARDS: &str = "index.number_of_shards";

pub(super) fn routes() -> Vec<Route> {
    let route = |paths, kind| {
        Route::new(&[Method::PUT, Method::POST], paths, move |coordinator, request| resize(coordinator, request, kind))
            .params(change::PARAMS)
            .params(&["copy_settings", "task_execution_timeout", "wait_for_active_shards", "wait_for_completion"])
    };
    vec![
        route(&["/{index}/_split/{target}"], ResizeKind::Split),
        route(&["/{index}/_shrink/{target}"], ResizeKind::Shrink),
        route(&["/{index}/_clone/{target}"], ResizeKind::Clone),
    ]
}

async fn resize(coordinator: Arc<Coordinator>, request: Request, kind: ResizeKind) -> Result<Response> {
    let (state, mut params) = (coordinator.state(), request.params.clone());
    if !params.flag("copy_settings", true)? {
        return Err(Error::illegal_argument("parameter [copy_settings] can not be explicitly set to [false]"));
    }
    let name = |key| date_math(params.get(key).unwrap_or_default()).map(Arc::<str>::from);
    let (source, target) = (name("index")?, name("target")?);
    let (IndexDefinition { settings, aliases, .. }, max_shard_size) = parse(request.json()?)?;
    let (settings, aliases) = (settings.unwrap_or_default(), aliases.unwrap_or_default());
    let mut resize = Resize { kind, source, target: target.clone(), settings, aliases };
    validate(&resize, max_shard_size)?;
    let permit = Permit::current()?;
    // The new index has the source's documents, so making it is a way to read them.
    [permit.clone(), permit.to(actions::SEARCH)]
        .iter()
        .try_for_each(|permit| permit.check_name(&state, &resize.source))?;
    permit.to(actions::CREATE).check(&target)?;
    resize.aliases.iter().try_for_each(|(alias, _)| permit.to(actions::ALIASES).check(alias))?;
    let source = state.index_named(&resize.source).ok_or_else(|| Error::index_not_found(&resize.source))?;
    if let Some(bytes) = max_shard_size {
        let shards = fewest_shards(&coordinator, &state, source, bytes).await?;
        resize.settings.insert(SHARDS.to_owned(), shards.to_string().into());
    }

    let client_waits = params.flag("wait_for_completion", true)?;
    params.time("task_execution_timeout")?;
    if !client_waits {
        params.set("timeout", params.get("task_execution_timeout").unwrap_or("1h").to_owned());
    }
    let merged = source.settings.explicit.clone().into_iter().chain(resize.settings.clone()).collect();
    let wanted = Activity::wanted(&params, &IndexSettings::from_flat(merged)?)?;
    let description = format!("{} from [{}] to [{target}]", format!("{kind:?}").to_lowercase(), source.name);
    let task = coordinator.tasks.begin_job(Spec::new("indices:admin/resize", move || description.clone()), &request)?;
    let acknowledged = change::commit(&coordinator, &request.params, Task::Resize(Box::new(resize))).await?;
    let shared = coordinator.clone();
    let finish = async move {
        let are_active = wanted.reached(&shared, &target).await && acknowledged;
        Ok(Response::json(&json!({"acknowledged": acknowledged, "shards_acknowledged": are_active, "index": target})))
    };
    run_job(&coordinator, task, client_waits, finish).await
}

/// With the `max_shard_size`.
fn parse(body: Option<Value>) -> Result<(IndexDefinition, Option<u64>)> {
    let refuse = |reason| Error::new(ErrorKind::XContentParse, format!("[resize_request] {reason}"));
    let Value::Object(body) = body.unwrap_or_else(|| Map::new().into()) else {
        return Err(refuse("must be an object".to_owned()));
    };
    let (mut definition, mut max_shard_size) = (IndexDefinition::default(), None);
    for (key, value) in body {
        match (key.as_str(), &value) {
            ("settings" | "aliases", _) => drop(templates::read_part(&mut definition, &key, &value)?),
            ("max_shard_size", Value::String(size)) => max_shard_size = Some(parse_bytes(size, &key)?.unwrap_or(0)),
            ("max_shard_size", _) => return Err(refuse("[max_shard_size] must be a size such as [5gb]".to_owned())),
            _ => return Err(refuse(format!("unknown field [{key}]"))),
        }
    }
    Ok((definition, max_shard_size))
}

fn validate(Resize { kind, target, settings, .. }: &Resize, max_shard_size: Option<u64>) -> Result<()> {
    let has = |prefix: &str| settings.keys().any(|name| name.starts_with(prefix));
    let checks = [
        (has("index.sort."), "can't override index sort when resizing an index"),
        (has("index.routing_partition_size"), "cannot provide a routing partition size value when resizing an index"),
        (*kind == ResizeKind::Split && !has(SHARDS), "index.number_of_shards is required for split operations"),
        (*kind != ResizeKind::Shrink && max_shard_size.is_some(), "Unsupported parameter [max_shard_size]"),
        (
            max_shard_size.is_some() && has(SHARDS),
            "Cannot set max_shard_size and index.number_of_shards at the same time",
        ),
        (max_shard_size == Some(0), "max_shard_size must be greater than 0"),
    ];
    let mut faults: Vec<_> = checks.into_iter().filter(|(is_wrong, _)| *is_wrong).map(|it| it.1.to_owned()).collect();
    for block in ["index.blocks.read_only", "index.blocks.metadata"] {
        let is_set = settings.get(block).is_some_and(|value| value == "true");
        faults.extend(is_set.then(|| format!("target index [{target}] will be blocked by [{block}=true]")));
    }
    if faults.is_empty() { Ok(()) } else { Err(Error::validation(faults)) }
}

/// The least factor of the source's shards that keeps them within a size on average, or else as many as it has.
async fn fewest_shards(
    coordinator: &Coordinator,
    state: &ClusterState,
    source: &Arc<IndexMeta>,
    most_bytes: u64,
) -> Result<u32> {
    let answers = stats::gather(coordinator, state, std::slice::from_ref(source)).await;
    let unknown = || Error::new(ErrorKind::NoShardAvailable, "the size of a source shard is unknown").in_index(source);
    let size = |shard| answers.of_shard(shard).map(|(_, stats)| stats.store_bytes).max().ok_or_else(unknown);
    let (bytes, shards) = (source.shards().map(size).sum::<Result<u64>>()?, source.keys.shards);
    let fits = |count: &u32| shards.is_multiple_of(*count) && bytes.div_ceil((*count).into()) <= most_bytes;
    Ok((1..shards).find(fits).unwrap_or(shards))
}
