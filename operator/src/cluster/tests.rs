//! The planner's decisions in states that are hard to bring about on a real Kubernetes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::Intent;
use super::groups::{Desired, Given};
use super::observe::{Claim, Observed, Pod, PodState, Set};
use super::plan::{PATIENCE, Reason};
use super::report::{Health, NOTICE_REASON, Node, Report};
use super::step::Step;
use crate::api::SearchCluster;
use crate::context::Images;

fn desire(cluster: &SearchCluster) -> anyhow::Result<Desired<'_>> {
    let default_images = &Images { shoal: "shoal:1".into(), etcd: "etcd:1".into() };
    Desired::of(cluster, Given { default_images, operator_namespace: "operators", stamps: Default::default() })
}

fn cluster(spec: Value) -> SearchCluster {
    let metadata = json!({"name": "demo", "namespace": "search", "uid": "u"});
    serde_json::from_value(
        json!({"apiVersion": "shoal.dev/v1", "kind": "SearchCluster", "metadata": metadata, "spec": spec}),
    )
    .unwrap()
}

/// A cluster that runs one spec, and has been given another.
struct World {
    cluster: SearchCluster,
    seen: Observed,
}

impl World {
    fn new(running: Value, wanted: Value) -> Self {
        let health = Health {
            status: "green".into(),
            number_of_data_nodes: 3,
            initializing_shards: 0,
            delayed_unassigned_shards: 0,
        };
        let mut report =
            Report { health, nodes: Vec::new(), notices: Vec::new(), persistent_settings: BTreeMap::new() };
        let (mut sets, mut pods, mut claims) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let (running, cluster) = (cluster(running), cluster(wanted));
        let next = desire(&cluster).unwrap();
        for group in desire(&running).unwrap().groups {
            let revision = next.find(&group.name).map(|it| it.revision.clone());
            let set = Set { uid: "set".into(), role: group.role, replicas: group.replicas, revision, claim_size: None };
            sets.insert(group.name.clone(), set);
            for name in (0..group.replicas).map(|n| format!("{}-{n}", group.name)) {
                let (uid, group, revision) = (name.clone(), group.name.clone(), group.revision.clone());
                let capacity = Some("10Gi".into());
                claims.insert(
                    name.clone(),
                    Claim { uid: uid.clone(), group: group.clone(), requested: "10Gi".into(), capacity },
                );
                report.nodes.push(Node { id: name.clone(), name: name.clone(), attributes: BTreeMap::new() });
                let state = PodState::Ready;
                pods.insert(
                    name,
                    Pod {
                        uid,
                        group,
                        revision,
                        state,
                        node: None,
                        awaits_zone: false,
                        trusts: None,
                        config_maps: Vec::new(),
                    },
                );
            }
        }
        let (objects, unavailable_for) = Default::default();
        Self { seen: Observed { sets, pods, claims, objects, report: Ok(report), unavailable_for }, cluster }
    }

    fn report(&mut self) -> &mut Report {
        self.seen.report.as_mut().unwrap()
    }

    fn take_down(&mut self, pod: &str, state: PodState) {
        self.seen.pods.get_mut(pod).unwrap().state = state;
        self.report().nodes.retain(|node| node.name != pod);
    }

    fn notice(&mut self, pod: &str, kind: &str, status: &str) {
        let notice = json!({"node_id": pod, "node_name": pod, "type": kind, "reason": NOTICE_REASON, "status": status,
            "node_present": self.report().node(pod).is_some(), "shards_remaining": 1});
        self.report().notices = vec![serde_json::from_value(notice).unwrap()];
    }

    fn intent(&self) -> Intent<'_> {
        Intent::of(desire(&self.cluster).unwrap(), &self.seen).unwrap()
    }

    fn steps(&self) -> Vec<String> {
        let name = |step: &Step| match step {
            Step::Restart { pod, .. } | Step::Drain { pod, .. } | Step::PrepareRestart { pod, .. } => {
                format!("{} {pod}", step.describe().0)
            }
            _ => step.describe().0.into(),
        };
        self.intent().plan.steps.iter().map(name).collect()
    }

    fn reason(&self) -> Option<Reason> {
        self.intent().plan.wait.map(|wait| wait.0)
    }

    fn data_replicas(&self) -> Value {
        let set = self.intent().objects.into_iter().find(|it| it.kind.kind == "StatefulSet" && it.name == "demo-data");
        set.unwrap().manifest["spec"]["replicas"].clone()
    }
}

fn crashed() -> PodState {
    PodState::Crashed("code 1".into(), Duration::ZERO)
}

fn shrinking() -> World {
    World::new(json!({"data": {"replicas": 4}}), json!({}))
}

fn changing_data() -> World {
    World::new(json!({}), json!({"data": {"settings": {"logger.level": "debug"}}}))
}

/// If this fails, upgrading the operator would restart every cluster.
#[test]
fn revisions_never_change() {
    let spec = json!({"settings": {"a": {"b": 1}}, "zones": {}, "podTemplate": {"spec": {"priorityClassName": "high"}},
        "data": {"attributes": {"tier": "hot"}, "resources": {"limits": {"memory": "1Gi"}}}});
    let revisions = |spec| {
        let cluster = cluster(spec);
        desire(&cluster).unwrap().groups.into_iter().map(|it| it.revision).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(revisions(json!({})), "8068c8c2d4 3e1fa22014 3e1fa22014 3e1fa22014");
    assert_eq!(revisions(spec), "fde4840291 09bed5d79d f58962d6c9 09bed5d79d");
}

#[test]
fn what_is_already_so_is_not_written() {
    let mut world = World::new(json!({}), json!({}));
    let applied: Vec<_> = world.intent().objects.iter().map(|it| (super::key(it), it.manifest.clone())).collect();
    world.seen.objects.extend(applied);
    assert_eq!((world.intent().objects.len(), world.steps().len(), world.reason()), (0, 0, None));

    let service = world.seen.objects.get_mut(&("Service".into(), "demo-http".into())).unwrap();
    service["spec"]["ports"][0]["port"] = 80.into();
    assert_eq!(world.intent().objects.iter().map(|it| &it.name).collect::<Vec<_>>(), ["demo-http"]);
}

#[test]
fn a_node_goes_only_once_its_drain_is_complete() {
    let mut world = shrinking();
    assert_eq!((world.steps(), world.data_replicas()), (vec!["DrainNode demo-data-3".into()], json!(4)));
    for (kind, status, replicas) in
        [("DRAIN", "IN_PROGRESS", 4), ("DRAIN", "STALLED", 4), ("RESTART", "COMPLETE", 4), ("DRAIN", "COMPLETE", 3)]
    {
        world.notice("demo-data-3", kind, status);
        assert_eq!(world.data_replicas(), replicas, "{kind} {status}");
    }
}

#[test]
fn silence_is_not_emptiness() {
    let mut world = shrinking();
    world.seen.report = Err("no answer".into());
    assert_eq!((world.reason(), world.data_replicas()), (Some(Reason::Unreachable), json!(4)));

    // On a wiped etcd the cluster is green, because it knows of no index.
    let mut world = shrinking();
    world.report().nodes.retain(|node| !node.name.contains("data"));
    world.seen.pods.get_mut("demo-data-3").unwrap().state = crashed();
    assert_eq!(world.data_replicas(), 4);

    let mut world = shrinking();
    world.take_down("demo-data-3", crashed());
    world.report().health.status = "yellow".into();
    assert_eq!((world.reason(), world.data_replicas()), (Some(Reason::DrainStalled), json!(4)));
    world.seen.claims.get_mut("demo-data-3").unwrap().capacity = None;
    assert_eq!(world.data_replicas(), 3);
}

#[test]
fn a_cancelled_scale_in_withdraws_its_notice() {
    let mut world = World::new(json!({}), json!({}));
    world.notice("demo-data-2", "DRAIN", "IN_PROGRESS");
    assert_eq!(world.steps(), ["WithdrawNotice"]);
    world.report().notices[0].reason = "somebody's own".into();
    assert!(world.steps().is_empty());
}

#[test]
fn a_scale_in_and_a_restart_never_overlap() {
    let mut world = World::new(json!({"data": {"replicas": 4}}), json!({"image": "shoal:2"}));
    world.notice("demo-data-3", "DRAIN", "COMPLETE");
    assert!(world.steps().is_empty());
    world.seen.sets.get_mut("demo-data").unwrap().replicas = 3;
    world.take_down("demo-data-3", PodState::Terminating);
    assert!(world.steps().is_empty());
    world.seen.pods.remove("demo-data-3");
    assert_eq!(world.steps()[0], "RestartPod demo-master-0");
}

#[test]
fn a_data_pod_restarts_only_when_it_can_be_spared() {
    let mut world = changing_data();
    assert_eq!(world.steps(), ["PrepareRestart demo-data-0"]);
    assert!(!world.intent().plan.may_evict_data);
    world.notice("demo-data-0", "RESTART", "IN_PROGRESS");
    assert!(world.steps().is_empty());
    world.notice("demo-data-0", "RESTART", "COMPLETE");
    world.report().health.initializing_shards = 1;
    assert!(world.steps().is_empty());
    world.report().health.initializing_shards = 0;
    assert_eq!(world.steps(), ["RestartPod demo-data-0"]);

    world.take_down("demo-master-1", PodState::Terminating);
    assert_eq!(world.steps(), ["WithdrawNotice"]);
}

#[test]
fn no_pod_is_replaced_by_one_of_the_old_template() {
    let mut world = changing_data();
    world.take_down("demo-data-1", crashed());
    assert_eq!(world.steps(), ["RestartPod demo-data-1"]);
    world.seen.sets.get_mut("demo-data").unwrap().revision = None;
    assert!(world.steps().is_empty());
}

#[test]
fn pods_that_run_but_are_not_ready_are_replaced_one_at_a_time() {
    let mut world = changing_data();
    for (time, expected) in [(PATIENCE / 2, &[][..]), (PATIENCE, &["RestartPod demo-data-0"][..])] {
        (0..3).for_each(|n| world.take_down(&format!("demo-data-{n}"), PodState::Unready(time)));
        assert_eq!(world.steps(), expected);
    }
    world.seen.pods.get_mut("demo-data-0").unwrap().revision = world.seen.sets["demo-data"].revision.clone().unwrap();
    assert!(world.steps().is_empty());
}

#[test]
fn a_pod_template_is_merged_by_name_and_checked() {
    let template = json!({"metadata": {"labels": {"shoal.dev/group": "other", "team": "a"}},
        "spec": {"containers": [{"name": "shoal", "env": [{"name": "TZ", "value": "UTC"}]}]}});
    let merged = cluster(json!({"podTemplate": template}));
    let desired = desire(&merged).unwrap();
    let [etcd, master] = [0, 1].map(|at| desired.pod_template(&desired.groups[at]).unwrap());
    let main = &master["spec"]["containers"][0];
    assert_eq!((&main["image"], &main["env"][2]["name"]), (&json!("shoal:1"), &json!("TZ")));
    let labels = &master["metadata"]["labels"];
    assert_eq!((&labels["shoal.dev/group"], &labels["team"]), (&json!("demo-master"), &json!("a")));
    assert_eq!(etcd["spec"]["containers"].as_array().unwrap().len(), 1);

    let refusal = |spec| {
        let world = World::new(json!({}), json!({}));
        format!("{:#}", desire(&cluster(spec)).and_then(|it| Intent::of(it, &world.seen)).err().unwrap())
    };
    let misspelt = refusal(json!({"data": {"podTemplate": {"spec": {"hostnme": "a"}}}}));
    assert_eq!(misspelt, "spec.data.podTemplate: a pod has no field .spec.hostnme");
    assert!(refusal(json!({"podTemplate": {"spec": {"containers": [{"name": "main"}]}}})).contains("[main]"));
    assert!(refusal(json!({"settings": {"path": {"data": "/x"}}})).contains("[path.data]"));
}

#[test]
fn a_network_policy_lets_in_the_members_the_clients_and_the_operator() {
    let web = json!({"podSelector": {"matchLabels": {"app": "web"}}});
    let guarded = cluster(json!({"security": {"networkPolicy": {"clients": [web]}}}));
    let ingress = desire(&guarded).unwrap().network_policy().unwrap().manifest["spec"]["ingress"].take();
    assert_eq!(ingress[0], json!({"from": [{"podSelector": {"matchLabels": {"shoal.dev/cluster": "demo"}}}]}));
    assert_eq!((&ingress[1]["from"][0], &ingress[1]["ports"]), (&web, &json!([{"port": 9200}])));
    assert_eq!(ingress[1]["from"][1]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"], "operators");
    assert!(desire(&cluster(json!({}))).unwrap().network_policy().is_none());
}

#[test]
fn members_of_etcd_that_cannot_trust_the_new_certificates_restart_together() {
    let mut world = World::new(json!({}), json!({"etcd": {"image": "etcd:2"}}));
    for n in 0..3 {
        world.seen.pods.get_mut(&format!("demo-etcd-{n}")).unwrap().trusts = Some("old".into());
    }
    let restarts = |signer: &str| {
        let mut desired = desire(&world.cluster).unwrap();
        desired.stamps.etcd_must_trust = vec![signer.into()];
        let steps = Intent::of(desired, &world.seen).unwrap().plan.steps;
        let pod = |step| if let Step::Restart { pod, .. } = step { Some(pod) } else { None };
        steps.into_iter().filter_map(pod).collect::<std::collections::BTreeSet<_>>().len()
    };
    assert_eq!((restarts("old"), restarts("new")), (1, 3));
}
