//! Opening the copies that the master has assigned here.

use std::sync::Arc;

use futures_util::future::join_all;
use shoal_model::restore::Seed;
use shoal_model::{Error, ErrorKind, Result, ShardId, StateVersion};
use shoal_rpc::master::{ShardStarted, Task};
use shoal_rpc::shards::Origin;

use crate::node::RETRY_AFTER;
use crate::{DataNode, Shard};

/// A shard up to this size has all its checksums verified before it starts; a larger one, while it serves.
const VERIFIED_FIRST_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy)]
struct Wanted {
    shard: ShardId,
    since: StateVersion,
    origin: Origin,
}

impl DataNode {
    pub(super) async fn open_assigned(self: Arc<Self>, assigned: Vec<(ShardId, StateVersion)>) {
        let opened = loop {
            match self.open_all(&assigned).await {
                Ok(opened) => break opened,
                Err(error) => tracing::warn!("shards could not be created, and will be tried again: {error}"),
            }
            tokio::time::sleep(RETRY_AFTER).await;
        };
        let mut primaries = Vec::new();
        for (wanted, outcome) in opened {
            match (outcome, wanted.origin) {
                (Ok(shard), Origin::Peer(_)) => self.spawn(|node| node.recover_from_primary(shard)),
                (Ok(shard), _) if self.needs_reviving(&shard) => self.spawn(|node| node.revive(shard)),
                (Ok(shard), _) => match Seed::of(&self.lifecycle.state(&self), shard.id).transpose() {
                    Some(seed) => self.spawn(|node| node.start_from_seed(shard, seed)),
                    None => primaries.push(shard),
                },
                (Err(error), _) => self.give_up(wanted.shard, wanted.since, error),
            }
        }
        let prepare = async |shard: Arc<Shard>| {
            let report = self.prepare_primary(&shard).await;
            report.inspect_err(|error| shard.fail(error.clone())).ok()
        };
        let started: Vec<_> = join_all(primaries.into_iter().map(prepare)).await.into_iter().flatten().collect();
        if !started.is_empty() {
            self.report(Task::ShardsStarted(started)).await;
        }
    }

    async fn open_all(&self, assigned: &[(ShardId, StateVersion)]) -> Result<Vec<(Wanted, Result<Arc<Shard>>)>> {
        let _storage = self.lifecycle.storage.lock().await;
        let still_wanted = |&(shard, since): &(ShardId, StateVersion)| {
            let held = self.lifecycle.held.lock();
            let assigned = held.assigned.get(&shard).filter(|assigned| assigned.since == since)?;
            Some(Wanted { shard, since, origin: assigned.journey.report.origin })
        };
        let wanted: Vec<_> = assigned.iter().filter_map(still_wanted).collect();
        let is_usable =
            |shard| self.volumes.locate(shard).is_some_and(|(_, copy)| !self.lifecycle.damaged.lock().contains(&copy));
        let starts_empty = |wanted: &&Wanted| match wanted.origin {
            Origin::Empty => true,
            Origin::Existing => false,
            Origin::Peer(_) => !is_usable(wanted.shard),
        };
        self.create_empty(wanted.iter().filter(starts_empty).map(|wanted| wanted.shard).collect()).await?;
        Ok(join_all(wanted.into_iter().map(async |wanted| (wanted, self.open_or_replace(wanted).await))).await)
    }

    async fn create_empty(&self, shards: Vec<ShardId>) -> Result<()> {
        let volumes = self.volumes.clone();
        if shards.is_empty() { Ok(()) } else { self.generic_pool.run(move || volumes.create_empty(&shards)).await? }
    }

    /// A replica that is damaged starts from nothing, since its primary has everything.
    async fn open_or_replace(&self, wanted: Wanted) -> Result<Arc<Shard>> {
        match self.open_one(wanted).await {
            Err(error) if error.kind() == ErrorKind::Corrupt && matches!(wanted.origin, Origin::Peer(_)) => {
                tracing::warn!("a damaged replica of shard {} is replaced: {error}", wanted.shard);
                self.create_empty(vec![wanted.shard]).await?;
                self.open_one(wanted).await
            }
            outcome => outcome,
        }
    }

    async fn open_one(&self, Wanted { shard: id, since, .. }: Wanted) -> Result<Arc<Shard>> {
        let index = self.lifecycle.held.lock().indices.get(&id.index).cloned().ok_or_else(|| self.not_here(id))?;
        let missing = || Error::new(ErrorKind::Io, "no working volume of this node has a copy of the shard");
        let (volume, _) = self.volumes.locate(id).ok_or_else(missing)?;
        let open = move || {
            let engine = index.open_engine(&volume, id)?;
            let is_small = engine.stats().store_bytes <= VERIFIED_FIRST_BYTES;
            if is_small { engine.verify() } else { Ok(()) }.map(|()| (engine, is_small))
        };
        let (engine, is_verified) = self.generic_pool.run(open).await??;
        let shard = self.adopt(id, since, engine)?;
        if !is_verified {
            self.upkeep.verify(shard.clone());
        }
        Ok(shard)
    }

    /// Makes all that the copy has searchable, so that no acknowledged write is missed by a search after the start.
    pub(crate) async fn prepare_primary(&self, shard: &Arc<Shard>) -> Result<ShardStarted> {
        let term = self.lifecycle.state(self).shard(shard.id).ok_or_else(|| self.not_here(shard.id))?.term;
        let mark = shard.engine.logged();
        match shard.leading() {
            Some(primary) => primary.commit(shard, mark).await?,
            // It is new, or it is forced to start and takes its word for what is committed.
            None => drop(shard.engine.commit(mark.operations).then(|| self.upkeep.after_commit(shard))),
        }
        if *shard.refreshed.borrow() < mark.operations {
            self.upkeep.refresh(shard.clone()).await??;
        }
        Ok(ShardStarted { shard: shard.id, term, since: shard.since, copy: shard.engine.copy() })
    }
}
