//! The APIs that manage indices and report on the cluster.

mod aliases;
mod analyze;
mod blocks;
mod broadcast;
mod cat;
pub(crate) mod change;
mod cluster;
mod cold;
pub(crate) mod copies;
mod field_caps;
mod health;
mod indices;
pub(crate) mod lifecycle;
mod maintenance;
mod mappings;
pub(crate) mod nodes;
mod recovery;
mod recycle_bin;
mod resize;
mod resolve_index;
mod rollover;
mod segments;
mod settings;
mod shard_stores;
mod stats;
mod streams;
mod templates;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::SystemTime;

pub(crate) use maintenance::on_primaries;
pub(crate) use mappings::described_bytes;
use serde_json::{Map, Value};
use shoal_model::{ClusterState, Error, IndexMeta, Result};

use crate::Coordinator;
use crate::http::{Request, Response, Route};
use crate::resolve::{IndexOptions, resolve};

pub(crate) fn routes() -> Vec<Route> {
    let modules = [
        aliases::routes,
        analyze::routes,
        blocks::routes,
        cat::routes,
        cluster::routes,
        cold::routes,
        field_caps::routes,
        health::routes,
        indices::routes,
        lifecycle::routes,
        maintenance::routes,
        mappings::routes,
        nodes::routes,
        recovery::routes,
        recycle_bin::routes,
        resize::routes,
        resolve_index::routes,
        rollover::routes,
        segments::routes,
        settings::routes,
        shard_stores::routes,
        stats::routes,
        streams::routes,
        templates::routes,
    ];
    modules.into_iter().flat_map(|routes| routes()).collect()
}

/// What [`read_state`] takes.
const READ_PARAMS: &[&str] = &["cluster_manager_timeout", "local", "master_timeout"];

/// Roughly the memory that one entry of a listing takes, as a tree of JSON values and then as text.
const ENTRY_BYTES: usize = 2 << 10;

/// This coordinator's state has every acknowledged change, so `local` or not, the master need not be asked.
fn read_state(coordinator: &Coordinator, request: &Request) -> Result<Arc<ClusterState>> {
    request.params.bool("local")?;
    change::master_timeout(&request.params)?;
    Ok(coordinator.state())
}

/// The indices that the path names.
pub(crate) fn named_indices(
    state: &ClusterState,
    request: &Request,
    defaults: IndexOptions,
) -> Result<Vec<Arc<IndexMeta>>> {
    let targets = resolve(state, &request.indices(), defaults.with_params(&request.params)?)?;
    Ok(targets.into_iter().map(|target| target.index).collect())
}

fn readable_indices(state: &ClusterState, request: &Request) -> Result<Vec<Arc<IndexMeta>>> {
    broadcast::reportable(state, request, IndexOptions::STRICT)
}

/// Wildcards may be forbidden to what deletes, closes or blocks indices.
fn check_explicit(state: &ClusterState, names: &[&str]) -> Result<()> {
    let is_vague = |name: &&str| *name == "_all" || name.contains('*');
    if state.settings().destructive_requires_name && names.iter().any(is_vague) {
        return Err(Error::illegal_argument("Wildcard expressions or all indices are not allowed"));
    }
    Ok(())
}

fn names_of(indices: &[Arc<IndexMeta>]) -> Vec<Arc<str>> {
    indices.iter().map(|index| index.name.clone()).collect()
}

/// Answers `{"index": description, ..}`, without the indices that have none. `bytes_of` is the memory that one takes.
async fn describe_each(
    coordinator: &Coordinator,
    request: &Request,
    indices: Vec<Arc<IndexMeta>>,
    bytes_of: fn(&IndexMeta) -> usize,
    describe: impl Fn(&IndexMeta) -> Result<Option<Value>> + Send + 'static,
) -> Result<Response> {
    let bytes = indices.iter().map(|index| bytes_of(index)).sum();
    request.charge.add(bytes)?;
    let work = move || {
        let mut body = Map::new();
        for index in indices {
            body.extend(describe(&index)?.map(|description| (index.name.to_string(), description)));
        }
        Ok(Response::json(&body.into()))
    };
    coordinator.compute(bytes, work).await
}

pub(crate) fn now_millis() -> i64 {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
