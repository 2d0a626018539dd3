//! Connections that have come through a TLS handshake.

use std::io;
use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use shoal_tls::{ServerStream, Tls};
use tokio::net::TcpStream;

/// Strangers who connect and stay silent must not keep a node out.
const HANDSHAKES_AT_ONCE: usize = 4096;

pub fn handshakes(
    connections: impl Stream<Item = io::Result<TcpStream>>,
    tls: Arc<Tls>,
) -> impl Stream<Item = io::Result<ServerStream>> {
    let shake = move |accepted: io::Result<TcpStream>| {
        let tls = tls.clone();
        async move {
            let stream = accepted.ok()?;
            let peer = stream.peer_addr().ok()?;
            let outcome = tls.accept(stream).await.inspect_err(|why| match why.kind() {
                io::ErrorKind::UnexpectedEof => {}
                _ => tracing::warn!("a connection from {peer} is not from a node of this cluster: {why}"),
            });
            outcome.ok().map(Ok)
        }
    };
    connections.map(shake).buffer_unordered(HANDSHAKES_AT_ONCE).filter_map(std::future::ready)
}
