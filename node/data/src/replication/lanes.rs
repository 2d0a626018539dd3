//! Calling replicas. Whatever is due for one node travels together, so fifty shards cost it one call and one sync.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, NodeId, Result, ShardId};
use shoal_replication::{Due, Errand, Progress};
use shoal_rpc::replication::{Addressee, Append, Appended, Replicate};

use super::Primary;
use crate::{DataNode, Shard};

const CALLS_AT_ONCE: usize = 4;
const SHARDS_IN_A_CALL: usize = 256;
/// Shared among a call's shards, each of which sends a record at least.
const BYTES_IN_A_CALL: usize = 4 << 20;
/// A checkpoint that nothing waits for goes with the next write, or after this long.
const CHECKPOINT_DELAY: Duration = Duration::from_millis(50);
/// Longer than the master takes to remove a node that has gone silent.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// A node, and whether these are its recovering copies. Those go apart, so that they hold no write up.
type Route = (NodeId, bool);

#[derive(Default)]
pub struct Lanes(Mutex<BTreeMap<Route, Lane>>);

#[derive(Default)]
struct Lane {
    urgent: BTreeMap<ShardId, Arc<Shard>>,
    checkpoints: BTreeMap<ShardId, Arc<Shard>>,
    callers: usize,
    has_timer: bool,
}

/// An errand that is under way.
struct Sent {
    shard: Arc<Shard>,
    primary: Arc<Primary>,
    errand: Errand,
}

impl DataNode {
    pub(super) fn call_replica(&self, shard: &Arc<Shard>, due: Due) {
        let (route, mut lanes) = ((due.node, due.is_recovering), self.lanes.0.lock());
        let lane = lanes.entry(route).or_default();
        if due.is_urgent {
            lane.checkpoints.remove(&shard.id);
            if lane.urgent.insert(shard.id, shard.clone()).is_none() {
                self.add_caller(route, lane);
            }
        } else {
            lane.checkpoints.insert(shard.id, shard.clone());
            if !std::mem::replace(&mut lane.has_timer, true) {
                self.spawn(|node| node.send_checkpoints_later(route));
            }
        }
    }

    fn add_caller(&self, route: Route, lane: &mut Lane) {
        if lane.callers < CALLS_AT_ONCE {
            lane.callers += 1;
            self.spawn(|node| node.keep_calling(route));
        }
    }

    async fn send_checkpoints_later(self: Arc<Self>, route: Route) {
        tokio::time::sleep(CHECKPOINT_DELAY).await;
        let mut lanes = self.lanes.0.lock();
        let lane = lanes.entry(route).or_default();
        lane.has_timer = false;
        lane.urgent.append(&mut lane.checkpoints);
        self.add_caller(route, lane);
    }

    async fn keep_calling(self: Arc<Self>, route: Route) {
        while let Some(shards) = self.take_due(route) {
            let start = |shard: Arc<Shard>| {
                let primary = shard.leading()?;
                let errand = primary.update(&shard, |group| group.errand(route.0))??;
                Some(Sent { shard, primary, errand })
            };
            self.call(route.0, shards.into_iter().filter_map(start).collect()).await;
        }
    }

    /// `None` ends the caller.
    fn take_due(&self, route: Route) -> Option<Vec<Arc<Shard>>> {
        let mut lanes = self.lanes.0.lock();
        let lane = lanes.get_mut(&route)?;
        let due = std::iter::from_fn(|| lane.urgent.pop_first()).take(SHARDS_IN_A_CALL);
        let due: Vec<_> = due.map(|(_, shard)| shard).collect();
        if due.is_empty() {
            lane.callers -= 1;
            if lane.callers == 0 && !lane.has_timer {
                lanes.remove(&route);
            }
            return None;
        }
        Some(due)
    }

    async fn call(&self, node: NodeId, errands: Vec<Sent>) {
        let bytes = BYTES_IN_A_CALL / errands.len().max(1);
        let prepared = join_all(errands.iter().map(|sent| self.prepare(sent, bytes))).await;
        let (mut sent, mut appends) = (Vec::new(), Vec::new());
        for (errand, append) in errands.into_iter().zip(prepared) {
            match append {
                Ok(append) => {
                    sent.push(errand);
                    appends.push(append);
                }
                Err(error) => self.hand_back(node, errand, Err(error)),
            }
        }
        let view = self.view.current();
        // A shard has its new mapping a moment before the view does.
        let needed = sent.iter().map(|sent| view.version_of(sent.shard.id).max(sent.shard.meta().version));
        let Some(state) = needed.max() else { return };
        let call = async { self.transport.replication(node)?.replicate(Replicate { state, appends }).await };
        let too_slow = |_| Err(Error::new(ErrorKind::Timeout, format!("no answer within {CALL_TIMEOUT:?}")));
        let answers = tokio::time::timeout(CALL_TIMEOUT, call).await.unwrap_or_else(too_slow);
        let answers = shoal_rpc::one_each(answers, sent.len());
        sent.into_iter().zip(answers).for_each(|(sent, answer)| self.hand_back(node, sent, answer));
    }

    async fn prepare(&self, Sent { shard, primary, errand }: &Sent, bytes: usize) -> Result<Append> {
        let records = match errand.records_from {
            None => Vec::new(),
            Some(from) => match shard.engine.buffered_records(from, bytes) {
                Some(records) => records,
                None => {
                    let engine = shard.engine.clone();
                    shard.checked(self.replica_pool.run(move || engine.logged_records(from, bytes)).await?)?
                }
            },
        };
        let history = errand.with_history.then(|| shard.engine.history());
        // What was read after the copy left its term may be another primary's.
        shard.engine.logged_in(primary.term)?;
        let to = Addressee { shard: shard.id, term: primary.term, since: errand.since };
        Ok(Append { to, history, records, committed: errand.committed, sync: errand.sync, refresh: errand.refresh })
    }

    fn hand_back(&self, node: NodeId, Sent { shard, primary, errand }: Sent, answer: Result<Appended>) {
        let error = match answer {
            Ok(Appended { copy, logged, synced }) => {
                primary.update(&shard, |group| group.answered(node, &errand, copy, Progress { logged, synced }));
                return;
            }
            Err(error) => error,
        };
        let reason = format!("{}: {error}", error.kind().name());
        match error.kind() {
            ErrorKind::NotPrimary => primary.depose(&shard),
            ErrorKind::NodeNotConnected | ErrorKind::UnavailableShards => self.spawn(|_| async move {
                tokio::time::sleep(RETRY_AFTER).await;
                primary.update(&shard, |group| group.failed(node, errand.since, reason, true));
            }),
            _ => primary.update(&shard, |group| group.failed(node, errand.since, reason, false)).unwrap_or(()),
        }
    }
}
