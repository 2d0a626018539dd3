//! From a spec to the groups of pods that it asks for. Each group is one StatefulSet.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::api::{AnyObject, Pods, Pool, Resources, SearchCluster, Stateless, Storage};
use crate::context::Images;
use crate::credentials::Stamps;
use crate::json::{flatten, hash, without_nulls};

/// The operator decides those that start with one of these.
const RESERVED_SETTINGS: [&str; 13] = [
    "cluster.name",
    "discovery.etcd.tls.",
    "discovery.etcd.urls",
    "http.host",
    "http.port",
    "http.tls.",
    "network.publish_host",
    "node.name",
    "path.data",
    "plugins.security.disabled",
    "transport.host",
    "transport.port",
    "transport.tls.",
];
pub const AWARENESS: &str = "cluster.routing.allocation.awareness.attributes";

/// In the order of a rolling restart. A new image thus meets a master first, which has a stand-by and no data, and
/// new APIs appear last, once every node can serve them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Etcd,
    Master,
    Data,
    Coordinator,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Etcd, Self::Master, Self::Data, Self::Coordinator];

    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::Master => "master",
            Self::Data => "data",
            Self::Coordinator => "coordinator",
        }
    }
}

#[derive(Debug)]
pub struct Group {
    pub name: String,
    pub role: Role,
    pub replicas: i32,
    pub image: String,
    pub settings: BTreeMap<String, Value>,
    pub resources: Option<Resources>,
    /// With their places in the spec, from the most general.
    pub pod_templates: Vec<(String, AnyObject)>,
    pub storage: Option<Storage>,
    /// A pod of another revision is restarted. It is a hash of what the user wrote, and not of the pod that is made of
    /// that, so a new operator restarts nothing.
    pub revision: String,
}

/// What a cluster's pods depend on besides its spec.
pub struct Given<'a> {
    pub default_images: &'a Images,
    pub operator_namespace: &'a str,
    pub stamps: Stamps,
}

pub struct Desired<'a> {
    pub cluster: &'a SearchCluster,
    pub name: String,
    pub namespace: String,
    pub images: Images,
    pub groups: Vec<Group>,
    pub operator_namespace: String,
    pub stamps: Stamps,
}

impl<'a> Desired<'a> {
    pub fn of(cluster: &'a SearchCluster, given: Given<'_>) -> Result<Self> {
        let Given { default_images: defaults, operator_namespace, stamps } = given;
        let (spec, status) = (&cluster.spec, cluster.status.clone().unwrap_or_default());
        let images = Images {
            shoal: spec.image.clone().or(status.image).unwrap_or_else(|| defaults.shoal.clone()),
            etcd: spec.etcd.image.clone().or(status.etcd_image).unwrap_or_else(|| defaults.etcd.clone()),
        };
        let (name, namespace) = (cluster.name_any(), cluster.namespace().unwrap_or_default());
        let operator_namespace = operator_namespace.to_owned();
        let mut desired = Self { cluster, name, namespace, images, groups: Vec::new(), operator_namespace, stamps };
        if spec.etcd.endpoints.is_none() {
            let etcd = desired.group(Role::Etcd, "etcd", spec.etcd.replicas, &spec.etcd.pods);
            desired.add(Group { image: desired.images.etcd.clone(), storage: Some(spec.etcd.storage.clone()), ..etcd });
        }
        desired.add_stateless(Role::Master, "masters", &spec.masters)?;
        desired.add_pool(None, &spec.data)?;
        for named in &spec.pools {
            desired.add_pool(Some(&named.name), &named.pool)?;
        }
        desired.add_stateless(Role::Coordinator, "coordinators", &spec.coordinators)?;
        Ok(desired)
    }

    /// The name of a role's Service, and of its main group.
    pub fn name_of(&self, role: Role) -> String {
        format!("{}-{}", self.name, role.name())
    }

    pub fn find(&self, group: &str) -> Option<&Group> {
        self.groups.iter().find(|it| it.name == group)
    }

    pub fn etcd_hosts(&self) -> impl Iterator<Item = String> {
        let service = self.name_of(Role::Etcd);
        (0..self.cluster.spec.etcd.replicas).map(move |n| format!("{service}-{n}.{service}.{}.svc", self.namespace))
    }

    /// Of what clients or members speak to. Masters and data nodes have only probes there.
    pub fn scheme_of(&self, role: Role) -> &'static str {
        if self.is_secure() && matches!(role, Role::Coordinator | Role::Etcd) { "https" } else { "http" }
    }

    pub fn bucket_secret(&self) -> Option<&String> {
        self.cluster.spec.bucket.as_ref()?.secret_name.as_ref()
    }

    /// Whether the operator is to make the allocator aware of zones. The user may have chosen other attributes.
    pub fn wants_awareness(&self) -> bool {
        let is_users = |group: &Group| group.role == Role::Master && group.settings.contains_key(AWARENESS);
        self.cluster.spec.zones.is_some() && !self.groups.iter().any(is_users)
    }

    fn group(&self, role: Role, place: &str, replicas: i32, pods: &Pods) -> Group {
        let templates =
            [("spec".to_owned(), &self.cluster.spec.pod_template), (format!("spec.{place}"), &pods.pod_template)];
        Group {
            name: self.name_of(role),
            role,
            replicas,
            image: self.images.shoal.clone(),
            settings: BTreeMap::new(),
            resources: pods.resources.clone(),
            pod_templates: templates.into_iter().filter_map(|(place, it)| Some((place, it.clone()?))).collect(),
            storage: None,
            revision: String::new(),
        }
    }

    fn add_stateless(&mut self, role: Role, place: &str, nodes: &Stateless) -> Result<()> {
        let settings = self.settings(&nodes.settings)?;
        self.add(Group { settings, ..self.group(role, place, nodes.replicas, &nodes.pods) });
        Ok(())
    }

    fn add_pool(&mut self, name: Option<&str>, pool: &Pool) -> Result<()> {
        let mut settings = self.settings(&pool.settings)?;
        settings.extend(pool.attributes.iter().map(|(key, value)| (format!("node.attr.{key}"), json!(value))));
        if self.cluster.spec.zones.is_some() && settings.contains_key("node.attr.zone") {
            bail!("spec.zones sets the attribute [zone], so it cannot be given too");
        }
        let place = name.map_or_else(|| "data".into(), |name| format!("pools[{name}]"));
        let group = self.group(Role::Data, &place, pool.replicas, &pool.pods);
        let name = name.map_or_else(|| group.name.clone(), |name| format!("{}-{name}", group.name));
        self.add(Group { name, settings, storage: Some(pool.storage.clone()), ..group });
        Ok(())
    }

    fn settings(&self, own: &Option<AnyObject>) -> Result<BTreeMap<String, Value>> {
        let layers = [&self.cluster.spec.settings, own].into_iter().flatten();
        let mut settings: BTreeMap<_, _> = layers.flat_map(|layer| flatten(&layer.0)).collect();
        if let Some(name) = settings.keys().find(|name| RESERVED_SETTINGS.iter().any(|it| name.starts_with(it))) {
            bail!("the setting [{name}] is the operator's to choose");
        }
        if let Some(bucket) = &self.cluster.spec.bucket {
            let cold = [("cold.url", &bucket.url), ("cold.cache_size", &bucket.cache_size)];
            settings
                .extend(cold.into_iter().filter_map(|(name, value)| Some((name.to_owned(), json!(value.as_ref()?)))));
        }
        Ok(settings)
    }

    fn add(&mut self, group: Group) {
        let spec = &self.cluster.spec;
        let inputs = json!({
            "image": group.image,
            "settings": group.settings,
            "resources": group.resources,
            "podTemplates": group.pod_templates.iter().map(|(_, template)| template).collect::<Vec<_>>(),
            "zones": spec.zones.as_ref().map(|zones| &zones.topology_key),
            "etcd": spec.etcd.endpoints,
            "secret": self.bucket_secret().filter(|_| group.role != Role::Etcd),
            "etcdSecret": spec.etcd.tls_secret_name,
            "trust": if group.role == Role::Etcd { &self.stamps.etcd } else { &self.stamps.nodes },
            "admin": self.stamps.admin.as_ref().filter(|_| group.role == Role::Coordinator),
        });
        self.groups.push(Group { revision: hash(without_nulls(inputs)), ..group });
    }
}
