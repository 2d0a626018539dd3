//! The settings that say where copies may go, and how fast.

use std::str::FromStr;
use std::time::Duration;

use super::kind::Kind;
use super::values::Values;
use crate::units::parse_bytes;
use crate::{Error, Node, Result, glob};

pub(super) const ALLOCATION_MODES: Kind = Kind::OneOf(&["all", "primaries", "new_primaries", "none"]);
pub(super) const REBALANCE_MODES: Kind = Kind::OneOf(&["all", "primaries", "replicas", "none"]);

/// The master goes through these for each copy that it places.
const MAX_AWARENESS_ATTRIBUTES: usize = 16;
const MAX_FILTER_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterAllocation {
    pub allocate: Enabled,
    pub rebalance: Enabled,
    pub rebalance_when: RebalanceWhen,
    pub filters: Filters,
    /// Each attribute to spread copies over, and the values that count even if no node has them.
    pub awareness: Vec<(String, Vec<String>)>,
    pub shards_per_node: Option<u32>,
    pub incoming_recoveries: u32,
    pub outgoing_recoveries: u32,
    pub quick_recoveries: u32,
    pub cluster_recoveries: Option<u32>,
    pub cluster_rebalances: Option<u32>,
    /// `None` if disk space is not considered.
    pub watermarks: Option<Watermarks>,
    pub weights: Weights,
    /// By how many shards' weight a move must narrow the gap between two nodes.
    pub balance_threshold: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexAllocation {
    /// `None` leaves it to the cluster's setting.
    pub allocate: Option<Enabled>,
    pub rebalance: Option<Enabled>,
    pub filters: Filters,
    pub shards_per_node: Option<u32>,
    pub auto_expand: AutoExpand,
    pub node_left_delay: Duration,
    pub max_retries: u32,
    pub priority: u32,
    /// The master has set `blocks.read_only_allow_delete` because a disk is nearly full, and will lift it.
    pub is_flooded: bool,
}

/// Which copies may be allocated, or moved for balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enabled {
    All,
    Primaries,
    NewPrimaries,
    Replicas,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RebalanceWhen {
    Always,
    PrimariesActive,
    AllActive,
}

/// A node attribute, and patterns for its value.
pub type Filter = (String, Vec<String>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filters {
    pub require: Vec<Filter>,
    pub include: Vec<Filter>,
    pub exclude: Vec<Filter>,
}

/// The least and most replicas, if their number follows that of the data nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AutoExpand(pub Option<(u32, u32)>);

/// How many bytes, and how many writes a second, weigh as much as one more shard. Zero leaves that out of the balance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weights {
    pub bytes: u64,
    pub writes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Watermarks {
    pub low: Watermark,
    pub high: Watermark,
    pub flood_stage: Watermark,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Watermark {
    UsedRatio(f64),
    FreeBytes(u64),
}

impl ClusterAllocation {
    pub(super) fn derive(values: &Values) -> Result<Self> {
        let name = |rest: &str| format!("cluster.routing.allocation.{rest}");
        let recoveries = |direction: &str| {
            let own = name(&format!("node_concurrent_{direction}_recoveries"));
            values.number(&if values.explicit(&own).is_some() { own } else { name("node_concurrent_recoveries") })
        };
        let forced = |attribute: &str| values.list(&name(&format!("awareness.force.{attribute}.values")));
        let attributes = values.list(&name("awareness.attributes"));
        if attributes.len() > MAX_AWARENESS_ATTRIBUTES {
            let setting = name("awareness.attributes");
            return Err(Error::illegal_argument(format!("[{setting}] may name at most [{MAX_AWARENESS_ATTRIBUTES}]")));
        }
        let watermark = |level: &str| values.text(&name(&format!("disk.watermark.{level}"))).parse();
        let watermarks = Watermarks::new(watermark("low")?, watermark("high")?, watermark("flood_stage")?)?;
        Ok(Self {
            allocate: Enabled::parse(&values.text(&name("enable"))),
            rebalance: Enabled::parse(&values.text("cluster.routing.rebalance.enable")),
            rebalance_when: match values.text(&name("allow_rebalance")).to_ascii_lowercase().as_str() {
                "always" => RebalanceWhen::Always,
                "indices_primaries_active" => RebalanceWhen::PrimariesActive,
                _ => RebalanceWhen::AllActive,
            },
            filters: Filters::derive(values, "cluster.routing.allocation")?,
            awareness: attributes.iter().map(|attribute| (attribute.clone(), forced(attribute))).collect(),
            shards_per_node: values.limit(&name("total_shards_per_node"))?.filter(|limit| *limit > 0),
            incoming_recoveries: recoveries("incoming")?,
            outgoing_recoveries: recoveries("outgoing")?,
            quick_recoveries: values.number(&name("node_initial_replicas_recoveries"))?,
            cluster_recoveries: values.limit(&name("cluster_concurrent_recoveries"))?,
            cluster_rebalances: values.limit(&name("cluster_concurrent_rebalance"))?,
            watermarks: values.flag(&name("disk.threshold_enabled"))?.then_some(watermarks),
            weights: Weights {
                bytes: values.bytes(&name("balance.bytes_per_shard"))?,
                writes: values.number(&name("balance.writes_per_shard"))?,
            },
            balance_threshold: (values.number::<f64>(&name("balance.threshold"))?.ceil() as u64).max(1),
        })
    }
}

impl IndexAllocation {
    pub(super) fn derive(values: &Values) -> Result<Self> {
        let enabled = |name| values.explicit(name).map(|_| Enabled::parse(&values.text(name)));
        Ok(Self {
            allocate: enabled("routing.allocation.enable"),
            rebalance: enabled("routing.rebalance.enable"),
            filters: Filters::derive(values, "routing.allocation")?,
            shards_per_node: values.limit("routing.allocation.total_shards_per_node")?.filter(|limit| *limit > 0),
            auto_expand: values.text("auto_expand_replicas").parse()?,
            node_left_delay: values.time("unassigned.node_left.delayed_timeout")?.unwrap_or_default(),
            max_retries: values.number("allocation.max_retries")?,
            priority: values.number("priority")?,
            is_flooded: values.explicit("blocks.flood_stage").is_some(),
        })
    }
}

impl Enabled {
    fn parse(checked: &str) -> Self {
        let modes = [Self::Primaries, Self::NewPrimaries, Self::Replicas, Self::None];
        modes.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(checked)).unwrap_or(Self::All)
    }

    pub fn allows(self, is_primary: bool) -> bool {
        self == Self::All || self == if is_primary { Self::Primaries } else { Self::Replicas }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Primaries => "primaries",
            Self::NewPrimaries => "new_primaries",
            Self::Replicas => "replicas",
            Self::None => "none",
        }
    }
}

impl Filters {
    fn derive(values: &Values, group: &str) -> Result<Self> {
        let [require, include, exclude] =
            ["require", "include", "exclude"].map(|kind| values.lists_under(&format!("{group}.{kind}.")));
        let patterns = [&require, &include, &exclude].into_iter().flatten().flat_map(|(_, patterns)| patterns);
        if patterns.map(|pattern| pattern.len() + 1).sum::<usize>() > MAX_FILTER_BYTES {
            let reason =
                format!("the filters under [{}{group}] may take at most [{MAX_FILTER_BYTES}] bytes", values.prefix);
            return Err(Error::illegal_argument(reason));
        }
        Ok(Self { require, include, exclude })
    }

    /// The kind of filter that keeps copies off the node, and the filters of that kind.
    pub fn broken_by(&self, node: &Node) -> Option<(&'static str, &[Filter])> {
        let matches = |(attribute, patterns): &(String, Vec<String>)| {
            let any = |value: &str| patterns.iter().any(|pattern| glob(pattern, value));
            match attribute.as_str() {
                "_id" => any(&node.id.to_string()),
                "_name" | "name" => any(&node.name),
                "_ip" | "_host" | "_host_ip" | "_publish_ip" => node.host().is_some_and(any),
                _ => node.attributes.get(attribute).is_some_and(|value| any(value)),
            }
        };
        if !self.require.iter().all(matches) {
            Some(("require", &self.require))
        } else if !self.include.is_empty() && !self.include.iter().any(matches) {
            Some(("include", &self.include))
        } else {
            self.exclude.iter().any(matches).then_some(("exclude", &self.exclude))
        }
    }

    pub fn is_empty(&self) -> bool {
        self.require.is_empty() && self.include.is_empty() && self.exclude.is_empty()
    }
}

impl FromStr for AutoExpand {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "false" {
            return Ok(Self(None));
        }
        let bound = |text: &str| text.parse::<i32>().ok().and_then(|count| u32::try_from(count).ok());
        let range = text
            .split_once('-')
            .and_then(|(least, most)| Some((bound(least)?, if most == "all" { u32::MAX } else { bound(most)? })));
        let reason = match range {
            Some((least, most)) if least <= most => return Ok(Self(range)),
            Some((least, most)) => {
                format!("[index.auto_expand_replicas] minReplicas must be =< maxReplicas but wasn't {least} > {most}")
            }
            None => format!("failed to parse [index.auto_expand_replicas] from value: [{text}]"),
        };
        Err(Error::illegal_argument(reason))
    }
}

impl Watermarks {
    fn new(low: Watermark, high: Watermark, flood_stage: Watermark) -> Result<Self> {
        use Watermark::{FreeBytes, UsedRatio};
        let fault = match (low, high, flood_stage) {
            (UsedRatio(a), UsedRatio(b), UsedRatio(c)) if a <= b && b <= c => None,
            (FreeBytes(a), FreeBytes(b), FreeBytes(c)) if a >= b && b >= c => None,
            (UsedRatio(_), UsedRatio(_), UsedRatio(_)) | (FreeBytes(_), FreeBytes(_), FreeBytes(_)) => {
                Some("be reached in that order as a disk fills")
            }
            _ => Some("be all percentages or all sizes"),
        };
        fault.map_or(Ok(Self { low, high, flood_stage }), |rule| {
            Err(Error::illegal_argument(format!("the low, high and flood_stage disk watermarks must {rule}")))
        })
    }
}

impl Watermark {
    /// A disk with less than this free is past the watermark.
    pub fn free_bytes(self, total_bytes: u64) -> u64 {
        match self {
            Self::UsedRatio(ratio) => total_bytes.saturating_sub((total_bytes as f64 * ratio).round() as u64),
            Self::FreeBytes(bytes) => bytes,
        }
    }
}

impl FromStr for Watermark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let ratio = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
            None => text.parse(),
        };
        let parsed = match ratio {
            Ok(ratio) => (0.0..=1.0).contains(&ratio).then_some(Self::UsedRatio(ratio)),
            Err(_) => parse_bytes(text, "watermark").ok().flatten().map(Self::FreeBytes),
        };
        parsed.ok_or_else(|| {
            Error::illegal_argument(format!("disk watermark [{text}] is not a percentage, a ratio or a size in bytes"))
        })
    }
}
