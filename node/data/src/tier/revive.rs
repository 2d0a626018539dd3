//! Starting a primary from its shard's manifest, when no in-sync copy is left: after a restore, or by force.

use std::sync::Arc;

use shoal_cold::{Birth, Manifest, ManifestSegment, Shelf};
use shoal_model::cold::ColdPointer;
use shoal_model::{CopyId, Error, ErrorKind, History, PrimaryTerm, Result};
use shoal_rpc::cold::ColdTask;
use shoal_rpc::master::Task;
use shoal_segment::Stub;

use crate::{DataNode, Shard};

impl DataNode {
    /// For a primary that has just opened.
    pub(crate) fn needs_reviving(&self, shard: &Shard) -> bool {
        self.lifecycle.state(self).shard(shard.id).is_some_and(|routing| {
            routing.cold_pointer().is_some() && routing.in_sync_copies().all(|copy| copy != shard.engine.copy())
        })
    }

    pub(crate) async fn revive(self: Arc<Self>, shard: Arc<Shard>) {
        let (id, since) = (shard.id, shard.since);
        match async { self.prepare_primary(&self.fill_from_manifest(shard).await?).await }.await {
            Ok(started) => self.report(Task::ShardsStarted(vec![started])).await,
            Err(why) => {
                let reason = Error::new(ErrorKind::IllegalState, "its cold segments could not be restored");
                self.give_up(id, since, reason.caused_by(why));
            }
        }
    }

    async fn fill_from_manifest(&self, shard: Arc<Shard>) -> Result<Arc<Shard>> {
        let (mut pointer, term) = self.pointer_for(&shard)?;
        if pointer.generation == 0 {
            let birth = Birth::next(&self.lifecycle.state(self), shard.id, term);
            let (shelf, copying) = (self.shelf(shard.id)?, shard.clone());
            let own = self.tiers.pool.run(move || copy_home(&shelf, &copying, &pointer, birth)).await??;
            self.membership.submit(Task::Cold(ColdTask::Publish { shard: shard.id, term, pointer: own })).await?;
            pointer = self.pointer_for(&shard)?.0;
        }
        let shelf = self.shelf(shard.id)?;
        let (manifest, stubs) = self.tiers.pool.run(move || shelf.read(&pointer, |_| None)).await??;
        let stubs: Vec<_> = stubs.iter().map(Stub::bytes).cloned().collect();

        // A stale copy that reaches past the cold segments keeps what it has beyond them.
        let (engine, through) = (shard.engine.clone(), manifest.through);
        if engine.history().shared_with(&manifest.history) >= through {
            engine.commit(engine.logged().operations);
            self.tiers.pool.run(move || engine.take_up(stubs, through, true)).await??;
            return self.settle_in(&shard).await.map(|()| shard);
        }
        let _storage = self.lifecycle.storage.lock().await;
        self.pointer_for(&shard)?;
        shard.close(shard.refusal(ErrorKind::UnavailableShards, "is being replaced by its cold segments"));
        let (id, volumes, index) = (shard.id, self.volumes.clone(), shard.index.clone());
        let install = move || {
            let segments = stubs.into_iter().zip(manifest.segments.iter().map(ManifestSegment::deleted));
            let image = engine.volume().stage_stubs(id, begun_anew(&manifest, term), segments)?;
            volumes.install(engine.volume(), id, CopyId::random(), &image, Vec::new())?;
            index.open_engine(engine.volume(), id)
        };
        self.adopt(id, shard.since, self.generic_pool.run(install).await??)
    }

    fn pointer_for(&self, shard: &Shard) -> Result<(ColdPointer, PrimaryTerm)> {
        let state = self.lifecycle.state(self);
        let routing = state.shard(shard.id).filter(|_| self.lifecycle.is_assigned(shard.id, shard.since));
        let found = routing.and_then(|routing| Some((routing.cold_pointer()?.clone(), routing.term)));
        found.ok_or_else(|| self.not_here(shard.id))
    }
}

/// The segments may hold less than the manifest's history does, so no older copy may pass for a match of this one.
fn begun_anew(manifest: &Manifest, term: PrimaryTerm) -> History {
    let mut history = History::default();
    history.extend(term, manifest.history.operations());
    history
}

/// Copies another cluster's segments to this one's part of the bucket, so that neither can delete the other's. Blocks.
fn copy_home(shelf: &Shelf, shard: &Shard, theirs: &ColdPointer, birth: Birth) -> Result<ColdPointer> {
    let (mut manifest, stubs) = shelf.read(theirs, |_| None)?;
    for (segment, stub) in manifest.segments.iter_mut().zip(&stubs) {
        shard.engine.check()?;
        shelf.copy(stub, birth)?.key().clone_into(&mut segment.key);
    }
    let history = begun_anew(&manifest, birth.term);
    shelf.put_manifest(&Manifest { index: shard.meta(), history, ..manifest }, birth)
}
