//! `index.sort.*`. Segments stay in the order written, and searches apply the keys.

use serde_json::Value;
use shoal_model::{Error, IndexSettings, Result};
use shoal_rows::FieldId;

use crate::layout::Layout;
use crate::value::java;
use crate::{Field, FieldKind, Mapping, NumberType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexSort {
    pub field: FieldId,
    pub descending: bool,
    /// Whether a document with several values sorts by its greatest.
    pub by_max: bool,
    pub missing_last: bool,
}

/// The settings, each a list.
pub(crate) struct SortSettings {
    fields: Vec<String>,
    orders: Vec<String>,
    modes: Vec<String>,
    missing: Vec<String>,
}

impl SortSettings {
    pub fn new(settings: &IndexSettings) -> Result<Self> {
        let list = |option: &str| match settings.explicit.get(&format!("index.sort.{option}")) {
            Some(Value::Array(items)) => items.iter().map(|item| java::text(item).into()).collect(),
            Some(text) => java::text(text).split(',').map(|item| item.trim().to_owned()).collect(),
            None => Vec::new(),
        };
        let fields: Vec<String> = list("field");
        let beside_fields = |option: &str| match list(option) {
            items if items.is_empty() || items.len() == fields.len() => Ok(items),
            items => Err(Error::illegal_argument(format!(
                "index.sort.field:[{}] index.sort.{option}:[{}], size mismatch",
                fields.join(", "),
                items.join(", ")
            ))),
        };
        Ok(Self {
            orders: beside_fields("order")?,
            modes: beside_fields("mode")?,
            missing: beside_fields("missing")?,
            fields,
        })
    }

    pub fn resolve(&self, layout: &Layout) -> Result<Vec<IndexSort>> {
        let key = |(place, name): (usize, &String)| {
            let choice = |list: &[String], [no, yes]: [&str; 2], what: &str| match list.get(place) {
                Some(word) if !word.eq_ignore_ascii_case(no) && !word.eq_ignore_ascii_case(yes) => {
                    Err(Error::illegal_argument(format!("Illegal {what}:[{word}], must be one of [{yes}, {no}]")))
                }
                word => Ok(word.map(|word| word.eq_ignore_ascii_case(yes))),
            };
            let descending = choice(&self.orders, ["asc", "desc"], "sort order")?.unwrap_or(false);
            Ok(IndexSort {
                descending,
                by_max: choice(&self.modes, ["min", "max"], "index sort mode")?.unwrap_or(descending),
                missing_last: choice(&self.missing, ["_first", "_last"], "missing value")?.unwrap_or(true),
                field: sortable(layout.field(name), name)?.id,
            })
        };
        self.fields.iter().enumerate().map(key).collect()
    }
}

fn sortable<'m>(field: Option<&'m Field>, name: &str) -> Result<&'m Field> {
    let field = field.ok_or_else(|| Error::illegal_argument(format!("unknown index sort field:[{name}]")))?;
    field.check_doc_values().map_err(|cause| {
        Error::illegal_argument(format!("docvalues not found for index sort field:[{name}]")).caused_by(cause)
    })?;
    match field.kind {
        FieldKind::Number(NumberType::HalfFloat | NumberType::ScaledFloat(_) | NumberType::UnsignedLong) => {}
        FieldKind::Number(_) | FieldKind::Boolean | FieldKind::Date { .. } | FieldKind::Ip => return Ok(field),
        FieldKind::Keyword { .. } if field.type_name() != "wildcard" => return Ok(field),
        _ => {}
    }
    Err(Error::illegal_argument(format!("invalid index sort field:[{name}]")))
}

impl Mapping {
    pub fn index_sort(&self) -> &[IndexSort] {
        &self.layout.sort
    }

    /// Refuses to sort a new index by a field that only nested objects have.
    pub fn check_index_sort(&self, index: &str) -> Result<()> {
        let mut fields = self.index_sort().iter().filter_map(|key| self.field_by_id(key.field));
        let Some(Field { name, .. }) = fields.find(|field| field.nested.is_some()) else { return Ok(()) };
        let reason =
            format!("index sorting on nested fields is not supported: found nested sort field [{name}] in [{index}]");
        Err(Error::illegal_argument(reason))
    }
}
