//! Making segments durable, so that the translog can let go of their operations.
//!
//! The order is what makes it safe: sync the files, sync their directory, commit the manifest, and only then release
//! the log and the files that the old manifest named.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result};

use crate::segments::Slot;
use crate::volume::{Contents, CopyManifest};
use crate::{Engine, Position, Volume};

/// Bounds the wait of whatever a flush excludes, such as a deletion.
const COPIES_AT_ONCE: usize = 256;

/// A copy's segments at one moment.
struct Prepared<'a> {
    engine: &'a Engine,
    slots: Vec<Slot>,
    contents: Contents,
}

/// Flushes copies, many with each commit of a volume's manifest. Answers for each, in order.
pub fn flush(engines: &[&Engine]) -> Vec<Result<()>> {
    let mut outcomes = vec![Ok(()); engines.len()];
    let mut left: Vec<_> = engines.iter().copied().enumerate().collect();
    while let Some(&(_, Engine { volume, .. })) = left.first() {
        let (places, together): (Vec<_>, Vec<_>) =
            left.extract_if(.., |(_, it)| Arc::ptr_eq(&it.volume, volume)).unzip();
        let flushed = together.chunks(COPIES_AT_ONCE).flat_map(|some| volume.flush(some));
        places.into_iter().zip(flushed).for_each(|(place, outcome)| outcomes[place] = outcome);
    }
    outcomes
}

impl Volume {
    fn flush(&self, engines: &[&Engine]) -> Vec<Result<()>> {
        let _exclusive = self.flushing.lock();
        let prepared: Vec<_> = engines.iter().map(|engine| engine.prepare_flush()).collect();
        let synced = self.overlapping(&prepared, |it| it.iter().flatten().try_for_each(Prepared::sync_files));
        let prepared: Vec<_> = synced.into_iter().zip(prepared).map(|(synced, it)| synced.and(it)).collect();
        let committed = self.commit_flush(&prepared.iter().flatten().flatten().collect::<Vec<_>>());
        let finish = |prepared: Result<Option<Prepared<'_>>>| match prepared? {
            Some(prepared) => prepared.finish(committed.clone()),
            None => Ok(()),
        };
        let outcomes = prepared.into_iter().map(finish).collect();
        self.log.release();
        outcomes
    }

    fn commit_flush(&self, prepared: &[&Prepared<'_>]) -> Result<()> {
        let with_files = prepared.iter().filter(|prepared| !prepared.slots.is_empty());
        let indices: BTreeSet<_> = with_files.map(|prepared| prepared.engine.shard.index).collect();
        let dirs: Vec<_> = indices.into_iter().map(|index| self.index_dir(index)).collect();
        if !dirs.is_empty() {
            // Whoever made one of them may have died before making it durable.
            self.disk.sync_dir(&self.segments_dir)?;
        }
        self.overlapping(&dirs, |dir| Ok(self.disk.sync_dir(dir)?)).into_iter().collect::<Result<()>>()?;
        let manifests: Vec<_> = prepared.iter().map(|prepared| (prepared.engine.shard, prepared.manifest())).collect();
        // A position that is not yet durable could be given out again after a crash.
        self.log.sync(Position(manifests.iter().map(|(_, manifest)| manifest.log_from).max().unwrap_or(0)))?;
        // A commit that fails may still have reached the disk, so from here on the files must stay.
        prepared.iter().for_each(|prepared| prepared.keep_files());
        self.manifest.put(manifests)
    }

    /// Does work that mostly waits for syncs, and answers for each item, in order.
    fn overlapping<T: Sync>(&self, items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Vec<Result<()>> {
        let (next, outcomes) = (AtomicUsize::new(0), Mutex::new(vec![Ok(()); items.len()]));
        let take_turns = || {
            loop {
                let place = next.fetch_add(1, Relaxed);
                let Some(item) = items.get(place) else { break };
                let outcome = work(item);
                outcomes.lock()[place] = outcome;
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.disk.syncs_at_once().min(items.len() / 2) {
                // Where a thread cannot start, the others do its share.
                let _ = std::thread::Builder::new().name("sync".into()).spawn_scoped(scope, take_turns);
            }
            take_turns();
        });
        outcomes.into_inner()
    }
}

impl Engine {
    fn prepare_flush(&self) -> Result<Option<Prepared<'_>>> {
        if !self.volume.log.is_claimed(self.claim) {
            return Err(Error::new(ErrorKind::UnavailableShards, "the shard has been closed"));
        }
        let state = self.build_all()?;
        if !state.needs_flush() {
            return Ok(None);
        }
        Ok(Some(Prepared { engine: self, slots: state.files().cloned().collect(), contents: state.contents() }))
    }
}

impl Prepared<'_> {
    fn sync_files(&self) -> Result<()> {
        for slot in self.slots.iter().filter(|slot| !slot.file.in_manifest.load(Relaxed)) {
            slot.file.ensure_written(slot.live.segment.bytes())?;
            // Pages that a failed sync dropped are gone, whatever a second try would say.
            slot.file.sync().inspect_err(|error| self.engine.stop(error.clone()))?;
        }
        Ok(())
    }

    fn manifest(&self) -> CopyManifest {
        let copy = self.engine.copy();
        let log_from = self.engine.volume.log.start_of(copy, self.contents.history.operations());
        CopyManifest { contents: self.contents.clone(), ..CopyManifest::empty(copy, log_from) }
    }

    fn keep_files(&self) {
        let new_files = self.slots.iter().filter(|slot| !slot.file.in_manifest.swap(true, Relaxed));
        self.engine.state.lock().flushed_files.extend(new_files.map(|slot| slot.file.clone()));
    }

    fn finish(self, committed: Result<()>) -> Result<()> {
        committed?;
        let operations = self.contents.history.operations();
        self.engine.volume.log.set_flushed(self.engine.claim, operations);
        let named: HashSet<u64> = self.slots.iter().map(|slot| slot.file.name).collect();
        let mut state = self.engine.state.lock();
        state.flushed = operations;
        let before =
            std::mem::replace(&mut state.flushed_files, self.slots.iter().map(|slot| slot.file.clone()).collect());
        drop(state);
        before
            .iter()
            .filter(|file| !named.contains(&file.name))
            .for_each(|file| file.in_manifest.store(false, Relaxed));
        Ok(())
    }
}
