//! Sending a request to one copy of each shard, and to another where that copy fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use shoal_model::{ClusterState, Error, ErrorKind, NodeId, Result, ShardId, StateVersion};
use shoal_rpc::DataService;
use shoal_rpc::search::{Reply, ShardFailure, ShardTarget};

use super::failures::Shards;
use crate::Coordinator;
use crate::placement::{Preference, is_copy_fault};

/// How long to wait for the state that says where a shard is, once its node has said that it is gone or while it is new.
const MOVE_PATIENCE: Duration = Duration::from_secs(3);

/// Which copies a search may read.
#[derive(Clone, Copy)]
pub(super) enum Copies<'a> {
    Preferred(&'a Preference),
    /// Those that hold a point in time.
    Fixed(&'a BTreeMap<ShardId, NodeId>),
}

/// What one request has learned about the copies of its shards, over all of its phases.
pub(super) struct Routes<'a> {
    coordinator: &'a Coordinator,
    state: Arc<ClusterState>,
    copies: Copies<'a>,
    /// After this, a frozen node is given up even if it has the only copy.
    timeout: Option<Duration>,
    failed: BTreeMap<ShardId, Vec<(NodeId, Error)>>,
    /// Whether a node that has all the shards is told so.
    pub tells_alone: bool,
    /// The shards whose move was waited for.
    awaited: BTreeSet<ShardId>,
}

/// The shards that go to one node in one call.
#[derive(Clone)]
pub(super) struct Batch {
    pub node: NodeId,
    /// The oldest state that knows these shards as the coordinator does.
    pub state: StateVersion,
    /// In slot order.
    pub shards: Vec<ShardTarget>,
    /// Whether they are all the shards that are left to answer.
    pub alone: bool,
    /// Whether any has another copy, so that it is worth watching for a frozen node.
    pub has_fallback: bool,
}

pub(super) type Method<R, T> = for<'s> fn(&'s (dyn DataService + 'static), R) -> BoxFuture<'s, Result<Reply<T>>>;

enum Event<T> {
    Replied(Batch, Result<Reply<T>>),
    Moved(Vec<ShardTarget>),
}

pub(super) struct FanOut<'r, 'a, R, T> {
    routes: &'r mut Routes<'a>,
    request: &'r (dyn Fn(Batch) -> R + Sync),
    method: Method<R, T>,
    pending: FuturesUnordered<BoxFuture<'a, Event<T>>>,
    /// Whether no answer has been kept yet.
    is_fresh: bool,
    shards: Shards,
}

/// An answer for the shards left in its batch.
pub(super) struct Arrival<T> {
    pub batch: Batch,
    pub answer: T,
    /// The node took itself to be alone, but one of its shards must go elsewhere. All of them are being asked again.
    pub superseded: bool,
}

impl<'a> Routes<'a> {
    pub fn new(coordinator: &'a Coordinator, state: Arc<ClusterState>, copies: Copies<'a>) -> Self {
        Self {
            coordinator,
            state,
            copies,
            timeout: None,
            tells_alone: false,
            failed: BTreeMap::new(),
            awaited: BTreeSet::new(),
        }
    }

    pub fn with_timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    pub fn fan_out<'r, R: Send + 'static, T: Send + 'static>(
        &'r mut self,
        targets: Vec<ShardTarget>,
        shards: Shards,
        request: &'r (dyn Fn(Batch) -> R + Sync),
        method: Method<R, T>,
    ) -> Result<FanOut<'r, 'a, R, T>> {
        let mut fan =
            FanOut { routes: self, request, method, pending: FuturesUnordered::new(), is_fresh: true, shards };
        fan.send(targets)?;
        Ok(fan)
    }

    /// Rules a copy out. Returns whether the shard can be asked for again.
    pub fn rule_out(&mut self, shard: ShardId, node: NodeId, error: &Error) -> bool {
        self.failed.entry(shard).or_default().push((node, error.clone()));
        self.state = self.coordinator.state();
        self.untried(shard, |_| 0).is_ok_and(|nodes| !nodes.is_empty()) || self.may_be_moving(shard)
    }

    fn untried(&self, shard: ShardId, assigned: impl Fn(NodeId) -> usize) -> Result<Vec<NodeId>> {
        let mut nodes = match self.copies {
            Copies::Preferred(preference) => {
                self.coordinator.copies_for_search(&self.state, shard, preference, assigned)?
            }
            Copies::Fixed(nodes) => nodes.get(&shard).copied().into_iter().collect(),
        };
        if let Some(failed) = self.failed.get(&shard) {
            nodes.retain(|node| failed.iter().all(|(failed, _)| failed != node));
        }
        Ok(nodes)
    }

    /// Whether a node disowned a copy that this coordinator's state still gives it, or a new shard is about to start.
    fn may_be_moving(&self, shard: ShardId) -> bool {
        let is_listed = |node| self.state.shard(shard).is_some_and(|it| it.active_copies().any(|it| it.node == node));
        let disowned =
            |(node, error): &(NodeId, Error)| error.kind() == ErrorKind::UnavailableShards && is_listed(*node);
        let is_new = self.state.shard(shard).is_some_and(|it| it.primary.is_some() && it.in_sync.is_empty());
        matches!(self.copies, Copies::Preferred(_))
            && !self.awaited.contains(&shard)
            && (is_new || self.failed.get(&shard).is_some_and(|failed| failed.iter().any(disowned)))
    }
}

impl<'a, R: Send + 'static, T: Send + 'static> FanOut<'_, 'a, R, T> {
    /// Says which shards no copy answered for.
    pub fn finish(self) -> Shards {
        self.shards
    }

    pub async fn next_answer(&mut self) -> Result<Option<T>> {
        Ok(self.next().await?.map(|arrival| arrival.answer))
    }

    pub async fn next(&mut self) -> Result<Option<Arrival<T>>> {
        while let Some(event) = self.pending.next().await {
            match event {
                Event::Replied(batch, Ok(reply)) => return self.accept(batch, reply).map(Some),
                Event::Replied(batch, Err(error)) => self.retry_batch(batch, &error)?,
                Event::Moved(targets) => {
                    self.routes.state = self.routes.coordinator.state();
                    self.send(targets)?;
                }
            }
        }
        Ok(None)
    }

    fn accept(&mut self, mut batch: Batch, Reply { answer, failures, .. }: Reply<T>) -> Result<Arrival<T>> {
        let (mut lost, mut retried) = (Vec::new(), BTreeSet::new());
        for failure in failures {
            if is_copy_fault(&failure.error) && self.routes.rule_out(failure.shard, batch.node, &failure.error) {
                retried.insert(failure.shard);
            } else {
                lost.push(failure);
            }
        }
        if !lost.is_empty() {
            let ids: BTreeSet<ShardId> = lost.iter().map(|failure| failure.shard).collect();
            batch.shards.retain(|target| !ids.contains(&target.shard));
            self.shards.failed_on(batch.node, lost);
        }
        let superseded = batch.alone && !retried.is_empty();
        self.is_fresh &= superseded;
        if !retried.is_empty() {
            self.send(batch.shards.extract_if(.., |target| superseded || retried.contains(&target.shard)).collect())?;
        }
        Ok(Arrival { batch, answer, superseded })
    }

    fn retry_batch(&mut self, Batch { node, mut shards, has_fallback, .. }: Batch, error: &Error) -> Result<()> {
        let is_silent = error.kind() == ErrorKind::NodeNotConnected;
        let mut lost = Vec::new();
        shards.retain(|&ShardTarget { shard, .. }| {
            if is_copy_fault(error) && self.routes.rule_out(shard, node, error) {
                return true;
            }
            // The call may have been given up for the sake of other shards. One with no other copy is worth the wait.
            if is_silent && has_fallback && self.routes.failed.get_mut(&shard).and_then(Vec::pop).is_some() {
                return true;
            }
            lost.push(ShardFailure { shard, error: error.clone() });
            false
        });
        self.shards.failed_on(node, lost);
        self.send(shards)
    }

    fn send(&mut self, targets: Vec<ShardTarget>) -> Result<()> {
        let (mut batches, mut moving) = (BTreeMap::<NodeId, Batch>::new(), Vec::new());
        for target in targets {
            let (routes, shard) = (&*self.routes, target.shard);
            let nodes = match routes.untried(shard, |node| batches.get(&node).map_or(0, |batch| batch.shards.len())) {
                Err(_) if routes.failed.contains_key(&shard) => Vec::new(),
                nodes => nodes?,
            };
            if let Some(&node) = nodes.first() {
                let state = routes.state.version_of(shard);
                let blank = Batch { node, state, shards: Vec::new(), alone: false, has_fallback: false };
                let batch = batches.entry(node).or_insert(blank);
                batch.state = batch.state.max(state);
                batch.has_fallback |= nodes.len() > 1;
                batch.shards.push(target);
            } else if routes.may_be_moving(shard) {
                moving.push(target);
            } else if let Some((node, error)) = routes.failed.get(&shard).and_then(|failed| failed.last()) {
                self.shards.failed_on(*node, vec![ShardFailure { shard, error: error.clone() }]);
            } else {
                self.shards.unavailable(shard);
            }
        }
        if !moving.is_empty() {
            self.await_move(moving);
        }
        let alone = self.routes.tells_alone && self.is_fresh && self.pending.is_empty() && batches.len() == 1;
        batches.into_values().for_each(|batch| self.call(Batch { alone, ..batch }));
        Ok(())
    }

    fn call(&mut self, batch: Batch) {
        let (coordinator, timeout, method) = (self.routes.coordinator, self.routes.timeout, self.method);
        let (node, request) = (batch.node, (self.request)(batch.clone()));
        self.pending.push(Box::pin(async move {
            let outstanding = batch.has_fallback.then(|| coordinator.count_outstanding(node));
            let call = async { method(&*coordinator.transport.data(node)?, request).await };
            let patience = if batch.has_fallback { Some(Duration::ZERO) } else { timeout };
            let reply = watched(coordinator, node, batch.state, patience, call).await;
            match (&reply, outstanding) {
                (Ok(reply), Some(outstanding)) => outstanding.answered(reply.queue),
                (Err(error), Some(_)) if error.kind() == ErrorKind::NodeNotConnected => coordinator.suspect(node),
                _ => {}
            }
            Event::Replied(batch, reply)
        }));
    }

    fn await_move(&mut self, targets: Vec<ShardTarget>) {
        let (coordinator, known) = (self.routes.coordinator, self.routes.state.clone());
        self.routes.awaited.extend(targets.iter().map(|target| target.shard));
        self.pending.push(Box::pin(async move {
            let moved = |state: &ClusterState| targets.iter().all(|it| state.shard(it.shard) != known.shard(it.shard));
            _ = coordinator.view.wait_until(MOVE_PATIENCE, moved).await;
            Event::Moved(targets)
        }));
    }
}

/// Once `patience` has run out, gives a call up if its node is frozen. With none, it waits as long as the transport.
pub(super) async fn watched<T>(
    coordinator: &Coordinator,
    node: NodeId,
    state: StateVersion,
    patience: Option<Duration>,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(patience) = patience else { return call.await };
    let mut call = std::pin::pin!(call);
    if !patience.is_zero()
        && let Ok(outcome) = tokio::time::timeout(patience, &mut call).await
    {
        return outcome;
    }
    coordinator.unless_stalled(node, state, call).await
}
