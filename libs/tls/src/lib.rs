//! TLS whose certificates are read again when they change. Connections that are open stay as they are.

mod configs;

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::Uri;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::client::verify_server_name;
use rustls::pki_types::ServerName;
use rustls::server::ParsedCertificate;
use shoal_model::{Error, ErrorKind, Result};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};
use tower::{Service, service_fn};

use self::configs::{Configs, Contents};

/// The files are looked at by the first handshake after this long.
const REREAD_AFTER: Duration = Duration::from_secs(1);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub type ServerStream = server::TlsStream<TcpStream>;
pub type ClientStream = TokioIo<client::TlsStream<TcpStream>>;
type Connecting = Pin<Box<dyn Future<Output = io::Result<ClientStream>> + Send>>;

/// All files are PEM.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// With the chain that leads to its authority.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// Those that sign the other side. With these, a server asks each client for a certificate.
    pub authorities: Option<PathBuf>,
    /// What the other side's certificate must be for. Without it, a server's must be for the host that was dialled.
    pub peer_name: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Protocol {
    Http1,
    Grpc,
}

pub struct Tls {
    options: Options,
    protocol: Protocol,
    peer_name: Option<ServerName<'static>>,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    read_at: Instant,
    contents: Contents,
    configs: Configs,
}

impl Tls {
    pub fn load(options: Options, protocol: Protocol) -> Result<Arc<Self>> {
        let name = |name: &String| name.clone().try_into().map_err(|_| invalid(format!("[{name}] is no host name")));
        let peer_name = options.peer_name.as_ref().map(name).transpose()?;
        let contents = Contents::read(&options)?;
        let loaded = Loaded { read_at: Instant::now(), configs: Configs::of(&contents, protocol)?, contents };
        Ok(Arc::new(Self { options, protocol, peer_name, loaded: Mutex::new(loaded) }))
    }

    /// An HTTP client whose authorities are in no file. `source` is what an error calls them.
    pub fn trusting(source: &str, authorities: &str) -> Result<Arc<Self>> {
        let (contents, protocol) = (Contents::of_authorities(source, authorities), Protocol::Http1);
        let loaded = Loaded { read_at: Instant::now(), configs: Configs::of(&contents, protocol)?, contents };
        Ok(Arc::new(Self { options: Options::default(), protocol, peer_name: None, loaded: Mutex::new(loaded) }))
    }

    fn configs(&self) -> Configs {
        let mut loaded = self.loaded.lock();
        if loaded.read_at.elapsed() >= REREAD_AFTER && self.options != Options::default() {
            loaded.read_at = Instant::now();
            // A certificate and its key are seldom replaced at the same instant.
            if let Err(why) = self.reload(&mut loaded) {
                tracing::warn!("the old certificates stay in use: {why}");
            }
        }
        loaded.configs.clone()
    }

    fn reload(&self, loaded: &mut Loaded) -> Result<()> {
        let contents = Contents::read(&self.options)?;
        if contents != loaded.contents {
            (loaded.configs, loaded.contents) = (Configs::of(&contents, self.protocol)?, contents);
            tracing::info!("the certificates have been read again");
        }
        Ok(())
    }

    pub async fn accept(&self, stream: TcpStream) -> io::Result<ServerStream> {
        let config = self.configs().server.ok_or_else(|| io::Error::other("this node has no certificate"))?;
        let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(config).accept(stream)).await??;
        if let Some(name) = &self.peer_name {
            let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
            let certificate = chain.first().ok_or_else(|| io::Error::other("the client has no certificate"))?;
            ParsedCertificate::try_from(certificate)
                .and_then(|parsed| verify_server_name(&parsed, name))
                .map_err(io::Error::other)?;
        }
        Ok(stream)
    }

    pub async fn connect(&self, uri: Uri) -> io::Result<ClientStream> {
        let config = self.configs().client.ok_or_else(|| io::Error::other("no authority is trusted"))?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let stream = TcpStream::connect((&*host, uri.port_u16().unwrap_or(443))).await?;
        stream.set_nodelay(true)?;
        let name = self.peer_name.clone().map_or_else(|| host.try_into(), Ok).map_err(io::Error::other)?;
        TlsConnector::from(config).connect(name, stream).await.map(TokioIo::new)
    }

    /// For a gRPC channel.
    pub fn connector(
        self: &Arc<Self>,
    ) -> impl Service<Uri, Response = ClientStream, Error = io::Error, Future = Connecting> + Send + use<> {
        let tls = self.clone();
        service_fn(move |uri| {
            let tls = tls.clone();
            Box::pin(async move { tls.connect(uri).await }) as Connecting
        })
    }
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::Settings, reason)
}
