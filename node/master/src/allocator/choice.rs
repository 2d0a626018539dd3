//! Which of the nodes that may take a copy should, and whether it can begin now.

use shoal_model::{Cause, NodeId};

use super::agenda::Gate;
use super::rules::Candidate;
use crate::draft::Knowledge;

/// For this long after an index is created, its first replicas are taken to have next to nothing to copy.
const FRESH_MILLIS: i64 = 30_000;
/// The pause after each failure in a row.
const BACKOFF_MILLIS: [i64; 5] = [500, 2_000, 5_000, 15_000, 30_000];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Go(NodeId),
    /// Going to a worse node now would mean moving again later.
    Throttled(Gate),
    Nowhere,
}

/// Why a shard that has failed is not being tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    Until(i64),
    GivenUp,
}

/// The limits that a recovery counts against.
pub(super) fn gates(source: NodeId, target: NodeId, is_quick: bool) -> impl Iterator<Item = Gate> {
    let slow = [Gate::Cluster, Gate::Outgoing(source), Gate::Incoming(target)];
    slow.into_iter().filter(move |_| !is_quick).chain(is_quick.then_some(Gate::Quick(target)))
}

impl Gate {
    pub fn is_open(self, known: &Knowledge) -> bool {
        let (loads, limits) = (&known.allocator.loads, &known.state.settings().allocation);
        let has_left = |node| known.state.node(node).is_none();
        match self {
            Self::Cluster => limits.cluster_recoveries.is_none_or(|limit| loads.recoveries < limit.into()),
            Self::Outgoing(node) => loads.of(node).outgoing < limits.outgoing_recoveries.into() || has_left(node),
            Self::Incoming(node) => loads.of(node).incoming < limits.incoming_recoveries.into() || has_left(node),
            Self::Quick(node) => loads.of(node).quick < limits.quick_recoveries.into() || has_left(node),
        }
    }
}

impl Candidate<'_> {
    pub fn pause(self) -> Option<Pause> {
        let shortage = self.routing.shortage.as_ref()?;
        if shortage.attempts >= self.index.settings.allocation.max_retries.max(1) {
            return Some(Pause::GivenUp);
        }
        let failures = shortage.failed_on.len().min(BACKOFF_MILLIS.len());
        let until = shortage.at_millis + BACKOFF_MILLIS[failures.checked_sub(1)?];
        (shortage.cause == Cause::AllocationFailed && until > self.known.now_millis).then_some(Pause::Until(until))
    }

    pub fn is_quick_on(self, node: NodeId) -> bool {
        let is_fresh = self.routing.shortage.as_ref().is_some_and(|shortage| {
            shortage.cause == Cause::IndexCreated && self.known.now_millis - shortage.at_millis < FRESH_MILLIS
        });
        self.from.is_none() && (is_fresh || self.is_in_sync_on(node))
    }

    pub fn is_in_sync_on(self, node: NodeId) -> bool {
        let copy = self.routing.leftover_on(node).and_then(|leftover| leftover.copy);
        self.has_files_on(node) && copy.is_some_and(|copy| self.routing.in_sync.contains(&copy))
    }

    /// A limit that keeps the copy from going to `node` now. A new primary has nothing to recover.
    pub fn closed_gate(self, node: NodeId) -> Option<Gate> {
        let source = self.routing.primary?.node;
        gates(source, node, self.is_quick_on(node)).find(|gate| !gate.is_open(self.known))
    }

    fn has_failed_on(self, node: NodeId) -> bool {
        self.routing.shortage.as_ref().is_some_and(|shortage| shortage.failed_on.contains(&node))
    }

    /// A node with an in-sync copy to open as the primary. No rule applies: the data is nowhere else.
    pub fn node_to_open(self) -> Option<NodeId> {
        let is_here = |node: &NodeId| self.known.state.node(*node).is_some_and(|node| node.roles.data);
        let nodes = self.routing.leftovers.iter().map(|it| it.node).filter(|node| self.is_in_sync_on(*node));
        nodes.filter(is_here).min_by_key(|node| (self.has_failed_on(*node), self.known.reluctance_to_lead(*node)))
    }

    /// A node where a missing replica can catch up by operations. One failure there may have been the network's.
    pub fn home(self) -> Option<NodeId> {
        let failed_on = self.routing.shortage.as_ref().map_or(&[][..], |shortage| &shortage.failed_on);
        (self.routing.leftovers.iter().map(|leftover| leftover.node))
            .filter(|node| self.has_files_on(*node) && self.may_be_on(*node))
            .filter(|node| failed_on.iter().filter(|failed| *failed == node).count() < 2)
            .max_by_key(|node| self.is_in_sync_on(*node))
    }

    pub fn go_to(self, node: NodeId) -> Choice {
        self.closed_gate(node).map_or(Choice::Go(node), Choice::Throttled)
    }

    /// The lightest of the nodes with the fewest copies of the index. If that is busy, another will do as long as it
    /// is lighter than the mean.
    pub fn choose(self) -> Choice {
        const PERFECT: (bool, u32) = (false, 0);
        let loads = &self.known.allocator.loads;
        let mean = loads.mean_weight(self.known.state.tally().unassigned);
        let mut best: Option<((bool, u32), Choice)> = None;
        for (weight, node) in loads.lightest_first().filter(|(_, node)| Some(*node) != self.from) {
            let is_settled = |choice| match choice {
                Choice::Throttled(Gate::Incoming(_) | Gate::Quick(_)) => weight >= mean,
                _ => true,
            };
            if best.is_some_and(|(fault, choice)| fault == PERFECT && is_settled(choice)) {
                break;
            }
            if best.is_some_and(|(fault, _)| fault == PERFECT) && self.closed_gate(node).is_some() {
                continue;
            }
            let is_doubtful = self.has_failed_on(node) || self.known.allocator.suspects.contains(&node);
            let fault = (is_doubtful, loads.count(self.index.id, node));
            let is_better = best.is_none_or(|(least, _)| fault < least);
            let may_stand_in = best.is_some_and(|(least, choice)| fault == least && !is_settled(choice));
            if (is_better || may_stand_in) && self.may_be_on(node) {
                let choice = self.go_to(node);
                if is_better || choice == Choice::Go(node) {
                    best = Some((fault, choice));
                }
            }
        }
        best.map_or(Choice::Nowhere, |(_, choice)| choice)
    }
}
