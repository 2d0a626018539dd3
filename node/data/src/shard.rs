//! A copy that is open on this node.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use shoal_engine::Engine;
use shoal_mapping::Mapping;
use shoal_model::{Durability, Error, ErrorKind, IndexMeta, RequestId, Result, ShardId, ShardRouting, StateVersion};
use shoal_replication::Group;
use shoal_segment::Snapshot;
use tokio::sync::watch;

use crate::DataNode;
use crate::index::LocalIndex;
use crate::replication::Primary;
use crate::stats::Counters;
use crate::tier::Tending;
use crate::turns::Turns;
use crate::upkeep::Pending;

pub struct Shard {
    pub id: ShardId,
    /// Names its assignment.
    pub since: StateVersion,
    pub index: Arc<LocalIndex>,
    pub engine: Arc<Engine>,
    pub stats: Counters,
    pub pending: Pending,
    pub tier: Tending,
    /// How many operations searches see. Writes with `refresh=wait_for` watch it.
    pub refreshed: watch::Sender<u64>,
    /// A retry waits for the attempt before it, and then finds its receipts.
    pub requests: Turns<RequestId>,
    pub node: Weak<DataNode>,
    primary: ArcSwapOption<Primary>,
    changing_role: Mutex<()>,
    /// It takes no other role, since it has closed or another engine is about to take its place.
    is_frozen: AtomicBool,
    is_started: AtomicBool,
    is_closed: AtomicBool,
}

/// Holding this keeps the segments readable.
pub struct Searchable {
    pub index: Arc<IndexMeta>,
    pub mapping: Arc<Mapping>,
    pub snapshot: Arc<Snapshot>,
}

impl Shard {
    pub fn new(id: ShardId, since: StateVersion, index: Arc<LocalIndex>, engine: Engine, node: Weak<DataNode>) -> Self {
        Self {
            id,
            since,
            index,
            refreshed: watch::Sender::new(engine.stats().refreshed_operations),
            engine: Arc::new(engine),
            stats: Counters::default(),
            pending: Pending::default(),
            tier: Tending::default(),
            requests: Turns::default(),
            node,
            primary: ArcSwapOption::empty(),
            changing_role: Mutex::new(()),
            is_frozen: AtomicBool::new(false),
            is_started: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        }
    }

    pub fn meta(&self) -> Arc<IndexMeta> {
        self.index.current().meta.clone()
    }

    /// Takes the role that `routing` gives this copy, which it must assign.
    pub fn follow(self: &Arc<Self>, routing: &ShardRouting, node: &DataNode) {
        let is_mine = |assignment: &&shoal_model::Assignment| assignment.node == node.id;
        self.is_started.store(routing.active_copies().any(|it| is_mine(&it)), Relaxed);
        // A copy outside the in-sync set leads nobody until the master has accepted it.
        let leads = routing.primary.as_ref().is_some_and(|it| is_mine(&it))
            && routing.in_sync_copies().any(|copy| copy == self.engine.copy());
        let _role = self.changing_role.lock();
        match self.primary.load_full() {
            _ if self.is_frozen.load(Relaxed) => {}
            Some(primary) if leads && primary.term == routing.term => primary.follow(self, routing),
            earlier => {
                earlier.inspect(|earlier| earlier.depose(self));
                self.engine.enter_term(routing.term);
                let primary = leads.then(|| Arc::new(Primary::new(self, routing)));
                self.primary.store(primary.clone());
                if let Some(primary) = primary {
                    primary.follow(self, routing);
                    self.commit_soon();
                }
            }
        }
        if routing.tiering.is_some() { self.tend() } else { self.tend_if_cold() }
    }

    /// Ends any term that the copy leads and keeps it from leading another, unless its group may not end now.
    pub fn freeze(&self, may_end: impl FnOnce(&Group) -> bool) -> bool {
        let _role = self.changing_role.lock();
        let has_ended = self.leading().is_none_or(|primary| primary.depose_if(self, may_end));
        self.is_frozen.fetch_or(has_ended, Relaxed);
        has_ended
    }

    /// Present from when the copy leads a term, which is before it has started.
    pub fn leading(&self) -> Option<Arc<Primary>> {
        self.primary.load_full()
    }

    pub fn primary(&self) -> Result<Arc<Primary>> {
        let primary = self.leading().filter(|primary| self.is_started() && !primary.is_deposed());
        primary.ok_or_else(|| self.refusal(ErrorKind::NotPrimary, "is not an active primary on this node"))
    }

    pub fn is_started(&self) -> bool {
        self.is_started.load(Relaxed)
    }

    pub fn check_started(&self) -> Result<()> {
        if self.is_started() { Ok(()) } else { Err(self.refusal(ErrorKind::UnavailableShards, "is still recovering")) }
    }

    pub fn refusal(&self, kind: ErrorKind, predicate: &str) -> Error {
        let (index, number) = (self.meta(), self.id.number);
        Error::new(kind, format!("[{}][{number}] {predicate}", index.name)).in_shard(&index, number)
    }

    pub fn searchable(&self) -> Result<Searchable> {
        self.check_started()?;
        // The snapshot comes first, so that the mapping knows every field in it.
        let snapshot = self.checked(self.engine.searchable())?;
        let index = self.index.current();
        Ok(Searchable { index: index.meta.clone(), mapping: index.mapping()?, snapshot })
    }

    /// Whether a write is synced before it is acknowledged. A copier does not send one twice, so its writes always are.
    pub fn is_durable(&self) -> bool {
        let index = &self.index.current().meta;
        index.settings.durability == Durability::Request || index.succession.copier.is_some()
    }

    /// Names this shard in an error, and fails the shard if its engine has stopped.
    pub fn checked<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| {
            self.engine.check().err().into_iter().for_each(|reason| self.fail(reason));
            error.in_shard(&self.meta(), self.id.number)
        })
    }

    pub fn fail_if_corrupt(&self, error: &Error) {
        if error.kind() == ErrorKind::Corrupt {
            self.fail(error.clone());
        }
    }

    /// Stops the copy and has the master told. Its files stay.
    pub fn fail(&self, reason: Error) {
        if let Some(node) = self.close(reason.clone()).then(|| self.node.upgrade()).flatten() {
            node.give_up(self.id, self.since, reason);
        }
    }

    /// Stops the copy, so that every request gets `reason`. Returns whether it was open.
    pub fn close(&self, reason: Error) -> bool {
        let was_open = !self.is_closed.swap(true, Relaxed);
        self.engine.stop(reason);
        self.freeze(|_| true);
        self.refreshed.send_modify(|_| {});
        self.tier.wake();
        was_open
    }
}
