//! From an `Authorization` header to a caller.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::RwLock;
use ring::hmac;
use shoal_model::{ClusterState, Error, ErrorKind, Result, StateVersion, chance};
use shoal_resources::{Lane, Pool};

use crate::bearer::{Bearer, KEYS_LAST};
use crate::limiter::Limiter;
use crate::{ADMIN, API_KEYS, ApiKey, BearerOptions, Principal, Proof, Seal, Secret, USERS, User, check_password};

const MAX_CACHED: usize = 10_000;
const MAX_NAME_BYTES: usize = 255;
/// One thread hashes, so that a flood of logins takes one core and 19 MiB at most.
const HASHES_WAITING: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub admin_password: Option<Secret>,
    pub bearer: Option<BearerOptions>,
    /// Lets everybody in, even if the cluster has had authentication turned on.
    pub is_disabled: bool,
}

pub struct Authenticator {
    admin_hash: Option<String>,
    bearer: Option<Bearer>,
    is_disabled: bool,
    /// By a keyed hash of the header, so that memory holds no password.
    cache: RwLock<HashMap<Fingerprint, Known>>,
    cache_key: hmac::Key,
    limiter: Limiter,
    hashing: Pool,
}

type Fingerprint = [u8; 32];

#[derive(Clone)]
struct Known {
    /// Users and roles may differ in any other version.
    version: StateVersion,
    until_millis: i64,
    /// The stored hash that the password was found to have.
    hash: Option<Arc<str>>,
    principal: Arc<Principal>,
}

fn unauthenticated(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::Security, reason).with_status(401)
}

impl Authenticator {
    pub fn new(Options { admin_password, bearer, is_disabled }: Options) -> Result<Self> {
        admin_password.iter().try_for_each(check_password)?;
        Ok(Self {
            admin_hash: admin_password.as_ref().map(Secret::quick_hash),
            bearer: bearer.map(Bearer::new).transpose()?,
            is_disabled,
            cache: RwLock::default(),
            cache_key: hmac::Key::new(hmac::HMAC_SHA256, &chance::bytes::<32>()),
            limiter: Limiter::default(),
            hashing: Pool::new("login", 1, Some(HASHES_WAITING)),
        })
    }

    /// Once on, it stays on: a node that is started without the password must not open the cluster.
    pub fn is_on(&self, state: &ClusterState) -> bool {
        !self.is_disabled && (self.admin_hash.is_some() || self.bearer.is_some() || Seal::exists(state))
    }

    pub async fn hash(&self, password: Secret) -> Result<String> {
        check_password(&password)?;
        self.hashing.offer(Lane::default(), move || password.slow_hash()).await?
    }

    pub async fn verify(&self, password: Secret, hash: String) -> Result<bool> {
        self.hashing.offer(Lane::default(), move || password.has_slow_hash(&hash)).await
    }

    pub async fn authenticate(
        self: &Arc<Self>,
        state: &ClusterState,
        header: &[u8],
        address: Option<IpAddr>,
    ) -> Result<Arc<Principal>> {
        let (mut fingerprint, now) = (Fingerprint::default(), chance::wall_clock_millis());
        fingerprint.copy_from_slice(hmac::sign(&self.cache_key, header).as_ref());
        let cached = self.cache.read().get(&fingerprint).cloned();
        if let Some(known) = cached.as_ref().filter(|known| known.version == state.version && now < known.until_millis)
        {
            return Ok(known.principal.clone());
        }
        let (scheme, credentials) = str::from_utf8(header).unwrap_or_default().split_once(' ').unwrap_or_default();
        let (principal, until_millis, hash) = match scheme.to_ascii_lowercase().as_str() {
            "basic" => {
                let (name, password) = pair(credentials)?;
                let verified = cached.and_then(|known| known.hash);
                let hash = self.check_password(state, &name, password, verified, (fingerprint, address)).await?;
                (internal_user(state, &name)?.0, i64::MAX, Some(hash))
            }
            "apikey" => by_api_key(state, credentials, now).map(|(principal, until)| (principal, until, None))?,
            "bearer" => {
                let bearer = self.bearer.as_ref().ok_or_else(|| unauthenticated("no issuer of tokens is trusted"))?;
                let claims = bearer.verify(credentials.trim()).await;
                let claims = claims.map_err(|why| unauthenticated(format!("the token is refused: {why}")))?;
                let principal =
                    Principal::new(state, claims.subject, Proof::Bearer, BTreeSet::new(), claims.backend_roles);
                (principal, claims.expires_millis.min(now + KEYS_LAST.as_millis() as i64), None)
            }
            _ => return Err(unauthenticated("the Authorization header must be Basic, ApiKey or Bearer")),
        };
        let (principal, mut cache) = (Arc::new(principal), self.cache.write());
        if cache.len() >= MAX_CACHED {
            // Tokens and keys are cheap to check again.
            cache.retain(|_, known| known.hash.is_some());
        }
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(fingerprint, Known { version: state.version, until_millis, hash, principal: principal.clone() });
        Ok(principal)
    }

    /// Returns the stored hash that it has.
    async fn check_password(
        self: &Arc<Self>,
        state: &ClusterState,
        name: &str,
        password: Secret,
        verified: Option<Arc<str>>,
        (fingerprint, address): (Fingerprint, Option<IpAddr>),
    ) -> Result<Arc<str>> {
        let stored: Option<Arc<str>> = match name {
            ADMIN => self.admin_hash.as_deref().map(Arc::from),
            _ => state.record(USERS, name).and_then(|user| user.value["hash"].as_str()).map(Arc::from),
        };
        if let Some(hash) = verified.filter(|verified| stored.as_ref() == Some(verified)) {
            return Ok(hash);
        }
        self.limiter.admit(address, name, Instant::now())?;
        let (this, name) = (self.clone(), name.to_owned());
        let check = move || {
            // A client's connections all come at once, and the first has been through here by now.
            let known = this.cache.read().get(&fingerprint).and_then(|known| known.hash.clone());
            if let Some(hash) = known.filter(|known| stored.as_ref() == Some(known)) {
                return Ok(hash);
            }
            this.limiter.admit(address, &name, Instant::now())?;
            let is_right = match stored.as_deref() {
                Some(hash) if name != ADMIN => password.has_slow_hash(hash),
                Some(hash) if password.quick_hash() == hash => true,
                // Every failure takes as long, so that it does not tell whether the user exists.
                _ => password.slow_hash().is_ok_and(|_| false),
            };
            stored.filter(|_| is_right).ok_or_else(|| {
                this.limiter.count_failure(address, &name, Instant::now());
                unauthenticated("the name or the password is wrong").with("user", name)
            })
        };
        self.hashing.offer(Lane::of(address), check).await?
    }
}

/// `NAME:SECRET` in Base64.
fn pair(encoded: &str) -> Result<(String, Secret)> {
    let text = BASE64_STANDARD.decode(encoded.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let parts = text.as_deref().and_then(|text| text.split_once(':')).filter(|(name, _)| name.len() <= MAX_NAME_BYTES);
    let (name, secret) = parts.ok_or_else(|| unauthenticated("the credentials are not NAME:SECRET in Base64"))?;
    Ok((name.to_owned(), Secret(secret.to_owned())))
}

/// With when the user was created.
pub(crate) fn internal_user(state: &ClusterState, name: &str) -> Result<(Principal, i64)> {
    let user: User = match name {
        ADMIN => User { opendistro_security_roles: ["all_access".into()].into(), ..User::default() },
        _ => state.record(USERS, name).ok_or_else(|| unauthenticated("the user no longer exists"))?.parse()?,
    };
    let principal =
        Principal::new(state, name.into(), Proof::Password, user.opendistro_security_roles, user.backend_roles);
    Ok((principal, user.created_millis))
}

/// With when the key expires.
fn by_api_key(state: &ClusterState, token: &str, now_millis: i64) -> Result<(Principal, i64)> {
    let (id, secret) = pair(token)?;
    let key = state.record(API_KEYS, &id).map(|record| record.parse::<ApiKey>()).transpose()?;
    let key =
        key.filter(|key| key.hash == secret.quick_hash()).ok_or_else(|| unauthenticated("the API key is unknown"))?;
    of_api_key(state, &id, key, now_millis)
}

pub(crate) fn of_api_key(state: &ClusterState, id: &str, key: ApiKey, now_millis: i64) -> Result<(Principal, i64)> {
    let (owner, created_millis) = internal_user(state, &key.owner)?;
    if now_millis >= key.expires_millis || created_millis != key.owner_created_millis {
        return Err(unauthenticated("the API key has expired").with("user", key.owner));
    }
    Ok((owner.by_api_key(id, key.limit), key.expires_millis))
}
