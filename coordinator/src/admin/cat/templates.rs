//! `_cat/templates`

use std::sync::Arc;

use shoal_model::{Result, Template, TemplateKind};

use super::table::{Cell, Column, Table};
use crate::Coordinator;
use crate::admin::{read_state, templates};
use crate::http::{Request, Response};

struct Row {
    kind: TemplateKind,
    name: Arc<str>,
    template: Arc<Template>,
}

pub(super) async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let listed = |items: &[String]| Cell::Text(format!("[{}]", items.join(", ")));
    let columns = vec![
        Column::new("name,n", "name of the template", |row: &Row| Cell::text(&row.name)),
        Column::new("index_patterns,t", "indices that it matches", move |row: &Row| listed(&row.template.patterns)),
        Column::new("order,o,p", "its order or priority", |row: &Row| Cell::Number(row.template.rank())),
        Column::new("version,v", "its version", |row: &Row| row.template.version.map_or(Cell::Empty, Cell::Number)),
        Column::new("composed_of,c", "its component templates", move |row: &Row| match row.kind {
            TemplateKind::Legacy => Cell::text(""),
            _ => listed(&row.template.composed_of),
        }),
    ];
    let table = Table::new(columns, &request.params, request.wants_structured)?;
    let (state, names) = (read_state(&coordinator, &request)?, request.params.list("name"));
    let of_kind = |kind| {
        templates::find(&state, kind, &names).into_iter().map(move |(name, template)| Row { kind, name, template })
    };
    let rows: Vec<_> = [TemplateKind::Legacy, TemplateKind::Composable].into_iter().flat_map(of_kind).collect();
    table.respond(&coordinator, &request, rows.len(), move || rows).await
}
