//! A cluster's authority, certificates and admin password, and the Secrets that hold them.

mod certificates;
mod rotation;

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures_util::future::try_join_all;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Resource, ResourceExt};

use self::certificates::Identity;
pub use self::rotation::{Occasion, Stamps};
use crate::api::{CertificateSource, Retention, SearchCluster};
use crate::cluster::CLUSTER_LABEL;
use crate::context::Context;
use crate::rest::Rest;

pub const PASSWORD_KEY: &str = "password";
const ADMIN: &str = "admin";
const AUTHORITY: &str = "ca";
const FACTS_ANNOTATION: &str = "shoal.dev/certificate";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Between nodes, and as a client of etcd.
    Node,
    Etcd,
    Http,
}

impl Purpose {
    pub const ALL: [Self; 3] = [Self::Node, Self::Etcd, Self::Http];

    /// Its Secret is named after the cluster, and then this.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Node => "node-tls",
            Self::Etcd => "etcd-tls",
            Self::Http => "http-tls",
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    /// The newest.
    authority: Option<Identity>,
    leaves: BTreeMap<Purpose, Identity>,
    /// The `ca.crt` beside each.
    trusted: BTreeMap<Purpose, String>,
    password: Option<String>,
}

/// Those that exist, by their suffixes.
pub struct Secrets(BTreeMap<&'static str, Secret>);

impl Secrets {
    pub async fn read(cluster: &SearchCluster, context: &Context) -> Result<Self> {
        let leaves = Purpose::ALL.map(Purpose::suffix);
        Self::read_some(cluster, context, &[&leaves[..], &[ADMIN, AUTHORITY]].concat()).await
    }

    /// Only what it takes to call the cluster.
    pub async fn read_for_calls(cluster: &SearchCluster, context: &Context) -> Result<Self> {
        Self::read_some(cluster, context, &[Purpose::Http.suffix(), ADMIN]).await
    }

    async fn read_some(cluster: &SearchCluster, context: &Context, suffixes: &[&'static str]) -> Result<Self> {
        let api = context.beside::<Secret>(cluster);
        let read = async |suffix: &'static str| {
            let found = api.get_opt(&format!("{}-{suffix}", cluster.name_any())).await;
            found.map(|secret| Some((suffix, secret?))).context("cannot read the cluster's Secrets")
        };
        let suffixes = if cluster.spec.security.enabled { suffixes } else { &[] };
        let reads: Vec<_> = suffixes.iter().copied().map(read).collect();
        Ok(Self(try_join_all(reads).await?.into_iter().flatten().collect()))
    }

    pub fn credentials(&self) -> Credentials {
        let identity = |suffix| {
            let secret = self.0.get(suffix)?;
            let facts = serde_json::from_str(secret.annotations().get(FACTS_ANNOTATION)?).ok()?;
            let (certificate, key) = (text_in(secret, "tls.crt")?, text_in(secret, "tls.key")?);
            Some(Identity { certificate, key, facts }).filter(Identity::is_as_issued)
        };
        let trusted = |purpose: Purpose| Some((purpose, text_in(self.0.get(purpose.suffix())?, "ca.crt")?));
        Credentials {
            authority: identity(AUTHORITY),
            leaves: Purpose::ALL.into_iter().filter_map(|it| Some((it, identity(it.suffix())?))).collect(),
            trusted: Purpose::ALL.into_iter().filter_map(trusted).collect(),
            password: self.0.get(ADMIN).and_then(|secret| text_in(secret, PASSWORD_KEY)),
        }
    }

    /// Writes those that differ, each only if it is still as it was read, and returns their names.
    pub async fn store(&self, next: &Credentials, cluster: &SearchCluster, context: &Context) -> Result<Vec<String>> {
        let (api, mut written) = (context.beside::<Secret>(cluster), Vec::new());
        for (suffix, data, identity) in next.contents(cluster) {
            let (name, old) = (format!("{}-{suffix}", cluster.name_any()), self.0.get(suffix));
            if old.is_some_and(|old| old.labels().get(CLUSTER_LABEL) != Some(&cluster.name_any())) {
                match suffix {
                    ADMIN if self.credentials().password.is_some() => continue,
                    _ => bail!("the Secret {name} exists, and is not this cluster's"),
                }
            }
            let mut secret = old.cloned().unwrap_or_default();
            secret.metadata.name = Some(name.clone());
            secret.labels_mut().insert(CLUSTER_LABEL.into(), cluster.name_any());
            secret.data = Some(data.into_iter().map(|(key, text)| (key.into(), ByteString(text.into()))).collect());
            if let Some(identity) = identity {
                secret.annotations_mut().insert(FACTS_ANNOTATION.into(), serde_json::to_string(&identity.facts)?);
            }
            // They last as long as the volumes, so that a cluster which is created again keeps its clients.
            let is_owned = cluster.spec.volume_retention == Retention::Delete;
            secret.metadata.owner_references =
                cluster.controller_owner_ref(&()).filter(|_| is_owned).map(|it| vec![it]);
            let outcome = match old {
                Some(old) if *old == secret => continue,
                Some(_) => api.replace(&name, &PostParams::default(), &secret).await,
                None => api.create(&PostParams::default(), &secret).await,
            };
            outcome.map_err(crate::context::plainly).with_context(|| format!("cannot write the Secret {name}"))?;
            written.push(name);
        }
        Ok(written)
    }
}

type Contents<'a> = (&'static str, Vec<(&'static str, &'a str)>, Option<&'a Identity>);

impl Credentials {
    pub fn rest(&self, cluster: &SearchCluster) -> Rest {
        let (name, namespace) = (cluster.name_any(), cluster.namespace().unwrap_or_default());
        let address = format!("{name}-http.{namespace}.svc:9200");
        match (self.trusted.get(&Purpose::Http), &self.password) {
            _ if !cluster.spec.security.enabled => Rest::new(address, None),
            (Some(authorities), Some(password)) => Rest::as_admin(address, authorities, password),
            (None, _) => Rest::failing(format!("the Secret {name}-{} has no ca.crt", Purpose::Http.suffix())),
            (_, None) => Rest::failing(format!("the Secret {name}-{ADMIN} has no {PASSWORD_KEY}")),
        }
    }

    /// The authority comes first, so that nothing is stored that it has signed unless it is.
    fn contents(&self, cluster: &SearchCluster) -> Vec<Contents<'_>> {
        fn pair(identity: &Identity) -> Vec<(&'static str, &str)> {
            vec![("tls.crt", &identity.certificate), ("tls.key", &identity.key)]
        }
        let mut all: Vec<Contents<'_>> = Vec::new();
        all.extend(self.authority.iter().map(|it| (AUTHORITY, pair(it), Some(it))));
        all.extend(self.password.iter().map(|it| (ADMIN, vec![("username", ADMIN), (PASSWORD_KEY, &**it)], None)));
        let is_provided = cluster.spec.security.http_certificate == CertificateSource::Provided;
        for (purpose, leaf) in self.leaves.iter().filter(|(purpose, _)| **purpose != Purpose::Http || !is_provided) {
            let trusted = self.trusted.get(purpose).map(|it| ("ca.crt", &**it));
            all.push((purpose.suffix(), pair(leaf).into_iter().chain(trusted).collect(), Some(leaf)));
        }
        all
    }
}

pub fn admin_secret(cluster: &str) -> String {
    format!("{cluster}-{ADMIN}")
}

pub fn text_in(secret: &Secret, key: &str) -> Option<String> {
    String::from_utf8(secret.data.as_ref()?.get(key)?.0.clone()).ok()
}

pub fn random_text() -> Result<String> {
    let bytes = ring::rand::generate::<[u8; 24]>(&ring::rand::SystemRandom::new());
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes.map_err(|_| anyhow!("the system gives no random bytes"))?.expose()))
}
