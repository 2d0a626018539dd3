//! Templates, and the definition of an index, as clients write and read them.

use serde_json::{Map, Value, json};
use shoal_dsl::json::{object, string, unknown_field};
use shoal_mapping::DEFAULT_TIMESTAMP;
use shoal_model::settings::nest;
use shoal_model::{Error, ErrorKind, IndexDefinition, IndexSettings, Result, Template, TemplateKind};

use crate::admin::aliases;
use crate::admin::settings::shape;

/// False if the key is none of `settings`, `mappings` and `aliases`.
pub(in crate::admin) fn read_part(definition: &mut IndexDefinition, key: &str, value: &Value) -> Result<bool> {
    match (key, value) {
        ("settings", _) => definition.settings = Some(IndexSettings::flatten(value)?),
        ("mappings", Value::Object(_)) => definition.mapping = Some(value.clone()),
        ("aliases", Value::Object(named)) => definition.aliases = Some(aliases::parse_named(named)?),
        ("mappings" | "aliases", _) => {
            return Err(Error::new(ErrorKind::Parse, format!("key [{key}] must be an object")));
        }
        ("context", _) => return Err(Error::unsupported("the [context] of an index")),
        _ => return Ok(false),
    }
    Ok(true)
}

pub(super) fn parse(kind: TemplateKind, body: &Value) -> Result<Template> {
    use TemplateKind::{Component, Composable, Legacy};
    let (mut template, body) = (Template::default(), object(kind.noun(), body)?);
    for (key, value) in body.iter().filter(|(_, value)| !value.is_null()) {
        let number =
            || string(key, value)?.parse().map_err(|_| Error::illegal_argument(format!("[{key}] must be an integer")));
        match (kind, key.as_str()) {
            (Legacy | Composable, "index_patterns") | (Legacy, "template") => template.patterns = strings(key, value)?,
            (Legacy, "order") | (Composable, "priority") => template.priority = Some(number()?),
            (_, "version") => template.version = Some(number()?),
            (Composable | Component, "_meta") => template.meta = Some(object(key, value)?.clone().into()),
            (Composable, "composed_of") => template.composed_of = strings(key, value)?,
            (Composable, "data_stream") => template.data_stream = Some(timestamp_field(object(key, value)?)?),
            (Composable, "context") => {
                return Err(Error::unsupported(format_args!("[{key}] in a template")));
            }
            (Composable | Component, "template") => {
                for (key, part) in object(key, value)? {
                    if !read_part(&mut template.definition, key, part)? {
                        return Err(unknown_field("template", key));
                    }
                }
            }
            (Legacy, _) if read_part(&mut template.definition, key, value)? => {}
            (Legacy, _) => return Err(Error::new(ErrorKind::Parse, format!("unknown key [{key}] in the template "))),
            (Composable, _) => return Err(unknown_field("index_template", key)),
            (Component, _) => return Err(unknown_field("component_template", key)),
        }
    }
    match kind {
        Composable if template.patterns.is_empty() => Err(Error::illegal_argument("Required [index_patterns]")),
        Composable if template.rank() < 0 => Err(Error::validation(["index template priority must be >= 0"])),
        Component if !body.contains_key("template") => Err(Error::illegal_argument("Required [template]")),
        _ => Ok(template),
    }
}

fn timestamp_field(data_stream: &Map<String, Value>) -> Result<String> {
    if let Some(key) = data_stream.keys().find(|key| *key != "timestamp_field") {
        return Err(unknown_field("data_stream_template", key));
    }
    data_stream.get("timestamp_field").map_or(Ok(DEFAULT_TIMESTAMP.into()), |field| string("name", &field["name"]))
}

fn strings(key: &str, value: &Value) -> Result<Vec<String>> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(|item| string(key, item)).collect()
}

pub(in crate::admin) fn describe(kind: TemplateKind, template: &Template, flat: bool) -> Value {
    let IndexDefinition { settings, mapping, aliases } = template.definition.clone();
    let aliases = aliases.map(|aliases| aliases.into_iter().map(|(name, it)| (name, json!(it))).collect::<Map<_, _>>());
    if kind == TemplateKind::Legacy {
        return present(json!({
            "order": template.rank(),
            "version": template.version,
            "index_patterns": template.patterns,
            "settings": shape(settings.unwrap_or_default(), flat),
            "mappings": mapping.unwrap_or_else(|| json!({})),
            "aliases": aliases.unwrap_or_default(),
        }));
    }
    // As in OpenSearch, `flat_settings` does not reach these.
    let parts = present(json!({"settings": settings.map(nest), "mappings": mapping, "aliases": aliases}));
    let is_composable = kind == TemplateKind::Composable;
    present(json!({
        "index_patterns": is_composable.then_some(&template.patterns),
        "template": Some(parts).filter(|parts| !is_composable || *parts != json!({})),
        "composed_of": is_composable.then_some(&template.composed_of),
        "priority": template.priority,
        "version": template.version,
        "_meta": template.meta,
        "data_stream": template.data_stream.as_ref().map(|name| json!({"timestamp_field": {"name": name}})),
    }))
}

/// Without the keys of its first level that are null.
fn present(mut body: Value) -> Value {
    body.as_object_mut().into_iter().for_each(|entries| entries.retain(|_, value| !value.is_null()));
    body
}
