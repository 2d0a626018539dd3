//! The form in which a client wants its answer.

use bytes::Bytes;
use hyper::StatusCode;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use shoal_model::{Error, Result};
use shoal_source::PathFilter;

use super::body::Charge;
use super::errors::Failure;
use super::media::{self, Format};
use super::response::Content;
use super::{Method, Params, Response, compression, yaml};
use crate::Coordinator;

#[derive(Default)]
pub(super) struct Presentation {
    pub wants_structured: bool,
    pub error_trace: bool,
    format: Format,
    pretty: Option<bool>,
    filter: Option<PathFilter>,
    gzip: bool,
}

impl Presentation {
    /// The parameters that every route takes.
    pub const PARAMS: &[&str] = &["error_trace", "filter_path", "format", "human", "pretty"];

    pub fn of(head: &Parts, params: &Params) -> Result<Self> {
        // Handlers that have readable values to add read `human` themselves.
        params.bool("human")?;
        let asked = match params.get("format") {
            Some(name) => named_format(name)?,
            None => media::accepted(&head.headers),
        };
        let sent = || media::format_of(head.headers.get(CONTENT_TYPE)?.to_str().ok()?);
        Ok(Self {
            wants_structured: asked.is_some(),
            error_trace: params.flag("error_trace", false)?,
            format: asked.or_else(sent).unwrap_or_default(),
            pretty: params.bool("pretty")?,
            filter: params.get("filter_path").filter(|paths| !paths.is_empty()).map(PathFilter::parse).transpose()?,
            gzip: head.method != Method::HEAD && compression::accepts_gzip(&head.headers),
        })
    }

    pub async fn present(
        self,
        coordinator: &Coordinator,
        response: Response,
        charge: &Charge,
    ) -> hyper::Response<Bytes> {
        let as_written = !self.gzip && self.filter.is_none() && self.pretty.is_none() && self.format == Format::Json;
        let cost = if as_written { 0 } else { response.body.len() };
        let charge = charge.clone();
        coordinator
            .compute(cost, move || self.render(response, &charge))
            .await
            .unwrap_or_else(|error| assemble(Failure::Api(error).into_response(false), Format::Json))
    }

    fn render(&self, mut response: Response, charge: &Charge) -> Result<hyper::Response<Bytes>> {
        if !matches!(response.content, Content::Text | Content::Typed(_)) && !response.body.is_empty() {
            self.reshape(&mut response, charge)?;
        }
        if self.gzip && !response.body.is_empty() {
            response.body = compression::gzip(&response.body)?;
            response.headers.push((CONTENT_ENCODING, HeaderValue::from_static("gzip")));
        }
        Ok(assemble(response, self.format))
    }

    fn reshape(&self, response: &mut Response, charge: &Charge) -> Result<()> {
        if let Some(filter) = self.filter.as_ref().filter(|_| response.content != Content::Error) {
            let mut filtered = Vec::new();
            filter.apply(&response.body, &mut filtered)?;
            response.body = filtered;
        }
        let indented = self.format == Format::Yaml || self.pretty.unwrap_or(response.content == Content::PrettyJson);
        // The work is done by now, so a full budget costs the answer only its layout. JSON is YAML too.
        if !indented || charge.add(indented_size(&response.body)).is_err() {
            return Ok(());
        }
        let mut out = Vec::with_capacity(response.body.len() * 2);
        match self.format {
            Format::Json => shoal_source::pretty(&response.body, &mut out),
            Format::Yaml => yaml::from_json(&response.body, &mut out)?,
        }
        response.body = out;
        Ok(())
    }
}

/// Roughly what `json` grows to when each value gets a line: a deeply nested document grows a hundredfold.
fn indented_size(json: &[u8]) -> usize {
    let (mut size, mut depth, mut in_string, mut escaped) = (json.len(), 0_usize, false, false);
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' => (size, depth) = (size + 4 * depth, depth + 1),
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => size += 2 * depth,
            _ => {}
        }
    }
    size
}

/// `None` for a name that asks for neither JSON nor YAML, such as `text`.
fn named_format(name: &str) -> Result<Option<Format>> {
    match name.to_ascii_lowercase().as_str() {
        "json" => Ok(Some(Format::Json)),
        "yaml" => Ok(Some(Format::Yaml)),
        "cbor" | "smile" => Err(Error::unsupported(format_args!("the format [{name}]"))),
        media_type => Ok(media::format_of(media_type)),
    }
}

fn assemble(response: Response, format: Format) -> hyper::Response<Bytes> {
    let content_type = match (response.content, format) {
        (Content::Text, _) => "text/plain; charset=UTF-8",
        (Content::Typed(media_type), _) => media_type,
        (_, Format::Json) => "application/json; charset=UTF-8",
        (_, Format::Yaml) => "application/yaml",
    };
    let mut assembled = hyper::Response::new(response.body.into());
    *assembled.status_mut() = StatusCode::from_u16(response.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    assembled.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    assembled.headers_mut().extend(response.headers);
    assembled
}
