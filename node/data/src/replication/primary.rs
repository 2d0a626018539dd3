//! A copy's time as primary: its group, and the answers that wait for it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
pub use shoal_engine::Mark;
use shoal_engine::Pinned;
use shoal_model::{Error, ErrorKind, NodeId, PrimaryTerm, Result, ShardRouting, StateVersion};
use shoal_replication::{Group, Standing};
use tokio::sync::watch;

use crate::Shard;

/// An answer waits this long for the replicas, or for a master to go on without them.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Primary {
    pub term: PrimaryTerm,
    /// `None` once deposed.
    leading: Mutex<Option<Leading>>,
    standing: watch::Sender<Option<Standing>>,
}

struct Leading {
    group: Group,
    retained_from: Option<u64>,
    /// What is on offer to the replicas that are copying files.
    images: BTreeMap<(NodeId, StateVersion), Arc<Pinned>>,
}

impl Primary {
    /// The engine must have entered the term.
    pub fn new(shard: &Shard, routing: &ShardRouting) -> Self {
        let engine = &shard.engine;
        let group = Group::new(engine.copy(), engine.logged().operations, engine.committed(), routing);
        Self {
            term: routing.term,
            standing: watch::Sender::new(Some(group.standing())),
            leading: Mutex::new(Some(Leading { group, retained_from: None, images: BTreeMap::new() })),
        }
    }

    pub fn follow(&self, shard: &Arc<Shard>, routing: &ShardRouting) {
        self.update(shard, |group| group.follow(routing, shard.meta().settings.number_of_replicas));
    }

    /// Tells the group something, and sets in motion whatever it then needs. `None` once deposed.
    pub fn update<T>(&self, shard: &Arc<Shard>, tell: impl FnOnce(&mut Group) -> T) -> Option<T> {
        let (node, mut guard) = (shard.node.upgrade()?, self.leading.lock());
        let Leading { group, retained_from, images } = guard.as_mut()?;
        let answer = tell(group);
        images.retain(|(node, since), _| group.is_copying(*node, *since));
        // Before the commit, which lets a flush go past what is to be retained.
        if std::mem::replace(retained_from, group.retained_from()) != *retained_from {
            shard.engine.retain_from(*retained_from);
            match retained_from {
                Some(_) => node.upkeep.start_retaining(shard),
                None => node.upkeep.stop_retaining(shard.id),
            }
        }
        let standing = group.standing();
        let has_committed = shard.engine.commit(standing.committed);
        self.standing.send_if_modified(|shown| shown.replace(standing) != Some(standing));
        group.due().for_each(|due| node.call_replica(shard, due));
        if group.requests().next().is_some() {
            node.reports.note(shard);
        }
        drop(guard);
        if has_committed {
            node.upkeep.after_commit(shard);
        }
        Some(answer)
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&Group) -> T) -> Option<T> {
        self.leading.lock().as_ref().map(|leading| look(&leading.group))
    }

    /// Ends the term here. Every answer that waits is told that its outcome is unknown.
    pub fn depose(&self, shard: &Shard) {
        self.depose_if(shard, |_| true);
    }

    pub fn depose_if(&self, shard: &Shard, may_end: impl FnOnce(&Group) -> bool) -> bool {
        let mut leading = self.leading.lock();
        let Some(ended) = leading.take_if(|leading| may_end(&leading.group)) else { return leading.is_none() };
        self.standing.send_replace(None);
        if let (Some(_), Some(node)) = (ended.retained_from, shard.node.upgrade()) {
            shard.engine.retain_from(None);
            node.upkeep.stop_retaining(shard.id);
        }
        true
    }

    pub fn is_deposed(&self) -> bool {
        self.standing.borrow().is_none()
    }

    pub fn offer(&self, to: (NodeId, StateVersion), image: Arc<Pinned>) {
        self.leading.lock().as_mut().map(|leading| leading.images.insert(to, image));
    }

    pub fn offered(&self, to: (NodeId, StateVersion)) -> Option<Arc<Pinned>> {
        self.leading.lock().as_ref()?.images.get(&to).cloned()
    }

    /// Returns once an answer that rests on the operations through `mark` may be given. With `must_confirm`, that is
    /// not before the replicas have confirmed the term, which their answers to a new write would do anyway.
    pub async fn await_safe(&self, shard: &Arc<Shard>, mark: Mark, must_confirm: bool) -> Result<()> {
        let round = self.update(shard, |group| {
            group.logged(mark.operations);
            if must_confirm { group.confirm_term() } else { 0 }
        });
        if shard.is_durable() {
            self.commit(shard, mark).await?;
        }
        let round = round.unwrap_or_default();
        self.until(shard, |now| now.replicated >= mark.operations && now.confirmed_round >= round).await
    }

    /// Returns once the operations through `mark` are durable on every in-sync copy, and each can be told so.
    pub async fn commit(&self, shard: &Arc<Shard>, mark: Mark) -> Result<()> {
        self.sync(shard, mark).await?;
        self.until(shard, |now| now.committed >= mark.operations && now.is_matched).await
    }

    /// Returns once every in-sync copy has more than so many operations, or this one has ceased to lead.
    pub async fn await_more_than(&self, operations: u64) {
        let mut standings = self.standing.subscribe();
        drop(standings.wait_for(|now| now.is_none_or(|now| now.replicated > operations)).await);
    }

    /// Has the replicas sync through `mark`, and waits for this copy to.
    async fn sync(&self, shard: &Arc<Shard>, mark: Mark) -> Result<()> {
        let volume = shard.engine.volume();
        if !volume.is_synced(mark.log) {
            self.update(shard, |group| group.want_committed(mark.operations));
            if let Err(error) = volume.synced(mark.log).await {
                shard.fail(error.clone());
                return Err(unknown(shard, "has failed").caused_by(error));
            }
        }
        self.update(shard, |group| {
            group.want_committed(mark.operations);
            group.synced(mark.operations);
        });
        Ok(())
    }

    async fn until(&self, shard: &Shard, is_enough: impl Fn(&Standing) -> bool) -> Result<()> {
        if self.standing.borrow().as_ref().is_some_and(&is_enough) {
            return Ok(());
        }
        let mut standings = self.standing.subscribe();
        let settled = standings.wait_for(|now| now.as_ref().is_none_or(&is_enough));
        match tokio::time::timeout(PATIENCE, settled).await {
            Ok(Ok(standing)) if standing.is_some() => Ok(()),
            Ok(_) => Err(unknown(shard, "has ceased to be the primary")),
            Err(_) => Err(unknown(shard, "has waited in vain for its replicas, or for a master to go on without them")),
        }
    }
}

impl Shard {
    /// Has what is logged so far committed, without waiting for that. A replica leaves it to its primary.
    pub fn commit_soon(self: &Arc<Self>) {
        let (mark, shard) = (self.engine.logged(), self.clone());
        let Some((primary, node)) = self.leading().zip(self.node.upgrade()) else { return };
        if self.engine.committed() < mark.operations {
            // A sync fails only with its shard, which reports that.
            node.spawn(|_| async move { drop(primary.sync(&shard, mark).await) });
        }
    }
}

fn unknown(shard: &Shard, predicate: &str) -> Error {
    shard.refusal(ErrorKind::OutcomeUnknown, predicate)
}
