//! The settings of the cluster that can change while it runs.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::allocation::ClusterAllocation;
use super::cluster_registry as registry;
use super::flat::{FlatSettings, flatten};
use super::registry::matches;
use super::values::Values;
use crate::units::parse_time;
use crate::{Error, ErrorKind, Result};

/// Every change sends them all to every node.
const MAX_BYTES: usize = 256 << 10;
pub(super) const JOB_INTERVAL: &str = "plugins.index_state_management.job_interval";
const SHORTEST_JOB_INTERVAL: Duration = Duration::from_millis(100);

/// Only `layers` is stored; the rest is derived from it.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterSettings {
    pub layers: SettingsLayers,
    pub allocation: ClusterAllocation,
    pub auto_create: AutoCreate,
    pub destructive_requires_name: bool,
    /// Counts replicas.
    pub max_shards_per_node: u64,
    pub no_master_block: NoMasterBlock,
    /// For each node. `None` is no limit.
    pub recovery_bytes_per_second: Option<u64>,
    /// Zero turns the recycle bin off.
    pub recycle_bin_retention: Duration,
    pub allow_expensive_queries: bool,
    pub allow_partial_results: bool,
    pub search_timeout: Option<Duration>,
    pub max_buckets: usize,
    pub max_keep_alive: Duration,
    /// How often lifecycle policies are run. `None` while they are switched off.
    pub lifecycle_interval: Option<Duration>,
}

/// Each overrides those before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SettingsLayers {
    /// From the master's own configuration.
    pub configured: FlatSettings,
    pub persistent: FlatSettings,
    pub transient: FlatSettings,
}

/// What a node refuses while it has no master.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoMasterBlock {
    MetadataWrite,
    Write,
    All,
}

/// Which indices a write may create.
#[derive(Clone, Debug, PartialEq)]
pub enum AutoCreate {
    Any,
    None,
    /// The first pattern that matches a name says whether it may be created.
    Patterns(Vec<(String, bool)>),
}

impl ClusterSettings {
    pub fn new(layers: SettingsLayers) -> Result<Self> {
        let all = [&layers.configured, &layers.persistent, &layers.transient].into_iter().flatten();
        if all.clone().map(|(name, value)| name.len() + value.to_string().len()).sum::<usize>() > MAX_BYTES {
            return Err(Error::illegal_argument(format!(
                "the cluster's settings may take at most [{MAX_BYTES}] bytes"
            )));
        }
        let explicit = all.map(|(name, value)| (name.clone(), value.clone())).collect();
        let values = Values { explicit: &explicit, prefix: "", default_of: registry::default_of };
        let block_names =
            ["cluster.no_cluster_manager_block", "cluster.no_master_block", "discovery.zen.no_master_block"];
        let block = block_names.into_iter().find(|name| explicit.contains_key(*name)).map(|name| values.text(name));
        Ok(Self {
            allocation: ClusterAllocation::derive(&values)?,
            auto_create: AutoCreate::parse(&values.list("action.auto_create_index"))?,
            destructive_requires_name: values.flag("action.destructive_requires_name")?,
            max_shards_per_node: values.number("cluster.max_shards_per_node")?,
            no_master_block: match block.unwrap_or_default().to_ascii_lowercase().as_str() {
                "all" => NoMasterBlock::All,
                "write" => NoMasterBlock::Write,
                _ => NoMasterBlock::MetadataWrite,
            },
            recovery_bytes_per_second: Some(values.bytes("indices.recovery.max_bytes_per_sec")?).filter(|n| *n > 0),
            recycle_bin_retention: values.time("recycle_bin.retention")?.unwrap_or_default(),
            allow_expensive_queries: values.flag("search.allow_expensive_queries")?,
            allow_partial_results: values.flag("search.default_allow_partial_results")?,
            search_timeout: values.time("search.default_search_timeout")?,
            max_buckets: values.number("search.max_buckets")?,
            max_keep_alive: values.time("search.max_keep_alive")?.unwrap_or_default(),
            lifecycle_interval: Some(parse_job_interval(&values.text(JOB_INTERVAL))?)
                .filter(|_| values.flag("plugins.index_state_management.enabled") == Ok(true)),
            layers,
        })
    }

    pub fn is_known(name: &str) -> bool {
        registry::check(name, &Value::Null).is_some()
    }

    /// The default of each setting that Shoal implements.
    pub fn defaults() -> impl Iterator<Item = (String, Value)> {
        let single = registry::implemented().filter(|(name, ..)| !name.contains('*'));
        single.map(|(name, _, default)| (name.to_owned(), default.into()))
    }
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self::new(SettingsLayers::default()).expect("the defaults parse")
    }
}

impl Serialize for ClusterSettings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.layers.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ClusterSettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(SettingsLayers::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl AutoCreate {
    fn parse(items: &[impl AsRef<str>]) -> Result<Self> {
        let pattern = |item: &str| {
            let name = item.strip_prefix(['+', '-']).unwrap_or(item);
            if name.is_empty() {
                let reason = format!("Can't parse [{item}] for setting [action.auto_create_index]: it names no index");
                return Err(Error::illegal_argument(reason));
            }
            Ok((name.to_owned(), !item.starts_with('-')))
        };
        match items {
            [one] if one.as_ref() == "true" => Ok(Self::Any),
            [one] if one.as_ref() == "false" => Ok(Self::None),
            _ => items.iter().map(|item| pattern(item.as_ref())).collect::<Result<_>>().map(Self::Patterns),
        }
    }
}

/// A bare number is minutes, as in OpenSearch.
pub(super) fn parse_job_interval(text: &str) -> Result<Duration> {
    let unit = if text.ends_with(|last: char| last.is_ascii_digit()) { "m" } else { "" };
    let interval = parse_time(&format!("{text}{unit}"), JOB_INTERVAL)?.filter(|it| *it >= SHORTEST_JOB_INTERVAL);
    interval.ok_or_else(|| Error::illegal_argument(format!("[{JOB_INTERVAL}] must be at least [100ms], not [{text}]")))
}

pub(super) fn check_auto_create(text: &str) -> Result<()> {
    AutoCreate::parse(&text.split(',').map(str::trim).collect::<Vec<_>>()).map(drop)
}

/// Checked changes to one layer. Null resets a setting, or all that match a name with a `*`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterSettingsUpdate(FlatSettings);

impl ClusterSettingsUpdate {
    pub fn from_json(json: &Value) -> Result<Self> {
        Self::of_layer("cluster", json)
    }

    /// `layer` is what errors call these settings.
    pub fn of_layer(layer: &str, json: &Value) -> Result<Self> {
        let flat = flatten(json, "")?;
        for (name, value) in flat.iter().filter(|(name, value)| !(value.is_null() && name.contains('*'))) {
            let unknown = || Error::new(ErrorKind::Settings, format!("{layer} setting [{name}], not recognized"));
            registry::check(name, value).ok_or_else(unknown)??;
        }
        Ok(Self(flat))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What this sets, as opposed to what it resets.
    pub fn values(&self) -> FlatSettings {
        self.applied_to(&FlatSettings::new())
    }

    pub fn applied_to(&self, layer: &FlatSettings) -> FlatSettings {
        let (resets, values): (Vec<_>, Vec<_>) = self.0.iter().partition(|(_, value)| value.is_null());
        let kept = layer.iter().filter(|(name, _)| !resets.iter().any(|(pattern, _)| matches(pattern, name)));
        kept.chain(values).map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}
