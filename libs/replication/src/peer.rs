//! One replica, and how far it has come.

use shoal_model::{CopyId, NodeId, StateVersion};

/// A call that fails for want of a connection is tried this often before the replica is given up.
const MOST_ATTEMPTS: u32 = 15;

pub(crate) struct Peer {
    pub node: NodeId,
    /// Names its assignment.
    pub since: StateVersion,
    pub copy: CopyId,
    pub stage: Stage,
    /// What it has, as far as is known.
    pub progress: Progress,
    /// Whether it has answered in this term, and so holds nothing that the primary lacks.
    pub has_answered: bool,
    pub confirmed_round: u64,
    pub told_committed: u64,
    pub is_busy: bool,
    pub failed_attempts: u32,
    /// Why the master is being asked to remove it.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It is copying files, and needs the operations after them.
    Copying,
    /// It is taking old operations, and no write waits for it.
    CatchingUp,
    /// Every write after the first `through` operations waits for it. It starts once it shows those too.
    Joining {
        through: u64,
    },
    /// The master has been asked to start it.
    Proposed,
    Started,
}

/// How many operations a copy has, and how many of those are durable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub logged: u64,
    pub synced: u64,
}

/// One call to one replica. It is handed back with the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errand {
    pub since: StateVersion,
    /// Whether the replica must first drop what the primary's history lacks.
    pub with_history: bool,
    /// The first operation to send, if there is any.
    pub records_from: Option<u64>,
    pub committed: u64,
    pub sync: bool,
    pub refresh: bool,
    /// How many operations the primary had.
    pub(crate) logged: u64,
    pub(crate) round: u64,
}

impl Peer {
    pub fn new(node: NodeId, since: StateVersion, copy: CopyId, stage: Stage, logged: u64) -> Self {
        Self {
            node,
            since,
            copy,
            stage,
            progress: Progress { logged, synced: 0 },
            has_answered: false,
            confirmed_round: 0,
            told_committed: 0,
            is_busy: false,
            failed_attempts: 0,
            failure: None,
        }
    }

    pub fn is_awaited(&self) -> bool {
        !matches!(self.stage, Stage::Copying | Stage::CatchingUp)
    }

    pub fn can_be_called(&self) -> bool {
        self.stage != Stage::Copying && !self.is_busy && self.failure.is_none()
    }

    pub fn answered(&mut self, errand: &Errand, progress: Progress, primary_logged: u64) {
        (self.has_answered, self.failed_attempts) = (true, 0);
        self.progress = Progress { logged: progress.logged, synced: self.progress.synced.max(progress.synced) };
        (self.confirmed_round, self.told_committed) = (errand.round, errand.committed.min(progress.logged));
        self.stage = match self.stage {
            Stage::CatchingUp if progress.logged >= errand.logged => Stage::Joining { through: primary_logged },
            Stage::Joining { through } if errand.refresh && self.progress.synced >= through => Stage::Proposed,
            unchanged => unchanged,
        };
    }

    pub fn failed(&mut self, reason: String, may_pass: bool) {
        self.failed_attempts += 1;
        if !may_pass || self.failed_attempts >= MOST_ATTEMPTS {
            self.failure.get_or_insert(reason);
        }
    }
}
