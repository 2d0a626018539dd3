//! A template's text to its parts.

use crate::Part;

const MAX_DEPTH: usize = 50;

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
    delimiters: (&'a str, &'a str),
}

pub(crate) fn parse(source: &str) -> Result<Vec<Part>, String> {
    Parser { source, rest: source, delimiters: ("{{", "}}") }.parts(None, 0)
}

impl<'a> Parser<'a> {
    fn fault(&self, what: &str) -> String {
        let line = self.source[..self.source.len() - self.rest.len()].matches('\n').count() + 1;
        format!("{what} in query-template:{line}")
    }

    /// Reads up to the tag that closes `section`, or to the end.
    fn parts(&mut self, section: Option<&str>, depth: usize) -> Result<Vec<Part>, String> {
        if depth > MAX_DEPTH {
            return Err(self.fault(&format!("Sections nest over [{MAX_DEPTH}] deep")));
        }
        let mut parts = Vec::new();
        while let Some((text, rest)) = self.rest.split_once(self.delimiters.0) {
            parts.push(Part::Text(text.into()));
            self.rest = rest;
            let tag = self.tag()?;
            let (sigil, name) = tag.split_at(tag.ceil_char_boundary(1));
            let name = name.trim();
            match sigil {
                "!" => {}
                "/" if section == Some(name) => return Ok(parts),
                "/" => {
                    return Err(
                        self.fault(&format!("Mismatched start/end tags: {} != {name}", section.unwrap_or("null")))
                    );
                }
                "#" | "^" => {
                    let inner = self.parts(Some(name), depth + 1)?;
                    parts.push(self.section(name, sigil == "^", inner)?);
                }
                "{" | "&" => parts.push(Part::Variable { name: name.into(), is_escaped: false }),
                "=" => match name.trim_end_matches('=').split_whitespace().collect::<Vec<_>>()[..] {
                    [open, close] => self.delimiters = (open, close),
                    _ => return Err(self.fault("Invalid delimiter string")),
                },
                ">" | "<" | "$" => return Err(self.fault(&format!("Template {name} not found: there are no partials"))),
                _ => parts.push(Part::Variable { name: tag.into(), is_escaped: true }),
            }
        }
        parts.push(Part::Text(self.rest.into()));
        section.map_or(Ok(parts), |name| Err(self.fault(&format!("Failed to close '{name}' tag"))))
    }

    /// Reads what stands before the closing delimiter, and the third brace of `{{{name}}}`.
    fn tag(&mut self) -> Result<&'a str, String> {
        let closed = self.rest.split_once(self.delimiters.1).and_then(|(tag, rest)| match tag.strip_suffix('}') {
            _ if !tag.starts_with('{') => Some((tag, rest)),
            Some(tag) => Some((tag, rest)),
            None => Some((tag, rest.strip_prefix('}')?)),
        });
        let (tag, rest) = closed.ok_or_else(|| self.fault("Improperly closed variable"))?;
        self.rest = rest;
        Ok(tag.trim())
    }

    fn section(&self, name: &'a str, is_inverted: bool, parts: Vec<Part>) -> Result<Part, String> {
        let argument = || match &parts[..] {
            [Part::Text(text)] if !text.trim().is_empty() => Ok(text.trim().into()),
            _ => Err(self.fault(&format!("Mustache function [{name}] must contain one and only one identifier"))),
        };
        let delimiter = name.strip_prefix("join delimiter='").and_then(|rest| rest.strip_suffix('\''));
        Ok(match name.to_ascii_lowercase().as_str() {
            _ if is_inverted => Part::Section { name: name.into(), is_inverted, parts },
            "tojson" => Part::ToJson(argument()?),
            "url" => Part::Url(parts),
            lowercase if lowercase == "join" || delimiter.is_some() => {
                Part::Join { name: argument()?, delimiter: delimiter.unwrap_or(",").into() }
            }
            _ => Part::Section { name: name.into(), is_inverted, parts },
        })
    }
}
