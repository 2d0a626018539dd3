//! From a grok pattern to one regular expression.

use std::collections::BTreeMap;

use shoal_model::{Error, Result};
use shoal_script::Value;

use super::grok_patterns;
use crate::processors::convert;

const MAX_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 50;

pub(super) struct Capture {
    pub number: usize,
    /// A field's name may hold what a group's may not.
    pub group: String,
    pub field: String,
    pub read: fn(&str) -> Option<Value>,
}

struct Expander<'a> {
    definitions: &'a BTreeMap<&'a str, &'a str>,
    open: Vec<&'a str>,
    out: String,
    captures: Vec<Capture>,
}

/// `definitions` come before the library's patterns, also where one of those names another.
pub(super) fn expand(pattern: &str, definitions: &BTreeMap<&str, &str>) -> Result<(String, Vec<Capture>)> {
    let mut expander = Expander { definitions, open: Vec::new(), out: String::new(), captures: Vec::new() };
    expander.pattern(pattern).map_err(Error::illegal_argument)?;
    Ok((expander.out, expander.captures))
}

/// The name between `open` and `close` at the start of a text, and what follows.
fn enclosed<'t>(text: &'t str, open: &str, close: char) -> Option<(&'t str, &'t str)> {
    let inside = text.strip_prefix(open)?;
    let after = inside.trim_start_matches(|c: char| c.is_alphanumeric() || "_@.:[]-".contains(c));
    Some((&inside[..inside.len() - after.len()], after.strip_prefix(close)?)).filter(|(name, _)| !name.is_empty())
}

impl<'a> Expander<'a> {
    fn pattern(&mut self, mut rest: &'a str) -> Result<(), String> {
        while !rest.is_empty() {
            if self.out.len() > MAX_BYTES {
                return Err(format!("a pattern may expand to at most [{MAX_BYTES}] bytes"));
            }
            rest = if let Some((reference, after)) = enclosed(rest, "%{", '}') {
                self.reference(reference)?;
                after
            } else if let Some((reference, _)) = enclosed(rest, "%{", '=') {
                return Err(format!("[{reference}] must be defined in [pattern_definitions], not in place"));
            } else if let Some((name, after)) = enclosed(rest, "(?<", '>').or_else(|| enclosed(rest, "(?'", '\'')) {
                self.open_capture(name);
                after
            } else if let Some((name, after)) = enclosed(rest, r"\k<", '>') {
                let capture = self.captures.iter().rfind(|capture| capture.field == name);
                self.out += &format!(r"\k<{}>", capture.map_or(name, |capture| &capture.group));
                after
            } else {
                let is_escape = rest.starts_with('\\') && !rest.starts_with(r"\%{");
                let (plain, after) = rest.split_at(rest.ceil_char_boundary(1 + usize::from(is_escape)));
                self.out += plain;
                after
            };
        }
        Ok(())
    }

    /// `NAME`, `NAME:field` or `NAME:field:type`.
    fn reference(&mut self, reference: &'a str) -> Result<(), String> {
        let (name, capture) = reference.split_once(':').unwrap_or((reference, ""));
        let definition = self.definitions.get(name).copied().or_else(|| grok_patterns().get(name).map(String::as_str));
        let definition =
            definition.ok_or_else(|| format!("Unable to find pattern [{name}] in Grok's pattern dictionary"))?;
        if self.open.contains(&name) {
            return Err(format!("circular reference in pattern [{name}][{definition}]"));
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(format!("patterns may nest at most [{MAX_DEPTH}] deep"));
        }
        match capture {
            "" => self.out += "(?:",
            capture => self.open_capture(capture),
        }
        self.open.push(name);
        self.pattern(definition)?;
        self.open.pop();
        self.out.push(')');
        Ok(())
    }

    fn open_capture(&mut self, capture: &str) {
        let (field, kind) = capture.split_once(':').unwrap_or((capture, ""));
        let read: fn(&str) -> Option<Value> = match kind {
            "int" => convert::integer,
            "long" => convert::long,
            "float" => convert::float,
            "double" => convert::double,
            "boolean" => |text| Some(text.eq_ignore_ascii_case("true").into()),
            _ => |text| Some(text.into()),
        };
        let number = self.captures.len();
        // As long as the field's name, so that the limit on the text also bounds the names.
        let group = format!("g{number:0width$}", width = field.len().min(u16::MAX.into()));
        self.out += &format!("(?<{group}>");
        self.captures.push(Capture { number, group, field: field.to_owned(), read });
    }
}
