//! Parsing the documents of a batch before its shard is locked, and gathering the fields that they introduce.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use shoal_mapping::{DocumentParser, Mapping, Parsed};
use shoal_model::{Error, IndexMeta, IndexSettings, Result};
use shoal_rpc::documents::{Action, Write};

pub struct Rows {
    pub bytes: Vec<u8>,
    /// For each write, its row or why it has none. The range of an update or a delete is empty.
    pub of_write: Vec<Result<Range<usize>>>,
}

/// The rows of the documents, or else the updates that the mapping needs first.
/// With `refusal`, a document that needs a new field fails with that error instead.
pub fn parse(
    writes: &[Write],
    mapping: &Arc<Mapping>,
    index: &IndexMeta,
    refusal: Option<&Error>,
) -> Result<Rows, Vec<Value>> {
    let source_bytes = writes.iter().map(super::apply::source_len).sum();
    let mut rows = Rows { bytes: Vec::with_capacity(source_bytes), of_write: Vec::with_capacity(writes.len()) };
    let (mut draft, mut updates) = (mapping.clone(), Vec::new());
    // Later documents are read under the fields that earlier ones add, so one round with the master does for all.
    while let Some((next, update)) = parse_until_new_fields(writes, &draft, index, refusal, &mut rows) {
        draft = Arc::new(next);
        updates.push(update);
    }
    if updates.is_empty() { Ok(rows) } else { Err(updates) }
}

fn parse_until_new_fields(
    writes: &[Write],
    mapping: &Mapping,
    index: &IndexMeta,
    refusal: Option<&Error>,
    rows: &mut Rows,
) -> Option<(Mapping, Value)> {
    let mut parser = None;
    for write in &writes[rows.of_write.len()..] {
        let start = rows.bytes.len();
        let parsed = match (&write.action, super::apply::whole_source(write)) {
            (_, None) => Ok(Parsed::Row),
            (action, Some(source)) => {
                let parser = parser.get_or_insert_with(|| primary_parser(mapping));
                if matches!(action, Action::Copy(_)) && super::copy::has_accepted(index) {
                    parser.parse_accepted(&write.id, source, &mut rows.bytes).map(|()| Parsed::Row)
                } else {
                    parse_routed(parser, &write.id, write.routing.as_deref(), source, &mut rows.bytes)
                }
            }
        };
        let row = match parsed {
            Ok(Parsed::Row) => Ok(start..rows.bytes.len()),
            Ok(Parsed::NeedsFields(update)) => match with_fields(mapping, &update, &index.settings, refusal) {
                Ok(next) => {
                    rows.of_write.push(Ok(start..start));
                    return Some((next, update));
                }
                Err(error) => Err(error),
            },
            Err(error) => Err(error),
        };
        rows.of_write.push(row);
    }
    None
}

pub fn primary_parser(mapping: &Mapping) -> DocumentParser<'_> {
    let mut parser = DocumentParser::new(mapping);
    parser.check_queries_with(shoal_search::check_percolator_query);
    parser
}

pub fn parse_routed(
    parser: &mut DocumentParser<'_>,
    id: &str,
    routing: Option<&str>,
    source: &[u8],
    rows: &mut Vec<u8>,
) -> Result<Parsed> {
    let parsed = parser.parse(id, source, rows)?;
    if parsed == Parsed::Row { parser.check_routing(routing).map(|()| parsed) } else { Ok(parsed) }
}

/// What the master will make of an update, so that a document which it would refuse fails alone.
pub fn with_fields(
    mapping: &Mapping,
    update: &Value,
    settings: &IndexSettings,
    refusal: Option<&Error>,
) -> Result<Mapping> {
    refusal.cloned().map_or_else(|| mapping.add_dynamic(update, settings), Err)
}
