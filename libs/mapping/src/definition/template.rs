//! Dynamic templates: the definitions of fields that documents introduce.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_jregex::Pattern as Regex;
use shoal_model::{Error, Result};
use shoal_source::{MAX_DOCUMENT_DEPTH, glob};

use super::invalid;
use super::read::nests_within;
use crate::value::java;

/// Each field that a document introduces is tried against every one.
const MAX_TEMPLATES: usize = 1000;
const VALUE_TYPES: [&str; 7] = ["object", "string", "long", "double", "boolean", "date", "binary"];
/// In the order shown: each one's name, whether it is of the path, and whether it must match.
const CONDITIONS: [(&str, bool, bool); 4] =
    [("match", false, true), ("path_match", true, true), ("unmatch", false, false), ("path_unmatch", true, false)];

#[derive(Clone)]
pub(crate) struct Template {
    name: String,
    /// One for each of [`CONDITIONS`].
    patterns: Vec<Option<Pattern>>,
    value_type: Option<String>,
    is_regex: bool,
    mapping: Value,
}

#[derive(Clone)]
struct Pattern {
    text: String,
    regex: Option<Arc<Regex>>,
}

impl Template {
    pub fn read_all(json: &Value) -> Result<Vec<Self>> {
        let list = json.as_array();
        let list =
            list.ok_or_else(|| invalid("Dynamic template syntax error. An array of named objects is expected."))?;
        if list.len() > MAX_TEMPLATES {
            return Err(invalid(format!("[dynamic_templates] may list at most [{MAX_TEMPLATES}] templates")));
        }
        let read = |named: &Value| match named
            .as_object()
            .filter(|named| named.len() == 1)
            .and_then(|named| named.iter().next())
        {
            Some((name, json)) => Self::read(name, json),
            None => Err(invalid("A dynamic template must be defined with a name")),
        };
        list.iter().map(read).collect()
    }

    fn read(name: &str, json: &Value) -> Result<Self> {
        let refuse = |reason: String| Err(Error::illegal_argument(reason));
        for (key, value) in json.as_object().into_iter().flatten().filter(|(key, _)| *key != "mapping") {
            if !CONDITIONS.iter().any(|(known, ..)| known == key)
                && key != "match_mapping_type"
                && key != "match_pattern"
            {
                return refuse(format!("Illegal dynamic template parameter: [{key}]"));
            }
            if value.is_array() || value.is_object() {
                return refuse(format!("[{key}] of the dynamic template [{name}] must be a string"));
            }
        }
        let text = |key: &str| json.get(key).map(|value| java::text(value).into_owned());
        if ["match", "path_match", "match_mapping_type"].iter().all(|key| json.get(key).is_none()) {
            let shown = java::text(json);
            return Err(invalid(format!("template must have match, path_match or match_mapping_type set {shown}")));
        }
        let mut mapping = json["mapping"].clone();
        if !mapping.is_object() || !nests_within(&mapping, MAX_DOCUMENT_DEPTH) {
            return Err(invalid("template must have mapping set"));
        }
        mapping.sort_all_objects();
        let value_type = text("match_mapping_type");
        if let Some(other) = value_type.as_deref().filter(|name| *name != "*" && !VALUE_TYPES.contains(name)) {
            return refuse(format!(
                "No field type matched on [{other}], possible values are [{}]",
                VALUE_TYPES.join(", ")
            ));
        }
        let is_regex = match text("match_pattern").as_deref() {
            None | Some("simple") => false,
            Some("regex") => true,
            Some(other) => return refuse(format!("No matching pattern matched on [{other}]")),
        };
        let pattern = |text: String| {
            let whole = |text: &str| Regex::java(text, "").and_then(|_| Regex::java(&format!("^(?:{text})$"), ""));
            let regex = is_regex.then(|| whole(&text).map(Arc::new)).transpose().map_err(|cause| {
                let reason =
                    format!("Pattern [{text}] of type [regex] is invalid. Cannot create dynamic template [{name}].");
                Error::illegal_argument(reason).caused_by(cause)
            })?;
            Ok(Pattern { text, regex })
        };
        let patterns = CONDITIONS.iter().map(|(key, ..)| text(key).map(pattern).transpose()).collect::<Result<_>>()?;
        Ok(Self { name: name.to_owned(), patterns, value_type, is_regex, mapping })
    }

    pub fn to_json(&self) -> Value {
        let patterns = CONDITIONS
            .iter()
            .zip(&self.patterns)
            .map(|((key, ..), pattern)| (*key, pattern.as_ref().map(|p| &*p.text)));
        let others =
            [("match_mapping_type", self.value_type.as_deref()), ("match_pattern", self.is_regex.then_some("regex"))];
        let mut json: Value = patterns.chain(others).filter_map(|(key, text)| Some((key, text?))).collect();
        json["mapping"] = self.mapping.clone();
        json!({&self.name: json})
    }

    pub fn matches(&self, path: &str, name: &str, value_type: &str) -> Result<bool> {
        if self.value_type.as_ref().is_some_and(|wanted| wanted != "*" && wanted != value_type) {
            return Ok(false);
        }
        for (&(_, of_path, must), pattern) in CONDITIONS.iter().zip(&self.patterns) {
            let (Some(Pattern { text, regex }), subject) = (pattern, if of_path { path } else { name }) else {
                continue;
            };
            if must != regex.as_ref().map_or_else(|| Ok(glob(text, subject)), |regex| regex.is_match(subject))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `dynamic_type` is what the field would be without a template.
    pub fn definition(&self, name: &str, dynamic_type: &str) -> Value {
        let fill = |text: &str| {
            text.replace("{dynamic_type}", dynamic_type).replace("{dynamicType}", dynamic_type).replace("{name}", name)
        };
        let mut definition = filled(&self.mapping, &fill);
        if definition["type"].is_null() {
            definition["type"] = dynamic_type.into();
        }
        definition
    }
}

fn filled(json: &Value, fill: &impl Fn(&str) -> String) -> Value {
    match json {
        Value::String(text) => fill(text).into(),
        Value::Array(items) => items.iter().map(|item| filled(item, fill)).collect(),
        Value::Object(members) => members.iter().map(|(key, value)| (fill(key), filled(value, fill))).collect(),
        _ => json.clone(),
    }
}
