//! What security adds to a cluster's pods and objects.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::{Value, json};

use super::CLUSTER_LABEL;
use super::groups::{Desired, Role};
use super::objects::Object;
use super::observe::Observed;
use crate::api::CertificateSource;
use crate::credentials::Purpose;

/// The operator's own pods have this as `app.kubernetes.io/name`.
const OPERATOR: &str = "shoal-operator";

/// A Secret with `tls.crt`, `tls.key` and `ca.crt`, and where a pod has it.
pub struct Mount {
    name: &'static str,
    secret: String,
}

impl Mount {
    pub fn dir(&self) -> String {
        format!("/etc/shoal-tls/{}", self.name)
    }

    pub fn volume(&self) -> Value {
        json!({"name": self.name, "secret": {"secretName": self.secret, "defaultMode": 0o440}})
    }

    pub fn in_container(&self) -> Value {
        json!({"name": self.name, "mountPath": self.dir(), "readOnly": true})
    }

    fn settings(&self, prefix: &str) -> [(String, String); 3] {
        [("certificate", "tls.crt"), ("key", "tls.key"), ("authorities", "ca.crt")]
            .map(|(setting, file)| (format!("{prefix}.{setting}"), format!("{}/{file}", self.dir())))
    }
}

impl Desired<'_> {
    pub fn is_secure(&self) -> bool {
        self.cluster.spec.security.enabled
    }

    /// The names of each certificate that the operator issues.
    pub fn certificates(&self) -> BTreeMap<Purpose, Vec<String>> {
        let (spec, namespace) = (&self.cluster.spec, &self.namespace);
        let spellings =
            |host: &str| [format!("{host}.{namespace}.svc"), format!("{host}.{namespace}"), host.to_owned()];
        let mut wanted = BTreeMap::from([(Purpose::Node, vec![self.node_name()])]);
        if spec.etcd.endpoints.is_none() {
            // A member looks up a peer's names in turn until one has its address, so the members' own come first.
            let service = self.name_of(Role::Etcd);
            let short = (0..spec.etcd.replicas).map(|n| format!("{service}-{n}.{service}"));
            wanted.insert(Purpose::Etcd, self.etcd_hosts().chain(short).chain(spellings(&service)).collect());
        }
        if spec.security.http_certificate == CertificateSource::Issued {
            let service = format!("{}-http", self.name);
            // The last two are for `kubectl port-forward`.
            let more = [format!("{service}.{namespace}.svc.cluster.local"), "localhost".into(), "127.0.0.1".into()];
            let names = spellings(&service).into_iter().rev().chain(more).chain(spec.security.http_names.clone());
            wanted.insert(Purpose::Http, names.collect());
        }
        wanted
    }

    /// Whether every pod is of the revision that is wanted, as is any that Kubernetes would make.
    pub fn is_rolled_out(&self, seen: &Observed) -> bool {
        let revision = |group: &str| self.find(group).map(|group| &group.revision);
        seen.pods.values().all(|pod| revision(&pod.group) == Some(&pod.revision))
            && seen.sets.iter().all(|(name, set)| set.revision.is_some() && revision(name) == set.revision.as_ref())
    }

    /// Nodes are reached by their addresses, so all show this name instead.
    fn node_name(&self) -> String {
        format!("{}-node", self.name)
    }

    pub fn issued(&self, purpose: Purpose) -> Option<Mount> {
        let name = purpose.suffix();
        self.is_secure().then(|| Mount { name, secret: format!("{}-{name}", self.name) })
    }

    fn for_external_etcd(&self) -> Option<Mount> {
        self.cluster.spec.etcd.tls_secret_name.clone().map(|secret| Mount { name: "external-etcd-tls", secret })
    }

    fn for_http(&self, role: Role) -> Option<Mount> {
        self.issued(Purpose::Http).filter(|_| role == Role::Coordinator)
    }

    /// Of a role other than etcd.
    pub fn mounts(&self, role: Role) -> Vec<Mount> {
        [self.issued(Purpose::Node), self.for_http(role), self.for_external_etcd()].into_iter().flatten().collect()
    }

    pub fn security_settings(&self, role: Role) -> Vec<(String, String)> {
        let mut settings = vec![match self.is_secure() {
            true => ("transport.tls.peer_name".to_owned(), self.node_name()),
            false => ("plugins.security.disabled".to_owned(), "true".to_owned()),
        }];
        let is_own = self.cluster.spec.etcd.endpoints.is_none();
        let for_etcd = if is_own { self.issued(Purpose::Node) } else { self.for_external_etcd() };
        settings.extend(self.issued(Purpose::Node).iter().flat_map(|mount| mount.settings("transport.tls")));
        settings.extend(for_etcd.iter().flat_map(|mount| mount.settings("discovery.etcd.tls")));
        settings.extend(self.for_http(role).iter().flat_map(|mount| mount.settings("http.tls").into_iter().take(2)));
        settings
    }

    pub fn network_policy(&self) -> Option<Object> {
        let rules = self.cluster.spec.security.network_policy.as_ref()?;
        let members = json!({"matchLabels": {CLUSTER_LABEL: self.name}});
        let operator = json!({
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.operator_namespace}},
            "podSelector": {"matchLabels": {"app.kubernetes.io/name": OPERATOR}},
        });
        let given = |clients: &Vec<_>| clients.iter().map(|client| json!(client)).collect();
        let mut clients: Vec<Value> = rules.clients.as_ref().map_or_else(|| vec![json!({"podSelector": {}})], given);
        clients.push(operator);
        let ingress = json!([{"from": [{"podSelector": members}]}, {"from": clients, "ports": [{"port": 9200}]}]);
        let spec = json!({"podSelector": members, "policyTypes": ["Ingress"], "ingress": ingress});
        Some(self.object::<NetworkPolicy>(self.name.clone(), None, json!({"spec": spec})))
    }
}
