//! The date that each document of a data stream has exactly one of.

use serde_json::{Value, json};
use shoal_model::{Error, Result};
use shoal_rows::{Entry, FieldId, Row};

use crate::{FieldKind, Mapping};

pub const DEFAULT_TIMESTAMP: &str = "@timestamp";

/// The value of `_data_stream_timestamp` in a mapping.
pub fn timestamp_option(field: &str) -> Value {
    match field {
        DEFAULT_TIMESTAMP => json!({"enabled": true}),
        name => json!({"enabled": true, "timestamp_field": {"name": name}}),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Timestamp<'m> {
    name: &'m str,
    id: FieldId,
}

impl Mapping {
    pub(crate) fn timestamp(&self) -> Result<Option<Timestamp<'_>>> {
        let Some(name) = self.definition.as_ref().and_then(|root| root.timestamp_field.as_deref()) else {
            return Ok(None);
        };
        match self.field(name).filter(|field| matches!(field.kind, FieldKind::Date { .. }) && field.doc_values) {
            Some(field) => Ok(Some(Timestamp { name, id: field.id })),
            None => Err(Error::illegal_argument(format!(
                "the timestamp field [{name}] of a data stream must be a [date] or [date_nanos] with doc values"
            ))),
        }
    }
}

impl Timestamp<'_> {
    pub fn check(self, row: &[u8]) -> Result<()> {
        match Row::new(row).filter(|(field, entry)| *field == self.id && matches!(entry, Entry::Number(_))).count() {
            1 => Ok(()),
            _ => Err(Error::illegal_argument(format!(
                "documents must contain a single-valued timestamp field '{}' of date type",
                self.name
            ))),
        }
    }
}
