//! `_cat/pending_tasks`

use std::sync::Arc;

use shoal_model::Result;
use shoal_rpc::master::PendingTask;

use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::cluster::{pending_tasks, priority};
use crate::http::{Request, Response};

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let column = |names, description, cell: fn(&PendingTask) -> Cell| Column::new(names, description, cell);
    let columns = vec![
        column("insertOrder,o", "place in the order of arrival", |task| Cell::number(task.order)).right(),
        column("timeInQueue,t", "how long it has waited", |task| Cell::Time(task.waited)).right(),
        column("priority,p", "urgent for news of nodes and shards", |task| Cell::text(priority(task))),
        column("source,s", "what it is", |task| Cell::text(&task.source)),
    ];
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let tasks = pending_tasks(&coordinator, &request.params).await?;
    table.respond(&coordinator, &request, tasks.len(), move || tasks).await
}
