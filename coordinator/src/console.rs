//! The web console: the files of `coordinator/console`, and the way to them from `/`.

use std::sync::Arc;

use hyper::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderName, LOCATION, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use hyper::http::request::Parts;
use shoal_model::{Error, ErrorKind, Result};

use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};

/// Only these files run, they talk only to this server, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";
const OPENER_POLICY: HeaderName = HeaderName::from_static("cross-origin-opener-policy");

macro_rules! embedded {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../console/", $name))),)*] };
}

const PAGE: &str = include_str!("../console/index.html");
const FILES: &[(&str, &str)] = embedded![
    "cluster/activity.js",
    "cluster/inspector.js",
    "cluster/layout.js",
    "cluster/legend.js",
    "cluster/map.js",
    "cluster/nodes.js",
    "cluster/page.js",
    "cluster/paint.js",
    "cluster/shards.js",
    "cluster/summary.js",
    "explore/bar.js",
    "explore/buckets.js",
    "explore/fields.js",
    "explore/histogram.js",
    "explore/hits.js",
    "explore/page.js",
    "explore/search.js",
    "icon.svg",
    "indices/bin.js",
    "indices/catalog.js",
    "indices/detail.js",
    "indices/list.js",
    "indices/mapping.js",
    "indices/tabs.js",
    "indices/tasks.js",
    "lib/api.js",
    "lib/dialog.js",
    "lib/dom.js",
    "lib/format.js",
    "lib/icons.js",
    "lib/json.js",
    "lib/keys.js",
    "lib/poll.js",
    "lib/route.js",
    "lib/session.js",
    "lib/store.js",
    "lib/theme.js",
    "lib/widgets.js",
    "main.js",
    "requests/curl.js",
    "requests/draft.js",
    "requests/editor.js",
    "requests/history.js",
    "requests/page.js",
    "requests/parse.js",
    "requests/secrets.js",
    "style/base.css",
    "style/cluster.css",
    "style/explore.css",
    "style/indices.css",
    "style/requests.css",
    "style/widgets.css",
];

pub(crate) fn routes() -> Vec<Route> {
    let read = &[Method::GET, Method::HEAD];
    vec![
        Route::new(read, &["/_console"], page),
        Route::new(read, &["/_console/{file}", "/_console/{dir}/{file}"], file),
    ]
}

/// The way to the console, for a person who has opened `/`.
pub(crate) fn redirect_of(head: &Parts) -> Option<Response> {
    /// Java's `HttpURLConnection` asks for HTML first too, unless it is told otherwise.
    const AS_JAVA: &[u8] = b"text/html, image/gif, image/jpeg,";
    let wants_page = |types: &[u8]| types.starts_with(b"text/html") && !types.starts_with(AS_JAVA);
    let is_person = head.uri.path() == "/"
        && head.method == Method::GET
        && head.uri.query().is_none()
        && head.headers.get(ACCEPT).is_some_and(|types| wants_page(types.as_bytes()));
    is_person.then(|| redirect("_console"))
}

/// `to` is relative, so that it keeps a proxy's prefix.
fn redirect(to: &str) -> Response {
    Response::text("").with_status(302).with_header(LOCATION, to).with_header(CACHE_CONTROL, "no-store")
}

async fn page(_: Arc<Coordinator>, request: Request) -> Result<Response> {
    // The page names its files relative to an address without the slash.
    if request.uri.path().ends_with("/_console/") {
        return Ok(redirect("../_console"));
    }
    Ok(served("text/html; charset=UTF-8", PAGE))
}

async fn file(_: Arc<Coordinator>, request: Request) -> Result<Response> {
    let name = ["dir", "file"].iter().filter_map(|part| request.params.get(part)).collect::<Vec<_>>().join("/");
    let Some((_, text)) = FILES.iter().find(|(known, _)| *known == name) else {
        return Err(Error::new(ErrorKind::ResourceNotFound, format!("the console has no file [{name}]")));
    };
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=UTF-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=UTF-8",
    };
    Ok(served(media_type, text))
}

fn served(media_type: &'static str, text: &str) -> Response {
    Response::typed(media_type, text)
        .with_header(CONTENT_SECURITY_POLICY, POLICY)
        .with_header(X_CONTENT_TYPE_OPTIONS, "nosniff")
        .with_header(REFERRER_POLICY, "no-referrer")
        .with_header(OPENER_POLICY, "same-origin")
        // The files change with the binary, and must not be mixed with an older one's.
        .with_header(CACHE_CONTROL, "no-cache")
}
