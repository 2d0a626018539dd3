//! What a master has done, for Prometheus.

use std::sync::{Arc, LazyLock};

use shoal_metrics::{Histogram, IntCounter, catalog};

use crate::Master;

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    tasks: catalog::MASTER_TASKS_TOTAL.register(),
    commit_seconds: catalog::METADATA_COMMIT_SECONDS.register(),
    failed_commits: catalog::METADATA_COMMIT_FAILURES_TOTAL.register(),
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
        catalog::MASTER_ELECTED.sample(is_elected);
    }
}
