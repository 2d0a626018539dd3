//! `_cat/repositories` and `_cat/snapshots`

use std::sync::Arc;

use shoal_model::restore::RepositorySpec;
use shoal_model::units::format_instant;
use shoal_model::{Error, Result};
use shoal_repository::Summary;

use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::read_state;
use crate::http::{Request, Response};
use crate::snapshots::{list, repositories};

pub(super) async fn repositories(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let columns = vec![
        Column::new("id,repoId", "name of the repository", |row: &RepositorySpec| Cell::text(&row.name)),
        Column::new("type,t", "its type", |row: &RepositorySpec| Cell::text(&row.kind)).right(),
    ];
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let rows = repositories::find(&*read_state(&coordinator, &request)?, &[])?;
    table.respond(&coordinator, &request, rows.len(), move || rows).await
}

pub(super) async fn snapshots(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let table = Table::new(columns(), &request.params, request.wants_structured)?;
    let rows = match request.params.has("repository") {
        _ if request.params.flag("help", false)? => Vec::new(),
        true => list::requested(&coordinator, &request, &["_all"]).await?,
        false => return Err(Error::validation(["repository is missing"])),
    };
    table.respond(&coordinator, &request, rows.len(), move || rows).await
}

fn time_of_day(millis: i64) -> Cell {
    Cell::text_or_empty(format_instant(millis).get(11..19))
}

fn columns() -> Vec<Column<Summary>> {
    let column = |names, description, cell: fn(&Summary) -> Cell| Column::new(names, description, cell);
    vec![
        column("id,snapshot", "name of the snapshot", |it| Cell::text(&it.name)),
        column("status,s", "its state", |it| Cell::text(it.state.name())).right(),
        column("start_epoch,ste,startEpoch", "start in seconds since 1970", |it| Cell::Number(it.start_millis / 1000)),
        column("start_time,sti,startTime", "that as a time of day in UTC", |it| time_of_day(it.start_millis)),
        column("end_epoch,ete,endEpoch", "end in seconds since 1970", |it| {
            Cell::Number(it.end_millis.unwrap_or(0) / 1000)
        }),
        column("end_time,eti,endTime", "that as a time of day in UTC", |it| time_of_day(it.end_millis.unwrap_or(0))),
        column("duration,dur", "how long it took", |it| Cell::Time(list::duration(it))).right(),
        column("indices,i", "indices in it", |it| Cell::number(it.indices.len())).right(),
        column("successful_shards,ss", "shards in it", |it| Cell::number(it.shard_counts()[1])).right(),
        column("failed_shards,fs", "shards that it lacks", |it| Cell::number(it.shard_counts()[2])).right(),
        column("total_shards,ts", "shards in all", |it| Cell::number(it.shard_counts()[0])).right(),
        column("reason,r", "why it failed", |it| Cell::text_or_empty(it.reason.as_ref())).optional(),
    ]
}
