//! Reading rows as documents. The server renders the JSON, so every type is as `row_to_json` has it.

use std::collections::HashSet;
use std::pin::pin;

use futures_util::TryStreamExt;
use serde_json::json;
use shoal_model::{Error, Result};
use tokio_postgres::types::{ToSql, Type};

use super::changes::Key;
use super::connection::{Connection, quoted};
use super::table::{Column, Table};
use crate::{BATCH_BYTES, MAX_ITEM_BYTES, Rejection, Sink, Write};

const MOST_ROWS: usize = 1000;
/// Until the size of the rows is known.
const FIRST_ROWS: usize = 64;
const MAX_ID_BYTES: usize = 512;

/// A row that is gone has no document.
type Row = (Key, Option<String>);

pub(super) struct Reader<'a> {
    connection: &'a Connection<'a>,
    sink: &'a dyn Sink,
    /// As many as have lately fitted in a batch.
    rows_at_once: usize,
}

impl<'a> Reader<'a> {
    pub fn new(connection: &'a Connection<'a>, sink: &'a dyn Sink) -> Self {
        Self { connection, sink, rows_at_once: FIRST_ROWS }
    }

    /// Writes the next rows in the order of their keys. Gives the last key and their number, unless there are none.
    pub async fn copy(&mut self, table: &Table, after: Option<&Key>, version: u64) -> Result<Option<(Key, usize)>> {
        let key = list(&table.key, |column, _| of_row(column));
        let bound = list(&table.key, |column, number| format!("${number}::text::{}", column.type_name));
        let filter = after.map(|_| format!("WHERE ({key}) > ({bound})")).unwrap_or_default();
        let sql = format!("{} {filter} ORDER BY {key} LIMIT {}", select(table), self.rows_at_once);
        let (rows, _) = self.read(&sql, after.map_or(&[][..], Vec::as_slice)).await?;
        let reached = rows.last().map(|(key, _)| (key.clone(), rows.len()));
        self.write(rows, version).await;
        Ok(reached)
    }

    /// Writes these rows as they are now, and deletes those that are gone.
    pub async fn refresh(&mut self, table: &Table, mut keys: &[Key], version: u64) -> Result<()> {
        let sql = format!(
            "{} WHERE ({}) IN (SELECT {} FROM ROWS FROM ({}) AS wanted({}))",
            select(table),
            list(&table.key, |column, _| of_row(column)),
            list(&table.key, |column, number| format!("wanted.k{number}::{}", column.type_name)),
            list(&table.key, |_, number| format!("unnest(${number}::text[])")),
            list(&table.key, |_, number| format!("k{number}")),
        );
        while !keys.is_empty() {
            let (some, rest) = keys.split_at(self.rows_at_once.min(keys.len()));
            let column = |place| some.iter().map(|key| key.get(place)).collect::<Vec<_>>();
            let (mut rows, is_whole) = self.read(&sql, &Vec::from_iter((0..table.key.len()).map(column))).await?;
            if !is_whole && some.len() > 1 {
                continue;
            }
            // By their text: a key that went from `1.0` to `1.00` finds its row, but has a new id.
            let found: HashSet<&Key> = rows.iter().map(|(key, _)| key).collect();
            let gone: Vec<Row> =
                some.iter().filter(|key| !found.contains(key)).map(|key| (key.clone(), None)).collect();
            rows.extend(gone);
            self.write(rows, version).await;
            keys = rest;
        }
        Ok(())
    }

    /// A batch of rows, and whether those are all. The query has ended before they are written, so an index in trouble
    /// keeps no lock on the table.
    async fn read(&mut self, sql: &str, params: &[impl ToSql + Sync]) -> Result<(Vec<Row>, bool)> {
        let params: Vec<_> = params.iter().map(|param| param as &(dyn ToSql + Sync)).collect();
        let (connection, mut rows, mut bytes) = (self.connection, Vec::new(), 0);
        let mut stream = pin!(connection.stream(sql, &params).await?);
        while let Some(row) = stream.try_next().await? {
            if bytes >= BATCH_BYTES {
                self.rows_at_once = rows.len().div_ceil(2);
                return Ok((rows, false));
            }
            let (key, document): (Key, String) = (connection.get(&row, 0)?, connection.get(&row, 1)?);
            bytes += document.len() + key.iter().map(String::len).sum::<usize>();
            rows.push((key, Some(document)));
        }
        if bytes < BATCH_BYTES / 2 && rows.len() * 2 > self.rows_at_once {
            self.rows_at_once = MOST_ROWS.min(self.rows_at_once * 2);
        }
        Ok((rows, true))
    }

    async fn write(&self, rows: Vec<Row>, version: u64) {
        let (index, mut writes, mut rejections) = (self.sink.index(), Vec::new(), Vec::new());
        for (key, document) in rows {
            let id = id_of(&key);
            let fault = match &document {
                _ if id.is_empty() || id.len() > MAX_ID_BYTES => {
                    format!("the key takes {} bytes, and an id must have from 1 to {MAX_ID_BYTES}", id.len())
                }
                Some(document) if document.len() > MAX_ITEM_BYTES => {
                    format!("the row takes more than {MAX_ITEM_BYTES} bytes as JSON")
                }
                _ => {
                    writes.push(write_of(index, id, document, version));
                    continue;
                }
            };
            let error = Error::illegal_argument(fault);
            rejections.extend(document.map(|document| Rejection::new(index, Some(id), &error, document.as_bytes())));
        }
        self.sink.reject(rejections).await;
        self.sink.write(&writes).await;
    }
}

fn write_of(index: &str, id: String, document: Option<String>, version: u64) -> Write {
    let verb = if document.is_some() { "index" } else { "delete" };
    let action = json!({verb: {"_index": index, "_id": id, "version": version, "version_type": "external_gte"}});
    let mut lines = format!("{action}\n").into_bytes();
    if let Some(document) = document {
        // A `json` column keeps its line breaks. They are between values, where a space means the same.
        lines.extend(document.bytes().map(|byte| if byte == b'\n' { b' ' } else { byte }).chain([b'\n']));
    }
    Write { index: index.to_owned(), id: Some(id), lines, may_be_repeat: true }
}

/// Different keys have different ids.
fn id_of(key: &[String]) -> String {
    match key {
        [only] => only.clone(),
        parts => Vec::from_iter(parts.iter().map(|part| part.replace('\\', r"\\").replace(':', r"\:"))).join(":"),
    }
}

/// `format` gives a key the text that the log does, which a cast does not.
fn select(table: &Table) -> String {
    let key = list(&table.key, |column, _| format!("format('%s', {})", of_row(column)));
    let fields = list(&table.columns, |column, _| match column.base_type {
        Some(Type::BYTEA) => {
            format!("translate(encode({}, 'base64'), chr(10), '') AS {}", of_row(column), quoted(&column.name))
        }
        _ => of_row(column),
    });
    let document = format!("(SELECT row_to_json(fields.*)::text FROM (SELECT {fields}) AS fields)");
    format!("SELECT ARRAY[{key}], left({document}, {}) FROM ONLY {} AS t", MAX_ITEM_BYTES + 1, table.name)
}

fn of_row(column: &Column) -> String {
    format!("t.{}", quoted(&column.name))
}

/// Numbers start at 1, as those of parameters do.
fn list(columns: &[Column], item: impl Fn(&Column, usize) -> String) -> String {
    Vec::from_iter(columns.iter().zip(1..).map(|(column, number)| item(column, number))).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_key_cannot_run_together() {
        let ids = [["a:b", "c"], ["a", "b:c"], [r"a\", "b:c"], [r"a\:b", "c"]].map(|key| id_of(&key.map(String::from)));
        assert_eq!(ids, [r"a\:b:c", r"a:b\:c", r"a\\:b\:c", r"a\\\:b:c"]);
        assert_eq!(id_of(&["a:b".into()]), "a:b");
    }
}
