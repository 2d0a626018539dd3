//! Options that may hold Mustache tags, which are filled in from the document.

use std::borrow::Cow;

use serde_json::Value as Json;
use shoal_model::{Result, ScriptCode};
use shoal_script::Value;
use shoal_template::{Data, Template};

use crate::Document;

pub(crate) enum Text {
    Plain(String),
    Template(Template),
}

impl Text {
    pub fn parse(source: &str) -> Result<Self> {
        if !source.contains("{{") {
            return Ok(Self::Plain(source.to_owned()));
        }
        let code = ScriptCode { lang: "mustache".into(), source: source.to_owned(), options: Default::default() };
        Template::parse(&code).map(Self::Template)
    }

    pub fn render(&self, document: &Document) -> Result<Cow<'_, str>> {
        match self {
            Self::Plain(text) => Ok(text.into()),
            Self::Template(template) => {
                template.fill(Scope { value: document.root.clone(), ingest: Some(&document.ingest) }).map(Cow::Owned)
            }
        }
    }
}

/// Any JSON, in whose strings and keys tags may stand.
pub(crate) enum Tree {
    Scalar(Json),
    Text(Text),
    List(Vec<Tree>),
    Map(Vec<(Text, Tree)>),
}

impl Tree {
    pub fn parse(json: &Json) -> Result<Self> {
        let member = |(key, value): (&String, &Json)| Ok((Text::parse(key)?, Self::parse(value)?));
        Ok(match json {
            Json::String(text) => Self::Text(Text::parse(text)?),
            Json::Array(items) => Self::List(items.iter().map(Self::parse).collect::<Result<_>>()?),
            Json::Object(members) => Self::Map(members.iter().map(member).collect::<Result<_>>()?),
            scalar => Self::Scalar(scalar.clone()),
        })
    }

    pub fn render(&self, document: &Document) -> Result<Value> {
        let render = |part: &Self| document.allowance.check(0).and_then(|()| part.render(document));
        Ok(match self {
            Self::Scalar(json) => Value::from_json(json),
            Self::Text(text) => text.render(document)?.into_owned().into(),
            Self::List(items) => Value::list(items.iter().map(render).collect::<Result<_>>()?),
            Self::Map(members) => {
                let map = Value::new_map();
                for (key, value) in members {
                    map.put(&key.render(document)?, render(value)?);
                }
                map
            }
        })
    }
}

#[derive(Clone, Default)]
struct Scope<'a> {
    value: Value,
    /// Only the whole document has this.
    ingest: Option<&'a Value>,
}

impl Scope<'_> {
    fn of(value: Value) -> Self {
        Self { value, ingest: None }
    }
}

impl Data for Scope<'_> {
    fn member(&self, name: &str) -> Option<Self> {
        Some(Self::of(match (name, self.ingest, self.value.list_length()) {
            ("_ingest", Some(ingest), _) => ingest.clone(),
            ("_source", Some(_), _) => self.value.clone(),
            ("size", _, Some(length)) => (length as u64).into(),
            // As in every path of a pipeline, a dot is never part of a key.
            _ if name.contains('.') => return None,
            _ => crate::path::child(&self.value, name)?,
        }))
    }

    fn items(&self) -> Option<Vec<Self>> {
        self.value.list_length().map(|_| self.value.items().into_iter().map(Self::of).collect())
    }

    fn is_blank(&self) -> bool {
        let value = &self.value;
        value.is_null()
            || value.as_bool() == Some(false)
            || value.as_str() == Some("")
            || value.list_length() == Some(0)
    }

    fn text(&self) -> Result<Cow<'_, str>> {
        Ok(match &self.value {
            Value::Null => "".into(),
            Value::Str(text) => Cow::Borrowed(text),
            // OpenSearch's templates see a list as a map from positions.
            Value::List(_) => {
                let map = Value::new_map();
                self.value.items().into_iter().zip(0..).for_each(|(item, at)| map.put(&format!("{at}"), item));
                map.to_text()?.into()
            }
            other => other.to_text()?.into(),
        })
    }

    fn json(&self) -> Result<Option<String>> {
        let is_container = self.value.is_map() || self.value.list_length().is_some();
        is_container.then(|| Ok(self.value.to_json()?.to_string())).transpose()
    }
}
