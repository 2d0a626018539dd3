//! What the buckets of a process have been asked.

use std::sync::LazyLock;

use shoal_metrics::{HistogramVec, IntCounter, IntCounterVec, Metric, catalog};

use crate::Operation;

pub(crate) struct Metrics {
    pub requests: IntCounterVec,
    pub failures: IntCounterVec,
    pub seconds: HistogramVec,
    pub read: IntCounter,
    pub written: IntCounter,
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let by_operation = |metric: Metric<IntCounterVec>| {
        let all = metric.register();
        for operation in [Operation::Get, Operation::Put, Operation::List, Operation::Delete] {
            all.with_label_values(&[operation.name()]);
        }
        all
    };
    let [read, written] = catalog::BUCKET_BYTES_TOTAL.register_each(["read", "written"]);
    Metrics {
        requests: by_operation(catalog::BUCKET_REQUESTS_TOTAL),
        failures: by_operation(catalog::BUCKET_FAILURES_TOTAL),
        seconds: catalog::BUCKET_REQUEST_SECONDS.register(),
        read,
        written,
    }
});
