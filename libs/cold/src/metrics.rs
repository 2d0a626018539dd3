//! What the cold tier of a process has done.

use std::sync::LazyLock;

use shoal_metrics::{IntCounter, IntGauge, counter, counters_for, gauge};

pub(crate) struct Metrics {
    /// Misses, then hits.
    pub lookups: [IntCounter; 2],
    pub cached_bytes: IntGauge,
    pub evicted_bytes: IntCounter,
    pub uploads_done: IntCounter,
    pub uploads_failed: IntCounter,
    pub uploaded_bytes: IntCounter,
    pub deleted_objects: IntCounter,
}

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let help = "Reads of one cold segment by one request. A hit waited for no bucket.";
    let lookups = counters_for("cold_cache_lookups_total", help, "outcome", ["miss", "hit"]);
    let [uploads_done, uploads_failed] =
        counters_for("cold_uploads_total", "Uploads of segments to the cold tier.", "outcome", ["done", "failed"]);
    Metrics {
        lookups,
        cached_bytes: gauge("cold_cache_bytes", "Disk space that the cache of cold segments takes."),
        evicted_bytes: counter("cold_cache_evicted_bytes_total", "Bytes that the cache has dropped to make room."),
        uploads_done,
        uploads_failed,
        uploaded_bytes: counter("cold_uploaded_bytes_total", "Bytes of segments that have gone to the cold tier."),
        deleted_objects: counter("cold_deleted_objects_total", "Objects that this master has deleted as unused."),
    }
});
