//! Applying a new definition over an old one.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

use super::parameter::{Parameter, Update};
use super::{Family, FieldDefinition, Object, Property, ROOT_NAME, Root, SourceOptions, join};
use crate::join::Relations;
use crate::value::java;

pub(crate) fn changed_type(path: &str, old: &str, new: &str) -> Error {
    Error::illegal_argument(format!("mapper [{path}] cannot be changed from type [{old}] to [{new}]"))
}

pub(crate) fn object_against_field(path: &str) -> Error {
    Error::illegal_argument(format!("can't merge a non object mapping [{path}] with an object mapping"))
}

pub(super) fn changed_nesting(was_nested: bool) -> Error {
    let change = if was_nested { "nested to non-nested" } else { "non-nested to nested" };
    Error::illegal_argument(format!("cannot change object mapping from {change}"))
}

pub(super) fn object_in_flat_object(path: &str, parent: &str, kind: ErrorKind) -> Error {
    let parent = if parent.is_empty() { ROOT_NAME } else { parent };
    let reason = format!(
        "Field mapping conflict: Cannot add nested object field [{path}] when disable_objects is enabled for [{parent}]. \
         With disable_objects=true, all fields must use flat field notation (e.g., 'field.name' as a single field) \
         rather than nested object structures."
    );
    Error::new(kind, reason)
}

/// Each change is a parameter's name, its old value and its new one.
pub(crate) fn changed_parameters(path: &str, changes: &[(&str, String, String)]) -> Error {
    let describe = |(name, old, new): &(&str, String, String)| {
        format!("\n\tCannot update parameter [{name}] from [{old}] to [{new}]")
    };
    let list: String = changes.iter().map(describe).collect();
    Error::illegal_argument(format!("Mapper for [{path}] conflicts with existing mapper:{list}"))
}

impl Root {
    pub fn merge(&mut self, mut new: Self) -> Result<()> {
        let object = std::mem::take(&mut new.object);
        self.merge_options(new)?;
        self.object.merge(object, "")
    }

    /// All but the properties.
    pub fn merge_options(&mut self, new: Self) -> Result<()> {
        if let Some(new) = &new.source {
            let shown = |source: &SourceOptions| {
                let list = |patterns: &[String]| format!("[{}]", patterns.join(", "));
                [(!source.disabled).to_string(), list(&source.includes), list(&source.excludes)]
            };
            let pairs = shown(&self.source.clone().unwrap_or_default()).into_iter().zip(shown(new));
            let options = ["enabled", "includes", "excludes"].into_iter().zip(pairs);
            let changes: Vec<_> =
                options.filter(|(_, (old, new))| old != new).map(|(name, (old, new))| (name, old, new)).collect();
            if !changes.is_empty() {
                return Err(changed_parameters("_source", &changes));
            }
        }
        let was_required = self.routing_required.unwrap_or(false);
        if new.routing_required == Some(!was_required) {
            return Err(changed_parameters(
                "_routing",
                &[("required", was_required.to_string(), (!was_required).to_string())],
            ));
        }
        if new.timestamp_field.is_some() && new.timestamp_field != self.timestamp_field {
            let shown = |name: &Option<String>| name.clone().unwrap_or("null".into());
            let change = ("timestamp_field", shown(&self.timestamp_field), shown(&new.timestamp_field));
            return Err(changed_parameters("_data_stream_timestamp", &[change]));
        }
        self.field_names = new.field_names.or(self.field_names);
        self.meta = new.meta.or(self.meta.take());
        self.date_formats = new.date_formats.or(self.date_formats.take());
        self.templates = new.templates.or(self.templates.take());
        self.date_detection = new.date_detection.or(self.date_detection);
        self.numeric_detection = new.numeric_detection.or(self.numeric_detection);
        Ok(())
    }
}

impl Object {
    fn merge(&mut self, new: Self, path: &str) -> Result<()> {
        let name = if path.is_empty() { ROOT_NAME } else { path };
        let fixed = |parameter: &str, place: &str| {
            Err(Error::new(ErrorKind::Mapper, format!("the [{parameter}] parameter can't be updated {place}")))
        };
        match (self.nested, new.nested) {
            (Some(_), None) | (None, Some(_)) => return Err(changed_nesting(self.nested.is_some())),
            (Some(old), Some(new)) if old != new => {
                let parameter = if old.in_parent != new.in_parent { "include_in_parent" } else { "include_in_root" };
                return fixed(parameter, "on a nested object mapping");
            }
            _ if self.disabled != new.disabled => return fixed("enabled", &format!("for the object mapping [{name}]")),
            _ if new.is_flat && !self.is_flat => {
                return fixed("disable_objects", &format!("for the object mapping [{name}]"));
            }
            _ => {}
        }
        if self.is_flat
            && let Some((inner, _)) =
                new.properties.iter().find(|(_, property)| matches!(property, Property::Object(_)))
        {
            return Err(object_in_flat_object(&join(path, inner), path, ErrorKind::IllegalArgument));
        }
        self.dynamic = new.dynamic.or(self.dynamic);
        merge_children(&mut self.properties, new.properties, path, Property::merge)
    }

    /// Takes the fields of `new` in place of its own. An object changes only in what `json` spells out, so that naming
    /// one on the way to a field does not undo its nesting.
    pub fn overlay(&mut self, new: Self, json: &Value) {
        if json.get("type").is_some() {
            self.nested = new.nested;
        }
        if json.get("enabled").is_some() {
            self.disabled = new.disabled;
        }
        self.dynamic = new.dynamic.or(self.dynamic);
        for (name, new) in new.properties {
            match (self.properties.get_mut(&name), new) {
                (Some(Property::Object(old)), Property::Object(new)) => old.overlay(new, &json["properties"][&name]),
                (_, new) => drop(self.properties.insert(name, new)),
            }
        }
    }

    /// Takes the properties that it lacks, at any depth, and changes none that it has.
    pub fn add_missing(&mut self, new: Self) {
        for (name, new) in new.properties {
            match (self.properties.get_mut(&name), new) {
                (Some(Property::Object(old)), Property::Object(new)) => old.add_missing(new),
                (Some(_), _) => {}
                (None, new) => drop(self.properties.insert(name, new)),
            }
        }
    }
}

impl Property {
    fn merge(&mut self, new: Self, path: &str) -> Result<()> {
        match (self, new) {
            (Self::Object(old), Self::Object(new)) => old.merge(new, path),
            (Self::Field(old), Self::Field(new)) => old.merge(new, path),
            _ => Err(object_against_field(path)),
        }
    }
}

impl FieldDefinition {
    pub(super) fn merge(&mut self, mut new: Self, path: &str) -> Result<()> {
        if self.field_type.name != new.field_type.name {
            return Err(changed_type(path, self.field_type.name, new.field_type.name));
        }
        if self.field_type.family == Family::Join {
            self.relations()?.check_update(&new.relations()?, path)?;
        }
        let mut conflicts = Vec::new();
        for parameter in self.field_type.parameters {
            let name = parameter.name;
            if self.parameters.get(name) == new.parameters.get(name) {
                continue;
            }
            let (before, after) = (self.shown(parameter), new.shown(parameter));
            match parameter.update {
                Update::Replace => {}
                Update::ReplaceIfGiven if new.parameters.contains_key(name) => {}
                Update::ReplaceIfGiven => new.parameters.extend(self.parameters.remove_entry(name)),
                Update::TurnOff if after == "false" => {}
                Update::Never | Update::TurnOff => conflicts.push((name, before, after)),
            }
        }
        if !conflicts.is_empty() {
            return Err(changed_parameters(path, &conflicts));
        }
        self.parameters = new.parameters;
        merge_children(&mut self.multi_fields, new.multi_fields, path, Self::merge)
    }

    pub fn relations(&self) -> Result<Relations> {
        self.parameters.get("relations").map_or(Ok(Relations::default()), |json| Relations::read(json, ""))
    }

    fn shown(&self, parameter: &Parameter) -> String {
        self.parameters.get(parameter.name).map_or(parameter.default.into(), java::text).into()
    }
}

fn merge_children<T>(
    old: &mut BTreeMap<String, T>,
    new: BTreeMap<String, T>,
    parent: &str,
    merge: fn(&mut T, T, &str) -> Result<()>,
) -> Result<()> {
    for (name, new) in new {
        match old.entry(name) {
            Entry::Vacant(entry) => _ = entry.insert(new),
            Entry::Occupied(entry) => {
                let path = join(parent, entry.key());
                merge(entry.into_mut(), new, &path)?;
            }
        }
    }
    Ok(())
}
