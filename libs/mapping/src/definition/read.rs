//! Reading a mapping's JSON, and refusing what is wrong with it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde_json::{Map, Value};
use shoal_model::{Error, ErrorKind, Result};

use super::merge::{changed_nesting, object_in_flat_object};
use super::types::{MEANINGLESS_ELSEWHERE, PREFIX_TREE_PARAMETERS, UNSUPPORTED_TYPES};
use super::{
    Defaults, Dynamic, Family, FieldDefinition, FieldType, Inclusion, Limits, METADATA_NAMES, Object, Property, Root,
    changed_type, invalid, join,
};
use crate::value::java;

type Members = Map<String, Value>;

/// Where a property lies.
#[derive(Clone, Copy)]
struct Place<'a> {
    name: &'a str,
    path: &'a str,
    /// How many names the path has.
    level: usize,
}

struct Reader<'a> {
    defaults: &'a Defaults,
    limits: Limits,
    /// The objects and fields read so far, so that far too many are refused before they are all built.
    size: usize,
}

impl Root {
    pub fn read(json: &Value, defaults: &Defaults, limits: Limits) -> Result<Self> {
        let members = json.as_object().ok_or_else(|| invalid("a mapping must be an object"))?;
        let mut reader = Reader { defaults, limits, size: 0 };
        let mut root = Self::default();
        root.object.is_flat = option(members, "disable_objects")?;
        let mut unknown = Vec::new();
        for (key, value) in members {
            let place = Place { name: "", path: "", level: 0 };
            if !reader.object_option(&mut root.object, place, key, value)? && !root.read_option(key, value)? {
                unknown.push((key, value));
            }
        }
        refuse_unknown("Root mapping definition", &unknown)?;
        match METADATA_NAMES.iter().find_map(|name| root.object.properties.get_key_value(*name)) {
            Some((name, Property::Field(_))) => Err(invalid(format!("Field [{name}] is defined more than once"))),
            Some((name, _)) => Err(invalid(format!("Field [{name}] is defined both as an object and a field"))),
            None => Ok(root),
        }
    }
}

impl FieldDefinition {
    /// Reads one field outside any mapping.
    pub fn read(path: &str, json: &Value, defaults: &Defaults) -> Result<Self> {
        let members = json.as_object().ok_or_else(|| invalid(format!("No type specified for field [{path}]")))?;
        Reader { defaults, limits: Limits::WIDEST, size: 0 }.field(Place { name: path, path, level: 1 }, members)
    }
}

impl Reader<'_> {
    /// Reads an option that the root shares with other objects. Returns whether the key is one.
    fn object_option(&mut self, object: &mut Object, place: Place<'_>, key: &str, value: &Value) -> Result<bool> {
        match (key, value) {
            ("dynamic", _) => object.dynamic = Some(dynamic(value)?),
            ("enabled", _) => object.disabled = !flag(key, value)?,
            ("properties", Value::Object(properties)) => {
                for (name, json) in properties.iter().filter(|(_, json)| !is_empty_array(json)) {
                    self.property(object, place, name, json)?;
                }
            }
            ("properties", _) if is_empty_array(value) => {}
            ("properties", _) => return Err(Error::new(ErrorKind::Parse, "properties must be a map type")),
            // It is read before the properties, whose names it gives another meaning.
            ("disable_objects", _) => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Reads one entry of `properties`. A dotted name stands for objects within each other.
    fn property(&mut self, parent: &mut Object, within: Place<'_>, dotted: &str, json: &Value) -> Result<()> {
        let members = json.as_object().ok_or_else(|| {
            invalid(format!("Expected map for property [fields] on field [{dotted}] but got a class java.lang.String"))
        })?;
        let trimmed = dotted.trim_end_matches('.');
        if trimmed.is_empty() && !dotted.is_empty() {
            return Err(invalid(format!("Invalid field name {dotted}")));
        }
        let split = trimmed.split_once('.').filter(|_| !parent.is_flat);
        let (name, rest) = split.map_or((trimmed, None), |(name, rest)| (name, Some(rest)));
        let path = self.child_path(within, name)?;
        let place = Place { name, path: &path, level: within.level + 1 };
        if let Some(rest) = rest {
            let object = self.object(parent, place)?;
            return self.property(object, place, rest, json);
        }
        if !describes_object(members) {
            let field = self.field(place, members)?;
            return match parent.properties.entry(name.to_owned()) {
                Entry::Occupied(entry) => match entry.into_mut() {
                    Property::Field(earlier) => earlier.merge(field, &path),
                    Property::Object(_) => Err(changed_type(&path, field.field_type.name, "ObjectMapper")),
                },
                Entry::Vacant(entry) => {
                    entry.insert(Property::Field(field));
                    self.count()
                }
            };
        }
        if parent.is_flat {
            return Err(object_in_flat_object(&path, within.path, ErrorKind::MapperParsing));
        }
        let object = self.object(parent, place)?;
        let inclusion = Inclusion {
            in_parent: option(members, "include_in_parent")?,
            in_root: option(members, "include_in_root")?,
        };
        let nested = members.get("type").is_some_and(|name| name == "nested").then_some(inclusion);
        if object.nested.is_some() && nested.is_none() {
            return Err(changed_nesting(true));
        }
        object.nested = nested;
        object.is_flat |= option(members, "disable_objects")?;
        let mut unknown = Vec::new();
        for (key, value) in members {
            let is_read = matches!(key.as_str(), "type" | "include_in_all" | "include_in_parent" | "include_in_root");
            if !is_read && !self.object_option(object, place, key, value)? {
                unknown.push((key, value));
            }
        }
        refuse_unknown(&format!("Mapping definition for [{name}]"), &unknown)
    }

    /// The object at `place`, which is added unless another spelling has added it.
    fn object<'o>(&mut self, parent: &'o mut Object, place: Place<'_>) -> Result<&'o mut Object> {
        self.limits.check_depth(place.level, place.path)?;
        if !parent.properties.contains_key(place.name) {
            self.count()?;
        }
        match parent.properties.entry(place.name.to_owned()).or_insert_with(|| Property::Object(Object::default())) {
            Property::Object(object) => Ok(object),
            Property::Field(field) => Err(changed_type(place.path, field.field_type.name, "ObjectMapper")),
        }
    }

    fn field(&mut self, place: Place<'_>, members: &Members) -> Result<FieldDefinition> {
        let name = place.name;
        let type_name = members.get("type").filter(|type_name| !type_name.is_null());
        let type_name = java::text(type_name.ok_or_else(|| invalid(format!("No type specified for field [{name}]")))?);
        let field_type =
            FieldType::named(&type_name).ok_or_else(|| match UNSUPPORTED_TYPES.contains(&&*type_name) {
                true => Error::unsupported(format_args!("the type [{type_name}] of field [{}]", place.path)),
                false => invalid(format!("No handler for type [{type_name}] declared on field [{name}]")),
            })?;
        let mut field = FieldDefinition { field_type, parameters: BTreeMap::new(), multi_fields: BTreeMap::new() };
        if field_type.family == Family::Join && place.level > 1 {
            let reason = format!("join field [{}] cannot be added inside an object or in a multi-field", place.path);
            return Err(Error::illegal_argument(reason));
        }
        let mut unknown = Vec::new();
        for (key, value) in members.iter().filter(|(key, _)| *key != "type") {
            match field_type.parameters.iter().find(|parameter| parameter.name == key) {
                Some(_) if key == "fields" => field.multi_fields = self.multi_fields(place, value)?,
                Some(parameter) => {
                    let canonical = parameter.read(value, name, field_type, self.defaults)?;
                    field.parameters.extend(canonical.map(|canonical| (parameter.name, canonical)));
                }
                None if field_type.family == Family::GeoShape && PREFIX_TREE_PARAMETERS.contains(&key.as_str()) => {
                    return Err(Error::unsupported(format_args!(
                        "the prefix tree parameter [{key}] on field [{name}]"
                    )));
                }
                None if key == "boost" && matches!(field_type.family, Family::GeoPoint | Family::GeoShape) => {}
                None if field_type.family.lists_unknown_parameters() => unknown.push((key, value)),
                None if MEANINGLESS_ELSEWHERE.contains(&key.as_str()) => {}
                None => {
                    return Err(invalid(format!("unknown parameter [{key}] on mapper [{name}] of type [{type_name}]")));
                }
            }
        }
        refuse_unknown(&format!("Mapping definition for [{name}]"), &unknown)?;
        self.limits.check_fields(field.parameters.get("copy_to").and_then(Value::as_array).map_or(0, Vec::len))?;
        self.limits.check_fields(field.parameters.get("relations").and_then(Value::as_object).map_or(0, Map::len))?;
        field.finish(name, self.defaults)
    }

    fn multi_fields(&mut self, parent: Place<'_>, json: &Value) -> Result<BTreeMap<String, FieldDefinition>> {
        let Value::Object(entries) = json else {
            let reason = format!("expected map for property [fields] on field [{}]", parent.name);
            return if is_empty_array(json) { Ok(BTreeMap::new()) } else { Err(invalid(reason)) };
        };
        let read = |(name, json): (&String, &Value)| {
            let members = multi_field_members(name, parent.name, json)?;
            let path = self.child_path(parent, name)?;
            Limits::WIDEST.check_depth(parent.level - 1, parent.path)?;
            self.count()?;
            Ok((name.clone(), self.field(Place { name, path: &path, level: parent.level + 1 }, members)?))
        };
        entries.iter().map(read).collect()
    }

    fn count(&mut self) -> Result<()> {
        self.size += 1;
        self.limits.check_fields(self.size)
    }

    fn child_path(&self, parent: Place<'_>, name: &str) -> Result<String> {
        if name.is_empty() {
            return Err(Error::illegal_argument("name cannot be empty string"));
        }
        let path = join(parent.path, name);
        self.limits.check_name(&path, name).map(|()| path)
    }
}

fn describes_object(members: &Members) -> bool {
    match members.get("type") {
        Some(type_name) => type_name == "object" || type_name == "nested",
        None => {
            members.contains_key("properties")
                || members.len() == 1 && (members.contains_key("enabled") || members.contains_key("disable_objects"))
        }
    }
}

fn multi_field_members<'j>(name: &str, parent: &str, json: &'j Value) -> Result<&'j Members> {
    let Value::Object(members) = json else {
        return Err(invalid(format!("illegal field [{name}], only fields can be specified inside fields")));
    };
    Err(invalid(match members.get("type").map(java::text).as_deref() {
        _ if name.contains('.') => {
            format!("Field name [{name}] which is a multi field of [{parent}] cannot contain '.'")
        }
        None => format!("no type specified for property [{name}]"),
        Some(container @ ("object" | "nested" | "alias")) => {
            format!("Type [{container}] cannot be used in multi field")
        }
        Some(other) if FieldType::named(other).is_none() && !UNSUPPORTED_TYPES.contains(&other) => {
            format!("no handler for type [{other}] declared on field [{name}]")
        }
        Some(_) => return Ok(members),
    }))
}

pub(super) fn refuse_unknown(what: &str, unknown: &[(&String, &Value)]) -> Result<()> {
    let list: String = unknown.iter().map(|(key, value)| format!(" [{key} : {}]", java::text(value))).collect();
    if list.is_empty() { Ok(()) } else { Err(invalid(format!("{what} has unsupported parameters: {list}"))) }
}

pub(super) fn is_empty_array(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty)
}

pub(super) fn nests_within(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(|item| nests_within(item, depth - 1)),
        Value::Object(members) => depth > 0 && members.values().all(|member| nests_within(member, depth - 1)),
        _ => true,
    }
}

/// A flag that is off unless given.
fn option(members: &Members, name: &str) -> Result<bool> {
    members.get(name).map_or(Ok(false), |value| flag(name, value))
}

pub(super) fn flag(name: &str, value: &Value) -> Result<bool> {
    java::parse_boolean(&java::text(value))
        .map_err(|cause| Error::illegal_argument(format!("Could not convert [{name}] to boolean")).caused_by(cause))
}

fn dynamic(value: &Value) -> Result<Dynamic> {
    let text = java::text(value);
    let mut modes = [Dynamic::Refuse, Dynamic::RefuseUntemplated, Dynamic::IgnoreUntemplated].into_iter();
    match modes.find(|mode| text.eq_ignore_ascii_case(mode.name())) {
        Some(mode) => Ok(mode),
        None => Ok(if flag("dynamic.dynamic", value)? { Dynamic::Add } else { Dynamic::Ignore }),
    }
}
