//! `_cat/indices`

use std::sync::Arc;

use shoal_model::units::format_instant;
use shoal_model::{Access, ClusterState, Health, IndexMeta, Result};
use shoal_rpc::shards::ShardStats;

use super::paging::{self, Page};
use super::table::{Cell, Column, Table};
use super::{stat_column, stats_for};
use crate::Coordinator;
use crate::admin::health::{parse_status, status_name};
use crate::admin::stats::{STATS, primaries_first};
use crate::admin::{named_indices, read_state};
use crate::http::{Request, Response};
use crate::resolve::IndexOptions;

struct Row {
    index: Arc<IndexMeta>,
    health: Health,
    /// Of every copy that answered, with so many primaries first.
    copies: Vec<ShardStats>,
    primaries: usize,
}

pub(super) const PARAMS: &[&str] = &["health", "include_unloaded_segments", "pri"];

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = read_state(&coordinator, &request)?;
    let indices = named_indices(&state, &request, IndexOptions::ANY_STATE)?;
    respond(coordinator, request, state, indices, None).await
}

pub(super) async fn page(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = read_state(&coordinator, &request)?;
    let (indices, page) = paging::indices(&state, &request, IndexOptions::ANY_STATE)?;
    respond(coordinator, request, state, indices, Some(page)).await
}

async fn respond(
    coordinator: Arc<Coordinator>,
    request: Request,
    state: Arc<ClusterState>,
    mut indices: Vec<Arc<IndexMeta>>,
    page: Option<Page>,
) -> Result<Response> {
    let params = &request.params;
    let measures_closed = params.flag("include_unloaded_segments", false)?;
    let table = Table::new(columns(), params, request.wants_structured)?.on_page(page);
    indices.iter().try_for_each(|index| index.check_block(Access::ReadMetadata))?;
    if let Some(wanted) = params.get("health").map(parse_status).transpose()? {
        indices.retain(|index| state.index_tally(index.id).health() == wanted);
    }
    let measured =
        indices.iter().filter(|index| measures_closed || !index.is_closed).flat_map(|index| index.shards()).collect();
    let (count, stats) = (indices.len(), stats_for(&table, &coordinator, &request, &state, measured).await?);
    let row = move |index: Arc<IndexMeta>| {
        let (copies, primaries) = primaries_first(&state, &stats, std::slice::from_ref(&index));
        Row {
            health: state.index_tally(index.id).health(),
            copies: copies.into_iter().cloned().collect(),
            primaries,
            index,
        }
    };
    table.respond(&coordinator, &request, count, move || indices.into_iter().map(row).collect()).await
}

fn columns() -> Vec<Column<Row>> {
    let of_index = |names, description, cell: fn(&IndexMeta) -> Cell| {
        Column::new(names, description, move |row: &Row| cell(&row.index))
    };
    let mut columns = vec![
        Column::new("health,h", "green, yellow or red", |row: &Row| Cell::text(status_name(row.health))),
        of_index("status,s", "open or closed", |index| Cell::text(if index.is_closed { "close" } else { "open" })),
        of_index("index,i,idx", "name of the index", |index| Cell::text(&index.name)),
        of_index("uuid,id", "id of the index", |index| Cell::text(index.id)),
        of_index("pri,p,shards.primary,shardsPrimary", "shards", |index| Cell::number(index.keys.shards)).right(),
        of_index("rep,r,shards.replica,shardsReplica", "replicas of each shard", |index| {
            Cell::number(index.settings.number_of_replicas)
        })
        .right(),
        of_index("creation.date,cd", "creation time in milliseconds", |index| Cell::Number(index.created_millis))
            .optional(),
        of_index("creation.date.string,cds", "creation time", |index| Cell::Text(format_instant(index.created_millis)))
            .optional(),
    ];
    for stat in STATS.iter().filter(|stat| !stat.column.is_empty()) {
        let primaries = |names: &str| stat_column(names, stat, |row: &Row| &row.copies[..row.primaries]);
        // A document is counted once, however many copies it has.
        if stat.section == "docs" {
            columns.push(primaries(stat.column).by_default(true));
            continue;
        }
        let total = stat_column(stat.column, stat, |row: &Row| &row.copies);
        let primaries = primaries(&format!("pri.{}", total.name()));
        columns.extend([total, primaries].map(|column| column.by_default(stat.section == "store")));
    }
    columns
}
