//! The calling side.

use std::error::Error as _;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rpc::nodes::TRAFFIC;
use shoal_rpc::wire::Link;
use shoal_rpc::{documents, replication};
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use crate::frame::{Call, Reply};
use crate::{
    CONNECTION_WINDOW_BYTES, FRAME_BYTES, MAX_MESSAGE_BYTES, MAX_RESETS, PATH_PREFIX, PROBE_AFTER, STREAM_WINDOW_BYTES,
    Wiring,
};

/// In place of an incarnation.
pub const ANY_PROCESS: u64 = 0;

/// Long enough for one lost SYN.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Calls share one attempt to connect, and fail with it. A lazy channel would make them take turns at it.
type Connection = Shared<BoxFuture<'static, Result<Channel, Status>>>;

pub struct GrpcLink {
    address: String,
    incarnation: u64,
    wiring: Wiring,
    /// Writes and replication each have a connection, so that their bulk is never ahead of a search or a ping.
    lanes: [Mutex<Option<Connection>>; 3],
}

impl GrpcLink {
    pub fn new(address: &str, incarnation: u64, wiring: Wiring) -> Self {
        Self { address: address.to_owned(), incarnation, wiring, lanes: Default::default() }
    }

    fn connect(&self) -> Connection {
        let (url, Wiring { patience, tls }) = (format!("http://{}", self.address), self.wiring.clone());
        let connect = async move {
            let endpoint = Endpoint::from_shared(url)?
                .tcp_nodelay(true)
                .connect_timeout(CONNECT_TIMEOUT)
                .http2_keep_alive_interval(PROBE_AFTER)
                .keep_alive_timeout(patience)
                .http2_max_local_error_reset_streams(MAX_RESETS)
                .initial_stream_window_size(STREAM_WINDOW_BYTES)
                .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
                .max_frame_size(FRAME_BYTES);
            let connected = match tls {
                Some(tls) => endpoint.connect_with_connector(tls.connector()).await,
                None => endpoint.connect().await,
            };
            connected.inspect(|_| _ = TRAFFIC.opened_outbound.fetch_add(1, Relaxed))
        };
        connect.map(|channel| channel.map_err(|error| Status::from_error(error.into()))).boxed().shared()
    }

    async fn send(&self, connection: Connection, path: String, body: Bytes) -> Result<Bytes, Status> {
        let path = PathAndQuery::try_from(path).map_err(|error| Status::from_error(error.into()))?;
        let mut client = Grpc::new(connection.await?).max_decoding_message_size(MAX_MESSAGE_BYTES);
        client.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let call = Request::new(Call { incarnation: self.incarnation, body });
        Ok(client.unary(call, path, ProstCodec::<Call, Reply>::default()).await?.into_inner().body)
    }
}

#[async_trait]
impl Link for GrpcLink {
    async fn call(&self, service: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        let lane = &self.lanes[match service {
            documents::SERVICE => 1,
            replication::SERVICE => 2,
            _ => 0,
        }];
        let connection = lane.lock().get_or_insert_with(|| self.connect()).clone();
        self.send(connection.clone(), format!("{PATH_PREFIX}{service}/{method}"), request).await.map_err(|status| {
            lane.lock().take_if(|current| current.ptr_eq(&connection));
            let root = std::iter::successors(status.source(), |cause| (*cause).source()).last();
            let why = root.map_or_else(|| status.message().to_owned(), ToString::to_string);
            Error::new(ErrorKind::NodeNotConnected, format!("the node at [{}] is not connected: {why}", self.address))
        })
    }
}
