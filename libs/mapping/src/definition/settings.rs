//! What a mapping takes from its index's settings.

use std::collections::BTreeMap;

use shoal_analysis::Analyzers;
use shoal_model::{Error, IndexSettings, Result};
use shoal_rows::MAX_TERM_BYTES;
use shoal_source::MAX_DOCUMENT_DEPTH;

use crate::index_sort::SortSettings;
use crate::similarity::{Scoring, similarities};
use crate::value::java;

pub(crate) struct Defaults {
    pub analyzers: Analyzers,
    /// The name of the search analyzer of a field that names no analyzer.
    pub search_analyzer: &'static str,
    pub quote_analyzer: &'static str,
    pub similarities: BTreeMap<String, Scoring>,
    pub sort: SortSettings,
    pub coerce: bool,
    pub ignore_malformed: bool,
    pub limits: Limits,
}

impl Defaults {
    pub fn new(settings: &IndexSettings) -> Result<Self> {
        let analyzers = Analyzers::new(settings)?;
        let defined = |name: &'static str| analyzers.get(name).map(|_| name);
        let search_analyzer = defined("default_search").unwrap_or("default");
        Ok(Self {
            search_analyzer,
            quote_analyzer: defined("default_search_quoted").unwrap_or(search_analyzer),
            analyzers,
            similarities: similarities(settings)?,
            sort: SortSettings::new(settings)?,
            coerce: settings.coerce,
            ignore_malformed: settings.ignore_malformed,
            limits: Limits {
                fields: settings.total_fields_limit,
                depth: settings.depth_limit.min(Limits::WIDEST.depth),
                name_length: settings.field_name_length_limit,
                nested_fields: settings.nested_fields_limit,
                nested_objects: settings.nested_objects_limit,
            },
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Of objects, fields and multi-fields together.
    pub fields: usize,
    /// Of objects, counting the root; and in a document, of arrays too.
    pub depth: usize,
    /// Of the last part of a name.
    pub name_length: usize,
    pub nested_fields: usize,
    /// In one document.
    pub nested_objects: usize,
}

impl Limits {
    /// Whatever the settings say, objects and arrays together must stay within a document's depth.
    pub const WIDEST: Self = Self {
        fields: usize::MAX,
        depth: MAX_DOCUMENT_DEPTH / 2,
        name_length: usize::MAX,
        nested_fields: usize::MAX,
        nested_objects: usize::MAX,
    };

    /// Whether an error is one of the checks here.
    pub fn refused(error: &Error) -> bool {
        error.reason().starts_with("Limit of ")
            || error.reason().starts_with("Field name [") && error.reason().ends_with("characters")
    }

    pub fn check_fields(self, count: usize) -> Result<()> {
        if count > self.fields {
            return Err(Error::illegal_argument(format!("Limit of total fields [{}] has been exceeded", self.fields)));
        }
        Ok(())
    }

    pub fn check_nested_fields(self, count: usize) -> Result<()> {
        if count > self.nested_fields {
            return Err(Error::illegal_argument(format!(
                "Limit of nested fields [{}] has been exceeded",
                self.nested_fields
            )));
        }
        Ok(())
    }

    /// Checks an object whose path has `level` names.
    pub fn check_depth(self, level: usize, path: &str) -> Result<()> {
        if level >= self.depth {
            let reason =
                format!("Limit of mapping depth [{}] has been exceeded due to object field [{path}]", self.depth);
            return Err(Error::illegal_argument(reason));
        }
        Ok(())
    }

    /// A full name must fit in a term, since `_ignored` holds names.
    pub fn check_name(self, path: &str, name: &str) -> Result<()> {
        if java::is_longer_than(name, self.name_length) {
            let reason = format!("Field name [{name}] is longer than the limit of [{}] characters", self.name_length);
            return Err(Error::illegal_argument(reason));
        }
        if path.len() > MAX_TERM_BYTES {
            let start = &path[..path.floor_char_boundary(64)];
            let reason = format!("Limit of field name length [{MAX_TERM_BYTES}] has been exceeded by [{start}...]");
            return Err(Error::illegal_argument(reason));
        }
        Ok(())
    }
}
