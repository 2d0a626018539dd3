//! Where a copy may go, and where it may stay.

use std::fmt;

use shoal_model::settings::{Enabled, Filter};
use shoal_model::{IndexMeta, LeftoverState, Node, NodeId, ShardId, ShardRouting, ShutdownKind};

use crate::draft::Knowledge;

/// A copy that is to be placed, or one whose place is in question.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub known: &'a Knowledge,
    pub index: &'a IndexMeta,
    pub shard: ShardId,
    pub routing: &'a ShardRouting,
    pub is_primary: bool,
    /// Where it is now. Asked about that node, the rules say whether it may stay.
    pub from: Option<NodeId>,
}

/// Put into words only when somebody asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal<'a> {
    SameShard,
    Disabled { scope: &'static str, mode: Enabled },
    Stopping(ShutdownKind),
    Filter { scope: &'static str, kind: &'static str, filters: &'a [Filter] },
    ShardsLimit { scope: &'static str, limit: u32 },
    NoAttribute(&'a str),
    Crowded { attribute: &'a str, most: usize },
    Watermark(&'static str),
    NoVolume,
}

impl<'a> Candidate<'a> {
    pub fn refusals(self, node: &'a Node) -> impl Iterator<Item = Refusal<'a>> {
        let rules = [
            Self::same_shard,
            Self::enabled,
            Self::shutdown,
            Self::filters,
            Self::shards_limit,
            Self::awareness,
            Self::disk,
        ];
        rules.into_iter().filter_map(move |rule| rule(self, node))
    }

    pub fn may_be_on(self, node: NodeId) -> bool {
        self.known.state.node(node).is_some_and(|node| node.roles.data && self.refusals(node).next().is_none())
    }

    /// Whether the node has files from which the copy could catch up.
    pub fn has_files_on(self, node: NodeId) -> bool {
        self.routing.leftover_on(node).is_some_and(|it| it.copy.is_some() && it.state == LeftoverState::Kept)
    }

    fn is_on(self, node: &Node) -> bool {
        self.from == Some(node.id)
    }

    fn is_new_primary(self) -> bool {
        self.is_primary && self.from.is_none()
    }

    fn same_shard(self, node: &Node) -> Option<Refusal<'a>> {
        (!self.is_on(node) && self.routing.assignment_on(node.id).is_some()).then_some(Refusal::SameShard)
    }

    fn enabled(self, node: &Node) -> Option<Refusal<'a>> {
        let (scope, mode) = match self.index.settings.allocation.allocate {
            Some(mode) => ("index", mode),
            None => ("cluster", self.known.state.settings().allocation.allocate),
        };
        let is_allowed = mode.allows(self.is_primary) || mode == Enabled::NewPrimaries && self.is_new_primary();
        (!is_allowed && !self.is_on(node)).then_some(Refusal::Disabled { scope, mode })
    }

    fn shutdown(self, node: &Node) -> Option<Refusal<'a>> {
        let kind = self.known.state.shutdown(node.id)?.kind;
        let is_allowed = match kind {
            ShutdownKind::Restart { moves_unreplicated, .. } => {
                let must_go = moves_unreplicated && self.index.settings.number_of_replicas == 0;
                (self.is_on(node) && !must_go) || self.known.allocator.data_nodes == 1
            }
            ShutdownKind::Restarted => true,
            ShutdownKind::Drain => false,
        };
        (!is_allowed).then_some(Refusal::Stopping(kind))
    }

    fn filters(self, node: &Node) -> Option<Refusal<'a>> {
        let cluster = &self.known.state.settings().allocation.filters;
        [("index", &self.index.settings.allocation.filters), ("cluster", cluster)].into_iter().find_map(
            |(scope, all)| all.broken_by(node).map(|(kind, filters)| Refusal::Filter { scope, kind, filters }),
        )
    }

    fn shards_limit(self, node: &Node) -> Option<Refusal<'a>> {
        let (loads, added) = (&self.known.allocator.loads, u64::from(!self.is_on(node)));
        let over = |scope, limit: u32, held: u64| {
            (held + added > limit.into()).then_some(Refusal::ShardsLimit { scope, limit })
        };
        let of_index = self.index.settings.allocation.shards_per_node;
        let of_cluster = self.known.state.settings().allocation.shards_per_node;
        (of_index.and_then(|limit| over("index", limit, loads.count(self.index.id, node.id).into())))
            .or_else(|| over("cluster", of_cluster?, loads.of(node.id).staying.copies))
    }

    fn awareness(self, node: &Node) -> Option<Refusal<'a>> {
        // An index that is to be on every node cannot also be even over zones of different sizes.
        let is_everywhere = self.index.settings.allocation.auto_expand.0.is_some_and(|(_, most)| most == u32::MAX);
        self.known.allocator.zones.iter().filter(|_| !is_everywhere).find_map(|(attribute, zones)| {
            let Some(zone) = node.attributes.get(attribute) else { return Some(Refusal::NoAttribute(attribute)) };
            let most = (1 + self.index.settings.number_of_replicas as usize).div_ceil(*zones);
            let others = (self.routing.assignments().map(|other| other.node))
                .filter(|other| Some(*other) != self.from && self.routing.moving_from(*other).is_none())
                .filter(|other| {
                    self.known.state.node(*other).is_some_and(|it| it.attributes.get(attribute) == Some(zone))
                });
            (others.count() >= most).then_some(Refusal::Crowded { attribute, most })
        })
    }

    fn disk(self, node: &Node) -> Option<Refusal<'a>> {
        let allocator = &self.known.allocator;
        let load = allocator.loads.of(node.id);
        let disk = load.disk?;
        if disk.total_bytes == 0 {
            return Some(Refusal::NoVolume);
        }
        let marks = self.known.state.settings().allocation.watermarks.filter(|_| allocator.data_nodes > 1)?;
        let adds_nothing = self.is_on(node) || self.is_new_primary() || self.has_files_on(node.id);
        let bytes = if adds_nothing { 0 } else { allocator.loads.size(self.shard).bytes };
        if load.will_pass(marks.high, bytes) {
            Some(Refusal::Watermark("high"))
        } else if !adds_nothing && load.will_pass(marks.low, 0) {
            Some(Refusal::Watermark("low"))
        } else {
            (bytes > disk.most_free_on_a_volume).then_some(Refusal::NoVolume)
        }
    }
}

pub(super) const DECIDERS: [&str; 7] =
    ["same_shard", "enable", "node_shutdown", "filter", "shards_limit", "awareness", "disk_threshold"];

impl Refusal<'_> {
    /// The name of OpenSearch's decider.
    pub fn decider(self) -> &'static str {
        match self {
            Self::SameShard => "same_shard",
            Self::Disabled { .. } => "enable",
            Self::Stopping(_) => "node_shutdown",
            Self::Filter { .. } => "filter",
            Self::ShardsLimit { .. } => "shards_limit",
            Self::NoAttribute(_) | Self::Crowded { .. } => "awareness",
            Self::Watermark(_) | Self::NoVolume => "disk_threshold",
        }
    }
}

impl fmt::Display for Refusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SameShard => write!(f, "a copy of this shard is already allocated to this node"),
            Self::Disabled { scope, mode } => {
                write!(
                    f,
                    "{scope} setting [{scope}.routing.allocation.enable={}] forbids allocating this copy",
                    mode.name()
                )
            }
            Self::Stopping(ShutdownKind::Drain) => write!(f, "the node is being drained"),
            Self::Stopping(_) => write!(f, "the node is about to restart"),
            Self::Filter { scope, kind, filters } => {
                let verb = if kind == "exclude" { "matches" } else { "does not match" };
                let listed: Vec<_> =
                    filters.iter().map(|(name, any)| format!("{name}:\"{}\"", any.join(" OR "))).collect();
                write!(
                    f,
                    "node {verb} {scope} setting [{scope}.routing.allocation.{kind}] filters [{}]",
                    listed.join(",")
                )
            }
            Self::ShardsLimit { scope, limit } => write!(
                f,
                "the node would have more copies than {scope} setting \
                 [{scope}.routing.allocation.total_shards_per_node={limit}] allows"
            ),
            Self::NoAttribute(attribute) => write!(f, "the node lacks the awareness attribute [{attribute}]"),
            Self::Crowded { attribute, most } => {
                write!(
                    f,
                    "nodes with this value of attribute [{attribute}] may hold at most [{most}] copies of the shard"
                )
            }
            Self::Watermark(level) => write!(
                f,
                "the node's disk would be above the {level} watermark [cluster.routing.allocation.disk.watermark.{level}]"
            ),
            Self::NoVolume => write!(f, "the node has no working volume with room for the shard"),
        }
    }
}
