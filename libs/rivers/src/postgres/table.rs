//! What the catalog says of the table.

use serde_json::{Map, Value, json};
use shoal_model::{Error, Result};
use tokio_postgres::types::Type;
use xxhash_rust::xxh3::xxh3_64;

use super::Postgres;
use super::connection::{Connection, quoted};

const TABLE: &str = "
    SELECT c.oid, c.relkind = 'r' AND c.relpersistence = 'p', i.indexrelid IS NOT NULL,
        c.relreplident = 'f' OR coalesce(i.indimmediate AND (c.relreplident = 'd' OR i.indisreplident), false),
        pg_catalog.row_security_active(c.oid)
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND i.indisprimary
    WHERE n.nspname::text = $1 AND c.relname::text = $2";

/// `conkey` lacks the columns that the index merely includes.
const COLUMNS: &str = "
    SELECT a.attname::text, pg_catalog.format_type(a.atttypid, a.atttypmod),
        CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END, a.attnum,
        pg_catalog.array_position(k.conkey, a.attnum), a.attgenerated <> '',
        pg_catalog.has_column_privilege(a.attrelid, a.attnum, 'SELECT')
    FROM pg_catalog.pg_attribute a
    JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = a.attrelid AND k.contype = 'p'
    WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attnum";

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    /// As SQL spells it.
    pub type_name: String,
    /// That of a domain is the one under it. `None` unless it is built in.
    pub base_type: Option<Type>,
    number: i16,
}

pub(super) struct Table {
    pub oid: u32,
    /// Quoted, with its schema.
    pub name: String,
    pub key: Vec<Column>,
    /// Those that documents have.
    pub columns: Vec<Column>,
}

impl Table {
    /// Refuses one whose changes cannot be followed. Publishing some of those would make their owner's updates fail.
    pub async fn describe(connection: &Connection<'_>, source: &Postgres) -> Result<Self> {
        let name = format!("{}.{}", quoted(&source.schema), quoted(&source.table));
        let unfit = |why: &str| Error::illegal_argument(format!("the table {name} {why}"));
        let found = connection.rows(TABLE, &[&source.schema, &source.table]).await?;
        let missing = || unfit("does not exist. [schema] and [table] are exact names, without quotes");
        let row = found.first().ok_or_else(missing)?;
        for (column, wanted, why) in [
            (1, true, "is not an ordinary table. A view, or a partitioned, foreign or unlogged table is not supported"),
            (2, true, "has no primary key, which a document needs as its id"),
            (
                3,
                true,
                "does not log its primary key. Give it REPLICA IDENTITY DEFAULT, or FULL if the key is deferrable",
            ),
            (4, false, "has row-level security, which would hide rows. Give the role BYPASSRLS"),
        ] {
            if connection.get::<bool>(row, column)? != wanted {
                return Err(unfit(why));
            }
        }
        let (oid, mut key, mut columns) = (connection.get(row, 0)?, Vec::new(), Vec::new());
        for row in connection.rows(COLUMNS, &[&oid]).await? {
            let column = Column {
                name: connection.get(&row, 0)?,
                type_name: connection.get(&row, 1)?,
                base_type: Type::from_oid(connection.get(&row, 2)?),
                number: connection.get(&row, 3)?,
            };
            let place_in_key: Option<i32> = connection.get(&row, 4)?;
            let is_wanted = source.columns.as_ref().is_none_or(|names| names.contains(&column.name));
            if place_in_key.is_some() && connection.get(&row, 5)? {
                return Err(unfit(&format!(
                    "has the generated column [{}] in its key, which is not logged",
                    column.name
                )));
            }
            if (is_wanted || place_in_key.is_some()) && !connection.get::<bool>(&row, 6)? {
                return Err(unfit(&format!("has the column [{}], on which the role lacks SELECT", column.name)));
            }
            key.extend(place_in_key.map(|place| (place, column.clone())));
            columns.extend(is_wanted.then_some(column));
        }
        if let Some(absent) = source.columns.iter().flatten().find(|name| columns.iter().all(|it| it.name != **name)) {
            return Err(unfit(&format!("has no column [{absent}]")));
        }
        key.sort_by_key(|(place, _)| *place);
        Ok(Self { oid, name, key: key.into_iter().map(|(_, column)| column).collect(), columns })
    }

    /// If this changes, so do the ids.
    pub fn identity(&self) -> String {
        format!("{}/{}", self.oid, fingerprint(&self.key))
    }

    /// If this changes, so does every document, and the log does not tell.
    pub fn shape(&self) -> String {
        fingerprint(&self.columns)
    }

    /// The columns that a first value would mislead about: `1` in a float, or `2024-01-01` in a text.
    pub fn fields(&self) -> Map<String, Value> {
        let field = |column: &Column| {
            let mapping = match *column.base_type.as_ref()? {
                Type::FLOAT4 | Type::FLOAT8 | Type::NUMERIC => json!({"type": "double"}),
                Type::FLOAT4_ARRAY | Type::FLOAT8_ARRAY | Type::NUMERIC_ARRAY => json!({"type": "double"}),
                Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::TEXT_ARRAY | Type::VARCHAR_ARRAY => {
                    json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}})
                }
                Type::BYTEA => json!({"type": "binary"}),
                _ => return None,
            };
            (!column.name.contains('.') && !column.name.starts_with('_')).then(|| (column.name.clone(), mapping))
        };
        self.columns.iter().filter_map(field).collect()
    }
}

fn fingerprint(columns: &[Column]) -> String {
    let text: String = columns.iter().map(|it| format!("{}\0{}\0{}\0", it.number, it.name, it.type_name)).collect();
    format!("{:016x}", xxh3_64(text.as_bytes()))
}
