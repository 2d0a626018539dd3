//! Making an authority, and certificates that it signs.

use std::time::Duration;

use anyhow::Result;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::KeyUsagePurpose::{CrlSign, DigitalSignature, KeyCertSign};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::json::hash;

/// A pod's clock may be behind the operator's.
const BACKDATED_SECONDS: i64 = 3600;
const END: &str = "-----END CERTIFICATE-----";

/// What a certificate says. It is kept beside it, so that nothing has to parse X.509.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// The common name of its authority, which no other has.
    pub authority: String,
    /// The fingerprint of that.
    pub signer: String,
    pub names: Vec<String>,
    /// In seconds since 1970.
    pub issued: i64,
    pub expires: i64,
    /// Shows if somebody has replaced the certificate.
    pub fingerprint: String,
}

#[derive(Clone, PartialEq)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
    pub facts: Facts,
}

impl Identity {
    pub fn authority(name: String, issued: i64, expires: i64) -> Result<Self> {
        let facts = Facts { authority: name, issued, expires, ..Facts::default() };
        let key = KeyPair::generate()?;
        Ok(Self::new(authority_params(&facts)?.self_signed(&key)?.pem(), &key, facts))
    }

    /// `is_client` lets it call others too, and so be a member of the cluster.
    pub fn issue(&self, names: Vec<String>, is_client: bool, issued: i64, expires: i64) -> Result<Self> {
        let (signer, expires) = (self.facts.fingerprint.clone(), expires.min(self.facts.expires));
        let facts = Facts { signer, names, issued, expires, ..self.facts.clone() };
        let mut params = params(facts.names.first().map_or("", String::as_str), &facts)?;
        (params.is_ca, params.key_usages) = (IsCa::ExplicitNoCa, vec![DigitalSignature]);
        params.extended_key_usages = if is_client { vec![ServerAuth, ClientAuth] } else { vec![ServerAuth] };
        params.use_authority_key_identifier_extension = true;
        let (key, issuer) =
            (KeyPair::generate()?, Issuer::new(authority_params(&self.facts)?, KeyPair::from_pem(&self.key)?));
        Ok(Self::new(params.signed_by(&key, &issuer)?.pem(), &key, facts))
    }

    fn new(certificate: String, key: &KeyPair, facts: Facts) -> Self {
        Self { facts: Facts { fingerprint: fingerprint(&certificate), ..facts }, certificate, key: key.serialize_pem() }
    }

    pub fn is_as_issued(&self) -> bool {
        self.facts.fingerprint == fingerprint(&self.certificate)
    }

    /// Whether two thirds have passed of its life, or of the life that one would get now.
    pub fn is_due(&self, now: i64, life: i64) -> bool {
        now >= self.facts.issued + life.min(self.facts.expires - self.facts.issued) * 2 / 3
    }
}

fn params(common_name: &str, facts: &Facts) -> Result<CertificateParams> {
    let time = |seconds: i64| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(seconds.max(0) as u64);
    let mut params = CertificateParams::new(facts.names.clone())?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = (time(facts.issued - BACKDATED_SECONDS), time(facts.expires));
    Ok(params)
}

fn authority_params(facts: &Facts) -> Result<CertificateParams> {
    let mut params = params(&facts.authority, facts)?;
    (params.is_ca, params.key_usages) = (IsCa::Ca(BasicConstraints::Constrained(0)), vec![KeyCertSign, CrlSign]);
    Ok(params)
}

pub fn fingerprint(certificate: &str) -> String {
    hash(json!(certificate.trim()))
}

pub fn certificates_in(file: &str) -> impl Iterator<Item = &str> {
    file.split_inclusive(END).map(str::trim).filter(|certificate| certificate.ends_with(END))
}

/// Each certificate of these PEM files once, in order.
pub fn joined<'a>(files: impl IntoIterator<Item = &'a str>) -> String {
    let mut all = String::new();
    for certificate in files.into_iter().flat_map(certificates_in) {
        if !all.contains(certificate) {
            all = all + certificate + "\n";
        }
    }
    all
}
