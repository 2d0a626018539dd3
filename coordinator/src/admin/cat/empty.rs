//! The tables that have no rows in Shoal, as they have none in an OpenSearch that does not use these features.

use std::sync::Arc;

use shoal_model::Result;

use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::{read_state, readable_indices};
use crate::http::{Request, Response};

pub(super) const SEGMENT_REPLICATION_PATHS: &[&str] =
    &["/_cat/segment_replication", "/_cat/segment_replication/{index}"];

fn column(names: &str, description: &str) -> Column<()> {
    Column::new(names, description, |()| Cell::Empty)
}

async fn respond(columns: Vec<Column<()>>, coordinator: &Coordinator, request: &Request) -> Result<Response> {
    Table::new(columns, &request.params, request.wants_structured)?.respond(coordinator, request, 0, Vec::new).await
}

/// Shoal loads no plugins.
pub(super) async fn plugins(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    read_state(&coordinator, &request)?;
    let columns = vec![
        column("id", "id of the node").optional(),
        column("name,n", "name of the node"),
        column("component,c", "name of the plugin"),
        column("version,v", "its version"),
        column("description,d", "what it does").optional(),
    ];
    respond(columns, &coordinator, &request).await
}

/// Every index replicates operations, not segments.
pub(super) async fn segment_replication(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    readable_indices(&coordinator.state(), &request)?;
    let columns = vec![
        column("shardId,s", "the shard"),
        column("target_node,tnode", "node of the replica"),
        column("target_host,thost", "host of the replica"),
        column("checkpoints_behind,cpb", "refreshes that it lacks"),
        column("bytes_behind,bb", "bytes that it lacks"),
        column("current_lag,clag", "how long it has lacked them"),
        column("last_completed_lag,lcl", "how long it last took to catch up"),
        column("rejected_requests,rr", "writes refused because of its lag"),
    ];
    respond(columns, &coordinator, &request).await
}
