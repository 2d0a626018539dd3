//! Every index setting that Shoal knows of. Names here lack the `index.` prefix.

use serde_json::Value;

use super::allocation::{ALLOCATION_MODES, AutoExpand, REBALANCE_MODES};
use super::kind::Kind::{self, ActiveCopies, Any, Bytes, Decimal, Flag, Integer, OneOf, Time, TimeOrOff};
use super::kind::text_of;
use super::slow_log::parse_source_length;
use crate::{Error, ErrorKind, KeySpace, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// Changes only while the index is closed, and not even then if it is among the [`FINAL`].
    Static,
    Dynamic,
}
use Scope::{Dynamic, Static};

/// A name, when it can be set, its type, and its default.
type Setting = (&'static str, Scope, Kind, &'static str);

pub(super) const INT_MAX: i64 = i32::MAX as i64;
pub(super) const COUNT: Kind = Integer(0, INT_MAX);
pub(super) const POSITIVE: Kind = Integer(1, INT_MAX);
/// `-1` is none.
pub(super) const LIMIT: Kind = Integer(-1, INT_MAX);
const SEVERITY: Kind = OneOf(&["warn", "info", "debug", "trace"]);

pub(super) const IMPLEMENTED: &[Setting] = &[
    ("allocation.max_retries", Dynamic, COUNT, "5"),
    ("analyze.max_token_count", Dynamic, POSITIVE, "10000"),
    ("auto_expand_replicas", Dynamic, Kind::Parsed(|text| text.parse::<AutoExpand>().map(drop)), "false"),
    ("blocks.metadata", Dynamic, Flag, "false"),
    ("blocks.read", Dynamic, Flag, "false"),
    ("blocks.read_only", Dynamic, Flag, "false"),
    ("blocks.read_only_allow_delete", Dynamic, Flag, "false"),
    ("blocks.write", Dynamic, Flag, "false"),
    ("changes.retention", Dynamic, Time(0), "12h"),
    ("changes.retention_size", Dynamic, Bytes(0), "256mb"),
    ("cold_after", Dynamic, TimeOrOff, "-1"),
    ("creation_date", Static, Integer(-1, 253_402_207_199_999), "-1"),
    ("default_pipeline", Dynamic, Any, "_none"),
    ("final_pipeline", Dynamic, Any, "_none"),
    ("gc_deletes", Dynamic, TimeOrOff, "60s"),
    ("highlight.max_analyzed_offset", Dynamic, POSITIVE, "1000000"),
    ("hidden", Dynamic, Flag, "false"),
    ("indexing.slowlog.level", Dynamic, SEVERITY, "TRACE"),
    ("indexing.slowlog.source", Dynamic, Kind::Parsed(|text| parse_source_length(text).map(drop)), "1000"),
    ("indexing.slowlog.threshold.index.warn", Dynamic, TimeOrOff, "-1"),
    ("indexing.slowlog.threshold.index.info", Dynamic, TimeOrOff, "-1"),
    ("indexing.slowlog.threshold.index.debug", Dynamic, TimeOrOff, "-1"),
    ("indexing.slowlog.threshold.index.trace", Dynamic, TimeOrOff, "-1"),
    ("mapping.coerce", Static, Flag, "true"),
    ("mapping.depth.limit", Dynamic, Integer(1, i64::MAX), "20"),
    ("mapping.field_name_length.limit", Dynamic, Integer(1, i64::MAX), "9223372036854775807"),
    ("mapping.ignore_malformed", Static, Flag, "false"),
    ("mapping.nested_fields.limit", Dynamic, Integer(0, i64::MAX), "50"),
    ("mapping.nested_objects.limit", Dynamic, Integer(0, i64::MAX), "10000"),
    ("mapping.total_fields.limit", Dynamic, Integer(0, i64::MAX), "1000"),
    ("max_adjacency_matrix_filters", Dynamic, Integer(2, i32::MAX as i64), "100"),
    ("max_docvalue_fields_search", Dynamic, COUNT, "100"),
    ("max_inner_result_window", Dynamic, POSITIVE, "100"),
    ("max_rescore_window", Dynamic, POSITIVE, "10000"),
    ("max_ngram_diff", Dynamic, COUNT, "1"),
    ("max_result_window", Dynamic, POSITIVE, "10000"),
    ("max_shingle_diff", Dynamic, COUNT, "3"),
    ("max_script_fields", Dynamic, COUNT, "32"),
    ("max_slices_per_pit", Dynamic, POSITIVE, "1024"),
    ("max_slices_per_scroll", Dynamic, POSITIVE, "1024"),
    ("max_regex_length", Dynamic, POSITIVE, "1000"),
    ("queries.cache.enabled", Static, Flag, "true"),
    ("max_terms_count", Dynamic, POSITIVE, "65536"),
    ("merge.policy.deletes_pct_allowed", Dynamic, Decimal(5.0, 50.0), "20.0"),
    ("merge.policy.floor_segment", Dynamic, Bytes(1), "2mb"),
    ("merge.policy.max_merged_segment", Dynamic, Bytes(0), "5gb"),
    ("merge.policy.segments_per_tier", Dynamic, Decimal(2.0, INT_MAX as f64), "10.0"),
    ("number_of_replicas", Dynamic, COUNT, "1"),
    ("number_of_routing_shards", Static, POSITIVE, "1"),
    ("number_of_shards", Static, Integer(1, KeySpace::MOST_SHARDS as i64), "1"),
    ("opendistro.index_state_management.rollover_alias", Dynamic, Any, ""),
    ("plugins.index_state_management.rollover_alias", Dynamic, Any, ""),
    ("plugins.index_state_management.rollover_skip", Dynamic, Flag, "false"),
    ("priority", Dynamic, COUNT, "1"),
    ("query.default_field", Dynamic, Any, "*"),
    ("refresh_interval", Dynamic, TimeOrOff, "1s"),
    ("requests.cache.enable", Dynamic, Flag, "true"),
    ("resharding.keep_previous", Dynamic, Time(1000), "1h"),
    ("resharding.target_shard_size", Dynamic, Bytes(0), "0b"),
    ("routing.allocation.enable", Dynamic, ALLOCATION_MODES, "all"),
    ("routing.allocation.exclude.*", Dynamic, Any, ""),
    ("routing.allocation.include.*", Dynamic, Any, ""),
    ("routing.allocation.require.*", Dynamic, Any, ""),
    ("routing.allocation.total_shards_per_node", Dynamic, LIMIT, "-1"),
    ("routing.rebalance.enable", Dynamic, REBALANCE_MODES, "all"),
    ("routing_partition_size", Static, Integer(1, 1024), "1"),
    ("search.default_pipeline", Dynamic, Any, "_none"),
    ("search.slowlog.level", Dynamic, SEVERITY, "TRACE"),
    ("search.slowlog.threshold.fetch.warn", Dynamic, TimeOrOff, "-1"),
    ("search.slowlog.threshold.fetch.info", Dynamic, TimeOrOff, "-1"),
    ("search.slowlog.threshold.fetch.debug", Dynamic, TimeOrOff, "-1"),
    ("search.slowlog.threshold.fetch.trace", Dynamic, TimeOrOff, "-1"),
    ("search.slowlog.threshold.query.warn", Dynamic, TimeOrOff, "-1"),
    ("search.slowlog.threshold.query.info", Dynamic, TimeOrOff, "-1"),
    ("search.slowlog.threshold.query.debug", Dynamic, TimeOrOff, "-1"),
    ("search.slowlog.threshold.query.trace", Dynamic, TimeOrOff, "-1"),
    ("tier", Dynamic, OneOf(&["hot", "cold"]), "hot"),
    ("translog.durability", Dynamic, OneOf(&["request", "async"]), "REQUEST"),
    ("translog.flush_threshold_age", Dynamic, Time(100), "60s"),
    ("translog.flush_threshold_size", Dynamic, Bytes(56), "512mb"),
    ("translog.sync_interval", Dynamic, Time(100), "5s"),
    ("unassigned.node_left.delayed_timeout", Dynamic, Time(0), "1m"),
    ("write.wait_for_active_shards", Dynamic, ActiveCopies, "1"),
];

/// These tune parts of Lucene or OpenSearch that Shoal does not have. They are checked and kept, and change nothing.
const TUNING: &[(&str, Scope, Kind)] = &[
    ("auto_force_merge.enabled", Dynamic, Flag),
    ("check_pending_flush.enabled", Static, Flag),
    ("codec", Static, OneOf(&["default", "lz4", "best_compression", "zlib", "zstd", "zstd_no_dict"])),
    ("codec.compression_level", Static, Integer(1, 6)),
    ("compound_format", Dynamic, Any),
    ("fielddata.cache", Static, OneOf(&["node", "none"])),
    ("flush_after_merge", Dynamic, Any),
    ("force_memory_term_dictionary", Static, Flag),
    ("indexing.slowlog.reformat", Dynamic, Flag),
    ("load_fixed_bitset_filters_eagerly", Static, Flag),
    ("max_refresh_listeners", Dynamic, COUNT),
    ("merge.log_byte_size_policy.*", Dynamic, Any),
    ("merge.policy", Static, OneOf(&["default", "tiered", "log_byte_size"])),
    ("merge.policy.expunge_deletes_allowed", Dynamic, Decimal(0.0, 100.0)),
    ("merge.policy.max_merge_at_once", Dynamic, Integer(2, INT_MAX)),
    ("merge.policy.reclaim_deletes_weight", Dynamic, Decimal(0.0, f64::MAX)),
    ("merge.scheduler.auto_throttle", Dynamic, Flag),
    ("merge.scheduler.max_force_merge_mb_per_sec", Dynamic, Any),
    ("merge.scheduler.max_merge_count", Dynamic, POSITIVE),
    ("merge.scheduler.max_thread_count", Dynamic, POSITIVE),
    ("merge_on_flush.*", Dynamic, Any),
    ("optimize_auto_generated_id", Static, Flag),
    ("optimize_doc_id_lookup.*", Dynamic, Any),
    ("search.concurrent.max_slice_count", Dynamic, COUNT),
    ("search.concurrent_segment_search.enabled", Dynamic, Flag),
    ("search.concurrent_segment_search.mode", Dynamic, OneOf(&["all", "auto", "none"])),
    ("search.idle.after", Dynamic, Time(0)),
    ("soft_deletes.retention.operations", Dynamic, Integer(0, i64::MAX)),
    ("soft_deletes.retention_lease.period", Dynamic, Time(0)),
    ("store.fs.fs_lock", Static, OneOf(&["native", "simple"])),
    ("store.hybrid.nio.extensions", Static, Any),
    ("store.preload", Static, Any),
    ("store.stats_refresh_interval", Static, TimeOrOff),
    ("store.type", Static, OneOf(&["", "fs", "hybridfs", "mmapfs", "niofs"])),
    ("translog.generation_threshold_size", Dynamic, Bytes(56)),
    ("translog.retention.age", Dynamic, TimeOrOff),
    ("translog.retention.size", Dynamic, Any),
    ("unreferenced_file_cleanup.enabled", Dynamic, Flag),
    ("use_compound_file", Dynamic, Flag),
    ("warmer.enabled", Dynamic, Flag),
];

/// OpenSearch has these and Shoal does not. Each is refused, except with the value that says what Shoal does anyway,
/// which tools send when they copy an index's settings.
const UNSUPPORTED: &[(&str, Option<&str>)] = &[
    ("aggregation.streaming.*", None),
    ("allocation.existing_shards_allocator", Some("gateway_allocator")),
    ("append_only.enabled", Some("false")),
    ("auto_expand_search_replicas", Some("false")),
    ("blocks.search_only", Some("false")),
    ("composite_index", Some("false")),
    ("composite_index.*", None),
    ("context_aware.*", None),
    ("data_path", None),
    ("derived_source.enabled", Some("false")),
    ("format", Some("0")),
    ("ingestion_source.*", None),
    ("knn", Some("false")),
    ("knn.*", None),
    ("mapper.dynamic", Some("true")),
    ("number_of_search_replicas", Some("0")),
    ("percolator.map_unmapped_fields_as_text", Some("false")),
    ("periodic_flush_interval", Some("-1")),
    ("plugins.*", None),
    ("query.derived_field.enabled", None),
    ("query.max_nested_depth", Some("20")),
    ("query.parse.allow_unmapped_fields", Some("true")),
    ("query_string.lenient", Some("false")),
    ("remote_store.*", None),
    ("replication.type", Some("DOCUMENT")),
    ("routing.allocation.*", None),
    ("search.star_tree_index.enabled", None),
    ("search.throttled", Some("false")),
    ("searchable_snapshot.*", None),
    ("shard.check_on_startup", Some("false")),
    ("soft_deletes.enabled", Some("true")),
];

/// Fixed when the index is created.
const FINAL: &[&str] = &[
    "index.creation_date",
    "index.number_of_routing_shards",
    "index.number_of_shards",
    "index.routing_partition_size",
    "index.sort.*",
];

pub fn is_final(name: &str) -> bool {
    FINAL.iter().any(|pattern| matches(pattern, name))
}

/// Shown with an index's settings, and never set by a client.
pub(super) const PRIVATE: &[&str] =
    &["index.blocks.flood_stage", "index.uuid", "index.version.created", "index.version.upgraded"];

/// Checks a value, which may be null, and says when the setting can be changed.
pub(super) fn check(name: &str, value: &Value) -> Result<Scope> {
    let short = name.strip_prefix("index.").unwrap_or(name);
    let matches = |pattern: &str| matches(pattern, short);
    // These are checked when the mapping is built.
    if ["analysis.*", "similarity.*", "sort.field", "sort.missing", "sort.mode", "sort.order"].into_iter().any(matches)
    {
        return Ok(Static);
    }
    if let Some((_, scope, kind)) = accepted().find(|(pattern, ..)| matches(pattern)) {
        return if value.is_null() { Ok(scope) } else { kind.check(name, value).map(|()| scope) };
    }
    let (_, only) = UNSUPPORTED.iter().find(|(pattern, _)| matches(pattern)).ok_or_else(|| unknown(name))?;
    check_unsupported(name, value, *only).map(|()| Dynamic)
}

/// A pattern has at most one `*`.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
}

pub(super) fn check_unsupported(name: &str, value: &Value, only: Option<&str>) -> Result<()> {
    match only {
        _ if value.is_null() => Ok(()),
        Some(only) if only.eq_ignore_ascii_case(&text_of(value)) => Ok(()),
        Some(only) => Err(Error::unsupported(format!("setting [{name}] with a value other than [{only}]"))),
        None => Err(Error::unsupported(format!("setting [{name}]"))),
    }
}

pub(super) fn default_of(short: &str) -> Option<&'static str> {
    IMPLEMENTED.iter().find(|(name, ..)| *name == short).map(|(.., default)| *default)
}

fn accepted() -> impl Iterator<Item = (&'static str, Scope, Kind)> {
    IMPLEMENTED.iter().map(|(name, scope, kind, _)| (*name, *scope, *kind)).chain(TUNING.iter().copied())
}

fn unknown(name: &str) -> Error {
    let mut similar: Vec<(f64, String)> = (accepted().map(|(short, ..)| format!("index.{short}")))
        .map(|known| (strsim::normalized_levenshtein(name, &known), known))
        .filter(|(likeness, _)| *likeness > 0.7)
        .collect();
    similar.sort_by(|a, b| b.0.total_cmp(&a.0));
    let similar: Vec<String> = similar.into_iter().map(|(_, known)| known).collect();
    let advice = match similar.as_slice() {
        [] => "please check that any required plugins are installed, or check the breaking changes documentation for \
               removed settings"
            .to_owned(),
        [one] => format!("did you mean [{one}]?"),
        several => format!("did you mean any of [{}]?", several.join(", ")),
    };
    Error::new(ErrorKind::Settings, format!("unknown setting [{name}] {advice}"))
}
