//! The body of an update.

use std::sync::Arc;

use bytes::Bytes;
use jiter::Peek;
use shoal_dsl::json::did_you_mean;
use shoal_model::java::parse_boolean;
use shoal_model::{Error, ErrorKind, Result, Script};
use shoal_rpc::documents::{Action, Update};
use shoal_source::FetchSource;

use super::conditions::Conditions;
use super::tokens::{Keys, Tokens, parse_long, token_name};
use crate::http::{Charge, parse_json};

const KEYS: &[&str; 9] = &[
    "doc",
    "doc_as_upsert",
    "upsert",
    "detect_noop",
    "_source",
    "if_seq_no",
    "if_primary_term",
    "script",
    "scripted_upsert",
];

/// What the URL or the action line said of an update, and then what its body adds.
#[derive(Default)]
pub(super) struct UpdateSpec {
    pub doc_as_upsert: bool,
    pub retry_on_conflict: i64,
    pub fetch: Option<Arc<FetchSource>>,
    doc: Option<Bytes>,
    upsert: Option<Bytes>,
    always_writes: bool,
    script: Option<Script>,
    scripted_upsert: bool,
}

impl UpdateSpec {
    pub fn new(retry_on_conflict: i64, fetch: Option<Arc<FetchSource>>) -> Self {
        Self { retry_on_conflict, fetch, ..Self::default() }
    }

    pub fn read(&mut self, mut tokens: Tokens, conditions: &mut Conditions, charge: &Charge) -> Result<()> {
        let peek = tokens.peek()?;
        if peek != Peek::Object {
            tokens.raw(peek)?;
            return Err(refuse(format_args!("Expected START_OBJECT but was: {}", token_name(peek))));
        }
        let mut keys = Keys::new(KEYS);
        let mut first = true;
        while let Some(key) = tokens.key(std::mem::take(&mut first))? {
            let Some(key) = keys.note(&key)? else {
                let key = String::from_utf8_lossy(&key);
                return Err(refuse(format_args!("unknown field [{key}]{}", did_you_mean(&key, *KEYS))));
            };
            let peek = tokens.peek()?;
            if !takes(key, peek) {
                tokens.raw(peek)?;
                return Err(refuse(format_args!("{key} doesn't support values of type: {}", token_name(peek))));
            }
            let read = self.read_value(key, peek, &mut tokens, conditions, charge);
            read.map_err(|cause| match cause.kind() {
                ErrorKind::CircuitBreaking => cause,
                _ => refuse(format_args!("failed to parse field [{key}]")).caused_by(cause),
            })?;
        }
        tokens.finish()
    }

    fn read_value(
        &mut self,
        key: &'static str,
        peek: Peek,
        tokens: &mut Tokens,
        conditions: &mut Conditions,
        charge: &Charge,
    ) -> Result<()> {
        match key {
            "doc" => self.doc = Some(tokens.shared_raw(peek)?),
            "upsert" => self.upsert = Some(tokens.shared_raw(peek)?),
            "doc_as_upsert" => self.doc_as_upsert = parse_boolean(&tokens.scalar(peek)?)?,
            "detect_noop" => self.always_writes = !parse_boolean(&tokens.scalar(peek)?)?,
            "_source" => self.fetch = Some(Arc::new(FetchSource::from_json(&parse_json(tokens.raw(peek)?, charge)?)?)),
            "if_seq_no" => conditions.set_seq_no(parse_long(&tokens.scalar(peek)?)?)?,
            "if_primary_term" => conditions.set_term(parse_long(&tokens.scalar(peek)?)?)?,
            "scripted_upsert" => self.scripted_upsert = parse_boolean(&tokens.scalar(peek)?)?,
            _ => self.script = Some(Script::parse(&parse_json(tokens.raw(peek)?, charge)?)?),
        }
        Ok(())
    }

    /// Adds what does not go together to `faults`.
    pub fn check(&self, conditions: &Conditions, faults: &mut Vec<String>) {
        let compares = conditions.compares_and_sets();
        let rules = [
            (compares && self.retry_on_conflict > 0, "compare and write operations can not be retried"),
            (compares && self.doc_as_upsert, "compare and write operations can not be used with upsert"),
            (compares && self.upsert.is_some(), "upsert requests don't support `if_seq_no` and `if_primary_term`"),
            (self.doc.is_none() && self.script.is_none(), "script or doc is missing"),
            (self.doc.is_some() && self.script.is_some(), "can't provide both script and doc"),
            (self.doc.is_none() && self.doc_as_upsert, "doc must be specified if doc_as_upsert is enabled"),
        ];
        faults.extend(rules.into_iter().filter(|(broken, _)| *broken).map(|(_, fault)| fault.to_owned()));
    }

    pub fn into_action(self, return_source: bool) -> Action {
        let upsert = if self.doc_as_upsert { self.doc.clone() } else { self.upsert };
        Action::Update(Box::new(Update {
            doc: self.doc.unwrap_or_default(),
            upsert,
            script: self.script,
            scripted_upsert: self.scripted_upsert,
            detect_noop: !self.always_writes,
            retry_on_conflict: self.retry_on_conflict.clamp(0, u32::MAX.into()) as u32,
            return_source,
        }))
    }
}

fn takes(key: &str, peek: Peek) -> bool {
    match key {
        "doc" | "upsert" => peek == Peek::Object,
        "script" => matches!(peek, Peek::Object | Peek::String),
        "_source" => peek != Peek::Null && !peek.is_num(),
        "if_seq_no" | "if_primary_term" => peek == Peek::String || peek.is_num(),
        _ => matches!(peek, Peek::True | Peek::False | Peek::String),
    }
}

fn refuse(what: std::fmt::Arguments) -> Error {
    Error::new(ErrorKind::XContentParse, format!("[UpdateRequest] {what}"))
}
