//! What all the shards of a data node have done, for Prometheus.

use std::sync::{Arc, LazyLock};

use shoal_metrics::{Histogram, IntCounter, IntGauge, IntGaugeVec, Metric, catalog};

use crate::DataNode;

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let [indexed_as_primary, indexed_as_replica] =
        catalog::INDEXED_DOCUMENTS_TOTAL.register_each(["primary", "replica"]);
    let [recoveries_done, recoveries_failed] = catalog::RECOVERIES_TOTAL.register_each(["done", "failed"]);
    let lookups = catalog::CACHE_LOOKUPS_TOTAL.register();
    Metrics {
        indexed_as_primary,
        indexed_as_replica,
        recoveries_done,
        recoveries_failed,
        recovered_bytes: catalog::RECOVERED_BYTES_TOTAL.register(),
        commit_wait: catalog::REPLICATION_WAIT_SECONDS.register(),
        query: catalog::SHARD_QUERY_SECONDS.register(),
        fetch: catalog::SHARD_FETCH_SECONDS.register(),
        refresh: catalog::REFRESH_SECONDS.register(),
        flush: catalog::FLUSH_SECONDS.register(),
        merge: catalog::MERGE_SECONDS.register(),
        merged_bytes: catalog::MERGED_BYTES_TOTAL.register(),
        request_cache: ["miss", "hit"].map(|outcome| lookups.with_label_values(&["request", outcome])),
        filter_cache: ["miss", "hit"].map(|outcome| lookups.with_label_values(&["filter", outcome])),
        volume_bytes: catalog::VOLUME_BYTES.register(),
    }
});

pub(crate) struct Metrics {
    pub indexed_as_primary: IntCounter,
    pub indexed_as_replica: IntCounter,
    pub recoveries_done: IntCounter,
    pub recoveries_failed: IntCounter,
    pub recovered_bytes: IntCounter,
    pub commit_wait: Histogram,
    pub query: Histogram,
    pub fetch: Histogram,
    pub refresh: Histogram,
    pub flush: Histogram,
    pub merge: Histogram,
    pub merged_bytes: IntCounter,
    /// Misses, then hits.
    pub request_cache: [IntCounter; 2],
    filter_cache: [IntCounter; 2],
    pub volume_bytes: IntGaugeVec,
}

impl DataNode {
    /// Once in a process. A scrape visits only the shards with unflushed writes.
    pub fn export_metrics(self: &Arc<Self>) {
        let of_node = |metric: Metric<IntGauge>, read: fn(&Self) -> u64| {
            let node = Arc::downgrade(self);
            metric.sample(move || node.upgrade().map_or(0, |node| read(&node)));
        };
        of_node(catalog::LOCAL_SHARDS, |node| node.shards.read().len() as u64);
        of_node(catalog::TRANSLOG_BYTES, |node| node.volumes.working().map(|volume| volume.log_bytes()).sum());
        of_node(catalog::WRITE_BUFFER_BYTES, |node| {
            node.upkeep.sum_unsettled(|stats| (stats.open_bytes + stats.sealed_bytes) as u64)
        });
        of_node(catalog::REPLICATION_LAG_OPERATIONS, |node| {
            node.upkeep.sum_unsettled(|stats| stats.operations.saturating_sub(stats.committed_operations))
        });
        let (node, bytes) = (Arc::downgrade(self), catalog::CACHE_BYTES.register());
        shoal_metrics::before_scrape(move || {
            let Some((requests, filters)) = node.upgrade().map(|node| node.searches.cache_usage()) else { return };
            bytes.with_label_values(&["request"]).set(requests as i64);
            bytes.with_label_values(&["filter"]).set(filters.bytes as i64);
            for (counter, total) in METRICS.filter_cache.iter().zip([filters.misses, filters.hits]) {
                counter.inc_by(total.saturating_sub(counter.get()));
            }
        });
    }
}
