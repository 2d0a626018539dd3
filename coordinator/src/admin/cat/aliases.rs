//! `_cat/aliases`

use std::sync::Arc;

use shoal_model::{Alias, IndexMeta, Result};

use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::{aliases, read_state};
use crate::http::{Request, Response};

struct Row {
    index: Arc<IndexMeta>,
    name: Arc<str>,
}

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let table = Table::new(columns(), &request.params, request.wants_structured)?;
    let found = aliases::find(&*read_state(&coordinator, &request)?, &request)?.indices;
    let count = found.iter().map(|(_, names)| names.len()).sum();
    let rows_of = |(index, names): (Arc<IndexMeta>, Vec<Arc<str>>)| {
        names.into_iter().map(move |name| Row { index: index.clone(), name })
    };
    table.respond(&coordinator, &request, count, move || found.into_iter().flat_map(rows_of).collect()).await
}

fn columns() -> Vec<Column<Row>> {
    let or_dash = |names, description, read: fn(&Alias) -> Option<String>| {
        let cell = move |row: &Row| Cell::Text(row.index.aliases.get(&row.name).and_then(read).unwrap_or("-".into()));
        Column::new(names, description, cell)
    };
    vec![
        Column::new("alias,a", "name of the alias", |row: &Row| Cell::text(&row.name)),
        Column::new("index,i,idx", "index that it points to", |row: &Row| Cell::text(&row.index.name)),
        or_dash("filter,f,fi", "* if it has a filter", |alias| alias.filter.as_ref().map(|_| "*".into())),
        or_dash("routing.index,ri,routingIndex", "routing for writes", |alias| alias.index_routing.clone()),
        or_dash("routing.search,rs,routingSearch", "routing for searches", |alias| alias.search_routing.clone()),
        or_dash("is_write_index,w,isWriteIndex", "whether writes go here", |alias| {
            Some(alias.is_write_index?.to_string())
        }),
    ]
}
