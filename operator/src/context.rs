//! What every reconciler is given.

use std::fmt::Debug;
use std::time::Duration;

use kube::api::{Patch, PatchParams};
use kube::core::NamespaceResourceScope;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::api::Conditions;

pub const MANAGER: &str = "shoal-operator";
/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

pub trait Namespaced:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Namespaced for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

#[derive(Clone, Debug)]
pub struct Images {
    pub shoal: String,
    pub etcd: String,
}

pub struct Context {
    pub client: Client,
    pub recorder: Recorder,
    pub default_images: Images,
    /// How often to look at what no watch can show: a cluster's health, and its indices.
    pub resync: Duration,
}

impl Context {
    pub fn beside<K: Namespaced>(&self, object: &impl Resource) -> Api<K> {
        Api::namespaced(self.client.clone(), object.meta().namespace.as_deref().unwrap_or_default())
    }

    pub async fn write_status<K: Namespaced>(&self, object: &K, status: &impl Serialize) -> kube::Result<()> {
        let body = json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "status": status});
        let (api, params) = (self.beside::<K>(object), PatchParams::apply(MANAGER).force());
        api.patch_status(&object.name_any(), &params, &Patch::Apply(body)).await.map(drop)
    }

    /// An event is a courtesy, so failing to record one fails nothing.
    pub async fn tell(&self, object: &impl Namespaced, kind: EventType, reason: &str, note: &str) {
        tracing::info!(namespace = object.namespace(), name = object.name_any(), reason, "{note}");
        let note = Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned());
        // The recorder folds events with one reason and action into a series, and would lose their notes.
        let action = format!("{reason}-{}", crate::json::hash(json!(note)));
        let event = Event { type_: kind, reason: reason.into(), note, action, secondary: None };
        if let Err(error) = self.recorder.publish(&event, &object.object_ref(&())).await {
            tracing::warn!("cannot record an event: {error}");
        }
    }

    /// Records an event if `Ready` has a new reason.
    pub async fn tell_readiness(&self, object: &impl Namespaced, old: &Conditions, new: &Conditions, is_bad: bool) {
        let is_news = |reason: &str| old.get("Ready").is_none_or(|old| old.reason != reason);
        if let Some(ready) = new.get("Ready").filter(|ready| is_news(&ready.reason)) {
            let kind = if is_bad { EventType::Warning } else { EventType::Normal };
            self.tell(object, kind, &ready.reason, &ready.message).await;
        }
    }
}

/// Without the dump of the whole answer that kube adds.
pub fn plainly(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::Error::msg(status.message),
        other => other.into(),
    }
}
