//! From PEM files to rustls's configurations.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use shoal_model::{Error, Result};

use crate::{Options, Protocol, invalid};

#[derive(PartialEq)]
struct File {
    path: PathBuf,
    bytes: Vec<u8>,
}

#[derive(PartialEq)]
pub struct Contents {
    /// A certificate and its key.
    identity: Option<(File, File)>,
    authorities: Option<File>,
}

#[derive(Clone)]
pub struct Configs {
    pub server: Option<Arc<ServerConfig>>,
    pub client: Option<Arc<ClientConfig>>,
}

impl File {
    fn read(path: &Option<PathBuf>) -> Result<Option<Self>> {
        let Some(path) = path.clone() else { return Ok(None) };
        let bytes = std::fs::read(&path).map_err(|why| invalid(format!("cannot read {}: {why}", path.display())))?;
        Ok(Some(Self { path, bytes }))
    }

    fn fault(&self, why: impl Display) -> Error {
        invalid(format!("cannot use {}: {why}", self.path.display()))
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        let all: Vec<_> = CertificateDer::pem_slice_iter(&self.bytes).filter_map(Result::ok).collect();
        if all.is_empty() { Err(self.fault("it holds no certificate in PEM")) } else { Ok(all) }
    }

    fn key(&self) -> Result<PrivateKeyDer<'static>> {
        // The parser's own message could quote a line of the key.
        PrivateKeyDer::from_pem_slice(&self.bytes).map_err(|_| self.fault("it holds no unencrypted private key in PEM"))
    }

    fn roots(&self) -> Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        self.certificates()?.into_iter().try_for_each(|root| roots.add(root)).map_err(|why| self.fault(why))?;
        Ok(roots.into())
    }
}

impl Contents {
    pub fn of_authorities(source: &str, pem: &str) -> Self {
        Self { identity: None, authorities: Some(File { path: source.into(), bytes: pem.into() }) }
    }

    pub fn read(options: &Options) -> Result<Self> {
        let (certificate, key) = (File::read(&options.certificate)?, File::read(&options.key)?);
        if certificate.is_some() != key.is_some() {
            return Err(invalid("a certificate and its key must be given together"));
        }
        Ok(Self { identity: certificate.zip(key), authorities: File::read(&options.authorities)? })
    }
}

impl Configs {
    pub fn of(Contents { identity, authorities }: &Contents, protocol: Protocol) -> Result<Self> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the only provider in the binary")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let roots = authorities.as_ref().map(File::roots).transpose()?;
        let unusable = |why: &dyn Display| invalid(format!("cannot set up TLS: {why}"));
        let protocols = vec![match protocol {
            Protocol::Http1 => b"http/1.1".to_vec(),
            Protocol::Grpc => b"h2".to_vec(),
        }];
        let server = |(certificate, key): &(File, File)| {
            let builder = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
            let verifier = match roots.clone() {
                Some(roots) => WebPkiClientVerifier::builder_with_provider(roots, provider.clone()).build(),
                None => Ok(WebPkiClientVerifier::no_client_auth()),
            };
            let builder = builder.map_err(|why| unusable(&why))?;
            let builder = builder.with_client_cert_verifier(verifier.map_err(|why| unusable(&why))?);
            let mut config =
                builder.with_single_cert(certificate.certificates()?, key.key()?).map_err(|why| key.fault(why))?;
            config.alpn_protocols.clone_from(&protocols);
            Ok::<_, Error>(Arc::new(config))
        };
        let client = |roots| {
            let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
            let builder = builder.map_err(|why| unusable(&why))?.with_root_certificates(roots);
            let mut config = match identity {
                Some((certificate, key)) => builder
                    .with_client_auth_cert(certificate.certificates()?, key.key()?)
                    .map_err(|why| key.fault(why))?,
                None => builder.with_no_client_auth(),
            };
            (config.alpn_protocols, config.resumption) = (protocols.clone(), Resumption::disabled());
            Ok::<_, Error>(Arc::new(config))
        };
        Ok(Self { server: identity.as_ref().map(server).transpose()?, client: roots.clone().map(client).transpose()? })
    }
}
