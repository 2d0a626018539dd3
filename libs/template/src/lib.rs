//! Mustache templates, with OpenSearch's functions `toJson`, `join` and `url`.

mod data;
mod parse;
mod render;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde_json::{Value, json};
use shoal_model::{Error, ErrorKind, Result, ScriptCode};

pub use self::data::Data;

pub struct Template {
    parts: Vec<Part>,
    escape: Escape,
}

enum Part {
    Text(Box<str>),
    Variable { name: Box<str>, is_escaped: bool },
    Section { name: Box<str>, is_inverted: bool, parts: Vec<Part> },
    ToJson(Box<str>),
    Join { name: Box<str>, delimiter: Box<str> },
    Url(Vec<Part>),
}

#[derive(Clone, Copy)]
enum Escape {
    Json,
    Url,
    None,
}

impl Template {
    pub fn parse(code: &ScriptCode) -> Result<Self> {
        if code.lang != "mustache" {
            return Err(Error::illegal_argument(format!("a template must be [mustache], not [{}]", code.lang)));
        }
        let escape = match code.content_type().map(|media| media.split(';').next().unwrap_or(media)) {
            None | Some("application/json") => Escape::Json,
            Some("application/x-www-form-urlencoded") => Escape::Url,
            Some("text/plain") => Escape::None,
            Some(other) => return Err(Error::illegal_argument(format!("No encoder found for MIME type [{other}]"))),
        };
        let parts = parse::parse(&code.source).map_err(|reason| {
            Error::new(ErrorKind::Script, reason)
                .with("script_stack", json!([]))
                .with("script", code.source.as_str())
                .with("lang", "mustache")
        })?;
        Ok(Self { parts, escape })
    }

    pub fn render(&self, params: &Value) -> Result<String> {
        self.fill(Cow::Borrowed(params))
    }

    pub fn fill(&self, data: impl Data) -> Result<String> {
        render::render(self, data)
    }
}
