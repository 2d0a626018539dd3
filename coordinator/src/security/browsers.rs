//! Keeping web pages out. A browser lets any page send requests to `localhost`, and adds the passwords that it knows.

use std::net::IpAddr;

use hyper::Method;
use hyper::header::{HOST, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use shoal_model::{Error, ErrorKind, Result, glob};

fn header(head: &Parts, name: impl hyper::header::AsHeaderName) -> Option<&str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Refuses what a page of another site has sent, but for a link that somebody has followed.
pub(super) fn check_origin(head: &Parts) -> Result<()> {
    let is_own = match (header(head, "sec-fetch-site"), header(head, ORIGIN)) {
        (Some("same-origin" | "none"), _) | (None, None) => true,
        (Some(_), _) => head.method == Method::GET && header(head, "sec-fetch-dest") == Some("document"),
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == header(head, HOST)),
    };
    if is_own {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Security, "a web page of another site may not make requests"))
    }
}

/// A page can point its own name at this machine, and is then of the same site.
pub(super) fn check_host(head: &Parts, allowed: &[String]) -> Result<()> {
    let Some(given) = header(head, HOST) else { return Ok(()) };
    let name = given.parse::<Authority>().map(|it| it.host().to_ascii_lowercase()).unwrap_or_default();
    let is_local = name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if is_local || allowed.iter().any(|pattern| glob(pattern, &name)) {
        return Ok(());
    }
    let reason = format!(
        "a server without authentication answers only to localhost and to addresses; add [{name}] to [http.allowed_hosts]"
    );
    Err(Error::new(ErrorKind::Security, reason))
}
