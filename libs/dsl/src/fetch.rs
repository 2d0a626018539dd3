//! What each hit shows of its document.

use serde_json::Value;
use shoal_model::{Error, Result, Script};
use shoal_source::FetchSource;

use crate::json::{self, Object};

#[derive(Debug, Default)]
pub struct FetchSpec {
    /// Whether to show `_id`, `_routing` and `_ignored`. `"stored_fields": "_none_"` turns them off.
    pub metadata: bool,
    pub source: FetchSource,
    /// Names or patterns of fields with `store: true`.
    pub stored_fields: Vec<String>,
    pub docvalue_fields: Vec<FieldRequest>,
    /// Values found in the source, as the mapping reads them.
    pub fields: Vec<FieldRequest>,
    pub script_fields: Vec<ScriptField>,
    /// As sent: the highlighter reads it.
    pub highlight: Option<Value>,
    pub explain: bool,
    /// Whether `matched_queries` gives each name's score.
    pub named_scores: bool,
    pub version: bool,
    pub seq_no_primary_term: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct FieldRequest {
    /// A name or a pattern.
    pub field: String,
    pub format: Option<String>,
}

#[derive(Debug)]
pub struct ScriptField {
    pub name: String,
    pub script: Script,
    /// A hit for which the script fails goes without the field.
    pub ignore_failure: bool,
}

impl FetchSpec {
    /// The keys of a search body that [`Self::parse`] reads.
    pub const KEYS: [&str; 10] = [
        "_source",
        "docvalue_fields",
        "explain",
        "fields",
        "highlight",
        "include_named_queries_score",
        "script_fields",
        "seq_no_primary_term",
        "stored_fields",
        "version",
    ];

    pub fn parse(body: &Object) -> Result<Self> {
        let given = |key| body.get(key).filter(|value| !value.is_null());
        let flag = |key| given(key).map_or(Ok(false), |value| json::boolean(key, value));
        let stored = given("stored_fields").map(stored_fields).transpose()?;
        let lists = |name: &str| stored.iter().flatten().any(|field| field == name);

        let list = |key| given(key).map_or(Ok(Vec::new()), |value| FieldRequest::parse_list(key, value));
        let script_fields = given("script_fields").map_or(Ok(Vec::new()), ScriptField::parse_all)?;
        if let Some(highlight) = given("highlight").filter(|value| !value.is_object()) {
            return Err(json::unknown_key("highlight", highlight));
        }

        let metadata = !lists("_none_");
        if !metadata && stored.as_ref().is_some_and(|fields| fields.len() > 1) {
            return Err(Error::illegal_argument("cannot combine _none_ with other fields"));
        }
        let source = match given("_source").map(FetchSource::from_json).transpose()? {
            None | Some(FetchSource::Off) if lists("_source") => FetchSource::All,
            Some(source) => source,
            None if stored.is_some() || !script_fields.is_empty() => FetchSource::Off,
            None => FetchSource::All,
        };
        Ok(Self {
            metadata,
            source,
            stored_fields: stored.filter(|_| metadata).unwrap_or_default(),
            docvalue_fields: list("docvalue_fields")?,
            fields: list("fields")?,
            script_fields,
            highlight: given("highlight").cloned(),
            explain: flag("explain")?,
            named_scores: flag("include_named_queries_score")?,
            version: flag("version")?,
            seq_no_primary_term: flag("seq_no_primary_term")?,
        })
    }
}

fn stored_fields(value: &Value) -> Result<Vec<String>> {
    match value {
        Value::String(_) | Value::Array(_) => json::strings("stored_fields", value),
        Value::Object(_) => Err(json::unknown_key("stored_fields", value)),
        _ => Err(Error::parsing(format!(
            "Expected [VALUE_STRING] or [START_ARRAY] in [stored_fields] but found [{}]",
            json::token(value)
        ))),
    }
}

impl ScriptField {
    fn parse_all(value: &Value) -> Result<Vec<Self>> {
        let named = value.as_object().ok_or_else(|| json::unknown_key("script_fields", value))?;
        named.iter().map(|(name, options)| Self::parse(name, json::object(name, options)?)).collect()
    }

    fn parse(name: &str, options: &Object) -> Result<Self> {
        let (mut script, mut ignore_failure) = (None, false);
        for (key, value) in options {
            match key.as_str() {
                "script" => script = Some(Script::parse(value)?),
                "ignore_failure" => ignore_failure = json::boolean(key, value)?,
                _ => return Err(json::unknown_key(key, value)),
            }
        }
        let script = script.ok_or_else(|| Error::parsing(format!("the script field [{name}] needs a [script]")))?;
        Ok(Self { name: name.to_owned(), script, ignore_failure })
    }
}

impl FieldRequest {
    fn parse_list(key: &str, value: &Value) -> Result<Vec<Self>> {
        let items = value.as_array().ok_or_else(|| json::unknown_key(key, value))?;
        items.iter().map(|item| Self::parse(key, item)).collect()
    }

    fn parse(list: &str, item: &Value) -> Result<Self> {
        const OWNER: &str = "docvalues_field";
        let Value::Object(options) = item else {
            return Ok(Self { field: json::string(list, item)?, format: None });
        };
        let (mut field, mut format) = (None, None);
        for (key, value) in options {
            match (key.as_str(), value) {
                ("field", Value::String(name)) => field = Some(name.clone()),
                ("format", Value::String(name)) => {
                    format = Some(name.clone()).filter(|name| name != "use_field_mapping")
                }
                ("format", Value::Null) => {}
                ("field" | "format", _) => return Err(json::wrong_type(OWNER, key, value)),
                _ => return Err(json::unknown_field(OWNER, key)),
            }
        }
        Ok(Self { field: field.ok_or_else(|| Error::illegal_argument("Required [field]"))?, format })
    }
}
