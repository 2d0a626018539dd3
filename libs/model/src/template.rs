//! Index templates, which give new indices their settings, mappings and aliases.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Alias;
use crate::settings::FlatSettings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TemplateKind {
    /// `_template`. All that match a name apply, unless a composable one does.
    Legacy,
    /// `_index_template`. Only the highest that matches applies.
    Composable,
    /// `_component_template`, a part of composable ones.
    Component,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub patterns: Vec<String>,
    /// A legacy template's `order`.
    pub priority: Option<i64>,
    pub version: Option<i64>,
    pub meta: Option<Value>,
    pub composed_of: Vec<String>,
    pub definition: IndexDefinition,
    /// The timestamp field, if the names that match are data streams.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_stream: Option<String>,
}

/// A template is shown as it was given, so a part that is empty differs from one that is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexDefinition {
    /// A null takes back what a template beneath has set.
    pub settings: Option<FlatSettings>,
    pub mapping: Option<Value>,
    pub aliases: Option<Vec<(String, Alias)>>,
}

impl TemplateKind {
    pub const ALL: [Self; 3] = [Self::Legacy, Self::Composable, Self::Component];

    /// As messages name it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Legacy => "index_template",
            Self::Composable => "index template",
            Self::Component => "component template",
        }
    }
}

impl Template {
    pub fn rank(&self) -> i64 {
        self.priority.unwrap_or(0)
    }
}
