//! Accepting connections, and draining them at the end.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::{Value, json};
use shoal_resources::Reservation;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_io_timeout::TimeoutWriter;

use super::dispatch::{Peer, answer};
use super::places::{Busy, Place, Places};
use crate::Coordinator;
use crate::coordinator::INLINE_BYTES;
use crate::metrics::METRICS;

/// Also how long a connection may sit idle, so it is longer than clients keep one in their pools.
const HEADER_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_HEADER_BYTES: usize = 64 << 10;
/// How long a client may leave its answer unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// Accepting fails when file descriptors run out, and goes on failing until a connection closes.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

static OPENED: AtomicU64 = AtomicU64::new(0);

pub(crate) fn connection_stats() -> Value {
    json!({"current_open": METRICS.connections.get(), "total_opened": OPENED.load(Relaxed)})
}

pub(crate) async fn serve(coordinator: Arc<Coordinator>, listener: TcpListener, shutdown: impl Future<Output = ()>) {
    let (draining, mut places) = (watch::Sender::new(false), Places::new(&coordinator.config));
    let mut shutdown = pin!(shutdown);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => break,
        };
        match accepted {
            Ok((stream, peer)) => {
                let (place, coordinator, draining) = (places.take(), coordinator.clone(), draining.subscribe());
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        () = greet(coordinator, stream, peer.ip(), &place, draining) => {}
                        () = place.wanted_back() => {}
                    }
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
    drop(listener);
    draining.send_replace(true);
    let drained = async { tokio::join!(draining.closed(), coordinator.tasks.end_jobs()) };
    if tokio::time::timeout(DRAIN_TIMEOUT, drained).await.is_err() {
        tracing::warn!("gave up waiting for {} connections to finish", draining.receiver_count());
    }
}

async fn greet(
    coordinator: Arc<Coordinator>,
    stream: TcpStream,
    peer: IpAddr,
    place: &Place,
    draining: watch::Receiver<bool>,
) {
    if stream.set_nodelay(true).is_err() {
        return;
    }
    OPENED.fetch_add(1, Relaxed);
    let _open = METRICS.open_connection();
    let Some(tls) = coordinator.gate.tls.clone() else {
        return converse(coordinator, stream, peer, place, draining).await;
    };
    match tls.accept(stream).await {
        // Boxed, so that a plain connection does not have room for this one's buffers.
        Ok(stream) => Box::pin(converse(coordinator, stream, peer, place, draining)).await,
        Err(error) => tracing::debug!("a handshake with {peer} has failed: {error}"),
    }
}

/// An answer that the client has yet to take.
struct Unsent {
    body: Bytes,
    _memory: Option<Reservation>,
    _busy: Busy,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

/// A client that goes away ends this future, and with it the future of the handler that was answering it.
async fn converse(
    coordinator: Arc<Coordinator>,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: IpAddr,
    place: &Place,
    mut draining: watch::Receiver<bool>,
) {
    let service = service_fn(|request| async {
        let (_busy, peer) = (place.begin(), Peer { address: Some(peer), refusal: place.refusal.as_ref() });
        let hold = |body: Bytes| {
            let _memory = (body.len() >= INLINE_BYTES).then(|| coordinator.config.budget.count(body.len()));
            Full::new(Bytes::from_owner(Unsent { body, _memory, _busy }))
        };
        Ok::<_, Infallible>(answer(&coordinator, request, peer).await.map(hold))
    });
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIMEOUT));
    let stream = pin!(stream);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_header_size(MAX_HEADER_BYTES)
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(place.refusal.is_none())
        .auto_date_header(false)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    let outcome = tokio::select! {
        outcome = &mut connection => outcome,
        _ = draining.changed() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!("a connection ended early: {error}");
    }
}
