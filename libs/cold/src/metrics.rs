//! What the cold tier of a process has done.

use std::sync::LazyLock;

use shoal_metrics::{IntCounter, IntGauge, catalog};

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
    let lookups = catalog::COLD_CACHE_LOOKUPS_TOTAL.register_each(["miss", "hit"]);
    let [uploads_done, uploads_failed] = catalog::COLD_UPLOADS_TOTAL.register_each(["done", "failed"]);
    Metrics {
        lookups,
        cached_bytes: catalog::COLD_CACHE_BYTES.register(),
        evicted_bytes: catalog::COLD_CACHE_EVICTED_BYTES_TOTAL.register(),
        uploads_done,
        uploads_failed,
        uploaded_bytes: catalog::COLD_UPLOADED_BYTES_TOTAL.register(),
        deleted_objects: catalog::COLD_DELETED_OBJECTS_TOTAL.register(),
    }
});
