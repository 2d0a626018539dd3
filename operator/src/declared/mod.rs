//! Reconciling what is declared inside a cluster: indices, templates, policies, backups, users and roles.

mod access;
mod backup;
mod index;
mod policy;
mod template;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hyper::Method;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::events::EventType;
use kube::runtime::reflector::Store;
use serde_json::{Value, json};

use crate::api::{DeclaredStatus, Managed, Password, Retention, SearchCluster, Target};
use crate::context::{Context, Namespaced};
use crate::credentials::Secrets;
use crate::json::hash;
use crate::rest::{Failure, Rest, found, segment};

const FINALIZER: &str = "shoal.dev/delete-from-cluster";
const WHILE_WAITING: Duration = Duration::from_secs(3);

pub trait Resource: Namespaced {
    fn target(&self) -> &Target;
    fn deletion_policy(&self) -> Retention;
    fn status(&self) -> DeclaredStatus;

    fn name_in_cluster(&self) -> String {
        self.target().name.clone().unwrap_or_else(|| self.name_any())
    }
}

macro_rules! resources {
    ($($kind:ident),*) => {$(
        impl Resource for crate::api::$kind {
            fn target(&self) -> &Target {
                &self.spec.target
            }

            fn deletion_policy(&self) -> Retention {
                self.spec.deletion_policy
            }

            fn status(&self) -> DeclaredStatus {
                self.status.clone().unwrap_or_default()
            }
        }
    )*};
}
resources!(
    SearchBackupSchedule,
    SearchIndex,
    SearchIndexTemplate,
    SearchLifecyclePolicy,
    SearchRepository,
    SearchRole,
    SearchUser
);

pub trait Declared: Resource {
    /// Its path is this, and then its name.
    const COLLECTION: &str;
    /// For reading it.
    const QUERY: &str = "";

    /// Picks it out of the answer to a GET of its path.
    fn find_in(&self, answer: Value) -> Option<Value>;
    /// What would make the cluster agree with the spec.
    fn calls(&self, live: Option<&Value>, managed: &Managed) -> Vec<Call>;

    /// What the cluster has accepted and is still at work on: a reason, and a message.
    fn under_way(&self, _live: &Value) -> Option<(&'static str, String)> {
        None
    }

    /// With what the spec only refers to.
    fn load(self, _: &Context) -> impl Future<Output = Result<Self>> + Send {
        async { Ok(self) }
    }

    /// It is added to a call only as that is sent, and so is in no hash or message.
    fn password(&self) -> Option<&Password> {
        None
    }

    fn managed(&self) -> Managed {
        Managed::default()
    }

    fn path(&self) -> String {
        format!("{}/{}", Self::COLLECTION, segment(&self.name_in_cluster()))
    }

    /// Replaces the very version that was read, of a thing that is stored like a document.
    fn versioned_path(&self, live: Option<&Value>) -> String {
        let query = |it: &Value| format!("?if_seq_no={}&if_primary_term={}", it["_seq_no"], it["_primary_term"]);
        self.path() + &live.map(query).unwrap_or_default()
    }
}

#[derive(Debug, PartialEq)]
pub struct Call {
    /// Completes "cannot …".
    what: String,
    method: Method,
    path: String,
    body: Option<Value>,
}

/// The reason and the message of a `Ready` that is false.
enum Unready {
    /// This passes by itself.
    Waiting(&'static str, String),
    /// This takes a person.
    Stuck(&'static str, String),
}

impl From<Failure> for Unready {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(_, why) => Self::Stuck("Rejected", why),
            Failure::Unavailable(_) => Self::Waiting("ClusterUnavailable", failure.to_string()),
        }
    }
}

pub async fn reconcile<K: Declared>(cached: Arc<K>, all: Store<K>, context: Arc<Context>) -> Result<Duration> {
    let api = context.beside::<K>(&*cached);
    let Some(mut object) = api.get_opt(&cached.name_any()).await? else { return Ok(context.resync) };
    let cluster = context.beside::<SearchCluster>(&object).get_opt(&object.target().cluster).await?;
    let cluster = cluster.filter(|cluster| cluster.metadata.deletion_timestamp.is_none());
    let (deletes, is_deleted) =
        (object.deletion_policy() == Retention::Delete, object.meta().deletion_timestamp.is_some());
    let rest = match usable(&object, cluster.as_ref(), &all) {
        Ok(cluster) => Ok(Secrets::read_for_calls(cluster, &context).await?.credentials().rest(cluster)),
        Err(unready) => Err(unready),
    };

    let outcome = if !is_deleted {
        object = set_finalizer(object, deletes, &context).await?;
        rest
    } else {
        // With its cluster gone, or the name in another resource's hands, there is nothing that is this one's to delete.
        let is_owed = deletes && cluster.is_some() && !matches!(rest, Err(Unready::Stuck(..)));
        match if is_owed { delete(&object, rest).await } else { Ok(()) } {
            Ok(()) => return set_finalizer(object, false, &context).await.map(|_| context.resync),
            Err(unready) => Err(unready),
        }
    };
    let (old, generation) = (object.status(), object.meta().generation.unwrap_or_default());
    let mut status = DeclaredStatus { observed_generation: generation, ..old.clone() };
    let outcome = match outcome {
        Ok(rest) => converge(&object, &rest, &mut status, &context).await,
        Err(unready) => Err(unready),
    };
    match &outcome {
        Ok(()) => status.conditions.set("Ready", true, "Ready", "the cluster has what the spec says", generation),
        Err(Unready::Waiting(reason, why) | Unready::Stuck(reason, why)) => {
            status.conditions.set("Ready", false, reason, why, generation);
        }
    }
    if status != old {
        context.write_status(&object, &status).await?;
        let is_bad = matches!(outcome, Err(Unready::Stuck(..)));
        context.tell_readiness(&object, &old.conditions, &status.conditions, is_bad).await;
    }
    Ok(if matches!(outcome, Err(Unready::Waiting(..))) { WHILE_WAITING } else { context.resync })
}

fn usable<'a, K: Declared>(
    object: &K,
    cluster: Option<&'a SearchCluster>,
    all: &Store<K>,
) -> Result<&'a SearchCluster, Unready> {
    let name = &object.target().cluster;
    let seniority = |it: &K| (it.creation_timestamp(), it.name_any());
    let is_senior_rival = |other: &K| {
        other.target().cluster == *name
            && other.meta().namespace == object.meta().namespace
            && other.name_in_cluster() == object.name_in_cluster()
            && other.meta().name != object.meta().name
            && seniority(other) < seniority(object)
    };
    if let Some(rival) = all.find(is_senior_rival) {
        return Err(Unready::Stuck("Conflict", format!("{} {} has that name", K::kind(&()), rival.name_any())));
    }
    match cluster {
        None => Err(Unready::Waiting("ClusterNotFound", format!("this namespace has no SearchCluster {name}"))),
        Some(cluster) if cluster.spec.paused => Err(Unready::Waiting("Paused", format!("{name} is paused"))),
        // A cluster whose etcd was wiped answers too, but has no data nodes, and its indices only seem to be missing.
        Some(cluster) if !cluster.status.as_ref().is_some_and(|status| status.conditions.holds("Available")) => {
            Err(Unready::Waiting("ClusterUnavailable", format!("{name} is not available")))
        }
        // What is declared would be in the way of what the snapshot has.
        Some(cluster) if cluster.pending_restore().is_some() => {
            Err(Unready::Waiting("ClusterUnavailable", format!("{name} is yet to be restored")))
        }
        Some(cluster) => Ok(cluster),
    }
}

async fn set_finalizer<K: Declared>(object: K, is_wanted: bool, context: &Context) -> Result<K> {
    let mut finalizers = object.finalizers().to_vec();
    if finalizers.iter().any(|it| it == FINALIZER) == is_wanted {
        return Ok(object);
    }
    finalizers.retain(|it| it != FINALIZER);
    finalizers.extend(is_wanted.then(|| FINALIZER.into()));
    let patch = json!({"metadata": {"finalizers": finalizers, "resourceVersion": object.resource_version()}});
    Ok(context.beside::<K>(&object).patch(&object.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await?)
}

async fn read<K: Declared>(object: &K, rest: &Rest) -> Result<Option<Value>, Failure> {
    let answer = found(rest.get(&(object.path() + K::QUERY)).await)?;
    Ok(answer.and_then(|answer| object.find_in(answer)))
}

async fn delete(object: &impl Declared, rest: Result<Rest, Unready>) -> Result<(), Unready> {
    let rest = rest?;
    // The name may be an alias, and then the indices behind it are not this resource's.
    let is_reserved = |live: &Value| live["reserved"] == true;
    let live = match read(object, &rest).await {
        // A cluster without security has no users or roles to ask about.
        Err(Failure::Refused(..)) => None,
        outcome => outcome?,
    };
    if live.is_some_and(|live| !is_reserved(&live)) {
        found(rest.send(Method::DELETE, &object.path(), None).await)?;
    }
    Ok(())
}

async fn converge(
    object: &impl Declared,
    rest: &Rest,
    status: &mut DeclaredStatus,
    context: &Context,
) -> Result<(), Unready> {
    let object = &object.clone().load(context).await.map_err(|why| Unready::Stuck("Failed", format!("{why:#}")))?;
    let compare = async |managed: &Managed| {
        let live = read(object, rest).await?;
        let calls = object.calls(live.as_ref(), managed);
        let bodies: Vec<_> = calls.iter().map(|call| (&call.path, &call.body)).collect();
        let spelling = (!calls.is_empty()).then(|| hash(json!([bodies, live])));
        Ok::<_, Failure>((calls, spelling, live.and_then(|live| object.under_way(&live))))
    };
    let (calls, spelling, mut under_way) = compare(&status.managed).await?;
    if spelling.is_some() && spelling != status.spelling {
        let mut refusals = Vec::new();
        for Call { what, method, path, mut body } in calls {
            if let (Some(body), Some(password)) = (&mut body, object.password()) {
                body["password"] = password.text.clone().into();
            }
            match rest.send(method, &path, body.as_ref()).await {
                Ok(_) => context.tell(object, EventType::Normal, "Changed", &format!("asked to {what}")).await,
                Err(Failure::Refused(_, why)) => refusals.push(format!("cannot {what}: {why}")),
                Err(failure) => return Err(failure.into()),
            }
        }
        if !refusals.is_empty() {
            let Managed { settings, aliases } = object.managed();
            status.managed.aliases.extend(aliases);
            // A setting that was refused is not the operator's to reset once it leaves the spec.
            status.managed.settings.extend(
                settings.into_iter().filter(|name| !refusals.iter().any(|it| it.contains(&format!("[{name}]")))),
            );
            return Err(Unready::Stuck("Rejected", refusals.join("; ")));
        }
        // Whatever still differs, the cluster has accepted and spells in its own way.
        (_, status.spelling, under_way) = compare(&object.managed()).await?;
    } else {
        status.spelling = spelling;
    }
    status.managed = object.managed();
    under_way.map_or(Ok(()), |(reason, why)| Err(Unready::Waiting(reason, why)))
}
