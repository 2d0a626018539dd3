//! The settings of an index.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::ActiveShards;
use super::allocation::IndexAllocation;
use super::flat::{FlatSettings, flatten};
use super::registry::{self, Scope};
use super::slow_log::SlowLog;
use super::values::Values;
use crate::cold::Tier;
use crate::{Blocks, Error, ErrorKind, KeySpace, Result};

const REPLICAS: &str = "index.number_of_replicas";
const SHARDS: &str = "index.number_of_shards";
const ROUTING_SHARDS: &str = "index.number_of_routing_shards";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// A write is synced before it is acknowledged.
    Request,
    /// Writes are synced every `index.translog.sync_interval`.
    Async,
}

/// Only `explicit` is stored; the rest is derived from it.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexSettings {
    /// What was set, by full dotted name. A value is a string or an array of strings.
    pub explicit: FlatSettings,
    pub number_of_replicas: u32,
    pub allocation: IndexAllocation,
    pub wait_for_active_shards: ActiveShards,
    /// `None` when periodic refresh is off.
    pub refresh_interval: Option<Duration>,
    pub durability: Durability,
    pub sync_interval: Duration,
    pub flush_threshold_size: u64,
    pub flush_threshold_age: Duration,
    pub gc_deletes: Duration,
    /// How long, and up to what size, a copy keeps deletes and superseded documents for the change feed.
    pub changes_retention: Duration,
    pub changes_retention_bytes: u64,
    /// How long the index stays that a rebuild has replaced.
    pub keep_previous: Duration,
    pub target_shard_bytes: Option<u64>,
    pub tier: Tier,
    pub cold_after: Option<Duration>,
    pub max_result_window: usize,
    pub max_adjacency_matrix_filters: usize,
    pub max_docvalue_fields_search: usize,
    pub max_inner_result_window: usize,
    pub max_rescore_window: usize,
    pub max_script_fields: usize,
    pub max_slices_per_pit: usize,
    pub max_slices_per_scroll: usize,
    pub request_cache: bool,
    pub max_terms_count: usize,
    pub max_regex_length: usize,
    pub query_cache: bool,
    pub total_fields_limit: usize,
    pub depth_limit: usize,
    pub field_name_length_limit: usize,
    pub nested_fields_limit: usize,
    pub nested_objects_limit: usize,
    pub coerce: bool,
    pub ignore_malformed: bool,
    pub max_analyze_token_count: usize,
    pub default_fields: Vec<String>,
    pub hidden: bool,
    pub slow_log: Option<Box<SlowLog>>,
    pub blocks: Blocks,
    pub merge_segments_per_tier: usize,
    pub merge_floor_segment: u64,
    pub merge_max_merged_segment: u64,
    pub merge_deletes_pct_allowed: f64,
}

impl IndexSettings {
    /// Reads and checks the `settings` of a new index.
    pub fn from_json(json: &Value) -> Result<Self> {
        Self::from_flat(Self::flatten(json)?)
    }

    /// Checks each setting by itself, as one layer of a new index. Nulls are kept.
    pub fn flatten(json: &Value) -> Result<FlatSettings> {
        let explicit = flatten(json, "index.")?;
        if let Some(name) = registry::PRIVATE.iter().find(|name| explicit.contains_key(**name)) {
            let reason = format!("Validation Failed: 1: private index setting [{name}] can not be set explicitly;");
            return Err(Error::new(ErrorKind::Validation, reason));
        }
        explicit.iter().try_for_each(|(name, value)| registry::check(name, value).map(drop))?;
        Ok(explicit)
    }

    /// Takes what [`Self::flatten`] has given.
    pub fn from_flat(mut explicit: FlatSettings) -> Result<Self> {
        explicit.retain(|_, value| !value.is_null());
        Self::derive(explicit)
    }

    /// With `preserve_existing`, only what has no value yet is set. Static settings are the caller's to refuse.
    pub fn updated(&self, update: &SettingsUpdate, preserve_existing: bool) -> Result<Self> {
        let mut explicit = self.explicit.clone();
        // An index shows its number of replicas even if nobody chose it.
        let is_preserved = |name: &str| preserve_existing && (name == REPLICAS || self.explicit.contains_key(name));
        if !preserve_existing {
            let is_dynamic = |name: &str| registry::check(name, &Value::Null) == Ok(Scope::Dynamic);
            let is_reset = |name: &str| update.reset_prefixes.iter().any(|prefix| name.starts_with(prefix));
            explicit.retain(|name, _| !(is_dynamic(name) && is_reset(name)));
        }
        for (name, value) in update.values.iter().filter(|(name, _)| !is_preserved(name)) {
            match value {
                Value::Null => explicit.remove(name),
                value => explicit.insert(name.clone(), value.clone()),
            };
        }
        Self::derive(explicit)
    }

    #[must_use]
    pub fn with_replicas(&self, replicas: u32) -> Self {
        let mut settings = self.clone();
        settings.explicit.insert(REPLICAS.to_owned(), replicas.to_string().into());
        settings.number_of_replicas = replicas;
        settings
    }

    /// A chosen number of routing shards stays if it can.
    pub fn with_shards(&self, shards: u32) -> Result<Self> {
        let mut explicit = self.explicit.clone();
        explicit.insert(SHARDS.to_owned(), shards.to_string().into());
        if !values_of(&explicit).number::<u32>("number_of_routing_shards")?.is_multiple_of(shards) {
            explicit.remove(ROUTING_SHARDS);
        }
        Self::derive(explicit)
    }

    /// Whether a setting decides how a document is indexed, so that a rebuild may give it another value.
    pub fn is_rebuildable(name: &str) -> bool {
        let patterns =
            ["index.analysis.*", "index.similarity.*", "index.mapping.coerce", "index.mapping.ignore_malformed"];
        patterns.iter().any(|pattern| registry::matches(pattern, name))
    }

    /// Whether an heir has a value of its own for a setting.
    pub fn is_heirs(name: &str) -> bool {
        Self::is_rebuildable(name) || [SHARDS, ROUTING_SHARDS].contains(&name)
    }

    /// These settings, but for those that `is_taken`, which are as in `other`.
    pub fn taking(&self, other: &FlatSettings, is_taken: impl Fn(&str) -> bool) -> Result<Self> {
        let own = self.explicit.iter().filter(|(name, _)| !is_taken(name));
        let all = own.chain(other.iter().filter(|(name, _)| is_taken(name)));
        Self::derive(all.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    pub fn as_rebuilt_in(&self, heir: &Self) -> Result<Self> {
        self.taking(&heir.explicit, Self::is_heirs)
    }

    /// Sets or lifts the block for a nearly full disk, with a mark that tells it from one that a client has set.
    #[must_use]
    pub fn with_flood_block(&self, is_on: bool) -> Self {
        let mut settings = self.clone();
        for name in ["index.blocks.read_only_allow_delete", "index.blocks.flood_stage"] {
            match is_on {
                true => settings.explicit.insert(name.to_owned(), "true".into()),
                false => settings.explicit.remove(name),
            };
        }
        (settings.blocks.read_only_allow_delete, settings.allocation.is_flooded) = (is_on, is_on);
        settings
    }

    /// The shards that these settings ask of a new index.
    pub fn key_space(&self) -> Result<KeySpace> {
        let values = values_of(&self.explicit);
        let mut keys = KeySpace::new(values.number("number_of_shards")?);
        if self.explicit.contains_key(ROUTING_SHARDS) {
            keys.routing_shards = values.number("number_of_routing_shards")?;
        }
        keys.partition_size = values.number("routing_partition_size")?;
        let KeySpace { shards, routing_shards, partition_size } = keys;
        let fault = if routing_shards < shards {
            format!("index.number_of_routing_shards [{routing_shards}] must be >= index.number_of_shards [{shards}]")
        } else if !routing_shards.is_multiple_of(shards) {
            format!("the number of source shards [{shards}] must be a factor of [{routing_shards}]")
        } else if partition_size > 1 && partition_size >= routing_shards {
            format!(
                "routing partition size [{partition_size}] should be a positive number less than the number of \
                 shards [{routing_shards}]"
            )
        } else {
            return Ok(keys);
        };
        Err(Error::illegal_argument(fault))
    }

    /// The creation time in milliseconds, if one was given in place of the clock's.
    pub fn creation_date(&self) -> Option<i64> {
        values_of(&self.explicit).number("creation_date").ok().filter(|millis| *millis >= 0)
    }

    /// The alias that a lifecycle policy rolls over.
    pub fn rollover_alias(&self) -> Option<&str> {
        let named = |plugin| self.explicit.get(&format!("index.{plugin}.index_state_management.rollover_alias"));
        named("plugins").or_else(|| named("opendistro"))?.as_str().filter(|alias| !alias.is_empty())
    }

    pub fn skips_rollover(&self) -> bool {
        values_of(&self.explicit).flag("plugins.index_state_management.rollover_skip") == Ok(true)
    }

    /// The default of each setting that Shoal implements.
    pub fn defaults() -> impl Iterator<Item = (String, Value)> {
        let single = registry::implemented().filter(|(name, ..)| !name.contains('*'));
        single.map(|(name, .., default)| (format!("index.{name}"), default.into()))
    }

    fn derive(explicit: FlatSettings) -> Result<Self> {
        let values = values_of(&explicit);
        let is_async = values.text("translog.durability").eq_ignore_ascii_case("async");
        Ok(Self {
            number_of_replicas: values.number("number_of_replicas")?,
            allocation: IndexAllocation::derive(&values)?,
            wait_for_active_shards: values.text("write.wait_for_active_shards").parse()?,
            refresh_interval: values.time("refresh_interval")?.filter(|interval| !interval.is_zero()),
            durability: if is_async { Durability::Async } else { Durability::Request },
            sync_interval: values.time("translog.sync_interval")?.unwrap_or_default(),
            flush_threshold_size: values.bytes("translog.flush_threshold_size")?,
            flush_threshold_age: values.time("translog.flush_threshold_age")?.unwrap_or_default(),
            gc_deletes: values.time("gc_deletes")?.unwrap_or_default(),
            changes_retention: values.time("changes.retention")?.unwrap_or_default(),
            changes_retention_bytes: values.bytes("changes.retention_size")?,
            keep_previous: values.time("resharding.keep_previous")?.unwrap_or_default(),
            target_shard_bytes: Some(values.bytes("resharding.target_shard_size")?).filter(|bytes| *bytes > 0),
            tier: if values.text("tier").eq_ignore_ascii_case("cold") { Tier::Cold } else { Tier::Hot },
            cold_after: values.time("cold_after")?,
            max_result_window: values.number("max_result_window")?,
            max_adjacency_matrix_filters: values.number("max_adjacency_matrix_filters")?,
            max_docvalue_fields_search: values.number("max_docvalue_fields_search")?,
            max_inner_result_window: values.number("max_inner_result_window")?,
            max_rescore_window: values.number("max_rescore_window")?,
            max_script_fields: values.number("max_script_fields")?,
            max_slices_per_pit: values.number("max_slices_per_pit")?,
            max_slices_per_scroll: values.number("max_slices_per_scroll")?,
            request_cache: values.flag("requests.cache.enable")?,
            max_regex_length: values.number("max_regex_length")?,
            query_cache: values.flag("queries.cache.enabled")?,
            max_terms_count: values.number("max_terms_count")?,
            total_fields_limit: values.number("mapping.total_fields.limit")?,
            depth_limit: values.number("mapping.depth.limit")?,
            field_name_length_limit: values.number("mapping.field_name_length.limit")?,
            nested_fields_limit: values.number("mapping.nested_fields.limit")?,
            nested_objects_limit: values.number("mapping.nested_objects.limit")?,
            coerce: values.flag("mapping.coerce")?,
            ignore_malformed: values.flag("mapping.ignore_malformed")?,
            max_analyze_token_count: values.number("analyze.max_token_count")?,
            default_fields: values.list("query.default_field"),
            slow_log: SlowLog::read(&values)?,
            hidden: values.flag("hidden")?,
            blocks: Blocks {
                read_only: values.flag("blocks.read_only")?,
                read_only_allow_delete: values.flag("blocks.read_only_allow_delete")?,
                read: values.flag("blocks.read")?,
                write: values.flag("blocks.write")?,
                metadata: values.flag("blocks.metadata")?,
            },
            merge_segments_per_tier: values.number::<f64>("merge.policy.segments_per_tier")? as usize,
            merge_floor_segment: values.bytes("merge.policy.floor_segment")?,
            merge_max_merged_segment: values.bytes("merge.policy.max_merged_segment")?,
            merge_deletes_pct_allowed: values.number("merge.policy.deletes_pct_allowed")?,
            explicit,
        })
    }
}

impl Default for IndexSettings {
    fn default() -> Self {
        Self::derive(FlatSettings::new()).expect("the defaults parse")
    }
}

impl Serialize for IndexSettings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.explicit.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for IndexSettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::derive(FlatSettings::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn values_of(explicit: &FlatSettings) -> Values<'_> {
    Values { explicit, prefix: "index.", default_of: registry::default_of }
}

/// Checked changes to the settings of an index. Null resets a setting, or all that match `prefix*`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingsUpdate {
    values: FlatSettings,
    reset_prefixes: Vec<String>,
    static_names: Vec<String>,
}

impl SettingsUpdate {
    pub fn from_json(json: &Value) -> Result<Self> {
        let flat = flatten(json, "index.")?;
        if flat.is_empty() {
            return Err(Error::validation(["no settings to update"]));
        }
        let mut update = Self { values: FlatSettings::new(), reset_prefixes: Vec::new(), static_names: Vec::new() };
        for (name, value) in flat {
            if let Some(prefix) = name.strip_suffix('*').filter(|_| value.is_null()) {
                update.reset_prefixes.push(prefix.to_owned());
                continue;
            }
            if registry::PRIVATE.contains(&name.as_str()) {
                let reason = format!("can not update private setting [{name}]; this setting is managed by Shoal");
                return Err(Error::new(ErrorKind::Settings, reason));
            }
            if registry::check(&name, &value)? == Scope::Static {
                update.static_names.push(name.clone());
            }
            update.values.insert(name, value);
        }
        Ok(update)
    }

    /// Takes out the number of shards, which an open index changes by a rebuild.
    pub fn take_shards(&mut self) -> Option<u32> {
        let shards = self.values.get(SHARDS)?.as_str()?.parse().ok()?;
        self.values.remove(SHARDS);
        self.static_names.retain(|name| name != SHARDS);
        Some(shards)
    }

    /// The settings here that an open index cannot change.
    pub fn static_names(&self) -> &[String] {
        &self.static_names
    }

    /// A setting here that not even a closed index can change.
    pub fn final_name(&self) -> Option<&String> {
        self.static_names.iter().find(|name| registry::is_final(name))
    }

    /// About how much this adds to each index.
    pub fn bytes(&self) -> usize {
        self.values.iter().map(|(name, value)| name.len() + value.to_string().len()).sum()
    }

    /// Whether this sets a block on metadata. Such an update passes those blocks, or nobody could lift them.
    pub fn sets_metadata_block(&self) -> bool {
        ["index.blocks.read_only", "index.blocks.read_only_allow_delete", "index.blocks.metadata"]
            .iter()
            .any(|name| self.values.contains_key(*name))
    }
}
