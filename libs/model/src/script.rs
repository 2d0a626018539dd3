//! A script as a request gives it, and as the cluster state stores it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{ClusterState, Error, ErrorKind, Result};

/// The option that says how a template escapes its values.
const CONTENT_TYPE: &str = "content_type";
const JSON: &str = "application/json; charset=UTF-8";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub origin: ScriptOrigin,
    pub params: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScriptOrigin {
    Inline(Arc<ScriptCode>),
    /// The id of a stored script.
    Stored(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptCode {
    pub lang: String,
    pub source: String,
    pub options: BTreeMap<String, String>,
}

impl ScriptCode {
    /// A source that is an object stands for its JSON text, as templates are written.
    pub fn new(lang: &str, source: &Value) -> Option<Self> {
        let (source, options) = match source {
            Value::String(text) => (text.clone(), BTreeMap::new()),
            Value::Object(_) => (source.to_string(), BTreeMap::from([(CONTENT_TYPE.into(), JSON.into())])),
            _ => return None,
        };
        Some(Self { lang: lang.to_owned(), source, options })
    }

    pub fn content_type(&self) -> Option<&str> {
        self.options.get(CONTENT_TYPE).map(String::as_str)
    }

    /// Takes the `options` of a request.
    pub fn add_options(&mut self, options: &Map<String, Value>) -> Result<()> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.options.extend(options.iter().map(|(key, value)| (key.clone(), text(value))));
        match self.options.iter().find(|(key, _)| *key != CONTENT_TYPE) {
            Some((key, value)) => {
                Err(Error::illegal_argument(format!("illegal compiler options [{{{key}={value}}}] specified")))
            }
            None => Ok(()),
        }
    }
}

impl Script {
    /// Reads the value of a `script` key: the source alone, or an object.
    pub fn parse(json: &Value) -> Result<Self> {
        let members = match json {
            Value::String(_) => return Self::parse(&json!({ "source": json })),
            Value::Object(members) => members,
            _ => return Err(malformed("a script must be a string or an object")),
        };
        let (mut source, mut id, mut lang, mut options, mut params) = (None, None, None, None, Map::new());
        for (key, value) in members {
            match (key.as_str(), value) {
                ("source" | "inline" | "id", _) if source.is_some() || id.is_some() => {
                    return Err(Error::illegal_argument("must only use one of [source, id] when specifying a script"));
                }
                ("source" | "inline", _) => source = Some(value),
                ("id", Value::String(text)) => id = Some(text),
                ("lang", Value::String(text)) => lang = Some(text.as_str()),
                ("options", Value::Object(given)) => options = Some(given),
                ("params", Value::Object(given)) => params = given.clone(),
                ("id" | "lang", _) => return Err(malformed(&format!("{key} must be a string"))),
                ("options" | "params", _) => return Err(malformed(&format!("{key} must be an object"))),
                _ => return Err(malformed(&format!("unknown field [{key}]"))),
            }
        }
        let refuse = |reason| Err(Error::illegal_argument(reason));
        let origin = match (source, id) {
            (Some(source), _) => {
                let code = ScriptCode::new(lang.unwrap_or("painless"), source);
                let mut code = code.ok_or_else(|| malformed("source must be a string or an object"))?;
                options.map(|options| code.add_options(options)).transpose()?;
                ScriptOrigin::Inline(Arc::new(code))
            }
            (_, Some(_)) if lang.is_some() => return refuse("illegally specified <lang> for a stored script"),
            (_, Some(_)) if options.is_some() => {
                return refuse("field [options] cannot be specified using a stored script");
            }
            (_, Some(id)) => ScriptOrigin::Stored(id.clone()),
            _ => return refuse("must specify either [source] for an inline script or [id] for a stored script"),
        };
        Ok(Self { origin, params })
    }

    /// What [`Self::parse`] reads back.
    pub fn to_json(&self) -> Value {
        let mut json = match &self.origin {
            ScriptOrigin::Inline(code) => json!({"source": code.source, "lang": code.lang}),
            ScriptOrigin::Stored(id) => json!({ "id": id }),
        };
        if let ScriptOrigin::Inline(code) = &self.origin
            && !code.options.is_empty()
        {
            json["options"] = json!(code.options);
        }
        if !self.params.is_empty() {
            json["params"] = self.params.clone().into();
        }
        json
    }

    /// Its own code, or the stored code that its id names.
    pub fn code<'a>(&'a self, state: &'a ClusterState) -> Result<&'a Arc<ScriptCode>> {
        match &self.origin {
            ScriptOrigin::Inline(code) => Ok(code),
            ScriptOrigin::Stored(id) => state.script(id).ok_or_else(|| {
                Error::new(ErrorKind::ResourceNotFound, format!("unable to find script [{id}] in cluster state"))
            }),
        }
    }
}

fn malformed(fault: &str) -> Error {
    Error::new(ErrorKind::XContentParse, format!("[script] {fault}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_survives_a_round_trip() {
        let template = json!({"lang": "mustache", "source": {"size": "{{n}}"}, "params": {"n": 1}});
        for json in [json!("1 + 1"), json!({"inline": "2"}), json!({"id": "a", "params": {"b": []}}), template] {
            let script = Script::parse(&json).unwrap();
            assert_eq!(Script::parse(&script.to_json()), Ok(script));
        }
    }

    #[test]
    fn contradictions_and_unknown_keys_are_refused() {
        let bad = [
            json!({}),
            json!(1),
            json!({"id": "a", "source": "1"}),
            json!({"id": "a", "lang": "painless"}),
            json!({"source": "1", "param": {}}),
            json!({"source": "1", "options": {"a": "b"}}),
        ];
        for json in bad {
            assert_eq!(Script::parse(&json).unwrap_err().status(), 400, "{json}");
        }
    }
}
