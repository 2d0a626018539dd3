//! An index's mapping: changing it and storing it.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_analysis::{Analyzer, Analyzers};
use shoal_model::{Error, ErrorKind, IndexSettings, Result};

use crate::compile::{check_references, compile};
use crate::definition::{Defaults, Limits, Root};
use crate::layout::Layout;
use crate::{Field, FieldKind, Join};

const STORED_VERSION: u32 = 1;

/// Immutable: a change gives a new one, in which every field keeps its number.
pub struct Mapping {
    /// `None` until a mapping is first given, which alone may set what cannot be updated.
    pub(crate) definition: Option<Root>,
    pub(crate) defaults: Arc<Defaults>,
    pub(crate) layout: Layout,
}

impl Mapping {
    /// Fails if the settings describe analyzers that cannot be built.
    pub fn empty(settings: &IndexSettings) -> Result<Self> {
        Self::compile(None, &[], Arc::new(Defaults::new(settings)?))
    }

    /// The mapping of a new index. It differs from merging into [`Self::empty`] only in how errors are worded.
    pub fn create(json: &Value, settings: &IndexSettings) -> Result<Self> {
        if is_under_a_type(json) {
            return Err(Error::illegal_argument("The mapping definition cannot be nested under a type"));
        }
        let defaults = Defaults::new(settings)?;
        let root = Root::read(json, &defaults, defaults.limits).map_err(|cause| match cause {
            _ if Limits::refused(&cause) => cause,
            _ => Error::new(ErrorKind::MapperParsing, format!("Failed to parse mapping [_doc]: {}", cause.reason()))
                .caused_by(cause),
        })?;
        Self::compile_checked(root, &[], Arc::new(defaults))
    }

    /// Applies the body of `PUT _mapping`.
    pub fn merge(&self, json: &Value, settings: &IndexSettings) -> Result<Self> {
        if is_under_a_type(json) {
            return Err(Error::illegal_argument("Types cannot be provided in put mapping requests"));
        }
        self.update(json, Arc::new(Defaults::new(settings)?), Root::merge)
    }

    /// For a rebuild: each field that `json` gives takes the place of its namesake, and the fields are numbered anew.
    pub fn overlay(&self, json: &Value, settings: &IndexSettings) -> Result<Self> {
        if is_under_a_type(json) {
            return Err(Error::illegal_argument("Types cannot be provided in put mapping requests"));
        }
        let defaults = Defaults::new(settings)?;
        let mut root = Root::read(&self.to_json(), &defaults, Limits::WIDEST)?;
        let mut new = Root::read(json, &defaults, defaults.limits)?;
        root.object.overlay(std::mem::take(&mut new.object), json);
        root.merge_options(new)?;
        Self::compile_checked(root, &[], Arc::new(defaults))
    }

    /// Adds the fields that [`crate::Parsed::NeedsFields`] asks for. Those that exist by now stay as they are.
    pub fn add_dynamic(&self, json: &Value, settings: &IndexSettings) -> Result<Self> {
        self.add_dynamic_under(json, Arc::new(Defaults::new(settings)?))
    }

    pub(crate) fn add_dynamic_under(&self, json: &Value, defaults: Arc<Defaults>) -> Result<Self> {
        self.update(json, defaults, |root, new| {
            root.object.add_missing(new.object);
            Ok(())
        })
    }

    fn update(&self, json: &Value, defaults: Arc<Defaults>, merge: fn(&mut Root, Root) -> Result<()>) -> Result<Self> {
        let new = Root::read(json, &defaults, defaults.limits)?;
        let root = match self.definition.clone() {
            Some(mut root) => merge(&mut root, new).map(|()| root)?,
            None => new,
        };
        Self::compile_checked(root, &self.numbered_names(), defaults)
    }

    fn compile_checked(root: Root, numbered: &[&str], defaults: Arc<Defaults>) -> Result<Self> {
        let mapping = Self::compile(Some(root), numbered, defaults)?;
        mapping.defaults.limits.check_fields(mapping.layout.size())?;
        mapping.defaults.limits.check_nested_fields(mapping.layout.nested.len())?;
        check_references(&mapping.layout)?;
        mapping.timestamp()?;
        Ok(mapping)
    }

    fn compile(definition: Option<Root>, numbered: &[&str], defaults: Arc<Defaults>) -> Result<Self> {
        let layout = compile(definition.as_ref().unwrap_or(&Root::default()), numbered, &defaults)?;
        Ok(Self { definition, defaults, layout })
    }

    /// Reads [`Self::to_stored`]'s text. Limits are not applied: they may have been lowered since.
    pub fn from_stored(stored: &str, settings: &IndexSettings) -> Result<Self> {
        let damaged = || Error::corrupt("the stored mapping cannot be read");
        let stored: Value = serde_json::from_str(stored).map_err(|_| damaged())?;
        let version = stored["version"].as_u64().and_then(|version| version.try_into().ok()).ok_or_else(damaged)?;
        if version > STORED_VERSION {
            return Err(Error::format_too_new("the stored mapping", version, STORED_VERSION));
        }
        let names = stored["fields"].as_array().and_then(|names| names.iter().map(Value::as_str).collect());
        let names: Vec<&str> = names.ok_or_else(damaged)?;
        let defaults = Defaults::new(settings)?;
        let definition = match &stored["mapping"] {
            Value::Null => None,
            json => Some(Root::read(json, &defaults, Limits::WIDEST)?),
        };
        let mapping = Self::compile(definition, &names, Arc::new(defaults))?;
        if mapping.numbered_names() == names { Ok(mapping) } else { Err(damaged()) }
    }

    /// The definition, and the names of the fields in the order of their numbers. Equal mappings give equal text.
    pub fn to_stored(&self) -> String {
        let mapping = self.definition.as_ref().map(|root| root.to_json(&self.defaults));
        json!({"version": STORED_VERSION, "fields": self.numbered_names(), "mapping": mapping}).to_string()
    }

    fn numbered_names(&self) -> Vec<&str> {
        self.layout.mapped.iter().map(|field| field.name.as_str()).collect()
    }

    /// The value of `mappings` in `GET _mapping`.
    pub fn to_json(&self) -> Value {
        self.definition.as_ref().map_or_else(|| json!({}), |root| root.to_json(&self.defaults))
    }

    pub fn source_enabled(&self) -> bool {
        self.definition.as_ref().and_then(|root| root.source.as_ref()).is_none_or(|source| !source.disabled)
    }

    /// What a response may show of a stored source. The whole is kept, since other copies are rebuilt from it.
    pub fn visible_source<'s>(&self, stored: &'s [u8]) -> Result<Option<Cow<'s, [u8]>>> {
        match &self.layout.source_filter {
            _ if !self.source_enabled() || stored.is_empty() => Ok(None),
            None => Ok(Some(stored.into())),
            Some(filter) => {
                let mut kept = Vec::new();
                filter.apply(stored, &mut kept).map(|()| Some(kept.into()))
            }
        }
    }

    pub fn join(&self) -> Option<&Join> {
        self.layout.join.as_ref()
    }

    pub fn routing_required(&self) -> bool {
        self.definition.as_ref().and_then(|root| root.routing_required).unwrap_or(false)
    }

    /// What turns a field's values into terms, and the gap between the positions of two values.
    pub fn index_analyzer(&self, field: &Field) -> Option<(Arc<Analyzer>, u32)> {
        match &field.kind {
            FieldKind::Text { analyzer, position_increment_gap, .. } => {
                Some((analyzer.clone(), *position_increment_gap))
            }
            FieldKind::Keyword { normalizer, .. } => {
                Some((normalizer.clone().or_else(|| self.analyzers().get("keyword"))?, 0))
            }
            FieldKind::Completion(completion) => Some((completion.analyzer.clone(), 0)),
            _ => None,
        }
    }

    pub fn analyzers(&self) -> &Analyzers {
        &self.defaults.analyzers
    }
}

fn is_under_a_type(json: &Value) -> bool {
    json.as_object().is_some_and(|members| members.len() == 1 && members.contains_key("_doc"))
}

impl std::fmt::Debug for Mapping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.to_stored())
    }
}
