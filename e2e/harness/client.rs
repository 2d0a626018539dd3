//! Requests written as "METHOD /path", and checks of their answers.

use std::ops::Index;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{HeaderMap, Request};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::PATIENCE;

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    authorization: Option<String>,
    pub url: String,
}

impl Client {
    pub fn new(url: String) -> Self {
        Self::trusting(url, &[])
    }

    pub fn trusting(url: String, authorities: &[Certificate<'static>]) -> Self {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the only provider in the binary")]
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
        let config = Agent::config_builder()
            .tls_config(tls.root_certs(RootCerts::new_with_certs(authorities)).build())
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .proxy(None)
            .timeout_global(Some(PATIENCE));
        Self { agent: config.build().into(), authorization: None, url }
    }

    pub fn authorized(&self, header: impl Into<String>) -> Self {
        Self { authorization: Some(header.into()), ..self.clone() }
    }

    pub fn login(&self, user: &str, password: &str) -> Self {
        self.authorized(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    /// An error means that no answer came.
    pub fn exchange(&self, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Reply, ureq::Error> {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let request = self.authorization.iter().fold(request, |request, it| request.header("authorization", it));
        let (head, mut body) = self.agent.run(request.body(body)?)?.into_parts();
        let bytes = body.with_config().limit(u64::MAX).read_to_vec()?;
        let json = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Reply { request: line.to_owned(), status: head.status.as_u16(), headers: head.headers, bytes, json })
    }

    pub fn try_send(&self, line: &str, body: impl ToString) -> Result<Reply, ureq::Error> {
        self.exchange(line, &[("content-type", "application/json")], body.to_string().as_bytes())
    }

    #[track_caller]
    pub fn send(&self, line: &str, body: impl ToString) -> Reply {
        self.try_send(line, body).unwrap()
    }

    #[track_caller]
    pub fn call(&self, line: &str) -> Reply {
        self.send(line, "")
    }

    /// Indexes the documents with ids from "0", and makes them searchable.
    #[track_caller]
    pub fn fill(&self, index: &str, documents: impl IntoIterator<Item = Value>) {
        let items =
            documents.into_iter().enumerate().flat_map(|(id, document)| [json!({"index": {"_id": id}}), document]);
        self.send(&format!("POST /{index}/_bulk?refresh=true"), lines(items)).ok(json!({"errors": false}));
    }

    /// The documents that a search would see now.
    #[track_caller]
    pub fn count(&self, index: &str) -> u64 {
        self.call(&format!("GET /{index}/_count")).ok(json!({"_shards": {"failed": 0}}))["count"].as_u64().unwrap()
    }
}

/// Newline-delimited JSON.
pub fn lines(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

pub struct Reply {
    request: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    /// Checks the status, and that the body has all that `expected` has. A null there stands for an absent key too.
    #[track_caller]
    pub fn is(self, status: u16, expected: Value) -> Self {
        assert!(
            self.status == status && contains(&self.json, &expected),
            "{}\nexpected {status} with {expected}\n     got {} with {:.3000}",
            self.request,
            self.status,
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn ok(self, expected: Value) -> Self {
        self.is(200, expected)
    }

    #[track_caller]
    pub fn has_status(self, status: u16) -> Self {
        self.is(status, json!({}))
    }

    #[track_caller]
    pub fn fails(self, status: u16, error_type: &str) -> Self {
        self.is(status, json!({"status": status, "error": {"type": error_type}}))
    }

    #[track_caller]
    pub fn mentions(self, words: &str) -> Self {
        assert!(self.text().contains(words), "{}: no {words:?} in {:.3000}", self.request, self.text());
        self
    }

    #[track_caller]
    pub fn hits(&self) -> &[Value] {
        self.json["hits"]["hits"].as_array().unwrap_or_else(|| panic!("{}: no hits in {}", self.request, self.text()))
    }

    #[track_caller]
    pub fn ids(&self) -> Vec<&str> {
        self.hits().iter().map(|hit| hit["_id"].as_str().unwrap()).collect()
    }
}

impl Index<&str> for Reply {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.json[key]
    }
}

fn contains(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(expected)) => expected.iter().all(|(key, value)| contains(&actual[key], value)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(one, other)| contains(one, other))
        }
        _ => actual == expected,
    }
}
