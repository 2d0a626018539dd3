//! `SearchCluster`.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnyObject, Bucket, Conditions, Quantity, Restore, Retention, Security};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "shoal.dev",
    version = "v1",
    kind = "SearchCluster",
    doc = "A Shoal cluster: masters, data nodes, coordinators and etcd.",
    namespaced,
    category = "shoal",
    status = "ClusterStatus",
    scale(
        spec_replicas_path = ".spec.data.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Health", type_ = "string", json_path = ".status.health"),
    printcolumn(name = "Data", type_ = "integer", json_path = ".status.dataNodes"),
    printcolumn(name = "Status", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Image", type_ = "string", json_path = ".status.image", priority = "1"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#,
        priority = "1"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    validation = Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]{0,28}[a-z0-9])?$')")
        .message("the name must start with a letter, and have at most 30 lower-case letters, digits and dashes"),
    validation = Rule::new("!has(self.spec.restore) || has(oldSelf.spec.restore)")
        .message("only a new cluster can be restored from a backup"),
    validation = Rule::new("!has(oldSelf.spec.bucket) || !has(oldSelf.spec.bucket.url) || (has(self.spec.bucket) && has(self.spec.bucket.url))")
        .message("bucket.url cannot be taken away, since cold indices need it")
)]
#[serde(rename_all = "camelCase")]
pub struct SearchClusterSpec {
    /// Shoal's image. Left out, a new cluster takes the operator's default, and a running one keeps `status.image`.
    #[schemars(length(min = 1, max = 512), regex(pattern = r"^\S+$"))]
    pub image: Option<String>,
    /// While true, the operator only reports: it changes nothing of this cluster or of its indices.
    #[serde(default)]
    pub paused: bool,
    /// Node settings for every role, with dotted or nested names. A change restarts the nodes, one at a time.
    pub settings: Option<AnyObject>,
    /// Merged into every pod, etcd's too. Containers are matched by name; the main one is `shoal`.
    pub pod_template: Option<AnyObject>,
    /// The nodes that change the metadata. One is elected.
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub masters: Stateless,
    /// The nodes that answer the REST API.
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub coordinators: Stateless,
    /// The main pool of data nodes, whose pods are `NAME-data-N`. `kubectl scale` changes its replicas.
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub data: Pool,
    /// More pools of data nodes, whose pods are `NAME-data-POOL-N`. A pool that is taken out is drained first.
    #[serde(default)]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub pools: Vec<NamedPool>,
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub etcd: Etcd,
    /// On unless it is turned off. The Secret `NAME-http-tls` has `ca.crt`, and `NAME-admin` has admin's `password`.
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub security: Security,
    /// If given, even as `{}`, pods are spread evenly over zones, and so are the copies of each shard.
    pub zones: Option<Zones>,
    /// Object storage, for cold indices and snapshots.
    pub bucket: Option<Bucket>,
    /// Fills a new cluster from a snapshot, with its templates, pipelines and policies, before it becomes ready.
    pub restore: Option<Restore>,
    /// The Service `NAME-http`.
    #[serde(default)]
    #[schemars(extend("default" = {}))]
    pub service: HttpService,
    /// Whether volumes are kept when the cluster is deleted, and when a drained data node is removed.
    #[serde(default)]
    pub volume_retention: Retention,
    /// Before a data node restarts, its shards with no replica `Move` to other nodes. `Interrupt` copies nothing, and
    /// leaves them unavailable until the node is back.
    #[serde(default)]
    pub unreplicated_shards: Unreplicated,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pods {
    /// Replaces the defaults of the main container. Half of the memory limit is the node's memory budget.
    pub resources: Option<Resources>,
    /// Merged into these pods, after the cluster's `podTemplate`.
    pub pod_template: Option<AnyObject>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// As for a container, such as `cpu` and `memory`.
    pub requests: Option<BTreeMap<String, Quantity>>,
    /// As for a container.
    pub limits: Option<BTreeMap<String, Quantity>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stateless {
    /// How many pods.
    #[schemars(range(min = 1, max = 1000))]
    pub replicas: i32,
    /// Node settings, over the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<AnyObject>,
    #[serde(flatten)]
    pub pods: Pods,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pool {
    /// Nodes that are taken away are drained first.
    #[schemars(range(min = 1, max = 1000))]
    pub replicas: i32,
    #[schemars(extend("default" = {}))]
    pub storage: Storage,
    /// Each becomes `node.attr.KEY`, for allocation filters and awareness.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, String>,
    /// Node settings, over the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<AnyObject>,
    #[serde(flatten)]
    pub pods: Pods,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NamedPool {
    /// A part of its pods' names.
    #[schemars(length(max = 15), regex(pattern = "^[a-z]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    #[serde(flatten)]
    pub pool: Pool,
}

/// The volume of each pod.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.storageClassName) == has(oldSelf.storageClassName) && (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)",
    "message": "storageClassName cannot change; add a pool with the new class",
}]))]
pub struct Storage {
    /// It can grow, if the storage class allows that.
    #[schemars(length(max = 16), regex(pattern = r"^[1-9][0-9]*(\.[0-9]+)?[MGTP]i?$"))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "!quantity(self).isLessThan(quantity(oldSelf))",
        "message": "a volume cannot shrink",
    }]))]
    pub size: String,
    /// Left out, Kubernetes's default class is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
}

/// Where the metadata is kept.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.endpoints) == has(oldSelf.endpoints)",
        "message": "a cluster cannot change between its own etcd and an external one",
    },
    {
        "rule": "!has(self.endpoints) || !(has(self.image) || has(self.resources) || has(self.podTemplate))",
        "message": "an external etcd has no image, resources or podTemplate",
    },
    {
        "rule": "has(self.endpoints) ? self.endpoints.all(it, it.startsWith('https:') == has(self.tlsSecretName)) : !has(self.tlsSecretName)",
        "message": "https endpoints and tlsSecretName go together",
    },
]))]
pub struct Etcd {
    /// The members of an etcd that you run, such as `http://etcd-0.etcd:2379`. Left out, the operator runs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 9), inner(length(max = 300), regex(pattern = r"^https?://[^\s,/]+/?$")))]
    pub endpoints: Option<Vec<String>>,
    /// For `https` endpoints: a Secret with etcd's authority in `ca.crt`, and a client's `tls.crt` and `tls.key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub tls_secret_name: Option<String>,
    /// The members of the etcd that the operator runs. It cannot change.
    #[schemars(extend("enum" = [1, 3, 5], "x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "the number of etcd members cannot change",
    }]))]
    pub replicas: i32,
    /// Left out, a new cluster takes the operator's default, and a running one keeps `status.etcdImage`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512), regex(pattern = r"^\S+$"))]
    pub image: Option<String>,
    #[schemars(extend("default" = {}))]
    pub storage: Storage,
    #[serde(flatten)]
    pub pods: Pods,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Zones {
    /// The label of Kubernetes's nodes that names their zone. Its value becomes `node.attr.zone`.
    #[schemars(length(min = 1, max = 317), regex(pattern = "^([-a-z0-9.]+/)?[-A-Za-z0-9_.]+$"))]
    pub topology_key: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HttpService {
    /// How the Service is reached.
    #[serde(rename = "type")]
    pub kind: ServiceType,
    /// Put on the Service, as a cloud's load balancer may need.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Unreplicated {
    #[default]
    Move,
    Interrupt,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The generation of the spec that this is about.
    pub observed_generation: i64,
    /// `Ready`: all is as the spec says, and every shard is served. `Available`: the REST API answers, with a master
    /// and a data node. `VolumesSized`: every volume is as large as the spec says.
    pub conditions: Conditions,
    /// `green`, `yellow`, `red` or `unknown`.
    pub health: String,
    /// The data nodes of all pools that have joined.
    pub data_nodes: i32,
    /// The pods of the main pool.
    pub replicas: i32,
    /// Selects the pods of the main pool.
    pub selector: String,
    /// The last image that every pod has run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The last image that every member of etcd has run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etcd_image: Option<String>,
    /// The snapshot that `spec.restore` has put into this cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_snapshot: Option<String>,
    /// The node id that each data pod last had. It changes when a volume is lost.
    pub node_ids: BTreeMap<String, String>,
}

impl SearchCluster {
    pub fn pending_restore(&self) -> Option<&Restore> {
        self.spec.restore.as_ref().filter(|_| self.status.as_ref().is_none_or(|it| it.restored_snapshot.is_none()))
    }
}

impl Default for Stateless {
    fn default() -> Self {
        Self { replicas: 2, settings: None, pods: Pods::default() }
    }
}

impl Default for Pool {
    fn default() -> Self {
        let (storage, attributes, pods) = Default::default();
        Self { replicas: 3, storage, attributes, settings: None, pods }
    }
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: "10Gi".into(), storage_class_name: None }
    }
}

impl Default for Etcd {
    fn default() -> Self {
        let (storage, pods) = Default::default();
        Self { endpoints: None, tls_secret_name: None, replicas: 3, image: None, storage, pods }
    }
}

impl Default for Zones {
    fn default() -> Self {
        Self { topology_key: "topology.kubernetes.io/zone".into() }
    }
}
