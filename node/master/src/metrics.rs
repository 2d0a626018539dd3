//! What a master has done, for Prometheus.

use std::sync::{Arc, LazyLock};

use shoal_metrics::{Histogram, IntCounter, counter, sample, timer};

use crate::Master;

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    tasks: counter("master_tasks_total", "Tasks that this master has planned."),
    commit_seconds: timer("metadata_commit_seconds", "Storing one diff in the metastore."),
    failed_commits: counter("metadata_commit_failures_total", "Diffs that the metastore did not confirm."),
});

pub(crate) struct Metrics {
    pub tasks: IntCounter,
    pub commit_seconds: Histogram,
    pub failed_commits: IntCounter,
}

impl Master {
    /// Once in a process.
    pub fn export_metrics(self: &Arc<Self>) {
        LazyLock::force(&METRICS);
        let master = Arc::downgrade(self);
        let is_elected = move || master.upgrade().is_some_and(|master| master.is_leading()).into();
        sample("master_elected", "Whether this node is the elected master.", is_elected);
    }
}
