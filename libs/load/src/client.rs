//! Requests to the server.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use ureq::Agent;
use ureq::http::{Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::Result;
use crate::args::Connection;

pub(crate) const TOO_MANY_REQUESTS: u16 = 429;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct Client {
    agent: Agent,
    url: String,
    authorization: Option<String>,
    pub index: String,
    patience: Duration,
}

pub(crate) struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Client {
    /// Checks that something answers.
    pub fn connect(args: &Connection, index: &str, patience: Duration) -> Result<Self> {
        let (scheme, rest) = args.url.split_once("://").unwrap_or(("http", &args.url));
        if !["http", "https"].contains(&scheme) {
            return Err(format!("{scheme} is not supported; --url must start with http:// or https://"));
        }
        // Taken out, so that no message shows them.
        let (credentials, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let basic = |login| format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(login))));
        let url = format!("{scheme}://{rest}");
        let uri: Uri = url.parse().map_err(|error| format!("--url {url} is not a URL: {error}"))?;
        let mut config = Agent::config_builder()
            .tls_config(tls(args)?)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(ANSWER_TIMEOUT));
        if uri.host().is_some_and(is_loopback) {
            config = config.proxy(None);
        }
        let client = Self {
            agent: config.build().into(),
            url: url.trim_end_matches('/').to_owned(),
            authorization: args.api_key.as_ref().map(|key| format!("ApiKey {key}")).or(credentials.map(basic)),
            index: index.to_owned(),
            patience,
        };
        let hint = |error| format!("{error}; start one with `shoal`, or name another with --url");
        if let answer @ Answer { status: 401, .. } = client.exchange("GET", "/", &[]).map_err(hint)? {
            return Err(format!("{}; give --url http://USER:PASSWORD@HOST:PORT or --api-key", answer.reason()));
        }
        Ok(client)
    }

    /// Sends a request about the index, again and again while the answer is 429.
    pub fn send(&self, method: &str, endpoint: &str, body: &[u8]) -> Result<Answer> {
        self.send_to(&self.index, method, endpoint, body)
    }

    pub fn refresh(&self, index: &str) -> Result<()> {
        let answer = self.send_to(index, "POST", "/_refresh?ignore_unavailable=true", &[])?;
        answer.success(&format!("refresh {index}")).map(drop)
    }

    pub fn back_off(&self) -> BackOff {
        BackOff { since: Instant::now(), pause: FIRST_PAUSE, patience: self.patience }
    }

    fn send_to(&self, index: &str, method: &str, endpoint: &str, body: &[u8]) -> Result<Answer> {
        let path = format!("/{}{endpoint}", utf8_percent_encode(index, IN_PATH));
        let mut back_off = self.back_off();
        loop {
            let answer = self.exchange(method, &path, body)?;
            if answer.status != TOO_MANY_REQUESTS {
                return Ok(answer);
            }
            back_off.wait(&answer.reason())?;
        }
    }

    /// A request that breaks off is not sent again: the server may have applied it.
    fn exchange(&self, method: &str, path: &str, body: &[u8]) -> Result<Answer> {
        let exchange = || {
            let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
            let request = self.authorization.iter().fold(request, |request, it| request.header("authorization", it));
            let kind = if path.ends_with("/_bulk") { "application/x-ndjson" } else { "application/json" };
            let mut response = match method {
                "GET" => self.agent.run(request.body(())?),
                _ => self.agent.run(request.header("content-type", kind).body(body)?),
            }?;
            Ok(Answer { status: response.status().as_u16(), body: response.body_mut().with_config().read_to_vec()? })
        };
        exchange().map_err(|error: ureq::Error| format!("no server answers at {} ({error})", self.url))
    }
}

fn tls(args: &Connection) -> Result<TlsConfig> {
    let roots = match &args.ca {
        None => RootCerts::PlatformVerifier,
        Some(path) => {
            let pem = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let certificate = |item| if let Ok(PemItem::Certificate(it)) = item { Some(it) } else { None };
            RootCerts::new_with_certs(&parse_pem(&pem).filter_map(certificate).collect::<Vec<_>>())
        }
    };
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the only provider in the binary")]
    let provider = rustls::crypto::ring::default_provider().into();
    Ok(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).build())
}

impl Answer {
    pub fn success(self, doing: &str) -> Result<Self> {
        match self.status {
            200..300 => Ok(self),
            status => Err(format!("cannot {doing}: the server answered {status}: {}", self.reason())),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn reason(&self) -> String {
        match self.json().get("error") {
            Some(error) => describe(error),
            None => String::from_utf8_lossy(&self.body).trim().chars().take(200).collect(),
        }
    }
}

/// The reasons of an error body and of its causes.
pub(crate) fn describe(error: &Value) -> String {
    let chain = std::iter::successors(Some(error), |error| error.get("caused_by"));
    let reasons =
        chain.filter_map(|error| [&error["reason"], &error["type"], error].into_iter().find_map(Value::as_str));
    reasons.collect::<Vec<_>>().join(": ")
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// Pauses that double, with jitter so that concurrent requests do not all come back at once.
pub(crate) struct BackOff {
    since: Instant,
    pause: Duration,
    patience: Duration,
}

impl BackOff {
    pub fn wait(&mut self, reason: &str) -> Result<()> {
        if self.since.elapsed() >= self.patience {
            let seconds = self.patience.as_secs();
            return Err(format!("the server still answers 429 after {seconds} s (see --retry-for): {reason}"));
        }
        std::thread::sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0));
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        Ok(())
    }
}
