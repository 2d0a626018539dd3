//! The part of a `SearchCluster` that keeps strangers out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AnyObject;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Security {
    /// Logins, HTTPS, and mutual TLS between the nodes and to etcd. Without them, whoever can reach a pod can read and
    /// change everything.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "security cannot be turned on or off in a cluster that exists",
    }]))]
    pub enabled: bool,
    /// With `Provided`, somebody else, such as cert-manager, keeps `tls.crt`, `tls.key` and `ca.crt` in the Secret
    /// `NAME-http-tls`. The certificate must be for `NAME-http.NAMESPACE.svc` too.
    pub http_certificate: CertificateSource,
    /// More host names and addresses for the certificate that the operator issues for the REST API.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 253), regex(pattern = r"^(\*\.)?[-A-Za-z0-9.:]+$")))]
    pub http_names: Vec<String>,
    /// How long a certificate lasts. It is renewed after two thirds of that, with no restart.
    #[schemars(range(min = 1, max = 36500))]
    pub certificate_days: i64,
    /// How long the cluster's authority lasts. It is replaced after two thirds of that, or when `NAME-ca` is deleted.
    #[schemars(range(min = 1, max = 36500))]
    pub authority_days: i64,
    /// How long a new authority stands in `ca.crt` beside the old one before it is used, so that clients can take it up.
    #[schemars(range(min = 0, max = 87600))]
    pub overlap_hours: i64,
    /// If given, even as `{}`, NetworkPolicies keep all but the cluster's own pods from gRPC and etcd.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_policy: Option<NetworkRules>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CertificateSource {
    #[default]
    Issued,
    Provided,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct NetworkRules {
    /// Who may reach port 9200 besides the operator, as in the `from` of a NetworkPolicy. Left out, it is the pods of
    /// this namespace.
    #[schemars(length(max = 100))]
    pub clients: Option<Vec<AnyObject>>,
}

impl Default for Security {
    fn default() -> Self {
        Self {
            enabled: true,
            http_certificate: CertificateSource::Issued,
            http_names: Vec::new(),
            certificate_days: 365,
            authority_days: 3650,
            overlap_hours: 168,
            network_policy: None,
        }
    }
}
