//! `_cat/shards`

use std::sync::Arc;
use std::time::Duration;

use shoal_model::units::format_instant;
use shoal_model::{ClusterState, IndexMeta, Node, Result, Shortage};
use shoal_rpc::shards::ShardStats;

use super::paging::{self, Page, Run};
use super::table::{Cell, Column, Table};
use super::{stat_column, stats_for};
use crate::Coordinator;
use crate::admin::copies::ListedCopy;
use crate::admin::stats::{STATS, checkpoints};
use crate::admin::{named_indices, now_millis, read_state};
use crate::http::{Request, Response};
use crate::resolve::IndexOptions;

/// One copy of a shard.
struct Row {
    index: Arc<str>,
    number: u32,
    copy: ListedCopy,
    node: Option<Arc<Node>>,
    moving_to: Option<Arc<Node>>,
    recovery_source: Option<&'static str>,
    shortage: Option<Shortage>,
    stats: Option<ShardStats>,
}

const EVERY_INDEX: IndexOptions = IndexOptions { expand_hidden: true, ..IndexOptions::ANY_STATE };

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = read_state(&coordinator, &request)?;
    let whole = |index: Arc<IndexMeta>| (index.clone(), 0..index.keys.shards);
    let runs = named_indices(&state, &request, EVERY_INDEX)?.into_iter().map(whole).collect();
    respond(coordinator, request, state, runs, None).await
}

pub(super) async fn page(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = read_state(&coordinator, &request)?;
    let (runs, page) = paging::shards(&state, &request, EVERY_INDEX)?;
    respond(coordinator, request, state, runs, Some(page)).await
}

async fn respond(
    coordinator: Arc<Coordinator>,
    request: Request,
    state: Arc<ClusterState>,
    runs: Vec<Run>,
    page: Option<Page>,
) -> Result<Response> {
    let table = Table::new(columns(), &request.params, request.wants_structured)?.on_page(page);
    let count = runs.iter().map(|(index, run)| run.len() * (1 + index.settings.number_of_replicas as usize)).sum();
    let shards = runs.iter().flat_map(|(index, run)| run.clone().map(|number| index.shard(number))).collect();
    let mut stats = stats_for(&table, &coordinator, &request, &state, shards).await?.succeeded;
    let rows = move || {
        let mut rows = Vec::with_capacity(count);
        for (index, run) in &runs {
            let shards = run.clone().map(|number| index.shard(number));
            for (shard, routing) in shards.filter_map(|shard| Some((shard, state.shard(shard)?))) {
                let shortage = |copy: ListedCopy| {
                    let shortage = routing.shortage_in(index);
                    Shortage {
                        details: routing.failure.clone().filter(|_| copy.is_primary).or(shortage.details),
                        ..shortage
                    }
                };
                rows.extend(ListedCopy::all(index, routing).map(|copy| Row {
                    index: index.name.clone(),
                    number: shard.number,
                    copy,
                    node: copy.node().and_then(|node| state.node(node).cloned()),
                    moving_to: copy.other_node.and_then(|node| state.node(node).cloned()),
                    recovery_source: copy.recovery_source(routing),
                    shortage: copy.is_missing().then(|| shortage(copy)),
                    stats: copy.node().and_then(|node| stats.remove(&(shard, node))),
                }));
            }
        }
        rows
    };
    table.respond(&coordinator, &request, count, rows).await
}

fn node_name(row: &Row) -> Cell {
    match (&row.node, &row.moving_to) {
        (Some(node), Some(to)) => {
            Cell::Text(format!("{} -> {} {} {}", node.name, to.host().unwrap_or("-"), to.id, to.name))
        }
        (node, _) => Cell::text_or_empty(node.as_ref().map(|node| &node.name)),
    }
}

fn columns() -> Vec<Column<Row>> {
    let column = |names, description, cell: fn(&Row) -> Cell| Column::new(names, description, cell);
    let stat = |names: &str, stat| stat_column(names, stat, |row: &Row| row.stats.as_slice());
    let shortage = |names, description, cell: fn(&Shortage) -> Cell| {
        Column::new(names, description, move |row: &Row| row.shortage.as_ref().map_or(Cell::Empty, cell)).optional()
    };
    let [docs, deleted, store, rest @ ..] = STATS else { return Vec::new() };
    let mut columns = vec![
        column("index,i,idx", "name of the index", |row| Cell::text(&row.index)),
        column("shard,s,sh", "number of the shard", |row| Cell::number(row.number)),
        column("prirep,p,pr,primaryOrReplica", "primary or replica", |row| {
            Cell::text(if row.copy.is_primary { "p" } else { "r" })
        }),
        column("state,st", "state of the copy", |row| Cell::text(row.copy.state())),
        stat("docs,d,dc", docs).by_default(true),
        stat("store,sto", store).by_default(true),
        column("ip", "address of the node", |row| Cell::text_or_empty(row.node.as_ref().and_then(|node| node.host()))),
        column("id", "id of the node", |row| Cell::text_or_empty(row.copy.node())).optional(),
        column("node,n", "name of the node", node_name),
        shortage("unassigned.reason,ur", "why the copy is unassigned", |it| Cell::text(it.cause.name())),
        shortage("unassigned.at,ua", "since when", |it| Cell::Text(format_instant(it.at_millis))),
        shortage("unassigned.for,uf", "for how long", |it| {
            Cell::Time(Duration::from_millis((now_millis() - it.at_millis).max(0) as u64))
        }),
        shortage("unassigned.details,ud", "what went wrong", |it| Cell::text_or_empty(it.details.as_ref())),
        column("recoverysource.type,rs", "where its data is to come from", |row| {
            Cell::text_or_empty(row.recovery_source.map(str::to_lowercase))
        })
        .optional(),
    ];
    columns.extend([deleted].into_iter().chain(rest).filter(|it| !it.column.is_empty()).map(|it| stat(it.column, it)));
    let sequence = [
        ("seq_no.max,sqm,maxSeqNo", "highest sequence number"),
        ("seq_no.local_checkpoint,sql,localCheckpoint", "highest that is durable here"),
        ("seq_no.global_checkpoint,sqg,globalCheckpoint", "highest that is durable on every in-sync copy"),
    ];
    columns.extend(sequence.into_iter().enumerate().map(|(place, (names, description))| {
        let cell = move |row: &Row| row.stats.as_ref().map_or(Cell::Empty, |it| Cell::Number(checkpoints(it)[place]));
        Column::new(names, description, cell).right().optional().asking_nodes()
    }));
    columns
}
