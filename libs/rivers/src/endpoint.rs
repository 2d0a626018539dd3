//! Where a source is, and how to reach it safely.

use std::fmt;
use std::net::Ipv6Addr;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use shoal_model::{Error, ErrorKind, Result};

use crate::options::Options;

/// For the connection, TLS and the login together.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// It has no `Debug`, so that no log can show the password.
pub struct Endpoint {
    /// A name in lower case, or an address without brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) uses_tls: bool,
    /// Without these, the system's are trusted.
    authorities: Option<Arc<RootCertStore>>,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<String>,
}

/// `HOST:PORT`, as an allow-list has it.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl Endpoint {
    /// The usual ports are those without TLS and with it.
    pub(crate) fn parse(options: &mut Options, usual_ports: [u16; 2]) -> Result<Self> {
        let host = options.required("host")?;
        let host = plain_host(&host).ok_or_else(|| options.fault("host", "a host name or an IP address, alone"))?;
        let uses_tls = options.flag("tls", true)?;
        let port = options.number("port", 1..=u16::MAX, usual_ports[usize::from(uses_tls)])?;
        const AUTHORITIES: &str = "certificate_authorities";
        let authorities = match options.text(AUTHORITIES)? {
            Some(_) if !uses_tls => return Err(options.fault(AUTHORITIES, "left out if [tls] is false")),
            Some(pem) => {
                Some(roots(&pem).ok_or_else(|| options.fault(AUTHORITIES, "certificates in PEM, and no key"))?)
            }
            None => None,
        };
        let (username, password) = (options.text("username")?, options.text("password")?);
        if username.is_none() && password.is_some() {
            return Err(options.fault("username", "given with a password"));
        }
        Ok(Self { host, port, uses_tls, authorities, username, password })
    }

    /// It always checks the certificate and its name.
    pub(crate) fn tls(&self) -> Result<ClientConfig> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the only provider in the binary")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let unusable = |why| self.failure(format_args!("TLS cannot be set up: {why}"));
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(unusable)?;
        let builder = match &self.authorities {
            Some(roots) => builder.with_root_certificates(roots.clone()),
            None if self.uses_tls => builder.with_platform_verifier().map_err(unusable)?,
            // A plain connection must work on a machine that has no certificates.
            None => builder.with_root_certificates(RootCertStore::empty()),
        };
        Ok(builder.with_no_client_auth())
    }

    pub(crate) fn failure(&self, why: impl fmt::Display) -> Error {
        let why = why.to_string();
        Error::new(ErrorKind::Status, format!("the source at [{self}] failed: {why:.2000}")).with_status(502)
    }

    /// With its causes, which is where a client library says what happened.
    pub(crate) fn failure_of(&self, error: &dyn std::error::Error) -> Error {
        let mut text = error.to_string();
        for cause in std::iter::successors(error.source(), |error| (*error).source()).map(ToString::to_string) {
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        self.failure(text)
    }

    pub(crate) async fn within<T>(&self, patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let silent = |_| Err(self.failure(format_args!("it did not answer in {} s", patience.as_secs())));
        tokio::time::timeout(patience, work).await.unwrap_or_else(silent)
    }
}

/// Only text that every client reads as one host: no path of a socket, no list, and no part of a URL.
fn plain_host(text: &str) -> Option<String> {
    if let Ok(address) = text.trim_start_matches('[').trim_end_matches(']').parse::<Ipv6Addr>() {
        return Some(address.to_string());
    }
    let is_plain = text.len() <= 253 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    // A resolver would read `010.1` as 8.0.0.1, which is not what the allow-list was shown.
    let parsed = reqwest::Url::parse(&format!("http://{text}")).ok().filter(|_| is_plain)?;
    parsed.host_str().filter(|host| host.eq_ignore_ascii_case(text)).map(str::to_owned)
}

fn roots(pem: &str) -> Option<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
        roots.add(certificate.ok()?).ok()?;
    }
    // This option is shown to others.
    (!roots.is_empty() && !pem.contains("PRIVATE KEY")).then(|| roots.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_what_the_allow_list_sees() {
        for (given, host) in [("DB.example", "db.example"), ("10.0.0.1", "10.0.0.1"), ("[0::1]", "::1")] {
            assert_eq!(plain_host(given).as_deref(), Some(host));
        }
        for given in ["/run/postgresql", "a,b", "a:1", "u:p@a", "http://a", "a/b", "a b", "010.0.0.1", "10.1", "é"] {
            assert_eq!(plain_host(given), None, "{given}");
        }
    }
}
