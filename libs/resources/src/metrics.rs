//! How full the pools are, and what they and the budget have refused.

use std::sync::LazyLock;

use shoal_metrics::{IntCounter, IntCounterVec, IntGaugeVec};

pub static REJECTIONS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    shoal_metrics::counters("rejections_total", "Work refused by a full pool, or by the memory budget.", &["by"])
});
pub static OVER_BUDGET: LazyLock<IntCounter> = LazyLock::new(|| REJECTIONS.with_label_values(&["memory"]));
pub static QUEUED: LazyLock<IntGaugeVec> =
    LazyLock::new(|| shoal_metrics::gauges("pool_queued_jobs", "Jobs that wait for a thread.", &["pool"]));

/// For work that is refused on a pool's behalf.
pub fn count_rejection(pool: &str) {
    REJECTIONS.with_label_values(&[pool]).inc();
}
