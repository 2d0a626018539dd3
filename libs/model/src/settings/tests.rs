use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::{ErrorKind, KeySpace};

fn settings(json: Value) -> IndexSettings {
    IndexSettings::from_json(&json).unwrap()
}

fn refusal(json: Value) -> String {
    IndexSettings::from_json(&json).and_then(|settings| settings.key_space()).unwrap_err().reason().to_owned()
}

fn updated(before: Value, update: Value, preserve_existing: bool) -> Value {
    let update = SettingsUpdate::from_json(&update).unwrap();
    json!(settings(before).updated(&update, preserve_existing).unwrap())
}

#[test]
fn every_default_passes_its_own_check() {
    let mut spelled_out = settings(IndexSettings::defaults().collect::<serde_json::Map<_, _>>().into());
    // Once these are set they override the cluster's.
    (spelled_out.allocation.allocate, spelled_out.allocation.rebalance) = (None, None);
    assert_eq!(IndexSettings { explicit: FlatSettings::new(), ..spelled_out }, IndexSettings::default());
}

#[test]
fn all_spellings_of_a_name_mean_the_same() {
    let expected = settings(json!({"index.translog.sync_interval": "2s"}));
    assert_eq!(expected.sync_interval, Duration::from_secs(2));
    assert_eq!(settings(json!({"translog": {"sync_interval": "2s"}})), expected);
    assert_eq!(settings(json!({"index": {"translog.sync_interval": "2s", "hidden": null}})), expected);
}

#[test]
fn only_explicit_settings_are_stored_and_the_rest_is_derived_again() {
    let before = settings(json!({"refresh_interval": -1, "query.default_field": "a, b", "blocks.write": true}));
    let stored = json!(before);
    assert_eq!(
        stored,
        json!({"index.refresh_interval": "-1", "index.query.default_field": "a, b", "index.blocks.write": "true"})
    );
    let after: IndexSettings = serde_json::from_value(stored).unwrap();
    assert_eq!((after.refresh_interval, after.blocks.write), (None, true));
    assert_eq!(after.default_fields, ["a", "b"]);
}

#[test]
fn bad_settings_are_refused_by_name() {
    for (json, reason) in [
        (json!({"number_of_shards": 1025}), "value [1025] for setting [index.number_of_shards] must be <= 1024"),
        (json!({"number_of_replicas": [1]}), "Failed to parse value [[1]] for setting [index.number_of_replicas]"),
        (json!({"merge.policy.segments_per_tier": "NaN"}), "[index.merge.policy.segments_per_tier] must be >= 2.0"),
        (json!({"translog.sync_interval": "1ms"}), "[index.translog.sync_interval], must be >= [100ms]"),
        (json!({"translog.flush_threshold_size": -1}), "[index.translog.flush_threshold_size], must be >= [56b]"),
        (json!({"refresh_intervl": "1s"}), "[index.refresh_intervl] did you mean [index.refresh_interval]?"),
        (json!({"knn.a": "a"}), "setting [index.knn.a] is not supported"),
        (json!({"replication.type": "SEGMENT"}), "[index.replication.type] with a value other than [DOCUMENT]"),
        (json!({"uuid": "x"}), "private index setting [index.uuid]"),
        (json!({"number_of_shards": 3, "number_of_routing_shards": 4}), "[3] must be a factor of [4]"),
        (json!({"analysis.".repeat(40): 1}), "32 parts"),
    ] {
        let found = refusal(json);
        assert!(found.contains(reason), "{found}");
    }
    assert_eq!(IndexSettings::from_json(&json!({"foo": null})).unwrap_err().kind(), ErrorKind::Settings);
}

#[test]
fn shard_settings_make_the_key_space() {
    let keys = |json| settings(json).key_space().unwrap();
    assert_eq!(keys(json!({"number_of_shards": 3})), KeySpace { shards: 3, routing_shards: 768, partition_size: 1 });
    assert_eq!(
        keys(json!({"number_of_shards": 3, "number_of_routing_shards": 6, "routing_partition_size": 2})),
        KeySpace { shards: 3, routing_shards: 6, partition_size: 2 }
    );
}

#[test]
fn updates_set_reset_and_preserve() {
    let before = || json!({"number_of_shards": 2, "hidden": true, "translog.durability": "async"});
    assert_eq!(
        updated(before(), json!({"hidden": null, "translog.*": null, "gc_deletes": "1s"}), false),
        json!({"index.number_of_shards": "2", "index.gc_deletes": "1s"})
    );
    assert_eq!(updated(before(), json!({"*": null}), false), json!({"index.number_of_shards": "2"}));
    assert_eq!(
        updated(json!({"hidden": true}), json!({"hidden": false, "number_of_replicas": 0, "priority": 2}), true),
        json!({"index.hidden": "true", "index.priority": "2"})
    );
    let update = SettingsUpdate::from_json(&json!({"codec": "zlib", "analysis.a": 1, "hidden": true})).unwrap();
    assert_eq!(update.static_names(), ["index.analysis.a", "index.codec"]);
}

#[test]
fn nesting_keeps_a_name_that_is_also_a_prefix() {
    let flat = settings(json!({"codec": "zstd", "codec.compression_level": 3, "blocks.read": true})).explicit;
    assert_eq!(
        Value::from(nest(flat)),
        json!({"index": {"blocks": {"read": "true"}, "codec": "zstd", "codec.compression_level": "3"}})
    );
}

fn cluster(persistent: Value, transient: Value) -> crate::Result<ClusterSettings> {
    let layer = |json| ClusterSettingsUpdate::from_json(&json).map(|update| update.values());
    let layers = SettingsLayers { persistent: layer(persistent)?, transient: layer(transient)?, ..Default::default() };
    ClusterSettings::new(layers)
}

#[test]
fn every_default_of_the_cluster_passes_its_own_check() {
    let spelled_out =
        cluster(ClusterSettings::defaults().collect::<serde_json::Map<_, _>>().into(), json!({})).unwrap();
    assert_eq!(ClusterSettings { layers: SettingsLayers::default(), ..spelled_out }, ClusterSettings::default());
}

#[test]
fn transient_settings_override_persistent_ones_and_both_are_stored() {
    let persistent = json!({"search.max_buckets": 5, "cluster.routing.allocation.node_concurrent_recoveries": 7});
    let transient = json!({"search": {"max_buckets": "6"}, "discovery.zen.no_master_block": "ALL",
        "cluster.routing.allocation.node_concurrent_outgoing_recoveries": 1, "indices.recovery.max_bytes_per_sec": 0});
    let settings = cluster(persistent, transient).unwrap();
    assert_eq!((settings.max_buckets, settings.no_master_block), (6, NoMasterBlock::All));
    assert_eq!((settings.allocation.incoming_recoveries, settings.allocation.outgoing_recoveries), (7, 1));
    assert_eq!(settings.recovery_bytes_per_second, None);
    assert_eq!(serde_json::from_value::<ClusterSettings>(json!(settings)).unwrap(), settings);

    let reset = ClusterSettingsUpdate::from_json(&json!({"cluster.*": null, "search.max_buckets": null})).unwrap();
    assert_eq!(reset.applied_to(&settings.layers.persistent), FlatSettings::new());
}

#[test]
fn bad_cluster_settings_are_refused_by_name() {
    let low = "cluster.routing.allocation.disk.watermark.low";
    for (json, reason) in [
        (json!({"search.max_bucket": 1}), "setting [search.max_bucket], not recognized"),
        (json!({"cluster.routing.allocation.enable": "some"}), "must be one of [all, primaries, new_primaries, none]"),
        (json!({"cluster.blocks.read_only": true}), "[cluster.blocks.read_only] with a value other than [false]"),
        (json!({"action.auto_create_index": "a,-"}), "Can't parse [-]"),
        (json!({low: "101%"}), "[101%] is not a percentage"),
        (json!({low: "0.91"}), "must be reached in that order"),
        (json!({low: "1gb"}), "must be all percentages or all sizes"),
        (json!({"cluster.routing.allocation.awareness.attributes": "a,".repeat(17)}), "may name at most [16]"),
        (
            json!({"cluster.routing.allocation.exclude._name": "a,".repeat(40_000)}),
            "the filters under [cluster.routing",
        ),
        (json!({"cluster.metadata.note": "x".repeat(300_000)}), "may take at most"),
    ] {
        let error = cluster(json, json!({})).unwrap_err();
        assert!(error.reason().contains(reason), "{error}");
    }
}
