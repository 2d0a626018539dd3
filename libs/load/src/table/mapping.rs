//! Makes the columns and the index's mapping agree before any row is sent. Dynamic mapping would go by the first row
//! alone, and would keep decimals to seven digits.

use serde_json::{Map, Value, json};

use super::cell::Reading;
use super::column::{Column, Example, Survey};
use crate::Result;
use crate::client::Client;
use crate::report::Report;

const WHOLE_NUMBER_TYPES: [&str; 5] = ["byte", "short", "integer", "long", "unsigned_long"];
const TEXT_TYPES: [&str; 5] = ["text", "keyword", "wildcard", "match_only_text", "ip"];

pub(super) fn agree(surveys: Vec<Survey>, client: &Client, report: &Report) -> Result<Vec<Column>> {
    let mappings = fetch_or_create(client)?;
    let mut additions = Map::new();
    let mut columns = Vec::new();
    for survey in surveys {
        columns.push(match mappings.iter().find_map(|mapping| field(mapping, &survey.name)) {
            Some(field) => fit(survey, field, &client.index, report)?,
            None => {
                let column = survey.conclude(report);
                additions.insert(column.name.clone(), definition(&column));
                column
            }
        });
    }
    if !additions.is_empty() && mappings.iter().all(takes_new_fields) {
        let body = json!({"properties": additions}).to_string();
        client.send("PUT", "/_mapping", body.as_bytes())?.success(&format!("map the columns in {}", client.index))?;
    }
    Ok(columns)
}

/// One mapping for an index, and any number for an alias.
fn fetch_or_create(client: &Client) -> Result<Vec<Value>> {
    let mut answer = client.send("GET", "/_mapping", &[])?;
    if answer.status == 404 {
        let created = client.send("PUT", "", b"{}")?;
        if created.json()["error"]["type"] != "resource_already_exists_exception" {
            created.success(&format!("create {}", client.index))?;
        }
        answer = client.send("GET", "/_mapping", &[])?;
    }
    let indices = answer.success(&format!("get the mapping of {}", client.index))?.json();
    Ok(indices.as_object().into_iter().flat_map(Map::values).map(|index| index["mappings"].clone()).collect())
}

fn field<'m>(mapping: &'m Value, name: &str) -> Option<&'m Value> {
    name.split('.').try_fold(mapping, |object, part| object["properties"].get(part))
}

/// An index that has its own rules for new fields is left to them.
fn takes_new_fields(mapping: &Value) -> bool {
    let dynamic = &mapping["dynamic"];
    (dynamic.is_null() || dynamic == true || dynamic == "true") && mapping.get("dynamic_templates").is_none()
}

fn fit(survey: Survey, field: &Value, index: &str, report: &Report) -> Result<Column> {
    let kind = field["type"].as_str().unwrap_or("object");
    let takes_text = TEXT_TYPES.contains(&kind) || field.get("format").is_some();
    let column = if takes_text { survey.into_text() } else { survey.conclude(report) };
    match &column.first_fraction {
        Some(Example { place, cell }) if WHOLE_NUMBER_TYPES.contains(&kind) => Err(format!(
            "{place}: [{cell}] would lose its fraction, because {index} maps [{}] as {kind}; load into a new index",
            column.name
        )),
        _ => Ok(column),
    }
}

fn definition(column: &Column) -> Value {
    match column.reading {
        None => json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}),
        Some(Reading::Boolean) => json!({"type": "boolean"}),
        Some(Reading::Date(_)) => json!({"type": "date"}),
        Some(Reading::Number(_)) => json!({"type": if column.first_fraction.is_some() { "double" } else { "long" }}),
    }
}
