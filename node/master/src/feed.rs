//! What the nodes are sent, and which of them cannot wait for it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use shoal_model::{Change, ClusterState, Diff, NodeId, Result, ShardRouting, StateVersion};
use shoal_rpc::parts::{Part, Parts};

/// A node that is further behind gets a snapshot.
const KEPT_BYTES: usize = 256 << 20;
/// An answer ends once it has this much. Every node may have one on its way at once.
const ANSWER_BYTES: usize = 64 << 10;

/// A diff that is ready to be sent.
pub(crate) struct Edition {
    pub diff: Arc<Diff>,
    pub parts: Parts,
    /// The data nodes that it concerns; `None` for all of them.
    pub concerned: Option<BTreeSet<NodeId>>,
}

impl Edition {
    pub fn new(before: &ClusterState, diff: Diff) -> Result<Self> {
        Ok(Self {
            parts: Part::of_diff(before.cluster, &diff)?,
            concerned: concerned(before, &diff),
            diff: diff.into(),
        })
    }
}

/// A request names the version of its shard and of the scripts, so whoever may be asked for those must have them.
fn concerned(before: &ClusterState, diff: &Diff) -> Option<BTreeSet<NodeId>> {
    let mut nodes = BTreeSet::new();
    for change in &diff.changes {
        let holders = |index| before.shards(index).iter().flat_map(ShardRouting::holders);
        match change {
            Change::PutShard(shard, after) => {
                nodes.extend(before.shard(*shard).into_iter().chain([after]).flat_map(ShardRouting::holders));
            }
            Change::PutIndex(index) => nodes.extend(holders(index.id)),
            Change::DeleteIndex(index) => nodes.extend(holders(*index)),
            Change::PutTombstone(_, holders) => nodes.extend(holders),
            Change::PutNode(node) => nodes.extend([node.id]),
            Change::PutScript(..) | Change::DeleteScript(_) | Change::PutSettings(_) => return None,
            Change::RemoveNode(_)
            | Change::ForgetTombstone(_)
            | Change::PutShutdown(..)
            | Change::RemoveShutdown(_)
            | Change::PutTemplate(..)
            | Change::DeleteTemplate(..)
            | Change::PutRecord(..)
            | Change::DeleteRecord(_) => {}
        }
    }
    Some(nodes)
}

/// The diffs that some node still lacks.
#[derive(Default)]
pub(crate) struct RecentDiffs {
    diffs: VecDeque<(StateVersion, Parts)>,
    bytes: usize,
}

fn bytes_of(parts: &Parts) -> usize {
    parts.iter().map(Part::bytes).sum()
}

impl RecentDiffs {
    pub fn push(&mut self, version: StateVersion, parts: Parts) {
        if self.diffs.back().is_some_and(|(last, _)| last.next() != version) {
            *self = Self::default();
        }
        self.bytes += bytes_of(&parts);
        self.diffs.push_back((version, parts));
        while self.bytes > KEPT_BYTES && self.diffs.len() > 1 {
            self.pop();
        }
    }

    pub fn forget_through(&mut self, version: StateVersion) {
        while self.diffs.front().is_some_and(|(oldest, _)| *oldest <= version) {
            self.pop();
        }
    }

    /// `None` if some are forgotten.
    pub fn after(&self, version: StateVersion) -> Option<Vec<Parts>> {
        let known = version.next().0.checked_sub(self.diffs.front()?.0.0)?;
        Some(self.diffs.iter().skip(usize::try_from(known).ok()?).map(|(_, parts)| parts.clone()).collect())
    }

    fn pop(&mut self) {
        self.bytes -= self.diffs.pop_front().map_or(0, |(_, parts)| bytes_of(&parts));
    }
}

/// What a session is in the middle of being sent.
#[derive(Default)]
pub(crate) struct Outbox {
    queue: VecDeque<Parts>,
    /// How many parts of the first have gone.
    sent: usize,
}

impl Outbox {
    /// Adds `more`, and takes the next answer.
    pub fn take(&mut self, more: Vec<Parts>) -> Vec<Part> {
        self.queue.extend(more);
        let (mut answer, mut bytes) = (Vec::new(), 0);
        while let Some(part) = self.queue.front().and_then(|parts| parts.get(self.sent)).cloned() {
            self.sent += 1;
            if part.is_last {
                self.queue.pop_front();
                self.sent = 0;
            }
            bytes += part.bytes();
            answer.push(part);
            if bytes >= ANSWER_BYTES {
                break;
            }
        }
        answer
    }
}
