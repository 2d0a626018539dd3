//! Where a document goes and on what terms, which a pipeline sees as fields.

use shoal_model::{Error, Result};
use shoal_script::Value;

pub(crate) const FIELDS: [&str; 7] =
    ["_index", "_id", "_routing", "_version", "_version_type", "_if_seq_no", "_if_primary_term"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    pub index: String,
    pub id: Option<String>,
    pub routing: Option<String>,
    pub version: Option<i64>,
    pub version_type: Option<String>,
    pub if_seq_no: Option<i64>,
    pub if_primary_term: Option<i64>,
}

pub(crate) fn is_field(name: &str) -> bool {
    FIELDS.contains(&name)
}

pub(crate) fn index(root: &Value) -> Result<String> {
    let index = root.get("_index").filter(|index| !index.is_null()).map(|index| index.to_text()).transpose()?;
    index.filter(|index| !index.is_empty()).ok_or_else(|| Error::illegal_argument("[_index] cannot be null or empty"))
}

impl Metadata {
    /// Reads the keys beside `_source` in a document of `_simulate`.
    pub fn of_example(example: &serde_json::Map<String, serde_json::Value>) -> Result<Self> {
        let root = Value::new_map();
        ["_index", "_id"].into_iter().for_each(|name| root.put(name, name.into()));
        for (name, value) in example.iter().filter(|(name, _)| is_field(name)) {
            root.put(name, Value::from_json(value));
        }
        Self::take(&root)
    }

    pub(crate) fn write(&self, root: &Value) {
        let text = |text: &Option<String>| text.as_deref().map(Value::from);
        let values = [
            Some(self.index.as_str().into()),
            Some(text(&self.id).unwrap_or_default()),
            text(&self.routing),
            self.version.map(Value::from),
            text(&self.version_type),
            self.if_seq_no.map(Value::from),
            self.if_primary_term.map(Value::from),
        ];
        for (name, value) in FIELDS.into_iter().zip(values) {
            value.into_iter().for_each(|value| root.put(name, value));
        }
    }

    /// Leaves only the source.
    pub(crate) fn take(root: &Value) -> Result<Self> {
        let index = index(root)?;
        let [_, id, routing, version, version_type, if_seq_no, if_primary_term] =
            FIELDS.map(|name| root.remove_member(name).filter(|it| !it.is_null()).map(|it| it.to_text()).transpose());
        let number = |name: &str, text: Option<String>| {
            let refuse = |text| Error::illegal_argument(format!("[{name}] must be a whole number, but is [{text}]"));
            text.map(|text| text.parse().map_err(|_| refuse(text))).transpose()
        };
        Ok(Self {
            index,
            id: id?,
            routing: routing?,
            version: number("_version", version?)?,
            version_type: version_type?,
            if_seq_no: number("_if_seq_no", if_seq_no?)?,
            if_primary_term: number("_if_primary_term", if_primary_term?)?,
        })
    }
}
