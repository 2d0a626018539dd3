//! The `fields` of a hit: stored fields, columns, values found in the source, and the results of scripts.

use std::collections::BTreeMap;

use serde_json::Value;
use shoal_dsl::{FetchSpec, FieldRequest};
use shoal_mapping::{Fetcher, Field, FlatKey, Mapping};
use shoal_model::{Error, Result};
use shoal_resources::Budget;
use shoal_rows::FieldId;
use shoal_search::ShardContext;
use shoal_source::write_string;

use super::columns::Format;
use super::document::Document;
use super::write_json;
use crate::search::limits;

/// A request's fields, as one mapping has them.
pub(super) struct Fields<'a> {
    by_name: BTreeMap<&'a str, Shown<'a>>,
    reads_store: bool,
    budget: &'a Budget,
}

struct Shown<'a> {
    id: FieldId,
    stored: bool,
    /// The column is shown once for each time that the field was asked for.
    formats: Vec<Format>,
    /// What this finds in the source is shown instead of the others.
    fetcher: Option<Fetcher<'a>>,
}

impl<'a> Fields<'a> {
    pub fn resolve(spec: &'a FetchSpec, context: &ShardContext<'a>, budget: &'a Budget) -> Result<Self> {
        let (mapping, mut by_name) = (context.mapping, BTreeMap::new());
        let blank = |field: &Field| Shown { id: field.id, stored: false, formats: Vec::new(), fetcher: None };
        if let Some(object) = spec.stored_fields.iter().find(|name| mapping.is_object(name)) {
            return Err(Error::illegal_argument(format!("field [{object}] isn't a leaf field")));
        }
        let stored = spec.stored_fields.iter().flat_map(|pattern| mapping.names_matching(pattern));
        for (name, field) in stored.filter(|(_, field)| field.stored && !field.is_metadata()) {
            by_name.entry(name).or_insert_with(|| blank(field)).stored = true;
        }
        let reads_store = !by_name.is_empty();
        limits::check_columns(context.index, matching(&spec.docvalue_fields, mapping).count())?;
        for (name, field, format) in matching(&spec.docvalue_fields, mapping) {
            by_name.entry(name).or_insert_with(|| blank(field)).formats.push(Format::of(field, format)?);
        }
        for asked in &spec.docvalue_fields {
            if let Some(FlatKey { field, prefix }) = mapping.flat_key(&asked.field) {
                Format::of(field, asked.format.as_deref())?;
                by_name.entry(&asked.field).or_insert_with(|| blank(field)).formats.push(Format::Key(prefix));
            }
        }
        for (name, field, format) in matching(&spec.fields, mapping).filter(|(_, field, _)| !field.is_metadata()) {
            by_name.entry(name).or_insert_with(|| blank(field)).fetcher = Some(mapping.fetcher(field, format)?);
        }
        Ok(Self { by_name, reads_store, budget })
    }

    pub fn reads_store(&self) -> bool {
        self.reads_store || self.by_name.values().any(|shown| shown.fetcher.is_some())
    }

    /// Writes `,"fields":{...}`, unless the document has a value in none of them. `computed` are shown too.
    pub fn write(&self, document: &Document<'_>, computed: Vec<(String, Value)>, out: &mut Vec<u8>) -> Result<()> {
        if self.by_name.is_empty() && computed.is_empty() {
            return Ok(());
        }
        let mut stored: Vec<_> = document.stored_fields().filter(|_| self.reads_store).collect();
        stored.sort_by_key(|(id, _)| *id);
        let start = out.len();
        out.extend_from_slice(b",\"fields\":{");
        for (name, values) in &computed {
            write_string(out, name);
            out.push(b':');
            write_json(out, values);
            out.push(b',');
        }
        for (name, shown) in self.by_name.iter().filter(|(name, _)| computed.iter().all(|(taken, _)| taken != *name)) {
            let start = out.len();
            write_string(out, name);
            out.extend_from_slice(b":[");
            shown.write_values(document, &stored, self.budget, out)?;
            close_list(out, start, b"],");
        }
        close_list(out, start, b"}");
        Ok(())
    }
}

fn matching<'a>(
    requests: &'a [FieldRequest],
    mapping: &'a Mapping,
) -> impl Iterator<Item = (&'a str, &'a Field, Option<&'a str>)> {
    requests.iter().flat_map(|asked| {
        mapping.names_matching(&asked.field).map(|(name, field)| (name, field, asked.format.as_deref()))
    })
}

/// Closes a list whose items each end in a comma, or takes it back to `start` if it has none.
fn close_list(out: &mut Vec<u8>, start: usize, closing: &[u8]) {
    if out.pop() == Some(b',') { out.extend_from_slice(closing) } else { out.truncate(start) }
}

impl Shown<'_> {
    fn write_values(
        &self,
        document: &Document<'_>,
        stored: &[(FieldId, &[u8])],
        budget: &Budget,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if let Some(fetcher) = &self.fetcher
            && let found @ [_, ..] = &fetcher.fetch(document.parsed()?)[..]
        {
            for value in found {
                write_json(out, value);
                out.push(b',');
            }
            return Ok(());
        }
        let from_here = &stored[stored.partition_point(|(id, _)| *id < self.id)..];
        for (_, value) in from_here.iter().take_while(|(id, _)| self.stored && *id == self.id) {
            out.extend_from_slice(value);
            out.push(b',');
        }
        // A nested document shares the sequence number of its root.
        let doc = if self.id == FieldId::SEQ_NO { document.root } else { document.doc };
        self.formats.iter().try_for_each(|format| format.write_column(document.segment, self.id, doc, budget, out))
    }
}
