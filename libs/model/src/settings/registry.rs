//! Every index setting that Shoal knows of. Names here lack the `index.` prefix.

use serde_json::Value;

use super::allocation::{ALLOCATION_MODES, AutoExpand, REBALANCE_MODES};
use super::kind::Kind::{self, ActiveCopies, Any, Bytes, Decimal, Flag, Integer, OneOf, Time, TimeOrOff};
use super::kind::text_of;
use super::reference::{Entry, Reference};
use super::slow_log::parse_source_length;
use crate::{Error, ErrorKind, KeySpace, Result, described};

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

const IMPLEMENTED: &[(Setting, &str)] = described! {
    /// How often a copy may fail to start before the master gives up on it.
    ("allocation.max_retries", Dynamic, COUNT, "5"),
    /// The most tokens that `_analyze` gives.
    ("analyze.max_token_count", Dynamic, POSITIVE, "10000"),
    /// A range such as `0-1` or `0-all`, within which the replicas follow the number of data nodes.
    ("auto_expand_replicas", Dynamic, Kind::Parsed(|text| text.parse::<AutoExpand>().map(drop)), "false"),
    /// Refuses reading and changing the metadata.
    ("blocks.metadata", Dynamic, Flag, "false"),
    /// Refuses reads.
    ("blocks.read", Dynamic, Flag, "false"),
    /// Refuses writes and changes of metadata.
    ("blocks.read_only", Dynamic, Flag, "false"),
    /// The same, but the index can be deleted.
    ("blocks.read_only_allow_delete", Dynamic, Flag, "false"),
    /// Refuses writes.
    ("blocks.write", Dynamic, Flag, "false"),
    /// How long the change feed keeps deletes and replaced documents.
    ("changes.retention", Dynamic, Time(0), "12h"),
    /// The most of those that a shard keeps.
    ("changes.retention_size", Dynamic, Bytes(0), "256mb"),
    /// The age at which a segment goes to the bucket.
    ("cold_after", Dynamic, TimeOrOff, "-1"),
    /// Milliseconds since 1970, in place of the real time of creation.
    ("creation_date", Static, Integer(-1, 253_402_207_199_999), "-1"),
    /// The ingest pipeline of writes that name none.
    ("default_pipeline", Dynamic, Any, "_none"),
    /// The ingest pipeline that runs after any other.
    ("final_pipeline", Dynamic, Any, "_none"),
    /// How long the version of a deleted document is remembered.
    ("gc_deletes", Dynamic, TimeOrOff, "60s"),
    /// The most characters of a value that are analyzed for highlighting.
    ("highlight.max_analyzed_offset", Dynamic, POSITIVE, "1000000"),
    /// Whether wildcards pass the index over.
    ("hidden", Dynamic, Flag, "false"),
    /// The least severe level of slow writes that is logged.
    ("indexing.slowlog.level", Dynamic, SEVERITY, "TRACE"),
    /// How many characters of a document the slow log shows.
    ("indexing.slowlog.source", Dynamic, Kind::Parsed(|text| parse_source_length(text).map(drop)), "1000"),
    /// A write that takes this long on a shard is logged at this level.
    ("indexing.slowlog.threshold.index.warn", Dynamic, TimeOrOff, "-1"),
    /// A write that takes this long on a shard is logged at this level.
    ("indexing.slowlog.threshold.index.info", Dynamic, TimeOrOff, "-1"),
    /// A write that takes this long on a shard is logged at this level.
    ("indexing.slowlog.threshold.index.debug", Dynamic, TimeOrOff, "-1"),
    /// A write that takes this long on a shard is logged at this level.
    ("indexing.slowlog.threshold.index.trace", Dynamic, TimeOrOff, "-1"),
    /// Whether a numeric field takes strings and cuts fractions.
    ("mapping.coerce", Static, Flag, "true"),
    /// The most objects within each other.
    ("mapping.depth.limit", Dynamic, Integer(1, i64::MAX), "20"),
    /// The longest name of a field.
    ("mapping.field_name_length.limit", Dynamic, Integer(1, i64::MAX), "9223372036854775807"),
    /// Whether a value that does not fit its field is left out, instead of failing the document.
    ("mapping.ignore_malformed", Static, Flag, "false"),
    /// The most `nested` fields.
    ("mapping.nested_fields.limit", Dynamic, Integer(0, i64::MAX), "50"),
    /// The most nested objects in one document.
    ("mapping.nested_objects.limit", Dynamic, Integer(0, i64::MAX), "10000"),
    /// The most fields, subfields, aliases and objects.
    ("mapping.total_fields.limit", Dynamic, Integer(0, i64::MAX), "1000"),
    /// The most filters of an `adjacency_matrix`.
    ("max_adjacency_matrix_filters", Dynamic, Integer(2, i32::MAX as i64), "100"),
    /// The most `docvalue_fields` of a search.
    ("max_docvalue_fields_search", Dynamic, COUNT, "100"),
    /// The most `from` plus `size` of inner hits and `top_hits`.
    ("max_inner_result_window", Dynamic, POSITIVE, "100"),
    /// The largest `window_size` of a rescore.
    ("max_rescore_window", Dynamic, POSITIVE, "10000"),
    /// The most between `min_gram` and `max_gram`.
    ("max_ngram_diff", Dynamic, COUNT, "1"),
    /// The most `from` plus `size` of a search.
    ("max_result_window", Dynamic, POSITIVE, "10000"),
    /// The most between the least and the greatest size of a shingle.
    ("max_shingle_diff", Dynamic, COUNT, "3"),
    /// The most `script_fields` of a search.
    ("max_script_fields", Dynamic, COUNT, "32"),
    /// The most slices of a point in time.
    ("max_slices_per_pit", Dynamic, POSITIVE, "1024"),
    /// The most slices of a scroll.
    ("max_slices_per_scroll", Dynamic, POSITIVE, "1024"),
    /// The longest regular expression in a query.
    ("max_regex_length", Dynamic, POSITIVE, "1000"),
    /// Whether the filter cache serves the index.
    ("queries.cache.enabled", Static, Flag, "true"),
    /// The most terms of a `terms` query.
    ("max_terms_count", Dynamic, POSITIVE, "65536"),
    /// The percentage of deleted documents that calls for a merge.
    ("merge.policy.deletes_pct_allowed", Dynamic, Decimal(5.0, 50.0), "20.0"),
    /// Smaller segments count as this large when merges are chosen.
    ("merge.policy.floor_segment", Dynamic, Bytes(1), "2mb"),
    /// The largest segment that a background merge makes.
    ("merge.policy.max_merged_segment", Dynamic, Bytes(0), "5gb"),
    /// How many segments of similar size call for a merge.
    ("merge.policy.segments_per_tier", Dynamic, Decimal(2.0, INT_MAX as f64), "10.0"),
    /// The copies of each shard besides its primary.
    ("number_of_replicas", Dynamic, COUNT, "1"),
    /// A multiple of the shards, which decides how the index can be split.
    ("number_of_routing_shards", Static, POSITIVE, "1"),
    /// A new number reshards the index.
    ("number_of_shards", Static, Integer(1, KeySpace::MOST_SHARDS as i64), "1"),
    /// The old name of the next one.
    ("opendistro.index_state_management.rollover_alias", Dynamic, Any, ""),
    /// The alias that a lifecycle policy rolls over.
    ("plugins.index_state_management.rollover_alias", Dynamic, Any, ""),
    /// Whether a lifecycle policy passes over its rollover.
    ("plugins.index_state_management.rollover_skip", Dynamic, Flag, "false"),
    /// A higher one recovers first.
    ("priority", Dynamic, COUNT, "1"),
    /// The fields of a query string that names none.
    ("query.default_field", Dynamic, Any, "*"),
    /// How soon a write can be found by a search.
    ("refresh_interval", Dynamic, TimeOrOff, "1s"),
    /// Whether the request cache serves the index.
    ("requests.cache.enable", Dynamic, Flag, "true"),
    /// How long the old shards stay after a rebuild.
    ("resharding.keep_previous", Dynamic, Time(1000), "1h"),
    /// The average size at which the shards double. Zero is off.
    ("resharding.target_shard_size", Dynamic, Bytes(0), "0b"),
    /// Which copies may be placed.
    ("routing.allocation.enable", Dynamic, ALLOCATION_MODES, "all"),
    /// Patterns of an attribute that a node must not match.
    ("routing.allocation.exclude.*", Dynamic, Any, ""),
    /// Patterns of an attribute, of which a node must match one.
    ("routing.allocation.include.*", Dynamic, Any, ""),
    /// Patterns of an attribute that a node must match.
    ("routing.allocation.require.*", Dynamic, Any, ""),
    /// The most copies of the index on one node.
    ("routing.allocation.total_shards_per_node", Dynamic, LIMIT, "-1"),
    /// Which copies balancing may move.
    ("routing.rebalance.enable", Dynamic, REBALANCE_MODES, "all"),
    /// How many shards one routing value spreads over.
    ("routing_partition_size", Static, Integer(1, 1024), "1"),
    /// The search pipeline of searches that name none.
    ("search.default_pipeline", Dynamic, Any, "_none"),
    /// The least severe level of slow searches that is logged.
    ("search.slowlog.level", Dynamic, SEVERITY, "TRACE"),
    /// A fetch phase that takes this long on a shard is logged at this level.
    ("search.slowlog.threshold.fetch.warn", Dynamic, TimeOrOff, "-1"),
    /// A fetch phase that takes this long on a shard is logged at this level.
    ("search.slowlog.threshold.fetch.info", Dynamic, TimeOrOff, "-1"),
    /// A fetch phase that takes this long on a shard is logged at this level.
    ("search.slowlog.threshold.fetch.debug", Dynamic, TimeOrOff, "-1"),
    /// A fetch phase that takes this long on a shard is logged at this level.
    ("search.slowlog.threshold.fetch.trace", Dynamic, TimeOrOff, "-1"),
    /// A query phase that takes this long on a shard is logged at this level.
    ("search.slowlog.threshold.query.warn", Dynamic, TimeOrOff, "-1"),
    /// A query phase that takes this long on a shard is logged at this level.
    ("search.slowlog.threshold.query.info", Dynamic, TimeOrOff, "-1"),
    /// A query phase that takes this long on a shard is logged at this level.
    ("search.slowlog.threshold.query.debug", Dynamic, TimeOrOff, "-1"),
    /// A query phase that takes this long on a shard is logged at this level.
    ("search.slowlog.threshold.query.trace", Dynamic, TimeOrOff, "-1"),
    /// Whether the segments are on the volumes or in the bucket.
    ("tier", Dynamic, OneOf(&["hot", "cold"]), "hot"),
    /// Whether the log is synced before a write is acknowledged.
    ("translog.durability", Dynamic, OneOf(&["request", "async"]), "REQUEST"),
    /// The age of unflushed writes that calls for a flush.
    ("translog.flush_threshold_age", Dynamic, Time(100), "60s"),
    /// The size of unflushed writes that calls for a flush.
    ("translog.flush_threshold_size", Dynamic, Bytes(56), "512mb"),
    /// How often the log of an `async` index is synced.
    ("translog.sync_interval", Dynamic, Time(100), "5s"),
    /// How long a lost node is awaited before its copies are made anew.
    ("unassigned.node_left.delayed_timeout", Dynamic, Time(0), "1m"),
    /// How many copies must be active before a write begins.
    ("write.wait_for_active_shards", Dynamic, ActiveCopies, "1"),
};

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
    implemented().find(|(name, ..)| *name == short).map(|(.., default)| default)
}

pub(super) fn implemented() -> impl Iterator<Item = Setting> {
    IMPLEMENTED.iter().map(|(setting, _)| *setting)
}

pub fn index_reference() -> Reference {
    let entry = |((short, scope, kind, default), meaning): &(Setting, &'static str)| {
        let name = format!("index.{short}");
        let changes = match scope {
            Dynamic => "at any time",
            Static if *short == "number_of_shards" => "at any time",
            Static if is_final(&name) => "never",
            Static => "while closed",
        };
        Entry { name, takes: kind.to_string(), default, changes, meaning }
    };
    Reference {
        implemented: IMPLEMENTED.iter().map(entry).collect(),
        ignored: TUNING.iter().map(|(short, ..)| format!("index.{short}")).collect(),
        refused: UNSUPPORTED.iter().map(|(short, only)| (format!("index.{short}"), *only)).collect(),
    }
}

fn accepted() -> impl Iterator<Item = (&'static str, Scope, Kind)> {
    implemented().map(|(name, scope, kind, _)| (name, scope, kind)).chain(TUNING.iter().copied())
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
