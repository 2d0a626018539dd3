//! `_cat/count`

use std::sync::Arc;

use shoal_model::Result;

use super::clock_columns;
use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::http::{Method, Request, Response};

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let count =
        Column::new("count,dc,docs.count,docsCount", "searchable documents", |count: &u64| Cell::number(*count));
    let columns = clock_columns().into_iter().chain([count.asking_nodes()]).collect();
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let count = if table.needs_nodes() { count_documents(&coordinator, &request).await? } else { 0 };
    table.respond(&coordinator, &request, 1, move || vec![count]).await
}

async fn count_documents(coordinator: &Arc<Coordinator>, request: &Request) -> Result<u64> {
    let mut params = request.params.only(&["index"]);
    // The table has no place to say that a count is partial.
    params.set("allow_partial_search_results", "false".into());
    let answer = coordinator.invoke_for_json(&request.caller, (Method::POST, "/_count"), params, "").await?;
    Ok(answer["count"].as_u64().unwrap_or_default())
}
