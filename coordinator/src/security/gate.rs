//! Finding out who has sent a request.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::header::AUTHORIZATION;
use hyper::http::request::Parts;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rpc::master::Task;
use shoal_security::{Authenticator, Mandate, Principal, Seal};
use shoal_tls::{Protocol, Tls};

use super::{audit, browsers};
use crate::Coordinator;

const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub struct SecurityOptions {
    pub authentication: shoal_security::Options,
    /// With no certificate, HTTP is plain.
    pub tls: shoal_tls::Options,
    /// Patterns of the names, besides `localhost`, by which an open server may be reached.
    pub allowed_hosts: Vec<String>,
}

pub(crate) struct Gate {
    pub tls: Option<Arc<Tls>>,
    pub(super) authenticator: Arc<Authenticator>,
    seal: OnceLock<Arc<Seal>>,
}

/// By whose right a request is made.
#[derive(Clone, Default)]
pub(crate) enum Authority {
    /// Authentication is off, or the request is Shoal's own.
    #[default]
    Unlimited,
    /// Has given no credentials, and may have the probes.
    Anonymous,
    User(User),
}

#[derive(Clone)]
pub(crate) struct User {
    pub principal: Arc<Principal>,
    pub address: Option<IpAddr>,
    pub(super) seal: Arc<Seal>,
}

impl Authority {
    pub fn user(&self) -> Option<&User> {
        if let Self::User(user) = self { Some(user) } else { None }
    }

    /// Whose the tasks are that it starts.
    pub fn owner(&self) -> Option<String> {
        self.user().map(|user| user.principal.owner())
    }
}

impl Gate {
    pub fn new(options: &SecurityOptions) -> Result<Self> {
        let is_plain = options.tls == shoal_tls::Options::default();
        Ok(Self {
            tls: (!is_plain).then(|| Tls::load(options.tls.clone(), Protocol::Http1)).transpose()?,
            authenticator: Arc::new(Authenticator::new(options.authentication.clone())?),
            seal: OnceLock::new(),
        })
    }
}

impl Coordinator {
    /// The caller has made sure that this node has the cluster's state, which says who may come in.
    pub(crate) async fn identify(&self, head: &Parts, address: Option<IpAddr>) -> Result<Authority> {
        let (state, options) = (self.state(), &self.config.rest.security);
        browsers::check_origin(head)?;
        if !self.gate.authenticator.is_on(&state) {
            if !options.authentication.is_disabled {
                browsers::check_host(head, &options.allowed_hosts)?;
            }
            return Ok(Authority::Unlimited);
        }
        // Many clients send their credentials only once they are asked, so having none is no failed login.
        let header = head.headers.get(AUTHORIZATION).ok_or_else(unauthenticated)?;
        let principal = self.gate.authenticator.authenticate(&state, header.as_bytes(), address).await;
        let principal = principal.inspect_err(|why| audit::failed_login(head, address, why))?;
        Ok(Authority::User(User { principal, address, seal: self.seal().await? }))
    }

    /// For work that goes on in a caller's name. Without a mandate, it began while authentication was off.
    pub(crate) async fn authority_of(&self, mandate: Option<&Mandate>) -> Result<Authority> {
        let Some(mandate) = mandate else { return Ok(Authority::Unlimited) };
        let principal = mandate.principal(&self.state())?.into();
        Ok(Authority::User(User { principal, address: None, seal: self.seal().await? }))
    }

    async fn seal(&self) -> Result<Arc<Seal>> {
        if let Some(seal) = self.gate.seal.get() {
            return Ok(seal.clone());
        }
        if !Seal::exists(&self.state()) && self.submit(Task::EditRecords(vec![Seal::creation()?])).await.is_err() {
            // Another coordinator may have come first.
            self.submit(Task::Barrier).await?;
        }
        let missing = || Error::new(ErrorKind::IllegalState, "the cluster's key for ids could not be stored");
        let seal = Seal::of(&self.state()).ok_or_else(missing)?;
        Ok(self.gate.seal.get_or_init(|| seal.into()).clone())
    }

    /// Notes in the cluster that authentication is on, so that it holds for every coordinator from now on.
    pub(crate) async fn lock_cluster(self: Arc<Self>) {
        while self.gate.authenticator.is_on(&self.state()) && self.seal().await.is_err() {
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
}

pub(super) fn unauthenticated() -> Error {
    Error::new(ErrorKind::Security, "missing authentication credentials").with_status(401)
}
