//! What Kubernetes says of a cluster's parts.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{self as core, ConfigMap, ContainerStatus, PersistentVolumeClaim, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Serialize;
use serde_json::Value;

use super::groups::Role;
use super::pods::VOLUME;
use super::report::Report;
use super::{CLUSTER_LABEL, GROUP_LABEL, REVISION_ANNOTATION, ROLE_LABEL, TRUST_ANNOTATION, ZONE_LABEL};
use crate::api::SearchCluster;
use crate::context::{Context, Namespaced};
use crate::rest::Rest;

pub struct Observed {
    pub sets: BTreeMap<String, Set>,
    pub pods: BTreeMap<String, Pod>,
    /// By the name of their pod, which need not exist.
    pub claims: BTreeMap<String, Claim>,
    /// What the operator applies, by kind and name.
    pub objects: BTreeMap<(String, String), Value>,
    /// Or why the cluster gave none.
    pub report: Result<Report, String>,
    /// How long the cluster has been unavailable.
    pub unavailable_for: Duration,
}

#[derive(Clone, Debug)]
pub struct Set {
    pub uid: String,
    pub role: Role,
    pub replicas: i32,
    /// The revision that a new pod would get, once Kubernetes has taken note of the template.
    pub revision: Option<String>,
    pub claim_size: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub uid: String,
    pub group: String,
    pub revision: String,
    pub state: PodState,
    pub node: Option<String>,
    pub awaits_zone: bool,
    pub trusts: Option<String>,
    pub config_maps: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodState {
    Ready,
    /// Its main container runs, and has not been ready for this long.
    Unready(Duration),
    /// Its main container has not started.
    Pending(String),
    /// Its main container has ended, in a pod of this age.
    Crashed(String, Duration),
    Terminating,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub uid: String,
    pub group: String,
    pub requested: String,
    /// `None` until it has a volume.
    pub capacity: Option<String>,
}

impl Observed {
    pub async fn gather(cluster: &SearchCluster, rest: &Rest, context: &Context) -> Result<Self> {
        // Pods are read last, so that a pod which has just gone is not taken for a node that the report still lists.
        let report = Report::ask(rest).await.map_err(|failure| failure.to_string());
        let (sets, pods, claims, services, configs, budgets, policies) = tokio::try_join!(
            list::<StatefulSet>(cluster, context),
            list::<core::Pod>(cluster, context),
            list::<PersistentVolumeClaim>(cluster, context),
            list::<Service>(cluster, context),
            list::<ConfigMap>(cluster, context),
            list::<PodDisruptionBudget>(cluster, context),
            list::<NetworkPolicy>(cluster, context),
        )?;
        let objects =
            [as_json(&sets)?, as_json(&services)?, as_json(&configs)?, as_json(&budgets)?, as_json(&policies)?];
        let available = cluster.status.as_ref().and_then(|status| status.conditions.get("Available"));
        Ok(Self {
            sets: sets.iter().filter_map(|set| Some((set.name_any(), Set::of(set)?))).collect(),
            pods: pods.iter().filter_map(|pod| Some((pod.name_any(), Pod::of(pod)?))).collect(),
            claims: claims.iter().filter_map(Claim::of).collect(),
            objects: objects.into_iter().flatten().collect(),
            report,
            unavailable_for: age(available.filter(|it| !it.holds()).and_then(|it| it.since())),
        })
    }

    pub fn is_ready(&self, pod: &str) -> bool {
        self.pods.get(pod).is_some_and(|pod| pod.state == PodState::Ready)
    }
}

async fn list<K: Namespaced>(cluster: &SearchCluster, context: &Context) -> kube::Result<Vec<K>> {
    let params = ListParams::default().labels(&format!("{CLUSTER_LABEL}={}", cluster.name_any()));
    Ok(context.beside::<K>(cluster).list(&params).await?.items)
}

fn as_json<K: Namespaced + Serialize>(objects: &[K]) -> Result<Vec<((String, String), Value)>> {
    objects.iter().map(|it| Ok(((K::kind(&()).into_owned(), it.name_any()), serde_json::to_value(it)?))).collect()
}

fn age(since: Option<Timestamp>) -> Duration {
    since.and_then(|since| Timestamp::now().duration_since(since).try_into().ok()).unwrap_or_default()
}

impl Set {
    fn of(set: &StatefulSet) -> Option<Self> {
        let (spec, role) = (set.spec.as_ref()?, set.labels().get(ROLE_LABEL)?);
        let is_noted = set.status.as_ref().and_then(|status| status.observed_generation) >= set.metadata.generation;
        let revision = || spec.template.metadata.as_ref()?.annotations.as_ref()?.get(REVISION_ANNOTATION).cloned();
        Some(Self {
            uid: set.uid()?,
            role: Role::ALL.into_iter().find(|it| it.name() == role)?,
            replicas: spec.replicas?,
            revision: revision().filter(|_| is_noted),
            claim_size: spec.volume_claim_templates.iter().flatten().find_map(requested_size),
        })
    }
}

fn requested_size(claim: &PersistentVolumeClaim) -> Option<String> {
    Some(claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")?.0.clone())
}

impl Claim {
    fn of(claim: &PersistentVolumeClaim) -> Option<(String, Self)> {
        let pod = claim.name_any().strip_prefix(VOLUME)?.strip_prefix('-')?.to_owned();
        let capacity = || Some(claim.status.as_ref()?.capacity.as_ref()?.get("storage")?.0.clone());
        let group = claim.labels().get(GROUP_LABEL)?.clone();
        Some((pod, Self { uid: claim.uid()?, group, requested: requested_size(claim)?, capacity: capacity() }))
    }
}

impl Pod {
    fn of(pod: &core::Pod) -> Option<Self> {
        let spec = pod.spec.as_ref()?;
        let volumes = || spec.volumes.iter().flatten();
        Some(Self {
            uid: pod.uid()?,
            group: pod.labels().get(GROUP_LABEL)?.clone(),
            revision: pod.annotations().get(REVISION_ANNOTATION).cloned().unwrap_or_default(),
            state: PodState::of(pod),
            trusts: pod.annotations().get(TRUST_ANNOTATION).cloned(),
            node: spec.node_name.clone(),
            awaits_zone: volumes().any(|volume| volume.name == "zone") && !pod.labels().contains_key(ZONE_LABEL),
            config_maps: volumes().filter_map(|volume| Some(volume.config_map.as_ref()?.name.clone())).collect(),
        })
    }
}

impl PodState {
    fn of(pod: &core::Pod) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let condition = |kind: &str| status.conditions.iter().flatten().find(|it| it.type_ == kind);
        let main = status.container_statuses.iter().flatten().find(|it| matches!(&*it.name, "shoal" | "etcd"));
        let ready = condition("Ready");
        if pod.metadata.deletion_timestamp.is_some() {
            Self::Terminating
        } else if ready.is_some_and(|ready| ready.status == "True") {
            Self::Ready
        } else if let Some(running) = main.and_then(|main| main.state.as_ref()?.running.as_ref()) {
            let changed = ready.and_then(|ready| ready.last_transition_time.as_ref());
            Self::Unready(age(changed.into_iter().chain(&running.started_at).map(|time| time.0).max()))
        } else if let Some(why) = main.and_then(last_words) {
            Self::Crashed(why, age(pod.creation_timestamp().map(|time| time.0)))
        } else {
            let unscheduled = condition("PodScheduled").and_then(|it| it.message.clone());
            let mut unfinished = status.init_container_statuses.iter().flatten().filter(|it| !it.ready).chain(main);
            Self::Pending(unscheduled.or_else(|| unfinished.next().map(why_unfinished)).unwrap_or("it is new".into()))
        }
    }

    /// Completes "the pod …".
    pub fn describe(&self) -> String {
        match self {
            Self::Ready => "is ready".into(),
            Self::Unready(_) => "runs, but is not ready".into(),
            Self::Pending(why) => format!("has not started: {why}"),
            Self::Crashed(why, _) => format!("has ended with {why}"),
            Self::Terminating => "is terminating".into(),
        }
    }
}

fn last_words(container: &ContainerStatus) -> Option<String> {
    let ended =
        [&container.state, &container.last_state].into_iter().find_map(|it| it.as_ref()?.terminated.as_ref())?;
    let said = ended.message.as_deref().and_then(|log| log.lines().last()).or(ended.reason.as_deref());
    Some(format!("code {}: {}", ended.exit_code, said.unwrap_or_default()))
}

fn why_unfinished(container: &ContainerStatus) -> String {
    let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref());
    let why = last_words(container).map(|words| format!("has ended with {words}")).or_else(|| {
        let parts = waiting.into_iter().flat_map(|it| [it.reason.as_deref(), it.message.as_deref()]).flatten();
        waiting.map(|_| format!("waits: {}", parts.collect::<Vec<_>>().join(", ")))
    });
    format!("container {} {}", container.name, why.as_deref().unwrap_or("is still running; see its log"))
}
