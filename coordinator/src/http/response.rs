//! What a handler answers. `pretty`, `filter_path`, YAML, compression and HEAD are applied afterwards.

use hyper::header::{HeaderName, HeaderValue};
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Response {
    pub(super) status: u16,
    pub(super) body: Vec<u8>,
    pub(super) content: Content,
    pub(super) headers: Vec<(HeaderName, HeaderValue)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Json,
    /// JSON that is indented unless the request says `pretty=false`.
    PrettyJson,
    /// JSON that `filter_path` leaves whole.
    Error,
    Text,
    /// Text of this media type.
    Typed(&'static str),
}

impl Response {
    pub(super) fn new(content: Content, body: Vec<u8>) -> Self {
        Self { status: 200, body, content, headers: Vec::new() }
    }

    pub fn json(value: &Value) -> Self {
        Self::json_bytes(serde_json::to_vec(value).unwrap_or_default())
    }

    /// JSON that the handler wrote itself.
    pub fn json_bytes(body: Vec<u8>) -> Self {
        Self::new(Content::Json, body)
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text, text.into().into_bytes())
    }

    pub fn typed(media_type: &'static str, text: &str) -> Self {
        Self::new(Content::Typed(media_type), text.into())
    }

    pub fn into_body(self) -> Vec<u8> {
        self.body
    }

    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    /// A value that no header can carry is left out.
    #[must_use]
    pub fn with_header(mut self, name: HeaderName, value: &str) -> Self {
        self.headers.extend(HeaderValue::from_str(value).map(|value| (name, value)));
        self
    }

    #[must_use]
    pub fn pretty_by_default(mut self) -> Self {
        self.content = Content::PrettyJson;
        self
    }
}
