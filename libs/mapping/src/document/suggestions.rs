//! The values of a `completion` field.

use serde_json::Value;
use shoal_model::{Error, Result};
use shoal_rows::{FieldId, KeywordOptions};

use super::faults;
use super::output::Output;
use super::special::json_of;
use crate::value::{Scalar, java, values_at};
use crate::{Completion, CompletionEntry, Field, FieldKind};

/// They end a key, stand for a hole in it, and part its tokens.
const RESERVED: [char; 3] = ['\0', '\u{1e}', '\u{1f}'];

#[derive(Default)]
struct Suggestion {
    inputs: Vec<String>,
    weight: u32,
    /// Each after its place among the field's contexts.
    contexts: Vec<(usize, String)>,
}

impl Output<'_> {
    pub(super) fn suggestions(&mut self, field: &Field, completion: &Completion, value: Scalar<'_>) -> Result<()> {
        let suggestion = self.read_suggestion(field, completion, value).map_err(faults::unparsable)?;
        let Suggestion { inputs, weight, contexts } = &suggestion;
        if contexts.is_empty() && !completion.contexts.is_empty() && inputs.iter().any(|input| !input.trim().is_empty())
        {
            let reason = format!("Contexts are mandatory in context enabled completion field [{}]", field.name);
            return Err(Error::illegal_argument(reason));
        }
        let contexts = contexts
            .iter()
            .map(|(place, value)| Some((*place, value.as_str())))
            .chain(contexts.is_empty().then_some(None));
        for input in inputs {
            if input.trim().is_empty() {
                self.row.keyword(FieldId::IGNORED, KeywordOptions::ALL, field.name.as_bytes());
                continue;
            }
            let surface = shortened(input, completion.max_input_length);
            for key in completion.keys(&completion.analyzer, surface)? {
                for context in contexts.clone() {
                    let term = CompletionEntry { key: &key, weight: *weight, surface, context }.encode();
                    self.expand(term.len())?;
                    self.row.keyword(field.id, KeywordOptions { postings: true, column: false }, &term);
                }
            }
        }
        // The multi-fields of other types take the inputs in an object.
        let layout = self.layout;
        let multi_fields = field.intake.multi_fields.iter().filter_map(|&id| layout.field_by_id(id));
        for other in multi_fields
            .filter(|other| matches!(value, Scalar::Object(_)) && !matches!(other.kind, FieldKind::Completion(_)))
        {
            inputs.iter().try_for_each(|input| self.write(other, Scalar::Text(input)))?;
        }
        Ok(())
    }

    fn read_suggestion(&mut self, field: &Field, completion: &Completion, value: Scalar<'_>) -> Result<Suggestion> {
        let mut suggestion = Suggestion { weight: 1, ..Suggestion::default() };
        match json_of(value)? {
            Value::String(input) => suggestion.inputs.push(input),
            Value::Object(members) => {
                members.iter().try_for_each(|(key, value)| suggestion.read(field, completion, key, value))?
            }
            other => {
                let token = shoal_source::token_name(&other);
                return Err(Error::parsing(format!(
                    "failed to parse [{}]: expected text or object, but got {token}",
                    field.name
                )));
            }
        }
        for input in &suggestion.inputs {
            if let Some((position, reserved)) = input.chars().enumerate().find(|(_, c)| RESERVED.contains(c)) {
                return Err(Error::illegal_argument(format!(
                    "Illegal input [{input}] UTF-16 codepoint [{:#x}] at position {position} is a reserved character",
                    u32::from(reserved)
                )));
            }
        }
        for (place, context) in completion.contexts.iter().enumerate() {
            let Some(path) = &context.path else { continue };
            let scope = field.nested.and_then(|id| self.layout.nested_by_id(id));
            let path = scope.and_then(|nested| path.strip_prefix(&nested.path)?.strip_prefix('.')).unwrap_or(path);
            let mut values = Vec::new();
            values_at(self.scope_json(), path)
                .into_iter()
                .try_for_each(|json| context.read_values(json, &mut values))?;
            self.expand(values.iter().map(|value| value.len() + 1).sum())?;
            suggestion.contexts.extend(values.into_iter().map(|value| (place, value)));
        }
        Ok(suggestion)
    }

    /// The document or nested object that is being read. If it is not valid, the walk will say so.
    fn scope_json(&mut self) -> &Value {
        let (start, source) = (self.scope_start, self.source);
        let cached = &mut self.seen().context_source;
        cached.take_if(|(other, _)| *other != start);
        let parse = || serde_json::Deserializer::from_slice(&source[start..]).into_iter().next()?.ok();
        &cached.get_or_insert_with(|| (start, parse().unwrap_or_default())).1
    }
}

impl Suggestion {
    fn read(&mut self, field: &Field, completion: &Completion, key: &str, value: &Value) -> Result<()> {
        let refuse = |reason: String| Err(Error::illegal_argument(reason));
        match key {
            "input" => {
                for input in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                    let Value::String(input) = input else {
                        return refuse(format!(
                            "input must be a string or array, but was [{}]",
                            shoal_source::token_name(input)
                        ));
                    };
                    self.inputs.push(input.clone());
                }
            }
            "weight" => match java::text(value).parse::<i64>() {
                Ok(weight @ 0..=0x7fff_ffff) => self.weight = weight as u32,
                Ok(weight) => {
                    return refuse(format!("weight must be in the interval [0..2147483647], but was [{weight}]"));
                }
                Err(_) => return refuse(format!("weight must be an integer, but was [{}]", java::text(value))),
            },
            "contexts" if completion.contexts.is_empty() => {
                return refuse(format!("contexts field is not supported for field: [{}]", field.name));
            }
            "contexts" => {
                let Value::Object(members) = value else { return refuse("contexts must be an object".into()) };
                for (name, json) in members {
                    let Some(place) = completion.contexts.iter().position(|context| context.name == *name) else {
                        let names: Vec<_> = completion.contexts.iter().map(|context| context.name.as_str()).collect();
                        return refuse(format!("Unknown context name [{name}], must be one of [{}]", names.join(", ")));
                    };
                    let mut values = Vec::new();
                    completion.contexts[place].read_values(json, &mut values)?;
                    self.contexts.extend(values.into_iter().map(|value| (place, value)));
                }
            }
            _ => return refuse(format!("unknown field name [{key}], must be one of [input, weight, contexts]")),
        }
        Ok(())
    }
}

/// The characters that start within `limit` UTF-16 units.
fn shortened(input: &str, limit: usize) -> &str {
    let mut units = 0;
    let mut ends = input.char_indices().skip_while(|(_, c)| {
        units += c.len_utf16();
        units - c.len_utf16() < limit
    });
    &input[..ends.next().map_or(input.len(), |(end, _)| end)]
}
