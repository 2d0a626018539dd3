//! Each number that shards report, with its names in `_stats` and in `_cat`.

use shoal_rpc::shards::ShardStats;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::admin) enum Unit {
    Count,
    Bytes,
    Nanos,
}
use Unit::{Bytes, Count, Nanos};

pub(in crate::admin) struct Stat {
    pub section: &'static str,
    /// Without `_in_bytes` or `_in_millis`.
    pub key: &'static str,
    pub unit: Unit,
    /// The name of its column and then the aliases, with commas between. Empty if it has no column.
    pub column: &'static str,
    pub read: fn(&ShardStats) -> u64,
}

const fn stat(
    section: &'static str,
    key: &'static str,
    unit: Unit,
    column: &'static str,
    read: fn(&ShardStats) -> u64,
) -> Stat {
    Stat { section, key, unit, column, read }
}

#[rustfmt::skip]
pub(in crate::admin) const STATS: &[Stat] = &[
    stat("docs", "count", Count, "docs.count,dc,docsCount", |s| s.docs),
    stat("docs", "deleted", Count, "docs.deleted,dd,docsDeleted", |s| s.deleted_docs),
    stat("store", "size", Bytes, "store.size,ss,storeSize", |s| s.store_bytes),
    // A recovery sets no space aside.
    stat("store", "reserved", Bytes, "", |_| 0),
    stat("indexing", "index_total", Count, "indexing.index_total,iito,indexingIndexTotal", |s| s.index.count),
    stat("indexing", "index_time", Nanos, "indexing.index_time,iiti,indexingIndexTime", |s| s.index.nanos),
    stat("indexing", "index_failed", Count, "indexing.index_failed,iif,indexingIndexFailed", |s| s.index_failed),
    stat("indexing", "delete_total", Count, "indexing.delete_total,idto,indexingDeleteTotal", |s| s.delete.count),
    stat("indexing", "delete_time", Nanos, "indexing.delete_time,idti,indexingDeleteTime", |s| s.delete.nanos),
    stat("indexing", "noop_update_total", Count, "", |s| s.noop_updates),
    stat("get", "total", Count, "get.total,gto,getTotal", |s| s.get_found.count + s.get_missing.count),
    stat("get", "time", Nanos, "get.time,gti,getTime", |s| s.get_found.nanos + s.get_missing.nanos),
    stat("get", "exists_total", Count, "get.exists_total,geto,getExistsTotal", |s| s.get_found.count),
    stat("get", "exists_time", Nanos, "get.exists_time,geti,getExistsTime", |s| s.get_found.nanos),
    stat("get", "missing_total", Count, "get.missing_total,gmto,getMissingTotal", |s| s.get_missing.count),
    stat("get", "missing_time", Nanos, "get.missing_time,gmti,getMissingTime", |s| s.get_missing.nanos),
    stat("search", "query_total", Count, "search.query_total,sqto,searchQueryTotal", |s| s.query.count),
    stat("search", "query_time", Nanos, "search.query_time,sqti,searchQueryTime", |s| s.query.nanos),
    stat("search", "fetch_total", Count, "search.fetch_total,sfto,searchFetchTotal", |s| s.fetch.count),
    stat("search", "fetch_time", Nanos, "search.fetch_time,sfti,searchFetchTime", |s| s.fetch.nanos),
    stat("search", "open_contexts", Count, "search.open_contexts,so,searchOpenContexts", |s| s.search.scrolls.open + s.search.points.open),
    stat("search", "scroll_total", Count, "search.scroll_total,scto,searchScrollTotal", |s| s.search.scrolls.closed.count),
    stat("search", "scroll_time", Nanos, "search.scroll_time,scti,searchScrollTime", |s| s.search.scrolls.closed.nanos),
    stat("search", "scroll_current", Count, "search.scroll_current,scc,searchScrollCurrent", |s| s.search.scrolls.open),
    stat("search", "point_in_time_total", Count, "search.point_in_time_total", |s| s.search.points.closed.count),
    stat("search", "point_in_time_time", Nanos, "search.point_in_time_time", |s| s.search.points.closed.nanos),
    stat("search", "point_in_time_current", Count, "search.point_in_time_current", |s| s.search.points.open),
    stat("search", "suggest_total", Count, "suggest.total,suto,suggestTotal", |s| s.search.suggest.count),
    stat("search", "suggest_time", Nanos, "suggest.time,suti,suggestTime", |s| s.search.suggest.nanos),
    stat("request_cache", "memory_size", Bytes, "request_cache.memory_size,rcm", |s| s.search.cache_bytes),
    stat("request_cache", "evictions", Count, "request_cache.evictions,rce", |s| s.search.cache_evictions),
    stat("request_cache", "hit_count", Count, "request_cache.hit_count,rchc", |s| s.search.cache_hits),
    stat("request_cache", "miss_count", Count, "request_cache.miss_count,rcmc", |s| s.search.cache_misses),
    stat("merges", "total", Count, "merges.total,mt,mergesTotal", |s| s.merge.count),
    stat("merges", "total_time", Nanos, "merges.total_time,mtt,mergesTotalTime", |s| s.merge.nanos),
    stat("merges", "total_docs", Count, "merges.total_docs,mtd,mergesTotalDocs", |s| s.merged_docs),
    stat("merges", "total_size", Bytes, "merges.total_size,mts,mergesTotalSize", |s| s.merged_bytes),
    stat("refresh", "total", Count, "refresh.total,rto,refreshTotal", |s| s.refresh.count),
    stat("refresh", "total_time", Nanos, "refresh.time,rti,refreshTime", |s| s.refresh.nanos),
    stat("flush", "total", Count, "flush.total,ft,flushTotal", |s| s.flush.count),
    stat("flush", "total_time", Nanos, "flush.total_time,ftt,flushTotalTime", |s| s.flush.nanos),
    // Nothing is warmed: a segment is ready as it is opened.
    stat("warmer", "current", Count, "warmer.current,wc,warmerCurrent", |_| 0),
    stat("warmer", "total", Count, "warmer.total,wto,warmerTotal", |_| 0),
    stat("warmer", "total_time", Nanos, "warmer.total_time,wtt,warmerTotalTime", |_| 0),
    stat("query_cache", "memory_size", Bytes, "query_cache.memory_size,qcm,queryCacheMemory", |s| s.cached_filter_bytes),
    stat("query_cache", "cache_size", Count, "", |s| s.cached_filters),
    stat("fielddata", "memory_size", Bytes, "fielddata.memory_size,fm,fielddataMemory", |s| s.fielddata.values().sum()),
    // Field data lives as long as its segment.
    stat("fielddata", "evictions", Count, "fielddata.evictions,fe,fielddataEvictions", |_| 0),
    stat("completion", "size", Bytes, "completion.size,cs,completionSize", |s| s.completion.values().sum()),
    stat("recovery", "current_as_source", Count, "", |s| s.recoveries_as_source),
    stat("recovery", "current_as_target", Count, "", |s| s.recoveries_as_target),
    stat("recovery", "throttle_time", Nanos, "", |s| s.recovery_throttled_millis * 1_000_000),
    stat("segments", "count", Count, "segments.count,sc,segmentsCount", |s| s.segments),
    stat("segments", "index_writer_memory", Bytes, "segments.index_writer_memory,siwm", |s| s.buffered_bytes),
    stat("translog", "operations", Count, "", |s| s.translog_operations),
    stat("translog", "size", Bytes, "", |s| s.translog_bytes),
    stat("translog", "uncommitted_operations", Count, "", |s| s.translog_operations),
    stat("translog", "uncommitted_size", Bytes, "", |s| s.translog_bytes),
];
