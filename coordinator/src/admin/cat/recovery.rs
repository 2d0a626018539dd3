//! `_cat/recovery`

use std::sync::Arc;
use std::time::Duration;

use shoal_model::units::format_instant;
use shoal_model::{Node, Result};
use shoal_rpc::shards::Amount;

use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::recovery::{Recovery, gather, percent};
use crate::http::{Request, Response};

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    // In OpenSearch too, the table has no column for the details.
    request.params.bool("detailed")?;
    let table = Table::new(columns(), &request.params, request.wants_structured)?;
    let rows = gather(&coordinator, &request).await?;
    table.respond(&coordinator, &request, rows.len(), move || rows).await
}

fn host(node: &Option<Arc<Node>>) -> Cell {
    Cell::text(node.as_ref().and_then(|node| node.host()).unwrap_or("n/a"))
}

fn name(node: &Option<Arc<Node>>) -> Cell {
    Cell::text(node.as_ref().map_or("n/a", |node| &node.name))
}

fn lacking(amount: Amount) -> u64 {
    amount.total.saturating_sub(amount.reused)
}

fn columns() -> Vec<Column<Recovery>> {
    let column = |names, description, cell: fn(&Recovery) -> Cell| Column::new(names, description, cell);
    vec![
        column("index,i,idx", "name of the index", |it| Cell::text(&it.index.name)),
        column("shard,s,sh", "number of the shard", |it| Cell::number(it.shard)),
        column("start_time,start", "when it began", |it| Cell::Text(format_instant(it.report.started_millis)))
            .optional(),
        column("start_time_millis,start_millis", "that in milliseconds", |it| Cell::Number(it.report.started_millis))
            .optional(),
        column("stop_time,stop", "when it ended", |it| Cell::text_or_empty(it.stopped_millis().map(format_instant)))
            .optional(),
        column("stop_time_millis,stop_millis", "that in milliseconds", |it| {
            it.stopped_millis().map_or(Cell::Empty, Cell::Number)
        })
        .optional(),
        column("time,t,ti", "how long it took", |it| Cell::Time(Duration::from_millis(it.report.took_millis))),
        column("type,ty", "where the data came from", |it| Cell::Text(it.kind().to_lowercase())),
        column("stage,st", "how far it has come", |it| Cell::Text(it.stage().to_lowercase())),
        column("source_host,shost", "host of the primary", |it| host(&it.source)),
        column("source_node,snode", "node of the primary", |it| name(&it.source)),
        column("target_host,thost", "host of the copy", |it| host(&it.target)),
        column("target_node,tnode", "node of the copy", |it| name(&it.target)),
        column("repository,rep", "repository restored from", |it| {
            Cell::text(it.snapshot().map_or("n/a", |source| &source.repository))
        }),
        column("snapshot,snap", "snapshot restored from", |it| {
            Cell::text(it.snapshot().map_or("n/a", |source| &source.snapshot))
        }),
        column("files,f", "files to copy", |it| Cell::number(lacking(it.report.files))),
        column("files_recovered,fr", "files copied", |it| Cell::number(it.report.files.recovered)),
        column("files_percent,fp", "share of them copied", |it| Cell::Text(percent(it.report.files, 0.0))),
        column("files_total,tf", "files in all", |it| Cell::number(it.report.files.total)),
        column("bytes,b", "bytes to copy", |it| Cell::Bytes(lacking(it.report.bytes))),
        column("bytes_recovered,br", "bytes copied", |it| Cell::Bytes(it.report.bytes.recovered)),
        column("bytes_percent,bp", "share of them copied", |it| Cell::Text(percent(it.report.bytes, 0.0))),
        column("bytes_total,tb", "bytes in all", |it| Cell::Bytes(it.report.bytes.total)),
        column("translog_ops,to", "operations to replay", |it| Cell::number(it.report.operations.total)),
        column("translog_ops_recovered,tor", "operations replayed", |it| Cell::number(it.report.operations.recovered)),
        column("translog_ops_percent,top", "share of them replayed", |it| {
            Cell::Text(percent(it.report.operations, 100.0))
        }),
    ]
}
