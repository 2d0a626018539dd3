//! The other server that a reindex reads from, and the list of those that it may.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;
use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use serde_json::Value;
use shoal_dsl::json::{self, Object, unknown_field};
use shoal_model::units::parse_time;
use shoal_model::{Error, ErrorKind, Result};
use shoal_source::glob;

use crate::http::{Charge, Method};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 100 << 20;

/// Patterns of `host:port`.
#[derive(Clone, Debug, Default)]
pub struct Allowlist(Vec<String>);

impl FromStr for Allowlist {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pattern = |text: &str| match text.trim().rsplit_once(':') {
            Some((host, port))
                if !host.contains('/') && !port.is_empty() && host.contains(|c| c != '*' && c != '.') =>
            {
                Ok(text.trim().to_ascii_lowercase())
            }
            _ => Err(format!("[{text}] is not HOST:PORT, where both may have * and the host may not be only that")),
        };
        text.split(',').map(pattern).collect::<Result<_, _>>().map(Self)
    }
}

impl Allowlist {
    pub(super) fn check(&self, remote: &Remote) -> Result<()> {
        self.check_address(&remote.to_string(), "reindex.remote.allowlist")
    }

    /// `setting` is this list's name.
    pub(crate) fn check_address(&self, address: &str, setting: &str) -> Result<()> {
        if self.0.iter().any(|pattern| glob(pattern, address)) {
            return Ok(());
        }
        Err(Error::illegal_argument(format!("[{address}] not allowlisted in {setting}")))
    }
}

pub(super) struct Remote {
    url: Url,
    credentials: Option<(String, String)>,
    headers: HeaderMap,
    connect_timeout: Duration,
    read_timeout: Duration,
    client: OnceLock<Result<Client>>,
}

/// The host and port that are connected to, as the URL's parser sees them.
impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.url.host_str().unwrap_or_default(), self.url.port_or_known_default().unwrap_or(0))
    }
}

impl Remote {
    pub fn parse(options: &Object) -> Result<Self> {
        const KEYS: [&str; 6] = ["host", "username", "password", "headers", "connect_timeout", "socket_timeout"];
        if let Some(key) = options.keys().find(|key| !KEYS.contains(&key.as_str())) {
            return Err(unknown_field("remote", key));
        }
        let text = |key| options.get(key).map(|value| json::string(key, value)).transpose();
        let time = |key| match text(key)? {
            Some(text) => parse_time(&text, key).map(|time| time.unwrap_or(Duration::MAX)),
            None => Ok(DEFAULT_TIMEOUT),
        };
        let credentials = match (text("username")?, text("password")?) {
            (Some(name), Some(password)) => Some((name, password)),
            (None, None) => None,
            _ => return Err(Error::validation(["reindex from remote source needs both username and password"])),
        };
        let mut headers = HeaderMap::new();
        let given = options.get("headers").map(|given| json::object("headers", given)).transpose()?;
        for (name, value) in given.into_iter().flatten() {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(json::string(name, value)?).ok());
            let invalid = || Error::illegal_argument(format!("the header [{name}] cannot be sent"));
            let (name, value) = header.ok_or_else(invalid)?;
            headers.try_insert(name, value).map_err(|_| invalid())?;
        }
        Ok(Self {
            url: parse_host(&text("host")?.unwrap_or_default())?,
            credentials,
            headers,
            connect_timeout: time("connect_timeout")?,
            read_timeout: time("socket_timeout")?,
            client: OnceLock::new(),
        })
    }

    /// Opens a scroll over these indices that lasts this long, or else continues one.
    pub async fn search(&self, opening: Option<(&str, &str)>, body: String, charge: &Charge) -> Result<Vec<u8>> {
        let Some((indices, keep_alive)) = opening else {
            return self.send(Method::POST, self.url_of(["_search", "scroll"]), body, charge).await;
        };
        // A URL would drop such a segment, and the search would be of every index.
        if matches!(indices, "." | "..") {
            return Err(Error::index_not_found(indices));
        }
        let mut url = self.url_of([indices, "_search"]);
        url.query_pairs_mut().append_pair("scroll", keep_alive);
        self.send(Method::POST, url, body, charge).await
    }

    pub async fn close_scroll(&self, body: String, charge: &Charge) -> Result<Vec<u8>> {
        self.send(Method::DELETE, self.url_of(["_search", "scroll"]), body, charge).await
    }

    fn url_of(&self, segments: [&str; 2]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// It follows no redirect and uses no proxy, so it reaches only the host that was allowed.
    fn client(&self) -> Result<&Client> {
        let build = || {
            #[expect(
                deprecated,
                reason = "ring lacks post-quantum key exchange, but is the only provider in the binary"
            )]
            drop(rustls::crypto::ring::default_provider().install_default());
            let builder = Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
            let builder = builder.connect_timeout(self.connect_timeout).read_timeout(self.read_timeout);
            // Plain HTTP must work on a machine that has no certificates.
            let builder = if self.url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
            builder.build().map_err(|error| self.unreachable(error))
        };
        self.client.get_or_init(build).as_ref().map_err(Error::clone)
    }

    async fn send(&self, method: Method, url: Url, body: String, charge: &Charge) -> Result<Vec<u8>> {
        let mut request = self.client()?.request(method, url).header(CONTENT_TYPE, "application/json");
        if let Some((name, password)) = &self.credentials {
            request = request.basic_auth(name, Some(password));
        }
        let sent = request.headers(self.headers.clone()).body(body).send().await;
        let (mut response, mut text) = (sent.map_err(|error| self.unreachable(error))?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            if text.len() + chunk.len() > MAX_ANSWER_BYTES {
                return Err(Error::illegal_argument("the remote's page is over 100mb; use a smaller [source.size]"));
            }
            // Not a 429, which would be tried again: the remote's scroll has moved past this page.
            charge.add(chunk.len()).map_err(|refusal| refusal.with_status(503))?;
            text.extend_from_slice(&chunk);
        }
        let status = response.status();
        if status.is_success() {
            return Ok(text);
        }
        let shown = match serde_json::from_slice::<Value>(&text) {
            Ok(body) if body.get("error").is_some() => body["error"].to_string(),
            _ => String::from_utf8_lossy(&text).into_owned(),
        };
        let reason = format!("the remote [{self}] answered [{status}]: {shown:.2000}");
        Err(Error::new(ErrorKind::Status, reason).with_status(if status.is_client_error() {
            status.as_u16()
        } else {
            502
        }))
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| (*error).source());
        let why = causes.last().map(ToString::to_string).unwrap_or_default();
        Error::new(ErrorKind::Status, format!("the remote [{self}] cannot be reached: {why}")).with_status(502)
    }
}

/// The text is not repeated in the error, since it may hold a password.
fn parse_host(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
    };
    let malformed = || Error::illegal_argument("[host] must be of the form [scheme]://[host]:[port](/[pathPrefix])?");
    Url::parse(text).ok().filter(is_plain).ok_or_else(malformed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn remote(host: &str) -> Result<Remote> {
        Remote::parse(json!({"host": host}).as_object().unwrap())
    }

    #[test]
    fn only_the_host_that_would_be_connected_to_counts() {
        let list: Allowlist = "Old.example:9200, *.test:*,[::1]:443".parse().unwrap();
        let allows = |host| remote(host).and_then(|remote| list.check(&remote)).is_ok();
        for host in ["http://OLD.example:9200/prefix", "https://a.test", "https://[::1]"] {
            assert!(allows(host), "{host}");
        }
        let others =
            ["http://old.example:9201", "http://old.example:9200@other.example", "http://other.example/a.test:1"];
        for host in others.into_iter().chain(["old.example:9200", "ftp://a.test:1", ""]) {
            assert!(!allows(host), "{host}");
        }
    }

    #[test]
    fn a_list_that_allows_any_host_or_is_malformed_is_refused() {
        for list in ["*", "*:*", "*.*:9200", "a:1,", "old.example", "http://old.example:9200"] {
            assert!(list.parse::<Allowlist>().is_err(), "{list}");
        }
    }

    #[test]
    fn an_index_name_stays_one_segment() {
        let url = remote("http://a.test:1/prefix/").unwrap().url_of(["a/../b?c#%", "_search"]);
        assert_eq!(url.as_str(), "http://a.test:1/prefix/a%2F..%2Fb%3Fc%23%25/_search");
    }
}
