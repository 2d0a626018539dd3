mod bounds;
mod documents;
mod dynamic;
mod mappings;
mod nested;
mod recorded;
mod types;

use serde_json::{Value, json};
use shoal_model::{IndexSettings, Result};

use shoal_rows::{Entry, Row};

use crate::{DocumentParser, Mapping, Parsed};

fn mapping_of(properties: Value) -> Mapping {
    Mapping::create(&json!({"properties": properties}), &IndexSettings::default()).unwrap()
}

/// Parses a document as a shard does, growing the mapping if need be, and returns its row.
fn index(mapping: &mut Mapping, settings: &IndexSettings, source: impl AsRef<[u8]>) -> Result<Vec<u8>> {
    let mut row = Vec::new();
    let parsed = DocumentParser::new(mapping).parse("1", source.as_ref(), &mut row);
    assert!(parsed == Ok(Parsed::Row) || row.is_empty(), "part of a row was left behind");
    if let Parsed::NeedsFields(fields) = parsed? {
        *mapping = mapping.add_dynamic(&fields, settings).unwrap();
        assert_eq!(DocumentParser::new(mapping).parse("1", source.as_ref(), &mut row), Ok(Parsed::Row));
    }
    Ok(row)
}

/// Each document of a row as its entries, parted by spaces: `field:term@position`, `field=term` or `field#number`.
fn shown(mapping: &Mapping, row: &[u8]) -> Vec<String> {
    let mut documents = vec![Vec::new()];
    for (id, entry) in Row::new(row) {
        let name = mapping.field_by_id(id).map_or("?", |field| &field.name);
        let entries = documents.last_mut().unwrap();
        match entry {
            Entry::Text(_, tokens) => {
                entries.extend(tokens.map(|token| format!("{name}:{}@{}", token.term.escape_ascii(), token.position)))
            }
            Entry::Keyword(_, term) => entries.push(format!("{name}={}", term.escape_ascii())),
            Entry::Number(value) => entries.push(format!("{name}#{}", value & !(1 << 63))),
            Entry::Stored(json) => entries.push(format!("{name}>{}", json.escape_ascii())),
            Entry::EndOfChild => documents.push(Vec::new()),
        }
    }
    documents.into_iter().map(|entries| entries.join(" ")).collect()
}

fn indexed(mapping: &mut Mapping, source: Value) -> Result<Vec<String>> {
    index(mapping, &IndexSettings::default(), source.to_string()).map(|row| shown(mapping, &row))
}

fn settings_of(json: Value) -> IndexSettings {
    IndexSettings::from_json(&json).unwrap()
}
