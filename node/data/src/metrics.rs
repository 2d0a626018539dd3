//! What all the shards of a data node have done, for Prometheus.

use std::sync::{Arc, LazyLock};

use shoal_metrics::{Histogram, IntCounter, IntGaugeVec, counter, counters_for, gauges, sample, timer};

use crate::DataNode;

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let help = "Documents that this node's copies have indexed.";
    let [indexed_as_primary, indexed_as_replica] =
        counters_for("indexed_documents_total", help, "copy", ["primary", "replica"]);
    let help = "Recoveries of replicas onto this node that have reached their last stage, or failed.";
    let [recoveries_done, recoveries_failed] = counters_for("recoveries_total", help, "outcome", ["done", "failed"]);
    let lookups = shoal_metrics::counters("cache_lookups_total", "Lookups in a cache.", &["cache", "outcome"]);
    Metrics {
        indexed_as_primary,
        indexed_as_replica,
        recoveries_done,
        recoveries_failed,
        recovered_bytes: counter("recovered_bytes_total", "Bytes of segments that recoveries have copied here."),
        commit_wait: timer("replication_wait_seconds", "From logging a write to its sync on every in-sync copy."),
        query: timer("shard_query_seconds", "The query phase on one shard."),
        fetch: timer("shard_fetch_seconds", "The fetch phase on one shard."),
        refresh: timer("refresh_seconds", "A refresh of one shard."),
        flush: timer("flush_seconds", "A flush of one or more shards."),
        merge: timer("merge_seconds", "A merge."),
        merged_bytes: counter("merged_bytes_total", "Bytes of segments that have been merged."),
        request_cache: ["miss", "hit"].map(|outcome| lookups.with_label_values(&["request", outcome])),
        filter_cache: ["miss", "hit"].map(|outcome| lookups.with_label_values(&["filter", outcome])),
        volume_bytes: gauges("volume_bytes", "The space of this node's working volumes together.", &["space"]),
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
        let of_node = |name, help, read: fn(&Self) -> u64| {
            let node = Arc::downgrade(self);
            sample(name, help, move || node.upgrade().map_or(0, |node| read(&node)));
        };
        of_node("local_shards", "Shard copies that are open on this node.", |node| node.shards.read().len() as u64);
        of_node("translog_bytes", "The size of the translogs.", |node| {
            node.volumes.working().map(|volume| volume.log_bytes()).sum()
        });
        of_node("write_buffer_bytes", "Memory held by writes that are in no segment yet.", |node| {
            node.upkeep.sum_unsettled(|stats| (stats.open_bytes + stats.sealed_bytes) as u64)
        });
        of_node("replication_lag_operations", "Logged here, and not known to be on every in-sync copy.", |node| {
            node.upkeep.sum_unsettled(|stats| stats.operations.saturating_sub(stats.committed_operations))
        });
        let (node, bytes) = (Arc::downgrade(self), gauges("cache_bytes", "Memory held by a cache.", &["cache"]));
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
