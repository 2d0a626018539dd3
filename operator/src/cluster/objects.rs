//! The Kubernetes objects of a cluster.

use anyhow::Result;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::Resource;
use kube::api::ApiResource;
use serde_json::{Value, json};

use super::groups::{Desired, Group, Role};
use super::observe::Observed;
use super::pods::{CONFIG_FILE, VOLUME};
use super::{CLUSTER_LABEL, ROLE_LABEL};
use crate::json::{first_difference, hash, without_nulls};

/// Comparing with the live object shows what has drifted, and this shows what has left the spec.
const APPLIED_ANNOTATION: &str = "shoal.dev/applied";

#[derive(Debug)]
pub struct Object {
    pub kind: ApiResource,
    pub name: String,
    pub manifest: Value,
}

impl Object {
    pub fn is_met_by(&self, live: &Value) -> bool {
        // The items of a list lack their kind.
        let mut parts = self.manifest.as_object().into_iter().flatten();
        parts.all(|(key, it)| {
            matches!(key.as_str(), "apiVersion" | "kind") || first_difference(it, &live[key]).is_none()
        })
    }
}

impl Desired<'_> {
    /// Each comes after those that it needs. `replicas` has the planner's say, as does `may_evict_data`.
    pub fn objects(
        &self,
        seen: &Observed,
        replicas: impl Fn(&Group) -> i32,
        may_evict_data: bool,
    ) -> Result<Vec<Object>> {
        let mut objects = Vec::from_iter(self.network_policy().into_iter().chain([self.http_service()]));
        for role in Role::ALL.into_iter().filter(|role| self.groups.iter().any(|group| group.role == *role)) {
            objects.extend([self.headless_service(role), self.budget(role, role != Role::Data || may_evict_data)]);
        }
        for group in &self.groups {
            if group.role != Role::Etcd {
                let config = self.config(group)?;
                let content = json!({"immutable": true, "data": {CONFIG_FILE: config.text}});
                objects.push(self.object::<ConfigMap>(config.name, Some(group.role), content));
            }
            objects.push(self.stateful_set(group, replicas(group), seen)?);
        }
        Ok(objects)
    }

    pub(super) fn object<K: Resource<DynamicType = ()>>(
        &self,
        name: String,
        role: Option<Role>,
        content: Value,
    ) -> Object {
        let mut manifest = without_nulls(content);
        manifest["apiVersion"] = json!(K::api_version(&()));
        manifest["kind"] = json!(K::kind(&()));
        manifest["metadata"]["name"] = json!(name);
        manifest["metadata"]["labels"] = self.labels(role);
        manifest["metadata"]["ownerReferences"] = json!(Vec::from_iter(self.cluster.controller_owner_ref(&())));
        manifest["metadata"]["annotations"][APPLIED_ANNOTATION] = hash(manifest.clone()).into();
        Object { kind: ApiResource::erase::<K>(&()), name, manifest }
    }

    fn role_selector(&self, role: Role) -> Value {
        json!({CLUSTER_LABEL: self.name, ROLE_LABEL: role.name()})
    }

    fn http_service(&self) -> Object {
        let service = &self.cluster.spec.service;
        let protocol = self.scheme_of(Role::Coordinator);
        let ports = [json!({"name": "http", "port": 9200, "targetPort": 9200, "appProtocol": protocol})];
        let spec = json!({"type": service.kind, "selector": self.role_selector(Role::Coordinator), "ports": ports});
        let content = json!({"metadata": {"annotations": service.annotations}, "spec": spec});
        self.object::<Service>(format!("{}-http", self.name), None, content)
    }

    fn headless_service(&self, role: Role) -> Object {
        let ports =
            if role == Role::Etcd { [("client", 2379), ("peer", 2380)] } else { [("http", 9200), ("grpc", 9300)] };
        let spec = json!({
            "clusterIP": "None",
            // Members of etcd must find each other to become ready.
            "publishNotReadyAddresses": true,
            "selector": self.role_selector(role),
            "ports": ports.map(|(name, port)| json!({"name": name, "port": port})),
        });
        self.object::<Service>(self.name_of(role), Some(role), json!({"spec": spec}))
    }

    /// One covers all pools, since the copies of a shard may be in several.
    fn budget(&self, role: Role, may_evict: bool) -> Object {
        let spec = json!({
            "maxUnavailable": u8::from(may_evict),
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            "selector": {"matchLabels": self.role_selector(role)},
        });
        self.object::<PodDisruptionBudget>(self.name_of(role), Some(role), json!({"spec": spec}))
    }

    fn stateful_set(&self, group: &Group, replicas: i32, seen: &Observed) -> Result<Object> {
        let claims = group.storage.as_ref().map(|storage| {
            // The template cannot change, so a claim starts at the first size and is then grown.
            let size = seen.sets.get(&group.name).and_then(|set| set.claim_size.as_ref()).unwrap_or(&storage.size);
            json!([{
                "metadata": {"name": VOLUME, "labels": self.labels(Some(group.role))},
                "spec": {
                    "accessModes": ["ReadWriteOnce"],
                    "storageClassName": storage.storage_class_name,
                    "resources": {"requests": {"storage": size}},
                },
            }])
        });
        let spec = json!({
            "replicas": replicas,
            "serviceName": self.name_of(group.role),
            "selector": {"matchLabels": self.selector(group)},
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            // On scaling, only the operator knows whether a volume was drained.
            "persistentVolumeClaimRetentionPolicy": {
                "whenDeleted": self.cluster.spec.volume_retention,
                "whenScaled": "Retain",
            },
            "volumeClaimTemplates": claims,
            "template": self.pod_template(group)?,
        });
        Ok(self.object::<StatefulSet>(group.name.clone(), Some(group.role), json!({"spec": spec})))
    }
}
