//! `csv`: one line, read as strictly as OpenSearch reads it.

use std::borrow::Cow;

use shoal_model::{Error, Result};
use shoal_script::Value;

use super::{CANNOT_PROCESS, Input, Processor};
use crate::config::{Compiler, Config};

struct Dialect {
    separator: char,
    quote: char,
    trims: bool,
}

pub(super) fn csv(config: &Config, _: &Compiler) -> Result<Processor> {
    let input = Input::read(config)?;
    let character = |name, default, examples| match Vec::from_iter(config.string_or(name, default)?.chars())[..] {
        [only] => Ok(only),
        _ => Err(config.refuse(name, format_args!("{name} has to be single character like {examples}"))),
    };
    let dialect = Dialect {
        quote: character("quote", "\"", "\" or '")?,
        separator: character("separator", ",", ", or ;")?,
        trims: config.flag("trim", false)?,
    };
    let (targets, empty_value) = (config.strings("target_fields")?, config.optional("empty_value").cloned());
    if targets.is_empty() {
        return Err(config.refuse("target_fields", "target fields list can't be empty"));
    }
    input.with_text(CANNOT_PROCESS, move |document, line| {
        let mut rest = line;
        for target in &targets {
            if rest.is_empty() || (dialect.trims && dialect.skip_spaces(rest).is_empty()) {
                break;
            }
            let cell;
            (cell, rest) = dialect.cell(line, rest)?;
            let value = if cell.is_empty() { empty_value.as_ref().map(Value::from_json) } else { Some((*cell).into()) };
            value.map(|value| document.set(target, value)).transpose()?;
        }
        Ok(())
    })
}

impl Dialect {
    fn skip_spaces<'t>(&self, text: &'t str) -> &'t str {
        text.trim_start_matches(|c| matches!(c, ' ' | '\t') && c != self.separator)
    }

    /// The cell that starts `rest`, and what follows its separator.
    fn cell<'t>(&self, line: &str, rest: &'t str) -> Result<(Cow<'t, str>, &'t str)> {
        let fault = |what: &str, from: &str| {
            Error::illegal_argument(format!("{what} at {}", line[..line.len() - from.len()].encode_utf16().count()))
        };
        let Some(mut rest) = self.skip_spaces(rest).strip_prefix(self.quote) else {
            let (cell, after) = rest.split_once(self.separator).unwrap_or((rest, ""));
            if let Some(at) = cell.find([self.quote, '\n', '\r']) {
                return Err(fault("Illegal character inside unquoted field", &rest[at..]));
            }
            return Ok((if self.trims { cell.trim_matches([' ', '\t']) } else { cell }.into(), after));
        };
        let mut cell = String::new();
        loop {
            let (piece, after) =
                rest.split_once(self.quote).ok_or_else(|| Error::illegal_argument("Unmatched quote"))?;
            cell += piece;
            rest = after;
            let Some(after) = rest.strip_prefix(self.quote) else { break };
            cell.push(self.quote);
            rest = after;
        }
        let rest = self.skip_spaces(rest);
        let mut after = rest.chars();
        match after.next() {
            Some(c) if c != self.separator => Err(fault(&format!("character '{c}' after quoted field"), rest)),
            _ => Ok((cell.into(), after.as_str())),
        }
    }
}
