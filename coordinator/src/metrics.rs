//! What a coordinator has done, for Prometheus.

use std::sync::LazyLock;

use shoal_metrics::{HistogramVec, IntCounter, IntGauge, catalog};

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let [writes_done, writes_failed] = catalog::DOCUMENT_WRITES_TOTAL.register_each(["done", "failed"]);
    Metrics {
        connections: catalog::HTTP_CONNECTIONS.register(),
        responses: catalog::HTTP_RESPONSES_TOTAL.register_each(["2xx", "3xx", "4xx", "5xx"]),
        request_seconds: catalog::HTTP_REQUEST_SECONDS.register(),
        received_bytes: catalog::HTTP_RECEIVED_BYTES_TOTAL.register(),
        sent_bytes: catalog::HTTP_SENT_BYTES_TOTAL.register(),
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
