//! The settings, mappings and aliases of an index or a template.

use serde_json::{Map, Value, json};
use shoal_source::glob;

/// These describe the source's own copy of an index, or name the source's nodes.
const LEFT_BEHIND: &[&str] = &[
    "index.history.uuid",
    "index.provided_name",
    "index.resize.*",
    "index.routing.allocation.exclude.*",
    "index.routing.allocation.include.*",
    "index.routing.allocation.initial_recovery.*",
    "index.routing.allocation.require.*",
    "index.shrink.*",
    "index.uuid",
    "index.verified_before_close",
    "index.version.*",
];

pub(crate) const BLOCKS: &str = "index.blocks.*";
/// The documents have been through these already.
pub(crate) const PIPELINES: [&str; 2] = ["index.default_pipeline", "index.final_pipeline"];

#[derive(Clone, Default)]
pub(crate) struct Definition {
    /// By their full names.
    pub settings: Map<String, Value>,
    pub mappings: Map<String, Value>,
    pub aliases: Map<String, Value>,
}

impl Definition {
    pub fn of(json: &Value) -> Self {
        let object = |key: &str| json[key].as_object().cloned().unwrap_or_default();
        let mut settings = Map::new();
        object("settings").into_iter().for_each(|(name, value)| flatten(name, value, &mut settings));
        settings.retain(|name, _| !LEFT_BEHIND.iter().any(|pattern| glob(pattern, name)));
        Self { settings, mappings: object("mappings"), aliases: object("aliases") }
    }

    pub fn to_json(&self) -> Value {
        json!({"settings": self.settings, "mappings": self.mappings, "aliases": self.aliases})
    }

    /// The values of those of these settings that are set.
    pub fn texts<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        names.iter().filter_map(|name| self.settings.get(*name)?.as_str())
    }
}

fn flatten(name: String, value: Value, flat: &mut Map<String, Value>) {
    match value {
        Value::Object(members) => members.into_iter().for_each(|(key, it)| flatten(format!("{name}.{key}"), it, flat)),
        value => drop(flat.insert(name, value)),
    }
}
