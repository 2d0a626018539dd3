//! Every dynamic cluster setting that Shoal knows of.

use serde_json::Value;

use super::allocation::{ALLOCATION_MODES, REBALANCE_MODES, Watermark};
use super::kind::Kind::{self, Any, Bytes, Decimal, Flag, Integer, OneOf, Parsed, Time, TimeOrOff};
use super::reference::{Entry, Reference};
use super::registry::{COUNT, INT_MAX, LIMIT, POSITIVE, check_unsupported, matches};
use crate::{Result, described};

const WATERMARK: Kind = Parsed(|text| text.parse::<Watermark>().map(drop));
const REBALANCE_WHEN: Kind = OneOf(&["always", "indices_primaries_active", "indices_all_active"]);
const NO_MASTER_BLOCK: Kind = OneOf(&["metadata_write", "write", "all"]);

/// A name, its type, and its default.
type Setting = (&'static str, Kind, &'static str);

const IMPLEMENTED: &[(Setting, &str)] = described! {
    /// `true`, `false`, or patterns such as `+logs-*,-*`, where the first match decides.
    ("action.auto_create_index", Parsed(super::cluster::check_auto_create), "true"),
    /// Refuses wildcards and `_all` when deleting indices.
    ("action.destructive_requires_name", Flag, "false"),
    /// Refuses indices and replicas past this many copies for each data node.
    ("cluster.max_shards_per_node", POSITIVE, "250000"),
    /// Notes of your own.
    ("cluster.metadata.*", Any, ""),
    /// Another name of the next one.
    ("cluster.no_cluster_manager_block", NO_MASTER_BLOCK, "metadata_write"),
    /// What a node with no master refuses.
    ("cluster.no_master_block", NO_MASTER_BLOCK, "metadata_write"),
    /// When balancing may move copies.
    ("cluster.routing.allocation.allow_rebalance", REBALANCE_WHEN, "indices_all_active"),
    /// The attributes, such as `zone`, over whose values a shard's copies spread.
    ("cluster.routing.allocation.awareness.attributes", Any, ""),
    /// Values that keep their share even while no node has them.
    ("cluster.routing.allocation.awareness.force.*.values", Any, ""),
    /// The size that weighs as much as a copy itself.
    ("cluster.routing.allocation.balance.bytes_per_shard", Bytes(0), "1gb"),
    /// How much a move must narrow the gap between two nodes.
    ("cluster.routing.allocation.balance.threshold", Decimal(0.0, INT_MAX as f64), "1.0"),
    /// The writes a second that weigh as much as a copy itself.
    ("cluster.routing.allocation.balance.writes_per_shard", COUNT, "500"),
    /// Balancing starts no move while this many are under way.
    ("cluster.routing.allocation.cluster_concurrent_rebalance", LIMIT, "2"),
    /// The most recoveries in the cluster.
    ("cluster.routing.allocation.cluster_concurrent_recoveries", LIMIT, "-1"),
    /// Whether the watermarks apply.
    ("cluster.routing.allocation.disk.threshold_enabled", Flag, "true"),
    /// Past this share or size, the indices on a node take no writes.
    ("cluster.routing.allocation.disk.watermark.flood_stage", WATERMARK, "95%"),
    /// Past this, copies move off a node.
    ("cluster.routing.allocation.disk.watermark.high", WATERMARK, "90%"),
    /// Past this, a node gets no more copies.
    ("cluster.routing.allocation.disk.watermark.low", WATERMARK, "85%"),
    /// Which copies may be placed.
    ("cluster.routing.allocation.enable", ALLOCATION_MODES, "all"),
    /// Patterns of an attribute that a node must not match.
    ("cluster.routing.allocation.exclude.*", Any, ""),
    /// Patterns of an attribute, of which a node must match one.
    ("cluster.routing.allocation.include.*", Any, ""),
    /// The most recoveries onto one node.
    ("cluster.routing.allocation.node_concurrent_incoming_recoveries", COUNT, "2"),
    /// The most recoveries from the primaries on one node.
    ("cluster.routing.allocation.node_concurrent_outgoing_recoveries", COUNT, "2"),
    /// The default of the last two.
    ("cluster.routing.allocation.node_concurrent_recoveries", COUNT, "2"),
    /// The most quick recoveries onto one node, which count against no other limit.
    ("cluster.routing.allocation.node_initial_replicas_recoveries", COUNT, "256"),
    /// Patterns of an attribute that a node must match.
    ("cluster.routing.allocation.require.*", Any, ""),
    /// The most copies on one node.
    ("cluster.routing.allocation.total_shards_per_node", LIMIT, "-1"),
    /// Which copies balancing may move.
    ("cluster.routing.rebalance.enable", REBALANCE_MODES, "all"),
    /// The old name of `cluster.no_master_block`.
    ("discovery.zen.no_master_block", NO_MASTER_BLOCK, "metadata_write"),
    /// The rate at which one node copies segments.
    ("indices.recovery.max_bytes_per_sec", Bytes(0), "40mb"),
    /// Whether lifecycle policies run.
    ("plugins.index_state_management.enabled", Flag, "true"),
    /// How often they do: in minutes, or as a time such as `30s`.
    (super::cluster::JOB_INTERVAL, Parsed(|text| super::cluster::parse_job_interval(text).map(drop)), "5"),
    /// How long a deleted index can be restored. Zero turns the bin off.
    ("recycle_bin.retention", Time(0), "24h"),
    /// Whether queries such as `script`, `regexp` and `fuzzy` are allowed.
    ("search.allow_expensive_queries", Flag, "true"),
    /// Whether a search answers though some shards fail.
    ("search.default_allow_partial_results", Flag, "true"),
    /// The timeout of searches that give none.
    ("search.default_search_timeout", TimeOrOff, "-1"),
    /// The most buckets in one answer.
    ("search.max_buckets", COUNT, "65535"),
    /// The longest that a scroll or a point in time may be kept.
    ("search.max_keep_alive", Time(0), "24h"),
};

/// These tune parts of OpenSearch that Shoal does not have. They are checked and kept, and change nothing.
const TUNING: &[(&str, Kind)] = &[
    ("cluster.info.update.interval", Time(0)),
    ("cluster.info.update.timeout", Time(0)),
    ("cluster.max_voting_config_exclusions", POSITIVE),
    ("cluster.routing.allocation.balance.index", Decimal(0.0, f64::MAX)),
    ("cluster.routing.allocation.balance.shard", Decimal(0.0, f64::MAX)),
    ("cluster.routing.allocation.disk.reroute_interval", Time(0)),
    ("cluster.routing.allocation.node_initial_primaries_recoveries", COUNT),
    ("indices.recovery.max_concurrent_file_chunks", Integer(1, 5)),
    ("indices.recovery.max_concurrent_operations", Integer(1, 4)),
    ("plugins.index_state_management.jitter", Decimal(0.0, 1.0)),
    ("script.max_compilations_rate", Any),
    ("search.concurrent.max_slice_count", COUNT),
    ("search.concurrent_segment_search.*", Any),
    ("search.default_keep_alive", Time(0)),
    ("search.low_level_cancellation", Flag),
    ("search.max_aggregation_rewrite_filters", COUNT),
];

/// OpenSearch has these and Shoal does not. Each is refused, except with the value that says what Shoal does anyway.
const UNSUPPORTED: &[(&str, Option<&str>)] = &[
    ("action.search.shard_count.limit", None),
    ("cluster.blocks.*", Some("false")),
    ("cluster.default_number_of_replicas", Some("1")),
    ("cluster.remote.*", None),
    ("cluster.routing.allocation.awareness.balance", Some("false")),
    ("cluster.routing.allocation.balance.prefer_primary", Some("false")),
    ("cluster.routing.allocation.disk.include_relocations", Some("true")),
    ("cluster.routing.allocation.disk.watermark.enable_for_single_data_node", Some("false")),
    ("cluster.routing.allocation.load_awareness.*", None),
    ("cluster.routing.allocation.rebalance.primary.*", None),
    ("cluster.routing.allocation.same_shard.host", Some("false")),
    ("cluster.routing.allocation.shard_movement_strategy", Some("no_preference")),
    ("cluster.routing.allocation.total_primary_shards_per_node", Some("-1")),
    ("cluster.routing.allocation.total_shards_limit", Some("-1")),
    ("cluster.routing.use_adaptive_replica_selection", Some("true")),
    ("cluster.routing.weighted.*", None),
    ("indices.breaker.*", None),
    ("indices.id_field_data.enabled", Some("true")),
    ("indices.query.bool.max_clause_count", Some("1024")),
    ("logger.*", None),
    ("plugins.*", None),
    ("search.cancel_after_time_interval", Some("-1")),
    ("search.max_open_pit_context", None),
    ("search.max_open_scroll_context", None),
    ("search_backpressure.*", None),
];

/// Checks a value, which may be null. `None` if there is no such setting.
pub(super) fn check(name: &str, value: &Value) -> Option<Result<()>> {
    let mut accepted = implemented().map(|(name, kind, _)| (name, kind)).chain(TUNING.iter().copied());
    if let Some((_, kind)) = accepted.find(|(pattern, _)| matches(pattern, name)) {
        return Some(if value.is_null() { Ok(()) } else { kind.check(name, value) });
    }
    UNSUPPORTED
        .iter()
        .find(|(pattern, _)| matches(pattern, name))
        .map(|(_, only)| check_unsupported(name, value, *only))
}

pub(super) fn default_of(name: &str) -> Option<&'static str> {
    implemented().find(|(known, ..)| *known == name).map(|(.., default)| default)
}

pub(super) fn implemented() -> impl Iterator<Item = Setting> {
    IMPLEMENTED.iter().map(|(setting, _)| *setting)
}

pub fn cluster_reference() -> Reference {
    let entry = |((name, kind, default), meaning): &(Setting, &'static str)| Entry {
        name: (*name).to_owned(),
        takes: kind.to_string(),
        default,
        changes: "at any time",
        meaning,
    };
    Reference {
        implemented: IMPLEMENTED.iter().map(entry).collect(),
        ignored: TUNING.iter().map(|(name, _)| (*name).to_owned()).collect(),
        refused: UNSUPPORTED.iter().map(|(name, only)| ((*name).to_owned(), *only)).collect(),
    }
}
