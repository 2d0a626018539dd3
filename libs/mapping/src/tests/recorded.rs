//! Replays requests beside the answers that OpenSearch 3.5 gave to them, which `answers/` holds one case to a line.
//! An answer that is an array is an error and its causes. Where Shoal differs on purpose, its answer comes after.

use serde_json::{Value, json};
use shoal_dates::Zone;
use shoal_model::{Error, IndexSettings, Result};
use shoal_rows::{Entry, FieldId, Row, sortable};

use super::index;
use crate::{Field, FieldKind, GeoPoint, Mapping, NumberCodec, ip, java};

fn cases(lines: &str) -> impl Iterator<Item = Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap())
}

fn answer(result: Result<Value>) -> Value {
    let describe =
        |error: &Error| format!("{}: {}", error.kind().name().trim_end_matches("_exception"), error.reason());
    result.unwrap_or_else(|error| std::iter::successors(Some(&error), |error| error.cause()).map(describe).collect())
}

/// Runs each case's steps on one index, and compares text so that the order of keys counts.
fn replay_mappings(lines: &str, apply: impl Fn(Option<&Mapping>, &Value) -> Result<Mapping>, shown: &str) {
    let settings = IndexSettings::default();
    let mut differences = String::new();
    for case in cases(lines) {
        let mut mapping = None;
        for step in case.as_array().unwrap() {
            let found = answer(apply(mapping.as_ref(), &step[0]).map(|changed| {
                let reloaded = Mapping::from_stored(&changed.to_stored(), &settings).unwrap();
                assert_eq!(reloaded.to_stored(), changed.to_stored());
                mapping.insert(reloaded).to_json().pointer(shown).cloned().unwrap_or_default()
            }));
            let [request, expected, found] = [&step[0], step.get(2).unwrap_or(&step[1]), &found].map(Value::to_string);
            if found != expected {
                differences += &format!("\n{request}\n  expected {expected}\n  found    {found}");
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn fields_are_read_merged_and_shown_as_opensearch_does() {
    let settings = IndexSettings::default();
    let empty = Mapping::empty(&settings).unwrap();
    let put = |mapping: Option<&Mapping>, field: &Value| {
        mapping.unwrap_or(&empty).merge(&json!({"properties": {"f": field}}), &settings)
    };
    replay_mappings(include_str!("answers/fields.jsonl"), put, "/properties/f");
}

#[test]
fn root_options_are_read_merged_and_shown_as_opensearch_does() {
    let settings = IndexSettings::default();
    let put = |mapping: Option<&Mapping>, json: &Value| match mapping {
        None => Mapping::create(json, &settings),
        Some(mapping) => mapping.merge(json, &settings),
    };
    replay_mappings(include_str!("answers/roots.jsonl"), put, "");
}

/// A column's value as `docvalue_fields` shows it.
fn column_value(field: &Field, entry: &Entry<'_>) -> Option<Value> {
    Some(match (&field.kind, entry) {
        (FieldKind::Ip, Entry::Keyword(_, term)) => ip::to_text(term).into(),
        (_, Entry::Keyword(_, term)) => str::from_utf8(term).unwrap().into(),
        (FieldKind::Boolean, &Entry::Number(value)) => (sortable::to_i64(value) == 1).into(),
        (FieldKind::Date { format, .. }, &Entry::Number(value)) => {
            format.format(sortable::to_i64(value), &Zone::UTC).into()
        }
        (_, &Entry::Number(value)) => match field.codec() {
            Some(NumberCodec::I64) => sortable::to_i64(value).into(),
            Some(NumberCodec::U64) => value.into(),
            Some(codec) => codec.to_f64(value).into(),
            None => {
                let GeoPoint { lat, lon } = GeoPoint::from_column(value);
                format!("{}, {}", java::float_text(lat), java::float_text(lon)).into()
            }
        },
        _ => return None,
    })
}

/// The stored values and ignored fields of a row, and the column of its document's first key.
fn describe_row(mapping: &Mapping, row: &[u8], source: &str) -> Value {
    fn push(list: &mut Value, value: Value) {
        *list = list.as_array().into_iter().flatten().cloned().chain([value]).collect();
    }
    let mut found = json!({});
    for (id, entry) in Row::new(row) {
        let Some(field) = mapping.field_by_id(id) else { continue };
        match (column_value(field, &entry), entry) {
            (_, Entry::Stored(json)) => push(&mut found["stored"][&field.name], serde_json::from_slice(json).unwrap()),
            (Some(name), _) if id == FieldId::IGNORED => push(&mut found["ignored"], name),
            (Some(value), _) if source.split('"').nth(1) == Some(&field.name) => push(&mut found["column"], value),
            _ => {}
        }
    }
    found
}

#[test]
fn documents_are_indexed_or_refused_as_opensearch_does() {
    let settings = IndexSettings::default();
    let mut cases = cases(include_str!("answers/documents.jsonl"));
    let mut mapping = Mapping::create(&cases.next().unwrap(), &settings).unwrap();
    let mut differences = String::new();
    for case in cases {
        let (source, expected) = (case[0].as_str().unwrap(), case.get(2).unwrap_or(&case[1]));
        let before = mapping.to_json();
        let found = answer(index(&mut mapping, &settings, source).map(|row| {
            let mut added = mapping.to_json()["properties"].take().as_object().unwrap().clone();
            added.retain(|name, property| before["properties"][name] != *property);
            if added.is_empty() { describe_row(&mapping, &row, source) } else { json!({"added": added}) }
        }));
        if found != *expected {
            differences += &format!("\n{source}\n  expected {expected}\n  found    {found}");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}
