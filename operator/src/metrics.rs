//! The operator's metrics.

use std::sync::LazyLock;

use shoal_metrics::{HistogramVec, IntCounterVec, IntGauge, IntGaugeVec};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    leader: shoal_metrics::gauge("operator_leader", "Whether this replica holds the lease."),
    reconciles: shoal_metrics::counters("operator_reconciles_total", "Reconciles.", &["kind", "outcome"]),
    reconcile_seconds: shoal_metrics::timers("operator_reconcile_seconds", "The time of a reconcile.", &["kind"]),
    steps: shoal_metrics::counters("operator_steps_total", "Changes made to clusters.", &["step"]),
    resources: shoal_metrics::gauges("operator_resources", "Custom resources, by their readiness.", &["kind", "ready"]),
});

pub struct Metrics {
    pub leader: IntGauge,
    pub reconciles: IntCounterVec,
    pub reconcile_seconds: HistogramVec,
    pub steps: IntCounterVec,
    pub resources: IntGaugeVec,
}
