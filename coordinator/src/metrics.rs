//! What a coordinator has done, for Prometheus.

use std::sync::LazyLock;

use shoal_metrics::{HistogramVec, IntCounter, IntGauge, counter, counters_for, gauge, timers};

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let help = "Index, update and delete operations.";
    let [writes_done, writes_failed] = counters_for("document_writes_total", help, "outcome", ["done", "failed"]);
    Metrics {
        connections: gauge("http_connections", "Open HTTP connections."),
        responses: counters_for("http_responses_total", "HTTP responses sent.", "status", ["2xx", "3xx", "4xx", "5xx"]),
        request_seconds: timers("http_request_seconds", "From a request's last byte to its answer.", &["route"]),
        received_bytes: counter("http_received_bytes_total", "Request body bytes, as they were sent."),
        sent_bytes: counter("http_sent_bytes_total", "Response body bytes, as they were sent."),
        writes_done,
        writes_failed,
    }
});

pub(crate) struct Metrics {
    pub connections: IntGauge,
    responses: [IntCounter; 4],
    pub request_seconds: HistogramVec,
    pub received_bytes: IntCounter,
    sent_bytes: IntCounter,
    pub writes_done: IntCounter,
    pub writes_failed: IntCounter,
}

/// Counts one connection until it is dropped.
pub(crate) struct OpenConnection(());

impl Drop for OpenConnection {
    fn drop(&mut self) {
        METRICS.connections.dec();
    }
}

impl Metrics {
    pub fn open_connection(&self) -> OpenConnection {
        self.connections.inc();
        OpenConnection(())
    }

    pub fn count_response(&self, status: u16, bytes: usize) {
        self.responses[usize::from(status / 100).clamp(2, 5) - 2].inc();
        self.sent_bytes.inc_by(bytes as u64);
    }
}
