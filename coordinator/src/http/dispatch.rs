//! One request from its bytes to its answer.

use std::io::Read;
use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::FutureExt;
use hyper::StatusCode;
use hyper::header::{
    ALLOW, AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WARNING, WWW_AUTHENTICATE,
};
use hyper::http::request::Parts;
use json_comments::CommentSettings;
use shoal_metrics::Histogram;
use shoal_model::{Error, ErrorKind, Result};

use super::body::{self, Charge, Readable};
use super::errors::Failure;
use super::media::{self, Format};
use super::presentation::Presentation;
use super::router::{Route, Routed};
use super::{Method, Params, Request, Response, yaml};
use crate::Coordinator;
use crate::metrics::METRICS;
use crate::security::{Attempt, Authority};
use crate::tasks::Caller;

const OPAQUE_ID: HeaderName = HeaderName::from_static("x-opaque-id");
const PRODUCT: HeaderName = HeaderName::from_static("x-elastic-product");
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The other end of a request's connection, if it came by one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Peer<'a> {
    pub address: Option<IpAddr>,
    /// What it gets for anything but a probe.
    pub refusal: Option<&'a Error>,
}

pub(crate) async fn answer(
    coordinator: &Arc<Coordinator>,
    request: hyper::Request<impl Readable>,
    peer: Peer<'_>,
) -> hyper::Response<Bytes> {
    let (head, body) = request.into_parts();
    let params = Params::from_query(head.uri.query().unwrap_or_default());
    let charge = Charge::new(&coordinator.config.budget);
    let (presentation, unpresentable) = match Presentation::of(&head, &params) {
        Ok(presentation) => (presentation, None),
        Err(error) => (Presentation::default(), Some(error)),
    };
    let staleness = coordinator.staleness();
    let handled = async {
        // A stranger's body takes no memory.
        let authority = match admit(coordinator, &head, &params, peer).await {
            Ok(authority) => authority,
            Err(refusal) => {
                body::discard(&head.headers, body);
                return Err(refusal.into());
            }
        };
        // The body is read even if the request is refused, or the client could be cut off before it sees why.
        let body = body::read(coordinator, &head.headers, body, &charge).await?;
        unpresentable.map_or(Ok(()), Err)?;
        if let Some(refusal) = coordinator.shedding.refusal(head.uri.path()) {
            return Ok(refusal);
        }
        let request = Request {
            method: head.method.clone(),
            uri: head.uri.clone(),
            caller: Caller { opaque_id: head.headers.get(OPAQUE_ID).cloned(), parent: None, authority },
            params,
            body,
            wants_structured: presentation.wants_structured,
            charge: charge.clone(),
        };
        handle(coordinator, &head, request).await
    };
    let outcome = AssertUnwindSafe(handled).catch_unwind().await.unwrap_or_else(|_| {
        Err(Error::new(ErrorKind::IllegalState, "this request met a bug in Shoal; the server's log has more").into())
    });
    let response = outcome.unwrap_or_else(|failure| failure.into_response(presentation.error_trace));
    let mut response = presentation.present(coordinator, response, &charge).await;
    if response.status() == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="Shoal", charset="UTF-8""#));
    }
    if response.status() == StatusCode::TOO_MANY_REQUESTS {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    if let Some(warning) = staleness {
        response.headers_mut().append(WARNING, warning);
    }
    if let Some(id) = head.headers.get(OPAQUE_ID) {
        response.headers_mut().insert(OPAQUE_ID, id.clone());
    }
    if let Some(product) = coordinator.config.rest.identity.product() {
        response.headers_mut().insert(PRODUCT, HeaderValue::from_static(product));
    }
    if coordinator.is_leaving.load(Relaxed) {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    METRICS.count_response(response.status().as_u16(), response.body().len());
    response
}

async fn admit(coordinator: &Coordinator, head: &Parts, params: &Params, peer: Peer<'_>) -> Result<Authority> {
    if let Some(refusal) = peer.refusal.filter(|_| !coordinator.router.is_probe(head.uri.path())) {
        return Err(refusal.clone());
    }
    coordinator.admit(&head.method, head.uri.path(), params).await?;
    match coordinator.identify(head, peer.address).await {
        // The path may yet turn out to mean an index, whose route then refuses.
        Err(_) if coordinator.router.is_probe(head.uri.path()) && !head.headers.contains_key(AUTHORIZATION) => {
            Ok(Authority::Anonymous)
        }
        outcome => outcome,
    }
}

async fn handle(coordinator: &Arc<Coordinator>, head: &Parts, mut request: Request) -> Result<Response, Failure> {
    // Before routing, since `/` needs a privilege that the console does not.
    if let Some(redirect) = crate::console::redirect_of(head) {
        return Ok(redirect);
    }
    let (method, uri) = (&head.method, &head.uri);
    // Prometheus and the kubelet neither send JSON nor ask for it; OpenSearch's clients do one or the other.
    let speaks_json = request.wants_structured || head.headers.contains_key(CONTENT_TYPE);
    let means_index = |name: &str| {
        let state = coordinator.state();
        speaks_json && (state.index_named(name).is_some() || state.is_alias(name))
    };
    let (route, placeholders) = match coordinator.router.find(method, uri.path(), means_index) {
        Routed::Found(route, placeholders) => (route, placeholders),
        Routed::OtherMethods(allowed) => {
            let response = if method == Method::OPTIONS {
                Response::text("")
            } else {
                let allowed = allowed.join(", ");
                let reason =
                    format!("Incorrect HTTP method for uri [{uri}] and method [{method}], allowed: [{allowed}]");
                Failure::Http(405, reason).into_response(false)
            };
            return Ok(response.with_header(ALLOW, &allowed.join(",")));
        }
        Routed::Nothing => {
            let reason = format!("no handler found for uri [{uri}] and method [{method}]");
            return Ok(Response::json(&serde_json::json!({ "error": reason })).with_status(400));
        }
    };
    let _timer = route.timer().map(Histogram::start_timer);
    route.check_params(uri.path(), &request.params)?;
    placeholders.into_iter().for_each(|(name, value)| request.params.set(name, value));
    request.body = json_body(coordinator, head, route, &request).await?;
    let attempt = Attempt::begin(&request.caller.authority, route.needs(), head);
    let outcome = route.answer(coordinator, request).await;
    attempt.end(outcome.as_ref().map_or_else(Error::status, |it| it.status));
    Ok(outcome.inspect_err(|error| coordinator.shedding.note(uri.path(), error))?)
}

/// The body, or the `source` parameter that stands in for it, as JSON.
async fn json_body(
    coordinator: &Coordinator,
    head: &Parts,
    route: &Route,
    request: &Request,
) -> Result<Bytes, Failure> {
    let (mut body, format) = match request.params.get("source") {
        _ if !request.body.is_empty() => (request.body.clone(), media::of_body(&head.headers)?),
        Some(source) => (Bytes::copy_from_slice(source.as_bytes()), source_format(&request.params)?),
        None => return Ok(Bytes::new()),
    };
    if body.starts_with(BYTE_ORDER_MARK) {
        body = body.slice(BYTE_ORDER_MARK.len()..);
    }
    match format {
        Format::Json if route.line_delimited || memchr::memchr(b'/', &body).is_none() => Ok(body),
        Format::Json => {
            let charge = request.charge.clone();
            Ok(coordinator
                .compute(body.len(), move || charge.add(body.len()).and_then(|()| without_comments(&body)))
                .await?)
        }
        Format::Yaml if route.line_delimited => {
            let reason = "Content-Type [application/yaml] does not support stream parsing. Use JSON instead";
            Err(Failure::Http(406, reason.into()))
        }
        Format::Yaml => {
            let charge = request.charge.clone();
            Ok(coordinator.compute(body.len() * yaml::COST_FACTOR, move || yaml::to_json(&body, &charge)).await?.into())
        }
    }
}

/// OpenSearch takes comments, and people paste requests that have them. They become spaces, so errors keep their places.
fn without_comments(json: &Bytes) -> Result<Bytes> {
    let mut stripped = Vec::with_capacity(json.len());
    let outcome = CommentSettings::c_style().strip_comments(&json[..]).read_to_end(&mut stripped);
    // What does not end as JSON can is left for the parser to describe.
    Ok(outcome.map_or_else(|_| json.clone(), |_| stripped.into()))
}

fn source_format(params: &Params) -> Result<Format> {
    let Some(name) = params.get("source_content_type") else {
        return Err(Error::illegal_argument("source and source_content_type parameters are required"));
    };
    media::format_of(name)
        .ok_or_else(|| Error::illegal_argument(format!("Unknown value for source_content_type [{name}]")))
}
