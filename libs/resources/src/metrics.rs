//! How full the pools are, and what they and the budget have refused.

use std::sync::LazyLock;

use shoal_metrics::{IntCounter, IntCounterVec, IntGaugeVec, catalog};

pub static REJECTIONS: LazyLock<IntCounterVec> = LazyLock::new(|| catalog::REJECTIONS_TOTAL.register());
pub static OVER_BUDGET: LazyLock<IntCounter> = LazyLock::new(|| REJECTIONS.with_label_values(&["memory"]));
pub static QUEUED: LazyLock<IntGaugeVec> = LazyLock::new(|| catalog::POOL_QUEUED_JOBS.register());

/// For work that is refused on a pool's behalf.
pub fn count_rejection(pool: &str) {
    REJECTIONS.with_label_values(&[pool]).inc();
}
