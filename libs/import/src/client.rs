//! Requests to either server. All that an import sends is safe to repeat.

use std::fmt::Display;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::{Certificate, ClientBuilder, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::survey::Dataset;
use crate::{ImportArgs, Result};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) fn escaped(name: &str) -> impl Display {
    utf8_percent_encode(name, IN_PATH)
}

pub(crate) fn is_temporary(status: u16) -> bool {
    matches!(status, 429 | 502..=504)
}

pub(crate) struct Client {
    http: reqwest::Client,
    /// Without credentials, or a slash at its end.
    pub url: String,
    password: Option<(String, String)>,
    api_key: Option<String>,
    patience: Duration,
}

pub(crate) struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
    request: String,
}

impl Client {
    pub fn of_source(args: &ImportArgs) -> Result<Self> {
        let read = |path| Certificate::from_pem_bundle(&std::fs::read(path).map_err(why)?).map_err(why);
        let trusted = args.ca.as_ref().map(read).transpose().map_err(|why| format!("cannot read --ca: {why}"))?;
        let trust = |builder: ClientBuilder| match trusted {
            Some(certificates) => builder.tls_certs_only(certificates),
            None => builder.tls_danger_accept_invalid_certs(args.insecure),
        };
        Ok(Self { api_key: args.api_key.clone(), ..Self::new("--from", &args.from, args, trust)? })
    }

    pub fn of_target(args: &ImportArgs) -> Result<Self> {
        Self::new("--url", &args.url, args, |builder| builder)
    }

    fn new(
        flag: &str,
        text: &str,
        args: &ImportArgs,
        trust: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) -> Result<Self> {
        let parsed = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
        let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
        let mut url =
            parsed.ok().filter(is_plain).ok_or_else(|| format!("{flag} is not a URL such as http://HOST:9200"))?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let password = url.password().map(|password| (decode(url.username()), decode(password)));
        let _ = (url.set_username(""), url.set_password(None));

        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the only provider in the binary")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let builder = builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
        let builder = if url.host_str().is_some_and(is_loopback) { builder.no_proxy() } else { builder };
        // Plain HTTP must work on a machine that has no certificates.
        let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { trust(builder) };
        Ok(Self {
            http: builder.build().map_err(|error| format!("cannot use {flag}: {}", why(error)))?,
            url: url.as_str().trim_end_matches('/').to_owned(),
            password,
            api_key: None,
            patience: Duration::from_secs(args.retry_for),
        })
    }

    /// `GET /`. It is not retried, so that a wrong address fails at once.
    pub async fn identity(&self) -> Result<Value> {
        self.exchange("GET /", "").await?.json()
    }

    /// `line` is a method and a path.
    pub async fn send(&self, line: &str, body: impl ToString) -> Result<Answer> {
        let (body, mut back_off) = (body.to_string(), self.back_off());
        loop {
            match self.exchange(line, &body).await {
                Ok(answer) if !is_temporary(answer.status) => return Ok(answer),
                Ok(answer) => back_off.wait(answer.failure()).await?,
                Err(why) => back_off.wait(why).await?,
            }
        }
    }

    /// Any status but a success is an error.
    pub async fn ask(&self, line: &str, body: impl ToString) -> Result<Value> {
        self.send(line, body).await?.json()
    }

    /// `None` for a 404.
    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        let answer = self.send(&format!("GET {path}"), "").await?;
        if answer.status == 404 { Ok(None) } else { answer.json().map(Some) }
    }

    /// After a refresh.
    pub async fn count(&self, dataset: &Dataset) -> Result<u64> {
        self.refresh(&dataset.name).await?;
        let answer = self.ask(&dataset.search_of(&dataset.name), r#"{"size":0,"track_total_hits":true}"#).await?;
        answer["hits"]["total"]["value"].as_u64().ok_or_else(|| format!("{} did not count {dataset}", self.url))
    }

    pub async fn refresh(&self, name: &str) -> Result<()> {
        let answer = self.ask(&format!("POST /{}/_refresh", escaped(name)), "").await?;
        match answer["_shards"]["failures"].get(0) {
            Some(failure) => Err(format!("{} cannot refresh {name}: {}", self.url, describe(&failure["reason"]))),
            None => Ok(()),
        }
    }

    pub fn back_off(&self) -> BackOff {
        BackOff { since: Instant::now(), pause: FIRST_PAUSE, patience: self.patience }
    }

    async fn exchange(&self, line: &str, body: &str) -> Result<Answer> {
        let (method, path) = line.split_once(' ').unwrap_or(("GET", line));
        let mut request = self.http.request(method.parse().map_err(why)?, format!("{}{path}", self.url));
        if let Some((name, password)) = &self.password {
            request = request.basic_auth(name, Some(password));
        }
        if let Some(key) = &self.api_key {
            request = request.header("authorization", format!("ApiKey {key}"));
        }
        if !body.is_empty() {
            request = request.header("content-type", "application/json").body(body.to_owned());
        }
        let exchange = async {
            let response = request.header("accept", "application/json").send().await?;
            let (status, request) = (response.status().as_u16(), format!("{method} {}{path}", self.url));
            Ok(Answer { status, body: response.bytes().await?.into(), request })
        };
        exchange.await.map_err(|error: reqwest::Error| format!("no server answers at {} ({})", self.url, why(error)))
    }
}

impl Answer {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.is_success() {
            return Err(self.failure());
        }
        serde_json::from_slice(&self.body)
            .map_err(|error| format!("the answer to {} is unexpected: {error}", self.request))
    }

    pub fn failure(&self) -> String {
        format!("{} answered {}: {}", self.request, self.status, self.reason())
    }

    pub fn reason(&self) -> String {
        match serde_json::from_slice::<Value>(&self.body).unwrap_or_default().get("error") {
            Some(error) => describe(error),
            None => String::from_utf8_lossy(&self.body).trim().chars().take(200).collect(),
        }
    }
}

/// The reasons of an error body and of its causes, each once.
pub(crate) fn describe(error: &Value) -> String {
    let mut reasons: Vec<&str> = Vec::new();
    for error in std::iter::successors(Some(error), |error| error.get("caused_by")) {
        let reason = [&error["reason"], &error["type"], error].into_iter().find_map(Value::as_str);
        let is_new = |reason: &&str| !reasons.iter().any(|earlier| earlier.contains(reason));
        reasons.extend(reason.filter(is_new));
    }
    reasons.join(": ")
}

/// The innermost cause.
fn why(error: impl std::error::Error + 'static) -> String {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(crate) struct BackOff {
    since: Instant,
    pause: Duration,
    patience: Duration,
}

impl BackOff {
    pub async fn wait(&mut self, reason: String) -> Result<()> {
        if self.since.elapsed() >= self.patience {
            return Err(format!("gave up after {} s (see --retry-for): {reason}", self.patience.as_secs()));
        }
        tokio::time::sleep(self.pause).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        Ok(())
    }
}
