//! The tables whose rows are nodes, or parts of one: its attributes, its pools and its field data.

use std::collections::HashMap;
use std::sync::Arc;

use shoal_model::{Node, NodeId, Result};
use shoal_resources::vitals::{Machine, PoolUse, Process, Vitals};
use shoal_rpc::allocation::{NodeReport, Question};
use shoal_rpc::holdings::Depth;
use shoal_rpc::shards::ShardStats;
use shoal_source::glob;

use super::stat_column;
use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::change;
use crate::admin::cluster::{ask, role_names, state_with_master};
use crate::admin::nodes::{Survey, survey};
use crate::admin::stats::STATS;
use crate::http::{Request, Response};
use crate::info::API_VERSION;

#[derive(Clone, Default)]
struct Row {
    /// `None` in the row of the unassigned shards.
    node: Option<Arc<Node>>,
    report: Option<NodeReport>,
    /// Empty if the node was not asked, or did not answer.
    survey: Arc<Survey>,
    attribute: (String, String),
    pool: PoolUse,
    fielddata: (String, u64),
    unassigned: u64,
}

impl Row {
    fn of(node: &Arc<Node>) -> Self {
        Self { node: Some(node.clone()), ..Self::default() }
    }

    fn vitals(&self) -> Option<&Vitals> {
        self.survey.condition.as_ref().map(|condition| &condition.vitals)
    }

    fn shards(&self) -> &[ShardStats] {
        self.survey.holdings.as_ref().map_or(&[], |holdings| std::slice::from_ref(&holdings.sum))
    }
}

/// A row for every node, whether or not it answers.
async fn surveyed(
    coordinator: &Arc<Coordinator>,
    request: &Request,
    wants_condition: bool,
    depth: Option<Depth>,
) -> Result<Vec<Row>> {
    let (state, patience) = (state_with_master(coordinator, &request.params).await?, change::timeout(&request.params)?);
    let answers = survey(coordinator, state.nodes().cloned().collect(), patience, wants_condition, depth).await;
    let mut surveys: HashMap<_, _> = answers.each.into_iter().map(|(node, survey)| (node.id, survey)).collect();
    let row = |node: &Arc<Node>| Row { survey: surveys.remove(&node.id).unwrap_or_default().into(), ..Row::of(node) };
    Ok(state.nodes().map(row).collect())
}

fn vital(
    names: &str,
    description: &str,
    cell: impl Fn(&Vitals) -> Option<Cell> + Send + Sync + 'static,
) -> Column<Row> {
    Column::new(names, description, move |row: &Row| row.vitals().and_then(&cell).unwrap_or(Cell::Empty)).asking_nodes()
}

fn pid() -> Column<Row> {
    vital("pid,p", "id of its process", |vitals| Some(Cell::number(vitals.pid))).optional()
}

fn usage_columns() -> Vec<Column<Row>> {
    let machine = |names, description, cell: fn(Machine) -> Cell| {
        vital(names, description, move |vitals| vitals.machine.map(cell)).right()
    };
    let process = |names, description, cell: fn(Process) -> Option<Cell>| {
        vital(names, description, move |vitals| vitals.process.and_then(cell)).right().optional()
    };
    // Scripts ask for these beside the others, and would lose the whole table to a refusal.
    let no_jvm = |names| Column::new(names, "always empty: there is no JVM", |_: &Row| Cell::Empty).optional();
    let mut columns = Vec::from(
        ["jdk,j", "heap.current,hc,heapCurrent", "heap.percent,hp,heapPercent", "heap.max,hm,heapMax"].map(no_jvm),
    );
    columns.extend([
        machine("ram.current,rc,ramCurrent", "memory used on its machine", |it| Cell::Bytes(it.memory.used()))
            .optional(),
        machine("ram.percent,rp,ramPercent", "share of that memory used", |it| Cell::number(it.memory.used_percent())),
        machine("ram.max,rm,ramMax", "memory of its machine", |it| Cell::Bytes(it.memory.total)).optional(),
        process("file_desc.current,fdc,fileDescriptorCurrent", "open files", |it| Some(Cell::number(it.open_files))),
        process("file_desc.percent,fdp,fileDescriptorPercent", "share of the limit", |it| {
            Some(Cell::number((it.open_files * 100).checked_div(it.max_open_files?)?))
        }),
        process("file_desc.max,fdm,fileDescriptorMax", "limit on open files", |it| it.max_open_files.map(Cell::number)),
        machine("cpu", "share of its machine's processors used", |it| Cell::number(it.cpu_percent)),
        machine("load_1m,l", "load average over a minute", |it| Cell::decimal(it.load[0])),
        machine("load_5m", "over 5 minutes", |it| Cell::decimal(it.load[1])),
        machine("load_15m", "over 15 minutes", |it| Cell::decimal(it.load[2])),
        process("uptime,u", "age of its process", |it| Some(Cell::Time(it.uptime))),
    ]);
    columns
}

fn of_node(names: &str, description: &str, cell: impl Fn(&Node) -> Cell + Send + Sync + 'static) -> Column<Row> {
    Column::new(names, description, move |row: &Row| row.node.as_deref().map_or(Cell::Empty, &cell))
}

fn name(names: &str) -> Column<Row> {
    Column::new(names, "name of the node", |row: &Row| {
        Cell::text(row.node.as_ref().map_or("UNASSIGNED", |it| &it.name))
    })
}

fn id(names: &str, is_full: bool) -> Column<Row> {
    of_node(names, "id of the node", move |node| {
        Cell::Text(node.id.to_string().chars().take(if is_full { usize::MAX } else { 4 }).collect())
    })
}

fn host(names: &str) -> Column<Row> {
    of_node(names, "host of the node", |node| Cell::text_or_empty(node.host()))
}

pub(super) fn port_of(node: &Node) -> Cell {
    Cell::text_or_empty(node.transport_address().and_then(|address| address.rsplit(':').next()))
}

fn port() -> Column<Row> {
    of_node("port,po", "port at which other nodes reach it", port_of).optional()
}

/// `cell` is given the used and the total bytes.
fn disk(names: &str, description: &str, cell: fn(u64, u64) -> Cell) -> Column<Row> {
    let cell = move |row: &Row| match row.report.and_then(|report| report.disk) {
        Some((total, free)) if total > 0 => cell(total.saturating_sub(free), total),
        _ => Cell::Empty,
    };
    Column::new(names, description, cell).right()
}

fn disk_columns() -> [Column<Row>; 3] {
    [
        disk("disk.used,du,diskUsed", "space used on its volumes", |used, _| Cell::Bytes(used)),
        disk("disk.avail,da,d,disk,diskAvail", "space free", |used, total| Cell::Bytes(total - used)),
        disk("disk.total,dt,diskTotal", "size of its volumes", |_, total| Cell::Bytes(total)),
    ]
}

async fn reports(coordinator: &Coordinator, request: &Request) -> Result<HashMap<NodeId, NodeReport>> {
    let reports: Vec<NodeReport> = ask(coordinator, &request.params, Question::Nodes).await?;
    Ok(reports.into_iter().map(|report| (report.node, report)).collect())
}

async fn respond(table: Table<Row>, coordinator: &Coordinator, request: &Request, rows: Vec<Row>) -> Result<Response> {
    table.respond(coordinator, request, rows.len(), move || rows).await
}

pub(super) async fn nodes(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    state_with_master(&coordinator, &request.params).await?;
    let master = coordinator.membership.master_id();
    let roles = |node: &Node, show: fn(Vec<&str>) -> String| match role_names(node) {
        names if names.is_empty() => Cell::text("-"),
        names => Cell::Text(show(names)),
    };
    let letters = |names: Vec<&str>| names.iter().rev().map(|name| if *name == "data" { 'd' } else { 'm' }).collect();
    let percent = |used, total| Cell::decimal(100.0 * used as f64 / total as f64);
    let mut columns = vec![
        id("id,nodeId", request.params.flag("full_id", false)?).optional(),
        pid(),
        host("ip,i"),
        port(),
        of_node("http_address,http", "address of its HTTP server", |node| {
            Cell::text_or_empty(node.http_address.as_ref())
        })
        .optional(),
        of_node("version,v", "release of the API", |_| Cell::text(API_VERSION)).optional(),
        of_node("shoal.version", "release of Shoal", |node| Cell::text(&node.version)).optional(),
        disk("disk.used_percent,dup,diskUsedPercent", "share of its volumes used", percent).optional(),
    ];
    columns.extend(disk_columns().map(Column::optional));
    columns.extend(usage_columns());
    columns.extend([
        of_node("node.role,r,role,nodeRole", "d: data, m: master, -: coordinator", move |node| roles(node, letters)),
        of_node("node.roles,rs,all roles", "its roles", move |node| roles(node, |names| names.join(","))),
        of_node("cluster_manager,cm,m,master", "*: the elected master", move |node| {
            Cell::text(if Some(node.id) == master { "*" } else { "-" })
        }),
        name("name,n"),
    ]);
    let stats = || STATS.iter().filter(|stat| !stat.column.is_empty());
    columns.extend(stats().map(|stat| stat_column(stat.column, stat, Row::shards)));
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let is_of_shards = |column: &Column<Row>| stats().any(|stat| stat.column.split(',').next() == Some(column.name()));
    let mut rows =
        surveyed(&coordinator, &request, table.needs_nodes(), table.uses(is_of_shards).then_some(Depth::Sum)).await?;
    if table.uses(|column| column.name().starts_with("disk.")) {
        let reports = reports(&coordinator, &request).await?;
        rows.iter_mut().for_each(|row| row.report = row.node.as_ref().and_then(|node| reports.get(&node.id).copied()));
    }
    respond(table, &coordinator, &request, rows).await
}

pub(super) async fn attributes(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let columns = vec![
        name("node,name"),
        id("id,nodeId", false).optional(),
        pid(),
        host("host,h"),
        host("ip,i"),
        port(),
        Column::new("attr,attr.name", "name of the attribute", |row: &Row| Cell::text(&row.attribute.0)),
        Column::new("value,attr.value", "its value", |row: &Row| Cell::text(&row.attribute.1)),
    ];
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let (nodes, mut rows) = (surveyed(&coordinator, &request, table.needs_nodes(), None).await?, Vec::new());
    for row in &nodes {
        let attributes = row.node.iter().flat_map(|node| node.attributes.clone());
        rows.extend(attributes.map(|attribute| Row { attribute, ..row.clone() }));
    }
    respond(table, &coordinator, &request, rows).await
}

/// With no pattern, every name is wanted.
fn is_named(patterns: &[&str], name: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| glob(pattern, name))
}

pub(super) async fn pools(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let count = |names, description, read: fn(&PoolUse) -> u64| {
        Column::new(names, description, move |row: &Row| Cell::number(read(&row.pool))).right()
    };
    let queue_size = |row: &Row| row.pool.queue_size.map_or(Cell::Number(-1), Cell::number);
    let columns = vec![
        name("node_name,nn"),
        id("node_id,id", true).optional(),
        pid(),
        host("host,h").optional(),
        host("ip,i").optional(),
        port(),
        Column::new("name,n", "name of the pool", |row: &Row| Cell::text(&row.pool.name)),
        Column::new("type,t", "kind of pool", |_: &Row| Cell::text("fixed")).optional(),
        count("active,a", "jobs running", |pool| pool.active),
        count("pool_size,psz", "threads started", |pool| pool.threads).optional(),
        count("queue,q", "jobs waiting", |pool| pool.queued),
        Column::new("queue_size,qs", "most jobs that may wait", queue_size).right().optional(),
        count("rejected,r", "jobs refused", |pool| pool.rejected),
        count("largest,l", "most threads there have been", |pool| pool.threads).optional(),
        count("completed,c", "jobs done", |pool| pool.completed).optional(),
        count("size,sz", "most threads there may be", |pool| pool.size).optional(),
        count("max,mx", "the same", |pool| pool.size).optional(),
    ];
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let (patterns, mut rows) = (request.params.list("thread_pool_patterns"), Vec::new());
    for row in surveyed(&coordinator, &request, true, None).await? {
        let pools = row.vitals().into_iter().flat_map(|vitals| &vitals.pools);
        let pools = pools.filter(|pool| is_named(&patterns, &pool.name));
        rows.extend(pools.map(|pool| Row { pool: pool.clone(), ..row.clone() }));
    }
    respond(table, &coordinator, &request, rows).await
}

pub(super) async fn fielddata(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let columns = vec![
        id("id", true),
        host("host,h"),
        host("ip"),
        name("node,n"),
        Column::new("field,f", "name of the field", |row: &Row| Cell::text(&row.fielddata.0)),
        Column::new("size,s", "memory that its field data takes", |row: &Row| Cell::Bytes(row.fielddata.1)).right(),
    ];
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let (patterns, mut rows) = (request.params.list("fields"), Vec::new());
    for row in surveyed(&coordinator, &request, false, Some(Depth::Sum)).await? {
        let fields = row.shards().iter().flat_map(|sum| sum.fielddata.clone());
        let fields = fields.filter(|(field, _)| is_named(&patterns, field));
        rows.extend(fields.map(|fielddata| Row { fielddata, ..row.clone() }));
    }
    respond(table, &coordinator, &request, rows).await
}

pub(super) async fn master(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = state_with_master(&coordinator, &request.params).await?;
    let columns = vec![id("id", true), host("host,h"), host("ip"), name("node,n")];
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let rows = coordinator.select_nodes(&state, &["_master"]).iter().map(Row::of).collect();
    respond(table, &coordinator, &request, rows).await
}

pub(super) async fn allocation(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let state = state_with_master(&coordinator, &request.params).await?;
    let shards = |row: &Row| Cell::number(row.report.map_or(row.unassigned, |report| report.shards));
    let stored = |row: &Row| row.report.map_or(Cell::Empty, |report| Cell::Bytes(report.shard_bytes));
    let percent = |used, total| Cell::number(u128::from(used) * 100 / u128::from(total));
    let mut columns = vec![
        Column::new("shards,s", "copies on the node", shards).right(),
        Column::new("disk.indices,di,diskIndices", "space that they take", stored).right(),
    ];
    columns.extend(disk_columns());
    columns.extend([
        disk("disk.percent,dp,diskPercent", "share used", percent),
        host("host,h"),
        host("ip"),
        name("node,n"),
    ]);
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let (selectors, reports) = (request.params.list("node_id"), reports(&coordinator, &request).await?);
    let nodes = coordinator.select_nodes(&state, &selectors);
    let rows = nodes.iter().filter_map(|node| Some(Row { report: Some(*reports.get(&node.id)?), ..Row::of(node) }));
    let unassigned = Some(state.tally().unassigned).filter(|count| *count > 0);
    let rows = rows.chain(unassigned.map(|unassigned| Row { unassigned, ..Row::default() })).collect();
    respond(table, &coordinator, &request, rows).await
}
