//! `_status`: how far each shard of a snapshot has come, and how much it had to copy.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Map, Value, json};
use shoal_model::restore::{Files, Progress};
use shoal_model::units::{format_bytes, format_time};
use shoal_model::{ClusterState, Error, NodeId, Result, ShardId};
use shoal_repository::{Manifest, Repository, State, Summary};

use super::job::{Job, RUNNING};
use super::list::{self, EXPANSION, Found};
use super::{open, repositories, uploads};
use crate::Coordinator;
use crate::admin::change;
use crate::http::{Request, Response};

const LONGEST_CALL: Duration = Duration::from_secs(10);
/// About what one shard takes in the answer, as a tree and then as text.
const SHARD_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    #[default]
    Init,
    Failure,
    Started,
    Done,
}

#[derive(Default)]
struct ShardStatus {
    stage: Stage,
    progress: Progress,
    node: Option<NodeId>,
    reason: Option<String>,
}

/// By index, and then by shard.
type Shards = BTreeMap<Arc<str>, Vec<ShardStatus>>;

pub(super) async fn get(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (state, params) = (coordinator.state(), &request.params);
    change::master_timeout(params)?;
    let (lenient, human) = (params.flag("ignore_unavailable", false)?, params.flag("human", false)?);
    let patterns = if params.has("snapshot") { params.list("snapshot") } else { vec!["_current"] };
    let mut rendered = Vec::new();
    for spec in repositories::find(&state, &params.list("repository"))? {
        if patterns == ["_current"] && Job::all(&state, &[RUNNING], &spec.name)?.is_empty() {
            continue;
        }
        let repository = open(&state, &spec.name).await?;
        for found in list::find(&state, &repository, &patterns, lenient).await? {
            let (summary, mut shards) = examine(&coordinator, &state, &repository, found, &request).await?;
            let wanted = request.indices();
            if let Some(absent) = wanted.iter().find(|name| !lenient && !shards.contains_key(**name)) {
                return Err(Error::index_not_found(absent));
            }
            shards.retain(|name, _| wanted.is_empty() || wanted.contains(&&**name));
            request.charge.add(shards.values().map(Vec::len).sum::<usize>() * SHARD_BYTES)?;
            rendered.push(render(&spec.name, &summary, &shards, human));
        }
    }
    Ok(Response::json(&json!({"snapshots": rendered})))
}

async fn examine(
    coordinator: &Coordinator,
    state: &ClusterState,
    repository: &Repository,
    found: Found,
    request: &Request,
) -> Result<(Summary, Shards)> {
    match found {
        Found::Unfinished(job) => {
            let summary = job.summary(state);
            let shards = ask_nodes(coordinator, state, &summary).await;
            Ok((summary, shards))
        }
        Found::Complete(entry) => {
            request.charge.add(entry.manifest.length as usize * EXPANSION)?;
            let summary: Summary = repository.read(entry.summary).await?;
            let shards = of_manifest(&summary, repository.read(entry.manifest).await?);
            Ok((summary, shards))
        }
    }
}

fn of_manifest(summary: &Summary, manifest: Manifest) -> Shards {
    let failures: HashMap<_, _> = summary.failures.iter().map(|it| ((it.index.clone(), it.shard), it)).collect();
    let mut all = Shards::new();
    for index in manifest.indices {
        let status = (0..).zip(index.shards).map(|(number, stored)| {
            let failure = failures.get(&(index.name.clone(), number));
            ShardStatus {
                stage: if stored.is_some() { Stage::Done } else { Stage::Failure },
                progress: stored.map(|stored| stored.progress).unwrap_or_default(),
                node: failure.and_then(|failure| failure.node),
                reason: failure.map(|failure| failure.reason.clone()),
            }
        });
        all.insert(index.name.clone(), status.collect());
    }
    all
}

/// A shard that no node speaks for has yet to begin.
async fn ask_nodes(coordinator: &Coordinator, state: &ClusterState, summary: &Summary) -> Shards {
    let ask = |node| async move {
        let call = async { coordinator.transport.data(node)?.upload_progress(summary.id).await };
        (node, tokio::time::timeout(LONGEST_CALL, call).await.ok().and_then(Result::ok).unwrap_or_default())
    };
    let mut furthest = HashMap::<ShardId, ShardStatus>::new();
    for (node, shards) in join_all(uploads::data_nodes(state).into_iter().map(ask)).await {
        for (shard, progress, outcome) in shards {
            let stage =
                outcome.as_ref().map_or(Stage::Started, |it| if it.is_ok() { Stage::Done } else { Stage::Failure });
            let (known, reason) = (furthest.entry(shard).or_default(), outcome.and_then(Result::err));
            if stage > known.stage {
                *known = ShardStatus { stage, progress, node: Some(node), reason: reason.map(|it| it.to_string()) };
            }
        }
    }
    let mut take = |index, number| furthest.remove(&ShardId { index, number }).unwrap_or_default();
    summary
        .indices
        .iter()
        .map(|it| (it.name.clone(), (0..it.shards).map(|number| take(it.id, number)).collect()))
        .collect()
}

fn render(repository: &str, summary: &Summary, indices: &Shards, human: bool) -> Value {
    let of_shard = |(number, shard): (usize, &ShardStatus)| {
        let stage = ["INIT", "FAILURE", "STARTED", "DONE"][shard.stage as usize];
        let mut body = json!({"stage": stage, "stats": stats(shard.progress, human)});
        shard.node.iter().for_each(|node| body["node"] = json!(node));
        shard.reason.iter().for_each(|reason| body["reason"] = json!(reason));
        (number.to_string(), body)
    };
    let of_index = |(name, shards): (&Arc<str>, &Vec<ShardStatus>)| {
        let each: Map<_, _> = shards.iter().enumerate().map(of_shard).collect();
        let (stages, stats) = (stages(shards.iter()), stats(sum(shards.iter()), human));
        (name.to_string(), json!({"shards_stats": stages, "stats": stats, "shards": each}))
    };
    let (start_millis, took_millis) = (summary.start_millis, list::duration(summary).as_millis() as u64);
    json!({
        "snapshot": summary.name,
        "repository": repository,
        "uuid": summary.id,
        "state": if summary.state == State::InProgress { "STARTED" } else { summary.state.name() },
        "include_global_state": summary.include_global_state,
        "shards_stats": stages(indices.values().flatten()),
        "stats": stats(Progress { start_millis, took_millis, ..sum(indices.values().flatten()) }, human),
        "indices": indices.iter().map(of_index).collect::<Map<_, _>>(),
    })
}

fn stages<'a>(shards: impl Iterator<Item = &'a ShardStatus>) -> Value {
    let mut counts = [0_u64; 4];
    shards.for_each(|shard| counts[shard.stage as usize] += 1);
    let ([initializing, failed, started, done], total) = (counts, counts.iter().sum::<u64>());
    json!({"initializing": initializing, "started": started, "finalizing": 0, "done": done, "failed": failed, "total": total})
}

/// The time runs from the first start to the last end.
fn sum<'a>(shards: impl Iterator<Item = &'a ShardStatus>) -> Progress {
    let add = |one: Files, other: Files| Files { count: one.count + other.count, bytes: one.bytes + other.bytes };
    let end = |progress: Progress| progress.start_millis.saturating_add_unsigned(progress.took_millis);
    let join = |one: Progress, other: Progress| {
        let start_millis = one.start_millis.min(other.start_millis);
        Progress {
            total: add(one.total, other.total),
            incremental: add(one.incremental, other.incremental),
            processed: add(one.processed, other.processed),
            start_millis,
            took_millis: end(one).max(end(other)).abs_diff(start_millis),
        }
    };
    shards.map(|shard| shard.progress).filter(|it| it.start_millis > 0).reduce(join).unwrap_or_default()
}

fn stats(progress: Progress, human: bool) -> Value {
    let (mut body, is_copying) = (json!({}), progress.processed != progress.incremental);
    let processed = is_copying.then_some(("processed", progress.processed));
    for (key, files) in
        [("incremental", progress.incremental)].into_iter().chain(processed).chain([("total", progress.total)])
    {
        body[key] = json!({"file_count": files.count, "size_in_bytes": files.bytes});
        if human {
            body[key]["size"] = format_bytes(files.bytes).into();
        }
    }
    body["start_time_in_millis"] = progress.start_millis.into();
    if human {
        body["time"] = format_time(Duration::from_millis(progress.took_millis)).into();
    }
    body["time_in_millis"] = progress.took_millis.into();
    body
}
