//! The `preference` of a read.

use std::collections::BTreeSet;

use shoal_model::units::not_a_number;
use shoal_model::{ClusterState, Error, NodeId, Result, ShardId};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Coordinator;

/// Which shards to read, and which of their copies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Preference {
    shards: Option<BTreeSet<u32>>,
    wish: Wish,
    /// Whether the copies that are not wished for are ruled out, and do not merely come last.
    strict: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Wish {
    #[default]
    Any,
    Primary,
    Replica,
    Local,
    Nodes(Vec<String>),
    /// The hash of a string of the client's, which picks the same copies through every coordinator.
    Sticky(u64),
}

impl Preference {
    pub fn parse(text: &str) -> Result<Self> {
        let Some(rest) = text.strip_prefix("_shards:") else { return Self::among_copies(text) };
        let (numbers, copies) = rest.split_once(['|', ';']).unwrap_or((rest, ""));
        let numbers = numbers.split(',').map(|number| number.parse().map_err(|_| not_a_number(number)));
        Ok(Self { shards: Some(numbers.collect::<Result<_>>()?), ..Self::among_copies(copies)? })
    }

    fn among_copies(text: &str) -> Result<Self> {
        let (kind, selectors) = text.split_once(':').unwrap_or((text, ""));
        let nodes = || Wish::Nodes(selectors.split(',').map(|selector| selector.trim().to_owned()).collect());
        let (wish, strict) = match kind {
            _ if text.is_empty() => (Wish::Any, false),
            "_primary" => (Wish::Primary, true),
            "_primary_first" | "_primaryFirst" => (Wish::Primary, false),
            "_replica" => (Wish::Replica, true),
            "_replica_first" | "_replicaFirst" => (Wish::Replica, false),
            "_only_local" | "_onlyLocal" => (Wish::Local, true),
            "_local" => (Wish::Local, false),
            "_only_nodes" | "_only_node" => (nodes(), true),
            "_prefer_nodes" | "_prefer_node" => (nodes(), false),
            "_search_replica" => return Err(Error::unsupported("the preference [_search_replica]")),
            _ if kind.starts_with('_') => return Err(Error::illegal_argument(format!("no Preference for [{kind}]"))),
            _ => (Wish::Sticky(xxh3_64(text.as_bytes())), false),
        };
        Ok(Self { shards: None, wish, strict })
    }

    pub fn allows(&self, shard: u32) -> bool {
        self.shards.as_ref().is_none_or(|shards| shards.contains(&shard))
    }

    pub fn is_none(&self) -> bool {
        self.shards.is_none() && self.wish == Wish::Any
    }

    pub fn is_primary_only(&self) -> bool {
        self.strict && self.wish == Wish::Primary
    }

    /// The active copies that may be read, each with its tier. Lower tiers are preferred.
    pub(super) fn copies(
        &self,
        state: &ClusterState,
        shard: ShardId,
        asker: &Coordinator,
    ) -> Result<Vec<(NodeId, u64)>> {
        let Some(routing) = state.shard(shard) else { return Ok(Vec::new()) };
        let tier = |node: NodeId| {
            let wished = match &self.wish {
                Wish::Any => true,
                Wish::Primary => routing.active_primary() == Some(node),
                Wish::Replica => routing.active_primary() != Some(node),
                Wish::Local => node == asker.config.node.id,
                Wish::Nodes(selectors) => state.node(node).is_some_and(|node| asker.selects(selectors, node)),
                // Rendezvous hashing: a copy that comes or goes moves only its own share of the strings.
                Wish::Sticky(hash) => return Some(xxh3_64_with_seed(&node.0, hash ^ u64::from(shard.number))),
            };
            (wished || !self.strict).then_some(u64::from(!wished))
        };
        let copies: Vec<_> = routing.active_copies().filter_map(|copy| Some((copy.node, tier(copy.node)?))).collect();
        match (&self.wish, state.index(shard.index)) {
            (Wish::Nodes(selectors), Some(index)) if self.strict && copies.is_empty() => {
                let (selectors, name, number) = (selectors.join(","), &index.name, shard.number);
                let reason = format!("no data nodes with criteria [{selectors}] found for shard: [{name}][{number}]");
                Err(Error::illegal_argument(reason))
            }
            _ => Ok(copies),
        }
    }
}
