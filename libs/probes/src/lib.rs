//! The HTTP of the roles that have no REST API.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

/// Accepting fails when file descriptors run out, and goes on failing until a connection closes.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Answers `/healthz`, `/readyz` and `/metrics`.
pub async fn serve(listener: TcpListener, check_ready: impl Fn() -> Result<(), String> + Send + Sync + 'static) {
    let answer = Arc::new(move |path: &str| match path {
        "/healthz" => (StatusCode::OK, "ok\n".to_owned()),
        "/readyz" => match check_ready() {
            Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
            Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
        },
        "/metrics" => (StatusCode::OK, shoal_metrics::scrape()),
        _ => (
            StatusCode::NOT_FOUND,
            "Coordinators answer the REST API. Here are /healthz, /readyz and /metrics.\n".into(),
        ),
    });
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let answer = answer.clone();
        let service = service_fn(move |request: Request<_>| {
            let (status, text) = answer(request.uri().path());
            let mut response = Response::new(text);
            *response.status_mut() = status;
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=UTF-8"));
            std::future::ready(Ok::<_, Infallible>(response))
        });
        tokio::spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}
