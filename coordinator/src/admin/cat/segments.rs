//! `_cat/segments`

use std::sync::Arc;

use shoal_model::{Node, Result};
use shoal_rpc::holdings::SegmentReport;

use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::read_state;
use crate::admin::segments::{Segments, name, version};
use crate::http::{Request, Response};

struct Row {
    index: Arc<str>,
    shard: u32,
    is_primary: bool,
    node: Option<Arc<Node>>,
    segment: SegmentReport,
}

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    read_state(&coordinator, &request)?;
    let table = Table::new(columns(), &request.params, request.wants_structured)?;
    let all = Segments::gather(&coordinator, &request).await?;
    let count = all.count();
    let rows = move || {
        let mut rows = Vec::with_capacity(count);
        for (index, shard) in all.indices.iter().flat_map(|index| index.shards().map(move |shard| (index, shard))) {
            for (copy, segments) in all.of_shard(shard) {
                rows.extend(segments.iter().map(|&segment| Row {
                    index: index.name.clone(),
                    shard: shard.number,
                    is_primary: copy.is_primary,
                    node: copy.node().and_then(|node| all.state.node(node).cloned()),
                    segment,
                }));
            }
        }
        rows
    };
    table.respond(&coordinator, &request, count, rows).await
}

fn columns() -> Vec<Column<Row>> {
    let column = |names, description, cell: fn(&Row) -> Cell| Column::new(names, description, cell);
    let number = |names, description, cell: fn(&SegmentReport) -> Cell| {
        Column::new(names, description, move |row: &Row| cell(&row.segment)).right()
    };
    vec![
        column("index,i,idx", "name of the index", |row| Cell::text(&row.index)),
        column("shard,s,sh", "number of the shard", |row| Cell::number(row.shard)),
        column("prirep,p,pr,primaryOrReplica", "primary or replica", |row| {
            Cell::text(if row.is_primary { "p" } else { "r" })
        }),
        column("ip", "address of the node", |row| Cell::text_or_empty(row.node.as_ref().and_then(|node| node.host()))),
        column("id", "id of the node", |row| Cell::text_or_empty(row.node.as_ref().map(|node| node.id))).optional(),
        column("segment,seg", "name of the segment", |row| Cell::Text(name(&row.segment))),
        number("generation,g,gen", "sequence number of its first document", |it| Cell::number(it.generation)),
        number("docs.count,dc,docsCount", "live documents", |it| Cell::number(it.docs)),
        number("docs.deleted,dd,docsDeleted", "deleted documents", |it| Cell::number(it.deleted_docs)),
        number("size,si", "size of its file", |it| Cell::Bytes(it.bytes)),
        number("size.memory,sm,sizeMemory", "bytes of its field data", |it| Cell::number(it.fielddata_bytes)),
        column("committed,ic,isCommitted", "whether its documents are flushed", |row| {
            Cell::text(row.segment.is_flushed)
        }),
        column("searchable,is,isSearchable", "whether searches see it", |_| Cell::text(true)),
        column("version,v,ver", "its format", |row| Cell::Text(version(row.segment.format))),
        column("compound,ico,isCompound", "whether it is one file", |_| Cell::text(true)),
    ]
}
