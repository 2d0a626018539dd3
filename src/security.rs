//! The node settings for authentication and TLS, and what a node without them may listen on.

use std::net::SocketAddr;
use std::sync::Arc;

use shoal_coordinator::SecurityOptions;
use shoal_model::{Error, ErrorKind, Result};
use shoal_security::Secret;
use shoal_tls::{Options, Protocol, Tls};

pub const PASSWORD_VARIABLE: &str = "SHOAL_ADMIN_PASSWORD";
const OVERRIDE: &str = "If something else keeps strangers away, say so with -E plugins.security.disabled=true";

#[derive(Debug, Default)]
pub struct Security {
    pub http: SecurityOptions,
    pub transport: Options,
    pub etcd: Options,
}

fn refuse(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::Settings, reason)
}

impl Security {
    pub fn set_admin_password(&mut self, password: Option<Secret>) -> Result<()> {
        let authentication = &mut self.http.authentication;
        let checked = password.iter().try_for_each(shoal_security::check_password);
        checked.map_err(|why| refuse(format!("{PASSWORD_VARIABLE} cannot be used")).caused_by(why))?;
        authentication.admin_password = password;
        if self.is_disabled() && self.authenticates() {
            return Err(refuse(format!(
                "[plugins.security.disabled] contradicts {PASSWORD_VARIABLE} and [security.jwt.*]"
            )));
        }
        Ok(())
    }

    fn is_disabled(&self) -> bool {
        self.http.authentication.is_disabled
    }

    fn authenticates(&self) -> bool {
        self.http.authentication.admin_password.is_some() || self.http.authentication.bearer.is_some()
    }

    pub fn scheme(&self) -> &'static str {
        if self.http.tls.certificate.is_some() { "https" } else { "http" }
    }

    /// For the address of the REST API.
    pub fn check_http(&self, address: SocketAddr) -> Result<()> {
        let fault = format!("anybody who can reach {address} could read and delete everything");
        let cure = format!("Set {PASSWORD_VARIABLE} to turn authentication on");
        self.check_exposure(address, self.authenticates(), &fault, &cure)?;
        if !address.ip().is_loopback() && self.authenticates() && self.http.tls.certificate.is_none() {
            tracing::warn!("passwords reach {address} in the clear; set [http.tls.certificate] and [http.tls.key]");
        }
        Ok(())
    }

    pub fn check_grpc(&self, address: SocketAddr) -> Result<()> {
        let fault = format!("anybody who can reach {address} could pose as a node");
        let cure = "Set [transport.tls.certificate], [transport.tls.key] and [transport.tls.authorities]";
        self.check_exposure(address, self.transport.authorities.is_some(), &fault, cure)
    }

    fn check_exposure(&self, address: SocketAddr, is_guarded: bool, fault: &str, cure: &str) -> Result<()> {
        if is_guarded || address.ip().is_loopback() {
            return Ok(());
        }
        if !self.is_disabled() {
            return Err(refuse(format!("{fault}. {cure}. {OVERRIDE}")));
        }
        tracing::warn!("{fault}");
        Ok(())
    }

    pub fn transport_tls(&self) -> Result<Option<Arc<Tls>>> {
        let is_whole = self.transport.certificate.is_some() && self.transport.authorities.is_some();
        load(&self.transport, is_whole, "[transport.tls] needs a [certificate], a [key] and [authorities]")
    }

    pub fn etcd_tls(&self) -> Result<Option<Arc<Tls>>> {
        load(&self.etcd, self.etcd.authorities.is_some(), "[discovery.etcd.tls] needs [authorities]")
    }
}

fn load(options: &Options, is_whole: bool, lack: &str) -> Result<Option<Arc<Tls>>> {
    match is_whole {
        true => Tls::load(options.clone(), Protocol::Grpc).map(Some),
        false if *options == Options::default() => Ok(None),
        false => Err(refuse(lack)),
    }
}
