//! The one planner of every disruption, so that a scale-in cannot race a restart. It is a pure function.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::groups::{AWARENESS, Desired, Group, Role};
use super::observe::{Observed, Pod, PodState};
use super::report::{AWARENESS_MARK, NOTICE_REASON, Notice, NoticeKind, NoticeStatus, Report};
use super::step::Step;
use crate::api::{Quantity, Retention};

/// What has not come right in this time is taken to be broken, and not merely slow.
pub const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Plan {
    /// The groups that must keep more pods than the spec says, for now.
    pub held_replicas: BTreeMap<String, i32>,
    pub steps: Vec<Step>,
    /// `None` if all is as the spec says.
    pub wait: Option<Wait>,
    pub may_evict_data: bool,
}

/// The reason and the message of the `Ready` condition.
#[derive(Debug, PartialEq)]
pub struct Wait(pub Reason, pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    WaitingForPods,
    PodFailing,
    Unreachable,
    Draining,
    DrainStalled,
    Restarting,
    RestartStalled,
    Recovering,
    ShardsUnavailable,
}

/// A pod that the spec asks for.
struct Place<'a> {
    name: String,
    group: &'a Group,
    pod: Option<&'a Pod>,
}

impl Place<'_> {
    fn is_outdated(&self) -> bool {
        self.pod.is_some_and(|pod| pod.revision != self.group.revision)
    }
}

struct Planner<'a> {
    desired: &'a Desired<'a>,
    seen: &'a Observed,
    /// In the order of a rolling restart.
    places: Vec<Place<'a>>,
    /// The data pods that are to go, by their group.
    leaving: BTreeMap<&'a str, Vec<String>>,
    /// The nodes whose notices must stay.
    noticed: BTreeSet<String>,
    plan: Plan,
}

pub fn plan(desired: &Desired<'_>, seen: &Observed) -> Plan {
    let pods_of =
        |group: &str, ordinals: std::ops::Range<i32>| ordinals.map(|n| format!("{group}-{n}")).collect::<Vec<_>>();
    let places = desired.groups.iter().flat_map(|group| {
        pods_of(&group.name, 0..group.replicas).into_iter().map(|name| Place { pod: seen.pods.get(&name), name, group })
    });
    let leaving = seen.sets.iter().filter(|(_, set)| set.role == Role::Data).filter_map(|(name, set)| {
        let staying = desired.find(name).map(|group| group.replicas);
        (staying < Some(set.replicas)).then(|| (name.as_str(), pods_of(name, staying.unwrap_or(0)..set.replicas)))
    });
    let (places, leaving) = (places.collect(), leaving.collect());
    let mut planner = Planner { desired, seen, places, leaving, noticed: BTreeSet::new(), plan: Plan::default() };
    planner.tend_pods();
    planner.hold_replicas();
    let wait = planner.advance().err();
    if let Ok(report) = &seen.report {
        planner.tend_notices(report);
        let is_calm = planner.leaving.is_empty()
            && !planner.places.iter().any(|it| it.group.role == Role::Data && it.is_outdated());
        // An operation that is stuck must not also block the upkeep of Kubernetes's nodes.
        let is_stuck = matches!(wait, Some(Wait(Reason::DrainStalled | Reason::PodFailing, _)));
        planner.plan.may_evict_data = report.health.is_settled() && (is_calm || is_stuck);
    }
    Plan { wait, ..planner.plan }
}

impl<'a> Planner<'a> {
    /// What disrupts nothing, and so waits for nothing.
    fn tend_pods(&mut self) {
        let mut steps = Vec::new();
        for (name, pod) in self.seen.pods.iter().filter(|(_, pod)| pod.awaits_zone) {
            steps.extend(pod.node.clone().map(|node| Step::LabelZone { pod: name.clone(), node }));
        }
        for place in &self.places {
            let claim = self.seen.claims.get(&place.name).filter(|claim| claim.capacity.is_some());
            if let Some((claim, storage)) = claim.zip(place.group.storage.as_ref())
                && Quantity(storage.size.clone()).exceeds(&claim.requested)
            {
                steps.push(Step::GrowClaim { pod: place.name.clone(), size: storage.size.clone() });
            }
            steps.extend(self.why_replace(place).and_then(|why| self.restart(place, why)));
        }
        self.plan.steps.extend(steps);
    }

    /// A pod that serves nothing is replaced out of turn. That is how a failed rollout is rolled back.
    fn why_replace(&self, place: &Place<'_>) -> Option<&'static str> {
        let lacks = |trusts: &String| self.desired.stamps.etcd_must_trust.iter().any(|it| !trusts.contains(it));
        match place.pod?.state {
            PodState::Terminating => None,
            // Its certificates were lost or expired, and it will refuse their successors until it restarts.
            _ if place.is_outdated() && place.pod?.trusts.as_ref().is_some_and(lacks) => Some("it trusts no one left"),
            PodState::Pending(_) | PodState::Crashed(..) if place.is_outdated() => Some("it is outdated and down"),
            // It may be serving all the same, so the change is tried on one pod of the group at a time.
            PodState::Unready(time) if place.is_outdated() && time >= PATIENCE => {
                let mut group = self.places.iter().filter(|other| other.group.name == place.group.name);
                let is_next = |other: &Place<'_>| !other.is_outdated() || !self.seen.is_ready(&other.name);
                let has_trial = group.clone().any(|other| !other.is_outdated() && !self.seen.is_ready(&other.name));
                let first = group.find(|other| other.is_outdated() && is_next(other))?;
                (!has_trial && first.name == place.name).then_some("it is outdated and does not become ready")
            }
            // Only a new pod runs its init container, which is what mends a wiped volume.
            PodState::Crashed(_, age) if place.group.role == Role::Etcd && age >= PATIENCE => Some("etcd has ended"),
            _ => None,
        }
    }

    /// `None` until the pod's successor would have the new template.
    fn restart(&self, place: &Place<'_>, why: &str) -> Option<Step> {
        let is_current = self.seen.sets.get(&place.group.name)?.revision.as_ref() == Some(&place.group.revision);
        let uid = place.pod.filter(|_| is_current)?.uid.clone();
        Some(Step::Restart { pod: place.name.clone(), uid, why: why.into() })
    }

    fn hold_replicas(&mut self) {
        for group in &self.desired.groups {
            let Some(set) = self.seen.sets.get(&group.name).filter(|set| set.replicas > group.replicas) else {
                continue;
            };
            let mut staying = self.places.iter().filter(|place| place.group.name == group.name);
            if group.role == Role::Data || !staying.all(|place| self.seen.is_ready(&place.name)) {
                self.plan.held_replicas.insert(group.name.clone(), set.replicas);
            }
        }
    }

    /// Takes the next disruptive step if there is one, and says what it then waits for.
    fn advance(&mut self) -> Result<(), Wait> {
        // While a pod is awaited, nodes that are being drained go on with that.
        let leaving: Vec<_> = self.leaving.values().flatten().collect();
        let notices = self.seen.report.iter().flat_map(|report| &report.notices);
        let draining = notices.filter(|it| it.kind == NoticeKind::Drain && leaving.contains(&&it.node_name));
        self.noticed.extend(draining.map(|notice| notice.node_id.clone()));

        self.await_pods()?;
        let report = self.seen.report.as_ref().map_err(|why| self.restart_blindly(why))?;
        if let Some(place) =
            self.places.iter().find(|it| it.group.role != Role::Etcd && report.node(&it.name).is_none())
        {
            return Err(Wait(
                Reason::WaitingForPods,
                format!("pod {} has not joined the cluster; see its log", place.name),
            ));
        }
        self.set_awareness(report)?;
        self.scale_in(report)?;
        if let Some((name, _)) = self.seen.pods.iter().find(|(name, _)| !self.is_wanted(name)) {
            return Err(Wait(Reason::WaitingForPods, format!("pod {name} is yet to stop")));
        }
        if let Some(at) = self.places.iter().position(Place::is_outdated) {
            return Err(self.roll(at, report));
        }
        match &report.health {
            health if !health.is_settled() => Err(recovering(report)),
            health if health.status == "red" => Err(Wait(
                Reason::ShardsUnavailable,
                "some shards have no primary; ask _cluster/allocation/explain".into(),
            )),
            _ => Ok(()),
        }
    }

    fn is_wanted(&self, pod: &str) -> bool {
        let group =
            pod.rsplit_once('-').and_then(|(group, n)| Some((self.desired.find(group)?, n.parse::<i32>().ok()?)));
        group.is_some_and(|(group, ordinal)| ordinal < group.replicas)
    }

    fn await_pods(&self) -> Result<(), Wait> {
        let is_failing = |place: &Place<'_>| match place.pod.map(|pod| &pod.state) {
            Some(PodState::Crashed(..)) => true,
            Some(PodState::Pending(why)) => {
                ["Err", "BackOff", "Invalid", "has ended"].iter().any(|it| why.contains(it))
            }
            _ => false,
        };
        let unready: Vec<_> = self.places.iter().filter(|place| !self.seen.is_ready(&place.name)).collect();
        let Some(worst) = unready.iter().find(|place| is_failing(place)).or(unready.first()) else { return Ok(()) };
        let state = worst.pod.map_or_else(|| "does not exist yet".into(), |pod| pod.state.describe());
        let reason = if is_failing(worst) { Reason::PodFailing } else { Reason::WaitingForPods };
        let (ready, all) = (self.places.len() - unready.len(), self.places.len());
        Err(Wait(reason, format!("{ready} of {all} pods are ready; {} {state}", worst.name)))
    }

    /// If the REST API stays broken, the change that is waiting may be the cure. Pods with no shards can try it.
    fn restart_blindly(&mut self, why: &str) -> Wait {
        let next = self.places.iter().find(|place| place.is_outdated() && place.group.role != Role::Data);
        let next = next.filter(|_| self.seen.unavailable_for >= PATIENCE);
        self.plan.steps.extend(next.and_then(|place| self.restart(place, "it is outdated, and the cluster is down")));
        Wait(Reason::Unreachable, why.into())
    }

    /// A node without a zone may hold no shard, so awareness is on only while every node has one.
    fn set_awareness(&mut self, report: &Report) -> Result<(), Wait> {
        let mut data = self.places.iter().filter(|place| place.group.role == Role::Data);
        let has_zone =
            |place: &Place<'_>| report.node(&place.name).is_some_and(|it| it.attributes.contains_key("zone"));
        let is_wanted = self.desired.wants_awareness() && data.all(has_zone);
        let is_ours = report.persistent_settings.contains_key(AWARENESS_MARK);
        let is_on = is_ours && report.persistent_settings.get(AWARENESS).is_some_and(|it| it == "zone");
        if if is_wanted { is_on } else { !is_ours } {
            return Ok(());
        }
        self.plan.steps.push(Step::SetAwareness(is_wanted));
        Err(Wait(Reason::Recovering, "changing zone awareness".into()))
    }

    /// All nodes that are to go are drained together, so that no shard moves twice.
    fn scale_in(&mut self, report: &Report) -> Result<(), Wait> {
        let mut waits = Vec::new();
        for (name, pods) in self.leaving.clone() {
            let before = waits.len();
            waits.extend(pods.iter().filter_map(|pod| self.drain(pod, report).err()));
            if waits.len() == before {
                if self.plan.held_replicas.remove(name).is_none() {
                    self.plan.steps.push(Step::DeleteSet { name: name.into(), uid: self.seen.sets[name].uid.clone() });
                }
                waits.push(Wait(Reason::Draining, format!("removing the empty nodes of {name}")));
            }
        }
        let worst = waits.iter().position(|wait| wait.0 == Reason::DrainStalled).unwrap_or(0);
        waits.into_iter().nth(worst).map_or(Ok(()), Err)
    }

    /// `Ok` only on proof that the pod has nothing that the cluster needs.
    fn drain(&mut self, pod: &str, report: &Report) -> Result<(), Wait> {
        let Some(node) = report.node(pod) else {
            let state = self.seen.pods.get(pod).map(|pod| &pod.state);
            let may_join = report.nodes.iter().any(|node| node.name == pod)
                || matches!(state, Some(PodState::Ready))
                || matches!(state, Some(PodState::Unready(time)) if *time < PATIENCE);
            let had_volume = self.seen.claims.get(pod).is_none_or(|claim| claim.capacity.is_some());
            return match (may_join, had_volume && report.health.status != "green") {
                (true, _) => Err(Wait(Reason::Draining, format!("{pod} is to go, but is about to join"))),
                (_, true) => {
                    let why = format!("{pod} is down, and may have copies of the shards that are not green");
                    Err(Wait(Reason::DrainStalled, why))
                }
                _ => Ok(()),
            };
        };
        self.noticed.insert(node.id.clone());
        match report.notice(&node.id).filter(|notice| notice.kind == NoticeKind::Drain) {
            Some(notice) => progress(notice, Reason::Draining, Reason::DrainStalled),
            None => {
                self.plan.steps.push(Step::Drain { pod: pod.into(), node_id: node.id.clone() });
                Err(Wait(Reason::Draining, format!("draining {pod}")))
            }
        }
    }

    /// Every pod is ready and has joined, so this one can be spared once its shards can.
    fn roll(&mut self, at: usize, report: &Report) -> Wait {
        let (name, role) = (self.places[at].name.clone(), self.places[at].group.role);
        let left = self.places.iter().filter(|place| place.is_outdated()).count();
        let mut why = "it is outdated".to_owned();
        if let Some(node) = report.node(&name).filter(|_| role == Role::Data) {
            self.noticed.insert(node.id.clone());
            let is_usable = |notice: &&Notice| match notice.kind {
                NoticeKind::Restart => !notice.restarted,
                NoticeKind::Drain => notice.reason != NOTICE_REASON,
            };
            let Some(notice) = report.notice(&node.id).filter(is_usable) else {
                self.plan.steps.push(Step::PrepareRestart { pod: name.clone(), node_id: node.id.clone() });
                return Wait(Reason::Restarting, format!("preparing to restart {name}"));
            };
            if let Err(wait) = progress(notice, Reason::Restarting, Reason::RestartStalled) {
                return wait;
            }
            if notice.shards_without_replica > 0 {
                why += &format!("; {} shards with no replica are unavailable meanwhile", notice.shards_without_replica);
            }
        }
        if !report.health.is_settled() && role == Role::Data {
            return Wait(Reason::Restarting, format!("{name} is next, but {}", recovering(report).1));
        }
        self.plan.steps.extend(self.restart(&self.places[at], &why));
        Wait(Reason::Restarting, format!("restarting {name}; {left} pods are outdated"))
    }

    /// Ends the notices that have served, and has the cluster forget the nodes that will never be back.
    fn tend_notices(&mut self, report: &Report) {
        let mut steps = Vec::new();
        let is_removed = |pod: &str| {
            !self.is_wanted(pod)
                && !self.seen.pods.contains_key(pod)
                && !self.leaving.values().flatten().any(|it| it == pod)
        };
        let mut lost = BTreeSet::new();
        for (pod, id) in self.desired.cluster.status.iter().flat_map(|status| &status.node_ids) {
            let is_replaced = report.node(pod).is_some_and(|node| node.id != *id);
            let is_draining = report.notice(id).is_some_and(|notice| notice.kind == NoticeKind::Drain);
            if (is_replaced || is_removed(pod)) && !is_draining {
                lost.insert(id);
                steps.push(Step::Drain { pod: pod.clone(), node_id: id.clone() });
            }
        }
        let ours = report.notices.iter().filter(|notice| notice.reason == NOTICE_REASON);
        for notice in ours.filter(|it| !self.noticed.contains(&it.node_id) && !lost.contains(&it.node_id)) {
            let (pod, is_empty) = (&notice.node_name, notice.status == NoticeStatus::Complete);
            let has_served = match notice.kind {
                NoticeKind::Restart => notice.restarted || (notice.node_present && self.seen.is_ready(pod)),
                NoticeKind::Drain if notice.node_present => self.is_wanted(pod),
                NoticeKind::Drain => is_empty && (self.is_wanted(pod) || !self.seen.pods.contains_key(pod)),
            };
            if !has_served {
                continue;
            }
            let is_deletable = notice.kind == NoticeKind::Drain
                && is_removed(pod)
                && self.desired.cluster.spec.volume_retention == Retention::Delete;
            let claim = self.seen.claims.get(pod).filter(|_| is_deletable);
            steps.extend(claim.map(|claim| Step::DeleteClaim { pod: pod.clone(), uid: claim.uid.clone() }));
            steps.push(Step::Withdraw { node_id: notice.node_id.clone() });
        }
        self.plan.steps.extend(steps);
    }
}

fn progress(notice: &Notice, moving: Reason, stalled: Reason) -> Result<(), Wait> {
    let (pod, remaining) = (&notice.node_name, notice.shards_remaining);
    match notice.status {
        NoticeStatus::Complete => Ok(()),
        NoticeStatus::InProgress => Err(Wait(moving, format!("{pod} has {remaining} shards left to give up"))),
        NoticeStatus::Stalled => {
            let why = notice.explanation.as_deref().unwrap_or_default();
            Err(Wait(stalled, format!("{pod} cannot give up its last {remaining} shards: {why}")))
        }
    }
}

fn recovering(report: &Report) -> Wait {
    let (recovering, awaited) = (report.health.initializing_shards, report.health.delayed_unassigned_shards);
    Wait(Reason::Recovering, format!("{recovering} shard copies are recovering, and {awaited} wait for their node"))
}
