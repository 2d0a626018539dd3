//! Fills a template in.

use std::borrow::Cow;

use shoal_model::{Error, Result};

use crate::{Data, Escape, Part, Template};

/// Sections in sections multiply, so both the text and the work of one rendering are bounded.
const MAX_BYTES: usize = 16 << 20;
const MAX_STEPS: usize = 4_000_000;

struct Renderer<D> {
    escape: Escape,
    /// The parameters, then the value of each open section.
    scopes: Vec<D>,
    steps: usize,
    out: String,
}

pub(crate) fn render(template: &Template, data: impl Data) -> Result<String> {
    let mut renderer = Renderer { escape: template.escape, scopes: vec![data], steps: 0, out: String::new() };
    renderer.parts(&template.parts).map(|()| renderer.out)
}

impl<D: Data> Renderer<D> {
    /// In the innermost scope that has it, as one key or else as a path.
    fn find(&self, name: &str) -> D {
        let within = |scope: &D| match name {
            "." => Some(scope.clone()),
            _ => scope.member(name).or_else(|| name.split('.').try_fold(scope.clone(), |value, key| value.member(key))),
        };
        self.scopes.iter().rev().find_map(within).unwrap_or_default()
    }

    fn work(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            return Err(Error::illegal_argument(format!("a template may take at most [{MAX_STEPS}] steps to render")));
        }
        Ok(())
    }

    fn write(&mut self, text: &str, escape: Escape) -> Result<()> {
        let escaped: Cow<str> = match escape {
            Escape::None => text.into(),
            Escape::Url => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            Escape::Json => {
                let quoted = serde_json::Value::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned().into()
            }
        };
        if self.out.len() + escaped.len() > MAX_BYTES {
            return Err(Error::illegal_argument(format!("a template may render at most [{}mb]", MAX_BYTES >> 20)));
        }
        self.out.push_str(&escaped);
        self.work(1)
    }

    fn parts(&mut self, parts: &[Part]) -> Result<()> {
        parts.iter().try_for_each(|part| self.part(part))
    }

    fn part(&mut self, part: &Part) -> Result<()> {
        let name = match part {
            Part::Text(text) => return self.write(text, Escape::None),
            Part::Url(parts) => return self.url(parts),
            Part::Variable { name, .. } | Part::Section { name, .. } | Part::ToJson(name) | Part::Join { name, .. } => {
                name
            }
        };
        self.work(self.scopes.len() * (1 + name.len() / 32))?;
        let value = self.find(name);
        match part {
            Part::Section { is_inverted, parts, .. } => self.section(value, *is_inverted, parts),
            Part::Variable { is_escaped: false, .. } => self.write(&value.text()?, Escape::None),
            Part::ToJson(_) if let Some(json) = value.json()? => self.write(&json, Escape::None),
            Part::Join { delimiter, .. } if let Some(items) = value.items() => {
                items.iter().enumerate().try_for_each(|(index, item)| {
                    self.write(if index > 0 { delimiter } else { "" }, Escape::None)?;
                    self.write(&item.text()?, self.escape)
                })
            }
            _ => self.write(&value.text()?, self.escape),
        }
    }

    fn section(&mut self, value: D, is_inverted: bool, parts: &[Part]) -> Result<()> {
        let scopes = match (value.is_blank(), is_inverted) {
            (true, true) => return self.parts(parts),
            (false, false) => value.items().unwrap_or_else(|| vec![value]),
            _ => return Ok(()),
        };
        for scope in scopes {
            self.scopes.push(scope);
            self.parts(parts)?;
            self.scopes.pop();
        }
        Ok(())
    }

    fn url(&mut self, parts: &[Part]) -> Result<()> {
        let start = self.out.len();
        self.parts(parts)?;
        let inner = self.out.split_off(start);
        self.work(inner.len() / 32)?;
        self.write(&inner, Escape::Url)
    }
}
