//! `shoal operator`: the election, the watches and the back-off.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use futures_util::future::{BoxFuture, join_all};
use futures_util::{FutureExt, StreamExt};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::controller::{self, Action};
use kube::runtime::events::{Recorder, Reporter};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{Controller, watcher};
use kube::{Api, Client, ResourceExt};
use kube_lease_manager::LeaseManagerBuilder;
use parking_lot::Mutex;

use crate::api::{
    SearchBackupSchedule, SearchCluster, SearchIndex, SearchIndexTemplate, SearchLifecyclePolicy, SearchRepository,
    SearchRole, SearchUser,
};
use crate::cluster::CLUSTER_LABEL;
use crate::context::{Context, Images, MANAGER, Namespaced};
use crate::declared::Declared;
use crate::metrics::METRICS;
use crate::{cluster, declared};

const LEASE_SECONDS: u64 = 15;
/// The lease is renewed this long before it ends.
const LEASE_GRACE_SECONDS: u64 = 10;
/// Pods of one cluster tend to change together.
const DEBOUNCE: Duration = Duration::from_millis(200);
const RECONCILES_AT_ONCE: u16 = 8;
/// The client would wait on a dead API server for minutes.
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(120);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);
const COUNT_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    /// The image of new clusters that name none
    #[arg(long, env = "SHOAL_IMAGE")]
    image: String,
    /// The image of etcd for new clusters that name none
    #[arg(long, env = "SHOAL_ETCD_IMAGE", value_name = "IMAGE")]
    etcd_image: String,
    /// The namespaces to manage [default: all]
    #[arg(long, env = "SHOAL_NAMESPACES", value_name = "NAME[,NAME]", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// The Lease, in the operator's own namespace, by which its replicas elect one
    #[arg(long, env = "SHOAL_LEASE", value_name = "NAME", default_value = MANAGER)]
    lease: String,
    /// How often to check the health of a quiet cluster, and indices for drift
    #[arg(long, env = "SHOAL_RESYNC_SECONDS", value_name = "N", default_value_t = 15)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    resync_seconds: u64,
}

/// Ends with an error if the lease is lost, since a new process is the surest way to drop work that is under way.
pub async fn run(args: Options, name: String, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    METRICS.leader.set(0);
    let client = Client::try_default().await.context("cannot find a Kubernetes to connect to")?;
    let lease = LeaseManagerBuilder::new(client.clone(), args.lease)
        .with_namespace(client.default_namespace())
        .with_identity(&name)
        .with_duration(LEASE_SECONDS)
        .with_grace(LEASE_GRACE_SECONDS);
    let (mut is_leader, renewing) = lease.build().await.context("cannot use the operator's Lease")?.watch().await;
    let context = Arc::new(Context {
        recorder: Recorder::new(client.clone(), Reporter { controller: MANAGER.into(), instance: Some(name) }),
        client,
        default_images: Images { shoal: args.image, etcd: args.etcd_image },
        resync: Duration::from_secs(args.resync_seconds),
    });
    let lead = async {
        is_leader.wait_for(|is_leader| *is_leader).await?;
        tracing::info!("this replica leads");
        METRICS.leader.set(1);
        tokio::select! {
            () = control(&context, &args.namespaces) => bail!("the watches have ended"),
            _ = is_leader.changed() => bail!("another replica has taken the lease"),
        }
    };
    let outcome = tokio::select! {
        outcome = lead => outcome,
        () = stop => Ok(()),
    };
    // This releases the lease, so that the next replica need not wait it out.
    drop(is_leader);
    drop(tokio::time::timeout(Duration::from_secs(5), renewing).await);
    outcome
}

async fn control(context: &Arc<Context>, namespaces: &[String]) {
    let scopes = if namespaces.is_empty() { vec![None] } else { namespaces.iter().map(|it| Some(&**it)).collect() };
    let clusters = scopes.iter().map(|scope| cluster_controller(&context.client, *scope)).collect();
    tokio::join!(
        drive(context, clusters, |it, _, context| cluster::reconcile(it, context).boxed(), cluster::is_ready),
        drive_declared::<SearchIndex>(context, &scopes),
        drive_declared::<SearchIndexTemplate>(context, &scopes),
        drive_declared::<SearchLifecyclePolicy>(context, &scopes),
        drive_declared::<SearchRepository>(context, &scopes),
        drive_declared::<SearchBackupSchedule>(context, &scopes),
        drive_declared::<SearchRole>(context, &scopes),
        drive_declared::<SearchUser>(context, &scopes),
    );
}

fn watch<K: Namespaced>(client: &Client, scope: Option<&str>) -> Controller<K> {
    let api = scope.map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace));
    let config = controller::Config::default().debounce(DEBOUNCE).concurrency(RECONCILES_AT_ONCE);
    Controller::new(api, watcher::Config::default()).with_config(config)
}

/// The watches of a cluster's parts only wake it. A reconcile reads them afresh, so it never plans from a stale cache.
fn cluster_controller(client: &Client, scope: Option<&str>) -> Controller<SearchCluster> {
    let parts = [
        ApiResource::erase::<StatefulSet>(&()),
        ApiResource::erase::<Pod>(&()),
        ApiResource::erase::<PersistentVolumeClaim>(&()),
        ApiResource::erase::<Service>(&()),
        ApiResource::erase::<ConfigMap>(&()),
        ApiResource::erase::<PodDisruptionBudget>(&()),
        ApiResource::erase::<NetworkPolicy>(&()),
    ];
    parts.into_iter().fold(watch(client, scope), |controller, kind| {
        let api: Api<DynamicObject> = match scope {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &kind),
            None => Api::all_with(client.clone(), &kind),
        };
        controller.watches_with(api, kind, watcher::Config::default().labels(CLUSTER_LABEL), |part| {
            Some(ObjectRef::new(part.labels().get(CLUSTER_LABEL)?).within(&part.namespace()?))
        })
    })
}

async fn drive_declared<K: Declared>(context: &Arc<Context>, scopes: &[Option<&str>]) {
    let controllers = scopes.iter().map(|scope| watch::<K>(&context.client, *scope)).collect();
    let is_ready = |it: &K| it.status().conditions.holds("Ready");
    drive(context, controllers, |it, all, context| declared::reconcile(it, all, context).boxed(), is_ready).await;
}

/// Gives the time until the next look.
type Reconcile<K> = fn(Arc<K>, Store<K>, Arc<Context>) -> BoxFuture<'static, anyhow::Result<Duration>>;

async fn drive<K: Namespaced>(
    context: &Arc<Context>,
    controllers: Vec<Controller<K>>,
    reconcile: Reconcile<K>,
    is_ready: fn(&K) -> bool,
) {
    let stores: Vec<_> = controllers.iter().map(Controller::store).collect();
    let attempts = Arc::new(Attempts::<K>::new());
    let running = join_all(controllers.into_iter().map(|controller| {
        let (store, attempts) = (controller.store(), attempts.clone());
        let attempt = move |object: Arc<K>, context| {
            attempts.clone().make(ObjectRef::from_obj(&*object), reconcile(object, store.clone(), context))
        };
        controller.run(attempt, |_, never, _| match *never {}, context.clone()).for_each(|outcome| async {
            if let Err(controller::Error::QueueError(error)) = outcome {
                tracing::warn!(kind = &*K::kind(&()), "a watch failed, and will be tried again: {error}");
            }
        })
    }));
    let mut running = pin!(running);
    while tokio::time::timeout(COUNT_EVERY, &mut running).await.is_err() {
        let all: Vec<_> = stores.iter().flat_map(Store::state).collect();
        for (label, wanted) in [("true", true), ("false", false)] {
            let count = all.iter().filter(|it| is_ready(it) == wanted).count();
            METRICS.resources.with_label_values(&[&*K::kind(&()), label]).set(count as i64);
        }
        attempts.failures.lock().retain(|object, _| stores.iter().any(|store| store.get(object).is_some()));
    }
}

struct Attempts<K: Namespaced> {
    /// In a row, by object.
    failures: Mutex<HashMap<ObjectRef<K>, u32>>,
}

impl<K: Namespaced> Attempts<K> {
    fn new() -> Self {
        for outcome in ["done", "failed"] {
            METRICS.reconciles.with_label_values(&[&*K::kind(&()), outcome]);
        }
        Self { failures: Mutex::default() }
    }

    async fn make(
        self: Arc<Self>,
        object: ObjectRef<K>,
        reconcile: BoxFuture<'static, anyhow::Result<Duration>>,
    ) -> Result<Action, std::convert::Infallible> {
        let kind = K::kind(&());
        let _timer = METRICS.reconcile_seconds.with_label_values(&[&*kind]).start_timer();
        let outcome = tokio::time::timeout(RECONCILE_TIMEOUT, reconcile).await.context("out of time").flatten();
        METRICS.reconciles.with_label_values(&[&*kind, if outcome.is_ok() { "done" } else { "failed" }]).inc();
        let mut failures = self.failures.lock();
        let earlier = failures.remove(&object).unwrap_or(0);
        Ok(Action::requeue(outcome.unwrap_or_else(|error| {
            tracing::warn!(kind = &*kind, namespace = object.namespace, name = object.name, "{error:#}");
            failures.insert(object, earlier.saturating_add(1));
            FIRST_RETRY.saturating_mul(2u32.saturating_pow(earlier)).min(SLOWEST_RETRY)
        })))
    }
}
