//! The changes that a plan may hold, and making them.

use anyhow::{Context as _, Result, bail};
use hyper::Method;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::ZONE_LABEL;
use super::groups::AWARENESS;
use super::objects::Object;
use super::pods::VOLUME;
use super::report::{AWARENESS_MARK, NOTICE_REASON};
use crate::api::{SearchCluster, Unreplicated};
use crate::context::{Context, MANAGER, Namespaced, plainly};
use crate::rest::{Rest, found, segment};

/// Each is safe to repeat. A deletion names the uid, so it never hits a successor.
#[derive(Debug, PartialEq)]
pub enum Step {
    LabelZone { pod: String, node: String },
    SetAwareness(bool),
    PrepareRestart { pod: String, node_id: String },
    Drain { pod: String, node_id: String },
    Withdraw { node_id: String },
    Restart { pod: String, uid: String, why: String },
    DeleteSet { name: String, uid: String },
    DeleteClaim { pod: String, uid: String },
    DeleteConfig { name: String, uid: String },
    DeletePolicy { name: String, uid: String },
    GrowClaim { pod: String, size: String },
}

impl Step {
    /// Its name in events and metrics, and the event's note if it is worth one.
    pub fn describe(&self) -> (&'static str, Option<String>) {
        match self {
            Self::LabelZone { .. } => ("LabelZone", None),
            Self::SetAwareness(is_on) => ("SetAwareness", Some(format!("zone awareness is now {is_on}"))),
            Self::PrepareRestart { pod, .. } => ("PrepareRestart", Some(format!("{pod} hands over its primaries"))),
            Self::Drain { pod, node_id } => ("DrainNode", Some(format!("draining node {node_id} of {pod}"))),
            Self::Withdraw { .. } => ("WithdrawNotice", None),
            Self::Restart { pod, why, .. } => ("RestartPod", Some(format!("restarting {pod}: {why}"))),
            Self::DeleteSet { name, .. } => ("RemovePool", Some(format!("removed {name}, which has no shards left"))),
            Self::DeleteClaim { pod, .. } => ("DeleteVolume", Some(format!("deleted the drained volume of {pod}"))),
            Self::DeleteConfig { .. } => ("DeleteConfig", None),
            Self::DeletePolicy { name, .. } => ("DeletePolicy", Some(format!("removed the NetworkPolicy {name}"))),
            Self::GrowClaim { pod, size } => ("GrowVolume", Some(format!("growing the volume of {pod} to {size}"))),
        }
    }

    pub async fn take(&self, cluster: &SearchCluster, rest: &Rest, context: &Context) -> Result<()> {
        // A node that is not found has left with nothing that the cluster needs.
        let notify = async |method, node_id: &str, body: Option<Value>| {
            let path = format!("/_nodes/{}/shutdown", segment(node_id));
            Ok(found(rest.send(method, &path, body.as_ref()).await).map(drop)?)
        };
        match self {
            Self::LabelZone { pod, node } => {
                let key = cluster.spec.zones.clone().unwrap_or_default().topology_key;
                let found = Api::<Node>::all(context.client.clone()).get_metadata(node).await?;
                let zone = found.labels().get(&key).with_context(|| format!("node {node} has no label {key}"))?;
                merge::<Pod>(cluster, context, pod, json!({"metadata": {"labels": {ZONE_LABEL: zone}}})).await
            }
            Self::SetAwareness(is_on) => {
                let settings = json!({AWARENESS: is_on.then_some("zone"), AWARENESS_MARK: is_on.then_some("true")});
                rest.send(Method::PUT, "/_cluster/settings", Some(&json!({"persistent": settings}))).await?;
                Ok(())
            }
            Self::PrepareRestart { node_id, .. } => {
                let moves = cluster.spec.unreplicated_shards == Unreplicated::Move;
                let body = json!({"type": "restart", "reason": NOTICE_REASON, "move_unreplicated": moves});
                notify(Method::PUT, node_id, Some(body)).await
            }
            Self::Drain { node_id, .. } => {
                notify(Method::PUT, node_id, Some(json!({"type": "drain", "reason": NOTICE_REASON}))).await
            }
            Self::Withdraw { node_id } => notify(Method::DELETE, node_id, None).await,
            Self::Restart { pod, uid, .. } => delete::<Pod>(cluster, context, pod, uid).await,
            Self::DeleteSet { name, uid } => delete::<StatefulSet>(cluster, context, name, uid).await,
            Self::DeleteConfig { name, uid } => delete::<ConfigMap>(cluster, context, name, uid).await,
            Self::DeletePolicy { name, uid } => delete::<NetworkPolicy>(cluster, context, name, uid).await,
            Self::DeleteClaim { pod, uid } => {
                delete::<PersistentVolumeClaim>(cluster, context, &format!("{VOLUME}-{pod}"), uid).await
            }
            Self::GrowClaim { pod, size } => {
                let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
                merge::<PersistentVolumeClaim>(cluster, context, &format!("{VOLUME}-{pod}"), patch).await
            }
        }
    }
}

/// `is_ours` if the object exists with this cluster's label.
pub async fn apply(object: &Object, is_ours: bool, cluster: &SearchCluster, context: &Context) -> Result<()> {
    let (namespace, what) = (cluster.namespace().unwrap_or_default(), format!("{} {}", object.kind.kind, object.name));
    let api = Api::<DynamicObject>::namespaced_with(context.client.clone(), &namespace, &object.kind);
    if !is_ours && api.get_metadata_opt(&object.name).await?.is_some() {
        bail!("{what} exists, and is not this cluster's");
    }
    let applied = api.patch(&object.name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(&object.manifest)).await;
    applied.map(drop).map_err(plainly).with_context(|| format!("cannot apply {what}"))
}

async fn merge<K: Namespaced>(cluster: &SearchCluster, context: &Context, name: &str, patch: Value) -> Result<()> {
    let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
    context.beside::<K>(cluster).patch_metadata(name, &params, &Patch::Merge(patch)).await.map(drop).map_err(plainly)
}

async fn delete<K: Namespaced>(cluster: &SearchCluster, context: &Context, name: &str, uid: &str) -> Result<()> {
    let preconditions = Preconditions { uid: Some(uid.into()), resource_version: None };
    match context.beside::<K>(cluster).delete(name, &DeleteParams::background().preconditions(preconditions)).await {
        Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(()),
        outcome => outcome.map(drop).map_err(plainly),
    }
}
