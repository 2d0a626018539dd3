//! JSON over HTTP, to a cluster's coordinators.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, WARNING};
use hyper::http::response::Parts;
use hyper::rt::{Read, Write};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use shoal_tls::Tls;
use tokio::net::TcpStream;
use tokio::time::timeout;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than a cluster waits for its master, so that its own answer is heard.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(40);
const MAX_ANSWER_BYTES: usize = 32 << 20;

/// Or why no call can be made.
pub struct Rest(Result<Server, String>);

struct Server {
    address: String,
    tls: Option<Arc<Tls>>,
    authorization: Option<String>,
}

#[derive(Debug)]
pub enum Failure {
    /// The request itself is at fault, so sending it again would not help.
    Refused(StatusCode, String),
    Unavailable(String),
}

impl Server {
    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> anyhow::Result<(Parts, Value)> {
        let request = Request::builder().method(method).uri(path).header(HOST, &self.address);
        let request = request.header(ACCEPT, "application/json").header(CONTENT_TYPE, "application/json");
        let request = self.authorization.iter().fold(request, |request, it| request.header(AUTHORIZATION, it));
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into())?;
        match &self.tls {
            Some(tls) => exchange(timeout(CONNECT_TIMEOUT, tls.connect(self.address.parse()?)).await??, request).await,
            None => {
                exchange(TokioIo::new(timeout(CONNECT_TIMEOUT, TcpStream::connect(&self.address)).await??), request)
                    .await
            }
        }
    }
}

async fn exchange(
    stream: impl Read + Write + Unpin + Send + 'static,
    request: Request<Full<Bytes>>,
) -> anyhow::Result<(Parts, Value)> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    // It ends when the sender and the answer are dropped.
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
    Ok((head, serde_json::from_slice(&body.to_bytes())?))
}

impl Rest {
    /// `address` is `HOST:PORT`.
    pub fn new(address: String, tls: Option<Arc<Tls>>) -> Self {
        Self(Ok(Server { address, tls, authorization: None }))
    }

    pub fn as_admin(address: String, authorities: &str, password: &str) -> Self {
        let authorization = Some(format!("Basic {}", BASE64_STANDARD.encode(format!("admin:{password}"))));
        let tls = Tls::trusting("ca.crt", authorities).map_err(|why| why.to_string());
        Self(tls.map(|tls| Server { address, tls: Some(tls), authorization }))
    }

    pub fn failing(why: String) -> Self {
        Self(Err(why))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let answer = self.send(Method::GET, path, None).await?;
        serde_json::from_value(answer).map_err(|error| Failure::Unavailable(format!("GET {path} gave {error}")))
    }

    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let is_read = method == Method::GET;
        let server = self.0.as_ref().map_err(|why| Failure::Unavailable(why.clone()))?;
        let (head, answer) =
            timeout(if is_read { READ_TIMEOUT } else { CHANGE_TIMEOUT }, server.call(method, path, body))
                .await
                .map_err(|_| Failure::Unavailable("no answer in time".into()))?
                .map_err(|error| Failure::Unavailable(error.root_cause().to_string()))?;
        let reason = || answer["error"]["reason"].as_str().or(answer["error"].as_str()).unwrap_or_default().to_owned();
        match head.status {
            // Such a coordinator answers from a state that may be old, and "not found" is no exception.
            _ if is_read && head.headers.contains_key(WARNING) => {
                Err(Failure::Unavailable("the coordinator is out of touch with the master".into()))
            }
            status if status.is_success() => Ok(answer),
            // A coordinator refuses a new password until it has restarted.
            status if status.is_client_error() && !matches!(status.as_u16(), 401 | 408 | 429) => {
                Err(Failure::Refused(status, reason()))
            }
            status => Err(Failure::Unavailable(format!("{status}: {}", reason()))),
        }
    }
}

pub fn found<T>(outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(Failure::Refused(StatusCode::NOT_FOUND, _)) => Ok(None),
        other => other.map(Some),
    }
}

/// A name as one segment of a path.
pub fn segment(name: &str) -> impl fmt::Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(_, reason) => write!(f, "the cluster refused: {reason}"),
            Self::Unavailable(reason) => write!(f, "the cluster does not answer: {reason}"),
        }
    }
}

impl std::error::Error for Failure {}
