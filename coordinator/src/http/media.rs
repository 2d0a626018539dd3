//! Media types.

use hyper::HeaderMap;
use hyper::header::{ACCEPT, CONTENT_TYPE};
use shoal_model::{Error, ErrorKind};

use super::errors::Failure;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Format {
    #[default]
    Json,
    Yaml,
}

const SUBTYPES: &[(&str, Format)] =
    &[("json", Format::Json), ("x-ndjson", Format::Json), ("yaml", Format::Yaml), ("x-yaml", Format::Yaml)];
const PREFIXES: &[&str] = &["application/", "application/vnd.elasticsearch+", "application/vnd.opensearch+"];

/// Parameters such as `charset` and `compatible-with` change nothing.
pub(super) fn format_of(media_type: &str) -> Option<Format> {
    let essence = media_type.split(';').next()?.trim();
    PREFIXES.iter().find_map(|expected| {
        let (prefix, subtype) = essence.split_at_checked(expected.len())?;
        let (_, format) = SUBTYPES.iter().find(|(name, _)| subtype.eq_ignore_ascii_case(name))?;
        prefix.eq_ignore_ascii_case(expected).then_some(*format)
    })
}

/// The format of a request body that is not empty.
pub(super) fn of_body(headers: &HeaderMap) -> Result<Format, Failure> {
    let name = headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default();
    format_of(&name).ok_or_else(|| {
        if name.is_empty() || name.contains('/') {
            return Failure::Http(406, format!("Content-Type header [{name}] is not supported"));
        }
        let reason = format!("invalid Content-Type header [{name}]");
        Error::new(ErrorKind::ContentTypeHeader, &reason).caused_by(Error::illegal_argument(&reason)).into()
    })
}

/// The format that the first choice in `Accept` names, if it names one.
pub(super) fn accepted(headers: &HeaderMap) -> Option<Format> {
    format_of(headers.get(ACCEPT)?.to_str().ok()?.split(',').next()?)
}
