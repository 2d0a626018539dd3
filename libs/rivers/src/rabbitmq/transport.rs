//! Giving lapin a connection that was made here. Its own TLS would bring in a PKCS #12 stack, and a second way to
//! configure rustls.

use std::future::ready;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_compat::Compat;
use async_rs::traits::Reactor;
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use futures_util::Stream;
use lapin::uri::{AMQPAuthority, AMQPQueryString, AMQPUri, AMQPUserInfo};
use lapin::{AsyncTcpStream, Connection, ConnectionProperties};
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use shoal_model::Result;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::Endpoint;
use crate::endpoint::CONNECT_TIMEOUT;

/// The broker frees the queue of a driver that has missed two or three.
const HEARTBEAT_SECONDS: u16 = 10;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for S {}

/// Tokio, but for the type of its streams. It connects to nothing by itself.
#[derive(Clone, Debug)]
struct Prepared(Tokio);

impl Reactor for Prepared {
    type TcpStream = Compat<Box<dyn Socket>>;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn register<H: Read + Write + std::os::fd::AsFd + std::os::fd::AsRawFd + Send + 'static>(
        &self,
        socket: H,
    ) -> io::Result<impl futures_io::AsyncRead + futures_io::AsyncWrite + Send + Unpin + 'static> {
        self.0.register(socket)
    }

    fn sleep(&self, time: Duration) -> Self::Sleep {
        self.0.sleep(time)
    }

    fn interval(&self, period: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(period)
    }

    fn tcp_connect_addr(&self, _: SocketAddr) -> impl Future<Output = io::Result<Self::TcpStream>> + Send + 'static {
        ready(Err(io::ErrorKind::Unsupported.into()))
    }
}

pub(super) async fn connect(endpoint: &Endpoint, vhost: &str, name: &str) -> Result<Connection> {
    let connect = async {
        let socket = Mutex::new(Some(dial(endpoint).await?));
        let hand_over = async move |_, _| match socket.lock().take() {
            Some(socket) => Ok(AsyncTcpStream::Plain(Compat::new(socket))),
            None => Err(io::Error::from(io::ErrorKind::NotConnected).into()),
        };
        let userinfo = AMQPUserInfo {
            username: endpoint.username.clone().unwrap_or_default(),
            password: endpoint.password.clone().unwrap_or_default(),
        };
        let uri = AMQPUri {
            authority: AMQPAuthority { userinfo, host: endpoint.host.clone(), port: endpoint.port },
            vhost: vhost.to_owned(),
            query: AMQPQueryString { heartbeat: Some(HEARTBEAT_SECONDS), ..Default::default() },
            ..Default::default()
        };
        let runtime = Runtime::new(RuntimeParts::new(Tokio::current(), Prepared(Tokio::current())));
        let properties = ConnectionProperties::default().with_connection_name(name.into());
        Connection::connector(uri, runtime, hand_over, properties).await.map_err(|error| endpoint.failure(error))
    };
    endpoint.within(CONNECT_TIMEOUT, connect).await
}

async fn dial(endpoint: &Endpoint) -> Result<Box<dyn Socket>> {
    let stream = TcpStream::connect((&*endpoint.host, endpoint.port)).await.map_err(|why| endpoint.failure(why))?;
    stream.set_nodelay(true).map_err(|why| endpoint.failure(why))?;
    if !endpoint.uses_tls {
        return Ok(Box::new(stream));
    }
    let name = ServerName::try_from(endpoint.host.clone()).map_err(|why| endpoint.failure(why))?;
    let stream = TlsConnector::from(Arc::new(endpoint.tls()?)).connect(name, stream).await;
    Ok(Box::new(stream.map_err(|why| endpoint.failure(format_args!("the TLS handshake failed: {why}")))?))
}
