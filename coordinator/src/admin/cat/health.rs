//! `_cat/health`

use std::sync::Arc;
use std::time::Duration;

use shoal_model::Result;

use super::clock_columns;
use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::health::{active_percent, backlog, status_name};
use crate::http::{Request, Response};

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let backlog = backlog(&coordinator, &request.params).await?;
    let state = coordinator.state();
    let (tally, data_nodes) = (state.tally(), state.nodes().filter(|node| node.roles.data).count());
    let longest_wait = longest_wait(backlog.longest_wait);
    let left = [
        ("cluster,cl", "name of the cluster", Cell::text(&coordinator.config.cluster_name)),
        ("status,st", "green, yellow or red", Cell::text(status_name(tally.health()))),
    ];
    let right = [
        ("node.total,nt,nodeTotal", "nodes", Cell::number(state.nodes().count())),
        ("node.data,nd,nodeData", "nodes that hold data", Cell::number(data_nodes)),
        ("discovered_cluster_manager,dcm,dm,discovered_master", "whether a master answers", Cell::text(true)),
        ("shards,t,sh,shards.total,shardsTotal", "active copies", Cell::number(tally.active)),
        ("pri,p,shards.primary,shardsPrimary", "active primaries", Cell::number(tally.active_primaries)),
        ("relo,r,shards.relocating,shardsRelocating", "relocating copies", Cell::number(tally.relocating)),
        ("init,i,shards.initializing,shardsInitializing", "initializing copies", Cell::number(tally.initializing)),
        ("unassign,u,shards.unassigned,shardsUnassigned", "unassigned copies", Cell::number(tally.unassigned)),
        ("pending_tasks,pt,pendingTasks", "tasks queued at the master", Cell::number(backlog.tasks)),
        ("max_task_wait_time,mtwt,maxTaskWaitTime", "wait of the oldest of them", longest_wait),
        (
            "active_shards_percent,asp,activeShardsPercent",
            "share of copies active",
            Cell::Text(format!("{:.1}%", active_percent(tally))),
        ),
    ];
    let column =
        |(names, description, cell): (&str, &str, Cell)| Column::new(names, description, move |()| cell.clone());
    let with_clock = request.params.flag("ts", true)?;
    let clock = clock_columns().map(|column| column.by_default(with_clock));
    let columns = clock.into_iter().chain(left.map(column)).chain(right.map(column).map(Column::right)).collect();
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    table.respond(&coordinator, &request, 1, || vec![()]).await
}

/// OpenSearch counts a wait of under a millisecond as none, and scripts that parse the column expect no smaller unit.
fn longest_wait(wait: Duration) -> Cell {
    if wait < Duration::from_millis(1) { Cell::text("-") } else { Cell::Time(wait) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_of_under_a_millisecond_is_none() {
        assert!(matches!(longest_wait(Duration::from_micros(957)), Cell::Text(text) if text == "-"));
        assert!(matches!(longest_wait(Duration::from_millis(1)), Cell::Time(_)));
    }
}
