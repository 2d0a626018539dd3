//! A primary and its replicas, for the length of one term.

use shoal_model::{CopyId, NodeId, ShardRouting, StateVersion};

use crate::peer::{Errand, Peer, Progress, Stage};

pub struct Group {
    copy: CopyId,
    own: Progress,
    /// How many operations are durable on every copy that can be promoted.
    committed: u64,
    /// How many operations somebody wants committed.
    wanted: u64,
    /// Raised by each answer that needs the replicas to confirm the term.
    round: u64,
    peers: Vec<Peer>,
    /// As the master has them, less this copy.
    in_sync: Vec<CopyId>,
    /// What a copy that has left was known to have.
    departed_at: Option<u64>,
}

/// What may be answered now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// How many operations every in-sync copy has, synced or not.
    pub replicated: u64,
    pub committed: u64,
    /// No later term had begun when this round did.
    pub confirmed_round: u64,
    /// Whether every replica that serves reads has dropped what this primary lacks.
    pub is_matched: bool,
}

/// A replica that there is an errand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub node: NodeId,
    /// The call may be slow.
    pub is_recovering: bool,
    /// Otherwise the call only brings a newer checkpoint.
    pub is_urgent: bool,
}

/// What the group needs of the master.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Start { since: StateVersion, copy: CopyId },
    Fail { since: StateVersion, reason: String },
    DropAbsent(CopyId),
}

impl Group {
    /// What an earlier primary left uncommitted is wanted at once: it may have been acknowledged.
    pub fn new(copy: CopyId, logged: u64, committed: u64, routing: &ShardRouting) -> Self {
        let mut group = Self {
            copy,
            own: Progress { logged, synced: 0 },
            committed,
            wanted: logged,
            round: 0,
            peers: Vec::new(),
            in_sync: Vec::new(),
            departed_at: None,
        };
        group.follow(routing, u32::MAX);
        // Such as the primary before this one, which may come back.
        let has_absent = group.absent().next().is_some();
        group.departed_at = has_absent.then_some(committed);
        group
    }

    /// `routing` is of the group's own term.
    pub fn follow(&mut self, routing: &ShardRouting, replicas_wanted: u32) {
        self.in_sync = routing.in_sync_copies().filter(|copy| *copy != self.copy).collect();
        let is_assigned =
            |peer: &Peer| routing.replicas.iter().any(|it| (it.node, it.since) == (peer.node, peer.since));
        if self.peers.iter().any(|peer| peer.is_awaited() && !is_assigned(peer)) {
            self.departed_at.get_or_insert(self.committed);
        }
        self.peers.retain(is_assigned);
        for replica in routing.replicas.iter().filter(|replica| replica.is_started()) {
            match (self.peer(replica.node, replica.since), replica.copy) {
                (Some(peer), _) => peer.stage = Stage::Started,
                (None, Some(copy)) => self.peers.push(Peer::new(replica.node, replica.since, copy, Stage::Started, 0)),
                (None, None) => {}
            }
        }
        if self.peers.iter().filter(|peer| peer.stage == Stage::Started).count() >= replicas_wanted as usize {
            self.departed_at = None;
        }
        self.advance();
    }

    /// The primary has logged so many operations.
    pub fn logged(&mut self, operations: u64) {
        self.own.logged = self.own.logged.max(operations);
    }

    pub fn synced(&mut self, operations: u64) {
        self.logged(operations);
        self.own.synced = self.own.synced.max(operations);
        self.advance();
    }

    pub fn want_committed(&mut self, operations: u64) {
        self.logged(operations);
        self.wanted = self.wanted.max(operations);
    }

    /// Returns the round to wait for.
    pub fn confirm_term(&mut self) -> u64 {
        self.round += 1;
        self.round
    }

    pub fn standing(&self) -> Standing {
        Standing {
            replicated: self.least(self.own.logged, |peer| peer.progress.logged).max(self.committed),
            committed: self.committed,
            is_matched: self.peers.iter().all(|peer| peer.has_answered || !peer.is_awaited()),
            confirmed_round: self.least(self.round, |peer| peer.confirmed_round),
        }
    }

    /// The replicas that may serve reads, or soon will, each with whether it is known to have started.
    pub fn readable(&self) -> impl Iterator<Item = (NodeId, StateVersion, bool)> {
        let readable = self.peers.iter().filter(|peer| peer.is_awaited() && peer.has_answered);
        readable.map(|peer| (peer.node, peer.since, peer.stage == Stage::Started))
    }

    pub fn started_replicas(&self) -> usize {
        self.peers.iter().filter(|peer| peer.stage == Stage::Started).count()
    }

    pub fn is_recovering(&self) -> bool {
        self.started_replicas() < self.peers.len()
    }

    pub fn is_copying(&self, node: NodeId, since: StateVersion) -> bool {
        self.peers.iter().any(|peer| (peer.node, peer.since, peer.stage) == (node, since, Stage::Copying))
    }

    /// The first operation that some copy may still ask for, though it is committed.
    pub fn retained_from(&self) -> Option<u64> {
        let recovering = self.peers.iter().filter(|peer| peer.stage != Stage::Started && peer.failure.is_none());
        recovering.map(|peer| peer.progress.logged).chain(self.departed_at).min()
    }

    /// A copy that has left will have to copy files.
    pub fn forget_departed(&mut self) {
        self.departed_at = None;
    }

    /// The copy that is being sent operations under an assignment, if one is.
    pub fn tracked(&mut self, node: NodeId, since: StateVersion) -> Option<CopyId> {
        self.peer(node, since).filter(|peer| peer.stage != Stage::Copying).map(|peer| peer.copy)
    }

    /// For a replica that is not tracked: keeps the operations from `from` on, and with `catches_up` sends them.
    pub fn admit(&mut self, node: NodeId, since: StateVersion, copy: CopyId, from: u64, catches_up: bool) {
        if self.tracked(node, since).is_none() {
            self.peers.retain(|peer| peer.node != node);
            let stage = if catches_up { Stage::CatchingUp } else { Stage::Copying };
            self.peers.push(Peer::new(node, since, copy, stage, from));
        }
    }

    pub fn due(&self) -> impl Iterator<Item = Due> {
        self.peers.iter().filter(|peer| peer.can_be_called()).filter_map(|peer| {
            let (is_urgent, is_recovering) = (self.is_urgent(peer), !peer.is_awaited() || self.may_start(peer));
            (is_urgent || peer.told_committed < self.committed).then_some(Due {
                node: peer.node,
                is_recovering,
                is_urgent,
            })
        })
    }

    /// The next call to the replica on a node. There is no other until this one is handed back.
    pub fn errand(&mut self, node: NodeId) -> Option<Errand> {
        let place = self.peers.iter().position(|peer| peer.node == node && peer.can_be_called())?;
        let peer = &self.peers[place];
        if !self.is_urgent(peer) && peer.told_committed >= self.committed {
            return None;
        }
        let errand = Errand {
            since: peer.since,
            with_history: !peer.has_answered,
            records_from: Some(peer.progress.logged).filter(|from| peer.has_answered && *from < self.own.logged),
            committed: self.committed,
            sync: peer.is_awaited() && peer.progress.synced < self.wanted,
            refresh: self.may_start(peer),
            logged: self.own.logged,
            round: self.round,
        };
        self.peers[place].is_busy = true;
        Some(errand)
    }

    pub fn answered(&mut self, node: NodeId, errand: &Errand, copy: CopyId, progress: Progress) {
        let logged = self.own.logged;
        let Some(peer) = self.peer(node, errand.since) else { return };
        peer.is_busy = false;
        if copy != peer.copy {
            return peer.failed(format!("copy [{copy}] answered in place of [{}]", peer.copy), false);
        }
        peer.answered(errand, progress, logged);
        if let Stage::Joining { through } = peer.stage {
            self.want_committed(through);
        }
        self.advance();
    }

    /// With `may_pass`, the call is tried again some times before the replica is given up.
    pub fn failed(&mut self, node: NodeId, since: StateVersion, reason: String, may_pass: bool) {
        if let Some(peer) = self.peer(node, since) {
            peer.is_busy = false;
            peer.failed(reason, may_pass);
        }
    }

    /// These stand until the routing shows them done.
    pub fn requests(&self) -> impl Iterator<Item = Request> {
        let of_peers = self.peers.iter().filter_map(|peer| match &peer.failure {
            Some(reason) => Some(Request::Fail { since: peer.since, reason: reason.clone() }),
            None => (peer.stage == Stage::Proposed).then_some(Request::Start { since: peer.since, copy: peer.copy }),
        });
        // A copy that holds nothing up stays in sync, so that it can still be promoted if this one is lost.
        let is_held_up = self.committed < self.own.logged || self.standing().confirmed_round < self.round;
        of_peers.chain(self.absent().filter(move |_| is_held_up).map(Request::DropAbsent))
    }

    fn peer(&mut self, node: NodeId, since: StateVersion) -> Option<&mut Peer> {
        self.peers.iter_mut().find(|peer| (peer.node, peer.since) == (node, since))
    }

    /// The copies that could be promoted, and that no write reaches.
    fn absent(&self) -> impl Iterator<Item = CopyId> {
        let is_awaited = |copy: &CopyId| self.peers.iter().any(|peer| peer.is_awaited() && peer.copy == *copy);
        self.in_sync.iter().copied().filter(move |copy| !is_awaited(copy))
    }

    /// The least of a figure over every copy that could be promoted.
    fn least(&self, own: u64, of: impl Fn(&Peer) -> u64) -> u64 {
        if self.absent().next().is_some() {
            return 0;
        }
        self.peers.iter().filter(|peer| peer.is_awaited()).map(of).fold(own, u64::min)
    }

    fn advance(&mut self) {
        self.committed = self.committed.max(self.least(self.own.synced, |peer| peer.progress.synced));
    }

    fn may_start(&self, peer: &Peer) -> bool {
        matches!(peer.stage, Stage::Joining { through } if self.committed.min(peer.progress.synced) >= through)
    }

    fn is_urgent(&self, peer: &Peer) -> bool {
        !peer.has_answered
            || peer.stage == Stage::CatchingUp
            || peer.progress.logged < self.own.logged
            || peer.progress.synced < self.wanted
            || peer.confirmed_round < self.round
            || self.may_start(peer)
    }
}
