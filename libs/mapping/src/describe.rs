//! What `_field_caps` and `_mapping/field` say of a mapping's fields.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use shoal_source::glob;

use crate::definition::{FieldDefinition, Property};
use crate::field::Conversion;
use crate::{Field, FieldKind, Mapping};

/// Each metadata field, and whether it is searchable and aggregatable.
const METADATA: [(&str, bool, bool); 12] = [
    ("_data_stream_timestamp", false, false),
    ("_doc_count", false, false),
    ("_feature", false, false),
    ("_field_names", true, false),
    ("_id", true, true),
    ("_ignored", true, false),
    ("_index", true, true),
    ("_nested_path", true, false),
    ("_routing", true, false),
    ("_seq_no", true, true),
    ("_source", false, false),
    ("_version", false, false),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capability {
    pub type_name: &'static str,
    pub searchable: bool,
    pub aggregatable: bool,
    pub meta: BTreeMap<String, String>,
}

impl Capability {
    pub fn new(type_name: &'static str, searchable: bool, aggregatable: bool) -> Self {
        Self { type_name, searchable, aggregatable, meta: BTreeMap::new() }
    }
}

impl Mapping {
    /// The fields that any of the patterns match, and the objects above them.
    pub fn capabilities(&self, patterns: &[String]) -> BTreeMap<String, Capability> {
        let mut found = BTreeMap::new();
        for pattern in patterns {
            for (name, field) in
                self.names_matching(pattern).filter(|(name, field)| !field.is_metadata() || *name != field.name)
            {
                if !found.contains_key(name) {
                    found.insert(name.to_owned(), self.capability(field));
                }
            }
            if let Some(key) = self.flat_key(pattern).filter(|_| !pattern.contains('*')) {
                found.insert(pattern.clone(), self.capability(key.field));
            }
        }
        let paths: Vec<_> =
            self.layout.objects[1..].iter().map(|object| (format!("{}.", object.path), object)).collect();
        for (prefix, object) in paths {
            if found.range(prefix.clone()..).next().is_some_and(|(name, _)| name.starts_with(&prefix)) {
                let type_name = if object.nested.is_some() { "nested" } else { "object" };
                found.insert(object.path.clone(), Capability::new(type_name, false, false));
            }
        }
        for (name, searchable, aggregatable) in metadata_matching(patterns) {
            found.insert(
                name.to_owned(),
                Capability::new(if name == "_doc_count" { "long" } else { name }, searchable, aggregatable),
            );
        }
        found
    }

    fn capability(&self, field: &Field) -> Capability {
        let is_counted = matches!(field.intake.conversion, Some(Conversion::TokenCount { .. }));
        let meta =
            self.definition_of(&field.name).and_then(|(_, definition)| definition.parameters.get("meta")?.as_object());
        let entry = |(key, value): (&String, &Value)| Some((key.clone(), value.as_str()?.to_owned()));
        Capability {
            type_name: if is_counted { "integer" } else { field.type_name },
            searchable: field.indexed && !matches!(field.kind, FieldKind::RankFeatures { .. } | FieldKind::Percolator),
            aggregatable: field.check_doc_values().is_ok() && field.type_name != "flat_object",
            meta: meta.into_iter().flatten().filter_map(entry).collect(),
        }
    }

    /// The `mappings` of `GET _mapping/field`.
    pub fn describe_fields(&self, patterns: &[String], with_defaults: bool) -> Value {
        let named: BTreeMap<_, _> = patterns.iter().flat_map(|pattern| self.names_matching(pattern)).collect();
        let mapping = |(name, field): (&str, &Field)| match self.definition_of(name) {
            Some((leaf, definition)) => json!({leaf: definition.to_json(&self.defaults, with_defaults)}),
            None => json!({name: {"type": field.type_name, "doc_values": field.doc_values}}),
        };
        let mapped = named.into_iter().filter(|(name, field)| !field.is_metadata() || *name != field.name);
        let described = mapped
            .map(|named| (named.0, mapping(named)))
            .chain(metadata_matching(patterns).map(|(name, ..)| (name, json!({}))));
        described.map(|(name, mapping)| (name, json!({"full_name": name, "mapping": mapping}))).collect()
    }

    /// A field's own name and its definition. The subfields that a type adds have none.
    fn definition_of<'n>(&self, name: &'n str) -> Option<(&'n str, &FieldDefinition)> {
        let (mut object, mut rest) = (&self.definition.as_ref()?.object, name);
        loop {
            let (first, after) = rest.split_once('.').unwrap_or((rest, ""));
            match object.properties.get(first) {
                Some(Property::Object(inner)) => (object, rest) = (inner, after),
                _ => break,
            }
        }
        // In a flat object the name may hold dots, so the longest is tried first.
        let ends = [rest.len()].into_iter().chain(rest.rmatch_indices('.').map(|(dot, _)| dot));
        let (end, field) = ends.into_iter().find_map(|end| match object.properties.get(&rest[..end])? {
            Property::Field(field) => Some((end, field)),
            Property::Object(_) => None,
        })?;
        let mut multi_fields = rest[end..].split('.').skip(1);
        multi_fields.try_fold((&rest[..end], field), |(_, field), name| Some((name, field.multi_fields.get(name)?)))
    }
}

fn metadata_matching(patterns: &[String]) -> impl Iterator<Item = (&'static str, bool, bool)> {
    METADATA.into_iter().filter(|(name, ..)| patterns.iter().any(|pattern| glob(pattern, name)))
}
