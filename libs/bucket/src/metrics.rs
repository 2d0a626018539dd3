//! What the buckets of a process have been asked.

use std::sync::LazyLock;

use shoal_metrics::{HistogramVec, IntCounter, IntCounterVec, counters, counters_for, timers};

use crate::Operation;

pub(crate) struct Metrics {
    pub requests: IntCounterVec,
    pub failures: IntCounterVec,
    pub seconds: HistogramVec,
    pub read: IntCounter,
    pub written: IntCounter,
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let by_operation = |name, help| {
        let all = counters(name, help, &["operation"]);
        for operation in [Operation::Get, Operation::Put, Operation::List, Operation::Delete] {
            all.with_label_values(&[operation.name()]);
        }
        all
    };
    let [read, written] =
        counters_for("bucket_bytes_total", "Bytes from and to buckets.", "direction", ["read", "written"]);
    Metrics {
        requests: by_operation("bucket_requests_total", "Requests to buckets. Each retry is one more."),
        failures: by_operation("bucket_failures_total", "Requests to buckets that failed or stalled."),
        seconds: timers("bucket_request_seconds", "How long a request to a bucket took.", &["operation"]),
        read,
        written,
    }
});
