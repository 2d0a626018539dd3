//! Tables for `_cat`: choosing columns, sorting rows, and printing them aligned or as JSON.

use std::cmp::Ordering;
use std::time::Duration;

use serde_json::{Map, Value};
use shoal_model::units::{byte_unit, format_bytes, format_time, time_unit};
use shoal_model::{Error, Result};
use shoal_source::glob;

use super::paging::Page;
use crate::Coordinator;
use crate::http::{Params, Request, Response};

pub(super) const PARAMS: &[&str] = &["bytes", "h", "help", "s", "time", "v"];

/// Roughly what a cell takes, as a value and then as output.
const CELL_BYTES: usize = 128;

/// Cells of one column are of one kind, or empty, and sort by their value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cell {
    Empty,
    Text(String),
    Number(i64),
    Hundredths(u64),
    Bytes(u64),
    Time(Duration),
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn number(number: impl TryInto<i64>) -> Self {
        Self::Number(number.try_into().unwrap_or(i64::MAX))
    }

    pub fn decimal(number: f64) -> Self {
        Self::Hundredths((number * 100.0).round() as u64)
    }

    pub fn text_or_empty(text: Option<impl ToString>) -> Self {
        text.map_or(Self::Empty, Self::text)
    }
}

pub(super) struct Column<R> {
    /// The name and then the aliases, with commas between.
    names: String,
    description: String,
    by_default: bool,
    right_aligned: bool,
    from_nodes: bool,
    cell: Box<dyn Fn(&R) -> Cell + Send + Sync>,
}

impl<R> Column<R> {
    pub fn new(
        names: impl Into<String>,
        description: impl Into<String>,
        cell: impl Fn(&R) -> Cell + Send + Sync + 'static,
    ) -> Self {
        let (names, description, cell) = (names.into(), description.into(), Box::new(cell));
        Self { names, description, by_default: true, right_aligned: false, from_nodes: false, cell }
    }

    /// Shown only when `h` asks for it.
    pub fn optional(self) -> Self {
        self.by_default(false)
    }

    pub fn by_default(self, by_default: bool) -> Self {
        Self { by_default, ..self }
    }

    pub fn right(self) -> Self {
        Self { right_aligned: true, ..self }
    }

    /// Its cells come from other nodes, which are asked only if such a column is used.
    pub fn asking_nodes(self) -> Self {
        Self { from_nodes: true, ..self }
    }

    pub fn name(&self) -> &str {
        self.names.split(',').next().unwrap_or_default()
    }
}

pub(super) struct Table<R> {
    columns: Vec<Column<R>>,
    /// Each header as the request spelled it, and its column.
    shown: Vec<(String, usize)>,
    /// Columns, and whether each descends.
    sort: Vec<(usize, bool)>,
    headers: bool,
    help: bool,
    structured: bool,
    byte_unit: Option<u64>,
    time_unit: Option<Duration>,
    page: Option<Page>,
}

impl<R: Send + 'static> Table<R> {
    pub fn new(columns: Vec<Column<R>>, params: &Params, structured: bool) -> Result<Self> {
        Ok(Self {
            shown: choose(&columns, params)?,
            sort: sort_keys(&columns, params)?,
            columns,
            headers: params.flag("v", false)?,
            help: params.flag("help", false)?,
            structured,
            byte_unit: unit(params, "bytes", byte_unit)?,
            time_unit: unit(params, "time", time_unit)?,
            page: None,
        })
    }

    pub fn on_page(self, page: Option<Page>) -> Self {
        Self { page, ..self }
    }

    pub fn needs_nodes(&self) -> bool {
        self.uses(|column| column.from_nodes)
    }

    /// Whether such a column is shown or sorted by.
    pub fn uses(&self, wanted: impl Fn(&Column<R>) -> bool) -> bool {
        let mut used = self.shown.iter().map(|(_, column)| *column).chain(self.sort.iter().map(|(column, _)| *column));
        !self.help && used.any(|column| wanted(&self.columns[column]))
    }

    /// Charges the request for `count` rows before `rows` makes them.
    pub async fn respond(
        self,
        coordinator: &Coordinator,
        request: &Request,
        count: usize,
        rows: impl FnOnce() -> Vec<R> + Send + 'static,
    ) -> Result<Response> {
        if self.help {
            return Ok(Response::text(self.help()));
        }
        let bytes = count * (size_of::<R>() + CELL_BYTES * (self.shown.len() + self.sort.len()));
        request.charge.add(bytes)?;
        let work = move || {
            let cells = self.cells(&rows());
            Ok(if self.structured { Response::json(&self.to_json(cells)) } else { Response::text(self.to_text(cells)) })
        };
        coordinator.compute(bytes, work).await
    }

    /// The sorted rows, printed.
    fn cells(&self, rows: &[R]) -> Vec<Vec<Option<String>>> {
        let cell = |column: usize, row: &R| (self.columns[column].cell)(row);
        let key = |row: &R| self.sort.iter().map(|(column, _)| cell(*column, row)).collect::<Vec<_>>();
        let mut keyed: Vec<_> = rows.iter().map(|row| (key(row), row)).collect();
        keyed.sort_by(|(a, _), (b, _)| {
            let pairs = a.iter().zip(b).zip(&self.sort);
            let mut orders = pairs.map(|((a, b), (_, descends))| if *descends { b.cmp(a) } else { a.cmp(b) });
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        let print = |row| self.shown.iter().map(|(_, column)| self.print(cell(*column, row))).collect();
        keyed.into_iter().map(|(_, row)| print(row)).collect()
    }

    fn print(&self, cell: Cell) -> Option<String> {
        Some(match cell {
            Cell::Empty => return None,
            Cell::Text(text) => text,
            Cell::Number(number) => number.to_string(),
            Cell::Hundredths(number) => format!("{}.{:02}", number / 100, number % 100),
            Cell::Bytes(bytes) => self.byte_unit.map_or_else(|| format_bytes(bytes), |unit| (bytes / unit).to_string()),
            Cell::Time(time) => {
                self.time_unit.map_or_else(|| format_time(time), |unit| (time.as_nanos() / unit.as_nanos()).to_string())
            }
        })
    }

    fn to_json(&self, rows: Vec<Vec<Option<String>>>) -> Value {
        let headers = || self.shown.iter().map(|(header, _)| header.clone());
        let rows = rows.into_iter().map(|row| headers().zip(row.into_iter().map(Value::from)).collect::<Map<_, _>>());
        let Some(Page { subject, next_token }) = &self.page else { return rows.collect() };
        [("next_token", next_token.clone().into()), (subject, rows.collect::<Value>())].into_iter().collect()
    }

    fn to_text(&self, rows: Vec<Vec<Option<String>>>) -> String {
        let headers = self.headers.then(|| self.shown.iter().map(|(header, _)| header.clone()).collect());
        let rows = rows.into_iter().map(|row| row.into_iter().map(Option::unwrap_or_default).collect());
        let right: Vec<bool> = self.shown.iter().map(|(_, column)| self.columns[*column].right_aligned).collect();
        let token =
            self.page.as_ref().map(|page| format!("next_token {}\n", page.next_token.as_deref().unwrap_or("null")));
        align(&headers.into_iter().chain(rows).collect::<Vec<_>>(), &right) + &token.unwrap_or_default()
    }

    fn help(&self) -> String {
        let line = |column: &Column<R>| {
            let aliases = column.names.split_once(',').map_or("", |(_, aliases)| aliases);
            [column.name(), "|", aliases, "|", &column.description].map(str::to_owned).into()
        };
        align(&self.columns.iter().map(line).collect::<Vec<_>>(), &[false; 5])
    }
}

fn unit<T>(params: &Params, name: &str, parse: fn(&str) -> Option<T>) -> Result<Option<T>> {
    let unknown = |text| Error::illegal_argument(format!("unknown unit [{text}] for the parameter [{name}]"));
    params.get(name).map(|text| parse(text).ok_or_else(|| unknown(text))).transpose()
}

fn position<R>(columns: &[Column<R>], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.names.split(',').any(|known| known == name))
}

fn choose<R>(columns: &[Column<R>], params: &Params) -> Result<Vec<(String, usize)>> {
    let named = |wanted: &dyn Fn(&Column<R>) -> bool| {
        let chosen = columns.iter().enumerate().filter(|(_, column)| wanted(column));
        chosen.map(|(place, column)| (column.name().to_owned(), place)).collect::<Vec<_>>()
    };
    let (headers, with_primaries) = (params.list("h"), params.flag("pri", false)?);
    let mut shown = if headers.is_empty() { named(&|column| column.by_default) } else { Vec::new() };
    for header in headers.into_iter().map(str::trim) {
        let chosen = match position(columns, header) {
            Some(place) => vec![(header.to_owned(), place)],
            None if header.contains('*') => named(&|column| column.names.split(',').any(|name| glob(header, name))),
            None => return Err(Error::unsupported(format_args!("the column [{header}]"))),
        };
        for (header, place) in chosen {
            let sibling = format!("pri.{}", columns[place].name());
            let sibling = with_primaries.then(|| Some((format!("pri.{header}"), position(columns, &sibling)?)));
            for entry in [(header.clone(), place)].into_iter().chain(sibling.flatten()) {
                if !shown.contains(&entry) {
                    shown.push(entry);
                }
            }
        }
    }
    Ok(shown)
}

fn sort_keys<R>(columns: &[Column<R>], params: &Params) -> Result<Vec<(usize, bool)>> {
    let mut keys: Vec<(usize, bool)> = Vec::new();
    for key in params.list("s") {
        let name = key.strip_suffix(":desc").or(key.strip_suffix(":asc")).unwrap_or(key);
        let unknown = || Error::illegal_argument(format!("Unable to sort by unknown sort key `{name}`"));
        let column = position(columns, name).ok_or_else(unknown)?;
        if keys.iter().all(|(earlier, _)| *earlier != column) {
            keys.push((column, key.ends_with(":desc")));
        }
    }
    Ok(keys)
}

/// A control character would break the lines, so it is printed as a space.
fn align(rows: &[Vec<String>], right_aligned: &[bool]) -> String {
    let width_of = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..right_aligned.len()).map(width_of).collect();
    let mut text = String::new();
    for row in rows {
        for (column, cell) in row.iter().enumerate() {
            let (padding, is_last) = (widths[column] - cell.chars().count(), column + 1 == row.len());
            let (before, after) = if right_aligned[column] { (padding, 0) } else { (0, padding) };
            text.extend(std::iter::repeat_n(' ', before));
            text.extend(cell.chars().map(|character| if character.is_control() { ' ' } else { character }));
            text.extend(std::iter::repeat_n(' ', if is_last { 0 } else { after + 1 }));
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    type Row = (&'static str, Option<u64>);
    const ROWS: [Row; 3] = [("é\nb", Some(900)), ("a", None), ("longer", Some(10_240))];

    fn table(query: &str) -> Result<Table<Row>> {
        let size = |row: &Row| row.1.map_or(Cell::Empty, Cell::Bytes);
        let columns = vec![
            Column::new("name,n", "its name", |row: &Row| Cell::text(row.0)),
            Column::new("size,sz", "its size", size).right().asking_nodes(),
            Column::new("pri.size", "of primaries", size).right().optional(),
        ];
        Table::new(columns, &Params::from_query(query), false)
    }

    fn text(query: &str) -> String {
        let table = table(query).unwrap();
        table.to_text(table.cells(&ROWS))
    }

    #[test]
    fn columns_align_and_sizes_sort_by_value() {
        assert_eq!(text("v&s=sz:desc"), "name   size\nlonger 10kb\né b    900b\na          \n");
        assert_eq!(text("h=sz,n,n&bytes=kb&s=name"), "   a\n10 longer\n 0 é b\n");
    }

    #[test]
    fn headers_are_as_the_request_spelled_them() {
        let table = table("h=na*,sz&pri&s=size").unwrap();
        assert_eq!(table.to_json(table.cells(&ROWS))[0], json!({"name": "a", "sz": null, "pri.sz": null}));
    }

    #[test]
    fn shards_are_asked_only_for_a_column_that_is_used() {
        let needs = |query| table(query).unwrap().needs_nodes();
        assert_eq!(["", "h=n", "h=n&s=size", "help"].map(needs), [true, false, true, false]);
    }

    #[test]
    fn unknown_columns_and_units_are_refused() {
        for query in ["h=zz", "s=zz", "bytes=zz", "time=zz"] {
            assert!(table(query).is_err_and(|error| error.reason().contains("zz")), "{query}");
        }
    }
}
