//! The pod of each group, and its configuration.

use anyhow::{Context, Result, bail};
use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use super::groups::{Desired, Group, Role};
use super::security::Mount;
use super::{CLUSTER_LABEL, GROUP_LABEL, REVISION_ANNOTATION, ROLE_LABEL, TRUST_ANNOTATION, ZONE_LABEL};
use crate::credentials::{PASSWORD_KEY, Purpose, admin_secret};
use crate::json::{first_difference, hash, without_nulls};

const SHOAL: &str = "/usr/local/bin/shoal";
const USER: u32 = 1000;
pub const VOLUME: &str = "data";
pub const CONFIG_FILE: &str = "shoal.yml";

/// Its name follows its content, so a pod that restarts by itself keeps the configuration that it had.
pub struct Config {
    pub name: String,
    pub text: String,
}

impl Desired<'_> {
    pub fn config(&self, group: &Group) -> Result<Config> {
        let own_etcd =
            || self.etcd_hosts().map(|host| format!("{}://{host}:2379", self.scheme_of(Role::Etcd))).collect();
        let mut settings = json!({
            "cluster.name": self.name,
            "discovery.etcd.urls": self.cluster.spec.etcd.endpoints.clone().unwrap_or_else(own_etcd),
            "network.host": "0.0.0.0",
            "logger.format": "json",
            "logger.level": "info",
        });
        if group.role == Role::Coordinator {
            // Kubernetes goes on sending connections to a pod for a moment after SIGTERM.
            settings["http.shutdown_delay"] = "5s".into();
        }
        for (name, value) in self.security_settings(group.role) {
            settings[name] = value.into();
        }
        for (name, value) in &group.settings {
            settings[name] = value.clone();
        }
        let text = serde_yaml_ng::to_string(&settings)?;
        Ok(Config { name: format!("{}-{}", group.name, hash(settings)), text })
    }

    pub fn selector(&self, group: &Group) -> Value {
        json!({CLUSTER_LABEL: self.name, GROUP_LABEL: group.name})
    }

    pub fn pod_template(&self, group: &Group) -> Result<Value> {
        let mut spec = if group.role == Role::Etcd { self.etcd_pod(group) } else { self.shoal_pod(group)? };
        spec["automountServiceAccountToken"] = false.into();
        // A Service named `shoal-http` would otherwise set variables that Shoal reads.
        spec["enableServiceLinks"] = false.into();
        spec["terminationGracePeriodSeconds"] = 60.into();
        spec["topologySpreadConstraints"] = self.spread(group);
        spec["securityContext"] = json!({
            "runAsNonRoot": true,
            "runAsUser": USER,
            "runAsGroup": USER,
            "fsGroup": USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        let mut labels = self.labels(Some(group.role));
        labels[GROUP_LABEL] = group.name.clone().into();
        let trusts = (group.role == Role::Etcd && self.is_secure()).then(|| self.stamps.etcd_trusts.join(","));
        let annotations = without_nulls(json!({REVISION_ANNOTATION: group.revision, TRUST_ANNOTATION: trusts}));
        let metadata = json!({"labels": labels, "annotations": annotations});
        let mut pod: PodTemplateSpec = serde_json::from_value(without_nulls(json!({"spec": spec})))?;
        for (place, written) in &group.pod_templates {
            let mut more = parse_template(&written.0.clone().into()).with_context(|| format!("{place}.podTemplate"))?;
            if let (Role::Etcd, Some(spec)) = (group.role, &mut more.spec) {
                spec.containers.retain(|container| container.name != "shoal");
            }
            pod.merge_from(more);
        }
        pod.metadata.merge_from(Some(serde_json::from_value(metadata)?));
        let containers =
            pod.spec.iter().flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten()));
        if let Some(stray) = containers.into_iter().find(|container| container.image.is_none()) {
            bail!(
                "a podTemplate names the container [{}], which {} lacks, and gives it no image",
                stray.name,
                group.name
            );
        }
        Ok(serde_json::to_value(pod)?)
    }

    pub fn labels(&self, role: Option<Role>) -> Value {
        without_nulls(json!({
            "app.kubernetes.io/name": "shoal",
            "app.kubernetes.io/instance": self.name,
            "app.kubernetes.io/managed-by": crate::context::MANAGER,
            CLUSTER_LABEL: self.name,
            ROLE_LABEL: role.map(Role::name),
        }))
    }

    fn spread(&self, group: &Group) -> Value {
        let over = |key: &str, otherwise: &str| {
            let selector = json!({"matchLabels": self.selector(group)});
            json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": otherwise, "labelSelector": selector})
        };
        let zones = self.cluster.spec.zones.iter().map(|zones| over(&zones.topology_key, "DoNotSchedule"));
        zones.chain([over("kubernetes.io/hostname", "ScheduleAnyway")]).collect()
    }

    fn shoal_pod(&self, group: &Group) -> Result<Value> {
        let config = format!("--config=/etc/shoal/{CONFIG_FILE}");
        // An address needs no DNS, whose caches would lag behind a pod's restart.
        let mut command = vec![SHOAL, group.role.name(), &config, "--name=$(POD_NAME)", "--advertise=$(POD_IP)"];
        let mut env = vec![from_pod("POD_NAME", "metadata.name"), from_pod("POD_IP", "status.podIP")];
        let mut mounts = vec![json!({"name": "config", "mountPath": "/etc/shoal", "readOnly": true})];
        let mut volumes = vec![json!({"name": "config", "configMap": {"name": self.config(group)?.name}})];
        let (mut before, scheme) = (None, self.scheme_of(group.role));
        for mount in self.mounts(group.role) {
            mounts.push(mount.in_container());
            volumes.push(mount.volume());
        }
        if group.role == Role::Coordinator && self.is_secure() {
            let source = json!({"secretKeyRef": {"name": admin_secret(&self.name), "key": PASSWORD_KEY}});
            env.push(json!({"name": "SHOAL_ADMIN_PASSWORD", "valueFrom": source}));
        }
        if group.role == Role::Data {
            command.push("--data=/data");
            mounts.push(json!({"name": VOLUME, "mountPath": "/data"}));
        }
        if group.role == Role::Data && self.cluster.spec.zones.is_some() {
            // A pod cannot read its node's labels. The operator copies this one, and the pod waits for it.
            let label = format!("metadata.labels['{ZONE_LABEL}']");
            command.push("-Enode.attr.zone=$(ZONE)");
            env.push(from_pod("ZONE", &label));
            volumes.push(
                json!({"name": "zone", "downwardAPI": {"items": [{"path": "zone", "fieldRef": {"fieldPath": label}}]}}),
            );
            let mut wait = container("await-zone", &group.image, group, &[SHOAL, "in-pod", "await-file", "/pod/zone"]);
            wait["volumeMounts"] = json!([{"name": "zone", "mountPath": "/pod"}]);
            before = Some([wait]);
        }
        let mut main = container("shoal", &group.image, group, &command);
        main["env"] = env.into();
        main["envFrom"] = json!(self.bucket_secret().map(|name| [json!({"secretRef": {"name": name}})]));
        main["volumeMounts"] = mounts.into();
        main["ports"] = json!([{"name": scheme, "containerPort": 9200}, {"name": "grpc", "containerPort": 9300}]);
        // A pod is ready once it has joined, and stays so without a master, since it can still serve. Waiting for a
        // master is never a reason to kill it.
        main["startupProbe"] = probe("/readyz", scheme, 1, i32::MAX);
        main["readinessProbe"] = probe("/healthz", scheme, 5, 3);
        main["livenessProbe"] = probe("/healthz", scheme, 10, 12);
        Ok(json!({"initContainers": before, "containers": [main], "volumes": volumes}))
    }

    fn etcd_pod(&self, group: &Group) -> Value {
        // An image that has run well, since a bad upgrade of Shoal must not keep etcd from starting.
        let proven =
            self.cluster.status.as_ref().and_then(|status| status.image.as_ref()).unwrap_or(&self.images.shoal);
        let hosts = format!("--hosts={}", self.etcd_hosts().collect::<Vec<_>>().join(","));
        let mount = self.issued(Purpose::Etcd);
        let tls = mount.as_ref().map(|mount| format!("--tls={}", mount.dir()));
        let mut command = vec![SHOAL, "in-pod", "prepare-etcd", "--name=$(POD_NAME)", "--volume=/data", &hosts];
        command.extend(tls.as_deref());
        let mut prepare = container("prepare", proven, group, &command);
        prepare["env"] = json!([from_pod("POD_NAME", "metadata.name")]);
        let mut main =
            container("etcd", &group.image, group, &["/usr/local/bin/etcd", "--config-file=/data/etcd.yaml"]);
        let ports = [("client", 2379), ("peer", 2380), ("http", 2381)];
        main["ports"] = ports.map(|(name, port)| json!({"name": name, "containerPort": port})).into();
        main["readinessProbe"] = probe("/health", "http", 2, 3);
        for container in [&mut prepare, &mut main] {
            let data = json!({"name": VOLUME, "mountPath": "/data"});
            container["volumeMounts"] = [data].into_iter().chain(mount.as_ref().map(Mount::in_container)).collect();
        }
        json!({"initContainers": [prepare], "containers": [main], "volumes": mount.map(|mount| [mount.volume()])})
    }
}

/// The API server does not check a template, and parsing alone would drop a misspelt field.
fn parse_template(written: &Value) -> Result<PodTemplateSpec> {
    let template = serde_json::from_value(written.clone())?;
    if let Some(path) = first_difference(written, &serde_json::to_value(&template)?) {
        bail!("a pod has no field {path}");
    }
    Ok(template)
}

fn container(name: &str, image: &str, group: &Group, command: &[&str]) -> Value {
    let (cpu, memory, limit) = match group.role {
        Role::Etcd | Role::Master => ("100m", "256Mi", "2Gi"),
        Role::Coordinator => ("100m", "512Mi", "1Gi"),
        Role::Data => ("250m", "1Gi", "2Gi"),
    };
    let default = || json!({"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": limit}});
    json!({
        "name": name,
        "image": image,
        "command": command,
        "resources": group.resources.as_ref().map_or_else(default, |resources| json!(resources)),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    })
}

fn from_pod(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// The port is named after its scheme.
fn probe(path: &str, port: &str, period: u32, failures: i32) -> Value {
    json!({
        "httpGet": {"path": path, "port": port, "scheme": port.to_uppercase()},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    })
}
