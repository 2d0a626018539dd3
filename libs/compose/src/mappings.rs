//! Merging the mappings of templates. Unlike in an update of a mapping, a later field replaces an earlier one whole.

use serde_json::{Map, Value, json};
use shoal_model::{Error, Result, TemplateKind};

/// Dots nest without the bound that the JSON parser puts on braces.
const MAX_DEPTH: usize = 128;

/// `layers` are from the weakest.
pub fn merge(layers: &[&Value], kind: TemplateKind) -> Result<Option<Value>> {
    if layers.len() < 2 {
        return Ok(layers.first().map(|only| (*only).clone()));
    }
    let mut merged = Map::new();
    for layer in layers.iter().filter_map(|layer| layer.as_object()) {
        merge_object(&mut merged, layer, kind, 0)?;
    }
    Ok(Some(merged.into()))
}

/// What is malformed is copied as it is, for the mapping's own parser to describe.
fn merge_object(
    merged: &mut Map<String, Value>,
    later: &Map<String, Value>,
    kind: TemplateKind,
    depth: usize,
) -> Result<()> {
    for (key, value) in later {
        match (key.as_str(), merged.entry(key).or_insert(Value::Null), value) {
            ("properties", place, Value::Object(fields)) => {
                if !place.is_object() {
                    *place = json!({});
                }
                fields.iter().try_for_each(|(name, field)| merge_field(place, name, field, kind, depth))?;
            }
            ("dynamic_templates", Value::Array(earlier), Value::Array(later)) => {
                // The first that matches a field wins. A legacy template's own go first, a composable one's last.
                *earlier = match kind {
                    TemplateKind::Legacy => by_name(later.iter().chain(&*earlier).chain(later)),
                    _ => by_name(earlier.iter().chain(later)),
                };
            }
            ("_meta", place, _) => merge_deeply(place, value),
            (_, place, _) => *place = value.clone(),
        }
    }
    Ok(())
}

fn merge_field(fields: &mut Value, name: &str, field: &Value, kind: TemplateKind, depth: usize) -> Result<()> {
    if depth == MAX_DEPTH {
        return Err(Error::illegal_argument(format!("the mapping of a template may nest at most [{MAX_DEPTH}] deep")));
    }
    let (first, rest) = name.split_once('.').map_or((name, None), |(first, rest)| (first, Some(rest)));
    let (place, is_parent) = (&mut fields[first], rest.is_some() || is_object(field));
    if !place.is_null() && is_object(place) != is_parent && kind != TemplateKind::Legacy {
        return Err(Error::illegal_argument(format!(
            "can't merge a non object mapping [{first}] with an object mapping"
        )));
    }
    if !is_parent {
        *place = field.clone();
        return Ok(());
    }
    if !is_object(place) {
        *place = json!({});
    }
    match (rest, place.as_object_mut().zip(field.as_object())) {
        (None, Some((object, later))) => merge_object(object, later, kind, depth + 1),
        (rest, _) => {
            if !place["properties"].is_object() {
                place["properties"] = json!({});
            }
            merge_field(&mut place["properties"], rest.unwrap_or_default(), field, kind, depth + 1)
        }
    }
}

fn is_object(field: &Value) -> bool {
    field.is_object() && (field["type"].is_null() || field["type"] == "object" || field["type"] == "nested")
}

/// Each name keeps its first place and its last definition.
fn by_name<'a>(templates: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let name = |template: &Value| template.as_object().and_then(|it| it.keys().next()).cloned().unwrap_or_default();
    templates.map(|template| (name(template), template.clone())).collect::<Map<_, _>>().into_values().collect()
}

fn merge_deeply(place: &mut Value, later: &Value) {
    match (place, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            later.iter().for_each(|(key, value)| merge_deeply(earlier.entry(key).or_insert(Value::Null), value));
        }
        (place, _) => *place = later.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_merge_and_other_fields_are_replaced() {
        let earlier = json!({"_meta": {"n": {"x": 1}}, "dynamic_templates": [{"s": 1}, {"t": 1}], "properties": {
            "k": {"type": "keyword", "ignore_above": 5}, "o": {"dynamic": "strict", "properties": {"a": {"type": "long"}}}}});
        let later = json!({"_meta": {"n": {"y": 1}}, "dynamic_templates": [{"u": 2}, {"s": 2}], "properties": {
            "k": {"type": "keyword"}, "o.b": {"type": "ip"}}});
        let expected = json!({"_meta": {"n": {"x": 1, "y": 1}}, "dynamic_templates": [{"s": 2}, {"t": 1}, {"u": 2}],
            "properties": {"k": {"type": "keyword"},
                "o": {"dynamic": "strict", "properties": {"a": {"type": "long"}, "b": {"type": "ip"}}}}});
        assert_eq!(merge(&[&earlier, &later], TemplateKind::Composable), Ok(Some(expected)));
        let legacy = merge(&[&earlier, &later], TemplateKind::Legacy).unwrap().unwrap();
        assert_eq!(legacy["dynamic_templates"], json!([{"u": 2}, {"s": 2}, {"t": 1}]));
    }

    #[test]
    fn clashes_and_endless_dots_are_refused() {
        let leaf = json!({"properties": {"o": {"type": "long"}}});
        let refusal = |name: &str| {
            let later = json!({"properties": {name: {"type": "long"}}});
            merge(&[&leaf, &later], TemplateKind::Composable).unwrap_err().to_string()
        };
        assert!(refusal("o.a").contains("non object mapping [o]"));
        assert!(refusal(&"a.".repeat(100_000)).contains("at most [128] deep"));
    }
}
