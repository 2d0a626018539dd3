//! A mapping as users write it: read and checked, merged, and written back in OpenSearch's canonical form.

mod check;
mod merge;
mod parameter;
mod read;
mod root;
mod settings;
mod template;
mod types;
mod write;

use std::collections::BTreeMap;

use serde_json::Value;
use shoal_dates::{DateFormat, Locale};
use shoal_model::Result;

pub(crate) use merge::{changed_parameters, changed_type, object_against_field};
pub(crate) use parameter::{invalid, texts};
pub(crate) use settings::{Defaults, Limits};
pub(crate) use template::Template;
pub(crate) use types::{DEFAULT_DATE_FORMAT, Family, FieldType};

/// The names that neither a mapping nor a document may use at the top level.
pub(crate) const METADATA_NAMES: [&str; 12] = [
    "_data_stream_timestamp",
    "_doc_count",
    "_feature",
    "_field_names",
    "_id",
    "_ignored",
    "_index",
    "_nested_path",
    "_routing",
    "_seq_no",
    "_source",
    "_version",
];

/// What errors call the outermost object.
pub(crate) const ROOT_NAME: &str = "_doc";

/// An option that is `None` was never given, and is not shown.
#[derive(Clone, Default)]
pub(crate) struct Root {
    pub object: Object,
    pub meta: Option<Value>,
    pub routing_required: Option<bool>,
    /// The date that each document of a data stream must have one of.
    pub timestamp_field: Option<String>,
    pub source: Option<SourceOptions>,
    /// `_field_names.enabled`. Segments know where each field exists either way.
    pub field_names: Option<bool>,
    pub date_formats: Option<Vec<String>>,
    pub templates: Option<Vec<Template>>,
    pub date_detection: Option<bool>,
    pub numeric_detection: Option<bool>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct SourceOptions {
    pub disabled: bool,
    pub includes: Vec<String>,
    pub excludes: Vec<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Object {
    /// `None` takes the parent's.
    pub dynamic: Option<Dynamic>,
    pub disabled: bool,
    pub nested: Option<Inclusion>,
    /// `disable_objects`: it holds only fields, and a dot is part of a name.
    pub is_flat: bool,
    /// No name holds a dot, unless the object is flat.
    pub properties: BTreeMap<String, Property>,
}

/// Which documents have a nested object's values as well.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Inclusion {
    pub in_parent: bool,
    pub in_root: bool,
}

/// What becomes of a field that the mapping lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dynamic {
    Add,
    Ignore,
    Refuse,
    IgnoreUntemplated,
    RefuseUntemplated,
}

impl Dynamic {
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "true",
            Self::Ignore => "false",
            Self::Refuse => "strict",
            Self::IgnoreUntemplated => "false_allow_templates",
            Self::RefuseUntemplated => "strict_allow_templates",
        }
    }
}

#[derive(Clone)]
pub(crate) enum Property {
    Object(Object),
    Field(FieldDefinition),
}

#[derive(Clone)]
pub(crate) struct FieldDefinition {
    pub field_type: &'static FieldType,
    /// In canonical form, without those that are at their defaults.
    pub parameters: BTreeMap<&'static str, Value>,
    pub multi_fields: BTreeMap<String, FieldDefinition>,
}

impl FieldDefinition {
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.parameters.get(name)?.as_bool()
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.parameters.get(name)?.as_i64()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name)?.as_str()
    }

    pub fn date_format(&self) -> Result<DateFormat> {
        let locale = Locale::find(self.text("locale").unwrap_or_default())?;
        let format = DateFormat::parse_in(self.text("format").unwrap_or(DEFAULT_DATE_FORMAT), locale)?;
        self.text("print_format").map_or(Ok(format.clone()), |spec| Ok(format.printing_as(format.sibling(spec)?)))
    }

    /// The names of a text field's analyzers: for indexing, for searching, and for phrases.
    pub fn analyzer_names(&self, defaults: &Defaults) -> [&str; 3] {
        let search = self.text("search_analyzer").unwrap_or(self.implied_search_analyzer(defaults));
        let quoted = self.text("search_quote_analyzer").unwrap_or(self.implied_quote_analyzer(defaults));
        [self.index_analyzer().unwrap_or("default"), search, quoted]
    }

    fn index_analyzer(&self) -> Option<&str> {
        self.text("analyzer").or((self.field_type.family == Family::Completion).then_some("simple"))
    }

    fn implied_search_analyzer(&self, defaults: &Defaults) -> &str {
        self.index_analyzer().unwrap_or(defaults.search_analyzer)
    }

    fn implied_quote_analyzer(&self, defaults: &Defaults) -> &str {
        let named = self.text("search_analyzer").or(self.index_analyzer());
        named.unwrap_or(defaults.quote_analyzer)
    }
}

pub(crate) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}
