//! Reconciling a `SearchCluster`.

mod groups;
mod objects;
mod observe;
mod plan;
mod pods;
mod report;
mod restore;
mod security;
mod status;
mod step;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::events::EventType;

use self::groups::{Desired, Given};
use self::objects::Object;
use self::observe::Observed;
use self::plan::{Plan, Reason, Wait};
use self::step::Step;
use crate::api::{ClusterStatus, SearchCluster};
use crate::context::Context;
use crate::credentials::{Credentials, Occasion, Secrets};
use crate::metrics::METRICS;
use crate::rest::Rest;

pub const CLUSTER_LABEL: &str = "shoal.dev/cluster";
const ROLE_LABEL: &str = "shoal.dev/role";
const GROUP_LABEL: &str = "shoal.dev/group";
const ZONE_LABEL: &str = "shoal.dev/zone";
const REVISION_ANNOTATION: &str = "shoal.dev/revision";
/// On a pod of etcd: the fingerprints of the authorities that it has started with.
const TRUST_ANNOTATION: &str = "shoal.dev/trusts";

/// Shards move without Kubernetes knowing, so an operation under way is polled.
const WHILE_BUSY: Duration = Duration::from_secs(1);
const WHILE_STUCK: Duration = Duration::from_secs(5);

pub fn is_ready(cluster: &SearchCluster) -> bool {
    cluster.status.as_ref().is_some_and(|status| status.conditions.holds("Ready"))
}

pub async fn reconcile(cached: Arc<SearchCluster>, context: Arc<Context>) -> Result<Duration> {
    let cluster = context.beside::<SearchCluster>(&*cached).get_opt(&cached.name_any()).await?;
    let Some(cluster) = cluster.filter(|it| it.metadata.deletion_timestamp.is_none()) else {
        return Ok(context.resync);
    };
    let secrets = Secrets::read(&cluster, &context).await?;
    let rest = secrets.credentials().rest(&cluster);
    let seen = Observed::gather(&cluster, &rest, &context).await?;
    let mut status = ClusterStatus::observe(&cluster, &seen);
    let outcome = match intend(&cluster, secrets.credentials(), &seen, &context) {
        Ok((intent, credentials)) => {
            let stored = store(&secrets, &credentials, &cluster, &context).await;
            async { stored.map(|()| intent)?.pursue(&seen, &rest, &mut status, &context).await }.await
        }
        Err(error) => {
            status.set("Ready", false, "InvalidSpec", &format!("{error:#}"));
            Ok(Pace::Stuck)
        }
    };
    if let Err(error) = &outcome {
        status.set("Ready", false, "Failed", &format!("{error:#}"));
    }
    if cluster.status.as_ref() != Some(&status) {
        context.write_status(&cluster, &status).await?;
        let old = cluster.status.clone().unwrap_or_default().conditions;
        context.tell_readiness(&cluster, &old, &status.conditions, matches!(outcome, Ok(Pace::Stuck) | Err(_))).await;
    }
    Ok(match outcome? {
        Pace::Quiet => context.resync,
        Pace::Busy => WHILE_BUSY,
        Pace::Stuck => WHILE_STUCK,
    })
}

/// With the credentials that the intent's pods need.
fn intend<'a>(
    cluster: &'a SearchCluster,
    mut credentials: Credentials,
    seen: &Observed,
    context: &Context,
) -> Result<(Intent<'a>, Credentials)> {
    let (default_images, operator_namespace) = (&context.default_images, context.client.default_namespace());
    let desire =
        |with: &Credentials| Desired::of(cluster, Given { default_images, operator_namespace, stamps: with.stamps() });
    if cluster.spec.security.enabled && !cluster.spec.paused {
        let (before, security, now) = (desire(&credentials)?, &cluster.spec.security, Timestamp::now().as_second());
        let (wanted, is_rolled_out) = (before.certificates(), before.is_rolled_out(seen));
        credentials = credentials.next(Occasion { security, wanted, now, is_rolled_out })?;
    }
    Ok((Intent::of(desire(&credentials)?, seen)?, credentials))
}

async fn store(secrets: &Secrets, credentials: &Credentials, cluster: &SearchCluster, context: &Context) -> Result<()> {
    let written = if cluster.spec.paused { Vec::new() } else { secrets.store(credentials, cluster, context).await? };
    if !written.is_empty() {
        METRICS.steps.with_label_values(&["WriteSecrets"]).inc();
        context.tell(cluster, EventType::Normal, "WriteSecrets", &format!("wrote {}", written.join(", "))).await;
    }
    Ok(())
}

enum Pace {
    Quiet,
    Busy,
    Stuck,
}

/// All that one reconcile would do.
struct Intent<'a> {
    desired: Desired<'a>,
    plan: Plan,
    /// Those that differ from what Kubernetes has.
    objects: Vec<Object>,
}

impl<'a> Intent<'a> {
    fn of(desired: Desired<'a>, seen: &Observed) -> Result<Self> {
        let mut plan = plan::plan(&desired, seen);
        let replicas = |group: &groups::Group| plan.held_replicas.get(&group.name).copied().unwrap_or(group.replicas);
        let mut objects = desired.objects(seen, replicas, plan.may_evict_data)?;
        for ((kind, name), live) in &seen.objects {
            let is_used =
                objects.iter().any(|it| it.name == *name) || seen.pods.values().any(|it| it.config_maps.contains(name));
            let Some(uid) = live["metadata"]["uid"].as_str().filter(|_| !is_used) else { continue };
            let (name, uid) = (name.clone(), uid.to_owned());
            match kind.as_str() {
                // A set whose template has just changed may still make a pod of the old one.
                "ConfigMap" if plan.wait.is_none() => plan.steps.push(Step::DeleteConfig { name, uid }),
                "NetworkPolicy" if name == desired.name && is_ours(live) => {
                    plan.steps.push(Step::DeletePolicy { name, uid })
                }
                _ => {}
            }
        }
        objects.retain(|object| !seen.objects.get(&key(object)).is_some_and(|live| object.is_met_by(live)));
        Ok(Self { desired, plan, objects })
    }

    async fn pursue(self, seen: &Observed, rest: &Rest, status: &mut ClusterStatus, context: &Context) -> Result<Pace> {
        let Self { desired, plan, objects } = self;
        let cluster = desired.cluster;
        status.note_images(&desired, seen);
        if cluster.spec.paused {
            let is_ready = plan.wait.is_none() && objects.is_empty() && cluster.pending_restore().is_none();
            status.set("Ready", is_ready, "Paused", "the operator changes nothing while spec.paused is true");
            return Ok(Pace::Quiet);
        }
        for object in &objects {
            step::apply(object, seen.objects.contains_key(&key(object)), cluster, context).await?;
            METRICS.steps.with_label_values(&["Apply"]).inc();
        }
        let mut refusal = None;
        for step in &plan.steps {
            match (step.take(cluster, rest, context).await, step) {
                // A storage class that cannot grow must not hold up the rest.
                (Err(error), Step::GrowClaim { .. }) => refusal = refusal.or(Some(format!("{error:#}"))),
                (outcome, _) => {
                    outcome?;
                    let (name, note) = step.describe();
                    METRICS.steps.with_label_values(&[name]).inc();
                    if let Some(note) = note {
                        context.tell(cluster, EventType::Normal, name, &note).await;
                    }
                }
            }
        }
        status.note_nodes(&desired, seen);
        status.note_volumes(&desired, seen, refusal.as_deref());
        if let (None, Some(wanted)) = (&plan.wait, cluster.pending_restore()) {
            return Ok(match restore::begin(rest, wanted).await {
                Ok(snapshot) => {
                    status.set("Ready", false, "Recovering", &format!("restoring the snapshot [{snapshot}]"));
                    status.restored_snapshot = Some(snapshot);
                    Pace::Busy
                }
                Err(failure) => {
                    status.set("Ready", false, "RestoreFailed", &failure.to_string());
                    Pace::Stuck
                }
            });
        }
        let Some(Wait(reason, message)) = plan.wait else {
            status.set("Ready", true, "Ready", "every pod is ready and up to date, and every shard is served");
            let has_followup = plan.steps.iter().any(|step| matches!(step, Step::Drain { .. }));
            return Ok(if has_followup { Pace::Busy } else { Pace::Quiet });
        };
        status.set("Ready", false, &format!("{reason:?}"), &message);
        Ok(match reason {
            Reason::PodFailing | Reason::DrainStalled | Reason::RestartStalled | Reason::ShardsUnavailable => {
                Pace::Stuck
            }
            _ => Pace::Busy,
        })
    }
}

fn is_ours(live: &serde_json::Value) -> bool {
    live["metadata"]["labels"]["app.kubernetes.io/managed-by"] == crate::context::MANAGER
}

fn key(object: &Object) -> (String, String) {
    (object.kind.kind.clone(), object.name.clone())
}
