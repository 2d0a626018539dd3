//! JSON Web Tokens, from an OpenID Connect provider or signed by keys in a file.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

/// A key that the provider has withdrawn works for at most this long.
pub(crate) const KEYS_LAST: Duration = Duration::from_secs(300);
/// A token that names an unknown key has the keys fetched again, but not more often than this.
const FETCH_AT_MOST_EVERY: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const CLOCK_SKEW_SECONDS: u64 = 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BearerOptions {
    pub issuer: String,
    pub audience: String,
    /// A JSON Web Key Set. Without it, the issuer is asked where its keys are.
    pub keys_file: Option<PathBuf>,
    pub subject_key: Option<String>,
    /// With dots, it is a path into the claims.
    pub roles_key: Option<String>,
}

pub(crate) struct Claims {
    pub subject: String,
    pub backend_roles: BTreeSet<String>,
    pub expires_millis: i64,
}

/// Each with its id.
type Keys = Arc<[(Option<String>, DecodingKey)]>;

pub(crate) struct Bearer {
    options: BearerOptions,
    /// With when they were last asked for.
    keys: tokio::sync::Mutex<Option<(Instant, Keys)>>,
}

impl Bearer {
    pub fn new(options: BearerOptions) -> Result<Self> {
        if options.issuer.is_empty() || options.audience.is_empty() {
            return Err(Error::new(
                ErrorKind::Settings,
                "tokens need both [security.jwt.issuer] and [security.jwt.audience]",
            ));
        }
        crate::signatures::install();
        Ok(Self { options, keys: tokio::sync::Mutex::default() })
    }

    /// The error says why the token is no good, and quotes none of it.
    pub async fn verify(&self, token: &str) -> Result<Claims, String> {
        let id = jsonwebtoken::decode_header(token).map_err(|_| "it is no JSON Web Token")?.kid;
        let keys = self.keys(id.as_deref()).await;
        let mut outcome = Err("no key of the issuer has its id".to_owned());
        for (_, key) in keys.iter().filter(|(own, _)| id.is_none() || own.is_none() || *own == id) {
            let mut validation = Validation::new_for_family(key.family());
            validation.set_issuer(&[&self.options.issuer]);
            validation.set_audience(&[&self.options.audience]);
            validation.set_required_spec_claims(&["aud", "exp", "iss"]);
            (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
            outcome = outcome.or_else(|_| jsonwebtoken::decode(token, key, &validation).map_err(|why| why.to_string()));
        }
        self.read(&outcome?.claims)
    }

    fn read(&self, claims: &Value) -> Result<Claims, String> {
        let at = |path: &str| claims.get(path).unwrap_or_else(|| path.split('.').fold(claims, |it, key| &it[key]));
        let subject_key = self.options.subject_key.as_deref().unwrap_or("sub");
        let subject = at(subject_key).as_str().ok_or_else(|| format!("it has no [{subject_key}]"))?.to_owned();
        let backend_roles = match at(self.options.roles_key.as_deref().unwrap_or("roles")) {
            Value::String(list) => list.split(',').map(|role| role.trim().to_owned()).collect(),
            other => other.as_array().into_iter().flatten().filter_map(|role| Some(role.as_str()?.into())).collect(),
        };
        Ok(Claims { subject, backend_roles, expires_millis: (claims["exp"].as_f64().unwrap_or_default() * 1e3) as i64 })
    }

    async fn keys(&self, id: Option<&str>) -> Keys {
        let mut known = self.keys.lock().await;
        let is_fresh = |(at, keys): &(Instant, Keys)| {
            let has_key = keys.iter().any(|(own, _)| id.is_none() || own.is_none() || own.as_deref() == id);
            at.elapsed() < if has_key { KEYS_LAST } else { FETCH_AT_MOST_EVERY }
        };
        if let Some((_, keys)) = known.as_ref().filter(|known| is_fresh(known)) {
            return keys.clone();
        }
        // While the provider is down, its last keys stay good.
        let keys = self.load().await.unwrap_or_else(|why| {
            tracing::warn!("cannot get the keys of [{}]: {why}", self.options.issuer);
            known.as_ref().map(|(_, keys)| keys.clone()).unwrap_or_default()
        });
        known.insert((Instant::now(), keys)).1.clone()
    }

    async fn load(&self) -> Result<Keys, Box<dyn std::error::Error + Send + Sync>> {
        let set: Value = match &self.options.keys_file {
            Some(path) => serde_json::from_slice(&std::fs::read(path)?)?,
            None => {
                let discovery =
                    format!("{}/.well-known/openid-configuration", self.options.issuer.trim_end_matches('/'));
                fetch(fetch(&discovery).await?["jwks_uri"].as_str().ok_or("it names no jwks_uri")?).await?
            }
        };
        let usable = |json: &Value| {
            let jwk = Jwk::deserialize(json).ok().filter(|_| json["use"] != "enc")?;
            // A secret that is published is none.
            let is_private =
                |key: &DecodingKey| key.family() != AlgorithmFamily::Hmac || self.options.keys_file.is_some();
            Some((jwk.common.key_id.clone(), DecodingKey::from_jwk(&jwk).ok().filter(is_private)?))
        };
        Ok(set["keys"].as_array().ok_or("it is no set of keys")?.iter().filter_map(usable).collect())
    }
}

async fn fetch(url: &str) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
    let url = reqwest::Url::parse(url)?;
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the only provider in the binary")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).https_only(!is_local);
    let client = if is_local { client.no_proxy() } else { client }.build()?;
    let (mut response, mut body) = (client.get(url).send().await?.error_for_status()?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_DOCUMENT_BYTES {
            return Err(format!("its answer is over {MAX_DOCUMENT_BYTES} bytes").into());
        }
    }
    Ok(serde_json::from_slice(&body)?)
}
