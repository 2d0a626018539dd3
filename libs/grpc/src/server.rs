//! The answering side.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use shoal_model::{Error, ErrorKind, Result};
use shoal_rpc::Services;
use shoal_rpc::wire::encode;
use tokio::net::TcpListener;
use tonic::body::Body;
use tonic::codegen::http;
use tonic::server::Grpc;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::frame::{Call, Reply};
use crate::inbound::Inbound;
use crate::secured::handshakes;
use crate::{
    ANY_PROCESS, CONNECTION_WINDOW_BYTES, FRAME_BYTES, MAX_MESSAGE_BYTES, MAX_RESETS, PATH_PREFIX, PROBE_AFTER,
    STREAM_WINDOW_BYTES, Wiring,
};

/// Accepting fails when file descriptors run out, and goes on failing until a connection closes.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

struct Process {
    incarnation: u64,
    services: Services,
}

/// Answers until `stop` completes, and then until the calls that have begun are answered.
pub async fn serve(
    listener: TcpListener,
    incarnation: u64,
    services: Services,
    Wiring { patience, tls }: Wiring,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let process = Arc::new(Process { incarnation, services });
    let service = service_fn(move |request: http::Request<Body>| {
        let process = process.clone();
        async move {
            let uri = request.uri().clone();
            let method = service_fn(|call: Request<Call>| process.answer(uri.path(), call.into_inner()));
            let mut grpc = Grpc::new(ProstCodec::<Reply, Call>::default()).max_decoding_message_size(MAX_MESSAGE_BYTES);
            Ok::<_, Infallible>(grpc.unary(method, request).await)
        }
    });
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true)).then(|accepted| async {
        if accepted.is_err() {
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
        accepted
    });
    let server = Server::builder()
        .http2_keepalive_interval(Some(PROBE_AFTER))
        .http2_keepalive_timeout(Some(patience))
        .http2_max_pending_accept_reset_streams(Some(MAX_RESETS))
        .http2_max_local_error_reset_streams(Some(MAX_RESETS))
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES);
    let served = match tls {
        Some(tls) => {
            server.serve_with_incoming_shutdown(service, handshakes(connections, tls).map_ok(Inbound::new), stop).await
        }
        None => server.serve_with_incoming_shutdown(service, connections.map_ok(Inbound::new), stop).await,
    };
    served.map_err(|error| Error::new(ErrorKind::Io, format!("cannot serve other nodes: {error}")))
}

impl Process {
    async fn answer(&self, path: &str, call: Call) -> Result<Response<Reply>, Status> {
        if ![ANY_PROCESS, self.incarnation].contains(&call.incarnation) {
            return Err(Status::unavailable("another process has its address"));
        }
        let names = path.strip_prefix(PATH_PREFIX).and_then(|names| names.split_once('/'));
        let (service, method) = names.ok_or_else(|| Status::unimplemented("this is a Shoal node"))?;
        // A call that cannot be made fails as that call, and not as the link.
        let body =
            self.services.dispatch(service, method, call.body).await.or_else(|error| encode(&Err::<(), _>(error)));
        Ok(Response::new(Reply { body: body.map_err(|error| Status::internal(error.to_string()))? }))
    }
}
