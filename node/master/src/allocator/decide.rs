//! Takes one shard a step towards having every copy that it should, each where it may be.

use shoal_model::{Cause, Change, Leftover, LeftoverState, NodeId, ShardId, ShutdownKind};

use super::agenda::{Rank, Wait};
use super::choice::{Choice, Pause};
use super::rules::Candidate;
use crate::draft::Knowledge;
use crate::edit::ShardEdit;

const NO_NODE: &str = "no node may hold this shard; [_cluster/allocation/explain] says why";
const NO_COPY: &str = "no node has an in-sync copy of this shard";

#[derive(Default)]
pub(super) struct Decision {
    /// The shard is looked at again after a change, so the rest then means nothing.
    pub change: Option<Change>,
    pub wait: Option<Wait>,
    pub rank: Rank,
    pub wake_at: Option<i64>,
}

pub(super) fn decide(known: &Knowledge, shard: ShardId) -> Decision {
    let Some(edit) = ShardEdit::new(known, shard) else { return Decision::default() };
    let rank = Rank::from(u32::MAX - edit.index.settings.allocation.priority);
    let mut step = Step { edit, decision: Decision { rank, ..Decision::default() } };
    step.stop_awaiting();
    match step.edit.routing.primary {
        None => step.find_primary(),
        Some(primary) if primary.is_started() => step.tend_copies(primary.node),
        Some(_) => {}
    }
    Decision { change: step.edit.finish(), ..step.decision }
}

impl ShardEdit<'_> {
    /// The copy on `from`, or else the next that is missing.
    pub fn candidate(&self, from: Option<NodeId>) -> Candidate<'_> {
        let is_primary = self.routing.primary.is_none_or(|primary| Some(primary.node) == from);
        Candidate { known: self.known, index: self.index, shard: self.id, routing: &self.routing, is_primary, from }
    }

    /// Until when the place of a node that has left is held.
    pub fn awaited_until(&self, leftover: &Leftover) -> Option<i64> {
        let of_index = self.index.settings.allocation.node_left_delay.as_millis() as u64;
        let delay = match self.known.state.shutdown(leftover.node).map(|notice| notice.kind) {
            Some(ShutdownKind::Restart { delay_millis, .. }) => of_index.max(delay_millis),
            Some(ShutdownKind::Drain) => 0,
            Some(ShutdownKind::Restarted) | None => of_index,
        };
        Some(leftover.awaited_since()?.saturating_add_unsigned(delay))
    }
}

struct Step<'a> {
    edit: ShardEdit<'a>,
    decision: Decision,
}

impl Step<'_> {
    fn wake_at(&mut self, millis: i64) {
        self.decision.wake_at = Some(self.decision.wake_at.map_or(millis, |other| other.min(millis)));
    }

    fn stop_awaiting(&mut self) {
        for leftover in self.edit.routing.leftovers.clone() {
            match self.edit.awaited_until(&leftover) {
                Some(until) if until > self.edit.known.now_millis => self.wake_at(until),
                Some(_) => self.edit.put_leftover(Leftover { state: LeftoverState::Kept, ..leftover }),
                None => {}
            }
        }
    }

    /// Whether a new assignment may be made now. If not, notes what to wait for.
    fn may_assign(&mut self) -> bool {
        match self.edit.candidate(None).pause() {
            Some(Pause::Until(millis)) => self.wake_at(millis),
            Some(Pause::GivenUp) => self.decision.wait = Some(Wait::Retry),
            None if self.edit.can_assign() => return true,
            None => self.decision.wait = Some(Wait::NextRound),
        }
        false
    }

    /// The node to go to now. Otherwise notes what to wait for; a gate opens sooner than the rules change.
    fn target(&mut self, choice: Choice) -> Option<NodeId> {
        match choice {
            Choice::Go(node) => return Some(node),
            Choice::Throttled(gate) => self.decision.wait = Some(Wait::Gate(gate)),
            Choice::Nowhere => drop(self.decision.wait.get_or_insert(self.edit.known.allocator.agenda.until_change())),
        }
        None
    }

    fn find_primary(&mut self) {
        if self.edit.routing.in_sync.is_empty() {
            return self.create_primary();
        }
        match self.edit.candidate(None).node_to_open() {
            Some(node) if self.may_assign() => self.edit.assign_primary(node),
            Some(_) => {}
            None => {
                let routing = &mut self.edit.routing;
                routing.failure.get_or_insert_with(|| NO_COPY.into());
                let is_damaged = routing.leftovers.iter().any(|leftover| leftover.state == LeftoverState::Damaged);
                self.decision.wait = is_damaged.then_some(Wait::Repair);
            }
        }
    }

    fn create_primary(&mut self) {
        if !self.may_assign() {
            return;
        }
        match self.target(self.edit.candidate(None).choose()) {
            Some(node) => {
                self.edit.assign_primary(node);
                if self.edit.routing.shortage.is_none() {
                    self.edit.note_shortage(Cause::IndexCreated, None);
                }
            }
            // A cluster that is still forming is not red.
            None if self.edit.known.allocator.data_nodes == 0 => {}
            None => drop(self.edit.routing.failure.get_or_insert_with(|| NO_NODE.into())),
        }
    }

    fn tend_copies(&mut self, primary: NodeId) {
        self.drop_excess();
        let known = self.edit.known;
        if known.state.shutdown(primary).is_some_and(|notice| matches!(notice.kind, ShutdownKind::Restart { .. })) {
            match self.edit.successor().filter(|successor| !known.is_stopping(*successor)) {
                Some(successor) => return self.edit.promote(successor),
                None => self.decision.wait = Some(known.allocator.agenda.until_change()),
            }
        }
        let is_waiting_at_gate = |step: &Self| matches!(step.decision.wait, Some(Wait::Gate(_)));
        self.add_replica();
        if !is_waiting_at_gate(self) && self.edit.routing.replicas.iter().all(|replica| replica.is_started()) {
            self.evict();
        }
    }

    fn drop_excess(&mut self) {
        let loads = &self.edit.known.allocator.loads;
        loop {
            let edit = &self.edit;
            let replicas = || edit.routing.replicas.iter().filter(|replica| replica.replaces.is_none());
            if replicas().count() < edit.wanted_copies() {
                return;
            }
            let worst =
                replicas().map(|replica| (replica.is_started(), replica.node)).max_by_key(|&(is_started, node)| {
                    let may_stay = edit.candidate(Some(node)).may_be_on(node);
                    (!is_started, !may_stay, loads.count(edit.index.id, node), loads.weight_of(node))
                });
            let Some((_, node)) = worst else { return };
            self.edit.retire(node);
        }
    }

    fn add_replica(&mut self) {
        let tally = self.edit.routing.tally(self.edit.index.settings.number_of_replicas);
        if tally.unassigned == 0 {
            return;
        }
        if self.edit.routing.shortage.is_none() {
            self.edit.note_shortage(Cause::ReplicaAdded, None);
        }
        let home = self.edit.candidate(None).home();
        if home.is_none() && tally.unassigned == tally.delayed || !self.may_assign() {
            return;
        }
        let candidate = self.edit.candidate(None);
        if let Some(node) = self.target(home.map_or_else(|| candidate.choose(), |home| candidate.go_to(home))) {
            self.edit.assign_replica(node, None, self.edit.candidate(None).is_quick_on(node));
        }
    }

    /// Moves a copy that may not stay where it is. A replica goes first, since that costs no change of primary.
    fn evict(&mut self) {
        let nodes = self.edit.routing.assignments().map(|assignment| assignment.node);
        let unwelcome: Vec<NodeId> = nodes.filter(|node| !self.edit.candidate(Some(*node)).may_be_on(*node)).collect();
        if unwelcome.is_empty() || !self.may_assign() {
            return;
        }
        // A missing copy is more urgent than any move.
        self.decision.rank += 1 << 32;
        for from in unwelcome.into_iter().rev() {
            if let Some(node) = self.target(self.edit.candidate(Some(from)).choose()) {
                return self.edit.assign_replica(node, Some(from), false);
            }
        }
    }
}
