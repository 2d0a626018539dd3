//! From what was observed and planned to the status.

use kube::ResourceExt;

use super::groups::{Desired, Role};
use super::observe::Observed;
use super::{CLUSTER_LABEL, GROUP_LABEL};
use crate::api::{ClusterStatus, Quantity, SearchCluster};

impl ClusterStatus {
    /// All that holds whatever the spec says.
    pub(super) fn observe(cluster: &SearchCluster, seen: &Observed) -> Self {
        let (name, report) = (cluster.name_any(), seen.report.as_ref());
        let main_pool = format!("{name}-{}", Role::Data.name());
        let mut status = Self {
            observed_generation: cluster.metadata.generation.unwrap_or_default(),
            health: report.map_or("unknown", |report| &report.health.status).into(),
            data_nodes: report.map_or(0, |report| report.health.number_of_data_nodes),
            replicas: seen.pods.values().filter(|pod| pod.group == main_pool).count() as i32,
            selector: format!("{CLUSTER_LABEL}={name},{GROUP_LABEL}={main_pool}"),
            ..cluster.status.clone().unwrap_or_default()
        };
        match report {
            Err(why) => status.set("Available", false, "Unreachable", why),
            Ok(_) if status.data_nodes == 0 => status.set("Available", false, "NoDataNodes", "no data node has joined"),
            Ok(_) => status.set("Available", true, "Available", "the REST API answers"),
        }
        status
    }

    pub(super) fn set(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        self.conditions.set(kind, holds, reason, message, self.observed_generation);
    }

    pub(super) fn note_images(&mut self, desired: &Desired<'_>, seen: &Observed) {
        let has_run = |is_etcd: bool| {
            let groups = desired.groups.iter().filter(|group| (group.role == Role::Etcd) == is_etcd);
            let mut pods =
                groups.flat_map(|group| (0..group.replicas).map(move |n| (group, format!("{}-{n}", group.name))));
            pods.all(|(group, name)| seen.is_ready(&name) && seen.pods[&name].revision == group.revision)
        };
        // A cluster that has served is bound to its images, even if some pod has yet to start.
        let (is_available, spec) = (self.conditions.holds("Available"), &desired.cluster.spec);
        if is_available && (has_run(false) || (self.image.is_none() && spec.image.is_none())) {
            self.image = Some(desired.images.shoal.clone());
        }
        let is_first = self.etcd_image.is_none() && spec.etcd.image.is_none();
        if is_available && spec.etcd.endpoints.is_none() && (has_run(true) || is_first) {
            self.etcd_image = Some(desired.images.etcd.clone());
        }
    }

    /// Only once the plan's steps are taken, since one of them may be to forget an id that this drops.
    pub(super) fn note_nodes(&mut self, desired: &Desired<'_>, seen: &Observed) {
        let Ok(report) = &seen.report else { return };
        let is_expected = |pod: &str| {
            let Some((group, ordinal)) = pod.rsplit_once('-') else { return false };
            let replicas = desired.find(group).map(|it| it.replicas).max(seen.sets.get(group).map(|it| it.replicas));
            ordinal.parse().ok() < replicas
        };
        self.node_ids.retain(|pod, _| is_expected(pod) || seen.pods.contains_key(pod));
        let is_data = |group: &str| seen.sets.get(group).is_some_and(|set| set.role == Role::Data);
        let pods = seen.pods.iter().filter(|(_, pod)| is_data(&pod.group));
        self.node_ids.extend(pods.filter_map(|(name, _)| Some((name.clone(), report.node(name)?.id.clone()))));
    }

    /// `refusal` is why Kubernetes would not grow a volume.
    pub(super) fn note_volumes(&mut self, desired: &Desired<'_>, seen: &Observed, refusal: Option<&str>) {
        let mut small = seen.claims.iter().filter_map(|(pod, claim)| {
            let (wanted, has) = (&desired.find(&claim.group)?.storage.as_ref()?.size, claim.capacity.as_ref()?);
            let is_small = seen.pods.contains_key(pod) && Quantity(wanted.clone()).exceeds(has);
            is_small.then(|| format!("the volume of {pod} has {has} of {wanted}"))
        });
        match (small.next(), refusal) {
            (_, Some(why)) => self.set("VolumesSized", false, "GrowthRefused", why),
            (Some(which), None) => self.set("VolumesSized", false, "Growing", &which),
            (None, None) => self.set("VolumesSized", true, "Sized", "every volume has its size"),
        }
    }
}
