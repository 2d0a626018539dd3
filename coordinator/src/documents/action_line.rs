//! The line that says what to do with the next one in a bulk: `{"index":{"_index":"logs","_id":"1"}}`.

use std::sync::Arc;

use jiter::Peek;
use shoal_model::java::parse_boolean;
use shoal_model::{Error, Result};
use shoal_source::FetchSource;

use super::batch::{Address, Verb};
use super::tokens::{Keys, Tokens, parse_long, token_name};
use crate::http::{Charge, parse_json};

const KEYS: &[&str; 13] = &[
    "_index",
    "_id",
    "routing",
    "_type",
    "op_type",
    "version",
    "version_type",
    "if_seq_no",
    "if_primary_term",
    "retry_on_conflict",
    "require_alias",
    "pipeline",
    "_source",
];

pub(super) struct ActionLine<'a> {
    pub verb: Verb,
    pub address: Address<'a>,
    pub retry_on_conflict: i64,
    pub fetch: Option<Arc<FetchSource>>,
}

impl<'a> ActionLine<'a> {
    /// `address` holds what the URL gave, which the line may override.
    pub fn parse(mut tokens: Tokens<'a>, number: usize, address: Address<'a>, charge: &Charge) -> Result<Self> {
        let malformed = |expected: &str, found: &str| malformed(number, expected, found);
        let peek = tokens.peek()?;
        if peek != Peek::Object {
            tokens.raw(peek)?;
            return Err(malformed("START_OBJECT", token_name(peek)));
        }
        let verb = match &*tokens.key(true)?.ok_or_else(|| malformed("FIELD_NAME", "END_OBJECT"))? {
            b"index" => Verb::Index,
            b"create" => Verb::Create,
            b"update" => Verb::Update,
            b"delete" => Verb::Delete,
            other => return Err(malformed("one of [create, delete, index, update]", &String::from_utf8_lossy(other))),
        };
        let mut line = Self { verb, address, retry_on_conflict: 0, fetch: None };
        match tokens.peek()? {
            Peek::Object => line.read_metadata(&mut tokens, number, charge)?,
            peek => return Err(malformed("START_OBJECT or END_OBJECT", token_name(peek))),
        }
        if let Some(key) = tokens.key(false)? {
            return Err(malformed("END_OBJECT", &String::from_utf8_lossy(&key)));
        }
        tokens.finish()?;
        Ok(line)
    }

    fn read_metadata(&mut self, tokens: &mut Tokens<'a>, number: usize, charge: &Charge) -> Result<()> {
        let mut keys = Keys::new(KEYS);
        let mut first = true;
        while let Some(key) = tokens.key(std::mem::take(&mut first))? {
            let name = || String::from_utf8_lossy(&key);
            match (keys.note(&key)?, tokens.peek()?) {
                (_, Peek::Null) => drop(tokens.raw(Peek::Null)?),
                (Some("_source"), peek) => {
                    self.fetch = Some(Arc::new(FetchSource::from_json(&parse_json(tokens.raw(peek)?, charge)?)?));
                }
                (_, peek @ (Peek::Array | Peek::Object)) => {
                    return Err(malformed(number, &format!("a simple value for field [{}]", name()), token_name(peek)));
                }
                (Some("_id"), peek) => self.address.id = Some(tokens.shared_scalar(peek)?),
                (Some("routing"), peek) => self.address.routing = Some(tokens.shared_scalar(peek)?),
                (Some("_index"), peek) => self.address.index = Some(tokens.scalar(peek)?),
                (Some(key), peek) => self.set(key, &tokens.scalar(peek)?)?,
                (None, _) => {
                    let reason = format!("Action/metadata line [{number}] contains an unknown parameter [{}]", name());
                    return Err(Error::illegal_argument(reason));
                }
            }
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let address = &mut self.address;
        match key {
            "op_type" if self.verb == Verb::Index => self.verb = Verb::of_op_type(value)?,
            "version" => address.conditions.set_version(parse_long(value)?),
            "version_type" => address.conditions.set_version_type(value)?,
            "if_seq_no" => address.conditions.set_seq_no(parse_long(value)?)?,
            "if_primary_term" => address.conditions.set_term(parse_long(value)?)?,
            "retry_on_conflict" => self.retry_on_conflict = parse_long(value)?,
            "require_alias" => address.require_alias = parse_boolean(value)?,
            "pipeline" => address.pipeline = Some(value.into()),
            // Log shippers still send `_type`, and only `index` has an `op_type` to change.
            _ => {}
        }
        Ok(())
    }
}

fn malformed(line: usize, expected: &str, found: &str) -> Error {
    Error::illegal_argument(format!("Malformed action/metadata line [{line}], expected {expected} but found [{found}]"))
}
