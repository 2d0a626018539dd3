//! `_cat/tasks`

use std::sync::Arc;

use shoal_model::units::format_instant;
use shoal_model::{Node, Result};
use shoal_rpc::nodes::{TaskOrder, TaskReport};

use super::table::{Cell, Column, Table};
use crate::http::{Request, Response};
use crate::info::API_VERSION;
use crate::{Coordinator, tasks};

struct Row {
    node: Arc<Node>,
    task: TaskReport,
}

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let table =
        Table::new(columns(request.params.flag("detailed", false)?), &request.params, request.wants_structured)?;
    let is_detailed = table.uses(|column| column.name() == "description");
    let answers = tasks::gather(&coordinator, &request, TaskOrder::Report, is_detailed).await?;
    let rows_of =
        |(node, tasks): (Arc<Node>, Vec<_>)| tasks.into_iter().map(move |task| Row { node: node.clone(), task });
    let mut rows: Vec<Row> = answers.each.into_iter().flat_map(rows_of).collect();
    rows.sort_by_key(|row| row.task.started_millis);
    table.respond(&coordinator, &request, rows.len(), move || rows).await
}

fn columns(is_detailed: bool) -> Vec<Column<Row>> {
    let column = |names, description, cell: fn(&Row) -> Cell| Column::new(names, description, cell);
    vec![
        column("id", "number of the task on its node", |row| Cell::number(row.task.id.number)).optional(),
        column("action,ac", "what it does", |row| Cell::text(&row.task.action)),
        column("task_id,ti", "id of the task", |row| Cell::text(row.task.id)),
        column("parent_task_id,pti", "id of its parent", |row| row.task.parent.map_or(Cell::text("-"), Cell::text)),
        column("type,ty", "how it came", |_| Cell::text("transport")),
        column("start_time,start", "start in milliseconds", |row| Cell::Number(row.task.started_millis)),
        column("timestamp,ts,hms,hhmmss", "start as a time of day in UTC", |row| {
            Cell::text_or_empty(format_instant(row.task.started_millis).get(11..19))
        }),
        column("running_time_ns", "nanoseconds so far", |row| Cell::number(row.task.running_time.as_nanos()))
            .optional(),
        column("running_time,time", "time so far", |row| Cell::Time(row.task.running_time)),
        column("node_id,ni", "id of the node", |row| Cell::text(row.node.id)).optional(),
        column("ip,i", "address of the node", |row| Cell::text_or_empty(row.node.host())),
        column("port,po", "its port", |row| super::nodes::port_of(&row.node)).optional(),
        column("node,n", "name of the node", |row| Cell::text(&row.node.name)),
        column("version,v", "release of the API", |_| Cell::text(API_VERSION)).optional(),
        column("x_opaque_id,x", "its X-Opaque-Id", |row| Cell::text(row.task.opaque_id.as_deref().unwrap_or("-")))
            .optional(),
        column("description,desc", "its details", |row| {
            Cell::text_or_empty(row.task.details.as_ref().map(|details| &details.description))
        })
        .by_default(is_detailed),
    ]
}
