//! The action lines of the bulk format.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

const OPTIONS_WITHOUT_UNDERSCORE: [&str; 9] = [
    "routing",
    "version",
    "version_type",
    "if_seq_no",
    "if_primary_term",
    "retry_on_conflict",
    "pipeline",
    "require_alias",
    "op_type",
];

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Index,
    Create,
    Update,
    Delete,
}

pub(super) struct Action {
    pub has_document: bool,
    pub id: Option<String>,
    pub index: Option<String>,
    /// It has only an action's options, so it is no document that happens to have a field named `index`.
    pub is_unmistakable: bool,
}

impl Action {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let mut verbs: BTreeMap<Verb, BTreeMap<String, Value>> = serde_json::from_slice(line).ok()?;
        let (verb, mut options) = verbs.pop_first().filter(|_| verbs.is_empty())?;
        let is_unmistakable =
            options.keys().all(|key| key.starts_with('_') || OPTIONS_WITHOUT_UNDERSCORE.contains(&&**key));
        let mut text = |key| match options.remove(key)? {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        };
        Some(Self { has_document: verb != Verb::Delete, id: text("_id"), index: text("_index"), is_unmistakable })
    }
}
