//! A request as a handler sees it: routed, its parameters checked, its body read and decompressed.

use bytes::Bytes;
use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

use super::body::Charge;
use super::{Method, Params, json};
use crate::tasks::Caller;

pub(crate) struct Request {
    pub method: Method,
    pub uri: hyper::Uri,
    pub caller: Caller,
    /// The query string and the path's placeholders, decoded.
    pub params: Params,
    /// JSON or NDJSON whatever the client sent, without a byte order mark. Empty if there is none.
    pub body: Bytes,
    /// Whether `format` or `Accept` asks for JSON or YAML, which matters where the default is plain text.
    pub wants_structured: bool,
    /// The memory that this request holds, until it is answered.
    pub charge: Charge,
}

impl Request {
    /// The parameters that let a client that cannot send a body with GET put it in the query string.
    pub const SOURCE_PARAMS: &[&str] = &["source", "source_content_type"];

    /// The names in the `{index}` placeholder; none if the path has none.
    pub fn indices(&self) -> Vec<&str> {
        self.params.list("index")
    }

    /// The parsed body, unless it is absent or blank. Its depth is bounded, and no object has a key twice.
    pub fn json(&self) -> Result<Option<Value>> {
        if self.body.trim_ascii().is_empty() {
            return Ok(None);
        }
        json::parse(&self.body, &self.charge).map(Some)
    }

    pub fn required_json(&self) -> Result<Value> {
        self.json()?.ok_or_else(body_required)
    }

    pub fn required_body(&self) -> Result<&Bytes> {
        if self.body.is_empty() { Err(body_required()) } else { Ok(&self.body) }
    }
}

fn body_required() -> Error {
    Error::new(ErrorKind::Parse, "request body is required")
}
