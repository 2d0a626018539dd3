//! Moving a copy to another volume of its node. It keeps its id, so the master and the other copies see nothing but a
//! short pause in its writes.

use std::sync::Arc;
use std::time::Duration;

use shoal_engine::{Engine, Pinned, Volume};
use shoal_model::{ErrorKind, PrimaryTerm, Result};

use super::balance::{Tenant, next_move};
use crate::{DataNode, Shard};

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Writes pause once a round has had no more than this to copy, or after so many rounds.
const LITTLE_BYTES: u64 = 16 << 20;
const MOST_ROUNDS: usize = 5;

impl DataNode {
    pub(crate) async fn even_out_volumes(self: Arc<Self>) {
        while self.volumes.working().count() > 1 {
            tokio::time::sleep(LOOK_EVERY).await;
            let node = self.clone();
            let next = move || node.next_shift();
            while let Ok(Some((shard, to))) = self.generic_pool.run(next.clone()).await {
                if let Err(error) = self.shift(&shard, to).await {
                    tracing::warn!("shard {} was not moved to another volume: {error}", shard.id);
                    break;
                }
            }
        }
    }

    fn next_shift(&self) -> Option<(Arc<Shard>, Arc<Volume>)> {
        let (volumes, spaces): (Vec<_>, Vec<_>) =
            self.volumes.working().filter_map(|volume| Some((volume.clone(), volume.space().ok()?))).unzip();
        let describe = |shard: Arc<Shard>| {
            let volume = volumes.iter().position(|volume| Arc::ptr_eq(volume, shard.engine.volume()))?;
            let (bytes, writes_per_second) = (shard.engine.stats().store_bytes, shard.stats.write_rate.per_second());
            Some((shard, Tenant { volume, bytes, writes_per_second }))
        };
        let (shards, tenants): (Vec<_>, Vec<_>) = self.all_shards().into_iter().filter_map(describe).unzip();
        let (tenant, to) = next_move(&spaces, &tenants)?;
        shards[tenant].is_started().then(|| (shards[tenant].clone(), volumes[to].clone()))
    }

    async fn shift(&self, shard: &Arc<Shard>, to: Arc<Volume>) -> Result<()> {
        tracing::info!("shard {} is moving to another volume", shard.id);
        let switched = async {
            for _ in 0..MOST_ROUNDS {
                if self.stage(shard, &to, true).await?.1 <= LITTLE_BYTES {
                    break;
                }
            }
            self.switch(shard, &to).await
        };
        let outcome = switched.await;
        if outcome.is_err() {
            let (_storage, id) = (self.lifecycle.storage.lock().await, shard.id);
            if self.volumes.locate(id).is_none_or(|(holder, _)| !Arc::ptr_eq(&holder, &to)) {
                self.generic_pool.run(move || to.delete_copy(id)).await??;
            }
        }
        outcome
    }

    /// Copies what the other volume lacks of the committed operations. Returns their image, and the bytes copied.
    async fn stage(&self, shard: &Arc<Shard>, to: &Arc<Volume>, is_throttled: bool) -> Result<(Arc<Pinned>, u64)> {
        let (id, engine, pool) = (shard.id, shard.engine.clone(), &self.recovery_pool);
        let (pinned, mut copied) = (Arc::new(shard.checked(pool.run(move || engine.image()).await?)?), 0);
        for &file in &pinned.image.files {
            let on = to.clone();
            let had = pool.run(move || on.staged_bytes(id, file)).await??;
            for offset in (had..file.length).step_by(crate::recovery::PIECE_BYTES as usize) {
                let length = (file.length - offset).min(crate::recovery::PIECE_BYTES.into());
                if is_throttled {
                    self.await_bandwidth(length).await;
                }
                let (on, pinned) = (to.clone(), pinned.clone());
                let copy = move || on.stage(id, file, offset, &pinned.read(file.fingerprint, offset, length as usize)?);
                pool.run(copy).await??;
                copied += length;
            }
            // What an earlier process left is checked too, by the first round.
            if is_throttled || had < file.length {
                let on = to.clone();
                pool.run(move || on.verify_staged(id, file)).await??;
            }
        }
        Ok((pinned, copied))
    }

    /// The old engine serves reads until the new one takes its place.
    async fn switch(&self, old: &Arc<Shard>, to: &Arc<Volume>) -> Result<()> {
        let _storage = self.lifecycle.storage.lock().await;
        // A replica that is recovering may already be proposed, and a new group would not wait for it.
        if !self.lifecycle.is_assigned(old.id, old.since) || !old.freeze(|group| !group.is_recovering()) {
            return Err(old.refusal(ErrorKind::UnavailableShards, "has moved on, or is recovering a replica"));
        }
        old.engine.enter_term(PrimaryTerm(u64::MAX));
        let staged = self.stage(old, to, false).await;
        let (volumes, shard, to) = (self.volumes.clone(), old.clone(), to.clone());
        let reopen = move || -> Result<(Engine, Result<()>)> {
            let (id, from) = (shard.id, shard.engine.volume());
            let moved = staged.and_then(|(pinned, _)| {
                let image = &pinned.image;
                volumes.install(
                    &to,
                    id,
                    shard.engine.copy(),
                    image,
                    shard.engine.all_records_from(image.operations())?,
                )?;
                Ok(pinned)
            });
            // No write may resume while both volumes have the copy, since either could be found after a restart.
            let (home, other) = if moved.is_ok() { (&to, from) } else { (from, &to) };
            other.delete_copy(id)?;
            let engine = shard.index.open_engine(home, id)?;
            moved.iter().for_each(|pinned| engine.remember_deletes(&pinned.image));
            engine.commit(shard.engine.committed());
            engine.refresh()?;
            Ok((engine, moved.map(drop)))
        };
        let (engine, outcome) = self.generic_pool.run(reopen).await.flatten().inspect_err(|it| old.fail(it.clone()))?;
        self.adopt(old.id, old.since, engine)?;
        old.close(old.refusal(ErrorKind::UnavailableShards, "has moved to another volume"));
        outcome
    }
}
