//! The operator's metrics.

use std::sync::LazyLock;

use shoal_metrics::{HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, catalog};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    leader: catalog::OPERATOR_LEADER.register(),
    reconciles: catalog::OPERATOR_RECONCILES_TOTAL.register(),
    reconcile_seconds: catalog::OPERATOR_RECONCILE_SECONDS.register(),
    steps: catalog::OPERATOR_STEPS_TOTAL.register(),
    resources: catalog::OPERATOR_RESOURCES.register(),
});

pub struct Metrics {
    pub leader: IntGauge,
    pub reconciles: IntCounterVec,
    pub reconcile_seconds: HistogramVec,
    pub steps: IntCounterVec,
    pub resources: IntGaugeVec,
}
