//! `_cat`: listings for people.

mod aliases;
mod count;
mod empty;
mod health;
mod indices;
mod nodes;
mod paging;
mod pending_tasks;
mod recovery;
mod segments;
mod shards;
mod snapshots;
mod table;
mod tasks;
mod templates;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use shoal_model::units::format_instant;
use shoal_model::{ClusterState, Result, ShardId};
use shoal_rpc::shards::ShardStats;
use table::{Cell, Column, Table};

use super::broadcast::Answers;
use super::stats::{self, Stat, Unit};
use super::{READ_PARAMS, now_millis};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::IndexOptions;

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(&[Method::GET], &["/_cat"], |coordinator, _| help(coordinator, "/_cat/")),
        Route::new(&[Method::GET], &["/_list"], |coordinator, _| help(coordinator, "/_list/")),
        Route::new(&[Method::GET], &["/_list/indices", "/_list/indices/{index}"], indices::page)
            .params(IndexOptions::PARAMS)
            .params(READ_PARAMS)
            .params(paging::PARAMS)
            .params(indices::PARAMS),
        Route::new(&[Method::GET], &["/_list/shards", "/_list/shards/{index}"], shards::page)
            .params(READ_PARAMS)
            .params(paging::PARAMS),
        Route::new(&[Method::GET], &["/_cat/aliases", "/_cat/aliases/{name}"], aliases::list)
            .params(IndexOptions::PARAMS)
            .params(&["local"]),
        Route::new(&[Method::GET], &["/_cat/count", "/_cat/count/{index}"], count::list),
        Route::new(&[Method::GET], &["/_cat/health"], health::list).params(&["ts"]),
        Route::new(&[Method::GET], &["/_cat/indices", "/_cat/indices/{index}"], indices::list)
            .params(IndexOptions::PARAMS)
            .params(READ_PARAMS)
            .params(indices::PARAMS),
        Route::new(&[Method::GET], &["/_cat/shards", "/_cat/shards/{index}"], shards::list).params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/allocation", "/_cat/allocation/{node_id}"], nodes::allocation)
            .params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/cluster_manager", "/_cat/master"], nodes::master).params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/nodeattrs"], nodes::attributes).params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/nodes"], nodes::nodes).params(READ_PARAMS).params(&["full_id"]),
        Route::new(&[Method::GET], &["/_cat/fielddata", "/_cat/fielddata/{fields}"], nodes::fielddata),
        Route::new(&[Method::GET], &["/_cat/thread_pool", "/_cat/thread_pool/{thread_pool_patterns}"], nodes::pools)
            .params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/plugins"], empty::plugins).params(READ_PARAMS),
        Route::new(&[Method::GET], empty::SEGMENT_REPLICATION_PATHS, empty::segment_replication).params(&[
            "active_only",
            "detailed",
            "shards",
        ]),
        Route::new(&[Method::GET], &["/_cat/segments", "/_cat/segments/{index}"], segments::list).params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/tasks"], tasks::list).params(&[
            "actions",
            "detailed",
            "nodes",
            "parent_task_id",
            "timeout",
        ]),
        Route::new(&[Method::GET], &["/_cat/pending_tasks"], pending_tasks::list).params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/repositories"], snapshots::repositories).params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/snapshots", "/_cat/snapshots/{repository}"], snapshots::snapshots)
            .params(&["cluster_manager_timeout", "ignore_unavailable", "master_timeout"]),
        Route::new(&[Method::GET], &["/_cat/templates", "/_cat/templates/{name}"], templates::list).params(READ_PARAMS),
        Route::new(&[Method::GET], &["/_cat/recovery", "/_cat/recovery/{index}"], recovery::list)
            .params(IndexOptions::PARAMS)
            .params(super::recovery::PARAMS)
            .params(&["index"]),
    ];
    routes.map(|route| route.params(table::PARAMS)).into()
}

async fn help(coordinator: Arc<Coordinator>, prefix: &str) -> Result<Response> {
    let paths: BTreeSet<&str> = coordinator.router.paths().filter(|path| path.starts_with(prefix)).collect();
    Ok(Response::text(["=^.^="].into_iter().chain(paths).flat_map(|line| [line, "\n"]).collect::<String>()))
}

/// The statistics of the shards that answer, if the table shows any.
async fn stats_for<R: Send + 'static>(
    table: &Table<R>,
    coordinator: &Coordinator,
    request: &Request,
    state: &ClusterState,
    shards: Vec<ShardId>,
) -> Result<Answers<ShardStats>> {
    if !table.needs_nodes() {
        return Ok(Answers::default());
    }
    // Each is held as it came, decoded, and in its row.
    let copies: usize = shards.iter().filter_map(|shard| state.shard(*shard)).map(|it| it.assignments().count()).sum();
    request.charge.add(copies * 3 * size_of::<ShardStats>())?;
    Ok(stats::gather_shards(coordinator, state, shards).await)
}

/// An optional column with the sum of `stat` over a row's shards, empty where none answered.
fn stat_column<R: 'static>(names: &str, stat: &'static Stat, shards: fn(&R) -> &[ShardStats]) -> Column<R> {
    let cell = move |row: &R| match (shards(row).iter().map(stat.read).reduce(u64::saturating_add), stat.unit) {
        (None, _) => Cell::Empty,
        (Some(sum), Unit::Count) => Cell::number(sum),
        (Some(sum), Unit::Bytes) => Cell::Bytes(sum),
        (Some(sum), Unit::Nanos) => Cell::Time(Duration::from_millis(sum / 1_000_000)),
    };
    let description = format!("{}: {}", stat.section, stat.key.replace('_', " "));
    Column::new(names, description, cell).right().optional().asking_nodes()
}

fn clock_columns<R>() -> [Column<R>; 2] {
    let now = now_millis();
    let time_of_day = format_instant(now).get(11..19).map(str::to_owned);
    [
        Column::new("epoch,time", "seconds since 1970", move |_| Cell::Number(now / 1000)),
        Column::new("timestamp,ts,hms,hhmmss", "time of day in UTC", move |_| {
            Cell::text_or_empty(time_of_day.as_ref())
        }),
    ]
}
