//! The steps by which a shard's routing changes. Every rule about terms and in-sync sets is here.

use std::sync::Arc;

use shoal_model::{
    Assignment, Cause, Change, CopyId, IndexMeta, Leftover, LeftoverState, NodeId, ShardId, ShardRouting, Shortage,
};

use crate::draft::Knowledge;

/// A node that stays in the cluster this long has seen that its copy is obsolete, and has deleted it.
const FORGET_OBSOLETE_MILLIS: i64 = 10 * 60_000;
const REMEMBERED_FAILURES: usize = 8;
const MAX_DETAILS_BYTES: usize = 1024;

pub(crate) struct ShardEdit<'a> {
    pub known: &'a Knowledge,
    pub index: &'a IndexMeta,
    pub id: ShardId,
    pub routing: ShardRouting,
}

impl<'a> ShardEdit<'a> {
    pub fn new(known: &'a Knowledge, id: ShardId) -> Option<Self> {
        Some(Self { known, index: known.state.index(id.index)?, id, routing: known.state.shard(id)?.clone() })
    }

    /// Nothing, if the shard is as it was.
    pub fn finish(mut self) -> Option<Change> {
        self.tidy();
        (self.known.state.shard(self.id) != Some(&self.routing)).then_some(Change::PutShard(self.id, self.routing))
    }

    pub fn wanted_copies(&self) -> usize {
        1 + self.index.settings.number_of_replicas as usize
    }

    /// `since` names an assignment within its shard, so a diff may add only one.
    pub fn can_assign(&self) -> bool {
        self.routing.assignments().all(|assignment| assignment.since <= self.known.state.version)
    }

    pub fn assign_primary(&mut self, node: NodeId) {
        self.routing.term = self.routing.term.next();
        self.routing.primary = Some(Assignment::initializing(node, self.known.state.version.next()));
        self.routing.failure = None;
    }

    pub fn assign_replica(&mut self, node: NodeId, replaces: Option<NodeId>, is_quick: bool) {
        let assignment = Assignment::initializing(node, self.known.state.version.next());
        self.routing.replicas.push(Assignment { replaces, is_quick, ..assignment });
    }

    /// `copy` is what the node has opened, which may not be what it was thought to have.
    pub fn start_primary(&mut self, primary: Assignment, copy: CopyId) {
        if std::mem::take(&mut self.routing.accepts_stale) || self.routing.in_sync.is_empty() {
            self.routing.in_sync = vec![copy];
        }
        if self.routing.in_sync.contains(&copy) {
            self.routing.primary = Some(primary.started(copy));
            self.note_started(primary.node, copy);
        } else {
            self.fail(primary.node, &format!("copy [{copy}] is not in sync"), LeftoverState::Kept, true);
            self.put_leftover(Leftover { node: primary.node, copy: Some(copy), state: LeftoverState::Kept });
        }
    }

    /// Completes the move, if the replica is the target of one.
    pub fn start_replica(&mut self, replica: Assignment, copy: CopyId) {
        let started = self.routing.replicas.iter_mut().filter(|other| other.node == replica.node);
        started.for_each(|other| *other = replica.started(copy));
        if !self.routing.in_sync.contains(&copy) {
            self.routing.in_sync.push(copy);
        }
        if let Some(source) = replica.replaces {
            if self.routing.active_primary() == Some(source) {
                self.promote(replica.node);
            }
            self.retire(source);
        }
        self.note_started(replica.node, copy);
    }

    fn note_started(&mut self, node: NodeId, copy: CopyId) {
        if let Some(replaced) = self.routing.leftover_on(node).and_then(|old| old.copy).filter(|old| *old != copy) {
            self.distrust(replaced);
        }
        self.routing.leftovers.retain(|leftover| leftover.node != node);
        self.forget_failures();
    }

    /// Makes a started replica the primary, in a new term. A primary that is still there becomes a replica.
    pub fn promote(&mut self, node: NodeId) {
        self.end_recoveries();
        let Some(place) = self.routing.replicas.iter().position(|replica| replica.node == node) else { return };
        let successor = self.routing.replicas.remove(place);
        self.routing.replicas.extend(self.routing.primary.replace(successor));
        self.routing.term = self.routing.term.next();
    }

    /// The started replica that is best placed to be the primary.
    pub fn successor(&self) -> Option<NodeId> {
        let trusted = |replica: &&Assignment| replica.copy.is_some_and(|copy| self.routing.in_sync.contains(&copy));
        let nodes = self.routing.replicas.iter().filter(trusted).map(|replica| replica.node);
        nodes.min_by_key(|node| self.known.reluctance_to_lead(*node))
    }

    /// Ends the assignment on a node. Its copy stays in sync, and a primary is succeeded if it can be.
    pub fn end(&mut self, node: NodeId, state: LeftoverState) {
        let Some(ended) = self.routing.assignment_on(node).copied() else { return };
        let copy = self.copy_on(node);
        // A node with nothing to come back to is not waited for.
        let is_futile = copy.is_none() && matches!(state, LeftoverState::Awaited { .. });
        self.put_leftover(Leftover { node, copy, state: if is_futile { LeftoverState::Kept } else { state } });
        self.routing.replicas.retain(|replica| replica.node != node);
        for replica in self.routing.replicas.iter_mut().filter(|replica| replica.replaces == Some(node)) {
            replica.replaces = None;
        }
        if self.routing.primary.take_if(|primary| *primary == ended).is_some() {
            self.routing.accepts_stale = false;
            self.end_recoveries();
            self.successor().into_iter().for_each(|successor| self.promote(successor));
        }
    }

    /// A replica recovers from one primary, in one term.
    fn end_recoveries(&mut self) {
        while let Some(recovering) = self.routing.replicas.iter().find(|replica| !replica.is_started()) {
            self.end(recovering.node, LeftoverState::Kept);
        }
    }

    /// Ends an assignment whose copy is no longer wanted.
    pub fn retire(&mut self, node: NodeId) {
        let copy = self.copy_on(node);
        self.end(node, LeftoverState::Kept);
        copy.into_iter().for_each(|copy| self.distrust(copy));
    }

    /// `is_attempt` says whether this counts towards the limit on retries.
    pub fn fail(&mut self, node: NodeId, reason: &str, state: LeftoverState, is_attempt: bool) {
        let copy = self.copy_on(node);
        self.end(node, state);
        // With no copy started, the others in the set may be gone for good, and this one's fault may pass.
        let is_dispensable = state == LeftoverState::Damaged || self.routing.active_primary().is_some();
        copy.filter(|_| is_dispensable).into_iter().for_each(|copy| self.distrust(copy));
        let shortage = self.note_shortage(Cause::AllocationFailed, Some(reason));
        shortage.failed_on.drain(..shortage.failed_on.len().saturating_sub(REMEMBERED_FAILURES - 1));
        shortage.failed_on.push(node);
        shortage.attempts += u32::from(is_attempt);
    }

    /// Takes a copy out of the in-sync set, unless it is started or the last there.
    pub fn distrust(&mut self, copy: CopyId) {
        if self.routing.in_sync.len() > 1 && !self.is_started(copy) {
            self.routing.in_sync.retain(|other| *other != copy);
        }
    }

    fn is_started(&self, copy: CopyId) -> bool {
        self.routing.assignments().any(|assignment| assignment.copy == Some(copy))
    }

    fn copy_on(&self, node: NodeId) -> Option<CopyId> {
        let started = self.routing.assignment_on(node).and_then(|assignment| assignment.copy);
        started.or_else(|| self.routing.leftover_on(node)?.copy)
    }

    pub fn put_leftover(&mut self, leftover: Leftover) {
        match self.routing.leftovers.iter_mut().find(|old| old.node == leftover.node) {
            Some(old) => *old = leftover,
            None => self.routing.leftovers.push(leftover),
        }
    }

    pub fn note_shortage(&mut self, cause: Cause, details: Option<&str>) -> &mut Shortage {
        let details: Option<Arc<str>> = details.map(|text| text[..text.floor_char_boundary(MAX_DETAILS_BYTES)].into());
        if self.routing.primary.is_none() && cause == Cause::AllocationFailed {
            self.routing.failure.clone_from(&details);
        }
        let at_millis = self.known.now_millis;
        let shortage = self.routing.shortage.get_or_insert_with(|| Arc::new(Shortage::new(cause, at_millis)));
        let shortage = Arc::make_mut(shortage);
        (shortage.cause, shortage.at_millis, shortage.details) = (cause, at_millis, details);
        shortage
    }

    /// Whether the shard has no primary, and the node had a copy that could be one.
    pub fn depends_on(&self, node: NodeId) -> bool {
        self.routing.primary.is_none() && self.copy_on(node).is_some_and(|copy| self.routing.in_sync.contains(&copy))
    }

    pub fn forget_failures(&mut self) {
        if let Some(shortage) = self.routing.shortage.as_mut().filter(|shortage| !shortage.failed_on.is_empty()) {
            let shortage = Arc::make_mut(shortage);
            (shortage.failed_on, shortage.attempts) = (Vec::new(), 0);
        }
    }

    fn tidy(&mut self) {
        if self.routing.active_primary().is_none() {
            return;
        }
        while self.routing.in_sync.len() > self.wanted_copies() {
            let Some(absent) = self.routing.in_sync_copies().find(|copy| !self.is_started(*copy)) else { break };
            self.distrust(absent);
        }
        if !self.routing.is_complete(self.index.settings.number_of_replicas) {
            return;
        }
        // The failures of a move are remembered, so that it is not tried again at once or for ever.
        self.routing.shortage.take_if(|shortage| shortage.failed_on.is_empty());
        let (state, now) = (&self.known.state, self.known.now_millis);
        self.routing.leftovers.retain_mut(|leftover| {
            match leftover.state {
                _ if state.node(leftover.node).is_none() => leftover.state = LeftoverState::Kept,
                LeftoverState::Obsolete { since_millis } => return now - since_millis < FORGET_OBSOLETE_MILLIS,
                _ => leftover.state = LeftoverState::Obsolete { since_millis: now },
            }
            true
        });
    }
}
