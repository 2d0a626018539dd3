//! Finding a move that evens out the nodes.
//!
//! First each index is spread, until no node has two more of its copies than another that could take one. Then weight
//! goes from the heaviest node to the lightest, by moves that leave each index as well spread. A move lowers the sum of
//! the squared counts, or keeps that and lowers the sum of the squared weights, so moving comes to an end.

use std::cmp::Reverse;

use imbl::OrdMap;
use shoal_model::settings::RebalanceWhen;
use shoal_model::{IndexId, NodeId, ShardId};

use super::loads::{ONE_SHARD, Weight};
use super::rules::Candidate;
use crate::draft::Knowledge;

/// How many of a node's shards are compared for one move.
const WINDOW: usize = 32;
/// A search that finds nothing in so many steps is followed by a millisecond's rest. An imbalance that the rules
/// enforce then takes a small, fixed share of the master's time.
const STEPS_PER_MILLI_OF_REST: usize = 20;
const STEPS_WITHOUT_REST: usize = 2000;

/// A pass over the shards of the heavy nodes, which may take many rounds.
#[derive(Clone, Default)]
pub(super) struct Search {
    /// The best move must wait for a recovery to end.
    pub is_stalled: bool,
    is_running: bool,
    /// Something has changed since the pass began.
    is_outdated: bool,
    progress: OrdMap<NodeId, Progress>,
    fruitless_steps: usize,
    rest_until_millis: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    After(ShardId),
    Done,
}

pub(super) struct Move {
    pub shard: ShardId,
    pub from: NodeId,
    pub to: NodeId,
}

pub(super) enum Finding {
    Move(Move),
    Throttled,
    Nothing,
}

/// Why the cluster is not being balanced at all.
pub(crate) fn hindrance(known: &Knowledge) -> Option<(&'static str, &'static str)> {
    let (settings, tally) = (&known.state.settings().allocation, known.state.tally());
    let is_too_early = match settings.rebalance_when {
        RebalanceWhen::Always => false,
        RebalanceWhen::PrimariesActive => tally.lost_primaries > 0,
        RebalanceWhen::AllActive => tally.active < tally.copies(),
    };
    if is_too_early {
        Some(("cluster_rebalance", "some copies are not active; see [cluster.routing.allocation.allow_rebalance]"))
    } else if settings.cluster_rebalances.is_some_and(|limit| tally.relocating >= limit.into()) {
        Some(("concurrent_rebalance", "the limit [cluster.routing.allocation.cluster_concurrent_rebalance] is reached"))
    } else {
        None
    }
}

impl Candidate<'_> {
    pub fn is_rebalancing_enabled(self) -> bool {
        let mode = self.index.settings.allocation.rebalance;
        mode.unwrap_or(self.known.state.settings().allocation.rebalance).allows(self.is_primary)
    }

    /// Whether balancing would gain by moving the copy there.
    pub fn would_improve(self, to: NodeId) -> bool {
        let Some(from) = self.from else { return false };
        let loads = &self.known.allocator.loads;
        let (many, few) = (loads.count(self.index.id, from), loads.count(self.index.id, to));
        let narrows =
            loads.weight_of(to) + loads.weigh(loads.size(self.shard)) + margin(self.known) < loads.weight_of(from);
        few + 2 <= many || few < many && narrows
    }
}

/// A gap must exceed a copy's weight by this much for its move to be worth making. Sizes and write rates wander, and
/// following them closely would keep shards moving.
fn margin(known: &Knowledge) -> Weight {
    let threshold = Weight::from(known.state.settings().allocation.balance_threshold);
    threshold * ONE_SHARD - ONE_SHARD / 2 + known.allocator.loads.mean_drifting_weight() / 10
}

/// The copy on `from`, unless its shard has something better to do.
fn movable(known: &Knowledge, shard: ShardId, from: NodeId) -> Option<Candidate<'_>> {
    let (index, routing) = (known.state.index(shard.index)?, known.state.shard(shard)?);
    let is_primary = routing.active_primary()? == from;
    let candidate = Candidate { known, index, shard, routing, is_primary, from: Some(from) };
    let is_at_rest = routing.replicas.iter().all(|replica| replica.is_started()) && candidate.pause().is_none();
    (is_at_rest && candidate.is_rebalancing_enabled()).then_some(candidate)
}

/// Looks for a move from a node with many copies of the index to one with few. Counts its work in `steps`.
pub(super) fn spread(known: &Knowledge, index: IndexId, steps: &mut usize) -> Finding {
    let loads = &known.allocator.loads;
    let mut sources: Vec<(NodeId, u32)> = loads.spread(index).filter(|(_, count)| *count > 1).collect();
    sources.sort_by_key(|&(node, count)| Reverse((count, loads.weight_of(node))));
    let Some(&(_, most)) = sources.first() else { return Finding::Nothing };
    let targets = loads.lightest_first().map(|(_, node)| (node, loads.count(index, node)));
    let mut targets: Vec<_> = targets.filter(|(_, count)| count + 2 <= most).collect();
    targets.sort_by_key(|(_, count)| *count);
    *steps += loads.lightest_first().len();

    // The counts between which a move is throttled. A lesser move in its place would have to be made up for.
    let mut throttled = None;
    for (from, many) in sources.into_iter().filter(|_| !targets.is_empty()) {
        let mut copies: Vec<_> = loads.held_of_index(from, index).filter_map(|it| movable(known, it, from)).collect();
        copies.sort_by_key(|copy| (loads.size(copy.shard).bytes >> 26, copy.is_primary));
        for &(to, few) in targets.iter().take_while(|(_, few)| few + 2 <= many) {
            if throttled.is_some_and(|counts| counts != (many, few)) {
                break;
            }
            *steps += copies.len();
            for copy in copies.iter().filter(|copy| copy.may_be_on(to)) {
                match copy.closed_gate(to) {
                    None => return Finding::Move(Move { shard: copy.shard, from, to }),
                    Some(_) => throttled = Some((many, few)),
                }
            }
        }
    }
    if throttled.is_some() { Finding::Throttled } else { Finding::Nothing }
}

impl Search {
    pub fn note_change(&mut self) {
        self.is_outdated = true;
    }

    /// When `step` next has work.
    pub fn due(&self) -> Option<i64> {
        if self.is_running { Some(0) } else { self.is_outdated.then_some(self.rest_until_millis) }
    }

    /// Looks at a few shards of the heaviest node that may have one to give.
    pub fn step(&mut self, known: &Knowledge, steps: &mut usize) -> Finding {
        if !self.is_running {
            *self = Self { is_running: true, ..Self::default() };
        }
        let loads = &known.allocator.loads;
        let margin = margin(known);
        let lightest = loads.lightest_first().next().map_or(0, |(weight, _)| weight);
        let mut sources =
            loads.lightest_first().rev().take_while(|(weight, _)| *weight > lightest + ONE_SHARD + margin);
        let Some((_, from)) = sources.find(|(_, node)| self.progress.get(node) != Some(&Progress::Done)) else {
            let rest = self.fruitless_steps.saturating_sub(STEPS_WITHOUT_REST) / STEPS_PER_MILLI_OF_REST;
            (self.is_running, self.rest_until_millis) = (false, known.now_millis + rest as i64);
            return Finding::Nothing;
        };
        let after = if let Some(Progress::After(shard)) = self.progress.get(&from) { Some(*shard) } else { None };
        let window: Vec<ShardId> = loads.held_after(from, after).take(WINDOW).collect();
        let steps_before = *steps;
        *steps += window.len();
        let finding = shed(known, from, &window, margin, steps);
        if let Finding::Nothing = finding {
            self.progress.insert(from, window.last().map_or(Progress::Done, |last| Progress::After(*last)));
            self.fruitless_steps += *steps - steps_before;
        }
        finding
    }
}

/// The move of one of `shards` that narrows a gap the most, and by more than `margin`.
fn shed(known: &Knowledge, from: NodeId, shards: &[ShardId], margin: Weight, steps: &mut usize) -> Finding {
    let loads = &known.allocator.loads;
    let (heavy, mean) = (loads.weight_of(from), loads.mean_weight(0));
    let (mut best, mut is_throttled) = (None, false);
    for copy in shards.iter().filter_map(|shard| movable(known, *shard, from)) {
        let (weight, count) = (loads.weigh(loads.size(copy.shard)), loads.count(copy.index.id, from));
        let mut was_passed_over = false;
        for (light, to) in loads.lightest_first().take_while(|(light, _)| light + weight + margin < heavy) {
            *steps += 1;
            if was_passed_over && light >= mean {
                break;
            }
            if loads.count(copy.index.id, to) >= count || !copy.may_be_on(to) {
                continue;
            }
            if copy.closed_gate(to).is_some() {
                (was_passed_over, is_throttled) = (true, true);
                continue;
            }
            // In whole shards, so that a few bytes do not outweigh sparing the primary.
            let whole = |weight: Weight| (weight + ONE_SHARD / 2) / ONE_SHARD;
            let gain = whole(weight).saturating_mul(whole(heavy - light - weight));
            best = best.max(Some((gain, !copy.is_primary, Reverse(copy.shard), to)));
            break;
        }
    }
    match best {
        Some((_, _, Reverse(shard), to)) => Finding::Move(Move { shard, from, to }),
        None if is_throttled => Finding::Throttled,
        None => Finding::Nothing,
    }
}
